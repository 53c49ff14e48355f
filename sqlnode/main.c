#include "common/node/monitor.h"
#include "common/node/program.h"
#include "sqlnode/sqlnode.h"

#define FIELD(name) offsetof(struct sqlnode_settings, name)

static const struct option_spec options[] = {
    {"listen", OPTION_ADDRESS, FIELD(listen), "127.0.0.1:4000", "Where to listen for MySQL clients"},
    {"pd", OPTION_ADDRESSES, FIELD(pd), "127.0.0.1:2379", "The addresses of pd's members"},
    {"root-password-file", OPTION_TEXT, FIELD(root_password_file), "",
     "A file with the password that root gets in a new cluster"},
    {"sql-cert", OPTION_TEXT, FIELD(sql_cert), "",
     "The certificate chain that clients are shown; omit for a self-signed one"},
    {"sql-key", OPTION_TEXT, FIELD(sql_key), "", "Its private key"},
    {"slow-log", OPTION_TEXT, FIELD(slow_log), "", "A file for slow statements, in MySQL's format"},
    {"threads", OPTION_NUMBER, FIELD(threads), "", "Threads for clients; omit for one to a core, up to 32", 1, 256},
    {"memory-limit", OPTION_BYTES, FIELD(memory_bytes_max), "",
     "For all requests, queries and transactions together; omit for half the machine's memory", 16 * MIB, MIB *MIB},
    HTTP_OPTION(FIELD(http), SQLNODE_HTTP_PORT),
    TLS_DIR_OPTION(FIELD(tls_dir)),
};

static int start(struct io *io, const void *settings, void **node, struct error *err)
{
    struct sqlnode *sqlnode = NULL;
    int result = sqlnode_start(io, settings, &sqlnode, err);
    *node = sqlnode;
    return result;
}

static void stop(void *node)
{
    sqlnode_retire(node);
}

int main(int argc, char **argv)
{
    static const struct program program = {
        .name = "shoal-sqlnode",
        .summary = "Shoal's SQL server: speaks MySQL's protocol, and keeps nothing but caches.",
        .options = options,
        .option_count = ARRAY_LEN(options),
        .settings_bytes = sizeof(struct sqlnode_settings),
        .config_section = "sqlnode",
        .start = start,
        .stop = stop,
    };
    return program_main(&program, argc, argv);
}
