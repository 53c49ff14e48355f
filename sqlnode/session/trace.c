/* Measures each statement, and enters it in the history. The usual one costs two readings of the clock, a scan of its
 * text unless its plan was kept, and a lookup. Text is copied only for a new digest, a new maximum or a slow statement.
 */
#include "common/io/stopwatch.h"
#include "sqlnode/parse/digest.h"
#include "sqlnode/session/state.h"

#define ARGUMENT_BYTES_MAX 256

const char *const statement_class_names[STATEMENT_CLASS_COUNT] = {
    [CLASS_OF_SELECT] = "select", [CLASS_OF_INSERT] = "insert", [CLASS_OF_UPDATE] = "update",
    [CLASS_OF_DELETE] = "delete", [CLASS_OF_LOAD] = "load",     [CLASS_OF_DDL] = "ddl",
    [CLASS_OF_BEGIN] = "begin",   [CLASS_OF_COMMIT] = "commit", [CLASS_OF_ROLLBACK] = "rollback",
    [CLASS_OF_SHOW] = "show",     [CLASS_OF_SET] = "set",       [CLASS_OF_OTHER] = "other",
};

const enum error_code error_slot_codes[ERROR_SLOT_COUNT] = {
#define ERROR_CODE(name, number, sqlstate) name,
#include "common/base/error_codes.def"
#undef ERROR_CODE
};

static enum statement_class class_of(const struct ast_statement *ast)
{
    switch (ast != NULL ? ast->kind : AST_EMPTY) {
    case AST_SELECT:
        return CLASS_OF_SELECT;
    case AST_INSERT:
        return CLASS_OF_INSERT;
    case AST_UPDATE:
        return CLASS_OF_UPDATE;
    case AST_DELETE:
        return CLASS_OF_DELETE;
    case AST_LOAD_DATA:
        return CLASS_OF_LOAD;
    case AST_CREATE_DATABASE ... AST_ANALYZE_TABLE:
        return CLASS_OF_DDL;
    case AST_BEGIN:
        return CLASS_OF_BEGIN;
    case AST_COMMIT:
        return CLASS_OF_COMMIT;
    case AST_ROLLBACK:
        return CLASS_OF_ROLLBACK;
    case AST_SHOW:
        return CLASS_OF_SHOW;
    case AST_SET:
        return CLASS_OF_SET;
    default:
        return CLASS_OF_OTHER;
    }
}

/* ---- Text ---- */

const char *public_text(struct slice text, size_t bytes_max, struct arena *arena)
{
    bool is_cut = text.len > bytes_max;
    text.len = MIN(text.len, bytes_max);
    charset_convert(&charsets[CHARSET_BINARY], &charsets[CHARSET_UTF8MB4], &text, arena);
    size_t public_bytes = parse_public_bytes(text);
    const char *ending = public_bytes < text.len ? " " HIDDEN_TEXT : is_cut ? "..." : "";
    return arena_printf(arena, "%.*s%s", (int)public_bytes, (const char *)text.data, ending);
}

uint64_t session_digest(struct session *session, const struct ast_statement *ast, uint64_t sql_mode)
{
    digest_shape(ast, sql_mode, &session->loop->shape);
    return slice_hash(buf_slice(&session->loop->shape));
}

static char *shape_text(struct session *session)
{
    struct buf *buf = &session->loop->shape;
    digest_shape(session->trace.ast, session->trace.sql_mode, buf);
    struct slice shape = slice_of(buf->data, MIN(buf->len, SUMMARY_TEXT_BYTES_MAX));
    charset_convert(&charsets[CHARSET_BINARY], &charsets[CHARSET_UTF8MB4], &shape, &session->arena);
    return arena_string(&session->arena, shape);
}

/* The arguments come after the statement, so whatever hides the rest of that hides them too. */
static char *text_with_arguments(struct session *session, size_t bytes_max)
{
    const struct statement_trace *trace = &session->trace;
    size_t count = trace->parameters != NULL ? trace->ast->parameter_count : 0;
    struct buf text = {0};
    buf_put(&text, slice_of(trace->ast->text.data, MIN(trace->ast->text.len, bytes_max + 1)));
    for (size_t i = 0; i < count && text.len <= bytes_max; i++) {
        struct value value = trace->parameters[i];
        bool is_cut = value.kind == VALUE_STRING && value.len > ARGUMENT_BYTES_MAX;
        if (is_cut)
            value.len = ARGUMENT_BYTES_MAX;
        buf_put_string(&text, i == 0 ? " [arguments: " : ", ");
        value_format_literal(value, &trace->parameter_types[i], NULL, &text);
        buf_printf(&text, "%s%s", is_cut ? "..." : "", i + 1 == count ? "]" : "");
    }
    buf_string(&text);
    char *shown = (char *)public_text(buf_slice(&text), bytes_max, &session->arena);
    buf_fini(&text);
    return shown;
}

/* ---- The slow log ---- */

static bool is_administrative(const struct ast_statement *ast)
{
    return ast->kind == AST_ALTER_TABLE || ast->kind == AST_ANALYZE_TABLE || ast->kind == AST_ADMIN;
}

static bool is_slow(struct session *session, const Session__Summary *run)
{
    const struct context *context = &session->context;
    struct globals *globals = context->services->globals;
    if (run->total_us < context_number(context, VAR_LONG_QUERY_TIME) &&
        (run->full_scans == 0 || !globals->logs_full_scans))
        return false;
    return run->examined_rows >= context_number(context, VAR_MIN_EXAMINED_ROW_LIMIT) &&
           (!is_administrative(session->trace.ast) || globals_number(globals, VAR_LOG_SLOW_ADMIN_STATEMENTS));
}

