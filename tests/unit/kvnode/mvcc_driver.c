/* Plays the leader of one region for the scripts: it runs steps, and writes their batches now or when told to. */
#include <glib.h>
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/node/tso.h"
#include "kvnode/mvcc/mvcc.h"
#include "tests/unit/kvnode/rig.h"

#define DEFAULT_TTL_MS 3000
#define DEFAULT_ISSUED_TS 1000
#define SHOWN_VALUE_BYTES_MAX 16

struct mvcc_driver {
    struct test_store store;
    struct mvcc mvcc;
    struct arena arena;
    uint64_t now_ms;
    bool is_holding;
    VEC(struct slice) batches; /* of this leader; the first is number 1 */
    size_t written_count;
    struct buf roster; /* as of the last batch that changed it */
    struct buf wakings;
    struct garbage_walk walk; /* from `sweep` until `collect` */

    /* Of the command that runs. */
    char **words;
    struct step step;
    struct error err;
    struct buf *out;
};

struct script_waiter {
    struct mvcc_waiter waiter;
    struct mvcc_driver *driver;
    const char *name;
};

/* ---- Words. One whose name is a single letter is a key; the others are options. ---- */

static bool is_key(const char *word)
{
    return word[1] == '\0' || word[1] == '=';
}

static const char *option(const struct mvcc_driver *driver, const char *name)
{
    size_t len = strlen(name);
    for (char **word = driver->words + 1; *word != NULL; word++) {
        if (strncmp(*word, name, len) == 0 && ((*word)[len] == '\0' || (*word)[len] == '='))
            return *word + len + ((*word)[len] == '=');
    }
    return NULL;
}

static bool flag(const struct mvcc_driver *driver, const char *name)
{
    return option(driver, name) != NULL;
}

static uint64_t number(const struct mvcc_driver *driver, const char *name, uint64_t otherwise)
{
    const char *text = option(driver, name);
    return text == NULL ? otherwise : strcmp(text, "max") == 0 ? TS_LATEST : strtoull(text, NULL, 10);
}

/* A capital letter stands for the transaction's share of that key. */
static struct slice key_of(struct mvcc_driver *driver, const char *word)
{
    uint8_t *bytes = arena_zalloc(&driver->arena, 1, 1 + SHARE_SUFFIX_BYTES);
    bytes[0] = (uint8_t)g_ascii_tolower(word[0]);
    if (!g_ascii_isupper(word[0]))
        return slice_of(bytes, 1);
    share_suffix_store(bytes + 1, number(driver, "start", 0));
    return slice_of(bytes, 1 + SHARE_SUFFIX_BYTES);
}

static struct key_list keys_of(struct mvcc_driver *driver)
{
    VEC(struct slice) keys = {0};
    for (char **word = driver->words + 1; *word != NULL; word++) {
        if (is_key(*word))
            VEC_PUSH(&driver->arena, &keys, key_of(driver, *word));
    }
    return (struct key_list){keys.items, keys.len};
}

static struct lock_claim *claim_of(struct mvcc_driver *driver)
{
    const char *primary = option(driver, "primary");
    struct lock_claim *claim = ARENA_NEW(&driver->arena, struct lock_claim);
    claim->start_ts = number(driver, "start", 0);
    claim->primary = primary != NULL ? arena_copy(&driver->arena, slice_of_string(primary)) : keys_of(driver).items[0];
    claim->ttl_ms = (uint32_t)number(driver, "ttl", DEFAULT_TTL_MS);
    claim->is_shared = may_be_share_key(keys_of(driver).len > 0 ? keys_of(driver).items[0] : SLICE_NONE);
    claim->may_wait = flag(driver, "wait");
    return claim;
}

