/* Plans of text statements that go by a key, shared by the sessions of one loop. A statement that differs from an
 * earlier one only in its holes (plan/holes.h) is neither parsed nor planned.
 *
 * P1. All the plans are of one schema, which also holds the accounts.
 * P2. A plan serves only sessions with the account, the database and the settings that it was made under.
 * P3. A plan outlives the statements that run it. */
#pragma once

#include "common/base/buf.h"
#include "common/base/hashmap.h"

#define PLAN_SIGHTINGS_MAX 1024

struct runnable;
struct session;

/* Zeroed, it is empty. */
struct plan_cache {
    const struct schema *schema; /* a reference */
    struct hashmap plans;
    size_t bytes;
    struct buf key;
    uint64_t sightings[PLAN_SIGHTINGS_MAX]; /* hashes of keys, so that a statement that comes once costs no entry */
};

void plan_cache_fini(struct plan_cache *cache);

/* A session's part of each key (P2). */
struct plan_setting {
    struct buf key;
    uint64_t planning_generation;
};

struct plan_search {
    struct cached_plan *found; /* or NULL */
    uint64_t digest;           /* 0 unless found */
    uint64_t missed_hash;      /* 0 unless the cache might take the statement */
};

/* If it finds a plan, `runnable` is ready to run, and borrows from `text`. Does not yield. */
struct plan_search plan_cache_find(struct session *session, struct slice text, struct runnable *runnable);
/* After the statement has succeeded. May yield. */
void plan_cache_learn(struct session *session, const struct plan_search *search, const struct runnable *ran);
/* Once nothing points at the statement's tree or plan. */
void plan_cache_release(struct plan_search *search);
