/* CREATE SEQUENCE and ALTER SEQUENCE. */
#include "sqlnode/table/sequence.h"

#include "sqlnode/ddl/statement.h"

#define SEQUENCE_CACHE_DEFAULT 1000

/* The last of each kind, or NULL. */
struct sequence_options {
    const struct ast_option *of[AST_OPTION_CYCLE + 1];
};

static struct sequence_options index_options(struct ast_options list)
{
    struct sequence_options options = {0};
    for (size_t i = 0; i < list.len; i++)
        options.of[list.items[i].kind] = &list.items[i];
    return options;
}

/* `kept` if the option is absent, and `otherwise` if it is there without a value. */
static int64_t number_of(const struct ast_option *option, int64_t kept, int64_t otherwise)
{
    return option == NULL ? kept : option->has_no_value ? otherwise : option->signed_number;
}

static int refuse_conflicting_options(const struct table *table, struct error *err)
{
    return error_set(err, ERR_SEQUENCE_CONFLICTING_OPTIONS, "Sequence '%s.%s' values are conflicting", table->database,
                     table->name);
}

static int apply_options(struct table *table, struct sequence_options options, bool is_new, struct error *err)
{
    struct sequence *sequence = &table->sequence;
    sequence->increment = number_of(options.of[AST_OPTION_INCREMENT], is_new ? 1 : sequence->increment, 1);
    bool rises = sequence->increment > 0;
    int64_t lowest = rises ? 1 : INT64_MIN + 1, highest = rises ? INT64_MAX - 1 : -1;
    sequence->min = number_of(options.of[AST_OPTION_MINVALUE], is_new ? lowest : sequence->min, lowest);
    sequence->max = number_of(options.of[AST_OPTION_MAXVALUE], is_new ? highest : sequence->max, highest);
    int64_t first = rises ? sequence->min : sequence->max;
    sequence->start = number_of(options.of[AST_OPTION_START], is_new ? first : sequence->start, first);
    const struct ast_option *cache = options.of[AST_OPTION_CACHE];
    sequence->cache = (uint64_t)number_of(cache, is_new ? SEQUENCE_CACHE_DEFAULT : (int64_t)sequence->cache, 0);
    sequence->cycles = number_of(options.of[AST_OPTION_CYCLE], sequence->cycles, 0) != 0;
    if (options.of[AST_OPTION_COMMENT] != NULL)
        table->comment = options.of[AST_OPTION_COMMENT]->text;

    int64_t cached_span;
    if (sequence->increment == 0 || sequence->min >= sequence->max || sequence->min == INT64_MIN ||
        sequence->max == INT64_MAX || sequence->start < sequence->min || sequence->start > sequence->max ||
        (cache != NULL && !cache->has_no_value && cache->signed_number <= 0) ||
        __builtin_mul_overflow(sequence->cache + 1, sequence->increment, &cached_span))
        return refuse_conflicting_options(table, err);
    return 0;
}

static int start_counter(struct ddl_statement *statement, struct sequence *sequence, struct error *err)
{
    sequence->first_unit = sequence_stride(sequence);
    sequence->overshoot = 0;
    return new_counter(statement, &sequence->counter, err);
}

int plan_create_sequence(struct ddl_statement *statement, struct error *err)
{
    const struct ast_sequence *ast = &statement->ast->sequence;
    struct sequence_options options = index_options(ast->options);
    struct table table;
    if (start_table(statement, ast->name, TABLE_SEQUENCE, &table, err) < 0)
        return excuse_if(statement->ast->is_conditional && err->code == ERR_TABLE_EXISTS, statement->context, err);
    struct sequence *sequence = &table.sequence;
    if (apply_options(&table, options, true, err) < 0 || start_counter(statement, sequence, err) < 0)
        return -1;
    int64_t next = sequence->next_at_zero = number_of(options.of[AST_OPTION_RESTART], sequence->start, sequence->start);
    if ((next < sequence->min || next > sequence->max) && next != sequence_past_end(sequence))
        return refuse_conflicting_options(&table, err);
    return edit_put_table(statement->edit, &table, err);
}

static int64_t within_first_bound(const struct sequence *sequence, int64_t value)
{
    return sequence->increment > 0 ? MAX(value, sequence->min) : MIN(value, sequence->max);
}

