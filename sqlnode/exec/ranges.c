/* A test becomes a list of boxes, any of which a row may lie in. A box has a set of intervals for each part of the
 * index. Its ranges are the combinations of the points of its leading parts, each with the intervals of the next.
 * Wherever that would be too much work, or a value has no place in the key, the result is widened and marked inexact.
 */
#include "sqlnode/exec/ranges.h"

#include <stdlib.h>

#include "common/codec/key.h"
#include "sqlnode/table/keys.h"

/* What multiplying may lead to. Lists that are merely long are not limited. */
#define BOX_PRODUCT_MAX 1024
#define RANGE_PRODUCT_MAX 65536

/* NULL leaves a part free. Each set is sorted, disjoint and not empty. */
typedef const struct intervals **box;

struct boxes VEC_OF(box);

struct range_builder {
    struct range_set *set;
    struct arena *arena;
    struct run *run;
    const struct source *source;
    const struct index *index;
    struct error *err;
    struct value values[INDEX_PARTS_MAX]; /* of the range being made */
};

/* ---- Intervals ---- */

static bool ends_before(struct slice high, struct slice key)
{
    return !key_before_end(key, high);
}

static int compare_highs(struct slice a, struct slice b)
{
    return a.len == 0 || b.len == 0 ? (a.len == 0) - (b.len == 0) : slice_compare(a, b);
}

static int compare_lows(const void *a, const void *b)
{
    return slice_compare(((const struct interval *)a)->low, ((const struct interval *)b)->low);
}

/* Neighbours that only touch stay apart, so that points remain points. */
static void normalize(struct intervals *set)
{
    if (set->len < 2)
        return;
    qsort(set->items, set->len, sizeof(*set->items), compare_lows);
    size_t count = 1;
    for (size_t i = 1; i < set->len; i++) {
        struct interval *last = &set->items[count - 1], next = set->items[i];
        if (ends_before(last->high, next.low)) {
            set->items[count++] = next;
            continue;
        }
        if (next.point == NULL || !slice_equal(next.low, last->low))
            last->point = NULL;
        if (compare_highs(next.high, last->high) > 0)
            last->high = next.high;
    }
    set->len = count;
}

static const struct intervals *intersect(struct arena *arena, const struct intervals *a, const struct intervals *b)
{
    const struct intervals *few = a->len <= b->len ? a : b, *many = few == a ? b : a;
    struct intervals *common = ARENA_NEW(arena, struct intervals);
    for (size_t i = 0; i < few->len; i++) {
        const struct interval *one = &few->items[i];
        size_t first = 0;
        for (size_t end = many->len; first < end;) {
            size_t middle = (first + end) / 2;
            if (ends_before(many->items[middle].high, one->low))
                first = middle + 1;
            else
                end = middle;
        }
        for (size_t j = first; j < many->len && key_before_end(many->items[j].low, one->high); j++) {
            const struct interval *other = &many->items[j];
            struct interval both = {slice_compare(one->low, other->low) > 0 ? one->low : other->low,
                                    compare_highs(one->high, other->high) < 0 ? one->high : other->high};
            /* The tail of a point's interval holds no key, so a point survives only with its start. */
            const struct interval *point = one->point != NULL ? one : other->point != NULL ? other : NULL;
            if (point == NULL || slice_equal(point->low, both.low))
                VEC_PUSH(arena, common, point != NULL ? *point : both);
        }
    }
    return common;
}

/* The keys that start with what the set's buffer holds. */
static struct interval interval_of_prefix(struct range_builder *builder)
{
    struct buf *key = &builder->set->key;
    struct interval interval = {.low = arena_copy(builder->arena, buf_slice(key))};
    key_advance_past_prefix(key);
    interval.high = arena_copy(builder->arena, buf_slice(key));
    return interval;
}

static struct interval interval_of_value(struct range_builder *builder, size_t part, struct value value)
{
    builder->set->key.len = 0;
    index_put_part(builder->source->table, builder->index, part, value, &builder->set->key);
    struct interval interval = interval_of_prefix(builder);
    struct value *point = arena_alloc(builder->arena, sizeof(*point));
    *point = value_copy(value, builder->arena);
    interval.point = point;
    return interval;
}

/* ---- Tests of one part ---- */

static const struct type *part_type(const struct range_builder *builder, size_t part)
{
    return &builder->source->table->columns[builder->index->parts[part].column].type;
}

