#include "deploy/cli/dev_plan.h"

#include <glib.h>
#include <inttypes.h>
#include <yajl/yajl_gen.h>

#include "common/io/file.h"
#include "common/node/data_folder.h"

#define SHAPE_NAME "SHAPE"
#define SHAPE_GROUP "shoal dev"
#define SHAPE_FORMAT_VERSION 1
#define MANIFEST_NAME "cluster.json"
#define REPLICAS_MAX 3
#define PD_PORT_OFFSET (2 * DEV_SQL_MAX)
#define KV_PORT_OFFSET (PD_PORT_OFFSET + 2 * DEV_PD_MAX)

_Static_assert(KV_PORT_OFFSET + 2 * DEV_KV_MAX <= DEV_PORT_COUNT, "every node needs two ports of its own");

static bool read_count(GKeyFile *file, const char *key, uint64_t max, uint64_t *count)
{
    *count = g_key_file_get_uint64(file, SHAPE_GROUP, key, NULL);
    return *count >= 1 && *count <= max;
}

/* Leaves `shape` zeroed for a new cluster. */
static int load_shape(struct io *io, const char *folder, struct dev_shape *shape, struct error *err)
{
    g_autofree char *path = g_build_filename(folder, SHAPE_NAME, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    struct buf text = {0};
    int result = file_load(io, path, &text, err);
    if (result == 0 && (!g_key_file_load_from_data(file, buf_string(&text), text.len, G_KEY_FILE_NONE, NULL) ||
                        g_key_file_get_uint64(file, SHAPE_GROUP, "format", NULL) != SHAPE_FORMAT_VERSION ||
                        !read_count(file, "pd", DEV_PD_MAX, &shape->pd_count) ||
                        !read_count(file, "kv", DEV_KV_MAX, &shape->kv_count) ||
                        !read_count(file, "sql", DEV_SQL_MAX, &shape->sql_count) ||
                        !read_count(file, "replicas", REPLICAS_MAX, &shape->replicas)))
        result = error_set(err, ERR_UNKNOWN_FORMAT, "%s is damaged, or has an unknown format version", path);
    shape->has_served = g_key_file_get_boolean(file, SHAPE_GROUP, "served", NULL);
    buf_fini(&text);
    return result < 0 && err->code != ERR_FILE_NOT_FOUND ? -1 : 0;
}

int dev_plan_save_shape(const struct dev_plan *plan, struct io *io, struct error *err)
{
    const struct dev_shape *shape = &plan->shape;
    g_autofree char *path = g_build_filename(plan->folder, SHAPE_NAME, NULL);
    g_autofree char *text = g_strdup_printf("[" SHAPE_GROUP "]\nformat=%d\npd=%" PRIu64 "\nkv=%" PRIu64 "\nsql=%" PRIu64
                                            "\nreplicas=%" PRIu64 "\nserved=%d\n",
                                            SHAPE_FORMAT_VERSION, shape->pd_count, shape->kv_count, shape->sql_count,
                                            shape->replicas, shape->has_served);
    return file_replace(io, path, slice_of_string(text), err);
}

static uint64_t first_given(uint64_t flag, uint64_t stored, uint64_t otherwise)
{
    return flag != 0 ? flag : stored != 0 ? stored : otherwise;
}

static uint64_t count_used_folders(const char *folder, const char *role, uint64_t count)
{
    uint64_t used = 0;
    for (uint64_t number = 1; number <= count; number++) {
        g_autofree char *path = g_strdup_printf("%s/%s%" PRIu64 "/" DATA_FOLDER_IDENTITY, folder, role, number);
        used += g_file_test(path, G_FILE_TEST_EXISTS);
    }
    return used;
}

/* pd would wait for the old stores for good. With its own folders gone too, the cluster simply starts anew. */
static int check_stores_are_left(const char *folder, struct dev_shape *stored, struct error *err)
{
    stored->has_served &= count_used_folders(folder, "pd", stored->pd_count) > 0;
    uint64_t left = count_used_folders(folder, "kvnode", stored->kv_count);
    if (!stored->has_served || left > stored->replicas / 2)
        return 0;
    return error_set(err, ERR_UNAVAILABLE,
                     "%" PRIu64 " of the %" PRIu64 " kvnode folders in %s are empty or missing, and the data cannot be "
                     "rebuilt without them; put them back, or use another --dir for a new cluster",
                     stored->kv_count - left, stored->kv_count, folder);
}

static int choose_shape(struct dev_plan *plan, struct io *io, const struct dev_settings *settings, struct error *err)
{
    struct dev_shape stored = {0};
    if (load_shape(io, plan->folder, &stored, err) < 0 || check_stores_are_left(plan->folder, &stored, err) < 0)
        return -1;
    struct dev_shape *shape = &plan->shape;
    shape->has_served = stored.has_served;
    shape->pd_count = first_given(settings->pd_count, stored.pd_count, 1);
    shape->kv_count = first_given(settings->kv_count, stored.kv_count, 3);
    shape->sql_count = first_given(settings->sql_count, stored.sql_count, 1);
    shape->replicas = first_given(0, stored.replicas, MIN(shape->kv_count, REPLICAS_MAX));
    if (stored.pd_count != 0 && shape->pd_count != stored.pd_count)
        return error_set(err, ERR_BAD_OPTION, "%s was made with --pd %" PRIu64 ", and pd's members cannot change",
                         plan->folder, stored.pd_count);
    if (shape->kv_count < stored.kv_count)
        return error_set(err, ERR_BAD_OPTION,
                         "%s has %" PRIu64 " kvnodes, and --kv %" PRIu64 " would leave out replicas of its data",
                         plan->folder, stored.kv_count, shape->kv_count);
    return 0;
}

struct planner {
    struct dev_plan *plan;
    struct arena *arena;
    const char *program_folder;
    struct dev_node *node; /* the newest */
};

static const char *address_at(struct arena *arena, uint64_t port)
{
    return arena_printf(arena, DEV_HOST ":%" PRIu64, port);
}

static void add_flag(struct planner *planner, const char *flag, const char *value)
{
    VEC_PUSH(planner->arena, &planner->node->argv, flag);
    VEC_PUSH(planner->arena, &planner->node->argv, value);
}

static void add_number_if_given(struct planner *planner, const char *flag, uint64_t number)
{
    if (number != 0)
        add_flag(planner, flag, arena_printf(planner->arena, "%" PRIu64, number));
}

static void add_words(struct planner *planner, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word != NULL; word++) {
        if ((*word)[0] != '\0')
            VEC_PUSH(planner->arena, &planner->node->argv, arena_printf(planner->arena, "%s", *word));
    }
}

