/* Garbage collection in a simulated cluster: the sqlnodes' part, and a way into the stores. */
#include "kvnode/engine/engine.h"
#include "kvnode/kvnode.h"
#include "tests/sim/cluster/cluster.h"

static struct cluster *cluster_of(struct collector *collector)
{
    return CONTAINER_OF(collector, struct member, collector)->cluster;
}

static uint64_t life_ms(struct collector *collector)
{
    return cluster_of(collector)->shape.life_ms;
}

static int run_round(struct collector *collector, struct collection_round round, struct error *err)
{
    struct cluster *cluster = cluster_of(collector);
    bool has_dropped = garbage_is_due(cluster->dropped_ts, round.safe_ts);
    if (!round.has_garbage && !has_dropped)
        return 0;
    cluster->round_count++;
    if (collector_release(collector, err) < 0 || (has_dropped && collector_erase(collector, cluster->dropped, err) < 0))
        return -1;
    if (has_dropped)
        cluster->dropped_ts = 0;
    return 0;
}

void member_start_collector(struct member *member)
{
    if (member->cluster->shape.life_ms == 0)
        return;
    member->collector = (struct collector){member->client, life_ms};
    if (member != &member->cluster->observer)
        member->collector.run_round = run_round;
    collector_start(&member->collector);
}

static void count_record(struct slice store_key, struct slice value, struct stored_counts *counts)
{
    struct version version;
    if (store_key.data[0] == SPACE_NEWEST && version_decode(value, &version) && version.value.data != NULL)
        counts->rows++;
    else if (store_key.data[0] == SPACE_LOCK)
        counts->locks += value.len > 0; /* a stop is empty */
    else
        counts->garbage++;
}

struct stored_counts member_count_stored(struct member *member)
{
    struct stored_counts counts = {0};
    struct store_cursor *cursor = store_cursor_new(kvnode_store(member->kvnode), NULL, false);
    for (bool more = store_cursor_seek(cursor, SLICE_LITERAL("\1")); more; more = store_cursor_next(cursor))
        count_record(store_cursor_key(cursor), store_cursor_value(cursor), &counts);
    store_cursor_free(cursor);
    return counts;
}

void member_tamper(struct member *member, struct slice key)
{
    struct store *store = kvnode_store(member->kvnode);
    struct arena arena = {0};
    struct buf store_key = {0};
    struct buf batch = {0};
    struct slice record;
    MUST_SUCCEED(store_get(store, NULL, layout_key(SPACE_NEWEST, key, &store_key), &arena, &record, &fatal));
    store_batch_put(&batch, buf_slice(&store_key), record);
    batch.data[batch.len - 1] ^= 1;
    MUST_SUCCEED(store_write(store, buf_slice(&batch), &fatal));
    buf_fini(&batch);
    buf_fini(&store_key);
    arena_fini(&arena);
}
