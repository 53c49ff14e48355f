/* `shoal ctl`: its command line, and its way to pd. */
#include "deploy/cli/ctl.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "common/io/fiber.h"
#include "common/io/tls.h"
#include "common/io/uv_io.h"
#include "common/node/program.h"
#include "common/rpc/message.h"
#include "deploy/cli/commands.h"

#define PD_TIMEOUT_MS 5000
#define PAGE_REGIONS 1024

static const struct ctl_command {
    const char *name;
    size_t argument_count;
    const char *arguments;
    int (*run)(struct ctl *ctl, struct error *err);
    const char *summary;
} commands[] = {
    {"stores", 0, "", ctl_stores, "List the stores"},
    {"regions", 0, "", ctl_regions, "List the regions, in key order"},
    {"moves", 0, "", ctl_moves, "List the moves under way"},
    {"check", 0, "", ctl_check, "Compare the checksums of every region's replicas"},
    {"wait", 1, "SECONDS", ctl_wait, "Wait until the cluster can spare any one node"},
    {"drain", 1, "STORE", ctl_drain, "Move everything off a store, and wait for that"},
    {"resume", 1, "STORE", ctl_resume, "Let a drained or draining store take regions again"},
    {"remove", 1, "STORE", ctl_remove, "Drain a store, and then remove it for good"},
    {"transfer", 2, "REGION STORE", ctl_transfer, "Make the store the region's leader"},
    {"members", 0, "", ctl_members, "List pd's members"},
    {"remove-member", 1, "MEMBER", ctl_remove_member, "Remove a member of pd for good"},
};

struct ctl_settings {
    const char *pd;
    const char *format;
    const char *tls_dir;
};

static const struct option_spec options[] = {
    {"pd", OPTION_ADDRESSES, offsetof(struct ctl_settings, pd), "127.0.0.1:2379", "One or more pd members"},
    {"format", OPTION_TEXT, offsetof(struct ctl_settings, format), "table", "table or json"},
    TLS_DIR_OPTION(offsetof(struct ctl_settings, tls_dir)),
};

/* ---- Asking pd ---- */

void *ctl_ask(struct ctl *ctl, enum rpc_method method, const void *request, struct error *err)
{
    Pd__Empty empty = PD__EMPTY__INIT;
    return pd_call(ctl->pd, method, request != NULL ? request : &empty, io_now_ms(ctl->io) + PD_TIMEOUT_MS, &ctl->arena,
                   err);
}

int ctl_visit_regions(struct ctl *ctl, void (*visit)(void *argument, const Pd__RegionReport *report), void *argument,
                      struct error *err)
{
    struct buf next = {0};
    struct arena arena = {0};
    const Pd__RegionsResponse *page;
    do {
        Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
        request.start_key = bytes_of(buf_slice(&next));
        request.limit = PAGE_REGIONS;
        arena_reset(&arena);
        page = pd_call(ctl->pd, RPC_PD_GET_REGIONS, &request, io_now_ms(ctl->io) + PD_TIMEOUT_MS, &arena, err);
        next.len = 0;
        for (size_t i = 0; page != NULL && i < page->n_regions; i++) {
            const Pd__RegionReport *report = page->regions[i];
            if (report->region == NULL || report->stats == NULL)
                continue;
            visit(argument, report);
            next.len = 0;
            buf_put(&next, slice_of_bytes(report->region->end_key));
        }
    } while (next.len > 0);
    arena_fini(&arena);
    buf_fini(&next);
    return page != NULL ? 0 : -1;
}

/* ---- Running ---- */

struct errand {
    struct ctl ctl;
    const struct ctl_command *command;
    int result;
    struct error err;
};

static void run_command(void *argument)
{
    struct errand *errand = argument;
    errand->result = errand->command->run(&errand->ctl, &errand->err);
    uv_io_stop(errand->ctl.io);
}

