/* The sessions' place in the key space. Its keys start with 's', between the catalog's and the tables':
 *   s a member slot    Answer
 *   s b                Board
 *   s e lease          Lease
 *   s g                Globals
 *   s n name           NamedLock
 *   s t                TableLocks
 * A value is a byte for its format, then the message. Whatever can fail yields. */
#pragma once

#include "proto/session.pb-c.h"
#include "sqlnode/context/context.h"

#define BOARD_KEY SLICE_LITERAL("sb")
#define GLOBALS_KEY SLICE_LITERAL("sg")
#define TABLE_LOCKS_KEY SLICE_LITERAL("st")

struct slice answer_key(uint64_t member_id, uint8_t slot, struct arena *arena);
struct slice lease_key(uint64_t lease_id, struct arena *arena);
struct slice named_lock_key(const char *name, struct arena *arena);

/* Each gives a message of `type` in `arena`, which is empty if the key is absent, or NULL with `err` filled. */
MUST_CHECK void *record_latest(const struct services *services, struct slice key,
                               const ProtobufCMessageDescriptor *type, struct arena *arena, struct error *err);
MUST_CHECK void *record_lock(struct txn *txn, struct slice key, const ProtobufCMessageDescriptor *type,
                             struct arena *arena, struct error *err);

MUST_CHECK int record_put(struct txn *txn, struct slice key, const void *message, struct error *err);

/* Runs `change` in a transaction of its own, and commits unless it fails. Runs it again after a deadlock. */
MUST_CHECK int records_update(const struct services *services,
                              int (*change)(struct txn *txn, void *argument, struct arena *arena, struct error *err),
                              void *argument, struct error *err);
