#include "sqlnode/exec/explain.h"

#include <inttypes.h>

#include "sqlnode/exec/remote.h"
#include "sqlnode/plan/tree.h"
#include "sqlnode/table/keys.h"

#define TASK_ROOT "root"
#define TASK_STORE "cop[tikv]"
/* A description stops growing here, since a list may hold any number of values. */
#define INFO_BYTES_MAX 1024

/* One line, and those under it. */
struct line {
    const char *name;
    const char *role; /* as in "(Build)", or NULL */
    const char *task;
    const char *object;
    const char *info;
    double estimated_rows;
    const struct plan *counted; /* whose operator's counts it shows, or NULL */
    VEC(struct line *) children;
};

struct explainer {
    struct run *run;
    const struct explanation *explanation;
    struct arena *arena;
    struct buf text;
    struct hashmap operators; /* by plan */
    bool *is_subquery_shown;
    bool *is_shared_shown;
    struct line *parent; /* of the subqueries that `visitor` finds */
    struct use_visitor visitor;
    size_t line_count;
    struct error *err;
};

int explanation_init(struct explanation *explanation, const struct ast_explain *ast, struct arena *arena,
                     struct error *err)
{
    static const struct {
        const char *name;
        enum explain_format format;
    } formats[] = {
        {"row", EXPLAIN_ROWS}, {"traditional", EXPLAIN_ROWS}, {"brief", EXPLAIN_BRIEF}, {"tree", EXPLAIN_TREE}};
    static const char *const plain[] = {"id", "estRows", "task", "access object", "operator info", NULL};
    static const char *const analyzed[] = {
        "id", "estRows", "actRows", "task", "access object", "execution info", "operator info", NULL};
    static const char *const tree[] = {"EXPLAIN", NULL};
    size_t i = 0;
    while (ast->format != NULL && i < ARRAY_LEN(formats) && !name_equal(formats[i].name, ast->format))
        i++;
    if (i == ARRAY_LEN(formats) && name_equal(ast->format, "json"))
        return error_set(err, ERR_NOT_SUPPORTED_YET, "This version of Shoal doesn't yet support 'EXPLAIN FORMAT=JSON'");
    if (i == ARRAY_LEN(formats))
        return error_set(err, ERR_UNKNOWN_EXPLAIN_FORMAT, "Unknown EXPLAIN format name: '%s'", ast->format);
    struct result_column *columns = ARENA_ARRAY(arena, struct result_column, ARRAY_LEN(analyzed));
    *explanation = (struct explanation){formats[i].format, ast->is_analyze, columns};
    for (const char *const *name = formats[i].format == EXPLAIN_TREE ? tree
                                   : ast->is_analyze                 ? analyzed
                                                                     : plain;
         *name != NULL; name++)
        columns[explanation->column_count++] =
            (struct result_column){*name, type_varchar(4 * INFO_BYTES_MAX, COLLATION_DEFAULT)};
    return 0;
}

/* ---- Descriptions, which are built up in `text` ---- */

static const char *take_text(struct explainer *explainer)
{
    struct slice text = buf_slice(&explainer->text);
    struct slice shown = charset_prefix(&charsets[CHARSET_UTF8MB4], text, INFO_BYTES_MAX);
    explainer->text.len = 0;
    return arena_printf(explainer->arena, "%.*s%s", SLICE_PRINTF(shown), shown.len < text.len ? "..." : "");
}

/* Starts the next part of a description. */
static struct buf *part(struct explainer *explainer, const char *label)
{
    buf_printf(&explainer->text, "%s%s", explainer->text.len > 0 ? ", " : "", label);
    return &explainer->text;
}

static void put_exprs(struct explainer *explainer, const char *label, const struct exprs *exprs)
{
    for (size_t i = 0; i < exprs->len; i++)
        expr_format(exprs->items[i], part(explainer, i == 0 ? label : ""));
}

