/* ALTER TABLE, CREATE INDEX and DROP INDEX. All the changes of a statement make one target, and so succeed or fail
 * together. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/phase.h"
#include "sqlnode/ddl/relatives.h"

int refuse_drop(const char *name, struct error *err)
{
    return error_set(err, ERR_CANT_DROP_FIELD_OR_KEY, "Can't DROP '%s'; check that column/key exists", name);
}

static struct index *find_index(struct definition *definition, const char *name)
{
    return (struct index *)table_find_index(definition->table, name);
}

static struct check_constraint *find_check(struct definition *definition, const char *name, struct error *err)
{
    for (size_t i = 0; i < definition->shape.checks.len; i++) {
        if (name_equal(definition->shape.checks.items[i].name, name))
            return &definition->shape.checks.items[i];
    }
    error_format(err, ERR_CHECK_NOT_FOUND, "Check constraint '%s' is not found in the table.", name);
    return NULL;
}

/* These three fail with nothing changed if there is no such thing. */

static int drop_index(struct definition *definition, const char *name, struct error *err)
{
    const struct index *index = find_index(definition, name);
    if (index == NULL)
        return refuse_drop(name, err);
    if (index->is_clustered)
        return refuse_unsupported("drop primary key when the table is using clustered index", err);
    VEC_REMOVE_AT(&definition->shape.indexes, (size_t)(index - definition->table->indexes));
    drop_unused_expression_parts(definition);
    return 0;
}

static int drop_check(struct definition *definition, const char *name, struct error *err)
{
    const struct check_constraint *check = find_check(definition, name, err);
    if (check == NULL)
        return -1;
    VEC_REMOVE_AT(&definition->shape.checks, (size_t)(check - definition->table->checks));
    return 0;
}

static int drop_foreign_key(struct definition *definition, const char *name, struct error *err)
{
    for (size_t i = 0; i < definition->shape.foreign_keys.len; i++) {
        if (name_equal(definition->shape.foreign_keys.items[i].name, name)) {
            VEC_REMOVE_AT(&definition->shape.foreign_keys, i);
            return 0;
        }
    }
    return refuse_drop(name, err);
}

static int drop_constraint(struct definition *definition, const char *name, struct error *err)
{
    if (drop_check(definition, name, err) == 0 || drop_foreign_key(definition, name, err) == 0)
        return 0;
    const struct index *index = find_index(definition, name);
    if (index != NULL && index->is_unique)
        return drop_index(definition, name, err);
    return error_set(err, ERR_CONSTRAINT_NOT_FOUND, "Constraint '%s' does not exist.", name);
}

static int alter_index(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    struct index *index = find_index(definition, change->name);
    if (index == NULL)
        return error_set(err, ERR_KEY_DOES_NOT_EXIST, "Key '%s' doesn't exist in table '%s'", change->name,
                         definition->table->name);
    if (change->kind == AST_ALTER_RENAME_INDEX) {
        const struct index *holder = find_index(definition, change->new_name);
        if (check_name(index->name, NAME_OF_INDEX, err) < 0 || check_name(change->new_name, NAME_OF_INDEX, err) < 0)
            return -1;
        if (holder != NULL && holder != index)
            return error_set(err, ERR_DUP_KEY_NAME, "Duplicate key name '%s'", change->new_name);
        index->name = change->new_name;
        index->is_implicit = false;
        return 0;
    }
    /* Other shards mean other keys, so a new index is built and takes the old one's place. */
    unsigned shard_bits = index->shard_bits;
    if (apply_index_options(index, change->options, err) < 0)
        return -1;
    if (index->shard_bits != shard_bits && !index->is_clustered)
        index->id = ++definition->table->last_index_id;
    return 0;
}

