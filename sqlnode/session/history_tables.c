/* The history in information_schema, under TiDB's names. Each table has a twin for the whole cluster, whose first
 * column names the sqlnode. Without the PROCESS privilege, an account sees its own statements alone. */
#include <inttypes.h>

#include "common/types/temporal.h"
#include "sqlnode/inspect/system_table.h"
#include "sqlnode/session/peers.h"
#include "sqlnode/session/state.h"

#define NANOS_PER_MICRO 1000
#define DOUBLE_COLUMN(label) SYSTEM_COLUMN(label, .id = TYPE_DOUBLE, .length = 22, .scale = SCALE_FLOATING)
#define MOMENT_COLUMN(label) SYSTEM_COLUMN(label, .id = TYPE_TIMESTAMP, .length = 26, .scale = 6)
#define INSTANCE_COLUMN VARCHAR_COLUMN("INSTANCE", ADDRESS_BYTES_MAX)

static bool is_of_cluster(const struct inquiry *inquiry)
{
    return strcmp(inquiry->source->table.columns[0].name, "INSTANCE") == 0;
}

/* `row` starts with the instance. */
static int emit(struct inquiry *inquiry, struct value *row, size_t count)
{
    size_t skipped = !is_of_cluster(inquiry);
    return inquiry_emit(inquiry, row + skipped, count - skipped);
}

static int gather(struct inquiry *inquiry, Session__Request__Kind kind, struct answers *answers)
{
    struct context *context = inquiry->context;
    struct session *session = CONTAINER_OF(context, struct session, context);
    uint64_t account_id = rights_have_global(&context->rights, PRIV_PROCESS) ? 0 : session->login.account_id;
    if (peers_list_history(session->loop, kind, account_id, is_of_cluster(inquiry), &inquiry->arena, answers,
                           inquiry->err) < 0)
        return -1;
    for (size_t i = 0; i < answers->len; i++) {
        if (answers->items[i]->is_cut_short)
            warnings_add(&context->eval.warnings, LEVEL_WARNING, ERR_CAPACITY_EXCEEDED,
                         "%s sent only its first rows; connect to it for all", answers->items[i]->address);
    }
    return 0;
}

static struct value text_or_null(const char *text)
{
    return text_value(text[0] != '\0' ? text : NULL);
}

static struct value digest_value(struct inquiry *inquiry, uint64_t digest)
{
    return text_value(digest != 0 ? arena_printf(&inquiry->arena, "%016" PRIx64, digest) : NULL);
}

/* ---- Summaries. Times are in nanoseconds. ---- */

static const struct column summary_columns[] = {
    INSTANCE_COLUMN,
    NAME_COLUMN("STMT_TYPE"),
    NAME_COLUMN("SCHEMA_NAME"),
    NAME_COLUMN("DIGEST"),
    TEXT_COLUMN("DIGEST_TEXT"),
    NAME_COLUMN("SAMPLE_USER"),
    UNSIGNED_COLUMN("EXEC_COUNT"),
    UNSIGNED_COLUMN("SUM_ERRORS"),
    UNSIGNED_COLUMN("SUM_WARNINGS"),
    UNSIGNED_COLUMN("SUM_LATENCY"),
    UNSIGNED_COLUMN("MAX_LATENCY"),
    UNSIGNED_COLUMN("MIN_LATENCY"),
    UNSIGNED_COLUMN("AVG_LATENCY"),
    UNSIGNED_COLUMN("AVG_LOCK_TIME"),
    UNSIGNED_COLUMN("AVG_COMMIT_TIME"),
    UNSIGNED_COLUMN("SUM_EXEC_RETRY"),
    UNSIGNED_COLUMN("SUM_NO_INDEX_USED"),
    UNSIGNED_COLUMN("SUM_ROWS_EXAMINED"),
    UNSIGNED_COLUMN("SUM_ROWS_SENT"),
    UNSIGNED_COLUMN("SUM_ROWS_AFFECTED"),
    UNSIGNED_COLUMN("AVG_PROCESSED_KEYS"),
    UNSIGNED_COLUMN("AVG_RESULT_ROWS"),
    DOUBLE_COLUMN("AVG_AFFECTED_ROWS"),
    MOMENT_COLUMN("FIRST_SEEN"),
    MOMENT_COLUMN("LAST_SEEN"),
    STATEMENT_COLUMN("QUERY_SAMPLE_TEXT"),
};

static struct value nanos(uint64_t micros, uint64_t count)
{
    return value_of_uint(micros * NANOS_PER_MICRO / count);
}