static void put_keys(struct explainer *explainer, const char *label, const struct sort_keys *keys, size_t first,
                     size_t end)
{
    for (size_t i = first; i < end; i++) {
        const char *name = explainer->run->plan->slots.items[keys->items[i].slot].name;
        struct buf *text = part(explainer, i == first ? label : "");
        name != NULL ? buf_put_string(text, name) : buf_printf(text, "Column#%" PRIu32, keys->items[i].slot);
        buf_put_string(text, keys->items[i].is_descending ? ":desc" : "");
    }
}

static void put_limit(struct explainer *explainer, const struct limit *limit)
{
    struct buf *text = part(explainer, "offset:");
    limit->offset != NULL ? expr_format(limit->offset, text) : buf_put_byte(text, '0');
    expr_format(limit->count, part(explainer, "count:"));
}

static struct line *new_line(struct explainer *explainer, const char *name, const struct plan *plan)
{
    struct line *line = ARENA_NEW(explainer->arena, struct line);
    *line = (struct line){name, NULL, TASK_ROOT, "", take_text(explainer), plan->estimated_rows, plan};
    return line;
}

static void add_child(struct explainer *explainer, struct line *parent, struct line *child, const char *role)
{
    child->role = role;
    VEC_PUSH(explainer->arena, &parent->children, child);
}

/* ---- Tables ---- */

static void put_index(struct explainer *explainer, const struct table *table, const struct index *index)
{
    if (index->is_clustered && table_has_integer_handle(table))
        return;
    struct buf *text = part(explainer, index->is_clustered ? "clustered index:" : "index:");
    buf_printf(text, "%s(", index->name);
    for (size_t i = 0; i < index->part_count; i++)
        buf_printf(text, "%s%s", i > 0 ? ", " : "", table->columns[index->parts[i].column].name);
    buf_put_byte(text, ')');
}

static bool is_known_now(const struct key_test *test)
{
    bool is_known = true;
    for (size_t i = 0; i < test->children.len; i++)
        is_known &= is_known_now(test->children.items[i]);
    for (size_t i = 0; i < test->value_count; i++)
        is_known &= expr_is_fixed(test->values[i]);
    return is_known;
}

static void put_partitions(struct explainer *explainer, const struct plan *plan)
{
    const struct partitioning *partitioning = &plan->source->table->partitioning;
    const struct key_tests *tests = &plan->access->partition_tests;
    size_t count = partitioning->partition_count, needed_count = 0;
    bool *is_needed = ARENA_ARRAY(explainer->arena, bool, count);
    struct error ignored;
    if (partitioning->method == PARTITION_NONE)
        return;
    if (tests->len == 0 || !is_known_now(&(struct key_test){.children = *tests}) ||
        prune_partitions(explainer->run, plan, explainer->arena, is_needed, &ignored) < 0)
        memset(is_needed, true, count);
    for (size_t i = 0; i < count; i++) {
        is_needed[i] &= plan->source->selected_partitions == NULL || plan->source->selected_partitions[i];
        needed_count += is_needed[i];
    }
    struct buf *text = part(explainer, needed_count == count ? "partition:all"
                                       : needed_count == 0   ? "partition:dual"
                                                             : "partition:");
    for (size_t i = 0, shown = 0; needed_count < count && i < count; i++) {
        if (is_needed[i])
            buf_printf(text, "%s%s", shown++ > 0 ? "," : "", partitioning->partitions[i].name);
    }
}

static struct line *under_selection(struct explainer *explainer, struct line *line, const struct exprs *conditions,
                                    const struct plan *plan)
{
    if (conditions->len == 0)
        return line;
    put_exprs(explainer, "", conditions);
    struct line *selection = new_line(explainer, "Selection", plan);
    line->counted = NULL;
    line->estimated_rows = plan->access->scanned_rows;
    add_child(explainer, selection, line, NULL);
    return selection;
}

static struct line *scan_line(struct explainer *explainer, const char *name, const struct plan *plan,
                              const struct index *index)
{
    struct line *line = new_line(explainer, name, plan);
    buf_put_string(part(explainer, "table:"), plan->source->alias);
    if (index != NULL)
        put_index(explainer, plan->source->table, index);
    line->object = take_text(explainer);
    line->task = TASK_STORE;
    line->counted = NULL;
    line->estimated_rows = plan->access->scanned_rows;
    return line;
}

