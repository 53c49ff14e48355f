/* The shared log's recovery, on the simulated disk. Frame n holds n, and then padding. */
#include "common/base/mem.h"
#include "common/raft/wal_private.h"
#include "tests/sim/raft/cases.h"
#include "tests/sim/world/world.h"

#define FOLDER "/log"
#define SEGMENT_BYTES 1024
#define RECORD_BYTES 24
#define FRAME_BYTES (FRAME_HEADER_BYTES + RECORD_BYTES)

struct bench {
    struct world *world;
    struct sim_node *node;
    struct io *io;
    struct wal *wal;
    struct arena arena;
    uint64_t first_segment;
    uint64_t first; /* these two as last recovered, and then as written */
    uint64_t last;
    struct wal_span spans[256];
};

static void ignore(void *owner)
{
}

static int visit(void *visitor, struct wal_span span, struct slice records, struct error *err)
{
    struct bench *bench = visitor;
    if (records.len == 0)
        return 0;
    uint64_t number = load_le(records.data, 8);
    ck_assert(records.len == RECORD_BYTES && (bench->last == 0 || number == bench->last + 1));
    bench->first = bench->last == 0 ? number : bench->first;
    bench->last = number;
    return 0;
}

static int start(void *owner, struct io *io, struct error *err)
{
    struct bench *bench = owner;
    bench->io = io;
    return 0;
}

static void stop(void *owner)
{
    struct bench *bench = owner;
    if (bench->wal == NULL)
        return;
    wal_stop(bench->wal);
    io_drain(bench->io);
    wal_free(bench->wal);
    bench->wal = NULL;
}

static void reboot(struct bench *bench)
{
    struct error err;
    sim_node_stop(bench->node, SIM_POWER_CUT);
    ck_assert_int_eq(sim_node_start(bench->node, &err), 0);
}

static enum error_code recover(struct bench *bench)
{
    reboot(bench);
    struct wal_options options = {FOLDER, 42, SEGMENT_BYTES, 4, 512, ignore, ignore};
    struct error err = {ERR_NONE};
    bench->wal = wal_new(bench->io, &options);
    bench->first = bench->last = 0;
    return wal_recover(bench->wal, bench->first_segment, visit, bench, &err) < 0 ? err.code : ERR_NONE;
}

static void write_frames(struct bench *bench, size_t count)
{
    while (count-- > 0) {
        struct wal_span *span = &bench->spans[++bench->last];
        struct buf *frame = wal_append(bench->wal, &span->frame);
        span->offset = (uint32_t)frame->len;
        span->len = RECORD_BYTES;
        buf_put_le(frame, bench->last, 8);
        memset(buf_extend(frame, RECORD_BYTES - 8), 'x', RECORD_BYTES - 8);
        world_run_for(bench->world, 10);
        ck_assert(wal_is_synced(bench->wal, span->frame));
    }
}

static struct bench *bench_new(size_t frames)
{
    struct bench *bench = MEM_NEW(struct bench);
    bench->world = world_new(1);
    bench->node = world_add_node(bench->world, "log", &(struct sim_program){start, stop}, bench);
    bench->first_segment = WAL_FIRST_SEGMENT;
    reboot(bench);
    struct error err;
    ck_assert_int_eq(wal_create(bench->io, FOLDER, &err), 0);
    ck_assert_int_eq(recover(bench), ERR_NONE);
    write_frames(bench, frames);
    return bench;
}

static void bench_free(struct bench *bench)
{
    world_free(bench->world);
    arena_fini(&bench->arena);
    free(bench);
}

static const char *path_of_frame(struct bench *bench, uint64_t number)
{
    return wal_segment_path(FOLDER, wal_segment_of(bench->spans[number].frame), &bench->arena);
}

static void flip(struct bench *bench, uint64_t number, size_t byte)
{
    ck_assert(
        sim_disk_corrupt(bench->node, path_of_frame(bench, number), wal_offset_of(bench->spans[number].frame) + byte));
}

/* The last frame is in the middle of a segment, or the first of one. */
START_TEST(a_torn_last_frame_is_dropped)
{
    size_t frames = _i == 0 ? 20 : SEGMENT_BYTES / FRAME_BYTES + 1;
    for (size_t byte = 0; byte < FRAME_BYTES; byte += 3) {
        struct bench *bench = bench_new(frames);
        ck_assert_int_eq(wal_offset_of(bench->spans[frames].frame) == 0, _i);
        flip(bench, frames, byte);
        ck_assert_int_eq(recover(bench), ERR_NONE);
        ck_assert_uint_eq(bench->last, frames - 1);
        write_frames(bench, 20);
        ck_assert_int_eq(recover(bench), ERR_NONE);
        ck_assert_uint_eq(bench->last, frames + 19);
        bench_free(bench);
    }
}
END_TEST

/* The log is closed, falls quiet, or falls quiet after a crash. */
START_TEST(damage_to_the_last_records_of_a_log_at_rest_is_refused)
{
    size_t frames = _i % 2 == 0 ? 20 : SEGMENT_BYTES / FRAME_BYTES;
    struct bench *bench = bench_new(frames);
    if (_i / 2 == 0)
        sim_node_stop(bench->node, SIM_SHUT_DOWN);
    if (_i / 2 == 2)
        ck_assert_int_eq(recover(bench), ERR_NONE);
    for (int look = 0; look < 5 && bench->wal != NULL; look++) {
        wal_cap_if_quiet(bench->wal);
        world_run_for(bench->world, 10);
        ck_assert_uint_eq(wal_bytes(bench->wal), frames * FRAME_BYTES + (look > 0 ? FRAME_HEADER_BYTES : 0));
    }
    for (size_t byte = 0; byte < FRAME_BYTES; byte++) {
        flip(bench, frames, byte);
        ck_assert_int_eq(recover(bench), ERR_CORRUPT);
        sim_node_stop(bench->node, SIM_SHUT_DOWN);
        flip(bench, frames, byte);
    }
    ck_assert_int_eq(recover(bench), ERR_NONE);
    write_frames(bench, 1);
    ck_assert_int_eq(recover(bench), ERR_NONE);
    ck_assert_uint_eq(bench->last, frames + 1);
    bench_free(bench);
}
END_TEST

