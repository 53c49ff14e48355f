#include "common/node/monitor.h"
#include "common/node/program.h"
#include "pd/pd.h"

#define FIELD(name) offsetof(struct pd_settings, name)

static const struct option_spec options[] = {
    {"data", OPTION_TEXT, FIELD(data), NULL, "The data folder"},
    {"listen", OPTION_ADDRESS, FIELD(listen), "127.0.0.1:2379", "Where to listen"},
    {"advertise", OPTION_ADDRESS, FIELD(advertise), "",
     "Its entry in --members; omit for --listen, with the host name in place of 0.0.0.0"},
    {"members", OPTION_ADDRESSES, FIELD(members), "", "All 3 or 5 members, in the same order on each; omit for one"},
    {"join", OPTION_ADDRESSES, FIELD(join), "", "Members of a running pd for this one to join, in place of --members"},
    {"replicas", OPTION_NUMBER, FIELD(replicas), "3", "Replicas of each region; fixed at the first start", 1, 7},
    HTTP_OPTION(FIELD(http), PD_HTTP_PORT),
    {"dashboard-password-file", OPTION_TEXT, FIELD(dashboard_password_file), "",
     "A file with the password of the dashboard's user, admin; needed if --http is not loopback"},
    TLS_DIR_OPTION(FIELD(tls_dir)),
    {"repair-after", OPTION_NUMBER, FIELD(policy.repair_after_s), "300",
     "Seconds of silence after which a store's replicas are replaced; 0 for never", 0, UINT32_MAX},
    {"move-rate", OPTION_BYTES, FIELD(policy.move_bytes_per_s), "64M",
     "Bytes a second that moves copy from or to one store; 0 for no limit", 0, INT64_MAX},
    {"split-above", OPTION_NUMBER, FIELD(policy.busy_percent), "60",
     "Percent of a core that a store's loop must use before its regions split by load; 0 for never", 0, 100},
    {"spread-ids-above", OPTION_NUMBER, FIELD(policy.spread_ids_per_s), "800",
     "Rows a second from which each sqlnode's ids of a table get their own region; 0 for never", 0, UINT32_MAX},
    {"merge-after", OPTION_NUMBER, FIELD(policy.merge_after_s), "300",
     "Seconds for which small neighbours must be cold before they merge; 0 for never", 0, UINT32_MAX},
    {"hotspot-above", OPTION_NUMBER, FIELD(policy.hot_writes_per_s), "400",
     "Writes a second from which one key range of a table or index can be a hotspot", 10, UINT32_MAX},
};

static int start(struct io *io, const void *settings, void **node, struct error *err)
{
    struct pd *pd = NULL;
    int result = pd_start(io, settings, &pd, err);
    *node = pd;
    return result;
}

static void hand_over(void *node)
{
    pd_hand_over(node);
}

static void stop(void *node)
{
    pd_stop(node);
}

int main(int argc, char **argv)
{
    static const struct program program = {
        .name = "shoal-pd",
        .summary = "Shoal's placement driver: timestamps, ID batches, routes and scheduling.",
        .options = options,
        .option_count = ARRAY_LEN(options),
        .settings_bytes = sizeof(struct pd_settings),
        .config_section = "pd",
        .start = start,
        .stop = stop,
        .hand_over = hand_over,
    };
    return program_main(&program, argc, argv);
}
