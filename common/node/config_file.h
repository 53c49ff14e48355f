/* The file of --config: one [section], and under it `option = value` lines. */
#pragma once

#include "common/node/program.h"

/* Sets `texts[i]` to the file's value for option i, in `arena`, and leaves the others alone. It does not judge values
 * by their option's kind. Fails with ERR_BAD_OPTION. */
MUST_CHECK int config_file_read(const struct program *program, const char *path, const char **texts,
                                struct arena *arena, struct error *err);