static int apply_change(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    switch (change->kind) {
    case AST_ALTER_ADD_COLUMN:
    case AST_ALTER_CHANGE_COLUMN:
    case AST_ALTER_DROP_COLUMN:
    case AST_ALTER_RENAME_COLUMN:
    case AST_ALTER_COLUMN_DEFAULT:
    case AST_ALTER_COLUMN_VISIBLE:
    case AST_ALTER_COLUMN_RANDOM:
        return alter_column(definition, change, err);
    case AST_ALTER_ADD_CONSTRAINT:
        return define_constraint(definition, change->constraint, NULL, err);
    case AST_ALTER_DROP_INDEX:
        return drop_index(definition, change->name, err);
    case AST_ALTER_DROP_FOREIGN_KEY:
        return drop_foreign_key(definition, change->name, err);
    case AST_ALTER_DROP_CHECK:
        return drop_check(definition, change->name, err);
    case AST_ALTER_DROP_CONSTRAINT:
        return drop_constraint(definition, change->name, err);
    case AST_ALTER_RENAME_INDEX:
    case AST_ALTER_INDEX_OPTIONS:
        return alter_index(definition, change, err);
    case AST_ALTER_CHECK_ENFORCED: {
        struct check_constraint *check = find_check(definition, change->name, err);
        if (check != NULL)
            check->is_enforced = change->is_on;
        return check != NULL ? 0 : -1;
    }
    case AST_ALTER_RENAME_TABLE:
        return rename_definition(definition, change->table, err);
    case AST_ALTER_OPTIONS:
        return apply_table_options(definition, change->options, err);
    case AST_ALTER_CONVERT_CHARSET:
        return convert_charset(definition, err);
    /* As in InnoDB, keys cannot be disabled. Every change is online, and there is no table file to rebuild. */
    case AST_ALTER_KEYS:
    case AST_ALTER_ALGORITHM:
    case AST_ALTER_LOCK:
    case AST_ALTER_FORCE:
        return 0;
    default:
        return refuse_unsupported("partition change together with other changes", err);
    }
}

/* As in MySQL, the order in which changes are written matters only within each of these stages. */
enum stage { STAGE_DROP_CONSTRAINTS, STAGE_DROP_COLUMNS, STAGE_COLUMNS, STAGE_KEYS, STAGE_FOREIGN_KEYS, STAGE_TABLE };

static enum stage stage_of(const struct ast_alter *change)
{
    switch (change->kind) {
    case AST_ALTER_DROP_INDEX:
    case AST_ALTER_DROP_FOREIGN_KEY:
    case AST_ALTER_DROP_CHECK:
    case AST_ALTER_DROP_CONSTRAINT:
        return STAGE_DROP_CONSTRAINTS;
    case AST_ALTER_DROP_COLUMN:
        return STAGE_DROP_COLUMNS;
    case AST_ALTER_ADD_CONSTRAINT:
        return change->constraint->kind == AST_CONSTRAINT_FOREIGN_KEY ? STAGE_FOREIGN_KEYS : STAGE_KEYS;
    case AST_ALTER_RENAME_TABLE:
    case AST_ALTER_OPTIONS:
        return STAGE_TABLE;
    default:
        return STAGE_COLUMNS;
    }
}

static bool is_about_existence(enum error_code code)
{
    return code == ERR_CANT_DROP_FIELD_OR_KEY || code == ERR_DUP_FIELD_NAME || code == ERR_BAD_FIELD ||
           code == ERR_CHECK_NOT_FOUND || code == ERR_CONSTRAINT_NOT_FOUND || code == ERR_DUP_KEY_NAME;
}

static int apply_changes(struct definition *definition, struct ast_alters changes, struct error *err)
{
    struct table *table = definition->table;
    /* A temporary table outlives its database. */
    const struct database *database = schema_find_database(definition->context->schema, table->database);
    const struct collation *inherited = database != NULL ? database->collation : table->collation;
    for (size_t i = 0; i < changes.len; i++) {
        enum ast_alter_kind kind = changes.items[i]->kind;
        if ((kind == AST_ALTER_OPTIONS || kind == AST_ALTER_CONVERT_CHARSET) &&
            collation_of_options(changes.items[i]->options, inherited, &table->collation, err) < 0)
            return -1;
    }
    for (enum stage stage = 0; stage <= STAGE_TABLE; stage++) {
        for (size_t i = 0; i < changes.len; i++) {
            const struct ast_alter *change = changes.items[i];
            if (stage_of(change) == stage && apply_change(definition, change, err) < 0 &&
                excuse_if(change->is_conditional && is_about_existence(err->code), definition->context, err) < 0)
                return -1;
            shape_sync(&definition->shape);
        }
    }
    return 0;
}

static bool is_hint(const struct ast_alter *change)
{
    return change->kind == AST_ALTER_ALGORITHM || change->kind == AST_ALTER_LOCK || change->kind == AST_ALTER_KEYS;
}

