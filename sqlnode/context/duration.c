#include "sqlnode/context/duration.h"

#include <inttypes.h>
#include <stdlib.h>

#define MINUTE_S 60
#define HOUR_S 3600
#define DIGITS_MAX 10

bool duration_parse(const char *text, uint64_t *seconds)
{
    static const struct {
        char letter;
        uint64_t seconds;
    } units[] = {{'h', HOUR_S}, {'m', MINUTE_S}, {'s', 1}};
    const char *rest = text;
    *seconds = 0;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        size_t digits = strspn(rest, "0123456789");
        if (digits > 0 && digits <= DIGITS_MAX && rest[digits] == units[i].letter) {
            *seconds += strtoull(rest, NULL, 10) * units[i].seconds;
            rest += digits + 1;
        }
    }
    return rest != text && *rest == '\0';
}

const char *duration_format(uint64_t seconds, struct arena *arena)
{
    const char *hours = seconds >= HOUR_S ? arena_printf(arena, "%" PRIu64 "h", seconds / HOUR_S) : "";
    const char *minutes = seconds >= MINUTE_S ? arena_printf(arena, "%" PRIu64 "m", seconds % HOUR_S / MINUTE_S) : "";
    return arena_printf(arena, "%s%s%" PRIu64 "s", hours, minutes, seconds % MINUTE_S);
}
