/* INSERT, REPLACE, UPDATE and DELETE. */
#include "sqlnode/plan/binder.h"

static int bind_stored_expressions(struct binder *binder, struct source *source)
{
    if (source->bound != NULL)
        return 0;
    return table_bind(binder->planner.context, source->table, binder->options->bind_stored, binder->arena,
                      &source->bound, binder->err);
}

/* As in TiDB, INSERT and DELETE on a view have no error number of their own. */
static int fail_not_writable(struct binder *binder, const struct named_table *table, const char *statement)
{
    bool deletes_from_view = table->database != NULL && strcmp(statement, "DELETE") == 0;
    return bind_fail(binder, deletes_from_view ? ERR_UNKNOWN : ERR_NON_UPDATABLE_TABLE,
                     "The target table %s of the %s is not updatable", table->alias, statement);
}

static bool is_read_among(const struct sources *sources, size_t first, const struct table *table)
{
    for (size_t i = first; i < sources->len; i++) {
        if (sources->items[i]->table == table)
            return true;
    }
    return false;
}

/* MySQL lets a subquery read the table that is being changed only through a derived table. */
static int fail_read_by_subquery(struct binder *binder, const struct source *target)
{
    return bind_fail(binder, ERR_UPDATE_TABLE_USED, "You can't specify target table '%s' for update in FROM clause",
                     target->alias);
}

static int check_writable_column(struct binder *binder, const struct field *field)
{
    if (field->column->id != ROW_ID_COLUMN_ID ||
        context_number(binder->planner.context, VAR_TIDB_OPT_WRITE_ROW_ID) != 0)
        return 0;
    return bind_fail(binder, ERR_UNKNOWN, "insert, update and replace statements for %s are not supported",
                     ROW_ID_NAME);
}

static int bind_value(struct binder *binder, const struct ast_expr *ast, const struct expr **value)
{
    bool is_default = ast->kind == AST_DEFAULT && ast->args.len == 0;
    *value = is_default ? NULL : bind_expr(binder, ast);
    return is_default || *value != NULL ? 0 : -1;
}

static int add_assignment(struct binder *binder, const struct field *field, const struct ast_expr *ast,
                          struct assignments *assignments)
{
    struct assignment assignment = {.column = column_position(field->table, field->column)};
    if (check_writable_column(binder, field) < 0 || bind_value(binder, ast, &assignment.value) < 0)
        return -1;
    VEC_PUSH(binder->arena, assignments, assignment);
    return 0;
}

/* ---- INSERT and REPLACE ---- */

static int bind_insert_columns(struct binder *binder, const struct ast_insert *ast, const struct relation *target,
                               struct insertion *insertion)
{
    const struct table *table = insertion->source->table;
    bool takes_all_defaults = ast->query == NULL && ast->rows.items[0].len == 0;
    for (size_t i = 0; ast->columns.len == 0 && !takes_all_defaults && i < table->public_column_count; i++) {
        if (table->columns[i].visibility == COLUMN_VISIBLE)
            VEC_PUSH(binder->arena, &insertion->columns, i);
    }
    bool *is_listed = ARENA_ARRAY(binder->arena, bool, table->column_count);
    for (size_t i = 0; i < ast->columns.len; i++) {
        const struct field *field = require_field(binder, target, &ast->columns.items[i]);
        if (field == NULL || check_writable_column(binder, field) < 0)
            return -1;
        size_t column = column_position(table, field->column);
        if (is_listed[column])
            return bind_fail(binder, ERR_FIELD_SPECIFIED_TWICE, "Column '%s' specified twice", field->name);
        is_listed[column] = true;
        VEC_PUSH(binder->arena, &insertion->columns, column);
    }
    return 0;
}

static int fail_value_count(struct binder *binder, size_t row)
{
    return bind_fail(binder, ERR_WRONG_VALUE_COUNT_ON_ROW, "Column count doesn't match value count at row %zu",
                     row + 1);
}

