/* `shoal dev`: a cluster of the real programs on loopback, in the foreground. */
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/io/file.h"
#include "common/io/uv_io.h"
#include "common/node/program.h"
#include "deploy/cli/commands.h"
#include "deploy/cli/loopback.h"
#include "deploy/cli/sql_client.h"

#define RETRY_MS 5
/* The nodes of a run that was killed a moment ago may still be closing their ports. */
#define PORT_GRACE_MS 500
#define PROGRESS_INTERVAL_MS 10000
#define START_TIMEOUT_MS 120000

#define FIELD(name) offsetof(struct dev_settings, name)

static const struct option_spec options[] = {
    {"dir", OPTION_TEXT, FIELD(folder), "./shoal-data", "The folder for data, logs and cluster.json"},
    {"port", OPTION_NUMBER, FIELD(port), "4000", "The first SQL port; the cluster stays within the 100 ports from it",
     1, UINT16_MAX + 1 - DEV_PORT_COUNT},
    {"pd", OPTION_NUMBER, FIELD(pd_count), "", "pd members: 1, 3 or 5 (default: as before, or 1)", 1, DEV_PD_MAX},
    {"kv", OPTION_NUMBER, FIELD(kv_count), "", "kvnodes (default: as before, or 3)", 1, DEV_KV_MAX},
    {"sql", OPTION_NUMBER, FIELD(sql_count), "", "sqlnodes (default: as before, or 1)", 1, DEV_SQL_MAX},
    {"log-size", OPTION_BYTES, FIELD(log_bytes), "", "Passed to each kvnode", 1, INT64_MAX},
    {"region-size", OPTION_BYTES, FIELD(region_bytes), "", "Passed to each kvnode", 1, INT64_MAX},
    {"pd-flags", OPTION_TEXT, FIELD(pd_flags), "", "Passed to each pd, such as '--repair-after=10 --move-rate=1G'"},
    {"threads", OPTION_NUMBER, FIELD(sql_threads), "", "Passed to each sqlnode", 1, INT32_MAX},
};

static int await_free_port(struct io *io, const char *address, uint64_t deadline_ms, struct error *err)
{
    struct io_listener *listener;
    while (io_listen(io, address, false, NULL, NULL, &listener, err) < 0) {
        if (err->code != ERR_IN_USE || io_exact_now_ms(io) > deadline_ms)
            return -1;
        g_usleep(RETRY_MS * 1000);
    }
    io_listener_close(listener);
    return 0;
}

/* Without this, another server on a SQL port could answer the probe in a sqlnode's place. */
static int check_ports(const struct dev_plan *plan, struct io *io, struct error *err)
{
    uint64_t deadline_ms = io_exact_now_ms(io) + PORT_GRACE_MS;
    for (const struct dev_node *node = plan->nodes.items; node < plan->nodes.items + plan->nodes.len; node++) {
        if (await_free_port(io, node->address, deadline_ms, err) < 0 ||
            await_free_port(io, node->http_address, deadline_ms, err) < 0)
            return error_set(err, err->code, "%s %s; choose other ports with --port", node->name, err->message);
    }
    return 0;
}

/* A new pd member can join only while the others have a leader, so until all have, no failure could be survived. */
static int probe(struct children *children, const struct dev_node *node, struct error *err)
{
    if (node->sql_port != 0)
        return sql_probe(children, node->sql_port, err);
    const struct dev_shape *shape = &children->plan->shape;
    bool is_founding = strcmp(node->role, "pd") == 0 && shape->pd_count > 1 && !shape->has_served;
    return is_founding ? loopback_probe_health(children, node->http_port, err) : 0;
}

/* Succeeds early if asked to stop. */
static int await_nodes(struct children *children, struct io *io, struct error *err)
{
    const struct dev_plan *plan = children->plan;
    uint64_t began_ms = io_exact_now_ms(io);
    uint64_t progress_ms = PROGRESS_INTERVAL_MS;
    for (size_t i = 0; i < plan->nodes.len && !children->stop_requested && !children->one_has_died;) {
        const struct dev_node *node = &plan->nodes.items[i];
        if (probe(children, node, err) == 0) {
            i++;
            continue;
        }
        uint64_t waited_ms = io_exact_now_ms(io) - began_ms;
        if (waited_ms > START_TIMEOUT_MS)
            return error_set(err, ERR_TIMEOUT, "%s is not serving after %d s (%s); the logs are in %s", node->name,
                             START_TIMEOUT_MS / 1000, err->message, plan->folder);
        if (waited_ms > progress_ms) {
            progress_ms += PROGRESS_INTERVAL_MS;
            fprintf(stderr, "shoal dev: still waiting for %s (%s); its log ends:\n", node->name, err->message);
            print_log_excerpt(node);
        }
        children_wait(children, -1, RETRY_MS);
    }
    if (children->one_has_died && !children->stop_requested)
        return error_set(err, ERR_IO, "the cluster did not start");
    return 0;
}