static struct line *describe_point(struct explainer *explainer, const struct plan *plan)
{
    const struct access *access = plan->access;
    put_exprs(explainer, "keys:", &access->range_conditions);
    if (access->locks_points)
        part(explainer, "lock");
    struct line *line = new_line(explainer, access->is_single_point ? "Point_Get" : "Batch_Point_Get", plan);
    buf_put_string(part(explainer, "table:"), plan->source->alias);
    put_partitions(explainer, plan);
    put_index(explainer, plan->source->table, access->index);
    line->object = take_text(explainer);
    line = under_selection(explainer, line, &access->entry_conditions, plan);
    return under_selection(explainer, line, &access->row_conditions, plan);
}

static const char *name_and_describe(struct explainer *explainer, const struct plan *plan);

/* Puts the nodes from `plan` down to the reader, as far as its fragment does their work, above `below`. */
static struct line *over_pushed_nodes(struct explainer *explainer, const struct plan *plan, struct line *below)
{
    if (plan->kind == PLAN_TABLE)
        return below;
    below = over_pushed_nodes(explainer, plan_input(plan), below);
    if (plan->kind == PLAN_SORT && remote_fragment(explainer->run, plan->pushdown).kind != FRAGMENT_TOP)
        return below;
    const char *name = name_and_describe(explainer, plan);
    struct line *line = new_line(explainer, plan->kind == PLAN_AGGREGATE ? "HashAgg" : name, plan);
    line->task = TASK_STORE;
    line->counted = NULL;
    add_child(explainer, line, below, NULL);
    return line;
}

static struct line *describe_fragment(struct explainer *explainer, const struct plan *reader, struct line *scan)
{
    struct line *line = under_selection(explainer, scan, &reader->pushdown->pushed_conditions, reader);
    line->task = TASK_STORE;
    line->counted = NULL;
    return over_pushed_nodes(explainer, reader->pushdown->top, line);
}

static struct line *describe_scan(struct explainer *explainer, const struct plan *plan)
{
    const struct access *access = plan->access;
    bool has_ranges = false, is_clustered = access->index->is_clustered;
    for (size_t i = 0; i < access->range_tests.len; i++)
        has_ranges |= access->range_tests.items[i]->kind != TEST_GATE;
    put_exprs(explainer, "range:", &access->range_conditions);
    part(explainer, access->is_ordered ? "keep order:true" : "keep order:false");
    if (access->is_reversed)
        part(explainer, "desc");
    if (plan->pushdown != NULL && plan->pushdown->fragment.distinct_parts > 0)
        part(explainer, "skip repeats");
    if (plan->source->statistics == NULL)
        part(explainer, "stats:pseudo");
    const char *name = is_clustered ? (has_ranges ? "TableRangeScan" : "TableFullScan")
                                    : (has_ranges ? "IndexRangeScan" : "IndexFullScan");
    struct line *scan = scan_line(explainer, name, plan, is_clustered && !has_ranges ? NULL : access->index);
    enum remote_reach reach = remote_reach(explainer->run, plan);
    if (reach != REACH_NONE)
        scan = describe_fragment(explainer, plan, scan);
    if (reach != REACH_NONE && plan->pushdown->suits_long_scans_only)
        part(explainer, "first page:root");
    if (reach == REACH_UNWRITTEN_RANGES)
        part(explainer, "written ranges:root");

    struct line *reader = new_line(explainer,
                                   is_clustered           ? "TableReader"
                                   : access->fetches_rows ? "IndexLookUp"
                                                          : "IndexReader",
                                   plan);
    put_partitions(explainer, plan);
    reader->object = take_text(explainer);
    const struct exprs *unpushed = reach != REACH_NONE    ? &plan->pushdown->kept_conditions
                                   : access->fetches_rows ? &access->entry_conditions
                                                          : &access->row_conditions;
    if (!access->fetches_rows) {
        add_child(explainer, reader, scan, NULL);
        if (reach != REACH_NONE && plan->pushdown->top->kind == PLAN_AGGREGATE)
            reader->estimated_rows = scan->estimated_rows;
        return under_selection(explainer, reader, unpushed, plan);
    }
    struct line *entries = under_selection(explainer, scan, unpushed, plan);
    entries->counted = NULL;
    add_child(explainer, reader, entries, "(Build)");
    add_child(explainer, reader, scan_line(explainer, "TableRowIDScan", plan, NULL), "(Probe)");
    return under_selection(explainer, reader, &access->row_conditions, plan);
}

