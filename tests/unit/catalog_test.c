#include "common/base/rng.h"
#include "sqlnode/catalog/draft.h"
#include "sqlnode/catalog/record.h"
#include "sqlnode/table/sequence.h"
#include "tests/unit/suite.h"

#define TABLE_COUNT 64
#define VERSION_COUNT 400

static void encode_table(uint64_t id, const char *name, const char *parent, struct buf *record)
{
    static const size_t first_column = 0;
    struct column columns[] = {{.name = "p", .id = 1, .type = type_of(TYPE_INT)},
                               {.name = ROW_ID_NAME, .type = type_of(TYPE_BIGINT)}};
    struct foreign_key key = {"k", .column_count = 1, &first_column, {"db", parent}, &columns[0].name};
    struct table table = {.id = id, .database = "Db", .name = name, .collation = COLLATION_DEFAULT};
    table.columns = columns;
    table.column_count = ARRAY_LEN(columns);
    table.foreign_keys = &key;
    table.foreign_key_count = parent != NULL;
    table.partitioning = (struct partitioning){.partitions = &(struct partition){.id = id}, .partition_count = 1};
    table_encode(&table, record);
}

static void add_table(struct schema *draft, uint64_t id, const char *name, const char *parent)
{
    struct buf record = {0};
    struct error err;
    encode_table(id, name, parent, &record);
    ck_assert_int_eq(draft_add(draft, RECORD_TABLE, buf_slice(&record), &err), 0);
    buf_fini(&record);
}

/* `present` has a bit for each table. Those with an odd number have a foreign key. */
static void check_tables(const struct schema *schema, uint64_t present, struct arena *arena)
{
    struct table_list tables = schema_tables(schema, "DB", arena);
    ck_assert_uint_eq(tables.len, (size_t)__builtin_popcountll(present));
    size_t position = 0;
    for (uint64_t id = 0; id < TABLE_COUNT; id++) {
        const struct table *table = schema_find_table(schema, "db", arena_printf(arena, "É%02u", (unsigned)id));
        ck_assert(table == (present >> id & 1 ? tables.items[position++] : NULL));
        ck_assert(table == schema_find_table_by_id(schema, id));
    }
    ck_assert_uint_eq(schema_child_tables(schema, &(struct table){.database = "db", .name = "PARENT"}, arena).len,
                      (size_t)__builtin_popcountll(present & 0xaaaaaaaaaaaaaaaau));
}

START_TEST(versions_keep_their_tables_while_later_ones_change)
{
    struct arena arena = {0};
    struct rng rng = {1};
    struct schema *versions[VERSION_COUNT] = {draft_new(NULL, 0)};
    uint64_t present[VERSION_COUNT] = {0};
    for (size_t v = 1; v < VERSION_COUNT; v++) {
        uint64_t id = rng_below(&rng, TABLE_COUNT);
        versions[v] = draft_new(versions[v - 1], v);
        present[v] = present[v - 1] ^ UINT64_C(1) << id;
        if (present[v] >> id & 1)
            add_table(versions[v], id, arena_printf(&arena, "é%02u", (unsigned)id), id % 2 ? "parent" : NULL);
        else
            draft_remove(versions[v], (struct record_id){RECORD_TABLE, id});
        uint64_t other = (id + 1) % TABLE_COUNT;
        ck_assert(schema_find_table_by_id(versions[v], other) == schema_find_table_by_id(versions[v - 1], other));
    }
    for (size_t v = 0; v < VERSION_COUNT; v++) {
        if (v % 16 == 0)
            check_tables(versions[v], present[v], &arena);
        schema_release(versions[v]);
    }
    arena_fini(&arena);
}

START_TEST(an_overlong_name_matches_no_table)
{
    char name[4 * NAME_CHARS_MAX] = {0};
    struct schema *schema = draft_new(NULL, 1);
    add_table(schema, 1, memset(name, 'a', NAME_CHARS_MAX), NULL);
    ck_assert_ptr_nonnull(schema_find_table(schema, "db", name));
    ck_assert_ptr_null(schema_find_table(schema, "db", memset(name, 'a', sizeof(name) - 1)));
    schema_release(schema);
}

START_TEST(a_damaged_record_is_refused_or_stays_in_bounds)
{
    struct buf record = {0};
    struct arena arena = {0};
    encode_table(1, "t", "parent", &record);
    size_t refused_count = 0;
    for (size_t bit = 0; bit < 8 * record.len; bit++) {
        struct error err;
        record.data[bit / 8] ^= BIT(bit % 8);
        const struct table *table = table_decode(buf_slice(&record), &arena, &err);
        record.data[bit / 8] ^= BIT(bit % 8);
        refused_count += table == NULL && err.code == ERR_CORRUPT;
        if (table != NULL && table->foreign_key_count > 0 && table->foreign_keys[0].column_count > 0)
            ck_assert_uint_lt(table->foreign_keys[0].columns[0], table->column_count);
    }
    ck_assert_uint_gt(refused_count, record.len);
    buf_fini(&record);
    arena_fini(&arena);
}

START_TEST(a_sequence_ends_or_cycles_at_the_edge_of_its_type)
{
    struct sequence sequence = {.increment = INT64_MAX / 2, .min = -3, .max = INT64_MAX - 1, .next_at_zero = 1};
    uint64_t stride = sequence.first_unit = sequence_stride(&sequence);
    int64_t value;
    ck_assert(sequence_value_after(&sequence, stride, &value) && value == INT64_MAX / 2 + 1);
    ck_assert(!sequence_value_after(&sequence, 2 * stride, &value));
    ck_assert(!sequence_value_after(&sequence, UINT64_MAX, &value));
    sequence.cycles = true;
    sequence.first_unit = sequence_stride(&sequence);
    ck_assert(sequence_value_after(&sequence, 2, &value) && value == -3);
    ck_assert(sequence_value_after(&sequence, 4, &value) && value == INT64_MAX - 4);
    ck_assert(sequence_value_after(&sequence, 5, &value) && value == -3);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, versions_keep_their_tables_while_later_ones_change);
    tcase_add_test(tests, an_overlong_name_matches_no_table);
    tcase_add_test(tests, a_damaged_record_is_refused_or_stays_in_bounds);
    tcase_add_test(tests, a_sequence_ends_or_cycles_at_the_edge_of_its_type);
}
