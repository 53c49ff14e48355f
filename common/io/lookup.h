/* Looks names up off the loop. Each look-up has a thread of its own, so a name that the resolver is slow to answer
 * delays no other, and no exit. All who ask for one address share the look-up that is under way or has just ended:
 * redialling a dead peer does not flood the resolver, and an answer that comes too late for one dial serves the next.
 */
#pragma once

#include <netdb.h>

#include "common/io/address.h"

/* One loop's latest look-ups. Zeroed, it has none. */
struct lookups {
    struct list latest;
};

/* Embed it, zeroed, and set `answered`. */
struct lookup_client {
    /* `found` is NULL if `failure` is not. It lives until the client asks again or leaves. */
    void (*answered)(struct lookup_client *client, const struct addrinfo *found, const char *failure);
    struct lookup *lookup;
    struct list_link link;
};

/* getaddrinfo() for a stream socket, and its status. Blocks, unless `flags` has AI_NUMERICHOST. */
int lookup_now(const struct address *address, int flags, struct addrinfo **found);

/* `answered` runs once, and may run before this returns. */
void lookup_ask(struct lookups *lookups, struct io *io, const struct address *address, struct lookup_client *client);
void lookup_leave(struct lookup_client *client);

/* After every client has left, and before the loop is drained. */
void lookups_fini(struct lookups *lookups);
