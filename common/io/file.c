/* File operations: the simple ones go to the backend, and the compound ones are built from those. */
#include <errno.h>
#include <glib.h>

#include "common/io/backend.h"

int file_error(struct error *err, int number, const char *action, const char *path)
{
    enum error_code code = ERR_IO;
    if (number == ENOENT)
        code = ERR_FILE_NOT_FOUND;
    else if (number == ENOSPC || number == EDQUOT)
        code = ERR_DISK_FULL;
    return error_set(err, code, "cannot %s %s: %s", action, path, g_strerror(number));
}

int file_open(struct io *io, const char *path, enum file_mode mode, struct file **file, struct error *err)
{
    return io->backend->files->open(io, path, mode, file, err);
}

void file_close(struct file *file)
{
    file->backend->close(file);
}

int file_size(struct file *file, uint64_t *size, struct error *err)
{
    return file->backend->size(file, size, err);
}

int file_read(struct file *file, uint64_t offset, size_t len, struct buf *out, struct error *err)
{
    return file->backend->read(file, offset, len, out, err);
}

int file_write(struct file *file, uint64_t offset, struct slice bytes, struct error *err)
{
    return file->backend->write(file, offset, bytes, err);
}

int file_sync(struct file *file, struct error *err)
{
    return file->backend->sync(file, err);
}

int file_rename(struct io *io, const char *from, const char *to, struct error *err)
{
    return io->backend->files->rename(io, from, to, err);
}

int file_remove(struct io *io, const char *path, struct error *err)
{
    return io->backend->files->remove(io, path, err);
}

int file_load(struct io *io, const char *path, struct buf *out, struct error *err)
{
    struct file *file;
    if (file_open(io, path, FILE_READ, &file, err) < 0)
        return -1;
    uint64_t size;
    int result = file_size(file, &size, err) < 0 ? -1 : file_read(file, 0, size, out, err);
    file_close(file);
    return result;
}

/* Also for a path that ends in a slash. */
static char *parent_of(const char *path)
{
    g_autofree char *trimmed = g_strdup(path);
    for (size_t len = strlen(trimmed); len > 1 && trimmed[len - 1] == '/'; len--)
        trimmed[len - 1] = '\0';
    return g_path_get_dirname(trimmed);
}

int file_replace(struct io *io, const char *path, struct slice contents, struct error *err)
{
    g_autofree char *draft_path = g_strconcat(path, FILE_DRAFT_SUFFIX, NULL);
    g_autofree char *folder = parent_of(path);
    struct file *draft;
    if (file_open(io, draft_path, FILE_CREATE, &draft, err) < 0)
        return -1;
    int result = file_write(draft, 0, contents, err) < 0 ? -1 : file_sync(draft, err);
    file_close(draft);
    if (result < 0 || file_rename(io, draft_path, path, err) < 0)
        return -1;
    return folder_sync(io, folder, err);
}

int folder_create(struct io *io, const char *path, struct error *err)
{
    const struct file_backend *files = io->backend->files;
    g_autofree char *parent = parent_of(path);
    if (files->make_folder(io, path, err) < 0) {
        if (err->code != ERR_FILE_NOT_FOUND || strcmp(parent, path) == 0)
            return -1;
        if (folder_create(io, parent, err) < 0 || files->make_folder(io, path, err) < 0)
            return -1;
    }
    /* Even if it existed: a process that was killed may have made it and not synced it. */
    return folder_sync(io, parent, err);
}

int folder_sync(struct io *io, const char *path, struct error *err)
{
    return io->backend->files->sync_folder(io, path, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int folder_list(struct io *io, const char *path, struct arena *arena, struct folder_names *names, struct error *err)
{
    *names = (struct folder_names){0};
    if (io->backend->files->list_folder(io, path, arena, names, err) < 0)
        return -1;
    if (names->len > 1)
        qsort(names->items, names->len, sizeof(*names->items), compare_names);
    return 0;
}

int folder_space(struct io *io, const char *path, uint64_t *capacity_bytes, uint64_t *available_bytes,
                 struct error *err)
{
    return io->backend->files->space(io, path, capacity_bytes, available_bytes, err);
}

int folder_lock(struct io *io, const char *path, struct file **lock, struct error *err)
{
    return io->backend->files->lock(io, path, lock, err);
}
