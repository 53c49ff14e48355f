#include "sqlnode/ddl/widen_ids.h"

#include "sqlnode/ddl/definition.h"
#include "sqlnode/table/reference.h"

bool is_column_in_foreign_key(const struct schema *schema, const struct table *table, size_t column,
                              struct arena *arena)
{
    for (const struct foreign_key *key = table->foreign_keys; key < table->foreign_keys + table->foreign_key_count;
         key++) {
        for (size_t i = 0; i < key->column_count; i++) {
            if (key->columns[i] == column)
                return true;
        }
    }
    struct table_list children = schema_child_tables(schema, table, arena);
    for (size_t c = 0; c < children.len; c++) {
        for (size_t k = 0; k < children.items[c]->foreign_key_count; k++) {
            const struct foreign_key *key = &children.items[c]->foreign_keys[k];
            for (size_t i = 0; foreign_key_refers_to(key, table) && i < key->column_count; i++) {
                if (name_equal(key->parent_columns[i], table->columns[column].name))
                    return true;
            }
        }
    }
    return false;
}

const struct table *table_with_wide_ids(const struct table *table, struct arena *arena)
{
    struct table *widened = ARENA_NEW(arena, struct table);
    *widened = *table;
    struct column *columns = ARENA_ARRAY(arena, struct column, table->column_count);
    widened->columns = memcpy(columns, table->columns, table->column_count * sizeof(*columns));
    const struct type *narrow = &table->columns[table->auto_id.column].type;
    struct type *wide = &columns[table->auto_id.column].type;
    *wide = type_integer(TYPE_BIGINT, narrow->is_unsigned);
    wide->is_nullable = narrow->is_nullable;
    wide->is_zerofill = narrow->is_zerofill;
    if (narrow->is_zerofill)
        wide->length = narrow->length;
    for (size_t i = 0; i < table->index_count; i++) {
        struct error too_long;
        if (check_key_size(widened, &table->indexes[i], &too_long) < 0)
            return NULL;
    }
    return widened;
}
