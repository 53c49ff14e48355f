#include "common/codec/key.h"
#include "common/codec/pack.h"
#include "common/codec/row.h"
#include "common/types/decimal.h"
#include "common/types/json.h"
#include "common/types/temporal.h"
#include "tests/unit/types/cases.h"

/* check's own assertions each write to a pipe, which is too slow for these loops. */
#define EXPECT(condition) ((condition) ? (void)0 : ck_abort_msg("round %d: %s", round, #condition))

static int sign_of(int order)
{
    return (order > 0) - (order < 0);
}

static void assert_hex(struct buf *bytes, const char *expected)
{
    struct buf hex = {0};
    buf_put_hex(&hex, buf_slice(bytes));
    ck_assert_str_eq(buf_string(&hex), expected);
    buf_fini(&hex);
    buf_fini(bytes);
}

START_TEST(keys_and_hashes_agree_with_comparison)
{
    struct type type = sample_type(_i);
    struct rng rng = {(uint64_t)_i};
    struct arena arena = {0};
    struct buf left = {0}, right = {0};
    for (int round = 0; round < 3000; round++) {
        struct key_part part = {&type, .is_descending = round % 2};
        struct value a = sample_value(&rng, &type, &arena);
        struct value b = sample_value(&rng, &type, &arena);
        left.len = right.len = 0;
        key_put_datum(&left, a, part);
        key_put_datum(&right, b, part);
        int order = sign_of(value_compare(a, b, type.collation));
        EXPECT(sign_of(slice_compare(buf_slice(&left), buf_slice(&right))) == (part.is_descending ? -order : order));
        EXPECT(order != 0 || value_hash(a, type.collation) == value_hash(b, type.collation));

        size_t first_bytes = left.len;
        buf_put(&left, buf_slice(&right));
        struct reader reader = reader_of(buf_slice(&left));
        EXPECT(key_skip_datum(&reader).len == first_bytes);
        if (key_part_is_decodable(part)) {
            EXPECT(value_compare(key_read_datum(&reader, part, &arena), b, type.collation) == 0);
            EXPECT(!reader.failed && reader.rest.len == 0);
        }
        reader = reader_of(slice_of(left.data, first_bytes - 1));
        key_skip_datum(&reader);
        EXPECT(reader.failed);
    }
    buf_fini(&left);
    buf_fini(&right);
    arena_fini(&arena);
}
END_TEST

START_TEST(a_like_prefix_starts_the_keys_of_its_matches)
{
    struct type type = sample_type(_i);
    struct rng rng = {(uint64_t)_i};
    struct arena arena = {0};
    struct buf whole = {0}, start = {0};
    for (int round = 0; round < 1000; round++) {
        struct key_part part = {&type, (uint32_t)rng_below(&rng, 3), round % 2};
        struct value text = sample_value(&rng, &type, &arena);
        if (value_is_null(text))
            continue;
        whole.len = start.len = 0;
        key_put_datum(&whole, text, part);
        key_put_string_prefix(&start, charset_prefix(type.collation->charset, value_slice(text), rng_below(&rng, 4)),
                              part);
        EXPECT(slice_has_prefix(buf_slice(&whole), buf_slice(&start)));
    }
    buf_fini(&whole);
    buf_fini(&start);
    arena_fini(&arena);
}
END_TEST

START_TEST(equal_exact_numbers_hash_alike)
{
    struct arena arena = {0};
    const struct value integers[] = {value_of_int(0), value_of_int(-500), value_of_int(INT64_MIN),
                                     value_of_uint(UINT64_MAX)};
    for (size_t i = 0; i < ARRAY_LEN(integers); i++) {
        for (int scale = 0; scale <= DECIMAL_SCALE_MAX; scale += 5) {
            struct value decimal = decimal_round(integers[i], scale, ROUND_HALF_UP, &arena);
            ck_assert_int_eq(value_compare(integers[i], decimal, NULL), 0);
            ck_assert_uint_eq(value_hash(integers[i], NULL), value_hash(decimal, NULL));
        }
    }
    arena_fini(&arena);
}
END_TEST

