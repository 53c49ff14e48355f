/* The requests that lock, commit and roll back. */
#include "kvnode/service/command.h"
#include "kvnode/service/handlers.h"

/* Of what a prewrite may store, but for the values that it replaces. */
#define PREWRITE_BYTES_MAX (15 * MIB)
#define RECORDS_OVERHEAD_BYTES 96 /* for one key */
#define LOCK_WAIT_MS_MAX 10000

/* A step begins only while the open batch is below MVCC_BATCH_BYTES. */
_Static_assert(2 * MVCC_BATCH_BYTES + PREWRITE_BYTES_MAX < GROUP_ENTRY_BYTES_MAX, "a prewrite must fit an entry");
_Static_assert(MVCC_BATCH_BYTES + 2 * VALUE_BYTES_MAX + MIB < GROUP_ENTRY_BYTES_MAX, "so must the commit of any key");

#define SAME(ours, theirs) ((int)(ours) == (int)(theirs))
_Static_assert(SAME(COMMIT_TWO_PHASE, KV__COMMIT_MODE__TWO_PHASE) &&
                   SAME(COMMIT_ONE_PHASE, KV__COMMIT_MODE__ONE_PHASE) && SAME(COMMIT_ASYNC, KV__COMMIT_MODE__ASYNC),
               "modes are converted by a cast");
_Static_assert(SAME(RESOLVE_COMMIT, KV__RESOLVE_REQUEST__ACTION__COMMIT) &&
                   SAME(RESOLVE_ROLL_BACK, KV__RESOLVE_REQUEST__ACTION__ROLL_BACK) &&
                   SAME(RESOLVE_UNLOCK, KV__RESOLVE_REQUEST__ACTION__UNLOCK),
               "actions are converted by a cast");

/* ---- Lock ---- */

struct lock_command {
    struct command command;
    struct lock_claim claim;
    struct key_list keys;
};

static void execute_lock(struct command *command, struct leader *leader, struct step *step)
{
    const struct lock_command *lock = CONTAINER_OF(command, struct lock_command, command);
    struct buf *values = command_values(command);
    struct error err;
    int result = 0;
    if (command_is_fenced(command, leader->region, lock->keys))
        step->verdict = VERDICT_FENCED;
    else
        result = mvcc_lock(step, &lock->claim, lock->keys, values, &err);
    leader->traffic.read_keys += step->verdict == VERDICT_DONE ? lock->keys.len : 0;
    leader->traffic.read_bytes += values->len;

    Kv__LockResponse response = KV__LOCK_RESPONSE__INIT;
    response.values = bytes_of(buf_slice(values));
    if (((const Kv__LockRequest *)command->request->message)->takes_uncommitted && step->verdict == VERDICT_DONE) {
        response.is_uncommitted = !leader_has_committed(leader, step->rests_on);
        step->rests_on = 0;
    }
    command_conclude(command, leader, step, result, &response, &err);
}

void kv_handle_lock(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__lock_response__descriptor, false, execute_lock, .avoids_disk = true};
    const Kv__LockRequest *asked = request->message;
    struct lock_command *lock = COMMAND_NEW(struct lock_command, &type, owner, request, asked->header);
    struct command *command = &lock->command;
    lock->claim = command_claim(command, asked->start_ts, asked->primary, asked->ttl_ms);
    lock->keys = command_keys(command, asked->keys, asked->n_keys);
    lock->claim.is_shared = asked->is_shared;
    lock->claim.may_wait = asked->wait_ms > 0;
    for (size_t i = 0; asked->is_shared && i < lock->keys.len; i++) {
        if (command_require(command, may_be_share_key(lock->keys.items[i]), "a key is no share key"))
            command_key(command, shared_key_of(lock->keys.items[i]));
    }
    command->wait_ms = MIN(asked->wait_ms, LOCK_WAIT_MS_MAX);
    command->waiter_ts = asked->start_ts;
    command->waiter.claim = &lock->claim;
    command_start(command);
}

/* ---- Prewrite ---- */

struct prewrite_command {
    struct command command;
    struct prewrite prewrite;
};

static enum verdict bar_for(const struct command *command, const struct region *region, const struct prewrite *prewrite)
{
    for (size_t i = 0; i < prewrite->mutation_count; i++) {
        const struct mutation *mutation = &prewrite->mutations[i];
        if (command_is_fenced(command, region, (struct key_list){&mutation->key, 1}))
            return VERDICT_FENCED;
        if (UNLIKELY(region->regions->is_disk_full) && mutation_needs_room(mutation))
            return VERDICT_DISK_FULL;
    }
    return VERDICT_DONE;
}

