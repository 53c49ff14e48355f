/* One page of a snapshot scan, for any request that consumes rows.
 *
 * A page starts on the loop, since most are short. One that turns out long goes on in the background, on the same
 * view of the store. A page stops at the first lock or unwritten commit that it cannot pass: on the loop it then waits
 * and starts over, and in the background it answers with what it has. */
#pragma once

#include "kvnode/service/command.h"

struct scan_page {
    bool has_more;
    struct slice resume_key; /* see ScanResponse */
};

struct scan_command;

enum row_result { ROW_FAILED = -1, ROW_TAKEN, ROW_FILLED_PAGE };

/* What is made of the rows. `take` may run off the loop, but never while the others run. */
struct row_consumer {
    int (*begin)(struct scan_command *scan, struct error *err);
    enum row_result (*take)(struct scan_command *scan, struct slice key, struct slice value, struct error *err);
    /* Ends what `begin` began. Returns the response, in the request's arena; with a NULL `page`, none is wanted. */
    void *(*end)(struct scan_command *scan, const struct scan_page *page);
};

struct scan_command {
    struct command command;
    const struct row_consumer *consumer;
    struct snapshot snapshot;
    struct scan_spec spec;
    bool hurries_off_loop;  /* `begin` may set it, if rows are too much work for the loop */
    struct scanner scanner; /* `take` may make it skip */
    bool is_off_loop;       /* for `take` */

    /* The rest is private. */
    struct slice cut_key;
    enum scan_step last_step;
    bool is_full;
    uint64_t void_claim; /* 0 for none */
    struct traffic traffic;
    struct io_job job;
    struct error *job_error;
};

/* Checks and takes in the parts that every scan request has. */
void scan_command_init(struct scan_command *scan, const struct row_consumer *consumer, struct snapshot snapshot,
                       Kv__Range *const *ranges, size_t range_count, bool reverse);
/* For a command_type. */
void scan_command_execute(struct command *command, struct leader *leader, struct step *step);
