/* FROM clauses: tables, views, derived tables and joins. */
#include "sqlnode/parse/parse.h"
#include "sqlnode/plan/binder.h"
#include "sqlnode/table/partition.h"

const struct table *bind_table_name(struct binder *binder, const struct ast_table_name *name, unsigned privileges)
{
    const char *database = name->database != NULL ? name->database : binder->database;
    struct context *context = binder->planner.context;
    bool is_in_view = binder->view != NULL; /* which sees no temporary table */
    if ((is_in_view || context_temporary_table(context, context->schema, database, name->name) == NULL) &&
        require_privileges(binder, privileges, database, name->name) < 0)
        return NULL;
    const struct table *table = is_in_view ? schema_require_table(context->schema, database, name->name, binder->err)
                                           : context_require_table(context, database, name->name, binder->err);
    if (table != NULL)
        context_note_table(context, table);
    return table;
}

static void name_relation(struct binder *binder, struct plan *plan, struct named_table table, struct relation *relation)
{
    struct named_table *named = arena_alloc(binder->arena, sizeof(*named));
    *named = table;
    *relation = (struct relation){.plan = plan, .fields = table.fields};
    /* A join appends to this list, which must then become a copy. */
    relation->fields.capacity = relation->fields.len;
    VEC_PUSH(binder->arena, &relation->tables, named);
}

static uint64_t usable_indexes(const struct table *table)
{
    uint64_t usable = 0;
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].state == STATE_PUBLIC && !table->indexes[i].is_invisible)
            usable |= UINT64_C(1) << i;
    }
    return usable;
}

static int bind_partitions(struct binder *binder, struct source *source, const struct ast_names *names)
{
    const struct table *table = source->table;
    if (names->len > 0) {
        bool *selected = ARENA_ARRAY(binder->arena, bool, table->partitioning.partition_count);
        if (partition_select(table, names->items, names->len, selected, binder->err) < 0)
            return -1;
        source->selected_partitions = selected;
    }
    bool has_expressions =
        table->partitioning.method != PARTITION_NONE || table_named_column_count(table) < table->public_column_count;
    if (!has_expressions || binder->options == NULL)
        return 0;
    return table_bind(binder->planner.context, table, binder->options->bind_stored, binder->arena, &source->bound,
                      binder->err);
}

int bind_table(struct binder *binder, const struct table *table, const char *alias, const struct ast_names *partitions,
               struct relation *relation)
{
    struct statement_plan *statement = binder->planner.statement;
    uint64_t usable = usable_indexes(table);
    struct source *source = arena_alloc(binder->arena, sizeof(*source));
    *source = (struct source){.table = table,
                              .alias = alias != NULL ? alias : table->name,
                              .first_slot = (uint32_t)statement->slots.len,
                              .hints = {usable, usable, usable},
                              .view = binder->view_of_tables};
    if (bind_partitions(binder, source, partitions) < 0)
        return -1;

    size_t named_count = table_named_column_count(table);
    struct field *storage = arena_alloc(binder->arena, table->column_count * sizeof(*storage));
    struct fields fields = {arena_alloc(binder->arena, table->column_count * sizeof(storage)), 0, table->column_count};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        uint32_t slot = new_slot(binder, column->type, column->name);
        statement->slots.items[slot].source = source;
        bool is_row_id = table->has_row_id && i == table->column_count - 1;
        if (i >= named_count && !is_row_id)
            continue;
        storage[i] = (struct field){
            column->name, table->database, source->alias, table,
            column,       column->type,    slot,          is_row_id || column->visibility == COLUMN_INVISIBLE};
        fields.items[fields.len++] = &storage[i];
    }
    new_slot(binder, (struct type){.id = TYPE_VARCHAR, .collation = COLLATION_BINARY, .is_nullable = true}, "row_key");

    struct plan *plan = plan_new(&binder->planner, table->kind == TABLE_VIRTUAL ? PLAN_VIRTUAL : PLAN_TABLE, NULL);
    plan->source = source;
    VEC_PUSH(binder->arena, &statement->sources, source);
    if (binder->derived_depth == 0)
        VEC_PUSH(binder->arena, &binder->direct_sources, source);
    name_relation(binder, plan, (struct named_table){table->database, source->alias, source, fields}, relation);
    return 0;
}

