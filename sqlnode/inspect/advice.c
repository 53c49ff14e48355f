/* information_schema.SCHEMA_ADVICE: what in a table's definition will cost its owner later.
 *
 * A1. A FIX is one statement that runs as given, and keeps every row and every constraint. Otherwise it is NULL.
 * A2. The fixes of one reading can all be run, in any order. */
#include <inttypes.h>

#include "common/io/fiber.h"
#include "sqlnode/catalog/format.h"
#include "sqlnode/ddl/describe.h"
#include "sqlnode/ddl/widen_ids.h"
#include "sqlnode/inspect/system_table.h"
#include "sqlnode/table/ids.h"
#include "sqlnode/table/sequence.h"

#define ADVISED_INDEXES_MAX 5
#define USED_IDS_PERCENT_MAX 75
#define COUNTERS_READ_AT_ONCE 64

static const struct column advice_columns[] = {
    NAME_COLUMN("TABLE_SCHEMA"), NAME_COLUMN("TABLE_NAME"), NAME_COLUMN("RULE"),
    TEXT_COLUMN("DETAIL"),       STATEMENT_COLUMN("FIX"),
};

/* The fix is what `inquiry->text` holds, if anything. */
static int advise(struct inquiry *inquiry, const struct table *table, const char *rule, const char *detail)
{
    struct value fix = inquiry->text.len > 0 ? inquiry_take_text(inquiry) : VALUE_OF_NULL;
    return INQUIRY_EMIT(inquiry, text_value(table->database), text_value(table->name), text_value(rule),
                        text_value(detail), fix);
}

static struct buf *begin_fix(struct inquiry *inquiry, const struct table *table, const char *action)
{
    struct buf *fix = &inquiry->text;
    buf_put_string(fix, "ALTER TABLE ");
    quote_name(table->database, fix);
    buf_put_byte(fix, '.');
    quote_name(table->name, fix);
    buf_printf(fix, " %s ", action);
    return fix;
}

/* ---- Indexes ---- */

/* Whether `other` finds and refuses all that `index` does. Then it also serves any foreign key or AUTO_INCREMENT that
 * leans on `index`, since those need whole leading columns, or a unique key of just these columns. */
static bool stands_in_for(const struct index *other, const struct index *index)
{
    if (other->state != STATE_PUBLIC || index->is_primary || other->part_count < index->part_count ||
        (other->is_invisible && !index->is_invisible) ||
        (index->is_unique && (!other->is_unique || other->part_count != index->part_count)))
        return false;
    for (size_t i = 0; i < index->part_count; i++) {
        uint32_t own = index->parts[i].prefix_chars;
        uint32_t others = other->parts[i].prefix_chars;
        bool may_be_longer = !index->is_unique && i + 1 == index->part_count && own != 0;
        if (other->parts[i].column != index->parts[i].column ||
            (others != own && !(may_be_longer && (others == 0 || others > own))))
            return false;
    }
    return true;
}

/* Of two that can stand in for each other, the one with more shards stays, or else the first (A2). */
static bool supersedes(const struct index *other, const struct index *index)
{
    if (other == index || !stands_in_for(other, index))
        return false;
    if (!stands_in_for(index, other))
        return true;
    return other->shard_bits != index->shard_bits ? other->shard_bits > index->shard_bits : other < index;
}

/* An index that makes this one needless and is itself needed, or NULL. */
static const struct index *successor_of(const struct table *table, const struct index *index)
{
    /* Superseding is transitive, so whatever beats the best so far beats all that were passed over. */
    const struct index *best = index;
    for (const struct index *other = table->indexes; other < table->indexes + table->index_count; other++) {
        if (supersedes(other, best))
            best = other;
    }
    return best != index ? best : NULL;
}

