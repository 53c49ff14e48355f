/* Inserts, updates and deletes whole rows of one table in `context->txn`, with all that this entails: defaults, NOT
 * NULL, generated ids and columns, CHECK, partitions, every index, unique keys and foreign keys.
 *
 * A row is an array of `table->column_count` values, which the writer may change and does not keep. Pass rows in
 * batches of up to WRITER_BATCH_ROWS, or all those of an INSERT ... VALUES: a batch takes one round trip for its locks,
 * and its generated ids are consecutive. Its rows still take effect one after another.
 * All calls may yield. After a failure the caller undoes the statement's writes. */
#pragma once

#include "sqlnode/table/bound.h"

#define WRITER_BATCH_ROWS 512

enum on_duplicate {
    DUPLICATE_FAIL, /* ERR_DUP_ENTRY; a warning under IGNORE */
    DUPLICATE_REPLACE,
    DUPLICATE_UPDATE,
};

struct table_writer;

struct writer_options {
    bool ignores_errors; /* IGNORE: bad values are adjusted and refused rows are skipped, each with a warning */
    bool is_single_row;  /* an INSERT of one row, where NULL for NOT NULL is an error in every sql_mode */
    /* The same for what ON DUPLICATE KEY UPDATE assigns, which is so unless the INSERT lists several rows. */
    bool refuses_null_updates;
    /* From a PARTITION clause: a flag for each partition, or NULL for all. */
    const bool *allowed_partitions;

    enum on_duplicate on_duplicate;
    /* For DUPLICATE_UPDATE. `updated` starts as writer_copy_row() of the row in the way; assign to it. */
    int (*update_duplicate)(void *owner, const struct value *proposed, struct value *updated, struct error *err);
    void *owner;
};

struct write_counts {
    uint64_t inserted;
    uint64_t deleted;   /* also by REPLACE */
    uint64_t updated;   /* also by ON DUPLICATE KEY UPDATE */
    uint64_t unchanged; /* updated to what they were */
    uint64_t skipped;   /* by IGNORE */
};

/* Both arguments must outlive it. */
struct table_writer *writer_new(struct context *context, const struct bound_table *table,
                                const struct writer_options *options);
void writer_free(struct table_writer *writer);
const struct write_counts *writer_counts(const struct table_writer *writer);

/* ---- Making rows. These live in `arena`, as do the values assigned to them. ---- */

/* Starts the next row of an INSERT. It is all NULL. */
struct value *writer_new_row(struct table_writer *writer, struct arena *arena);
/* Starts the next row of an UPDATE, from the row as it is. */
struct value *writer_copy_row(struct table_writer *writer, const struct value *old_row, struct arena *arena);

/* Stores a value of `type` in the row that was started last, converting it as sql_mode says. The value is copied. */
MUST_CHECK int writer_assign(struct table_writer *writer, struct value *row, size_t column, struct value value,
                             const struct type *type, struct arena *arena, struct error *err);
/* The keyword DEFAULT. */
MUST_CHECK int writer_assign_default(struct table_writer *writer, struct value *row, size_t column, struct arena *arena,
                                     struct error *err);
/* Ends the row that was started last, by filling what was not assigned: defaults for an INSERT, and ON UPDATE
 * CURRENT_TIMESTAMP for an UPDATE. `update_duplicate` does not call it. */
MUST_CHECK int writer_end_row(struct table_writer *writer, struct value *row, struct arena *arena, struct error *err);

/* The value of DEFAULT(column). */
MUST_CHECK int column_default(struct context *context, const struct column *column, struct value *value,
                              struct error *err);

/* ---- Writing them ---- */

/* Sets `insert_id` and `first_generated_id` of `context->outcome`. In an optimistic attempt, a plain INSERT reads
 * nothing and leaves duplicates for the commit to find. */
MUST_CHECK int writer_insert(struct table_writer *writer, struct value *const *rows, size_t count, struct error *err);
/* Each old row was decoded in full from a value that txn_lock() gave, and comes up once in the statement.
 * A row that does not change is not written. */
MUST_CHECK int writer_update(struct table_writer *writer, const struct value *const *old_rows,
                             struct value *const *new_rows, size_t count, struct error *err);
MUST_CHECK int writer_delete(struct table_writer *writer, const struct value *const *old_rows, size_t count,
                             struct error *err);
