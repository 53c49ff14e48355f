/* CHECK and FOREIGN KEY constraints. */
#include <stdlib.h>

#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/relatives.h"
#include "sqlnode/ddl/sql_text.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/reference.h"

/* ---- Names ---- */

/* The n of a name that is the table's, then the infix, then n. Otherwise NULL. */
static const char *generated_suffix(const char *name, const char *table, const char *infix)
{
    size_t len = strlen(table);
    if (strncmp(name, table, len) != 0 || strncmp(name + len, infix, strlen(infix)) != 0)
        return NULL;
    return name + len + strlen(infix);
}

const char *next_constraint_name(const struct table *table, const char *infix, struct arena *arena)
{
    unsigned long last = 0;
    for (size_t i = 0; i < table->check_count + table->foreign_key_count; i++) {
        const char *name =
            i < table->check_count ? table->checks[i].name : table->foreign_keys[i - table->check_count].name;
        const char *suffix = generated_suffix(name, table->name, infix);
        if (suffix != NULL)
            last = MAX(last, strtoul(suffix, NULL, 10));
    }
    return arena_printf(arena, "%s%s%lu", table->name, infix, last + 1);
}

static const char *renamed(const struct shape *shape, const char *name, const char *infix, const char *new_table)
{
    const char *suffix = generated_suffix(name, shape->table.name, infix);
    return suffix != NULL ? arena_printf(shape->arena, "%s%s%s", new_table, infix, suffix) : name;
}

void rename_shape(struct shape *shape, struct table_name name)
{
    for (size_t i = 0; i < shape->checks.len; i++)
        shape->checks.items[i].name = renamed(shape, shape->checks.items[i].name, CHECK_INFIX, name.name);
    for (size_t i = 0; i < shape->foreign_keys.len; i++) {
        struct foreign_key *key = &shape->foreign_keys.items[i];
        key->name = renamed(shape, key->name, FOREIGN_KEY_INFIX, name.name);
        if (foreign_key_refers_to(key, &shape->table))
            key->parent = name;
    }
    shape->table.database = name.database;
    shape->table.name = name.name;
}

static bool has_constraint(const struct table *table, const char *name, bool is_check)
{
    for (size_t i = 0; i < (is_check ? table->check_count : table->foreign_key_count); i++) {
        if (name_equal(is_check ? table->checks[i].name : table->foreign_keys[i].name, name))
            return true;
    }
    return false;
}

/* Each kind of constraint has one space of names in a database. */
static int require_free_constraint_name(const struct definition *definition, const char *name, bool is_check,
                                        struct error *err)
{
    const struct table *table = definition->table;
    struct table_list others = schema_tables(definition->context->schema, table->database, definition->arena);
    bool is_taken = has_constraint(table, name, is_check);
    for (size_t i = 0; i < others.len && !is_taken && table->owner == 0; i++)
        is_taken = others.items[i]->id != table->id && has_constraint(others.items[i], name, is_check);
    if (!is_taken)
        return check_name(name, NAME_OF_TABLE, err);
    if (is_check)
        return error_set(err, ERR_DUP_CHECK_NAME, "Duplicate check constraint name '%s'.", name);
    return error_set(err, ERR_DUP_FOREIGN_KEY_NAME, "Duplicate foreign key constraint name '%s'", name);
}

/* ---- CHECK ---- */

static int define_check(struct definition *definition, const struct ast_constraint *ast, const char *column,
                        struct error *err)
{
    struct check_constraint check = {.name = ast->name, .is_enforced = ast->is_enforced};
    /* In MariaDB's dumps, the first check of every table is CONSTRAINT_1. */
    if (check.name == NULL ||
        (context_is_restoring(definition->context) && generated_suffix(check.name, "CONSTRAINT", "_") != NULL))
        check.name = next_constraint_name(definition->table, CHECK_INFIX, definition->arena);
    if (require_free_constraint_name(definition, check.name, true, err) < 0 ||
        expression_text(definition->context, ast->check, ERR_CHECK_FUNCTION, definition->arena, &check.expression,
                        err) < 0)
        return -1;
    struct ast_names names = columns_read_by(check.expression, definition->arena);
    for (size_t i = 0; column != NULL && i < names.len; i++) {
        if (!name_equal(names.items[i], column))
            return error_set(err, ERR_COLUMN_CHECK_READS_OTHER, "Column check constraint '%s' references other column.",
                             check.name);
    }
    VEC_PUSH(definition->arena, &definition->shape.checks, check);
    shape_sync(&definition->shape);
    return 0;
}