static void print_welcome(const struct dev_plan *plan)
{
    const struct dev_shape *shape = &plan->shape;
    printf("Shoal is up in %s (pd: %" PRIu64 ", kvnodes: %" PRIu64 ", sqlnodes: %" PRIu64 ", replicas: %" PRIu64 ").\n"
           "Connect with:\n",
           plan->folder, shape->pd_count, shape->kv_count, shape->sql_count, shape->replicas);
    for (size_t i = 0; i < plan->nodes.len; i++) {
        if (plan->nodes.items[i].sql_port != 0)
            printf("    mariadb -h " DEV_HOST " -P %u -u root test\n", plan->nodes.items[i].sql_port);
    }
    printf("The dashboard is at http://%s/\nCtrl-C stops it.\n", plan->nodes.items[0].http_address);
    fflush(stdout);
}

static int supervise(struct children *children, struct io *io, struct error *err)
{
    if (children_start(children, err) < 0 || await_nodes(children, io, err) < 0)
        return -1;
    if (children->stop_requested)
        return 0;
    children->plan->shape.has_served = true;
    if (dev_plan_save_shape(children->plan, io, err) < 0 || dev_manifest_write(children->plan, io, err) < 0)
        return -1;
    print_welcome(children->plan);
    while (!children->stop_requested)
        children_wait(children, -1, -1);
    return 0;
}

static int run_in_locked_folder(const struct dev_settings *settings, struct io *io, struct arena *arena,
                                struct error *err)
{
    g_autofree char *folder = realpath(settings->folder, NULL);
    if (folder == NULL)
        return error_set(err, ERR_IO, "cannot resolve %s: %s", settings->folder, g_strerror(errno));
    struct dev_plan plan = {.folder = folder};
    struct children children;
    if (dev_manifest_remove(&plan, io, err) < 0 || dev_plan_make(&plan, io, settings, arena, err) < 0 ||
        check_ports(&plan, io, err) < 0 || dev_plan_save_shape(&plan, io, err) < 0 ||
        children_init(&children, &plan, err) < 0)
        return -1;
    int result = supervise(&children, io, err);
    children_stop(&children);
    return result;
}

static int run(const struct dev_settings *settings, struct arena *arena, struct error *err)
{
    struct io *io;
    if (uv_io_new(&io, err) < 0)
        return -1;
    struct file *lock;
    int result = folder_create(io, settings->folder, err) < 0 ? -1 : folder_lock(io, settings->folder, &lock, err);
    if (result == 0) {
        result = run_in_locked_folder(settings, io, arena, err);
        file_close(lock);
    }
    uv_io_free(io);
    return result;
}

int dev_main(int argc, char **argv)
{
    static const struct program command = {
        .name = "shoal dev",
        .summary = "Runs a cluster on " DEV_HOST " until Ctrl-C. A node that dies is reported, and not restarted.",
        .options = options,
        .option_count = ARRAY_LEN(options),
        .settings_bytes = sizeof(struct dev_settings),
    };
    struct arena arena = {0};
    struct error err;
    const struct dev_settings *settings = program_parse(&command, argc, argv, &arena);
    int status = EXIT_SUCCESS;
    if (settings == NULL) {
        status = EXIT_BAD_USAGE;
    } else if (settings->pd_count != 0 && settings->pd_count % 2 == 0) {
        fprintf(stderr, "shoal dev: --pd: there must be 1, 3 or 5 members\n");
        status = EXIT_BAD_USAGE;
    } else if (run(settings, &arena, &err) < 0) {
        fprintf(stderr, "shoal dev: %s\n", err.message);
        status = EXIT_FAILURE;
    }
    arena_fini(&arena);
    return status;
}
