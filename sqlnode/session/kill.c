#include "sqlnode/session/peers.h"
#include "sqlnode/session/state.h"

static int fail_unknown(uint64_t id, struct error *err)
{
    return error_set(err, ERR_NO_SUCH_THREAD, "Unknown thread id: %lu", id);
}

static int require_own_connection(struct session *session, uint64_t id, struct error *err)
{
    struct processes processes = peers_list_processes(session->loop, &session->context.eval.warnings, &session->arena);
    for (size_t i = 0; i < processes.len; i++) {
        if (processes.items[i].id != id)
            continue;
        bool is_own =
            session->context.rights.account != NULL && strcmp(processes.items[i].user, session->login.user) == 0;
        return is_own ? 0 : error_set(err, ERR_KILL_DENIED, "You are not owner of thread %lu", id);
    }
    return fail_unknown(id, err);
}

int session_kill(struct session *session, const struct runnable *runnable, struct error *err)
{
    const struct ast_kill *kill = &runnable->ast->kill;
    struct value id;
    struct type type;
    struct type id_type = type_integer(TYPE_BIGINT, true);
    if (session_evaluate(session, runnable, kill->id, &id, &type, err) < 0 ||
        eval_convert(&session->context.eval, &id, &type, &id_type, err) < 0)
        return -1;
    uint64_t number = value_is_null(id) ? 0 : id.u;
    if (number == session->context.connection_id) {
        session->is_ending = !kill->is_query_only;
        return error_set(err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
    }
    if (!rights_have_global(&session->context.rights, PRIV_SUPER) && require_own_connection(session, number, err) < 0)
        return -1;
    bool is_found = host_kill(session->loop->host, number, kill->is_query_only);
    if (!is_found && peers_kill(session->loop, number, kill->is_query_only, &is_found, err) < 0)
        return -1;
    return is_found ? 0 : fail_unknown(number, err);
}
