/* The requests of streamed transactions. */
#include "kvnode/service/command.h"
#include "kvnode/service/handlers.h"

/* ---- Stage ---- */

struct stage_command {
    struct command command;
    struct stage stage;
    bool puts_rows;
};

static void execute_stage(struct command *command, struct leader *leader, struct step *step)
{
    const struct stage_command *made = CONTAINER_OF(command, struct stage_command, command);
    size_t staged_count = 0;
    struct error err;
    int result = 0;
    if (made->puts_rows && leader->region->regions->is_disk_full)
        step->verdict = VERDICT_DISK_FULL;
    else
        result = mvcc_stage(step, &made->stage, &staged_count, &err);
    if (step->has_written) {
        leader->traffic.written_keys += staged_count;
        leader->traffic.written_bytes += ((const Kv__StageRequest *)command->request->message)->mutations.len;
        for (size_t i = 0; i < staged_count; i++)
            sampler_offer(&leader->region->regions->sampler, &made->stage.mutations[i].newest, 1,
                          command->header->schema_version, step->now_ms);
    }
    Kv__StageResponse response = KV__STAGE_RESPONSE__INIT;
    response.staged_count = staged_count;
    command_conclude(command, leader, step, result, &response, &err);
}

static void unpack_mutations(struct stage_command *made, struct slice packed)
{
    struct command *command = &made->command;
    VEC(struct staged_mutation) mutations = {0};
    struct reader reader = reader_of(packed);
    struct staged_mutation staged;
    for (struct slice previous = SLICE_NONE; command->flaw == NULL && staged_mutation_decode(&reader, &staged);
         previous = staged.newest.key) {
        command_mutation(command, &staged.newest, previous, mutations.len);
        command_require(command, staged.sequence < UINT64_MAX, "a sequence number is out of range");
        made->puts_rows = made->puts_rows || mutation_needs_room(&staged.newest);
        VEC_PUSH(&command->request->arena, &mutations, staged);
    }
    command_require(command, !reader.failed && mutations.len > 0, "its mutations are missing or malformed");
    made->stage.mutations = mutations.items;
    made->stage.mutation_count = mutations.len;
}

void kv_handle_stage(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__stage_response__descriptor, true, execute_stage,
                                             .answers_with_numbers = true};
    const Kv__StageRequest *asked = request->message;
    struct stage_command *made = COMMAND_NEW(struct stage_command, &type, owner, request, asked->header);
    struct command *command = &made->command;
    made->stage.claim = command_claim(command, asked->start_ts, asked->primary, asked->ttl_ms);
    made->stage.checks_exactly = asked->checks_exactly;
    made->stage.marks = (struct marks){asked->marks, asked->n_marks};
    for (size_t i = 1; i < asked->n_marks; i++)
        command_require(command, asked->marks[i - 1] <= asked->marks[i], "its marks are out of order");
    unpack_mutations(made, slice_of_bytes(asked->mutations));
    command->waiter_ts = asked->start_ts;
    command_start(command);
}

/* ---- UndoStaged ---- */

struct undo_command {
    struct command command;
    struct undo undo;
};

static void execute_undo(struct command *command, struct leader *leader, struct step *step)
{
    struct slice resume_key;
    struct error err;
    int result = mvcc_undo_staged(step, &CONTAINER_OF(command, struct undo_command, command)->undo, &resume_key, &err);
    Kv__UndoStagedResponse response = KV__UNDO_STAGED_RESPONSE__INIT;
    response.resume_key = bytes_of(resume_key);
    command_conclude(command, leader, step, result, &response, &err);
}

void kv_handle_undo_staged(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__undo_staged_response__descriptor, true, execute_undo};
    const Kv__UndoStagedRequest *asked = request->message;
    struct undo_command *made = COMMAND_NEW(struct undo_command, &type, owner, request, asked->header);
    struct command *command = &made->command;
    made->undo = (struct undo){command_timestamp(command, asked->start_ts), asked->from, asked->below};
    made->undo.range = command_asked_range(command, asked->range);
    command_start(command);
}

/* ---- AdvanceStream ---- */

_Static_assert((int)STREAM_SEALED == KV__ADVANCE_STREAM_REQUEST__STATE__SEALED &&
                   (int)STREAM_COMMITTED == KV__ADVANCE_STREAM_REQUEST__STATE__COMMITTED &&
                   (int)STREAM_ROLLED_BACK == KV__ADVANCE_STREAM_REQUEST__STATE__ROLLED_BACK,
               "states are converted by a cast");

struct advance_command {
    struct command command;
    struct stream_advance advance;
    struct key_range range;
};

static void execute_advance(struct command *command, struct leader *leader, struct step *step)
{
    const struct advance_command *made = CONTAINER_OF(command, struct advance_command, command);
    if (made->advance.state == STREAM_SEALED &&
        command->header->schema_version < descriptor_fence_in(leader->region->descriptor, made->range))
        step->verdict = VERDICT_FENCED;
    else
        mvcc_advance_stream(step, &made->advance);
    Kv__StatusResponse response = KV__STATUS_RESPONSE__INIT;
    command_conclude(command, leader, step, 0, &response, NULL);
}

void kv_handle_advance_stream(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__status_response__descriptor, true, execute_advance,
                                             .answers_with_numbers = true};
    const Kv__AdvanceStreamRequest *asked = request->message;
    struct advance_command *made = COMMAND_NEW(struct advance_command, &type, owner, request, asked->header);
    struct command *command = &made->command;
    struct stream_advance *advance = &made->advance;
    *advance = (struct stream_advance){command_timestamp(command, asked->start_ts), (enum stream_state)asked->state,
                                       .ttl_ms = asked->ttl_ms, .is_presumed_dead = asked->is_presumed_dead};
    command_require(command, advance->state >= STREAM_SEALED && advance->state <= STREAM_ROLLED_BACK,
                    "its state is unknown");
    if (advance->state == STREAM_SEALED)
        made->range = command_asked_range(command, asked->range);
    if (advance->state == STREAM_COMMITTED) {
        advance->commit_ts = command_timestamp(command, asked->commit_ts);
        command_require(command, asked->commit_ts > asked->start_ts, "its commit_ts is not above its start_ts");
    }
    command_start(command);
}
