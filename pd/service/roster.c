#include "pd/service/roster.h"

#include <inttypes.h>

#define MEMBERS_MAX 7
#define ASK_TIMEOUT_MS 300

static PdRecord__Member *find(const struct roster *roster, uint64_t id)
{
    for (size_t i = 0; i < roster->members.len; i++) {
        if (roster->members.items[i].id == id)
            return &roster->members.items[i];
    }
    return NULL;
}

static PdRecord__Member *learn(struct roster *roster, uint64_t id, const char *address)
{
    PdRecord__Member *member = find(roster, id);
    if (member == NULL) {
        VEC_PUSH(&roster->arena, &roster->members, (PdRecord__Member)PD_RECORD__MEMBER__INIT);
        member = &roster->members.items[roster->members.len - 1];
        member->id = id;
    }
    if (strcmp(member->address, address) != 0)
        member->address = arena_printf(&roster->arena, "%s", address);
    return member;
}

void roster_init(struct roster *roster, struct addresses founders)
{
    roster->founder_count = founders.len;
    for (size_t i = 0; i < founders.len; i++)
        learn(roster, i + 1, founders.items[i]);
}

void roster_fini(struct roster *roster)
{
    arena_fini(&roster->arena);
}

const char *roster_address(struct roster *roster, uint64_t id)
{
    const PdRecord__Member *member = find(roster, id);
    roster->lacks_address |= member == NULL;
    return member != NULL ? member->address : NULL;
}

/* NULL if it is not in the group. */
static const struct group_member *seat_of(const struct raft_group *group, uint64_t id)
{
    const struct group_members *seats = group != NULL ? raft_group_members(group) : NULL;
    for (size_t i = 0; seats != NULL && i < seats->len; i++) {
        if (seats->items[i].node_id == id)
            return &seats->items[i];
    }
    return NULL;
}

void roster_describe(const struct roster *roster, const struct ledger *ledger, Pd__MembersResponse *response,
                     struct arena *arena)
{
    const struct raft_group *group = ledger != NULL ? ledger_group(ledger) : NULL;
    response->addresses = ARENA_ARRAY(arena, char *, roster->members.len);
    response->members = ARENA_ARRAY(arena, Pd__Member *, roster->members.len);
    for (size_t i = 0; i < roster->members.len; i++) {
        const PdRecord__Member *member = &roster->members.items[i];
        const struct group_member *seat = seat_of(group, member->id);
        if (member->is_removed && seat == NULL)
            continue;
        Pd__Member *listed = response->members[response->n_members++] = ARENA_NEW(arena, Pd__Member);
        pd__member__init(listed);
        listed->id = member->id;
        listed->address = response->addresses[response->n_addresses++] = member->address;
        listed->is_voter = seat != NULL && seat->is_voter;
        listed->is_leader = seat != NULL && raft_group_leader(group) == member->id;
        listed->is_caught_up = seat != NULL && raft_group_is_caught_up(group, member->id);
    }
}

/* ---- Learning ---- */

static void learn_record(void *argument, const void *message)
{
    struct roster *roster = argument;
    const PdRecord__Member *record = message;
    PdRecord__Member *member =
        record->id <= roster->founder_count ? find(roster, record->id) : learn(roster, record->id, record->address);
    if (member != NULL)
        member->is_removed = record->is_removed;
}

static void ask(struct roster *roster, const char *address)
{
    struct arena arena = {0};
    struct error err;
    Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
    const Pd__MembersResponse *response = rpc_call(rpc_peer(roster->rpc, address), RPC_PD_GET_MEMBERS, &request,
                                                   io_now_ms(roster->io) + ASK_TIMEOUT_MS, &arena, &err);
    for (size_t i = 0; response != NULL && i < response->n_members; i++) {
        if (find(roster, response->members[i]->id) == NULL)
            learn(roster, response->members[i]->id, response->members[i]->address);
    }
    arena_fini(&arena);
}

/* A member that is new, or has been away, hears from a leader whose record it can get only by answering. */
void roster_refresh(struct roster *roster, struct ledger *ledger)
{
    ledger_for_each(ledger, RECORD_MEMBER, &pd_record__member__descriptor, learn_record, roster);
    if (!roster->lacks_address)
        return;
    for (size_t i = 0; i < roster->seeds.len; i++)
        ask(roster, roster->seeds.items[i]);
    for (size_t i = roster->founder_count; i < roster->members.len; i++) {
        if (!roster->members.items[i].is_removed)
            ask(roster, roster->members.items[i].address);
    }
    roster->lacks_address = false;
}

/* ---- Joining and leaving ---- */

/* Requests are judged by the store, which trails the log. So each waits for the one before it to be there. */
static int catch_up(struct roster *roster, struct ledger *ledger, struct error *err)
{
    if (roster->put_term == raft_group_term(ledger_group(ledger)) &&
        ledger_get_number(ledger, RECORD_MEMBER_CHANGES, 0) < roster->put_count)
        return error_set(err, ERR_STORE_BUSY, "pd's members are changing; try again");
    ledger_for_each(ledger, RECORD_MEMBER, &pd_record__member__descriptor, learn_record, roster);
    return 0;
}

