/* The connections and nodes that a session may see, for SHOW PROCESSLIST and for information_schema. */
#include "common/types/temporal.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/inspect/system_table.h"
#include "sqlnode/session/peers.h"
#include "sqlnode/session/state.h"

struct processes session_list_processes(struct session *session, struct arena *arena)
{
    struct context *context = &session->context;
    struct processes processes = peers_list_processes(session->loop, &context->eval.warnings, arena);
    if (rights_have_global(&context->rights, PRIV_PROCESS))
        return processes;
    size_t kept = 0;
    for (size_t i = 0; i < processes.len && context->rights.account != NULL; i++) {
        if (strcmp(processes.items[i].user, session->login.user) == 0)
            processes.items[kept++] = processes.items[i];
    }
    processes.len = kept;
    return processes;
}

static const struct column process_columns[] = {
    UNSIGNED_COLUMN("ID"), NAME_COLUMN("USER"),    VARCHAR_COLUMN("HOST", ADDRESS_BYTES_MAX),
    NAME_COLUMN("DB"),     NAME_COLUMN("COMMAND"), SIGNED_COLUMN("TIME"),
    NAME_COLUMN("STATE"),  TEXT_COLUMN("INFO"),
};

static int produce_processes(struct inquiry *inquiry)
{
    struct processes processes =
        session_list_processes(CONTAINER_OF(inquiry->context, struct session, context), &inquiry->arena);
    for (size_t i = 0; i < processes.len; i++) {
        const struct process *process = &processes.items[i];
        bool is_idle = process->statement == NULL;
        if (INQUIRY_EMIT(inquiry, value_of_uint(process->id), text_value(process->user), text_value(process->address),
                         text_value(process->database), text_value(is_idle ? "Sleep" : "Query"),
                         value_of_uint(process->seconds), text_value(process->state),
                         text_value(process->statement)) < 0)
            return -1;
    }
    return 0;
}

static const struct column node_columns[] = {
    NAME_COLUMN("TYPE"),           VARCHAR_COLUMN("INSTANCE", ADDRESS_BYTES_MAX),
    NAME_COLUMN("STATUS_ADDRESS"), NAME_COLUMN("VERSION"),
    NAME_COLUMN("GIT_HASH"),       TIMESTAMP_COLUMN("START_TIME"),
    NAME_COLUMN("UPTIME"),         SIGNED_COLUMN("SERVER_ID"),
};

/* `sqlnode` is NULL for the other kinds, whose start is not known here. */
static int emit_node(struct inquiry *inquiry, const char *type, const char *address, const struct peer *sqlnode,
                     uint64_t id)
{
    struct value started = VALUE_OF_NULL, uptime = VALUE_OF_NULL;
    if (sqlnode != NULL) {
        int64_t seconds = (int64_t)sqlnode->uptime_ms / 1000;
        int64_t now_s = (int64_t)io_wall_us(inquiry->context->services->io) / MICROS_PER_SECOND;
        started = datetime_from_epoch_micros((now_s - seconds) * MICROS_PER_SECOND);
        uptime =
            text_value(arena_printf(&inquiry->arena, "%ldh%ldm%lds", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    return INQUIRY_EMIT(inquiry, text_value(type), text_value(address), VALUE_OF_NULL, VALUE_OF_NULL, VALUE_OF_NULL,
                        started, uptime, number_if(id != 0, id));
}

static int produce_nodes(struct inquiry *inquiry)
{
    struct session_loop *loop = CONTAINER_OF(inquiry->context, struct session, context)->loop;
    const struct services *services = &loop->services;
    struct arena *arena = &inquiry->arena;
    struct peers sqlnodes = {0};
    const Pd__MembersResponse *members =
        pd_call(services->pd, RPC_PD_GET_MEMBERS, &(Pd__MembersRequest)PD__MEMBERS_REQUEST__INIT,
                pd_deadline_ms(services), arena, inquiry->err);
    if (members == NULL)
        return -1;
    const Pd__StoresResponse *stores = pd_call(services->pd, RPC_PD_GET_STORES, &(Pd__Empty)PD__EMPTY__INIT,
                                               pd_deadline_ms(services), arena, inquiry->err);
    int status = stores != NULL ? peers_list(loop, arena, &sqlnodes, inquiry->err) : -1;
    for (size_t i = 0; status == 0 && i < sqlnodes.len; i++)
        status = emit_node(inquiry, "tidb", sqlnodes.items[i].address, &sqlnodes.items[i], 0);
    for (size_t i = 0; status == 0 && i < members->n_addresses; i++)
        status = emit_node(inquiry, "pd", members->addresses[i], NULL, 0);
    for (size_t i = 0; status == 0 && i < stores->n_stores; i++) {
        const Meta__Store *store = stores->stores[i]->store;
        status = store != NULL ? emit_node(inquiry, "tikv", store->address, NULL, store->id) : 0;
    }
    return status;
}

void processes_add_tables(struct catalog *catalog)
{
    static const struct system_table tables[] = {
        {SYSTEM_TABLE("PROCESSLIST", process_columns), .produce = produce_processes},
        {SYSTEM_TABLE("CLUSTER_INFO", node_columns), .privilege = PRIV_PROCESS, .produce = produce_nodes},
    };
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        catalog_add_virtual_table(catalog, &tables[i].table);
}
