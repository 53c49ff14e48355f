/* From a store's sampler to the heat map, on a modelled clock. */
#include "common/codec/key.h"
#include "kvnode/region/sampler.h"
#include "pd/dashboard/heat.h"
#include "pd/dashboard/watch.h"
#include "tests/unit/suite.h"

#define TABLE_ID 70
#define STORE_ID 4
#define STATEMENT_KEYS 100

struct rig {
    struct arena arena;
    struct sampler sampler;
    struct mutation mutations[STATEMENT_KEYS];
    uint64_t now_ms;
};

/* A statement's keys are rows and index entries by turns. */
static void rig_init(struct rig *rig)
{
    *rig = (struct rig){.now_ms = 1000, .sampler.drained_ms = 1000};
    for (int64_t i = 0; i < STATEMENT_KEYS; i++) {
        struct buf key = {0};
        if (i % 2 == 0)
            key_put_row_prefix(&key, TABLE_ID);
        else
            key_put_index_prefix(&key, TABLE_ID, 1);
        key_put_integer_handle(&key, value_of_int(i));
        rig->mutations[i].key = arena_copy(&rig->arena, buf_slice(&key));
        buf_fini(&key);
    }
}

static void rig_fini(struct rig *rig)
{
    sampler_fini(&rig->sampler);
    arena_fini(&rig->arena);
}

static struct slice write_for_a_heartbeat(struct rig *rig, uint64_t keys_per_s, struct arena *arena)
{
    for (uint64_t i = 0; i < keys_per_s * HEARTBEAT_MS / 1000 / STATEMENT_KEYS; i++)
        sampler_offer(&rig->sampler, rig->mutations, STATEMENT_KEYS, 1, rig->now_ms);
    rig->now_ms += HEARTBEAT_MS;
    return sampler_drain(&rig->sampler, rig->now_ms, arena);
}

START_TEST(samples_are_few_and_add_up_to_the_writes)
{
    static const uint64_t rates[] = {200, 1000000, 1000000, 2000};
    struct rig rig;
    rig_init(&rig);
    for (const uint64_t *rate = rates; rate < rates + ARRAY_LEN(rates); rate++) {
        uint64_t weights[2] = {0}, seconds = 20;
        for (uint64_t beat = 0; beat < seconds * 1000 / HEARTBEAT_MS; beat++) {
            struct reader packed = reader_of(write_for_a_heartbeat(&rig, *rate, &rig.arena));
            size_t count = 0;
            for (struct write_sample sample; write_sample_decode(&packed, &sample); count++)
                weights[key_parse(sample.key).kind == KEY_ROW] += sample.weight;
            ck_assert_uint_le(count, (beat == 0 ? 12 : 1) * SAMPLES_PER_SECOND);
        }
        double half = (double)(*rate * seconds) / 2;
        ck_assert_double_eq_tol((double)weights[0], half, half / 5);
        ck_assert_double_eq_tol((double)weights[1], half, half / 5);
    }
    rig_fini(&rig);
}

/* A sqlnode that ran 50 writes of 1 ms, and knows the rows' name but not the index's. */
static void report(struct watch *watch, uint64_t now_ms, struct arena *arena)
{
    uint64_t latency_counts[] = {0, 0, 0, 0, 50};
    Pd__ActivityRequest counts = PD__ACTIVITY_REQUEST__INIT, answers = counts;
    counts.elapsed_ms = HEARTBEAT_MS;
    counts.writes = 50;
    counts.latency_counts = latency_counts;
    counts.n_latency_counts = ARRAY_LEN(latency_counts);
    Pd__ActivityResponse asked = PD__ACTIVITY_RESPONSE__INIT;
    watch_hear_sqlnode(watch, &counts, now_ms, &asked, arena);
    for (size_t i = 0; i < asked.n_unnamed; i++)
        asked.unnamed[i]->table = asked.unnamed[i]->index_id == 0 ? "d.t" : "";
    answers.labels = asked.unnamed;
    answers.n_labels = asked.n_unnamed;
    watch_hear_sqlnode(watch, &answers, now_ms, &asked, arena);
}

static void run_for(struct rig *rig, struct watch *watch, uint64_t duration_ms, uint64_t keys_per_s)
{
    for (uint64_t end_ms = rig->now_ms + duration_ms; rig->now_ms < end_ms;) {
        struct arena arena = {0};
        struct slice samples = write_for_a_heartbeat(rig, keys_per_s, &arena);
        recent_writes_add(&watch->writes, STORE_ID, samples, rig->now_ms);
        report(watch, rig->now_ms, &arena);
        watch_tick(watch, rig->now_ms, rig->now_ms);
        arena_fini(&arena);
    }
}

static void check_last_moment(const struct watch *watch, const struct history *history, struct arena *arena)
{
    size_t width = history_len(history);
    const struct moment *last = history_at(history, width - 1);
    ck_assert_uint_eq(last->rates.writes, 100);
    ck_assert_uint_eq(moment_latency_us(last, 0.5), (512 + 1024) / 2);

    Dashboard__Overview overview = DASHBOARD__OVERVIEW__INIT;
    heat_describe(history, &watch->labels, &overview, arena);
    ck_assert_uint_eq(overview.n_bands, 2);
    for (size_t i = 0; i < overview.n_bands; i++) {
        const Dashboard__Band *band = overview.bands[i];
        ck_assert_str_eq(band->table, i == 0 ? "d.t" : "");
        uint64_t keys_per_s = 0;
        for (size_t strip = 0; strip < band->n_store_ids; strip++) {
            keys_per_s += band->cells[strip * width + width - 1];
            ck_assert_uint_eq(band->store_ids[strip], STORE_ID);
        }
        ck_assert_double_eq_tol((double)keys_per_s, 1000, 200);
    }
}

START_TEST(both_histories_show_the_load_and_forget_it)
{
    struct rig rig;
    struct watch watch;
    rig_init(&rig);
    watch_init(&watch, rig.now_ms);
    run_for(&rig, &watch, 2 * watch.hour.step_ms, 2000);
    ck_assert_uint_eq(history_len(&watch.hour), 2);
    check_last_moment(&watch, &watch.minutes, &rig.arena);
    check_last_moment(&watch, &watch.hour, &rig.arena);

    run_for(&rig, &watch, (HISTORY_MOMENTS + 2) * watch.hour.step_ms, 0);
    Dashboard__Overview overview = DASHBOARD__OVERVIEW__INIT;
    heat_describe(&watch.hour, &watch.labels, &overview, &rig.arena);
    ck_assert_uint_eq(overview.n_bands + watch.labels.all.len + watch.writes.batches.len, 0);
    watch_fini(&watch);
    rig_fini(&rig);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, samples_are_few_and_add_up_to_the_writes);
    tcase_add_test(tests, both_histories_show_the_load_and_forget_it);
}