static int bind_insert_rows(struct binder *binder, const struct ast_rows *rows, struct insertion *insertion)
{
    size_t width = insertion->columns.len;
    for (size_t i = 0; i < rows->len; i++) {
        if (rows->items[i].len != width)
            return fail_value_count(binder, i);
    }
    insertion->row_count = rows->len;
    insertion->values = arena_alloc(binder->arena, rows->len * width * sizeof(*insertion->values));
    for (size_t i = 0; i < rows->len; i++) {
        for (size_t j = 0; j < width; j++) {
            const struct expr **value = &insertion->values[i * width + j];
            if (bind_value(binder, rows->items[i].items[j], value) < 0)
                return -1;
            insertion->values_read_row |= *value != NULL && ((*value)->uses & USES_ROW) != 0;
        }
    }
    return 0;
}

/* VALUES (...) AS alias (columns): the proposed row under a name. */
static int name_proposed_row(struct binder *binder, const struct ast_insert *ast, const struct insertion *insertion,
                             struct relation *proposed)
{
    const struct table *table = insertion->source->table;
    if (name_equal(ast->row_alias, table->name))
        return bind_fail(binder, ERR_NONUNIQ_TABLE, "Not unique table/alias: '%s'", ast->row_alias);
    struct query row = {0};
    for (size_t i = 0; i < insertion->columns.len; i++) {
        size_t column = insertion->columns.items[i];
        VEC_PUSH(binder->arena, &row.fields,
                 new_field(binder, table->columns[column].name, insertion->proposed_slot + (uint32_t)column));
    }
    return name_query(binder, row, ast->row_alias, &ast->column_aliases, proposed);
}

/* `selected` has the tables of the query that the assignments may read too, if there are any. */
static int bind_duplicate_updates(struct binder *binder, const struct ast_insert *ast, struct block *block,
                                  const struct relation *selected, struct insertion *insertion)
{
    const struct table *table = insertion->source->table;
    insertion->on_duplicate = DUPLICATE_UPDATE;
    insertion->proposed_slot = (uint32_t)binder->planner.statement->slots.len;
    for (size_t i = 0; i < table->column_count; i++) {
        struct type type = table->columns[i].type;
        type.is_nullable = true;
        new_slot(binder, type, table->columns[i].name);
    }
    struct relation others = selected != NULL ? *selected : (struct relation){0}, visible = {0};
    if (ast->row_alias != NULL && name_proposed_row(binder, ast, insertion, &others) < 0)
        return -1;
    const struct relation *parts[] = {&block->from, &others};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        for (size_t j = 0; j < parts[i]->tables.len; j++)
            VEC_PUSH(binder->arena, &visible.tables, parts[i]->tables.items[j]);
        for (size_t j = 0; j < parts[i]->fields.len; j++)
            VEC_PUSH(binder->arena, &visible.fields, parts[i]->fields.items[j]);
    }

    const struct scope *outer = binder->scope;
    struct scope scope = {NULL, block, &visible};
    binder->scope = &scope;
    binder->insertion = insertion;
    struct slots read = {0};
    for (size_t i = 0; i < ast->on_duplicate.len; i++) {
        const struct ast_assignment *assignment = &ast->on_duplicate.items[i];
        const struct field *field = require_field(binder, &block->from, &assignment->column);
        if (field == NULL || add_assignment(binder, field, assignment->value, &insertion->updates) < 0)
            return -1;
        if (insertion->updates.items[i].value != NULL)
            expr_add_slots(binder->arena, insertion->updates.items[i].value, &read);
    }
    for (size_t i = 0; i < read.len; i++) {
        if (read.items[i] > source_key_slot(insertion->source) && read.items[i] < insertion->proposed_slot)
            VEC_PUSH(binder->arena, &insertion->query_inputs, read.items[i]);
    }
    binder->scope = outer;
    return 0;
}

static int bind_insert_query(struct binder *binder, const struct ast_query *ast, struct insertion *insertion)
{
    struct statement_plan *statement = binder->planner.statement;
    const struct scope *scope = binder->scope;
    binder->scope = NULL;
    if (bind_query(binder, ast, &statement->query) < 0)
        return -1;
    binder->scope = scope;
    return statement->query.fields.len == insertion->columns.len ? 0 : fail_value_count(binder, 0);
}

