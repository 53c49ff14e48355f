#include "tests/sim/raft/cluster.h"

#include <inttypes.h>

#include "common/base/mem.h"

#define FIRST_FREE_ID 100
#define PATIENCE_MS 10000

enum command { COMMAND_PUT, COMMAND_DELETE, COMMAND_SPLIT };
enum fact_kind { FACT_LEADER_OF_TERM, FACT_HISTORY_AT_INDEX, FACT_VERSION_OF_WRITE };

struct fact {
    uint64_t key[3];
    uint64_t value;
};

struct request {
    struct raft_proposal proposal;
    struct cluster *cluster;
    enum command command;
    uint8_t key;
    uint64_t id;
};

/* The value that was first claimed, or 0. A claim of 0 only asks. */
static uint64_t claim(struct cluster *cluster, enum fact_kind kind, uint64_t subject, uint64_t at, uint64_t value)
{
    struct fact wanted = {{kind, subject, at}, value};
    struct fact *fact = hashmap_get(&cluster->facts, HASH_KEY(wanted.key));
    if (fact != NULL || value == 0)
        return fact != NULL ? fact->value : 0;
    fact = ARENA_NEW(&cluster->arena, struct fact);
    *fact = wanted;
    hashmap_put(&cluster->facts, HASH_KEY(fact->key), fact);
    return 0;
}

static uint64_t version_of(struct cluster *cluster, uint64_t write_id)
{
    return claim(cluster, FACT_VERSION_OF_WRITE, write_id, 0, 0);
}

/* ---- The owner ---- */

static struct slice store_key(uint8_t key, uint8_t room[2])
{
    room[0] = 'k';
    room[1] = key;
    return slice_of(room, 2);
}

void descriptor_write(struct buf *out, uint8_t start, uint8_t end, uint64_t history)
{
    buf_put_byte(out, start);
    buf_put_byte(out, end);
    buf_put_le(out, history, 8);
}

static void *opened(void *owner, struct raft_group *group, struct slice descriptor)
{
    struct test_node *node = owner;
    node->host->guards_off = node->cluster->guards_off;
    node->opens++;
    struct shard *shard = MEM_NEW(struct shard);
    *shard = (struct shard){node, group, descriptor.data[0], descriptor.data[1], load_le(descriptor.data + 2, 8)};
    return shard;
}

static void note_first_apply(struct cluster *cluster, enum command command, uint8_t key, uint64_t id)
{
    claim(cluster, FACT_VERSION_OF_WRITE, id, 0, ++cluster->versions);
    cluster->keys[key].write_id = command == COMMAND_PUT ? id : 0;
    if (command == COMMAND_DELETE)
        cluster->keys[key].deleted_version = cluster->versions;
}

static int apply(void *user, uint64_t index, struct slice entry, struct buf *batch, struct error *err)
{
    struct shard *shard = user;
    struct cluster *cluster = shard->node->cluster;
    enum command command = entry.data[0];
    uint8_t key = entry.data[1], room[2];
    uint64_t id = load_le(entry.data + 2, 8);
    ASSERT(index > shard->applied_index);
    shard->applied_index = index;

    bool is_valid = key >= shard->start + (command == COMMAND_SPLIT) && key < shard->end;
    uint64_t history = (shard->history * 31 + slice_hash(entry)) | 1;
    uint64_t known = claim(cluster, FACT_HISTORY_AT_INDEX, raft_group_id(shard->group), index, history);
    if (known != 0 && known != history)
        PANIC("group %" PRIu64 " diverged at index %" PRIu64, raft_group_id(shard->group), index);
    if (!is_valid)
        return error_set(err, ERR_STALE_ROUTE, "The key has moved");
    if (known == 0 && command != COMMAND_SPLIT)
        note_first_apply(cluster, command, key, id);

    uint8_t old_end = shard->end;
    shard->history = history;
    shard->end = command == COMMAND_SPLIT ? key : shard->end;
    struct buf descriptor = {0};
    descriptor_write(&descriptor, shard->start, shard->end, history);
    raft_group_set_descriptor(shard->group, buf_slice(&descriptor));
    if (command == COMMAND_PUT) {
        store_batch_put(batch, store_key(key, room), slice_after(entry, 2));
    } else if (command == COMMAND_DELETE) {
        store_batch_delete(batch, store_key(key, room));
    } else {
        descriptor.len = 0;
        descriptor_write(&descriptor, key, old_end, history);
        raft_group_split(shard->group, id, buf_slice(&descriptor));
    }
    buf_fini(&descriptor);
    return 0;
}

static void written(void *user, uint64_t index)
{
    ((struct shard *)user)->written_index = index;
}

