#include "pd/pd.h"

#include <inttypes.h>

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/node/data_folder.h"
#include "pd/dashboard/site.h"
#include "pd/monitor.h"
#include "pd/service/service.h"

#define ASK_TIMEOUT_MS 300
#define ASK_INTERVAL_MS 200
#define JOIN_TIMEOUT_MS 5000

struct pd {
    struct io *io;
    struct arena arena;
    struct data_folder folder;
    bool has_folder;
    bool is_stopping;
    uint64_t node_id;
    const char *address;
    struct addresses founders; /* empty with --join */
    struct pd_client *client;  /* for joining, and for the dashboard */
    struct reign_options reign_options;
    struct service service;
    struct monitor monitor;
    struct site site;
};

/* ---- Following the ledger ---- */

static void learn_cluster_id(void *owner)
{
    struct pd *pd = owner;
    if (pd->folder.cluster_id != 0)
        return;
    struct arena arena = {0};
    const PdRecord__Cluster *cluster =
        ledger_get_message(pd->service.ledger, RECORD_CLUSTER, 0, &pd_record__cluster__descriptor, &arena);
    if (cluster != NULL) {
        struct error err;
        pd->folder.cluster_id = cluster->id;
        if (data_folder_save(&pd->folder, &err) < 0)
            io_halt(pd->io, &err);
        rpc_set_cluster_id(pd->service.rpc, cluster->id);
    }
    arena_fini(&arena);
}

static void begin_reign(void *owner)
{
    struct pd *pd = owner;
    io_log(pd->io, LOG_INFO, "became the pd leader");
    learn_cluster_id(pd);
    pd->service.reign = reign_new(pd->io, pd->service.rpc, pd->service.ledger, &pd->reign_options);
}

static void end_reign(void *owner)
{
    struct pd *pd = owner;
    io_log(pd->io, LOG_INFO, "stopped leading");
    reign_free(pd->service.reign);
    pd->service.reign = NULL;
}

static const char *address_of(void *owner, uint64_t node_id)
{
    return roster_address(&((struct pd *)owner)->service.roster, node_id);
}

static const struct ledger_handlers ledger_handlers = {begin_reign, end_reign, learn_cluster_id, address_of};

static void follow_roster(void *argument)
{
    struct pd *pd = argument;
    struct error err;
    while (!pd->is_stopping) {
        roster_refresh(&pd->service.roster, pd->service.ledger);
        if (fiber_sleep(pd->io, ASK_INTERVAL_MS, &err) < 0)
            return;
    }
}

static int take_part(struct pd *pd, struct error *err)
{
    if (pd->folder.node_id == 0) {
        pd->folder.node_id = pd->node_id;
        if (data_folder_save(&pd->folder, err) < 0)
            return -1;
    }
    struct ledger_options options = {
        pd->folder.path, pd->founders.len, pd->node_id, &ledger_handlers, pd, pd->folder.has_log,
    };
    if (ledger_open(pd->io, pd->service.rpc, &options, &pd->service.ledger, err) < 0 ||
        data_folder_note_log(&pd->folder, err) < 0)
        return -1;
    fiber_spawn(pd->io, follow_roster, pd);
    return 0;
}

/* ---- Checking the folder against the other members ---- */

/* What the other members say. */
struct testimony {
    size_t answer_count;
    size_t foreign_count;
    bool has_cluster;
    bool is_from_leader;
    bool has_started_before; /* this member has */
};

/* Returns the address of the leader that it names, if that is no founder. */
static const char *ask(struct pd *pd, const char *address, struct testimony *testimony, struct arena *arena)
{
    struct error err;
    Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
    const Pd__MembersResponse *response = rpc_call(rpc_peer(pd->service.rpc, address), RPC_PD_GET_MEMBERS, &request,
                                                   io_now_ms(pd->io) + ASK_TIMEOUT_MS, arena, &err);
    if (response == NULL) {
        testimony->foreign_count += err.code == ERR_WRONG_CLUSTER;
        return NULL;
    }
    testimony->answer_count++;
    testimony->has_cluster |= response->cluster_id != 0;
    testimony->is_from_leader |= response->is_leader != 0;
    for (size_t i = 0; i < response->n_started_node_ids; i++)
        testimony->has_started_before |= response->started_node_ids[i] == pd->node_id;
    for (size_t i = 0; i < response->n_members; i++) {
        if (response->members[i]->is_leader && response->members[i]->id > pd->founders.len)
            return response->members[i]->address;
    }
    return NULL;
}

