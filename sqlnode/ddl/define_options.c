/* Table options, and the counters that several of them set. */
#include <inttypes.h>

#include "sqlnode/catalog/format.h"
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/placement.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/parse/parse.h"
#include "sqlnode/table/ids.h"

#define TABLE_COMMENT_CHARS_MAX 2048

int start_counters(struct definition *definition, struct error *err)
{
    struct table *table = definition->table;
    if (table->auto_id.kind != AUTO_ID_NONE && new_counter(definition->statement, &table->auto_id.counter, err) < 0)
        return -1;
    return table->has_row_id ? new_counter(definition->statement, &table->row_id_counter, err) : 0;
}

static bool has_option(struct ast_options options, enum ast_option_kind kind)
{
    for (size_t i = 0; i < options.len; i++) {
        if (options.items[i].kind == kind)
            return true;
    }
    return false;
}

static unsigned shard_bits_of_rows(const struct table *table)
{
    return table->auto_id.kind == AUTO_ID_RANDOM ? table->auto_id.shard_bits : table->row_id_shard_bits;
}

void apply_session_defaults(struct definition *definition, struct ast_options options)
{
    struct table *table = definition->table;
    if (table->has_row_id && !has_option(options, AST_OPTION_SHARD_ROW_ID_BITS)) {
        table->row_id_shard_bits = (uint8_t)context_number(definition->context, VAR_TIDB_SHARD_ROW_ID_BITS);
        table->row_id_shard_bits_max = table->row_id_shard_bits;
    }
    if (!has_option(options, AST_OPTION_PRE_SPLIT_REGIONS))
        table->pre_split_bits =
            (uint8_t)MIN(context_number(definition->context, VAR_TIDB_PRE_SPLIT_REGIONS), shard_bits_of_rows(table));
}

static int next_unreserved(const struct definition *definition, struct counter counter, uint64_t *next,
                           struct error *err)
{
    const struct services *services = definition->context->services;
    *next = 1;
    return definition->original != NULL ? autoid_next_unreserved(services->io, services->pd, counter.id, next, err) : 0;
}

int counter_exceeds(struct definition *definition, struct counter counter, uint64_t max, bool *exceeds,
                    struct error *err)
{
    uint64_t next;
    if (next_unreserved(definition, counter, &next, err) < 0)
        return -1;
    *exceeds = next - 1 > max;
    return 0;
}

static void set_floor(struct definition *definition, uint64_t counter_id, uint64_t floor)
{
    if (floor > 0)
        VEC_PUSH(definition->arena, &definition->statement->floors, {counter_id, floor});
}

/* Rows that are committed from here on count as explicit values, which generated ids skip. */
int start_counter_above(struct definition *definition, const struct column *column, struct counter *counter,
                        struct error *err)
{
    struct context *context = definition->context;
    const struct table *table = definition->original;
    struct buf text = {0};
    const char *const words[] = {"SELECT MAX(", ") AS id FROM ", "."};
    const char *const names[] = {column->name, table->database, table->name};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        buf_put_string(&text, words[i]);
        quote_name(names[i], &text);
    }
    buf_put_string(&text, " HAVING id > 0 LIMIT 1");

    struct rights rights = context->rights;
    struct txn *txn = context->txn;
    context->rights = (struct rights){0};
    context->txn = definition->statement->edit->txn;
    struct value highest = VALUE_OF_NULL;
    struct ast_statement *ast;
    struct statement *query;
    bool has_failed =
        parse_statement(buf_slice(&text), &(struct parse_options){0}, definition->arena, &ast, NULL, err) < 0 ||
        statement_prepare(context, ast, NULL, definition->arena, &query, err) < 0 ||
        statement_fetch_value(context, query, &highest, &(struct type){0}, err) < 0;
    context->rights = rights;
    context->txn = txn;
    buf_fini(&text);
    if (has_failed || new_counter(definition->statement, counter, err) < 0)
        return -1;
    set_floor(definition, counter->id, value_is_null(highest) ? 0 : id_of_value(highest));
    set_floor(definition, explicit_values_counter_id(counter->id), 1);
    return 0;
}

static int set_next_id(struct definition *definition, struct counter *counter, const struct ast_option *option,
                       const char *name, struct error *err)
{
    if (option->is_forced && definition->original != NULL) {
        if (option->number == 0)
            return error_set(err, ERR_AUTOINC_READ_FAILED, "Failed to read auto-increment value from storage engine");
        if (new_counter(definition->statement, counter, err) < 0)
            return -1;
        set_floor(definition, counter->id, option->number - 1);
        set_floor(definition, explicit_values_counter_id(counter->id), 1);
        return 0;
    }
    uint64_t next;
    if (next_unreserved(definition, *counter, &next, err) < 0)
        return -1;
    if (option->number > next)
        set_floor(definition, counter->id, option->number - 1);
    else if (option->number < next && next > 1)
        warnings_add(&definition->context->eval.warnings, LEVEL_WARNING, ERR_UNKNOWN,
                     "Can't reset %s to %" PRIu64 " without FORCE option, using %" PRIu64 " instead", name,
                     option->number, next);
    counter->generation++;
    return 0;
}

/* Without such a column the option sets the row id, as in TiDB. Without either it has nothing to set, as in MySQL. */
static int set_auto_increment(struct definition *definition, const struct ast_option *option, struct error *err)
{
    struct table *table = definition->table;
    if (table->auto_id.kind == AUTO_ID_INCREMENT)
        return set_next_id(definition, &table->auto_id.counter, option, "AUTO_INCREMENT", err);
    return table->has_row_id ? set_next_id(definition, &table->row_id_counter, option, "AUTO_INCREMENT", err) : 0;
}

