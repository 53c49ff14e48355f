/* Chooses how to read one table: which index, which ranges of it, and in which direction. */
#include "sqlnode/plan/optimizer.h"
#include "sqlnode/plan/statistics.h"
#include "sqlnode/table/keys.h"

/* What FORCE INDEX adds to the cost of reading a whole table. */
#define COST_DISOBEDIENCE 1e15
#define COST_KEY_PART 0.001
/* So few ranges are worth making whatever the statistics say. */
#define FEW_RANGES 32

struct table_facts {
    struct planner *planner;
    const struct plan *plan;
    const struct source *source;
    struct exprs conditions;
    size_t own_count;              /* the conditions after these are the equalities of an index join */
    const struct key_test **tests; /* for each condition; may be NULL */
    double table_rows;
    double result_rows;
};

struct path {
    const struct index *index;
    size_t pinned_parts;
    size_t narrowed_parts;
    bool is_single_point;
    bool is_covering;
    bool is_ordered;
    bool is_reversed;
    double scanned_rows;
    double range_count; /* as far as lists make them */
    double cost;
};

static struct table_facts gather_facts(struct planner *planner, const struct plan *plan, const struct exprs *equalities)
{
    struct table_facts facts = {planner, plan, plan->source, plan->conditions, plan->conditions.len};
    if (equalities != NULL) {
        facts.conditions = (struct exprs){0};
        exprs_append(planner->arena, &facts.conditions, &plan->conditions);
        exprs_append(planner->arena, &facts.conditions, equalities);
    }
    facts.tests = ARENA_ARRAY(planner->arena, const struct key_test *, facts.conditions.len);
    facts.table_rows = estimate_table_rows(plan->source);
    struct key_tests tests = {0};
    double share = 1;
    for (size_t i = 0; i < facts.conditions.len; i++) {
        facts.tests[i] = key_test_of(planner, plan->source, facts.conditions.items[i]);
        if (facts.tests[i] != NULL)
            VEC_PUSH(planner->arena, &tests, facts.tests[i]);
        else
            share *= estimate_condition(planner, facts.conditions.items[i]);
    }
    facts.result_rows = facts.table_rows * share * estimate_tests(planner, plan->source, &tests, NULL);
    return facts;
}

static bool any_test(const struct table_facts *facts, bool (*holds)(const struct key_test *, size_t), size_t column)
{
    for (size_t i = 0; i < facts->conditions.len; i++) {
        if (facts->tests[i] != NULL && holds(facts->tests[i], column))
            return true;
    }
    return false;
}

static bool is_equality_on(const struct key_test *test, size_t column)
{
    return test->column == column &&
           ((test->kind == TEST_COMPARE && test->op == OP_EQ) || (test->kind == TEST_IN && test->value_count == 1));
}

/* Whether all rows of the result have one value there. Several values of a column may equal one floating-point number.
 */
static bool is_fixed_column(const struct table_facts *facts, size_t column)
{
    const struct type *type = &facts->source->table->columns[column].type;
    for (size_t i = 0; i < facts->own_count; i++) {
        const struct key_test *test = facts->tests[i];
        if (test != NULL && test->kind == TEST_NULL && test->column == column)
            return true;
        if (test != NULL && is_equality_on(test, column) &&
            (type_class(&test->values[0]->type) != CLASS_REAL || (type->id != TYPE_BIGINT && type->id != TYPE_DECIMAL)))
            return true;
    }
    return false;
}

static bool has_unique_keys(const struct index *index)
{
    return index->is_unique || index->is_clustered;
}

/* Beside an equality, a list is better tested on the rows that are found than turned into ranges at every opening. */
static bool is_outdone(const struct table_facts *facts, const struct key_test *test, size_t column)
{
    return (test->value_count > 1 || test->kind == TEST_OR) && any_test(facts, is_equality_on, column);
}

static bool serves_range(const struct table_facts *facts, const struct path *path, const struct key_test *test)
{
    for (size_t i = 0; test != NULL && i < path->narrowed_parts; i++) {
        size_t column = path->index->parts[i].column;
        if (key_test_narrows(test, column) && !is_outdone(facts, test, column))
            return true;
    }
    return test != NULL && test->kind == TEST_GATE;
}

