#include "common/expr/functions/calendar.h"

#include <glib.h>

const char *const month_names[12] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
const char *const day_names[7] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

int64_t first_week_start(unsigned year, unsigned mode)
{
    bool starts_monday = (mode & WEEK_STARTS_MONDAY) != 0;
    bool needs_whole_week = starts_monday == ((mode & WEEK_OTHER_RULE) != 0);
    int64_t new_year = day_number(year, 1, 1);
    unsigned days_before = (day_of_week(new_year) + !starts_monday) % 7;
    return new_year - days_before + (days_before >= (needs_whole_week ? 1 : 4) ? 7 : 0);
}

unsigned week_of(struct datetime date, unsigned mode, unsigned *year)
{
    int64_t day = day_number_of(date);
    *year = date.year;
    if ((mode & WEEK_NEVER_ZERO) != 0 && day < first_week_start(*year, mode) && *year > 0)
        --*year;
    else if ((mode & WEEK_NEVER_ZERO) != 0 && day >= first_week_start(*year + 1, mode))
        ++*year;
    int64_t days = day - first_week_start(*year, mode);
    return days < 0 ? 0 : (unsigned)(days / 7 + 1);
}

struct value time_result(struct eval *eval, int128_t micros)
{
    if (micros > TIME_MICROS_MAX || micros < -TIME_MICROS_MAX) {
        struct buf text = {0};
        temporal_format(value_of_time((int64_t)CLAMP(micros, -INT64_MAX, INT64_MAX)), TYPE_TIME, 0, &text);
        eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect time value: '%s'", buf_string(&text));
        buf_fini(&text);
    }
    return value_of_time((int64_t)CLAMP(micros, -TIME_MICROS_MAX, TIME_MICROS_MAX));
}

int128_t seconds_to_micros(struct eval *eval, struct value seconds)
{
    bool truncates = (eval->sql_mode & MODE_TIME_TRUNCATE_FRACTIONAL) != 0;
    return decimal_to_integer(decimal_multiply(seconds, value_of_int(MICROS_PER_SECOND), eval->arena),
                              truncates ? ROUND_TOWARD_ZERO : ROUND_HALF_UP);
}
