/* A backfill goes through the rows in rounds. After each, all rows before the resume key are done.
 *
 * Stores take keys much faster in order, and a batch of neighbouring keys that fits one request commits in one phase.
 * So a round sorts what many rows need before it deals that out to batches, and new column values get a pass of their
 * own, before the pass that writes entries. Only a foreign key must be checked in the row's own snapshot; there a batch
 * is a run of rows. */
#include "sqlnode/ddl/backfill.h"

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "sqlnode/ddl/backfill_batch.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/txn/dispatch.h"

/* Leaves room in a request for the entry that takes a batch past its share. */
#define BATCH_BYTES (BATCH_BYTES_MAX / 16 * 15)
#define PARALLEL_BATCHES 8
#define ROUND_BATCHES_MAX 64
/* Rows come sorted, and any write to one of them conflicts, so long rounds would only lose more often. */
#define REWRITING_ROUND_BATCHES_MAX 16

struct pending_entry {
    struct entry entry;
    struct slice row_key;
};

struct round {
    struct backfill *backfill;
    struct arena arena;
    struct key_range rest; /* the rows that it has not read */
    uint64_t row_count;
    VEC(struct pending_entry) entries; /* empty where a batch is a run of rows */
    size_t weight;
    size_t dealt_count;
    size_t dealt_weight;

    struct backfill_batch *batches;
    size_t batch_count;
    size_t taken_count;
    size_t lost_count;
    struct backfill_batch *failed;
};

/* Returns 0 to go on, 1 once it has enough, or -1. */
typedef int row_taker(struct round *round, struct backfill_batch *reader, struct stored_row row);

static int read_rows(struct round *round, struct backfill_batch *reader, size_t rows_hint, row_taker *take)
{
    struct key_range range = round->rest;
    struct txn_scan_options options = {
        .view = TXN_SNAPSHOT, .ranges = &range, .range_count = 1, .rows_hint = rows_hint};
    struct txn_scan *scan = txn_scan_new(reader->txn, &options);
    struct stored_row row;
    int result;
    round->rest.start = range.end;
    while ((result = txn_scan_next(scan, &row.key, &row.value, &reader->err)) == 1) {
        round->row_count++;
        if ((result = take(round, reader, row)) == 0)
            continue;
        /* The copy's closing zero makes it the very next key. */
        round->rest.start = slice_of(arena_copy(&round->arena, row.key).data, row.key.len + 1);
        break;
    }
    txn_scan_free(scan);
    return result < 0 ? -1 : 0;
}

static struct backfill_batch *add_batch(struct round *round)
{
    struct backfill_batch *batch = &round->batches[round->batch_count++];
    batch->backfill = round->backfill;
    batch->rows_before = round->backfill->progress->row_count + round->row_count;
    return batch;
}

static int take_row(struct round *round, struct backfill_batch *batch, struct stored_row row)
{
    VEC_PUSH(&batch->arena, &batch->rows, {arena_copy(&batch->arena, row.key), arena_copy(&batch->arena, row.value)});
    return batch->rows.len == BATCH_KEYS_MAX || batch->arena.reserved_bytes > 2 * BATCH_BYTES;
}

static void read_runs_of_rows(struct round *round)
{
    while (round->batch_count < PARALLEL_BATCHES && round->failed == NULL &&
           slice_compare(round->rest.start, round->rest.end) < 0) {
        struct backfill_batch *batch = add_batch(round);
        if (batch_begin(batch) < 0 || read_rows(round, batch, BATCH_KEYS_MAX, take_row) < 0)
            round->failed = batch;
    }
}

/* In bytes, but so that a batch's limit on them also bounds its keys. */
static size_t entry_weight(const struct entry *entry)
{
    return MAX(entry->key.len + entry->value.len, BATCH_BYTES_MAX / BATCH_KEYS_MAX);
}

static int take_entries(struct round *round, struct backfill_batch *reader, struct stored_row stored)
{
    struct arena *arena = &round->arena;
    size_t count = table_entry_count(round->backfill->table);
    struct value *row;
    struct entry *entries;
    arena_reset(&reader->arena);
    uint64_t row_number = round->backfill->progress->row_count + round->row_count;
    if (batch_derive(reader, stored, row_number, &reader->arena, &row, &entries) < 0)
        return -1;
    struct slice row_key = arena_copy(arena, stored.key);
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        if (entry->key.data == NULL)
            continue;
        entry->key = arena_copy(arena, entry->key);
        entry->value = arena_copy(arena, entry->value);
        VEC_PUSH(arena, &round->entries, {*entry, row_key});
        round->weight += entry_weight(entry);
    }
    /* Rows that need nothing count too, or progress would not show. */
    return round->weight >= round->batch_count * BATCH_BYTES || round->row_count >= round->batch_count * BATCH_KEYS_MAX;
}

