#include "sqlnode/ddl/backfill_batch.h"

#include "sqlnode/table/derive.h"
#include "sqlnode/table/keys.h"

/* A batch holds many locks, so it gives way soon. */
#define LOCK_WAIT_MS 200
#define RETRIES_WITHOUT_LOCKS 2

/* A key that must be read before the batch can commit. */
struct lookup {
    const struct value *row;
    struct entry entry;
    const struct reference *reference; /* not NULL: the key is a parent's */
};

static int refuse(struct backfill_batch *batch)
{
    batch->is_refused = true;
    return -1;
}

int batch_begin(struct backfill_batch *batch)
{
    struct backfill *backfill = batch->backfill;
    struct txn_options options = {
        .mode = batch->takes_locks ? TXN_PESSIMISTIC : TXN_OPTIMISTIC,
        .lock_wait_ms = LOCK_WAIT_MS,
        .interrupted = &backfill->progress->should_stop,
    };
    struct txn *txn;
    if (txn_begin(backfill->context.services->kv, &options, &txn, &batch->err) < 0)
        return -1;
    batch->txn = txn;
    /* So that the job's next fence stops a batch whose owner was paused. */
    txn_set_schema_version(txn, schema_version(backfill->context.schema));
    return 0;
}

void batch_fini(struct backfill_batch *batch)
{
    if (batch->txn != NULL)
        txn_rollback(batch->txn);
    arena_fini(&batch->arena);
}

int batch_commit(struct backfill_batch *batch)
{
    struct txn *txn = batch->txn;
    batch->txn = NULL;
    return txn_commit(txn, &batch->err);
}

