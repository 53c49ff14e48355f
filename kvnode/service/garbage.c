/* The requests of a round of garbage collection. */
#include "kvnode/service/command.h"
#include "kvnode/service/handlers.h"

/* Well within a caller's patience. */
#define ERASE_SLICE_MS 3000

struct garbage_command {
    struct command command;
    struct key_range range;
    uint64_t safe_ts;
};

static void start(const struct command_type *type, void *owner, struct rpc_request *request)
{
    const Kv__GarbageRequest *asked = request->message;
    struct garbage_command *garbage = COMMAND_NEW(struct garbage_command, type, owner, request, asked->header);
    garbage->range = command_asked_range(&garbage->command, asked->range);
    garbage->safe_ts = command_timestamp(&garbage->command, asked->safe_ts);
    command_start(&garbage->command);
}

static void execute_clear_locks(struct command *command, struct leader *leader, struct step *step)
{
    const struct garbage_command *garbage = CONTAINER_OF(command, struct garbage_command, command);
    mvcc_clear_locks(step, garbage->range, garbage->safe_ts);
    if (step->verdict == VERDICT_DONE)
        step->rests_on = leader_flush(leader);
    Kv__StatusResponse response = KV__STATUS_RESPONSE__INIT;
    command_conclude(command, leader, step, 0, &response, NULL);
}

void kv_handle_clear_locks(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__status_response__descriptor, true, execute_clear_locks};
    start(&type, owner, request);
}

static void erase(void *argument)
{
    struct garbage_command *garbage = argument;
    struct command *command = &garbage->command;
    struct regions *regions = command->service->regions;
    bool is_done;
    struct error err;
    if (sweep_dropped_range(regions, command->header->region_id, command->header->range_epoch, garbage->range,
                            garbage->safe_ts, io_now_ms(regions->io) + ERASE_SLICE_MS, &is_done, &err) < 0) {
        command_fail(command, &err);
        return;
    }
    Kv__EraseResponse response = KV__ERASE_RESPONSE__INIT;
    response.has_more = !is_done;
    command_reply(command, &response);
}

static void execute_erase(struct command *command, struct leader *leader, struct step *step)
{
    fiber_spawn(command->service->regions->io, erase, CONTAINER_OF(command, struct garbage_command, command));
}

void kv_handle_erase(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__erase_response__descriptor, true, execute_erase};
    start(&type, owner, request);
}
