#include "sqlnode/table/partition.h"

#include "common/base/crc32.h"
#include "common/base/mem.h"

/* Up to this many integers, or one for each partition, are located one by one where order tells nothing. */
#define ENUMERATED_VALUES_MIN 64

struct layout {
    struct context *context;
    const struct table *table;
    const struct partitioning *partitioning;
    const struct expr *expression;
};

static struct layout layout_of(struct context *context, const struct bound_table *bound,
                               const struct partitioning *partitioning)
{
    bool is_next = partitioning == &bound->table->next_partitioning;
    return (struct layout){context, bound->table, partitioning,
                           is_next ? bound->next_partition_expression : bound->partition_expression};
}

static const struct type *column_type(const struct table *table, const struct partitioning *partitioning, size_t i)
{
    return &table->columns[partitioning->columns[i]].type;
}

static int compare_field(const struct table *table, const struct partitioning *partitioning, size_t i,
                         struct partition_value a, struct partition_value b)
{
    if (a.is_max || b.is_max)
        return a.is_max - b.is_max;
    return value_compare(a.value, b.value,
                         partitioning->expression != NULL ? NULL : column_type(table, partitioning, i)->collation);
}

int partition_compare(const struct table *table, const struct partitioning *partitioning,
                      const struct partition_value *a, const struct partition_value *b)
{
    for (size_t i = 0; i < partitioning->width; i++) {
        int order = compare_field(table, partitioning, i, a[i], b[i]);
        if (order != 0 || a[i].is_max)
            return order;
    }
    return 0;
}

/* ---- Locating ---- */

/* How a function of one date follows that date's order. */
enum date_step { STEP_NONE, STEP_SECOND, STEP_DAY, STEP_YEAR };

static enum date_step date_step_of(const struct layout *layout)
{
    static const struct {
        const char *name;
        enum date_step step;
    } rising[] = {
        {"YEAR", STEP_YEAR}, {"TO_DAYS", STEP_DAY}, {"TO_SECONDS", STEP_SECOND}, {"UNIX_TIMESTAMP", STEP_SECOND}};
    const struct expr *call = layout->expression;
    if (call == NULL || call->kind != EXPR_CALL || call->argument_count != 1 ||
        layout->partitioning->method == PARTITION_HASH)
        return STEP_NONE;
    const struct expr *argument = call->arguments[0];
    if (argument->op == OP_CAST)
        argument = argument->arguments[0];
    if (argument->kind != EXPR_COLUMN || type_class(&argument->type) != CLASS_DATETIME)
        return STEP_NONE;
    for (size_t i = 0; i < ARRAY_LEN(rising); i++) {
        if (strcmp(call->name, rising[i].name) == 0)
            return rising[i].step;
    }
    return STEP_NONE;
}

/* Placement must not depend on who asks, so this uses none of the session's settings, and raises no warning. */
static int evaluate(const struct layout *layout, const struct value *row, struct value *result, struct error *err)
{
    if (layout->expression->kind == EXPR_COLUMN) {
        *result = row[layout->expression->slot];
        return 0;
    }
    struct arena arena = {0};
    struct eval eval;
    eval_init(&eval, &arena);
    int outcome = expr_eval(&eval, layout->expression, row, result, err);
    eval_fini(&eval);
    arena_fini(&arena);
    return outcome;
}

static int make_tuple(const struct layout *layout, const struct value *row, struct partition_value *tuple,
                      struct error *err)
{
    for (size_t i = 0; i < layout->partitioning->width; i++)
        tuple[i] = (struct partition_value){row[layout->partitioning->columns[i]]};
    return layout->expression != NULL ? evaluate(layout, row, &tuple->value, err) : 0;
}

