/* Locks the rows that a locking read or a write has found, a batch at a time. They were found without locks, so if one
 * has changed since, the statement must run again. It keeps its locks, and so gets further each time. */
#include "sqlnode/exec/reader.h"
#include "sqlnode/exec/value_table.h"

struct locker {
    struct op op;
    struct row_batch batch;
    struct stored_row *next_row; /* a marked row is skipped */
    bool takes_all_rows;
    bool is_locked_by_reader;
};

static int lock_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct locker *locker = (struct locker *)op;
    if (operator_open(op->inputs[0], wanted, err) < 0)
        return -1;
    locker->next_row = NULL;
    locker->takes_all_rows = wanted == ALL_ROWS;
    row_batch_start(&locker->batch, op->inputs[0], &op->plan->carried, wanted);
    struct op *below = op->inputs[0];
    while (below->plan->kind == PLAN_COMPUTE || below->plan->kind == PLAN_SORT || below->plan->kind == PLAN_LOOKAHEAD)
        below = below->inputs[0];
    locker->is_locked_by_reader = below->plan->kind == PLAN_TABLE && reader_takes_locks(below);
    return 0;
}

static int lock_rows_of(struct locker *locker, const struct source *source, bool *has_changed, struct error *err)
{
    struct row_batch *batch = &locker->batch;
    size_t column = 0, count = 0;
    while (batch->slots->items[column] != source_key_slot(source))
        column++;
    struct slice *keys = ARENA_ARRAY(&batch->arena, struct slice, batch->count);
    struct stored_row **rows = ARENA_ARRAY(&batch->arena, struct stored_row *, batch->count);
    for (struct stored_row *row = batch->rows.first; row != NULL; row = row->next) {
        if (!row->is_marked && !value_is_null(row->values[column])) {
            keys[count] = value_slice(row->values[column]);
            rows[count++] = row;
        }
    }
    struct txn_locked *results = ARENA_ARRAY(&batch->arena, struct txn_locked, count);
    if (count > 0 && (source->is_shared ? txn_share : txn_lock)(locker->op.run->context->txn, keys, count, source->wait,
                                                                &batch->arena, results, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        rows[i]->is_marked = results[i].is_skipped;
        *has_changed |= !results[i].is_skipped && results[i].is_changed;
    }
    return 0;
}

/* After a change it goes on to lock the rest, so that the next run meets no more of them. */
static int lock_next_batch(struct locker *locker, struct error *err)
{
    const struct sources *locked = &locker->op.plan->locked;
    bool has_changed = false;
    int status;
    while ((status = row_batch_fill(&locker->batch, err)) > 0) {
        if (txn_make_room(locker->op.run->context->txn, err) < 0)
            return -1;
        for (size_t i = 0; i < locked->len; i++) {
            if (lock_rows_of(locker, locked->items[i], &has_changed, err) < 0)
                return -1;
        }
        if (!has_changed || !locker->takes_all_rows)
            break;
    }
    if (status >= 0 && has_changed)
        return error_set(err, ERR_WRITE_CONFLICT, "Write conflict: a row changed before it could be locked");
    locker->next_row = locker->batch.rows.first;
    return status;
}

static int lock_next(struct op *op, struct error *err)
{
    struct locker *locker = (struct locker *)op;
    if (locker->is_locked_by_reader)
        return operator_next(op->inputs[0], err);
    for (;;) {
        while (locker->next_row != NULL) {
            const struct stored_row *row = locker->next_row;
            locker->next_row = row->next;
            if (!row->is_marked) {
                slots_write(op->run, &op->plan->carried, row->values);
                return 1;
            }
        }
        int status = lock_next_batch(locker, err);
        if (status <= 0)
            return status;
    }
}

static void lock_close(struct op *op)
{
    arena_fini(&((struct locker *)op)->batch.arena);
}

const struct operator_class lock_class = {sizeof(struct locker), lock_open, lock_next, lock_close};
