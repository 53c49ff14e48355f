#include "common/io/lookup.h"

#include <glib.h>
#include <stdio.h>

#define FRESH_MS 250

/* Counted references: the list of the latest, each client, and the thread until its answer is on the loop. */
struct lookup {
    struct address address;
    struct list_link link;
    struct list clients; /* that still wait */
    uint64_t stale_ms;   /* NO_DEADLINE until it is answered */

    GMutex mutex;
    struct io *io; /* NULL once the loop no longer wants the answer; under the mutex */
    struct io_task deliver;
    int status;
    struct addrinfo *found;
};

int lookup_now(const struct address *address, int flags, struct addrinfo **found)
{
    char port[8];
    snprintf(port, sizeof(port), "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    return getaddrinfo(address->host, port, &hints, found);
}

static void clear(void *memory)
{
    struct lookup *lookup = memory;
    if (lookup->found != NULL)
        freeaddrinfo(lookup->found);
    g_mutex_clear(&lookup->mutex);
}

static void release(struct lookup *lookup)
{
    g_atomic_rc_box_release_full(lookup, clear);
}

static void tell(struct lookup_client *client)
{
    const struct lookup *lookup = client->lookup;
    client->answered(client, lookup->found, lookup->status != 0 ? gai_strerror(lookup->status) : NULL);
}

static void deliver(struct io_task *task)
{
    struct lookup *lookup = CONTAINER_OF(task, struct lookup, deliver);
    g_mutex_lock(&lookup->mutex); /* the thread may still be on its way out of io_post() */
    if (lookup->io != NULL)
        lookup->stale_ms = io_now_ms(lookup->io) + FRESH_MS;
    g_mutex_unlock(&lookup->mutex);
    while (lookup->clients.len > 0)
        tell(LIST_ITEM(list_pop(&lookup->clients), struct lookup_client, link));
    release(lookup);
}

static void *look_up(void *argument)
{
    struct lookup *lookup = argument;
    lookup->status = lookup_now(&lookup->address, 0, &lookup->found);
    g_mutex_lock(&lookup->mutex);
    if (lookup->io != NULL) {
        g_atomic_rc_box_acquire(lookup);
        io_post(lookup->io, &lookup->deliver);
    }
    g_mutex_unlock(&lookup->mutex);
    release(lookup);
    return NULL;
}

static struct lookup *start(struct io *io, const struct address *address)
{
    struct lookup *lookup = g_atomic_rc_box_new0(struct lookup);
    *lookup = (struct lookup){*address, .stale_ms = NO_DEADLINE, .io = io, .deliver.run = deliver};
    g_mutex_init(&lookup->mutex);
    GThread *thread = g_thread_try_new("shoal-lookup", look_up, g_atomic_rc_box_acquire(lookup), NULL);
    if (thread != NULL) {
        g_thread_unref(thread);
    } else {
        lookup->status = EAI_MEMORY;
        io_post(io, &lookup->deliver);
    }
    return lookup;
}

void lookup_ask(struct lookups *lookups, struct io *io, const struct address *address, struct lookup_client *client)
{
    lookup_leave(client);
    struct lookup *shared = NULL;
    LIST_FOR_EACH (lookup, &lookups->latest, struct lookup, link) {
        if (lookup->stale_ms <= io_now_ms(io)) {
            list_remove(&lookup->link);
            release(lookup);
        } else if (lookup->address.port == address->port && strcmp(lookup->address.host, address->host) == 0) {
            shared = lookup;
        }
    }
    if (shared == NULL) {
        shared = start(io, address);
        list_append(&lookups->latest, &shared->link);
    }
    client->lookup = g_atomic_rc_box_acquire(shared);
    if (shared->stale_ms == NO_DEADLINE)
        list_append(&shared->clients, &client->link);
    else
        tell(client);
}

void lookup_leave(struct lookup_client *client)
{
    list_remove(&client->link);
    g_clear_pointer(&client->lookup, release);
}

void lookups_fini(struct lookups *lookups)
{
    LIST_FOR_EACH (lookup, &lookups->latest, struct lookup, link) {
        g_mutex_lock(&lookup->mutex);
        lookup->io = NULL;
        g_mutex_unlock(&lookup->mutex);
        list_remove(&lookup->link);
        release(lookup);
    }
}
