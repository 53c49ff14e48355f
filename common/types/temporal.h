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

/* The calendar: proleptic Gregorian, in which MySQL's year 0 has no leap day. */

/* The day of 9999-12-31. */
#define DAY_NUMBER_MAX 3652424
/* The day of 1970-01-01. */
#define DAY_NUMBER_OF_EPOCH 719528

unsigned days_in_month(unsigned year, unsigned month);
/* As TO_DAYS(): 0000-01-01 is day 1. */
int64_t day_number(unsigned year, unsigned month, unsigned day);
/* 0 for Monday. */
unsigned day_of_week(int64_t day);

static inline bool datetime_is_zero(struct datetime parts)
{
    return parts.year == 0 && parts.month == 0 && parts.day == 0;
}

/* Microseconds since the start of day 0, and back. The way back gives NULL past the year 9999 or before day 0. */
int64_t datetime_to_micros(struct datetime parts);
struct value datetime_from_micros(int64_t micros);
/* The same since 1970. */
int64_t datetime_to_epoch_micros(struct value datetime);
struct value datetime_from_epoch_micros(int64_t micros);

/* Midnight of the same day. */
struct value datetime_date(struct value datetime);
/* Keeps `scale` digits of a DATETIME's or TIME's fraction. Gives NULL if rounding up leads to no valid date. */
struct value temporal_round(struct value value, unsigned scale, bool truncates);

/* `id` chooses among the forms of DATE, TIME and DATETIME, here and below. */
void temporal_format(struct value value, enum type_id id, unsigned scale, struct buf *out);
/* A decimal such as 20240131235959.5. */
struct value temporal_to_number(struct value value, enum type_id id, unsigned scale, struct arena *arena);
