/* The value of a column's type that bounds a range, given the other side of a comparison. */
#include <float.h>
#include <glib.h>
#include <math.h>

#include "common/expr/convert.h"

/* No clock change is longer. */
#define CLOCK_CHANGE_MICROS_MAX (MICROS_PER_SECOND * 3 * 3600)

static enum fit settle(struct value *value, struct value nearest)
{
    int order = value_compare(nearest, *value, NULL);
    *value = nearest;
    return order == 0 ? FIT_EXACT : order < 0 ? FIT_ROUNDED_DOWN : FIT_ROUNDED_UP;
}

static enum fit fit_exact(struct eval *eval, struct value *value, const struct type *column)
{
    if (value->kind == VALUE_DOUBLE) {
        /* The column is compared as a double, and beyond these bounds several of its values are the same double. */
        bool is_distinct = column->id == TYPE_DECIMAL ? column->length <= DBL_DIG : fabs(value->d) < 0x1p53;
        if (!is_distinct || (value->d != 0 && fabs(value->d) < 1e-60))
            return FIT_UNKNOWN;
        double_to_decimal(value->d, eval->arena, value);
    }
    if (value->kind != VALUE_INT && value->kind != VALUE_UINT && value->kind != VALUE_DECIMAL)
        return FIT_UNKNOWN;
    if (column->id == TYPE_DECIMAL) {
        struct value nearest = decimal_round(*value, column->scale, ROUND_TOWARD_ZERO, eval->arena);
        if (decimal_integer_digits(nearest) > column->length - column->scale)
            nearest = decimal_limit(column->length, column->scale, decimal_sign(nearest) < 0, eval->arena);
        return settle(value, nearest);
    }
    int128_t number = decimal_to_integer(*value, ROUND_TOWARD_ZERO);
    number = CLAMP(number, type_integer_min(column), column->id == TYPE_YEAR ? UINT16_MAX : type_integer_max(column));
    return settle(value,
                  type_has_unsigned_values(column) ? value_of_uint((uint64_t)number) : value_of_int((int64_t)number));
}

/* Near a clock change, local order is not the order of the stored moments. */
static bool to_steady_utc(const struct time_zone *zone, struct value *local)
{
    if (local->u == 0)
        return true;
    if (!date_is_allowed(value_datetime(*local), DATES_REAL))
        return false;
    struct value utc = time_zone_to_utc(zone, *local);
    for (int side = -1; side <= 1; side += 2) {
        int64_t shift = side * CLOCK_CHANGE_MICROS_MAX;
        struct value nearby = datetime_from_epoch_micros(datetime_to_epoch_micros(utc) + shift);
        if (datetime_to_epoch_micros(time_zone_to_local(zone, nearby)) != datetime_to_epoch_micros(*local) + shift)
            return false;
    }
    *local = utc;
    return true;
}

enum fit eval_fit(struct eval *eval, struct value *value, const struct type *from, const struct type *column)
{
    switch (type_class(column)) {
    case CLASS_INTEGER:
    case CLASS_DECIMAL:
    case CLASS_MEMBER:
        return fit_exact(eval, value, column);
    case CLASS_REAL:
        return value->kind == VALUE_DOUBLE ? FIT_EXACT : FIT_UNKNOWN;
    case CLASS_STRING:
        return value->kind == VALUE_STRING && from->collation == column->collation ? FIT_EXACT : FIT_UNKNOWN;
    case CLASS_DATETIME:
    case CLASS_TIME:
        if (type_class(from) != type_class(column) || (from->id == TYPE_TIMESTAMP && column->id != TYPE_TIMESTAMP))
            return FIT_UNKNOWN;
        if (column->id == TYPE_TIMESTAMP && from->id != TYPE_TIMESTAMP && !to_steady_utc(eval->time_zone, value))
            return FIT_UNKNOWN;
        return settle(value,
                      column->id == TYPE_DATE ? datetime_date(*value) : temporal_round(*value, column->scale, true));
    default:
        return FIT_UNKNOWN;
    }
}
