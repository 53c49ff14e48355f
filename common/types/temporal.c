#include "common/types/temporal.h"

#include <stdlib.h>

#include "common/types/decimal.h"

/* From the lowest bit of a packed DATETIME. Stored rows and keys depend on this layout. */
enum { SECOND_SHIFT = 20, MINUTE_SHIFT = 26, HOUR_SHIFT = 32, DAY_SHIFT = 37, MONTH_SHIFT = 42, YEAR_SHIFT = 46 };

#define YEAR_MAX 9999
#define DAYS_IN_400_YEARS 146097

struct value value_of_datetime(struct datetime parts)
{
    uint64_t packed = (uint64_t)parts.year << YEAR_SHIFT | (uint64_t)parts.month << MONTH_SHIFT |
                      (uint64_t)parts.day << DAY_SHIFT | (uint64_t)parts.hour << HOUR_SHIFT |
                      (uint64_t)parts.minute << MINUTE_SHIFT | (uint64_t)parts.second << SECOND_SHIFT |
                      parts.microsecond;
    return (struct value){.kind = VALUE_DATETIME, .u = packed};
}

static uint32_t bits_between(uint64_t packed, unsigned low, unsigned high)
{
    return (uint32_t)(packed >> low) & (BIT(high - low) - 1);
}

struct datetime value_datetime(struct value value)
{
    if (value.kind == VALUE_TIME) {
        uint64_t micros = value.i < 0 ? -value.u : value.u;
        uint64_t seconds = micros / MICROS_PER_SECOND;
        return (struct datetime){
            .hour = (uint32_t)(seconds / 3600),
            .minute = seconds / 60 % 60,
            .second = seconds % 60,
            .microsecond = micros % MICROS_PER_SECOND,
            .is_negative = value.i < 0,
        };
    }
    return (struct datetime){
        .year = (uint32_t)(value.u >> YEAR_SHIFT),
        .month = bits_between(value.u, MONTH_SHIFT, YEAR_SHIFT),
        .day = bits_between(value.u, DAY_SHIFT, MONTH_SHIFT),
        .hour = bits_between(value.u, HOUR_SHIFT, DAY_SHIFT),
        .minute = bits_between(value.u, MINUTE_SHIFT, HOUR_SHIFT),
        .second = bits_between(value.u, SECOND_SHIFT, MINUTE_SHIFT),
        .microsecond = bits_between(value.u, 0, SECOND_SHIFT),
    };
}

bool datetime_in_range(struct datetime parts)
{
    return parts.year <= YEAR_MAX && parts.month <= 12 && parts.day <= 31 && parts.hour < 24 && parts.minute < 60 &&
           parts.second < 60 && parts.microsecond < MICROS_PER_SECOND;
}

int64_t datetime_time_micros(struct datetime parts)
{
    int64_t seconds = ((int64_t)parts.hour * 60 + parts.minute) * 60 + parts.second;
    return (parts.is_negative ? -1 : 1) * (seconds * MICROS_PER_SECOND + parts.microsecond);
}

static bool is_leap_year(unsigned year)
{
    return year % 4 == 0 && (year % 100 != 0 || (year % 400 == 0 && year != 0));
}

unsigned days_in_month(unsigned year, unsigned month)
{
    static const uint8_t days[] = {31, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 2 && is_leap_year(year));
}

