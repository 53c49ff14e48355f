/* What pd says of a simulated cluster, and what an operator can ask of it. All of these run the world. */
#pragma once

#include "tests/sim/cluster/cluster.h"

struct census {
    struct arena arena;
    struct region_reports regions;
    const Pd__StoresResponse *stores;
    const Pd__MovesResponse *moves;
};

/* Replaces the contents of a census, which starts zeroed. Free its arena. */
void census_take(struct census *census, struct cluster *cluster);
/* NULL if pd does not list it. */
const Pd__StoreStatus *census_store(const struct census *census, const struct member *kvnode);

/* Waits until nothing has moved for a while, every region has its full number of voters on stores that are up, and
 * those hold no other replicas. Leaves that state in the census. */
void census_await_rest(struct census *census, struct cluster *cluster);

/* Returns the answer, in `arena`, or NULL with pd's reason. */
void *ask_pd(struct cluster *cluster, enum rpc_method method, const void *request, struct arena *arena,
             struct error *err);
MUST_CHECK int ask_for_role(struct cluster *cluster, uint64_t store_id, Pd__StoreRole role, struct error *err);
/* As on SIGTERM. */
void member_stop_gently(struct member *member);
