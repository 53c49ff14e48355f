/* What the programs' main() functions share: options from one table, the loop, signals and the exit status. */
#pragma once

#include "common/base/arena.h"
#include "common/io/io.h"

enum option_kind {
    OPTION_TEXT,      /* const char * */
    OPTION_TLS_DIR,   /* const char *: program_main() gives the loop its certificates */
    OPTION_ADDRESS,   /* const char *: host:port */
    OPTION_ADDRESSES, /* const char *: several, with commas between */
    OPTION_NUMBER,    /* uint64_t, from `min` to `max` */
    OPTION_BYTES,     /* likewise, and takes K, M or G after it */
};

/* One row gives the flag, the key of a config file, and the line of --help from which the man page is made. */
struct option_spec {
    const char *name; /* without the dashes */
    enum option_kind kind;
    size_t offset;             /* of the field in the program's settings */
    const char *default_value; /* as a user would type it; NULL makes the flag required */
    const char *help;
    uint64_t min;
    uint64_t max;
};

#define TLS_DIR_OPTION(offset) \
    { \
        "tls-dir", OPTION_TLS_DIR, (offset), "", \
            "The folder from 'shoal cert'; nodes need it on any address but loopback" \
    }

struct program {
    const char *name;
    const char *summary;
    const struct option_spec *options;
    size_t option_count;
    size_t settings_bytes;
    const char *config_section; /* NULL for a command that takes no --config */

    /* Optional: checks the settings against each other, and fills in those that follow from them. */
    int (*complete)(void *settings, struct error *err);
    /* Returns the running node. `settings` outlives it. */
    int (*start)(struct io *io, const void *settings, void **node, struct error *err);
    /* On SIGINT or SIGTERM, outside the loop: stops the node and frees it. */
    void (*stop)(void *node);
    /* Optional: on SIGTERM it runs first, on a fiber. Another signal cuts it short. */
    void (*hand_over)(void *node);
    /* Optional: after a start or a halt with ERR_CORRUPT, it gets a loop of its own to run. If it succeeds, the node is
     * started again. */
    int (*salvage)(struct io *io, const void *settings, struct error *err);
};

#define EXIT_BAD_USAGE 2

/* The first half of program_main(), for a command that runs no node. Returns the settings, in `arena`, or NULL once it
 * has printed why the command line is bad. It exits after --help or --version.
 * An empty default leaves a text or an address empty, and a number 0, whatever its range. */
MUST_CHECK void *program_parse(const struct program *program, int argc, char **argv, struct arena *arena);

/* Loads the folder of an OPTION_TLS_DIR, unless that is empty, for the loop's connections to nodes. Free
 * io_cluster_tls() once those have closed. */
MUST_CHECK int program_use_tls(struct io *io, const char *folder, struct error *err);

/* Returns the exit status: 0 after a signal, 1 if the node could not start, 2 for a bad command line, 3 after a halt.
 */
int program_main(const struct program *program, int argc, char **argv);
