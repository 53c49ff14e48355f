/* Each batch of rows is one transaction. It first runs without locks: a writer that changes a row also writes or locks
 * every key that the batch would write for the row's old values, so a stale batch cannot commit. Only a batch that has
 * lost such a race, or has met a key that exists, runs again with locks and reads. */
#include "sqlnode/ddl/backfill.h"

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/derive.h"
#include "sqlnode/table/entries.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/table/reference.h"

#define BATCH_ROWS 2048
#define BATCH_BYTES (1 * MIB)
#define PARALLEL_BATCHES 8
/* A batch holds many locks, so it gives way soon. */
#define LOCK_WAIT_MS 200

struct backfill {
    struct context context;
    const struct bound_table *bound;
    const struct table *table;
    struct backfill_progress *progress;
    bool rewrites_rows;
    VEC(struct reference) references; /* the new foreign keys */
};

struct stored_row {
    struct slice key;
    struct slice value; /* NULL `data` once the row is gone */
};

/* A key that must be read before the batch can commit. */
struct lookup {
    const struct value *row;
    struct entry entry;
    const struct reference *reference; /* not NULL: the key is a parent's */
};

struct batch {
    struct backfill *backfill;
    struct txn *txn;
    struct arena arena;
    struct entry_maker maker;
    struct key_range range; /* once read, just what it covers */
    VEC(struct stored_row) rows;
    VEC(struct lookup) lookups;
    uint64_t rows_before;
    bool takes_locks;
    bool is_refused; /* `err` is about a row, and trying again will not help */
    int result;
    struct error err;
};

static int refuse(struct batch *batch)
{
    batch->is_refused = true;
    return -1;
}

static int read_rows(struct batch *batch, size_t rows_max)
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

    struct key_range range = batch->range;
    struct txn_scan *scan =
        txn_scan_new(txn, &(struct txn_scan_options){
                              .view = TXN_SNAPSHOT, .ranges = &range, .range_count = 1, .rows_hint = rows_max + 1});
    struct slice key, value;
    size_t bytes = 0;
    int result;
    while ((result = txn_scan_next(scan, &key, &value, &batch->err)) == 1) {
        key = arena_copy(&batch->arena, key);
        if (batch->rows.len == rows_max || bytes >= BATCH_BYTES) {
            batch->range.end = key;
            break;
        }
        VEC_PUSH(&batch->arena, &batch->rows, {key, arena_copy(&batch->arena, value)});
        bytes += key.len + value.len;
    }
    txn_scan_free(scan);
    return result < 0 ? -1 : 0;
}

/* With locks, the values are the newest, and stay so. */
static int fetch(struct batch *batch, const struct slice *keys, size_t count, struct slice *values)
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

static int lock_rows(struct batch *batch)
{
    struct slice *keys = ARENA_ARRAY(&batch->arena, struct slice, batch->rows.len);
    struct slice *values = ARENA_ARRAY(&batch->arena, struct slice, batch->rows.len);
    for (size_t i = 0; i < batch->rows.len; i++)
        keys[i] = batch->rows.items[i].key;
    if (fetch(batch, keys, batch->rows.len, values) < 0)
        return -1;
    for (size_t i = 0; i < batch->rows.len; i++)
        batch->rows.items[i].value = values[i];
    return 0;
}

static int put_entry(struct batch *batch, const struct value *row, const struct entry *entry)
{
    if (entry->is_unique && entry->state != STATE_PUBLIC) {
        if (!batch->takes_locks)
            return txn_insert(batch->txn, entry->key, entry->value, &batch->err);
        VEC_PUSH(&batch->arena, &batch->lookups, {row, *entry});
        return 0;
    }
    return txn_put(batch->txn, entry->key, entry->value, &batch->err);
}

