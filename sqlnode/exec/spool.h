/* A list of records that is written once and then read in order. It moves to a temporary file when the statement is
 * short of memory. The file has no name, so it never outlives the process. Adding and reading may yield. */
#pragma once

#include "sqlnode/exec/operator.h"

struct spool {
    struct run *run;
    struct buf tail; /* what follows the file */
    struct file *file;
    uint64_t file_bytes;
    bool is_spilling; /* set it to keep only a small tail in memory from the start */
    size_t charged_bytes;
    struct buf record; /* room for packing a row */
};

struct spool_reader {
    const struct spool *spool;
    uint64_t offset; /* of the next record */
    uint64_t end;
    struct buf window; /* the file from `window_offset` */
    uint64_t window_offset;
};

/* Leaves it empty and fit for use. A zeroed spool is empty, and needs only its `run`. */
void spool_fini(struct spool *spool);

static inline uint64_t spool_size(const struct spool *spool)
{
    return spool->file_bytes + spool->tail.len;
}

MUST_CHECK int spool_add(struct spool *spool, struct slice record, struct error *err);
MUST_CHECK int spool_add_slots(struct spool *spool, const struct slots *slots, struct error *err);
/* Opens the operator, and adds these slots of all its rows. */
MUST_CHECK int spool_add_all(struct spool *spool, struct op *op, const struct slots *slots, struct error *err);

/* `start` and `end` are sizes that the spool has had. The reader is zeroed, or has been used before. */
void spool_reader_start(struct spool_reader *reader, const struct spool *spool, uint64_t start, uint64_t end);
void spool_reader_fini(struct spool_reader *reader);
/* Each returns 1 with what is valid until the next call, 0 at the end, or -1. */
MUST_CHECK int spool_read(struct spool_reader *reader, struct slice *record, struct error *err);
MUST_CHECK int spool_read_slots(struct spool_reader *reader, const struct slots *slots, struct error *err);

MUST_CHECK int fail_damaged_spool(struct error *err);
void pack_slots(const struct run *run, const struct slots *slots, struct buf *out);
MUST_CHECK int unpack_slots(struct run *run, const struct slots *slots, struct slice packed, struct error *err);

/* ---- Rows split by hash, for a table that outgrows memory ---- */

#define SPILL_FANOUT 16
/* How often a part may be split again. Past that its keys must be nearly all equal. */
#define SPILL_LEVELS_MAX 4

static inline size_t spill_part_of(uint64_t hash, unsigned level)
{
    return hash >> (60 - 4 * level) & (SPILL_FANOUT - 1);
}

/* The rows of one part, of each input. */
struct spill_part {
    struct spool rows[2];
    unsigned level; /* of the split that would come next */
};

/* The parts that wait for their turn. A zeroed one is empty. */
struct spill_stack {
    struct spill_part *parts;
    size_t count;
    struct spill_part current;
    struct spool_reader readers[2];
};

/* Gives SPILL_FANOUT empty parts, for a split at `level`. */
struct spill_part *spill_stack_push(struct spill_stack *stack, struct run *run, unsigned level);
/* Makes the newest part the current one, with its readers started. Returns false if there is none. */
bool spill_stack_pop(struct spill_stack *stack, uint64_t *spilled_bytes);
void spill_stack_fini(struct spill_stack *stack);
