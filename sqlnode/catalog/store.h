/* The catalog's place in the key space. Its keys start with 'm', so they sort before all tables:
 *   m a id                 Account
 *   m c version kind id    Change: how that version differs from the one before
 *   m d id                 Database
 *   m g job                Garbage
 *   m h job                Job, ended
 *   m j job                Job, running
 *   m s partition suffix   empty: a boundary of regions that a user asked for
 *   m t id                 Table
 *   m v                    Head
 * Numbers are 8 bytes, big-endian. Whatever takes a transaction yields, and fails as its reads do. */
#pragma once

#include "common/rpc/message.h"
#include "proto/catalog.pb-c.h"
#include "sqlnode/catalog/draft.h"
#include "sqlnode/txn/txn.h"

#define CATALOG_FORMAT 1

/* Besides those of enum record_kind. */
enum store_section {
    SECTION_CHANGES = 'c',
    SECTION_GARBAGE = 'g',
    SECTION_ENDED_JOBS = 'h',
    SECTION_RUNNING_JOBS = 'j',
    SECTION_BOUNDARIES = 's',
};

#define STORE_HEAD_KEY SLICE_LITERAL("mv")

struct slice store_key(int section, uint64_t id, struct arena *arena);
struct slice store_change_key(uint64_t version, struct record_id id, struct arena *arena);
MUST_CHECK int store_parse_change_key(struct slice key, struct record_id *id, struct error *err);
/* The keys of a section whose first number is from `low` up to but without `high`. */
struct key_range store_range(int section, uint64_t low, uint64_t high, struct arena *arena);

/* NULL comes with ERR_CORRUPT. */
MUST_CHECK void *store_decode(const ProtobufCMessageDescriptor *type, struct slice value, struct arena *arena,
                              struct error *err);
/* An absent value gives the head of a new cluster, at version 0. Also fails with ERR_UNKNOWN_FORMAT. */
MUST_CHECK Catalog__Head *store_decode_head(struct slice value, struct arena *arena, struct error *err);
MUST_CHECK Catalog__Head *store_read_head(struct txn *txn, struct arena *arena, struct error *err);

MUST_CHECK int store_put(struct txn *txn, struct slice key, const void *message, struct error *err);

/* Returns 0 to go on, 1 to stop, or -1. The slices are valid during the call. */
typedef int store_visitor(void *owner, struct slice key, struct slice value, struct error *err);

MUST_CHECK int store_scan(struct txn *txn, struct key_range range, bool reverse, store_visitor *visit, void *owner,
                          struct error *err);
MUST_CHECK int store_delete_range(struct txn *txn, struct key_range range, struct error *err);