static void ask_others(struct pd *pd, struct testimony *testimony)
{
    struct arena arena = {0};
    for (size_t i = 0; i < pd->founders.len; i++) {
        const char *leader = i + 1 != pd->node_id ? ask(pd, pd->founders.items[i], testimony, &arena) : NULL;
        if (leader != NULL)
            ask(pd, leader, testimony, &arena);
    }
    arena_fini(&arena);
}

/* A member that was emptied has forgotten its votes and the entries that it acknowledged, so it could help to elect a
 * stale leader. Only a leader that serves is sure to know: any other member may be stale itself. */
static int act_on(struct pd *pd, const struct testimony *others, struct error *err)
{
    if (others->foreign_count > pd->founders.len / 2)
        return error_set(err, ERR_WRONG_CLUSTER, "data folder %s belongs to another cluster than the other pd members",
                         pd->folder.path);
    if (pd->folder.node_id != 0)
        return 0;
    if (others->has_started_before)
        return error_set(err, ERR_BAD_OPTION,
                         "data folder %s is empty, but this pd member has held data before; to replace it, use --join",
                         pd->folder.path);
    bool is_surely_new = others->has_cluster ? others->is_from_leader : others->answer_count >= pd->founders.len / 2;
    return is_surely_new ? take_part(pd, err) : 0;
}

static void join_others(void *argument)
{
    struct pd *pd = argument;
    struct error err;
    struct testimony others = {0};
    bool has_told = false;
    do {
        others = (struct testimony){.has_cluster = others.has_cluster};
        ask_others(pd, &others);
        if (pd->is_stopping)
            return;
        if (act_on(pd, &others, &err) < 0) {
            io_halt(pd->io, &err);
            return;
        }
        if (pd->service.ledger == NULL && !has_told)
            io_log(pd->io, LOG_INFO, "waiting for the other pd members to confirm that this one is new");
        has_told = true;
    } while (fiber_sleep(pd->io, ASK_INTERVAL_MS, &err) == 0 &&
             (pd->service.ledger == NULL || !ledger_knows_leader(pd->service.ledger)));
}

/* ---- Joining a running pd ---- */

/* The id is saved before anyone hears of it, so an emptied folder never gets the id of a member that has voted. */
static int take_new_id(struct pd *pd, struct arena *arena, struct error *err)
{
    Pd__AllocateIdsRequest request = PD__ALLOCATE_IDS_REQUEST__INIT;
    request.floor = FOUNDERS_MAX;
    request.count = 1;
    const Pd__AllocateIdsResponse *response =
        pd_call(pd->client, RPC_PD_ALLOCATE_IDS, &request, io_now_ms(pd->io) + JOIN_TIMEOUT_MS, arena, err);
    if (response == NULL || pd->is_stopping)
        return response == NULL ? -1 : error_set(err, ERR_SHUTDOWN, "The node is stopping");
    pd->node_id = response->last_taken + 1;
    pd->folder.cluster_id = rpc_cluster_id(pd->service.rpc);
    return take_part(pd, err);
}

/* On every start, which also tells the others of a new address. */
static int announce(struct pd *pd, struct arena *arena, struct error *err)
{
    if (pd->node_id == 0 && take_new_id(pd, arena, err) < 0)
        return -1;
    Pd__Member self = PD__MEMBER__INIT;
    self.id = pd->node_id;
    self.address = (char *)pd->address;
    return pd_call(pd->client, RPC_PD_JOIN, &self, io_now_ms(pd->io) + JOIN_TIMEOUT_MS, arena, err) != NULL ? 0 : -1;
}

static void join_running(void *argument)
{
    struct pd *pd = argument;
    struct arena arena = {0};
    struct error err;
    while (announce(pd, &arena, &err) < 0 && !pd->is_stopping) {
        if (err.code != ERR_PD_TIMEOUT && err.code != ERR_STORE_BUSY) {
            io_halt(pd->io, &err);
            break;
        }
        io_log(pd->io, LOG_WARNING, "cannot join pd yet: %s", err.message);
        if (fiber_sleep(pd->io, ASK_INTERVAL_MS, &err) < 0)
            break;
    }
    arena_fini(&arena);
}

/* ---- Starting and stopping ---- */