/* These bytes are on disk. They follow from docs/internals/codec.md. */
START_TEST(stored_bytes_stay_as_they_are)
{
    struct buf bytes = {0};
    key_put_row_prefix(&bytes, 70);
    key_put_integer_handle(&bytes, value_of_int(5));
    assert_hex(&bytes, "7480000000000000465f728000000000000005");

    struct type text = type_varchar(9, COLLATION_DEFAULT);
    key_put_datum(&bytes, value_of_string(SLICE_LITERAL("a b\0 ")), (struct key_part){&text});
    assert_hex(&bytes, "026120036200ff20020001");
    text.collation = &collations[COLLATE_UTF8MB4_0900_AI_CI];
    key_put_datum(&bytes, value_of_string(SLICE_LITERAL("A")), (struct key_part){&text});
    assert_hex(&bytes, "02e1b1870001");

    struct type decimal = type_decimal(5, 2);
    key_put_datum(&bytes, value_of_decimal(1250, 2), (struct key_part){&decimal});
    assert_hex(&bytes, "060380020d3300");

    struct value values[] = {value_of_int(-2), VALUE_OF_NULL, value_of_string(SLICE_LITERAL("hi")),
                             value_of_datetime((struct datetime){1, 1, 1})};
    row_encode(&bytes, (uint32_t[]){1, 2, 4, 5}, values, ARRAY_LEN(values));
    assert_hex(&bytes, "010004"
                       "01020405"
                       "0200020005000c00"
                       "01fe"
                       "056869"
                       "06000000002044");
}
END_TEST

static void assert_shown_as(struct buf *key, enum handle_form form, const char *expected)
{
    struct buf text = {0};
    key_format(buf_slice(key), form, &text);
    ck_assert_str_eq(buf_string(&text), expected);
    buf_fini(&text);
}

START_TEST(keys_are_shown_by_their_parts)
{
    struct buf key = {0};
    assert_shown_as(&key, HANDLE_SIGNED, "");
    key_put_table_prefix(&key, 70);
    assert_shown_as(&key, HANDLE_SIGNED, "t_70_");
    key.len = 0;
    key_put_row_prefix(&key, 70);
    assert_shown_as(&key, HANDLE_SIGNED, "t_70_r");
    key_put_integer_handle(&key, value_of_int(-1));
    assert_shown_as(&key, HANDLE_SIGNED, "t_70_r_-1");
    assert_shown_as(&key, HANDLE_UNSIGNED, "t_70_r_9223372036854775807");
    assert_shown_as(&key, HANDLE_DATUMS, "t_70_r_7fffffffffffffff");
    key.len = 0;
    key_put_index_prefix(&key, 70, 2);
    buf_put_byte(&key, 1);
    assert_shown_as(&key, HANDLE_SIGNED, "t_70_i_2_01");
    key.data[0] = 'm';
    key.len = 2;
    assert_shown_as(&key, HANDLE_SIGNED, "6d80");
    buf_fini(&key);
}
END_TEST

START_TEST(rows_give_back_their_columns_and_defaults_for_the_rest)
{
    enum { WRITTEN = SAMPLE_TYPE_COUNT, READ = WRITTEN + 1 };
    struct rng rng = {1};
    struct arena arena = {0};
    struct buf row = {0};
    struct error err;
    for (int round = 0; round < 200; round++) {
        uint32_t ids[READ];
        struct value written[READ], read[READ];
        struct row_column columns[READ];
        for (int i = 0; i < READ; i++) {
            struct type type = sample_type(i % WRITTEN);
            ids[i] = 1 + (uint32_t)((i * 7 + round) % READ) * (round % 2 == 0 ? 2 : 1000);
            written[i] = sample_value(&rng, &type, &arena);
            columns[i] = (struct row_column){ids[i], (uint32_t)i, i == WRITTEN ? written[i] : value_of_int(-7)};
        }
        row.len = 0;
        row_encode(&row, ids, written, WRITTEN);
        EXPECT(row_decode(buf_slice(&row), columns, READ, read, &err) == 0);
        for (int i = 0; i < READ; i++)
            EXPECT(value_identical(read[i], written[i]));
        EXPECT(row_decode(slice_of(row.data, rng_below(&rng, row.len)), columns, READ, read, &err) < 0 &&
               err.code == ERR_CORRUPT);
        row.data[0]++;
        EXPECT(row_decode(buf_slice(&row), columns, READ, read, &err) < 0 && err.code == ERR_UNKNOWN_FORMAT);
    }
    buf_fini(&row);
    arena_fini(&arena);
}
END_TEST