static int emit_summary(struct inquiry *inquiry, const char *instance, const Session__Summary *summary)
{
    uint64_t count = MAX(summary->count, 1);
    struct value row[] = {
        text_value(instance),
        text_or_null(summary->kind),
        text_or_null(summary->database),
        digest_value(inquiry, summary->digest),
        text_or_null(summary->shape),
        text_or_null(summary->user),
        value_of_uint(summary->count),
        value_of_uint(summary->errors),
        value_of_uint(summary->warnings),
        nanos(summary->total_us, 1),
        nanos(summary->max_us, 1),
        nanos(summary->min_us, 1),
        nanos(summary->total_us, count),
        nanos(summary->lock_us, count),
        nanos(summary->commit_us, count),
        value_of_uint(summary->retries),
        value_of_uint(summary->full_scans),
        value_of_uint(summary->examined_rows),
        value_of_uint(summary->sent_rows),
        value_of_uint(summary->affected_rows),
        value_of_uint(summary->examined_rows / count),
        value_of_uint(summary->sent_rows / count),
        value_of_double((double)summary->affected_rows / (double)count),
        datetime_from_epoch_micros((int64_t)summary->first_seen_us),
        datetime_from_epoch_micros((int64_t)summary->last_seen_us),
        text_or_null(summary->sample),
    };
    return emit(inquiry, row, ARRAY_LEN(row));
}

static int produce_summaries(struct inquiry *inquiry)
{
    struct answers answers = {0};
    int status = gather(inquiry, SESSION__REQUEST__KIND__LIST_SUMMARIES, &answers);
    for (size_t a = 0; a < answers.len; a++) {
        for (size_t i = 0; status == 0 && i < answers.items[a]->n_summaries; i++)
            status = emit_summary(inquiry, answers.items[a]->address, answers.items[a]->summaries[i]);
    }
    return status;
}

/* ---- Slow queries. Times are in seconds. ---- */

static const struct column slow_columns[] = {
    INSTANCE_COLUMN,
    MOMENT_COLUMN("Time"),
    NAME_COLUMN("User"),
    NAME_COLUMN("Host"),
    UNSIGNED_COLUMN("Conn_ID"),
    UNSIGNED_COLUMN("Exec_retry_count"),
    DOUBLE_COLUMN("Query_time"),
    DOUBLE_COLUMN("LockKeys_time"),
    DOUBLE_COLUMN("Commit_time"),
    UNSIGNED_COLUMN("Process_keys"),
    UNSIGNED_COLUMN("Result_rows"),
    UNSIGNED_COLUMN("Affected_rows"),
    NAME_COLUMN("DB"),
    SIGNED_COLUMN("Is_internal"),
    NAME_COLUMN("Digest"),
    SIGNED_COLUMN("Prepared"),
    SIGNED_COLUMN("Succ"),
    UNSIGNED_COLUMN("Errno"),
    STATEMENT_COLUMN("Query"),
};

static struct value seconds(uint64_t micros)
{
    return value_of_double((double)micros / MICROS_PER_SECOND);
}

static int emit_slow_query(struct inquiry *inquiry, const char *instance, const Session__SlowQuery *query)
{
    struct value row[] = {
        text_value(instance),
        datetime_from_epoch_micros((int64_t)query->end_us),
        text_value(query->user),
        text_value(query->host),
        value_of_uint(query->connection_id),
        value_of_uint(query->retries),
        seconds(query->total_us),
        seconds(query->lock_us),
        seconds(query->commit_us),
        value_of_uint(query->examined_rows),
        value_of_uint(query->sent_rows),
        value_of_uint(query->affected_rows),
        text_value(query->database),
        value_of_int(false),
        digest_value(inquiry, query->digest),
        value_of_int(query->is_prepared),
        value_of_int(query->error == ERR_NONE),
        value_of_uint(query->error),
        text_value(query->text),
    };
    return emit(inquiry, row, ARRAY_LEN(row));
}

static int produce_slow_queries(struct inquiry *inquiry)
{
    struct answers answers = {0};
    int status = gather(inquiry, SESSION__REQUEST__KIND__LIST_SLOW_QUERIES, &answers);
    for (size_t a = 0; a < answers.len; a++) {
        for (size_t i = answers.items[a]->n_slow_queries; status == 0 && i > 0; i--)
            status = emit_slow_query(inquiry, answers.items[a]->address, answers.items[a]->slow_queries[i - 1]);
    }
    return status;
}

#define WITHOUT_INSTANCE(label, array) SYSTEM_TABLE_OF(label, &(array)[1], ARRAY_LEN(array) - 1)

void history_add_tables(struct catalog *catalog)
{
    static const struct system_table tables[] = {
        {WITHOUT_INSTANCE("STATEMENTS_SUMMARY", summary_columns), .produce = produce_summaries},
        {SYSTEM_TABLE("CLUSTER_STATEMENTS_SUMMARY", summary_columns), .produce = produce_summaries},
        {WITHOUT_INSTANCE("SLOW_QUERY", slow_columns), .produce = produce_slow_queries},
        {SYSTEM_TABLE("CLUSTER_SLOW_QUERY", slow_columns), .produce = produce_slow_queries},
    };
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        catalog_add_virtual_table(catalog, &tables[i].table);
}
