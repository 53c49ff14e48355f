/* Sorting: in memory, or by merging sorted runs from a spool. A record is a key that orders under memcmp, and then the
 * row. Equal rows keep the order in which they came. Under a LIMIT only the least rows so far are kept. */
#include "common/base/mem.h"
#include "common/codec/key.h"
#include "common/io/fiber.h"
#include "sqlnode/exec/merge.h"
#include "sqlnode/exec/spool.h"

#define KEY_LENGTH_BYTES 4
/* More are sorted off the loop. */
#define INLINE_SORT_ROWS_MAX 8192
#define TRIM_ROWS_MIN 256

struct sort_entry {
    uint64_t prefix; /* the key's first bytes, which decide most comparisons */
    const uint8_t *record;
    uint32_t len;
};

struct sort {
    struct op op;
    uint64_t limit;
    struct buf record;
    struct arena records;
    struct sort_entry *entries;
    size_t count;
    size_t capacity;
    size_t position;
    struct slice cutoff; /* if it has data, no key from here on is within the limit */

    struct spool spool;
    VEC(uint64_t) run_ends;
    struct spool_reader *readers;
    struct slice *reader_records;
    struct merge merge;
};

static struct slice record_key(const uint8_t *record)
{
    return slice_of(record + KEY_LENGTH_BYTES, load_le(record, KEY_LENGTH_BYTES));
}

static inline bool is_before(const struct sort_entry *a, const struct sort_entry *b)
{
    if (LIKELY(a->prefix != b->prefix))
        return a->prefix < b->prefix;
    return slice_compare(record_key(a->record), record_key(b->record)) < 0;
}

/* Stable, and with the comparison inlined, neither of which qsort() offers. `spare` has room for half the entries. */
static void merge_sort(struct sort_entry *entries, size_t count, struct sort_entry *spare)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(entries, half, spare);
    merge_sort(entries + half, count - half, spare);
    if (!is_before(&entries[half], &entries[half - 1]))
        return;
    const struct sort_entry *left = memcpy(spare, entries, half * sizeof(*entries)), *right = entries + half;
    struct sort_entry *out = entries;
    while (out < right && right < entries + count) {
        bool takes_right = is_before(right, left);
        *out++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    memcpy(out, left, (size_t)(right - out) * sizeof(*out));
}

static void sort_entries_now(void *argument)
{
    struct sort *sort = argument;
    struct sort_entry *spare = mem_alloc((sort->count / 2) * sizeof(*spare));
    merge_sort(sort->entries, sort->count, spare);
    free(spare);
}

static void sort_entries(struct sort *sort)
{
    if (sort->count > INLINE_SORT_ROWS_MAX)
        fiber_run_job(sort->op.run->context->services->io, IO_LANE_BACKGROUND, sort_entries_now, sort);
    else if (sort->count > 1)
        sort_entries_now(sort);
    sort->count = MIN(sort->count, sort->limit);
}

static void drop_entries(struct sort *sort)
{
    arena_fini(&sort->records);
    free(sort->entries);
    sort->entries = NULL;
    sort->count = sort->capacity = sort->position = 0;
    sort->cutoff = SLICE_NONE;
    run_charge(sort->op.run, &sort->op.charged_bytes, 0);
}

static void trim_to_limit(struct sort *sort)
{
    sort_entries(sort);
    struct arena kept = {0};
    for (size_t i = 0; i < sort->count; i++) {
        struct sort_entry *entry = &sort->entries[i];
        entry->record = memcpy(arena_alloc(&kept, entry->len), entry->record, entry->len);
        sort->cutoff = record_key(entry->record);
    }
    arena_fini(&sort->records);
    sort->records = kept;
}

static int spill_run(struct sort *sort, struct error *err)
{
    sort_entries(sort);
    sort->spool.is_spilling = true;
    for (size_t i = 0; i < sort->count; i++) {
        if (spool_add(&sort->spool, slice_of(sort->entries[i].record, sort->entries[i].len), err) < 0)
            return -1;
    }
    VEC_PUSH(&sort->op.scratch, &sort->run_ends, spool_size(&sort->spool));
    drop_entries(sort);
    return 0;
}

