/* What the kvnode's unit tests share: a simulated store. */
#pragma once

#include "common/io/store.h"
#include "tests/sim/world/world.h"
#include "tests/unit/suite.h"

struct test_store {
    struct world *world;
    struct store *store;
};

struct test_store test_store_open(void);
void test_store_close(struct test_store *store);
/* Writes the batch, and empties it. */
void test_store_write(struct test_store *store, struct buf *batch);

void add_engine_cases(TCase *tests);
void add_void_cases(TCase *tests);
void add_descriptor_cases(TCase *tests);
void add_boundary_cases(TCase *tests);
void add_memory_cases(TCase *tests);

/* Runs the commands of scripts/README.md. */
struct mvcc_driver;

struct mvcc_driver *mvcc_driver_new(void);
void mvcc_driver_free(struct mvcc_driver *driver);
/* Appends the result, with a newline, to `out`. */
void mvcc_driver_run(struct mvcc_driver *driver, const char *line, struct buf *out);

/* `call` may use `&err`. */
#define assert_succeeds(call) \
    do { \
        struct error err; \
        if ((call) < 0) \
            ck_abort_msg("%s: %s", #call, err.message); \
    } while (0)
