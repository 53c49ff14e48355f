#include "tests/sim/cluster/workload.h"

#include "common/base/mem.h"
#include "common/node/tso.h"
#include "sqlnode/txn/state.h"

#define CLIENTS_PER_NODE 3
#define KEYS_AT_ONCE_MAX 4
#define STATEMENTS_MAX 5
#define ARCHIVE_PAUSE_MS 1000
#define LONG_KEY_PADDING 9000
#define VALUE_PADDING_MAX (8 * KIB)

struct client {
    struct workload *workload;
    struct member *member;
    struct rng rng;
    struct arena arena;
    struct txn *txn;
    struct txn_record *record;
    unsigned write_count;
};

static uint64_t draw(struct client *client, uint64_t bound)
{
    return rng_below(&client->rng, bound);
}

static size_t draw_key(struct client *client)
{
    return draw(client, client->workload->key_count);
}

struct slice workload_key(size_t key, struct arena *arena)
{
    return slice_of_string(arena_printf(arena, "k%02zu", key));
}

static value_id value_in(struct slice value)
{
    EXPECT(value.data == NULL || value.len >= sizeof(value_id), "a value was cut short");
    return value.data == NULL ? 0 : load_le(value.data, sizeof(value_id));
}

/* ---- Statements ---- */

static void note_read(struct client *client, enum txn_view view, size_t key, value_id value, bool may_be_cached)
{
    const struct key_use *use = &client->record->keys[key];
    bool is_current = view == TXN_CURRENT && !client->record->is_optimistic;
    struct history *history = &client->workload->history;
    if (use->is_written)
        EXPECT(value == use->written, "transaction %lu does not see its write of key %zu", client->record->start_ts,
               key);
    else if (may_be_cached && view == TXN_CURRENT && use->is_pinned && !use->is_shared)
        EXPECT(value == use->pinned, "key %zu changed under the lock of %lu", key, client->record->start_ts);
    else if (!(may_be_cached && view == TXN_CURRENT && use->is_shared && value == use->pinned))
        VEC_PUSH(&history->arena, &history->reads,
                 (struct read_record){key, value, is_current ? client->txn->current_ts : client->txn->snapshot_ts});
}

struct key_choice {
    size_t count;
    size_t keys[KEYS_AT_ONCE_MAX];
    struct slice names[KEYS_AT_ONCE_MAX];
};

static struct key_choice draw_keys(struct client *client)
{
    struct key_choice choice = {.count = 1 + draw(client, KEYS_AT_ONCE_MAX)};
    for (size_t i = 0; i < choice.count; i++) {
        choice.keys[i] = draw_key(client);
        choice.names[i] = workload_key(choice.keys[i], &client->arena);
    }
    return choice;
}

static int do_get(struct client *client, struct error *err)
{
    struct key_choice choice = draw_keys(client);
    enum txn_view view = draw(client, 2);
    struct slice values[KEYS_AT_ONCE_MAX];
    if (txn_get(client->txn, view, choice.names, choice.count, &client->arena, values, err) < 0)
        return -1;
    for (size_t i = 0; i < choice.count; i++) {
        /* Staging forgets what a lock has read. The key is then read as a scan reads it, at the statement's timestamp.
         */
        value_id value = value_in(values[i]);
        bool is_forgotten = client->txn->stream != NULL && value != client->record->keys[choice.keys[i]].pinned;
        note_read(client, view, choice.keys[i], value, !is_forgotten);
    }
    return 0;
}

static int do_scan(struct client *client, struct error *err)
{
    bool is_covered[KEY_COUNT] = {0};
    struct key_range ranges[KEY_COUNT];
    struct txn_scan_options options = {draw(client, 2), ranges, .reverse = draw(client, 2),
                                       .rows_hint = draw(client, 3)};
    for (size_t start = draw(client, 4), end; start < KEY_COUNT; start = end + draw(client, 8)) {
        end = start + 1 + draw(client, KEY_COUNT - start);
        ranges[options.range_count++] =
            (struct key_range){workload_key(start, &client->arena), workload_key(end, &client->arena)};
        memset(&is_covered[start], true, end - start);
    }

    value_id seen[KEY_COUNT] = {0};
    struct txn_scan *scan = txn_scan_new(client->txn, &options);
    struct slice name;
    struct slice value;
    int result;
    for (size_t previous = KEY_COUNT; (result = txn_scan_next(scan, &name, &value, err)) == 1;) {
        size_t key = name.len == 3 ? (size_t)(name.data[1] - '0') * 10 + (name.data[2] - '0') : KEY_COUNT;
        EXPECT(key < KEY_COUNT && is_covered[key], "a scan left its ranges");
        EXPECT(previous == KEY_COUNT || (options.reverse ? key < previous : key > previous), "a scan is out of order");
        seen[key] = value_in(value);
        previous = key;
    }
    txn_scan_free(scan);
    for (size_t key = 0; result == 0 && key < KEY_COUNT; key++) {
        if (is_covered[key])
            note_read(client, options.view, key, seen[key], false);
    }
    return result;
}

