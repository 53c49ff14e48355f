#include "common/node/monitor.h"
#include "common/node/program.h"
#include "kvnode/kvnode.h"
#include "kvnode/salvage.h"

#define FIELD(name) offsetof(struct kvnode_settings, name)
#define TIB (MIB * MIB)

/* Read by jemalloc. With one arena, what a flush frees on one thread serves the next buffer on another; and its own
 * thread gives the rest back to the system even when the node is idle. */
const char *malloc_conf = "narenas:1,background_thread:true";

static const struct option_spec options[] = {
    {"data", OPTION_TEXT, FIELD(data), NULL, "The data folder"},
    {"listen", OPTION_ADDRESS, FIELD(listen), "127.0.0.1:20160", "Where to listen"},
    {"advertise", OPTION_ADDRESS, FIELD(advertise), "",
     "Where others reach it; omit for --listen, with the host name in place of 0.0.0.0"},
    {"pd", OPTION_ADDRESSES, FIELD(pd), "127.0.0.1:2379", "The pd members"},
    {"host", OPTION_TEXT, FIELD(host), "",
     "Stores with the same label never share a region; omit for the address's host"},
    {"zone", OPTION_TEXT, FIELD(zone), "", "A label for this store's failure zone"},
    {"memory-size", OPTION_BYTES, FIELD(memory_bytes), "384M", "Memory to divide among caches, writes and the rest",
     MEMORY_BYTES_MIN, TIB},
    {"cache-size", OPTION_BYTES, FIELD(shares.cache_bytes), "",
     "Of that, for caching rows and blocks; omit for what is left", MEMORY_CACHE_BYTES_MIN, TIB},
    {"write-buffer-size", OPTION_BYTES, FIELD(shares.buffer_bytes), "",
     "Writes gather up to this, and take four times as much of that; omit for an eighth, up to 128M",
     MEMORY_BUFFER_BYTES_MIN, 512 * MIB},
    {"log-size", OPTION_BYTES, FIELD(log_bytes_max), "128M", "The Raft log is trimmed to about this", 64 * KIB, TIB},
    {"region-size", OPTION_BYTES, FIELD(region_bytes), "96M", "A larger region is split in two", 4 * KIB, TIB},
    HTTP_OPTION(FIELD(http), KVNODE_HTTP_PORT),
    TLS_DIR_OPTION(FIELD(tls_dir)),
};

static int complete(void *given, struct error *err)
{
    struct kvnode_settings *settings = given;
    return memory_divide(settings->memory_bytes, &settings->shares, err);
}

static int start(struct io *io, const void *settings, void **node, struct error *err)
{
    struct kvnode *kvnode = NULL;
    int result = kvnode_start(io, settings, &kvnode, err);
    *node = kvnode;
    return result;
}

static int salvage(struct io *io, const void *settings, struct error *err)
{
    return salvage_run(io, settings, err);
}

static void hand_over(void *node)
{
    kvnode_hand_over(node);
}

static void stop(void *node)
{
    kvnode_stop(node);
}

int main(int argc, char **argv)
{
    static const struct program program = {
        .name = "shoal-kvnode",
        .summary = "A Shoal store: replicas of regions, with their rows and locks.",
        .options = options,
        .option_count = ARRAY_LEN(options),
        .settings_bytes = sizeof(struct kvnode_settings),
        .config_section = "kvnode",
        .complete = complete,
        .start = start,
        .stop = stop,
        .hand_over = hand_over,
        .salvage = salvage,
    };
    return program_main(&program, argc, argv);
}
