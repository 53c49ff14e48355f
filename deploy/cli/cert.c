/* `shoal cert`: the certificates with which the nodes of one cluster know each other. */
#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "common/io/certificate.h"
#include "common/io/tls.h"
#include "common/node/program.h"
#include "deploy/cli/commands.h"

struct cert_settings {
    const char *folder;
};

static int write_file(const char *folder, const char *name, struct buf *text, int mode, struct error *err)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) failure = NULL;
    bool is_written =
        g_file_set_contents_full(path, buf_string(text), (gssize)text->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode, &failure);
    return is_written ? 0 : error_set(err, ERR_IO, "%s", failure->message);
}

static int make_empty_folder(const char *folder, struct error *err)
{
    if (g_mkdir_with_parents(folder, 0700) < 0)
        return error_set(err, ERR_IO, "cannot create %s: %s", folder, g_strerror(errno));
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (listing == NULL || g_dir_read_name(listing) != NULL)
        return error_set(err, ERR_IN_USE, "%s is not an empty folder, and a cluster may depend on what it holds",
                         folder);
    return 0;
}

/* The authority's key is never written, so nobody can sign a second certificate with it. */
static int make_certificates(const char *folder, struct error *err)
{
    if (make_empty_folder(folder, err) < 0)
        return -1;
    struct identity authority = identity_new("Shoal cluster authority", true, NULL);
    struct identity node = identity_new("Shoal node", false, &authority);
    struct buf authority_text = {0}, node_text = {0}, key_text = {0};
    identity_put_certificate(authority, &authority_text);
    identity_put_certificate(node, &node_text);
    identity_put_key(node, &key_text);
    bool has_failed = write_file(folder, TLS_AUTHORITY_FILE, &authority_text, 0644, err) < 0 ||
                      write_file(folder, TLS_CERTIFICATE_FILE, &node_text, 0644, err) < 0 ||
                      write_file(folder, TLS_KEY_FILE, &key_text, 0600, err) < 0;
    buf_fini(&authority_text);
    buf_fini(&node_text);
    buf_fini(&key_text);
    identity_free(authority);
    identity_free(node);
    return has_failed ? -1 : 0;
}

int cert_main(int argc, char **argv)
{
    static const struct option_spec options[] = {
        {"dir", OPTION_TEXT, offsetof(struct cert_settings, folder), NULL, "A new or empty folder for the files"},
    };
    static const struct program program = {
        .name = "shoal cert",
        .summary = "Makes the certificates for mutual TLS between the nodes of one cluster.",
        .options = options,
        .option_count = ARRAY_LEN(options),
        .settings_bytes = sizeof(struct cert_settings),
    };
    struct arena arena = {0};
    struct error err;
    const struct cert_settings *settings = program_parse(&program, argc, argv, &arena);
    int status = settings == NULL ? EXIT_BAD_USAGE : EXIT_SUCCESS;
    if (settings != NULL && make_certificates(settings->folder, &err) < 0) {
        fprintf(stderr, "%s: %s\n", program.name, err.message);
        status = EXIT_FAILURE;
    } else if (settings != NULL) {
        printf("Copy %s to each machine, and give it to every node with --tls-dir. Keep %s secret.\n", settings->folder,
               TLS_KEY_FILE);
    }
    arena_fini(&arena);
    return status;
}
