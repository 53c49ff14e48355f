/* Primary keys and indexes. */
#include "sqlnode/ddl/definition.h"

#define INDEX_COMMENT_CHARS_MAX 1024

enum { CLUSTERING_OFF, CLUSTERING_ON, CLUSTERING_INT_ONLY };

int apply_index_options(struct index *index, struct ast_options options, struct error *err)
{
    for (const struct ast_option *option = options.items; option != options.items + options.len; option++) {
        switch (option->kind) {
        case AST_OPTION_COMMENT:
            index->comment = option->text;
            break;
        case AST_OPTION_VISIBLE:
            index->is_invisible = !option->number;
            break;
        case AST_OPTION_CLUSTERED:
            if (!index->is_primary)
                return refuse_unsupported("CLUSTERED or NONCLUSTERED on anything but a primary key", err);
            index->is_clustered = option->number;
            break;
        case AST_OPTION_SHARD_BITS:
            if (option->number > SHARD_BITS_MAX)
                return refuse_unsupported("SHARD_BITS above 15", err);
            index->shard_bits = (uint8_t)option->number;
            break;
        case AST_OPTION_GLOBAL:
            if (option->number)
                return refuse_unsupported("GLOBAL index", err);
            break;
        case AST_OPTION_INDEX_TYPE: /* as in InnoDB, every index is ordered */
        case AST_OPTION_STORAGE_TUNING:
            break;
        default:
            return refuse_unsupported("index option", err);
        }
    }
    return 0;
}

static const char *unused_index_name(const struct definition *definition, const char *column)
{
    const char *name = column;
    struct slice stem = charset_prefix(&charsets[CHARSET_UTF8MB4], slice_of_string(column), NAME_CHARS_MAX - 3);
    for (unsigned n = 2; name_equal(name, PRIMARY_KEY_NAME) || table_find_index(definition->table, name) != NULL; n++)
        name = arena_printf(definition->arena, "%.*s_%u", SLICE_PRINTF(stem), n);
    return name;
}

int add_index(struct definition *definition, struct index index, struct error *err)
{
    struct table *table = definition->table;
    const struct column *first = &table->columns[index.parts[0].column];
    if (index.name == NULL)
        index.name =
            unused_index_name(definition, first->visibility == COLUMN_INDEX_PART ? "functional_index" : first->name);
    if (!index.is_primary && check_name(index.name, NAME_OF_INDEX, err) < 0)
        return -1;
    if (table_find_index(table, index.name) != NULL)
        return error_set(err, ERR_DUP_KEY_NAME, "Duplicate key name '%s'", index.name);
    if (table->index_count == TABLE_INDEXES_MAX)
        return error_set(err, ERR_TOO_MANY_KEYS, "Too many keys specified; max %d keys allowed", TABLE_INDEXES_MAX);
    index.id = index.is_clustered ? 0 : ++table->last_index_id;
    VEC_PUSH(definition->arena, &definition->shape.indexes, index);
    shape_sync(&definition->shape);
    return 0;
}

int find_key_columns(struct definition *definition, struct ast_key_parts ast, struct index *index, struct error *err)
{
    const struct table *table = definition->table;
    if (ast.len > INDEX_PARTS_MAX)
        return error_set(err, ERR_TOO_MANY_KEY_PARTS, "Too many key parts specified; max %d parts allowed",
                         INDEX_PARTS_MAX);
    struct index_part *parts = ARENA_ARRAY(definition->arena, struct index_part, ast.len);
    index->parts = parts;
    for (index->part_count = 0; index->part_count < ast.len; index->part_count++) {
        const struct ast_key_part *part = &ast.items[index->part_count];
        parts[index->part_count].is_descending = part->is_descending;
        if (part->column == NULL) {
            if (index->is_primary)
                return error_set(err, ERR_EXPRESSION_PRIMARY_KEY, "The primary key cannot be a functional index");
            if (index->is_implicit)
                return refuse_unsupported("foreign key on an expression", err);
            if (add_expression_part(definition, part->expr, &parts[index->part_count].column, err) < 0)
                return -1;
            continue;
        }
        const struct column *column = table_find_column(table, part->column);
        if (column == NULL || column->id == ROW_ID_COLUMN_ID)
            return error_set(err, ERR_KEY_COLUMN_MISSING, "Key column '%s' doesn't exist in table", part->column);
        if (index_has_column(index, column_position(table, column)))
            return error_set(err, ERR_DUP_FIELD_NAME, "Duplicate column name '%s'", part->column);
        const struct type *type = &column->type;
        if (part->prefix_length > 0 &&
            (!type_is_string(type) || (type->id != TYPE_TEXT && part->prefix_length > type->length)))
            return error_set(
                err, ERR_WRONG_SUB_KEY,
                "Incorrect prefix key; the used key part isn't a string, the used length is longer than the "
                "key part, or the storage engine doesn't support unique prefix keys");
        bool is_whole = type->id != TYPE_TEXT && part->prefix_length == type->length;
        parts[index->part_count] = (struct index_part){column_position(table, column),
                                                       is_whole ? 0 : part->prefix_length, part->is_descending};
    }
    return 0;
}