static void changed(void *user)
{
    struct shard *shard = user;
    struct test_node *node = shard->node;
    uint64_t group_id = raft_group_id(shard->group), term = raft_group_term(shard->group);
    uint64_t leader = raft_group_leader(shard->group);
    uint64_t known = claim(node->cluster, FACT_LEADER_OF_TERM, group_id, term, leader);
    if (leader != 0 && known != 0 && known != leader)
        PANIC("group %" PRIu64 " has two leaders in term %" PRIu64, group_id, term);
}

static size_t ranges(void *owner, struct slice descriptor, struct arena *arena, struct key_range out[GROUP_RANGES_MAX])
{
    uint8_t *room = arena_alloc(arena, 4);
    out[0] = (struct key_range){store_key(descriptor.data[0], room), store_key(descriptor.data[1], room + 2)};
    return 1;
}

static const char *address_of(void *owner, uint64_t node_id)
{
    struct cluster *cluster = ((struct test_node *)owner)->cluster;
    return node_id <= cluster->node_count ? cluster->nodes[node_id - 1].address : PUPPET_ADDRESS;
}

static uint64_t heir_of(void *owner, struct slice descriptor)
{
    return load_le(descriptor.data + 2, 8) == HISTORY_FROZEN ? FIRST_GROUP : 0;
}

static bool has_absorbed(void *owner, struct slice heir_descriptor, struct slice descriptor)
{
    return heir_descriptor.data[1] > descriptor.data[0];
}

static const struct raft_host_handlers handlers = {
    opened, free, apply, written, changed, ranges, address_of, heir_of, has_absorbed,
};

/* ---- Nodes ---- */

static void stop_program(void *owner)
{
    struct test_node *node = owner;
    if (node->host != NULL)
        raft_host_stop(node->host);
    rpc_close(node->rpc);
    io_drain(node->io);
    if (node->host != NULL)
        raft_host_free(node->host);
    rpc_free(node->rpc);
    store_close(node->store);
    node->host = NULL;
}

static int start_program(void *owner, struct io *io, struct error *err)
{
    struct test_node *node = owner;
    if (store_open(io, STORE_PATH,
                   &(struct store_options){
                       .buffer_bytes = node->cluster->log_bytes_max != 0 ? node->cluster->log_bytes_max : 48 * MIB},
                   &node->store, err) < 0)
        return -1;
    node->io = io;
    node->opens = 0;
    node->rpc = rpc_new(io, 1);
    struct raft_host_options options = {
        .folder = RAFT_FOLDER,
        .node_id = node->id,
        .log_bytes_max = node->cluster->log_bytes_max,
        .handlers = &handlers,
        .owner = node,
    };
    if (rpc_listen(node->rpc, node->address, err) < 0 ||
        raft_host_open(io, node->rpc, node->store, &options, &node->host, err) < 0) {
        stop_program(node);
        return -1;
    }
    node->host->guards_off = node->cluster->guards_off;
    return 0;
}

void node_start(struct test_node *node)
{
    struct error err;
    if (sim_node_start(node->sim, &err) < 0)
        PANIC("node %" PRIu64 " did not start: %s", node->id, err.message);
}

void node_found(struct test_node *node, const struct group_members *members)
{
    struct buf descriptor = {0};
    descriptor_write(&descriptor, 0, KEY_COUNT, 0);
    raft_host_found(node->host, FIRST_GROUP, members, buf_slice(&descriptor));
    buf_fini(&descriptor);
}

struct shard *node_shard(struct test_node *node, uint8_t key)
{
    if (!sim_node_is_up(node->sim))
        return NULL;
    LIST_FOR_EACH (group, &node->host->groups, struct raft_group, groups_link) {
        struct shard *shard = group->user;
        if (shard != NULL && key >= shard->start && key < shard->end)
            return shard;
    }
    return NULL;
}

/* ---- Requests ---- */

static void request_done(struct raft_proposal *proposal, const struct error *err)
{
    struct request *request = CONTAINER_OF(proposal, struct request, proposal);
    struct cluster *cluster = request->cluster;
    cluster->pending--;
    if (err == NULL) {
        struct key_model *model = &cluster->keys[request->key];
        cluster->acknowledged++;
        model->seen_version = MAX(model->seen_version, version_of(cluster, request->id));
    } else if (err->code != ERR_OUTCOME_UNKNOWN) {
        ASSERT(version_of(cluster, request->id) == 0);
    }
    free(request);
}

static enum error_code propose(struct shard *shard, enum command command, uint8_t key, size_t padding)
{
    struct cluster *cluster = shard->node->cluster;
    struct request *request = MEM_NEW(struct request);
    *request = (struct request){{.done = request_done}, cluster, command, key, cluster->next_id++};
    struct buf entry = {0};
    buf_put_byte(&entry, (uint8_t)command);
    buf_put_byte(&entry, key);
    buf_put_le(&entry, request->id, 8);
    memset(buf_extend(&entry, padding), (int)request->id, padding);
    struct error err = {ERR_NONE};
    if (raft_group_propose(shard->group, buf_slice(&entry), &request->proposal, &err) < 0)
        free(request);
    else
        cluster->pending++;
    buf_fini(&entry);
    return err.code;
}

