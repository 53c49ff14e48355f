#include "pd/alloc/counters.h"

#include "common/base/mem.h"

struct counter {
    uint64_t id;
    uint64_t last_taken;
};

void counters_init(struct counters *counters, struct ledger *ledger)
{
    *counters = (struct counters){.ledger = ledger};
}

void counters_fini(struct counters *counters)
{
    size_t position = 0;
    for (struct counter *counter; (counter = hashmap_next(&counters->by_id, &position)) != NULL;)
        free(counter);
    hashmap_fini(&counters->by_id);
}

static struct counter *find_counter(struct counters *counters, uint64_t id)
{
    struct counter *counter = hashmap_get(&counters->by_id, HASH_KEY(id));
    if (counter == NULL) {
        counter = MEM_NEW(struct counter);
        *counter = (struct counter){id, ledger_get_number(counters->ledger, RECORD_COUNTER, id)};
        hashmap_put(&counters->by_id, HASH_KEY(counter->id), counter);
    }
    return counter;
}

struct id_batch counters_reserve(struct counters *counters, uint64_t counter_id, uint64_t floor, uint64_t count)
{
    struct counter *counter = find_counter(counters, counter_id);
    struct id_batch batch = {.last_taken = MAX(counter->last_taken, floor)};
    batch.count = MIN(count, UINT64_MAX - batch.last_taken);
    if (batch.last_taken + batch.count > counter->last_taken) {
        counter->last_taken = batch.last_taken + batch.count;
        ledger_put_number(counters->ledger, RECORD_COUNTER, counter_id, counter->last_taken);
    }
    return batch;
}

void counters_drop(struct counters *counters, uint64_t counter_id)
{
    free(hashmap_remove(&counters->by_id, HASH_KEY(counter_id)));
    ledger_delete(counters->ledger, RECORD_COUNTER, counter_id);
}