static struct slice new_value(struct client *client, size_t key)
{
    value_id id = VALUE_ID(client->record->number, ++client->write_count);
    size_t len = sizeof(id) + (draw(client, 4) == 0 ? draw(client, VALUE_PADDING_MAX) : 0);
    uint8_t *bytes = arena_zalloc(&client->arena, len, 1);
    store_le(bytes, id, sizeof(id));
    client->record->keys[key].is_written = true;
    client->record->keys[key].written = id;
    return slice_of(bytes, len);
}

/* In a streamed transaction, now and then. */
static int maybe_stage(struct client *client, struct error *err)
{
    return client->record->is_streamed && draw(client, 2) == 0 ? txn_make_room(client->txn, err) : 0;
}

static void put(struct client *client, size_t key)
{
    MUST_SUCCEED(txn_put(client->txn, workload_key(key, &client->arena), new_value(client, key), &fatal));
}

static int pin(struct client *client, struct key_choice choice, bool is_shared, enum txn_wait wait,
               struct txn_locked *results, struct error *err)
{
    if ((is_shared ? txn_share : txn_lock)(client->txn, choice.names, choice.count, wait, &client->arena, results,
                                           err) < 0)
        return -1;
    for (size_t i = 0; i < choice.count; i++) {
        struct key_use *use = &client->record->keys[choice.keys[i]];
        value_id value = value_in(results[i].value);
        EXPECT(!results[i].is_skipped || wait == TXN_SKIP_LOCKED, "a key was skipped unasked");
        if (results[i].is_skipped)
            continue;
        if (use->is_shared && !use->is_written && value != use->pinned)
            return fail_deadlock(err); /* the share was lost, which the commit would find */
        if (use->is_written || use->is_pinned || client->record->is_optimistic)
            note_read(client, TXN_CURRENT, choice.keys[i], value, true);
        if (!use->is_written)
            *use = (struct key_use){.is_pinned = true, .is_shared = is_shared || use->is_shared, .pinned = value};
    }
    return 0;
}

static int lock_and_write(struct client *client, struct key_choice choice, bool is_shared, struct error *err)
{
    struct txn_locked results[KEYS_AT_ONCE_MAX];
    if (pin(client, choice, is_shared, draw(client, 4) > 0 ? TXN_WAIT : draw(client, 3), results, err) < 0)
        return -1;
    for (size_t i = 0; i < choice.count; i++) {
        uint64_t action = results[i].is_skipped || is_shared ? 0 : draw(client, 6);
        if (action > 1) {
            put(client, choice.keys[i]);
        } else if (action == 1) {
            MUST_SUCCEED(txn_delete(client->txn, choice.names[i], &fatal));
            client->record->keys[choice.keys[i]].is_written = true;
            client->record->keys[choice.keys[i]].written = 0;
        }
    }
    return 0;
}

static int do_lock_and_write(struct client *client, struct error *err)
{
    struct key_choice choice = draw_keys(client);
    return lock_and_write(client, choice, draw(client, 4) == 0, err);
}

static int do_write_unlocked(struct client *client, struct error *err)
{
    size_t key = draw_key(client);
    struct key_use *use = &client->record->keys[key];
    if (use->is_written || use->is_pinned || draw(client, 3) > 0) {
        put(client, key);
        return 0;
    }
    struct key_use before = *use;
    if (txn_insert(client->txn, workload_key(key, &client->arena), new_value(client, key), err) == 0) {
        use->is_pinned = true;
        return 0;
    }
    *use = before; /* a lock call that failed half-way may have read the key */
    return -1;
}

