#include "sqlnode/parse/build.h"

/* ---- Columns and keys ---- */

void build_serial(struct parser *p)
{
    p->column->nullability = AST_NULL_FORBIDDEN;
    p->column->is_auto_increment = true;
    build_column_key(p, AST_CONSTRAINT_UNIQUE);
}

void build_auto_random(struct parser *p, struct span span, struct ast_numbers arguments)
{
    struct ast_column *column = p->column;
    if (arguments.len > ARRAY_LEN(column->auto_random_arguments)) {
        parser_fail_at(p, span);
        return;
    }
    column->is_auto_random = true;
    column->auto_random_argument_count = (uint8_t)arguments.len;
    for (size_t i = 0; i < arguments.len; i++)
        column->auto_random_arguments[i] = (uint32_t)MIN(arguments.items[i], UINT32_MAX);
}

struct ast_constraint *build_column_key(struct parser *p, enum ast_constraint_kind kind)
{
    /* Saying it twice of one column, as in SERIAL UNIQUE, makes one key. */
    struct ast_constraints *constraints = &p->column->constraints;
    for (size_t i = 0; i < constraints->len; i++)
        if (constraints->items[i]->kind == kind)
            return constraints->items[i];
    struct ast_constraint *key = ARENA_NEW(p->arena, struct ast_constraint);
    key->kind = kind;
    VEC_PUSH(p->arena, &key->parts, (struct ast_key_part){.column = p->column->name});
    VEC_PUSH(p->arena, constraints, key);
    return key;
}

void build_column_enforcement(struct parser *p, struct span span, bool is_enforced)
{
    struct ast_constraints constraints = p->column->constraints;
    if (constraints.len == 0 || constraints.items[constraints.len - 1]->kind != AST_CONSTRAINT_CHECK)
        parser_fail_at(p, span);
    else
        constraints.items[constraints.len - 1]->is_enforced = is_enforced;
}

struct ast_expr *build_on_update(struct parser *p, struct span span, struct ast_default value)
{
    if (value.is_parenthesized || value.expr->kind != AST_CALL || strcmp(value.expr->call->name, "NOW") != 0)
        parser_fail_at(p, span);
    return value.expr;
}

struct ast_key_part build_key_prefix(struct parser *p, const char *column, uint64_t length)
{
    if (length == 0)
        parser_fail(p, ERR_KEY_PART_0, "Key part '%s' length cannot be 0", column);
    return (struct ast_key_part){.column = column, .prefix_length = (uint32_t)MIN(length, UINT32_MAX)};
}

static struct ast_options options_after(struct parser *p, const struct ast_option *first, struct ast_options rest)
{
    if (first == NULL)
        return rest;
    struct ast_options options = {0};
    VEC_PUSH(p->arena, &options, *first);
    for (size_t i = 0; i < rest.len; i++)
        VEC_PUSH(p->arena, &options, rest.items[i]);
    return options;
}

struct ast_constraint *build_index(struct parser *p, bool if_not_exists, const char *name,
                                   const struct ast_option *type, struct ast_key_parts parts,
                                   struct ast_options options)
{
    struct ast_constraint *index = ARENA_NEW(p->arena, struct ast_constraint);
    index->if_not_exists = if_not_exists;
    index->index_name = name;
    index->parts = parts;
    index->options = options_after(p, type, options);
    return index;
}

struct ast_partition *build_partition(struct parser *p, enum ast_partition_values values, struct ast_exprs exprs)
{
    struct ast_partition *partition = ARENA_NEW(p->arena, struct ast_partition);
    partition->values = values;
    partition->exprs = exprs;
    return partition;
}

/* ---- Options ---- */

struct ast_option *build_text_option(struct parser *p, enum ast_option_kind kind, const char *text)
{
    struct ast_option *option = ARENA_NEW(p->arena, struct ast_option);
    option->kind = kind;
    option->text = text;
    return option;
}

struct ast_option *build_number_option(struct parser *p, enum ast_option_kind kind, uint64_t number)
{
    struct ast_option *option = build_text_option(p, kind, NULL);
    option->number = number;
    return option;
}

struct ast_option *build_sequence_option(struct parser *p, enum ast_option_kind kind, const int64_t *number)
{
    struct ast_option *option = build_text_option(p, kind, NULL);
    option->has_no_value = number == NULL;
    option->signed_number = number != NULL ? *number : 0;
    return option;
}

