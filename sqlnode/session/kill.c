#include "sqlnode/session/peers.h"
#include "sqlnode/session/state.h"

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
    bool is_found = host_kill(session->loop->host, number, kill->is_query_only);
    if (!is_found && peers_kill(session->loop, number, kill->is_query_only, &is_found, err) < 0)
        return -1;
    return is_found ? 0 : error_set(err, ERR_NO_SUCH_THREAD, "Unknown thread id: %lu", number);
}
