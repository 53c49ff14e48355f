/* A script for each guard. It returns whether the fault showed, and runs twice: the fault must show with that guard
 * off, and must not with it on. */
#include "common/base/mem.h"
#include "tests/sim/raft/cases.h"
#include "tests/sim/raft/puppet.h"

#define BOTH (BIT(2) | BIT(3))

static struct raft_append_entries after(uint64_t term, uint64_t prev_index, uint64_t prev_term, uint64_t commit)
{
    return (struct raft_append_entries){0, term, prev_index, prev_term, commit};
}

static struct raft_append_entries from_start(uint64_t term, uint64_t commit)
{
    return after(term, FOUNDING_INDEX, FOUNDING_TERM, commit);
}

static uint64_t acknowledged_to(const struct stage *stage, uint64_t leader)
{
    const struct wire_message *answer = stage_heard(stage, leader, RAFT_APPEND_ENTRIES_RESULT);
    return answer != NULL ? answer->raft.append_entries_result.last_log_index : 0;
}

static void put(struct stage *stage)
{
    ck_assert_int_eq(shard_put(stage_group(stage)->user, 0, 0), ERR_NONE);
}

static bool adds_standby(struct stage *stage)
{
    struct group_members members = members_of(raft_group_members(stage_group(stage))->len + 1, 3);
    struct error err;
    return raft_group_change_members(stage_group(stage), &members, &err) == 0;
}

static struct applied_state snapshot_at(uint64_t index, uint64_t term)
{
    static const uint8_t descriptor[10] = {0, KEY_COUNT};
    return (struct applied_state){index, term, FOUNDING_INDEX, members_of(3, 3), slice_of(descriptor, 10)};
}

/* ---- Safety ---- */

static bool votes_twice_in_a_term(struct stage *stage)
{
    sim_disk_stall(stage->node->sim, true);
    bool voted_for_2 = puppet_ask_vote(stage, 2, 6, false);
    stage_restart(stage);
    stage_run(stage, 1000);
    ck_assert(puppet_ask_vote(stage, 3, 6, false));
    return voted_for_2;
}

static bool is_elected_by_a_pre_vote(struct stage *stage)
{
    stage_await(stage, 2, RAFT_REQUEST_VOTE);
    puppet_grant(stage, 2, 6, true);
    puppet_grant(stage, 3, 6, true);
    return group_is_leader(stage_group(stage));
}

static bool misreports_replaced_entries(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 5), "bb");
    puppet_append(stage, 3, from_start(7, 5), "");
    sim_disk_stall(stage->node->sim, true);
    puppet_append(stage, 3, from_start(7, 5), "bb");
    puppet_append(stage, 3, after(7, 7, 7, 5), "");
    bool is_early = acknowledged_to(stage, 3) > FOUNDING_INDEX;
    sim_disk_stall(stage->node->sim, false);
    stage_run(stage, 50);
    return is_early || acknowledged_to(stage, 3) != 7;
}

static bool answers_an_old_snapshot(struct stage *stage)
{
    puppet_append(stage, 3, from_start(7, 5), "");
    puppet_append(stage, 2, from_start(6, 5), "b");
    ck_assert_uint_ne(stage_heard(stage, 2, RAFT_APPEND_ENTRIES_RESULT)->raft.append_entries_result.rejected, 0);
    ck_assert_uint_eq(acknowledged_to(stage, 2), 0);

    struct raft_peer *old_leader = transport_peer(stage->node->host, 2);
    struct applied_state snapshot = snapshot_at(50, 6);
    ck_assert(!guard_receive_snapshot(stage_group(stage), old_leader, 2, 6, &snapshot));
    return old_leader->outbox.len > 0;
}

static bool leads_a_term_twice(struct stage *stage)
{
    uint64_t term = raft_group_term(stage_group(stage));
    stage_restart(stage);
    ck_assert(raft_group_is_serving(stage_group(stage)));
    return raft_group_term(stage_group(stage)) == term;
}