static struct mutation mutation_of(struct mvcc_driver *driver, const char *word)
{
    struct mutation mutation = {
        .kind = g_ascii_isupper(word[0]) ? MUTATION_SHARE
                : word[1] == '\0'        ? MUTATION_LOCK
                : word[2] == '-'         ? MUTATION_DELETE
                                         : MUTATION_PUT,
        .must_be_absent = flag(driver, "absent"),
        .was_locked = flag(driver, "was_locked"),
        .key = key_of(driver, word),
        .checked_ts = number(driver, "checked", number(driver, "start", 0)),
    };
    if (mutation.kind == MUTATION_PUT && word[2] == '*') {
        size_t len = strtoull(word + 3, NULL, 10);
        mutation.value = slice_of(arena_zalloc(&driver->arena, 1, len), len);
    } else if (mutation.kind == MUTATION_PUT) {
        mutation.value = slice_of_string(word + 2);
    }
    return mutation;
}

/* ---- Results ---- */

static void put_row(struct buf *out, struct slice key, struct slice value)
{
    buf_printf(out, " %.*s=", SLICE_PRINTF(key));
    if (value.len > SHOWN_VALUE_BYTES_MAX)
        buf_printf(out, "*%zu", value.len);
    else
        buf_put(out, value.data != NULL ? value : SLICE_LITERAL("-"));
}

static void put_values(struct mvcc_driver *driver, struct key_list keys, struct buf *values)
{
    struct reader packed = reader_of(buf_slice(values));
    for (size_t i = 0; driver->step.verdict == VERDICT_DONE && i < keys.len; i++) {
        uint64_t commit_ts;
        put_row(driver->out, keys.items[i], versioned_value_decode(&packed, &commit_ts));
        buf_printf(driver->out, "@%" PRIu64, commit_ts);
    }
    buf_fini(values);
}

static void note_waking(struct mvcc_waiter *waiter)
{
    const struct script_waiter *woken = CONTAINER_OF(waiter, struct script_waiter, waiter);
    buf_printf(&woken->driver->wakings, "; %s %s", waiter->is_dismissed ? "dismisses" : "wakes", woken->name);
}

static void wait_if_asked(struct mvcc_driver *driver, const struct lock_claim *claim)
{
    const char *name = option(driver, "wait");
    if (name == NULL || driver->step.verdict == VERDICT_DONE)
        return;
    struct script_waiter *waiter = ARENA_NEW(&driver->arena, struct script_waiter);
    *waiter = (struct script_waiter){{note_waking, claim}, driver, arena_printf(&driver->arena, "%s", name)};
    mvcc_wait(&driver->step, &waiter->waiter);
}

static void put_verdict(struct mvcc_driver *driver)
{
    static const char *const names[] = {
        [VERDICT_LOCKED] = "locked",
        [VERDICT_UNWRITTEN] = "unwritten",
        [VERDICT_BUSY] = "busy",
        [VERDICT_FENCED] = "fenced",
        [VERDICT_WRITE_CONFLICT] = "write conflict",
        [VERDICT_ALREADY_EXISTS] = "already exists",
        [VERDICT_ROLLED_BACK] = "already rolled back",
        [VERDICT_COMMITTED] = "already committed",
        [VERDICT_COLLECTED] = "below the safe point",
    };
    const struct step *step = &driver->step;
    if (step->verdict != VERDICT_DONE)
        buf_printf(driver->out, " %s%s%.*s", names[step->verdict], step->key.len > 0 ? ": " : "",
                   SLICE_PRINTF(step->key));
    if (step->verdict == VERDICT_LOCKED) {
        struct lock_holder holder = mvcc_holder(step);
        buf_printf(driver->out, " by %" PRIu64 "%s%s", holder.start_ts, holder.is_pessimistic ? ", pessimistic" : "",
                   holder.expiry_ms <= driver->now_ms ? ", expired" : "");
    }
}

/* ---- Steps ---- */

static struct snapshot snapshot_of(struct mvcc_driver *driver)
{
    return (struct snapshot){number(driver, "ts", TS_LATEST), {number(driver, "own", 0), number(driver, "below", 0)}};
}

static int run_get(struct mvcc_driver *driver)
{
    struct snapshot snapshot = snapshot_of(driver);
    struct buf values = {0};
    int result = mvcc_get(&driver->step, &snapshot, keys_of(driver), &values, &driver->err);
    put_values(driver, keys_of(driver), &values);
    wait_if_asked(driver, NULL);
    return result;
}