static int fill_row(struct batch *batch, struct stored_row stored, uint64_t row_number)
{
    struct backfill *backfill = batch->backfill;
    struct arena *arena = &batch->arena;
    struct value *row = ARENA_ARRAY(arena, struct value, backfill->table->column_count);
    struct entry *entries;
    if (table_decode_row(backfill->table, stored.key, stored.value, NULL, arena, row, &batch->err) < 0 ||
        row_derive(&backfill->context, backfill->bound, row, true, row_number, arena, &batch->err) < 0 ||
        row_check(&backfill->context, backfill->bound, row, true, arena, &batch->err) < 0 ||
        row_entries(&batch->maker, row, false, !backfill->rewrites_rows, arena, &entries, &batch->err) < 0)
        return refuse(batch);

    for (size_t i = 0, count = table_entry_count(backfill->table); i < count; i++) {
        const struct entry *entry = &entries[i];
        if (entry->key.data == NULL ||
            (entry->state == STATE_PUBLIC && (i > 0 || slice_equal(entry->value, stored.value))))
            continue;
        if (put_entry(batch, row, entry) < 0)
            return batch->err.code == ERR_ENTRY_TOO_LARGE ? refuse(batch) : -1;
    }
    for (size_t i = 0; i < backfill->references.len; i++) {
        struct lookup lookup = {.row = row, .reference = &backfill->references.items[i]};
        if (!reference_parent_key(lookup.reference, row, arena, &lookup.entry.key))
            continue;
        if (lookup.entry.key.data == NULL && reference_refuse(lookup.reference, ERR_NO_REFERENCED_ROW, &batch->err) < 0)
            return refuse(batch);
        VEC_PUSH(arena, &batch->lookups, lookup);
    }
    return 0;
}

static int settle_lookup(struct batch *batch, const struct lookup *lookup, struct slice stored)
{
    if (lookup->reference != NULL)
        return stored.data != NULL ? 0 : reference_refuse(lookup->reference, ERR_NO_REFERENCED_ROW, &batch->err);
    /* An earlier row of this batch may have taken the key since. */
    if (stored.data == NULL && fetch(batch, &lookup->entry.key, 1, &stored) < 0)
        return -1;
    if (stored.data == NULL)
        return txn_put(batch->txn, lookup->entry.key, lookup->entry.value, &batch->err);
    if (slice_equal(stored, lookup->entry.value))
        return 0;
    return refuse_duplicate(&batch->backfill->context, batch->backfill->table, lookup->entry.index, lookup->row,
                            &batch->err);
}

