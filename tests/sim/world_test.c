/* The faults of the simulated world happen as world.h says. Too kind a model would hide bugs. */
#include "common/io/fiber.h"
#include "common/io/file.h"
#include "common/io/store.h"
#include "tests/sim/world/world.h"
#include "tests/unit/suite.h"

/* Each test needs all its outcomes to occur, so the number of seeds is fixed. */
#define SEED_COUNT 150
#define BLOCK_BYTES 2048

struct machine {
    struct world *world;
    struct sim_node *node;
    struct io *io;
    struct error err;
    struct io_job job;
    bool job_done;
    int job_result;
};

#define OK(machine, call) ck_assert_msg((call) == 0, "%s: %s", #call, (machine)->err.message)

static void boot(struct machine *machine)
{
    OK(machine, sim_node_start(machine->node, &machine->err));
    machine->io = sim_node_io(machine->node);
}

static void machine_init(struct machine *machine, uint64_t seed)
{
    *machine = (struct machine){world_new(seed)};
    machine->node = world_add_node(machine->world, "node", NULL, NULL);
    boot(machine);
}

static void reboot(struct machine *machine, enum sim_stop how)
{
    sim_node_stop(machine->node, how);
    boot(machine);
}

static void note_job_done(struct io_job *job)
{
    CONTAINER_OF(job, struct machine, job)->job_done = true;
}

static void submit(struct machine *machine, void (*work)(struct io_job *job))
{
    machine->job = (struct io_job){work, note_job_done};
    machine->job_done = false;
    io_submit(machine->io, IO_LANE_LOG, &machine->job);
}

static struct slice block_of(uint8_t block[BLOCK_BYTES], char byte)
{
    return slice_of(memset(block, byte, BLOCK_BYTES), BLOCK_BYTES);
}

static void append_and_sync(struct io_job *job)
{
    struct machine *machine = CONTAINER_OF(job, struct machine, job);
    uint8_t block[BLOCK_BYTES];
    struct file *file;
    OK(machine, file_open(machine->io, "/log", FILE_UPDATE, &file, &machine->err));
    machine->job_result = file_write(file, BLOCK_BYTES, block_of(block, 'b'), &machine->err);
    if (machine->job_result == 0)
        machine->job_result = file_sync(file, &machine->err);
    file_close(file);
}

static void begin_append(struct machine *machine)
{
    uint8_t block[BLOCK_BYTES];
    OK(machine, file_replace(machine->io, "/log", block_of(block, 'a'), &machine->err));
    sim_disk_delay(machine->node, 10000, 10000);
    submit(machine, append_and_sync);
}

enum remains { LOST, TORN, WHOLE };

static enum remains remains_of_append(uint64_t seed, uint64_t run_ms, enum sim_stop how)
{
    struct machine machine;
    machine_init(&machine, seed);
    begin_append(&machine);
    world_run_for(machine.world, run_ms);
    reboot(&machine, how);
    uint8_t block[BLOCK_BYTES];
    struct buf log = {0};
    OK(&machine, file_load(machine.io, "/log", &log, &machine.err));
    ck_assert(slice_has_prefix(buf_slice(&log), block_of(block, 'a')));
    struct slice tail = slice_after(buf_slice(&log), BLOCK_BYTES);
    enum remains remains = tail.len == 0 ? LOST : slice_equal(tail, block_of(block, 'b')) ? WHOLE : TORN;
    buf_fini(&log);
    world_free(machine.world);
    return remains;
}

START_TEST(a_write_is_safe_only_once_its_sync_has_ended)
{
    unsigned seen = 0;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        ck_assert_int_eq(remains_of_append(seed, 0, SIM_KILL), LOST);
        ck_assert_int_eq(remains_of_append(seed, 5, SIM_KILL), WHOLE);
        ck_assert_int_eq(remains_of_append(seed, 12, SIM_POWER_CUT), WHOLE);
        seen |= BIT(remains_of_append(seed, 5, SIM_POWER_CUT));
    }
    ck_assert_uint_eq(seen, BIT(LOST) | BIT(TORN) | BIT(WHOLE));
    ck_assert_int_eq(remains_of_append(1, 0, SIM_SHUT_DOWN), WHOLE);
}
END_TEST

