#include "kvnode/service/command.h"

#include <inttypes.h>

#include "common/codec/key.h"
#include "common/node/tso.h"

/* For an election, a lease, a split or a store write. */
#define ADMISSION_WAIT_MS 1000
/* Only a primary is renewed, so an expired lock may have a live holder. This is long enough to find a deadlock. */
#define EXPIRED_WAIT_MS 100
#define WAITING_BYTES_MAX (256 * MIB)
#define KEPT_VALUES_BYTES_MAX (256 * KIB)
#define LISTED_REGIONS_MAX 256
#define TIMESTAMP_LIMIT ((uint64_t)1 << 63)

static void run(struct command *command);

static struct io *io_of(const struct command *command)
{
    return command->service->regions->io;
}

/* ---- Checking ---- */

uint64_t command_timestamp(struct command *command, uint64_t ts)
{
    if (command_require(command, ts != 0 && ts < TIMESTAMP_LIMIT, "a timestamp is out of range"))
        regions_note_issued(command->service->regions, ts);
    return ts;
}

struct slice command_any_key(struct command *command, struct slice key)
{
    command_require(command, key.len > 0 && key.len <= KEY_BYTES_MAX, "a key is empty or too long");
    return key;
}

struct slice command_key(struct command *command, struct slice key)
{
    struct key_range *span = &command->span;
    if (!command->has_span)
        *span = (struct key_range){key, key};
    else if (slice_compare(key, span->end) > 0)
        span->end = key;
    else if (slice_compare(key, span->start) < 0)
        span->start = key;
    command->has_span = command->span_includes_end = true;
    if (command->type->avoids_disk)
        VEC_PUSH(&command->request->arena, &command->keys_to_preload, key);
    return command_any_key(command, key);
}

struct key_list command_keys(struct command *command, const ProtobufCBinaryData *keys, size_t count)
{
    if (!command_require(command, count <= REQUEST_KEYS_MAX, "it has too many keys"))
        return (struct key_list){0};
    struct slice *items = arena_alloc(&command->request->arena, count * sizeof(*items));
    for (size_t i = 0; i < count; i++)
        items[i] = command_key(command, slice_of_bytes(keys[i]));
    return (struct key_list){items, count};
}

void command_range(struct command *command, struct key_range range)
{
    command->has_span = true;
    command->span = range;
}

struct key_range command_asked_range(struct command *command, const Kv__Range *asked)
{
    if (!command_require(command, asked != NULL, "it has no range"))
        return (struct key_range){0};
    struct key_range range = {slice_of_bytes(asked->start), slice_of_bytes(asked->end)};
    command_require(command, key_before_end(range.start, range.end), "its range is empty");
    command_require(command, MAX(range.start.len, range.end.len) <= KEY_BYTES_MAX, "a key is too long");
    command_range(command, range);
    return range;
}

struct lock_claim command_claim(struct command *command, uint64_t start_ts, ProtobufCBinaryData primary,
                                uint32_t ttl_ms)
{
    return (struct lock_claim){command_timestamp(command, start_ts), command_any_key(command, slice_of_bytes(primary)),
                               ttl_ms};
}

void command_mutation(struct command *command, const struct mutation *mutation, struct slice previous, size_t index)
{
    command_key(command, mutation->key);
    if (mutation->kind == MUTATION_SHARE)
        command_key(command, shared_key_of(mutation->key));
    command_require(command, index == 0 || slice_compare(previous, mutation->key) < 0,
                    "its mutations are out of order");
    command_require(command, index < REQUEST_KEYS_MAX, "it has too many mutations");
    command_require(command, mutation->value.len <= VALUE_BYTES_MAX, "a value is too long");
    if (mutation->checked_ts != 0 && mutation->checked_ts != TS_LATEST)
        command_timestamp(command, mutation->checked_ts);
}

bool mutation_needs_room(const struct mutation *mutation)
{
    return mutation->kind == MUTATION_PUT && key_parse(mutation->key).kind != KEY_OTHER;
}