/* The leftmost-prefix rule. */
static void find_ranges(const struct table_facts *facts, struct path *path)
{
    const struct index *index = path->index;
    path->is_single_point = has_unique_keys(index);
    while (path->pinned_parts < index->part_count &&
           any_test(facts, key_test_pins, index->parts[path->pinned_parts].column))
        path->is_single_point &= any_test(facts, is_equality_on, index->parts[path->pinned_parts++].column);
    path->narrowed_parts = path->pinned_parts;
    if (path->pinned_parts < index->part_count) {
        path->is_single_point = false;
        path->narrowed_parts += any_test(facts, key_test_narrows, index->parts[path->pinned_parts].column);
    }
}

/* ---- Order ---- */

/* The demanded keys that still vary, as columns of the table. */
struct wanted_order {
    size_t columns[2 * INDEX_PARTS_MAX];
    bool is_descending[2 * INDEX_PARTS_MAX];
    size_t count;
    bool has_more; /* keys follow that no index has */
};

static size_t find_key(const struct wanted_order *order, size_t first, size_t column)
{
    while (first < order->count && order->columns[first] != column)
        first++;
    return first;
}

static struct wanted_order wanted_order(const struct table_facts *facts, const struct demand *demand)
{
    struct wanted_order order = {0};
    for (size_t i = 0; i < demand->order.len && !order.has_more; i++) {
        struct sort_key key = demand->order.items[i];
        size_t column = key.slot - facts->source->first_slot;
        order.has_more =
            slot_info(facts->planner, key.slot)->source != facts->source || order.count == ARRAY_LEN(order.columns);
        if (order.has_more || is_fixed_column(facts, column) || find_key(&order, 0, column) < order.count)
            continue;
        order.columns[order.count] = column;
        order.is_descending[order.count++] = key.is_descending;
    }
    return order;
}

/* A secondary index is in the order of its parts, and then of the handle's. Even a unique one's parts leave ties,
 * since a snapshot may have two rows under one key (exec/patch.h). */
static bool gives_order(const struct table_facts *facts, const struct demand *demand, struct wanted_order order,
                        struct path *path)
{
    const struct table *table = facts->source->table;
    const struct index *index = path->index;
    size_t matched = 0, part_count = index->part_count + (index->is_clustered ? 0 : table->handle->part_count);
    path->is_reversed = order.count > 0 && order.is_descending[0];
    for (size_t i = 0; i < part_count && (matched < order.count || order.has_more); i++) {
        const struct index_part *part =
            i < index->part_count ? &index->parts[i] : &table->handle->parts[i - index->part_count];
        size_t position = find_key(&order, 0, part->column);
        if (position >= matched && !is_fixed_column(facts, part->column)) {
            if (position == order.count || part->prefix_chars != 0)
                return false;
            if (demand->is_for_grouping) {
                order.columns[position] = order.columns[matched];
                order.columns[matched] = part->column;
            } else if (position != matched || order.is_descending[matched] != path->is_reversed) {
                return false;
            }
            matched++;
        }
        /* Row ids repeat across partitions. */
        if (i + 1 == part_count && (!table->has_row_id || table->partitioning.partition_count == 1))
            return true;
    }
    return matched == order.count && !order.has_more;
}

/* ---- Costs ---- */

static bool covers_slots(const struct table_facts *facts, const struct index *index, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN && expr_reads_source(expr, facts->source))
        return index_covers(facts->source->table, index, expr->slot - facts->source->first_slot);
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!covers_slots(facts, index, expr->arguments[i]))
            return false;
    }
    return true;
}

static bool covers_query(const struct table_facts *facts, const struct index *index)
{
    const struct table *table = facts->source->table;
    for (size_t i = 0; !index->is_clustered && i < table->column_count; i++) {
        if (facts->plan->wanted[i] && !index_covers(table, index, i))
            return false;
    }
    return index->is_clustered || !facts->source->is_locked;
}

/* Of indexes that are otherwise alike, the narrowest wins. */
static double entry_cost(const struct table *table, const struct index *index)
{
    double cost = COST_INDEX_ENTRY;
    for (size_t i = 0; i < index->part_count; i++)
        cost += type_is_string(&table->columns[index->parts[i].column].type) ? 4 * COST_KEY_PART : COST_KEY_PART;
    return cost;
}