static int run_scan(struct mvcc_driver *driver)
{
    struct key_list bounds = keys_of(driver);
    struct key_range *ranges = ARENA_ARRAY(&driver->arena, struct key_range, bounds.len / 2 + 1);
    for (size_t i = 0; i < bounds.len / 2; i++)
        ranges[i] = (struct key_range){bounds.items[2 * i], bounds.items[2 * i + 1]};
    struct snapshot snapshot = snapshot_of(driver);
    struct scan_spec spec = {ranges, MAX(bounds.len / 2, 1), flag(driver, "reverse"), snapshot.read_ts};
    mvcc_plan_scan(&driver->step, &snapshot, &spec);
    wait_if_asked(driver, NULL);

    struct scanner scanner;
    scanner_init(&scanner, driver->store.store, &spec);
    scanner.budget = SIZE_MAX;
    struct slice key, value;
    enum scan_step step;
    while ((step = scanner_next_row(&scanner, &key, &value, &driver->err)) == SCAN_ROW)
        put_row(driver->out, key, value);
    scanner_fini(&scanner);
    return step == SCAN_END ? 0 : -1;
}

static int run_lock(struct mvcc_driver *driver)
{
    struct lock_claim *claim = claim_of(driver);
    struct buf values = {0};
    int result = mvcc_lock(&driver->step, claim, keys_of(driver), &values, &driver->err);
    put_values(driver, keys_of(driver), &values);
    wait_if_asked(driver, claim);
    return result;
}

static int run_prewrite(struct mvcc_driver *driver)
{
    static const char *const modes[] = {"two_phase", "one_phase", "async"};
    VEC(struct mutation) mutations = {0};
    for (char **word = driver->words + 1; *word != NULL; word++) {
        if (is_key(*word))
            VEC_PUSH(&driver->arena, &mutations, mutation_of(driver, *word));
        if (strncmp(*word, "bulk=", strlen("bulk=")) == 0) {
            struct mutation last = mutation_of(driver, word[-1]);
            for (uint64_t i = 0; i < number(driver, "bulk", 0); i++) {
                last.key = slice_of_string(arena_printf(&driver->arena, "%c%099" PRIu64, word[-1][0], i));
                VEC_PUSH(&driver->arena, &mutations, last);
            }
        }
    }
    struct buf secondaries = {0};
    for (const char *key = option(driver, "secondaries"); key != NULL && *key != '\0'; key++)
        buf_put_sized(&secondaries, slice_of(key, 1));
    struct prewrite prewrite = {
        .claim = *claim_of(driver),
        .mutations = mutations.items,
        .mutation_count = mutations.len,
        .mode = flag(driver, "one_phase") ? COMMIT_ONE_PHASE
                : flag(driver, "async")   ? COMMIT_ASYNC
                                          : COMMIT_TWO_PHASE,
        .floor_ts = number(driver, "floor", number(driver, "start", 0)),
        .issued_ts = number(driver, "issued", DEFAULT_ISSUED_TS),
        .secondaries = buf_slice(&secondaries),
        .bar = flag(driver, "fenced") ? VERDICT_FENCED : VERDICT_DONE,
    };
    struct prewritten done;
    int result = mvcc_prewrite(&driver->step, &prewrite, &done, &driver->err);
    if (driver->step.verdict == VERDICT_DONE)
        buf_printf(driver->out, done.commit_ts != 0 ? " %s at %" PRIu64 : " %s", modes[done.mode], done.commit_ts);
    buf_fini(&secondaries);
    return result;
}