static bool is_span_within(const struct command *command, struct key_range range)
{
    const struct key_range *span = &command->span;
    if (!command->has_span)
        return true;
    if (slice_compare(span->start, range.start) < 0)
        return false;
    if (command->span_includes_end)
        return key_before_end(span->end, range.end);
    return range.end.len == 0 || (span->end.len > 0 && slice_compare(span->end, range.end) <= 0);
}

bool command_is_fenced(const struct command *command, const struct region *region, struct key_list keys)
{
    uint64_t schema_version = command->header->schema_version;
    for (size_t i = 0; schema_version < region->highest_fence && i < keys.len; i++) {
        if (schema_version < descriptor_fence_at(region->descriptor, keys.items[i]))
            return true;
    }
    return false;
}

/* ---- Answering ---- */

struct buf *command_values(struct command *command)
{
    command->service->values.len = 0;
    return &command->service->values;
}

static void stop_waiting(struct command *command)
{
    if (LIKELY(command->waiting_bytes == 0))
        return;
    command->service->waiting_bytes -= command->waiting_bytes;
    command->waiting_bytes = 0;
    mvcc_stop_waiting(&command->waiter);
    list_remove(&command->region_wait.link);
    deadlock_unwatch(&command->service->deadlocks, &command->watch);
    io_timer_stop(io_of(command), &command->timer);
    io_task_cancel(&command->task);
}

void command_reply(struct command *command, const void *response)
{
    stop_waiting(command);
    rpc_reply(command->request, response);
}

void command_fail(struct command *command, const struct error *err)
{
    if (err->code == ERR_CORRUPT || err->code == ERR_IO)
        io_log(io_of(command), LOG_ERROR, "region %" PRIu64 ": %s", command->header->region_id, err->message);
    stop_waiting(command);
    rpc_fail(command->request, err);
}

void command_check_store(struct command *command, const struct error *err)
{
    if (err->code == ERR_CORRUPT || err->code == ERR_IO)
        io_halt(io_of(command), err);
}

static Kv__Refusal *refusal_new(struct command *command, Kv__Refusal__Reason reason)
{
    Kv__Refusal *refusal = ARENA_NEW(&command->request->arena, Kv__Refusal);
    kv__refusal__init(refusal);
    refusal->reason = reason;
    return refusal;
}

static void *response_with(struct command *command, Kv__Refusal *refusal)
{
    const ProtobufCMessageDescriptor *type = command->type->response;
    char *response = arena_alloc(&command->request->arena, type->sizeof_message);
    protobuf_c_message_init(type, response);
    ASSERT(type->fields[0].descriptor == &kv__refusal__descriptor);
    *(Kv__Refusal **)(response + type->fields[0].offset) = refusal;
    return response;
}

/* For reasons that tell the client that nothing has happened. */
static void turn_away(struct command *command, Kv__Refusal *refusal)
{
    if (!command->has_written) {
        command_reply(command, response_with(command, refusal));
        return;
    }
    struct error err;
    error_format(&err, ERR_OUTCOME_UNKNOWN, "Region %" PRIu64 " changed while it served a write",
                 command->header->region_id);
    command_fail(command, &err);
}

static void refuse_not_leader(struct command *command, uint64_t leader_store_id)
{
    Kv__Refusal *refusal = refusal_new(command, KV__REFUSAL__REASON__NOT_LEADER);
    refusal->leader_store_id = leader_store_id;
    turn_away(command, refusal);
}

/* The region may have been merged into the one that now has its keys. */
static void refuse_absent(struct command *command)
{
    Kv__Refusal *refusal = refusal_new(command, KV__REFUSAL__REASON__NOT_LEADER);
    const struct region *heir = command->has_span ? regions_from(command->service->regions, command->span.start) : NULL;
    if (heir != NULL && key_range_contains(heir->range, command->span.start)) {
        refusal->regions = ARENA_NEW(&command->request->arena, Meta__Region *);
        refusal->regions[refusal->n_regions++] = region_describe(heir, &command->request->arena);
    }
    turn_away(command, refusal);
}

