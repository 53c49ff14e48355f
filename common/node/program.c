#include "common/node/program.h"

#include <glib.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/io/address.h"
#include "common/io/fiber.h"
#include "common/io/tls.h"
#include "common/io/uv_io.h"
#include "common/node/config_file.h"

#define AWAITING_ROOM_VARIABLE "SHOAL_AWAITING_ROOM"
#define DAMAGE_VARIABLE "SHOAL_HALTED_OVER_DAMAGE"
#define ROOM_RETRY_S 2

static const char *const placeholders[] = {
    [OPTION_TEXT] = "TEXT", [OPTION_ADDRESS] = "HOST:PORT", [OPTION_ADDRESSES] = "HOST:PORT,...",
    [OPTION_NUMBER] = "N",  [OPTION_BYTES] = "SIZE",        [OPTION_TLS_DIR] = "FOLDER",
};

static int parse_number(const struct option_spec *spec, const char *text, uint64_t *number, struct error *err)
{
    static const char units[] = "KMG";
    size_t len = strlen(text);
    const char *unit = spec->kind == OPTION_BYTES && len > 0 ? strchr(units, g_ascii_toupper(text[len - 1])) : NULL;
    unsigned shift = unit == NULL ? 0 : 10 * (unsigned)(unit - units + 1);
    g_autofree char *digits = g_strndup(text, unit == NULL ? len : len - 1);
    if (g_ascii_string_to_unsigned(digits, 10, 0, spec->max >> shift, number, NULL) && (*number <<= shift) >= spec->min)
        return 0;
    return error_set(err, ERR_BAD_OPTION, "'%s' is not a number from %" PRIu64 " to %" PRIu64 "%s", text, spec->min,
                     spec->max, spec->kind == OPTION_BYTES ? " (K, M or G may follow it)" : "");
}

static int check_addresses(const char *text, struct error *err)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    for (size_t i = 0; parts[i] != NULL; i++) {
        struct address address;
        if (address_parse(parts[i], &address, err) < 0)
            return -1;
        if (g_strv_contains((const char *const *)parts + i + 1, parts[i]))
            return error_set(err, ERR_BAD_OPTION, "'%s' is listed twice", parts[i]);
    }
    return 0;
}

/* `text` is NULL if the option was not given. */
static int set_field(const struct option_spec *spec, const char *text, void *field, struct arena *arena,
                     struct error *err)
{
    if (text == NULL)
        text = spec->default_value;
    if (text == NULL)
        return error_set(err, ERR_BAD_OPTION, "this option is required");
    bool is_unset = text[0] == '\0';
    if (is_unset && g_strcmp0(spec->default_value, "") != 0)
        return error_set(err, ERR_BAD_OPTION, "the value is empty");
    if (spec->kind == OPTION_NUMBER || spec->kind == OPTION_BYTES)
        return is_unset ? 0 : parse_number(spec, text, field, err);

    *(const char **)field = arena_string(arena, slice_of_string(text));
    struct address address;
    if (spec->kind == OPTION_ADDRESS && !is_unset)
        return address_parse(text, &address, err);
    return spec->kind == OPTION_ADDRESSES ? check_addresses(text, err) : 0;
}

static const char *help_of(const struct option_spec *spec, struct arena *arena)
{
    if (spec->default_value == NULL)
        return arena_printf(arena, "%s (required)", spec->help);
    if (spec->default_value[0] == '\0')
        return spec->help;
    return arena_printf(arena, "%s (default: %s)", spec->help, spec->default_value);
}

/* GLib would convert --help to the locale's character set, and the programs set no locale. */
static void print_as_is(const char *text)
{
    fputs(text, stdout);
}

