/* The store with its buffer, against an array. */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/rng.h"
#include "common/io/store.h"
#include "tests/unit/io/rig.h"

#define KEY_COUNT 2500
#define VIEW_COUNT 4
#define ROUND_COUNT 400
#define LARGE_BATCH_BYTES (80 * KIB)

/* A key's value is its number in `values`, as text; 0 is absent. */
struct contents {
    struct store_view *view;
    uint32_t values[KEY_COUNT];
};

struct model {
    struct rig *rig;
    struct rng rng;
    struct store *store;
    struct slice keys[KEY_COUNT]; /* sorted */
    struct contents newest;
    struct contents views[VIEW_COUNT];
    struct io_job flush;
    bool is_flushing;
};

static struct store *open_store(struct rig *rig, size_t buffer_bytes)
{
    struct store *store;
    struct store_options options = {.buffer_bytes = buffer_bytes, .lookup_cache_bytes = 32 * KIB};
    RIG_OK(rig, store_open(rig->io, rig_path(rig, "store"), &options, &store, &rig->err));
    return store;
}

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

/* Long shared prefixes, keys that are prefixes of others, and trailing zeros, which look like a short key's padding. */
static void make_keys(struct model *model)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        const char *stem = arena_printf(&model->rig->arena, "%zu%.*s%zu", i % 5, (int)(i % 5 * 7),
                                        "a prefix that keys have in common", i / 15);
        uint8_t *key = arena_alloc(&model->rig->arena, strlen(stem) + 2);
        memcpy(key, stem, strlen(stem) + 1);
        key[strlen(stem) + 1] = 0;
        model->keys[i] = slice_of(key, strlen(stem) + i / 5 % 3);
    }
    qsort(model->keys, KEY_COUNT, sizeof(model->keys[0]), compare_keys);
}

static void expect_value(struct slice value, uint32_t expected)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", expected);
    ck_assert((value.data != NULL) == (expected != 0));
    ck_assert(expected == 0 || slice_equal(value, slice_of_string(text)));
}

static void write_some(struct model *model)
{
    struct buf batch = {0};
    size_t near = rng_below(&model->rng, KEY_COUNT);
    for (size_t count = rng_below(&model->rng, 120); count > 0; count--) {
        size_t i = (near + rng_below(&model->rng, count % 2 ? 40 : KEY_COUNT)) % KEY_COUNT;
        uint32_t value = model->newest.values[i] = rng_below(&model->rng, 3) ? 1 + rng_below(&model->rng, 9999) : 0;
        char text[16];
        snprintf(text, sizeof(text), "%u", value);
        if (value != 0)
            store_batch_put(&batch, model->keys[i], slice_of_string(text));
        else
            store_batch_delete(&batch, model->keys[i]);
    }
    /* A large batch takes another way into the tree. Repeating its changes alters nothing. */
    struct slice once = slice_clone(buf_slice(&batch));
    for (bool is_large = rng_below(&model->rng, 4) == 0; is_large && once.len > 0 && batch.len < LARGE_BATCH_BYTES;)
        buf_put(&batch, once);
    slice_free(once);
    RIG_OK(model->rig, store_write(model->store, buf_slice(&batch), &model->rig->err));
    buf_fini(&batch);
}

/* The first present key from `i` on in that direction, or one past that end. */
static ptrdiff_t present_from(const struct contents *contents, ptrdiff_t i, ptrdiff_t step)
{
    while (i >= 0 && i < KEY_COUNT && contents->values[i] == 0)
        i += step;
    return i;
}