static void refuse_stale(struct command *command, const struct region *asked)
{
    struct arena *arena = &command->request->arena;
    VEC(Meta__Region *) listed = {0};
    VEC_PUSH(arena, &listed, region_describe(asked, arena));
    struct slice end = command->span.end;
    for (const struct region *region = regions_from(asked->regions, command->span.start);
         command->has_span && region != NULL && listed.len < LISTED_REGIONS_MAX &&
         (end.len == 0 || slice_compare(region->range.start, end) <= 0);
         region = region_next(region)) {
        if (region != asked)
            VEC_PUSH(arena, &listed, region_describe(region, arena));
    }
    Kv__Refusal *refusal = refusal_new(command, KV__REFUSAL__REASON__STALE_EPOCH);
    refusal->regions = listed.items;
    refusal->n_regions = listed.len;
    turn_away(command, refusal);
}

static Kv__Refusal *refusal_for(struct command *command, const struct step *step)
{
    static const Kv__Refusal__Reason reasons[] = {
        [VERDICT_LOCKED] = KV__REFUSAL__REASON__LOCKED,
        [VERDICT_UNWRITTEN] = KV__REFUSAL__REASON__BUSY,
        [VERDICT_BUSY] = KV__REFUSAL__REASON__BUSY,
        [VERDICT_FENCED] = KV__REFUSAL__REASON__SCHEMA_CHANGED,
        [VERDICT_DISK_FULL] = KV__REFUSAL__REASON__DISK_FULL,
        [VERDICT_WRITE_CONFLICT] = KV__REFUSAL__REASON__WRITE_CONFLICT,
        [VERDICT_ALREADY_EXISTS] = KV__REFUSAL__REASON__ALREADY_EXISTS,
        [VERDICT_ROLLED_BACK] = KV__REFUSAL__REASON__ROLLED_BACK,
        [VERDICT_COMMITTED] = KV__REFUSAL__REASON__COMMITTED,
        [VERDICT_COLLECTED] = KV__REFUSAL__REASON__SNAPSHOT_COLLECTED,
    };
    struct arena *arena = &command->request->arena;
    Kv__Refusal *refusal = refusal_new(command, reasons[step->verdict]);
    refusal->key = bytes_of(step->key);
    if (step->verdict != VERDICT_LOCKED)
        return refusal;

    struct lock_holder holder = mvcc_holder(step);
    Kv__Lock *lock = ARENA_NEW(arena, Kv__Lock);
    kv__lock__init(lock);
    lock->key = refusal->key;
    lock->primary = bytes_of(holder.primary);
    lock->start_ts = holder.start_ts;
    lock->is_pessimistic = holder.is_pessimistic;
    lock->is_streamed = holder.is_streamed;
    lock->is_expired = holder.expiry_ms <= step->now_ms;
    refusal->locks = ARENA_NEW(arena, Kv__Lock *);
    refusal->locks[refusal->n_locks++] = lock;
    return refusal;
}

/* ---- Waiting ---- */

static void run_again(struct io_task *task)
{
    struct command *command = CONTAINER_OF(task, struct command, task);
    stop_waiting(command);
    if (command->waiter.is_dismissed)
        turn_away(command, refusal_new(command, KV__REFUSAL__REASON__ROLLED_BACK));
    else
        run(command);
}

static void wake(struct command *command)
{
    io_defer(io_of(command), &command->task, IO_PHASE_RUN);
}

static void on_key_ready(struct mvcc_waiter *waiter)
{
    wake(CONTAINER_OF(waiter, struct command, waiter));
}

static void on_region_changed(struct region_wait *wait, const struct error *err)
{
    wake(CONTAINER_OF(wait, struct command, region_wait));
}

static void on_batch_ended(struct region_wait *wait, const struct error *err)
{
    struct command *command = CONTAINER_OF(wait, struct command, region_wait);
    if (err != NULL)
        refuse_not_leader(command, 0);
    else if (command->held_response != NULL)
        command_reply(command, command->held_response);
    else
        wake(command);
}