static int hinted_indexes(struct binder *binder, const struct source *source, const struct ast_names *names,
                          uint64_t *indexes)
{
    *indexes = 0;
    for (size_t i = 0; i < names->len; i++) {
        const struct index *index = table_find_index(source->table, names->items[i]);
        if (index == NULL || index->is_invisible)
            return bind_fail(binder, ERR_KEY_DOES_NOT_EXIST, "Key '%s' doesn't exist in table '%s'", names->items[i],
                             source->alias);
        *indexes |= UINT64_C(1) << (index - source->table->indexes);
    }
    return 0;
}

static int bind_index_hints(struct binder *binder, struct source *source, const struct ast_index_hints *hints)
{
    uint64_t *allowed[] = {[AST_HINT_FOR_JOIN] = &source->hints.for_search,
                           [AST_HINT_FOR_ORDER_BY] = &source->hints.for_order,
                           [AST_HINT_FOR_GROUP_BY] = &source->hints.for_grouping};
    unsigned kinds = 0;
    for (size_t i = 0; i < hints->len; i++)
        kinds |= BIT(hints->items[i].kind);
    source->hints.is_forced = (kinds & BIT(AST_HINT_FORCE)) != 0;
    if (source->hints.is_forced && (kinds & BIT(AST_HINT_USE)) != 0)
        return bind_fail(binder, ERR_WRONG_USAGE, "Incorrect usage of USE INDEX and FORCE INDEX");
    for (size_t purpose = AST_HINT_FOR_JOIN; purpose < ARRAY_LEN(allowed); purpose++) {
        uint64_t chosen = 0, ignored = 0, named;
        bool has_choice = false;
        for (size_t i = 0; i < hints->len; i++) {
            const struct ast_index_hint *hint = &hints->items[i];
            if (hint->scope != AST_HINT_FOR_ALL && hint->scope != purpose)
                continue;
            if (hinted_indexes(binder, source, &hint->indexes, &named) < 0)
                return -1;
            *(hint->kind == AST_HINT_IGNORE ? &ignored : &chosen) |= named;
            has_choice |= hint->kind != AST_HINT_IGNORE;
        }
        *allowed[purpose] &= (has_choice ? chosen : UINT64_MAX) & ~ignored;
    }
    return 0;
}

int name_query(struct binder *binder, struct query query, const char *alias, const struct ast_names *columns,
               struct relation *relation)
{
    if (columns->len > 0 && columns->len != query.fields.len)
        return bind_fail(
            binder, ERR_VIEW_WRONG_LIST,
            "In definition of view, derived table or common table expression, SELECT list and column names "
            "list have different column counts");
    struct named_table table = {.alias = alias};
    struct definitions copies = {0};
    for (size_t i = 0; i < query.fields.len; i++) {
        struct field *field = arena_alloc(binder->arena, sizeof(*field));
        *field = *query.fields.items[i];
        field->name = columns->len > 0 ? columns->items[i] : field->name;
        field->type.is_bit_literal = false;
        field->database = NULL;
        field->table_alias = alias;
        /* To a subquery it is an outer column, like those of any other table in this FROM clause. */
        binder->planner.statement->slots.items[field->slot].depth = binder->query_depth;
        for (size_t j = 0; j < i; j++) {
            if (name_equal(table.fields.items[j]->name, field->name))
                return bind_fail(binder, ERR_DUP_FIELD_NAME, "Duplicate column name '%s'", field->name);
            /* ROLLUP may set one of them to NULL without the other. */
            if (table.fields.items[j]->slot == field->slot)
                field->slot = define_new_slot(binder, &copies, slot_expr(&binder->planner, field->slot));
        }
        VEC_PUSH(binder->arena, &table.fields, field);
    }
    name_relation(binder, plan_compute(&binder->planner, query.plan, copies), table, relation);
    return 0;
}

