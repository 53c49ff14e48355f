/* ADMIN CHECK TABLE. Every row must lie under its own key and have its entries, and every index must have just as many
 * entries as there are rows, so that it has none to spare. */
#include <inttypes.h>

#include "sqlnode/ddl/admin.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/entries.h"

#define CHECK_BATCH_BYTES (2 * MIB)

struct check {
    struct context *context;
    const struct table *table;
    const struct index *only; /* NULL for all */
    struct entry_maker maker;
    uint64_t count; /* of the scan under way */
    struct arena batch;
    VEC(struct entry) expected;
};

static bool is_checked(const struct check *check, const struct index *index)
{
    return !index->is_clustered && index->state == STATE_PUBLIC && (check->only == NULL || check->only == index);
}

static int refuse_entry(const struct check *check, const struct index *index, struct slice key, const char *fault,
                        struct error *err)
{
    struct buf hex = {0};
    buf_put_hex(&hex, key);
    error_format(err, ERR_DATA_INCONSISTENT, "data inconsistency in table: %s, index: %s, %s: %s", check->table->name,
                 index->name != NULL ? index->name : ROW_ID_NAME, fault, buf_string(&hex));
    buf_fini(&hex);
    return -1;
}

static int check_expected(struct check *check, struct error *err)
{
    size_t count = check->expected.len;
    struct slice *keys = ARENA_ARRAY(&check->batch, struct slice, count);
    struct slice *values = ARENA_ARRAY(&check->batch, struct slice, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = check->expected.items[i].key;
    if (count > 0 && txn_get(check->context->txn, TXN_SNAPSHOT, keys, count, &check->batch, values, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = &check->expected.items[i];
        if (!slice_equal(values[i], entry->value))
            return refuse_entry(check, entry->index, entry->key,
                                values[i].data == NULL ? "missing entry" : "wrong entry", err);
    }
    memset(&check->expected, 0, sizeof(check->expected));
    arena_fini(&check->batch);
    return 0;
}

static int check_row(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct check *check = owner;
    const struct table *table = check->table;
    struct value *row = ARENA_ARRAY(&check->batch, struct value, table->column_count);
    struct entry *entries;
    if (table_decode_row(table, key, value, NULL, &check->batch, row, err) < 0 ||
        row_entries(&check->maker, row, true, false, &check->batch, &entries, err) < 0)
        return -1;
    if (!slice_equal(entries[0].key, key))
        return refuse_entry(check, table->handle, key, "misplaced row", err);
    for (size_t i = 1; i < table_entry_count(table); i++) {
        if (entries[i].key.data != NULL && entries[i].state == STATE_PUBLIC && is_checked(check, entries[i].index))
            VEC_PUSH(&check->batch, &check->expected, entries[i]);
    }
    check->count++;
    return check->batch.reserved_bytes >= CHECK_BATCH_BYTES ? check_expected(check, err) : 0;
}

static int count_entry(void *owner, struct slice key, struct slice value, struct error *err)
{
    ((struct check *)owner)->count++;
    return 0;
}

static int scan_index(struct check *check, const struct index *index, uint64_t partition_id, store_visitor *visit,
                      struct error *err)
{
    check->count = 0;
    return store_scan(check->context->txn, index_range(index, partition_id, &check->context->arena), false, visit,
                      check, err);
}

static int check_partition(struct check *check, uint64_t id, struct error *err)
{
    const struct table *table = check->table;
    if (scan_index(check, table->handle, id, check_row, err) < 0 || check_expected(check, err) < 0)
        return -1;
    uint64_t row_count = check->count;
    for (const struct index *index = table->indexes; index != table->indexes + table->index_count; index++) {
        if (!is_checked(check, index))
            continue;
        if (scan_index(check, index, id, count_entry, err) < 0)
            return -1;
        if (check->count != row_count)
            return error_set(err, ERR_ADMIN_CHECK_TABLE, "table count %" PRIu64 " != index(%s) count %" PRIu64,
                             row_count, index->name, check->count);
    }
    return 0;
}

int admin_check_table(struct context *context, struct ast_table_name name, const char *index_name, struct error *err)
{
    struct check check = {.context = context, .table = require_stored_table(context, name, err), .maker = {context}};
    if (check.table == NULL ||
        table_bind(context, check.table, statement_bind_stored, &context->arena, &check.maker.bound, err) < 0)
        return -1;
    if (index_name != NULL && (check.only = table_find_index(check.table, index_name)) == NULL)
        return error_set(err, ERR_KEY_DOES_NOT_EXIST, "Key '%s' doesn't exist in table '%s'", index_name, name.name);
    int result = 0;
    for (size_t i = 0; result == 0 && i < check.table->partitioning.partition_count; i++)
        result = check_partition(&check, check.table->partitioning.partitions[i].id, err);
    entry_maker_fini(&check.maker);
    arena_fini(&check.batch);
    return result;
}