static int check_check(struct definition *definition, const struct check_constraint *check, struct error *err)
{
    const struct table *table = definition->table;
    struct ast_names names = columns_read_by(check->expression, definition->arena);
    for (size_t i = 0; i < names.len; i++) {
        const struct column *column = table_find_column(table, names.items[i]);
        if (column == NULL || column->id == ROW_ID_COLUMN_ID)
            return error_set(err, ERR_CHECK_UNKNOWN_COLUMN, "Check constraint '%s' refers to non-existing column '%s'.",
                             check->name, names.items[i]);
        if (table->auto_id.kind != AUTO_ID_NONE && column_position(table, column) == table->auto_id.column)
            return error_set(err, ERR_CHECK_READS_AUTO_ID,
                             "Check constraint '%s' cannot refer to an auto-increment column.", check->name);
    }
    const struct expr *expr;
    if (statement_bind_stored(definition->context, table, check->expression, definition->arena, &expr, err) < 0)
        return -1;
    if ((expr->uses & ~USES_ROW) != 0)
        return error_set(err, ERR_CHECK_FUNCTION,
                         "An expression of a check constraint '%s' contains disallowed function.", check->name);
    if (expr->kind == EXPR_COLUMN || type_class(&expr->type) != CLASS_INTEGER)
        return error_set(err, ERR_CHECK_NOT_BOOLEAN,
                         "An expression of non-boolean type specified to a check constraint '%s'.", check->name);
    return 0;
}

/* ---- FOREIGN KEY ---- */

static int action_of(enum ast_reference_action ast, enum reference_action *action, struct error *err)
{
    static const enum reference_action actions[] = {
        [AST_REFERENCE_RESTRICT] = REFERENCE_RESTRICT,
        [AST_REFERENCE_CASCADE] = REFERENCE_CASCADE,
        [AST_REFERENCE_SET_NULL] = REFERENCE_SET_NULL,
        [AST_REFERENCE_NO_ACTION] = REFERENCE_NO_ACTION,
    };
    if (ast == AST_REFERENCE_SET_DEFAULT)
        return error_set(err, ERR_CANNOT_ADD_FOREIGN_KEY,
                         "Cannot add foreign key constraint: SET DEFAULT is not supported");
    *action = actions[ast];
    return 0;
}

static bool checks_foreign_keys(const struct definition *definition)
{
    return context_number(definition->context, VAR_FOREIGN_KEY_CHECKS);
}

static int define_foreign_key(struct definition *definition, const struct ast_constraint *ast, struct error *err)
{
    const struct table *table = definition->table;
    if (table->owner != 0)
        return error_set(err, ERR_CANNOT_ADD_FOREIGN_KEY, "Cannot add foreign key constraint to a temporary table");
    if (definition->statement->selection != NULL)
        return refuse_unsupported("foreign key in CREATE TABLE ... SELECT; add it afterwards", err);
    struct index index = {.name = ast->name != NULL ? ast->name : ast->index_name, .is_implicit = true};
    if (find_key_columns(definition, ast->parts, &index, err) < 0)
        return -1;
    size_t *columns = ARENA_ARRAY(definition->arena, size_t, index.part_count);
    for (size_t i = 0; i < index.part_count; i++)
        columns[i] = index.parts[i].column;
    struct foreign_key key = {
        .name = ast->name != NULL ? ast->name : next_constraint_name(table, FOREIGN_KEY_INFIX, definition->arena),
        .state = definition->original != NULL && checks_foreign_keys(definition) ? STATE_WRITE_ONLY : STATE_PUBLIC,
        .column_count = index.part_count,
        .columns = columns,
        .parent_columns = ast->reference.columns.items,
    };
    if (ast->reference.columns.len != key.column_count)
        return error_set(err, ERR_WRONG_FK_DEF,
                         "Incorrect foreign key definition for '%s': Key reference and table reference don't match",
                         ast->name != NULL ? ast->name : "foreign key without name");
    struct ast_table_name parent = ast->reference.table;
    if (parent.database == NULL)
        parent.database = table->database;
    if (require_free_constraint_name(definition, key.name, false, err) < 0)
        return excuse_if(ast->if_not_exists && err->code == ERR_DUP_FOREIGN_KEY_NAME, definition->context, err);
    if (qualify(definition->context, parent, &key.parent, err) < 0 || check_name(parent.name, NAME_OF_TABLE, err) < 0 ||
        check_name(parent.database, NAME_OF_DATABASE, err) < 0 ||
        action_of(ast->reference.on_delete, &key.on_delete, err) < 0 ||
        action_of(ast->reference.on_update, &key.on_update, err) < 0)
        return -1;
    if (checks_foreign_keys(definition) && !foreign_key_refers_to(&key, table) &&
        schema_find_table(definition->context->schema, key.parent.database, key.parent.name) == NULL)
        return error_set(err, ERR_FOREIGN_KEY_NO_PARENT, "Failed to open the referenced table '%s'", key.parent.name);
    VEC_PUSH(definition->arena, &definition->shape.foreign_keys, key);
    shape_sync(&definition->shape);
    return table_index_led_by(table, columns, key.column_count) != NULL ? 0 : add_index(definition, index, err);
}

