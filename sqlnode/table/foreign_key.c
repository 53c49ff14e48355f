/* A child and its parent meet at one key: the parent row's entry in the referenced unique index. Whoever adds a child
 * locks that key, and whoever takes the parent away writes it. So one of the two waits or conflicts, and the latter
 * looks for children at a timestamp that is no older than the key's last lock. */
#include "sqlnode/table/foreign_key.h"

#include "common/base/mem.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/table/reference.h"

#define CASCADE_DEPTH_MAX 15

struct child_link {
    struct reference reference;
    const struct index *index;   /* of the child, led by the key's columns */
    struct table_writer *writer; /* NULL until a cascade needs it */
};

struct references {
    struct arena arena;
    VEC(struct reference) parents;
    VEC(struct child_link) children;
};

static const struct writer_options cascade_options = {0};

void references_free(struct references *references)
{
    if (references == NULL)
        return;
    for (size_t i = 0; i < references->children.len; i++)
        writer_free(references->children.items[i].writer);
    arena_fini(&references->arena);
    free(references);
}

static void add_child_links(struct references *references, const struct table *parent, const struct table *child)
{
    for (size_t i = 0; i < child->foreign_key_count; i++) {
        const struct foreign_key *key = &child->foreign_keys[i];
        if (key->state == STATE_DELETE_ONLY || !foreign_key_refers_to(key, parent))
            continue;
        struct child_link link = {reference_resolve(child, key, parent),
                                  table_index_led_by(child, key->columns, key->column_count)};
        if (link.reference.parent_index != NULL)
            VEC_PUSH(&references->arena, &references->children, link);
    }
}

/* NULL if there is nothing to enforce. */
static struct references *references_of(struct table_writer *writer)
{
    const struct table *table = writer->table;
    const struct table_list *children = &writer->bound->children;
    if ((table->foreign_key_count == 0 && children->len == 0) ||
        !context_number(writer->context, VAR_FOREIGN_KEY_CHECKS))
        return NULL;
    if (writer->references != NULL)
        return writer->references;
    struct references *references = writer->references = MEM_NEW(struct references);
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        const struct table *parent = schema_find_table(writer->context->schema, key->parent.database, key->parent.name);
        if (key->state != STATE_DELETE_ONLY)
            VEC_PUSH(&references->arena, &references->parents, reference_resolve(table, key, parent));
    }
    for (size_t i = 0; i < children->len; i++)
        add_child_links(references, table, children->items[i]);
    return references;
}

static int check_readable(const struct table_writer *writer, const struct table *relative, struct error *err)
{
    const struct schema *snapshot = writer->context->optimistic_schema;
    return snapshot == NULL || relative == NULL ? 0 : check_unchanged_since(snapshot, relative, err);
}

/* ---- As a child ---- */

static bool needs_parent(struct table_writer *writer, const struct reference *reference,
                         const struct row_change *change, struct slice *key)
{
    /* A row that moves may leave the part of the table that a backfill has yet to check. */
    bool is_new = change->old_row == NULL || (change->new_row != NULL && reference->key->state != STATE_PUBLIC &&
                                              !slice_equal(change->old_entries[0].key, change->new_entries[0].key));
    for (size_t i = 0; change->new_row != NULL && !is_new && i < reference->key->column_count; i++) {
        size_t column = reference->key->columns[i];
        is_new = !value_identical(change->old_row[column], change->new_row[column]);
    }
    return is_new && reference_parent_key(reference, change->new_row, &writer->scratch, key);
}

void references_add_parent_keys(struct table_writer *writer, const struct row_change *change, struct key_list *keys)
{
    const struct references *references = references_of(writer);
    for (size_t i = 0; references != NULL && i < references->parents.len; i++) {
        struct slice key;
        if (needs_parent(writer, &references->parents.items[i], change, &key) && key.data != NULL)
            VEC_PUSH(&writer->scratch, keys, key);
    }
}

static int lock_parent(struct table_writer *writer, const struct reference *reference, const struct row_change *change,
                       struct error *err)
{
    struct slice key;
    if (!needs_parent(writer, reference, change, &key))
        return 0;
    if (check_readable(writer, reference->parent, err) < 0)
        return -1;
    struct txn_locked parent = {0};
    if (key.data != NULL && txn_share(writer->context->txn, &key, 1, TXN_WAIT, &writer->scratch, &parent, err) < 0)
        return -1;
    return parent.value.data != NULL ? 0 : reference_refuse(reference, ERR_NO_REFERENCED_ROW, err);
}

