#include "pd/cluster/waits.h"

#include "common/base/arena.h"
#include "common/base/mem.h"

struct edge {
    uint64_t holder_ts;
    uint64_t expiry_ms;
    struct list_link link;
};

struct waiter {
    uint64_t ts;
    struct list edges;
    uint64_t seen_in_search;
    struct list_link link;
};

static struct waiter *find_waiter(const struct waits *waits, uint64_t ts)
{
    return hashmap_get(&waits->by_waiter, HASH_KEY(ts));
}

static struct edge *find_edge(const struct waiter *waiter, uint64_t holder_ts)
{
    if (waiter == NULL)
        return NULL;
    LIST_FOR_EACH (edge, &waiter->edges, struct edge, link) {
        if (edge->holder_ts == holder_ts)
            return edge;
    }
    return NULL;
}

static bool reaches(struct waits *waits, uint64_t from_ts, uint64_t to_ts, uint64_t now_ms)
{
    struct arena arena = {0};
    VEC(uint64_t) unvisited = {0};
    uint64_t search = ++waits->search_count;
    uint64_t ts = from_ts;
    for (; ts != to_ts; ts = unvisited.items[--unvisited.len]) {
        struct waiter *waiter = find_waiter(waits, ts);
        if (waiter != NULL && waiter->seen_in_search != search) {
            waiter->seen_in_search = search;
            LIST_FOR_EACH (edge, &waiter->edges, struct edge, link) {
                if (edge->expiry_ms > now_ms)
                    VEC_PUSH(&arena, &unvisited, edge->holder_ts);
            }
        }
        if (unvisited.len == 0)
            break;
    }
    arena_fini(&arena);
    return ts == to_ts;
}

bool waits_add(struct waits *waits, uint64_t waiter_ts, uint64_t holder_ts, uint64_t now_ms, uint64_t expiry_ms)
{
    if (reaches(waits, holder_ts, waiter_ts, now_ms)) {
        waits_remove(waits, waiter_ts, holder_ts);
        return false;
    }
    struct waiter *waiter = find_waiter(waits, waiter_ts);
    if (waiter == NULL) {
        waiter = MEM_NEW(struct waiter);
        waiter->ts = waiter_ts;
        hashmap_put(&waits->by_waiter, HASH_KEY(waiter->ts), waiter);
        list_append(&waits->waiters, &waiter->link);
    }
    struct edge *edge = find_edge(waiter, holder_ts);
    if (edge == NULL) {
        edge = MEM_NEW(struct edge);
        edge->holder_ts = holder_ts;
        list_append(&waiter->edges, &edge->link);
    }
    edge->expiry_ms = expiry_ms;
    return true;
}

static void free_edge(struct edge *edge)
{
    list_remove(&edge->link);
    free(edge);
}

void waits_remove(struct waits *waits, uint64_t waiter_ts, uint64_t holder_ts)
{
    struct edge *edge = find_edge(find_waiter(waits, waiter_ts), holder_ts);
    if (edge != NULL)
        free_edge(edge);
}

void waits_sweep(struct waits *waits, uint64_t now_ms)
{
    LIST_FOR_EACH (waiter, &waits->waiters, struct waiter, link) {
        LIST_FOR_EACH (edge, &waiter->edges, struct edge, link) {
            if (edge->expiry_ms <= now_ms)
                free_edge(edge);
        }
        if (waiter->edges.len == 0) {
            hashmap_remove(&waits->by_waiter, HASH_KEY(waiter->ts));
            list_remove(&waiter->link);
            free(waiter);
        }
    }
}

void waits_fini(struct waits *waits)
{
    waits_sweep(waits, UINT64_MAX);
    hashmap_fini(&waits->by_waiter);
}
