/* A node's data folder, and the record in it of whose it is. */
#pragma once

#include "common/io/file.h"

/* Of everything in the folder: the log, the store's keys and values, the catalog. */
#define DATA_FORMAT_VERSION 1
/* The file that every folder in use has. */
#define DATA_FOLDER_IDENTITY "IDENTITY"

struct data_folder {
    char *path;
    uint64_t cluster_id;     /* 0 until saved */
    uint64_t node_id;        /* likewise */
    bool has_log;            /* a Raft log was made here, so a missing one has been lost */
    uint64_t replaced_id;    /* of the damaged node that last had this folder; 0 if none */
    bool has_replaced_files; /* that node's files have yet to be moved aside */

    struct io *io;
    const char *role;
    struct file *lock;
};

/* Creates the folder if need be, and locks it. Refuses, with the reason, one that is in use (ERR_IN_USE), that
 * another role wrote or that holds other files (ERR_BAD_OPTION), or whose format is unknown (ERR_UNKNOWN_FORMAT). */
MUST_CHECK int data_folder_open(struct data_folder *folder, struct io *io, const char *path, const char *role,
                                struct error *err);
/* Makes the record durable. Blocks. */
MUST_CHECK int data_folder_save(struct data_folder *folder, struct error *err);
/* Call it once the Raft log exists, and before the node sends anything. May block. */
MUST_CHECK int data_folder_note_log(struct data_folder *folder, struct error *err);
void data_folder_close(struct data_folder *folder);