static int settle_lookups(struct batch *batch)
{
    size_t count = batch->lookups.len;
    struct slice *keys = ARENA_ARRAY(&batch->arena, struct slice, count);
    struct slice *values = ARENA_ARRAY(&batch->arena, struct slice, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = batch->lookups.items[i].entry.key;
    if (count > 0 && fetch(batch, keys, count, values) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (settle_lookup(batch, &batch->lookups.items[i], values[i]) < 0)
            return batch->err.code == ERR_DUP_ENTRY || batch->err.code == ERR_NO_REFERENCED_ROW ? refuse(batch) : -1;
    }
    return 0;
}

static int write_rows(struct batch *batch)
{
    if (batch->takes_locks && batch->rows.len > 0 && lock_rows(batch) < 0)
        return -1;
    for (size_t i = 0; i < batch->rows.len; i++) {
        if (batch->rows.items[i].value.data != NULL &&
            fill_row(batch, batch->rows.items[i], batch->rows_before + i + 1) < 0)
            return -1;
    }
    if (settle_lookups(batch) < 0)
        return -1;
    struct txn *txn = batch->txn;
    batch->txn = NULL;
    return txn_commit(txn, &batch->err);
}

static void write_rows_on_fiber(void *argument)
{
    struct batch *batch = argument;
    batch->result = write_rows(batch);
    if (batch->txn != NULL)
        txn_rollback(batch->txn);
    batch->txn = NULL;
}

static void batch_init(struct batch *batch, struct backfill *backfill, struct slice start, struct slice end,
                       uint64_t rows_before)
{
    *batch = (struct batch){.backfill = backfill, .maker = {&backfill->context, backfill->bound}};
    batch->range = (struct key_range){arena_copy(&batch->arena, start), arena_copy(&batch->arena, end)};
    batch->rows_before = rows_before;
}

static void batch_fini(struct batch *batch)
{
    if (batch->txn != NULL)
        txn_rollback(batch->txn);
    entry_maker_fini(&batch->maker);
    arena_fini(&batch->arena);
}

static void note_done(struct backfill *backfill, const struct batch *batch)
{
    backfill->progress->row_count += batch->rows.len;
    backfill->progress->resume_key.len = 0;
    buf_put(&backfill->progress->resume_key, batch->range.end);
}

static bool is_contention(enum error_code code)
{
    return code == ERR_WRITE_CONFLICT || code == ERR_DUP_ENTRY || code == ERR_DEADLOCK || code == ERR_LOCK_WAIT_TIMEOUT;
}

/* Does a lost batch's range again with locks, in smaller pieces for as long as those lose too. */
static int redo_with_locks(struct batch *lost)
{
    struct backfill *backfill = lost->backfill;
    struct slice start = lost->range.start;
    size_t rows_max = BATCH_ROWS;
    while (slice_compare(start, lost->range.end) < 0) {
        struct batch batch;
        batch_init(&batch, backfill, start, lost->range.end, backfill->progress->row_count);
        batch.takes_locks = true;
        int result = read_rows(&batch, rows_max) < 0 ? -1 : write_rows(&batch);
        if (result == 0) {
            note_done(backfill, &batch);
            start = arena_copy(&lost->arena, batch.range.end);
            rows_max = MIN(rows_max * 2, BATCH_ROWS);
        } else {
            rows_max = MAX(rows_max / 4, 1);
        }
        lost->err = batch.err;
        lost->is_refused = batch.is_refused;
        batch_fini(&batch);
        if (result < 0 && (lost->is_refused || !is_contention(lost->err.code) || backfill->progress->should_stop))
            return -1;
    }
    return 0;
}

/* Reads batches one after another from the resume key on, and writes them at the same time. */
static int run_round(struct backfill *backfill, struct slice end, struct error *refusal, struct error *err)
{
    struct io *io = backfill->context.services->io;
    struct batch *batches = MEM_ARRAY(struct batch, PARALLEL_BATCHES);
    struct fiber_group group = {0};
    struct slice start = buf_slice(&backfill->progress->resume_key);
    uint64_t rows_before = backfill->progress->row_count;
    size_t count = 0;
    while (count < PARALLEL_BATCHES && slice_compare(start, end) < 0) {
        struct batch *batch = &batches[count++];
        batch_init(batch, backfill, start, end, rows_before);
        if ((batch->result = read_rows(batch, BATCH_ROWS)) < 0)
            break;
        start = batch->range.end;
        rows_before += batch->rows.len;
        fiber_group_spawn(io, &group, write_rows_on_fiber, batch);
    }
    fiber_group_join(io, &group);

    int result = 0;
    for (struct batch *batch = batches; batch < batches + count; batch++) {
        if (result == 0 && batch->result == 0) {
            note_done(backfill, batch);
        } else if (result == 0 &&
                   (batch->is_refused || !is_contention(batch->err.code) || redo_with_locks(batch) < 0)) {
            *(batch->is_refused ? refusal : err) = batch->err;
            result = -1;
        }
        batch_fini(batch);
    }
    free(batches);
    return result;
}

static bool stays_in_place(const struct table *table, uint64_t partition_id)
{
    bool is_kept = false;
    for (size_t i = 0; i < table->next_partitioning.partition_count; i++) {
        uint64_t id = table->next_partitioning.partitions[i].id;
        if (id == 0)
            return false;
        is_kept |= id == partition_id;
    }
    return is_kept;
}

static int fill_each_partition(struct backfill *backfill, struct error *refusal, struct error *err)
{
    const struct table *table = backfill->table;
    struct arena *arena = &backfill->context.arena;
    struct buf *resume_key = &backfill->progress->resume_key;
    struct key_ranges ranges = {0};
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        uint64_t id = table->partitioning.partitions[i].id;
        if (!stays_in_place(table, id))
            VEC_PUSH(arena, &ranges, index_range(table->handle, id, arena));
    }
    key_ranges_normalize(&ranges);
    for (const struct key_range *range = ranges.items; range < ranges.items + ranges.len; range++) {
        if (slice_compare(buf_slice(resume_key), range->start) < 0) {
            resume_key->len = 0;
            buf_put(resume_key, range->start);
        }
        while (slice_compare(buf_slice(resume_key), range->end) < 0) {
            if (backfill->progress->should_stop)
                return error_set(err, ERR_QUERY_INTERRUPTED, "The backfill was stopped");
            if (run_round(backfill, range->end, refusal, err) < 0)
                return refusal->code != ERR_NONE ? 0 : -1;
        }
    }
    return 0;
}

