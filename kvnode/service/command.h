/* A request on its way through a region: admission, a step, waits, and the answer. It needs no fiber.
 *
 * A handler checks the request's form and starts a command. The command finds the region's leader and runs its step
 * there. If the step has to wait, the whole of that runs again afterwards, since anything may have changed.
 *
 * C1. A command is answered exactly once, and lives in its request's arena until then.
 * C2. An answer is held back until the batch that it rests on has committed.
 * C3. Once a command has written, a lost leader is reported as an unknown outcome, never as a refusal.
 * C4. Every wait has a deadline, or ends with the leader's term or with a read from the disk. Waiting requests hold
 *     bounded memory. */
#pragma once

#include "kvnode/region/leader.h"
#include "kvnode/service/service.h"
#include "proto/kv.pb-c.h"

#define KEY_BYTES_MAX (16 * KIB)
#define VALUE_BYTES_MAX (8 * MIB)
#define REQUEST_KEYS_MAX 65536
/* For a lock that is about to go, on requests that do not say how long they wait. */
#define BRIEF_WAIT_MS 200

struct command;

struct command_type {
    const ProtobufCMessageDescriptor *response; /* its first field is the refusal */
    bool may_write;
    /* Runs the step and ends in one of the calls under "Ending a run". */
    void (*execute)(struct command *command, struct leader *leader, struct step *step);
    bool answers_with_numbers; /* a response with no refusal points at nothing, so holding it is cheap */
    bool avoids_disk;          /* if its step misses the caches, a job reads its keys, and it runs again */
};

struct command {
    const struct command_type *type;
    struct kv_service *service;
    struct rpc_request *request;
    const Kv__Header *header;

    /* Set by the handler. */
    uint64_t wait_ms;   /* for a lock */
    uint64_t waiter_ts; /* of a transaction that may hold locks while it waits; otherwise 0 */
    struct mvcc_waiter waiter;

    /* The rest is private. */
    const char *flaw; /* the first that the checks found */
    bool has_span;
    struct key_range span; /* of the keys that it names */
    bool span_includes_end;
    VEC(struct slice) keys_to_preload; /* emptied once they are */
    uint64_t arrived_ms;
    bool has_written;
    size_t waiting_bytes;
    void *held_response;
    struct region_wait region_wait;
    struct deadlock_watch watch;
    struct io_timer timer;
    struct io_task task;
    struct io_job preload;
};

/* A zeroed `container` in the request's arena, whose first member is the command. */
#define COMMAND_NEW(container, type, service, request, header) \
    ((container *)command_new(sizeof(container), (type), (service), (request), (header)))

void *command_new(size_t size, const struct command_type *type, struct kv_service *service, struct rpc_request *request,
                  const Kv__Header *header);

/* ---- Checking a request. The first flaw is kept, and command_start() answers with it. ---- */

static inline bool command_require(struct command *command, bool condition, const char *flaw)
{
    if (UNLIKELY(!condition) && command->flaw == NULL)
        command->flaw = flaw;
    return condition;
}

/* One that pd has issued, or that a kvnode has computed. */
uint64_t command_timestamp(struct command *command, uint64_t ts);
/* A key that may lie in any region. */
struct slice command_any_key(struct command *command, struct slice key);
/* These must lie in the region. A command names keys or one range, not both. */
struct slice command_key(struct command *command, struct slice key);
struct key_list command_keys(struct command *command, const ProtobufCBinaryData *keys, size_t count);
void command_range(struct command *command, struct key_range range);
/* The same for a request's own field, which must be there and not be empty. */
struct key_range command_asked_range(struct command *command, const Kv__Range *asked);
struct lock_claim command_claim(struct command *command, uint64_t start_ts, ProtobufCBinaryData primary,
                                uint32_t ttl_ms);
/* For the mutation at `index`, which follows the key `previous`. */
void command_mutation(struct command *command, const struct mutation *mutation, struct slice previous, size_t index);

void command_start(struct command *command);

/* Whether a fence at one of the keys is above the request's schema version. */
bool command_is_fenced(const struct command *command, const struct region *region, struct key_list keys);

/* A full disk still takes deletes and changes to the catalog, so that DELETE and DROP can make room. */
bool mutation_needs_room(const struct mutation *mutation);

/* ---- Ending a run ---- */

/* Acts on the step's result and verdict: fails, waits, refuses, or answers with `response`, which it copies if it
 * must. With a NULL `response` the command runs again once the step's batch has committed. */
void command_conclude(struct command *command, struct leader *leader, const struct step *step, int result,
                      const void *response, const struct error *err);
/* For an answer that rests on no batch. */
void command_reply(struct command *command, const void *response);
void command_fail(struct command *command, const struct error *err);
/* For a failure of a step or a scanner. Halts if the store cannot be read: a node that went on leading would fail the
 * request for ever, while the other replicas could serve it. */
void command_check_store(struct command *command, const struct error *err);

/* The service's buffer for the bytes of an answer, emptied. */
struct buf *command_values(struct command *command);
