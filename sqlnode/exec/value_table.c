#include "sqlnode/exec/value_table.h"

#define BATCH_BYTES_MAX (4 * MIB)

void value_table_for_exprs(struct value_table *table, struct run *run, const struct exprs *keys, size_t payload_bytes)
{
    table->key_count = keys->len;
    table->payload_bytes = payload_bytes;
    table->collations = RUN_ARRAY(run, const struct collation *, keys->len);
    for (size_t i = 0; i < keys->len; i++)
        table->collations[i] = keys->items[i]->type.collation;
}

void value_table_for_slots(struct value_table *table, struct run *run, const struct slots *keys, size_t payload_bytes)
{
    table->key_count = keys->len;
    table->payload_bytes = payload_bytes;
    table->collations = RUN_ARRAY(run, const struct collation *, keys->len);
    for (size_t i = 0; i < keys->len; i++)
        table->collations[i] = run->plan->slots.items[keys->items[i]].type.collation;
}

struct stored_row *row_list_extend(struct row_list *list, size_t count, struct arena *arena)
{
    struct stored_row *row = arena_alloc(arena, sizeof(*row) + count * sizeof(struct value));
    *row = (struct stored_row){0};
    *(list->last != NULL ? &list->last->next : &list->first) = row;
    list->last = row;
    return row;
}

void row_list_add(struct row_list *list, const struct run *run, const struct slots *slots, struct arena *arena)
{
    struct stored_row *row = row_list_extend(list, slots->len, arena);
    slots_read(run, slots, row->values);
    values_keep(row->values, slots->len, arena);
}

void row_batch_start(struct row_batch *batch, struct op *input, const struct slots *slots, uint64_t wanted)
{
    *batch = (struct row_batch){input, slots, batch->arena, .limit = MAX(MIN(wanted, BATCH_ROWS_MAX), 1)};
}

int row_batch_fill(struct row_batch *batch, struct error *err)
{
    struct run *run = batch->input->run;
    if (batch->is_last)
        return 0;
    if (batch->input_values != NULL) {
        slots_write(run, batch->slots, batch->input_values);
        batch->limit = MIN(batch->limit * 2, BATCH_ROWS_MAX);
    }
    arena_reset(&batch->arena);
    batch->rows = (struct row_list){0};
    for (batch->count = 0; batch->count < batch->limit && batch->arena.reserved_bytes < BATCH_BYTES_MAX;
         batch->count++) {
        int status = operator_next(batch->input, err);
        if (status <= 0) {
            batch->is_last = true;
            return status < 0 ? -1 : batch->count > 0;
        }
        row_list_add(&batch->rows, run, batch->slots, &batch->arena);
    }
    batch->input_values = ARENA_ARRAY(&batch->arena, struct value, batch->slots->len);
    slots_read(run, batch->slots, batch->input_values);
    return 1;
}
