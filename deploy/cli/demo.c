/* `shoal demo hotspot`: provokes a hotspot in a database of its own, and cures it with what the cluster prescribes. */
#include <glib.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "common/node/program.h"
#include "deploy/cli/commands.h"
#include "deploy/cli/sql_client.h"

#define ANSWER_TIMEOUT_MS 60000
#define DIAGNOSIS_TIMEOUT_MS 60000
#define STATEMENTS_PER_SECOND 50
#define ROWS_PER_STATEMENT 40
/* The stores' averages take this long to follow a change. */
#define SETTLING_SECONDS 3
#define BAR_WIDTH 40

struct demo_settings {
    uint64_t port;
    uint64_t seconds;
};

static const struct option_spec options[] = {
    {"port", OPTION_NUMBER, offsetof(struct demo_settings, port), "4000", "A SQL port of the cluster on " DEV_HOST, 1,
     UINT16_MAX},
    {"seconds", OPTION_NUMBER, offsetof(struct demo_settings, seconds), "5",
     "How long to measure the load, before the fix and after it", 1, 600},
};

/* Of information_schema.HOTSPOTS, as await_hotspots() selects them. */
enum { HOTSPOT_STORE, HOTSPOT_RATE, HOTSPOT_CAUSE, HOTSPOT_FIX, HOTSPOT_COLUMNS };
/* Of SHOW TABLE ... REGIONS. */
enum { REGION_LEADER_STORE = 4, REGION_WRITTEN_BYTES = 7 };

struct demo {
    const struct demo_settings *settings;
    struct children signals;
    struct sql_client client;
    struct arena *arena;
    const char *database;
    const char *insert;
    struct sql_rows stores;
    uint64_t row_count;
};

static int64_t now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static int run_sql(struct demo *demo, const char *statement, struct error *err)
{
    return sql_client_query(&demo->client, statement, demo->arena, &(struct sql_rows){0}, err);
}