/* ---- Other nodes ---- */

static struct line *describe(struct explainer *explainer, const struct plan *plan);

static struct line *describe_join(struct explainer *explainer, const struct plan *plan)
{
    static const char *const kinds[] = {[JOIN_INNER] = "inner join",
                                        [JOIN_LEFT] = "left outer join",
                                        [JOIN_SEMI] = "semi join",
                                        [JOIN_ANTI] = "anti semi join"};
    static const char *const methods[] = {[JOIN_HASH] = "HashJoin", [JOIN_INDEX] = "IndexJoin", [JOIN_APPLY] = "Apply"};
    const struct join *join = plan->join;
    buf_put_string(part(explainer, join->method == JOIN_HASH && join->keys[0].len == 0 ? "CARTESIAN " : ""),
                   kinds[join->kind]);
    for (size_t i = 0; i < join->keys[0].len; i++) {
        expr_format(join->keys[0].items[i], part(explainer, i == 0 ? "equal:" : ""));
        buf_put_string(&explainer->text, " = ");
        expr_format(join->keys[1].items[i], &explainer->text);
    }
    put_exprs(explainer, "other cond:", &plan->conditions);
    struct line *line = new_line(explainer, methods[join->method], plan);
    size_t first = join->method == JOIN_HASH && !join->builds_left;
    add_child(explainer, line, describe(explainer, plan->inputs.items[first]), "(Build)");
    add_child(explainer, line, describe(explainer, plan->inputs.items[1 - first]), "(Probe)");
    return line;
}

static void put_slot_name(struct explainer *explainer, const char *label, uint32_t slot)
{
    buf_put_string(part(explainer, label), explainer->run->plan->slots.items[slot].name);
}

/* Leaves the node's description in `text`. */
static const char *name_and_describe(struct explainer *explainer, const struct plan *plan)
{
    switch (plan->kind) {
    case PLAN_VALUES:
        buf_printf(&explainer->text, "rows:%zu", plan->rows.len);
        return "TableDual";
    case PLAN_JSON_ROWS:
        expr_format(plan->document, &explainer->text);
        return "JSONTable";
    case PLAN_VIRTUAL:
        buf_put_string(part(explainer, "table:"), plan->source->alias);
        return "MemTableScan";
    case PLAN_SHARED:
        buf_put_string(part(explainer, "CTE:"), plan->shared->name);
        return "CTEFullScan";
    case PLAN_FILTER:
        put_exprs(explainer, "", &plan->conditions);
        return "Selection";
    case PLAN_COMPUTE:
        for (size_t i = 0; i < plan->definitions.len; i++) {
            expr_format(plan->definitions.items[i].expr, part(explainer, ""));
            buf_printf(&explainer->text, "->Column#%" PRIu32, plan->definitions.items[i].slot);
        }
        return "Projection";
    case PLAN_AGGREGATE:
        put_keys(explainer, plan->grouping.rollup_slot != NO_SLOT ? "rollup by:" : "group by:", &plan->keys, 0,
                 plan->keys.len);
        for (size_t i = 0; i < plan->grouping.calls.len; i++)
            put_slot_name(explainer, i == 0 ? "funcs:" : "", plan->grouping.calls.items[i].slot);
        return plan->grouping.is_streamed ? "StreamAgg" : "HashAgg";
    case PLAN_WINDOW:
        for (size_t i = 0; i < plan->window.calls.len; i++)
            put_slot_name(explainer, "", plan->window.calls.items[i].slot);
        return "Window";
    case PLAN_SORT:
        put_keys(explainer, "", &plan->keys, 0, plan->keys.len);
        if (plan->limit.count != NULL)
            put_limit(explainer, &plan->limit);
        return plan->limit.count != NULL ? "TopN" : "Sort";
    case PLAN_LIMIT:
        put_limit(explainer, &plan->limit);
        return "Limit";
    case PLAN_LOCK:
        part(explainer, "for update");
        return "SelectLock";
    case PLAN_APPEND:
        return plan->combination.merges_indexes ? "IndexMerge" : "Union";
    case PLAN_CACHE:
        put_exprs(explainer, "hash by:", &plan->join->keys[1]);
        return "Materialize";
    case PLAN_PREFETCH:
        put_exprs(explainer, "hash by:", &plan->prefetch->own_keys);
        return "Prefetch";
    default:
        break;
    }
    static const char *const names[] = {[PLAN_LAST_ROUND] = "CTETable",
                                        [PLAN_LOOKAHEAD] = "LookAhead",
                                        [PLAN_INTERSECT] = "Intersect",
                                        [PLAN_EXCEPT] = "Except",
                                        [PLAN_RECURSIVE] = "RecursiveUnion"};
    return names[plan->kind];
}