/* Pins stay, as locks do. */
static void note_undone(struct txn_record *record, const struct txn_record *before)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        struct key_use *use = &record->keys[key];
        if (use->is_written && !before->keys[key].is_written)
            record->undone_keys |= UINT32_C(1) << key;
        use->is_written = before->keys[key].is_written;
        use->written = before->keys[key].written;
    }
}

/* Half the time it also takes locks, which may read a staged write. After the undoing they must read what lies below.
 */
static int do_undone_writes(struct client *client, struct error *err)
{
    struct txn_record before = *client->record;
    struct key_choice choice = draw_keys(client);
    bool takes_locks = draw(client, 2);
    bool is_shared = draw(client, 3) == 0;
    struct txn_mark mark;
    txn_mark(client->txn, &mark);
    int result = 0;
    for (size_t i = 0; i < 2 && result == 0; i++) {
        put(client, i == 0 ? choice.keys[0] : draw_key(client));
        result = maybe_stage(client, err);
    }
    if (result == 0 && takes_locks)
        result = lock_and_write(client, choice, is_shared, err) < 0 ? -1 : maybe_stage(client, err);
    if (result == 0)
        result = do_get(client, err);
    txn_rollback_to(client->txn, mark.savepoint);
    txn_unmark(&mark);
    note_undone(client->record, &before);
    struct txn_locked results[KEYS_AT_ONCE_MAX];
    return result == 0 && takes_locks ? pin(client, choice, is_shared, TXN_WAIT, results, err) : result;
}

/* Writes at both ends of the key space, in two phases unless one region holds everything. Keys too long for the
 * primary's lock to list bring that about, but are costly to simulate, so most of the time it is just asked for. */
static int do_write_far_apart(struct client *client, struct error *err)
{
    size_t padding = draw(client, 5) == 0 ? LONG_KEY_PADDING : 0;
    client->txn->skips_async_commit |= padding == 0;
    for (size_t i = 0; i < 2; i++) {
        const char *name = arena_printf(&client->arena, "%c%lu", i == 0 ? 'a' : 'z', client->record->number);
        size_t len = strlen(name) + padding;
        uint8_t *key = memset(arena_alloc(&client->arena, len), ' ', len);
        memcpy(key, name, len - padding);
        MUST_SUCCEED(txn_delete(client->txn, slice_of(key, len), &fatal));
    }
    return 0;
}

static int do_idle(struct client *client, struct error *err)
{
    return fiber_sleep(client->member->io, draw(client, 16) == 0 ? draw(client, 2 * LOCK_TTL_MS) : draw(client, 20),
                       err);
}

static int do_refresh(struct client *client, struct error *err)
{
    return client->record->is_optimistic ? 0 : txn_refresh_snapshot(client->txn, err);
}

static int (*const statements[])(struct client *client, struct error *err) = {
    do_get,  do_scan,    do_lock_and_write, do_lock_and_write,  do_lock_and_write, do_write_unlocked,
    do_idle, do_refresh, do_undone_writes,  do_write_far_apart,
};

/* ---- Operations ---- */

/* A commit_ts is found through a put, so a transaction that deletes needs one. */
static void ensure_put(struct client *client)
{
    size_t written_key = KEY_COUNT;
    for (size_t key = 0; key < KEY_COUNT; key++) {
        if (client->record->keys[key].written != 0)
            return;
        if (client->record->keys[key].is_written)
            written_key = key;
    }
    if (written_key < KEY_COUNT)
        put(client, written_key);
}

static int begin(struct client *client, struct error *err)
{
    struct workload *workload = client->workload;
    struct txn_record *record = client->record = history_add_txn(&workload->history);
    record->is_optimistic = draw(client, 3) == 0;
    record->is_single_statement = draw(client, 2);
    record->is_streamed = draw(client, 3) == 0;
    struct txn_options options = {
        .buffer_bytes = record->is_streamed ? 1 : 0,
        .mode = record->is_optimistic ? TXN_OPTIMISTIC : TXN_PESSIMISTIC,
        .is_single_statement = record->is_single_statement,
        .hides_reads = record->is_single_statement,
        .lock_wait_ms = 100 + draw(client, 5000),
    };
    uint64_t earlier_ts = workload->newest_ts;
    if (txn_begin(client->member->client, &options, &client->txn, err) < 0)
        return -1;
    record->start_ts = txn_start_ts(client->txn);
    record->schema_version = txn_schema_version(client->txn);
    EXPECT(record->start_ts > earlier_ts, "timestamp %lu came after %lu", record->start_ts, earlier_ts);
    workload->newest_ts = MAX(workload->newest_ts, record->start_ts);
    client->write_count = 0;
    return 0;
}