/* Each row has at least `column_count` values. */
static int select_rows(struct demo *demo, const char *statement, size_t column_count, struct sql_rows *rows,
                       struct error *err)
{
    *rows = (struct sql_rows){0};
    if (sql_client_query(&demo->client, statement, demo->arena, rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows->len; i++) {
        if (rows->items[i].len < column_count)
            return error_set(err, ERR_UNKNOWN_FORMAT, "too few columns in the answer to %s", statement);
    }
    return 0;
}

static int write_for_a_second(struct demo *demo, struct error *err)
{
    int64_t began_ms = now_ms();
    for (int64_t n = 1; now_ms() - began_ms < 1000; n++) {
        if (run_sql(demo, demo->insert, err) < 0)
            return -1;
        demo->row_count += ROWS_PER_STATEMENT;
        int64_t pause_ms = began_ms + n * 1000 / STATEMENTS_PER_SECOND - now_ms();
        children_wait(&demo->signals, -1, (int)MAX(pause_ms, 0));
        if (demo->signals.stop_requested)
            return error_set(err, ERR_QUERY_INTERRUPTED, "interrupted");
    }
    return 0;
}

/* Goes on writing until the table has a hotspot, or until it has none. */
static int await_hotspots(struct demo *demo, bool wants_some, struct sql_rows *rows, struct error *err)
{
    const char *query = arena_printf(demo->arena,
                                     "SELECT STORE_ID, WRITES_PER_SECOND, CAUSE, FIX FROM information_schema.HOTSPOTS"
                                     " WHERE TABLE_SCHEMA = '%s' AND FIX IS NOT NULL",
                                     demo->database);
    for (int64_t deadline_ms = now_ms() + DIAGNOSIS_TIMEOUT_MS; now_ms() < deadline_ms;) {
        if (write_for_a_second(demo, err) < 0 || select_rows(demo, query, HOTSPOT_COLUMNS, rows, err) < 0)
            return -1;
        if ((rows->len > 0) == wants_some)
            return 0;
    }
    return error_set(err, ERR_TIMEOUT, "%s",
                     wants_some ? "no hotspot showed; is pd's --hotspot-above higher than this load?"
                                : "the hotspot did not clear");
}

static int add_written_bytes(struct demo *demo, double *bytes_by_store, struct error *err)
{
    struct sql_rows regions;
    const char *query = arena_printf(demo->arena, "SHOW TABLE %s.orders REGIONS", demo->database);
    if (select_rows(demo, query, REGION_WRITTEN_BYTES + 1, &regions, err) < 0)
        return -1;
    for (size_t r = 0; r < regions.len; r++) {
        const char **region = regions.items[r].items;
        for (size_t s = 0; s < demo->stores.len; s++) {
            if (g_strcmp0(region[REGION_LEADER_STORE], demo->stores.items[s].items[0]) == 0)
                bytes_by_store[s] += g_ascii_strtod(region[REGION_WRITTEN_BYTES], NULL);
        }
    }
    return 0;
}

/* The shares are the stores' own counts; the total is what they have acknowledged. */
static int show_load(struct demo *demo, const char *when, struct error *err)
{
    double *bytes_by_store = ARENA_ARRAY(demo->arena, double, demo->stores.len), all_bytes = 0;
    int64_t began_ms = now_ms();
    demo->row_count = 0;
    for (uint64_t i = 0; i < demo->settings->seconds; i++) {
        if (write_for_a_second(demo, err) < 0 || add_written_bytes(demo, bytes_by_store, err) < 0)
            return -1;
    }
    double rows_per_s = (double)demo->row_count * 1000 / (double)(now_ms() - began_ms);
    for (size_t s = 0; s < demo->stores.len; s++)
        all_bytes += bytes_by_store[s];
    printf("\nLoad per store %s the fix:\n", when);
    for (size_t s = 0; s < demo->stores.len; s++) {
        double share = bytes_by_store[s] / MAX(all_bytes, 1);
        g_autofree char *bar = g_strnfill((size_t)(share * BAR_WIDTH + 0.5), '#');
        printf("    store %-4s %5.0f rows/s %4.0f%%%s%s\n", demo->stores.items[s].items[0], share * rows_per_s,
               100 * share, bar[0] != '\0' ? "  " : "", bar);
    }
    return 0;
}

static const char *make_insert(const struct demo *demo)
{
    struct buf text = {0};
    buf_printf(&text, "INSERT INTO %s.orders (amount) VALUES (0)", demo->database);
    for (int i = 1; i < ROWS_PER_STATEMENT; i++)
        buf_printf(&text, ",(%d)", i);
    const char *insert = arena_string(demo->arena, buf_slice(&text));
    buf_fini(&text);
    return insert;
}

static int provoke_and_cure(struct demo *demo, struct error *err)
{
    const char *create = arena_printf(
        demo->arena, "CREATE TABLE %s.orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, amount INT)", demo->database);
    printf("Inserting up to %d rows a second into a table whose key rises:\n    %s\n",
           STATEMENTS_PER_SECOND * ROWS_PER_STATEMENT, create);
    demo->insert = make_insert(demo);
    struct sql_rows found;
    if (run_sql(demo, create, err) < 0 || await_hotspots(demo, true, &found, err) < 0)
        return -1;
    const char **hotspot = found.items[0].items;
    printf("\ninformation_schema.HOTSPOTS says:\n    STORE_ID           %s\n    WRITES_PER_SECOND  %s\n"
           "    CAUSE              %s\n    FIX                %s\n",
           hotspot[HOTSPOT_STORE], hotspot[HOTSPOT_RATE], hotspot[HOTSPOT_CAUSE], hotspot[HOTSPOT_FIX]);
    if (show_load(demo, "before", err) < 0)
        return -1;

    printf("\nRunning the FIX.\n");
    if (run_sql(demo, hotspot[HOTSPOT_FIX], err) < 0)
        return -1;
    for (int i = 0; i < SETTLING_SECONDS; i++) {
        if (write_for_a_second(demo, err) < 0)
            return -1;
    }
    if (show_load(demo, "after", err) < 0 || await_hotspots(demo, false, &found, err) < 0)
        return -1;
    printf("\nHOTSPOTS no longer lists the table.\n");
    if (demo->stores.len == 1)
        printf("With one store there was nowhere to spread the load; try 'shoal dev --kv 3'.\n");
    return 0;
}

/* On a new connection, since the demo's own may be what failed. */
static int drop_database(struct demo *demo)
{
    struct error err;
    sql_client_close(&demo->client);
    if (sql_client_open(&demo->client, (uint16_t)demo->settings->port, &err) < 0 ||
        run_sql(demo, arena_printf(demo->arena, "DROP DATABASE %s", demo->database), &err) < 0) {
        fprintf(stderr, "shoal demo: cannot drop its database %s: %s\n", demo->database, err.message);
        return -1;
    }
    printf("Dropped the database %s.\n", demo->database);
    return 0;
}

/* It drops only a database that it has just created, under a name of its own. */
static int run_demo(struct demo *demo)
{
    struct error err;
    uint16_t port = (uint16_t)demo->settings->port;
    if (sql_client_open(&demo->client, port, &err) < 0 ||
        select_rows(demo, "SELECT STORE_ID FROM information_schema.TIKV_STORE_STATUS ORDER BY 1", 1, &demo->stores,
                    &err) < 0) {
        fprintf(stderr,
                "shoal demo: cannot use " DEV_HOST ":%u: %s\nIt needs a cluster whose root has no password. Start one "
                "with 'shoal dev', or name its port with --port.\n",
                port, err.message);
        return -1;
    }
    demo->database = arena_printf(demo->arena, "shoal_demo_%08" PRIx32, g_random_int());
    if (children_init(&demo->signals, ARENA_NEW(demo->arena, struct dev_plan), &err) < 0 ||
        run_sql(demo, arena_printf(demo->arena, "CREATE DATABASE %s", demo->database), &err) < 0) {
        fprintf(stderr, "shoal demo: %s\n", err.message);
        return -1;
    }
    int result = provoke_and_cure(demo, &err);
    if (result < 0)
        fprintf(stderr, "shoal demo: %s\n", err.message);
    return drop_database(demo) < 0 ? -1 : result;
}

int demo_main(int argc, char **argv)
{
    static const struct program command = {
        .name = "shoal demo hotspot",
        .summary =
            "Makes a write hotspot in a local cluster, shows the diagnosis, applies the fix, and prints the load "
            "per store before and after. It works in a database of its own, and drops that at the end.",
        .options = options,
        .option_count = ARRAY_LEN(options),
        .settings_bytes = sizeof(struct demo_settings),
    };
    bool is_named = argc > 1 && strcmp(argv[1], "hotspot") == 0;
    struct arena arena = {0};
    struct demo demo = {.client.timeout_ms = ANSWER_TIMEOUT_MS, .arena = &arena};
    int status = EXIT_BAD_USAGE;
    if (is_named || argc == 1 || argv[1][0] == '-')
        demo.settings = program_parse(&command, argc - is_named, argv + is_named, &arena);
    if (!is_named) {
        fprintf(stderr, "shoal demo: the only demo is 'shoal demo hotspot'\n");
    } else if (demo.settings != NULL) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        /* A closed terminal or pipe must not leave the database behind. */
        signal(SIGPIPE, SIG_IGN);
        signal(SIGHUP, SIG_IGN);
        status = run_demo(&demo) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        sql_client_close(&demo.client);
    }
    arena_fini(&arena);
    return status;
}
