/* Dates and times from text and from numbers, in all the loose forms that MySQL takes. Fields are checked against
 * their ranges; whether the date exists, and may have zeros, is left to the caller and its sql_mode. */
#pragma once

#include "common/types/number.h"
#include "common/types/temporal.h"

struct parsed_temporal {
    struct datetime parts;
    enum type_id id; /* TYPE_DATE, TYPE_DATETIME or TYPE_TIME: what the input looked like */
    uint8_t scale;   /* the digits given after the point, up to six */
    bool rounds_up;  /* the digits after those six come to half a microsecond or more */
    bool has_offset;
    int32_t offset_seconds; /* from UTC */
};

enum parse_status parse_datetime(struct slice text, struct parsed_temporal *parsed);
/* Also takes a whole DATETIME. A TIME past its range is PARSE_OVERFLOW, and stops at 838:59:59. */
enum parse_status parse_time(struct slice text, struct parsed_temporal *parsed);

/* `number` is exact. */
enum parse_status number_to_datetime(struct value number, struct parsed_temporal *parsed);
enum parse_status number_to_time(struct value number, struct parsed_temporal *parsed);

/* Reads all of "+05:30", within the range that MySQL allows. */
bool parse_utc_offset(struct slice text, int32_t *seconds);
/* 70 is 1970, and 69 is 2069. */
unsigned year_of_two_digits(unsigned year);