static bool can_never_change_members(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 7), "b4");
    stage_elect(stage, BOTH);
    return !adds_standby(stage);
}

static bool rolls_back_committed_members(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 5), "45");
    puppet_append(stage, 3, after(7, 6, 6, 5), "b");
    return stage_group(stage)->raft->configuration.n != 4;
}

static bool changes_members_before_its_term_commits(struct stage *stage)
{
    stage_elect(stage, 0);
    return adds_standby(stage);
}

static bool uncommits(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 7), "bbb");
    puppet_append(stage, 2, from_start(6, 8), "b");
    return raft_commit_index(stage_group(stage)->raft) < 7;
}

static bool disrupts_a_later_term(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 5), "");
    puppet_send(stage, 2,
                (struct raft_message){RAFT_TIMEOUT_NOW, .timeout_now = {0, 6, FOUNDING_INDEX, FOUNDING_TERM}});
    const struct raft_request_vote *first = &stage_heard(stage, 3, RAFT_REQUEST_VOTE)->raft.request_vote;
    ck_assert(first->term == 7 && first->disrupt_leader);
    const struct raft_request_vote *retry = &stage_await(stage, 3, RAFT_REQUEST_VOTE)->raft.request_vote;
    ck_assert_uint_eq(retry->term, 8);
    return retry->disrupt_leader;
}

static bool takes_a_term_from_a_pre_vote(struct stage *stage)
{
    puppet_grant(stage, 2, 6, true);
    return raft_group_term(stage_group(stage)) != FOUNDING_TERM;
}

/* The blocks that c-raft allocates and does not free while this is its heap. */
struct watched_heap {
    void *blocks[16];
    size_t len;
};

static void *watched_calloc(void *data, size_t count, size_t size)
{
    struct watched_heap *heap = data;
    ck_assert_uint_lt(heap->len, ARRAY_LEN(heap->blocks));
    return heap->blocks[heap->len++] = mem_zalloc(count, size);
}

static void *watched_malloc(void *data, size_t size)
{
    return watched_calloc(data, 1, size);
}

static void forget_block(struct watched_heap *heap, const void *block)
{
    for (size_t i = 0; i < heap->len; i++) {
        if (heap->blocks[i] == block)
            heap->blocks[i] = heap->blocks[--heap->len];
    }
}

static void watched_free(void *data, void *block)
{
    forget_block(data, block);
    free(block);
}

static void *watched_realloc(void *data, void *block, size_t size)
{
    struct watched_heap *heap = data;
    forget_block(heap, block);
    return heap->blocks[heap->len++] = mem_realloc(block, size);
}

static bool leaks_a_second_snapshot(struct stage *stage)
{
    sim_disk_delay(stage->node->sim, 20000, 20000);
    struct applied_state first = snapshot_at(50, 6), second = snapshot_at(60, 6);
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP, &first, SLICE_NONE), ERR_NONE);
    ck_assert_int_eq(stage_group(stage)->state, GROUP_RESTORING);

    struct watched_heap watched = {0};
    raft_heap_set(&(struct raft_heap){&watched, watched_malloc, watched_free, watched_calloc, watched_realloc});
    ck_assert(!guard_receive_snapshot(stage_group(stage), transport_peer(stage->node->host, 2), 2, 6, &second));
    raft_heap_set_default();
    for (size_t i = 0; i < watched.len; i++)
        free(watched.blocks[i]);
    return watched.len > 0;
}

/* ---- Liveness ---- */

static bool votes_within_a_lease(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 5), "");
    stage_restart(stage);
    bool is_early = puppet_ask_vote(stage, 3, 7, false);
    stage_run(stage, 1000);
    ck_assert(puppet_ask_vote(stage, 3, 8, false));
    return is_early;
}

