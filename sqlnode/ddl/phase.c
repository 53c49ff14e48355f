#include "sqlnode/ddl/phase.h"

#include "sqlnode/catalog/record.h"
#include "sqlnode/ddl/backfill.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/relatives.h"
#include "sqlnode/ddl/shape.h"
#include "sqlnode/ddl/sql_text.h"

/* What one definition has that the other lacks. */
struct surplus {
    bool has_entries; /* indexes or partitions */
    bool has_columns;
    bool has_rules;
};

static void add_hidden_columns(struct shape *shape, const struct table *other, enum element_state state,
                               struct surplus *surplus)
{
    for (size_t i = 0; i < other->public_column_count; i++) {
        struct column column = other->columns[i];
        if (table_find_column_by_id(&shape->table, column.id) != NULL)
            continue;
        column.state = state;
        shape_place_column(shape, column, shape->columns.len - shape->table.has_row_id);
        surplus->has_columns = true;
    }
}

static bool reads_new_column(const struct table *target, const struct check_constraint *check, struct arena *arena)
{
    for (size_t i = 0; i < target->public_column_count; i++) {
        if (target->columns[i].source_column_id != 0 &&
            text_reads_column(check->expression, target->columns[i].name, arena))
            return true;
    }
    return false;
}

/* A foreign key that is yet to be proven is not PUBLIC in the target. */
static void add_hidden_rules(struct shape *shape, const struct table *target, enum element_state state,
                             struct surplus *surplus)
{
    for (size_t i = 0; i < shape->table.public_column_count; i++) {
        struct column *column = &shape->columns.items[i];
        const struct column *later = table_find_column_by_id(target, column->id);
        if (later != NULL && column->type.is_nullable && !later->type.is_nullable)
            column->refuses_null = surplus->has_rules = true;
    }
    for (size_t i = 0; i < target->check_count; i++) {
        struct check_constraint check = target->checks[i];
        check.state = state;
        if (!check.is_enforced || (table_enforces_check(shape_sync(shape), check.expression) &&
                                   !reads_new_column(target, &check, shape->arena)))
            continue;
        VEC_PUSH(shape->arena, &shape->checks, check);
        surplus->has_rules = true;
    }
    for (size_t i = 0; i < target->foreign_key_count; i++) {
        if (target->foreign_keys[i].state == STATE_PUBLIC)
            continue;
        struct foreign_key key = shape_adopt_foreign_key(shape, target, &target->foreign_keys[i]);
        key.state = state;
        VEC_PUSH(shape->arena, &shape->foreign_keys, key);
        surplus->has_rules = true;
    }
}

static bool is_repartitioned(const struct table *a, const struct table *b)
{
    bool differs = a->partitioning.partition_count != b->partitioning.partition_count;
    for (size_t i = 0; !differs && i < a->partitioning.partition_count; i++)
        differs = a->partitioning.partitions[i].id != b->partitioning.partitions[i].id;
    return differs || b->next_partitioning.partition_count > 0;
}

/* Adds to the shape, in `state`, what `other` has and it lacks. Rules need no steps to go, only to come. */
static struct surplus add_hidden(struct shape *shape, const struct table *other, bool is_target,
                                 enum element_state state)
{
    struct surplus surplus = {0};
    add_hidden_columns(shape, other, state, &surplus);
    for (size_t i = 0; i < other->index_count; i++) {
        if (table_find_index_by_id(shape_sync(shape), other->indexes[i].id) != NULL)
            continue;
        struct index index = shape_adopt_index(shape, other, &other->indexes[i]);
        index.state = state;
        VEC_PUSH(shape->arena, &shape->indexes, index);
        surplus.has_entries = true;
    }
    if (is_target)
        add_hidden_rules(shape, other, state, &surplus);
    if (is_target && is_repartitioned(&shape->table, other)) {
        bool is_exchange = other->next_partitioning.partition_count > 0;
        shape->table.next_partitioning =
            shape_adopt_partitioning(shape, other, is_exchange ? &other->next_partitioning : &other->partitioning);
        shape->table.next_partitioning_state = state;
        surplus.has_entries = true;
    }
    shape_sync(shape);
    return surplus;
}

/* The ids that the target has used are never used again, even if it is given up. */
static void start_as_original(struct shape *shape, const struct table *original, const struct table *target,
                              struct arena *arena)
{
    shape_init(shape, original, arena);
    shape->table.last_column_id = target->last_column_id;
    shape->table.last_index_id = target->last_index_id;
}