static void estimate_path(const struct table_facts *facts, const struct demand *demand, struct path *path)
{
    const struct index *index = path->index;
    struct key_tests range_tests = {0}, entry_tests = {0};
    for (size_t i = 0; i < facts->conditions.len && !path->is_single_point; i++) {
        if (serves_range(facts, path, facts->tests[i]))
            VEC_PUSH(facts->planner->arena, &range_tests, facts->tests[i]);
        else if (facts->tests[i] != NULL && i < facts->own_count)
            VEC_PUSH(facts->planner->arena, &entry_tests, facts->tests[i]);
    }
    path->range_count = 1;
    for (size_t i = 0; i < range_tests.len; i++) {
        const struct key_test *test = range_tests.items[i];
        path->range_count *= (double)MAX(test->kind == TEST_OR ? test->children.len : test->value_count, 1);
    }
    path->scanned_rows = path->is_single_point
                             ? 1
                             : facts->table_rows * estimate_tests(facts->planner, facts->source, &range_tests, index);
    double scanned = MAX(path->scanned_rows, 1.0) + 1.0 / (double)(1 + path->narrowed_parts);
    double row_cost = index->is_clustered ? 1 : entry_cost(facts->source->table, index);
    if (!path->is_covering)
        row_cost += COST_ROW_FETCH * estimate_tests(facts->planner, facts->source, &entry_tests, index);
    double rows = MIN(facts->result_rows, path->scanned_rows);
    bool stops_early = (demand->order.len == 0 || path->is_ordered) && demand->rows < rows;
    path->cost =
        scanned * row_cost * (stops_early ? demand->rows / rows : 1) + COST_RANGE_SEEK * index_shard_count(index);
    if (!path->is_ordered)
        path->cost += disorder_cost(demand, rows);
}

static bool is_allowed(const struct table *table, const struct index *index, uint64_t allowed)
{
    bool is_named = index->name != NULL && index >= table->indexes && index < table->indexes + table->index_count;
    return !is_named || (allowed >> (index - table->indexes) & 1) != 0;
}

static bool uses_join_equality(const struct table_facts *facts, const struct path *path)
{
    for (size_t i = facts->own_count; i < facts->conditions.len; i++) {
        if (serves_range(facts, path, facts->tests[i]) && facts->tests[i]->kind != TEST_GATE)
            return true;
    }
    return false;
}

static double seeking_cost(const struct path *path)
{
    return COST_RANGE_SEEK * (path->range_count - 1);
}

/* Lists on several parts multiply. Where a shorter prefix holds fewer rows than that, it is scanned instead. */
static void drop_costly_parts(const struct table_facts *facts, const struct demand *demand, struct path *path)
{
    struct path shorter = *path;
    while (facts->source->statistics != NULL && shorter.range_count > FEW_RANGES && shorter.narrowed_parts > 1) {
        shorter.narrowed_parts--;
        shorter.pinned_parts = MIN(shorter.pinned_parts, shorter.narrowed_parts);
        if (facts->conditions.len > facts->own_count && !uses_join_equality(facts, &shorter))
            return;
        estimate_path(facts, demand, &shorter);
        if (shorter.cost + seeking_cost(&shorter) < path->cost + seeking_cost(path))
            *path = shorter;
    }
}

/* The result has no index if there is no path. */
static struct path best_path(const struct table_facts *facts, const struct demand *demand)
{
    const struct table *table = facts->source->table;
    const struct index_hints *hints = &facts->source->hints;
    bool is_lookup = facts->conditions.len > facts->own_count;
    struct wanted_order order = wanted_order(facts, demand);
    struct path best = {.cost = INFINITY};
    for (size_t i = 0; i <= table->index_count && !best.is_single_point; i++) {
        struct path path = {.index = i == 0 ? table->handle : &table->indexes[i - 1]};
        bool may_search = is_allowed(table, path.index, hints->for_search);
        bool may_order =
            is_allowed(table, path.index, demand->is_for_grouping ? hints->for_grouping : hints->for_order);
        if (i > 0 && (path.index->is_clustered || (!may_search && !may_order)))
            continue;
        if (may_search)
            find_ranges(facts, &path);
        if (is_lookup && !uses_join_equality(facts, &path))
            continue;
        path.is_ordered = demand->order.len > 0 && may_order && gives_order(facts, demand, order, &path);
        path.is_ordered |= path.is_single_point && path.index->is_clustered &&
                           is_fixed_column(facts, path.index->parts[0].column) && path.index->part_count == 1;
        path.is_reversed &= path.is_ordered;
        path.is_covering = covers_query(facts, path.index);
        bool has_use = path.narrowed_parts > 0 || path.is_ordered || (path.is_covering && may_search);
        if (i > 0 && !has_use)
            continue;
        estimate_path(facts, demand, &path);
        drop_costly_parts(facts, demand, &path);
        if (is_lookup)
            path.cost += seeking_cost(&path);
        if (i == 0 && hints->is_forced && (!has_use || path.index->name == NULL))
            path.cost += COST_DISOBEDIENCE;
        if (path.cost < best.cost || path.is_single_point)
            best = path;
    }
    if (best.cost >= COST_DISOBEDIENCE && best.index != NULL)
        best.cost -= COST_DISOBEDIENCE;
    return best;
}

