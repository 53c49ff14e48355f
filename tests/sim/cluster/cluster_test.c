/* The scripts of this folder, and the scenarios that repeat one script with a fault at every step. */
#include <glib.h>
#include <glob.h>
#include <stdlib.h>

#include "tests/sim/cluster/script.h"
#include "tests/unit/suite.h"

#define SCRIPTS "tests/sim/cluster/scripts/*.script"

static uint64_t number_from_environment(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : fallback;
}

static struct script script_at(const char *place)
{
    return (struct script){.seed = number_from_environment("SEED", 1), .place = place};
}

START_TEST(scripts_give_their_results)
{
    glob_t paths;
    ck_assert_int_eq(glob(SCRIPTS, 0, NULL, &paths), 0);
    char *text;
    ck_assert(g_file_get_contents(paths.gl_pathv[_i], &text, NULL, NULL));
    struct script script = script_at(paths.gl_pathv[_i]);
    script_run(&script, "%s", text);
    script_fini(&script);
    g_free(text);
    globfree(&paths);
}

/* ---- A fault at every step of a commit ---- */

/* The regions are cut at "m" and "t". Each form writes "a" and its `other` key. */
static const struct commit_form {
    const char *name;
    const char *other;
    const char *more; /* commands before the commit */
    const char *result;
} forms[] = {
    {"one phase", "b", "", "fast"},
    {"async", "x", "a: put n 0", "fast"},
    {"two phases", "x", "a: fill n 257", "two-phase"},
};

enum commit_fault { COORDINATOR_DIES, CONNECTIONS_BREAK, LEADER_DIES, COMMIT_FAULT_COUNT };

struct countdown {
    const struct session *session;
    uint64_t events_left;
    uint64_t events_after_answer; /* the clean-up is a step too */
};

static bool is_time_to_strike(void *argument)
{
    struct countdown *countdown = argument;
    if (!countdown->session->is_running && countdown->events_after_answer-- == 0)
        return true;
    return --countdown->events_left == 0;
}

static void strike(struct script *script, enum commit_fault fault)
{
    if (fault == COORDINATOR_DIES)
        script_run(script, "kill sql1\nreset sql1 kv1\nreset sql1 kv2\nreset sql1 kv3");
    else if (fault == CONNECTIONS_BREAK)
        script_run(script, "reset sql1 kv1\nreset sql1 kv2\nreset sql1 kv3\nreset sql1 pd1");
    else
        script_run(script, "power-cut leader");
}

/* Returns whether the commit took effect. `*is_past_end` is set once the fault came after all of it. */
static bool commit_with_fault(struct script *script, const struct commit_form *form, enum commit_fault fault,
                              uint64_t step, bool *is_past_end)
{
    script_run(script, "name leader a\na: begin\na: put a %lu %s %lu\n%s\na: commit &", step, form->other, step,
               form->more);
    struct countdown countdown = {script_session(script, 'a'), step, 8};
    ck_assert(world_run_until(script->cluster->world, is_time_to_strike, &countdown, CLUSTER_PATIENCE_MS));
    *is_past_end = countdown.events_left > 0;
    strike(script, fault);

    const char *answer = script_ask(script, "a: join");
    script_run(script, "stopwatch\nb: begin");
    const char *values = script_ask(script, arena_printf(&script->arena, "b: lock a %s", form->other));
    script_run(script, "elapsed 0 3000\nb: put a old %s old\nb: commit", form->other);
    bool is_committed = strcmp(values, "old old") != 0;
    if (is_committed) {
        char *plain = arena_printf(&script->arena, "%lu %lu", step, step);
        char *changed = arena_printf(&script->arena, "%lu* %lu*", step, step);
        ck_assert_msg(strcmp(values, plain) == 0 || strcmp(values, changed) == 0, "step %lu left %s", step, values);
    }
    if (fault != COORDINATOR_DIES)
        ck_assert_msg(strcmp(answer, "ok") == 0, "step %lu: %s", step, answer);
    if (strncmp(answer, "error 9100", 10) != 0)
        ck_assert_msg(is_committed == (strcmp(answer, "ok") == 0), "step %lu: '%s' left %s", step, answer, values);
    script_run(script, "heal\nsleep %d", fault == LEADER_DIES ? 4000 : 10);
    return is_committed;
}

START_TEST(a_commit_is_all_or_nothing_and_says_which)
{
    const struct commit_form *form = &forms[_i / COMMIT_FAULT_COUNT];
    enum commit_fault fault = _i % COMMIT_FAULT_COUNT;
    struct script script = script_at(form->name);
    script_run(&script, "cluster m t\na: begin\na: put a old %s old\n%s\na: commit\na: form a => %s", form->other,
               form->more, form->result);
    size_t outcome_counts[2] = {0};
    bool is_past_end = false;
    uint64_t stride = number_from_environment("STRIDE", fault == LEADER_DIES ? 7 : 3);
    for (uint64_t step = 1; !is_past_end; step += stride)
        outcome_counts[commit_with_fault(&script, form, fault, step, &is_past_end)]++;
    ck_assert_uint_gt(outcome_counts[true], 0);
    ck_assert(fault != COORDINATOR_DIES || outcome_counts[false] > 0);
    script_fini(&script);
}