int define_constraint(struct definition *definition, const struct ast_constraint *ast, const char *column,
                      struct error *err)
{
    if (ast->kind == AST_CONSTRAINT_CHECK)
        return define_check(definition, ast, column, err);
    if (ast->kind == AST_CONSTRAINT_FOREIGN_KEY)
        return define_foreign_key(definition, ast, err);
    return define_index(definition, ast, err);
}

static bool leads(const struct index *index, const struct index *other)
{
    for (size_t i = 0; i < index->part_count; i++) {
        if (i == other->part_count || other->parts[i].column != index->parts[i].column ||
            other->parts[i].prefix_chars > 0)
            return false;
    }
    return true;
}

void drop_superseded_indexes(struct definition *definition)
{
    struct shape *shape = &definition->shape;
    for (size_t i = shape->indexes.len; i-- > 0;) {
        bool is_superseded = false;
        for (size_t k = 0; shape->indexes.items[i].is_implicit && k < shape->indexes.len; k++)
            is_superseded |= k != i && leads(&shape->indexes.items[i], &shape->indexes.items[k]);
        if (is_superseded)
            VEC_REMOVE_AT(&shape->indexes, i);
    }
    shape_sync(shape);
}

/* Both columns must give equal values the same key. */
static bool types_match(const struct type *a, const struct type *b)
{
    if (type_is_string(a) && type_is_string(b))
        return a->collation == b->collation && a->id != TYPE_TEXT && b->id != TYPE_TEXT;
    if (type_is_integer(a))
        return a->id == b->id && a->is_unsigned == b->is_unsigned;
    return type_equal(a, b);
}

static int refuse_partitioned(struct error *err)
{
    return error_set(err, ERR_FOREIGN_KEY_ON_PARTITIONED,
                     "Foreign keys are not yet supported in conjunction with partitioning");
}

static int refuse_needed_index(const struct index *index, struct error *err)
{
    return error_set(err, ERR_INDEX_NEEDED_BY_FOREIGN_KEY, "Cannot drop index '%s': needed in a foreign key constraint",
                     index->name);
}

static int check_pair(const struct table *child, const struct foreign_key *key, const struct table *parent,
                      struct error *err)
{
    if (parent->kind != TABLE_STORED)
        return error_set(err, ERR_FOREIGN_KEY_NO_PARENT, "Failed to open the referenced table '%s'", parent->name);
    if (parent->partitioning.method != PARTITION_NONE)
        return refuse_partitioned(err);
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *own = &child->columns[key->columns[i]];
        const struct column *referenced = table_find_column(parent, key->parent_columns[i]);
        if (referenced == NULL)
            return error_set(err, ERR_FOREIGN_KEY_NO_PARENT_COLUMN,
                             "Failed to add the foreign key constraint. Missing column '%s' for constraint '%s' in the "
                             "referenced table '%s'",
                             key->parent_columns[i], key->name, parent->name);
        if (!types_match(&own->type, &referenced->type))
            return error_set(err, ERR_FOREIGN_KEY_TYPES_DIFFER,
                             "Referencing column '%s' and referenced column '%s' in foreign key constraint '%s' are "
                             "incompatible.",
                             own->name, referenced->name, key->name);
    }
    if (reference_resolve(child, key, parent).parent_index != NULL)
        return 0;
    return error_set(
        err, ERR_FOREIGN_KEY_NO_UNIQUE_PARENT_INDEX,
        "Failed to add the foreign key constraint. Missing unique key for constraint '%s' in the referenced table '%s'",
        key->name, parent->name);
}