static void start_as_target(struct shape *shape, const struct table *target, struct arena *arena)
{
    shape_init(shape, target, arena);
    for (size_t i = 0; i < shape->columns.len; i++) {
        shape->columns.items[i].source_column_id = 0;
        shape->columns.items[i].source_time_zone = NULL;
    }
    for (size_t i = 0; i < shape->foreign_keys.len; i++)
        shape->foreign_keys.items[i].state = STATE_PUBLIC;
    shape->table.next_partitioning = (struct partitioning){0};
}

static bool switches_at_once(const struct table *original, const struct table *target)
{
    for (size_t i = 0; i < target->public_column_count; i++) {
        const struct column *column = &target->columns[i];
        const struct column *earlier = table_find_column_by_id(original, column->id);
        if (column->source_column_id != 0 ||
            (earlier != NULL &&
             (!type_equal(&earlier->type, &column->type) || column->type.is_nullable > earlier->type.is_nullable)))
            return true;
    }
    return is_repartitioned(original, target);
}

static Catalog__Job__Phase phase_at_switch(const struct table *original, const struct table *target,
                                           struct arena *arena)
{
    struct shape shape;
    start_as_target(&shape, target, arena);
    struct surplus dropped = add_hidden(&shape, original, false, STATE_WRITE_ONLY);
    if (switches_at_once(original, target) || (!dropped.has_entries && !dropped.has_columns))
        return CATALOG__JOB__PHASE__DONE;
    return CATALOG__JOB__PHASE__DROPPED_WRITE_ONLY;
}

static Catalog__Job__Phase first_phase(const struct table *original, const struct table *target, struct arena *arena)
{
    struct shape shape;
    start_as_original(&shape, original, target, arena);
    struct surplus added = add_hidden(&shape, target, true, STATE_WRITE_ONLY);
    if (added.has_entries)
        return CATALOG__JOB__PHASE__ADDED_DELETE_ONLY;
    if (added.has_columns || added.has_rules || switches_at_once(original, target))
        return CATALOG__JOB__PHASE__ADDED_WRITE_ONLY;
    return phase_at_switch(original, target, arena);
}

bool phases_are_needed(const struct table *original, const struct table *target, struct arena *arena)
{
    return first_phase(original, target, arena) != CATALOG__JOB__PHASE__DONE;
}

bool phases_read_rows(const struct table *original, const struct table *target, struct arena *arena)
{
    struct shape shape;
    start_as_original(&shape, original, target, arena);
    add_hidden(&shape, target, true, STATE_WRITE_ONLY);
    return backfill_is_needed(&shape.table);
}

static void shape_in_phase(struct shape *shape, const struct table *original, const struct table *target,
                           Catalog__Job__Phase phase, struct arena *arena)
{
    switch (phase) {
    case CATALOG__JOB__PHASE__ADDED_DELETE_ONLY:
    case CATALOG__JOB__PHASE__UNDOING:
    case CATALOG__JOB__PHASE__ADDED_WRITE_ONLY:
        start_as_original(shape, original, target, arena);
        add_hidden(shape, target, true,
                   phase == CATALOG__JOB__PHASE__ADDED_WRITE_ONLY ? STATE_WRITE_ONLY : STATE_DELETE_ONLY);
        break;
    case CATALOG__JOB__PHASE__DROPPED_WRITE_ONLY:
    case CATALOG__JOB__PHASE__DROPPED_DELETE_ONLY:
        start_as_target(shape, target, arena);
        add_hidden(shape, original, false,
                   phase == CATALOG__JOB__PHASE__DROPPED_WRITE_ONLY ? STATE_WRITE_ONLY : STATE_DELETE_ONLY);
        break;
    case CATALOG__JOB__PHASE__UNDONE:
        start_as_original(shape, original, target, arena);
        break;
    default:
        start_as_target(shape, target, arena);
    }
}

/* The partitioned table of an exchange is held for the job throughout, and changes only in its last step. */
static int put_exchanged_table(struct revision *revision, const struct table *target, struct shape *plain,
                               struct error *err)
{
    struct edit *edit = &revision->edit;
    const Catalog__Job *job = revision->job;
    struct table table = *schema_find_table_by_id(edit->draft, job->exchanged_table_id);
    table.job_id = plain->table.job_id;
    if (job->phase == CATALOG__JOB__PHASE__DONE &&
        exchange_partition(revision->services, &table, &plain->table, &target->next_partitioning, edit->arena, err) < 0)
        return -1;
    return edit_put_table(edit, &table, err);
}