/* Returns whether there is any. */
static bool find_work(struct backfill *backfill)
{
    const struct table *table = backfill->table;
    bool has_work = table->next_partitioning.partition_count > 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        has_work |= column->refuses_null;
        backfill->rewrites_rows |=
            column->state != STATE_PUBLIC && (column->source_column_id != 0 || column->generation_expression != NULL);
    }
    for (size_t i = 0; i < table->index_count; i++)
        has_work |= table->indexes[i].state != STATE_PUBLIC;
    for (size_t i = 0; i < table->check_count; i++)
        has_work |= table->checks[i].state != STATE_PUBLIC;
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        const struct table *parent =
            schema_find_table(backfill->context.schema, key->parent.database, key->parent.name);
        if (key->state != STATE_PUBLIC)
            VEC_PUSH(&backfill->context.arena, &backfill->references, reference_resolve(table, key, parent));
    }
    return has_work || backfill->rewrites_rows || backfill->references.len > 0;
}

static int run_in_context(struct backfill *backfill, const Catalog__Job *job, struct error *refusal, struct error *err)
{
    struct context *context = &backfill->context;
    const struct services *services = context->services;
    if (catalog_load(services->catalog, services->kv, MAX(job->schema_version, pd_schema_version_seen(services->pd)),
                     &context->schema, err) < 0)
        return -1;
    backfill->table = schema_find_table_by_id(context->schema, job->table_id);
    if (backfill->table == NULL || backfill->table->schema_version != job->schema_version)
        return error_set(err, ERR_SCHEMA_CHANGED, "Another sqlnode has taken the job further");
    if (!find_work(backfill) ||
        table_bind(context, backfill->table, statement_bind_stored, &context->arena, &backfill->bound, refusal) < 0)
        return 0;

    struct backfill_progress *progress = backfill->progress;
    if (slice_compare(slice_of_bytes(job->resume_key), buf_slice(&progress->resume_key)) > 0) {
        progress->row_count = job->row_count;
        progress->resume_key.len = 0;
        buf_put(&progress->resume_key, slice_of_bytes(job->resume_key));
    }
    return fill_each_partition(backfill, refusal, err);
}

int backfill_run(const struct services *services, const Catalog__Job *job, struct backfill_progress *progress,
                 struct error *refusal, struct error *err)
{
    struct time_zone *zone;
    if (time_zone_new(job->time_zone, &zone, refusal) < 0)
        return 0;
    struct backfill *backfill = MEM_NEW(struct backfill);
    struct context *context = &backfill->context;
    backfill->progress = progress;
    context_init(context, services);
    const struct time_zone *global_zone = context->eval.time_zone;
    context->eval.sql_mode = job->sql_mode;
    context->eval.is_strict = job->sql_mode & MODE_STRICT;
    context->eval.time_zone = zone;

    int result = run_in_context(backfill, job, refusal, err);
    schema_release(context->schema);
    context->eval.time_zone = global_zone;
    context_fini(context);
    free(backfill);
    time_zone_free(zone);
    return result;
}