static int check_own_columns(const struct definition *definition, const struct foreign_key *key, struct error *err)
{
    const struct table *table = definition->table;
    bool sets_null = key->on_delete == REFERENCE_SET_NULL || key->on_update == REFERENCE_SET_NULL;
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = &table->columns[key->columns[i]];
        if (sets_null && !column->type.is_nullable)
            return error_set(err, ERR_SET_NULL_ON_NOT_NULL,
                             "Column '%s' cannot be NOT NULL: needed in a foreign key constraint '%s' SET NULL",
                             column->name, key->name);
        if (column->generation_expression != NULL && (sets_null || key->on_update == REFERENCE_CASCADE))
            return error_set(err, ERR_UNSUPPORTED_FOR_GENERATED_COLUMN,
                             "'A foreign key that changes the column' is not supported for generated columns.");
    }
    if (table->partitioning.method != PARTITION_NONE)
        return refuse_partitioned(err);
    if (table_index_led_by(table, key->columns, key->column_count) != NULL)
        return 0;
    const struct table *original = definition->original;
    for (size_t i = 0; original != NULL && i < original->index_count; i++) {
        const struct index *index = &original->indexes[i];
        if (original->columns[index->parts[0].column].id == table->columns[key->columns[0]].id)
            return refuse_needed_index(index, err);
    }
    return error_set(err, ERR_CANNOT_ADD_FOREIGN_KEY,
                     "Cannot add foreign key constraint '%s': its columns lead no index", key->name);
}

/* While a key is being proven, writers enforce it through the parent as it was before this statement. */
static int check_as_child(struct definition *definition, const struct foreign_key *key, struct error *err)
{
    const struct table *table = definition->table;
    const struct table *parent = table;
    if (!foreign_key_refers_to(key, table))
        parent = schema_find_table(definition->context->schema, key->parent.database, key->parent.name);
    if (check_own_columns(definition, key, err) < 0)
        return -1;
    if (parent == NULL)
        return 0;
    if (parent != table && require_idle(definition->context->schema, parent, definition->arena, err) < 0)
        return -1;
    if (check_pair(table, key, parent, err) < 0)
        return -1;
    if (parent == table && key->state != STATE_PUBLIC &&
        (!foreign_key_refers_to(key, definition->original) ||
         reference_resolve(table, key, definition->original).parent_index == NULL))
        return refuse_unsupported("foreign key to a key that the same statement makes or renames", err);
    return 0;
}

static int check_as_parent(struct definition *definition, const struct table *child, struct foreign_key key,
                           struct error *err)
{
    const struct table *original = definition->original;
    if (original == NULL)
        return check_pair(child, &key, definition->table, err);
    const struct index *earlier = reference_resolve(child, &key, original).parent_index;
    if (earlier == NULL)
        return 0;
    follow_parent_names(&key, original, definition->table, definition->arena);
    if (check_pair(child, &key, definition->table, err) == 0)
        return 0;
    return err->code == ERR_FOREIGN_KEY_NO_UNIQUE_PARENT_INDEX ? refuse_needed_index(earlier, err) : -1;
}

int check_constraints(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    for (size_t i = 0; i < table->check_count; i++) {
        if (check_check(definition, &table->checks[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        if (check_as_child(definition, &table->foreign_keys[i], err) < 0)
            return -1;
    }
    const struct table *known_as = definition->original != NULL ? definition->original : table;
    struct table_list children = schema_child_tables(definition->context->schema, known_as, definition->arena);
    for (size_t c = 0; c < children.len; c++) {
        const struct table *child = children.items[c];
        for (size_t i = 0; child->id != table->id && i < child->foreign_key_count; i++) {
            if (foreign_key_refers_to(&child->foreign_keys[i], known_as) &&
                check_as_parent(definition, child, child->foreign_keys[i], err) < 0)
                return -1;
        }
    }
    return 0;
}