/* The replica has no data, so it does not know that it is a voter. */
static bool withholds_a_deciding_vote(struct stage *stage)
{
    bool has_voted = puppet_ask_vote(stage, 2, 6, true) && puppet_ask_vote(stage, 2, 6, false);
    ck_assert(!puppet_ask_vote(stage, 3, 6, false));

    /* The vote outlasts a restart, and the arrival of the group's first data. */
    struct group_members members = members_of(3, 3);
    stage_restart(stage);
    node_found(stage->node, &members);
    stage_run(stage, 1000);
    ck_assert(!has_voted || !puppet_ask_vote(stage, 3, 6, false));
    return !has_voted;
}

static bool hides_its_term(struct stage *stage)
{
    puppet_append(stage, 2, from_start(9, 5), "");
    stage_run(stage, 1000);
    ck_assert(!puppet_ask_vote(stage, 3, 7, true));
    return stage_heard(stage, 3, RAFT_REQUEST_VOTE_RESULT)->raft.request_vote_result.term < 9;
}

static bool feeds_a_standby_first(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 6), "4");
    stage_elect(stage, 0);
    bool is_early = stage_heard(stage, 4, RAFT_APPEND_ENTRIES) != NULL;
    puppet_answer(stage, 2, 0, 7);
    stage_await(stage, 4, RAFT_APPEND_ENTRIES);
    return is_early;
}

/* c-raft then only probes replica 2. */
static void let_follower_lapse(struct stage *stage, unsigned others)
{
    stage_elect(stage, BIT(2) | others);
    stage->answering = others;
    stage_run(stage, 350);
    stage->answering |= BIT(2);
}

static bool stops_feeding_a_follower(struct stage *stage)
{
    let_follower_lapse(stage, BIT(3));
    puppet_answer(stage, 2, 6, 5);
    put(stage);
    stage_run(stage, 1000);
    return follower_match(stage_group(stage), follower_find(stage_group(stage), 2)) < 7;
}

static bool commits_only_with_a_heartbeat(struct stage *stage)
{
    let_follower_lapse(stage, 0);
    stage_await(stage, 2, RAFT_APPEND_ENTRIES);
    put(stage);
    stage_run(stage, 20);
    return stage->cluster->acknowledged == 0;
}

static bool hands_over_too_early(struct stage *stage)
{
    stage_elect(stage, BOTH);
    stage->answering = 0;
    put(stage);
    put(stage);
    struct error err;
    ck_assert_int_eq(raft_group_transfer(stage_group(stage), 2, &err), 0);
    puppet_answer(stage, 2, 0, 7);
    bool is_early = stage_heard(stage, 2, RAFT_TIMEOUT_NOW) != NULL;
    puppet_answer(stage, 2, 0, 8);
    ck_assert_ptr_nonnull(stage_heard(stage, 2, RAFT_TIMEOUT_NOW));
    ck_assert(!raft_group_has_lease(stage_group(stage)));
    return is_early;
}

static bool is_repaired_an_entry_at_a_time(struct stage *stage)
{
    puppet_append(stage, 2, from_start(6, 5), "bbbbbbbbbb");
    puppet_append(stage, 3, after(7, 15, 7, 5), "");
    return acknowledged_to(stage, 3) > FOUNDING_INDEX;
}

/* ---- Merges ---- */

#define SOURCE_GROUP (FIRST_GROUP + 1)

/* FIRST_GROUP has the lower half of the keys, and may absorb the other. Returns with the install under way. */
static void start_install(struct stage *stage, uint64_t group_id, uint64_t index)
{
    static const uint8_t heir[10] = {0, KEY_COUNT / 2}, source[10] = {KEY_COUNT / 2, KEY_COUNT, HISTORY_FROZEN};
    struct applied_state snapshot = snapshot_at(index, 6);
    snapshot.descriptor = slice_of(group_id == FIRST_GROUP ? heir : source, sizeof(heir));
    ck_assert_int_eq(puppet_send_snapshot(stage, group_id, &snapshot, SLICE_NONE), ERR_NONE);
    ck_assert_int_eq(group_find(stage->node->host, group_id)->state, GROUP_RESTORING);
}

