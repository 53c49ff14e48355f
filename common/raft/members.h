/* A group's membership: questions about it, its encoding, and c-raft's form of it. */
#pragma once

#include <raft.h>

#include "common/raft/host.h"

/* To c-raft, a replica's address is its node's id in decimal. */
#define NODE_NAME_BYTES 21

void node_name_format(uint64_t node_id, char name[NODE_NAME_BYTES]);
uint64_t node_name_parse(const char *name);

/* NULL if absent. */
const struct group_member *group_members_on_node(const struct group_members *members, uint64_t node_id);
bool group_members_has_voter(const struct group_members *members, uint64_t replica_id);
size_t group_members_voters(const struct group_members *members);
/* It has a voter, and no id is zero or repeated. */
bool group_members_are_valid(const struct group_members *members);

void group_members_write(struct buf *out, const struct group_members *members);
/* Fails the reader unless they are valid. */
void group_members_read(struct reader *reader, struct group_members *members);
/* Whether `bytes` are exactly one valid membership. */
bool group_members_decode(struct slice bytes, struct group_members *members);

/* For c-raft to take, or for raft_configuration_close(). */
struct raft_configuration group_members_configuration(const struct group_members *members);