static int advise_on_indexes(struct inquiry *inquiry, const struct table *table)
{
    size_t written_count = 0;
    for (const struct index *index = table->indexes; index < table->indexes + table->index_count; index++) {
        if (index->state != STATE_PUBLIC)
            continue;
        written_count += !index->is_clustered;
        const struct index *successor = successor_of(table, index);
        if (successor == NULL)
            continue;
        quote_name(index->name, begin_fix(inquiry, table, "DROP INDEX"));
        if (advise(inquiry, table, "REDUNDANT_INDEX",
                   arena_printf(&inquiry->arena,
                                "Index '%s' costs a write for each row, and '%s' does all that it does.", index->name,
                                successor->name)) < 0)
            return -1;
    }
    if (written_count <= ADVISED_INDEXES_MAX)
        return 0;
    return advise(inquiry, table, "TOO_MANY_INDEXES",
                  arena_printf(&inquiry->arena,
                               "It has %zu indexes beside its rows, so an insert writes %zu keys. Keep to %d.",
                               written_count, written_count + 1, ADVISED_INDEXES_MAX));
}

/* ---- The primary key ---- */

static bool can_be_primary(const struct table *table, const struct index *index)
{
    if (index->state != STATE_PUBLIC || !index->is_unique || successor_of(table, index) != NULL)
        return false;
    for (size_t i = 0; i < index->part_count; i++) {
        const struct column *column = &table->columns[index->parts[i].column];
        if (column->type.is_nullable || index->parts[i].prefix_chars != 0 ||
            (column->generation_expression != NULL && !column->is_declared_stored))
            return false;
    }
    return true;
}

static void promote_to_primary(struct inquiry *inquiry, const struct table *table, const struct index *index)
{
    /* Writers check foreign keys through that index while the new one is built, so a parent sheds it in a later fix. */
    bool keeps_index = schema_child_tables(inquiry->context->schema, table, &inquiry->arena).len > 0;
    if (keeps_index && table->index_count == TABLE_INDEXES_MAX)
        return;
    struct buf *fix = begin_fix(inquiry, table, "ADD PRIMARY KEY");
    for (size_t i = 0; i < index->part_count; i++) {
        buf_put_string(fix, i == 0 ? "(" : ", ");
        quote_name(table->columns[index->parts[i].column].name, fix);
    }
    buf_put_string(fix, ") NONCLUSTERED");
    if (index->shard_bits > 0)
        buf_printf(fix, " SHARD_BITS = %u", index->shard_bits);
    if (!keeps_index) {
        buf_put_string(fix, ", DROP INDEX ");
        quote_name(index->name, fix);
    }
}

static int advise_on_primary_key(struct inquiry *inquiry, const struct table *table)
{
    const struct index *primary = table_primary_key(table);
    if (primary != NULL && primary->is_clustered)
        return 0;
    if (primary != NULL)
        return advise(inquiry, table, "NONCLUSTERED_PRIMARY_KEY",
                      "Each row costs a second write, and a lookup by its primary key a second read. Unless the key is "
                      "wide, copy the rows to a table whose key is CLUSTERED.");
    for (const struct index *index = table->indexes; index < table->indexes + table->index_count; index++) {
        if (can_be_primary(table, index)) {
            promote_to_primary(inquiry, table, index);
            break;
        }
    }
    return advise(
        inquiry, table, "NO_PRIMARY_KEY",
        "Rows go by a hidden id, which clients and tools cannot rely on to name one. A primary key is fastest "
        "when CREATE TABLE declares it, since only then is it clustered.");
}

/* ---- Ids ---- */

/* Returns what stands in the way, or "" with the fix. */
static const char *widen_ids(struct inquiry *inquiry, const struct id_source *source)
{
    const struct table *table = source->table;
    const struct type *type = &table->columns[source->column].type;
    if (!type_is_integer(type) || type->id == TYPE_BIGINT)
        return " Copy the rows to a table with more room.";
    if (is_column_in_foreign_key(inquiry->context->schema, table, source->column, &inquiry->arena))
        return " Drop the foreign keys on the column, make both ends BIGINT, and add them again.";
    const struct table *widened = table_with_wide_ids(table, &inquiry->arena);
    if (widened == NULL)
        return " As BIGINT the column would make a key too long.";
    describe_column(inquiry->context, widened, &widened->columns[source->column], begin_fix(inquiry, table, "MODIFY"));
    return "";
}

