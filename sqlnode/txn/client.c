#include "sqlnode/txn/client.h"

#include "common/base/mem.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/resolve.h"

#define LIST_PAGE_REGIONS 1024
#define POLL_MS_MAX 50

struct kv_client *kv_client_new(struct io *io, struct rpc *rpc, struct pd_client *pd)
{
    struct kv_client *client = MEM_NEW(struct kv_client);
    client->routes = (struct route_cache){.io = io, .rpc = rpc, .pd = pd};
    return client;
}

void kv_client_free(struct kv_client *client)
{
    claim_stop(client);
    route_cache_fini(&client->routes);
    buf_fini(&client->packed);
    free(client);
}

struct io *kv_client_io(const struct kv_client *client)
{
    return client->routes.io;
}

const struct kv_stats *kv_client_stats(const struct kv_client *client)
{
    return &client->stats;
}

void kv_client_set_budget(struct kv_client *client, struct budget *budget)
{
    client->budget = budget;
}

struct budget *kv_client_budget(const struct kv_client *client)
{
    return client->budget;
}

struct pd_client *kv_client_pd(const struct kv_client *client)
{
    return client->routes.pd;
}

/* ---- pd's map, which trails the stores ---- */

struct poll {
    struct io *io;
    uint64_t deadline_ms;
    uint64_t pause_ms;
};

static struct poll poll_for(const struct kv_client *client, uint64_t duration_ms)
{
    struct io *io = kv_client_io(client);
    return (struct poll){io, io_now_ms(io) + MIN(duration_ms, NO_DEADLINE - io_now_ms(io)), 1};
}

static int poll_pause(struct poll *poll, struct error *err)
{
    if (io_now_ms(poll->io) >= poll->deadline_ms)
        return error_set(err, ERR_UNAVAILABLE, "Region is unavailable: no leader has reported it to pd");
    poll->pause_ms = MIN(poll->pause_ms * 2, POLL_MS_MAX);
    return fiber_sleep(poll->io, poll->pause_ms, err);
}

int kv_list_regions(struct kv_client *client, struct key_range range, struct arena *arena,
                    struct region_reports *regions, struct error *err)
{
    *regions = (struct region_reports){0};
    struct poll poll = poll_for(client, DISPATCH_PATIENCE_MS);
    for (struct slice next = range.start; key_before_end(next, range.end);) {
        Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
        request.start_key = bytes_of(next);
        request.end_key = bytes_of(range.end);
        request.limit = LIST_PAGE_REGIONS;
        Pd__RegionsResponse *page =
            pd_call(kv_client_pd(client), RPC_PD_GET_REGIONS, &request, poll.deadline_ms, arena, err);
        if (page == NULL)
            return -1;
        size_t taken = 0;
        for (; taken < page->n_regions; taken++) {
            const Meta__Region *region = page->regions[taken]->region;
            if (region == NULL ||
                !key_range_contains(
                    (struct key_range){slice_of_bytes(region->start_key), slice_of_bytes(region->end_key)}, next))
                break;
            VEC_PUSH(arena, regions, page->regions[taken]);
            next = slice_of_bytes(region->end_key);
            if (next.len == 0)
                return 0;
        }
        if (taken == 0 && poll_pause(&poll, err) < 0)
            return -1;
    }
    return 0;
}

int kv_scatter(struct kv_client *client, struct key_range range, uint64_t wait_ms, double *done_ratio,
               struct error *err)
{
    struct io *io = kv_client_io(client);
    struct poll poll = poll_for(client, wait_ms);
    Pd__ScatterRequest request = PD__SCATTER_REQUEST__INIT;
    request.start_key = bytes_of(range.start);
    request.end_key = bytes_of(range.end);
    struct arena arena = {0};
    int result = -1;
    if (pd_call(kv_client_pd(client), RPC_PD_SCATTER, &request, io_now_ms(io) + DISPATCH_PATIENCE_MS, &arena, err) ==
        NULL)
        goto out;
    for (struct region_reports regions; kv_list_regions(client, range, &arena, &regions, err) == 0;) {
        size_t done_count = 0;
        for (size_t i = 0; i < regions.len; i++)
            done_count += !regions.items[i]->is_scattering;
        *done_ratio = regions.len == 0 ? 1 : (double)done_count / (double)regions.len;
        if (done_count == regions.len || io_now_ms(io) >= poll.deadline_ms) {
            result = 0;
            break;
        }
        if (poll_pause(&poll, err) < 0)
            break;
        arena_reset(&arena);
    }
out:
    arena_fini(&arena);
    return result;
}

/* ---- Splitting ---- */

struct splitter {
    struct dispatch dispatch;
    bool is_pinned;
    size_t made_count;
};