static const struct table *bind_insert_target(struct binder *binder, const struct ast_insert *ast)
{
    struct context *context = binder->planner.context;
    unsigned privileges =
        PRIV_INSERT | (ast->is_replace ? PRIV_DELETE : 0) | (ast->on_duplicate.len > 0 ? PRIV_UPDATE : 0);
    if (context->staged_table_id == 0)
        return bind_table_name(binder, &ast->table, privileges);
    const struct table *table = schema_find_table_by_id(context->schema, context->staged_table_id);
    if (table == NULL)
        return bind_fail_null(binder, ERR_NO_SUCH_TABLE, "Table '%s' doesn't exist", ast->table.name);
    context_note_table(context, table);
    return table;
}

int bind_insert(struct binder *binder, const struct ast_insert *ast)
{
    struct statement_plan *statement = binder->planner.statement;
    struct insertion *insertion = &statement->insertion;
    struct block *block = binder->scope->block;
    const struct table *table = bind_insert_target(binder, ast);
    if (table == NULL)
        return -1;
    if (table->kind != TABLE_STORED)
        return bind_fail(binder, ERR_UNKNOWN, "The target table %s of the %s is not insertable-into", table->name,
                         ast->is_replace ? "REPLACE" : "INSERT");
    if (bind_table(binder, table, NULL, &ast->partitions, &block->from) < 0 ||
        bind_stored_expressions(binder, block->from.plan->source) < 0)
        return -1;
    statement->ignores_errors = ast->is_ignore;
    insertion->source = block->from.plan->source;
    note_written_source(binder, block->from.plan->source);
    insertion->on_duplicate = ast->is_replace ? DUPLICATE_REPLACE : DUPLICATE_FAIL;
    if (bind_insert_columns(binder, ast, &block->from, insertion) < 0)
        return -1;
    if (ast->query != NULL) {
        if (bind_insert_query(binder, ast->query, insertion) < 0)
            return -1;
        binder->direct_sources.len = 1;
    } else if (bind_insert_rows(binder, &ast->rows, insertion) < 0) {
        return -1;
    }
    if (ast->on_duplicate.len > 0 && bind_duplicate_updates(binder, ast, block, statement->query.from, insertion) < 0)
        return -1;
    insertion->reads_own_table = is_read_among(&statement->sources, 1, table);
    /* Unlike other writes, it may read its table under another name. */
    for (size_t i = 1; i < binder->direct_sources.len; i++) {
        const struct source *source = binder->direct_sources.items[i];
        if (source->table == table && name_equal(source->alias, table->name))
            return fail_read_by_subquery(binder, source);
    }
    return 0;
}

/* ---- UPDATE and DELETE ---- */

static struct write_target *add_target(struct binder *binder, const struct named_table *table, unsigned privilege)
{
    struct write_targets *targets = &binder->planner.statement->targets;
    if (table->source == NULL) {
        fail_not_writable(binder, table, privilege_name(privilege));
        return NULL;
    }
    for (size_t i = 0; i < targets->len; i++) {
        if (targets->items[i].source == table->source)
            return &targets->items[i];
    }
    const struct table *stored = table->source->table;
    if ((stored->owner == 0 && require_privileges(binder, privilege, stored->database, stored->name) < 0) ||
        bind_stored_expressions(binder, table->source) < 0)
        return NULL;
    VEC_PUSH(binder->arena, targets, (struct write_target){.source = table->source});
    return &targets->items[targets->len - 1];
}

static int bind_changed_tables(struct binder *binder, const struct ast_with *with, const struct ast_from *from,
                               unsigned privilege)
{
    const struct scope *scope = binder->scope;
    binder->scope = NULL;
    if (declare_ctes(binder, with) < 0)
        return -1;
    binder->lone_target_privilege = from->kind == AST_FROM_TABLE ? privilege : 0;
    if (bind_from(binder, from, scope->block) < 0)
        return -1;
    if (scope->block->from.tables.items[0]->source != NULL)
        note_written_source(binder, scope->block->from.tables.items[0]->source);
    binder->scope = scope;
    scope->block->clause = CLAUSE_ASSIGNMENT;
    binder->direct_sources.len = 0;
    return 0;
}

