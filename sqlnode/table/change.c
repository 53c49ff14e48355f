/* The part of the writer that turns one row's change into reads, locks and writes.
 *
 * An entry that is not public may or may not be stored yet, and while a backfill runs a unique key may even belong to
 * another row. So such a key is read first, and counts as the row's own only if it holds the row's old value. */
#include "sqlnode/table/derive.h"
#include "sqlnode/table/foreign_key.h"
#include "sqlnode/table/ids.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/table/partition.h"

enum step { STEP_NOTHING, STEP_ADD, STEP_REMOVE, STEP_REWRITE, STEP_MOVE };

static enum step step_at(const struct row_change *change, size_t position)
{
    const struct entry *old = change->old_row != NULL ? &change->old_entries[position] : NULL;
    const struct entry *new = change->new_row != NULL ? &change->new_entries[position] : NULL;
    bool has_old = old != NULL && old->key.data != NULL;
    bool has_new = new != NULL &&new->key.data != NULL &&new->state != STATE_DELETE_ONLY;
    if (!has_old || !has_new)
        return has_old ? STEP_REMOVE : has_new ? STEP_ADD : STEP_NOTHING;
    if (!slice_equal(old->key, new->key))
        return STEP_MOVE;
    return slice_equal(old->value, new->value) ? STEP_NOTHING : STEP_REWRITE;
}

bool writer_defers_checks(const struct table_writer *writer)
{
    return writer->context->is_optimistic_attempt && writer->options->on_duplicate == DUPLICATE_FAIL &&
           !writer->options->ignores_errors;
}

static bool reads_new_key(const struct table_writer *writer, const struct row_change *change, size_t position)
{
    enum step step = step_at(change, position);
    if (step == STEP_NOTHING || step == STEP_REMOVE)
        return false;
    const struct entry *entry = &change->new_entries[position];
    return entry_is_contested(entry) || (entry->is_unique && step != STEP_REWRITE && !writer_defers_checks(writer));
}

/* The row's own key is locked already, and an optimistic write conflicts without a lock. */
static bool locks_old_key(const struct table_writer *writer, const struct row_change *change, size_t position)
{
    enum step step = step_at(change, position);
    if (position == 0 || (step != STEP_REMOVE && step != STEP_MOVE))
        return false;
    const struct entry *entry = &change->old_entries[position];
    return entry_is_contested(entry) || (entry->is_unique && !writer->context->is_optimistic_attempt);
}

static int lock_one(struct table_writer *writer, struct slice key, struct slice *value, struct error *err)
{
    struct txn_locked locked;
    if (txn_lock(writer->context->txn, &key, 1, TXN_WAIT, &writer->scratch, &locked, err) < 0)
        return -1;
    *value = locked.value;
    return 0;
}

int writer_lock_row(struct table_writer *writer, struct slice key, struct value **row, struct error *err)
{
    struct slice value;
    *row = NULL;
    if (lock_one(writer, key, &value, err) < 0)
        return -1;
    if (value.data == NULL)
        return 0;
    *row = ARENA_ARRAY(&writer->scratch, struct value, writer->table->column_count);
    return table_decode_row(writer->table, key, arena_copy(&writer->scratch, value), NULL, &writer->scratch, *row, err);
}

static int check_partition_allowed(struct table_writer *writer, const struct value *row, struct error *err)
{
    const struct partition *partition;
    if (partition_locate(writer->context, writer->bound, row, &partition, err) < 0)
        return -1;
    if (partition != NULL && !writer->options->allowed_partitions[partition - writer->table->partitioning.partitions])
        return error_set(err, ERR_ROW_OUTSIDE_PARTITIONS, "Found a row not matching the given partition set");
    return 0;
}

/* Row ids are unique only within a partition, since EXCHANGE PARTITION brings in those of another table. */
static int renumber_if_moved(struct table_writer *writer, struct row_change *change, struct error *err)
{
    const struct table *table = writer->table;
    size_t row_id = table->column_count - 1;
    if (!table->has_row_id || change->old_row == NULL || step_at(change, 0) != STEP_MOVE ||
        !value_identical(change->old_row[row_id], change->new_row[row_id]))
        return 0;
    struct id_source source = row_id_source(table);
    if (ids_generate(writer->context, &source, &change->new_row, 1, err) < 0)
        return -1;
    return row_entries(&writer->maker, change->new_row, false, false, &writer->scratch, &change->new_entries, err);
}

int change_prepare(struct table_writer *writer, struct row_change *change, struct error *err)
{
    struct context *context = writer->context;
    struct arena *arena = &writer->scratch;
    struct value *row = change->new_row;
    change->new_entries = NULL;
    if (change->old_row != NULL &&
        row_entries(&writer->maker, change->old_row, true, false, arena, &change->old_entries, err) < 0)
        return -1;
    if (row == NULL)
        return 0;
    struct entry *entries;
    if (row_derive(context, writer->bound, row, false, writer->row_number, arena, err) < 0 ||
        row_check(context, writer->bound, row, false, arena, err) < 0 ||
        (writer->options->allowed_partitions != NULL && check_partition_allowed(writer, row, err) < 0) ||
        row_entries(&writer->maker, row, false, false, arena, &entries, err) < 0)
        return -1;
    change->new_entries = entries;
    return renumber_if_moved(writer, change, err);
}

