/* Scans that skip runs of deleted keys, against a history of every key. */
#include "common/base/rng.h"
#include "common/node/tso.h"
#include "kvnode/mvcc/mvcc.h"
#include "tests/unit/kvnode/rig.h"

#define KEY_COUNT 1500
#define SNAPSHOT_COUNT 8

struct queue {
    struct test_store store;
    struct mvcc mvcc;
    struct arena arena;
    uint64_t ts;
    uint64_t claims;
    bool is_present[KEY_COUNT];
};

struct scan {
    struct scanner scanner;
    struct key_range range;
    uint64_t claim;
    bool expected[KEY_COUNT];
    size_t next; /* every key below it is checked */
};

static struct slice key_of(struct queue *queue, size_t number)
{
    uint8_t *key = arena_alloc(&queue->arena, 2);
    store_be(key, number, 2);
    return slice_of(key, 2);
}

static void queue_open(struct queue *queue)
{
    struct error err;
    *queue = (struct queue){test_store_open(), .ts = 100};
    ck_assert_int_eq(mvcc_open(&queue->mvcc, queue->store.store, (struct key_range){0}, 1, &err), 0);
    mvcc_learn_read_mark(&queue->mvcc, queue->ts);
}

static void queue_close(struct queue *queue)
{
    mvcc_close(&queue->mvcc);
    test_store_close(&queue->store);
    arena_fini(&queue->arena);
}

static void write_key(struct queue *queue, size_t number, bool is_present)
{
    struct mutation mutation = {.kind = is_present ? MUTATION_PUT : MUTATION_DELETE,
                                .key = key_of(queue, number),
                                .value = is_present ? SLICE_LITERAL("job") : SLICE_NONE,
                                .checked_ts = TS_LATEST};
    uint64_t ts = queue->ts += TSO_STEP;
    struct prewrite prewrite = {{ts, mutation.key, 1000}, &mutation, 1, COMMIT_ONE_PHASE, ts, ts};
    struct step step = {&queue->mvcc, &queue->arena, 1};
    struct prewritten done;
    struct error err;
    ck_assert(mvcc_prewrite(&step, &prewrite, &done, &err) == 0 && done.mode == COMMIT_ONE_PHASE);
    queue->is_present[number] = is_present;
}

static void reach_store(struct queue *queue)
{
    struct error err;
    ck_assert(store_write(queue->store.store, buf_slice(&queue->mvcc.writes), &err) == 0);
    mvcc_next_batch(&queue->mvcc);
    mvcc_written(&queue->mvcc, queue->mvcc.batch - 1);
}

static void go_on(struct scan *scan, size_t budget, size_t rows_max)
{
    struct slice key;
    struct slice value;
    struct error err;
    enum scan_step step = SCAN_ROW;
    scan->scanner.budget = budget;
    for (; rows_max > 0 && (step = scanner_next_row(&scan->scanner, &key, &value, &err)) == SCAN_ROW; rows_max--) {
        size_t number = load_be(key.data, 2);
        ck_assert(number >= scan->next && scan->expected[number]);
        ck_assert(memchr(&scan->expected[scan->next], true, number - scan->next) == NULL);
        scan->next = number + 1;
    }
    ck_assert(step != SCAN_FAILED);
    ck_assert(step != SCAN_END || memchr(&scan->expected[scan->next], true, KEY_COUNT - scan->next) == NULL);
}

static void begin_scan(struct queue *queue, struct scan *scan, size_t from, uint64_t read_ts, const bool *expected,
                       size_t rows_max)
{
    *scan = (struct scan){.range.start = key_of(queue, from), .next = from};
    memcpy(scan->expected, expected, sizeof(scan->expected));
    struct scan_spec spec = {&scan->range, 1, false, read_ts};
    struct step step = {&queue->mvcc, &queue->arena, 1};
    ck_assert_ptr_null(mvcc_plan_scan(&step, &(struct snapshot){read_ts}, &spec).data);
    scanner_init(&scan->scanner, queue->store.store, &spec);
    go_on(scan, 100, rows_max);
    struct key_void found;
    if (scanner_found_void(&scan->scanner, &found))
        mvcc_claim_void(&queue->mvcc, scan->claim = ++queue->claims, found.range.start);
}

static void end_scan(struct queue *queue, struct scan *scan)
{
    struct key_void found;
    if (scan->claim != 0 && scanner_found_void(&scan->scanner, &found))
        voids_confirm(&queue->mvcc.voids, scan->claim, &found, 0);
    scanner_fini(&scan->scanner);
}

START_TEST(the_head_of_a_queue_stays_cheap_to_find)
{
    struct queue queue;
    queue_open(&queue);
    for (size_t i = 0; i < KEY_COUNT; i++)
        write_key(&queue, i, true);
    for (size_t i = 0; i < KEY_COUNT; i++) {
        reach_store(&queue);
        struct scan scan;
        begin_scan(&queue, &scan, 0, queue.ts += TSO_STEP, queue.is_present, 1);
        ck_assert_uint_eq(scan.next, i + 1);
        end_scan(&queue, &scan);
        write_key(&queue, i, false);
    }
    queue_close(&queue);
}
END_TEST

/* Puts fall before a scan's view without reaching the store, during the scan, and after it. */
START_TEST(no_snapshot_skips_a_row)
{
    struct queue queue;
    queue_open(&queue);
    struct rng rng = {(uint64_t)_i};
    struct {
        uint64_t ts;
        bool is_present[KEY_COUNT];
    } snapshots[SNAPSHOT_COUNT] = {0};
    size_t skipping_count = 0;
    for (size_t round = 0; round < 300; round++) {
        size_t first = rng_below(&rng, KEY_COUNT);
        for (size_t i = first; round % 4 == 0 && i < MIN(first + 300, KEY_COUNT); i++)
            write_key(&queue, i, false);
        reach_store(&queue);
        size_t newest = round % SNAPSHOT_COUNT;
        snapshots[newest].ts = queue.ts += TSO_STEP;
        memcpy(snapshots[newest].is_present, queue.is_present, sizeof(queue.is_present));

        write_key(&queue, rng_below(&rng, KEY_COUNT), true);
        size_t chosen = rng_below(&rng, 2) ? newest : rng_below(&rng, MIN(round + 1, SNAPSHOT_COUNT));
        struct scan scan;
        begin_scan(&queue, &scan, rng_below(&rng, 2) ? 0 : first, snapshots[chosen].ts, snapshots[chosen].is_present,
                   SIZE_MAX);
        write_key(&queue, rng_below(&rng, KEY_COUNT), true);
        reach_store(&queue);
        skipping_count += scan.scanner.spec.void_count > 0;
        go_on(&scan, SIZE_MAX, SIZE_MAX);
        end_scan(&queue, &scan);
    }
    ck_assert_uint_gt(skipping_count, 50);
    queue_close(&queue);
}
END_TEST

void add_void_cases(TCase *tests)
{
    tcase_add_test(tests, the_head_of_a_queue_stays_cheap_to_find);
    tcase_add_loop_test(tests, no_snapshot_skips_a_row, 1, 4);
}
