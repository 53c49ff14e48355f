/* One transaction of a backfill. It first runs without locks: a writer that changes a row also writes or locks every
 * key that the batch would write for the row's old values, so a stale batch cannot commit. Only a batch that keeps
 * losing such races, or has met a key that exists, runs with locks. Whatever takes a batch may yield. */
#pragma once

#include "sqlnode/ddl/backfill.h"
#include "sqlnode/table/entries.h"
#include "sqlnode/table/reference.h"

struct backfill {
    struct context context;
    struct entry_maker maker;
    const struct table *table;
    struct backfill_progress *progress;
    bool rewrites_rows;               /* the pass under way stores new column values, and nothing else */
    VEC(struct reference) references; /* the new foreign keys */
    size_t round_batches;
};

struct stored_row {
    struct slice key;
    struct slice value; /* NULL `data` once the row is gone */
};

/* Zero it, and set `backfill`. A function that fails leaves the error in it. */
struct backfill_batch {
    struct backfill *backfill;
    struct txn *txn;
    struct arena arena;
    VEC(struct stored_row) rows;  /* what it is about; running again needs only their keys */
    VEC(struct slice) entry_keys; /* if it is a share of sorted entries: the one for each of `rows` */
    uint64_t rows_before;         /* for messages */
    bool takes_locks;
    VEC(struct lookup) lookups;

    bool is_refused; /* `err` is about a row, and trying again will not help */
    struct error err;
};

MUST_CHECK int batch_begin(struct backfill_batch *batch);
void batch_fini(struct backfill_batch *batch);

/* Checks a row against the new rules, and gives the entries that this pass must write; the others have no key. */
MUST_CHECK int batch_derive(struct backfill_batch *batch, struct stored_row stored, uint64_t row_number,
                            struct arena *arena, struct value **row, struct entry **entries);
/* For a batch without locks. */
MUST_CHECK int batch_put_entry(struct backfill_batch *batch, const struct entry *entry);
/* Derives and puts all that `rows` need. */
MUST_CHECK int batch_fill_rows(struct backfill_batch *batch);
MUST_CHECK int batch_commit(struct backfill_batch *batch);

/* If the batch failed only because of other writers, does its rows again until they are done. */
MUST_CHECK int batch_recover(struct backfill_batch *batch);
