#include "common/node/addresses.h"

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
