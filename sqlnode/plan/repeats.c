/* Where one row is enough for each value of some columns, a kvnode can seek past the others in an index. */
#include "sqlnode/plan/optimizer.h"

/* Of noticing that a group is long, and leaving it. */
#define COST_SKIP 10.0

uint32_t count_deciding_parts(const struct plan *reader, const struct slots *keys)
{
    const struct index *index = reader->access->index;
    size_t count = 0;
    for (size_t i = 0; i < keys->len; i++) {
        size_t part = 0;
        while (part < index->part_count && (index->parts[part].prefix_chars != 0 ||
                                            reader->source->first_slot + index->parts[part].column != keys->items[i]))
            part++;
        count = MAX(count, part + 1);
    }
    bool may_skip = !reader->access->fetches_rows && !reader->access->is_point && !reader->source->is_locked;
    return may_skip && count + index->is_clustered <= index->part_count ? (uint32_t)count : 0;
}

/* A condition on anything else may be moved above the reader, and would then miss the rows that were skipped. */
static bool tests_only_own_rows(struct planner *planner, const struct plan *reader)
{
    struct slot_set own_slots = plan_slot_set(planner->arena, reader);
    for (size_t i = 0; i < reader->conditions.len; i++) {
        const struct expr *condition = reader->conditions.items[i];
        if ((condition->uses & (USES_VOLATILE | USES_CALLBACK)) != 0 || !expr_reads_only(condition, &own_slots))
            return false;
    }
    return true;
}

void skip_repeats(struct planner *planner, struct plan *reader, const struct slots *keys)
{
    if (reader->kind != PLAN_TABLE || keys->len == 0 || !tests_only_own_rows(planner, reader))
        return;
    struct access *access = reader->access;
    access->distinct_parts = count_deciding_parts(reader, keys);
    double table_rows = estimate_table_rows(reader->source), group_rows = table_rows;
    for (size_t i = 0; i < access->distinct_parts; i++)
        group_rows /= estimate_distinct(planner, reader->source->first_slot + (uint32_t)access->index->parts[i].column,
                                        table_rows);
    double rows_to_first = access->scanned_rows / MAX(reader->estimated_rows, 1.0);
    double saving = COST_INDEX_ENTRY * (group_rows - rows_to_first) - COST_SKIP;
    if (access->distinct_parts == 0 || saving <= 0)
        return;
    double groups = access->scanned_rows / group_rows;
    reader->cost -= groups * saving;
    reader->estimated_rows = MIN(reader->estimated_rows, MAX(groups, 1.0));
}