static void add_interval(struct range_builder *builder, struct intervals *set, struct interval interval)
{
    if (key_before_end(interval.low, interval.high))
        VEC_PUSH(builder->arena, set, interval);
}

static void add_null(struct range_builder *builder, size_t part, struct intervals *set)
{
    if (part_type(builder, part)->is_nullable)
        add_interval(builder, set, interval_of_value(builder, part, VALUE_OF_NULL));
}

static struct interval all_but_null(struct range_builder *builder, size_t part)
{
    if (!part_type(builder, part)->is_nullable)
        return (struct interval){0};
    return (struct interval){.low = interval_of_value(builder, part, VALUE_OF_NULL).high};
}

static void add_anything(struct range_builder *builder, size_t part, struct intervals *set)
{
    builder->set->is_inexact = true;
    add_interval(builder, set, all_but_null(builder, part));
}

int evaluate_test_value(struct run *run, const struct source *source, const struct key_test *test, size_t index,
                        struct arena *arena, struct value *value, enum fit *fit, struct error *err)
{
    if (run_evaluate(run, test->values[index], arena, value, err) < 0)
        return -1;
    run->eval->arena = arena;
    *fit = value_is_null(*value)
               ? FIT_EXACT
               : eval_fit(run->eval, value, &test->values[index]->type, &source->table->columns[test->column].type);
    return 0;
}

static void add_bound(struct range_builder *builder, size_t part, enum expr_op op, struct value value, enum fit fit,
                      struct intervals *set)
{
    bool is_upper = op == OP_LT || op == OP_LE;
    bool is_inclusive = fit == FIT_EXACT ? op == OP_LE || op == OP_GE : (fit == FIT_ROUNDED_DOWN) == is_upper;
    is_inclusive |= builder->index->parts[part].prefix_chars != 0;
    struct interval at = interval_of_value(builder, part, value);
    if (is_upper)
        add_interval(builder, set, (struct interval){all_but_null(builder, part).low, is_inclusive ? at.high : at.low});
    else if (is_inclusive || at.high.len > 0)
        add_interval(builder, set, (struct interval){.low = is_inclusive ? at.low : at.high});
}

/* For a comparison, IN or NOT IN. `*has_null` tells whether a value was NULL. */
static int add_values(struct range_builder *builder, const struct key_test *test, size_t part, struct intervals *set,
                      bool *has_null)
{
    bool is_bound = test->kind == TEST_COMPARE && test->op != OP_EQ && test->op != OP_NULL_SAFE_EQ;
    for (size_t i = 0; i < test->value_count; i++) {
        struct value value;
        enum fit fit;
        if (evaluate_test_value(builder->run, builder->source, test, i, builder->arena, &value, &fit, builder->err) < 0)
            return -1;
        if (value_is_null(value))
            *has_null = true;
        else if (fit == FIT_UNKNOWN && test->kind == TEST_NOT_IN)
            builder->set->is_inexact = true;
        else if (fit == FIT_UNKNOWN)
            add_anything(builder, part, set);
        else if (is_bound)
            add_bound(builder, part, test->op, value, fit, set);
        else if (fit == FIT_EXACT)
            add_interval(builder, set, interval_of_value(builder, part, value));
    }
    normalize(set);
    return 0;
}

static void add_gaps(struct range_builder *builder, size_t part, const struct intervals *points, struct intervals *set)
{
    struct slice low = all_but_null(builder, part).low;
    for (size_t i = 0; i < points->len && builder->index->parts[part].prefix_chars == 0; i++) {
        add_interval(builder, set, (struct interval){low, points->items[i].low});
        if ((low = points->items[i].high).len == 0)
            return;
    }
    add_interval(builder, set, (struct interval){.low = low});
}

static int add_like(struct range_builder *builder, const struct key_test *test, size_t part, struct intervals *set)
{
    struct value pattern;
    if (run_evaluate(builder->run, test->values[0], builder->arena, &pattern, builder->err) < 0)
        return -1;
    if (value_is_null(pattern))
        return 0;
    const struct type *type = part_type(builder, part);
    builder->set->key.len = 0;
    key_put_string_prefix(&builder->set->key,
                          collation_like_prefix(type->collation, value_slice(pattern), test->escape, builder->arena),
                          (struct key_part){type, builder->index->parts[part].prefix_chars});
    add_interval(builder, set, interval_of_prefix(builder));
    return 0;
}