static void log_slow_query(struct session *session, const Session__Summary *run, enum error_code error)
{
    Session__SlowQuery query = SESSION__SLOW_QUERY__INIT;
    query.end_us = io_wall_us(session_io(session));
    query.account_id = session->login.account_id;
    query.user = run->user;
    query.host = session->login.client_host;
    query.connection_id = session->login.connection_id;
    query.database = run->database;
    query.digest = run->digest;
    query.text = text_with_arguments(session, SLOW_TEXT_BYTES_MAX);
    query.is_prepared = session->trace.is_prepared;
    query.error = error;
    query.retries = run->retries;
    query.total_us = run->total_us;
    query.lock_us = run->lock_us;
    query.commit_us = run->commit_us;
    query.sent_rows = run->sent_rows;
    query.affected_rows = run->affected_rows;
    query.examined_rows = run->examined_rows;
    slow_log_add(session->loop->host->slow_log, session_io(session), &query, shape_text(session));
}

/* ---- Around a statement ---- */

void trace_begin(struct session *session, const struct ast_statement *ast, uint64_t wall_us)
{
    struct context *context = &session->context;
    session->trace = (struct statement_trace){
        .ast = ast,
        .sql_mode = context->eval.sql_mode,
        .started_us = io_stopwatch_us(session_io(session)),
        .started_wall_us = wall_us,
    };
    context->usage = (struct txn_usage){0};
    context->has_scanned_fully = false;
    session->client->sent_rows = 0;
}

static void measure(struct session *session, enum error_code error, Session__Summary *run)
{
    const struct statement_trace *trace = &session->trace;
    const struct context *context = &session->context;
    run->kind = (char *)statement_class_names[class_of(trace->ast)];
    run->user = session->login.user;
    const char *database = trace->is_prepared ? trace->database : context->database;
    run->database = (char *)(database != NULL ? database : "");
    run->first_seen_us = run->last_seen_us = trace->started_wall_us;
    run->total_us = run->min_us = run->max_us = io_stopwatch_us(session_io(session)) - trace->started_us;
    run->count = 1;
    run->errors = error != ERR_NONE;
    run->warnings = shows_diagnostics(trace->ast) ? 0 : context->eval.warnings.count;
    run->retries = trace->retries;
    run->full_scans = context->has_scanned_fully;
    run->lock_us = context->usage.lock_us;
    run->commit_us = context->usage.commit_us;
    run->examined_rows = context->usage.examined_rows;
    run->sent_rows = session->client->sent_rows;
    run->affected_rows = error == ERR_NONE ? context->outcome.affected_rows : 0;
}

static void count(struct statement_counts *counts, enum statement_class class, const Session__Summary *run,
                  enum error_code error)
{
    histogram_observe(&counts->latency[class], run->total_us);
    counter_add(&counts->sent_rows, run->sent_rows);
    counter_add(&counts->affected_rows, run->affected_rows);
    counter_add(&counts->examined_rows, run->examined_rows);
    for (size_t slot = 0; error != ERR_NONE && slot < ERROR_SLOT_COUNT; slot++) {
        if (error_slot_codes[slot] == error) {
            counter_add(&counts->errors[slot], 1);
            break;
        }
    }
}

void trace_end(struct session *session, enum error_code error)
{
    struct session_loop *loop = session->loop;
    const struct statement_trace *trace = &session->trace;
    Session__Summary run = SESSION__SUMMARY__INIT;
    measure(session, error, &run);
    count(&loop->counts, class_of(trace->ast), &run, error);

    /* In text that did not parse there is no telling values, and so passwords, from the rest. */
    bool is_remembered = trace->ast != NULL && trace->ast->kind != AST_EMPTY;
    struct summary_key key = {0};
    if (is_remembered) {
        run.digest = trace->digest != 0 ? trace->digest : session_digest(session, trace->ast, trace->sql_mode);
        key = (struct summary_key){run.digest, session->login.account_id, slice_hash(slice_of_string(run.database))};
        const Session__Summary *known = summaries_find(&loop->summaries, key);
        if (known == NULL)
            run.shape = shape_text(session);
        if (known == NULL || run.max_us > known->max_us)
            run.sample = text_with_arguments(session, SUMMARY_TEXT_BYTES_MAX);
    }
    /* One turn of the mutex serves both the process list and the summary. */
    pthread_mutex_lock(&loop->mutex);
    session->activity.statement = SLICE_NONE;
    session->activity.since_ms = io_now_ms(session_io(session));
    if (is_remembered)
        summaries_add(&loop->summaries, key, &run);
    pthread_mutex_unlock(&loop->mutex);

    if (is_remembered && is_slow(session, &run)) {
        counter_add(&loop->counts.slow, 1);
        if (globals_number(&loop->host->globals, VAR_SLOW_QUERY_LOG))
            log_slow_query(session, &run, error);
    }
}

uint64_t host_slow_count(const struct session_host *host)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < host->loop_count; i++)
        sum += host->loops[i]->counts.slow;
    return sum;
}

void host_statement_totals(const struct session_host *host, struct statement_totals *totals)
{
    *totals = (struct statement_totals){0};
    for (size_t i = 0; i < host->loop_count; i++) {
        const struct statement_counts *counts = &host->loops[i]->counts;
        for (enum statement_class class = 0; class < STATEMENT_CLASS_COUNT; class ++) {
            uint64_t *total = class == CLASS_OF_SELECT ? &totals->reads
                              : class <= CLASS_OF_LOAD ? &totals->writes
                                                       : &totals->others;
            *total += histogram_count(&counts->latency[class]);
            histogram_merge(&totals->latency, &counts->latency[class]);
        }
        for (size_t slot = 0; slot < ERROR_SLOT_COUNT; slot++)
            totals->errors += counts->errors[slot];
    }
}
