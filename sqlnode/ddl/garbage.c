#include "sqlnode/ddl/garbage.h"

#include "sqlnode/ddl/job.h"

#define RECORDS_AT_ONCE_MAX 256

struct dropped {
    struct slice key;
    const Catalog__Garbage *garbage;
};

/* Records of the catalog whose time has come. */
struct harvest {
    uint64_t safe_ts;
    struct arena arena;
    VEC(struct dropped) due;
};

static const struct services *services_of(struct collector *collector)
{
    return CONTAINER_OF(collector, struct garbage_worker, collector)->services;
}

static int take_if_due(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct harvest *harvest = owner;
    const Catalog__Garbage *garbage = store_decode(&catalog__garbage__descriptor, value, &harvest->arena, err);
    if (garbage == NULL)
        return -1;
    if (garbage->unused_since_ts < harvest->safe_ts)
        VEC_PUSH(&harvest->arena, &harvest->due, (struct dropped){arena_copy(&harvest->arena, key), garbage});
    return harvest->due.len == RECORDS_AT_ONCE_MAX;
}

static int gather(struct kv_client *kv, struct harvest *harvest, struct error *err)
{
    struct txn *txn;
    if (txn_begin(kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &txn, err) < 0)
        return -1;
    int result =
        store_scan(txn, store_range(SECTION_GARBAGE, 0, UINT64_MAX, &harvest->arena), false, take_if_due, harvest, err);
    txn_rollback(txn);
    return result;
}

static int forget(struct kv_client *kv, struct slice key, struct error *err)
{
    struct txn *txn;
    if (txn_begin(kv, &(struct txn_options){.is_single_statement = true}, &txn, err) < 0)
        return -1;
    if (txn_delete(txn, key, err) == 0)
        return txn_commit(txn, err);
    txn_rollback(txn);
    return -1;
}

/* The record goes last, so a later round repeats whatever was cut short. */
static int erase(struct collector *collector, struct dropped dropped, struct arena *arena, struct error *err)
{
    const struct services *services = services_of(collector);
    for (size_t i = 0; i < dropped.garbage->n_ranges; i++) {
        if (collector_erase(collector, range_of_record(dropped.garbage->ranges[i]), err) < 0)
            return -1;
    }
    for (size_t i = 0; i < dropped.garbage->n_counter_ids; i++) {
        Pd__DropCounterRequest request = PD__DROP_COUNTER_REQUEST__INIT;
        request.counter_id = dropped.garbage->counter_ids[i];
        if (pd_call(services->pd, RPC_PD_DROP_COUNTER, &request, pd_deadline_ms(services), arena, err) == NULL)
            return -1;
    }
    return forget(services->kv, dropped.key, err);
}

static int run_round(struct collector *collector, struct collection_round round, struct error *err)
{
    int result = round.has_garbage ? collector_release(collector, err) : 0;
    for (bool has_more = true; result == 0 && has_more;) {
        struct harvest harvest = {round.safe_ts};
        result = gather(collector->client, &harvest, err);
        for (size_t i = 0; result == 0 && i < harvest.due.len; i++)
            result = erase(collector, harvest.due.items[i], &harvest.arena, err);
        has_more = harvest.due.len == RECORDS_AT_ONCE_MAX;
        arena_fini(&harvest.arena);
    }
    return result;
}

static uint64_t life_ms(struct collector *collector)
{
    return 1000 * globals_number(services_of(collector)->globals, VAR_TIDB_GC_LIFE_TIME);
}

void garbage_worker_start(struct garbage_worker *worker, const struct services *services, bool runs_rounds)
{
    *worker = (struct garbage_worker){{services->kv, life_ms, runs_rounds ? run_round : NULL}, services};
    collector_start(&worker->collector);
}