/* The position of the first partition whose bound is above the tuple, or their number. */
static size_t find_range(const struct layout *layout, const struct partition_value *tuple)
{
    size_t low = 0, high = layout->partitioning->partition_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct partition_value *bound = layout->partitioning->partitions[middle].values;
        if (partition_compare(layout->table, layout->partitioning, tuple, bound) < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static size_t find_list(const struct layout *layout, const struct partition_value *tuple)
{
    const struct partitioning *partitioning = layout->partitioning;
    size_t fallback = partitioning->partition_count;
    for (size_t i = 0; i < partitioning->partition_count; i++) {
        const struct partition *partition = &partitioning->partitions[i];
        for (size_t at = 0; at < partition->value_count; at += partitioning->width) {
            if (partition_compare(layout->table, partitioning, tuple, &partition->values[at]) == 0)
                return i;
        }
        if (partition->is_default)
            fallback = i;
    }
    return fallback;
}

static uint64_t magnitude(struct value value)
{
    if (value_is_null(value))
        return 0;
    return value.kind == VALUE_INT && value.i < 0 ? -value.u : value.u;
}

/* Values that compare equal must hash alike. */
static uint32_t hash_key(const struct layout *layout, const struct partition_value *tuple)
{
    struct buf bytes = {0};
    for (size_t i = 0; i < layout->partitioning->width; i++) {
        struct type type = *column_type(layout->table, layout->partitioning, i);
        struct value value = tuple[i].value;
        type.is_zerofill = false;
        if (value_is_null(value))
            buf_put_byte(&bytes, 0);
        else if (value.kind == VALUE_DOUBLE && value.d == 0)
            buf_put_byte(&bytes, '0');
        else if (value.kind != VALUE_STRING)
            value_format(value, &type, NULL, &bytes);
        else if (type.collation->weights != NULL)
            collation_sort_key(type.collation, value_slice(value), &bytes);
        else
            buf_put(&bytes, type.collation->pads_spaces ? text_without_trailing_spaces(value_slice(value))
                                                        : value_slice(value));
    }
    uint32_t hash = crc32_of(buf_slice(&bytes));
    buf_fini(&bytes);
    return hash;
}

/* A date such as 2024-00-00 has no day number, and would break the order that pruning relies on. */
static bool is_outside_calendar(const struct layout *layout, const struct value *row, struct value result)
{
    if (date_step_of(layout) == STEP_NONE)
        return false;
    struct value date = row[layout->partitioning->columns[0]];
    if (value_is_null(date) || date.i == 0)
        return false;
    struct datetime parts = value_datetime(date);
    return value_is_null(result) || parts.month == 0 || parts.day == 0;
}

static int locate(const struct layout *layout, const struct value *row, const struct partition **partition,
                  struct error *err)
{
    const struct partitioning *partitioning = layout->partitioning;
    *partition = partitioning->partitions;
    if (partitioning->method == PARTITION_NONE)
        return 0;
    struct partition_value tuple[INDEX_PARTS_MAX];
    if (make_tuple(layout, row, tuple, err) < 0)
        return -1;
    size_t position;
    if (is_outside_calendar(layout, row, tuple[0].value))
        position = partitioning->partition_count;
    else if (partitioning->method == PARTITION_RANGE)
        position = find_range(layout, tuple);
    else if (partitioning->method == PARTITION_LIST)
        position = find_list(layout, tuple);
    else if (partitioning->method == PARTITION_HASH)
        position = magnitude(tuple[0].value) % partitioning->partition_count;
    else
        position = hash_key(layout, tuple) % partitioning->partition_count;
    *partition = position < partitioning->partition_count ? &partitioning->partitions[position] : NULL;
    return 0;
}

int partition_locate(struct context *context, const struct bound_table *table, const struct value *row,
                     const struct partition **partition, struct error *err)
{
    struct layout layout = layout_of(context, table, &table->table->partitioning);
    return locate(&layout, row, partition, err);
}

int partition_locate_next(struct context *context, const struct bound_table *table, const struct value *row,
                          const struct partition **partition, struct error *err)
{
    struct layout layout = layout_of(context, table, &table->table->next_partitioning);
    return locate(&layout, row, partition, err);
}

int partition_refuse_row(struct context *context, const struct bound_table *table,
                         const struct partitioning *partitioning, const struct value *row, struct error *err)
{
    struct layout layout = layout_of(context, table, partitioning);
    struct value value = VALUE_OF_NULL;
    if (layout.expression != NULL && evaluate(&layout, row, &value, err) < 0)
        return -1;
    struct buf shown = {0};
    if (layout.expression == NULL)
        buf_put_string(&shown, "from column_list");
    else if (is_outside_calendar(&layout, row, value))
        value_format(row[partitioning->columns[0]], column_type(layout.table, partitioning, 0), NULL, &shown);
    else
        value_format_literal(value, &layout.expression->type, NULL, &shown);
    error_format(err, ERR_NO_PARTITION_FOR_VALUE, "Table has no partition for value %s", buf_string(&shown));
    buf_fini(&shown);
    return -1;
}

/* ---- Pruning. Whenever it cannot tell, it keeps the partition. ---- */

static bool is_point(const struct layout *layout, const struct value_interval *intervals, size_t i)
{
    return intervals[i].has_low && intervals[i].has_high &&
           value_compare(intervals[i].low, intervals[i].high,
                         column_type(layout->table, layout->partitioning, i)->collation) == 0;
}

static bool is_integer(struct value value)
{
    return value.kind == VALUE_INT || value.kind == VALUE_UINT;
}

/* Returns false if it could not tell. */
static bool keep_row(const struct layout *layout, const struct value *row, bool *is_needed)
{
    struct error ignored;
    const struct partition *partition;
    if (locate(layout, row, &partition, &ignored) < 0)
        return false;
    if (partition != NULL)
        is_needed[partition - layout->partitioning->partitions] = true;
    return true;
}

/* Locates each row that the intervals allow, where there are few. */
static bool keep_each_value(const struct layout *layout, const struct value_interval *intervals, struct value *row,
                            bool *is_needed)
{
    const struct partitioning *partitioning = layout->partitioning;
    for (size_t i = 0; i < partitioning->column_count; i++) {
        if (i > 0 && !is_point(layout, intervals, i))
            return false;
        row[partitioning->columns[i]] = intervals[i].low;
    }
    if (is_point(layout, intervals, 0))
        return keep_row(layout, row, is_needed);

    const struct value_interval *first = &intervals[0];
    if (!first->has_low || !first->has_high || !is_integer(first->low) || !is_integer(first->high) ||
        !type_is_integer(column_type(layout->table, partitioning, 0)) ||
        first->high.u - first->low.u > MAX(ENUMERATED_VALUES_MIN, partitioning->partition_count))
        return false;
    for (uint64_t step = first->excludes_low; step + first->excludes_high <= first->high.u - first->low.u; step++) {
        row[partitioning->columns[0]].u = first->low.u + step;
        if (!keep_row(layout, row, is_needed))
            return false;
    }
    return true;
}

static bool starts_step(struct value date, enum date_step step)
{
    struct datetime parts = value_datetime(date);
    return parts.microsecond == 0 && (step < STEP_DAY || datetime_time_micros(parts) == 0) &&
           (step < STEP_YEAR || (parts.month == 1 && parts.day == 1));
}

/* Returns false if the function gives the date no value that keeps order. */
static bool map_date(const struct layout *layout, struct value *row, struct value *date)
{
    struct error ignored;
    row[layout->partitioning->columns[0]] = *date;
    return !value_is_null(*date) && evaluate(layout, row, date, &ignored) == 0 && !value_is_null(*date) &&
           !is_outside_calendar(layout, row, *date);
}

/* The interval of the partition expression's values. */
static struct value_interval map_interval(const struct layout *layout, struct value_interval interval,
                                          struct value *row)
{
    if (layout->expression->kind == EXPR_COLUMN)
        return interval;
    enum date_step step = date_step_of(layout);
    if (step == STEP_NONE)
        return (struct value_interval){0};
    interval.excludes_low = false;
    interval.excludes_high = interval.has_high && interval.excludes_high && !value_is_null(interval.high) &&
                             starts_step(interval.high, step);
    interval.has_low = interval.has_low && map_date(layout, row, &interval.low);
    interval.has_high = interval.has_high && map_date(layout, row, &interval.high);
    return interval;
}

static void keep_ranges(const struct layout *layout, const struct value_interval *intervals, bool *is_needed)
{
    const struct partitioning *partitioning = layout->partitioning;
    struct partition_value low[INDEX_PARTS_MAX], high[INDEX_PARTS_MAX];
    bool is_bounded = true, excludes_high = false;
    for (size_t i = 0; i < partitioning->width; i++) {
        const struct value_interval *interval = &intervals[i];
        low[i] = (struct partition_value){is_bounded && interval->has_low ? interval->low : VALUE_OF_NULL};
        high[i] = (struct partition_value){interval->high, .is_max = !is_bounded || !interval->has_high};
        if (is_bounded && interval->has_low && interval->excludes_low && is_integer(interval->low) &&
            interval->low.u != INT64_MAX && (interval->low.kind == VALUE_INT || interval->low.u != UINT64_MAX))
            low[i].value.u++;
        excludes_high = !high[i].is_max && interval->excludes_high;
        is_bounded = is_bounded && layout->expression == NULL && is_point(layout, intervals, i);
    }
    for (size_t i = find_range(layout, low); i < partitioning->partition_count; i++) {
        is_needed[i] = true;
        int order = partition_compare(layout->table, partitioning, high, partitioning->partitions[i].values);
        if (order < 0 || (order == 0 && excludes_high))
            break;
    }
}

static bool intervals_hold(const struct layout *layout, const struct value_interval *intervals,
                           const struct partition_value *tuple)
{
    for (size_t i = 0; i < layout->partitioning->width; i++) {
        const struct value_interval *interval = &intervals[i];
        struct partition_value low = {interval->low}, high = {interval->high};
        if (interval->has_low &&
            compare_field(layout->table, layout->partitioning, i, tuple[i], low) < interval->excludes_low)
            return false;
        if (interval->has_high &&
            compare_field(layout->table, layout->partitioning, i, high, tuple[i]) < interval->excludes_high)
            return false;
    }
    return true;
}

static void keep_lists(const struct layout *layout, const struct value_interval *intervals, bool *is_needed)
{
    for (size_t i = 0; i < layout->partitioning->partition_count; i++) {
        const struct partition *partition = &layout->partitioning->partitions[i];
        is_needed[i] |= partition->is_default;
        for (size_t at = 0; at < partition->value_count && !is_needed[i]; at += layout->partitioning->width)
            is_needed[i] = intervals_hold(layout, intervals, &partition->values[at]);
    }
}

static void prune(const struct layout *layout, const struct value_interval *intervals, struct value *row,
                  bool *is_needed)
{
    const struct partitioning *partitioning = layout->partitioning;
    if (keep_each_value(layout, intervals, row, is_needed))
        return;
    struct value_interval mapped;
    if (layout->expression != NULL) {
        mapped = map_interval(layout, intervals[0], row);
        intervals = &mapped;
    }
    if (partitioning->method == PARTITION_RANGE)
        keep_ranges(layout, intervals, is_needed);
    else if (partitioning->method == PARTITION_LIST)
        keep_lists(layout, intervals, is_needed);
    else
        memset(is_needed, true, partitioning->partition_count);
}

void partition_prune(struct context *context, const struct bound_table *table, const struct value_interval *intervals,
                     bool *is_needed)
{
    struct layout layout = layout_of(context, table, &table->table->partitioning);
    if (layout.partitioning->method == PARTITION_NONE) {
        is_needed[0] = true;
        return;
    }
    struct value *row = MEM_ARRAY(struct value, layout.table->column_count);
    prune(&layout, intervals, row, is_needed);
    free(row);
}

int partition_select(const struct table *table, const char *const *names, size_t count, bool *is_selected,
                     struct error *err)
{
    if (table->partitioning.method == PARTITION_NONE)
        return error_set(err, ERR_PARTITION_CLAUSE_ON_PLAIN_TABLE, "PARTITION () clause on non partitioned table");
    for (size_t i = 0; i < count; i++) {
        const struct partition *partition = table_find_partition(table, names[i]);
        if (partition == NULL)
            return error_set(err, ERR_UNKNOWN_PARTITION, "Unknown partition '%s' in table '%s'", names[i], table->name);
        is_selected[partition - table->partitioning.partitions] = true;
    }
    return 0;
}
