/* The requests with which replicas are compared. */
#include "kvnode/service/command.h"
#include "kvnode/service/handlers.h"

#define WAIT_MS_MAX 60000

static void execute_start(struct command *command, struct leader *leader, struct step *step)
{
    const Kv__StartChecksumRequest *asked = command->request->message;
    step->rests_on = leader_start_checksum(leader, asked->checksum_id);
    step->has_written = true;
    Kv__StatusResponse response = KV__STATUS_RESPONSE__INIT;
    command_conclude(command, leader, step, 0, &response, NULL);
}

void kv_handle_start_checksum(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__status_response__descriptor, true, execute_start};
    const Kv__StartChecksumRequest *asked = request->message;
    struct command *command = COMMAND_NEW(struct command, &type, owner, request, asked->header);
    command_require(command, asked->checksum_id != 0, "it has no id");
    command_start(command);
}

void kv_handle_get_checksum(void *owner, struct rpc_request *request)
{
    struct regions *regions = ((struct kv_service *)owner)->regions;
    const Kv__GetChecksumRequest *asked = request->message;
    uint64_t deadline_ms = io_now_ms(regions->io) + MIN(asked->wait_ms, WAIT_MS_MAX);
    struct replica_checksum checksum;
    struct error err;
    if (checksum_await(regions, asked->checksum_id, deadline_ms, &checksum, &err) < 0) {
        rpc_fail(request, &err);
        return;
    }
    Kv__GetChecksumResponse response = KV__GET_CHECKSUM_RESPONSE__INIT;
    response.hash = checksum.hash;
    response.record_count = checksum.record_count;
    rpc_reply(request, &response);
}