static void replace_with_new(struct io_job *job)
{
    struct machine *machine = CONTAINER_OF(job, struct machine, job);
    OK(machine, file_replace(machine->io, "/record", SLICE_LITERAL("new"), &machine->err));
}

START_TEST(a_replaced_file_is_old_or_new)
{
    unsigned seen = 0;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        struct machine machine;
        machine_init(&machine, seed);
        OK(&machine, file_replace(machine.io, "/record", SLICE_LITERAL("old"), &machine.err));
        submit(&machine, replace_with_new);
        bool finished = world_run_until_set(machine.world, &machine.job_done, seed % 5);
        reboot(&machine, SIM_POWER_CUT);
        struct buf record = {0};
        OK(&machine, file_load(machine.io, "/record", &record, &machine.err));
        bool is_new = strcmp(buf_string(&record), "new") == 0;
        ck_assert(is_new || (!finished && strcmp(buf_string(&record), "old") == 0));
        if (!finished)
            seen |= BIT(is_new);
        buf_fini(&record);
        world_free(machine.world);
    }
    ck_assert_uint_eq(seen, BIT(false) | BIT(true));
}
END_TEST

static struct store *open_store(struct machine *machine)
{
    struct store *store;
    OK(machine, store_open(machine->io, "/store", &(struct store_options){0}, &store, &machine->err));
    return store;
}

/* Batch i puts the keys 2i and 2i + 1. Returns a bit for each batch that survives. */
static unsigned surviving_batches(uint64_t seed, enum sim_stop how)
{
    struct machine machine;
    machine_init(&machine, seed);
    struct store *store = open_store(&machine);
    for (uint8_t key = 0; key < 6; key += 2) {
        struct buf batch = {0};
        store_batch_put(&batch, slice_of(&key, 1), SLICE_NONE);
        store_batch_put(&batch, slice_of(&(uint8_t){key + 1}, 1), SLICE_NONE);
        OK(&machine, store_write(store, buf_slice(&batch), &machine.err));
        buf_fini(&batch);
        if (key == 0)
            OK(&machine, store_checkpoint(store, &machine.err));
    }
    store_close(store);
    reboot(&machine, how);

    store = open_store(&machine);
    struct store_cursor *cursor = store_cursor_new(store, NULL, true);
    unsigned halves[2] = {0};
    for (bool more = store_cursor_seek(cursor, SLICE_NONE); more; more = store_cursor_next(cursor))
        halves[store_cursor_key(cursor).data[0] % 2] |= BIT(store_cursor_key(cursor).data[0] / 2);
    ck_assert_uint_eq(halves[0], halves[1]);
    store_cursor_free(cursor);
    store_close(store);
    world_free(machine.world);
    return halves[0];
}

START_TEST(a_store_loses_any_batches_after_its_checkpoint)
{
    unsigned seen = 0;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++)
        seen |= BIT(surviving_batches(seed, SIM_POWER_CUT));
    ck_assert_uint_eq(seen, BIT(1) | BIT(1 | 2) | BIT(1 | 4) | BIT(1 | 2 | 4));
    ck_assert_uint_eq(surviving_batches(1, SIM_KILL), 1 | 2 | 4);
}
END_TEST

static enum error_code finish_job(struct machine *machine)
{
    ck_assert(world_run_until_set(machine->world, &machine->job_done, 100));
    return machine->job_result == 0 ? ERR_NONE : machine->err.code;
}