static int take_units_up_to(const struct services *services, const struct sequence *sequence, uint64_t unit,
                            struct error *err)
{
    struct autoid_counter counter = {sequence->counter.id, sequence->counter.generation, .batch_size = 1};
    return autoid_rebase(services->autoid, services->io, services->pd, &counter, unit, err);
}

/* The last value among those units. Returns false if they reach past the sequence's end. */
static bool find_last_value(const struct sequence *sequence, uint64_t units, int64_t *last)
{
    if (sequence_value_after(sequence, units - MIN(units, sequence_stride(sequence)), last))
        return true;
    __int128 room = (__int128)(sequence->increment > 0 ? sequence->max : sequence->min) - sequence->next_at_zero;
    *last = (int64_t)(sequence->next_at_zero + room - room % sequence->increment);
    return false;
}

/* A statement may still draw under an earlier definition, up to that one's end. */
static struct sequence with_farthest_end(struct sequence sequence)
{
    if (sequence.increment > 0)
        sequence.max = (int64_t)((uint64_t)sequence.max + sequence.overshoot);
    else
        sequence.min = (int64_t)((uint64_t)sequence.min - sequence.overshoot);
    return sequence;
}

/* Goes on from the last value that any sqlnode has reserved, and with the same counter wherever it can. */
static int continue_after_reserved(struct ddl_statement *statement, const struct sequence *old, struct sequence *new,
                                   struct error *err)
{
    const struct services *services = statement->context->services;
    uint64_t next;
    if (autoid_next_unreserved(services->io, services->pd, old->counter.id, &next, err) < 0)
        return -1;
    uint64_t reserved = next - 1;
    int64_t last;
    bool has_run_out = false;
    if (reserved >= old->first_unit && sequence_value_after(old, 0, &last)) {
        has_run_out = !find_last_value(old, reserved, &last);
        if (__builtin_add_overflow(last, new->increment, &new->next_at_zero))
            new->next_at_zero = new->increment > 0 ? INT64_MAX : INT64_MIN;
    }
    new->next_at_zero = within_first_bound(new, new->next_at_zero);

    bool rises = new->increment > 0;
    __int128 advance = (__int128)new->next_at_zero - old->next_at_zero;
    __int128 first_unit = old->first_unit + (rises ? advance : -advance);
    /* A counter that is past the end is used up, so that not even an earlier definition draws from it. */
    if (has_run_out && take_units_up_to(services, old, UINT64_MAX, err) < 0)
        return -1;
    if (has_run_out || old->cycles || new->cycles || rises != (old->increment > 0) || first_unit > UINT64_MAX)
        return start_counter(statement, new, err);
    new->first_unit = (uint64_t)first_unit;
    new->overshoot = (uint64_t)MAX(rises ? (__int128)old->max - new->max : (__int128)new->min - old->min, 0);
    uint64_t skipped = new->first_unit - MIN(new->first_unit, sequence_stride(new));
    return skipped > reserved ? take_units_up_to(services, old, skipped, err) : 0;
}

int plan_alter_sequence(struct ddl_statement *statement, struct error *err)
{
    const struct ast_sequence *ast = &statement->ast->sequence;
    struct context *context = statement->context;
    struct table_name name;
    if (qualify(context, ast->name, &name, err) < 0)
        return -1;
    const struct table *old = sequence_require(context->schema, name.database, name.name, err);
    if (old == NULL)
        return excuse_if(statement->ast->is_conditional && err->code == ERR_NO_SUCH_TABLE, context, err);
    struct sequence_options options = index_options(ast->options);
    struct table table = *old;
    struct sequence *sequence = &table.sequence;
    if (apply_options(&table, options, false, err) < 0)
        return -1;

    const struct ast_option *restart = options.of[AST_OPTION_RESTART];
    sequence->next_at_zero = number_of(restart, sequence->next_at_zero, sequence->start);
    if (restart != NULL && (sequence->next_at_zero < sequence->min || sequence->next_at_zero > sequence->max))
        return refuse_conflicting_options(&table, err);
    sequence->counter.generation++;
    struct sequence farthest = with_farthest_end(old->sequence);
    if ((restart != NULL ? start_counter(statement, sequence, err)
                         : continue_after_reserved(statement, &farthest, sequence, err)) < 0)
        return -1;
    name_job(statement, &table);
    return edit_put_table(statement->edit, &table, err);
}
