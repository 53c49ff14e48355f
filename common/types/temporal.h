/* Dates and times.
 *
 * A VALUE_DATETIME holds its fields packed into `i` in order of weight, so it compares as an integer, and can hold the
 * zero months and days that MySQL allows. A DATE is a DATETIME at midnight. A VALUE_TIME holds signed microseconds. */
#pragma once

#include "common/types/value.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define SECONDS_PER_DAY INT64_C(86400)
#define MICROS_PER_DAY (SECONDS_PER_DAY * MICROS_PER_SECOND)
/* 838:59:59 */
#define TIME_MICROS_MAX (INT64_C(3020399) * MICROS_PER_SECOND)

struct datetime {
    uint32_t year, month, day;
    uint32_t hour, minute, second, microsecond;
    bool is_negative; /* of a TIME, which has no date, and hours up to 838 */
};

/* Each field must be in its range, but the day need not exist in the month. */
struct value value_of_datetime(struct datetime parts);
/* Takes a VALUE_DATETIME or a VALUE_TIME. */
struct datetime value_datetime(struct value value);

static inline struct value value_of_time(int64_t micros)
{
    return (struct value){.kind = VALUE_TIME, .i = micros};
}

/* Whether value_of_datetime() can take these fields. */
bool datetime_in_range(struct datetime parts);
/* The signed length of a TIME, or the time of day of a DATETIME. */
int64_t datetime_time_micros(struct datetime parts);
