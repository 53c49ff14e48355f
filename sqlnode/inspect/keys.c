/* Indexes and constraints. */
#include "sqlnode/catalog/format.h"
#include "sqlnode/inspect/system_table.h"
#include "sqlnode/plan/statistics.h"

static const struct column statistics_columns[] = {
    NAME_COLUMN("TABLE_CATALOG"),    NAME_COLUMN("TABLE_SCHEMA"),
    NAME_COLUMN("TABLE_NAME"),       SIGNED_COLUMN("NON_UNIQUE"),
    NAME_COLUMN("INDEX_SCHEMA"),     NAME_COLUMN("INDEX_NAME"),
    UNSIGNED_COLUMN("SEQ_IN_INDEX"), NAME_COLUMN("COLUMN_NAME"),
    NAME_COLUMN("COLLATION"),        SIGNED_COLUMN("CARDINALITY"),
    SIGNED_COLUMN("SUB_PART"),       NAME_COLUMN("PACKED"),
    NAME_COLUMN("NULLABLE"),         NAME_COLUMN("INDEX_TYPE"),
    NAME_COLUMN("COMMENT"),          VARCHAR_COLUMN("INDEX_COMMENT", 2048),
    NAME_COLUMN("IS_VISIBLE"),       TEXT_COLUMN("EXPRESSION"),
    NAME_COLUMN("CLUSTERED"),
};

/* Of the index's first `count` parts, taking them as independent. */
static uint64_t cardinality(const struct table *table, const struct index *index, size_t count,
                            const struct table_statistics *statistics)
{
    if (statistics == NULL)
        return 0;
    double distinct = index->is_unique && count == index->part_count ? statistics->row_count : 1;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < statistics->column_count; k++) {
            const struct column_statistics *column = &statistics->columns[k];
            if (column->column_id == table->columns[index->parts[i].column].id)
                distinct *= MAX(column->distinct_count + (column->null_share > 0), 1);
        }
    }
    return (uint64_t)MIN(distinct, statistics->row_count);
}

static int describe_index(struct inquiry *inquiry, const struct table *table, const struct index *index,
                          const struct table_statistics *statistics)
{
    for (size_t i = 0; i < index->part_count; i++) {
        const struct index_part *part = &index->parts[i];
        const struct column *column = &table->columns[part->column];
        bool is_expression = column->visibility == COLUMN_INDEX_PART;
        if (INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(table->name),
                         value_of_uint(!index->is_unique), text_value(table->database), text_value(index->name),
                         value_of_uint(i + 1), text_value(is_expression ? NULL : column->name),
                         text_value(part->is_descending ? "D" : "A"),
                         value_of_uint(cardinality(table, index, i + 1, statistics)),
                         number_if(part->prefix_chars > 0, part->prefix_chars), VALUE_OF_NULL,
                         text_value(column->type.is_nullable ? "YES" : ""), text_value("BTREE"), text_value(""),
                         text_or_empty(index->comment), yes_or_no(!index->is_invisible),
                         text_value(is_expression ? column->generation_expression : NULL),
                         yes_or_no(index->is_clustered)) < 0)
            return -1;
    }
    return 0;
}

static int describe_statistics(struct inquiry *inquiry, const struct table *table)
{
    const struct table_statistics *statistics = NULL;
    if (table->index_count > 0 && inquiry_wants(inquiry, "CARDINALITY") &&
        statistics_read(inquiry->context, table, &inquiry->arena, &statistics, inquiry->err) < 0)
        return -1;
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].state == STATE_PUBLIC &&
            describe_index(inquiry, table, &table->indexes[i], statistics) < 0)
            return -1;
    }
    return 0;
}

static bool is_constraint(const struct index *index)
{
    return index->is_unique && index->state == STATE_PUBLIC;
}

static const struct column table_constraints_columns[] = {
    NAME_COLUMN("CONSTRAINT_CATALOG"), NAME_COLUMN("CONSTRAINT_SCHEMA"), NAME_COLUMN("CONSTRAINT_NAME"),
    NAME_COLUMN("TABLE_SCHEMA"),       NAME_COLUMN("TABLE_NAME"),        NAME_COLUMN("CONSTRAINT_TYPE"),
    NAME_COLUMN("ENFORCED"),
};

static int emit_constraint(struct inquiry *inquiry, const struct table *table, const char *name, const char *kind,
                           bool is_enforced)
{
    return INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(name),
                        text_value(table->database), text_value(table->name), text_value(kind), yes_or_no(is_enforced));
}

static int describe_constraints(struct inquiry *inquiry, const struct table *table)
{
    for (size_t i = 0; i < table->index_count; i++) {
        const struct index *index = &table->indexes[i];
        if (is_constraint(index) &&
            emit_constraint(inquiry, table, index->name, index->is_primary ? "PRIMARY KEY" : "UNIQUE", true) < 0)
            return -1;
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        if (key->state == STATE_PUBLIC && emit_constraint(inquiry, table, key->name, "FOREIGN KEY", true) < 0)
            return -1;
    }
    for (size_t i = 0; i < table->check_count; i++) {
        const struct check_constraint *check = &table->checks[i];
        if (check->state == STATE_PUBLIC &&
            emit_constraint(inquiry, table, check->name, "CHECK", check->is_enforced) < 0)
            return -1;
    }
    return 0;
}