static void execute_prewrite(struct command *command, struct leader *leader, struct step *step)
{
    struct prewrite *prewrite = &CONTAINER_OF(command, struct prewrite_command, command)->prewrite;
    prewrite->issued_ts = command->service->regions->issued_ts;
    prewrite->bar = bar_for(command, leader->region, prewrite);

    const Kv__PrewriteRequest *asked = command->request->message;
    leader->mvcc.horizon_ts = MAX(leader->mvcc.horizon_ts, asked->horizon_ts);

    struct prewritten done;
    struct error err;
    int result = mvcc_prewrite(step, prewrite, &done, &err);
    if (step->has_written) {
        struct regions *regions = command->service->regions;
        leader->traffic.written_keys += prewrite->mutation_count;
        leader->traffic.written_bytes += asked->mutations.len;
        sampler_offer(&regions->sampler, prewrite->mutations, prewrite->mutation_count, asked->header->schema_version,
                      io_now_ms(regions->io));
    }
    Kv__PrewriteResponse response = KV__PREWRITE_RESPONSE__INIT;
    response.mode = (Kv__CommitMode)done.mode;
    response.commit_ts = done.commit_ts;
    command_conclude(command, leader, step, result, &response, &err);
}

static void unpack_mutations(struct command *command, struct slice packed, struct prewrite *prewrite)
{
    VEC(struct mutation) mutations = {0};
    struct reader reader = reader_of(packed);
    struct mutation mutation;
    size_t bytes = prewrite->secondaries.len;
    for (struct slice previous = SLICE_NONE; command->flaw == NULL && mutation_decode(&reader, &mutation);
         previous = mutation.key) {
        command_mutation(command, &mutation, previous, mutations.len);
        /* A key may go into two records, and grows when it is sealed. */
        bytes += 3 * mutation.key.len + mutation.value.len + prewrite->claim.primary.len + RECORDS_OVERHEAD_BYTES;
        VEC_PUSH(&command->request->arena, &mutations, mutation);
    }
    command_require(command, !reader.failed && mutations.len > 0, "its mutations are missing or malformed");
    command_require(command, bytes <= PREWRITE_BYTES_MAX, "it is too large");
    prewrite->mutations = mutations.items;
    prewrite->mutation_count = mutations.len;
}

static struct slice pack_secondaries(struct command *command, const Kv__PrewriteRequest *asked)
{
    if (asked->n_secondaries == 0)
        return SLICE_NONE;
    struct buf *packed = command_values(command);
    for (size_t i = 0; i < asked->n_secondaries; i++)
        buf_put_sized(packed, command_any_key(command, slice_of_bytes(asked->secondaries[i])));
    return arena_copy(&command->request->arena, buf_slice(packed));
}

void kv_handle_prewrite(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__prewrite_response__descriptor, true, execute_prewrite,
                                             .answers_with_numbers = true, .avoids_disk = true};
    const Kv__PrewriteRequest *asked = request->message;
    struct prewrite_command *made = COMMAND_NEW(struct prewrite_command, &type, owner, request, asked->header);
    struct command *command = &made->command;
    struct prewrite *prewrite = &made->prewrite;
    prewrite->claim = command_claim(command, asked->start_ts, asked->primary, asked->ttl_ms);
    prewrite->mode = (enum commit_mode)asked->mode;
    prewrite->checks_exactly = asked->checks_exactly;
    command_require(command, (unsigned)asked->mode <= COMMIT_ASYNC, "its mode is unknown");
    if (prewrite->mode != COMMIT_TWO_PHASE) {
        prewrite->floor_ts = command_timestamp(command, asked->floor_ts);
        command_require(command, asked->floor_ts >= asked->start_ts, "its floor_ts is below its start_ts");
    }
    if (asked->horizon_ts != 0)
        command_timestamp(command, asked->horizon_ts);
    prewrite->secondaries = pack_secondaries(command, asked);
    unpack_mutations(command, slice_of_bytes(asked->mutations), prewrite);
    command->waiter_ts = asked->start_ts;
    command_start(command);
}

/* ---- Resolve ---- */

struct resolve_command {
    struct command command;
    struct resolution resolution;
};

static void execute_resolve(struct command *command, struct leader *leader, struct step *step)
{
    struct resolution *resolution = &CONTAINER_OF(command, struct resolve_command, command)->resolution;
    if (resolution->keys.len == 0)
        resolution->keys = mvcc_locked_keys(step, resolution->start_ts);
    step->is_decided = ((const Kv__ResolveRequest *)command->request->message)->is_decided;
    struct error err;
    int result = mvcc_resolve(step, resolution, &err);
    Kv__StatusResponse response = KV__STATUS_RESPONSE__INIT;
    command_conclude(command, leader, step, result, resolution->keys.len == 0 ? &response : NULL, &err);
}

