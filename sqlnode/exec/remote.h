/* A reader's side of pushdown: the fragment for this run, and the results that come back. */
#pragma once

#include "sqlnode/exec/cursor.h"
#include "sqlnode/plan/pushdown.h"

struct remote {
    struct txn_fragment fragment;
    struct op *reader;
    struct slice bytes; /* packed when a scan first needs them */
    bool is_packed;
};

/* The reader's plan has a pushdown. */
void remote_init(struct remote *remote, struct op *reader);
/* Fills the slots from a result. Returns 1 if it passes the reader's other conditions, 0 if not, or -1. */
MUST_CHECK int remote_read_result(struct op *reader, struct entry result, struct error *err);

/* For EXPLAIN: where this run, with its parameters and its transaction, has a reader's fragment run. */
enum remote_reach {
    REACH_NONE,
    REACH_UNWRITTEN_RANGES, /* the transaction has written to the index, perhaps outside the ranges */
    REACH_ALL,
};

enum remote_reach remote_reach(struct run *run, const struct plan *reader);
/* The fragment with this run's limit. */
struct fragment remote_fragment(struct run *run, const struct pushdown *pushdown);

/* Whether the kvnode has already done the operator's work on the current row. */
static inline bool operator_has_result(const struct op *op)
{
    return op->plan->pushdown != NULL && !value_is_null(op->run->slots[op->plan->pushdown->result_slot]);
}
