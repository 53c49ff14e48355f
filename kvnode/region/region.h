/* A store's replicas of regions: each is a Raft group with a descriptor. A region can close whenever the loop runs,
 * so whoever waits keeps its id, not a pointer. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/keymap.h"
#include "common/io/fiber.h"
#include "common/node/pd_client.h"
#include "common/raft/host.h"
#include "kvnode/region/checksum.h"
#include "kvnode/region/descriptor.h"
#include "kvnode/region/peers.h"
#include "kvnode/region/sampler.h"
#include "kvnode/region/sweep.h"
#include "proto/meta.pb-c.h"

/* Set the first five; the rest starts zeroed. */
struct regions {
    struct io *io;
    struct rpc *rpc;
    struct store *store;
    struct pd_client *pd;
    uint64_t split_bytes;

    uint64_t store_id;
    struct raft_host *host; /* NULL until regions_open() */
    struct hashmap by_id;
    struct keymap by_start;
    bool is_disk_full; /* but for a reserve */
    uint64_t cold_request_count;
    uint64_t issued_ts; /* the highest timestamp that pd is known to have issued */

    struct peers peers;
    struct list unaudited; /* all regions, in the order in which pd is to be asked whether they belong here */
    bool is_leaving;

    /* Work for the fibers of upkeep.c and heartbeat.c. */
    struct list unmarked; /* leaders that do not know their read mark */
    struct list unmeasured;
    struct fiber_cond has_unmarked;
    struct fiber_cond has_unmeasured;
    struct fiber_cond news;
    bool has_news; /* for pd */
    struct sweeper sweeper;
    struct checksums checksums;
    struct sampler sampler;

    struct arena scratch; /* for applying an entry */
    struct buf encoded;
};

/* What the last leader of these keys left for this store, should it lead next. */
struct bequest {
    uint64_t term; /* the only one that it holds for; 0 if there is none */
    uint64_t made_ms;
    uint64_t read_mark; /* 0 if unknown */
    struct buf locks;
};

struct region {
    struct regions *regions;
    struct raft_group *group;
    uint64_t id;
    struct keymap_node node;
    struct list_link audit_link;

    /* As applied. */
    const Region__Descriptor *descriptor;
    struct arena descriptor_arena;
    struct key_range range;
    uint64_t highest_fence;
    Region__Size size;

    struct leader *leader; /* NULL unless this replica serves */
    uint64_t led_term;     /* the last in which it did */
    struct bequest bequest;
    struct buf merge_locks; /* from a freeze, on their way to the heir's leader */
    bool is_checking_merge;
    struct list waits; /* see region_await_change() */
};

struct region_wait {
    /* Runs once, unless the wait is taken off its list. It may run inside the Raft host, so it must not call it. */
    void (*done)(struct region_wait *wait, const struct error *err);
    struct list_link link;
};

static inline void region_waits_end(struct list *waits, const struct error *err)
{
    for (struct region_wait *wait; (wait = LIST_ITEM(list_pop(waits), struct region_wait, link)) != NULL;)
        wait->done(wait, err);
}

/* Starts the Raft host, and opens the regions that the store holds. */
MUST_CHECK int regions_open(struct regions *regions, const char *folder, uint64_t store_id, size_t log_bytes_max,
                            bool must_exist, struct error *err);
/* Ends every wait. Follow with io_drain(), then regions_fini(). */
void regions_stop(struct regions *regions);
void regions_fini(struct regions *regions);

/* Creates this store's replica of the cluster's first region. Fails with ERR_BAD_REQUEST if `meta` is malformed. */
MUST_CHECK int regions_found(struct regions *regions, const Meta__Region *meta, struct error *err);
void regions_tell_pd(struct regions *regions);

static inline void regions_note_issued(struct regions *regions, uint64_t ts)
{
    regions->issued_ts = MAX(regions->issued_ts, ts & ~(uint64_t)1);
}

/* Each returns NULL where there is no such region. */
static inline struct region *regions_find(const struct regions *regions, uint64_t id)
{
    return hashmap_get(&regions->by_id, HASH_KEY(id));
}

/* The region that holds `key`, or else the first after it. */
struct region *regions_from(const struct regions *regions, struct slice key);
struct region *region_next(const struct region *region);

/* Borrows nothing from the region. */
Meta__Region *region_describe(const struct region *region, struct arena *arena);
/* The store that leads the region or is about to; 0 if unknown. */
uint64_t region_likely_leader(const struct region *region);

/* Waits until something has changed that may let a request in, or the region has closed. `err` is always NULL. */
void region_await_change(struct region *region, struct region_wait *wait);
void region_announce_change(struct region *region);

/* For apply.c. */
void region_adopt_descriptor(struct region *region, const Region__Descriptor *descriptor);
void region_drop_bequest(struct region *region);
MUST_CHECK int region_apply(void *user, uint64_t index, struct slice bytes, struct buf *batch, struct error *err);
