#include "sqlnode/exec/spool.h"

#include <glib.h>
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/codec/pack.h"
#include "common/io/fiber.h"
#include "common/io/file.h"

/* A record is its length and its bytes, and lies wholly in the file or wholly in the tail. */
#define LENGTH_BYTES 4
#define CHUNK_BYTES_MAX (128 * KIB)

struct file_job {
    struct io *io;
    struct spool *written;
    struct spool_reader *reading;
    size_t len;
    const char *path;
    struct error *err;
    int status;
};

static void write_tail(void *argument)
{
    struct file_job *job = argument;
    struct spool *spool = job->written;
    job->status = -1;
    if (spool->file == NULL && (file_open(job->io, job->path, FILE_CREATE, &spool->file, job->err) < 0 ||
                                file_remove(job->io, job->path, job->err) < 0))
        return;
    job->status = file_write(spool->file, spool->file_bytes, buf_slice(&spool->tail), job->err);
}

/* The buffers of a file are not charged to the quota, so they shrink with it. */
static size_t chunk_bytes(const struct run *run)
{
    return MIN(run->memory_quota / 32, CHUNK_BYTES_MAX);
}

static int flush(struct spool *spool, struct error *err)
{
    struct context *context = spool->run->context;
    struct file_job job = {.io = context->services->io, .written = spool, .err = err};
    if (spool->file == NULL)
        job.path = arena_printf(&context->arena, "%s/shoal-spill-%016" PRIx64, g_get_tmp_dir(), io_random(job.io));
    fiber_run_job(job.io, IO_LANE_BACKGROUND, write_tail, &job);
    spool->file_bytes += spool->tail.len;
    spool->is_spilling = true;
    buf_fini(&spool->tail);
    run_charge(spool->run, &spool->charged_bytes, 0);
    return job.status;
}

void spool_fini(struct spool *spool)
{
    if (spool->file != NULL)
        file_close(spool->file);
    if (spool->run != NULL)
        run_charge(spool->run, &spool->charged_bytes, 0);
    buf_fini(&spool->tail);
    buf_fini(&spool->record);
    *spool = (struct spool){.run = spool->run};
}

int spool_add(struct spool *spool, struct slice record, struct error *err)
{
    if (record.len > UINT32_MAX)
        return error_set(err, ERR_ENTRY_TOO_LARGE, "A row of %zu bytes is too large to store", record.len);
    buf_put_le(&spool->tail, record.len, LENGTH_BYTES);
    buf_put(&spool->tail, record);
    if (spool->is_spilling)
        return spool->tail.len >= chunk_bytes(spool->run) ? flush(spool, err) : 0;
    run_charge(spool->run, &spool->charged_bytes, spool->tail.capacity);
    return run_should_spill(spool->run, spool->charged_bytes) ? flush(spool, err) : 0;
}

void pack_slots(const struct run *run, const struct slots *slots, struct buf *out)
{
    for (size_t i = 0; i < slots->len; i++)
        pack_value(out, run->slots[slots->items[i]]);
}

int fail_damaged_spool(struct error *err)
{
    return error_set(err, ERR_CORRUPT, "A temporary file of the query is damaged");
}

int unpack_slots(struct run *run, const struct slots *slots, struct slice packed, struct error *err)
{
    struct reader reader = reader_of(packed);
    for (size_t i = 0; i < slots->len; i++)
        run->slots[slots->items[i]] = unpack_value(&reader);
    return reader.failed ? fail_damaged_spool(err) : 0;
}

int spool_add_slots(struct spool *spool, const struct slots *slots, struct error *err)
{
    spool->record.len = 0;
    pack_slots(spool->run, slots, &spool->record);
    return spool_add(spool, buf_slice(&spool->record), err);
}

int spool_add_all(struct spool *spool, struct op *op, const struct slots *slots, struct error *err)
{
    int status = operator_open(op, ALL_ROWS, err);
    while (status >= 0 && (status = operator_next(op, err)) > 0)
        status = spool_add_slots(spool, slots, err);
    return status;
}