static void add_data_flag(struct planner *planner)
{
    add_flag(planner, "--data", arena_printf(planner->arena, "%s/%s", planner->plan->folder, planner->node->name));
}

static void add_node(struct planner *planner, const char *role, uint64_t index, uint64_t first_port, uint64_t count_max)
{
    struct arena *arena = planner->arena;
    struct dev_plan *plan = planner->plan;
    const char *name = arena_printf(arena, "%s%" PRIu64, role, index + 1);
    VEC_PUSH(arena, &plan->nodes,
             (struct dev_node){.role = role,
                               .name = name,
                               .address = address_at(arena, first_port + index),
                               .http_address = address_at(arena, first_port + count_max + index),
                               .http_port = (uint16_t)(first_port + count_max + index),
                               .log_path = arena_printf(arena, "%s/%s.log", plan->folder, name)});
    planner->node = &plan->nodes.items[plan->nodes.len - 1];
    VEC_PUSH(arena, &planner->node->argv, arena_printf(arena, "%s/shoal-%s", planner->program_folder, role));
    add_flag(planner, "--listen", planner->node->address);
    add_flag(planner, "--http", planner->node->http_address);
}

static void add_nodes(struct planner *planner, const struct dev_settings *settings)
{
    const struct dev_shape *shape = &planner->plan->shape;
    const char *members = address_at(planner->arena, settings->port + PD_PORT_OFFSET);
    for (uint64_t i = 1; i < shape->pd_count; i++)
        members = arena_printf(planner->arena, "%s,%s", members,
                               address_at(planner->arena, settings->port + PD_PORT_OFFSET + i));

    for (uint64_t i = 0; i < shape->pd_count; i++) {
        add_node(planner, "pd", i, settings->port + PD_PORT_OFFSET, DEV_PD_MAX);
        add_data_flag(planner);
        if (shape->pd_count > 1)
            add_flag(planner, "--members", members);
        add_number_if_given(planner, "--replicas", shape->replicas);
        add_words(planner, settings->pd_flags);
    }
    for (uint64_t i = 0; i < shape->kv_count; i++) {
        add_node(planner, "kvnode", i, settings->port + KV_PORT_OFFSET, DEV_KV_MAX);
        add_data_flag(planner);
        add_flag(planner, "--pd", members);
        add_flag(planner, "--host", planner->node->name);
        add_number_if_given(planner, "--log-size", settings->log_bytes);
        add_number_if_given(planner, "--region-size", settings->region_bytes);
    }
    for (uint64_t i = 0; i < shape->sql_count; i++) {
        add_node(planner, "sqlnode", i, settings->port, DEV_SQL_MAX);
        planner->node->sql_port = (uint16_t)(settings->port + i);
        add_flag(planner, "--pd", members);
        add_flag(planner, "--slow-log",
                 arena_printf(planner->arena, "%s/%s.slow", planner->plan->folder, planner->node->name));
        add_number_if_given(planner, "--threads", settings->sql_threads);
    }
}