static int add_test(struct range_builder *builder, const struct key_test *test, size_t part, struct intervals *set)
{
    builder->set->is_inexact |= builder->index->parts[part].prefix_chars != 0;
    struct intervals excluded = {0};
    bool has_null = false;
    switch (test->kind) {
    case TEST_NULL:
        add_null(builder, part, set);
        return 0;
    case TEST_LIKE:
        return add_like(builder, test, part, set);
    case TEST_NOT_NULL:
    case TEST_NOT_IN:
        if (add_values(builder, test, part, &excluded, &has_null) < 0)
            return -1;
        if (!has_null)
            add_gaps(builder, part, &excluded, set);
        return 0;
    default:
        if (add_values(builder, test, part, set, &has_null) < 0)
            return -1;
        if (has_null && test->op == OP_NULL_SAFE_EQ)
            add_null(builder, part, set);
        return 0;
    }
}

/* ---- Boxes ---- */

static box add_box(struct range_builder *builder, struct boxes *boxes)
{
    box free_box = ARENA_ARRAY(builder->arena, const struct intervals *, builder->index->part_count);
    VEC_PUSH(builder->arena, boxes, free_box);
    return free_box;
}

static void add_common_box(struct range_builder *builder, box a, box b, struct boxes *boxes)
{
    box common = add_box(builder, boxes);
    for (size_t part = 0; part < builder->index->part_count; part++) {
        common[part] = a[part] == NULL   ? b[part]
                       : b[part] == NULL ? a[part]
                                         : intersect(builder->arena, a[part], b[part]);
        if (common[part] != NULL && common[part]->len == 0) {
            boxes->len--;
            return;
        }
    }
}

static int boxes_of_test(struct range_builder *builder, const struct key_test *test, struct boxes *boxes);

/* By halves, so that a long chain of <> is not copied once for each. */
static int boxes_of_all(struct range_builder *builder, const struct key_tests *tests, struct boxes *boxes)
{
    if (tests->len == 0) {
        add_box(builder, boxes);
        return 0;
    }
    if (tests->len == 1)
        return boxes_of_test(builder, tests->items[0], boxes);
    size_t half = tests->len / 2;
    struct boxes first = {0}, second = {0};
    if (boxes_of_all(builder, &(struct key_tests){tests->items, half}, &first) < 0 ||
        (first.len > 0 &&
         boxes_of_all(builder, &(struct key_tests){tests->items + half, tests->len - half}, &second) < 0))
        return -1;
    if (first.len > 1 && second.len > 1 && first.len * second.len > BOX_PRODUCT_MAX) {
        builder->set->is_inexact = true;
        *boxes = first;
        return 0;
    }
    for (size_t i = 0; i < first.len * second.len; i++)
        add_common_box(builder, first.items[i / second.len], second.items[i % second.len], boxes);
    return 0;
}

/* Boxes that bound the same single part become one. */
static int boxes_of_any(struct range_builder *builder, const struct key_tests *tests, struct boxes *boxes)
{
    size_t part_count = builder->index->part_count;
    struct intervals *unions = ARENA_ARRAY(builder->arena, struct intervals, part_count);
    for (size_t i = 0; i < tests->len; i++) {
        struct boxes arm = {0};
        if (boxes_of_test(builder, tests->items[i], &arm) < 0)
            return -1;
        for (size_t j = 0; j < arm.len; j++) {
            size_t bounded_count = 0, bounded = 0;
            for (size_t part = 0; part < part_count; part++) {
                bounded_count += arm.items[j][part] != NULL;
                bounded = arm.items[j][part] != NULL ? part : bounded;
            }
            if (bounded_count != 1)
                VEC_PUSH(builder->arena, boxes, arm.items[j]);
            for (size_t k = 0; bounded_count == 1 && k < arm.items[j][bounded]->len; k++)
                VEC_PUSH(builder->arena, &unions[bounded], arm.items[j][bounded]->items[k]);
        }
    }
    for (size_t part = 0; part < part_count; part++) {
        normalize(&unions[part]);
        if (unions[part].len > 0)
            add_box(builder, boxes)[part] = &unions[part];
    }
    return 0;
}

