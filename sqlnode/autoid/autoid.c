/* A batch is the ids after `last_used`, up to `last_reserved`.
 *
 * A1. Every id that is handed out lies in a range that pd reserved durably for this cache alone, and `last_used` only
 *     rises within a generation. So ids never repeat, and rise on each node.
 * A2. One fiber at a time refills a batch. The others, on any loop, wait for it and then look again, so a crowd at an
 *     empty batch costs one reservation.
 * A3. The mutex is never held over a yield. A batch that is being refilled or reported is never freed.
 *
 * A batch that is being used up quickly is reported to pd, which may give its rows a region of their own (see
 * pd/schedule/ids.c). The next one is then reserved early, so that its region is ready in time. */
#include "sqlnode/autoid/autoid.h"

#include <pthread.h>

#include "common/base/hashmap.h"
#include "common/base/mem.h"
#include "common/codec/key.h"
#include "common/io/fiber.h"
#include "common/rpc/message.h"
#include "proto/pd.pb-c.h"

#define PD_PATIENCE_MS 20000
/* Explicit ids that keep leaping past the batch double its size, after a few leaps in quick succession. */
#define LEAP_INTERVAL_MS 1000
#define LEAPS_BEFORE_GROWTH 8
#define LEAP_DOUBLINGS_MAX 24
/* But only up to this share of the id itself, or a sparse load would use up a narrow column. */
#define LEAP_SHARE_DIVISOR 64
#define REPORT_INTERVAL_MS 500
#define REPORTED_PER_S_MIN 100
/* A batch that is reserved early lasts about twice as long as it waits. */
#define AHEAD_S 10
#define AHEAD_IDS_MAX 2000000

typedef unsigned __int128 wide_id;

/* The ids after `last_taken`, up to `last`. */
struct reservation {
    uint64_t last_taken;
    uint64_t last;
};

struct id_batch {
    uint64_t counter_id;
    uint64_t generation;
    uint64_t last_used;
    uint64_t last_reserved;
    bool is_refilling;
    bool is_forgotten;
    struct list waiters;
    uint64_t leap_count;
    uint64_t last_leap_ms;

    uint64_t last_before;     /* the newest reservation starts after it */
    struct reservation ahead; /* zero if there is none */
    uint64_t counted_since_ms;
    uint64_t taken_count;
    bool is_reporting;
};

struct autoid_cache {
    pthread_mutex_t mutex;
    struct hashmap batches; /* by counter id */
    uint64_t writer_id;     /* 0 until the first report */
};

/* On the heap, because the wake-up crosses threads and may arrive after the fiber has given up. */
struct waiter {
    struct list_link link; /* under the mutex; the rest belongs to the waiter's loop */
    struct io *io;
    struct io_task wake_up;
    struct fiber_cond woken;
    bool is_woken;
    bool is_abandoned;
};

struct autoid_cache *autoid_cache_new(void)
{
    struct autoid_cache *cache = MEM_NEW(struct autoid_cache);
    pthread_mutex_init(&cache->mutex, NULL);
    return cache;
}

