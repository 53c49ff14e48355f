#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/io/uv_loop.h"

/* The data is the users', so other accounts get no access. */
#define FILE_PERMISSIONS 0640
#define FOLDER_PERMISSIONS 0750
/* A read grows its buffer by this much at a time, as its length may come from a damaged file. */
#define READ_STEP_BYTES (4 * MIB)

struct posix_file {
    struct file file;
    int fd;
    char *path;
};

static struct posix_file *posix_of(struct file *file)
{
    return CONTAINER_OF(file, struct posix_file, file);
}

static int open_with_flags(const char *path, int flags, struct file **file, struct error *err)
{
    int fd = open(path, flags | O_CLOEXEC, FILE_PERMISSIONS);
    if (fd < 0)
        return file_error(err, errno, "open", path);
    struct posix_file *opened = MEM_NEW(struct posix_file);
    *opened = (struct posix_file){{&posix_file_backend}, fd, mem_strdup(path)};
    *file = &opened->file;
    return 0;
}

static int open_file(struct io *io, const char *path, enum file_mode mode, struct file **file, struct error *err)
{
    static const int flags[] = {
        [FILE_READ] = O_RDONLY, [FILE_UPDATE] = O_RDWR, [FILE_CREATE] = O_RDWR | O_CREAT | O_TRUNC};
    return open_with_flags(path, flags[mode], file, err);
}

static void close_file(struct file *base)
{
    struct posix_file *file = posix_of(base);
    close(file->fd);
    free(file->path);
    free(file);
}

static int measure_file(struct file *base, uint64_t *size, struct error *err)
{
    struct posix_file *file = posix_of(base);
    struct stat status;
    if (fstat(file->fd, &status) < 0)
        return file_error(err, errno, "measure", file->path);
    *size = (uint64_t)status.st_size;
    return 0;
}

static int read_file(struct file *base, uint64_t offset, size_t len, struct buf *out, struct error *err)
{
    struct posix_file *file = posix_of(base);
    for (size_t done = 0; done < len;) {
        size_t step = MIN(len - done, READ_STEP_BYTES);
        ssize_t count = TEMP_FAILURE_RETRY(pread(file->fd, buf_reserve(out, step), step, (off_t)(offset + done)));
        if (count < 0)
            return file_error(err, errno, "read", file->path);
        if (count == 0)
            break;
        out->len += (size_t)count;
        done += (size_t)count;
    }
    return 0;
}

static int write_file(struct file *base, uint64_t offset, struct slice bytes, struct error *err)
{
    struct posix_file *file = posix_of(base);
    while (bytes.len > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(pwrite(file->fd, bytes.data, bytes.len, (off_t)offset));
        if (count < 0)
            return file_error(err, errno, "write", file->path);
        bytes = slice_after(bytes, (size_t)count);
        offset += (uint64_t)count;
    }
    return 0;
}

static int sync_file(struct file *base, struct error *err)
{
    struct posix_file *file = posix_of(base);
    return fdatasync(file->fd) < 0 ? file_error(err, errno, "sync", file->path) : 0;
}

static int rename_file(struct io *io, const char *from, const char *to, struct error *err)
{
    return rename(from, to) < 0 ? file_error(err, errno, "rename", from) : 0;
}

static int remove_file(struct io *io, const char *path, struct error *err)
{
    return unlink(path) < 0 ? file_error(err, errno, "remove", path) : 0;
}

static int make_folder(struct io *io, const char *path, struct error *err)
{
    if (mkdir(path, FOLDER_PERMISSIONS) == 0)
        return 0;
    int failure = errno;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    return file_error(err, failure, "create the folder", path);
}

static int sync_folder(struct io *io, const char *path, struct error *err)
{
    struct file *folder = NULL;
    if (open_with_flags(path, O_RDONLY | O_DIRECTORY, &folder, err) < 0)
        return -1;
    int result = fsync(posix_of(folder)->fd) < 0 ? file_error(err, errno, "sync", path) : 0;
    close_file(folder);
    return result;
}

static int list_folder(struct io *io, const char *path, struct arena *arena, struct folder_names *names,
                       struct error *err)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return file_error(err, errno, "list", path);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VEC_PUSH(arena, names, arena_string(arena, slice_of_string(entry->d_name)));
    }
    int result = errno != 0 ? file_error(err, errno, "list", path) : 0;
    closedir(folder);
    return result;
}

static int measure_space(struct io *io, const char *path, uint64_t *capacity_bytes, uint64_t *available_bytes,
                         struct error *err)
{
    struct statvfs status;
    if (statvfs(path, &status) < 0)
        return file_error(err, errno, "measure", path);
    *capacity_bytes = (uint64_t)status.f_blocks * status.f_frsize;
    *available_bytes = (uint64_t)status.f_bavail * status.f_frsize;
    return 0;
}

/* The folder itself is locked, so there is no lock file that could be deleted from under its owner. */
static int lock_folder(struct io *io, const char *path, struct file **lock, struct error *err)
{
    struct file *folder = NULL;
    if (open_with_flags(path, O_RDONLY | O_DIRECTORY, &folder, err) < 0)
        return -1;
    if (flock(posix_of(folder)->fd, LOCK_EX | LOCK_NB) == 0) {
        *lock = folder;
        return 0;
    }
    int failure = errno;
    close_file(folder);
    if (failure == EWOULDBLOCK)
        return error_set(err, ERR_IN_USE, "%s is in use by another process", path);
    return file_error(err, failure, "lock", path);
}

const struct file_backend posix_file_backend = {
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
