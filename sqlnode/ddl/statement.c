#include "sqlnode/ddl/statement.h"

#include "common/io/fiber.h"
#include "common/node/tso.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/relatives.h"

#define BUSY_PAUSE_MS_MAX 200

static Catalog__Job *job_new(struct ddl_statement *statement, const char *type)
{
    const struct eval *eval = &statement->context->eval;
    Catalog__Job *job = ARENA_NEW(statement->arena, Catalog__Job);
    catalog__job__init(job);
    job->id = ++statement->edit->head->last_job_id;
    job->type = (char *)type;
    job->owner = job->started_ts = txn_start_ts(statement->edit->txn);
    job->sql_mode = eval->sql_mode;
    job->time_zone = (char *)(eval->time_zone != NULL ? time_zone_name(eval->time_zone) : "UTC");
    return job;
}

static uint64_t scatter_wait_ms(const struct context *context)
{
    enum { SCATTER_OFF, SCATTER_ON, SCATTER_EMPTY };
    uint64_t choice = context_number(context, VAR_TIDB_SCATTER_REGION);
    bool waits = choice != SCATTER_OFF && choice != SCATTER_EMPTY;
    return waits ? context_number(context, VAR_TIDB_WAIT_SPLIT_REGION_TIMEOUT) * 1000 : 0;
}

/* `*job` stays NULL if the statement changes nothing. */
static int plan_and_commit(struct ddl_statement *statement, const char *type, ddl_planner *plan, Catalog__Job **job,
                           struct error *err)
{
    struct context *context = statement->context;
    struct revision *revision = &statement->revision;
    if (revision_begin(revision, context->services, &context->interrupted, statement->arena, err) < 0)
        return -1;
    statement->edit = &revision->edit;
    revision->job = job_new(statement, type);
    revision->scatter_wait_ms = scatter_wait_ms(context);

    const struct schema *outer = context->schema;
    context->schema = statement->edit->draft;
    int result = plan(statement, err);
    context->schema = outer;
    if (result < 0 || statement->edit->changed.len == 0)
        return result;

    for (size_t i = 0; i < statement->floors.len; i++) {
        struct counter_floor floor = statement->floors.items[i];
        if (raise_counter(context->services, floor.counter_id, floor.floor, err) < 0)
            return -1;
    }
    if (revision_commit(revision, err) < 0)
        return -1;
    *job = message_copy(revision->job, statement->arena);
    return 0;
}