static int compare_entries(const void *a, const void *b)
{
    return slice_compare(((const struct pending_entry *)a)->entry.key, ((const struct pending_entry *)b)->entry.key);
}

static void sort_entries(void *argument)
{
    struct round *round = argument;
    qsort(round->entries.items, round->entries.len, sizeof(*round->entries.items), compare_entries);
}

/* All batches begin before the scan's snapshot, so each conflicts with whatever the scan has not seen. */
static void read_sorted_entries(struct round *round)
{
    struct backfill_batch *batch = NULL;
    while (round->batch_count < round->backfill->round_batches && round->failed == NULL) {
        batch = add_batch(round);
        if (batch_begin(batch) < 0)
            round->failed = batch;
    }
    if (round->failed == NULL && read_rows(round, batch, round->batch_count * BATCH_KEYS_MAX, take_entries) < 0)
        round->failed = batch;
    if (round->failed == NULL && round->entries.len > 1 && !round->backfill->rewrites_rows)
        fiber_run_job(round->backfill->context.services->io, IO_LANE_BACKGROUND, sort_entries, round);
}

static int put_share_of_entries(struct round *round, struct backfill_batch *batch)
{
    size_t share = MAX((round->weight + round->batch_count - 1) / round->batch_count, BATCH_BYTES / 8);
    size_t first = round->dealt_count;
    while (round->dealt_count < round->entries.len && round->dealt_weight < round->taken_count * share)
        round->dealt_weight += entry_weight(&round->entries.items[round->dealt_count++].entry);
    size_t end = round->dealt_count;
    if (round->backfill->rewrites_rows)
        batch->rows_before += first;
    for (size_t i = first; i < end; i++) {
        VEC_PUSH(&batch->arena, &batch->rows, {round->entries.items[i].row_key});
        VEC_PUSH(&batch->arena, &batch->entry_keys, round->entries.items[i].entry.key);
    }
    for (size_t i = first; i < end; i++) {
        if (batch_put_entry(batch, &round->entries.items[i].entry) < 0)
            return -1;
    }
    return 0;
}

static void write_batches(void *argument)
{
    struct round *round = argument;
    while (round->taken_count < round->batch_count && round->failed == NULL) {
        struct backfill_batch *batch = &round->batches[round->taken_count++];
        int result = round->entries.len > 0 ? put_share_of_entries(round, batch) : batch_fill_rows(batch);
        if (result == 0 && batch_commit(batch) == 0)
            continue;
        round->lost_count++;
        if (batch_recover(batch) < 0 && round->failed == NULL)
            round->failed = batch;
    }
}

