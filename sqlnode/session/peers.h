/* What concerns all sqlnodes: global variables, the process list, and KILL.
 *
 * Sqlnodes have no link to each other. One that asks something writes a request on a board in the key space, which each
 * reads ten times a second, and waits for the answers. A member that stays silent is struck off; if it is alive, it
 * notices, joins again and reloads the global variables. All of these yield. */
#pragma once

#include "sqlnode/session/host.h"

/* Once for each sqlnode, on one of its loops. Loads the global variables, and answers requests from then on. */
MUST_CHECK int peers_join(struct session_loop *loop, struct error *err);

struct global_change {
    const struct variable_spec *spec;
    struct variable_value value;
};

struct global_changes VEC_OF(struct global_change);

/* Stores the values, and returns once every live sqlnode has them. */
MUST_CHECK int peers_set_globals(struct session_loop *loop, struct global_changes changes, struct error *err);

/* The connections of the whole cluster, in order of id. If the stores cannot be reached, it gives those of this
 * sqlnode and a warning. */
struct processes peers_list_processes(struct session_loop *loop, struct warnings *warnings, struct arena *arena);

struct peer {
    const char *address;
    uint64_t uptime_ms;
};

struct peers VEC_OF(struct peer);

/* The live sqlnodes, this one first. */
MUST_CHECK int peers_list(struct session_loop *loop, struct arena *arena, struct peers *peers, struct error *err);
struct answers VEC_OF(Session__Answer *);

/* LIST_SUMMARIES or LIST_SLOW_QUERIES, as history.h has them: this sqlnode's, and then optionally the others'. */
MUST_CHECK int peers_list_history(struct session_loop *loop, Session__Request__Kind kind, uint64_t account_id,
                                  bool asks_others, struct arena *arena, struct answers *answers, struct error *err);
/* Tries the other sqlnodes alone. */
MUST_CHECK int peers_kill(struct session_loop *loop, uint64_t connection_id, bool is_query_only, bool *is_found,
                          struct error *err);