enum error_code shard_put(struct shard *shard, uint8_t key, size_t padding)
{
    return propose(shard, COMMAND_PUT, key, padding);
}

enum error_code shard_delete(struct shard *shard, uint8_t key)
{
    return propose(shard, COMMAND_DELETE, key, 0);
}

enum error_code shard_split(struct shard *shard, uint8_t key)
{
    return propose(shard, COMMAND_SPLIT, key, 0);
}

/* 0 if the key is absent. */
static uint64_t stored_write_id(struct test_node *node, uint8_t key)
{
    struct arena arena = {0};
    struct slice value;
    struct error err;
    uint8_t room[2];
    if (store_get(node->store, NULL, store_key(key, room), &arena, &value, &err) < 0)
        PANIC("%s", err.message);
    uint64_t id = value.data != NULL ? load_le(value.data, 8) : 0;
    arena_fini(&arena);
    return id;
}

void shard_try_read(struct shard *shard, uint8_t key)
{
    if (!raft_group_has_lease(shard->group) || shard->written_index < shard->applied_index)
        return;
    struct cluster *cluster = shard->node->cluster;
    struct key_model *model = &cluster->keys[key];
    uint64_t id = stored_write_id(shard->node, key);
    uint64_t version = id != 0 ? version_of(cluster, id) : model->deleted_version;
    if (version < model->seen_version)
        PANIC("node %" PRIu64 " served a stale read of key %u", shard->node->id, key);
    if (id != 0)
        model->seen_version = version;
    cluster->reads++;
}

/* ---- The cluster ---- */

struct cluster *cluster_new(uint64_t seed, size_t node_count, size_t log_bytes_max)
{
    struct cluster *cluster = MEM_NEW(struct cluster);
    cluster->world = world_new(seed);
    cluster->node_count = node_count;
    cluster->log_bytes_max = log_bytes_max;
    cluster->next_id = FIRST_FREE_ID;
    for (size_t i = 0; i < node_count; i++) {
        struct test_node *node = &cluster->nodes[i];
        node->cluster = cluster;
        node->id = i + 1;
        snprintf(node->address, sizeof(node->address), "node%d:1", (int)(uint8_t)node->id);
        node->sim =
            world_add_node(cluster->world, node->address, &(struct sim_program){start_program, stop_program}, node);
    }
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    world_free(cluster->world);
    ASSERT(cluster->pending == 0);
    hashmap_fini(&cluster->facts);
    arena_fini(&cluster->arena);
    free(cluster);
}

struct group_members members_of(size_t count, size_t voters)
{
    struct group_members members = {.len = count, .version = 1};
    for (size_t i = 0; i < count; i++)
        members.items[i] = (struct group_member){i + 1, i + 1, i < voters};
    return members;
}

struct cluster *cluster_founded(uint64_t seed, size_t node_count, size_t voters, size_t log_bytes_max)
{
    struct cluster *cluster = cluster_new(seed, node_count, log_bytes_max);
    struct group_members members = members_of(voters, voters);
    for (size_t i = 0; i < node_count; i++) {
        node_start(&cluster->nodes[i]);
        node_found(&cluster->nodes[i], &members);
    }
    cluster_await_leader(cluster, 0, PATIENCE_MS);
    world_run_for(cluster->world, 50);
    return cluster;
}

static void print_replica(const struct test_node *node, const struct raft_group *group)
{
    fprintf(stderr,
            "node %" PRIu64 " group %" PRIu64 " replica %" PRIu64 ": state %d, %s%s, term %" PRIu64 ", vote %" PRIu64
            ", leader %" PRIu64 ", log %" PRIu64 "..%" PRIu64 "^%" PRIu64 ", applied %" PRIu64 ", members",
            node->id, group->id, group->replica_id, group->state, raft_state_name(raft_state(group->raft)),
            group_is_asleep(group) ? " asleep" : "", group->term, group->vote, raft_group_leader(group),
            group->log.base_index, entries_last(&group->log), entries_term(&group->log, entries_last(&group->log)),
            group->applied.index);
    for (size_t i = 0; i < group->members.len; i++) {
        const struct group_member *member = &group->members.items[i];
        fprintf(stderr, " %" PRIu64 "@%" PRIu64 "%s", member->replica_id, member->node_id, member->is_voter ? "" : "?");
    }
    const struct shard *shard = group->user;
    fprintf(stderr, ", keys %d..%d\n", shard != NULL ? shard->start : 0, shard != NULL ? shard->end : 0);
}

