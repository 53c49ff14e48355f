/* file.h on a simulated disk. A new folder is durable at once; every other change to a name waits for folder_sync(). */
#include <errno.h>
#include <glib.h>

#include "common/base/mem.h"
#include "tests/sim/world/disk.h"

struct sim_file {
    struct file file;
    struct process *process;
    struct inode *inode;
    char *path;
    bool writable;
};

static struct sim_file *sim_of(struct file *file)
{
    return CONTAINER_OF(file, struct sim_file, file);
}

static struct disk_name *name_at(struct io *io, const char *path)
{
    return disk_name_at(process_of(io)->disk, path);
}

/* Returns 0 or an errno value. */
static int check_kind(const struct disk_name *name, bool is_folder)
{
    if (name->current == NULL)
        return ENOENT;
    if (name->current->is_folder != is_folder)
        return is_folder ? ENOTDIR : EISDIR;
    return 0;
}

static int check_parent(struct io *io, const struct disk_name *name)
{
    g_autofree char *parent = g_path_get_dirname((const char *)name->node.key.data);
    return check_kind(name_at(io, parent), true);
}

/* The last part of `name`, or NULL unless it is directly inside `folder`. */
static const char *name_within(const struct disk_name *folder, const struct disk_name *name)
{
    const char *path = (const char *)name->node.key.data;
    const char *slash = strrchr(path, '/');
    struct slice parent = slice_of(path, slash == path ? 1 : (size_t)(slash - path));
    return name != folder && slice_equal(parent, folder->node.key) ? slash + 1 : NULL;
}

static void change_name(struct io *io, struct disk_name *name, struct inode *inode)
{
    if (name->current == name->durable)
        name->change_survives = world_chance(process_of(io)->node->world, 50);
    inode_assign(&name->current, inode);
    world_record(process_of(io)->node, inode != NULL, name->node.key);
}

static struct file *file_new(struct io *io, const char *path, struct inode *inode, bool writable)
{
    struct sim_file *file = MEM_NEW(struct sim_file);
    *file = (struct sim_file){{&sim_file_backend}, process_of(io), NULL, mem_strdup(path), writable};
    inode_assign(&file->inode, inode);
    file->process->open_handles++;
    return &file->file;
}

static int open_file(struct io *io, const char *path, enum file_mode mode, struct file **file, struct error *err)
{
    struct disk_name *name = name_at(io, path);
    if (mode == FILE_CREATE) {
        jobs_await_transfer(process_of(io));
        if (name->current == NULL && check_parent(io, name) == 0)
            change_name(io, name, inode_new(false));
    }
    int failure = check_kind(name, false);
    if (failure != 0)
        return file_error(err, failure, "open", path);
    if (mode == FILE_CREATE)
        image_assign(&name->current->current, &(struct image){.version = name->current->current.version + 1});
    *file = file_new(io, path, name->current, mode != FILE_READ);
    return 0;
}

static void close_file(struct file *base)
{
    struct sim_file *file = sim_of(base);
    file->inode->locked = false;
    file->process->open_handles--;
    inode_assign(&file->inode, NULL);
    free(file->path);
    free(file);
}

static int measure_file(struct file *base, uint64_t *size, struct error *err)
{
    *size = sim_of(base)->inode->current.file_bytes;
    return 0;
}

static int read_file(struct file *base, uint64_t offset, size_t len, struct buf *out, struct error *err)
{
    const struct image *image = &sim_of(base)->inode->current;
    if (offset < image->file_bytes) {
        len = MIN(len, image->file_bytes - offset);
        image_read(image, offset, len, buf_extend(out, len));
    }
    return 0;
}

static int write_file(struct file *base, uint64_t offset, struct slice bytes, struct error *err)
{
    struct sim_file *file = sim_of(base);
    struct image *image = &file->inode->current;
    if (!file->writable)
        return file_error(err, EBADF, "write", file->path);
    if (bytes.len == 0)
        return 0;
    jobs_await_transfer(file->process);
    uint64_t size = MAX(image->file_bytes, offset + bytes.len);
    if (disk_reserve(file->process, size - image->file_bytes, file->path, err) < 0)
        return -1;
    world_record(file->process->node, offset, bytes);
    image->file_bytes = size;
    image->version++;
    image_write(image, offset, bytes);
    return 0;
}