/* Every table of a join is locked, and not only those that change, since what is written depends on them all. */
static int bind_changed_rows(struct binder *binder, const struct ast_expr *where, const struct ast_orders *order_by,
                             const struct ast_limit *limit)
{
    struct statement_plan *statement = binder->planner.statement;
    struct block *block = binder->scope->block;
    struct exprs conditions = {0};
    struct ordered_exprs order = {0};
    block->clause = CLAUSE_WHERE;
    if (bind_conditions(binder, where, &conditions) < 0 || bind_order_by(binder, order_by, &order) < 0)
        return -1;
    for (size_t i = 0; i < statement->targets.len; i++) {
        if (is_read_among(&binder->direct_sources, 0, statement->targets.items[i].source->table))
            return fail_read_by_subquery(binder, statement->targets.items[i].source);
    }
    struct sources locked = {0};
    for (size_t i = 0; i < block->from.tables.len; i++) {
        struct source *source = block->from.tables.items[i]->source;
        if (source != NULL && source->table->kind == TABLE_STORED)
            VEC_PUSH(binder->arena, &locked, source);
    }
    statement->changes_join = block->from.tables.len > 1;
    struct plan *plan = add_sort(binder, plan_filter(&binder->planner, block->from.plan, conditions), &order);
    statement->query.plan = add_limit(binder, add_lock(binder, plan, locked), limit);
    return statement->query.plan != NULL ? 0 : -1;
}

static const struct named_table *table_of_field(const struct relation *relation, const struct field *field)
{
    for (size_t i = 0; i < relation->tables.len; i++) {
        const struct fields *fields = &relation->tables.items[i]->fields;
        for (size_t j = 0; j < fields->len; j++) {
            if (fields->items[j] == field)
                return relation->tables.items[i];
        }
    }
    UNREACHABLE();
}

int bind_update(struct binder *binder, const struct ast_update *ast)
{
    const struct relation *from = binder->scope->relation;
    binder->planner.statement->ignores_errors = ast->is_ignore;
    if (bind_changed_tables(binder, &ast->with, ast->from, PRIV_UPDATE) < 0)
        return -1;
    for (size_t i = 0; i < ast->assignments.len; i++) {
        const struct field *field = require_field(binder, from, &ast->assignments.items[i].column);
        struct write_target *target =
            field != NULL ? add_target(binder, table_of_field(from, field), PRIV_UPDATE) : NULL;
        if (target == NULL || add_assignment(binder, field, ast->assignments.items[i].value, &target->assignments) < 0)
            return -1;
    }
    return bind_changed_rows(binder, ast->where, &ast->order_by, &ast->limit);
}

static int add_named_target(struct binder *binder, const struct relation *from, const struct ast_table_name *name)
{
    size_t count_before = binder->planner.statement->targets.len;
    for (size_t i = 0; i < from->tables.len; i++) {
        if (!table_matches(from->tables.items[i], name->database, name->name))
            continue;
        if (add_target(binder, from->tables.items[i], PRIV_DELETE) == NULL)
            return -1;
        if (binder->planner.statement->targets.len == count_before)
            return bind_fail(binder, ERR_NONUNIQ_TABLE, "Not unique table/alias: '%s'", name->name);
        return 0;
    }
    return bind_fail(binder, ERR_UNKNOWN_TABLE, "Unknown table '%s' in MULTI DELETE", name->name);
}

int bind_delete(struct binder *binder, const struct ast_delete *ast)
{
    const struct relation *from = binder->scope->relation;
    binder->planner.statement->ignores_errors = ast->is_ignore;
    if (bind_changed_tables(binder, &ast->with, ast->from, PRIV_DELETE) < 0)
        return -1;
    if (ast->targets.len == 0 && add_target(binder, from->tables.items[0], PRIV_DELETE) == NULL)
        return -1;
    for (size_t i = 0; i < ast->targets.len; i++) {
        if (add_named_target(binder, from, &ast->targets.items[i]) < 0)
            return -1;
    }
    return bind_changed_rows(binder, ast->where, &ast->order_by, &ast->limit);
}
