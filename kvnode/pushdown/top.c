#include "kvnode/pushdown/top.h"

#include <stdlib.h>

#include "common/codec/key.h"

#define TRIM_ROWS_MIN 32

static void forget_rows(struct top *top)
{
    arena_fini(&top->arena);
    *top = (struct top){top->fragment, top->order};
}

void top_fini(struct top *top)
{
    forget_rows(top);
    buf_fini(&top->order);
}

bool top_wants(struct top *top, const struct value *row)
{
    top->order.len = 0;
    for (size_t i = 0; i < top->fragment->keys.len; i++) {
        struct fragment_key key = top->fragment->keys.items[i];
        key_put_datum(&top->order, row[key.slot],
                      (struct key_part){fragment_slot_type(top->fragment, key.slot), 0, key.is_descending});
    }
    return top->cutoff.data == NULL || slice_compare(buf_slice(&top->order), top->cutoff) < 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct top_row *a = left, *b = right;
    int order = slice_compare(a->order, b->order);
    return order != 0 ? order : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static void sort_to_limit(struct top *top)
{
    if (top->rows.len > 1)
        qsort(top->rows.items, top->rows.len, sizeof(*top->rows.items), compare_rows);
    top->rows.len = MIN(top->rows.len, top->fragment->limit);
}

static void keep_copy(struct top *top, struct top_row row)
{
    struct arena *arena = &top->arena;
    VEC_PUSH(arena, &top->rows,
             (struct top_row){arena_copy(arena, row.order), arena_copy(arena, row.key), arena_copy(arena, row.result),
                              top->arrival_count++});
}

void top_add(struct top *top, struct slice key, struct slice result)
{
    keep_copy(top, (struct top_row){buf_slice(&top->order), key, result});
    if (top->rows.len < MAX(2 * top->fragment->limit, TRIM_ROWS_MIN))
        return;
    sort_to_limit(top);
    struct top old = *top;
    *top = (struct top){old.fragment, old.order};
    for (size_t i = 0; i < old.rows.len; i++) {
        keep_copy(top, old.rows.items[i]);
        top->cutoff = top->rows.items[i].order;
    }
    arena_fini(&old.arena);
}

void top_flush(struct top *top, struct buf *records)
{
    sort_to_limit(top);
    for (size_t i = 0; i < top->rows.len; i++) {
        buf_put_sized(records, top->rows.items[i].key);
        buf_put_sized(records, top->rows.items[i].result);
    }
    forget_rows(top);
}