/* A new foreign key is a change of its parent too: a transaction that has deleted from that must not carry on. */
static int put_new_parents(struct edit *edit, const struct table *table, struct error *err)
{
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        const struct table *parent = schema_find_table(edit->draft, key->parent.database, key->parent.name);
        if (key->state != STATE_PUBLIC && parent != NULL && parent->id != table->id &&
            edit_put_table(edit, parent, err) < 0)
            return -1;
    }
    return 0;
}

static int enter(struct revision *revision, const struct table *original, const struct table *target,
                 Catalog__Job__Phase phase, struct error *err)
{
    Catalog__Job *job = revision->job;
    struct shape shape;
    shape_in_phase(&shape, original, target, phase, revision->edit.arena);
    job->phase = phase;
    shape.table.job_id = job_is_at_end(job) ? 0 : job->id;
    if (job->exchanged_table_id != 0 && put_exchanged_table(revision, target, &shape, err) < 0)
        return -1;
    if (put_new_parents(&revision->edit, &shape.table, err) < 0)
        return -1;
    return put_table_and_follow(&revision->edit, &shape.table, err);
}

static ProtobufCBinaryData encode(const struct table *table, struct arena *arena)
{
    struct buf record = {0};
    table_encode(table, &record);
    struct slice copy = arena_copy(arena, buf_slice(&record));
    buf_fini(&record);
    return bytes_of(copy);
}

int phase_start(struct revision *revision, const struct table *original, const struct table *target, struct error *err)
{
    struct arena *arena = revision->edit.arena;
    revision->job->original = encode(original, arena);
    revision->job->target = encode(target, arena);
    return enter(revision, original, target, first_phase(original, target, arena), err);
}

static bool drops_an_index(const struct table *original, const struct table *target, struct arena *arena)
{
    struct shape shape;
    start_as_target(&shape, target, arena);
    return add_hidden(&shape, original, false, STATE_WRITE_ONLY).has_entries;
}

static Catalog__Job__Phase phase_after(Catalog__Job__Phase phase, const struct table *original,
                                       const struct table *target, struct arena *arena)
{
    switch (phase) {
    case CATALOG__JOB__PHASE__ADDED_DELETE_ONLY:
        return CATALOG__JOB__PHASE__ADDED_WRITE_ONLY;
    case CATALOG__JOB__PHASE__ADDED_WRITE_ONLY:
        return phase_at_switch(original, target, arena);
    case CATALOG__JOB__PHASE__DROPPED_WRITE_ONLY:
        return drops_an_index(original, target, arena) ? CATALOG__JOB__PHASE__DROPPED_DELETE_ONLY
                                                       : CATALOG__JOB__PHASE__DONE;
    case CATALOG__JOB__PHASE__UNDOING:
        return CATALOG__JOB__PHASE__UNDONE;
    default:
        return CATALOG__JOB__PHASE__DONE;
    }
}

int phase_advance(struct revision *revision, struct error *refusal, struct error *err)
{
    Catalog__Job *job = revision->job;
    struct arena *arena = revision->edit.arena;
    const struct table *original = table_decode(slice_of_bytes(job->original), arena, err);
    const struct table *target = original != NULL ? table_decode(slice_of_bytes(job->target), arena, err) : NULL;
    if (target == NULL)
        return -1;

    /* A new name may have been taken since the job began. */
    bool is_refused = job_is_reversible(job) &&
                      (refusal->code != ERR_NONE || require_free_name(revision->edit.draft, target, refusal) < 0);
    if (is_refused) {
        job->error_code = refusal->code;
        job->error_message = arena_string(arena, slice_of_string(refusal->message));
        return enter(revision, original, target, CATALOG__JOB__PHASE__UNDOING, err);
    }
    bool fences_first = job->phase == CATALOG__JOB__PHASE__ADDED_WRITE_ONLY && switches_at_once(original, target);
    if (enter(revision, original, target, phase_after(job->phase, original, target, arena), err) < 0)
        return -1;
    return fences_first ? revision_fence_first(revision, err) : 0;
}