static void print_replicas(const struct cluster *cluster)
{
    for (const struct test_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++) {
        if (!sim_node_is_up(node->sim))
            continue;
        LIST_FOR_EACH (group, &node->host->groups, struct raft_group, groups_link)
            print_replica(node, group);
    }
}

#define GIVE_UP(cluster, ...) (print_replicas(cluster), PANIC(__VA_ARGS__))

struct shard *cluster_leader(struct cluster *cluster, uint8_t key)
{
    for (size_t i = 0; i < cluster->node_count; i++) {
        struct shard *shard = node_shard(&cluster->nodes[i], key);
        if (shard != NULL && raft_group_has_lease(shard->group))
            return shard;
    }
    return NULL;
}

struct shard *cluster_await_leader(struct cluster *cluster, uint8_t key, uint64_t limit_ms)
{
    uint64_t deadline_ms = world_now_ms(cluster->world) + limit_ms;
    struct shard *leader;
    while ((leader = cluster_leader(cluster, key)) == NULL) {
        if (world_now_ms(cluster->world) >= deadline_ms)
            GIVE_UP(cluster, "key %u has no leader after %" PRIu64 " ms", key, limit_ms);
        world_run_for(cluster->world, 1);
    }
    return leader;
}

static bool has_no_pending(void *cluster)
{
    return ((struct cluster *)cluster)->pending == 0;
}

static void commit(struct cluster *cluster, enum command command, uint8_t key, size_t padding)
{
    uint64_t acknowledged = cluster->acknowledged;
    enum error_code refusal = propose(cluster_await_leader(cluster, key, PATIENCE_MS), command, key, padding);
    bool has_ended = world_run_until(cluster->world, has_no_pending, cluster, PATIENCE_MS);
    if (refusal != ERR_NONE || !has_ended || cluster->acknowledged == acknowledged)
        GIVE_UP(cluster, "a write to key %u failed (refusal %d)", key, refusal);
}

void cluster_write(struct cluster *cluster, uint8_t key, size_t padding)
{
    commit(cluster, COMMAND_PUT, key, padding);
}

void cluster_split(struct cluster *cluster, uint8_t key)
{
    commit(cluster, COMMAND_SPLIT, key, 0);
}

static void collect_replicas_of(struct cluster *cluster, struct raft_group *leader)
{
    if (leader->members_index > leader->applied.index || !raft_group_has_lease(leader))
        return;
    for (size_t i = 0; i < cluster->node_count; i++) {
        struct test_node *node = &cluster->nodes[i];
        struct raft_group *replica = sim_node_is_up(node->sim) ? group_find(node->host, leader->id) : NULL;
        const struct group_member *member = group_members_on_node(&leader->members, node->id);
        if (replica != NULL && (member == NULL || member->replica_id != replica->replica_id))
            raft_host_remove(node->host, replica->id, replica->replica_id);
    }
}

void cluster_collect_replicas(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->node_count; i++) {
        if (!sim_node_is_up(cluster->nodes[i].sim))
            continue;
        LIST_FOR_EACH (group, &cluster->nodes[i].host->groups, struct raft_group, groups_link)
            collect_replicas_of(cluster, group);
    }
}

/* NULL once they agree. */
static const char *disagreement(struct cluster *cluster, uint8_t key, uint64_t *node_id)
{
    const struct shard *leader = cluster_leader(cluster, key);
    if (leader == NULL)
        return "has no leader";
    for (size_t i = 0; i < cluster->node_count; i++) {
        struct test_node *node = &cluster->nodes[i];
        *node_id = node->id;
        if (!sim_node_is_up(node->sim))
            continue;
        const struct shard *shard = node_shard(node, key);
        bool is_member = group_members_on_node(&leader->group->members, node->id) != NULL;
        if (is_member != (shard != NULL))
            return is_member ? "lacks a replica" : "has a stray replica";
        if (is_member &&
            (shard->group->id != leader->group->id || shard->group->written_index != entries_last(&leader->group->log)))
            return "is behind";
        if (stored_write_id(node, key) != (is_member ? cluster->keys[key].write_id : 0))
            return "has the wrong value";
    }
    return NULL;
}

void cluster_await_agreement(struct cluster *cluster, uint64_t limit_ms)
{
    uint64_t deadline_ms = world_now_ms(cluster->world) + limit_ms;
    for (uint8_t key = 0; key < KEY_COUNT;) {
        uint64_t node_id = 0;
        const char *problem = disagreement(cluster, key++, &node_id);
        if (problem == NULL)
            continue;
        if (world_now_ms(cluster->world) >= deadline_ms)
            GIVE_UP(cluster, "key %u %s (node %" PRIu64 ")", key - 1, problem, node_id);
        cluster_collect_replicas(cluster);
        world_run_for(cluster->world, 100);
        key = 0;
    }
}
