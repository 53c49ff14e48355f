#include "kvnode/mvcc/prune.h"

#include "common/node/tso.h"

/* A horizon that lags by more is standing still, and nothing is noted until it moves again. */
#define HORIZON_LAG_MS_MAX 2000
#define NOTED_BYTES_MAX (4 * MIB)
#define KEPT_BYTES_MAX (4 * KIB)
#define PRUNING_BATCH_BYTES_MAX (1 * MIB)

struct overwrite {
    uint64_t overwritten_ts;
    uint64_t commit_ts;
    uint32_t version_bytes;
    uint32_t key_len; /* the key follows */
};

void prune_note_overwrite(struct mvcc *mvcc, struct slice key, const struct version *version,
                          const struct version *replaced)
{
    if (replaced->commit_ts == 0 || version->value.data == NULL || mvcc->overwrites.len >= NOTED_BYTES_MAX ||
        tso_ms(version->commit_ts) > tso_ms(mvcc->horizon_ts) + HORIZON_LAG_MS_MAX)
        return;
    struct overwrite noted = {version->commit_ts, replaced->commit_ts, (uint32_t)version_bytes(key, replaced),
                              (uint32_t)key.len};
    buf_put(&mvcc->overwrites, slice_of(&noted, sizeof(noted)));
    buf_put(&mvcc->overwrites, key);
}

/* Returns the offset of the next. */
static size_t read_overwrite(const struct mvcc *mvcc, size_t offset, struct overwrite *noted, struct slice *key)
{
    memcpy(noted, mvcc->overwrites.data + offset, sizeof(*noted));
    *key = slice_of(mvcc->overwrites.data + offset + sizeof(*noted), noted->key_len);
    return offset + sizeof(*noted) + key->len;
}

static void drop_first(struct mvcc *mvcc, size_t bytes)
{
    if (bytes == 0)
        return;
    buf_consume(&mvcc->overwrites, bytes);
    if (mvcc->overwrites.len == 0 && mvcc->overwrites.capacity > KEPT_BYTES_MAX)
        buf_fini(&mvcc->overwrites);
}

/* Commits are nearly in the order of their timestamps, so it stops at the first that is too young. */
void mvcc_prune(struct mvcc *mvcc)
{
    size_t done = 0;
    while (done < mvcc->overwrites.len && mvcc->writes.len < PRUNING_BATCH_BYTES_MAX) {
        struct overwrite noted;
        struct slice key;
        size_t next = read_overwrite(mvcc, done, &noted, &key);
        if (noted.overwritten_ts > mvcc->horizon_ts)
            break;
        mvcc->safe_ts = MAX(mvcc->safe_ts, mvcc->horizon_ts); /* N1 */
        store_batch_delete(&mvcc->writes, layout_history_key(key, noted.commit_ts, &mvcc->engine.key));
        mvcc->size.bytes -= MIN(mvcc->size.bytes, noted.version_bytes);
        done = next;
    }
    drop_first(mvcc, done);
}

void prune_forget(struct mvcc *mvcc, uint64_t ts)
{
    size_t forgotten = 0;
    for (size_t offset = 0; offset < mvcc->overwrites.len;) {
        struct overwrite noted;
        struct slice key;
        offset = read_overwrite(mvcc, offset, &noted, &key);
        forgotten = noted.overwritten_ts <= ts ? offset : forgotten;
    }
    drop_first(mvcc, forgotten);
}
