#include "sqlnode/session/host.h"

#include "common/base/mem.h"
#include "sqlnode/inspect/inspect.h"
#include "sqlnode/plan/statistics.h"
#include "sqlnode/session/state.h"

/* The catalog numbers its counters upwards from 1. */
#define CONNECTION_ID_COUNTER UINT64_MAX
#define PROCESS_STATEMENT_BYTES_MAX (16 * KIB)

struct session_host *session_host_new(struct io *io)
{
    struct session_host *host = MEM_NEW(struct session_host);
    host->catalog = catalog_new();
    inspect_add_tables(host->catalog);
    processes_add_tables(host->catalog);
    history_add_tables(host->catalog);
    host->slow_log = slow_log_new();
    host->passwords = password_cache_new();
    host->autoid = autoid_cache_new();
    host->started_ms = io_now_ms(io);
    host->member_id = io_random(io);
    globals_init(&host->globals);
    return host;
}

void session_host_free(struct session_host *host)
{
    for (size_t i = 0; i < host->loop_count; i++) {
        ASSERT(host->loops[i]->sessions.len == 0);
        pthread_mutex_destroy(&host->loops[i]->mutex);
        arena_fini(&host->loops[i]->table_locks.arena);
        summaries_fini(&host->loops[i]->summaries);
        buf_fini(&host->loops[i]->shape);
        plan_cache_fini(&host->loops[i]->plans);
        statistics_cache_free(host->loops[i]->services.statistics);
        free(host->loops[i]);
    }
    free(host->loops);
    slow_log_free(host->slow_log);
    globals_fini(&host->globals);
    autoid_cache_free(host->autoid);
    catalog_free(host->catalog);
    password_cache_free(host->passwords);
    free(host);
}

/* A posted task cannot be cancelled, so it belongs to the loop and not to a session that may end first. */
static void deliver_interruptions(struct io_task *task)
{
    struct session_loop *loop = CONTAINER_OF(task, struct session_loop, interruption);
    LIST_FOR_EACH (session, &loop->sessions, struct session, link) {
        if (session->context.interrupted)
            fiber_cond_broadcast(&session->interruption);
        if (session->is_killed)
            session->client->hang_up(session->client);
    }
}

struct session_loop *session_host_add_loop(struct session_host *host, struct io *io, struct pd_client *pd,
                                           struct kv_client *kv)
{
    struct session_loop *loop = MEM_NEW(struct session_loop);
    loop->services = (struct services){
        .io = io,
        .pd = pd,
        .kv = kv,
        .statistics = statistics_cache_new(),
        .catalog = host->catalog,
        .autoid = host->autoid,
        .globals = &host->globals,
    };
    kv_client_set_budget(kv, &host->memory);
    loop->host = host;
    loop->interruption.run = deliver_interruptions;
    pthread_mutex_init(&loop->mutex, NULL);
    host->loops = mem_realloc(host->loops, (host->loop_count + 1) * sizeof(*host->loops));
    host->loops[host->loop_count++] = loop;
    return loop;
}

uint64_t host_counter(const struct session_host *host, enum status_counter counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < host->loop_count; i++)
        sum += host->loops[i]->counters[counter];
    return sum;
}

int loop_new_connection_id(struct session_loop *loop, uint32_t *id, struct error *err)
{
    const struct services *services = &loop->services;
    struct autoid_counter counter = {.id = CONNECTION_ID_COUNTER};
    uint64_t number;
    if (autoid_take(services->autoid, services->io, services->pd, &counter, 1, 1, 1, &number, err) < 0)
        return -1;
    *id = (uint32_t)((number - 1) % INT32_MAX + 1);
    return 0;
}

static const char *copy_string(struct arena *arena, const char *text)
{
    return text != NULL ? arena_string(arena, slice_of_string(text)) : NULL;
}

static struct process describe(const struct session *session, uint64_t now_ms, struct arena *arena)
{
    const struct activity *activity = &session->activity;
    return (struct process){
        .id = session->login.connection_id,
        .user = copy_string(arena, session->login.user),
        .address = copy_string(arena, session->login.address),
        .database = copy_string(arena, activity->database),
        .seconds = (now_ms - MIN(now_ms, activity->since_ms)) / 1000,
        .statement = activity->statement.data != NULL
                         ? public_text(activity->statement, PROCESS_STATEMENT_BYTES_MAX, arena)
                         : NULL,
        .state = activity->awaits_named_lock        ? "User lock"
                 : activity->statement.data != NULL ? "executing"
                                                    : "",
    };
}

void host_list_processes(struct session_host *host, uint64_t now_ms, struct arena *arena, struct processes *processes)
{
    for (size_t i = 0; i < host->loop_count; i++) {
        struct session_loop *loop = host->loops[i];
        pthread_mutex_lock(&loop->mutex);
        LIST_FOR_EACH (session, &loop->sessions, struct session, link) {
            VEC_PUSH(arena, processes, describe(session, now_ms, arena));
        }
        pthread_mutex_unlock(&loop->mutex);
    }
}

bool host_kill(struct session_host *host, uint64_t connection_id, bool is_query_only)
{
    bool is_found = false;
    for (size_t i = 0; i < host->loop_count && !is_found; i++) {
        struct session_loop *loop = host->loops[i];
        pthread_mutex_lock(&loop->mutex);
        LIST_FOR_EACH (session, &loop->sessions, struct session, link) {
            if (session->login.connection_id != connection_id)
                continue;
            is_found = true;
            if (!is_query_only)
                session->is_killed = true;
            session->context.interrupted = true;
            io_post(loop->services.io, &loop->interruption);
        }
        pthread_mutex_unlock(&loop->mutex);
    }
    return is_found;
}
