/* One handler for each method. `owner` is the service. */
#pragma once

#include "common/rpc/rpc.h"

/* reads.c */
void kv_handle_get(void *owner, struct rpc_request *request);
void kv_handle_scan(void *owner, struct rpc_request *request);

/* writes.c */
void kv_handle_lock(void *owner, struct rpc_request *request);
void kv_handle_prewrite(void *owner, struct rpc_request *request);
void kv_handle_resolve(void *owner, struct rpc_request *request);
void kv_handle_check_txn(void *owner, struct rpc_request *request);
void kv_handle_keep_alive(void *owner, struct rpc_request *request);

/* streams.c */
void kv_handle_stage(void *owner, struct rpc_request *request);
void kv_handle_undo_staged(void *owner, struct rpc_request *request);
void kv_handle_advance_stream(void *owner, struct rpc_request *request);

/* admin.c */
void kv_handle_split(void *owner, struct rpc_request *request); /* yields */
void kv_handle_fence(void *owner, struct rpc_request *request);

/* garbage.c */
void kv_handle_clear_locks(void *owner, struct rpc_request *request);
void kv_handle_erase(void *owner, struct rpc_request *request);

/* checksum.c */
void kv_handle_start_checksum(void *owner, struct rpc_request *request);
void kv_handle_get_checksum(void *owner, struct rpc_request *request); /* yields */
