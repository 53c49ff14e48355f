/* The record is a key file named IDENTITY, so that a person can read it. It is written before anything else. */
#include "common/node/data_folder.h"

#include <glib.h>
#include <inttypes.h>

#include "common/base/mem.h"

#define GROUP "shoal"

static bool read_number(GKeyFile *identity, const char *key, uint64_t *number)
{
    g_autofree char *text = g_key_file_get_value(identity, GROUP, key, NULL);
    return text != NULL && g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, number, NULL);
}

static int read_identity(struct data_folder *folder, const char *path, struct buf *text, struct error *err)
{
    g_autoptr(GKeyFile) identity = g_key_file_new();
    uint64_t format;
    if (!g_key_file_load_from_data(identity, buf_string(text), text->len, G_KEY_FILE_NONE, NULL) ||
        !read_number(identity, "format", &format))
        return error_set(err, ERR_UNKNOWN_FORMAT, "%s is damaged, or in an unknown format", path);
    if (format != DATA_FORMAT_VERSION)
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "%s has data format version %" PRIu64 "; this program reads version %d", folder->path, format,
                         DATA_FORMAT_VERSION);
    g_autofree char *role = g_key_file_get_value(identity, GROUP, "role", NULL);
    if (role == NULL || !read_number(identity, "cluster", &folder->cluster_id) ||
        !read_number(identity, "node", &folder->node_id))
        return error_set(err, ERR_CORRUPT, "%s is damaged", path);
    folder->has_log = g_key_file_get_boolean(identity, GROUP, "log", NULL);
    folder->replaced_id = g_key_file_get_uint64(identity, GROUP, "replaced", NULL);
    folder->has_replaced_files = g_key_file_get_boolean(identity, GROUP, "replaced_files", NULL);
    if (strcmp(role, folder->role) != 0)
        return error_set(err, ERR_BAD_OPTION, "%s holds the data of a %s, not of a %s", folder->path, role,
                         folder->role);
    return 0;
}

/* The root of a fresh file system has a lost+found. */
static int check_empty(struct data_folder *folder, struct error *err)
{
    struct arena arena = {0};
    struct folder_names names;
    int result = folder_list(folder->io, folder->path, &arena, &names, err);
    for (size_t i = 0; result == 0 && i < names.len; i++) {
        if (strcmp(names.items[i], DATA_FOLDER_IDENTITY FILE_DRAFT_SUFFIX) != 0 &&
            strcmp(names.items[i], "lost+found") != 0)
            result = error_set(err, ERR_BAD_OPTION, "%s is neither empty nor a data folder: it has '%s' and no %s",
                               folder->path, names.items[i], DATA_FOLDER_IDENTITY);
    }
    arena_fini(&arena);
    return result;
}

static int load_or_claim(struct data_folder *folder, struct error *err)
{
    g_autofree char *path = g_build_filename(folder->path, DATA_FOLDER_IDENTITY, NULL);
    struct buf text = {0};
    int result = file_load(folder->io, path, &text, err);
    if (result == 0) /* a process that was killed may have left its last change of the record unsynced */
        result = read_identity(folder, path, &text, err) < 0 ? -1 : folder_sync(folder->io, folder->path, err);
    else if (err->code == ERR_FILE_NOT_FOUND)
        result = check_empty(folder, err) < 0 ? -1 : data_folder_save(folder, err);
    buf_fini(&text);
    return result;
}

int data_folder_open(struct data_folder *folder, struct io *io, const char *path, const char *role, struct error *err)
{
    *folder = (struct data_folder){.path = mem_strdup(path), .io = io, .role = role};
    if (folder_create(io, path, err) < 0 || folder_lock(io, path, &folder->lock, err) < 0 ||
        load_or_claim(folder, err) < 0) {
        data_folder_close(folder);
        return -1;
    }
    return 0;
}

int data_folder_save(struct data_folder *folder, struct error *err)
{
    g_autofree char *path = g_build_filename(folder->path, DATA_FOLDER_IDENTITY, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "[" GROUP "]\nformat=%d\nrole=%s\ncluster=%" PRIu64 "\nnode=%" PRIu64 "\nlog=%d\n",
                    DATA_FORMAT_VERSION, folder->role, folder->cluster_id, folder->node_id, folder->has_log);
    if (folder->replaced_id != 0)
        g_string_append_printf(text, "replaced=%" PRIu64 "\nreplaced_files=%d\n", folder->replaced_id,
                               folder->has_replaced_files);
    return file_replace(folder->io, path, slice_of_string(text->str), err);
}

int data_folder_note_log(struct data_folder *folder, struct error *err)
{
    if (folder->has_log)
        return 0;
    folder->has_log = true;
    return data_folder_save(folder, err);
}

void data_folder_close(struct data_folder *folder)
{
    if (folder->lock != NULL)
        file_close(folder->lock);
    free(folder->path);
    *folder = (struct data_folder){0};
}