static bool is_expected(const struct workload *workload, enum error_code code)
{
    /* Only a sqlnode that was out of touch for a lifetime may lose a snapshot. */
    if (code == ERR_SNAPSHOT_COLLECTED)
        return workload->cluster->shape.life_ms == GARBAGE_LIFE_MS_MIN;
    const enum error_code expected[] = {
        ERR_DEADLOCK,        ERR_WRITE_CONFLICT, ERR_DUP_ENTRY,   ERR_LOCK_WAIT_TIMEOUT,
        ERR_LOCK_NOWAIT,     ERR_SCHEMA_CHANGED, ERR_UNAVAILABLE, ERR_PD_TIMEOUT,
        ERR_OUTCOME_UNKNOWN, ERR_SHUTDOWN,       ERR_DISK_FULL,
    };
    for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
        if (expected[i] == code)
            return true;
    }
    return false;
}

static void expect_allowed(const struct client *client, const struct error *err)
{
    EXPECT(is_expected(client->workload, err->code), "%s got error %d: %s", client->member->name, err->code,
           err->message);
    io_log(client->member->io, LOG_DEBUG, "client error %d: %s", err->code, err->message);
}

static int commit(struct client *client, struct error *err)
{
    ensure_put(client);
    struct workload *workload = client->workload;
    struct txn_record *record = client->record;
    bool has_writes = txn_has_writes(client->txn);
    record->commit_tick = history_tick(&workload->history);
    int result = txn_commit(client->txn, err);
    record->end_tick = history_tick(&workload->history);
    record->outcome = result == 0                        ? OUTCOME_ACKNOWLEDGED
                      : err->code == ERR_OUTCOME_UNKNOWN ? OUTCOME_UNKNOWN
                                                         : OUTCOME_FAILED;
    workload->acknowledged_counts[client->member - workload->cluster->members] += result == 0 && has_writes;
    return result;
}

static int run_txn(struct client *client, struct error *err)
{
    if (begin(client, err) < 0)
        return -1;
    for (size_t left = 1 + draw(client, STATEMENTS_MAX); left > 0; left--) {
        txn_begin_statement(client->txn);
        if (statements[draw(client, ARRAY_LEN(statements))](client, err) == 0 && maybe_stage(client, err) == 0)
            continue;
        /* Some keys of a failed call may be locked, with values that this client never saw, so it cannot go on. */
        txn_rollback(client->txn);
        return -1;
    }
    if (draw(client, 16) == 0) {
        txn_rollback(client->txn);
        return 0;
    }
    return commit(client, err);
}

static void commit_rival(void *argument)
{
    struct client *rival = argument;
    struct error err;
    if (fiber_sleep(rival->member->io, draw(rival, 3), &err) < 0)
        txn_rollback(rival->txn);
    else if (commit(rival, &err) < 0)
        expect_allowed(rival, &err);
}

/* A write of a key races the commit of a share of it. By chance alone the two would seldom meet. */
static int run_race_for_share(struct client *client, struct error *err)
{
    struct client rival = {client->workload, client->member, {rng_next(&client->rng)}};
    struct key_choice choice = draw_keys(client);
    struct txn_locked results[KEYS_AT_ONCE_MAX];
    if (begin(client, err) < 0)
        return -1;
    if (pin(client, choice, true, TXN_WAIT, results, err) < 0 || do_write_unlocked(client, err) < 0 ||
        (draw(client, 2) && do_write_far_apart(client, err) < 0) || begin(&rival, err) < 0) {
        txn_rollback(client->txn);
        return -1;
    }
    put(&rival, choice.keys[0]);
    struct fiber_group rivals = {0};
    fiber_group_spawn(client->member->io, &rivals, commit_rival, &rival);
    int result = commit(client, err);
    fiber_group_join(client->member->io, &rivals);
    arena_fini(&rival.arena);
    return result;
}

