#include "tests/sim/world/disk.h"

#include <errno.h>
#include <glib.h>

#include "common/base/mem.h"

void image_assign(struct image *image, const struct image *source)
{
    struct tree *old = image->tree;
    *image = (struct image){sim_tree_share(source->tree), source->file_bytes, source->version};
    sim_tree_release(old);
}

struct inode *inode_new(bool is_folder)
{
    struct inode *inode = MEM_NEW(struct inode);
    inode->is_folder = is_folder;
    return inode;
}

void inode_assign(struct inode **reference, struct inode *inode)
{
    struct inode *old = *reference;
    *reference = inode;
    if (inode != NULL)
        inode->references++;
    if (old == NULL || --old->references > 0)
        return;
    sim_tree_release(old->current.tree);
    sim_tree_release(old->durable.tree);
    sim_tree_release(old->batches);
    free(old);
}

struct disk_name *disk_name_at(struct disk *disk, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, "/");
    struct disk_name *name = KEYMAP_ITEM(keymap_get(&disk->names, slice_of_string(absolute)), struct disk_name, node);
    if (name == NULL) {
        name = MEM_NEW(struct disk_name);
        name->node.key = slice_of_string(g_steal_pointer(&absolute));
        keymap_insert(&disk->names, &name->node);
    }
    return name;
}

struct disk_name *disk_next_name(const struct disk *disk, const struct disk_name *name)
{
    return KEYMAP_ITEM(name == NULL ? keymap_first(&disk->names) : keymap_next(&name->node), struct disk_name, node);
}

struct disk *disk_new(void)
{
    struct disk *disk = MEM_NEW(struct disk);
    struct disk_name *root = disk_name_at(disk, "/");
    inode_assign(&root->current, inode_new(true));
    inode_assign(&root->durable, root->current);
    return disk;
}

static struct inode *clone_of(struct inode *inode)
{
    if (inode != NULL && inode->clone == NULL) {
        inode->clone = inode_new(inode->is_folder);
        image_assign(&inode->clone->current, &inode->current);
        image_assign(&inode->clone->durable, &inode->durable);
        inode->clone->batches = sim_tree_share(inode->batches);
    }
    return inode == NULL ? NULL : inode->clone;
}

/* A disk is cloned at most once, so the marks in its inodes need no clearing. */
struct disk *disk_clone(struct disk *disk)
{
    struct disk *clone = MEM_NEW(struct disk);
    for (struct disk_name *name = NULL; (name = disk_next_name(disk, name)) != NULL;) {
        if (name->current == NULL && name->durable == NULL)
            continue;
        struct disk_name *copy = disk_name_at(clone, (const char *)name->node.key.data);
        inode_assign(&copy->current, clone_of(name->current));
        inode_assign(&copy->durable, clone_of(name->durable));
        copy->change_survives = name->change_survives;
    }
    return clone;
}

void disk_free(struct disk *disk)
{
    while (disk->names.len > 0) {
        struct disk_name *name = disk_next_name(disk, NULL);
        keymap_remove(&disk->names, &name->node);
        inode_assign(&name->current, NULL);
        inode_assign(&name->durable, NULL);
        g_free((void *)name->node.key.data);
        free(name);
    }
    free(disk);
}

void disk_lose_power(struct disk *disk, struct world *world)
{
    static const unsigned kept_percents[] = {0, 0, 50, 90, 100};
    for (struct disk_name *name = NULL; (name = disk_next_name(disk, name)) != NULL;) {
        struct inode *inode = name->change_survives ? name->current : name->durable;
        inode_assign(&name->current, inode);
        inode_assign(&name->durable, inode);
        if (inode == NULL || inode->current.version == inode->durable.version)
            continue;
        unsigned kept_percent = kept_percents[rng_below(&world->rng, ARRAY_LEN(kept_percents))];
        if (inode->is_folder)
            store_lose_power(inode, world, kept_percent);
        else
            file_lose_power(inode, world, kept_percent);
        image_assign(&inode->durable, &inode->current);
    }
}

uint64_t sim_disk_used_bytes(const struct sim_node *node)
{
    uint64_t bytes = 0;
    for (struct disk_name *name = NULL; (name = disk_next_name(node->disk, name)) != NULL;) {
        const struct inode *inode = name->current;
        if (inode != NULL)
            bytes += inode->is_folder ? sim_tree_bytes(inode->current.tree) : inode->current.file_bytes;
    }
    return bytes;
}

int disk_reserve(struct process *process, uint64_t extra_bytes, const char *path, struct error *err)
{
    if (extra_bytes > 0 && sim_disk_used_bytes(process->node) + extra_bytes > process->node->disk_capacity_bytes)
        return file_error(err, ENOSPC, "write", path);
    return 0;
}

void sim_disk_delay(struct sim_node *node, uint64_t min_us, uint64_t max_us)
{
    ASSERT(min_us <= max_us);
    node->sync_delay = (struct time_range){min_us, max_us};
}

void sim_disk_stall(struct sim_node *node, bool stalled)
{
    world_note(node, "-- disk %s", stalled ? "stalls" : "moves again");
    node->disk_stalled = stalled;
}

void sim_disk_capacity(struct sim_node *node, uint64_t capacity_bytes)
{
    node->disk_capacity_bytes = capacity_bytes;
}

void sim_disk_fail_syncs(struct sim_node *node, bool failing)
{
    world_note(node, "-- syncs %s", failing ? "fail" : "work");
    node->syncs_fail = failing;
}

static void invert_byte(struct image *image, uint64_t offset)
{
    uint8_t byte;
    if (offset >= image->file_bytes)
        return;
    image_read(image, offset, 1, &byte);
    byte = (uint8_t)~byte;
    image_write(image, offset, slice_of(&byte, 1));
}

bool sim_disk_corrupt(struct sim_node *node, const char *path, uint64_t offset)
{
    struct inode *inode = disk_name_at(node->disk, path)->current;
    if (inode == NULL || offset >= inode->current.file_bytes)
        return false;
    invert_byte(&inode->current, offset);
    invert_byte(&inode->durable, offset);
    return true;
}

void sim_disk_wipe(struct sim_node *node)
{
    ASSERT(node->process == NULL);
    disk_free(node->disk);
    node->disk = disk_new();
}