START_TEST(damage_before_the_last_frame_is_refused)
{
    struct bench *bench = bench_new(36);
    for (uint64_t number = 1; number < 36; number++) {
        for (size_t byte = number % 7; byte < FRAME_BYTES; byte += 7) {
            flip(bench, number, byte);
            ck_assert_int_eq(recover(bench), ERR_CORRUPT);
            flip(bench, number, byte);
        }
    }
    ck_assert_int_eq(recover(bench), ERR_NONE);
    ck_assert_uint_eq(bench->last, 36);
    bench_free(bench);
}
END_TEST

START_TEST(a_missing_or_emptied_segment_is_refused)
{
    struct bench *bench = bench_new(36);
    const char *path = path_of_frame(bench, _i % 2 == 0 ? 1 : 20);
    struct error err;
    ck_assert_int_eq(_i < 2 ? file_remove(bench->io, path, &err) : file_replace(bench->io, path, SLICE_NONE, &err), 0);
    ck_assert_int_eq(folder_sync(bench->io, FOLDER, &err), 0);
    ck_assert_int_eq(recover(bench), ERR_CORRUPT);
    bench_free(bench);
}
END_TEST

/* All frames have one size, so the stale ones in a recycled file lie just where the next live one would. */
START_TEST(a_recycled_segment_shows_no_stale_frames)
{
    struct bench *bench = bench_new(70);
    bench->first_segment = wal_segment_of(bench->spans[70].frame);
    wal_trim(bench->wal, bench->first_segment);
    uint64_t disk_bytes = sim_disk_used_bytes(bench->node);
    for (uint64_t last = 71; last < 120; last++) {
        write_frames(bench, 1);
        ck_assert_int_eq(recover(bench), ERR_NONE);
        ck_assert_uint_eq(bench->last, last);
        ck_assert_uint_eq(wal_position(bench->first_segment, 0), bench->spans[bench->first].frame);
    }
    ck_assert_uint_eq(sim_disk_used_bytes(bench->node), disk_bytes);
    bench_free(bench);
}
END_TEST

/* The lost frame is large enough to call for the segment after its own. */
START_TEST(losing_the_first_frame_of_a_segment_is_no_damage)
{
    struct bench *bench = bench_new(SEGMENT_BYTES / FRAME_BYTES);
    uint64_t frame;
    memset(buf_extend(wal_append(bench->wal, &frame), SEGMENT_BYTES), 'x', SEGMENT_BYTES);
    ck_assert_uint_eq(frame, wal_position(WAL_FIRST_SEGMENT + 1, 0));
    sim_disk_stall(bench->node, true);
    world_run_for(bench->world, 10);
    wal_append(bench->wal, &frame);
    ck_assert_int_eq(bench->wal->spare, SPARE_NONE);
    ck_assert_int_eq(recover(bench), ERR_NONE);
    ck_assert_uint_eq(bench->last, SEGMENT_BYTES / FRAME_BYTES);
    bench_free(bench);
}
END_TEST

START_TEST(frames_that_left_the_cache_are_read_back_and_checked)
{
    struct bench *bench = bench_new(40);
    struct slice bytes;
    ck_assert(!wal_read(bench->wal, bench->spans[3], &bytes));
    world_run_for(bench->world, 10);
    ck_assert(wal_read(bench->wal, bench->spans[3], &bytes));
    ck_assert_uint_eq(load_le(bytes.data, 8), 3);

    flip(bench, 20, FRAME_BYTES - 1);
    ck_assert(!wal_read(bench->wal, bench->spans[20], &bytes));
    world_run_for(bench->world, 10);
    ck_assert_int_eq(sim_node_halt_reason(bench->node)->code, ERR_CORRUPT);
    bench_free(bench);
}
END_TEST

START_TEST(a_log_with_contents_is_never_made_anew)
{
    struct bench *bench = bench_new(1);
    struct error err;
    ck_assert_int_eq(wal_create(bench->io, FOLDER, &err), -1);
    ck_assert_int_eq(err.code, ERR_CORRUPT);
    bench_free(bench);
}
END_TEST

void add_log_cases(TCase *tests)
{
    tcase_add_loop_test(tests, a_torn_last_frame_is_dropped, 0, 2);
    tcase_add_loop_test(tests, damage_to_the_last_records_of_a_log_at_rest_is_refused, 0, 6);
    tcase_add_test(tests, damage_before_the_last_frame_is_refused);
    tcase_add_loop_test(tests, a_missing_or_emptied_segment_is_refused, 0, 4);
    tcase_add_test(tests, a_recycled_segment_shows_no_stale_frames);
    tcase_add_test(tests, losing_the_first_frame_of_a_segment_is_no_damage);
    tcase_add_test(tests, frames_that_left_the_cache_are_read_back_and_checked);
    tcase_add_test(tests, a_log_with_contents_is_never_made_anew);
}
