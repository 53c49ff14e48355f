/* What the optimizer knows of a table's data. It never changes once made. */
#pragma once

#include "sqlnode/catalog/schema.h"

struct column_statistics {
    uint32_t column_id;
    double null_share;
    double distinct_count;
    /* Values that are not NULL, at even steps through their order. One that repeats is that much more common. */
    const struct value *quantiles;
    size_t quantile_count;
};

struct table_statistics {
    double row_count;
    const struct column_statistics *columns;
    size_t column_count;
};
