#include "sqlnode/sqlnode.h"

#include <glib.h>

#include "common/base/mem.h"
#include "common/io/address.h"
#include "common/io/fiber.h"
#include "common/io/process.h"
#include "common/io/uv_io.h"
#include "common/node/addresses.h"
#include "common/node/text_file.h"
#include "sqlnode/account/account.h"
#include "sqlnode/activity.h"
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/ddl/garbage.h"
#include "sqlnode/monitor.h"
#include "sqlnode/mysql/server.h"
#include "sqlnode/session/locks.h"
#include "sqlnode/session/peers.h"
#include "sqlnode/session/session.h"
#include "sqlnode/txn/claim.h"

#define BOOTSTRAP_PAUSE_MS 50
#define DEFAULT_THREADS_MAX 32
#define FAREWELL_MS 500

/* One loop, with its own links to the cluster and its own share of the clients. */
struct worker {
    struct io *io;
    struct rpc *rpc;
    struct pd_client *pd;
    struct kv_client *kv;
    struct session_loop *loop;
    struct mysql_server *server;
    struct garbage_worker garbage;
    GThread *thread; /* NULL for the first, which runs on the caller's loop */
};

struct sqlnode {
    struct arena arena;
    struct buf root_password;
    struct tls *client_tls;
    struct session_host *host;
    struct ddl_worker *ddl;
    struct worker *workers;
    size_t worker_count;
    struct monitor monitor;
};

static bool is_given(const char *path)
{
    return path != NULL && path[0] != '\0';
}

static int load_root_password(const char *path, struct buf *password, struct error *err)
{
    return is_given(path) ? password_file_read(path, PASSWORD_BYTES_MAX, password, err) : 0;
}

static int load_client_tls(const struct sqlnode_settings *settings, struct tls **tls, struct error *err)
{
    if (is_given(settings->sql_cert) != is_given(settings->sql_key))
        return error_set(err, ERR_BAD_OPTION, "--sql-cert and --sql-key go together");
    if (is_given(settings->sql_cert))
        return tls_for_clients(settings->sql_cert, settings->sql_key, tls, err);
    *tls = tls_for_clients_self_signed();
    return 0;
}

static int create_root(struct sqlnode *node, const struct services *services, struct error *err)
{
    bool has_password = node->root_password.len > 0, was_created;
    if (account_bootstrap(services, buf_slice(&node->root_password), &was_created, err) < 0)
        return -1;
    if (was_created)
        io_log(services->io, LOG_INFO, "created the account root, %s",
               has_password ? "with the given password" : "which has no password and logs in from loopback only");
    else if (has_password)
        io_log(services->io, LOG_INFO, "the cluster has accounts already, so --root-password-file changes nothing");
    return 0;
}

static void join_cluster(void *argument)
{
    struct sqlnode *node = argument;
    struct worker *first = &node->workers[0];
    struct error err;
    enum error_code reported = ERR_NONE;
    while (ddl_bootstrap(&first->loop->services, &err) < 0 || create_root(node, &first->loop->services, &err) < 0 ||
           peers_join(first->loop, &err) < 0) {
        if (err.code != reported && err.code != ERR_SHUTDOWN)
            io_log(first->io, LOG_WARNING, "waiting for the cluster: %s", err.message);
        reported = err.code;
        if (fiber_sleep(first->io, BOOTSTRAP_PAUSE_MS, &err) < 0)
            return;
    }
    node->ddl = ddl_worker_new(&first->loop->services);
    leases_start_ageing(first->loop);
    private_tables_patrol(first->loop);
    activity_start_reporting(first->loop);
    for (size_t i = 0; i < node->worker_count; i++)
        mysql_server_open(node->workers[i].server);
    io_log(first->io, LOG_INFO, "serving MySQL clients at %s", node->host->address);
}

static int add_worker(struct sqlnode *node, struct io *io, const struct sqlnode_settings *settings, bool is_shared,
                      struct error *err)
{
    struct worker *worker = &node->workers[node->worker_count++];
    worker->io = io;
    io_set_cluster_tls(io, io_cluster_tls(node->workers[0].io));
    worker->rpc = rpc_new(io, 0);
    worker->pd = pd_client_new(io, worker->rpc, settings->pd);
    pd_client_track_members(worker->pd);
    worker->kv = kv_client_new(io, worker->rpc, worker->pd);
    worker->loop = session_host_add_loop(node->host, io, worker->pd, worker->kv);
    garbage_worker_start(&worker->garbage, &worker->loop->services, worker == node->workers);
    return mysql_server_new(worker->loop, settings->listen, is_shared, node->client_tls, &worker->server, err);
}