static int bind_view_query(struct binder *binder, const struct table *view, struct query *query)
{
    for (const struct view_frame *frame = binder->view; frame != NULL; frame = frame->parent) {
        if (frame->view == view)
            return bind_fail(binder, ERR_VIEW_RECURSIVE, "`%s`.`%s` contains view recursion", view->database,
                             view->name);
    }
    const char *collation = view->view.connection_collation;
    struct parse_options options = {.connection = collation != NULL ? collation_by_name(collation) : NULL};
    struct ast_query *ast;
    if (parse_query(slice_of_string(view->view.select), &options, binder->arena, &ast, binder->err) < 0)
        return -1;

    struct binder inner = *binder;
    struct view_frame frame;
    if (enter_view(binder, view, &frame) < 0)
        return -1;
    inner.database = view->view.default_database;
    inner.scope = NULL;
    inner.ctes = NULL;
    inner.view = &frame;
    inner.insertion = NULL;
    inner.aggregate_depth = 0;
    int status = bind_query(&inner, ast, query);
    binder->direct_sources = inner.direct_sources;
    binder->height = inner.height;
    enum error_code code = status < 0 ? binder->err->code : ERR_NONE;
    if (code == ERR_BAD_FIELD || code == ERR_NO_SUCH_TABLE || code == ERR_DOES_NOT_EXIST || code == ERR_BAD_DB ||
        code == ERR_TABLE_ACCESS_DENIED || code == ERR_VIEW_INVALID ||
        (status == 0 && query->fields.len != view->public_column_count))
        return bind_fail(binder, ERR_VIEW_INVALID,
                         "View '%s.%s' references invalid table(s) or column(s) or function(s) or definer/invoker of "
                         "view lack rights to use them",
                         view->database, view->name);
    return status;
}

static int bind_view(struct binder *binder, const struct table *view, const char *alias, struct relation *relation)
{
    struct query query;
    if (bind_view_query(binder, view, &query) < 0)
        return -1;
    binder->planner.statement->needs_fresh_schema = true;
    struct ast_names names = {0};
    for (size_t i = 0; i < view->public_column_count; i++)
        VEC_PUSH(binder->arena, &names, view->columns[i].name);
    if (name_query(binder, query, alias != NULL ? alias : view->name, &names, relation) < 0)
        return -1;
    relation->tables.items[0]->database = view->database;
    for (size_t i = 0; i < relation->fields.len; i++)
        relation->fields.items[i]->database = view->database;
    return 0;
}

static int check_plain_reference(struct binder *binder, const struct ast_from *ast)
{
    if (ast->partitions.len > 0)
        return bind_fail(binder, ERR_PARTITION_CLAUSE_ON_PLAIN_TABLE, "PARTITION () clause on non partitioned table");
    for (size_t i = 0; i < ast->hints.len; i++) {
        if (ast->hints.items[i].indexes.len > 0)
            return bind_fail(binder, ERR_KEY_DOES_NOT_EXIST, "Key '%s' doesn't exist in table '%s'",
                             ast->hints.items[i].indexes.items[0], ast->table.name);
    }
    return 0;
}

static int bind_named(struct binder *binder, const struct ast_from *ast, struct block *block, struct relation *relation)
{
    unsigned privilege = binder->lone_target_privilege != 0 ? binder->lone_target_privilege : PRIV_SELECT;
    binder->lone_target_privilege = 0;
    struct cte *cte = find_cte(binder, &ast->table);
    if (cte != NULL) {
        struct query query;
        if (check_plain_reference(binder, ast) < 0 || bind_cte(binder, cte, block, &query) < 0)
            return -1;
        return name_query(binder, query, ast->alias != NULL ? ast->alias : ast->table.name, &cte->ast->columns,
                          relation);
    }
    const struct table *table = bind_table_name(binder, &ast->table, privilege);
    if (table == NULL)
        return -1;
    if (table->kind == TABLE_SEQUENCE)
        return bind_fail(binder, ERR_WRONG_OBJECT, "'%s.%s' is not BASE TABLE", table->database, table->name);
    if (table->kind == TABLE_VIEW)
        return check_plain_reference(binder, ast) < 0 ? -1 : bind_view(binder, table, ast->alias, relation);
    if (bind_table(binder, table, ast->alias, &ast->partitions, relation) < 0)
        return -1;
    return ast->hints.len > 0 ? bind_index_hints(binder, relation->plan->source, &ast->hints) : 0;
}

