#include "sqlnode/ddl/shape.h"

#include "common/base/assert.h"
#include "sqlnode/catalog/record.h"

#define COPY_LIST(shape, list, count) \
    for (size_t i = 0; i < (count); i++) \
    VEC_PUSH((shape)->arena, &(shape)->list, (shape)->table.list[i])

void shape_init(struct shape *shape, const struct table *table, struct arena *arena)
{
    *shape = (struct shape){.arena = arena, .table = *table};
    COPY_LIST(shape, columns, table->column_count);
    COPY_LIST(shape, indexes, table->index_count);
    COPY_LIST(shape, checks, table->check_count);
    COPY_LIST(shape, foreign_keys, table->foreign_key_count);
    shape_sync(shape);
}

const struct table *shape_sync(struct shape *shape)
{
    struct table *table = &shape->table;
    table->columns = shape->columns.items;
    table->column_count = shape->columns.len;
    table->indexes = shape->indexes.items;
    table->index_count = shape->indexes.len;
    table->checks = shape->checks.items;
    table->check_count = shape->checks.len;
    table->foreign_keys = shape->foreign_keys.items;
    table->foreign_key_count = shape->foreign_keys.len;
    table_link(table, shape->arena);
    return table;
}

static size_t adopt_position(const struct shape *shape, const struct table *from, size_t position)
{
    const struct column *column = table_find_column_by_id(&shape->table, from->columns[position].id);
    ASSERT(column != NULL);
    return column_position(&shape->table, column);
}

static const size_t *adopt_positions(const struct shape *shape, const struct table *from, const size_t *positions,
                                     size_t count)
{
    size_t *adopted = ARENA_ARRAY(shape->arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        adopted[i] = adopt_position(shape, from, positions[i]);
    return adopted;
}

struct index shape_adopt_index(const struct shape *shape, const struct table *from, const struct index *index)
{
    struct index_part *parts = ARENA_ARRAY(shape->arena, struct index_part, index->part_count);
    for (size_t i = 0; i < index->part_count; i++) {
        parts[i] = index->parts[i];
        parts[i].column = adopt_position(shape, from, parts[i].column);
    }
    struct index adopted = *index;
    adopted.parts = parts;
    return adopted;
}

struct foreign_key shape_adopt_foreign_key(const struct shape *shape, const struct table *from,
                                           const struct foreign_key *key)
{
    struct foreign_key adopted = *key;
    adopted.columns = adopt_positions(shape, from, key->columns, key->column_count);
    return adopted;
}

struct partitioning shape_adopt_partitioning(const struct shape *shape, const struct table *from,
                                             const struct partitioning *partitioning)
{
    struct partitioning adopted = *partitioning;
    adopted.columns = adopt_positions(shape, from, partitioning->columns, partitioning->column_count);
    return adopted;
}

/* Takes out the column with this id, if there is one, and puts in `added`, if that is not NULL. */
static void rearrange(struct shape *shape, uint32_t id, const struct column *added, size_t position)
{
    struct table before = *shape_sync(shape);
    struct column *columns = ARENA_ARRAY(shape->arena, struct column, before.column_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < before.column_count; i++) {
        if (before.columns[i].id != id)
            columns[count++] = before.columns[i];
    }
    if (added != NULL) {
        memmove(&columns[position + 1], &columns[position], (count++ - position) * sizeof(*columns));
        columns[position] = *added;
    }
    shape->columns.items = columns;
    shape->columns.len = shape->columns.capacity = count;
    shape_sync(shape);

    for (size_t i = 0; i < shape->indexes.len; i++)
        shape->indexes.items[i] = shape_adopt_index(shape, &before, &shape->indexes.items[i]);
    for (size_t i = 0; i < shape->foreign_keys.len; i++)
        shape->foreign_keys.items[i] = shape_adopt_foreign_key(shape, &before, &shape->foreign_keys.items[i]);
    shape->table.partitioning = shape_adopt_partitioning(shape, &before, &before.partitioning);
    if (before.auto_id.kind != AUTO_ID_NONE)
        shape->table.auto_id.column = adopt_position(shape, &before, before.auto_id.column);
}

void shape_place_column(struct shape *shape, struct column column, size_t position)
{
    if (position < shape->columns.len || table_find_column_by_id(&shape->table, column.id) != NULL) {
        rearrange(shape, column.id, &column, position);
        return;
    }
    VEC_PUSH(shape->arena, &shape->columns, column);
    shape_sync(shape);
}

void shape_remove_column(struct shape *shape, size_t position)
{
    rearrange(shape, shape->columns.items[position].id, NULL, 0);
}