/* With locks, the values are the newest, and stay so. */
static int fetch(struct backfill_batch *batch, const struct slice *keys, size_t count, struct slice *values)
{
    if (!batch->takes_locks)
        return txn_get(batch->txn, TXN_SNAPSHOT, keys, count, &batch->arena, values, &batch->err);
    struct txn_locked *locked = ARENA_ARRAY(&batch->arena, struct txn_locked, count);
    if (txn_lock(batch->txn, keys, count, TXN_WAIT, &batch->arena, locked, &batch->err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        values[i] = locked[i].value;
    return 0;
}

int batch_derive(struct backfill_batch *batch, struct stored_row stored, uint64_t row_number, struct arena *arena,
                 struct value **row, struct entry **entries)
{
    struct backfill *backfill = batch->backfill;
    const struct bound_table *bound = backfill->maker.bound;
    *row = ARENA_ARRAY(arena, struct value, backfill->table->column_count);
    if (table_decode_row(backfill->table, stored.key, stored.value, NULL, arena, *row, &batch->err) < 0 ||
        (backfill->rewrites_rows &&
         row_derive(&backfill->context, bound, *row, true, row_number, arena, &batch->err) < 0) ||
        row_check(&backfill->context, bound, *row, true, arena, &batch->err) < 0 ||
        row_entries(&backfill->maker, *row, false, !backfill->rewrites_rows, arena, entries, &batch->err) < 0)
        return refuse(batch);
    for (size_t i = 0, count = table_entry_count(backfill->table); backfill->rewrites_rows && i < count; i++) {
        if (i > 0 || slice_equal((*entries)[i].value, stored.value))
            (*entries)[i].key = SLICE_NONE;
    }
    return 0;
}

int batch_put_entry(struct backfill_batch *batch, const struct entry *entry)
{
    int result = entry_is_contested(entry) ? txn_insert(batch->txn, entry->key, entry->value, &batch->err)
                                           : txn_put(batch->txn, entry->key, entry->value, &batch->err);
    return result < 0 && batch->err.code == ERR_ENTRY_TOO_LARGE ? refuse(batch) : result;
}

static int fill_row(struct backfill_batch *batch, struct stored_row stored, uint64_t row_number)
{
    struct backfill *backfill = batch->backfill;
    struct value *row;
    struct entry *entries;
    if (batch_derive(batch, stored, row_number, &batch->arena, &row, &entries) < 0)
        return -1;
    for (size_t i = 0, count = table_entry_count(backfill->table); i < count; i++) {
        const struct entry *entry = &entries[i];
        if (entry->key.data == NULL)
            continue;
        if (batch->takes_locks && entry_is_contested(entry))
            VEC_PUSH(&batch->arena, &batch->lookups, {row, *entry});
        else if (batch_put_entry(batch, entry) < 0)
            return -1;
    }
    for (size_t i = 0; i < backfill->references.len; i++) {
        struct lookup lookup = {.row = row, .reference = &backfill->references.items[i]};
        if (!reference_parent_key(lookup.reference, row, &batch->arena, &lookup.entry.key))
            continue;
        if (lookup.entry.key.data == NULL && reference_refuse(lookup.reference, ERR_NO_REFERENCED_ROW, &batch->err) < 0)
            return refuse(batch);
        VEC_PUSH(&batch->arena, &batch->lookups, lookup);
    }
    return 0;
}

static int settle_lookup(struct backfill_batch *batch, const struct lookup *lookup, struct slice stored)
{
    if (lookup->reference != NULL) {
        batch->is_refused = stored.data == NULL;
        return batch->is_refused ? reference_refuse(lookup->reference, ERR_NO_REFERENCED_ROW, &batch->err) : 0;
    }
    /* An earlier row of this batch may have taken the key since. */
    if (stored.data == NULL && fetch(batch, &lookup->entry.key, 1, &stored) < 0)
        return -1;
    if (stored.data == NULL)
        return txn_put(batch->txn, lookup->entry.key, lookup->entry.value, &batch->err);
    if (slice_equal(stored, lookup->entry.value))
        return 0;
    batch->is_refused = true;
    return refuse_duplicate(&batch->backfill->context, batch->backfill->table, lookup->entry.index, lookup->row,
                            &batch->err);
}

int batch_fill_rows(struct backfill_batch *batch)
{
    for (size_t i = 0; i < batch->rows.len; i++) {
        struct stored_row row = batch->rows.items[i];
        if (row.value.data != NULL && fill_row(batch, row, batch->rows_before + i + 1) < 0)
            return -1;
    }
    size_t count = batch->lookups.len;
    struct slice *keys = ARENA_ARRAY(&batch->arena, struct slice, count);
    struct slice *values = ARENA_ARRAY(&batch->arena, struct slice, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = batch->lookups.items[i].entry.key;
    if (count > 0 && fetch(batch, keys, count, values) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (settle_lookup(batch, &batch->lookups.items[i], values[i]) < 0)
            return -1;
    }
    return 0;
}

static int begin_and_read_rows(struct backfill_batch *batch, const struct stored_row *rows, size_t count)
{
    struct slice *keys = ARENA_ARRAY(&batch->arena, struct slice, count);
    struct slice *values = ARENA_ARRAY(&batch->arena, struct slice, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = rows[i].key;
    if (batch_begin(batch) < 0 || fetch(batch, keys, count, values) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&batch->arena, &batch->rows, {keys[i], values[i]});
    return 0;
}

static int run_with_locks(struct backfill_batch *batch, const struct stored_row *rows, size_t count)
{
    return begin_and_read_rows(batch, rows, count) < 0 || batch_fill_rows(batch) < 0 ? -1 : batch_commit(batch);
}

/* A row that no longer gives its entry's key was changed by a writer, which made the new entry itself. */
static int put_entries_again(struct backfill_batch *retry, const struct backfill_batch *lost)
{
    if (begin_and_read_rows(retry, lost->rows.items, lost->rows.len) < 0)
        return -1;
    size_t entry_count = table_entry_count(retry->backfill->table);
    for (size_t i = 0; i < retry->rows.len; i++) {
        struct value *row;
        struct entry *entries;
        if (retry->rows.items[i].value.data == NULL)
            continue;
        if (batch_derive(retry, retry->rows.items[i], lost->rows_before + i + 1, &retry->arena, &row, &entries) < 0)
            return -1;
        for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
            if (slice_equal(entry->key, lost->entry_keys.items[i]) && batch_put_entry(retry, entry) < 0)
                return -1;
        }
    }
    return batch_commit(retry);
}

/* Locks on rows would have to be committed too, at several times the cost of the entries. */
static int retry_without_locks(struct backfill_batch *batch)
{
    for (int i = 0; i < RETRIES_WITHOUT_LOCKS && batch->err.code == ERR_WRITE_CONFLICT; i++) {
        struct backfill_batch retry = {batch->backfill};
        int result = put_entries_again(&retry, batch);
        batch_fini(&retry);
        if (result == 0)
            return 0;
        batch->err = retry.err;
        batch->is_refused = retry.is_refused;
    }
    return -1;
}

static bool has_lost_a_race(const struct backfill_batch *batch)
{
    enum error_code code = batch->err.code;
    return !batch->is_refused && !batch->backfill->progress->should_stop &&
           (code == ERR_WRITE_CONFLICT || code == ERR_DUP_ENTRY || code == ERR_DEADLOCK ||
            code == ERR_LOCK_WAIT_TIMEOUT);
}

/* In smaller pieces for as long as those lose too. */
int batch_recover(struct backfill_batch *batch)
{
    if (batch->entry_keys.len > 0 && retry_without_locks(batch) == 0)
        return 0;
    if (!has_lost_a_race(batch))
        return -1;
    for (size_t done = 0, rows_max = batch->rows.len; done < batch->rows.len;) {
        struct backfill_batch piece = {batch->backfill, .rows_before = batch->rows_before + done, .takes_locks = true};
        size_t count = MIN(rows_max, batch->rows.len - done);
        int result = run_with_locks(&piece, batch->rows.items + done, count);
        batch_fini(&piece);
        if (result < 0 && !has_lost_a_race(&piece)) {
            batch->err = piece.err;
            batch->is_refused = piece.is_refused;
            return -1;
        }
        done += result == 0 ? count : 0;
        rows_max = result == 0 ? 2 * count : MAX(count / 4, 1);
    }
    return 0;
}
