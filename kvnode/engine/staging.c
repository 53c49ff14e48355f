#include "kvnode/engine/staging.h"

void staging_encode(const struct staging *staging, struct buf *out)
{
    buf_put_byte(out, staging->has_base);
    buf_put_varint(out, staging->next_sequence);
    buf_put_varint(out, staging->has_write ? staging->next_sequence - staging->sequence : 0);
    buf_put(out, staging->earlier);
}

struct staging staging_of(const struct version *version)
{
    struct reader reader = reader_of(version->staging);
    struct staging staging;
    staging.has_base = read_byte(&reader) != 0;
    staging.next_sequence = read_varint(&reader);
    uint64_t distance = read_varint(&reader);
    staging.has_write = distance != 0;
    staging.sequence = staging.next_sequence - distance;
    staging.earlier = reader.rest;
    return staging;
}

void staging_rewind(struct staging *staging, uint64_t sequence, struct slice *value)
{
    struct reader earlier = reader_of(staging->earlier);
    while (staging->has_write && staging->sequence >= sequence) {
        staging->has_write = earlier.rest.len > 0;
        if (staging->has_write)
            *value = versioned_value_decode(&earlier, &staging->sequence);
    }
    staging->earlier = earlier.rest;
}

bool staging_show_own(struct version *version, struct own_writes own)
{
    if (version->start_ts != own.start_ts)
        return false;
    struct staging staging = staging_of(version);
    staging_rewind(&staging, own.below, &version->value);
    return staging.has_write;
}
