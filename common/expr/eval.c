#include "common/expr/eval.h"

#include <stdio.h>

#include "common/expr/report.h"
#include "common/io/fiber.h"

#define SPENT_PACKETS_MAX 8
#define SPENT_BYTES_ALWAYS_ALLOWED (64 * MIB)

static void warnings_vadd(struct warnings *warnings, enum warning_level level, enum error_code code, const char *format,
                          va_list arguments) PRINTF_LIKE(4, 0);

static void warnings_vadd(struct warnings *warnings, enum warning_level level, enum error_code code, const char *format,
                          va_list arguments)
{
    warnings->count++;
    if (warnings->kept.len == WARNINGS_KEPT_MAX)
        return;
    char message[ERROR_MESSAGE_BYTES];
    vsnprintf(message, sizeof(message), format, arguments);
    VEC_PUSH(&warnings->arena, &warnings->kept,
             (struct warning){level, code, arena_string(&warnings->arena, slice_of_string(message))});
}

void warnings_add(struct warnings *warnings, enum warning_level level, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warnings_vadd(warnings, level, code, format, arguments);
    va_end(arguments);
}

void warnings_clear(struct warnings *warnings)
{
    arena_fini(&warnings->arena);
    *warnings = (struct warnings){0};
}

static bool pause_evaluation(struct effort *effort)
{
    struct eval *eval = CONTAINER_OF(effort, struct eval, effort);
    if (eval->shared_loop != NULL)
        fiber_yield(eval->shared_loop);
    if (eval->interrupted != NULL && *eval->interrupted)
        eval_fail(eval, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
    return eval_has_failed(eval);
}

void eval_init(struct eval *eval, struct arena *arena)
{
    *eval = (struct eval){
        .arena = arena,
        .effort.pause = pause_evaluation,
        .sql_mode = MODE_DEFAULT,
        .collation = COLLATION_DEFAULT,
        .max_allowed_packet = 64 * MIB,
        .group_concat_max_len = 1024,
        .div_precision_increment = 4,
    };
}

void eval_fini(struct eval *eval)
{
    warnings_clear(&eval->warnings);
}

void eval_start_statement(struct eval *eval, int64_t now_micros)
{
    eval->now_micros = now_micros;
    eval->sequence_count = 0;
    eval->effort.steps = 0;
    eval->spent_bytes = 0;
}

struct value eval_now(const struct eval *eval, const struct type *type)
{
    struct value utc = temporal_round(datetime_from_epoch_micros(eval->now_micros), type->scale, true);
    return type->id == TYPE_TIMESTAMP ? utc : time_zone_to_local(eval->time_zone, utc);
}

struct value eval_implicit_default(const struct eval *eval, const struct type *type)
{
    return type->id == TYPE_TIMESTAMP ? eval_now(eval, type) : value_zero(type);
}

static void report(struct eval *eval, bool is_error, enum error_code code, const char *format, va_list arguments)
    PRINTF_LIKE(4, 0);

static void report(struct eval *eval, bool is_error, enum error_code code, const char *format, va_list arguments)
{
    if (eval_has_failed(eval))
        return;
    if (!is_error) {
        warnings_vadd(&eval->warnings, LEVEL_WARNING, code, format, arguments);
        return;
    }
    eval->failure.code = code;
    vsnprintf(eval->failure.message, sizeof(eval->failure.message), format, arguments);
}

struct value eval_fail(struct eval *eval, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(eval, true, code, format, arguments);
    va_end(arguments);
    return VALUE_OF_NULL;
}

struct value eval_warn(struct eval *eval, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(eval, eval->is_strict, code, format, arguments);
    va_end(arguments);
    return VALUE_OF_NULL;
}

struct value eval_fail_with(struct eval *eval, const struct error *err)
{
    return eval_fail(eval, err->code, "%s", err->message);
}

void eval_spend(struct eval *eval, size_t bytes)
{
    uint64_t limit = MAX(SPENT_PACKETS_MAX * eval->max_allowed_packet, SPENT_BYTES_ALWAYS_ALLOWED);
    eval->spent_bytes += bytes;
    if (eval->spent_bytes > limit)
        eval_fail(eval, ERR_OUT_OF_MEMORY, "An expression needs more than %llu bytes for its intermediate results",
                  (unsigned long long)limit);
}

struct trial trial_begin(const struct eval *eval)
{
    return (struct trial){eval->warnings.count, eval->warnings.kept.len, eval->borrowed_date_count};
}

bool trial_end(struct eval *eval, struct trial trial)
{
    bool was_clean = !eval_has_failed(eval) && eval->warnings.count == trial.warning_count &&
                     eval->borrowed_date_count == trial.borrowed_date_count;
    eval->failure.code = ERR_NONE;
    eval->warnings.count = trial.warning_count;
    eval->warnings.kept.len = trial.kept_count;
    return was_clean;
}