static void add_subqueries(struct use_visitor *visitor, const struct expr *expr)
{
    struct explainer *explainer = CONTAINER_OF(visitor, struct explainer, visitor);
    const struct subquery *subquery = expr_subquery(expr);
    struct line *parent = explainer->parent;
    if (subquery != NULL && !explainer->is_subquery_shown[subquery->id]) {
        explainer->is_subquery_shown[subquery->id] = true;
        add_child(explainer, parent, describe(explainer, subquery->plan),
                  subquery->is_correlated ? "(Correlated)" : "(Subquery)");
        explainer->parent = parent;
    }
    for (size_t i = 0; (expr->uses & USES_CALLBACK) != 0 && i < expr->argument_count; i++)
        add_subqueries(visitor, expr->arguments[i]);
}

static bool is_pushed(struct explainer *explainer, const struct plan *plan)
{
    if (plan->pushdown == NULL)
        return false;
    while (plan->kind != PLAN_TABLE)
        plan = plan_input(plan);
    return remote_reach(explainer->run, plan) != REACH_NONE;
}

static struct line *describe(struct explainer *explainer, const struct plan *plan)
{
    struct line *line;
    if (plan->kind == PLAN_TABLE) {
        line = plan->access->is_point ? describe_point(explainer, plan) : describe_scan(explainer, plan);
    } else if (plan->kind == PLAN_COMPUTE && is_pushed(explainer, plan)) {
        return describe(explainer, plan_input(plan));
    } else if (plan->kind == PLAN_JOIN) {
        line = describe_join(explainer, plan);
    } else {
        line = new_line(explainer, name_and_describe(explainer, plan), plan);
        for (size_t i = 0; i < plan->inputs.len; i++)
            add_child(explainer, line, describe(explainer, plan->inputs.items[i]), NULL);
    }
    if (plan->kind == PLAN_SHARED && !explainer->is_shared_shown[plan->shared->id]) {
        explainer->is_shared_shown[plan->shared->id] = true;
        add_child(explainer, line, describe(explainer, plan->shared->plan), NULL);
    }
    explainer->parent = line;
    plan_visit_uses(plan, &explainer->visitor);
    return line;
}

static struct line *describe_statement(struct explainer *explainer)
{
    static const char *const writes[] = {
        [STATEMENT_INSERT] = "Insert", [STATEMENT_UPDATE] = "Update", [STATEMENT_DELETE] = "Delete"};
    const struct statement_plan *statement = explainer->run->plan;
    struct line *rows = statement->query.plan != NULL ? describe(explainer, statement->query.plan) : NULL;
    if (writes[statement->kind] == NULL)
        return rows;
    struct line *line = ARENA_NEW(explainer->arena, struct line);
    *line = (struct line){writes[statement->kind], NULL, TASK_ROOT, "", "", -1};
    if (rows != NULL)
        add_child(explainer, line, rows, NULL);
    for (size_t i = 0; i < statement->targets.len; i++) {
        const struct assignments *assignments = &statement->targets.items[i].assignments;
        for (size_t j = 0; j < assignments->len; j++) {
            explainer->parent = line;
            if (assignments->items[j].value != NULL)
                add_subqueries(&explainer->visitor, assignments->items[j].value);
        }
    }
    return line;
}

