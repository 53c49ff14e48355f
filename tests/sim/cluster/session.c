#include "tests/sim/cluster/session.h"

#include <stdlib.h>

#include "common/node/tso.h"
#include "sqlnode/txn/state.h"

#define DEFAULT_COUNTER 1000

struct words words_parse(const char *line, struct arena *arena)
{
    char *rest = arena_string(arena, slice_of_string(line));
    struct words words = {.command = strtok_r(rest, " ", &rest)};
    for (char *word; (word = strtok_r(NULL, " ", &rest)) != NULL;) {
        ASSERT(words.count < WORDS_MAX && words.option_count < WORDS_MAX);
        if (strchr(word, '=') != NULL)
            words.options[words.option_count++] = word;
        else
            words.items[words.count++] = slice_of_string(strcmp(word, "-") == 0 ? "" : word);
    }
    return words;
}

uint64_t words_option(const struct words *words, const char *name, uint64_t fallback)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < words->option_count; i++) {
        if (strncmp(words->options[i], name, len) == 0 && words->options[i][len] == '=')
            return strtoull(words->options[i] + len + 1, NULL, 10);
    }
    return fallback;
}

struct slice words_item(const struct words *words, size_t index)
{
    EXPECT(index < words->count, "%s needs more arguments", words->command);
    return words->items[index];
}

uint64_t words_number(const struct words *words, size_t index)
{
    return strtoull((const char *)words_item(words, index).data, NULL, 10);
}

static struct slice word(const struct session *session, size_t index)
{
    return words_item(&session->words, index);
}

static uint64_t option(const struct session *session, const char *name, uint64_t fallback)
{
    return words_option(&session->words, name, fallback);
}

static struct buf *next_result(struct session *session)
{
    if (session->result.len > 0)
        buf_put_byte(&session->result, ' ');
    return &session->result;
}

static void print_value(struct session *session, struct slice value)
{
    buf_put(next_result(session), value.data != NULL ? value : SLICE_LITERAL("-"));
}

/* ---- Transactions ---- */

static int run_begin(struct session *session, struct error *err)
{
    ASSERT(session->txn == NULL);
    struct txn_options options = {
        .mode = option(session, "optimistic", 0) ? TXN_OPTIMISTIC : TXN_PESSIMISTIC,
        .is_single_statement = option(session, "single", 0),
        .hides_reads = option(session, "hidden", 0),
        .lock_wait_ms = option(session, "wait", 0),
        .buffer_bytes = 1,
        .interrupted = &session->is_interrupted,
    };
    uint64_t earlier_ts = *session->newest_ts;
    if (txn_begin(session->member->client, &options, &session->txn, err) < 0)
        return -1;
    if (option(session, "forgetful", 0))
        session->txn->cached_bytes = SIZE_MAX / 2;
    if (txn_start_ts(session->txn) <= earlier_ts)
        buf_put_string(&session->result, "the timestamp went back");
    *session->newest_ts = MAX(*session->newest_ts, txn_start_ts(session->txn));
    return 0;
}

static int run_commit(struct session *session, struct error *err)
{
    struct txn *txn = session->txn;
    session->txn = NULL;
    txn_unmark(&session->mark);
    return txn_commit(txn, err);
}

void session_drop_txn(struct session *session)
{
    txn_unmark(&session->mark);
    if (session->txn != NULL)
        txn_rollback(session->txn);
    session->txn = NULL;
}

static int run_rollback(struct session *session, struct error *err)
{
    session_drop_txn(session);
    return 0;
}

static int run_fail(struct session *session, struct error *err)
{
    struct txn *txn = session->txn;
    session->txn = NULL;
    txn_unmark(&session->mark);
    error_format(err, ERR_DUP_ENTRY, "the statement's own failure");
    txn_fail(txn, err);
    return -1;
}

static int run_statement(struct session *session, struct error *err)
{
    txn_begin_statement(session->txn);
    txn_unmark(&session->mark);
    txn_mark(session->txn, &session->mark);
    return 0;
}

static int run_undo(struct session *session, struct error *err)
{
    txn_rollback_to(session->txn, session->mark.savepoint);
    return 0;
}

static int run_stage(struct session *session, struct error *err)
{
    return txn_make_room(session->txn, err);
}

static int run_refresh(struct session *session, struct error *err)
{
    return txn_refresh_snapshot(session->txn, err);
}

/* ---- Reading ---- */

