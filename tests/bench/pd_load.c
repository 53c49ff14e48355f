/* The two sides of pd_scale.py, against a real pd:
 *
 *   pd_load stores PD SECONDS ADDRESS   200 modelled stores with 200,000 regions, which all claim ADDRESS
 *   pd_load timestamps PD SECONDS       takes one each millisecond, and prints how many microseconds that took */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/io/fiber.h"
#include "common/io/stopwatch.h"
#include "common/io/uv_io.h"
#include "common/rpc/message.h"
#include "tests/unit/pd/model.h"

#define STORE_COUNT 200
#define REGION_COUNT 200000
#define HOT_REGIONS_ONE_IN 100
#define HELD_IN_HEARTBEAT 256
#define PATIENCE_MS 10000

struct load {
    struct io *io;
    struct pd_client *pd;
    uint64_t end_ms;
    char *store_address;
};

static void sleep_until(struct io *io, uint64_t time_ms)
{
    struct error err;
    if (time_ms > io_now_ms(io) && fiber_sleep(io, time_ms - io_now_ms(io), &err) < 0)
        PANIC("%s", err.message);
}

static void take_timestamps(void *argument)
{
    struct load *load = argument;
    struct error err;
    for (struct tso tso; io_now_ms(load->io) < load->end_ms; sleep_until(load->io, io_now_ms(load->io) + 1)) {
        uint64_t start_us = io_stopwatch_us(load->io);
        if (pd_tso(load->pd, io_now_ms(load->io) + PATIENCE_MS, &tso, &err) < 0)
            PANIC("%s", err.message);
        printf("%" PRIu64 "\n", io_stopwatch_us(load->io) - start_us);
    }
    uv_io_stop(load->io);
}

/* Of any regions, since pd only looks each up. */
static void list_held(struct load *load, const struct model *model, Pd__HeartbeatRequest *heartbeat,
                      struct arena *arena)
{
    heartbeat->held = ARENA_ARRAY(arena, Pd__HeldReplica *, HELD_IN_HEARTBEAT);
    while (heartbeat->n_held < HELD_IN_HEARTBEAT) {
        Pd__HeldReplica *held = heartbeat->held[heartbeat->n_held++] = ARENA_NEW(arena, Pd__HeldReplica);
        pd__held_replica__init(held);
        held->region_id = 1 + io_random(load->io) % REGION_COUNT;
        held->replica_id = model->regions[held->region_id].replicas[0].id;
        held->members_epoch = model->regions[held->region_id].members_epoch;
        held->range_epoch = 1;
        held->start_key = bytes_of(model_range(model, held->region_id, held->region_id).start);
    }
}

static void send_heartbeat(struct load *load, struct model *model, uint64_t id, Pd__HeartbeatRequest *heartbeat)
{
    struct arena arena = {0};
    struct error err;
    Meta__Store meta = *map_store(&model->map, id)->meta;
    meta.address = load->store_address;
    heartbeat->store = &meta;
    list_held(load, model, heartbeat, &arena);
    const Pd__HeartbeatResponse *response =
        pd_call(load->pd, RPC_PD_HEARTBEAT, heartbeat, io_now_ms(load->io) + PATIENCE_MS, &arena, &err);
    if (response == NULL)
        PANIC("%s", err.message);
    model_obey(model, id, response);
    arena_fini(&arena);
}

/* Store 1 dies after its first heartbeat. */
static void run_stores(void *argument)
{
    struct load *load = argument;
    struct model *model = model_new_unsettled(STORE_COUNT, REGION_COUNT);
    for (size_t id = HOT_REGIONS_ONE_IN; id <= REGION_COUNT; id += HOT_REGIONS_ONE_IN)
        model->regions[id].requests = 500;
    model_start_pd(model, (struct placement_policy){0});
    struct arena arena = {0};
    for (uint64_t id = 1; id <= STORE_COUNT; id++)
        send_heartbeat(load, model, id, &(Pd__HeartbeatRequest)PD__HEARTBEAT_REQUEST__INIT);
    while ((model->now_ms = io_now_ms(load->io)) < load->end_ms) {
        Pd__HeartbeatRequest **heartbeats = model_make_heartbeats(model, &arena);
        for (uint64_t id = 1; id <= STORE_COUNT; id++) {
            if (heartbeats[id] != NULL)
                send_heartbeat(load, model, id, heartbeats[id]);
            sleep_until(load->io, model->now_ms + id * HEARTBEAT_MS / STORE_COUNT);
        }
        arena_fini(&arena);
    }
    printf("%" PRIu64 " copies and %" PRIu64 " transfers\n", model->order_counts[PD__ORDER__KIND__ADD_STANDBY],
           model->order_counts[PD__ORDER__KIND__TRANSFER_LEADER]);
    model_free(model);
    uv_io_stop(load->io);
}

int main(int argc, char **argv)
{
    bool is_stores = argc == 5 && strcmp(argv[1], "stores") == 0;
    if (!is_stores && (argc != 4 || strcmp(argv[1], "timestamps") != 0)) {
        fputs("Run this with `tests/bench/run pd_scale`.\n", stderr);
        return 2;
    }
    struct load load = {.store_address = argv[4]};
    struct error err;
    if (uv_io_new(&load.io, &err) < 0)
        PANIC("%s", err.message);
    struct rpc *rpc = rpc_new(load.io, 0);
    load.pd = pd_client_new(load.io, rpc, argv[2]);
    load.end_ms = io_exact_now_ms(load.io) + 1000 * strtoull(argv[3], NULL, 10);
    fiber_spawn(load.io, is_stores ? run_stores : take_timestamps, &load);
    uv_io_run(load.io);
    rpc_close(rpc);
    io_drain(load.io);
    pd_client_free(load.pd);
    rpc_free(rpc);
    uv_io_free(load.io);
    return 0;
}
