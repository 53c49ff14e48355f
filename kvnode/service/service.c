#include "kvnode/service/service.h"

#include "kvnode/service/handlers.h"

void kv_service_start(struct kv_service *service, struct regions *regions)
{
    static const struct rpc_handler handlers[] = {
        {RPC_KV_GET, kv_handle_get},
        {RPC_KV_SCAN, kv_handle_scan},
        {RPC_KV_LOCK, kv_handle_lock},
        {RPC_KV_PREWRITE, kv_handle_prewrite},
        {RPC_KV_RESOLVE, kv_handle_resolve},
        {RPC_KV_CHECK_TXN, kv_handle_check_txn},
        {RPC_KV_KEEP_ALIVE, kv_handle_keep_alive},
        {RPC_KV_STAGE, kv_handle_stage},
        {RPC_KV_UNDO_STAGED, kv_handle_undo_staged},
        {RPC_KV_ADVANCE_STREAM, kv_handle_advance_stream},
        {RPC_KV_SPLIT, kv_handle_split, .on_fiber = true},
        {RPC_KV_FENCE, kv_handle_fence},
        {RPC_KV_CLEAR_LOCKS, kv_handle_clear_locks},
        {RPC_KV_ERASE, kv_handle_erase},
        {RPC_KV_START_CHECKSUM, kv_handle_start_checksum},
        {RPC_KV_GET_CHECKSUM, kv_handle_get_checksum, .on_fiber = true},
    };
    *service = (struct kv_service){.regions = regions, .deadlocks = {regions->io, regions->pd}};
    rpc_serve(regions->rpc, handlers, ARRAY_LEN(handlers), service);
}

void kv_service_stop(struct kv_service *service)
{
    service->is_stopping = true;
}

void kv_service_fini(struct kv_service *service)
{
    deadlock_detector_fini(&service->deadlocks);
    buf_fini(&service->values);
}