void autoid_cache_free(struct autoid_cache *cache)
{
    size_t position = 0;
    for (struct id_batch *batch; (batch = hashmap_next(&cache->batches, &position)) != NULL;)
        free(batch);
    hashmap_fini(&cache->batches);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

/* ---- pd ---- */

static int reserve(struct io *io, struct pd_client *pd, uint64_t counter_id, uint64_t floor, wide_id count,
                   struct reservation *reservation, struct error *err)
{
    Pd__AllocateIdsRequest request = PD__ALLOCATE_IDS_REQUEST__INIT;
    request.counter_id = counter_id;
    request.floor = floor;
    request.count = (uint64_t)MIN(count, UINT64_MAX);
    struct arena arena = {0};
    const Pd__AllocateIdsResponse *response =
        pd_call(pd, RPC_PD_ALLOCATE_IDS, &request, io_now_ms(io) + PD_PATIENCE_MS, &arena, err);
    int result = response != NULL ? 0 : -1;
    if (response != NULL && (response->last_taken < floor || response->count > UINT64_MAX - response->last_taken))
        result = error_set(err, ERR_BAD_REQUEST, "pd sent a malformed range of ids");
    if (result == 0)
        *reservation = (struct reservation){response->last_taken, response->last_taken + response->count};
    arena_fini(&arena);
    return result;
}

static int fail_exhausted(struct error *err)
{
    return error_set(err, ERR_AUTOINC_READ_FAILED, "Failed to read auto-increment value from storage engine");
}

int autoid_next_unreserved(struct io *io, struct pd_client *pd, uint64_t counter_id, uint64_t *next, struct error *err)
{
    struct reservation reservation;
    if (reserve(io, pd, counter_id, 0, 0, &reservation, err) < 0)
        return -1;
    *next = reservation.last == UINT64_MAX ? UINT64_MAX : reservation.last + 1;
    return 0;
}

/* ---- Batches. These are called, and return, with the mutex held. ---- */

static struct id_batch *batch_for(struct autoid_cache *cache, const struct autoid_counter *counter)
{
    struct id_batch *batch = hashmap_get(&cache->batches, HASH_KEY(counter->id));
    if (batch == NULL) {
        batch = MEM_NEW(struct id_batch);
        batch->counter_id = counter->id;
        hashmap_put(&cache->batches, HASH_KEY(batch->counter_id), batch);
    }
    batch->is_forgotten = false;
    if (batch->generation < counter->generation) {
        batch->generation = counter->generation;
        batch->last_used = batch->last_reserved = 0;
        batch->ahead = (struct reservation){0};
    }
    return batch;
}

static void free_if_forgotten(struct autoid_cache *cache, struct id_batch *batch)
{
    if (batch->is_forgotten && !batch->is_refilling && !batch->is_reporting)
        free(hashmap_remove(&cache->batches, HASH_KEY(batch->counter_id)));
}

static void wake_up(struct io_task *task)
{
    struct waiter *waiter = CONTAINER_OF(task, struct waiter, wake_up);
    waiter->is_woken = true;
    fiber_cond_signal(&waiter->woken);
    if (waiter->is_abandoned)
        free(waiter);
}

static int await_refill(struct autoid_cache *cache, struct io *io, struct id_batch *batch, uint64_t deadline_ms,
                        struct error *err)
{
    struct waiter *waiter = MEM_NEW(struct waiter);
    waiter->io = io;
    waiter->wake_up.run = wake_up;
    list_append(&batch->waiters, &waiter->link);
    pthread_mutex_unlock(&cache->mutex);
    int result = fiber_cond_wait(io, &waiter->woken, deadline_ms, err);
    pthread_mutex_lock(&cache->mutex);

    waiter->is_abandoned = waiter->link.list == NULL && !waiter->is_woken;
    list_remove(&waiter->link);
    if (!waiter->is_abandoned)
        free(waiter);
    if (result < 0 && err->code == ERR_TIMEOUT)
        return error_set(err, ERR_PD_TIMEOUT, "pd has not answered a request for ids");
    return result;
}

static bool has_ahead(const struct id_batch *batch)
{
    return batch->ahead.last > batch->last_reserved && batch->ahead.last_taken >= batch->last_reserved;
}

static void move_on(struct id_batch *batch, struct reservation reservation)
{
    /* If no other node came in between, the rest of the old batch runs on into the new one. */
    if (reservation.last_taken != batch->last_reserved)
        batch->last_used = reservation.last_taken;
    batch->last_before = reservation.last_taken;
    batch->last_reserved = reservation.last;
}

/* Reserves `count` ids above `floor`, or waits for another fiber's reservation. Look the batch up again afterwards. */
static int refill(struct autoid_cache *cache, struct io *io, struct pd_client *pd, struct id_batch *batch,
                  uint64_t floor, wide_id count, uint64_t deadline_ms, struct error *err)
{
    if (batch->is_refilling)
        return await_refill(cache, io, batch, deadline_ms, err);
    if (has_ahead(batch) && batch->ahead.last > floor) {
        move_on(batch, batch->ahead);
        return 0;
    }
    if (io_now_ms(io) >= deadline_ms)
        return error_set(err, ERR_PD_TIMEOUT, "pd has not answered a request for ids");
    uint64_t generation = batch->generation;
    uint64_t counter_id = batch->counter_id;
    batch->is_refilling = true;
    pthread_mutex_unlock(&cache->mutex);
    struct reservation reservation;
    int result = reserve(io, pd, counter_id, floor, count, &reservation, err);
    pthread_mutex_lock(&cache->mutex);

    if (result == 0 && batch->generation == generation)
        move_on(batch, reservation);
    batch->is_refilling = false;
    for (struct waiter *waiter; (waiter = LIST_ITEM(list_pop(&batch->waiters), struct waiter, link)) != NULL;)
        io_post(waiter->io, &waiter->wake_up);
    free_if_forgotten(cache, batch);
    return result;
}

/* ---- Reporting ---- */

struct report {
    struct autoid_cache *cache;
    struct io *io;
    struct pd_client *pd;
    struct id_batch *batch;
    struct autoid_counter counter;
    uint64_t rows_per_s;
    uint64_t increment;
    struct arena arena;
};

static ProtobufCBinaryData key_after(struct report *report, uint64_t id)
{
    struct buf key = {0};
    key_put_row_prefix(&key, (int64_t)report->counter.keyed_table_id);
    id = MIN(id, INT64_MAX - 1) + 1;
    key_put_integer_handle(&key, report->counter.is_unsigned ? value_of_uint(id) : value_of_int((int64_t)id));
    struct slice copy = arena_copy(&report->arena, buf_slice(&key));
    buf_fini(&key);
    return bytes_of(copy);
}

static Pd__IdBatch *describe(struct report *report, struct reservation ids, uint64_t last_used)
{
    Pd__IdBatch *described = ARENA_NEW(&report->arena, Pd__IdBatch);
    pd__id_batch__init(described);
    described->start_key = key_after(report, ids.last_taken);
    described->next_key = key_after(report, MAX(ids.last_taken, last_used));
    described->end_key = key_after(report, ids.last);
    return described;
}

/* Nothing waits for it, and a failure only leaves the rows where they are. */
static void send_report(void *argument)
{
    struct report *report = argument;
    struct autoid_cache *cache = report->cache;
    struct id_batch *batch = report->batch;
    Pd__IdBatch *batches[2];
    Pd__PlaceIdsRequest request = PD__PLACE_IDS_REQUEST__INIT;
    request.counter_id = report->counter.id;
    request.ids_per_s = report->rows_per_s;
    request.batches = batches;
    wide_id ahead_need = (wide_id)report->rows_per_s * report->increment * AHEAD_S;

    pthread_mutex_lock(&cache->mutex);
    if (cache->writer_id == 0)
        cache->writer_id = io_random(report->io) | 1;
    request.writer_id = cache->writer_id;
    batches[request.n_batches++] =
        describe(report, (struct reservation){batch->last_before, batch->last_reserved}, batch->last_used);
    if (has_ahead(batch))
        batches[request.n_batches++] = describe(report, batch->ahead, 0);
    bool runs_low = !has_ahead(batch) && batch->last_reserved - batch->last_used < ahead_need;
    pthread_mutex_unlock(&cache->mutex);

    struct error err;
    const Pd__PlaceIdsResponse *response = pd_call(report->pd, RPC_PD_PLACE_IDS, &request,
                                                   io_now_ms(report->io) + REPORT_INTERVAL_MS, &report->arena, &err);
    wide_id count = report->counter.batch_size != 0 ? report->counter.batch_size
                                                    : MAX(MIN(2 * ahead_need, AHEAD_IDS_MAX), AUTOID_BATCH_DEFAULT);
    struct reservation ahead;
    bool has_reserved = response != NULL && response->is_placing && runs_low &&
                        reserve(report->io, report->pd, report->counter.id, 0, count, &ahead, &err) == 0;

    pthread_mutex_lock(&cache->mutex);
    if (has_reserved && batch->generation == report->counter.generation)
        batch->ahead = ahead;
    batch->is_reporting = false;
    free_if_forgotten(cache, batch);
    pthread_mutex_unlock(&cache->mutex);
    arena_fini(&report->arena);
    free(report);
}

/* With the mutex held. */
static void count_taken(struct report report, uint64_t count)
{
    struct id_batch *batch = report.batch;
    uint64_t now_ms = io_now_ms(report.io);
    batch->taken_count += count;
    if (now_ms < batch->counted_since_ms + REPORT_INTERVAL_MS)
        return;
    report.rows_per_s = batch->taken_count * 1000 / (now_ms - batch->counted_since_ms);
    batch->counted_since_ms = now_ms;
    batch->taken_count = 0;
    /* A user who has asked for small batches would get a region for each. */
    bool is_small = report.counter.batch_size != 0 && report.counter.batch_size < AUTOID_BATCH_DEFAULT;
    if (report.rows_per_s < REPORTED_PER_S_MIN || report.counter.keyed_table_id == 0 || is_small || batch->is_reporting)
        return;
    batch->is_reporting = true;
    fiber_spawn(report.io, send_report, memcpy(MEM_NEW(struct report), &report, sizeof(report)));
}

/* ---- Taking ---- */

struct id_run {
    uint64_t count;
    uint64_t increment;
    uint64_t offset;
};

/* Places the run after `last_taken`. False if it would pass `last`. */
static bool place_run(struct id_run run, struct reservation free_ids, uint64_t *first, uint64_t *run_last)
{
    wide_id next = (wide_id)free_ids.last_taken + 1;
    if (run.increment > 1)
        next += (run.offset % run.increment + run.increment - next % run.increment) % run.increment;
    wide_id last = next + (wide_id)(run.count - 1) * run.increment;
    if (last > free_ids.last)
        return false;
    *first = (uint64_t)next;
    *run_last = (uint64_t)last;
    return true;
}

static uint64_t batch_size_of(const struct autoid_counter *counter)
{
    return counter->batch_size != 0 ? counter->batch_size : AUTOID_BATCH_DEFAULT;
}

int autoid_take(struct autoid_cache *cache, struct io *io, struct pd_client *pd, const struct autoid_counter *counter,
                uint64_t count, uint64_t increment, uint64_t offset, uint64_t *first, struct error *err)
{
    ASSERT(counter->id != COUNTER_CLUSTER);
    struct id_run run = {MAX(count, 1), MAX(increment, 1), offset};
    wide_id room = (wide_id)run.count * run.increment; /* holds the run wherever it starts */
    if (counter->batch_size == 1) {
        struct reservation reservation;
        if (reserve(io, pd, counter->id, 0, room, &reservation, err) < 0)
            return -1;
        return place_run(run, reservation, first, &reservation.last_taken) ? 0 : fail_exhausted(err);
    }

    uint64_t deadline_ms = io_now_ms(io) + PD_PATIENCE_MS;
    int result = 0;
    pthread_mutex_lock(&cache->mutex);
    while (result == 0) {
        struct id_batch *batch = batch_for(cache, counter);
        if (place_run(run, (struct reservation){batch->last_used, batch->last_reserved}, first, &batch->last_used)) {
            count_taken((struct report){cache, io, pd, batch, *counter, .increment = run.increment}, run.count);
            break;
        }
        result = batch->last_reserved == UINT64_MAX
                     ? fail_exhausted(err)
                     : refill(cache, io, pd, batch, 0, MAX(room, batch_size_of(counter)), deadline_ms, err);
    }
    pthread_mutex_unlock(&cache->mutex);
    return result;
}

/* How many ids to reserve above an explicit one. */
static wide_id size_after_leap(struct id_batch *batch, const struct autoid_counter *counter, uint64_t used,
                               uint64_t now_ms)
{
    if (counter->batch_size == 1)
        return 0;
    if (batch->is_refilling || counter->batch_size != 0)
        return batch_size_of(counter);
    batch->leap_count = now_ms < batch->last_leap_ms + LEAP_INTERVAL_MS ? batch->leap_count + 1 : 1;
    batch->last_leap_ms = now_ms;
    uint64_t doublings = batch->leap_count - MIN(batch->leap_count, LEAPS_BEFORE_GROWTH);
    uint64_t doubled = (uint64_t)AUTOID_BATCH_DEFAULT << MIN(doublings, LEAP_DOUBLINGS_MAX);
    return MAX(MIN(doubled, used / LEAP_SHARE_DIVISOR), AUTOID_BATCH_DEFAULT);
}

int autoid_rebase(struct autoid_cache *cache, struct io *io, struct pd_client *pd, const struct autoid_counter *counter,
                  uint64_t used, struct error *err)
{
    ASSERT(counter->id != COUNTER_CLUSTER);
    uint64_t deadline_ms = io_now_ms(io) + PD_PATIENCE_MS;
    int result = 0;
    pthread_mutex_lock(&cache->mutex);
    while (result == 0) {
        struct id_batch *batch = batch_for(cache, counter);
        if (used <= batch->last_reserved) {
            batch->last_used = MAX(batch->last_used, used);
            break;
        }
        wide_id count = size_after_leap(batch, counter, used, io_now_ms(io));
        result = refill(cache, io, pd, batch, used, count, deadline_ms, err);
    }
    pthread_mutex_unlock(&cache->mutex);
    return result;
}

uint64_t autoid_last_taken(struct autoid_cache *cache, const struct autoid_counter *counter)
{
    pthread_mutex_lock(&cache->mutex);
    uint64_t last_used = batch_for(cache, counter)->last_used;
    pthread_mutex_unlock(&cache->mutex);
    return last_used;
}

void autoid_forget(struct autoid_cache *cache, uint64_t counter_id)
{
    pthread_mutex_lock(&cache->mutex);
    struct id_batch *batch = hashmap_get(&cache->batches, HASH_KEY(counter_id));
    if (batch != NULL) {
        batch->is_forgotten = true;
        free_if_forgotten(cache, batch);
    }
    pthread_mutex_unlock(&cache->mutex);
}