static int send_split(struct batch *batch, struct error *err)
{
    struct splitter *splitter = CONTAINER_OF(batch->dispatch, struct splitter, dispatch);
    Kv__SplitRequest request = KV__SPLIT_REQUEST__INIT;
    request.header = &batch->header;
    request.keys = batch_keys(batch, &request.n_keys);
    request.is_pinned = splitter->is_pinned;
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_SPLIT, &request}, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return batch_fail_unexpected(batch, answer.refusal, err);
    const Kv__SplitResponse *response = answer.response;
    if (response->n_regions == 0)
        return batch_fail_malformed(batch, err);
    splitter->made_count += response->n_regions - 1;
    route_learn(&batch->dispatch->client->routes, response->regions, response->n_regions,
                batch->route->leader_store_id);
    return 0;
}

/* Drops the leading keys that start one of the regions. */
static void skip_boundaries(struct sorted_keys *pending, const struct region_reports *regions)
{
    for (size_t i = 0; i < regions->len && pending->count > 0; i++) {
        if (slice_equal(slice_of_bytes(regions->items[i]->region->start_key), pending->keys[0])) {
            pending->keys++;
            pending->count--;
        }
    }
}

static int await_boundaries(struct kv_client *client, struct sorted_keys pending, struct error *err)
{
    struct poll poll = poll_for(client, DISPATCH_PATIENCE_MS);
    struct arena arena = {0};
    int result = 0;
    while (result == 0 && pending.count > 0) {
        /* The copy's closing zero byte makes the least key after the last. */
        struct slice last = arena_copy(&arena, pending.keys[pending.count - 1]);
        struct key_range range = {pending.keys[0], slice_of(last.data, last.len + 1)};
        struct region_reports regions;
        result = kv_list_regions(client, range, &arena, &regions, err);
        skip_boundaries(&pending, &regions);
        if (result == 0 && pending.count > 0)
            result = poll_pause(&poll, err);
        arena_reset(&arena);
    }
    arena_fini(&arena);
    return result;
}

int kv_split(struct kv_client *client, const struct slice *keys, size_t count, bool is_pinned, size_t *made_count,
             struct error *err)
{
    *made_count = 0;
    struct arena arena = {0};
    struct sorted_keys sorted = sort_keys(keys, count, &arena);
    if (sorted.count > 0 && sorted.keys[0].len == 0) { /* always a boundary */
        sorted.keys++;
        sorted.count--;
    }
    struct splitter splitter = {
        .dispatch = {.client = client, .keys = sorted.keys, .key_count = sorted.count, .send = send_split},
        .is_pinned = is_pinned,
    };
    int result =
        sorted.count > 0 && dispatch_run(&splitter.dispatch, err) < 0 ? -1 : await_boundaries(client, sorted, err);
    *made_count = splitter.made_count;
    arena_fini(&arena);
    return result;
}

/* ---- Fencing ---- */

struct fencer {
    struct dispatch dispatch;
    uint64_t min_schema_version;
    uint64_t drain_below_ts;
    bool only_awaits_locks;
    uint64_t wait_ms;
};

static int send_fence(struct batch *batch, struct error *err)
{
    const struct fencer *fencer = CONTAINER_OF(batch->dispatch, struct fencer, dispatch);
    Kv__Range range = batch_range(batch);
    Kv__FenceRequest request = KV__FENCE_REQUEST__INIT;
    request.header = &batch->header;
    request.range = &range;
    request.min_schema_version = fencer->min_schema_version;
    request.drain_below_ts = fencer->drain_below_ts;
    request.only_awaits_locks = fencer->only_awaits_locks;
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_FENCE, &request}, &answer, err);
    if (result != 0 || answer.refusal == NULL)
        return result;
    return await_locks(batch, answer.refusal, (struct lock_waiter){.limit_ms = fencer->wait_ms}, err);
}

/* A write that passed a region before the fence may get its commit_ts later, so its locks must be waited out. The
 * version is published by now, so every transaction under an older one began before the timestamp taken here. */
int kv_fence(struct kv_client *client, struct key_range range, uint64_t min_schema_version, struct error *err)
{
    struct tso tso;
    if (pd_tso(kv_client_pd(client), io_now_ms(kv_client_io(client)) + DISPATCH_PATIENCE_MS, &tso, err) < 0)
        return -1;
    struct fencer fencer = {
        .dispatch = {.client = client, .range = range, .send = send_fence, .schema_version = min_schema_version},
        .min_schema_version = min_schema_version,
        .drain_below_ts = tso.ts,
        .wait_ms = LOCK_WAIT_DEFAULT_MS,
    };
    return dispatch_run(&fencer.dispatch, err);
}

int kv_await_unlocked(struct kv_client *client, struct key_range range, uint64_t below_ts, uint64_t wait_ms,
                      const _Atomic bool *interrupted, struct error *err)
{
    struct fencer fencer = {
        .dispatch = {.client = client, .range = range, .send = send_fence, .interrupted = interrupted},
        .drain_below_ts = below_ts,
        .only_awaits_locks = true,
        .wait_ms = wait_ms,
    };
    return dispatch_run(&fencer.dispatch, err);
}
