/* A table's statistics are one key in the range of its first partition, ahead of its indexes and rows, so that DROP and
 * TRUNCATE dispose of them. Each loop caches what it has needed, and has at most one fiber that refreshes it. */
#include "sqlnode/plan/statistics.h"

#include "common/base/mem.h"
#include "common/codec/key.h"
#include "common/io/fiber.h"

#define KEY_SUFFIX "_a"
#define RELOAD_MS 30000
#define UNUSED_MS (3600 * 1000)
/* Without ANALYZE TABLE a smaller table gets none: any plan is quick on it, and it may grow at any moment. */
#define AUTOMATIC_ROWS_MIN 1000
/* Changes through other loops are not counted here, so age alone also makes them stale. */
#define STALE_MS (600 * 1000)
#define STALE_GATHERINGS 200

struct cached {
    uint64_t id; /* of the first partition */
    struct arena arena;
    const struct table_statistics *statistics;
    uint64_t checked_ms;    /* 0 for never */
    bool is_due;            /* for the fiber, whenever it was checked */
    uint64_t changed_count; /* of rows, through this loop, since they were gathered */
    struct list_link link;  /* by last check */
};

struct statistics_cache {
    struct hashmap tables;
    struct list by_check;
    uint64_t adopted_count;
    /* What the fiber is at work on, if `schema` is not NULL. */
    const struct services *services;
    const struct schema *schema;
    const struct table *table;
};

struct statistics_cache *statistics_cache_new(void)
{
    return MEM_NEW(struct statistics_cache);
}

static void forget(struct statistics_cache *cache, struct cached *cached)
{
    hashmap_remove(&cache->tables, HASH_KEY(cached->id));
    list_remove(&cached->link);
    arena_fini(&cached->arena);
    free(cached);
}

void statistics_cache_free(struct statistics_cache *cache)
{
    LIST_FOR_EACH (cached, &cache->by_check, struct cached, link)
        forget(cache, cached);
    hashmap_fini(&cache->tables);
    free(cache);
}

static struct cached *find(const struct services *services, const struct table *table)
{
    if (services->statistics == NULL || table->kind != TABLE_STORED)
        return NULL;
    return hashmap_get(&services->statistics->tables, HASH_KEY(table->partitioning.partitions[0].id));
}

/* Also forgets the tables that no plan has needed for long, such as dropped ones. */
static struct cached *mark_checked(const struct services *services, const struct table *table)
{
    struct statistics_cache *cache = services->statistics;
    struct cached *cached = find(services, table), *oldest;
    if (cached == NULL) {
        cached = MEM_NEW(struct cached);
        cached->id = table->partitioning.partitions[0].id;
        hashmap_put(&cache->tables, HASH_KEY(cached->id), cached);
    }
    cached->checked_ms = io_now_ms(services->io);
    cached->is_due = false;
    list_remove(&cached->link);
    list_append(&cache->by_check, &cached->link);
    while ((oldest = LIST_ITEM(cache->by_check.first, struct cached, link))->checked_ms + UNUSED_MS <
           cached->checked_ms)
        forget(cache, oldest);
    return cached;
}

static struct cached *adopt(const struct services *services, const struct table *table, struct slice stored)
{
    struct cached *cached = mark_checked(services, table);
    uint64_t gathered_before = cached->statistics != NULL ? cached->statistics->gathered_unix_ms : 0;
    arena_fini(&cached->arena);
    cached->statistics =
        stored.data != NULL ? statistics_decode(arena_copy(&cached->arena, stored), table, &cached->arena) : NULL;
    if (cached->statistics != NULL && cached->statistics->gathered_unix_ms != gathered_before) {
        cached->changed_count = 0;
        services->statistics->adopted_count++;
    }
    return cached;
}

const struct table_statistics *statistics_find(const struct context *context, const struct table *table)
{
    const struct cached *cached = find(context->services, table);
    return cached != NULL ? cached->statistics : NULL;
}

void statistics_count_changes(const struct context *context, const struct table *table, uint64_t row_count)
{
    struct cached *cached = find(context->services, table);
    if (cached != NULL)
        cached->changed_count += row_count;
}

static bool has_changed_much(const struct cached *cached)
{
    double known_rows = cached->statistics != NULL ? cached->statistics->row_count : 0;
    return (double)cached->changed_count >= MAX(known_rows / 2, AUTOMATIC_ROWS_MIN);
}

static bool is_stale(const struct cached *cached, struct io *io)
{
    const struct table_statistics *statistics = cached->statistics;
    return statistics == NULL || has_changed_much(cached) ||
           io_wall_us(io) / 1000 >
               statistics->gathered_unix_ms + MAX(STALE_MS, STALE_GATHERINGS * statistics->gathering_ms);
}

