/* MySQL's implicit conversions. Each takes a value that is not NULL, with its type, and reports as report.h tells. */
#pragma once

#include "common/expr/report.h"
#include "common/types/json.h"
#include "common/types/temporal_parse.h"

/* Moves `text` into the arena as a string, and frees it. */
struct value string_from_buf(struct eval *eval, struct buf *text);

/* An integer, a decimal or a double, whichever stands for the value best. */
struct value convert_to_number(struct eval *eval, struct value value, const struct type *from);
double convert_to_double(struct eval *eval, struct value value, const struct type *from);
/* An integer or a decimal. */
struct value convert_to_exact(struct eval *eval, struct value value, const struct type *from);
/* Between the least BIGINT and the greatest BIGINT UNSIGNED. Only the leading digits of a string count. */
int128_t convert_to_integer(struct eval *eval, struct value value, const struct type *from);

/* The same, but a decimal stops at the greatest BIGINT. */
int128_t convert_to_signed(struct eval *eval, struct value value, const struct type *from);

/* The character set of the text form of a value of this type. */
const struct charset *text_charset(const struct type *type);
static inline bool is_floating(struct value value, const struct type *from)
{
    return value.kind == VALUE_DOUBLE && from->scale == SCALE_FLOATING && !from->is_zerofill;
}

/* The text form, in text_charset(). */
struct slice convert_to_own_text(struct eval *eval, struct value value, const struct type *from);
/* NULL for bytes that are not well formed in `to`. */
struct value convert_to_text(struct eval *eval, struct value value, const struct type *from, const struct charset *to);
/* The same, but a character that `to` lacks is an error. */
struct value convert_to_text_exactly(struct eval *eval, struct value value, const struct type *from,
                                     const struct charset *to);
/* For a conversion that nobody asked for: text must survive it whole, and bytes are read as by convert_to_text(). */
struct value convert_to_text_implicitly(struct eval *eval, struct value value, const struct type *from,
                                        const struct charset *to);
/* For messages: up to six bytes from where a conversion failed, as \xF0\x9F or as bare hex digits. */
const char *describe_bytes(struct eval *eval, struct slice bytes, bool is_bare);

/* Rules for dates are sql_mode's three bits about them. */
#define DATES_LOOSE UINT64_C(0)
#define DATES_REAL (MODE_NO_ZERO_IN_DATE | MODE_NO_ZERO_DATE)

bool date_is_allowed(struct datetime parts, uint64_t rules);

/* For functions that only read a date's fields. */
static inline uint64_t loose_date_rules(const struct eval *eval, const struct type *from)
{
    return from->collation == NULL ? DATES_LOOSE : eval->sql_mode & MODE_NO_ZERO_DATE;
}

struct moment {
    struct value value; /* local; NULL if there is none */
    enum type_id id;    /* what the input looked like: TYPE_DATE, TYPE_DATETIME or TYPE_TIME */
    uint8_t scale;
    enum parse_status status;
};

/* Never reports. The result may be a DATETIME though a time was wanted, and a TIME if `from` is one. */
struct moment read_moment(struct eval *eval, struct value value, const struct type *from, bool wants_time);
/* A TIME is taken to be on the statement's day. */
struct value moment_datetime(struct eval *eval, struct value moment);
struct value moment_time(struct value moment);

/* Each gives NULL, with a warning, for what is no such value. */
struct value convert_to_datetime(struct eval *eval, struct value value, const struct type *from, uint64_t rules);
struct value convert_to_time(struct eval *eval, struct value value, const struct type *from);
/* A TIME, or a DATETIME if the value has a date too. */
struct moment convert_to_moment(struct eval *eval, struct value value, const struct type *from);
/* Rounds or cuts off a fraction of a second, as sql_mode says. */
struct value round_seconds(const struct eval *eval, struct value value, unsigned scale);
/* 0 to 99 and 1901 to 2155 are years. Gives -1 for any other number. */
int year_of_number(int128_t number, bool zero_is_2000);

/* A string becomes a JSON string, and NULL, which these two do take, a JSON null. */
void convert_write_json(struct eval *eval, struct value value, const struct type *from, struct json_writer *writer);
struct value convert_to_json_value(struct eval *eval, struct value value, const struct type *from);
/* The key of an object's member. It takes NULL too, and refuses it. */
struct slice convert_to_json_key(struct eval *eval, struct value value, const struct type *from);
/* A string is parsed. `function` and `position` (from 1) name the argument, for messages. */
struct value convert_to_json_document(struct eval *eval, struct value value, const struct type *from,
                                      const char *function, size_t position);
struct value fail_json_too_deep(struct eval *eval);
/* Finishes a document that was built from others, which may have made it too deep or too large. */
struct value json_result(struct eval *eval, struct json_writer *writer, const char *function);

/* Whether a result of so many bytes is allowed; if not, this warns. */
bool result_fits_packet(struct eval *eval, int128_t bytes, const char *function);

/* What eval_convert() does. Takes NULL. */
struct value convert_value(struct eval *eval, struct value value, const struct type *from, const struct type *to);
