/* Where a statement's rows go: to a client, in production. */
#pragma once

#include "common/base/error.h"
#include "common/types/value.h"

struct result_column {
    const char *name;
    struct type type;
    /* Of a column that comes straight from a table; otherwise NULL and false. */
    const char *database;
    const char *table_alias;
    const char *table;
    const char *column;
    const struct column *origin;
    bool is_primary_key;
    bool is_unique_key;
    bool is_key;
    bool is_auto_increment;
};

/* Both may yield, to wait for a slow client. `columns` comes once, before any row, and must outlive the statement. */
struct result_sink {
    int (*columns)(struct result_sink *sink, const struct result_column *columns, size_t count, struct error *err);
    int (*row)(struct result_sink *sink, const struct value *values, struct error *err);
};
