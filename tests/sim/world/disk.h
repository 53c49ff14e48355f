/* A node's disk. Every name, file and store on it has two states: what a reader sees, and what is sure to survive. */
#pragma once

#include <endian.h>

#include "common/base/keymap.h"
#include "tests/sim/world/model.h"
#include "tests/sim/world/tree.h"

/* A file's pages by number, or a store's keys and values. */
struct image {
    struct tree *tree;
    uint64_t file_bytes;
    uint64_t version; /* rises with each change */
};

/* A key of a tree that sorts as the number does. */
#define NUMBER_KEY(number) slice_of(&(uint64_t){htobe64(number)}, sizeof(uint64_t))

struct inode {
    size_t references; /* from names and open handles */
    bool is_folder;
    bool locked;
    struct image current;
    struct image durable;

    /* A folder may hold a store. These are its batches between the two images, by the version that each made. */
    bool store_is_open;
    struct tree *batches;

    struct inode *clone; /* during disk_clone() */
};

struct disk_name {
    struct keymap_node node; /* the absolute path */
    struct inode *current;   /* either may be NULL */
    struct inode *durable;
    bool change_survives; /* drawn early, so that the two names of a rename share their fate */
};

struct disk {
    struct keymap names;
};

struct disk *disk_new(void);
/* The copy has no locks and nothing open. */
struct disk *disk_clone(struct disk *disk);
void disk_free(struct disk *disk);
void disk_lose_power(struct disk *disk, struct world *world);

/* Adds the name, with nothing under it, if it is new. */
struct disk_name *disk_name_at(struct disk *disk, const char *path);
/* In order of paths; the first for a NULL `name`. */
struct disk_name *disk_next_name(const struct disk *disk, const struct disk_name *name);
/* Fails with ERR_DISK_FULL unless there is room for `extra_bytes`. */
MUST_CHECK int disk_reserve(struct process *process, uint64_t extra_bytes, const char *path, struct error *err);

struct inode *inode_new(bool is_folder);
/* Moves a counted reference. */
void inode_assign(struct inode **reference, struct inode *inode);
void image_assign(struct image *image, const struct image *source);

/* image.c: the contents of files. Reads and writes stay within `file_bytes`, which the caller sets. */
void image_read(const struct image *image, uint64_t offset, size_t len, uint8_t *out);
void image_write(struct image *image, uint64_t offset, struct slice bytes);
void file_lose_power(struct inode *inode, struct world *world, unsigned kept_percent);

/* files.c */
extern const struct file_backend sim_file_backend;

/* store.c */
extern const struct store_backend sim_store_backend;
void store_lose_power(struct inode *inode, struct world *world, unsigned kept_percent);
