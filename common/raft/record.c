#include "common/raft/record.h"

struct wal_span record_append(struct raft_host *host, const struct record *record)
{
    struct wal_span end = {0};
    if (host->is_recovering)
        return end;
    struct buf *out = wal_append(host->wal, &end.frame);
    buf_put_byte(out, (uint8_t)record->kind);
    buf_put_varint(out, record->group_id);
    buf_put_varint(out, record->replica_id);
    buf_put_varint(out, record->index);
    buf_put_varint(out, record->applied_index);
    if (record->kind == RECORD_ENTRY)
        entry_write(out, &record->entry);
    else if (record->kind == RECORD_FOUND)
        applied_state_write(out, record->founding);
    end.offset = (uint32_t)out->len;
    return end;
}

struct wal_span record_append_entry(struct raft_group *group, uint64_t index, const struct entry *entry)
{
    struct record record = {
        .kind = RECORD_ENTRY,
        .group_id = group->id,
        .replica_id = group->replica_id,
        .index = index,
        .applied_index = group->applied.index,
        .entry = *entry,
    };
    struct wal_span span = record_append(group->host, &record);
    span.len = (uint32_t)entry->payload.len;
    span.offset -= span.len;
    return span;
}

void record_read(struct reader *reader, struct record *record)
{
    record->kind = read_byte(reader);
    record->group_id = read_varint(reader);
    record->replica_id = read_varint(reader);
    record->index = read_varint(reader);
    record->applied_index = read_varint(reader);
    if (record->kind == RECORD_ENTRY)
        record->entry = entry_read(reader);
    else if (record->kind == RECORD_FOUND)
        applied_state_read(reader, record->founding);
    else if (record->kind < RECORD_VOTE || record->kind > RECORD_MARK)
        reader_fail(reader);
}