static void install_heir_and_source(struct stage *stage)
{
    start_install(stage, FIRST_GROUP, 10);
    start_install(stage, SOURCE_GROUP, 10);
    stage_run(stage, 100);
}

static bool applies_while_its_source_is_replaced(struct stage *stage)
{
    install_heir_and_source(stage);
    puppet_append(stage, 2, after(6, 10, 6, 10), "b");
    start_install(stage, SOURCE_GROUP, 20);
    sim_disk_stall(stage->node->sim, true);
    puppet_append(stage, 2, after(6, 11, 6, 11), "");
    ck_assert_int_eq(group_find(stage->node->host, SOURCE_GROUP)->state, GROUP_RESTORING);
    bool is_early = stage_group(stage)->applied.index == 11;

    /* No further message comes, so the end of the install must wake the heir. */
    sim_disk_stall(stage->node->sim, false);
    stage_run(stage, 100);
    ck_assert_uint_eq(stage_group(stage)->applied.index, 11);
    return is_early;
}

static bool has_synced_all(void *host_pointer)
{
    const struct raft_host *host = host_pointer;
    return host->ready.len == 0 && wal_unsynced_bytes(host->wal) == 0;
}

static bool loses_a_source_that_its_heir_needs(struct stage *stage)
{
    install_heir_and_source(stage);
    start_install(stage, FIRST_GROUP, 20);
    raft_host_remove(stage->node->host, SOURCE_GROUP, 1);
    ck_assert(world_run_until(stage->cluster->world, has_synced_all, stage->node->host, 100));
    stage_restart(stage);
    ck_assert_uint_eq(stage_group(stage)->applied.index, 10);
    return group_find(stage->node->host, SOURCE_GROUP) == NULL;
}

static const struct {
    bool (*shows_fault)(struct stage *stage);
    size_t voters; /* 0: the host starts with no group */
} scripts[GUARD_COUNT] = {
    [GUARD_HOLD] = {votes_twice_in_a_term, 3},
    [GUARD_VERS] = {is_elected_by_a_pre_vote, 3},
    [GUARD_PERS] = {misreports_replaced_entries, 3},
    [GUARD_STALE] = {answers_an_old_snapshot, 3},
    [GUARD_SOLO] = {leads_a_term_twice, 1},
    [GUARD_CSPLIT] = {can_never_change_members, 3},
    [GUARD_CPREV] = {rolls_back_committed_members, 3},
    [GUARD_GATE] = {changes_members_before_its_term_commits, 3},
    [GUARD_FLOOR] = {uncommits, 3},
    [GUARD_DISR] = {disrupts_a_later_term, 3},
    [GUARD_VRES] = {takes_a_term_from_a_pre_vote, 3},
    [GUARD_BUSY] = {leaks_a_second_snapshot, 0},
    [GUARD_STICKY] = {votes_within_a_lease, 3},
    [GUARD_NONV] = {withholds_a_deciding_vote, 0},
    [GUARD_PREV] = {hides_its_term, 3},
    [GUARD_LEARN] = {feeds_a_standby_first, 3},
    [GUARD_REJ] = {stops_feeding_a_follower, 3},
    [GUARD_PACE] = {commits_only_with_a_heartbeat, 3},
    [GUARD_XFER] = {hands_over_too_early, 3},
    [GUARD_HINT] = {is_repaired_an_entry_at_a_time, 3},
    [GUARD_HEIR] = {applies_while_its_source_is_replaced, 0},
    [GUARD_SOURCE] = {loses_a_source_that_its_heir_needs, 0},
};

static bool play(int guard, unsigned guards_off)
{
    struct group_members members = members_of(scripts[guard].voters, scripts[guard].voters);
    struct stage *stage = stage_new(members.len > 0 ? &members : NULL, guards_off);
    bool shows_fault = scripts[guard].shows_fault(stage);
    stage_free(stage);
    return shows_fault;
}

