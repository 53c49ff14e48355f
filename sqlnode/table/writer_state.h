/* What the files that make up the writer share. */
#pragma once

#include "sqlnode/table/entries.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/table/writer.h"

struct table_writer {
    struct context *context;
    const struct table *table;
    const struct bound_table *bound;
    const struct writer_options *options;
    struct write_counts counts;
    struct entry_maker maker;
    struct arena scratch; /* for one batch */

    /* The row that was started last. */
    uint64_t row_number;
    const struct value *old_row; /* NULL in an INSERT */

    uint64_t reported_id; /* what this writer last made the outcome's `insert_id` */

    /* Foreign keys. */
    struct table_writer *cause; /* the writer whose change cascaded to this one, or NULL */
    bool is_updating;
    struct references *references; /* NULL until first used */

    bool is_assigned[]; /* by column, in the row that was started last */
};

/* One row's change. An insert has no old side, and a delete no new one. */
struct row_change {
    const struct value *old_row;
    struct value *new_row;
    struct entry *old_entries;
    struct entry *new_entries;
};

/* Makes the entries of both sides, once the new row's derived columns are computed and its checks hold. */
MUST_CHECK int change_prepare(struct table_writer *writer, struct row_change *change, struct error *err);
/* Locks at once what the changes will need. It leaves out any that is not prepared. */
MUST_CHECK int changes_lock(struct table_writer *writer, const struct row_change *changes, size_t count,
                            struct error *err);
/* Finds the first entry of the new side, from position `*position` on, whose key another row has. `*taken` is then
 * that key's value, and otherwise has NULL `data`. */
MUST_CHECK int change_find_conflict(struct table_writer *writer, const struct row_change *change, size_t *position,
                                    struct slice *taken, struct error *err);
/* Writes and counts a prepared change, and follows foreign keys. Fails with ERR_DUP_ENTRY on a conflict. */
MUST_CHECK int change_apply(struct table_writer *writer, const struct row_change *change, struct error *err);
/* All three steps for one change. */
MUST_CHECK int change_run(struct table_writer *writer, struct row_change *change, struct error *err);

/* Whether duplicates are left for the commit to find. */
bool writer_defers_checks(const struct table_writer *writer);
/* Locks a row and reads it into the scratch arena. `*row` is NULL if there is none. */
MUST_CHECK int writer_lock_row(struct table_writer *writer, struct slice key, struct value **row, struct error *err);
/* Under IGNORE, turns the refusal of one row into a warning and undoes what followed `savepoint`. Otherwise fails. */
MUST_CHECK int writer_skip_row(struct table_writer *writer, struct txn_savepoint savepoint, struct error *err);
bool rows_identical(const struct table *table, const struct value *a, const struct value *b);
