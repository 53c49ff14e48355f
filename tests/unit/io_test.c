/* The same cases run on the production backend and in the simulator, which keeps the models honest. */
#include <arpa/inet.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "common/io/uv_io.h"
#include "tests/sim/world/world.h"
#include "tests/unit/io/rig.h"

static const char *free_address(struct arena *arena)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (struct sockaddr *)&address, len) == 0);
    ck_assert(getsockname(fd, (struct sockaddr *)&address, &len) == 0);
    close(fd);
    return arena_printf(arena, "127.0.0.1:%u", ntohs(address.sin_port));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

static void run_body(void *argument)
{
    struct rig *rig = argument;
    rig->body(rig);
}

static void run_body_and_stop(void *argument)
{
    run_body(argument);
    uv_io_stop(((struct rig *)argument)->io);
}

static void run_real(struct rig *rig)
{
    g_autofree char *folder = g_dir_make_tmp("shoal-io-XXXXXX", NULL);
    rig->folder = folder;
    rig->address = free_address(&rig->arena);
    RIG_OK(rig, uv_io_new(&rig->io, &rig->err));
    fiber_spawn(rig->io, run_body_and_stop, rig);
    uv_io_run(rig->io);
    uv_io_free(rig->io);
    ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void run_simulated(struct rig *rig)
{
    struct world *world = world_new(1);
    struct sim_node *node = world_add_node(world, "node", NULL, NULL);
    RIG_OK(rig, sim_node_start(node, &rig->err));
    rig->io = sim_node_io(node);
    rig->folder = "/";
    rig->address = "node:1";
    ck_assert(world_run_fiber(node, run_body, rig, 60000));
    world_free(world);
}

void rig_run(enum rig_backend backend, void (*body)(struct rig *rig))
{
    struct rig rig = {.body = body};
    (backend == RIG_REAL ? run_real : run_simulated)(&rig);
    arena_fini(&rig.arena);
}

const char *rig_path(struct rig *rig, const char *name)
{
    return arena_printf(&rig->arena, "%s/%s", rig->folder, name);
}

void add_tests(TCase *tests)
{
    add_loop_tests(tests);
    add_stream_tests(tests);
    add_storage_tests(tests);
    add_buffer_tests(tests);
    add_table_tests(tests);
}
