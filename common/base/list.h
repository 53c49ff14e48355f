/* An intrusive doubly linked list. A zeroed list is empty, and a zeroed link is in no list. */
#pragma once

#include "common/base/assert.h"

struct list_link {
    struct list_link *next;
    struct list_link *prev;
    struct list *list; /* NULL while in no list */
};

struct list {
    struct list_link *first;
    struct list_link *last;
    size_t len;
};

/* The object around a link, or NULL for a NULL link. */
#define LIST_ITEM(link, type, member) ((type *)list_item_at((link), offsetof(type, member)))

/* The body may remove or free `item`, but no other. */
#define LIST_FOR_EACH(item, list, type, member) \
    for (type *item = LIST_ITEM((list)->first, type, member), *item##_next; \
         item != NULL && (item##_next = LIST_ITEM(item->member.next, type, member), true); item = item##_next)

static inline void *list_item_at(struct list_link *link, size_t offset)
{
    return link == NULL ? NULL : (char *)link - offset;
}

/* Puts `link` ahead of `next`, or last if `next` is NULL. */
static inline void list_insert(struct list *list, struct list_link *link, struct list_link *next)
{
    ASSERT(link->list == NULL);
    *link = (struct list_link){.next = next, .prev = next != NULL ? next->prev : list->last, .list = list};
    *(link->prev != NULL ? &link->prev->next : &list->first) = link;
    *(next != NULL ? &next->prev : &list->last) = link;
    list->len++;
}

static inline void list_append(struct list *list, struct list_link *link)
{
    list_insert(list, link, NULL);
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list_link *link)
{
    struct list *list = link->list;
    if (list == NULL)
        return;
    *(link->prev != NULL ? &link->prev->next : &list->first) = link->next;
    *(link->next != NULL ? &link->next->prev : &list->last) = link->prev;
    list->len--;
    *link = (struct list_link){0};
}

/* Removes and returns the first link, or NULL. */
static inline struct list_link *list_pop(struct list *list)
{
    struct list_link *first = list->first;
    if (first != NULL)
        list_remove(first);
    return first;
}
