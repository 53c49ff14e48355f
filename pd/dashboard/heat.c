#include "pd/dashboard/heat.h"

#include <stdlib.h>

#define NAMED_BANDS_MAX 10
#define STRIPS_IN_ALL 96
#define STRIPS_MAX 32
/* A band's bounds are chosen among about this many of its keys, which keeps the sort short. */
#define SORTED_KEYS 256

struct mark {
    const struct write_sample *point;
    size_t moment;
};

/* Partitions, and the successive forms of a rebuilt table or index, share a band by their name. */
struct band {
    const char *table;
    const char *index;
    uint64_t weight;
    VEC(struct mark) marks;
};

struct bands VEC_OF(struct band *);

static void add_mark(struct band *band, struct mark mark, struct arena *arena)
{
    band->weight += mark.point->weight;
    VEC_PUSH(arena, &band->marks, mark);
}

static struct band *band_named(const struct label *label, struct hashmap *by_name, struct bands *bands,
                               struct arena *arena)
{
    struct slice name =
        slice_of_string(arena_printf(arena, "%zu %s%s", strlen(label->table), label->table, label->index));
    struct band *band = hashmap_get(by_name, name);
    if (band == NULL) {
        band = ARENA_NEW(arena, struct band);
        *band = (struct band){label->table, label->index};
        hashmap_put(by_name, name, band);
        VEC_PUSH(arena, bands, band);
    }
    return band;
}

static struct bands gather(const struct history *history, const struct labels *labels, struct band *rest,
                           struct arena *arena)
{
    struct bands bands = {0};
    struct hashmap by_name = {0};
    const struct label *last_label = NULL;
    struct band *band = rest;
    for (size_t m = 0; m < history_len(history); m++) {
        const struct write_samples *points = &history_at(history, m)->points;
        for (size_t p = 0; p < points->len; p++) {
            const struct label *label = labels_find(labels, points->items[p].key);
            if (label != last_label)
                band = label != NULL ? band_named(label, &by_name, &bands, arena) : rest;
            last_label = label;
            add_mark(band, (struct mark){&points->items[p], m}, arena);
        }
    }
    hashmap_fini(&by_name);
    return bands;
}

static int compare_weights(const void *left, const void *right)
{
    const struct band *a = *(struct band *const *)left, *b = *(struct band *const *)right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

static int compare_names(const void *left, const void *right)
{
    const struct band *a = *(struct band *const *)left, *b = *(struct band *const *)right;
    int order = strcmp(a->table, b->table);
    return order != 0 ? order : strcmp(a->index, b->index);
}

/* The first keys of all strips but the first. Returns their number. */
static size_t choose_bounds(const struct band *band, size_t strip_count, struct slice *bounds, struct arena *arena)
{
    size_t len = MIN(band->marks.len, SORTED_KEYS), count = 0;
    struct write_sample *sorted = ARENA_ARRAY(arena, struct write_sample, len);
    for (size_t i = 0; i < len; i++)
        sorted[i] = *band->marks.items[i * band->marks.len / len].point;
    qsort(sorted, len, sizeof(*sorted), write_sample_compare);
    for (size_t strip = 1; strip < strip_count; strip++) {
        struct slice key = sorted[strip * len / strip_count].key;
        if (!slice_equal(key, count > 0 ? bounds[count - 1] : sorted[0].key))
            bounds[count++] = key;
    }
    return count;
}

static size_t strip_of(struct slice key, const struct slice *bounds, size_t count)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (slice_compare(key, bounds[middle]) >= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Dashboard__Band *describe(const struct band *band, const struct history *history, size_t strip_count,
                                 struct arena *arena)
{
    struct slice bounds[STRIPS_MAX];
    size_t bound_count = choose_bounds(band, strip_count, bounds, arena), width = history_len(history);
    Dashboard__Band *shown = ARENA_NEW(arena, Dashboard__Band);
    dashboard__band__init(shown);
    shown->table = (char *)band->table;
    shown->index = (char *)band->index;
    shown->n_store_ids = bound_count + 1;
    shown->store_ids = ARENA_ARRAY(arena, uint64_t, shown->n_store_ids);
    shown->n_cells = shown->n_store_ids * width;
    shown->cells = ARENA_ARRAY(arena, uint64_t, shown->n_cells);
    for (size_t i = 0; i < band->marks.len; i++) {
        const struct mark *mark = &band->marks.items[i];
        size_t strip = strip_of(mark->point->key, bounds, bound_count);
        shown->cells[strip * width + mark->moment] += mark->point->weight;
        shown->store_ids[strip] = mark->point->store_id;
    }
    for (size_t i = 0; i < shown->n_cells; i++)
        shown->cells[i] = (shown->cells[i] * 1000 + history->step_ms - 1) / history->step_ms;
    return shown;
}

void heat_describe(const struct history *history, const struct labels *labels, Dashboard__Overview *overview,
                   struct arena *arena)
{
    struct band rest = {"", ""};
    struct bands bands = gather(history, labels, &rest, arena);
    if (bands.len > NAMED_BANDS_MAX)
        qsort((void *)bands.items, bands.len, sizeof(void *), compare_weights);
    for (; bands.len > NAMED_BANDS_MAX; bands.len--) {
        const struct band *light = bands.items[bands.len - 1];
        for (size_t i = 0; i < light->marks.len; i++)
            add_mark(&rest, light->marks.items[i], arena);
    }
    if (bands.len > 1)
        qsort((void *)bands.items, bands.len, sizeof(void *), compare_names);
    if (rest.marks.len > 0)
        VEC_PUSH(arena, &bands, &rest);

    overview->n_bands = bands.len;
    overview->bands = ARENA_ARRAY(arena, Dashboard__Band *, bands.len);
    for (size_t i = 0; i < bands.len; i++)
        overview->bands[i] = describe(bands.items[i], history, MIN(STRIPS_IN_ALL / bands.len, STRIPS_MAX), arena);
}