static enum txn_view view_of(const struct session *session)
{
    return option(session, "current", 0) ? TXN_CURRENT : TXN_SNAPSHOT;
}

static int run_get(struct session *session, struct error *err)
{
    const struct words *words = &session->words;
    struct slice values[WORDS_MAX];
    if (txn_get(session->txn, view_of(session), words->items, words->count, &session->arena, values, err) < 0)
        return -1;
    for (size_t i = 0; i < words->count; i++) {
        if (option(session, "sizes", 0))
            buf_printf(next_result(session), "%zu", values[i].len);
        else
            print_value(session, values[i]);
    }
    return 0;
}

static int run_latest(struct session *session, struct error *err)
{
    struct slice value;
    if (kv_get_latest(session->member->client, option(session, "schema", 0), word(session, 0), &session->arena, &value,
                      err) < 0)
        return -1;
    print_value(session, value);
    return 0;
}

static int run_scan(struct session *session, struct error *err)
{
    struct key_range ranges[WORDS_MAX / 2];
    struct txn_scan_options options = {
        .view = view_of(session),
        .ranges = ranges,
        .range_count = session->words.count / 2,
        .reverse = option(session, "reverse", 0),
        .keys_only = option(session, "count", 0),
        .rows_hint = option(session, "hint", 0),
    };
    for (size_t i = 0; i < options.range_count; i++)
        ranges[i] = (struct key_range){word(session, 2 * i), word(session, 2 * i + 1)};
    struct txn_scan *scan = txn_scan_new(session->txn, &options);
    struct slice key;
    struct slice value;
    size_t count = 0;
    int result = 0;
    while (count < option(session, "limit", UINT64_MAX) && (result = txn_scan_next(scan, &key, &value, err)) == 1) {
        count++;
        if (!options.keys_only)
            buf_printf(next_result(session), "%.*s:%.*s", SLICE_PRINTF(key), SLICE_PRINTF(value));
        if (option(session, "copy", 0))
            MUST_SUCCEED(txn_put(session->txn,
                                 slice_of_string(arena_printf(&session->arena, "%.*s+", SLICE_PRINTF(key))), value,
                                 &fatal));
        if (option(session, "stage", 0) && (result = txn_make_room(session->txn, err)) < 0)
            break;
    }
    txn_scan_free(scan);
    if (options.keys_only || count == 0)
        buf_printf(&session->result, "%zu rows", count);
    return result < 0 ? -1 : 0;
}

static int run_form(struct session *session, struct error *err)
{
    uint64_t commit_ts =
        read_stored_version(session->member->client, word(session, 0), TS_LATEST, &session->arena).commit_ts;
    buf_put_string(&session->result, commit_ts == 0 ? "none" : commit_ts % TSO_STEP != 0 ? "fast" : "two-phase");
    return 0;
}

/* ---- Locking and writing ---- */

static int run_lock(struct session *session, struct error *err)
{
    const struct words *words = &session->words;
    enum txn_wait wait = option(session, "nowait", 0) ? TXN_NOWAIT
                         : option(session, "skip", 0) ? TXN_SKIP_LOCKED
                                                      : TXN_WAIT;
    struct txn_locked results[WORDS_MAX];
    if ((option(session, "shared", 0) ? txn_share : txn_lock)(session->txn, words->items, words->count, wait,
                                                              &session->arena, results, err) < 0)
        return -1;
    for (size_t i = 0; i < words->count; i++) {
        print_value(session, results[i].is_skipped ? SLICE_LITERAL("skipped") : results[i].value);
        if (results[i].is_changed)
            buf_put_byte(&session->result, '*');
    }
    return 0;
}

static int run_overtaken(struct session *session, struct error *err)
{
    struct txn_keys keys = txn_overtaken_keys(session->txn, (struct key_range){0}, &session->arena);
    if (option(session, "stage", 0) && txn_make_room(session->txn, err) < 0)
        return -1;
    for (size_t i = 0; i < keys.len; i++)
        print_value(session, keys.items[i]);
    return 0;
}

static int run_put(struct session *session, struct error *err)
{
    for (size_t i = 0; i < session->words.count; i += 2) {
        if (txn_put(session->txn, word(session, i), word(session, i + 1), err) < 0)
            return -1;
    }
    return 0;
}

static int run_insert(struct session *session, struct error *err)
{
    return txn_insert(session->txn, word(session, 0), word(session, 1), err);
}