static int run_resolve(struct mvcc_driver *driver)
{
    const char *verb = driver->words[0];
    struct resolution resolution = {
        .start_ts = number(driver, "start", 0),
        .action = strcmp(verb, "commit") == 0   ? RESOLVE_COMMIT
                  : strcmp(verb, "unlock") == 0 ? RESOLVE_UNLOCK
                                                : RESOLVE_ROLL_BACK,
        .commit_ts = number(driver, "at", 0),
        .keys = keys_of(driver),
        .is_streamed = flag(driver, "streamed"),
    };
    if (resolution.keys.len == 0)
        resolution.keys = mvcc_locked_keys(&driver->step, resolution.start_ts);
    if (mvcc_resolve(&driver->step, &resolution, &driver->err) < 0)
        return -1;
    if (driver->step.verdict == VERDICT_DONE && resolution.keys.len > 0)
        buf_printf(driver->out, " stopped before %.*s", SLICE_PRINTF(resolution.keys.items[0]));
    return 0;
}

static int run_check(struct mvcc_driver *driver)
{
    static const char *const states[] = {
        "running", "committed", "rolled back", "prewritten async", "prewritten two_phase", "not primary"};
    uint64_t start_ts = number(driver, "start", 0);
    struct key_list keys = keys_of(driver);
    struct txn_status status;
    if ((flag(driver, "secondary") ? mvcc_check_secondaries(&driver->step, start_ts, keys, &status, &driver->err)
                                   : mvcc_check_primary(&driver->step, start_ts, keys.items[0], flag(driver, "force"),
                                                        &status, &driver->err)) < 0)
        return -1;
    buf_printf(driver->out, " %s", states[status.state]);
    if (status.state == TXN_COMMITTED || status.state == TXN_PREWRITTEN_ASYNC)
        buf_printf(driver->out, " at %" PRIu64, status.commit_ts);
    for (struct reader packed = reader_of(status.secondaries); packed.rest.len > 0;) {
        struct slice key = read_sized(&packed);
        buf_printf(driver->out, " +%.*s", SLICE_PRINTF(key));
    }
    return 0;
}

static int run_stage(struct mvcc_driver *driver)
{
    VEC(struct staged_mutation) mutations = {0};
    for (char **word = driver->words + 1; *word != NULL; word++) {
        if (is_key(*word))
            VEC_PUSH(&driver->arena, &mutations, {mutation_of(driver, *word), number(driver, "seq", 0)});
    }
    uint64_t mark = number(driver, "mark", 0);
    struct stage stage = {*claim_of(driver), mutations.items, mutations.len, {&mark, 1}};
    size_t staged_count;
    if (mvcc_stage(&driver->step, &stage, &staged_count, &driver->err) < 0)
        return -1;
    if (staged_count < mutations.len)
        buf_printf(driver->out, " staged %zu", staged_count);
    return 0;
}

static int run_undo(struct mvcc_driver *driver)
{
    struct undo undo = {number(driver, "start", 0), number(driver, "from", 0), number(driver, "below", 0)};
    struct slice resume_key;
    if (mvcc_undo_staged(&driver->step, &undo, &resume_key, &driver->err) < 0)
        return -1;
    if (resume_key.data != NULL)
        buf_printf(driver->out, " stopped before %.*s", SLICE_PRINTF(resume_key));
    return 0;
}

static int run_advance(struct mvcc_driver *driver)
{
    struct stream_advance advance = {
        .start_ts = number(driver, "start", 0),
        .state = strcmp(driver->words[0], "seal") == 0 ? STREAM_SEALED
                 : flag(driver, "at")                  ? STREAM_COMMITTED
                                                       : STREAM_ROLLED_BACK,
        .commit_ts = number(driver, "at", 0),
        .ttl_ms = DEFAULT_TTL_MS,
        .is_presumed_dead = flag(driver, "dead"),
    };
    mvcc_advance_stream(&driver->step, &advance);
    return 0;
}

static int run_tidy(struct mvcc_driver *driver)
{
    driver->mvcc.committed_streams_max = number(driver, "max", 0);
    int result = mvcc_tidy(&driver->step, (struct key_range){0}, &driver->err);
    buf_printf(driver->out, " %zu streams%s", driver->mvcc.roster.streams.len,
               mvcc_is_untidy(&driver->mvcc) ? ", untidy" : "");
    return result;
}

