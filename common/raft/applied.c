#include "common/raft/applied.h"

#include "common/raft/members.h"

struct applied_state applied_state_founding(const struct group_members *members, struct slice descriptor)
{
    return (struct applied_state){FOUNDING_INDEX, FOUNDING_TERM, FOUNDING_INDEX, *members, descriptor};
}

void applied_state_write(struct buf *out, const struct applied_state *applied)
{
    buf_put_varint(out, applied->index);
    buf_put_varint(out, applied->term);
    buf_put_varint(out, applied->members_index);
    group_members_write(out, &applied->members);
    buf_put_sized(out, applied->descriptor);
}

void applied_state_read(struct reader *reader, struct applied_state *applied)
{
    applied->index = read_varint(reader);
    applied->term = read_varint(reader);
    applied->members_index = read_varint(reader);
    group_members_read(reader, &applied->members);
    applied->descriptor = read_sized(reader);
    if (applied->term < FOUNDING_TERM || applied->members_index < FOUNDING_INDEX ||
        applied->members_index > applied->index)
        reader_fail(reader);
}
