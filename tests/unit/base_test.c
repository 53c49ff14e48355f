#include "common/base/arena.h"
#include "common/base/buf.h"
#include "common/base/error.h"
#include "common/base/hashmap.h"
#include "common/base/keymap.h"
#include "common/base/list.h"
#include "tests/unit/suite.h"

#define KEY_COUNT 300

struct item {
    uint8_t key[2];
    bool present;
    struct keymap_node node;
    struct list_link link;
};

static struct item *present_from(struct item *items, int start, int step)
{
    for (int i = start; i >= 0 && i < KEY_COUNT; i += step) {
        if (items[i].present)
            return &items[i];
    }
    return NULL;
}

START_TEST(maps_agree_with_an_array)
{
    struct item items[KEY_COUNT] = {0};
    struct keymap ordered = {0};
    struct hashmap hashed = {0};
    struct rng rng = {1};
    for (int i = 0; i < KEY_COUNT; i++) {
        store_be(items[i].key, (uint64_t)i, 2);
        items[i].node.key = HASH_KEY(items[i].key);
    }
    for (size_t step = 0, place = 0; step < 5000; step++) {
        place = (place + rng_below(&rng, rng_below(&rng, 2) ? 4 : KEY_COUNT)) % KEY_COUNT;
        struct item *item = &items[place];
        if (item->present) {
            keymap_remove(&ordered, &item->node);
            ck_assert_ptr_eq(hashmap_remove(&hashed, item->node.key), item);
        } else {
            ck_assert_ptr_null(keymap_insert(&ordered, &item->node));
            ck_assert_ptr_null(hashmap_put(&hashed, item->node.key, item));
        }
        item->present = !item->present;

        int at = (int)((place + rng_below(&rng, step % 2 ? 4 : KEY_COUNT)) % KEY_COUNT);
        struct slice key = items[at].node.key;
        struct item *exact = items[at].present ? &items[at] : NULL;
        ck_assert_ptr_eq(hashmap_get(&hashed, key), exact);
        ck_assert_ptr_eq(KEYMAP_ITEM(keymap_get(&ordered, key), struct item, node), exact);
        ck_assert_ptr_eq(KEYMAP_ITEM(keymap_at_or_after(&ordered, key), struct item, node), present_from(items, at, 1));
        ck_assert_ptr_eq(KEYMAP_ITEM(keymap_at_or_before(&ordered, key), struct item, node),
                         present_from(items, at, -1));
        if (exact != NULL) {
            ck_assert_ptr_eq(KEYMAP_ITEM(keymap_next(&exact->node), struct item, node), present_from(items, at + 1, 1));
            ck_assert_ptr_eq(KEYMAP_ITEM(keymap_prev(&exact->node), struct item, node),
                             present_from(items, at - 1, -1));
        }
        ck_assert_uint_eq(hashed.len, ordered.len);
    }
    hashmap_fini(&hashed);
}

START_TEST(list_allows_removal_while_walking)
{
    struct item items[4] = {0};
    struct list list = {0};
    for (size_t i = 0; i < ARRAY_LEN(items); i++)
        list_append(&list, &items[i].link);
    LIST_FOR_EACH (item, &list, struct item, link) {
        if (item != &items[2])
            list_remove(&item->link);
    }
    ck_assert_ptr_eq(list_pop(&list), &items[2].link);
    ck_assert_ptr_null(list_pop(&list));
}

START_TEST(reader_returns_what_buf_wrote_and_fails_past_the_end)
{
    struct buf buf = {0};
    buf_put_varint(&buf, UINT64_MAX);
    buf_put_be(&buf, 0x010203, 3);
    buf_put_sized(&buf, SLICE_LITERAL("shoal"));
    ck_assert_mem_eq(buf.data + VARINT_BYTES_MAX, "\x01\x02\x03\x05shoal", 9);

    struct reader reader = reader_of(buf_slice(&buf));
    ck_assert_uint_eq(read_varint(&reader), UINT64_MAX);
    ck_assert_uint_eq(read_be(&reader, 3), 0x010203);
    ck_assert_slice_eq(read_sized(&reader), SLICE_LITERAL("shoal"));
    ck_assert(!reader.failed);
    ck_assert_uint_eq(read_le(&reader, 4), 0);
    ck_assert(reader.failed);
    buf_fini(&buf);
}

START_TEST(arena_objects_outlive_growth)
{
    struct arena arena = {0};
    const char *first = arena_printf(&arena, "row %d", 1);
    VEC(uint32_t) numbers = {0};
    for (uint32_t i = 0; i < 100000; i++)
        VEC_PUSH(&arena, &numbers, i);
    ck_assert_uint_eq(numbers.items[777], 777);
    ck_assert_str_eq(first, "row 1");
    arena_reset(&arena);
    ck_assert_uint_le(arena.reserved_bytes, 32 * KIB);
    arena_fini(&arena);
}

START_TEST(error_can_wrap_its_own_message)
{
    struct error err;
    ck_assert_int_eq(error_set(&err, ERR_IO, "disk"), -1);
    error_format(&err, ERR_DUP_ENTRY, "outer: %s", err.message);
    ck_assert_str_eq(err.message, "outer: disk");
    ck_assert_str_eq(error_sqlstate(err.code), "23000");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, maps_agree_with_an_array);
    tcase_add_test(tests, list_allows_removal_while_walking);
    tcase_add_test(tests, reader_returns_what_buf_wrote_and_fails_past_the_end);
    tcase_add_test(tests, arena_objects_outlive_growth);
    tcase_add_test(tests, error_can_wrap_its_own_message);
}
