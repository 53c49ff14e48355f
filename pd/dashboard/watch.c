#include "pd/dashboard/watch.h"

#include "common/base/mem.h"

#define MINUTES_STEP_MS 2000
#define HOUR_STEP_MS 30000
/* By then every store has sent its samples of a moment. */
#define SAMPLE_DELAY_MS (2 * HEARTBEAT_MS)
#define MOMENT_SAMPLES_MAX 4096
#define SQLNODE_SILENCE_MS_MAX (5 * ACTIVITY_MS)
/* sqlnodes come and go without notice, so one that has gone is listed as down only for a while. */
#define SQLNODE_MEMORY_MS 120000
/* With no page open, only the metrics need a diagnosis. */
#define UNVIEWED_DIAGNOSIS_MS 10000
#define DIAGNOSIS_LIFE_MS (2 * UNVIEWED_DIAGNOSIS_MS)

void watch_init(struct watch *watch, uint64_t now_ms)
{
    *watch = (struct watch){.minutes.step_ms = MINUTES_STEP_MS, .hour.step_ms = HOUR_STEP_MS, .moment_ms = now_ms};
}

static void forget_sqlnode(struct watched_sqlnode *node)
{
    list_remove(&node->link);
    free(node->address);
    free(node);
}

static void forget_hotspots(struct watch *watch)
{
    arena_fini(&watch->hotspot_arena);
    memset(&watch->hotspots, 0, sizeof(watch->hotspots));
}

void watch_fini(struct watch *watch)
{
    recent_writes_fini(&watch->writes);
    history_fini(&watch->minutes);
    history_fini(&watch->hour);
    labels_fini(&watch->labels);
    LIST_FOR_EACH (node, &watch->sqlnodes, struct watched_sqlnode, link)
        forget_sqlnode(node);
    forget_hotspots(watch);
}

bool watched_sqlnode_is_up(const struct watched_sqlnode *node, uint64_t now_ms)
{
    return now_ms - node->heard_ms <= SQLNODE_SILENCE_MS_MAX;
}

bool watch_is_diagnosed(const struct watch *watch, uint64_t now_ms)
{
    return watch->diagnosed_ms != 0 && now_ms - watch->diagnosed_ms <= DIAGNOSIS_LIFE_MS;
}

static void close_moment(struct watch *watch, uint64_t now_ms, uint64_t unix_ms)
{
    watch->moment_ms += MINUTES_STEP_MS;
    uint64_t age_ms = now_ms - watch->moment_ms;
    struct moment moment = {.unix_ms = unix_ms - age_ms};
    struct write_filter filter = {.age_ms_min = age_ms + SAMPLE_DELAY_MS,
                                  .age_ms_end = age_ms + SAMPLE_DELAY_MS + MINUTES_STEP_MS,
                                  .count_max = MOMENT_SAMPLES_MAX};
    moment.points = recent_writes_select(&watch->writes, filter, now_ms, &moment.arena);
    memcpy(moment.latency_counts, watch->latency_counts, sizeof(moment.latency_counts));
    memset(watch->latency_counts, 0, sizeof(watch->latency_counts));
    LIST_FOR_EACH (node, &watch->sqlnodes, struct watched_sqlnode, link) {
        if (watched_sqlnode_is_up(node, now_ms))
            statement_rates_add(&moment.rates, node->rates);
        else if (now_ms - node->heard_ms > SQLNODE_MEMORY_MS)
            forget_sqlnode(node);
    }

    const struct moment *kept = history_add(&watch->minutes, moment);
    arena_fini(&moment.arena);
    for (size_t i = 0; i < kept->points.len; i++)
        labels_note_write(&watch->labels, kept->points.items[i].key, now_ms);
    if (watch->minutes.added_count % (HOUR_STEP_MS / MINUTES_STEP_MS) == 0)
        history_add_summary(&watch->hour, &watch->minutes);
}