static bool clusters_by_default(const struct definition *definition, const struct index *key)
{
    uint64_t setting = context_number(definition->context, VAR_TIDB_ENABLE_CLUSTERED_INDEX);
    bool is_integer = key->part_count == 1 && type_is_integer(&definition->table->columns[key->parts[0].column].type);
    return definition->original == NULL && (setting == CLUSTERING_ON || (setting == CLUSTERING_INT_ONLY && is_integer));
}

int define_index(struct definition *definition, const struct ast_constraint *ast, struct error *err)
{
    struct index index = {
        .name = ast->index_name != NULL ? ast->index_name : ast->name,
        .is_primary = ast->kind == AST_CONSTRAINT_PRIMARY_KEY,
        .is_unique = ast->kind != AST_CONSTRAINT_INDEX,
    };
    if (find_key_columns(definition, ast->parts, &index, err) < 0)
        return -1;
    if (index.is_primary) {
        index.name = PRIMARY_KEY_NAME;
        index.is_clustered = clusters_by_default(definition, &index);
    }
    if (apply_index_options(&index, ast->options, err) < 0)
        return -1;
    if (index.is_clustered && definition->original != NULL)
        return refuse_unsupported("ADD PRIMARY KEY ... CLUSTERED", err);
    if (index.is_primary && table_primary_key(definition->table) != NULL)
        return error_set(err, ERR_MULTIPLE_PRI_KEY, "Multiple primary key defined");
    if (add_index(definition, index, err) == 0)
        return 0;
    return excuse_if(ast->if_not_exists && err->code == ERR_DUP_KEY_NAME, definition->context, err);
}

int check_key_size(const struct table *table, const struct index *index, struct error *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < index->part_count; i++) {
        const struct column *column = &table->columns[index->parts[i].column];
        const struct type *type = &column->type;
        uint32_t prefix_chars = index->parts[i].prefix_chars;
        if (type->id == TYPE_JSON)
            return error_set(err, ERR_JSON_USED_AS_KEY,
                             "JSON column '%s' supports indexing only via generated columns on a specified JSON path.",
                             column->name);
        if (type->id == TYPE_TEXT && prefix_chars == 0)
            return error_set(err, ERR_BLOB_KEY_WITHOUT_LENGTH,
                             "BLOB/TEXT column '%s' used in key specification without a key length", column->name);
        if (type_is_string(type))
            bytes += (uint64_t)(prefix_chars > 0 ? prefix_chars : type->length) *
                     type->collation->charset->character_bytes_max;
        else
            bytes += type_storage_bytes(type);
    }
    if (bytes > INDEX_KEY_BYTES_MAX)
        return error_set(err, ERR_TOO_LONG_KEY, "Specified key was too long; max key length is %d bytes",
                         INDEX_KEY_BYTES_MAX);
    return 0;
}

static int check_primary_key(struct definition *definition, const struct index *key, struct error *err)
{
    if (key->is_invisible)
        return error_set(err, ERR_INVISIBLE_PRIMARY_KEY, "A primary key index cannot be invisible");
    if (key->is_clustered && key->shard_bits > 0)
        return refuse_unsupported("SHARD_BITS on a clustered primary key; use AUTO_RANDOM or NONCLUSTERED", err);
    for (size_t i = 0; i < key->part_count; i++) {
        struct column *column = &definition->shape.columns.items[key->parts[i].column];
        if (column->generation_expression != NULL && !column->is_declared_stored)
            return error_set(err, ERR_UNSUPPORTED_FOR_GENERATED_COLUMN,
                             "'Defining a virtual generated column as primary key' is not supported for generated "
                             "columns.");
        for (size_t k = 0; k < definition->declared_null.len; k++) {
            if (definition->declared_null.items[k] == column->id)
                return error_set(err, ERR_PRIMARY_CANT_HAVE_NULL,
                                 "All parts of a PRIMARY KEY must be NOT NULL; if you need NULL in a key, use UNIQUE "
                                 "instead");
        }
        column->type.is_nullable = false;
    }
    return 0;
}

static unsigned rank_of(const struct table *table, const struct index *index)
{
    if (index->is_primary || !index->is_unique)
        return index->is_primary ? 0 : 3;
    for (size_t i = 0; i < index->part_count; i++) {
        if (table->columns[index->parts[i].column].type.is_nullable)
            return 2;
    }
    return 1;
}

int check_indexes(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    struct index *indexes = definition->shape.indexes.items;
    for (size_t i = 0; i < table->index_count; i++) {
        const struct index *index = &indexes[i];
        if (check_key_size(table, index, err) < 0 ||
            (index->is_primary && check_primary_key(definition, index, err) < 0) ||
            check_comment(index->comment, INDEX_COMMENT_CHARS_MAX, ERR_INDEX_COMMENT_TOO_LONG, "index", index->name,
                          err) < 0)
            return -1;
    }
    for (size_t i = 1; i < table->index_count; i++) {
        struct index moved = indexes[i];
        size_t at = i;
        for (; at > 0 && rank_of(table, &indexes[at - 1]) > rank_of(table, &moved); at--)
            indexes[at] = indexes[at - 1];
        indexes[at] = moved;
    }
    shape_sync(&definition->shape);
    return 0;
}