static int run_latest_read(struct client *client, struct error *err)
{
    struct history *history = &client->workload->history;
    struct read_record read = {.key = draw_key(client), .begin_tick = history_tick(history)};
    struct slice value;
    if (kv_get_latest(client->member->client, UINT64_MAX, workload_key(read.key, &client->arena), &client->arena,
                      &value, err) < 0)
        return -1;
    read.value = value_in(value);
    read.end_tick = history_tick(history);
    VEC_PUSH(&history->arena, &history->reads, read);
    return 0;
}

static int run_id_take(struct client *client, struct error *err)
{
    const struct autoid_counter counters[] = {{1001, .batch_size = 1}, {1002, .batch_size = 7}, {1003}};
    const struct autoid_counter *counter = &counters[draw(client, ARRAY_LEN(counters))];
    struct member *member = client->member;
    if (draw(client, 8) == 0)
        return autoid_rebase(member->ids, member->io, member->pd_client, counter, draw(client, 500), err);
    uint64_t count = 1 + draw(client, 10);
    struct id_record run = {counter->id};
    if (autoid_take(member->ids, member->io, member->pd_client, counter, count, 1, 1, &run.first, err) < 0)
        return -1;
    run.last = run.first + count - 1;
    struct history *history = &client->workload->history;
    VEC_PUSH(&history->arena, &history->ids, run);
    return 0;
}

static int run_split(struct client *client, struct error *err)
{
    struct key_choice choice = draw_keys(client);
    size_t made_count;
    double done_ratio;
    if (kv_split(client->member->client, choice.names, MIN(choice.count, 2), false, &made_count, err) < 0)
        return -1;
    return kv_scatter(client->member->client, (struct key_range){choice.names[0]}, 0, &done_ratio, err);
}

static int run_fence(struct client *client, struct error *err)
{
    struct workload *workload = client->workload;
    struct kv_client *kv = client->member->client;
    uint64_t version = ++workload->schema_version;
    if (publish_schema(kv, version, err) < 0 || kv_fence(kv, (struct key_range){0}, version, err) < 0 ||
        begin(client, err) < 0)
        return -1;
    txn_rollback(client->txn);
    EXPECT(client->record->schema_version >= version, "pd forgot schema version %lu", version);
    VEC_PUSH(&workload->history.arena, &workload->history.fences,
             (struct fence_record){version, client->record->start_ts});
    return 0;
}

static void run_client(void *argument)
{
    struct client *client = argument;
    struct workload *workload = client->workload;
    struct error err;
    while (!workload->is_stopping && fiber_sleep(client->member->io, draw(client, workload->pause_ms_max), &err) == 0) {
        uint64_t choice = draw(client, 200);
        int result = choice == 0   ? run_fence(client, &err)
                     : choice < 4  ? run_split(client, &err)
                     : choice < 24 ? run_id_take(client, &err)
                     : choice < 64 ? run_latest_read(client, &err)
                     : choice < 68 ? run_race_for_share(client, &err)
                                   : run_txn(client, &err);
        if (result < 0)
            expect_allowed(client, &err);
        arena_reset(&client->arena);
    }
    workload->client_count--;
    arena_fini(&client->arena);
    free(client);
}

/* ---- Stored versions ---- */

/* Those that are not archived, up to `read_ts` and newest first. Yields. */
static void read_versions(struct workload *workload, size_t key, uint64_t read_ts, struct arena *arena,
                          struct version_records *versions)
{
    struct kv_client *client = workload->cluster->observer.client;
    struct slice name = workload_key(key, arena);
    uint64_t archived_ts = workload->archive_hold != NULL ? txn_start_ts(workload->archive_hold) : 0;
    for (struct stored_version stored = read_stored_version(client, name, read_ts, arena);
         stored.commit_ts > archived_ts; stored = read_stored_version(client, name, stored.commit_ts - 1, arena))
        VEC_PUSH(&workload->history.arena, versions, (struct version_record){stored.commit_ts, value_in(stored.value)});
}

static void append_reversed(struct history *history, struct version_records from, struct version_records *to)
{
    while (from.len > 0)
        VEC_PUSH(&history->arena, to, from.items[--from.len]);
}

/* Before the first write, or an old version could be pruned unseen. */
static void hold_from_the_start(void *argument)
{
    struct workload *workload = argument;
    MUST_SUCCEED(
        txn_begin(workload->cluster->observer.client, &(struct txn_options){0}, &workload->archive_hold, &fatal));
}

