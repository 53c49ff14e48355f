/* Data-driven tests. A script is paragraphs, each of comments, commands of one line, a line "----", and what the
 * commands print. With REWRITE set in the environment, a run writes the results into the script. */
#pragma once

#include "common/base/buf.h"

struct script_driver {
    const char *pattern; /* of the scripts' paths */
    void *(*begin_paragraph)(void);
    void (*run_command)(void *state, const char *command, struct buf *results);
    void (*end_paragraph)(void *state);
};

/* At least 1, so that a loop over no scripts fails. */
int script_count(const struct script_driver *driver);
void script_check(const struct script_driver *driver, int index);
