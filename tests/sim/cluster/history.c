#include "tests/sim/cluster/history.h"

#include <stdlib.h>

#include "tests/sim/cluster/cluster.h"

#define FOR_EACH_ITEM(item, vec) \
    for (__typeof__(*(vec).items) *item = (vec).items; (vec).len > 0 && item < (vec).items + (vec).len; item++)

struct txn_record *history_add_txn(struct history *history)
{
    struct txn_record *txn = ARENA_NEW(&history->arena, struct txn_record);
    VEC_PUSH(&history->arena, &history->txns, txn);
    txn->number = history->txns.len;
    txn->begin_tick = history_tick(history);
    return txn;
}

static struct txn_record *writer_of(const struct history *history, value_id value)
{
    uint64_t number = value >> 8;
    EXPECT(number >= 1 && number <= history->txns.len, "nobody wrote the value %lx", value);
    return history->txns.items[number - 1];
}

static struct version_record version_at(const struct history *history, size_t key, uint64_t ts)
{
    struct version_records versions = history->versions[key];
    size_t first = 0;
    for (size_t end = versions.len; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (versions.items[middle].commit_ts <= ts)
            end = middle;
        else
            first = middle + 1;
    }
    return first < versions.len ? versions.items[first] : (struct version_record){0};
}

/* ---- Atomicity and durability ---- */

static bool repeats_older(const struct history *history, size_t key, const struct version_record *version)
{
    return version->value == version_at(history, key, version->commit_ts - 1).value;
}

/* Whether the version is a streamed transaction's repeat of a value. One that put nothing has no known commit_ts. */
static bool is_held_by_stream(const struct history *history, size_t key, const struct version_record *version)
{
    bool is_held = false;
    FOR_EACH_ITEM(item, history->txns)
    {
        const struct txn_record *txn = *item;
        if (txn->keys[key].is_written && txn->commit_ts == version->commit_ts)
            return false;
        is_held |= txn->is_streamed && txn->outcome != OUTCOME_FAILED &&
                   (txn->keys[key].is_pinned || (txn->undone_keys >> key & 1)) &&
                   (txn->commit_ts == 0 ? txn->start_ts < version->commit_ts : txn->commit_ts == version->commit_ts);
    }
    return is_held;
}

static void find_commit_timestamps(struct history *history)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        FOR_EACH_ITEM(version, history->versions[key])
        {
            if (version->value == 0 || repeats_older(history, key, version))
                continue;
            struct txn_record *txn = writer_of(history, version->value);
            EXPECT(txn->outcome != OUTCOME_FAILED, "failed transaction %lu is visible on key %zu", txn->start_ts, key);
            EXPECT(txn->keys[key].is_written && txn->keys[key].written == version->value,
                   "key %zu holds a write that transaction %lu undid or never made", key, txn->start_ts);
            EXPECT(txn->commit_ts == 0 || txn->commit_ts == version->commit_ts,
                   "transaction %lu committed at both %lu and %lu", txn->start_ts, txn->commit_ts, version->commit_ts);
            txn->commit_ts = version->commit_ts;
        }
    }
}

static void check_writes(const struct history *history)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        size_t committed_count = 0;
        FOR_EACH_ITEM(item, history->txns)
        {
            const struct txn_record *txn = *item;
            if (!txn->keys[key].is_written || (txn->commit_ts == 0 && txn->outcome != OUTCOME_ACKNOWLEDGED))
                continue;
            struct version_record version = version_at(history, key, txn->commit_ts);
            EXPECT(txn->commit_ts > txn->start_ts && version.commit_ts == txn->commit_ts &&
                       version.value == txn->keys[key].written,
                   "transaction %lu (commit_ts %lu) lost its write of key %zu", txn->start_ts, txn->commit_ts, key);
            committed_count++;
        }
        FOR_EACH_ITEM(version, history->versions[key])
        {
            committed_count += repeats_older(history, key, version) && is_held_by_stream(history, key, version);
        }
        EXPECT(committed_count == history->versions[key].len, "key %zu has %zu versions from %zu commits", key,
               history->versions[key].len, committed_count);
    }
}

/* ---- Snapshot isolation ---- */

static void check_no_lost_update(const struct history *history, const struct txn_record *txn)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        const struct key_use *use = &txn->keys[key];
        if (!use->is_written && !use->is_pinned)
            continue;
        /* Of a key that it only held, another's version at the very same timestamp counts too. */
        struct version_record replaced = version_at(history, key, txn->commit_ts - use->is_written);
        EXPECT(!use->is_pinned || replaced.value == use->pinned,
               "transaction %lu relied on %lx in key %zu, but committed over %lx", txn->start_ts, use->pinned, key,
               replaced.value);
        EXPECT(!txn->is_optimistic || version_at(history, key, txn->commit_ts - 1).commit_ts < txn->start_ts,
               "optimistic transaction %lu missed a conflict on key %zu", txn->start_ts, key);
    }
}