START_TEST(each_guard_prevents_its_fault)
{
    ck_assert_msg(!play(_i, 0), "the fault shows with its guard on");
    ck_assert_msg(play(_i, BIT(_i)), "the fault does not show with its guard off");
}
END_TEST

/* ---- Other scripts ---- */

START_TEST(entries_that_a_snapshot_replaced_do_not_return_in_recovery)
{
    struct group_members members = members_of(3, 3);
    struct stage *stage = stage_new(&members, 0);
    puppet_append(stage, 3, from_start(6, 5), "bbbbbbbbbb");
    struct applied_state snapshot = snapshot_at(8, 7);
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP, &snapshot, SLICE_NONE), ERR_NONE);
    stage_run(stage, 100);
    ck_assert_uint_eq(acknowledged_to(stage, 2), 8);
    stage_restart(stage);
    ck_assert_uint_eq(entries_last(&stage_group(stage)->log), 8);
    ck_assert_uint_eq(stage_group(stage)->applied.term, 7);
    stage_free(stage);
}
END_TEST

START_TEST(malformed_messages_change_nothing)
{
    struct group_members members = members_of(3, 3);
    struct stage *stage = stage_new(&members, 0);
    struct entry bad_members = {6, ENTRY_MEMBERS, SLICE_LITERAL("\1\77")}, late = {7, ENTRY_BARRIER};
    struct entry good = {6, ENTRY_BARRIER};
    const struct entry *entries[] = {&bad_members, &late, &good};
    for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
        struct wire_message message = {FIRST_GROUP, 2, 1, {RAFT_APPEND_ENTRIES, .append_entries = from_start(6, 6)}};
        message.raft.append_entries.n_entries = 1;
        message.entries = entries[i];
        struct buf packed = {0};
        wire_write(&packed, &message);
        for (size_t len = 1; len <= packed.len; len++) {
            ck_assert_uint_eq(raft_group_term(stage_group(stage)), FOUNDING_TERM);
            puppet_send_bytes(stage, 2, slice_of(packed.data, len));
        }
        buf_fini(&packed);
    }
    ck_assert_uint_eq(stage_group(stage)->applied.index, 6);
    stage_free(stage);
}
END_TEST

START_TEST(snapshots_stay_within_their_ranges)
{
    struct stage *stage = stage_new(NULL, 0);
    struct applied_state snapshot = snapshot_at(50, 6);
    struct buf stray = {0};
    store_batch_put(&stray, SLICE_LITERAL("z"), SLICE_LITERAL("value"));
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP, &snapshot, buf_slice(&stray)), ERR_BAD_REQUEST);
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP, &snapshot, SLICE_LITERAL("\7k")), ERR_BAD_REQUEST);
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP, &snapshot, SLICE_NONE), ERR_NONE);
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP + 1, &snapshot, SLICE_NONE), ERR_STORE_BUSY);
    stage_run(stage, 100);
    ck_assert_uint_eq(stage->node->opens, 1);

    /* A removed replica frees its keys, and never comes back. */
    raft_host_remove(stage->node->host, FIRST_GROUP, 1);
    stage_run(stage, 100);
    stage_restart(stage);
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP, &snapshot, SLICE_NONE), ERR_STORE_BUSY);
    ck_assert(!puppet_ask_vote(stage, 2, 9, false));
    ck_assert_int_eq(puppet_send_snapshot(stage, FIRST_GROUP + 1, &snapshot, SLICE_NONE), ERR_NONE);
    buf_fini(&stray);
    stage_free(stage);
}
END_TEST

void add_guard_cases(TCase *tests)
{
    tcase_add_loop_test(tests, each_guard_prevents_its_fault, 0, GUARD_COUNT);
    tcase_add_test(tests, entries_that_a_snapshot_replaced_do_not_return_in_recovery);
    tcase_add_test(tests, malformed_messages_change_nothing);
    tcase_add_test(tests, snapshots_stay_within_their_ranges);
}