static void read_some(struct model *model, const struct contents *contents)
{
    struct arena arena = {0};
    ptrdiff_t i = (ptrdiff_t)rng_below(&model->rng, KEY_COUNT);
    struct slice value;
    for (size_t count = 0; count < 40; count++) {
        size_t read = rng_below(&model->rng, count % 2 ? 200 : KEY_COUNT);
        ck_assert(store_get(model->store, contents->view, model->keys[read], &arena, &value, &model->rig->err) == 0);
        expect_value(value, contents->values[read]);
    }
    arena_fini(&arena);

    struct store_cursor *cursor = store_cursor_new(model->store, contents->view, true);
    ptrdiff_t step = rng_below(&model->rng, 2) ? 1 : -1;
    struct slice from = model->keys[i];
    if (rng_below(&model->rng, 10) == 0) {
        from = SLICE_NONE;
        i = step > 0 ? 0 : KEY_COUNT;
    }
    bool is_on_key = (step > 0 ? store_cursor_seek : store_cursor_seek_before)(cursor, from);
    i = present_from(contents, step > 0 ? i : i - 1, step);
    for (size_t moves = 0; is_on_key && moves < 80; moves++) {
        ck_assert(i >= 0 && i < KEY_COUNT && slice_equal(store_cursor_key(cursor), model->keys[i]));
        expect_value(store_cursor_value(cursor), contents->values[i]);
        step = rng_below(&model->rng, 30) == 0 ? -step : step;
        is_on_key = (step > 0 ? store_cursor_next : store_cursor_prev)(cursor);
        i = present_from(contents, i + step, step);
    }
    ck_assert(is_on_key == (i >= 0 && i < KEY_COUNT));
    RIG_OK(model->rig, store_cursor_status(cursor, &model->rig->err));
    store_cursor_free(cursor);
}

static void flush_work(struct io_job *job)
{
    struct error err;
    ASSERT(store_flush(CONTAINER_OF(job, struct model, flush)->store, &err) == 0);
}

static void flush_done(struct io_job *job)
{
    CONTAINER_OF(job, struct model, flush)->is_flushing = false;
}

static void swap_a_view(struct model *model)
{
    struct contents *held = &model->views[rng_below(&model->rng, VIEW_COUNT)];
    if (held->view != NULL) {
        store_view_free(held->view);
        held->view = NULL;
    } else if (rng_below(&model->rng, 2)) {
        *held = model->newest;
        held->view = store_view_new(model->store);
    }
}

RIG_TEST(reads_and_views_are_right_while_the_buffer_fills_and_flushes)
{
    struct model *model = ARENA_NEW(&rig->arena, struct model);
    *model = (struct model){rig, {7}, open_store(rig, 100 * KIB), .flush = {.work = flush_work, .done = flush_done}};
    make_keys(model);
    size_t flushes = 0;
    for (size_t round = 0; round < ROUND_COUNT; round++) {
        write_some(model);
        if (!model->is_flushing && store_fill(model->store) != STORE_HAS_ROOM) {
            model->is_flushing = true;
            flushes++;
            io_submit(rig->io, IO_LANE_STORE, &model->flush);
        }
        if (round % 3 == 0)
            RIG_OK(rig, fiber_sleep(rig->io, 1, &rig->err));
        swap_a_view(model);
        read_some(model, &model->newest);
        for (size_t i = 0; i < VIEW_COUNT; i++) {
            if (model->views[i].view != NULL)
                read_some(model, &model->views[i]);
        }
    }
    ck_assert_uint_ge(flushes, 3);
    RIG_AWAIT(rig, !model->is_flushing);
    for (size_t i = 0; i < VIEW_COUNT; i++) {
        if (model->views[i].view != NULL)
            store_view_free(model->views[i].view);
    }
    RIG_OK(rig, store_flush(model->store, &rig->err));
    RIG_OK(rig, store_checkpoint(model->store, &rig->err));
    store_close(model->store);
    model->store = open_store(rig, 0);
    for (size_t round = 0; round < ROUND_COUNT; round++)
        read_some(model, &model->newest);
    store_close(model->store);
}

RIG_TEST(a_view_is_old_once_a_flush_has_passed_it)
{
    struct store *store = open_store(rig, 100 * KIB);
    struct store_view *view = store_view_new(store);
    struct store_cursor *cursor = store_cursor_new(store, NULL, false);
    ck_assert(!store_has_old_views(store));
    RIG_OK(rig, store_flush(store, &rig->err));
    struct store_view *later = store_view_new(store);
    store_view_free(view);
    ck_assert(store_has_old_views(store));
    store_cursor_free(cursor);
    ck_assert(!store_has_old_views(store));
    store_view_free(later);
    store_close(store);
}

void add_buffer_tests(TCase *tests)
{
    add_on_both(tests, reads_and_views_are_right_while_the_buffer_fills_and_flushes);
    add_on_both(tests, a_view_is_old_once_a_flush_has_passed_it);
}
