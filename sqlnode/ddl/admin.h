/* The ADMIN statements. They read in `context->txn`, as of `context->schema`, and yield. */
#pragma once

#include "sqlnode/ddl/report.h"

/* Fails if the rows and the index entries disagree. `index_name` is NULL for all indexes. */
MUST_CHECK int admin_check_table(struct context *context, struct ast_table_name name, const char *index_name,
                                 struct error *err);
MUST_CHECK int admin_show_jobs(struct report *report, uint64_t ended_count, struct error *err);
MUST_CHECK int admin_cancel_jobs(struct report *report, struct ast_numbers ids, struct error *err);