/* Otherwise its locks would stand until they expire, and its claim would hold up pruning for a whole round. */
static void end_transactions(void *argument)
{
    struct worker *worker = argument;
    claim_withdraw(worker->kv, io_now_ms(worker->io) + FAREWELL_MS);
    uv_io_stop(worker->io);
}

static void close_worker(struct worker *worker, bool may_wait)
{
    if (worker->server != NULL)
        mysql_server_close(worker->server);
    if (may_wait && pd_tso_seen(worker->pd) != 0) {
        fiber_spawn(worker->io, end_transactions, worker);
        uv_io_run(worker->io);
    }
    rpc_close(worker->rpc);
    io_drain(worker->io);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    uv_io_run(worker->io);
    close_worker(worker, true);
    return NULL;
}

static void describe_self(struct session_host *host, const char *address, uint16_t port)
{
    struct variables *variables = &host->globals.variables;
    host->address = address;
    variables_store(variables, &variable_specs[VAR_PORT], (struct variable_value){.number = port});
    variables_store(variables, &variable_specs[VAR_HOSTNAME], (struct variable_value){.text = g_get_host_name()});
}

static int open_slow_log(struct session_host *host, struct io *io, const char *path, struct error *err)
{
    if (!is_given(path))
        return 0;
    variables_store(&host->globals.variables, &variable_specs[VAR_SLOW_QUERY_LOG_FILE],
                    (struct variable_value){.text = path});
    return slow_log_use_file(host->slow_log, io, path, err) < 0
               ? error_set(err, err->code, "--slow-log: %s", err->message)
               : 0;
}

int sqlnode_start(struct io *io, const struct sqlnode_settings *settings, struct sqlnode **sqlnode, struct error *err)
{
    struct address address;
    if (address_parse(settings->listen, &address, err) < 0)
        return -1;
    size_t count = settings->threads != 0 ? settings->threads : MIN(g_get_num_processors(), DEFAULT_THREADS_MAX);
    struct sqlnode *node = MEM_NEW(struct sqlnode);
    node->host = session_host_new(io);
    node->host->memory.bytes_max =
        settings->memory_bytes_max != 0 ? settings->memory_bytes_max : process_memory_bytes_max() / 2;
    describe_self(node->host, address_to_advertise(settings->listen, NULL, &node->arena), address.port);
    node->workers = MEM_ARRAY(struct worker, count);
    if (load_root_password(settings->root_password_file, &node->root_password, err) < 0 ||
        open_slow_log(node->host, io, settings->slow_log, err) < 0 ||
        load_client_tls(settings, &node->client_tls, err) < 0) {
        sqlnode_stop(node);
        return -1;
    }
    for (struct io *loop = io; node->worker_count < count;) {
        if ((node->worker_count > 0 && uv_io_new(&loop, err) < 0) ||
            add_worker(node, loop, settings, count > 1, err) < 0) {
            sqlnode_stop(node);
            return -1;
        }
    }
    if (monitor_start(&node->monitor, io, settings->http, settings->tls_dir, &sqlnode_monitored, node->host, err) < 0) {
        sqlnode_stop(node);
        return -1;
    }
    for (size_t i = 1; i < count; i++)
        node->workers[i].thread = g_thread_new("sql", run_worker, &node->workers[i]);
    fiber_spawn(io, join_cluster, node);
    *sqlnode = node;
    return 0;
}

static void stop(struct sqlnode *node, bool may_wait)
{
    http_server_close(node->monitor.server);
    /* All at once, since busy loops would slow down the one that is draining. */
    for (size_t i = 0; i < node->worker_count; i++) {
        if (node->workers[i].thread != NULL)
            uv_io_stop(node->workers[i].io);
    }
    /* Loops post to each other, so none is freed until all have stopped, and taken in what was posted last. */
    for (struct worker *worker = node->workers; worker < node->workers + node->worker_count; worker++) {
        if (worker->thread == NULL)
            close_worker(worker, may_wait);
        else
            g_thread_join(worker->thread);
    }
    for (struct worker *worker = node->workers; worker < node->workers + node->worker_count; worker++) {
        io_drain(worker->io);
        if (worker->server != NULL)
            mysql_server_free(worker->server);
        kv_client_free(worker->kv);
        pd_client_free(worker->pd);
        rpc_free(worker->rpc);
        if (worker != node->workers)
            uv_io_free(worker->io);
    }
    http_server_free(node->monitor.server);
    if (node->ddl != NULL)
        ddl_worker_free(node->ddl);
    session_host_free(node->host);
    buf_fini(&node->root_password);
    tls_free(node->client_tls);
    arena_fini(&node->arena);
    free(node->workers);
    free(node);
}

void sqlnode_stop(struct sqlnode *node)
{
    stop(node, false);
}

void sqlnode_retire(struct sqlnode *node)
{
    stop(node, true);
}