int64_t day_number(unsigned year, unsigned month, unsigned day)
{
    static const int16_t days_before[] = {-31, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    if (year == 0 && month == 0)
        return 0;
    int64_t leap_years_through = (int64_t)year - (month <= 2);
    int64_t leap_days = leap_years_through / 4 - leap_years_through / 100 + leap_years_through / 400;
    return (int64_t)year * 365 + leap_days + days_before[month] + day;
}

unsigned day_of_week(int64_t day)
{
    return (unsigned)((day + 5) % 7);
}

int64_t datetime_to_micros(struct datetime parts)
{
    return day_number(parts.year, parts.month, parts.day) * MICROS_PER_DAY + datetime_time_micros(parts);
}

struct value datetime_from_micros(int64_t micros)
{
    int64_t day = micros / MICROS_PER_DAY;
    if (micros < 0 || day > DAY_NUMBER_MAX)
        return VALUE_OF_NULL;
    struct datetime parts = value_datetime(value_of_time(micros % MICROS_PER_DAY));
    if (day == 0)
        return value_of_datetime(parts);
    parts.year = (uint32_t)(day * 400 / DAYS_IN_400_YEARS) + 1;
    while (day_number(parts.year, 1, 1) > day)
        parts.year--;
    parts.day = (uint32_t)(day - day_number(parts.year, 1, 0));
    for (parts.month = 1; parts.day > days_in_month(parts.year, parts.month); parts.month++)
        parts.day -= days_in_month(parts.year, parts.month);
    return value_of_datetime(parts);
}

int64_t datetime_to_epoch_micros(struct value datetime)
{
    return datetime_to_micros(value_datetime(datetime)) - DAY_NUMBER_OF_EPOCH * MICROS_PER_DAY;
}

struct value datetime_from_epoch_micros(int64_t micros)
{
    return datetime_from_micros(micros + DAY_NUMBER_OF_EPOCH * MICROS_PER_DAY);
}

struct value datetime_date(struct value datetime)
{
    datetime.u = datetime.u >> DAY_SHIFT << DAY_SHIFT;
    return datetime;
}

struct value temporal_round(struct value value, unsigned scale, bool truncates)
{
    struct datetime parts = value_datetime(value);
    uint32_t unit = (uint32_t)powers_of_ten[SECOND_SCALE_MAX - scale];
    parts.microsecond = (parts.microsecond + (truncates ? 0 : unit / 2)) / unit * unit;
    int64_t micros = datetime_time_micros(parts);
    if (value.kind == VALUE_TIME)
        return value_of_time(micros);
    if (parts.microsecond < MICROS_PER_SECOND)
        return value_of_datetime(parts);
    return parts.month == 0 || parts.day == 0 ? VALUE_OF_NULL : datetime_from_micros(datetime_to_micros(parts));
}

static void put_field(struct buf *out, const char *separator, uint32_t number, size_t width)
{
    buf_put_string(out, separator);
    while (number >= powers_of_ten[width])
        width++;
    uint8_t *digits = buf_extend(out, width);
    for (size_t i = width; i > 0; i--, number /= 10)
        digits[i - 1] = (uint8_t)('0' + number % 10);
}

void temporal_format(struct value value, enum type_id id, unsigned scale, struct buf *out)
{
    struct datetime parts = value_datetime(value);
    if (id != TYPE_TIME) {
        put_field(out, "", parts.year, 4);
        put_field(out, "-", parts.month, 2);
        put_field(out, "-", parts.day, 2);
    }
    if (id == TYPE_DATE)
        return;
    put_field(out, id != TYPE_TIME ? " " : parts.is_negative ? "-" : "", parts.hour, 2);
    put_field(out, ":", parts.minute, 2);
    put_field(out, ":", parts.second, 2);
    if (scale > 0)
        put_field(out, ".", (uint32_t)(parts.microsecond / powers_of_ten[SECOND_SCALE_MAX - scale]), scale);
}

struct value temporal_to_number(struct value value, enum type_id id, unsigned scale, struct arena *arena)
{
    struct datetime parts = value_datetime(value);
    int128_t number = ((int128_t)parts.year * 100 + parts.month) * 100 + parts.day;
    if (id == TYPE_DATE)
        return value_of_decimal((int64_t)number, 0);
    number = ((number * 100 + parts.hour) * 100 + parts.minute) * 100 + parts.second;
    number = number * powers_of_ten[scale] + parts.microsecond / powers_of_ten[SECOND_SCALE_MAX - scale];
    return decimal_of_coefficient(parts.is_negative ? -number : number, scale, arena);
}
