/* The inside of a transaction, for the files of this folder. */
#pragma once

#include "sqlnode/txn/resolve.h"
#include "sqlnode/txn/txn.h"
#include "sqlnode/txn/write_buffer.h"

/* What is left to do on the stores once the caller has its answer. */
struct txn_cleanup {
    Kv__ResolveRequest__Action action;
    uint64_t commit_ts;
    const struct slice *keys; /* prewritten, or possibly so */
    size_t key_count;
};

struct txn {
    struct write_buffer *buffer;
    size_t carried_bytes;      /* the whole MiBs that the buffer began with, which staging cannot free */
    struct txn_stream *stream; /* NULL unless it is streamed */
    struct list marks;
    struct budget_share memory;
    struct kv_client *client;
    struct txn_options options;
    size_t references; /* the caller's, and those of background fibers */
    struct list_link open_link;

    uint64_t start_ts;
    uint64_t snapshot_ts;
    uint64_t current_ts;        /* for TXN_CURRENT; 0 until this statement needs it */
    uint64_t newest_tso;        /* of all that the transaction has fetched */
    bool has_read_uncommitted;  /* see `hides_reads` */
    uint64_t newest_version_ts; /* of all the keys that it has locked */
    uint64_t schema_version;
    bool has_read;
    bool skips_async_commit; /* the simulator's way to two phases with few bytes */

    struct buffer_entry *primary; /* NULL until a lock is held on a store, or the commit begins */
    size_t locked_count;          /* entries whose lock is not LOCK_NONE */
    bool has_shares;
    size_t cached_bytes; /* of their values */
    struct io_timer keep_alive;
    bool is_kept_alive;
    struct txn_cleanup cleanup;
};

static inline bool txn_is_pessimistic(const struct txn *txn)
{
    return txn->options.mode == TXN_PESSIMISTIC;
}

/* Any other key is absent, without asking a store. */
static inline bool key_is_storable(struct slice key)
{
    return key.len > 0 && key.len <= TXN_KEY_BYTES_MAX;
}

struct slice txn_share_key(const struct txn *txn, struct slice key, struct arena *arena);
/* For a request, in `own`; NULL if the transaction has staged no write below `below`. */
Kv__OwnWrites *txn_own_writes(const struct txn *txn, size_t below, Kv__OwnWrites *own);
size_t txn_staged_below(const struct txn *txn);
struct txn_keys txn_buffered_overtaken_keys(const struct txn *txn, struct key_range range, struct arena *arena);
/* After staging: replaces the buffer with one that has only the primary, the shares and the locks in doubt. */
void txn_renew_buffer(struct txn *txn, struct marks marks);

/* These two yield. The second comes before every read. */
MUST_CHECK int txn_fetch_tso(struct txn *txn, uint64_t *ts, struct error *err);
MUST_CHECK int txn_read_ts(struct txn *txn, enum txn_view view, uint64_t *ts, struct error *err);

MUST_CHECK int txn_check_size(struct txn *txn, size_t added_bytes, struct error *err);
/* The message is `prefix`, then as much of the key in hex as fits. */
MUST_CHECK int fail_naming_key(enum error_code code, const char *prefix, struct slice key, struct error *err);
/* With the transaction's client, schema version and interruption flag. */
struct dispatch txn_dispatch(const struct txn *txn, int (*send)(struct batch *batch, struct error *err));
struct lock_waiter txn_as_reader(const struct txn *txn);

/* Renews the primary's lock from now until the end. May be repeated. */
void txn_keep_alive(struct txn *txn);
/* Gives up the caller's reference. In the background, does `txn->cleanup` and releases the remaining locks. */
void txn_end(struct txn *txn);

/* Takes in the packed values that answer a batch of keys. */
MUST_CHECK int batch_unpack_values(struct batch *batch, ProtobufCBinaryData packed,
                                   int (*take)(struct batch *batch, size_t index, uint64_t version_ts,
                                               struct slice value, struct error *err),
                                   struct error *err);
