#include "common/raft/members.h"

#include <inttypes.h>
#include <stdlib.h>

void node_name_format(uint64_t node_id, char name[NODE_NAME_BYTES])
{
    snprintf(name, NODE_NAME_BYTES, "%" PRIu64, node_id);
}

uint64_t node_name_parse(const char *name)
{
    return strtoull(name, NULL, 10);
}

const struct group_member *group_members_on_node(const struct group_members *members, uint64_t node_id)
{
    for (size_t i = 0; i < members->len; i++) {
        if (members->items[i].node_id == node_id)
            return &members->items[i];
    }
    return NULL;
}

bool group_members_has_voter(const struct group_members *members, uint64_t replica_id)
{
    for (size_t i = 0; i < members->len; i++) {
        if (members->items[i].replica_id == replica_id)
            return members->items[i].is_voter;
    }
    return false;
}

size_t group_members_voters(const struct group_members *members)
{
    size_t voters = 0;
    for (size_t i = 0; i < members->len; i++)
        voters += members->items[i].is_voter;
    return voters;
}

bool group_members_are_valid(const struct group_members *members)
{
    if (members->len > GROUP_MEMBERS_MAX)
        return false;
    for (size_t i = 0; i < members->len; i++) {
        const struct group_member *member = &members->items[i];
        if (member->replica_id == 0 || member->node_id == 0)
            return false;
        for (size_t j = 0; j < i; j++) {
            if (members->items[j].replica_id == member->replica_id || members->items[j].node_id == member->node_id)
                return false;
        }
    }
    return group_members_voters(members) > 0;
}

void group_members_write(struct buf *out, const struct group_members *members)
{
    buf_put_varint(out, members->version);
    buf_put_varint(out, members->len);
    for (size_t i = 0; i < members->len; i++) {
        buf_put_varint(out, members->items[i].replica_id);
        buf_put_varint(out, members->items[i].node_id);
        buf_put_byte(out, members->items[i].is_voter);
    }
}

void group_members_read(struct reader *reader, struct group_members *members)
{
    *members = (struct group_members){.version = read_varint(reader)};
    members->len = read_varint(reader);
    for (size_t i = 0; i < MIN(members->len, GROUP_MEMBERS_MAX); i++) {
        members->items[i].replica_id = read_varint(reader);
        members->items[i].node_id = read_varint(reader);
        members->items[i].is_voter = read_byte(reader) != 0;
    }
    if (!group_members_are_valid(members)) {
        members->len = 0;
        reader_fail(reader);
    }
}

bool group_members_decode(struct slice bytes, struct group_members *members)
{
    struct reader reader = reader_of(bytes);
    group_members_read(&reader, members);
    return !reader.failed && reader.rest.len == 0;
}

static int compare_replica_ids(const void *left, const void *right)
{
    const struct group_member *a = left, *b = right;
    return (a->replica_id > b->replica_id) - (a->replica_id < b->replica_id);
}

struct raft_configuration group_members_configuration(const struct group_members *members)
{
    /* c-raft tracks progress by position, so a promotion must not reorder the servers. */
    struct group_members sorted = *members;
    qsort(sorted.items, sorted.len, sizeof(sorted.items[0]), compare_replica_ids);

    struct raft_configuration configuration;
    raft_configuration_init(&configuration);
    for (size_t i = 0; i < sorted.len; i++) {
        char name[NODE_NAME_BYTES];
        node_name_format(sorted.items[i].node_id, name);
        int role = sorted.items[i].is_voter ? RAFT_VOTER : RAFT_STANDBY;
        int status = raft_configuration_add(&configuration, sorted.items[i].replica_id, name, role);
        ASSERT(status == 0);
    }
    return configuration;
}