/* It covers what was written before it began, and counts only once it has ended. */
static int sync_file(struct file *base, struct error *err)
{
    struct sim_file *file = sim_of(base);
    struct image covered = {0};
    image_assign(&covered, &file->inode->current);
    int result = jobs_await_sync(file->process, file->path, err);
    if (result == 0 && covered.version > file->inode->durable.version)
        image_assign(&file->inode->durable, &covered);
    sim_tree_release(covered.tree);
    return result;
}

static int rename_file(struct io *io, const char *from, const char *to, struct error *err)
{
    jobs_await_transfer(process_of(io));
    struct disk_name *source = name_at(io, from);
    struct disk_name *target = name_at(io, to);
    int failure = check_kind(source, false);
    if (failure == 0)
        failure = target->current != NULL ? check_kind(target, false) : check_parent(io, target);
    if (failure != 0)
        return file_error(err, failure, "rename", from);
    if (source != target) {
        change_name(io, target, source->current);
        change_name(io, source, NULL);
        target->change_survives = source->change_survives;
    }
    return 0;
}

static int remove_file(struct io *io, const char *path, struct error *err)
{
    jobs_await_transfer(process_of(io));
    struct disk_name *name = name_at(io, path);
    int failure = check_kind(name, false);
    if (failure != 0)
        return file_error(err, failure, "remove", path);
    change_name(io, name, NULL);
    return 0;
}

static int make_folder(struct io *io, const char *path, struct error *err)
{
    struct disk_name *name = name_at(io, path);
    int failure = name->current != NULL ? check_kind(name, true) : check_parent(io, name);
    if (failure != 0)
        return file_error(err, failure, "create the folder", path);
    if (name->current == NULL) {
        change_name(io, name, inode_new(true));
        inode_assign(&name->durable, name->current);
    }
    return 0;
}

/* NULL after a failure. */
static struct disk_name *find_folder(struct io *io, const char *path, struct error *err)
{
    struct disk_name *folder = name_at(io, path);
    int failure = check_kind(folder, true);
    if (failure != 0)
        file_error(err, failure, "open", path);
    return failure != 0 ? NULL : folder;
}

static int sync_folder(struct io *io, const char *path, struct error *err)
{
    struct disk_name *folder = find_folder(io, path, err);
    if (folder == NULL || jobs_await_sync(process_of(io), path, err) < 0)
        return -1;
    for (struct disk_name *name = folder; (name = disk_next_name(process_of(io)->disk, name)) != NULL;) {
        if (name_within(folder, name) != NULL)
            inode_assign(&name->durable, name->current);
    }
    return 0;
}

static int list_folder(struct io *io, const char *path, struct arena *arena, struct folder_names *names,
                       struct error *err)
{
    struct disk_name *folder = find_folder(io, path, err);
    if (folder == NULL)
        return -1;
    for (struct disk_name *name = folder; (name = disk_next_name(process_of(io)->disk, name)) != NULL;) {
        const char *last_part = name_within(folder, name);
        if (last_part != NULL && name->current != NULL)
            VEC_PUSH(arena, names, arena_string(arena, slice_of_string(last_part)));
    }
    return 0;
}

static int measure_space(struct io *io, const char *path, uint64_t *capacity_bytes, uint64_t *available_bytes,
                         struct error *err)
{
    const struct sim_node *node = process_of(io)->node;
    uint64_t used_bytes = sim_disk_used_bytes(node);
    *capacity_bytes = node->disk_capacity_bytes;
    *available_bytes = *capacity_bytes - MIN(used_bytes, *capacity_bytes);
    return 0;
}

static int lock_folder(struct io *io, const char *path, struct file **lock, struct error *err)
{
    struct disk_name *folder = find_folder(io, path, err);
    if (folder == NULL)
        return -1;
    if (folder->current->locked)
        return error_set(err, ERR_IN_USE, "%s is in use by another process", path);
    folder->current->locked = true;
    *lock = file_new(io, path, folder->current, false);
    return 0;
}

const struct file_backend sim_file_backend = {
    .open = open_file,
    .close = close_file,
    .size = measure_file,
    .read = read_file,
    .write = write_file,
    .sync = sync_file,
    .rename = rename_file,
    .remove = remove_file,
    .make_folder = make_folder,
    .sync_folder = sync_folder,
    .list_folder = list_folder,
    .space = measure_space,
    .lock = lock_folder,
};