static int read_members(struct pd *pd, const struct pd_settings *settings, struct error *err)
{
    const char *self = pd->address = address_to_advertise(settings->listen, settings->advertise, &pd->arena);
    if (settings->join != NULL && settings->join[0] != '\0')
        return settings->members[0] != '\0' ? error_set(err, ERR_BAD_OPTION, "give --members or --join, not both") : 0;
    struct addresses members = addresses_split(settings->members[0] != '\0' ? settings->members : self, &pd->arena);
    if (members.len != 1 && members.len != 3 && members.len != 5)
        return error_set(err, ERR_BAD_OPTION, "--members must name 1, 3 or 5 addresses, not %zu", members.len);
    for (size_t i = 0; i < members.len; i++) {
        if (strcmp(members.items[i], self) == 0)
            pd->node_id = i + 1;
        for (size_t j = 0; j < i; j++) {
            if (strcmp(members.items[i], members.items[j]) == 0)
                return error_set(err, ERR_BAD_OPTION, "--members names %s twice", members.items[i]);
        }
    }
    if (pd->node_id == 0)
        return error_set(err, ERR_BAD_OPTION, "--members does not name this member, %s; see --advertise", self);
    pd->founders = members;
    return 0;
}

static void describe_members(void *owner, Pd__MembersResponse *members, struct arena *arena)
{
    const struct pd *pd = owner;
    roster_describe(&pd->service.roster, pd->service.ledger, members, arena);
}

static int open_all(struct pd *pd, const struct pd_settings *settings, struct error *err)
{
    if (read_members(pd, settings, err) < 0 || data_folder_open(&pd->folder, pd->io, settings->data, "pd", err) < 0)
        return -1;
    pd->has_folder = true;
    bool is_founder = pd->founders.len > 0;
    if (!is_founder)
        pd->node_id = pd->folder.node_id;
    if (pd->folder.node_id != 0 && pd->folder.node_id != pd->node_id)
        return error_set(err, ERR_BAD_OPTION,
                         "data folder %s belongs to member %" PRIu64 " of --members, but this is member %" PRIu64,
                         settings->data, pd->folder.node_id, pd->node_id);

    pd->service.rpc = rpc_new(pd->io, pd->folder.cluster_id);
    pd->service.roster = (struct roster){pd->io, pd->service.rpc,
                                         is_founder ? pd->founders : addresses_split(settings->join, &pd->arena)};
    roster_init(&pd->service.roster, pd->founders);
    service_serve(&pd->service);
    if (rpc_listen(pd->service.rpc, settings->listen, err) < 0 ||
        monitor_start(&pd->monitor, pd->io, settings->http, settings->tls_dir, &pd_monitored, &pd->service, err) < 0)
        return -1;
    const char *founders = settings->members[0] != '\0' ? settings->members : pd->address;
    pd->client = pd_client_new(pd->io, pd->service.rpc, is_founder ? founders : settings->join);
    pd->site = (struct site){pd->io, pd->monitor.server, pd->client, describe_members, pd};
    if (pd->site.server != NULL && site_open(&pd->site, settings->dashboard_password_file, err) < 0)
        return -1;
    bool is_alone = pd->founders.len == 1;
    if ((is_alone || pd->folder.node_id != 0) && take_part(pd, err) < 0)
        return -1;
    if (!is_alone)
        fiber_spawn(pd->io, is_founder ? join_others : join_running, pd);
    return 0;
}

int pd_start(struct io *io, const struct pd_settings *settings, struct pd **started, struct error *err)
{
    struct pd *pd = MEM_NEW(struct pd);
    pd->io = io;
    pd->reign_options.replicas_per_region = (uint32_t)settings->replicas;
    pd->reign_options.roster = &pd->service.roster;
    pd->reign_options.policy = settings->policy;
    if (open_all(pd, settings, err) < 0) {
        pd_stop(pd);
        return -1;
    }
    *started = pd;
    return 0;
}

void pd_hand_over(struct pd *pd)
{
    if (pd->service.ledger != NULL)
        ledger_hand_over(pd->service.ledger);
}

void pd_stop(struct pd *pd)
{
    struct service *service = &pd->service;
    pd->is_stopping = true;
    http_server_close(pd->monitor.server);
    if (service->rpc != NULL)
        rpc_close(service->rpc);
    if (service->ledger != NULL)
        ledger_stop(service->ledger);
    io_drain(pd->io);

    http_server_free(pd->monitor.server);
    site_fini(&pd->site);
    if (service->ledger != NULL)
        ledger_free(service->ledger);
    roster_fini(&service->roster);
    if (pd->client != NULL)
        pd_client_free(pd->client);
    if (service->rpc != NULL)
        rpc_free(service->rpc);
    if (pd->has_folder)
        data_folder_close(&pd->folder);
    arena_fini(&pd->arena);
    free(pd);
}