/* ---- Losing a node. These are simulated times, the same on every machine. ---- */

static const char *const losses[] = {"kill", "power-cut", "pause", "isolate", "cut-from-peers", "stall-disk"};

static int compare_durations(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static uint64_t longest_write_gap_ms(struct script *script, uint64_t duration_ms)
{
    const struct world *world = script->cluster->world;
    uint64_t end_ms = world_now_ms(world) + duration_ms;
    uint64_t longest_ms = 0;
    for (uint64_t last_ms = world_now_ms(world); last_ms < end_ms; last_ms = world_now_ms(world)) {
        script_run(script, "sleep 100\na: begin\na: put a 1 n 1 x 1\na: commit");
        longest_ms = MAX(longest_ms, world_now_ms(world) - last_ms);
    }
    return longest_ms;
}

START_TEST(writes_resume_soon_after_a_leader_is_lost)
{
    const char *victim = _i % 2 ? "name victim" : "name victim a";
    struct script script = script_at(losses[_i / 2]);
    script_run(&script, "cluster m t pd=3\na: latest a => -");
    uint64_t outages_ms[5];
    for (size_t i = 0; i < ARRAY_LEN(outages_ms); i++) {
        /* The longer pauses let idle groups fall asleep first. */
        script_run(&script, "sleep %zu\n%s\n%s victim", 777 * i * i, victim, losses[_i / 2]);
        outages_ms[i] = longest_write_gap_ms(&script, 2500);
        script_run(&script, "heal");
        ck_assert_uint_le(longest_write_gap_ms(&script, 4000), 600);
    }
    qsort(outages_ms, ARRAY_LEN(outages_ms), sizeof(*outages_ms), compare_durations);
    ck_assert_uint_le(outages_ms[ARRAY_LEN(outages_ms) / 2], 2000);
    ck_assert_uint_le(outages_ms[ARRAY_LEN(outages_ms) - 1], 3000);
    script_fini(&script);
}

/* ---- Size, and sharing ---- */

START_TEST(a_large_transaction_commits)
{
    uint64_t rows = number_from_environment("ROWS", 8000);
    struct script script = script_at("large");
    script_run(&script, "cluster k3 k6\na: begin\na: fill k %lu bytes=100\na: commit", rows);
    script_run(&script, "b: begin\nb: scan - - count=1 => %lu rows\nb: form k1 => two-phase", rows);
    script_fini(&script);
}

/* Three simulated nodes stand for three loops of one sqlnode. */
START_TEST(loops_that_race_for_the_first_id_take_one_batch)
{
    struct script script = script_at("race");
    script_run(&script, "cluster kv=1");
    struct autoid_cache *own[3];
    for (size_t i = 0; i < ARRAY_LEN(own); i++) {
        own[i] = script.sessions[i].member->ids;
        script.sessions[i].member->ids = own[0];
    }
    for (int name = 'a'; name <= 'l'; name++)
        script_run(&script, "%c: take &", name);
    unsigned taken = 0;
    for (int name = 'a'; name <= 'l'; name++) {
        uint64_t id = strtoull(script_ask(&script, arena_printf(&script.arena, "%c: join", name)), NULL, 10);
        ck_assert_uint_le(id, 12);
        taken |= BIT(id);
    }
    ck_assert_uint_eq(taken, BIT(13) - 2);
    script_run(&script, "a: unreserved => 30001");
    for (size_t i = 0; i < ARRAY_LEN(own); i++)
        script.sessions[i].member->ids = own[i];
    script_fini(&script);
}

void add_tests(TCase *tests)
{
    glob_t paths;
    EXPECT(glob(SCRIPTS, 0, NULL, &paths) == 0, "run this in the source root");
    tcase_add_loop_test(tests, scripts_give_their_results, 0, (int)paths.gl_pathc);
    globfree(&paths);
    tcase_add_loop_test(tests, a_commit_is_all_or_nothing_and_says_which, 0, ARRAY_LEN(forms) * COMMIT_FAULT_COUNT);
    tcase_add_loop_test(tests, writes_resume_soon_after_a_leader_is_lost, 0, ARRAY_LEN(losses) * 2);
    tcase_add_test(tests, a_large_transaction_commits);
    tcase_add_test(tests, loops_that_race_for_the_first_id_take_one_batch);
}