static const char *job_type_of(const struct ast_alter *change)
{
    static const char *const types[] = {
        [AST_ALTER_ADD_COLUMN] = "add column",
        [AST_ALTER_CHANGE_COLUMN] = "modify column",
        [AST_ALTER_DROP_COLUMN] = "drop column",
        [AST_ALTER_RENAME_COLUMN] = "modify column",
        [AST_ALTER_COLUMN_DEFAULT] = "set default value",
        [AST_ALTER_COLUMN_RANDOM] = "modify column",
        [AST_ALTER_DROP_INDEX] = "drop index",
        [AST_ALTER_DROP_FOREIGN_KEY] = "drop foreign key",
        [AST_ALTER_RENAME_INDEX] = "rename index",
        [AST_ALTER_INDEX_OPTIONS] = "alter index",
        [AST_ALTER_RENAME_TABLE] = "rename table",
        [AST_ALTER_ADD_PARTITION] = "add partition",
        [AST_ALTER_DROP_PARTITION] = "drop partition",
        [AST_ALTER_TRUNCATE_PARTITION] = "truncate partition",
        [AST_ALTER_COALESCE_PARTITION] = "alter table reorganize partition",
        [AST_ALTER_REORGANIZE_PARTITION] = "alter table reorganize partition",
        [AST_ALTER_EXCHANGE_PARTITION] = "exchange partition",
        [AST_ALTER_REMOVE_PARTITIONING] = "alter table remove partitioning",
        [AST_ALTER_PARTITION_BY] = "alter table partition by",
    };
    static const char *const constraint_types[] = {
        [AST_CONSTRAINT_PRIMARY_KEY] = "add primary key",
        [AST_CONSTRAINT_UNIQUE] = "add index",
        [AST_CONSTRAINT_INDEX] = "add index",
        [AST_CONSTRAINT_FOREIGN_KEY] = "add foreign key",
        [AST_CONSTRAINT_CHECK] = "add check constraint",
    };
    if (change->kind == AST_ALTER_ADD_CONSTRAINT)
        return constraint_types[change->constraint->kind];
    return types[change->kind] != NULL ? types[change->kind] : "alter table";
}

static bool must_be_instant(struct ast_alters changes)
{
    for (size_t i = 0; i < changes.len; i++) {
        if (changes.items[i]->kind == AST_ALTER_ALGORITHM && name_equal(changes.items[i]->name, "INSTANT"))
            return true;
    }
    return false;
}

int put_altered_table(struct definition *definition, struct error *err)
{
    struct ddl_statement *statement = definition->statement;
    if (must_be_instant(statement->ast->alter_table.changes) &&
        phases_read_rows(definition->original, definition->table, definition->arena))
        return error_set(err, ERR_ALTER_ALGORITHM_REFUSED,
                         "ALGORITHM=INSTANT is not supported for this operation. Try ALGORITHM=COPY/INPLACE.");
    if (phases_are_needed(definition->original, definition->table, definition->arena))
        return phase_start(&statement->revision, definition->original, definition->table, err);
    return put_table_and_follow(statement->edit, definition->table, err);
}

int plan_alter_table(struct ddl_statement *statement, struct error *err)
{
    const struct ast_alter_table *ast = &statement->ast->alter_table;
    const struct table *table = require_stored_table(statement->context, ast->table, err);
    if (table == NULL || require_idle(statement->context->schema, table, statement->arena, err) < 0)
        return -1;
    const struct ast_alter *only = NULL;
    size_t count = 0;
    for (size_t i = 0; i < ast->changes.len; i++) {
        if (!is_hint(ast->changes.items[i]) && count++ == 0)
            only = ast->changes.items[i];
    }
    if (count == 0)
        return 0;
    name_job(statement, table);
    statement->revision.job->type = (char *)(count == 1 ? job_type_of(only) : "alter table multi-schema change");

    struct definition definition;
    definition_init(&definition, statement, table, false);
    if (count == 1 && only->kind >= AST_ALTER_ADD_PARTITION)
        return alter_partitions(&definition, only, err);
    if (apply_changes(&definition, ast->changes, err) < 0 || definition_finish(&definition, err) < 0 ||
        finish_column_changes(&definition, err) < 0)
        return -1;
    return put_altered_table(&definition, err);
}
