/* What the families of date functions share. */
#pragma once

#include "common/expr/coerce.h"

extern const char *const month_names[12];
extern const char *const day_names[7]; /* from Monday */

/* The bits of WEEK()'s mode. The third flips the rule for week 1: four days in the year, or all seven. */
enum { WEEK_STARTS_MONDAY = BIT(0), WEEK_NEVER_ZERO = BIT(1), WEEK_OTHER_RULE = BIT(2) };

/* The day on which week 1 of the year starts. */
int64_t first_week_start(unsigned year, unsigned mode);
/* `*year` is the year that the week belongs to. */
unsigned week_of(struct datetime date, unsigned mode, unsigned *year);

static inline int64_t day_number_of(struct datetime date)
{
    return day_number(date.year, date.month, date.day);
}

/* Stops at 838:59:59 on either side, with a warning. */
struct value time_result(struct eval *eval, int128_t micros);
/* An exact number of seconds as microseconds. */
int128_t seconds_to_micros(struct eval *eval, struct value seconds);

/* DATE_FORMAT for a DATETIME or a TIME, and the resolver of a call whose second argument is such a format. */
struct value format_moment(struct eval *eval, struct value moment, struct slice format);
builtin_resolver result_formatted;