START_TEST(packed_types_and_values_come_back)
{
    struct type type = sample_type(_i);
    struct rng rng = {(uint64_t)_i};
    struct arena arena = {0};
    struct buf bytes = {0};
    for (int round = 0; round < 100; round++) {
        struct value value = sample_value(&rng, &type, &arena);
        bytes.len = 0;
        pack_type(&bytes, &type);
        pack_value(&bytes, value);
        struct reader reader = reader_of(buf_slice(&bytes));
        struct type unpacked = unpack_type(&reader, &arena);
        EXPECT(type_equal(&unpacked, &type) && value_identical(unpack_value(&reader), value));
        EXPECT(!reader.failed && reader.rest.len == 0);
    }
    buf_fini(&bytes);
    arena_fini(&arena);
}
END_TEST

/* Whether a row that holds `json` can be read. If so, walks a copy, whose ends the sanitizer guards. */
static bool is_readable_in_a_row(struct slice json)
{
    struct buf bytes = {0};
    struct value value = value_of_json(json);
    struct error err;
    row_encode(&bytes, (uint32_t[]){1}, &value, 1);
    bool is_readable = row_decode(buf_slice(&bytes), &(struct row_column){.id = 1}, 1, &value, &err) == 0;
    if (is_readable) {
        struct slice copy = slice_clone(json);
        json_format(copy, false, &bytes);
        json_sort_key(copy, &bytes);
        slice_free(copy);
    }
    ck_assert(is_readable || err.code == ERR_CORRUPT);
    buf_fini(&bytes);
    return is_readable;
}

START_TEST(a_damaged_json_document_is_refused_or_safe_to_walk)
{
    struct arena arena = {0};
    struct slice json;
    ck_assert(json_parse(SLICE_LITERAL("{\"\": [1, 1.5, null, []], \"a\": {\"b\": \"some more text\"}, \"c\": true}"),
                         &arena, &json, &(struct json_syntax_error){0}));
    ck_assert(is_readable_in_a_row(json));
    for (size_t len = 1; len < json.len; len++)
        ck_assert(!is_readable_in_a_row(slice_of(json.data, len)));
    uint8_t *damaged = arena_alloc(&arena, json.len);
    for (size_t at = 0; at < json.len; at++) {
        memcpy(damaged, json.data, json.len);
        for (int byte = -2; byte <= JSON_BLOB + 1; byte++) {
            damaged[at] = (uint8_t)byte;
            is_readable_in_a_row(slice_of(damaged, json.len));
        }
    }
    arena_fini(&arena);
}
END_TEST

START_TEST(a_stored_json_document_nests_no_deeper_than_a_parsed_one)
{
    struct arena arena = {0};
    struct slice json = SLICE_LITERAL("\001");
    for (size_t depth = 1; depth <= JSON_DEPTH_MAX + 1; depth++) {
        struct json_writer writer = {0};
        size_t array = json_begin(&writer, JSON_ARRAY);
        json_write_document(&writer, json);
        json_end(&writer, array);
        json = json_finish(&writer, &arena);
        ck_assert(is_readable_in_a_row(json) == (depth <= JSON_DEPTH_MAX));
    }
    arena_fini(&arena);
}
END_TEST

void add_codec_cases(TCase *tests)
{
    tcase_add_loop_test(tests, keys_and_hashes_agree_with_comparison, 0, SAMPLE_TYPE_COUNT);
    tcase_add_loop_test(tests, a_like_prefix_starts_the_keys_of_its_matches, 0, COLLATION_COUNT);
    tcase_add_test(tests, equal_exact_numbers_hash_alike);
    tcase_add_test(tests, stored_bytes_stay_as_they_are);
    tcase_add_test(tests, keys_are_shown_by_their_parts);
    tcase_add_test(tests, rows_give_back_their_columns_and_defaults_for_the_rest);
    tcase_add_loop_test(tests, packed_types_and_values_come_back, 0, SAMPLE_TYPE_COUNT);
    tcase_add_test(tests, a_damaged_json_document_is_refused_or_safe_to_walk);
    tcase_add_test(tests, a_stored_json_document_nests_no_deeper_than_a_parsed_one);
}
