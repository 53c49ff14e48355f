/* What the optimizer knows of a table's data, how it is gathered, and the cache that planning reads it from.
 * Statistics only steer plans, so they may be missing or stale, and no statement waits for them to be gathered. */
#pragma once

#include "sqlnode/context/context.h"

struct column_statistics {
    uint32_t column_id;
    double null_share;
    double distinct_count;
    /* Values that are not NULL, at even steps through their order. One that repeats is that much more common. */
    const struct value *quantiles;
    size_t quantile_count;
};

struct table_statistics {
    double row_count;
    uint64_t gathered_unix_ms;
    uint64_t gathering_ms; /* how long it took */
    const struct column_statistics *columns;
    size_t column_count;
};

/* ---- The cache, in statistics.c. One for each loop. ---- */

struct statistics_cache *statistics_cache_new(void);
/* After io_drain(). */
void statistics_cache_free(struct statistics_cache *cache);

/* Loads the stored ones if this loop has never looked for them, and then yields. */
void statistics_load_once(const struct context *context, const struct table *table);
/* It changes when a plan that has been kept may be worth making again. */
uint64_t statistics_generation(const struct context *context);
/* NULL if there are none. They last until the caller yields. */
const struct table_statistics *statistics_find(const struct context *context, const struct table *table);
/* A plan has depended on them: loads them, or gathers them anew, in the background if that is due. */
void statistics_refresh(const struct context *context, const struct table *table);
void statistics_count_changes(const struct context *context, const struct table *table, uint64_t row_count);
/* The stored ones, bypassing the cache: in `arena`, or NULL if there are none. Yields. */
MUST_CHECK int statistics_read(const struct context *context, const struct table *table, struct arena *arena,
                               const struct table_statistics **statistics, struct error *err);
/* ANALYZE TABLE: gathers them from a stored table of `context->schema`, in transactions of its own. Yields. */
MUST_CHECK int statistics_analyze(struct context *context, const struct table *table, struct error *err);

/* ---- Gathering, and the stored form, in sample.c ---- */

/* Reads every row, and appends the stored form. Yields. */
MUST_CHECK int statistics_gather(struct io *io, struct txn *txn, const struct table *table, struct buf *stored,
                                 struct error *err);
/* NULL if the bytes are malformed, of an unknown version, or for another table. The result borrows from them. */
const struct table_statistics *statistics_decode(struct slice stored, const struct table *table, struct arena *arena);
