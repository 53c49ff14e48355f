#include "sqlnode/exec/remote.h"

#include "common/codec/pack.h"
#include "sqlnode/table/keys.h"

struct fragment remote_fragment(struct run *run, const struct pushdown *pushdown)
{
    struct fragment fragment = pushdown->fragment;
    uint64_t offset;
    struct error ignored; /* the operator with the limit reports it */
    if (pushdown->limit.count != NULL && run_limit(run, &pushdown->limit, &offset, &fragment.limit, &ignored) < 0)
        fragment.limit = 0;
    if (fragment.kind == FRAGMENT_TOP && (fragment.limit == 0 || fragment.limit > FRAGMENT_TOP_ROWS_MAX)) {
        fragment.kind = FRAGMENT_ROWS;
        fragment.limit = 0;
    }
    return fragment;
}

/* Empty if, with this run's parameters, all the work stays on the sqlnode. */
static struct slice remote_pack(struct run *run, const struct pushdown *pushdown)
{
    struct arena *callers_arena = run->eval->arena;
    struct fragment fragment = remote_fragment(run, pushdown);
    run->eval->arena = &run->context->arena;
    struct slice bytes = fragment_pack(&fragment, run->eval);
    run->eval->arena = callers_arena;
    return bytes;
}

static struct slice fragment_bytes(struct txn_fragment *fragment)
{
    struct remote *remote = CONTAINER_OF(fragment, struct remote, fragment);
    if (!remote->is_packed)
        remote->bytes = remote_pack(remote->reader->run, remote->reader->plan->pushdown);
    remote->is_packed = true;
    return remote->bytes;
}

enum remote_reach remote_reach(struct run *run, const struct plan *reader)
{
    if (reader->pushdown == NULL || remote_pack(run, reader->pushdown).len == 0)
        return REACH_NONE;
    const struct partitioning *partitioning = &reader->source->table->partitioning;
    for (size_t i = 0; run->context->txn != NULL && i < partitioning->partition_count; i++) {
        struct key_range range =
            index_range(reader->access->index, partitioning->partitions[i].id, &run->context->arena);
        if (txn_has_writes_in(run->context->txn, range))
            return reader->access->range_tests.len == 0 && partitioning->partition_count == 1 ? REACH_NONE
                                                                                              : REACH_UNWRITTEN_RANGES;
    }
    return REACH_ALL;
}

void remote_init(struct remote *remote, struct op *reader)
{
    *remote = (struct remote){{fragment_bytes, reader->plan->pushdown->suits_long_scans_only}, reader};
}

int remote_read_result(struct op *reader, struct entry result, struct error *err)
{
    const struct pushdown *pushdown = reader->plan->pushdown;
    struct run *run = reader->run;
    /* An aggregate that spills saves all its input's slots, and a group leaves some of them unset. */
    if (pushdown->top->kind == PLAN_AGGREGATE)
        slots_set_null(run, &pushdown->top->grouping.input_slots);
    struct reader bytes = reader_of(slice_after(result.value, 1));
    for (size_t i = 0; i < pushdown->outputs.len; i++)
        run->slots[pushdown->outputs.items[i]] = unpack_value(&bytes);
    if (bytes.failed)
        return error_set(err, ERR_BAD_REQUEST, "A store sent a malformed result");
    run->slots[pushdown->result_slot] = value_of_string(bytes.rest);
    run->slots[source_key_slot(reader->plan->source)] = value_of_string(result.key);
    reader->result_count++;
    return pushdown->kept_conditions.len == 0 ? 1 : operator_test_each(reader, &pushdown->kept_conditions, err);
}
