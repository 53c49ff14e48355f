#include "sqlnode/ddl/split_points.h"

#include <stdlib.h>

#include "common/rpc/message.h"
#include "sqlnode/ddl/job.h"

#define SAMPLES_PER_PART_MIN 3
#define STORED_KEYS_PER_PART 32

const Pd__WritesResponse *fetch_recent_writes(const struct services *services, struct key_range range,
                                              struct arena *arena, struct write_samples *samples, struct error *err)
{
    Pd__WritesRequest request = PD__WRITES_REQUEST__INIT;
    request.start_key = bytes_of(range.start);
    request.end_key = bytes_of(range.end);
    const Pd__WritesResponse *response =
        pd_call(services->pd, RPC_PD_GET_WRITES, &request, pd_deadline_ms(services), arena, err);
    if (response == NULL)
        return NULL;
    struct reader packed = reader_of(slice_of_bytes(response->samples));
    for (struct write_sample sample; write_sample_decode(&packed, &sample);)
        VEC_PUSH(arena, samples, sample);
    return response;
}

/* In key order. */
static int sample_writes(struct context *context, struct key_ranges ranges, struct write_samples *samples,
                         struct error *err)
{
    struct key_range span = {ranges.items[0].start, ranges.items[ranges.len - 1].end};
    struct write_samples all = {0};
    if (fetch_recent_writes(context->services, span, &context->arena, &all, err) == NULL)
        return -1;
    if (all.len > 1)
        qsort(all.items, all.len, sizeof(*all.items), write_sample_compare);
    for (size_t i = 0, r = 0; i < all.len; i++) {
        while (r + 1 < ranges.len && !key_before_end(all.items[i].key, ranges.items[r].end))
            r++;
        if (key_range_contains(ranges.items[r], all.items[i].key))
            VEC_PUSH(&context->arena, samples, all.items[i]);
    }
    return 0;
}

/* Keeps every n-th key, and doubles n whenever `kept` is full. */
static int thin_out_scan(struct context *context, struct txn_scan *scan, struct slice *kept, size_t capacity,
                         size_t *len, struct error *err)
{
    struct slice key, value;
    int result;
    for (uint64_t seen = 0, stride = 1; (result = txn_scan_next(scan, &key, &value, err)) == 1; seen++) {
        if (context->interrupted)
            return error_set(err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
        if (seen % stride != 0)
            continue;
        if (*len == capacity) {
            for (size_t i = 0; i < capacity; i += 2) {
                slice_free(kept[i + 1]);
                kept[i / 2] = kept[i];
            }
            *len /= 2;
            stride *= 2;
        }
        kept[(*len)++] = slice_clone(key);
    }
    return result;
}

static int sample_stored_keys(struct context *context, struct key_ranges ranges, size_t capacity,
                              struct write_samples *samples, struct error *err)
{
    struct txn *txn;
    if (txn_begin(context->services->kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &txn, err) < 0)
        return -1;
    struct txn_scan *scan = txn_scan_new(
        txn, &(struct txn_scan_options){.ranges = ranges.items, .range_count = ranges.len, .keys_only = true});
    struct slice *kept = ARENA_ARRAY(&context->arena, struct slice, capacity);
    size_t len = 0;
    int result = thin_out_scan(context, scan, kept, capacity, &len, err);
    txn_scan_free(scan);
    txn_rollback(txn);
    for (size_t i = 0; i < len; i++) {
        VEC_PUSH(&context->arena, samples, {arena_copy(&context->arena, kept[i]), .weight = 1});
        slice_free(kept[i]);
    }
    return result;
}

static void divide(struct write_samples samples, size_t count, struct arena *arena, struct key_list *points)
{
    uint64_t total = 0, passed = 0;
    for (size_t i = 0; i < samples.len; i++)
        total += samples.items[i].weight;
    for (size_t i = 1, part = 1; i < samples.len; i++) {
        passed += samples.items[i - 1].weight;
        if (passed * count < total * part || slice_equal(samples.items[i].key, samples.items[i - 1].key))
            continue;
        VEC_PUSH(arena, points, samples.items[i].key);
        part = passed * count / total + 1;
    }
}

int find_split_points(struct context *context, struct key_ranges ranges, size_t count, struct key_list *points,
                      struct error *err)
{
    struct write_samples samples = {0};
    if (sample_writes(context, ranges, &samples, err) < 0)
        return -1;
    if (samples.len < count * SAMPLES_PER_PART_MIN) {
        samples.len = 0;
        if (sample_stored_keys(context, ranges, count * STORED_KEYS_PER_PART, &samples, err) < 0)
            return -1;
    }
    divide(samples, count, &context->arena, points);
    return 0;
}
