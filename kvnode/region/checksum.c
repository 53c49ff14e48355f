#include "kvnode/region/checksum.h"

#include <xxhash.h>

#include "common/base/mem.h"
#include "kvnode/engine/layout.h"
#include "kvnode/region/region.h"

#define RECENT_MAX 16

struct checksum {
    struct regions *regions;
    uint64_t id;
    struct list_link link;
    struct arena arena;
    struct key_range ranges[SPACE_COUNT];
    struct io_task at_entry;
    struct io_job job;
    struct store_view *view;

    bool has_ended;
    int result;
    struct replica_checksum value;
    struct error error;
};

static void checksum_free(struct checksum *checksum)
{
    list_remove(&checksum->link);
    arena_fini(&checksum->arena);
    free(checksum);
}

void checksums_fini(struct checksums *checksums)
{
    LIST_FOR_EACH (checksum, &checksums->recent, struct checksum, link)
        checksum_free(checksum);
}

static void add_bytes(struct replica_checksum *value, struct slice bytes)
{
    value->hash = XXH3_64bits_withSeed(bytes.data, bytes.len, value->hash);
}

static void compute(struct io_job *job)
{
    struct checksum *checksum = CONTAINER_OF(job, struct checksum, job);
    struct store_cursor *cursor = store_cursor_new(checksum->regions->store, checksum->view, false);
    for (size_t i = 0; i < SPACE_COUNT && checksum->result == 0; i++) {
        struct key_range range = checksum->ranges[i];
        for (bool more = store_cursor_seek(cursor, range.start);
             more && key_before_end(store_cursor_key(cursor), range.end); more = store_cursor_next(cursor)) {
            add_bytes(&checksum->value, store_cursor_key(cursor));
            add_bytes(&checksum->value, store_cursor_value(cursor));
            checksum->value.record_count++;
        }
        checksum->result = store_cursor_status(cursor, &checksum->error);
    }
    store_cursor_free(cursor);
    store_view_free(checksum->view);
}

static void end(struct io_job *job)
{
    struct checksum *checksum = CONTAINER_OF(job, struct checksum, job);
    checksum->has_ended = true;
    fiber_cond_broadcast(&checksum->regions->checksums.has_ended);
}

static void start_computing(struct io_task *task)
{
    struct checksum *checksum = CONTAINER_OF(task, struct checksum, at_entry);
    checksum->view = store_view_new(checksum->regions->store);
    checksum->job = (struct io_job){.work = compute, .done = end};
    io_submit(checksum->regions->io, IO_LANE_BACKGROUND, &checksum->job);
}

void checksum_begin(struct region *region, uint64_t id)
{
    struct list *recent = &region->regions->checksums.recent;
    struct checksum *oldest = LIST_ITEM(recent->first, struct checksum, link);
    if (recent->len == RECENT_MAX && !oldest->has_ended)
        return;
    if (recent->len == RECENT_MAX)
        checksum_free(oldest);

    struct checksum *checksum = MEM_NEW(struct checksum);
    *checksum = (struct checksum){region->regions, id, .at_entry.run = start_computing};
    layout_all_ranges(region->range, &checksum->arena, checksum->ranges);
    if (raft_group_follow_entry(region->group, &checksum->at_entry))
        list_append(recent, &checksum->link);
    else
        checksum_free(checksum);
}

int checksum_await(struct regions *regions, uint64_t id, uint64_t deadline_ms, struct replica_checksum *value,
                   struct error *err)
{
    do {
        LIST_FOR_EACH (checksum, &regions->checksums.recent, struct checksum, link) {
            if (checksum->id != id || !checksum->has_ended)
                continue;
            *value = checksum->value;
            if (checksum->result < 0)
                *err = checksum->error;
            return checksum->result;
        }
    } while (fiber_cond_wait(regions->io, &regions->checksums.has_ended, deadline_ms, err) == 0);
    return err->code == ERR_TIMEOUT ? error_set(err, ERR_TIMEOUT, "it has no checksum yet, and may be far behind") : -1;
}