static int advise_on_ids(struct inquiry *inquiry, const struct id_source *source, uint64_t used)
{
    unsigned percent = (unsigned)((unsigned __int128)MIN(used, source->counter_max) * 100 / source->counter_max);
    if (percent < USED_IDS_PERCENT_MAX)
        return 0;
    const char *obstacle = widen_ids(inquiry, source);
    return advise(inquiry, source->table, "ID_NEAR_EXHAUSTION",
                  arena_printf(&inquiry->arena, "%u%% of the %" PRIu64 " ids of column '%s' are used or reserved.%s",
                               percent, source->counter_max, source->table->columns[source->column].name, obstacle));
}

/* Its bounds are its owner's choice, so there is no fix. */
static int advise_on_sequence(struct inquiry *inquiry, const struct table *table, uint64_t used)
{
    int64_t value;
    unsigned __int128 scaled = (unsigned __int128)used * 100 / USED_IDS_PERCENT_MAX;
    if (scaled <= UINT64_MAX && sequence_value_after(&table->sequence, (uint64_t)scaled, &value))
        return 0;
    return advise(inquiry, table, "ID_NEAR_EXHAUSTION",
                  arena_printf(&inquiry->arena, "At least %d%% of the sequence's values are used or reserved.",
                               USED_IDS_PERCENT_MAX));
}

/* ---- The survey. Each counter costs a call to pd, so they are gathered first and then read many at a time. ---- */

struct counter_reading {
    struct id_source source; /* of a sequence, only the table and the counter */
    /* Reserved ids count as used: a sqlnode that starts takes its own from above them. */
    uint64_t next_unreserved;
};

struct survey {
    struct inquiry inquiry;
    struct arena *arena;
    VEC(struct counter_reading) readings;
    size_t asked_count;
    bool has_failed;
};

static void note_counter(struct inquiry *inquiry, struct id_source source)
{
    struct survey *survey = CONTAINER_OF(inquiry, struct survey, inquiry);
    VEC_PUSH(survey->arena, &survey->readings, (struct counter_reading){source});
}

static int survey_table(struct inquiry *inquiry, const struct table *table)
{
    if (table->kind == TABLE_SEQUENCE && !table->sequence.cycles)
        note_counter(inquiry, (struct id_source){table, .counter.id = table->sequence.counter.id});
    if (table->kind != TABLE_STORED)
        return 0;
    if (table->auto_id.kind != AUTO_ID_NONE)
        note_counter(inquiry, auto_id_source(table));
    if (table->has_row_id && table->row_id_shard_bits_max > 0)
        note_counter(inquiry, row_id_source(table));
    return advise_on_primary_key(inquiry, table) < 0 ? -1 : advise_on_indexes(inquiry, table);
}

static void read_counters(void *argument)
{
    struct survey *survey = argument;
    const struct services *services = survey->inquiry.context->services;
    while (!survey->has_failed && survey->asked_count < survey->readings.len) {
        struct counter_reading *reading = &survey->readings.items[survey->asked_count++];
        struct error err;
        if (autoid_next_unreserved(services->io, services->pd, reading->source.counter.id, &reading->next_unreserved,
                                   &err) < 0) {
            survey->has_failed = true;
            *survey->inquiry.err = err;
        }
    }
}

static int produce_advice(struct inquiry *inquiry)
{
    struct system_table by_table = {inquiry->source->table, .describe = survey_table, .name_column = 1};
    struct survey survey = {{inquiry->context, &by_table, inquiry->consumer, inquiry->err}, &inquiry->arena};
    if (inquiry_run(&survey.inquiry) < 0)
        return -1;
    struct io *io = inquiry->context->services->io;
    struct fiber_group readers = {0};
    for (size_t i = 0; i < MIN(survey.readings.len, COUNTERS_READ_AT_ONCE); i++)
        fiber_group_spawn(io, &readers, read_counters, &survey);
    fiber_group_join(io, &readers);

    int status = survey.has_failed ? -1 : 0;
    for (size_t i = 0; status == 0 && i < survey.readings.len; i++) {
        const struct id_source *source = &survey.readings.items[i].source;
        uint64_t used = survey.readings.items[i].next_unreserved - 1;
        status = source->table->kind == TABLE_SEQUENCE ? advise_on_sequence(inquiry, source->table, used)
                                                       : advise_on_ids(inquiry, source, used);
    }
    return status;
}

const struct system_table advice_tables[] = {
    {SYSTEM_TABLE("SCHEMA_ADVICE", advice_columns), .produce = produce_advice},
    {{0}},
};