static void count_change(struct roster *roster, struct ledger *ledger)
{
    roster->put_term = raft_group_term(ledger_group(ledger));
    roster->put_count = ledger_get_number(ledger, RECORD_MEMBER_CHANGES, 0) + 1;
    ledger_put_number(ledger, RECORD_MEMBER_CHANGES, 0, roster->put_count);
}

static void put_record(struct ledger *ledger, uint64_t id, const char *address, bool is_removed)
{
    PdRecord__Member record = PD_RECORD__MEMBER__INIT;
    record.id = id;
    record.address = (char *)address;
    record.is_removed = is_removed;
    ledger_put_message(ledger, RECORD_MEMBER, id, &record);
}

int roster_join(struct roster *roster, struct ledger *ledger, const Pd__Member *joiner, struct error *err)
{
    if (catch_up(roster, ledger, err) < 0)
        return -1;
    const PdRecord__Member *known = find(roster, joiner->id);
    size_t count = 0;
    for (size_t i = 0; i < roster->members.len; i++)
        count += !roster->members.items[i].is_removed;
    if (joiner->address[0] == '\0' || (known == NULL && joiner->id <= FOUNDERS_MAX))
        return error_set(err, ERR_BAD_REQUEST, "malformed request to join");
    if (known != NULL && known->is_removed)
        return error_set(err, ERR_BAD_OPTION,
                         "pd member %" PRIu64 " was removed; to join again, start on an empty folder", joiner->id);
    if (known == NULL && count >= MEMBERS_MAX)
        return error_set(err, ERR_BAD_OPTION, "pd has %zu members already; remove one first", count);
    /* The founders have had no records so far, and the joiner has no --members to find them by. */
    for (size_t i = 0; known == NULL && i < roster->founder_count; i++) {
        const PdRecord__Member *founder = &roster->members.items[i];
        if (!founder->is_removed)
            put_record(ledger, founder->id, founder->address, false);
    }
    put_record(ledger, joiner->id, joiner->address, false);
    count_change(roster, ledger);
    return 0;
}

/* Whether a majority of the other voters that are to stay has the log. */
static bool can_spare(const struct roster *roster, const struct raft_group *group, uint64_t id)
{
    const struct group_members *seats = raft_group_members(group);
    size_t rest = 0, healthy = 0;
    for (const struct group_member *seat = seats->items; seat < seats->items + seats->len; seat++) {
        const PdRecord__Member *member = find(roster, seat->node_id);
        if (seat->is_voter && seat->node_id != id) {
            rest++;
            healthy += raft_group_is_caught_up(group, seat->node_id) && (member == NULL || !member->is_removed);
        }
    }
    return healthy > rest / 2;
}

int roster_remove(struct roster *roster, struct ledger *ledger, uint64_t id, struct error *err)
{
    if (catch_up(roster, ledger, err) < 0)
        return -1;
    const PdRecord__Member *member = find(roster, id);
    if (member == NULL)
        return error_set(err, ERR_BAD_REQUEST, "there is no pd member %" PRIu64, id);
    if (!member->is_removed && !can_spare(roster, ledger_group(ledger), id))
        return error_set(err, ERR_BAD_REQUEST, "without member %" PRIu64 ", pd would have no majority that is up", id);
    put_record(ledger, id, member->address, true);
    count_change(roster, ledger);
    return 0;
}

/* Returns whether the step has begun. The Raft host refuses to promote a standby that has not caught up. */
static bool step_towards(const struct roster *roster, struct raft_group *group, const PdRecord__Member *member)
{
    const struct group_member *seat = seat_of(group, member->id);
    if (member->is_removed ? seat == NULL || !can_spare(roster, group, member->id) : seat != NULL && seat->is_voter)
        return false;
    struct error err;
    if (member->id == raft_group_leader(group))
        return raft_group_transfer(group, raft_group_successor(group, io_random(roster->io)), &err) == 0;
    const struct group_members *seats = raft_group_members(group);
    struct group_members next = {0};
    for (size_t i = 0; i < seats->len; i++) {
        if (&seats->items[i] != seat)
            next.items[next.len++] = seats->items[i];
    }
    if (!member->is_removed && next.len < GROUP_MEMBERS_MAX)
        next.items[next.len++] = (struct group_member){member->id, member->id, .is_voter = seat != NULL};
    return raft_group_change_members(group, &next, &err) == 0;
}

void roster_take_step(const struct roster *roster, struct ledger *ledger)
{
    for (size_t i = 0; i < roster->members.len; i++) {
        struct arena arena = {0};
        /* Not from the roster, which also has what others have said. */
        const PdRecord__Member *record = ledger_get_message(ledger, RECORD_MEMBER, roster->members.items[i].id,
                                                            &pd_record__member__descriptor, &arena);
        bool has_begun = record != NULL && step_towards(roster, ledger_group(ledger), record);
        arena_fini(&arena);
        if (has_begun)
            return;
    }
}