/* `lateral` has the tables to its left, and then what surrounds the block. */
static int bind_derived(struct binder *binder, const struct ast_from *ast, const struct scope *lateral,
                        struct relation *relation)
{
    const struct scope *outer = binder->scope;
    const struct ast_locking *locking = binder->inherited_locking;
    binder->scope = ast->is_lateral ? lateral : outer;
    binder->inherited_locking = NULL;
    binder->derived_depth++;
    struct query query;
    int status = bind_query(binder, ast->query, &query);
    binder->derived_depth--;
    binder->inherited_locking = locking;
    binder->scope = outer;
    return status < 0 ? -1 : name_query(binder, query, ast->alias, &ast->columns, relation);
}

/* ---- Joins ---- */

static bool has_field(const struct fields *fields, const struct field *field)
{
    for (size_t i = 0; i < fields->len; i++) {
        if (fields->items[i] == field)
            return true;
    }
    return false;
}

static void add_fields_except(struct binder *binder, struct fields *fields, const struct fields *more,
                              const struct fields *excepted)
{
    for (size_t i = 0; i < more->len; i++) {
        if (!has_field(excepted, more->items[i]))
            VEC_PUSH(binder->arena, fields, more->items[i]);
    }
}

static bool is_common_column(const struct ast_from *ast, const struct field *field, const struct relation *other)
{
    struct field *found;
    if (ast->is_natural)
        return !field->is_hidden && find_field(other, &(struct ast_column_name){.name = field->name}, &found) > 0;
    for (size_t i = 0; i < ast->using_columns.len; i++) {
        if (name_equal(ast->using_columns.items[i], field->name))
            return true;
    }
    return false;
}

/* USING and NATURAL. The common columns come first and are those of `kept`, the side that an outer join preserves. */
static int bind_common_columns(struct binder *binder, const struct ast_from *ast, const struct relation *kept,
                               const struct relation *other, struct exprs *conditions, struct fields *fields)
{
    for (size_t i = 0; i < ast->using_columns.len; i++) {
        if (require_field(binder, kept, &(struct ast_column_name){.name = ast->using_columns.items[i]}) == NULL)
            return -1;
    }
    struct fields common = {0}, matched = {0};
    for (size_t i = 0; i < kept->fields.len; i++) {
        if (!is_common_column(ast, kept->fields.items[i], other))
            continue;
        const struct ast_column_name name = {.name = kept->fields.items[i]->name};
        struct field *own = require_field(binder, kept, &name);
        struct field *match = own != NULL ? require_field(binder, other, &name) : NULL;
        const struct expr *equal =
            match != NULL ? make_binary(binder, "=", field_expr(binder, own), field_expr(binder, match)) : NULL;
        if (equal == NULL)
            return -1;
        conditions_add(&binder->planner, conditions, equal);
        VEC_PUSH(binder->arena, &common, own);
        VEC_PUSH(binder->arena, &matched, match);
    }
    add_fields_except(binder, fields, &common, &matched);
    add_fields_except(binder, fields, &kept->fields, &common);
    add_fields_except(binder, fields, &other->fields, &matched);
    return 0;
}

static int add_tables(struct binder *binder, struct named_tables *tables, const struct named_tables *more)
{
    if (tables->len + more->len > JOIN_TABLES_MAX)
        return bind_fail(binder, ERR_TOO_MANY_TABLES, "Too many tables; Shoal can only use %d tables in a join",
                         JOIN_TABLES_MAX);
    for (size_t i = 0; i < more->len; i++) {
        struct named_table *table = more->items[i];
        for (size_t j = 0; j < tables->len; j++) {
            const struct named_table *earlier = tables->items[j];
            if (table_matches(earlier, earlier->database != NULL ? table->database : NULL, table->alias))
                return bind_fail(binder, ERR_NONUNIQ_TABLE, "Not unique table/alias: '%s'", table->alias);
        }
        VEC_PUSH(binder->arena, tables, table);
    }
    return 0;
}

static void make_nullable(struct binder *binder, const struct relation *relation)
{
    for (size_t i = 0; i < relation->tables.len; i++) {
        const struct fields *fields = &relation->tables.items[i]->fields;
        for (size_t j = 0; j < fields->len; j++) {
            fields->items[j]->type.is_nullable = true;
            binder->planner.statement->slots.items[fields->items[j]->slot].type.is_nullable = true;
        }
    }
}

