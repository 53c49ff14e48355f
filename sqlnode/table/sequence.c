/* Each value of a sequence follows from a number of its counter. Without CYCLE the counter moves as far as the value
 * does, so a number means the same value before and after an ALTER SEQUENCE. Transactions that still have the old
 * definition then share the counter with the others, and no value is given twice. */
#include "sqlnode/table/sequence.h"

#include <inttypes.h>
#include <stdio.h>

/* A connection's last values are kept among its user variables, and end with them. */
struct last_value_name {
    char text[32];
};

static struct last_value_name last_value_name(const struct table *table)
{
    struct last_value_name name;
    snprintf(name.text, sizeof(name.text), "\001lastval %" PRIu64, table->id);
    return name;
}

const struct table *sequence_require(const struct schema *schema, const char *database, const char *name,
                                     struct error *err)
{
    const struct table *table = schema_require_table(schema, database, name, err);
    if (table == NULL || table->kind == TABLE_SEQUENCE)
        return table;
    error_format(err, ERR_WRONG_OBJECT, "'%s.%s' is not SEQUENCE", table->database, table->name);
    return NULL;
}

/* How many values there are from `first` up to and with `last`, in the sequence's direction. */
static __int128 values_between(const struct sequence *sequence, int64_t first, int64_t last)
{
    __int128 distance = (__int128)last - first;
    return distance != 0 && (distance < 0) != (sequence->increment < 0) ? 0 : distance / sequence->increment + 1;
}

/* Finds the round in which the value after the first `*count` falls: returns its first value, and makes `*count` the
 * position in it. Without CYCLE there is only one round. */
static int64_t find_round(const struct sequence *sequence, __int128 *count)
{
    int64_t restart = sequence->increment > 0 ? sequence->min : sequence->max;
    int64_t end = sequence->increment > 0 ? sequence->max : sequence->min;
    __int128 first_round = values_between(sequence, sequence->next_at_zero, end);
    if (*count < first_round || !sequence->cycles)
        return sequence->next_at_zero;
    *count = (*count - first_round) % values_between(sequence, restart, end);
    return restart;
}

uint64_t sequence_stride(const struct sequence *sequence)
{
    return sequence->cycles          ? 1
           : sequence->increment > 0 ? (uint64_t)sequence->increment
                                     : -(uint64_t)sequence->increment;
}

static uint64_t count_up_to(const struct sequence *sequence, uint64_t unit)
{
    return unit < sequence->first_unit ? 0 : (unit - sequence->first_unit) / sequence_stride(sequence) + 1;
}

bool sequence_value_after(const struct sequence *sequence, uint64_t units, int64_t *value)
{
    __int128 position = count_up_to(sequence, units);
    int64_t first = find_round(sequence, &position);
    __int128 exact = first + position * sequence->increment;
    *value = (int64_t)exact;
    return exact >= sequence->min && exact <= sequence->max;
}

static struct autoid_counter counter_of(const struct sequence *sequence)
{
    uint64_t batch_size = sequence->cache > 1 ? sequence->cache * sequence_stride(sequence) : 1;
    return (struct autoid_counter){sequence->counter.id, sequence->counter.generation, batch_size};
}

int sequence_next(struct context *context, const struct table *table, struct value *value, struct error *err)
{
    const struct services *services = context->services;
    struct autoid_counter counter = counter_of(&table->sequence);
    uint64_t unit;
    int result = autoid_take(services->autoid, services->io, services->pd, &counter, 1,
                             sequence_stride(&table->sequence), table->sequence.first_unit, &unit, err);
    if (result < 0 && err->code != ERR_AUTOINC_READ_FAILED)
        return -1;
    int64_t next;
    if (result < 0 || !sequence_value_after(&table->sequence, unit - 1, &next))
        return error_set(err, ERR_SEQUENCE_RUN_OUT, "Sequence '%s.%s' has run out", table->database, table->name);
    *value = value_of_int(next);
    struct type type = type_integer(TYPE_BIGINT, false);
    return user_variable_write(context, last_value_name(table).text, *value, &type, err);
}

struct value sequence_last(struct context *context, const struct table *table)
{
    struct value value;
    struct type type;
    user_variable_read(context, last_value_name(table).text, &value, &type);
    return value.kind == VALUE_INT ? value : VALUE_OF_NULL;
}

int sequence_set(struct context *context, const struct table *table, int64_t used, struct value *value,
                 struct error *err)
{
    const struct services *services = context->services;
    const struct sequence *sequence = &table->sequence;
    struct autoid_counter counter = counter_of(sequence);
    uint64_t taken = counter.batch_size == 1 ? 0 : autoid_last_taken(services->autoid, &counter);
    if (taken == 0) {
        if (autoid_next_unreserved(services->io, services->pd, counter.id, &taken, err) < 0)
            return -1;
        taken--;
    }
    taken = count_up_to(sequence, taken);
    /* Only within the round of the last value taken, since `used` may come up in every round. */
    __int128 position = taken > 0 ? taken - 1 : 0;
    int64_t first = find_round(sequence, &position);
    position += taken > 0;
    int64_t last = sequence->increment > 0 ? MIN(used, sequence->max) : MAX(used, sequence->min);
    __int128 wanted = values_between(sequence, first, last);
    *value = VALUE_OF_NULL;
    if (wanted <= position)
        return 0;
    *value = value_of_int(used);
    __int128 unit = sequence->first_unit + (taken + wanted - position - 1) * sequence_stride(sequence);
    return autoid_rebase(services->autoid, services->io, services->pd, &counter, (uint64_t)MIN(unit, UINT64_MAX), err);
}
