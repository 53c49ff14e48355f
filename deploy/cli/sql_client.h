/* Just enough of a MySQL client for `shoal dev` and `shoal demo`: root without a password, on loopback, with short
 * answers. Every call blocks. An error of the server's keeps its number. */
#pragma once

#include "deploy/cli/children.h"

struct sql_client {
    struct children *children; /* if not NULL, a wait gives up on any of their signals */
    int timeout_ms;            /* for each answer */

    /* Private. */
    int fd;
    uint8_t sequence;
    struct buf payload;
};

/* Text, or NULL for NULL. */
struct sql_row VEC_OF(const char *);
struct sql_rows VEC_OF(struct sql_row);

/* Set the first two members beforehand. Call sql_client_close() even if it fails. */
MUST_CHECK int sql_client_open(struct sql_client *client, uint16_t port, struct error *err);
void sql_client_close(struct sql_client *client);
/* Appends the result's rows, if it has any, in `arena`. */
MUST_CHECK int sql_client_query(struct sql_client *client, const char *statement, struct arena *arena,
                                struct sql_rows *rows, struct error *err);

/* Whether a sqlnode serves there. It gives up on any signal, and after a few seconds. */
MUST_CHECK int sql_probe(struct children *children, uint16_t port, struct error *err);
