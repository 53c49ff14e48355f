/* Each file of tests defines add_tests(); main.c runs them as one program. */
#pragma once

#include <check.h>

#include "common/base/slice.h"

void add_tests(TCase *tests);

#define ck_assert_slice_eq(actual, expected) \
    do { \
        struct slice actual_bytes = (actual); \
        struct slice expected_bytes = (expected); \
        ck_assert_msg(slice_equal(actual_bytes, expected_bytes), "%s is '%.*s', not '%.*s'", #actual, \
                      SLICE_PRINTF(actual_bytes), SLICE_PRINTF(expected_bytes)); \
    } while (0)
