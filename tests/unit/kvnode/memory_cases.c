#include "kvnode/memory.h"
#include "tests/unit/kvnode/rig.h"

/* In MiB. A cache of 0 in the result is a refusal. */
static const struct {
    uint64_t total;
    struct memory_shares given, result;
} divisions[] = {
    {384, {0, 0}, {96, 48}},   {160, {0, 0}, {32, 16}}, {16384, {0, 0}, {11776, 128}}, {384, {2, 0}, {2, 48}},
    {384, {256, 0}, {256, 8}}, {384, {0, 8}, {256, 8}}, {384, {96, 48}, {96, 48}},     {384, {97, 48}, {0, 0}},
    {384, {288, 0}, {0, 0}},   {384, {0, 72}, {0, 0}},
};

START_TEST(memory_is_divided_or_refused)
{
    struct memory_shares given = divisions[_i].given, expected = divisions[_i].result;
    struct memory_shares shares = {given.cache_bytes * MIB, given.buffer_bytes * MIB};
    struct error err;
    ck_assert_int_eq(memory_divide(divisions[_i].total * MIB, &shares, &err), expected.cache_bytes != 0 ? 0 : -1);
    if (expected.cache_bytes != 0) {
        ck_assert_uint_eq(shares.cache_bytes, expected.cache_bytes * MIB);
        ck_assert_uint_eq(shares.buffer_bytes, expected.buffer_bytes * MIB);
    }
}

void add_memory_cases(TCase *tests)
{
    tcase_add_loop_test(tests, memory_is_divided_or_refused, 0, ARRAY_LEN(divisions));
}