static int run_keep_alive(struct mvcc_driver *driver)
{
    mvcc_keep_alive(&driver->step, claim_of(driver));
    return 0;
}

static int run_drained(struct mvcc_driver *driver)
{
    mvcc_check_drained(&driver->step, (struct key_range){0}, number(driver, "below", 0));
    return 0;
}

static int run_clear(struct mvcc_driver *driver)
{
    mvcc_clear_locks(&driver->step, (struct key_range){0}, number(driver, "safe", 0));
    return 0;
}

static int run_prune(struct mvcc_driver *driver)
{
    driver->mvcc.horizon_ts = number(driver, "horizon", 0);
    mvcc_prune(&driver->mvcc);
    driver->step.has_written = driver->mvcc.writes.len > 0;
    return 0;
}

static int run_sweep(struct mvcc_driver *driver)
{
    uint64_t safe_ts = number(driver, "safe", 0);
    mvcc_prepare_walk(&driver->mvcc, safe_ts);
    uint64_t walked_ts = GARBAGE_ALL;
    if (!flag(driver, "dropped")) {
        uint64_t limit_ts = mvcc_begin_sweep(&driver->mvcc);
        walked_ts = MIN(safe_ts, limit_ts);
    }
    driver->step.has_written = driver->mvcc.is_roster_changed;
    garbage_walk_init(&driver->walk, driver->store.store, (struct key_range){0}, walked_ts);
    return 0;
}

static int run_collect(struct mvcc_driver *driver)
{
    while (!driver->walk.is_done) {
        assert_succeeds(garbage_walk_next(&driver->walk, &err));
        assert_succeeds(mvcc_collect(&driver->mvcc, &driver->walk.page, &err));
    }
    if (driver->walk.safe_ts != GARBAGE_ALL)
        mvcc_end_sweep(&driver->mvcc, &driver->walk);
    garbage_walk_fini(&driver->walk);
    driver->step.has_written = driver->mvcc.writes.len > 0;
    buf_printf(driver->out, " %" PRIu64 " bytes left, next garbage at %" PRIu64, driver->mvcc.size.bytes,
               driver->mvcc.garbage_ts);
    return 0;
}

/* ---- The leader's life ---- */

static void write_batches(struct mvcc_driver *driver, size_t count)
{
    for (; count > 0 && driver->written_count < driver->batches.len; count--)
        assert_succeeds(store_write(driver->store.store, driver->batches.items[driver->written_count++], &err));
    mvcc_written(&driver->mvcc, driver->written_count);
}

static int run_write(struct mvcc_driver *driver)
{
    write_batches(driver, number(driver, "count", SIZE_MAX));
    return 0;
}

static int run_hold(struct mvcc_driver *driver)
{
    driver->is_holding = true;
    return 0;
}

static int run_elect(struct mvcc_driver *driver)
{
    struct buf locks = {0};
    if (flag(driver, "hand_over"))
        mvcc_export_locks(&driver->mvcc, (struct key_range){0}, driver->now_ms, &locks);
    mvcc_close(&driver->mvcc);
    driver->batches.len = driver->written_count = 0;
    int result = mvcc_open(&driver->mvcc, driver->store.store, (struct key_range){0}, driver->now_ms, &driver->err);
    assert_succeeds(mvcc_import_roster(&driver->mvcc, buf_slice(&driver->roster), driver->now_ms, &err));
    mvcc_import_locks(&driver->mvcc, buf_slice(&locks), driver->now_ms);
    buf_fini(&locks);
    return result;
}

static int run_mark(struct mvcc_driver *driver)
{
    mvcc_learn_read_mark(&driver->mvcc, number(driver, "ts", 0));
    return 0;
}

static int run_split(struct mvcc_driver *driver)
{
    mvcc_give_up(&driver->mvcc, (struct key_range){.start = keys_of(driver).items[0]});
    buf_printf(driver->out, " mark %" PRIu64, mvcc_mark_to_inherit(&driver->mvcc));
    return 0;
}

