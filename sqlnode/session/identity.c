/* Keeps a session's rights in step with the accounts; see RIGHTS_LEASE_MS. */
#include "sqlnode/session/state.h"

void session_follow_accounts(struct session *session)
{
    struct catalog *catalog = session->loop->services.catalog;
    struct rights *rights = &session->context.rights;
    if (rights->accounts != NULL && schema_version(rights->accounts) == catalog_latest_version(catalog))
        return;
    schema_release(rights->accounts);
    rights->accounts = catalog_latest(catalog);
    rights->account = schema_find_account_by_id(rights->accounts, session->login.account_id);
    session->context.planning_generation++;
}

bool session_has_rights_lease(const struct session *session)
{
    return io_now_ms(session_io(session)) < session->loop->rights_lease_end_ms;
}

int session_renew_rights(struct session *session, struct error *err)
{
    const struct schema *schema;
    if (loop_current_accounts(session->loop, &schema, err) < 0)
        return -1;
    schema_release(schema);
    session_follow_accounts(session);
    return 0;
}
