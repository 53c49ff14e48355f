/* Runs scripts of client commands and faults against a simulated cluster. See README.md in this folder. */
#pragma once

#include "tests/sim/cluster/session.h"

#define SCRIPT_SESSIONS_MAX 26
#define SCRIPT_NAMES_MAX 8

/* A zeroed one is ready for a `cluster` command. */
struct script {
    uint64_t seed;
    struct cluster *cluster;
    struct session sessions[SCRIPT_SESSIONS_MAX];
    uint64_t newest_ts;
    uint64_t stopwatch_ms;
    const char *answer; /* of a command that runs on the observer */
    struct {
        const char *name;
        struct member *member;
    } names[SCRIPT_NAMES_MAX];
    size_t name_count;
    struct arena arena;
    const char *place; /* for messages */
};

/* Runs each line of the text, and panics at the first whose result is not as written. */
void script_run(struct script *script, const char *format, ...) PRINTF_LIKE(2, 3);
/* Runs one command that has no expectation. The result lasts until the next `cluster` command. */
const char *script_ask(struct script *script, const char *command);
struct session *script_session(struct script *script, char name);
void script_fini(struct script *script);