static void on_watch_ended(struct deadlock_watch *watch, enum watch_end how)
{
    struct command *command = CONTAINER_OF(watch, struct command, watch);
    if (how == WATCH_WITHDRAWN)
        wake(command);
    else
        turn_away(command, refusal_new(command, how == WATCH_DEADLOCK ? KV__REFUSAL__REASON__DEADLOCK
                                                                      : KV__REFUSAL__REASON__BUSY));
}

static uint64_t lock_deadline(const struct command *command, struct lock_holder holder)
{
    uint64_t earliest_ms = command->arrived_ms + (command->waiter_ts != 0 ? EXPIRED_WAIT_MS : 0);
    return MIN(command->arrived_ms + command->wait_ms, MAX(holder.expiry_ms, earliest_ms));
}

static void on_deadline(struct io_timer *timer)
{
    struct command *command = CONTAINER_OF(timer, struct command, timer);
    /* The lock may have been renewed or passed on. Running again would lose the place in its queue. */
    struct lock_holder holder = mvcc_awaited(&command->waiter);
    if (holder.start_ts != 0 && lock_deadline(command, holder) > io_now_ms(io_of(command)))
        io_timer_start(io_of(command), timer, lock_deadline(command, holder));
    else if (!deadlock_withdraw(&command->service->deadlocks, &command->watch))
        wake(command);
}

static void count_as_waiting(struct command *command)
{
    command->waiting_bytes = command->request->arena.reserved_bytes;
    command->service->waiting_bytes += command->waiting_bytes;
}

static bool takes_waiters(const struct kv_service *service)
{
    return !service->is_stopping && service->waiting_bytes < WAITING_BYTES_MAX;
}

/* False if the command may not wait (any longer). */
static bool begin_wait(struct command *command, uint64_t deadline_ms)
{
    if (io_now_ms(io_of(command)) >= deadline_ms || !takes_waiters(command->service))
        return false;
    count_as_waiting(command);
    command->timer.fire = on_deadline;
    io_timer_start(io_of(command), &command->timer, deadline_ms);
    return true;
}

static bool wait_for_region(struct command *command, struct region *region)
{
    if (!begin_wait(command, command->arrived_ms + ADMISSION_WAIT_MS))
        return false;
    command->region_wait.done = on_region_changed;
    region_await_change(region, &command->region_wait);
    return true;
}

static bool wait_for_key(struct command *command, const struct step *step)
{
    bool is_lock = step->verdict == VERDICT_LOCKED;
    if (!is_lock && step->verdict != VERDICT_UNWRITTEN)
        return false;
    if (!begin_wait(command,
                    is_lock ? lock_deadline(command, mvcc_holder(step)) : command->arrived_ms + ADMISSION_WAIT_MS))
        return false;
    command->waiter.wake = on_key_ready;
    mvcc_wait(step, &command->waiter);
    if (is_lock && command->waiter_ts != 0) {
        command->watch =
            (struct deadlock_watch){on_watch_ended, &command->waiter, command->request, command->waiter_ts};
        deadlock_watch(&command->service->deadlocks, &command->watch);
    }
    return true;
}

static void preload(struct io_job *job)
{
    const struct command *command = CONTAINER_OF(job, struct command, preload);
    engine_preload(command->service->regions->store, command->keys_to_preload.items, command->keys_to_preload.len);
}

static void on_preloaded(struct io_job *job)
{
    struct command *command = CONTAINER_OF(job, struct command, preload);
    command->keys_to_preload.len = 0;
    wake(command);
}

static void wait_for_disk(struct command *command)
{
    count_as_waiting(command);
    command->service->regions->cold_request_count++;
    command->preload = (struct io_job){.work = preload, .done = on_preloaded};
    io_submit(io_of(command), IO_LANE_LOOKUP, &command->preload);
}