/* These options change no result, but a value that MySQL refuses is still a mistake. */
static void check_tuning(struct parser *p, struct slice word, struct slice value, struct span value_span)
{
    if (word_position(word, "COMPRESSION") == 0) {
        if (value.len > 0 && word_position(value, "NONE ZLIB LZ4") < 0)
            parser_fail(p, ERR_OPTION_NOT_IN_ENGINE, "Table storage engine has no compression '%.64s'",
                        parser_name(p, value));
    } else if (word_position(word, "INSERT_METHOD") == 0) {
        parser_expect(p, value_span, "NO");
    } else if (word_position(word, "TABLESPACE") == 0) {
        if (word_position(value, "INNODB_SYSTEM INNODB_FILE_PER_TABLE") < 0)
            parser_unsupported(p, "tablespaces");
    } else if (word_position(word, "PACK_KEYS STATS_AUTO_RECALC STATS_PERSISTENT TRANSACTIONAL") >= 0) {
        parser_expect(p, value_span, "0 1 DEFAULT");
    } else if (word_position(word, "STATS_SAMPLE_PAGES") < 0 ||
               word_position(parser_text(p, value_span), "DEFAULT") < 0) {
        build_number(p, value_span);
    }
}

struct ast_option *build_table_option(struct parser *p, struct span name, struct slice value, struct span value_span)
{
    static const enum ast_option_kind text_kinds[] = {AST_OPTION_ENGINE, AST_OPTION_ROW_FORMAT, AST_OPTION_ATTRIBUTES};
    static const enum ast_option_kind number_kinds[] = {AST_OPTION_AUTO_ID_CACHE, AST_OPTION_AUTO_RANDOM_BASE,
                                                        AST_OPTION_SHARD_ROW_ID_BITS, AST_OPTION_PRE_SPLIT_REGIONS};
    struct slice word = parser_text(p, name);
    if (word_position(word, "ROW_FORMAT") == 0)
        parser_expect(p, value_span, "DEFAULT DYNAMIC FIXED COMPRESSED REDUNDANT COMPACT PAGE");
    int position = word_position(word, "ENGINE ROW_FORMAT ATTRIBUTES");
    if (position >= 0)
        return build_text_option(p, text_kinds[position], parser_name(p, value));
    position = word_position(word, "AUTO_ID_CACHE AUTO_RANDOM_BASE SHARD_ROW_ID_BITS PRE_SPLIT_REGIONS");
    if (position >= 0)
        return build_number_option(p, number_kinds[position], build_number(p, value_span));
    if (word_position(word, "DISCARD IMPORT") >= 0)
        parser_unsupported(p, "tablespaces");
    const char *tuning =
        parser_choose(p, name,
                      "AUTOEXTEND_SIZE AVG_ROW_LENGTH CHECKSUM COMPRESSION DELAY_KEY_WRITE INSERT_METHOD "
                      "KEY_BLOCK_SIZE MAX_ROWS MIN_ROWS PACK_KEYS PAGE_CHECKSUM STATS_AUTO_RECALC "
                      "STATS_PERSISTENT STATS_SAMPLE_PAGES TABLE_CHECKSUM TABLESPACE TRANSACTIONAL");
    check_tuning(p, word, value, value_span);
    return build_text_option(p, AST_OPTION_STORAGE_TUNING, tuning);
}

struct ast_option *build_partition_option(struct parser *p, struct span name, struct slice value,
                                          struct span value_span)
{
    parser_expect(p, name, "ENGINE MAX_ROWS MIN_ROWS TABLESPACE");
    return build_table_option(p, name, value, value_span);
}

struct ast_option *build_index_option(struct parser *p, struct span name, uint64_t number)
{
    if (parser_expect(p, name, "SHARD_BITS KEY_BLOCK_SIZE") == 0)
        return build_number_option(p, AST_OPTION_SHARD_BITS, number);
    return build_text_option(p, AST_OPTION_STORAGE_TUNING, "KEY_BLOCK_SIZE");
}

struct ast_option *build_forced_option(struct parser *p, struct span span, struct ast_option *option)
{
    if (option->kind != AST_OPTION_AUTO_INCREMENT && option->kind != AST_OPTION_AUTO_RANDOM_BASE)
        parser_fail_at(p, span);
    option->is_forced = true;
    return option;
}