void kv_handle_resolve(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__status_response__descriptor, true, execute_resolve,
                                             .answers_with_numbers = true};
    const Kv__ResolveRequest *asked = request->message;
    struct resolve_command *resolve = COMMAND_NEW(struct resolve_command, &type, owner, request, asked->header);
    struct command *command = &resolve->command;
    struct resolution *resolution = &resolve->resolution;
    resolution->start_ts = command_timestamp(command, asked->start_ts);
    resolution->is_streamed = asked->is_streamed;
    resolution->action = (enum resolve_action)asked->action;
    command_require(command, (unsigned)asked->action <= RESOLVE_UNLOCK, "its action is unknown");
    if (resolution->action == RESOLVE_COMMIT) {
        resolution->commit_ts = command_timestamp(command, asked->commit_ts);
        command_require(command, asked->commit_ts > asked->start_ts, "its commit_ts is not above its start_ts");
    }
    resolution->keys = command_keys(command, asked->keys, asked->n_keys);
    command_start(command);
}

/* ---- CheckTxn ---- */

struct check_command {
    struct command command;
    struct key_list keys;
};

static void execute_check_txn(struct command *command, struct leader *leader, struct step *step)
{
    static const Kv__CheckTxnResponse__State states[] = {
        [TXN_RUNNING] = KV__CHECK_TXN_RESPONSE__STATE__RUNNING,
        [TXN_COMMITTED] = KV__CHECK_TXN_RESPONSE__STATE__COMMITTED,
        [TXN_ROLLED_BACK] = KV__CHECK_TXN_RESPONSE__STATE__ROLLED_BACK,
        [TXN_PREWRITTEN_ASYNC] = KV__CHECK_TXN_RESPONSE__STATE__PREWRITTEN_ASYNC,
        [TXN_PREWRITTEN_TWO_PHASE] = KV__CHECK_TXN_RESPONSE__STATE__PREWRITTEN_TWO_PHASE,
        [TXN_NOT_PRIMARY] = KV__CHECK_TXN_RESPONSE__STATE__NOT_PRIMARY,
    };
    const Kv__CheckTxnRequest *asked = command->request->message;
    struct key_list keys = CONTAINER_OF(command, struct check_command, command)->keys;
    struct txn_status status = {0};
    struct error err;
    int result = asked->is_primary
                     ? mvcc_check_primary(step, asked->start_ts, keys.items[0], asked->force, &status, &err)
                     : mvcc_check_secondaries(step, asked->start_ts, keys, &status, &err);

    VEC(ProtobufCBinaryData) secondaries = {0};
    for (struct reader packed = reader_of(status.secondaries); packed.rest.len > 0;)
        VEC_PUSH(step->arena, &secondaries, bytes_of(read_sized(&packed)));
    Kv__CheckTxnResponse response = KV__CHECK_TXN_RESPONSE__INIT;
    response.state = states[status.state];
    response.commit_ts = status.commit_ts;
    response.secondaries = secondaries.items;
    response.n_secondaries = secondaries.len;
    response.is_collected = asked->start_ts < leader->mvcc.safe_ts;
    command_conclude(command, leader, step, result, &response, &err);
}

void kv_handle_check_txn(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__check_txn_response__descriptor, true, execute_check_txn};
    const Kv__CheckTxnRequest *asked = request->message;
    struct check_command *check = COMMAND_NEW(struct check_command, &type, owner, request, asked->header);
    struct command *command = &check->command;
    command_timestamp(command, asked->start_ts);
    check->keys = command_keys(command, asked->keys, asked->n_keys);
    command_require(command, asked->is_primary ? asked->n_keys == 1 : asked->n_keys > 0,
                    "it needs one primary, or some secondaries");
    command_start(command);
}

/* ---- KeepAlive ---- */

static void execute_keep_alive(struct command *command, struct leader *leader, struct step *step)
{
    mvcc_keep_alive(step, &CONTAINER_OF(command, struct lock_command, command)->claim);
    Kv__StatusResponse response = KV__STATUS_RESPONSE__INIT;
    command_reply(command, &response);
}

void kv_handle_keep_alive(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__status_response__descriptor, false, execute_keep_alive};
    const Kv__KeepAliveRequest *asked = request->message;
    struct lock_command *lock = COMMAND_NEW(struct lock_command, &type, owner, request, asked->header);
    lock->claim = command_claim(&lock->command, asked->start_ts, asked->primary, asked->ttl_ms);
    command_key(&lock->command, lock->claim.primary);
    command_start(&lock->command);
}
