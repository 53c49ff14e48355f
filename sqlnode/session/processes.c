/* The connections that a session may see, for SHOW PROCESSLIST and for information_schema. */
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
                         value_of_uint(process->seconds), text_value(is_idle ? "" : "executing"),
                         text_value(process->statement)) < 0)
            return -1;
    }
    return 0;
}

void processes_add_table(struct catalog *catalog)
{
    static const struct system_table processlist = {SYSTEM_TABLE("PROCESSLIST", process_columns),
                                                    .produce = produce_processes};
    catalog_add_virtual_table(catalog, &processlist.table);
}
