#include "pd/cluster/safe_point.h"

#include "common/base/mem.h"
#include "common/node/garbage.h"

#define GAP_MS_MAX (HOLD_INTERVAL_MS * 5 / 4)

struct holder {
    uint64_t id;
    uint64_t oldest_ts;
    uint64_t life_ms;
    uint64_t heard_ms;
    struct list_link link;
};

static void holder_free(struct holder *holder)
{
    list_remove(&holder->link);
    free(holder);
}

void safe_point_fini(struct safe_point *point)
{
    LIST_FOR_EACH (holder, &point->holders, struct holder, link)
        holder_free(holder);
}

/* Holders stay in the order in which they were heard, so the one that reports next is mostly the first. */
static struct holder *take_holder(struct safe_point *point, uint64_t id)
{
    LIST_FOR_EACH (holder, &point->holders, struct holder, link) {
        if (holder->id == id) {
            list_remove(&holder->link);
            return holder;
        }
    }
    struct holder *holder = MEM_NEW(struct holder);
    holder->id = id;
    return holder;
}

/* Forgets the dead. Of the others, gives the oldest timestamp and the longest lifetime. */
static struct holder survey(struct safe_point *point)
{
    struct holder all = {.oldest_ts = UINT64_MAX};
    LIST_FOR_EACH (holder, &point->holders, struct holder, link) {
        if (point->clock_ms - holder->heard_ms > holder->life_ms) {
            holder_free(holder);
            continue;
        }
        all.oldest_ts = MIN(all.oldest_ts, holder->oldest_ts);
        all.life_ms = MAX(all.life_ms, holder->life_ms);
    }
    return all;
}

void safe_point_hear_holder(struct safe_point *point, const Pd__HoldRequest *report, uint64_t now_ms,
                            Pd__HoldResponse *response)
{
    point->clock_ms += MIN(now_ms - point->heard_ms, GAP_MS_MAX);
    point->heard_ms = now_ms;
    point->released_ts = MAX(point->released_ts, report->cleared_ts);
    struct holder *holder = take_holder(point, report->holder_id);
    holder->oldest_ts = report->oldest_ts;
    holder->life_ms = MAX(report->life_ms, GARBAGE_LIFE_MS_MIN);
    holder->heard_ms = point->clock_ms;
    list_append(&point->holders, &holder->link);

    if (point->aging_ts != 0) {
        if (!report->can_collect)
            return;
        struct holder all = survey(point);
        if (point->clock_ms - point->aging_since_ms < all.life_ms)
            return;
        response->safe_ts = MIN(point->aging_ts, all.oldest_ts);
        response->has_garbage = garbage_is_due(point->garbage_ts, response->safe_ts);
        point->garbage_ts = 0;
    }
    point->aging_ts = report->newest_ts;
    point->aging_since_ms = point->clock_ms;
}

void safe_point_hear_store(struct safe_point *point, uint64_t garbage_ts)
{
    point->garbage_ts = earliest_garbage_ts(point->garbage_ts, garbage_ts);
}
