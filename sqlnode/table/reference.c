#include "sqlnode/table/reference.h"

#include "sqlnode/catalog/format.h"
#include "sqlnode/table/keys.h"

bool foreign_key_refers_to(const struct foreign_key *key, const struct table *parent)
{
    return name_equal(key->parent.name, parent->name) && name_equal(key->parent.database, parent->database);
}

struct reference reference_resolve(const struct table *child, const struct foreign_key *key, const struct table *parent)
{
    struct reference reference = {key, child, parent};
    if (parent == NULL || parent->kind != TABLE_STORED || parent->partitioning.method != PARTITION_NONE)
        return reference;
    size_t columns[INDEX_PARTS_MAX];
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = table_find_column(parent, key->parent_columns[i]);
        if (column == NULL || type_class(&column->type) != type_class(&child->columns[key->columns[i]].type))
            return reference;
        columns[i] = column_position(parent, column);
    }
    const struct index *index = table_index_led_by(parent, columns, key->column_count);
    if (index != NULL && index->is_unique && index->part_count == key->column_count)
        reference.parent_index = index;
    return reference;
}

bool reference_parent_key(const struct reference *reference, const struct value *child_row, struct arena *arena,
                          struct slice *key)
{
    struct value values[INDEX_PARTS_MAX];
    for (size_t i = 0; i < reference->key->column_count; i++) {
        values[i] = child_row[reference->key->columns[i]];
        if (value_is_null(values[i]))
            return false;
    }
    *key = SLICE_NONE;
    if (reference->parent_index != NULL) {
        const struct table *parent = reference->parent;
        struct buf bytes = {0};
        index_put_unique_key(parent, reference->parent_index, parent->partitioning.partitions[0].id, values, &bytes);
        *key = arena_copy(arena, buf_slice(&bytes));
        buf_fini(&bytes);
    }
    return true;
}

int reference_refuse(const struct reference *reference, enum error_code code, struct error *err)
{
    struct buf text = {0};
    quote_name(reference->child->database, &text);
    buf_put_byte(&text, '.');
    quote_name(reference->child->name, &text);
    buf_put_string(&text, ", ");
    format_foreign_key(reference->child, reference->key, &text);
    error_format(err, code, "Cannot %s row: a foreign key constraint fails (%s)",
                 code == ERR_NO_REFERENCED_ROW ? "add or update a child" : "delete or update a parent",
                 buf_string(&text));
    buf_fini(&text);
    return -1;
}
