/* Where the other stores are. The list is pd's; a copy on disk lets a restarted store reach them while pd is away. */
#pragma once

#include "common/base/arena.h"
#include "common/io/io.h"
#include "proto/region.pb-c.h"

/* Zeroed, it knows no store. It must live until `io` is drained. */
struct peers {
    struct io *io;
    const char *path;
    struct arena arena;
    const Region__Peers *list; /* in `arena`; NULL if there is none yet */
    struct buf encoded;

    struct io_job save_job;
    struct buf saving;
    bool is_saving;
    bool is_unsaved;
    int save_result;
    struct error save_error;
};

/* Blocks. `path` is borrowed. The copy is only a hint, so one that cannot be read is logged and ignored. */
void peers_load(struct peers *peers, struct io *io, const char *path);
void peers_fini(struct peers *peers);

/* Returns whether the list has changed. It is then saved, off the loop. */
bool peers_learn(struct peers *peers, Meta__Store **stores, size_t count);
/* NULL if unknown. */
const char *peers_address(const struct peers *peers, uint64_t store_id);