static int run_sleep(struct mvcc_driver *driver)
{
    driver->now_ms += number(driver, "ms", 0);
    return 0;
}

static int run_show(struct mvcc_driver *driver)
{
    buf_printf(driver->out, " %" PRIu64 " rows, %zu keys in memory, stored:", driver->mvcc.size.keys,
               driver->mvcc.slots.len);
    struct store_cursor *cursor = store_cursor_new(driver->store.store, NULL, false);
    for (bool more = store_cursor_seek(cursor, SLICE_LITERAL("")); more; more = store_cursor_next(cursor)) {
        const uint8_t *key = store_cursor_key(cursor).data;
        buf_printf(driver->out, " %c/%c", key[0], key[1]);
    }
    store_cursor_free(cursor);
    return 0;
}

static int dispatch(struct mvcc_driver *driver)
{
    static const struct {
        const char *name;
        int (*run)(struct mvcc_driver *driver);
    } commands[] = {
        {"get", run_get},          {"scan", run_scan},        {"lock", run_lock},      {"prewrite", run_prewrite},
        {"commit", run_resolve},   {"rollback", run_resolve}, {"unlock", run_resolve}, {"check", run_check},
        {"renew", run_keep_alive}, {"drained", run_drained},  {"hold", run_hold},      {"write", run_write},
        {"elect", run_elect},      {"mark", run_mark},        {"split", run_split},    {"sleep", run_sleep},
        {"show", run_show},        {"clear", run_clear},      {"sweep", run_sweep},    {"collect", run_collect},
        {"stage", run_stage},      {"undo", run_undo},        {"seal", run_advance},   {"decide", run_advance},
        {"tidy", run_tidy},        {"prune", run_prune},
    };
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strcmp(driver->words[0], commands[i].name) == 0)
            return commands[i].run(driver);
    }
    PANIC("unknown command %s", driver->words[0]);
}

void mvcc_driver_run(struct mvcc_driver *driver, const char *line, struct buf *out)
{
    struct buf result = {0};
    struct mvcc *mvcc = &driver->mvcc;
    driver->words = g_strsplit(line, " ", 0);
    driver->step = (struct step){mvcc, &driver->arena, driver->now_ms};
    driver->out = &result;
    if (dispatch(driver) < 0)
        buf_printf(&result, " error: %s", driver->err.message);
    put_verdict(driver);
    ck_assert_msg(driver->step.has_written == (mvcc->writes.len > 0 || mvcc->is_roster_changed),
                  "%s: has_written is wrong", line);
    if (mvcc->is_roster_changed) {
        driver->roster.len = 0;
        mvcc_export_roster(mvcc, &driver->roster);
    }
    if (driver->step.has_written) {
        VEC_PUSH(&driver->arena, &driver->batches, arena_copy(&driver->arena, buf_slice(&mvcc->writes)));
        mvcc_next_batch(mvcc);
    }
    if (!driver->is_holding)
        write_batches(driver, SIZE_MAX);

    buf_put_string(out, result.len > 0 ? buf_string(&result) + 1 : "ok");
    if (driver->step.rests_on > driver->written_count)
        buf_printf(out, "; after batch %" PRIu64, driver->step.rests_on);
    buf_printf(out, "%s\n", buf_string(&driver->wakings));
    driver->wakings.len = 0;
    buf_fini(&result);
    g_strfreev(driver->words);
}

struct mvcc_driver *mvcc_driver_new(void)
{
    struct mvcc_driver *driver = MEM_NEW(struct mvcc_driver);
    driver->store = test_store_open();
    assert_succeeds(mvcc_open(&driver->mvcc, driver->store.store, (struct key_range){0}, 0, &err));
    mvcc_learn_read_mark(&driver->mvcc, TSO_STEP);
    return driver;
}

void mvcc_driver_free(struct mvcc_driver *driver)
{
    mvcc_close(&driver->mvcc);
    test_store_close(&driver->store);
    buf_fini(&driver->wakings);
    buf_fini(&driver->roster);
    arena_fini(&driver->arena);
    free(driver);
}