static int set_auto_random_base(struct definition *definition, const struct ast_option *option, struct error *err)
{
    struct table *table = definition->table;
    if (table->auto_id.kind != AUTO_ID_RANDOM)
        return refuse_auto_random("AUTO_RANDOM_BASE needs a table with an AUTO_RANDOM column", err);
    if (option->number > auto_id_source(table).counter_max)
        return refuse_auto_random("AUTO_RANDOM_BASE overflows the bits of the counter", err);
    return set_next_id(definition, &table->auto_id.counter, option, "AUTO_RANDOM_BASE", err);
}

static int set_auto_id_cache(struct definition *definition, uint64_t size, struct error *err)
{
    struct table *table = definition->table;
    if (size > INT64_MAX)
        return error_set(err, ERR_UNKNOWN, "table option auto_id_cache overflows int64");
    if (definition->original != NULL && (size == 1) != (table->auto_id_cache == 1))
        return error_set(err, ERR_UNKNOWN,
                         "Can't Alter AUTO_ID_CACHE between 1 and non-1, the underlying implementation "
                         "is different");
    table->auto_id_cache = size;
    table->auto_id.counter.generation++;
    table->row_id_counter.generation++;
    return 0;
}

static int set_row_id_shard_bits(struct definition *definition, uint64_t bits, struct error *err)
{
    struct table *table = definition->table;
    if (bits > SHARD_BITS_MAX)
        return refuse_unsupported("SHARD_ROW_ID_BITS above 15", err);
    if (!table->has_row_id)
        return bits == 0 ? 0 : refuse_unsupported("shard_row_id_bits for table with primary key as row id", err);
    bool is_in_the_way;
    if (counter_exceeds(definition, table->row_id_counter, INT64_MAX >> bits, &is_in_the_way, err) < 0)
        return -1;
    if (is_in_the_way)
        return error_set(err, ERR_AUTOINC_READ_FAILED,
                         "shard_row_id_bits %" PRIu64 " will cause the next row id to overflow", bits);
    table->row_id_shard_bits = (uint8_t)bits;
    table->row_id_shard_bits_max = (uint8_t)MAX(table->row_id_shard_bits_max, bits);
    if (definition->original != NULL)
        table->pre_split_bits = (uint8_t)MIN(table->pre_split_bits, bits);
    return 0;
}

static int check_engine(struct definition *definition, const char *name, struct error *err)
{
    struct eval *eval = &definition->context->eval;
    if (name_equal(name, "InnoDB"))
        return 0;
    /* A table of these two loses nothing by having transactions. */
    bool is_outdone = name_equal(name, "MyISAM") || name_equal(name, "Aria");
    if (!is_outdone && (eval->sql_mode & MODE_NO_ENGINE_SUBSTITUTION))
        return error_set(err, ERR_UNKNOWN_STORAGE_ENGINE, "Unknown storage engine '%s'", name);
    warnings_add(&eval->warnings, LEVEL_WARNING, ERR_UNKNOWN_STORAGE_ENGINE,
                 "Using storage engine InnoDB in place of '%s'", name);
    return 0;
}

static int apply_table_option(struct definition *definition, const struct ast_option *option, struct error *err)
{
    struct table *table = definition->table;
    switch (option->kind) {
    case AST_OPTION_CHARSET:
    case AST_OPTION_COLLATION:
    case AST_OPTION_ROW_FORMAT: /* these two change no result */
    case AST_OPTION_STORAGE_TUNING:
        return 0;
    case AST_OPTION_COMMENT:
        table->comment = option->text;
        return check_comment(option->text, TABLE_COMMENT_CHARS_MAX, ERR_TABLE_COMMENT_TOO_LONG, "table", table->name,
                             err);
    case AST_OPTION_ENGINE:
        return check_engine(definition, option->text, err);
    case AST_OPTION_ENCRYPTION:
        return check_encryption(option, err);
    case AST_OPTION_AUTO_INCREMENT:
        return set_auto_increment(definition, option, err);
    case AST_OPTION_AUTO_RANDOM_BASE:
        return set_auto_random_base(definition, option, err);
    case AST_OPTION_AUTO_ID_CACHE:
        return set_auto_id_cache(definition, option->number, err);
    case AST_OPTION_SHARD_ROW_ID_BITS:
        return set_row_id_shard_bits(definition, option->number, err);
    case AST_OPTION_PRE_SPLIT_REGIONS:
        table->pre_split_bits = (uint8_t)MIN(option->number, UINT8_MAX);
        return 0;
    default:
        return refuse_unsupported("table option", err);
    }
}

int apply_table_options(struct definition *definition, struct ast_options options, struct error *err)
{
    for (size_t i = 0; i < options.len; i++) {
        if (apply_table_option(definition, &options.items[i], err) < 0)
            return -1;
    }
    return 0;
}

int check_table_options(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    if (table->pre_split_bits > shard_bits_of_rows(table))
        return refuse_unsupported("PRE_SPLIT_REGIONS above the shard bits of SHARD_ROW_ID_BITS or AUTO_RANDOM", err);
    if (placement_region_count(table) > NEW_REGIONS_MAX)
        return error_set(err, ERR_UNSUPPORTED_DDL, "Unsupported table that starts with more than %d regions",
                         NEW_REGIONS_MAX);
    return 0;
}
