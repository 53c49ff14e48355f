/* Errors and warnings inside the evaluator.
 *
 * So that a value can come back in registers, an error is not returned. It is left in `eval->failure`, and the step
 * that failed gives NULL. Evaluation goes on without side effects until it reaches a public function, which hands the
 * first error to its caller. */
#pragma once

#include "common/expr/eval.h"

/* The arguments for "%.*s", cut to a length that suits a message. */
#define QUOTED(slice) SLICE_PRINTF(slice_of((slice).data, MIN((slice).len, 128)))

/* All three give NULL, for the caller to return. */
struct value eval_fail(struct eval *eval, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* An error if `eval->is_strict`. */
struct value eval_warn(struct eval *eval, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* For an error that a public function or a hook gave. */
struct value eval_fail_with(struct eval *eval, const struct error *err);

static inline bool eval_has_failed(const struct eval *eval)
{
    return eval->failure.code != ERR_NONE;
}

/* Counts work, in the steps of effort.h, and may yield. Returns whether the evaluation has failed, as it soon does with
 * ERR_QUERY_INTERRUPTED once the statement is killed. */
static inline bool eval_should_stop(struct eval *eval, size_t steps)
{
    return effort_add(&eval->effort, steps) || eval_has_failed(eval);
}

/* Each result is within max_allowed_packet, but a tree may have thousands, and none is freed before the last. So this
 * fails with ERR_OUT_OF_MEMORY once one evaluation has made the arena grow by several times that. */
void eval_spend(struct eval *eval, size_t bytes);

/* Spends what the arena has grown by since it held `reserved_before`, and passes `result` on. */
static inline struct value eval_charged(struct eval *eval, size_t reserved_before, struct value result)
{
    if (LIKELY(eval->arena->reserved_bytes <= reserved_before))
        return result;
    eval_spend(eval, eval->arena->reserved_bytes - reserved_before);
    return eval_has_failed(eval) ? VALUE_OF_NULL : result;
}

/* Ends an evaluation: moves its error, if any, to `err`. */
static inline int eval_finish(struct eval *eval, struct error *err)
{
    eval->spent_bytes = 0;
    if (LIKELY(!eval_has_failed(eval)))
        return 0;
    *err = eval->failure;
    eval->failure.code = ERR_NONE;
    return -1;
}

/* An evaluation on trial, whose error and warnings are dropped. */
struct trial {
    uint64_t warning_count;
    size_t kept_count;
    uint64_t borrowed_date_count;
};

struct trial trial_begin(const struct eval *eval);
/* Returns whether there were none, and the result would be the same on another day. */
bool trial_end(struct eval *eval, struct trial trial);