/* ---- As a parent ---- */

/* The search for the children of one row. */
struct family {
    struct table_writer *writer;
    struct child_link *link;
    const struct row_change *change;
    struct value values[INDEX_PARTS_MAX]; /* that the children have */
};

static bool is_child(const struct family *family, const struct value *row)
{
    const struct reference *reference = &family->link->reference;
    for (size_t i = 0; i < reference->key->column_count; i++) {
        size_t column = reference->key->columns[i];
        if (value_compare(row[column], family->values[i], reference->child->columns[column].type.collation) != 0)
            return false;
    }
    return true;
}

/* The keys of up to `limit` child rows. Until the key's index is public, this takes a scan of the whole table. */
static int find_children(const struct family *family, size_t limit, struct key_list *keys, struct error *err)
{
    struct arena *arena = &family->writer->scratch;
    const struct table *child = family->link->reference.child;
    const struct index *index = family->link->index != NULL ? family->link->index : child->handle;
    size_t part_count = family->link->index != NULL ? family->link->reference.key->column_count : 0;
    struct key_ranges ranges = index_leading_ranges(child, index, family->values, family->values, part_count, arena);
    struct txn_scan_options options = {.view = TXN_CURRENT, .ranges = ranges.items, .range_count = ranges.len};
    options.rows_hint = limit == 1 && part_count > 0;
    struct txn_scan *scan = txn_scan_new(family->writer->context->txn, &options);
    struct value *row = ARENA_ARRAY(arena, struct value, child->column_count);
    struct entry_layout layout = index_layout(child, child->handle, NULL, arena);
    struct slice key, value;
    int result = 0;
    while (keys->len < limit && (result = txn_scan_next(scan, &key, &value, err)) == 1) {
        result = index->is_clustered ? entry_decode(&layout, key, value, arena, row, err)
                                     : index_entry_row_key(child, index, key, value, arena, &key, err);
        if (result < 0)
            break;
        if (!index->is_clustered || is_child(family, row))
            VEC_PUSH(arena, keys, arena_copy(arena, key));
    }
    txn_scan_free(scan);
    return result < 0 ? -1 : 0;
}

/* As in InnoDB, an update may not come back to a table that the chain is updating. */
static int enter_cascade(const struct family *family, bool is_update, struct error *err)
{
    const struct reference *reference = &family->link->reference;
    size_t depth = 1;
    for (struct table_writer *cause = family->writer; cause != NULL; cause = cause->cause, depth++) {
        if (is_update && cause->is_updating && cause->table->id == reference->child->id)
            return reference_refuse(reference, ERR_ROW_IS_REFERENCED, err);
    }
    if (depth > CASCADE_DEPTH_MAX)
        return error_set(err, ERR_CASCADE_TOO_DEEP, "Foreign key cascade delete/update exceeds max depth of %d.",
                         CASCADE_DEPTH_MAX);
    if (family->link->writer != NULL)
        return 0;
    struct table_writer *writer = family->writer;
    const struct bound_table *bound;
    if (table_bind(writer->context, reference->child, writer->bound->bind, &writer->references->arena, &bound, err) < 0)
        return -1;
    family->link->writer = writer_new(writer->context, bound, &cascade_options);
    family->link->writer->cause = writer;
    return 0;
}

/* A new value that the child's column cannot hold as it is refuses the parent's update. */
static int follow_parent(const struct family *family, struct value *row, struct error *err)
{
    const struct reference *reference = &family->link->reference;
    for (size_t i = 0; i < reference->key->column_count; i++) {
        const struct type *type = &reference->child->columns[reference->key->columns[i]].type;
        struct value value = family->change->new_row[reference->parent_index->parts[i].column];
        bool is_too_long = value.kind == VALUE_STRING && type->id != TYPE_TEXT &&
                           charset_count(type->collation->charset, value_slice(value)) > type->length;
        if (is_too_long || (value_is_null(value) && !type->is_nullable))
            return reference_refuse(reference, ERR_ROW_IS_REFERENCED, err);
        row[reference->key->columns[i]] = value;
    }
    return 0;
}

