/* Comparing the replicas of every region, by checksums that each computes at the same entry of the log. */
#pragma once

#include "common/node/pd_client.h"
#include "common/raft/host.h"

enum replicas_verdict {
    REPLICAS_EQUAL,
    REPLICAS_UNANSWERED, /* those that did answer are equal */
    REPLICAS_DAMAGED,    /* they differ, or one cannot read its data */
};

struct replica_answer {
    uint64_t store_id;
    uint64_t hash;
    uint64_t record_count;
    struct error error; /* its code is ERR_NONE if the others are set */
};

struct comparison {
    uint64_t region_id;
    enum replicas_verdict verdict;
    struct replica_answer answers[GROUP_MEMBERS_MAX]; /* of the voters */
    size_t answer_count;
    size_t voter_count;
};

/* Visits the regions in key order, one at a time, while they go on serving. Yields. Fails if pd does not answer, or
 * with ERR_UNAVAILABLE if some region has no leader for long. */
MUST_CHECK int compare_replicas(struct io *io, struct rpc *rpc, struct pd_client *pd,
                                void (*visit)(void *owner, const struct comparison *comparison), void *owner,
                                struct error *err);

/* The same for the regions that have a replica on a store that is down. Fails with ERR_UNAVAILABLE at the first where a
 * replica is damaged, or where the equal ones are no majority. */
MUST_CHECK int compare_without_store(struct io *io, struct rpc *rpc, struct pd_client *pd, uint64_t store_id,
                                     struct error *err);