/* Sets `texts[i]` to what was given for option i, and the one after the last to --config, all for g_free(). */
static int read_flags(const struct program *program, int argc, char **argv, char **texts, struct arena *arena,
                      struct error *err)
{
    gboolean wants_version = false;
    GOptionEntry *entries = ARENA_ARRAY(arena, GOptionEntry, program->option_count + 3);
    for (size_t i = 0; i < program->option_count; i++) {
        const struct option_spec *spec = &program->options[i];
        /* As file names, values keep their bytes whatever the locale. */
        entries[i] = (GOptionEntry){
            spec->name, 0, 0, G_OPTION_ARG_FILENAME, &texts[i], help_of(spec, arena), placeholders[spec->kind]};
    }
    GOptionEntry *next = &entries[program->option_count];
    if (program->config_section != NULL) {
        const char *help = arena_printf(arena, "A file of 'option = value' lines under [%s]; flags override it",
                                        program->config_section);
        *next++ = (GOptionEntry){"config", 0, 0, G_OPTION_ARG_FILENAME, &texts[program->option_count], help, "FILE"};
    }
    *next = (GOptionEntry){"version", 0, 0, G_OPTION_ARG_NONE, &wants_version, "Show the version"};

    g_set_prgname(program->name);
    g_set_print_handler(print_as_is);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, program->summary);
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &failure))
        return error_set(err, ERR_BAD_OPTION, "%s", failure->message);
    if (wants_version) {
        printf("%s %s\n", program->name, SHOAL_VERSION);
        exit(EXIT_SUCCESS);
    }
    return argc > 1 ? error_set(err, ERR_BAD_OPTION, "Unexpected argument '%s'", argv[1]) : 0;
}

static int fill_settings(const struct program *program, char **flags, char *settings, struct arena *arena,
                         struct error *err)
{
    const char *config_path = flags[program->option_count];
    const char **keys = ARENA_ARRAY(arena, const char *, program->option_count);
    if (config_path != NULL && config_file_read(program, config_path, keys, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < program->option_count; i++) {
        const struct option_spec *spec = &program->options[i];
        bool is_from_file = flags[i] == NULL && keys[i] != NULL;
        if (set_field(spec, is_from_file ? keys[i] : flags[i], settings + spec->offset, arena, err) < 0)
            return is_from_file ? error_set(err, err->code, "%s: %s: %s", config_path, spec->name, err->message)
                                : error_set(err, err->code, "--%s: %s", spec->name, err->message);
    }
    return 0;
}

void *program_parse(const struct program *program, int argc, char **argv, struct arena *arena)
{
    char *settings = arena_zalloc(arena, 1, program->settings_bytes);
    char **flags = ARENA_ARRAY(arena, char *, program->option_count + 1);
    struct error err;
    int result = read_flags(program, argc, argv, flags, arena, &err) < 0
                     ? -1
                     : fill_settings(program, flags, settings, arena, &err);
    for (size_t i = 0; i <= program->option_count; i++)
        g_free(flags[i]);
    if (result == 0 && program->complete != NULL)
        result = program->complete(settings, &err);
    if (result == 0)
        return settings;
    fprintf(stderr, "%s: %s\nTry '%s --help'.\n", program->name, err.message, program->name);
    return NULL;
}

int program_use_tls(struct io *io, const char *folder, struct error *err)
{
    struct tls *tls = NULL;
    if (folder[0] != '\0' && tls_for_cluster(folder, &tls, err) < 0)
        return -1;
    io_set_cluster_tls(io, tls);
    return 0;
}

static const char *tls_folder_of(const struct program *program, const char *settings)
{
    for (size_t i = 0; i < program->option_count; i++) {
        if (program->options[i].kind == OPTION_TLS_DIR)
            return *(const char *const *)(settings + program->options[i].offset);
    }
    return "";
}

/* After a write has failed, LevelDB has to be opened anew and the log replayed, just as after a crash. So the process
 * replaces itself, and goes on doing that until the disk has room. Returns only for other reasons, or if that fails. */
static void restart_if_disk_is_full(void *argv, const struct error *reason)
{
    if (reason->code != ERR_DISK_FULL)
        return;
    fprintf(stderr, "%s: the disk is full; trying again in %d s\n", g_get_prgname(), ROOM_RETRY_S);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), AWAITING_ROOM_VARIABLE, "1", true);
    execvpe(((char **)argv)[0], argv, environment);
}

/* Other threads still use the damaged files, so salvage is left to a fresh process. Nothing on disk records the damage:
 * a node that is started by hand tries its data again, since its vote may be needed. */
