/* Runs one case on either backend: define it with RIG_TEST, and add it with add_on_both(). */
#pragma once

#include "common/base/arena.h"
#include "common/io/fiber.h"
#include "tests/unit/suite.h"

enum rig_backend { RIG_REAL, RIG_SIMULATED, RIG_BACKEND_COUNT };

struct rig {
    struct io *io;
    const char *folder;  /* empty at first */
    const char *address; /* free */
    struct arena arena;
    struct error err;
    void (*body)(struct rig *rig);
};

/* Runs `body` on a fiber. */
void rig_run(enum rig_backend backend, void (*body)(struct rig *rig));
const char *rig_path(struct rig *rig, const char *name);

/* Yields until the condition holds, and fails the test after 20 s. */
#define RIG_AWAIT(rig, condition) \
    for (uint64_t limit_ms = io_now_ms((rig)->io) + 20000; !(condition);) \
    ck_assert_msg(io_now_ms((rig)->io) < limit_ms && fiber_sleep((rig)->io, 1, &(rig)->err) == 0, "never: %s", \
                  #condition)

#define RIG_OK(rig, call) ck_assert_msg((call) == 0, "%s: %s", #call, (rig)->err.message)
#define RIG_FAILS(rig, call, expected_code) \
    do { \
        ck_assert_int_eq((call), -1); \
        ck_assert_int_eq((rig)->err.code, (expected_code)); \
    } while (0)

/* Defines a test whose body follows, with `rig` in scope. */
#define RIG_TEST(name) \
    static void name##_body(struct rig *rig); \
    START_TEST(name) \
    { \
        rig_run(_i, name##_body); \
    } \
    END_TEST \
    static void name##_body(struct rig *rig)

#define add_on_both(tests, name) tcase_add_loop_test((tests), name, RIG_REAL, RIG_BACKEND_COUNT)
#define add_on_real(tests, name) tcase_add_loop_test((tests), name, RIG_REAL, RIG_REAL + 1)

void add_loop_tests(TCase *tests);
void add_stream_tests(TCase *tests);
void add_storage_tests(TCase *tests);
void add_buffer_tests(TCase *tests);
void add_table_tests(TCase *tests);
