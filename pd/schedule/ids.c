/* ID batches as units of placement. A sqlnode that takes ids quickly says so twice a second, with the keys of the batch
 * that it is using and of the one that it has reserved next. While two or more do that for one counter, and together
 * take enough, each has a home, apart from the others', and its batches are cut out and moved there.
 *
 * One writer alone is left as it is: its inserts go to one region wherever that is, and cutting its rows off from its
 * indexes would only slow its commits. So are writers that have only one store to lead them. */
#include "common/base/mem.h"
#include "common/rpc/message.h"
#include "pd/schedule/planners.h"

#define WRITER_SILENCE_MS_MAX 3000
#define WRITERS_MAX 4096
#define REGIONS_IN_BATCH_MAX 8

struct id_writer {
    uint64_t counter_id;
    uint64_t writer_id;
    uint64_t ids_per_s;
    uint64_t heard_ms;
    struct lineup home; /* with no leader until it is placed */
    struct list_link link;
};

void ids_forget_writers(struct schedule *schedule, uint64_t now_ms)
{
    LIST_FOR_EACH (writer, &schedule->id_writers, struct id_writer, link) {
        if (writer->heard_ms + WRITER_SILENCE_MS_MAX >= now_ms)
            continue;
        list_remove(&writer->link);
        free(writer);
    }
}

/* NULL if there are too many. */
static struct id_writer *find_writer(struct schedule *schedule, const Pd__PlaceIdsRequest *request)
{
    LIST_FOR_EACH (writer, &schedule->id_writers, struct id_writer, link) {
        if (writer->counter_id == request->counter_id && writer->writer_id == request->writer_id)
            return writer;
    }
    if (schedule->id_writers.len >= WRITERS_MAX)
        return NULL;
    struct id_writer *writer = MEM_NEW(struct id_writer);
    *writer = (struct id_writer){request->counter_id, request->writer_id};
    list_append(&schedule->id_writers, &writer->link);
    return writer;
}

static bool has_choice_of_leader(const struct schedule *schedule)
{
    size_t count = 0;
    FOR_EACH_STORE (store, schedule->map)
        count += store_is_able(schedule, store);
    return count > 1;
}

static bool deserves_placing(const struct schedule *schedule, const struct id_writer *asking)
{
    uint64_t count = 0, ids_per_s = 0;
    LIST_FOR_EACH (writer, &schedule->id_writers, struct id_writer, link) {
        count += writer->counter_id == asking->counter_id;
        ids_per_s += writer->counter_id == asking->counter_id ? writer->ids_per_s : 0;
    }
    uint64_t threshold = schedule->policy.spread_ids_per_s;
    return threshold != 0 && count > 1 && ids_per_s >= (asking->home.leader != NULL ? threshold / 2 : threshold) &&
           has_choice_of_leader(schedule);
}

static bool is_habitable(const struct schedule *schedule, const struct lineup *home)
{
    for (size_t i = 0; i < home->len; i++) {
        if (!store_is_able(schedule, home->stores[i]) || store_free_space(home->stores[i]) == SPACE_CRITICAL)
            return false;
    }
    return home->leader != NULL;
}

static void choose_home(struct schedule *schedule, struct id_writer *asking, const struct map_region *region)
{
    struct arena arena = {0};
    struct dealer dealer = dealer_new(schedule, &arena);
    LIST_FOR_EACH (writer, &schedule->id_writers, struct id_writer, link) {
        if (writer != asking && writer->counter_id == asking->counter_id && writer->home.leader != NULL)
            dealer_count(&dealer, &writer->home);
    }
    asking->home = dealer_choose(&dealer, region);
    arena_fini(&arena);
}

static bool is_idle(const struct schedule *schedule, const struct map_region *region)
{
    return region_is_free(region) && region->replica_count == schedule->replicas_per_region;
}

/* Returns whether the key is a boundary already. */
static bool cut_at(struct schedule *schedule, struct slice key)
{
    struct map_region *region = map_first_in(schedule->map, (struct key_range){key});
    if (region == NULL || slice_compare(region->node.key, key) >= 0)
        return region != NULL && slice_equal(region->node.key, key);
    if (is_idle(schedule, region))
        errand_start(schedule, region, PD__ORDER__KIND__SPLIT, key);
    return false;
}

static void place_batch(struct schedule *schedule, struct id_writer *writer, const Pd__IdBatch *batch)
{
    struct key_range whole = {slice_of_bytes(batch->start_key), slice_of_bytes(batch->end_key)};
    struct key_range unused = {slice_of_bytes(batch->next_key), whole.end};
    if (whole.start.len == 0 || whole.end.len == 0 || !key_range_contains(whole, unused.start))
        return;
    bool has_end = cut_at(schedule, whole.end), has_start = cut_at(schedule, whole.start);
    struct map_region *region = map_first_in(schedule->map, unused);
    for (size_t i = 0; has_start && has_end && region != NULL && i < REGIONS_IN_BATCH_MAX; i++) {
        region->kept_until_ms = schedule->now_ms + WRITER_SILENCE_MS_MAX;
        if (is_idle(schedule, region)) {
            if (!is_habitable(schedule, &writer->home))
                choose_home(schedule, writer, region);
            if (writer->home.leader != NULL)
                move_start(schedule, region, PD__MOVE__PURPOSE__IDS, &writer->home);
        }
        region = map_next_in(region, unused);
    }
}

bool schedule_place_ids(struct schedule *schedule, const Pd__PlaceIdsRequest *request, uint64_t now_ms)
{
    schedule->now_ms = now_ms;
    struct id_writer *writer = find_writer(schedule, request);
    if (writer == NULL)
        return false;
    writer->heard_ms = now_ms;
    writer->ids_per_s = MIN(request->ids_per_s, UINT32_MAX);
    if (!deserves_placing(schedule, writer)) {
        writer->home = (struct lineup){0};
        return false;
    }
    for (size_t i = 0; i < request->n_batches; i++)
        place_batch(schedule, writer, request->batches[i]);
    return true;
}
