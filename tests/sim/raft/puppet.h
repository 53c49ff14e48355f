/* One real host, on node 1 with replica 1 of FIRST_GROUP, among peers whose every message a script writes. */
#pragma once

#include "tests/sim/raft/cluster.h"

struct stage {
    struct cluster *cluster;
    struct test_node *node;
    struct sim_node *puppet;
    struct io *io;
    struct rpc *rpc;
    struct arena arena;
    VEC(struct wire_message) heard; /* from the real host, without their entries */
    unsigned answering;             /* a bit for each replica that acknowledges whatever it is sent */
};

/* With no `members`, the host has no group yet. Otherwise it founds the group, but is not the first to campaign. */
struct stage *stage_new(const struct group_members *members, unsigned guards_off);
void stage_free(struct stage *stage);
struct raft_group *stage_group(const struct stage *stage);
void stage_run(struct stage *stage, uint64_t duration_ms);
void stage_restart(struct stage *stage);

/* Each of these sends, and then runs the world long enough for an answer. */
void puppet_send_bytes(struct stage *stage, uint64_t from, struct slice packed);
void puppet_send(struct stage *stage, uint64_t from, struct raft_message message);
/* `shape` has a letter for each entry: 'b' is a barrier, and a digit a membership of so many, three of them voters. */
void puppet_append(struct stage *stage, uint64_t from, struct raft_append_entries append, const char *shape);
void puppet_answer(struct stage *stage, uint64_t from, uint64_t rejected, uint64_t last_log_index);
void puppet_grant(struct stage *stage, uint64_t from, uint64_t term, bool pre_vote);
/* Whether it was granted. The candidate's log is ahead of any other. */
bool puppet_ask_vote(struct stage *stage, uint64_t from, uint64_t term, bool pre_vote);
/* Returns as soon as the host has answered the end of it, or refused a part. */
enum error_code puppet_send_snapshot(struct stage *stage, uint64_t group_id, const struct applied_state *applied,
                                     struct slice batch);

/* The last such message to `to`, or NULL. */
const struct wire_message *stage_heard(const struct stage *stage, uint64_t to, enum raft_message_type type);
/* Forgets what was heard, and waits for one. */
const struct wire_message *stage_await(struct stage *stage, uint64_t to, enum raft_message_type type);
/* Lets the host campaign, with replica 2's votes. Then those in `answering` acknowledge. */
void stage_elect(struct stage *stage, unsigned answering);