int changes_lock(struct table_writer *writer, const struct row_change *changes, size_t count, struct error *err)
{
    struct key_list keys = {0};
    struct key_list parents = {0};
    size_t entry_count = table_entry_count(writer->table);
    for (const struct row_change *change = changes; change < changes + count; change++) {
        if (change->new_row != NULL ? change->new_entries == NULL : change->old_entries == NULL)
            continue;
        for (size_t i = 0; i < entry_count; i++) {
            if (locks_old_key(writer, change, i))
                VEC_PUSH(&writer->scratch, &keys, change->old_entries[i].key);
            if (reads_new_key(writer, change, i))
                VEC_PUSH(&writer->scratch, &keys, change->new_entries[i].key);
        }
        references_add_parent_keys(writer, change, &parents);
    }
    if (keys.len < 2 && parents.len < 2)
        return 0;
    struct txn *txn = writer->context->txn;
    struct txn_locked *results = ARENA_ARRAY(&writer->scratch, struct txn_locked, MAX(keys.len, parents.len));
    if (txn_lock(txn, keys.items, keys.len, TXN_WAIT, &writer->scratch, results, err) < 0)
        return -1;
    return txn_share(txn, parents.items, parents.len, TXN_WAIT, &writer->scratch, results, err);
}

int change_find_conflict(struct table_writer *writer, const struct row_change *change, size_t *position,
                         struct slice *taken, struct error *err)
{
    for (size_t count = table_entry_count(writer->table); *position < count; (*position)++) {
        if (!reads_new_key(writer, change, *position))
            continue;
        if (lock_one(writer, change->new_entries[*position].key, taken, err) < 0)
            return -1;
        bool is_own =
            step_at(change, *position) == STEP_REWRITE && slice_equal(*taken, change->old_entries[*position].value);
        if (taken->data != NULL && !is_own)
            return 0;
    }
    *taken = SLICE_NONE;
    return 0;
}

static int remove_entry(struct table_writer *writer, const struct row_change *change, size_t position,
                        struct error *err)
{
    const struct entry *entry = &change->old_entries[position];
    struct slice stored = SLICE_NONE;
    if (locks_old_key(writer, change, position) && lock_one(writer, entry->key, &stored, err) < 0)
        return -1;
    if (entry_is_contested(entry) && stored.data != NULL && !slice_equal(stored, entry->value))
        return 0;
    return txn_delete(writer->context->txn, entry->key, err);
}

static int add_entry(struct table_writer *writer, const struct row_change *change, size_t position, struct error *err)
{
    struct txn *txn = writer->context->txn;
    const struct entry *entry = &change->new_entries[position];
    if (!entry->is_unique || step_at(change, position) == STEP_REWRITE || reads_new_key(writer, change, position))
        return txn_put(txn, entry->key, entry->value, err);
    if (txn_insert(txn, entry->key, entry->value, err) == 0)
        return 0;
    return err->code == ERR_DUP_ENTRY
               ? refuse_duplicate(writer->context, writer->table, entry->index, change->new_row, err)
               : -1;
}

static int rebase_if_changed(struct table_writer *writer, struct id_source source, const struct row_change *change,
                             struct error *err)
{
    struct value id = change->new_row[source.column];
    return value_identical(id, change->old_row[source.column])
               ? 0
               : ids_rebase(writer->context, &source, &change->new_row, 1, err);
}

static int rebase_updated_ids(struct table_writer *writer, const struct row_change *change, struct error *err)
{
    const struct table *table = writer->table;
    if (table->auto_id.kind != AUTO_ID_NONE && rebase_if_changed(writer, auto_id_source(table), change, err) < 0)
        return -1;
    return table->has_row_id ? rebase_if_changed(writer, row_id_source(table), change, err) : 0;
}

/* Exchanged partitions may share row ids. So in the next layout the row's key, and with it the keys of all its entries,
 * may belong to another row. Sets `*count` to how many of the old entries are the row's own. */
static int count_own_entries(struct table_writer *writer, const struct row_change *change, size_t *count,
                             struct error *err)
{
    const struct table *table = writer->table;
    *count = table_entry_count(table);
    size_t first = *count / 2;
    if (!table->has_row_id || table->next_partitioning.partition_count == 0 || !locks_old_key(writer, change, first))
        return 0;
    struct slice stored;
    if (lock_one(writer, change->old_entries[first].key, &stored, err) < 0)
        return -1;
    if (stored.data != NULL && !slice_equal(stored, change->old_entries[first].value))
        *count = first;
    return 0;
}

int change_apply(struct table_writer *writer, const struct row_change *change, struct error *err)
{
    size_t position = 0;
    struct slice taken;
    if (change_find_conflict(writer, change, &position, &taken, err) < 0)
        return -1;
    if (taken.data != NULL)
        return refuse_duplicate(writer->context, writer->table, change->new_entries[position].index, change->new_row,
                                err);
    if (change->old_row != NULL && change->new_row != NULL && rebase_updated_ids(writer, change, err) < 0)
        return -1;
    size_t own_count;
    if (count_own_entries(writer, change, &own_count, err) < 0)
        return -1;
    for (size_t i = 0, count = table_entry_count(writer->table); i < count; i++) {
        enum step step = step_at(change, i);
        if ((step == STEP_REMOVE || step == STEP_MOVE) && i < own_count && remove_entry(writer, change, i, err) < 0)
            return -1;
        if (step != STEP_NOTHING && step != STEP_REMOVE && add_entry(writer, change, i, err) < 0)
            return -1;
    }
    if (references_follow(writer, change, err) < 0)
        return -1;
    struct write_counts *counts = &writer->counts;
    (*(change->old_row == NULL ? &counts->inserted : change->new_row == NULL ? &counts->deleted : &counts->updated))++;
    return 0;
}

int change_run(struct table_writer *writer, struct row_change *change, struct error *err)
{
    if (change_prepare(writer, change, err) < 0 || changes_lock(writer, change, 1, err) < 0)
        return -1;
    return change_apply(writer, change, err);
}