static void keep_archiving(void *argument)
{
    struct workload *workload = argument;
    struct member *observer = &workload->cluster->observer;
    while (!workload->is_stopping) {
        struct txn *hold;
        struct error err;
        if (txn_begin(observer->client, &(struct txn_options){0}, &hold, &err) < 0)
            continue;
        struct arena arena = {0};
        for (size_t key = 0; key < workload->key_count; key++) {
            struct version_records versions = {0};
            read_versions(workload, key, txn_start_ts(hold), &arena, &versions);
            append_reversed(&workload->history, versions, &workload->archive[key]);
        }
        arena_fini(&arena);
        txn_rollback(workload->archive_hold);
        workload->archive_hold = hold;
        MUST_SUCCEED(fiber_sleep(observer->io, ARCHIVE_PAUSE_MS, &fatal));
    }
    workload->client_count--;
}

/* ---- The run ---- */

static void start_clients(struct member *member, bool is_up, void *owner)
{
    struct workload *workload = owner;
    for (size_t i = 0; is_up && i < CLIENTS_PER_NODE; i++) {
        struct client *client = MEM_NEW(struct client);
        *client = (struct client){workload, member, {rng_next(world_rng(workload->cluster->world))}};
        workload->client_count++;
        fiber_spawn(member->io, run_client, client);
    }
}

void workload_start(struct workload *workload)
{
    struct cluster *cluster = workload->cluster;
    if (cluster->shape.life_ms != 0)
        member_run(&cluster->observer, hold_from_the_start, workload);
    cluster->sqlnode_changed = start_clients;
    cluster->owner = workload;
    for (size_t i = 0; i < cluster->shape.counts[ROLE_SQL]; i++)
        start_clients(cluster_member(cluster, ROLE_SQL, i), true, workload);
    if (cluster->shape.life_ms != 0) {
        workload->client_count++;
        fiber_spawn(cluster->observer.io, keep_archiving, workload);
    }
}

static bool has_every_node_committed(void *argument)
{
    const struct workload *workload = argument;
    for (size_t i = 0; i < workload->cluster->member_count; i++) {
        if (workload->cluster->members[i].role == ROLE_SQL && workload->acknowledged_counts[i] == 0)
            return false;
    }
    return true;
}

static bool have_clients_ended(void *argument)
{
    return ((struct workload *)argument)->client_count == 0;
}

void workload_finish(struct workload *workload)
{
    struct world *world = workload->cluster->world;
    memset(workload->acknowledged_counts, 0, sizeof(workload->acknowledged_counts));
    EXPECT(world_run_until(world, has_every_node_committed, workload, DISPATCH_PATIENCE_MS),
           "no progress after healing");
    workload->is_stopping = true;
    EXPECT(world_run_until(world, have_clients_ended, workload, DISPATCH_PATIENCE_MS), "a client hangs after healing");
}

static void read_back(void *argument)
{
    struct workload *workload = argument;
    struct history *history = &workload->history;
    struct arena arena = {0};
    for (size_t key = 0; key < KEY_COUNT; key++) {
        history->versions[key].len = 0;
        read_versions(workload, key, TS_LATEST, &arena, &history->versions[key]);
        append_reversed(history, workload->archive[key], &history->versions[key]);
    }
    arena_fini(&arena);
}

void workload_read_back(struct workload *workload)
{
    member_run(&workload->cluster->observer, read_back, workload);
}

void workload_end_archiving(struct workload *workload)
{
    if (workload->archive_hold != NULL)
        txn_rollback(workload->archive_hold);
    workload->archive_hold = NULL;
}

void workload_await_collection(struct workload *workload)
{
    struct cluster *cluster = workload->cluster;
    cluster_heal(cluster);
    uint64_t deadline_ms = world_now_ms(cluster->world) + CLUSTER_PATIENCE_MS;
    for (size_t i = 0; i < cluster->shape.counts[ROLE_KV]; i++) {
        struct member *member = cluster_member(cluster, ROLE_KV, i);
        for (struct stored_counts left; left = member_count_stored(member), left.garbage + left.locks > 0;) {
            EXPECT(world_now_ms(cluster->world) < deadline_ms, "%s keeps %zu pieces of garbage and %zu locks",
                   member->name, left.garbage, left.locks);
            world_run_for(cluster->world, HOLD_INTERVAL_MS);
        }
    }
}