static struct slice stored_key(const struct table *table, struct arena *arena)
{
    struct buf key = {0};
    key_put_table_prefix(&key, (int64_t)table->partitioning.partitions[0].id);
    buf_put_string(&key, KEY_SUFFIX);
    struct slice copy = arena_copy(arena, buf_slice(&key));
    buf_fini(&key);
    return copy;
}

int statistics_read(const struct context *context, const struct table *table, struct arena *arena,
                    const struct table_statistics **statistics, struct error *err)
{
    struct slice stored;
    /* No fence concerns a reader that only shows them. */
    if (kv_get_latest(context->services->kv, UINT64_MAX, stored_key(table, arena), arena, &stored, err) < 0)
        return -1;
    *statistics = stored.data != NULL ? statistics_decode(stored, table, arena) : NULL;
    return 0;
}

void statistics_load_once(const struct context *context, const struct table *table)
{
    const struct services *services = context->services;
    if (services->statistics == NULL || table->kind != TABLE_STORED || find(services, table) != NULL)
        return;
    struct arena arena = {0};
    struct slice stored;
    struct error ignored;
    if (kv_get_latest(services->kv, UINT64_MAX, stored_key(table, &arena), &arena, &stored, &ignored) < 0)
        stored = SLICE_NONE;
    if (statistics_find(context, table) == NULL)
        adopt(services, table, stored)->is_due = true;
    arena_fini(&arena);
}

/* Time counts too, since only planning sets off a refresh. */
uint64_t statistics_generation(const struct context *context)
{
    const struct services *services = context->services;
    return services->statistics != NULL ? services->statistics->adopted_count + io_now_ms(services->io) / RELOAD_MS : 0;
}

static int store(const struct services *services, const struct table *table, struct slice stored, struct arena *arena,
                 struct error *err)
{
    struct txn *txn;
    if (txn_begin(services->kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &txn, err) < 0)
        return -1;
    if (txn_put(txn, stored_key(table, arena), stored, err) < 0) {
        txn_rollback(txn);
        return -1;
    }
    /* A conflict means that another node has just stored some that are as good. */
    return txn_commit(txn, err) < 0 && err->code != ERR_WRITE_CONFLICT ? -1 : 0;
}

static int gather_and_store(const struct services *services, const struct table *table, double rows_min,
                            const _Atomic bool *interrupted, struct error *err)
{
    struct txn *txn;
    if (txn_begin(services->kv, &(struct txn_options){.interrupted = interrupted}, &txn, err) < 0)
        return -1;
    struct buf stored = {0};
    struct arena arena = {0};
    int status = statistics_gather(services->io, txn, table, &stored, err);
    txn_rollback(txn);
    if (status == 0 && statistics_decode(buf_slice(&stored), table, &arena)->row_count >= rows_min &&
        (status = store(services, table, buf_slice(&stored), &arena, err)) == 0)
        adopt(services, table, buf_slice(&stored));
    arena_fini(&arena);
    buf_fini(&stored);
    return status;
}

int statistics_analyze(struct context *context, const struct table *table, struct error *err)
{
    context->planning_generation++;
    return gather_and_store(context->services, table, 0, &context->interrupted, err);
}

static void refresh_in_background(void *argument)
{
    struct statistics_cache *cache = argument;
    const struct services *services = cache->services;
    const struct table *table = cache->table;
    struct arena arena = {0};
    struct slice stored;
    struct error err;
    int status =
        kv_get_latest(services->kv, schema_version(cache->schema), stored_key(table, &arena), &arena, &stored, &err);
    struct cached *cached = status == 0 ? adopt(services, table, stored) : NULL;
    if (cached != NULL && is_stale(cached, services->io))
        status = gather_and_store(services, table, cached->statistics != NULL ? 0 : AUTOMATIC_ROWS_MIN, NULL, &err);
    if (status < 0)
        io_log(services->io, LOG_DEBUG, "no new statistics for %s.%s: %s", table->database, table->name, err.message);
    cached = mark_checked(services, table);
    cached->changed_count = has_changed_much(cached) ? 0 : cached->changed_count;
    arena_fini(&arena);
    schema_release(cache->schema);
    cache->schema = NULL;
}

void statistics_refresh(const struct context *context, const struct table *table)
{
    const struct services *services = context->services;
    struct statistics_cache *cache = services->statistics;
    if (cache == NULL || cache->schema != NULL || table->kind != TABLE_STORED)
        return;
    const struct cached *cached = find(services, table);
    if (cached != NULL && !cached->is_due && io_now_ms(services->io) < cached->checked_ms + RELOAD_MS &&
        !has_changed_much(cached))
        return;
    cache->services = services;
    cache->schema = schema_retain(context->schema);
    cache->table = table;
    fiber_spawn(services->io, refresh_in_background, cache);
}