/* ---- Output ---- */

static struct value text_value(const char *text)
{
    return value_of_string(slice_of_string(text));
}

static const char *execution_info(struct explainer *explainer, const struct op *op)
{
    if (op != NULL)
        buf_printf(&explainer->text, "time:%.3fms, loops:%" PRIu64, (double)op->elapsed_us / 1000, op->open_count);
    if (op != NULL && op->result_count > 0)
        buf_printf(&explainer->text, ", cop results:%" PRIu64, op->result_count);
    if (op != NULL && op->spilled_bytes > 0)
        buf_printf(&explainer->text, ", disk:%" PRIu64 " bytes", op->spilled_bytes);
    return take_text(explainer);
}

/* `lead` goes before this line, and `indent` before those under it. `tree` gathers the lines, or is NULL to send them.
 */
static int emit(struct explainer *explainer, const struct line *line, const char *lead, const char *indent,
                struct result_sink *sink, struct buf *tree)
{
    const struct explanation *explanation = explainer->explanation;
    struct arena *arena = explainer->arena;
    const struct op *op = hashmap_get(&explainer->operators, HASH_KEY(line->counted));
    const char *number =
        explanation->format == EXPLAIN_ROWS ? arena_printf(arena, "_%zu", ++explainer->line_count) : "";
    const char *cells[] = {
        arena_printf(arena, "%s%s%s%s", lead, line->name, number, line->role != NULL ? line->role : ""),
        line->estimated_rows < 0 ? "N/A" : arena_printf(arena, "%.2f", line->estimated_rows),
        !explanation->is_analyzed ? NULL
        : op != NULL              ? arena_printf(arena, "%" PRIu64, op->row_count)
                                  : "N/A",
        line->task,
        line->object,
        explanation->is_analyzed ? execution_info(explainer, op) : NULL,
        line->info,
    };
    struct value values[ARRAY_LEN(cells)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(cells); i++) {
        if (cells[i] != NULL)
            values[count++] = text_value(cells[i]);
        if (tree != NULL && cells[i] != NULL && cells[i][0] != '\0')
            buf_printf(tree, "%s%s", i > 0 ? "  " : "", cells[i]);
    }
    if (tree != NULL)
        buf_put_byte(tree, '\n');
    else if (sink->row(sink, values, explainer->err) < 0)
        return -1;
    for (size_t i = 0; i < line->children.len; i++) {
        bool is_last = i + 1 == line->children.len;
        if (emit(explainer, line->children.items[i], arena_printf(arena, "%s%s", indent, is_last ? "└─" : "├─"),
                 arena_printf(arena, "%s%s", indent, is_last ? "  " : "│ "), sink, tree) < 0)
            return -1;
    }
    return 0;
}

int explain(struct run *run, const struct explanation *explanation, struct result_sink *sink, struct error *err)
{
    struct explainer explainer = {run,
                                  explanation,
                                  &run->context->arena,
                                  .is_subquery_shown = RUN_ARRAY(run, bool, run->plan->subqueries.len),
                                  .is_shared_shown = RUN_ARRAY(run, bool, run->plan->shared_queries.len),
                                  .visitor.expr = add_subqueries,
                                  .err = err};
    for (struct op *op = run->newest_operator; op != NULL; op = op->older) {
        if (op->plan != NULL)
            hashmap_put(&explainer.operators, HASH_KEY(op->plan), op);
    }
    struct buf tree = {0};
    bool is_tree = explanation->format == EXPLAIN_TREE;
    int status = sink->columns(sink, explanation->columns, explanation->column_count, err);
    if (status == 0)
        status = emit(&explainer, describe_statement(&explainer), "", "", sink, is_tree ? &tree : NULL);
    if (status == 0 && is_tree)
        status = sink->row(sink, (struct value[]){value_of_string(buf_slice(&tree))}, err);
    buf_fini(&tree);
    buf_fini(&explainer.text);
    hashmap_fini(&explainer.operators);
    return status;
}