static const struct column key_column_usage_columns[] = {
    NAME_COLUMN("CONSTRAINT_CATALOG"),
    NAME_COLUMN("CONSTRAINT_SCHEMA"),
    NAME_COLUMN("CONSTRAINT_NAME"),
    NAME_COLUMN("TABLE_CATALOG"),
    NAME_COLUMN("TABLE_SCHEMA"),
    NAME_COLUMN("TABLE_NAME"),
    NAME_COLUMN("COLUMN_NAME"),
    UNSIGNED_COLUMN("ORDINAL_POSITION"),
    UNSIGNED_COLUMN("POSITION_IN_UNIQUE_CONSTRAINT"),
    NAME_COLUMN("REFERENCED_TABLE_SCHEMA"),
    NAME_COLUMN("REFERENCED_TABLE_NAME"),
    NAME_COLUMN("REFERENCED_COLUMN_NAME"),
};

/* `key` is NULL for a part of a unique index. */
static int emit_key_column(struct inquiry *inquiry, const struct table *table, const char *name, size_t part,
                           size_t column, const struct foreign_key *key)
{
    if (table->columns[column].visibility == COLUMN_INDEX_PART)
        return 0;
    return INQUIRY_EMIT(
        inquiry, CATALOG_NAME, text_value(table->database), text_value(name), CATALOG_NAME, text_value(table->database),
        text_value(table->name), text_value(table->columns[column].name), value_of_uint(part + 1),
        number_if(key != NULL, part + 1), text_value(key != NULL ? key->parent.database : NULL),
        text_value(key != NULL ? key->parent.name : NULL), text_value(key != NULL ? key->parent_columns[part] : NULL));
}

static int describe_key_columns(struct inquiry *inquiry, const struct table *table)
{
    for (size_t i = 0; i < table->index_count; i++) {
        const struct index *index = &table->indexes[i];
        for (size_t part = 0; is_constraint(index) && part < index->part_count; part++) {
            if (emit_key_column(inquiry, table, index->name, part, index->parts[part].column, NULL) < 0)
                return -1;
        }
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        for (size_t part = 0; key->state == STATE_PUBLIC && part < key->column_count; part++) {
            if (emit_key_column(inquiry, table, key->name, part, key->columns[part], key) < 0)
                return -1;
        }
    }
    return 0;
}

static const struct column referential_constraints_columns[] = {
    NAME_COLUMN("CONSTRAINT_CATALOG"),
    NAME_COLUMN("CONSTRAINT_SCHEMA"),
    NAME_COLUMN("CONSTRAINT_NAME"),
    NAME_COLUMN("UNIQUE_CONSTRAINT_CATALOG"),
    NAME_COLUMN("UNIQUE_CONSTRAINT_SCHEMA"),
    NAME_COLUMN("UNIQUE_CONSTRAINT_NAME"),
    NAME_COLUMN("MATCH_OPTION"),
    NAME_COLUMN("UPDATE_RULE"),
    NAME_COLUMN("DELETE_RULE"),
    NAME_COLUMN("TABLE_NAME"),
    NAME_COLUMN("REFERENCED_TABLE_NAME"),
};

/* NULL while the parent, or its key, does not exist. */
static const char *parent_key_name(const struct schema *schema, const struct foreign_key *key)
{
    const struct table *parent = schema_find_table(schema, key->parent.database, key->parent.name);
    size_t positions[INDEX_PARTS_MAX];
    if (parent == NULL || key->column_count > INDEX_PARTS_MAX)
        return NULL;
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = table_find_column(parent, key->parent_columns[i]);
        if (column == NULL)
            return NULL;
        positions[i] = column_position(parent, column);
    }
    const struct index *index = table_index_led_by(parent, positions, key->column_count);
    return index != NULL ? index->name : NULL;
}

static int describe_references(struct inquiry *inquiry, const struct table *table)
{
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        if (key->state == STATE_PUBLIC &&
            INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(key->name), CATALOG_NAME,
                         text_value(key->parent.database), text_value(parent_key_name(inquiry->context->schema, key)),
                         text_value("NONE"), text_value(reference_action_name(key->on_update)),
                         text_value(reference_action_name(key->on_delete)), text_value(table->name),
                         text_value(key->parent.name)) < 0)
            return -1;
    }
    return 0;
}

static const struct column check_constraints_columns[] = {
    NAME_COLUMN("CONSTRAINT_CATALOG"),
    NAME_COLUMN("CONSTRAINT_SCHEMA"),
    NAME_COLUMN("CONSTRAINT_NAME"),
    TEXT_COLUMN("CHECK_CLAUSE"),
};

static int describe_checks(struct inquiry *inquiry, const struct table *table)
{
    for (size_t i = 0; i < table->check_count; i++) {
        const struct check_constraint *check = &table->checks[i];
        if (check->state == STATE_PUBLIC &&
            INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(check->name),
                         text_value(arena_printf(&inquiry->arena, "(%s)", check->expression))) < 0)
            return -1;
    }
    return 0;
}

const struct system_table key_tables[] = {
    {SYSTEM_TABLE_OF("STATISTICS", statistics_columns, ARRAY_LEN(statistics_columns) - 1), .show_only_count = 1,
     .describe = describe_statistics, .schema_column = 1, .name_column = 2},
    {SYSTEM_TABLE("TABLE_CONSTRAINTS", table_constraints_columns), .describe = describe_constraints, .schema_column = 3,
     .name_column = 4},
    {SYSTEM_TABLE("KEY_COLUMN_USAGE", key_column_usage_columns), .describe = describe_key_columns, .schema_column = 4,
     .name_column = 5},
    {SYSTEM_TABLE("REFERENTIAL_CONSTRAINTS", referential_constraints_columns), .describe = describe_references,
     .schema_column = 1, .name_column = 9},
    {SYSTEM_TABLE("CHECK_CONSTRAINTS", check_constraints_columns), .describe = describe_checks, .schema_column = 1},
    {{0}},
};