void spool_reader_start(struct spool_reader *reader, const struct spool *spool, uint64_t start, uint64_t end)
{
    *reader = (struct spool_reader){spool, start, end, reader->window, start};
    reader->window.len = 0;
}

void spool_reader_fini(struct spool_reader *reader)
{
    buf_fini(&reader->window);
}

static void read_window(void *argument)
{
    struct file_job *job = argument;
    struct spool_reader *reader = job->reading;
    job->status = file_read(reader->spool->file, reader->window_offset, job->len, &reader->window, job->err);
}

/* The `len` bytes at the reader's offset, which it passes. */
static int read_bytes_at(struct spool_reader *reader, size_t len, struct slice *bytes, struct error *err)
{
    const struct spool *spool = reader->spool;
    if (reader->offset >= spool->file_bytes) {
        *bytes = slice_of(len > 0 ? spool->tail.data + (reader->offset - spool->file_bytes) : NULL, len);
    } else {
        if (reader->offset + len > reader->window_offset + reader->window.len) {
            struct file_job job = {.reading = reader, .len = MAX(len, chunk_bytes(spool->run)), .err = err};
            reader->window_offset = reader->offset;
            reader->window.len = 0;
            fiber_run_job(spool->run->context->services->io, IO_LANE_BACKGROUND, read_window, &job);
            if (job.status < 0)
                return -1;
            if (reader->window.len < len)
                return error_set(err, ERR_CORRUPT, "A temporary file of the query is cut short");
        }
        *bytes = slice_of(reader->window.data + (reader->offset - reader->window_offset), len);
    }
    reader->offset += len;
    return 0;
}

int spool_read(struct spool_reader *reader, struct slice *record, struct error *err)
{
    if (reader->offset >= reader->end)
        return 0;
    struct slice length;
    if (run_tick(reader->spool->run, err) < 0 || read_bytes_at(reader, LENGTH_BYTES, &length, err) < 0)
        return -1;
    return read_bytes_at(reader, load_le(length.data, LENGTH_BYTES), record, err) < 0 ? -1 : 1;
}

int spool_read_slots(struct spool_reader *reader, const struct slots *slots, struct error *err)
{
    struct slice record;
    int status = spool_read(reader, &record, err);
    if (status <= 0)
        return status;
    return unpack_slots(reader->spool->run, slots, record, err) < 0 ? -1 : 1;
}

struct spill_part *spill_stack_push(struct spill_stack *stack, struct run *run, unsigned level)
{
    ASSERT(level < SPILL_LEVELS_MAX);
    if (stack->parts == NULL)
        stack->parts = MEM_ARRAY(struct spill_part, SPILL_FANOUT * SPILL_LEVELS_MAX);
    struct spill_part *parts = &stack->parts[stack->count];
    struct spool empty = {.run = run, .is_spilling = true};
    for (size_t i = 0; i < SPILL_FANOUT; i++)
        parts[i] = (struct spill_part){{empty, empty}, level + 1};
    stack->count += SPILL_FANOUT;
    return parts;
}

static void part_fini(struct spill_part *part)
{
    spool_fini(&part->rows[0]);
    spool_fini(&part->rows[1]);
}

bool spill_stack_pop(struct spill_stack *stack, uint64_t *spilled_bytes)
{
    if (stack->count == 0)
        return false;
    part_fini(&stack->current);
    stack->current = stack->parts[--stack->count];
    for (size_t i = 0; i < 2; i++) {
        spool_reader_start(&stack->readers[i], &stack->current.rows[i], 0, spool_size(&stack->current.rows[i]));
        *spilled_bytes += spool_size(&stack->current.rows[i]);
    }
    return true;
}

void spill_stack_fini(struct spill_stack *stack)
{
    if (stack->parts == NULL)
        return;
    while (stack->count > 0)
        part_fini(&stack->parts[--stack->count]);
    part_fini(&stack->current);
    spool_reader_fini(&stack->readers[0]);
    spool_reader_fini(&stack->readers[1]);
    free(stack->parts);
    *stack = (struct spill_stack){0};
}