START_TEST(disks_fill_fail_stall_and_rot)
{
    struct machine machine;
    machine_init(&machine, 1);
    begin_append(&machine);
    sim_disk_capacity(machine.node, sim_disk_used_bytes(machine.node) + BLOCK_BYTES - 1);
    ck_assert_int_eq(finish_job(&machine), ERR_DISK_FULL);
    sim_disk_capacity(machine.node, MIB);
    sim_disk_fail_syncs(machine.node, true);
    submit(&machine, append_and_sync);
    ck_assert_int_eq(finish_job(&machine), ERR_IO);
    sim_disk_fail_syncs(machine.node, false);
    sim_disk_stall(machine.node, true);
    submit(&machine, append_and_sync);
    ck_assert(!world_run_until_set(machine.world, &machine.job_done, 5000));
    sim_disk_stall(machine.node, false);
    ck_assert_int_eq(finish_job(&machine), ERR_NONE);

    ck_assert(sim_disk_corrupt(machine.node, "/log", 1) && !sim_disk_corrupt(machine.node, "/log", MIB));
    reboot(&machine, SIM_POWER_CUT);
    struct buf log = {0};
    OK(&machine, file_load(machine.io, "/log", &log, &machine.err));
    ck_assert(log.data[0] == 'a' && log.data[1] == (uint8_t) ~'a');
    buf_fini(&log);
    sim_node_stop(machine.node, SIM_KILL);
    sim_disk_wipe(machine.node);
    ck_assert_uint_eq(sim_disk_used_bytes(machine.node), 0);
    world_free(machine.world);
}
END_TEST

static void halt_and_write(void *argument)
{
    struct machine *machine = argument;
    io_halt(machine->io, &(struct error){ERR_CORRUPT, "rotten"});
    OK(machine, file_replace(machine->io, "/after", SLICE_NONE, &machine->err));
}

START_TEST(nothing_after_a_halt_has_effect)
{
    struct machine machine;
    machine_init(&machine, 1);
    ck_assert(world_run_fiber(machine.node, halt_and_write, &machine, 1));
    ck_assert(!sim_node_is_up(machine.node));
    ck_assert_str_eq(sim_node_halt_reason(machine.node)->message, "rotten");
    boot(&machine);
    ck_assert_ptr_null(sim_node_halt_reason(machine.node));
    ck_assert_int_eq(file_remove(machine.io, "/after", &machine.err), -1);
    world_free(machine.world);
}
END_TEST

static void sleep_a_second(void *argument)
{
    struct machine *machine = argument;
    OK(machine, fiber_sleep(machine->io, 1000, &machine->err));
    machine->job_done = true;
}

START_TEST(clocks_drift_step_and_run_through_a_pause)
{
    struct machine machine;
    machine_init(&machine, 1);
    uint64_t wall_us = io_wall_us(machine.io);
    uint64_t now_ms = io_exact_now_ms(machine.io);
    sim_clock_step(machine.node, -5000);
    ck_assert(io_wall_us(machine.io) == wall_us - 5000000 && io_exact_now_ms(machine.io) == now_ms);
    sim_clock_drift(machine.node, 250000);
    ck_assert(world_run_fiber(machine.node, sleep_a_second, &machine, 801));
    ck_assert_uint_ge(world_now_ms(machine.world), 799);

    machine.job_done = false;
    ck_assert(!world_run_fiber(machine.node, sleep_a_second, &machine, 10));
    sim_node_pause(machine.node, true);
    ck_assert(!world_run_until_set(machine.world, &machine.job_done, 60000));
    sim_node_pause(machine.node, false);
    ck_assert(world_run_until_set(machine.world, &machine.job_done, 1));
    world_free(machine.world);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_write_is_safe_only_once_its_sync_has_ended);
    tcase_add_test(tests, a_replaced_file_is_old_or_new);
    tcase_add_test(tests, a_store_loses_any_batches_after_its_checkpoint);
    tcase_add_test(tests, disks_fill_fail_stall_and_rot);
    tcase_add_test(tests, nothing_after_a_halt_has_effect);
    tcase_add_test(tests, clocks_drift_step_and_run_through_a_pause);
}