void watch_tick(struct watch *watch, uint64_t now_ms, uint64_t unix_ms)
{
    const uint64_t memory_ms = (uint64_t)(HISTORY_MOMENTS + 1) * HOUR_STEP_MS;
    if (now_ms - watch->moment_ms > WRITE_WINDOW_MS) /* the process was paused */
        watch->moment_ms = now_ms;
    if (now_ms - watch->moment_ms >= MINUTES_STEP_MS)
        close_moment(watch, now_ms, unix_ms);
    recent_writes_expire(&watch->writes, now_ms);
    labels_forget_before(&watch->labels, now_ms - MIN(now_ms, memory_ms));
    if (watch->writes.batches.len == 0)
        watch->diagnosed_ms = now_ms;
    if (watch->writes.batches.len == 0 || !watch_is_diagnosed(watch, now_ms))
        forget_hotspots(watch);
}

/* A restarted node replaces its earlier self, but nodes on several machines may all listen on 0.0.0.0. */
static struct watched_sqlnode *sqlnode_of(struct watch *watch, const Pd__ActivityRequest *report, uint64_t now_ms)
{
    struct watched_sqlnode *found = NULL;
    LIST_FOR_EACH (node, &watch->sqlnodes, struct watched_sqlnode, link) {
        if (node->id == report->node_id)
            found = node;
        else if (!watched_sqlnode_is_up(node, now_ms) && strcmp(node->address, report->address) == 0)
            forget_sqlnode(node);
    }
    if (found == NULL) {
        found = MEM_NEW(struct watched_sqlnode);
        *found = (struct watched_sqlnode){.id = report->node_id, .address = mem_strdup(report->address)};
        list_append(&watch->sqlnodes, &found->link);
    }
    return found;
}

static void take_answers(struct watch *watch, const Pd__ActivityRequest *report, uint64_t now_ms)
{
    for (size_t i = 0; i < report->n_labels; i++)
        labels_learn(&watch->labels, report->labels[i], now_ms);
    if (!report->has_diagnosed)
        return;
    forget_hotspots(watch);
    for (size_t i = 0; i < report->n_hotspots; i++)
        VEC_PUSH(&watch->hotspot_arena, &watch->hotspots, message_copy(report->hotspots[i], &watch->hotspot_arena));
    watch->diagnosed_ms = now_ms;
}

static uint64_t per_second(uint64_t count, uint64_t elapsed_ms)
{
    return (count * 1000 + elapsed_ms / 2) / elapsed_ms;
}

void watch_hear_sqlnode(struct watch *watch, const Pd__ActivityRequest *report, uint64_t now_ms,
                        Pd__ActivityResponse *response, struct arena *arena)
{
    uint64_t elapsed_ms = report->elapsed_ms;
    if (elapsed_ms == 0) {
        take_answers(watch, report, now_ms);
        return;
    }
    struct watched_sqlnode *node = sqlnode_of(watch, report, now_ms);
    node->heard_ms = now_ms;
    node->rates =
        (struct statement_rates){per_second(report->reads, elapsed_ms), per_second(report->writes, elapsed_ms),
                                 per_second(report->others, elapsed_ms), per_second(report->errors, elapsed_ms)};
    for (size_t i = 0; i < MIN(report->n_latency_counts, HISTOGRAM_BUCKETS); i++)
        watch->latency_counts[i] += report->latency_counts[i];

    labels_ask(&watch->labels, response, arena);
    bool is_viewed = watch->viewed_ms != 0 && now_ms - watch->viewed_ms < UNVIEWED_DIAGNOSIS_MS;
    response->wants_diagnosis =
        watch->writes.batches.len > 0 && now_ms - watch->asked_ms >= (is_viewed ? ACTIVITY_MS : UNVIEWED_DIAGNOSIS_MS);
    if (response->wants_diagnosis)
        watch->asked_ms = now_ms;
}