static void restart_if_damaged_or_full(void *argv, const struct error *reason)
{
    restart_if_disk_is_full(argv, reason);
    if (reason->code != ERR_CORRUPT)
        return;
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), DAMAGE_VARIABLE, "1", true);
    execvpe(((char **)argv)[0], argv, environment);
}

struct farewell {
    const struct program *program;
    struct io *io;
    void *node;
};

static void hand_over(void *argument)
{
    const struct farewell *farewell = argument;
    farewell->program->hand_over(farewell->node);
    uv_io_stop(farewell->io);
}

static int run_node(const struct program *program, const void *settings, char **argv, struct error *err)
{
    struct io *io;
    if (uv_io_new(&io, err) < 0)
        return -1;
    uv_io_stop_on_signals(io);
    uv_io_on_halt(io, program->salvage != NULL ? restart_if_damaged_or_full : restart_if_disk_is_full, argv);
    void *node;
    int result =
        program_use_tls(io, tls_folder_of(program, settings), err) < 0 ? -1 : program->start(io, settings, &node, err);
    if (result == 0) {
        io_log(io, LOG_INFO, "%s %s has started", program->name, SHOAL_VERSION);
        /* Not once its peers answer: they may be waiting for this very start to return. */
        sd_notify(0, "READY=1");
        uv_io_run(io);
        uv_io_on_halt(io, NULL, NULL); /* a fresh process would not know that it is to stop */
        sd_notify(0, "STOPPING=1");
        io_log(io, LOG_INFO, "%s is stopping", program->name);
        struct farewell farewell = {program, io, node};
        if (program->hand_over != NULL && uv_io_last_signal(io) == SIGTERM) {
            fiber_spawn(io, hand_over, &farewell);
            uv_io_run(io);
        }
        program->stop(node);
    }
    tls_free(io_cluster_tls(io));
    uv_io_free(io);
    return result;
}

/* Returns whether to start the node again. If not, it clears `*status` where a signal was the reason. */
static bool salvage(const struct program *program, const void *settings, int *status)
{
    struct io *io;
    struct error err;
    int result = uv_io_new(&io, &err);
    if (result == 0) {
        uv_io_stop_on_signals(io);
        io_log(io, LOG_WARNING, "the data is damaged; asking whether its peers can rebuild it");
        sd_notify(0, "READY=1"); /* the wait has no bound */
        result =
            program_use_tls(io, tls_folder_of(program, settings), &err) < 0 ? -1 : program->salvage(io, settings, &err);
        if (uv_io_last_signal(io) != 0)
            *status = EXIT_SUCCESS;
        tls_free(io_cluster_tls(io));
        uv_io_free(io);
    }
    if (result < 0 && *status != EXIT_SUCCESS)
        fprintf(stderr, "%s: the damaged data stays as it is: %s\n", program->name, err.message);
    return result == 0 && *status != EXIT_SUCCESS;
}

/* Returns the exit status. */
static int run_and_salvage(const struct program *program, const void *settings, char **argv)
{
    bool has_halted = program->salvage != NULL && g_getenv(DAMAGE_VARIABLE) != NULL;
    g_unsetenv(DAMAGE_VARIABLE);
    int status = EXIT_HALTED;
    if (has_halted && !salvage(program, settings, &status))
        return status;
    for (struct error err; run_node(program, settings, argv, &err) < 0;) {
        fprintf(stderr, "%s: %s\n", program->name, err.message);
        restart_if_disk_is_full(argv, &err);
        status = err.code == ERR_CORRUPT ? EXIT_HALTED : EXIT_FAILURE;
        if (err.code != ERR_CORRUPT || program->salvage == NULL || !salvage(program, settings, &status))
            return status;
    }
    return EXIT_SUCCESS;
}

int program_main(const struct program *program, int argc, char **argv)
{
    struct arena arena = {0};
    g_auto(GStrv) whole_argv = g_strdupv(argv); /* parsing takes the flags out */
    if (g_getenv(AWAITING_ROOM_VARIABLE) != NULL)
        sleep(ROOM_RETRY_S);
    const void *settings = program_parse(program, argc, argv, &arena);
    int status = settings == NULL ? EXIT_BAD_USAGE : run_and_salvage(program, settings, whole_argv);
    arena_fini(&arena);
    return status;
}