static void check_snapshot_read(const struct history *history, const struct read_record *read)
{
    value_id expected = version_at(history, read->key, read->read_ts).value;
    EXPECT(read->value == expected, "key %zu read %lx at %lu, but held %lx", read->key, read->value, read->read_ts,
           expected);
}

/* ---- Real-time order ---- */

/* Some version with this value is no older than all that was acknowledged before, and its commit had begun. */
static void check_latest_read(const struct history *history, const struct read_record *read)
{
    uint64_t oldest_ts = 0;
    uint64_t newest_match_ts = 0;
    FOR_EACH_ITEM(item, history->txns)
    {
        const struct txn_record *txn = *item;
        if (txn->commit_ts == 0 || !txn->keys[read->key].is_written)
            continue;
        if (txn->outcome == OUTCOME_ACKNOWLEDGED && txn->end_tick < read->begin_tick)
            oldest_ts = MAX(oldest_ts, txn->commit_ts);
        if (txn->keys[read->key].written == read->value && txn->commit_tick < read->end_tick)
            newest_match_ts = MAX(newest_match_ts, txn->commit_ts);
    }
    FOR_EACH_ITEM(earlier, history->reads)
    {
        if (earlier->read_ts == 0 && earlier->key == read->key && earlier->end_tick < read->begin_tick &&
            earlier->value != 0)
            oldest_ts = MAX(oldest_ts, writer_of(history, earlier->value)->commit_ts);
    }
    EXPECT(newest_match_ts >= oldest_ts && (newest_match_ts != 0 || read->value == 0),
           "the latest value of key %zu read as %lx, which is stale or uncommitted (%lu was visible)", read->key,
           read->value, oldest_ts);
}

static void check_pair_order(const struct txn_record *a, const struct txn_record *b)
{
    EXPECT(a == b || a->start_ts != b->start_ts, "timestamp %lu was issued twice", a->start_ts);
    if (a->outcome != OUTCOME_ACKNOWLEDGED)
        return;
    EXPECT(a->end_tick > b->begin_tick || a->commit_ts < b->start_ts,
           "transaction %lu began after %lu was acknowledged, yet does not see it", b->start_ts, a->start_ts);
    uint64_t asked_tick = b->is_single_statement ? b->begin_tick : b->commit_tick;
    EXPECT(b->commit_ts == 0 || a->end_tick > asked_tick || a->commit_ts < b->commit_ts,
           "transaction %lu committed after %lu was acknowledged, yet not above it", b->start_ts, a->start_ts);
}

static void check_order(const struct history *history, const struct txn_record *txn)
{
    FOR_EACH_ITEM(other, history->txns)
    {
        if ((*other)->start_ts != 0)
            check_pair_order(txn, *other);
    }
    FOR_EACH_ITEM(fence, history->fences)
    {
        EXPECT(txn->schema_version >= fence->schema_version || txn->commit_ts < fence->later_ts,
               "transaction %lu committed under schema %lu after the fence for %lu", txn->start_ts, txn->schema_version,
               fence->schema_version);
    }
}

/* ---- Ids ---- */

static int compare_ids(const void *a_pointer, const void *b_pointer)
{
    const struct id_record *a = a_pointer;
    const struct id_record *b = b_pointer;
    if (a->counter_id != b->counter_id)
        return a->counter_id < b->counter_id ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void check_ids(struct history *history)
{
    if (history->ids.len > 0)
        qsort(history->ids.items, history->ids.len, sizeof(struct id_record), compare_ids);
    for (size_t i = 1; i < history->ids.len; i++) {
        const struct id_record *run = &history->ids.items[i];
        EXPECT(run->counter_id != run[-1].counter_id || run->first > run[-1].last, "counter %lu gave id %lu twice",
               run->counter_id, run->first);
    }
}

void history_check(struct history *history)
{
    find_commit_timestamps(history);
    check_writes(history);
    FOR_EACH_ITEM(txn, history->txns)
    {
        if ((*txn)->commit_ts != 0)
            check_no_lost_update(history, *txn);
        if ((*txn)->start_ts != 0)
            check_order(history, *txn);
    }
    FOR_EACH_ITEM(read, history->reads)
    {
        if (read->read_ts != 0)
            check_snapshot_read(history, read);
        else
            check_latest_read(history, read);
    }
    check_ids(history);
}