/* ---- Statements ---- */

void build_add_column(struct parser *p, struct ast_column *column)
{
    if (p->statement->kind == AST_ALTER_TABLE) {
        build_alter(p, AST_ALTER_ADD_COLUMN, NULL)->column = column;
        return;
    }
    VEC_PUSH(p->arena, &p->statement->create_table->columns, column);
    for (size_t i = 0; i < column->constraints.len; i++)
        build_add_constraint(p, column->constraints.items[i]);
}

void build_add_constraint(struct parser *p, struct ast_constraint *constraint)
{
    if (p->statement->kind == AST_CREATE_TABLE) {
        VEC_PUSH(p->arena, &p->statement->create_table->constraints, constraint);
        return;
    }
    struct ast_alter *change = build_alter(p, AST_ALTER_ADD_CONSTRAINT, NULL);
    change->constraint = constraint;
    change->is_conditional = constraint->if_not_exists;
}

void build_alter_table(struct parser *p, struct ast_table_name table)
{
    p->statement->kind = AST_ALTER_TABLE;
    p->statement->alter_table.table = table;
}

struct ast_alter *build_alter(struct parser *p, enum ast_alter_kind kind, const char *name)
{
    struct ast_alter *change = ARENA_NEW(p->arena, struct ast_alter);
    change->kind = kind;
    change->name = name;
    VEC_PUSH(p->arena, &p->statement->alter_table.changes, change);
    return change;
}

void build_alter_advice(struct parser *p, enum ast_alter_kind kind, struct slice value)
{
    bool is_lock = kind == AST_ALTER_LOCK;
    if (word_position(value, is_lock ? "DEFAULT NONE SHARED EXCLUSIVE" : "DEFAULT INSTANT INPLACE COPY") < 0)
        parser_fail(p, is_lock ? ERR_UNKNOWN_ALTER_LOCK : ERR_UNKNOWN_ALTER_ALGORITHM, "Unknown %s '%.64s'",
                    is_lock ? "LOCK type" : "ALGORITHM", parser_name(p, value));
    build_alter(p, kind, parser_upper_case(p, value));
}

void build_column_change(struct parser *p, enum ast_alter_kind kind, bool is_conditional, const char *name,
                         struct ast_column *column, const struct ast_alter *position)
{
    struct ast_alter *change = build_alter(p, kind, name);
    change->is_conditional = is_conditional;
    change->column = column;
    change->is_first = position->is_first;
    change->after = position->after;
}

void build_convert_charset(struct parser *p, const char *charset, const char *collation)
{
    struct ast_alter *change = build_alter(p, AST_ALTER_CONVERT_CHARSET, NULL);
    VEC_PUSH(p->arena, &change->options, *build_text_option(p, AST_OPTION_CHARSET, charset));
    if (collation != NULL)
        VEC_PUSH(p->arena, &change->options, *build_text_option(p, AST_OPTION_COLLATION, collation));
}

void build_database(struct parser *p, enum ast_statement_kind kind, bool is_conditional, const char *name,
                    struct ast_options options)
{
    p->statement->kind = kind;
    p->statement->is_conditional = is_conditional;
    p->statement->database = (struct ast_database){name, options};
}

void build_alter_database(struct parser *p, const char *name, const struct ast_option *first, struct ast_options rest)
{
    build_database(p, AST_ALTER_DATABASE, false, name, options_after(p, first, rest));
}

void build_sequence(struct parser *p, enum ast_statement_kind kind, bool is_conditional, struct ast_table_name name,
                    struct ast_options options)
{
    p->statement->kind = kind;
    p->statement->is_conditional = is_conditional;
    p->statement->sequence = (struct ast_sequence){name, options};
}

void build_tables_statement(struct parser *p, enum ast_statement_kind kind, bool is_conditional,
                            struct ast_table_names tables)
{
    p->statement->kind = kind;
    p->statement->is_conditional = is_conditional;
    p->statement->tables = tables;
}

struct ast_admin *build_admin(struct parser *p, enum ast_admin_kind kind)
{
    p->statement->kind = AST_ADMIN;
    p->statement->admin = ARENA_NEW(p->arena, struct ast_admin);
    p->statement->admin->kind = kind;
    return p->statement->admin;
}
