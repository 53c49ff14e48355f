/* What sqlnodes, which diagnose hotspots, and pd, which shows them, agree on. */
#pragma once

/* How often a sqlnode tells pd of its statements. */
#define ACTIVITY_MS 1000

enum hotspot_cause {
    CAUSE_RISING_ROWID,
    CAUSE_RISING_PRIMARY_KEY,
    CAUSE_RISING_INDEX,
    CAUSE_REPEATED_INDEX_VALUE,
    CAUSE_UNSPLIT_TABLE,
    CAUSE_HOT_ROW,
    CAUSE_COUNT
};

static inline const char *hotspot_cause_name(enum hotspot_cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        "RISING_ROWID", "RISING_PRIMARY_KEY", "RISING_INDEX", "REPEATED_INDEX_VALUE", "UNSPLIT_TABLE", "HOT_ROW",
    };
    return names[cause];
}