int ddl_statement_run(struct context *context, const struct ast_statement *ast, const char *type, ddl_planner *plan,
                      struct error *err)
{
    for (uint64_t pause_ms = 5;; pause_ms = MIN(pause_ms * 2, BUSY_PAUSE_MS_MAX)) {
        struct arena arena = {0};
        struct ddl_statement statement = {.context = context, .ast = ast, .arena = &arena};
        Catalog__Job *job = NULL;
        int result = plan_and_commit(&statement, type, plan, &job, err);
        revision_fini(&statement.revision);
        /* A lost lock on the catalog shows as a deadlock, with nothing committed. */
        bool runs_again = result < 0 && (err->code == ERR_IN_USE || err->code == ERR_DEADLOCK);
        if (job != NULL)
            result = job_drive(context->services, job, &context->interrupted, err);
        arena_fini(&arena);
        if (!runs_again)
            return result;
        warnings_clear(&context->eval.warnings);
        if (fiber_sleep(context->services->io, pause_ms, err) < 0)
            return -1;
        if (context->interrupted)
            return error_set(err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
    }
}

int qualify(const struct context *context, struct ast_table_name name, struct table_name *full, struct error *err)
{
    *full = (struct table_name){name.database != NULL ? name.database : context->database, name.name};
    if (full->database == NULL)
        return error_set(err, ERR_NO_DB, "No database selected");
    const struct database *database = schema_find_database(context->schema, full->database);
    if (database != NULL)
        full->database = database->name;
    return 0;
}

const struct table *require_table(const struct context *context, struct ast_table_name name, struct error *err)
{
    return context_require_table(context, name.database != NULL ? name.database : context->database, name.name, err);
}

const struct table *require_stored_table(const struct context *context, struct ast_table_name name, struct error *err)
{
    const struct table *table = require_table(context, name, err);
    if (table == NULL || table->kind == TABLE_STORED)
        return table;
    error_format(err, ERR_WRONG_OBJECT, "'%s.%s' is not BASE TABLE", table->database, table->name);
    return NULL;
}

int check_name(const char *name, enum name_kind kind, struct error *err)
{
    static const struct {
        enum error_code code;
        const char *noun;
    } kinds[] = {
        [NAME_OF_DATABASE] = {ERR_WRONG_DB_NAME, "database"},
        [NAME_OF_TABLE] = {ERR_WRONG_TABLE_NAME, "table"},
        [NAME_OF_COLUMN] = {ERR_WRONG_COLUMN_NAME, "column"},
        [NAME_OF_INDEX] = {ERR_WRONG_NAME_FOR_INDEX, "index"},
        [NAME_OF_PARTITION] = {ERR_WRONG_PARTITION_NAME, "partition"},
    };
    struct slice text = slice_of_string(name);
    const struct charset *utf8 = &charsets[CHARSET_UTF8MB4];
    if (charset_count(utf8, text) > NAME_CHARS_MAX)
        return error_set(err, ERR_TOO_LONG_IDENT, "Identifier name '%.100s' is too long", name);
    if (text.len == 0 || name[text.len - 1] == ' ' || charset_valid_bytes(utf8, text) < text.len ||
        (kind == NAME_OF_COLUMN && name_equal(name, ROW_ID_NAME)) ||
        (kind == NAME_OF_INDEX && name_equal(name, PRIMARY_KEY_NAME)))
        return error_set(err, kinds[kind].code, "Incorrect %s name '%s'", kinds[kind].noun, name);
    return 0;
}

int refuse_unsupported(const char *what, struct error *err)
{
    return error_set(err, ERR_UNSUPPORTED_DDL, "Unsupported %s", what);
}

int excuse_if(bool is_conditional, struct context *context, const struct error *err)
{
    if (!is_conditional)
        return -1;
    warnings_add(&context->eval.warnings, LEVEL_NOTE, err->code, "%s", err->message);
    return 0;
}

void name_job(struct ddl_statement *statement, const struct table *table)
{
    Catalog__Job *job = statement->revision.job;
    if (job->table_id != 0)
        return;
    job->table_id = table->id;
    job->database = (char *)table->database;
    job->table = (char *)table->name;
}

int start_table(struct ddl_statement *statement, struct ast_table_name name, enum table_kind kind, struct table *table,
                struct error *err)
{
    const struct schema *schema = statement->context->schema;
    struct table_name full;
    if (qualify(statement->context, name, &full, err) < 0 || check_name(name.name, NAME_OF_TABLE, err) < 0)
        return -1;
    *table =
        (struct table){.id = edit_new_id(statement->edit), .database = full.database, .name = full.name, .kind = kind};
    table->owner = statement->owner;
    if (require_free_name(schema, table, err) < 0)
        return -1;
    table->collation = schema_find_database(schema, full.database)->collation;
    table->created_unix_s = tso_ms(txn_start_ts(statement->edit->txn)) / 1000;
    name_job(statement, table);
    return 0;
}

/* A timestamp is unique even if this edit never commits, when pd may already have raised the counter. */
int new_counter(struct ddl_statement *statement, struct counter *counter, struct error *err)
{
    const struct services *services = statement->context->services;
    struct tso tso;
    if (pd_tso(services->pd, pd_deadline_ms(services), &tso, err) < 0)
        return -1;
    *counter = (struct counter){.id = tso.ts, .generation = 1};
    return 0;
}

struct partitioning whole_table_partitioning(uint64_t id, struct arena *arena)
{
    struct partition *partition = ARENA_NEW(arena, struct partition);
    partition->id = id;
    return (struct partitioning){.partitions = partition, .partition_count = 1};
}

int collation_of_options(struct ast_options options, const struct collation *inherited,
                         const struct collation **collation, struct error *err)
{
    const char *charset_name = NULL, *collation_name = NULL;
    for (const struct ast_option *option = options.items; option != options.items + options.len; option++) {
        if (option->kind != AST_OPTION_CHARSET && option->kind != AST_OPTION_COLLATION)
            continue;
        *(option->kind == AST_OPTION_CHARSET ? &charset_name : &collation_name) = option->text;
        if (option->text == NULL)
            *collation = inherited;
    }
    return choose_collation(charset_name, collation_name, collation, err);
}

int check_encryption(const struct ast_option *option, struct error *err)
{
    return name_equal(option->text, "N") ? 0 : refuse_unsupported("ENCRYPTION", err);
}