static int change_child(const struct family *family, enum reference_action action, struct slice key, struct error *err)
{
    struct table_writer *writer = family->link->writer;
    const struct foreign_key *foreign_key = family->link->reference.key;
    arena_reset(&writer->scratch);
    struct value *row;
    if (writer_lock_row(writer, key, &row, err) < 0)
        return -1;
    if (row == NULL || !is_child(family, row))
        return 0;
    struct row_change change = {.old_row = row};
    if (action == REFERENCE_SET_NULL || family->change->new_row != NULL)
        change.new_row = writer_copy_row(writer, row, &writer->scratch);
    for (size_t i = 0; action == REFERENCE_SET_NULL && i < foreign_key->column_count; i++)
        change.new_row[foreign_key->columns[i]] = VALUE_OF_NULL;
    if (action == REFERENCE_CASCADE && change.new_row != NULL && follow_parent(family, change.new_row, err) < 0)
        return -1;
    return change_run(writer, &change, err);
}

static int require_fresh_view(const struct family *family, struct error *err)
{
    struct table_writer *writer = family->writer;
    const struct entry *entry = family->change->old_entries;
    while (entry->index != family->link->reference.parent_index)
        entry++;
    struct txn_locked locked;
    if (txn_lock(writer->context->txn, &entry->key, 1, TXN_WAIT, &writer->scratch, &locked, err) < 0)
        return -1;
    if (locked.is_changed)
        return error_set(err, ERR_WRITE_CONFLICT, "A row of '%s' may have got new children; try again",
                         writer->table->name);
    return 0;
}

static int follow_children(struct table_writer *writer, struct child_link *link, const struct row_change *change,
                           struct error *err)
{
    const struct reference *reference = &link->reference;
    struct family family = {writer, link, change};
    bool is_changed = change->new_row == NULL;
    for (size_t i = 0; i < reference->key->column_count; i++) {
        size_t column = reference->parent_index->parts[i].column;
        family.values[i] = change->old_row[column];
        if (value_is_null(family.values[i]))
            return 0;
        is_changed = is_changed || !value_identical(family.values[i], change->new_row[column]);
    }
    if (!is_changed)
        return 0;

    enum reference_action action = change->new_row == NULL ? reference->key->on_delete : reference->key->on_update;
    bool cascades =
        (action == REFERENCE_CASCADE || action == REFERENCE_SET_NULL) && reference->key->state == STATE_PUBLIC;
    struct key_list keys = {0};
    if (check_readable(writer, reference->child, err) < 0 || require_fresh_view(&family, err) < 0 ||
        find_children(&family, cascades ? SIZE_MAX : 1, &keys, err) < 0)
        return -1;
    if (keys.len == 0)
        return 0;
    if (!cascades)
        return reference_refuse(reference, ERR_ROW_IS_REFERENCED, err);

    struct txn_locked *locked = ARENA_ARRAY(&writer->scratch, struct txn_locked, keys.len);
    if (enter_cascade(&family, action == REFERENCE_SET_NULL || change->new_row != NULL, err) < 0 ||
        txn_lock(writer->context->txn, keys.items, keys.len, TXN_WAIT, &writer->scratch, locked, err) < 0)
        return -1;
    for (size_t i = 0; i < keys.len; i++) {
        /* A child that changed since the scan may have moved to a key that the scan did not see. */
        if (locked[i].is_changed)
            return error_set(err, ERR_WRITE_CONFLICT, "A row of '%s' has changed; try again", reference->child->name);
        if (change_child(&family, action, keys.items[i], err) < 0)
            return -1;
    }
    return 0;
}

int references_follow(struct table_writer *writer, const struct row_change *change, struct error *err)
{
    struct references *references = references_of(writer);
    if (references == NULL)
        return 0;
    for (size_t i = 0; i < references->parents.len; i++) {
        if (lock_parent(writer, &references->parents.items[i], change, err) < 0)
            return -1;
    }
    writer->is_updating = change->new_row != NULL;
    for (size_t i = 0; change->old_row != NULL && i < references->children.len; i++) {
        if (follow_children(writer, &references->children.items[i], change, err) < 0)
            return -1;
    }
    return 0;
}