static int run_errand(struct errand *errand, const struct ctl_settings *settings)
{
    struct ctl *ctl = &errand->ctl;
    if (uv_io_new(&ctl->io, &errand->err) < 0)
        return -1;
    if (program_use_tls(ctl->io, settings->tls_dir, &errand->err) < 0) {
        uv_io_free(ctl->io);
        return -1;
    }
    struct rpc *rpc = ctl->rpc = rpc_new(ctl->io, 0);
    ctl->pd = pd_client_new(ctl->io, rpc, settings->pd);
    fiber_spawn(ctl->io, run_command, errand);
    uv_io_run(ctl->io);
    rpc_close(rpc);
    io_drain(ctl->io);
    pd_client_free(ctl->pd);
    rpc_free(rpc);
    tls_free(io_cluster_tls(ctl->io));
    uv_io_free(ctl->io);
    arena_fini(&ctl->arena);
    if (errand->result == 0 && fflush(stdout) != 0)
        return error_set(&errand->err, ERR_IO, "cannot write the output: %s", g_strerror(errno));
    return errand->result;
}

/* ---- The command line ---- */

static const char *summary_of_commands(struct arena *arena)
{
    const char *text = "Looks at a running cluster, and changes it. Everything is named by its id.\n\n"
                       "Commands:";
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        text = arena_printf(arena, "%s\n  %-24s %s", text,
                            arena_printf(arena, "%s %s", commands[i].name, commands[i].arguments), commands[i].summary);
    return text;
}

struct words VEC_OF(char *);

/* Every option takes a value, but for those that end the program. */
static void sort_words(int argc, char **argv, struct words *flags, struct words *plain, struct arena *arena)
{
    VEC_PUSH(arena, flags, argv[0]);
    for (int i = 1; i < argc; i++) {
        bool is_flag = argv[i][0] == '-';
        VEC_PUSH(arena, is_flag ? flags : plain, argv[i]);
        if (is_flag && strchr(argv[i], '=') == NULL && i + 1 < argc)
            VEC_PUSH(arena, flags, argv[++i]);
    }
}

static int read_errand(struct errand *errand, const struct words *words, const char *format)
{
    struct error *err = &errand->err;
    errand->ctl.wants_json = strcmp(format, "json") == 0;
    if (!errand->ctl.wants_json && strcmp(format, "table") != 0)
        return error_set(err, ERR_BAD_OPTION, "--format: '%s' is neither table nor json", format);
    if (words->len == 0)
        return error_set(err, ERR_BAD_OPTION, "a command is missing");
    const struct ctl_command *command = commands;
    while (strcmp(command->name, words->items[0]) != 0) {
        if (++command == commands + ARRAY_LEN(commands))
            return error_set(err, ERR_BAD_OPTION, "Unknown command '%s'", words->items[0]);
    }
    if (words->len != command->argument_count + 1)
        return error_set(err, ERR_BAD_OPTION, "%s takes %s", command->name,
                         command->argument_count > 0 ? command->arguments : "no arguments");
    for (size_t i = 1; i < words->len; i++) {
        if (!g_ascii_string_to_unsigned(words->items[i], 10, 1, UINT64_MAX, &errand->ctl.arguments[i - 1], NULL))
            return error_set(err, ERR_BAD_OPTION, "'%s' is not %s", words->items[i],
                             command->run == ctl_wait ? "a number of seconds" : "an id");
    }
    errand->command = command;
    return 0;
}

int ctl_main(int argc, char **argv)
{
    struct arena arena = {0};
    const struct program program = {"shoal ctl",        summary_of_commands(&arena), options,
                                    ARRAY_LEN(options), sizeof(struct ctl_settings), "ctl"};
    struct words flags = {0}, plain = {0};
    sort_words(argc, argv, &flags, &plain, &arena);
    const struct ctl_settings *settings = program_parse(&program, (int)flags.len, flags.items, &arena);
    struct errand errand = {0};
    int status = EXIT_BAD_USAGE;
    if (settings != NULL && read_errand(&errand, &plain, settings->format) < 0) {
        fprintf(stderr, "shoal ctl: %s\nTry 'shoal ctl --help'.\n", errand.err.message);
    } else if (settings != NULL) {
        status = run_errand(&errand, settings) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (status != EXIT_SUCCESS)
            fprintf(stderr, "shoal ctl: %s\n", errand.err.message);
    }
    arena_fini(&arena);
    return status;
}