static void *copy_response(struct command *command, const struct step *step, const void *response)
{
    if (step->verdict != VERDICT_DONE || !command->type->answers_with_numbers)
        return message_copy(response, step->arena);
    size_t size = command->type->response->sizeof_message;
    return memcpy(arena_alloc(step->arena, size), response, size);
}

static void answer_after_commit(struct command *command, struct leader *leader, const struct step *step,
                                const void *response)
{
    command->held_response = response != NULL ? copy_response(command, step, response) : NULL;
    count_as_waiting(command);
    command->region_wait.done = on_batch_ended;
    leader_await_commit(leader, step->rests_on, &command->region_wait);
}

void command_conclude(struct command *command, struct leader *leader, const struct step *step, int result,
                      const void *response, const struct error *err)
{
    struct buf *values = &command->service->values;
    command->has_written |= step->has_written;
    if (step->has_written && step->is_decided)
        leader_flush_soon(leader);
    else if (step->has_written)
        leader_flush(leader);
    else if (step->verdict == VERDICT_UNWRITTEN || step->rests_on == leader->mvcc.batch)
        leader_hurry(leader);
    if (result < 0 && err->code == ERR_WOULD_BLOCK) {
        wait_for_disk(command);
    } else if (result < 0) {
        command_check_store(command, err);
        command_fail(command, err);
    } else if (!wait_for_key(command, step)) {
        if (step->verdict != VERDICT_DONE)
            response = response_with(command, refusal_for(command, step));
        if (leader_has_committed(leader, step->rests_on))
            command_reply(command, response);
        else
            answer_after_commit(command, leader, step, response);
    }
    if (values->capacity > KEPT_VALUES_BYTES_MAX)
        buf_fini(values);
}

/* ---- Running ---- */

static void run(struct command *command)
{
    struct regions *regions = command->service->regions;
    struct region *region = regions_find(regions, command->header->region_id);
    if (region == NULL) {
        refuse_absent(command);
        return;
    }
    struct leader *leader = region->leader;
    uint64_t epoch = region->descriptor->range_epoch;
    if (command->header->range_epoch < epoch ||
        (leader != NULL && (command->header->range_epoch != epoch || !is_span_within(command, region->range)))) {
        refuse_stale(command, region);
    } else if (leader == NULL) {
        uint64_t likely_leader = region_likely_leader(region);
        if (likely_leader != regions->store_id || !wait_for_region(command, region))
            refuse_not_leader(command, likely_leader != regions->store_id ? likely_leader : 0);
    } else if (!leader_admits(leader, command->type->may_write)) {
        if (!wait_for_region(command, region))
            turn_away(command, refusal_new(command, KV__REFUSAL__REASON__BUSY));
    } else {
        struct step step = {&leader->mvcc, &command->request->arena, io_now_ms(regions->io)};
        step.avoids_disk = command->keys_to_preload.len > 0 && takes_waiters(command->service);
        leader->traffic.requests++;
        if (UNLIKELY(leader->halving != NULL) && command->has_span)
            halving_offer(leader->halving, command->span, !command->span_includes_end);
        command->type->execute(command, leader, &step);
    }
}

void *command_new(size_t size, const struct command_type *type, struct kv_service *service, struct rpc_request *request,
                  const Kv__Header *header)
{
    struct command *command = arena_zalloc(&request->arena, 1, size);
    command->type = type;
    command->service = service;
    command->request = request;
    command->header = header;
    command->wait_ms = BRIEF_WAIT_MS;
    command->task.run = run_again;
    command_require(command, header != NULL, "it has no header");
    return command;
}

void command_start(struct command *command)
{
    if (UNLIKELY(command->flaw != NULL)) {
        struct error err;
        error_format(&err, ERR_BAD_REQUEST, "Malformed %s: %s",
                     ((const ProtobufCMessage *)command->request->message)->descriptor->short_name, command->flaw);
        rpc_fail(command->request, &err);
        return;
    }
    command->arrived_ms = io_now_ms(io_of(command));
    run(command);
}