/* ---- The node ---- */

static bool tests_only_parts(const struct key_test *test, const struct index *index)
{
    for (size_t i = 0; i < test->children.len; i++) {
        if (!tests_only_parts(test->children.items[i], index))
            return false;
    }
    bool is_part = test->children.len > 0 || test->kind == TEST_GATE;
    for (size_t i = 0; i < index->part_count; i++)
        is_part |= index->parts[i].column == test->column;
    return is_part;
}

static bool prunes_partitions(const struct partitioning *partitioning, const struct key_test *test)
{
    for (size_t i = 0; test != NULL && partitioning->partition_count > 1 && i < partitioning->column_count; i++) {
        if (key_test_narrows(test, partitioning->columns[i]))
            return true;
    }
    return false;
}

static struct plan *make_reader(const struct table_facts *facts, const struct path *path)
{
    struct arena *arena = facts->planner->arena;
    struct access *access = ARENA_NEW(arena, struct access);
    access->index = path->index;
    access->fetches_rows = !path->is_covering;
    access->is_point = has_unique_keys(path->index) && path->pinned_parts == path->index->part_count;
    access->is_single_point = path->is_single_point;
    access->is_ordered = path->is_ordered;
    access->is_reversed = path->is_reversed;
    access->scanned_rows = path->scanned_rows;
    for (size_t i = 0; i < facts->conditions.len; i++) {
        const struct expr *condition = facts->conditions.items[i];
        const struct key_test *test = facts->tests[i];
        bool is_in_range = serves_range(facts, path, test);
        if (is_in_range)
            VEC_PUSH(arena, &access->range_tests, test);
        if (prunes_partitions(&facts->source->table->partitioning, test))
            VEC_PUSH(arena, &access->partition_tests, test);
        if (i >= facts->own_count)
            continue;
        if (is_in_range && !test->is_partial && tests_only_parts(test, path->index))
            VEC_PUSH(arena, &access->range_conditions, condition);
        else if (access->fetches_rows && (condition->uses & (USES_VOLATILE | USES_CALLBACK)) == 0 &&
                 covers_slots(facts, path->index, condition))
            VEC_PUSH(arena, &access->entry_conditions, condition);
        else
            VEC_PUSH(arena, &access->row_conditions, condition);
    }
    struct plan *reader = plan_copy(facts->planner, facts->plan);
    reader->access = access;
    reader->estimated_rows = MIN(facts->result_rows, path->scanned_rows);
    reader->cost = path->cost;
    return reader;
}

struct choice choose_access(struct planner *planner, const struct plan *table, const struct demand *demand)
{
    struct table_facts facts = gather_facts(planner, table, NULL);
    struct path path = best_path(&facts, demand);
    if (!path.is_single_point)
        statistics_refresh(planner->context, table->source->table);
    struct plan *reader = make_reader(&facts, &path);
    if (access_reads_outer_row(reader->access))
        reader->cost += seeking_cost(&path);
    if (path.scanned_rows >= 2 * SCAN_PART_ROWS_MIN)
        reader->access->cuts = estimate_cuts(planner, table->source, path.index);
    reader->estimated_rows = MAX(reader->estimated_rows, 1.0);
    reader->cost +=
        COST_ROUND_TRIP - (path.is_ordered ? 0 : disorder_cost(demand, MIN(facts.result_rows, path.scanned_rows)));
    return (struct choice){reader, path.is_ordered};
}

struct plan *choose_lookup(struct planner *planner, const struct plan *table, const struct exprs *equalities)
{
    struct table_facts facts = gather_facts(planner, table, equalities);
    struct path path = best_path(&facts, &DEMAND_ALL);
    return path.index != NULL ? make_reader(&facts, &path) : NULL;
}
