#include "common/node/addresses.h"

#include <glib.h>

struct addresses addresses_split(const char *text, struct arena *arena)
{
    struct addresses addresses = {0};
    while (*text != '\0') {
        size_t len = strcspn(text, ",");
        VEC_PUSH(arena, &addresses, arena_string(arena, slice_of(text, len)));
        text += len + (text[len] == ',');
    }
    return addresses;
}

const char *address_to_advertise(const char *listen, const char *advertise, struct arena *arena)
{
    if (advertise != NULL && advertise[0] != '\0')
        return arena_printf(arena, "%s", advertise);
    if (g_str_has_prefix(listen, "0.0.0.0:") || g_str_has_prefix(listen, "[::]:"))
        return arena_printf(arena, "%s%s", g_get_host_name(), strrchr(listen, ':'));
    return arena_printf(arena, "%s", listen);
}
