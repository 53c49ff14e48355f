/* Which version of the schema a session plans with. */
#include "sqlnode/session/state.h"

#define PROMPT_TIMESTAMP_WAIT_MS 20

static void take_schema(struct session *session, const struct schema *schema)
{
    schema_release(session->context.schema);
    session->context.schema = schema;
}

void session_set_schema(struct session *session, const struct schema *schema)
{
    if (schema != session->context.schema)
        take_schema(session, schema_retain(schema));
}

static bool has_version(const struct session *session, uint64_t version)
{
    return session->context.schema != NULL && schema_version(session->context.schema) == version;
}

void session_use_cached_schema(struct session *session)
{
    struct catalog *catalog = session->loop->services.catalog;
    if (!has_version(session, catalog_latest_version(catalog)))
        take_schema(session, catalog_latest(catalog));
}

int session_use_schema_version(struct session *session, uint64_t version, struct error *err)
{
    if (has_version(session, version))
        return 0;
    const struct schema *schema;
    if (catalog_load(session->loop->services.catalog, session->loop->services.kv, version, &schema, err) < 0)
        return -1;
    take_schema(session, schema);
    return 0;
}

static void extend_rights_lease(struct session_loop *loop, uint64_t asked_ms)
{
    loop->rights_lease_end_ms = MAX(loop->rights_lease_end_ms, asked_ms + RIGHTS_LEASE_MS);
}

static int load_published_schema(struct session_loop *loop, uint64_t wait_ms, const struct schema **schema,
                                 struct error *err)
{
    const struct services *services = &loop->services;
    uint64_t asked_ms = io_now_ms(services->io);
    struct tso tso;
    if (pd_tso(services->pd, asked_ms + wait_ms, &tso, err) < 0 ||
        catalog_load(services->catalog, services->kv, tso.schema_version, schema, err) < 0)
        return -1;
    extend_rights_lease(loop, asked_ms);
    return 0;
}

/* While pd is silent, the catalog's own head can vouch for what is loaded, since a change of accounts commits there. */
int loop_current_accounts(struct session_loop *loop, const struct schema **accounts, struct error *err)
{
    const struct services *services = &loop->services;
    if (load_published_schema(loop, PROMPT_TIMESTAMP_WAIT_MS, accounts, err) == 0)
        return 0;
    if (err->code != ERR_PD_TIMEOUT)
        return -1;
    uint64_t asked_ms = io_now_ms(services->io), version;
    if (catalog_stored_version(services->kv, &version, err) < 0 || version > catalog_latest_version(services->catalog))
        return load_published_schema(loop, TIMESTAMP_WAIT_MS, accounts, err);
    extend_rights_lease(loop, asked_ms);
    *accounts = catalog_latest(services->catalog);
    return 0;
}

int session_use_current_schema(struct session *session, struct error *err)
{
    const struct schema *schema;
    if (load_published_schema(session->loop, TIMESTAMP_WAIT_MS, &schema, err) < 0)
        return -1;
    take_schema(session, schema);
    return 0;
}