static int run_round(struct backfill *backfill, struct slice end, struct error *refusal, struct error *err)
{
    struct io *io = backfill->context.services->io;
    struct backfill_progress *progress = backfill->progress;
    struct round round = {.backfill = backfill, .batches = MEM_ARRAY(struct backfill_batch, ROUND_BATCHES_MAX)};
    round.rest = (struct key_range){arena_copy(&round.arena, buf_slice(&progress->resume_key)), end};
    if (backfill->references.len > 0)
        read_runs_of_rows(&round);
    else
        read_sorted_entries(&round);
    struct fiber_group group = {0};
    for (size_t i = 0; i < PARALLEL_BATCHES; i++)
        fiber_group_spawn(io, &group, write_batches, &round);
    fiber_group_join(io, &group);

    /* A long round gives other writers more time to get in its way. */
    size_t batches_max = backfill->rewrites_rows ? REWRITING_ROUND_BATCHES_MAX : ROUND_BATCHES_MAX;
    backfill->round_batches = round.lost_count > round.batch_count / 4 ? MAX(backfill->round_batches / 2, 2)
                                                                       : MIN(backfill->round_batches * 4, batches_max);
    int result = round.failed == NULL ? 0 : -1;
    if (result == 0) {
        progress->row_count += round.row_count;
        progress->resume_key.len = 0;
        buf_put(&progress->resume_key, round.rest.start);
    } else {
        *(round.failed->is_refused ? refusal : err) = round.failed->err;
    }
    for (size_t i = 0; i < round.batch_count; i++)
        batch_fini(&round.batches[i]);
    free(round.batches);
    arena_fini(&round.arena);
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

static bool has_derived_hidden_column(const struct table *table)
{
    for (size_t i = table->public_column_count; i < table->column_count; i++) {
        if (table->columns[i].source_column_id != 0 || table->columns[i].generation_expression != NULL)
            return true;
    }
    return false;
}

static bool has_hidden_entries_or_references(const struct table *table)
{
    bool has_some = table->next_partitioning.partition_count > 0;
    for (size_t i = 0; i < table->index_count; i++)
        has_some |= table->indexes[i].state != STATE_PUBLIC;
    for (size_t i = 0; i < table->foreign_key_count; i++)
        has_some |= table->foreign_keys[i].state != STATE_PUBLIC;
    return has_some;
}

bool backfill_is_needed(const struct table *table)
{
    bool is_needed = has_derived_hidden_column(table) || has_hidden_entries_or_references(table);
    for (size_t i = 0; i < table->column_count; i++)
        is_needed |= table->columns[i].refuses_null;
    for (size_t i = 0; i < table->check_count; i++)
        is_needed |= table->checks[i].state != STATE_PUBLIC;
    return is_needed;
}

static int compare_progress(const struct backfill_progress *progress, const Catalog__Job *job)
{
    if (progress->has_rewritten_rows != job->has_rewritten_rows)
        return progress->has_rewritten_rows ? 1 : -1;
    return slice_compare(buf_slice(&progress->resume_key), slice_of_bytes(job->resume_key));
}

void backfill_note_progress(const struct backfill_progress *progress, Catalog__Job *job)
{
    if (compare_progress(progress, job) <= 0)
        return;
    job->has_rewritten_rows = progress->has_rewritten_rows;
    job->row_count = progress->row_count;
    job->resume_key = bytes_of(buf_slice(&progress->resume_key));
}

static void find_new_references(struct backfill *backfill)
{
    const struct table *table = backfill->table;
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        const struct table *parent =
            schema_find_table(backfill->context.schema, key->parent.database, key->parent.name);
        if (key->state != STATE_PUBLIC)
            VEC_PUSH(&backfill->context.arena, &backfill->references, reference_resolve(table, key, parent));
    }
}

static int run_passes(struct backfill *backfill, struct error *refusal, struct error *err)
{
    struct backfill_progress *progress = backfill->progress;
    if (has_derived_hidden_column(backfill->table) && !progress->has_rewritten_rows) {
        backfill->rewrites_rows = true;
        if (fill_each_partition(backfill, refusal, err) < 0)
            return -1;
        if (refusal->code != ERR_NONE || !has_hidden_entries_or_references(backfill->table))
            return 0;
        backfill->rewrites_rows = false;
        progress->has_rewritten_rows = true;
        progress->row_count = 0;
        progress->resume_key.len = 0;
    }
    find_new_references(backfill);
    return fill_each_partition(backfill, refusal, err);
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
    if (!backfill_is_needed(backfill->table) || table_bind(context, backfill->table, statement_bind_stored,
                                                           &context->arena, &backfill->maker.bound, refusal) < 0)
        return 0;

    struct backfill_progress *progress = backfill->progress;
    if (compare_progress(progress, job) < 0) {
        progress->has_rewritten_rows = job->has_rewritten_rows;
        progress->row_count = job->row_count;
        progress->resume_key.len = 0;
        buf_put(&progress->resume_key, slice_of_bytes(job->resume_key));
    }
    return run_passes(backfill, refusal, err);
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
    backfill->maker.context = context;
    backfill->round_batches = 1;
    context_init(context, services);
    const struct time_zone *global_zone = context->eval.time_zone;
    context->eval.sql_mode = job->sql_mode;
    context->eval.is_strict = job->sql_mode & MODE_STRICT;
    context->eval.time_zone = zone;

    int result = run_in_context(backfill, job, refusal, err);
    schema_release(context->schema);
    context->eval.time_zone = global_zone;
    context_fini(context);
    entry_maker_fini(&backfill->maker);
    free(backfill);
    time_zone_free(zone);
    return result;
}
