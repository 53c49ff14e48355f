/* The client commands of a script. See README.md in this folder. */
#pragma once

#include "tests/sim/cluster/cluster.h"

#define WORDS_MAX 24

/* A command line. Options are the words of the form name=number; they are not among `items`. */
struct words {
    const char *command;
    struct slice items[WORDS_MAX]; /* each ends in a zero byte */
    size_t count;
    const char *options[WORDS_MAX];
    size_t option_count;
};

struct words words_parse(const char *line, struct arena *arena);
uint64_t words_option(const struct words *words, const char *name, uint64_t fallback);
/* These panic if there is no such word. */
struct slice words_item(const struct words *words, size_t index);
uint64_t words_number(const struct words *words, size_t index);

/* Set `member` and `newest_ts`, and leave the rest zeroed. */
struct session {
    struct member *member;
    uint64_t *newest_ts; /* of all the script's sessions */
    struct txn *txn;
    struct txn_mark mark;
    _Atomic bool is_interrupted;

    struct arena arena;
    struct words words;
    bool is_running;
    struct buf result;
};

/* Runs the command on a fiber of the session's sqlnode. `result` is set once `is_running` is false. */
void session_start(struct session *session, const char *line);
/* For when its sqlnode stops. */
void session_drop_txn(struct session *session);
void session_fini(struct session *session);
