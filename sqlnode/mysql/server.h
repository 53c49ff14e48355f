/* The MySQL clients of one loop. */
#pragma once

#include "common/io/tls.h"
#include "sqlnode/session/host.h"

struct mysql_server;

/* Binds the address. Clients wait for their greeting until mysql_server_open(). `is_shared` is as in io_listen().
 * `tls` is offered to them, and is borrowed. */
MUST_CHECK int mysql_server_new(struct session_loop *loop, const char *address, bool is_shared, struct tls *tls,
                                struct mysql_server **server, struct error *err);
/* Any thread may call it. */
void mysql_server_open(struct mysql_server *server);
/* Closes the listener and every connection. */
void mysql_server_close(struct mysql_server *server);
/* After mysql_server_close() and io_drain(). */
void mysql_server_free(struct mysql_server *server);