static struct plan *join_plans(struct binder *binder, struct plan *first, struct plan *second, struct member member)
{
    struct plan *group = plan_new(&binder->planner, PLAN_JOIN_GROUP, first);
    VEC_PUSH(binder->arena, &group->inputs, second);
    VEC_PUSH(binder->arena, &group->members, (struct member){.kind = JOIN_INNER});
    if (member.kind == JOIN_INNER) {
        group->conditions = member.conditions;
        member.conditions = (struct exprs){0};
    }
    VEC_PUSH(binder->arena, &group->members, member);
    return group;
}

static int bind_relation(struct binder *binder, const struct ast_from *ast, struct block *block,
                         const struct scope *lateral, struct relation *relation);

static int bind_join(struct binder *binder, const struct ast_from *ast, struct block *block,
                     const struct scope *lateral, struct relation *joined)
{
    struct relation left, right;
    bool was_on_null_side = binder->is_on_null_side;
    bool is_right = ast->join == AST_JOIN_RIGHT;
    binder->is_on_null_side = was_on_null_side || is_right;
    if (bind_relation(binder, ast->left, block, lateral, &left) < 0)
        return -1;
    struct scope with_left = {lateral, block, &left};
    binder->is_on_null_side = was_on_null_side || ast->join == AST_JOIN_LEFT;
    if (bind_relation(binder, ast->right, block, is_right ? lateral : &with_left, &right) < 0)
        return -1;
    binder->is_on_null_side = was_on_null_side;

    const struct relation *kept = is_right ? &right : &left, *other = is_right ? &left : &right;
    struct member member = {.kind = ast->join == AST_JOIN_INNER ? JOIN_INNER : JOIN_LEFT,
                            .is_straight =
                                ast->is_straight || (block->select != NULL && block->select->is_straight_join)};
    *joined = (struct relation){.tables = left.tables};
    if (add_tables(binder, &joined->tables, &right.tables) < 0)
        return -1;
    const struct scope *outer = binder->scope;
    struct scope on = {outer, block, joined};
    binder->scope = &on;
    if (ast->is_natural || ast->using_columns.len > 0) {
        if (bind_common_columns(binder, ast, kept, other, &member.conditions, &joined->fields) < 0)
            return -1;
    } else {
        joined->fields = left.fields;
        add_fields_except(binder, &joined->fields, &right.fields, &(struct fields){0});
    }
    block->clause = CLAUSE_ON;
    if (bind_conditions(binder, ast->on, &member.conditions) < 0)
        return -1;
    block->clause = CLAUSE_FROM;
    binder->scope = outer;
    if (member.kind == JOIN_LEFT)
        make_nullable(binder, other);
    joined->plan = join_plans(binder, kept->plan, other->plan, member);
    return 0;
}

static int bind_relation(struct binder *binder, const struct ast_from *ast, struct block *block,
                         const struct scope *lateral, struct relation *relation)
{
    if (descend(binder) < 0)
        return -1;
    int status = ast->kind == AST_FROM_TABLE        ? bind_named(binder, ast, block, relation)
                 : ast->kind == AST_FROM_JSON_TABLE ? bind_json_table(binder, ast, block, lateral, relation)
                 : ast->kind == AST_FROM_DERIVED    ? bind_derived(binder, ast, lateral, relation)
                                                    : bind_join(binder, ast, block, lateral, relation);
    binder->call_depth--;
    return status;
}

int bind_from(struct binder *binder, const struct ast_from *ast, struct block *block)
{
    const struct slot_infos *slots = &binder->planner.statement->slots;
    block->clause = CLAUSE_FROM;
    block->first_from_slot = (uint32_t)slots->len;
    if (ast == NULL) {
        block->from.plan = plan_new(&binder->planner, PLAN_VALUES, NULL);
        VEC_PUSH(binder->arena, &block->from.plan->rows, (struct exprs){0});
    } else if (bind_relation(binder, ast, block, binder->scope, &block->from) < 0) {
        return -1;
    }
    block->end_from_slot = (uint32_t)slots->len;
    return 0;
}