static int add_row(struct sort *sort, struct error *err)
{
    struct run *run = sort->op.run;
    const struct sort_keys *keys = &sort->op.plan->keys;
    struct buf *record = &sort->record;
    record->len = 0;
    buf_extend(record, KEY_LENGTH_BYTES);
    for (size_t i = 0; i < keys->len; i++) {
        uint32_t slot = keys->items[i].slot;
        key_put_datum(record, run->slots[slot],
                      (struct key_part){&run->plan->slots.items[slot].type, 0, keys->items[i].is_descending});
    }
    struct slice key = slice_after(buf_slice(record), KEY_LENGTH_BYTES);
    if (sort->cutoff.data != NULL && slice_compare(key, sort->cutoff) >= 0)
        return 0;
    uint8_t prefix[sizeof(uint64_t)] = {0};
    memcpy(prefix, key.data, MIN(key.len, sizeof(prefix)));
    store_le(record->data, key.len, KEY_LENGTH_BYTES);
    pack_slots(run, &sort->op.plan->carried, record);
    if (record->len > UINT32_MAX)
        return error_set(err, ERR_ENTRY_TOO_LARGE, "A row of %zu bytes is too large to sort", record->len);

    if (sort->count == sort->capacity) {
        sort->capacity = MAX(sort->capacity * 2, 128);
        sort->entries = mem_realloc(sort->entries, sort->capacity * sizeof(*sort->entries));
    }
    sort->entries[sort->count] = (struct sort_entry){
        load_be(prefix, sizeof(prefix)), memcpy(arena_alloc(&sort->records, record->len), record->data, record->len),
        (uint32_t)record->len};
    if (++sort->count >= TRIM_ROWS_MIN && sort->count / 2 >= sort->limit)
        trim_to_limit(sort);
    run_charge(run, &sort->op.charged_bytes, sort->records.reserved_bytes + sort->capacity * sizeof(*sort->entries));
    return run_should_spill(run, sort->op.charged_bytes) ? spill_run(sort, err) : 0;
}

static int start_merge(struct sort *sort, struct error *err)
{
    if (spill_run(sort, err) < 0)
        return -1;
    size_t count = sort->run_ends.len;
    sort->op.spilled_bytes += spool_size(&sort->spool);
    sort->readers = ARENA_ARRAY(&sort->op.scratch, struct spool_reader, count);
    sort->reader_records = ARENA_ARRAY(&sort->op.scratch, struct slice, count);
    sort->merge = (struct merge){ARENA_ARRAY(&sort->op.scratch, struct merge_head, count)};
    for (size_t i = 0; i < count; i++) {
        spool_reader_start(&sort->readers[i], &sort->spool, i > 0 ? sort->run_ends.items[i - 1] : 0,
                           sort->run_ends.items[i]);
        int status = spool_read(&sort->readers[i], &sort->reader_records[i], err);
        if (status < 0)
            return -1;
        if (status > 0)
            merge_add(&sort->merge, (struct merge_head){record_key(sort->reader_records[i].data), i});
    }
    return 0;
}

static void sort_close(struct op *op)
{
    struct sort *sort = (struct sort *)op;
    for (size_t i = 0; sort->readers != NULL && i < sort->run_ends.len; i++)
        spool_reader_fini(&sort->readers[i]);
    drop_entries(sort);
    spool_fini(&sort->spool);
    buf_fini(&sort->record);
    operator_begin_row(op);
    *sort = (struct sort){.op = *op, .spool.run = op->run};
}

static int sort_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct sort *sort = (struct sort *)op;
    uint64_t offset;
    sort_close(op);
    if (run_limit(op->run, &op->plan->limit, &offset, &sort->limit, err) < 0 ||
        operator_open(op->inputs[0], ALL_ROWS, err) < 0)
        return -1;
    int status;
    while ((status = operator_next(op->inputs[0], err)) > 0) {
        if (add_row(sort, err) < 0)
            return -1;
    }
    if (status < 0)
        return -1;
    if (sort->run_ends.len > 0)
        return start_merge(sort, err);
    sort_entries(sort);
    return 0;
}

static int next_merged(struct sort *sort, struct slice *record, struct error *err)
{
    struct merge *merge = &sort->merge;
    if (sort->position++ > 0) {
        size_t stream = merge->heads[0].stream;
        int status = spool_read(&sort->readers[stream], &sort->reader_records[stream], err);
        if (status < 0)
            return -1;
        status > 0 ? merge_advance(merge, record_key(sort->reader_records[stream].data)) : merge_drop(merge);
    }
    if (merge->count == 0)
        return 0;
    *record = sort->reader_records[merge->heads[0].stream];
    return 1;
}

static int sort_next(struct op *op, struct error *err)
{
    struct sort *sort = (struct sort *)op;
    struct slice record;
    if (sort->readers != NULL) {
        int status = next_merged(sort, &record, err);
        if (status <= 0)
            return status;
    } else if (sort->position < sort->count) {
        record = slice_of(sort->entries[sort->position].record, sort->entries[sort->position].len);
        sort->position++;
    } else {
        return 0;
    }
    struct slice row = slice_after(record, KEY_LENGTH_BYTES + record_key(record.data).len);
    return unpack_slots(op->run, &op->plan->carried, row, err) < 0 ? -1 : 1;
}

const struct operator_class sort_class = {sizeof(struct sort), sort_open, sort_next, sort_close};
