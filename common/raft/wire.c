/* A packed message is a type byte, a flags byte, c-raft's version byte for that type, and then varints: group, sender,
 * receiver, term, and three more that depend on the type. An AppendEntries goes on with a count and its entries.
 * The connection's protocol version covers this layout. */
#include "common/raft/wire.h"

enum wire_flag { FLAG_SLEEP = BIT(0), FLAG_PRE_VOTE = BIT(1), FLAG_DISRUPT = BIT(2), FLAG_GRANTED = BIT(3) };

/* Far above any real value, and far enough below overflow. */
#define TERM_OR_INDEX_MAX ((uint64_t)1 << 62)

struct wire_fields {
    uint8_t flags;
    uint8_t version;
    uint64_t term;
    uint64_t values[3];
};

static struct wire_fields fields_of(const struct wire_message *message)
{
    const struct raft_message *raft = &message->raft;
    uint8_t sleep = message->sleep ? FLAG_SLEEP : 0;
    switch (raft->type) {
    case RAFT_APPEND_ENTRIES: {
        const struct raft_append_entries *m = &raft->append_entries;
        return (struct wire_fields){
            sleep, m->version, m->term, {m->prev_log_index, m->prev_log_term, m->leader_commit}};
    }
    case RAFT_APPEND_ENTRIES_RESULT: {
        const struct raft_append_entries_result *m = &raft->append_entries_result;
        return (struct wire_fields){sleep, m->version, m->term, {m->rejected, m->last_log_index, message->echo_ms}};
    }
    case RAFT_REQUEST_VOTE: {
        const struct raft_request_vote *m = &raft->request_vote;
        uint8_t flags = (m->pre_vote ? FLAG_PRE_VOTE : 0) | (m->disrupt_leader ? FLAG_DISRUPT : 0);
        return (struct wire_fields){flags, m->version, m->term, {m->last_log_index, m->last_log_term}};
    }
    case RAFT_REQUEST_VOTE_RESULT: {
        const struct raft_request_vote_result *m = &raft->request_vote_result;
        uint8_t flags = (m->pre_vote ? FLAG_PRE_VOTE : 0) | (m->vote_granted ? FLAG_GRANTED : 0);
        return (struct wire_fields){flags, m->version, m->term, {0}};
    }
    case RAFT_TIMEOUT_NOW: {
        const struct raft_timeout_now *m = &raft->timeout_now;
        return (struct wire_fields){0, m->version, m->term, {m->last_log_index, m->last_log_term}};
    }
    default:
        UNREACHABLE();
    }
}

void wire_write(struct buf *out, const struct wire_message *message)
{
    struct wire_fields fields = fields_of(message);
    buf_put_byte(out, (uint8_t)message->raft.type);
    buf_put_byte(out, fields.flags);
    buf_put_byte(out, fields.version);
    buf_put_varint(out, message->group_id);
    buf_put_varint(out, message->from_replica);
    buf_put_varint(out, message->to_replica);
    buf_put_varint(out, fields.term);
    for (size_t i = 0; i < ARRAY_LEN(fields.values); i++)
        buf_put_varint(out, fields.values[i]);
    if (message->raft.type != RAFT_APPEND_ENTRIES)
        return;
    buf_put_varint(out, message->raft.append_entries.n_entries);
    for (size_t i = 0; i < message->raft.append_entries.n_entries; i++)
        entry_write(out, &message->entries[i]);
}

static uint64_t read_bounded(struct reader *reader, uint64_t min, uint64_t max)
{
    uint64_t value = read_varint(reader);
    if (value < min || value > max) {
        reader_fail(reader);
        return 0;
    }
    return value;
}

static void read_entries(struct reader *reader, struct raft_append_entries *append, struct entry *room)
{
    append->n_entries = (unsigned)read_bounded(reader, 0, WIRE_ENTRIES_MAX);
    uint64_t term = append->prev_log_term;
    for (size_t i = 0; i < append->n_entries; i++) {
        room[i] = entry_read(reader);
        if (room[i].term < term)
            reader_fail(reader);
        term = room[i].term;
    }
    /* Every group begins from a snapshot, so there is always an entry before. */
    if (term > append->term || append->prev_log_index == 0 || append->prev_log_term == 0)
        reader_fail(reader);
}

void wire_read(struct reader *reader, struct wire_message *message, struct entry room[WIRE_ENTRIES_MAX])
{
    *message = (struct wire_message){.raft.type = read_byte(reader), .entries = room};
    uint8_t flags = read_byte(reader);
    uint8_t version = read_byte(reader);
    message->sleep = flags & FLAG_SLEEP;
    message->group_id = read_varint(reader);
    message->from_replica = read_bounded(reader, 1, UINT64_MAX);
    message->to_replica = read_bounded(reader, 1, UINT64_MAX);
    uint64_t term = read_bounded(reader, 1, TERM_OR_INDEX_MAX);
    uint64_t values[3];
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        values[i] = read_bounded(reader, 0, TERM_OR_INDEX_MAX);

    struct raft_message *raft = &message->raft;
    switch (raft->type) {
    case RAFT_APPEND_ENTRIES:
        raft->append_entries = (struct raft_append_entries){version, term, values[0], values[1], values[2]};
        read_entries(reader, &raft->append_entries, room);
        break;
    case RAFT_APPEND_ENTRIES_RESULT:
        raft->append_entries_result = (struct raft_append_entries_result){version, term, values[0], values[1]};
        message->echo_ms = values[2];
        break;
    case RAFT_REQUEST_VOTE:
        raft->request_vote = (struct raft_request_vote){
            version, term, message->from_replica, values[0], values[1], flags & FLAG_DISRUPT, flags & FLAG_PRE_VOTE};
        break;
    case RAFT_REQUEST_VOTE_RESULT:
        raft->request_vote_result =
            (struct raft_request_vote_result){version, term, flags & FLAG_GRANTED, flags & FLAG_PRE_VOTE};
        break;
    case RAFT_TIMEOUT_NOW:
        raft->timeout_now = (struct raft_timeout_now){version, term, values[0], values[1]};
        break;
    default:
        reader_fail(reader);
    }
}