static int run_delete(struct session *session, struct error *err)
{
    return txn_delete(session->txn, word(session, 0), err);
}

static int run_fill(struct session *session, struct error *err)
{
    size_t len = option(session, "bytes", 1);
    struct slice value = slice_of(memset(arena_alloc(&session->arena, len), 'x', len), len);
    for (uint64_t i = 0, count = words_number(&session->words, 1); i < count; i++) {
        if (txn_put(session->txn, slice_of_string(arena_printf(&session->arena, "%s%lu", word(session, 0).data, i)),
                    value, err) < 0)
            return -1;
    }
    return 0;
}

/* ---- Schemas and ids ---- */

static int run_fence(struct session *session, struct error *err)
{
    uint64_t version = words_number(&session->words, 2);
    if (publish_schema(session->member->client, version, err) < 0)
        return -1;
    return kv_fence(session->member->client, (struct key_range){word(session, 0), word(session, 1)}, version, err);
}

static struct autoid_counter counter_of(const struct session *session)
{
    return (struct autoid_counter){option(session, "counter", DEFAULT_COUNTER), option(session, "generation", 0),
                                   option(session, "batch", 0)};
}

static int run_take(struct session *session, struct error *err)
{
    struct member *member = session->member;
    struct autoid_counter counter = counter_of(session);
    uint64_t first;
    if (autoid_take(member->ids, member->io, member->pd_client, &counter, option(session, "count", 1),
                    option(session, "increment", 1), option(session, "offset", 1), &first, err) < 0)
        return -1;
    buf_printf(&session->result, "%lu", first);
    return 0;
}

static int run_rebase(struct session *session, struct error *err)
{
    struct member *member = session->member;
    struct autoid_counter counter = counter_of(session);
    for (uint64_t i = 0; i < option(session, "count", 1); i++) {
        uint64_t used = words_number(&session->words, 0) + i * option(session, "increment", 1);
        if (autoid_rebase(member->ids, member->io, member->pd_client, &counter, used, err) < 0)
            return -1;
    }
    return 0;
}

static int run_unreserved(struct session *session, struct error *err)
{
    uint64_t next;
    if (autoid_next_unreserved(session->member->io, session->member->pd_client, counter_of(session).id, &next, err) < 0)
        return -1;
    buf_printf(&session->result, "%lu", next);
    return 0;
}

static int run_last_taken(struct session *session, struct error *err)
{
    struct autoid_counter counter = counter_of(session);
    buf_printf(&session->result, "%lu", autoid_last_taken(session->member->ids, &counter));
    return 0;
}

static int run_forget(struct session *session, struct error *err)
{
    autoid_forget(session->member->ids, counter_of(session).id);
    return 0;
}

static const struct {
    const char *name;
    int (*run)(struct session *session, struct error *err);
} commands[] = {
    {"begin", run_begin},           {"commit", run_commit}, {"rollback", run_rollback}, {"fail", run_fail},
    {"statement", run_statement},   {"undo", run_undo},     {"stage", run_stage},       {"get", run_get},
    {"refresh", run_refresh},       {"latest", run_latest}, {"scan", run_scan},         {"form", run_form},
    {"overtaken", run_overtaken},   {"lock", run_lock},     {"put", run_put},           {"insert", run_insert},
    {"delete", run_delete},         {"fill", run_fill},     {"fence", run_fence},       {"take", run_take},
    {"unreserved", run_unreserved}, {"rebase", run_rebase}, {"forget", run_forget},     {"last-taken", run_last_taken},
};

static void run_command(void *argument)
{
    struct session *session = argument;
    size_t i = 0;
    while (i < ARRAY_LEN(commands) && strcmp(commands[i].name, session->words.command) != 0)
        i++;
    EXPECT(i < ARRAY_LEN(commands), "unknown command %s", session->words.command);
    struct error err;
    if (commands[i].run(session, &err) < 0) {
        session->result.len = 0;
        buf_printf(&session->result, "error %d: %s", err.code, err.message);
    }
    session->is_running = false;
}

void session_start(struct session *session, const char *line)
{
    EXPECT(!session->is_running, "the session is still running %s", session->words.command);
    arena_reset(&session->arena);
    session->words = words_parse(line, &session->arena);
    session->result.len = 0;
    session->is_running = true;
    fiber_spawn(session->member->io, run_command, session);
}

void session_fini(struct session *session)
{
    arena_fini(&session->arena);
    buf_fini(&session->result);
}
