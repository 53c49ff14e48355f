/* `shoal cert` makes the certificates with which the nodes of one cluster know each other. `shoal secrets` makes them
 * along with the first passwords, and may run at every start. */
#include <errno.h>
#include <glib.h>
#include <openssl/rand.h>
#include <stdio.h>

#include "common/io/certificate.h"
#include "common/io/tls.h"
#include "common/node/program.h"
#include "deploy/cli/commands.h"

#define PASSWORD_RANDOM_BYTES 16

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

static int make_folder(const char *folder, struct error *err)
{
    if (g_mkdir_with_parents(folder, 0700) < 0)
        return error_set(err, ERR_IO, "cannot create %s: %s", folder, g_strerror(errno));
    return 0;
}

static int make_empty_folder(const char *folder, struct error *err)
{
    if (make_folder(folder, err) < 0)
        return -1;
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

static int make_cert_folder(const char *folder, struct error *err)
{
    if (make_certificates(folder, err) < 0)
        return -1;
    printf("Copy %s to each machine, and give it to every node with --tls-dir. Keep %s secret.\n", folder,
           TLS_KEY_FILE);
    return 0;
}

/* Under another name first, so that an interrupted run leaves no half of a set. */
static int make_tls_folder(const char *folder, const char *name, struct error *err)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    if (g_mkdtemp(draft) != NULL) {
        if (make_certificates(draft, err) < 0)
            return -1;
        if (rename(draft, path) == 0)
            return 0;
    }
    return error_set(err, ERR_IO, "cannot create %s: %s", path, g_strerror(errno));
}

static int make_password(const char *folder, const char *name, struct error *err)
{
    uint8_t bytes[PASSWORD_RANDOM_BYTES];
    if (RAND_priv_bytes(bytes, sizeof(bytes)) != 1)
        return error_set(err, ERR_IO, "the system gives no random bytes");
    struct buf text = {0};
    for (size_t i = 0; i < sizeof(bytes); i++)
        buf_printf(&text, "%02x", bytes[i]);
    buf_put_byte(&text, '\n');
    int result = write_file(folder, name, &text, 0600, err);
    buf_fini(&text);
    return result;
}

static int make_missing_secrets(const char *folder, struct error *err)
{
    static const struct {
        const char *name;
        int (*make)(const char *folder, const char *name, struct error *err);
    } secrets[] = {{"tls", make_tls_folder}, {"root-password", make_password}, {"dashboard-password", make_password}};
    if (make_folder(folder, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(secrets); i++) {
        g_autofree char *path = g_build_filename(folder, secrets[i].name, NULL);
        bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
        if (!exists && secrets[i].make(folder, secrets[i].name, err) < 0)
            return -1;
        printf("%s %s\n", exists ? "Kept" : "Made", path);
    }
    return 0;
}

static int run(const char *name, const char *summary, int (*fill)(const char *folder, struct error *err), int argc,
               char **argv)
{
    static const struct option_spec options[] = {
        {"dir", OPTION_TEXT, offsetof(struct cert_settings, folder), NULL, "The folder for the files"},
    };
    const struct program program = {name, summary, options, ARRAY_LEN(options), sizeof(struct cert_settings)};
    struct arena arena = {0};
    struct error err;
    const struct cert_settings *settings = program_parse(&program, argc, argv, &arena);
    int status = settings == NULL ? EXIT_BAD_USAGE : EXIT_SUCCESS;
    if (settings != NULL && fill(settings->folder, &err) < 0) {
        fprintf(stderr, "%s: %s\n", name, err.message);
        status = EXIT_FAILURE;
    }
    arena_fini(&arena);
    return status;
}

int cert_main(int argc, char **argv)
{
    return run("shoal cert", "Makes the certificates for mutual TLS between nodes, in a new or empty folder.",
               make_cert_folder, argc, argv);
}

int secrets_main(int argc, char **argv)
{
    return run("shoal secrets",
               "Makes tls/, root-password and dashboard-password in a folder, and keeps any that exist.",
               make_missing_secrets, argc, argv);
}