/* `boxes` starts empty. */
static int boxes_of_test(struct range_builder *builder, const struct key_test *test, struct boxes *boxes)
{
    if (test->kind == TEST_AND || test->kind == TEST_OR)
        return (test->kind == TEST_AND ? boxes_of_all : boxes_of_any)(builder, &test->children, boxes);
    if (test->kind == TEST_GATE) {
        bool is_open;
        builder->run->eval->arena = builder->arena;
        if (expr_test(builder->run->eval, test->values[0], builder->run->slots, &is_open, builder->err) < 0)
            return -1;
        if (is_open)
            add_box(builder, boxes);
        return 0;
    }
    size_t part = 0;
    while (part < builder->index->part_count && builder->index->parts[part].column != test->column)
        part++;
    if (part == builder->index->part_count) {
        builder->set->is_inexact = true;
        add_box(builder, boxes);
        return 0;
    }
    struct intervals *set = ARENA_NEW(builder->arena, struct intervals);
    if (add_test(builder, test, part, set) < 0)
        return -1;
    if (set->len > 0)
        add_box(builder, boxes)[part] = set;
    return 0;
}

/* ---- Ranges ---- */

static struct slice concatenate(struct arena *arena, struct slice a, struct slice b)
{
    if (a.len == 0 || b.len == 0)
        return a.len == 0 ? b : a;
    uint8_t *bytes = arena_alloc(arena, a.len + b.len);
    memcpy(bytes, a.data, a.len);
    memcpy(bytes + a.len, b.data, b.len);
    return slice_of(bytes, a.len + b.len);
}

/* How many leading parts of the box can narrow the keys. */
static size_t usable_parts(struct range_builder *builder, box bounds, size_t box_count)
{
    size_t count = 0;
    for (size_t product = box_count; count < builder->index->part_count && bounds[count] != NULL; count++) {
        size_t factor = bounds[count]->len;
        if (count > 0 && product > 1 && factor > 1 && product * factor > RANGE_PRODUCT_MAX)
            break;
        product *= factor;
    }
    return count;
}

/* `within` is what the parts before this one have fixed. */
static void add_ranges(struct range_builder *builder, box bounds, size_t part, size_t usable, struct interval within)
{
    const struct index *index = builder->index;
    if (part == usable) {
        for (size_t i = part; i < index->part_count; i++)
            builder->set->is_inexact |= bounds[i] != NULL;
        if (within.point != NULL && part == index->part_count && (index->is_unique || index->is_clustered) &&
            !values_have_null(builder->values, part))
            within.point = part == 1 ? within.point
                                     : memcpy(arena_alloc(builder->arena, part * sizeof(struct value)), builder->values,
                                              part * sizeof(struct value));
        else
            within.point = NULL;
        VEC_PUSH(builder->arena, &builder->set->ranges, within);
        return;
    }
    for (size_t i = 0; i < bounds[part]->len; i++) {
        const struct interval *own = &bounds[part]->items[i];
        struct interval range = {concatenate(builder->arena, within.low, own->low),
                                 own->high.len > 0 ? concatenate(builder->arena, within.low, own->high) : within.high,
                                 own->point};
        if (own->point != NULL)
            builder->values[part] = *own->point;
        add_ranges(builder, bounds, part + 1, own->point != NULL ? usable : part + 1, range);
    }
}

int range_set_add(struct range_set *set, struct run *run, const struct plan *table, struct error *err)
{
    const struct access *access = table->access;
    struct range_builder builder = {set, &set->arena, run, table->source, access->index, err};
    struct boxes boxes = {0};
    if (boxes_of_all(&builder, &access->range_tests, &boxes) < 0)
        return -1;
    for (size_t i = 0; i < boxes.len; i++)
        add_ranges(&builder, boxes.items[i], 0, usable_parts(&builder, boxes.items[i], boxes.len),
                   (struct interval){0});
    if (access->partition_tests.len == 0)
        return 0;
    if (set->partitions == NULL)
        set->partitions = ARENA_ARRAY(&set->arena, bool, table->source->table->partitioning.partition_count);
    return prune_partitions(run, table, &set->arena, set->partitions, err);
}

void range_set_finish(struct range_set *set)
{
    normalize(&set->ranges);
}

void range_set_clear(struct range_set *set)
{
    arena_reset(&set->arena);
    *set = (struct range_set){set->arena, set->key};
}

void range_set_fini(struct range_set *set)
{
    arena_fini(&set->arena);
    buf_fini(&set->key);
}
