/* One loop's way into the cluster: pd, the route cache, and what is done to regions rather than to rows. */
#pragma once

#include "common/base/budget.h"
#include "common/node/pd_client.h"
#include "proto/pd.pb-c.h"

struct kv_client;

struct kv_client *kv_client_new(struct io *io, struct rpc *rpc, struct pd_client *pd);
/* After rpc_close() and io_drain(). */
void kv_client_free(struct kv_client *client);

struct io *kv_client_io(const struct kv_client *client);
struct pd_client *kv_client_pd(const struct kv_client *client);
/* What its transactions' memory is charged to; at first NULL. */
void kv_client_set_budget(struct kv_client *client, struct budget *budget);
struct budget *kv_client_budget(const struct kv_client *client);

/* All of these yield, follow leader changes and splits, and may be repeated. */

/* Makes each key the start of a region, and counts the regions that this made. The keys may be in any order.
 * Returns once pd knows the new regions. `is_pinned`: see SplitRequest. */
MUST_CHECK int kv_split(struct kv_client *client, const struct slice *keys, size_t count, bool is_pinned,
                        size_t *made_count, struct error *err);
/* Asks pd to spread the range's leaders, and waits up to `wait_ms` for that. `*done_ratio` is from 0 to 1. */
MUST_CHECK int kv_scatter(struct kv_client *client, struct key_range range, uint64_t wait_ms, double *done_ratio,
                          struct error *err);

struct region_reports VEC_OF(Pd__RegionReport *);

/* pd's view of the regions that overlap the range, in key order and without gaps. */
MUST_CHECK int kv_list_regions(struct kv_client *client, struct key_range range, struct arena *arena,
                               struct region_reports *regions, struct error *err);

/* Fences every region of the range (see FenceRequest). A write under an older schema then either fails, or is
 * visible to every transaction that begins after this returns. */
MUST_CHECK int kv_fence(struct kv_client *client, struct key_range range, uint64_t min_schema_version,
                        struct error *err);
/* Waits until no transaction that began below `below_ts` has a lock in the range. Fails with ERR_LOCK_WAIT_TIMEOUT. */
MUST_CHECK int kv_await_unlocked(struct kv_client *client, struct key_range range, uint64_t below_ts, uint64_t wait_ms,
                                 const _Atomic bool *interrupted, struct error *err);
