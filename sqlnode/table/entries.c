#include "sqlnode/table/entries.h"

#include "sqlnode/table/keys.h"
#include "sqlnode/table/partition.h"

#define SHOWN_KEY_CHARS_MAX 64

void entry_maker_fini(struct entry_maker *maker)
{
    buf_fini(&maker->key);
    buf_fini(&maker->value);
}

static size_t entries_in_partition(const struct table *table)
{
    return table->index_count + table->has_row_id;
}

size_t table_entry_count(const struct table *table)
{
    return entries_in_partition(table) * (table->next_partitioning.partition_count > 0 ? 2 : 1);
}

static struct entry make_entry(struct entry_maker *maker, const struct index *index, uint64_t partition_id,
                               enum element_state state, const struct value *row, struct arena *arena)
{
    maker->key.len = maker->value.len = 0;
    bool is_unique = index_encode(maker->bound->table, index, partition_id, row, &maker->key, &maker->value);
    return (struct entry){
        .key = arena_copy(arena, buf_slice(&maker->key)),
        .value = arena_copy(arena, buf_slice(&maker->value)),
        .index = index,
        .state = state,
        .is_unique = is_unique,
    };
}

static void fill_partition(struct entry_maker *maker, uint64_t partition_id, enum element_state layout_state,
                           const struct value *row, bool hidden_only, struct arena *arena, struct entry *entry)
{
    const struct table *table = maker->bound->table;
    if (!hidden_only || layout_state != STATE_PUBLIC)
        *entry = make_entry(maker, table->handle, partition_id, layout_state, row, arena);
    for (size_t i = 0; i < table->index_count; i++) {
        const struct index *index = &table->indexes[i];
        if (index->is_clustered)
            continue;
        entry++;
        enum element_state state = MAX(index->state, layout_state);
        if (!hidden_only || state != STATE_PUBLIC)
            *entry = make_entry(maker, index, partition_id, state, row, arena);
    }
}

int row_entries(struct entry_maker *maker, const struct value *row, bool is_stored, bool hidden_only,
                struct arena *arena, struct entry **entries, struct error *err)
{
    const struct table *table = maker->bound->table;
    const struct partition *partition;
    if (partition_locate(maker->context, maker->bound, row, &partition, err) < 0)
        return -1;
    if (partition == NULL)
        return partition_refuse_row(maker->context, maker->bound, &table->partitioning, row, err);
    *entries = ARENA_ARRAY(arena, struct entry, table_entry_count(table));
    fill_partition(maker, partition->id, STATE_PUBLIC, row, hidden_only, arena, *entries);
    if (table->next_partitioning.partition_count == 0)
        return 0;

    const struct partition *next;
    if (partition_locate_next(maker->context, maker->bound, row, &next, err) < 0)
        return -1;
    if (next == NULL && !is_stored && table->next_partitioning_state == STATE_WRITE_ONLY)
        return partition_refuse_row(maker->context, maker->bound, &table->next_partitioning, row, err);
    bool is_refused = next != NULL && next->id == 0;
    if (is_refused && !is_stored && table->next_partitioning_state == STATE_WRITE_ONLY)
        return error_set(err, ERR_ROW_DOES_NOT_MATCH_PARTITION, "Found a row that does not match the partition");
    if (next != NULL && !is_refused && next->id != partition->id)
        fill_partition(maker, next->id, table->next_partitioning_state, row, hidden_only, arena,
                       *entries + entries_in_partition(table));
    return 0;
}

static void put_shown_part(struct context *context, const struct type *type, struct value value, uint32_t prefix_chars,
                           struct buf *out)
{
    struct buf text = {0};
    value_format(value, type, context->eval.time_zone, &text);
    const struct charset *charset = type->collation != NULL ? type->collation->charset : &charsets[CHARSET_BINARY];
    struct slice rest = charset_prefix(charset, buf_slice(&text), prefix_chars > 0 ? prefix_chars : UINT32_MAX);
    for (size_t count = 0; rest.len > 0 && count < SHOWN_KEY_CHARS_MAX; count++) {
        uint32_t character = charset_next(charset, &rest);
        if (character == 0 || (charset->id == CHARSET_BINARY && (character < ' ' || character > '~')))
            buf_printf(out, "\\x%02X", character);
        else
            charset_put(&charsets[CHARSET_UTF8MB4], character, out);
    }
    buf_fini(&text);
}

int refuse_duplicate(struct context *context, const struct table *table, const struct index *index,
                     const struct value *row, struct error *err)
{
    if (table->has_row_id && index == table->handle && table->next_partitioning.partition_count > 0)
        return error_set(err, ERR_UNSUPPORTED_DDL,
                         "Unsupported partition change: two rows of '%s' have the same _tidb_rowid, as EXCHANGE "
                         "PARTITION allows, and would share a partition. Copy the rows into a new table instead",
                         table->name);
    struct buf shown = {0};
    for (size_t i = 0; i < index->part_count; i++) {
        const struct index_part *part = &index->parts[i];
        buf_put_string(&shown, i > 0 ? "-" : "");
        put_shown_part(context, &table->columns[part->column].type, row[part->column], part->prefix_chars, &shown);
    }
    struct slice cut = charset_prefix(&charsets[CHARSET_UTF8MB4], buf_slice(&shown), SHOWN_KEY_CHARS_MAX);
    error_format(err, ERR_DUP_ENTRY, "Duplicate entry '%.*s' for key '%s.%s'", SLICE_PRINTF(cut), table->name,
                 index->name != NULL ? index->name : PRIMARY_KEY_NAME);
    buf_fini(&shown);
    return -1;
}
