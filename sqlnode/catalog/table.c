/* Questions about one table's definition. */
#include "sqlnode/catalog/record.h"

void table_link(struct table *table, struct arena *arena)
{
    table->has_row_id = table->column_count > 0 && table->columns[table->column_count - 1].id == ROW_ID_COLUMN_ID;
    table->public_column_count = 0;
    while (table->public_column_count < table->column_count - table->has_row_id &&
           table->columns[table->public_column_count].state == STATE_PUBLIC)
        table->public_column_count++;

    table->handle = NULL;
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].is_clustered)
            table->handle = &table->indexes[i];
    }
    if (table->has_row_id) {
        struct index_part *part = ARENA_NEW(arena, struct index_part);
        part->column = table->column_count - 1;
        struct index *handle = ARENA_NEW(arena, struct index);
        *handle = (struct index){.parts = part, .part_count = 1, .is_unique = true, .is_clustered = true};
        table->handle = handle;
    }
}

const struct column *table_find_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (column->state == STATE_PUBLIC && column->visibility != COLUMN_INDEX_PART && name_equal(column->name, name))
            return column;
    }
    return NULL;
}

size_t table_named_column_count(const struct table *table)
{
    size_t count = table->public_column_count;
    while (count > 0 && table->columns[count - 1].visibility == COLUMN_INDEX_PART)
        count--;
    return count;
}

const struct column *table_find_column_by_id(const struct table *table, uint32_t id)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].id == id)
            return &table->columns[i];
    }
    return NULL;
}

const struct index *table_find_index(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].state == STATE_PUBLIC && name_equal(table->indexes[i].name, name))
            return &table->indexes[i];
    }
    return NULL;
}

const struct index *table_find_index_by_id(const struct table *table, uint32_t id)
{
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].id == id)
            return &table->indexes[i];
    }
    return NULL;
}

struct id_list table_partition_ids(const struct table *table, struct arena *arena)
{
    struct id_list ids = {0};
    uint64_t newest = 0;
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        VEC_PUSH(arena, &ids, table->partitioning.partitions[i].id);
        newest = MAX(newest, ids.items[i]);
    }
    /* Ids only rise, so any other partition of the next layout is in both. */
    for (size_t i = 0; i < table->next_partitioning.partition_count; i++) {
        if (table->next_partitioning.partitions[i].id > newest)
            VEC_PUSH(arena, &ids, table->next_partitioning.partitions[i].id);
    }
    return ids;
}

const struct index *table_primary_key(const struct table *table)
{
    return table_find_index(table, PRIMARY_KEY_NAME);
}

const struct partition *table_find_partition(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        const struct partition *partition = &table->partitioning.partitions[i];
        if (partition->name != NULL && name_equal(partition->name, name))
            return partition;
    }
    return NULL;
}

bool table_enforces_check(const struct table *table, const char *expression)
{
    for (size_t i = 0; i < table->check_count; i++) {
        if (table->checks[i].is_enforced && strcmp(table->checks[i].expression, expression) == 0)
            return true;
    }
    return false;
}

bool partitioning_has_column(const struct partitioning *partitioning, size_t column)
{
    for (size_t i = 0; i < partitioning->column_count; i++) {
        if (partitioning->columns[i] == column)
            return true;
    }
    return false;
}

bool index_has_whole_column(const struct index *index, size_t column)
{
    for (size_t i = 0; i < index->part_count; i++) {
        if (index->parts[i].column == column && index->parts[i].prefix_chars == 0)
            return true;
    }
    return false;
}

bool index_has_column(const struct index *index, size_t column)
{
    for (size_t i = 0; i < index->part_count; i++) {
        if (index->parts[i].column == column)
            return true;
    }
    return false;
}

const struct index *table_index_led_by(const struct table *table, const size_t *columns, size_t count)
{
    const struct index *best = NULL;
    for (size_t i = 0; i < table->index_count; i++) {
        const struct index *index = &table->indexes[i];
        size_t matched = 0;
        while (matched < MIN(count, index->part_count) && index->parts[matched].column == columns[matched] &&
               index->parts[matched].prefix_chars == 0)
            matched++;
        if (index->state != STATE_PUBLIC || matched < count)
            continue;
        if (index->is_unique && index->part_count == count)
            return index;
        if (best == NULL)
            best = index;
    }
    return best;
}

/* Without a primary key, MySQL shows the first unique key that could be one in its place. */
static const struct index *shown_primary_key(const struct table *table)
{
    const struct index *shown = table_primary_key(table);
    for (size_t i = 0; shown == NULL && i < table->index_count; i++) {
        const struct index *index = &table->indexes[i];
        bool could_be_primary = index->is_unique && index->state == STATE_PUBLIC;
        for (size_t part = 0; part < index->part_count; part++) {
            if (index->parts[part].prefix_chars > 0 || table->columns[index->parts[part].column].type.is_nullable)
                could_be_primary = false;
        }
        if (could_be_primary)
            shown = index;
    }
    return shown;
}

enum column_key table_column_key(const struct table *table, size_t column)
{
    const struct index *primary = shown_primary_key(table);
    if (primary != NULL && index_has_column(primary, column))
        return COLUMN_KEY_PRIMARY;
    enum column_key key = COLUMN_KEY_NONE;
    for (size_t i = 0; i < table->index_count; i++) {
        const struct index *index = &table->indexes[i];
        if (index->state != STATE_PUBLIC || index->parts[0].column != column)
            continue;
        if (index->is_unique && index->part_count == 1)
            return COLUMN_KEY_UNIQUE;
        key = COLUMN_KEY_MULTIPLE;
    }
    return key;
}