int dev_plan_make(struct dev_plan *plan, struct io *io, const struct dev_settings *settings, struct arena *arena,
                  struct error *err)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *own_path = g_file_read_link("/proc/self/exe", &failure);
    if (own_path == NULL)
        return error_set(err, ERR_IO, "cannot find the other programs: %s", failure->message);
    g_autofree char *program_folder = g_path_get_dirname(own_path);
    if (!g_utf8_validate(program_folder, -1, NULL) || !g_utf8_validate(plan->folder, -1, NULL))
        return error_set(err, ERR_BAD_OPTION, "the paths %s and %s must be UTF-8, since they go into " MANIFEST_NAME,
                         plan->folder, program_folder);
    if (!g_utf8_validate(settings->pd_flags, -1, NULL))
        return error_set(err, ERR_BAD_OPTION, "--pd-flags must be UTF-8, since it goes into " MANIFEST_NAME);
    if (choose_shape(plan, io, settings, err) < 0)
        return -1;
    add_nodes(&(struct planner){plan, arena, program_folder}, settings);
    for (struct dev_node *node = plan->nodes.items; node < plan->nodes.items + plan->nodes.len; node++) {
        VEC_PUSH(arena, &node->argv, NULL);
        node->argv.len--;
    }
    return 0;
}

int dev_manifest_remove(const struct dev_plan *plan, struct io *io, struct error *err)
{
    g_autofree char *path = g_build_filename(plan->folder, MANIFEST_NAME, NULL);
    return file_remove(io, path, err) < 0 && err->code != ERR_FILE_NOT_FOUND ? -1 : 0;
}

static void put_text(yajl_gen json, const char *text)
{
    ASSERT(yajl_gen_string(json, (const unsigned char *)text, strlen(text)) == yajl_gen_status_ok);
}

static void put_text_member(yajl_gen json, const char *name, const char *text)
{
    put_text(json, name);
    put_text(json, text);
}

static void put_node(yajl_gen json, const struct dev_node *node)
{
    yajl_gen_map_open(json);
    put_text_member(json, "role", node->role);
    put_text_member(json, "name", node->name);
    put_text(json, "pid");
    yajl_gen_integer(json, node->pid);
    put_text(json, "argv");
    yajl_gen_array_open(json);
    for (size_t i = 0; i < node->argv.len; i++)
        put_text(json, node->argv.items[i]);
    yajl_gen_array_close(json);
    put_text_member(json, "addr", node->address);
    put_text_member(json, "http", node->http_address);
    if (node->sql_port != 0) {
        put_text(json, "sql_port");
        yajl_gen_integer(json, node->sql_port);
    }
    yajl_gen_map_close(json);
}

int dev_manifest_write(const struct dev_plan *plan, struct io *io, struct error *err)
{
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_map_open(json);
    put_text(json, "nodes");
    yajl_gen_array_open(json);
    for (size_t i = 0; i < plan->nodes.len; i++)
        put_node(json, &plan->nodes.items[i]);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);

    struct slice text;
    yajl_gen_get_buf(json, &text.data, &text.len);
    g_autofree char *path = g_build_filename(plan->folder, MANIFEST_NAME, NULL);
    int result = file_replace(io, path, text, err);
    yajl_gen_free(json);
    return result;
}
