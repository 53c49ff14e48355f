#include "sqlnode/inspect/system_table.h"

#include "common/io/fiber.h"
#include "sqlnode/inspect/inspect.h"

#define TABLES_PER_TURN 256

void inspect_add_tables(struct catalog *catalog)
{
    const struct system_table *const lists[] = {
        definition_tables, column_tables,         key_tables,    server_tables,  cluster_tables,
        privilege_tables,  absent_feature_tables, advice_tables, hotspot_tables,
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for (const struct system_table *system = lists[i]; system->table.name != NULL; system++) {
            ASSERT(system->table.column_count + system->show_only_count <= SYSTEM_COLUMNS_MAX);
            catalog_add_virtual_table(catalog, &system->table);
        }
    }
}

static struct value in_system_charset(struct inquiry *inquiry, struct value text)
{
    struct slice bytes = value_slice(text);
    charset_convert(&charsets[CHARSET_UTF8MB4], COLLATION_SYSTEM->charset, &bytes, &inquiry->arena);
    return value_of_string(bytes);
}

int inquiry_emit(struct inquiry *inquiry, struct value *values, size_t count)
{
    const struct table *table = &inquiry->source->table;
    ASSERT(count == table->column_count + inquiry->source->show_only_count);
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == VALUE_STRING && table->columns[i].type.collation == COLLATION_SYSTEM)
            values[i] = in_system_charset(inquiry, values[i]);
        else if (values[i].kind == VALUE_UINT && !table->columns[i].type.is_unsigned)
            values[i].kind = VALUE_INT;
    }
    return inquiry->consumer->row(inquiry->consumer, values, inquiry->err);
}

bool inquiry_wants(const struct inquiry *inquiry, const char *column)
{
    const struct table *table = &inquiry->source->table;
    const bool *wanted = inquiry->consumer->wanted;
    return wanted == NULL || wanted[column_position(table, table_find_column(table, column))];
}

struct value inquiry_take_text(struct inquiry *inquiry)
{
    struct slice text = arena_copy(&inquiry->arena, buf_slice(&inquiry->text));
    inquiry->text.len = 0;
    return value_of_string(text);
}

/* `name` is NULL to ask about the whole database. */
static bool admits(struct inquiry *inquiry, const char *database, const char *name)
{
    const struct system_table *source = inquiry->source;
    struct row_consumer *consumer = inquiry->consumer;
    if (consumer->admits == NULL)
        return true;
    struct value values[SYSTEM_COLUMNS_MAX];
    uint64_t known = UINT64_C(1) << source->schema_column;
    values[source->schema_column] = in_system_charset(inquiry, text_value(database));
    if (name != NULL && source->name_column != 0) {
        known |= UINT64_C(1) << source->name_column;
        values[source->name_column] = in_system_charset(inquiry, text_value(name));
    }
    return consumer->admits(consumer, values, known);
}

static int describe_database(struct inquiry *inquiry, const struct database *database, struct arena *lists)
{
    struct context *context = inquiry->context;
    if (!admits(inquiry, database->name, NULL) || !rights_see_database(&context->rights, database->name))
        return 0;
    struct table_list tables = schema_tables(context->schema, database->name, lists);
    size_t described_count = 0;
    for (size_t i = 0; i < tables.len; i++) {
        const struct table *table = tables.items[i];
        if (!admits(inquiry, table->database, table->name) ||
            !rights_see_table(&context->rights, table->database, table->name))
            continue;
        if (inquiry->source->describe(inquiry, table) < 0)
            return -1;
        arena_reset(&inquiry->arena);
        if (++described_count % TABLES_PER_TURN == 0)
            fiber_yield(context->services->io);
        if (context->interrupted)
            return error_set(inquiry->err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
    }
    return 0;
}

static int produce(struct inquiry *inquiry, struct arena *lists)
{
    const struct system_table *source = inquiry->source;
    if (rights_require_global(&inquiry->context->rights, source->privilege, inquiry->err) < 0)
        return -1;
    if (source->describe == NULL)
        return source->produce != NULL ? source->produce(inquiry) : 0;
    if (inquiry->only_table != NULL)
        return source->describe(inquiry, inquiry->only_table);
    if (inquiry->only_database != NULL)
        return describe_database(inquiry, inquiry->only_database, lists);
    struct database_list databases = schema_databases(inquiry->context->schema, lists);
    for (size_t i = 0; i < databases.len; i++) {
        if (describe_database(inquiry, databases.items[i], lists) < 0)
            return -1;
    }
    return 0;
}

int inquiry_run(struct inquiry *inquiry)
{
    struct arena lists = {0};
    int status = produce(inquiry, &lists);
    arena_fini(&lists);
    arena_fini(&inquiry->arena);
    buf_fini(&inquiry->text);
    return status;
}

int system_table_produce_rows(struct context *context, const struct table *table, struct row_consumer *consumer,
                              struct error *err)
{
    return inquiry_run(&(struct inquiry){context, CONTAINER_OF(table, struct system_table, table), consumer, err});
}
