/* Shared locks, for this folder alone. A transaction shares a key by holding an ordinary lock on its own share key
 * (see common/codec/mutation.h), so those expire, move and are resolved as any others.
 *
 * H1. Nobody prewrites or stages a key while another transaction has a share of it, and no share is prewritten while
 *     another has prewritten or staged the key.
 * H2. A share is checked against the key's versions alone. Its commit raises the key's guard, with which only
 *     exclusive locks conflict.
 * H3. An exclusive locker first takes the key's lock, which keeps new sharers out, and then waits for the old ones.
 *     Sharers queue for the same lock, and pass it on at once, so neither kind starves. */
#pragma once

#include "kvnode/mvcc/records.h"

/* The slot of another transaction's share of the key, or NULL. */
struct key_slot *share_find_other(const struct mvcc *mvcc, struct slice key, uint64_t start_ts);

/* H2. Turns what records_newest() gave into what a sharer sees: no guard, and no version that it staged itself. */
MUST_CHECK int share_narrow_reading(struct step *step, struct key_ref shared, uint64_t start_ts, struct reading *newest,
                                    struct error *err);
/* As records_newest() and records_admit(), for a MUTATION_SHARE. `ref` is the share key. */
MUST_CHECK int share_check(struct step *step, struct key_ref ref, uint64_t start_ts, const struct mutation *mutation,
                           bool checks_exactly, struct error *err);
/* H2. Call it before records_commit(). */
MUST_CHECK int share_raise_guard(struct step *step, struct slice share_key, uint64_t commit_ts, struct error *err);
