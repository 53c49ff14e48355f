/* The requests that change a region's descriptor. */
#include "kvnode/service/command.h"
#include "kvnode/service/handlers.h"

#define SPLIT_KEYS_MAX 4096
#define SPLIT_KEYS_BYTES_MAX (16 * MIB)
#define PD_TIMEOUT_MS 3000

static void note_proposed(struct step *step, uint64_t batch)
{
    step->rests_on = batch;
    step->has_written = true;
}

/* ---- Split ---- */

struct split_command {
    struct command command;
    uint64_t *ids; /* one for each key */
};

static Meta__Region **describe_parts(const struct region *region, const Region__Split *split, struct arena *arena)
{
    const Meta__Region *whole = region_describe(region, arena);
    Meta__Region **parts = ARENA_ARRAY(arena, Meta__Region *, split->n_child_ids + 1);
    for (size_t i = 0; i <= split->n_child_ids; i++) {
        const Region__Descriptor *descriptor = descriptor_part(region->descriptor, split, i, arena);
        Meta__Region *part = parts[i] = ARENA_NEW(arena, Meta__Region);
        *part = *whole;
        part->start_key = descriptor->start_key;
        part->end_key = descriptor->end_key;
        part->range_epoch = descriptor->range_epoch;
        if (i > 0) {
            part->id = split->child_ids[i - 1];
            part->term = 0;
        }
    }
    return parts;
}

static void execute_split(struct command *command, struct leader *leader, struct step *step)
{
    const Kv__SplitRequest *asked = command->request->message;
    const struct region *region = leader->region;
    for (size_t i = 0; i < asked->n_keys; i++) {
        if (mvcc_would_part_shares(&leader->mvcc, slice_of_bytes(asked->keys[i]))) {
            struct error err;
            error_format(&err, ERR_BAD_REQUEST, "A split there would part a key from its shared locks");
            command_fail(command, &err);
            return;
        }
    }
    bool names_start = slice_equal(slice_of_bytes(asked->keys[0]), region->range.start);
    Region__Split split = REGION__SPLIT__INIT;
    split.child_start_keys = asked->keys + names_start;
    split.child_ids = CONTAINER_OF(command, struct split_command, command)->ids;
    split.n_child_start_keys = split.n_child_ids = asked->n_keys - names_start;
    split.pins_children = asked->is_pinned;
    split.pins_start = asked->is_pinned && names_start;

    Kv__SplitResponse response = KV__SPLIT_RESPONSE__INIT;
    response.regions = describe_parts(region, &split, step->arena);
    response.n_regions = split.n_child_ids + 1;
    if (split.n_child_ids > 0 || (split.pins_start && !region->descriptor->is_start_pinned))
        note_proposed(step, leader_split(leader, &split));
    command_conclude(command, leader, step, 0, &response, NULL);
}

static void check_split_keys(struct command *command, const Kv__SplitRequest *asked)
{
    if (!command_require(command, asked->n_keys > 0 && asked->n_keys <= SPLIT_KEYS_MAX, "it has no keys, or too many"))
        return;
    struct key_list keys = command_keys(command, asked->keys, asked->n_keys);
    size_t bytes = 0;
    for (size_t i = 0; i < keys.len; i++) {
        bytes += keys.items[i].len;
        command_require(command, i == 0 || slice_compare(keys.items[i - 1], keys.items[i]) < 0,
                        "its keys are out of order");
    }
    command_require(command, bytes <= SPLIT_KEYS_BYTES_MAX, "it is too large");
}

void kv_handle_split(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__split_response__descriptor, true, execute_split};
    const Kv__SplitRequest *asked = request->message;
    struct split_command *split = COMMAND_NEW(struct split_command, &type, owner, request, asked->header);
    struct command *command = &split->command;
    struct regions *regions = command->service->regions;
    check_split_keys(command, asked);
    if (command->flaw == NULL) {
        uint64_t deadline_ms = io_now_ms(regions->io) + PD_TIMEOUT_MS;
        uint64_t first_id;
        struct error err;
        if (pd_allocate_ids(regions->pd, COUNTER_CLUSTER, asked->n_keys, deadline_ms, &first_id, &err) < 0) {
            error_format(&err, ERR_STORE_BUSY, "No ids for new regions: %s", err.message);
            command_fail(command, &err);
            return;
        }
        split->ids = ARENA_ARRAY(&request->arena, uint64_t, asked->n_keys);
        for (size_t i = 0; i < asked->n_keys; i++)
            split->ids[i] = first_id + i;
    }
    command_start(command);
}

/* ---- Fence ---- */

struct fence_command {
    struct command command;
    struct key_range range;
    bool is_set;
};

/* It runs once to set the fence, and again to wait for the writes that had passed before. */
static void execute_fence(struct command *command, struct leader *leader, struct step *step)
{
    const Kv__FenceRequest *asked = command->request->message;
    struct fence_command *fence = CONTAINER_OF(command, struct fence_command, command);
    if (!fence->is_set && !asked->only_awaits_locks) {
        fence->is_set = true;
        note_proposed(step, leader_fence(leader, fence->range, asked->min_schema_version));
        command_conclude(command, leader, step, 0, NULL, NULL);
        return;
    }
    (asked->only_awaits_locks ? mvcc_check_unlocked : mvcc_check_drained)(step, fence->range, asked->drain_below_ts);
    Kv__FenceResponse response = KV__FENCE_RESPONSE__INIT;
    command_conclude(command, leader, step, 0, &response, NULL);
}

void kv_handle_fence(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__fence_response__descriptor, true, execute_fence};
    const Kv__FenceRequest *asked = request->message;
    struct fence_command *fence = COMMAND_NEW(struct fence_command, &type, owner, request, asked->header);
    struct command *command = &fence->command;
    fence->range = command_asked_range(command, asked->range);
    command_start(command);
}
