/* SHOW, of the session and the server. */
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/ddl/report.h"
#include "sqlnode/inspect/inspect.h"
#include "sqlnode/session/state.h"

#define SHORT_STATEMENT_CHARS 100

static void show_variables(struct report *report, const struct ast_show *show, struct error *err)
{
    struct context *context = report->context;
    REPORT_BEGIN(report, err, "Variable_name", "Value");
    for (const struct variable_spec *spec = variable_specs; spec < variable_specs + VARIABLE_COUNT; spec++) {
        bool is_global = show->scope == AST_SCOPE_GLOBAL || !(spec->flags & VARIABLE_IN_SESSION);
        if (is_global && !(spec->flags & VARIABLE_IN_GLOBAL))
            continue;
        struct variable_value value = is_global ? globals_get(context->services->globals, spec, &context->arena)
                                                : context->variables.values[spec->slot];
        report_text(report, spec->name);
        report_text(report, variable_format(spec, value, &context->arena));
    }
}

/* Of this sqlnode and this connection, whatever the scope. */
static void show_status(struct session *session, struct report *report, struct error *err)
{
    const struct session_host *host = session->loop->host;
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        {"Aborted_connects", host_counter(host, COUNTER_ABORTED_CONNECTS)},
        {"Connections", host_counter(host, COUNTER_CONNECTIONS)},
        {"Prepared_stmt_count", host->prepared_count},
        {"Plan_cache_hits", host_counter(host, COUNTER_PLAN_CACHE_HITS)},
        {"Questions", host_counter(host, COUNTER_QUESTIONS)},
        {"Slow_queries", host_slow_count(host)},
        {"Statement_retries", host_counter(host, COUNTER_STATEMENT_RETRIES)},
        {"Threads_connected", host->connection_count},
        {"Uptime", (io_now_ms(session_io(session)) - host->started_ms) / 1000},
    };
    REPORT_BEGIN(report, err, "Variable_name", "Value");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        report_text(report, rows[i].name);
        report_text(report, arena_printf(&session->arena, "%lu", rows[i].value));
    }
    const char *tls_rows[] = {"Ssl_cipher", session->login.tls_cipher, "Ssl_version", session->login.tls_version};
    for (size_t i = 0; i < ARRAY_LEN(tls_rows); i++)
        report_text(report, tls_rows[i] != NULL ? tls_rows[i] : "");
}

static void show_diagnostics(struct session *session, struct report *report, const struct ast_show *show,
                             struct error *err)
{
    static const char *const levels[] = {[LEVEL_NOTE] = "Note", [LEVEL_WARNING] = "Warning", [LEVEL_ERROR] = "Error"};
    const struct warnings *warnings = &session->context.eval.warnings;
    bool wants_all = show->kind == AST_SHOW_WARNINGS;
    if (show->is_count) {
        REPORT_BEGIN(report, err, wants_all ? "#@@session.warning_count" : "#@@session.error_count");
        report_number(report, wants_all ? warnings->count : session->error_count);
        return;
    }
    uint64_t skipped = show->limit.offset != NULL ? show->limit.offset->literal.number : 0;
    uint64_t left = show->limit.count != NULL ? show->limit.count->literal.number : UINT64_MAX;
    REPORT_BEGIN(report, err, "Level", "#Code", "Message");
    for (size_t i = 0; i < warnings->kept.len && left > 0; i++) {
        struct warning warning = warnings->kept.items[i];
        if (!wants_all && warning.level != LEVEL_ERROR)
            continue;
        if (skipped > 0) {
            skipped--;
            continue;
        }
        left--;
        struct slice message = slice_of_string(warning.message);
        charset_convert(&charsets[CHARSET_BINARY], &charsets[CHARSET_UTF8MB4], &message, &session->arena);
        report_text(report, levels[warning.level]);
        report_number(report, warning.code);
        report_value(report, value_of_string(message));
    }
}

static void show_processes(struct session *session, struct report *report, bool is_full, struct error *err)
{
    struct processes processes = session_list_processes(session, &session->arena);
    REPORT_BEGIN(report, err, "#Id", "User", "Host", "db", "Command", "-Time", "State", "Info");
    for (size_t i = 0; i < processes.len; i++) {
        const struct process *process = &processes.items[i];
        bool is_idle = process->statement == NULL;
        report_number(report, process->id);
        report_text(report, process->user);
        report_text(report, process->address);
        report_text(report, process->database);
        report_text(report, is_idle ? "Sleep" : "Query");
        report_value(report, value_of_int((int64_t)process->seconds));
        report_text(report, process->state);
        report_value(report, is_idle ? VALUE_OF_NULL
                                     : value_of_string(charset_prefix(&charsets[CHARSET_UTF8MB4],
                                                                      slice_of_string(process->statement),
                                                                      is_full ? UINT64_MAX : SHORT_STATEMENT_CHARS)));
    }
}

int session_show(struct session *session, const struct ast_statement *ast, struct error *err)
{
    const struct ast_show *show = ast->show;
    struct context *context = &session->context;
    struct result_sink *sink = &session->client->receiver.sink;
    struct report report = {.context = context, .sink = sink, .like = show->like, .where = show->where};
    switch (show->kind) {
    case AST_SHOW_VARIABLES:
        show_variables(&report, show, err);
        break;
    case AST_SHOW_STATUS:
        show_status(session, &report, err);
        break;
    case AST_SHOW_WARNINGS:
    case AST_SHOW_ERRORS:
        show_diagnostics(session, &report, show, err);
        break;
    case AST_SHOW_PROCESSLIST:
        show_processes(session, &report, show->is_full, err);
        break;
    default:
        if (session_use_current_schema(session, err) < 0)
            return -1;
        return inspect_can_show(show->kind) ? inspect_show(context, show, sink, err)
                                            : ddl_show(context, ast, sink, err);
    }
    return report_end(&report);
}
