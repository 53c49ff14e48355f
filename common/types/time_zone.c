#include "common/types/time_zone.h"

#include <glib.h>

#include "common/base/mem.h"
#include "common/types/temporal_parse.h"

#define NAME_BYTES_MAX 64
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/_+-"

struct time_zone {
    GTimeZone *rules; /* NULL for a fixed offset */
    int32_t offset_seconds;
    char name[NAME_BYTES_MAX + 1];
};

/* GLib also takes paths and POSIX rules such as "ABC5"; neither is a zone's name, and a path must not be opened. */
static bool is_zone_name(const char *name)
{
    if (!g_ascii_isupper(name[0]) || strspn(name, NAME_CHARACTERS) != strlen(name))
        return false;
    const char *folder = g_getenv("TZDIR");
    char *path = g_build_filename(folder != NULL ? folder : "/usr/share/zoneinfo", name, NULL);
    bool exists = g_file_test(path, G_FILE_TEST_IS_REGULAR);
    g_free(path);
    return exists;
}

int time_zone_new(const char *name, struct time_zone **zone, struct error *err)
{
    struct time_zone found = {0};
    int32_t offset;
    if (g_ascii_strcasecmp(name, "SYSTEM") == 0) {
        g_strlcpy(found.name, "SYSTEM", sizeof(found.name));
    } else if (g_ascii_strcasecmp(name, "UTC") == 0) {
        g_strlcpy(found.name, "UTC", sizeof(found.name));
    } else if (parse_utc_offset(slice_of_string(name), &offset)) {
        found.offset_seconds = offset;
        g_snprintf(found.name, sizeof(found.name), "%c%02d:%02d", offset < 0 ? '-' : '+', ABS(offset) / 3600,
                   ABS(offset) / 60 % 60);
    } else if (g_strlcpy(found.name, name, sizeof(found.name)) > NAME_BYTES_MAX || !is_zone_name(name) ||
               (found.rules = g_time_zone_new_identifier(name)) == NULL) {
        return error_set(err, ERR_UNKNOWN_TIME_ZONE, "Unknown or incorrect time zone: '%.64s'", name);
    }
    *zone = MEM_NEW(struct time_zone);
    **zone = found;
    return 0;
}

void time_zone_free(struct time_zone *zone)
{
    if (zone != NULL && zone->rules != NULL)
        g_time_zone_unref(zone->rules);
    free(zone);
}

const char *time_zone_name(const struct time_zone *zone)
{
    return zone == NULL ? "SYSTEM" : zone->name;
}

static int32_t offset_at(const struct time_zone *zone, int64_t utc_seconds)
{
    if (zone->rules == NULL)
        return zone->offset_seconds;
    return g_time_zone_get_offset(zone->rules,
                                  g_time_zone_find_interval(zone->rules, G_TIME_TYPE_UNIVERSAL, utc_seconds));
}

static bool needs_shift(const struct time_zone *zone, struct value datetime)
{
    return zone != NULL && (zone->rules != NULL || zone->offset_seconds != 0) && datetime.u != 0;
}

/* A moment at the very end of the calendar, far outside TIMESTAMP's range, stays as it is. */
static struct value shifted(struct value datetime, int64_t seconds)
{
    struct value result = datetime_from_epoch_micros(datetime_to_epoch_micros(datetime) + seconds * MICROS_PER_SECOND);
    return value_is_null(result) ? datetime : result;
}

struct value time_zone_to_local(const struct time_zone *zone, struct value utc)
{
    if (!needs_shift(zone, utc))
        return utc;
    return shifted(utc, offset_at(zone, datetime_to_epoch_micros(utc) / MICROS_PER_SECOND));
}

struct value time_zone_to_utc(const struct time_zone *zone, struct value local)
{
    if (!needs_shift(zone, local))
        return local;
    int64_t seconds = datetime_to_epoch_micros(local) / MICROS_PER_SECOND;
    int32_t before = offset_at(zone, seconds - SECONDS_PER_DAY);
    int32_t after = offset_at(zone, seconds + SECONDS_PER_DAY);
    if (offset_at(zone, seconds - before) == before)
        return shifted(local, -before);
    if (offset_at(zone, seconds - after) == after)
        return shifted(local, -after);

    /* The clocks skipped this time. They changed between these two moments. */
    int64_t earlier = seconds - after;
    int64_t later = seconds - before;
    while (later - earlier > 1) {
        int64_t middle = earlier + (later - earlier) / 2;
        *(offset_at(zone, middle) == before ? &earlier : &later) = middle;
    }
    return shifted(local, later - seconds);
}
