/* The dashboard's pages. Every member serves them, with what it learns from the leader. */
#pragma once

#include "common/io/http.h"
#include "common/node/pd_client.h"
#include "proto/dashboard.pb-c.h"

#define DASHBOARD_USER "admin"
/* Guesses are not slowed down, so the password itself must withstand them. */
#define DASHBOARD_PASSWORD_BYTES_MIN 12

/* Set the first five; the rest starts zeroed. */
struct site {
    struct io *io;
    struct http_server *server;
    struct pd_client *pd;
    /* This member's own view, for when no leader answers. */
    void (*describe_members)(void *owner, Pd__MembersResponse *members, struct arena *arena);
    void *owner;

    struct buf password; /* empty if there is none */
};

/* `password_file` is --dashboard-password-file, and may be empty. */
MUST_CHECK int site_open(struct site *site, const char *password_file, struct error *err);
/* After the server has been freed. Harmless on a zeroed site. */
void site_fini(struct site *site);
