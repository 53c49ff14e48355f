/* What the scenes of placement share. Their rows are the keys "b" to "j", each with itself as its value. */
#pragma once

#include "tests/sim/cluster/census.h"
#include "tests/unit/suite.h"

struct scene {
    struct cluster *cluster;
    struct census census;
    uint64_t lap_start_ms;
};

struct scene scene_new(size_t pd_count, size_t kv_count, struct placement_policy policy);
/* With each row in a pinned region of its own, and at rest. */
struct scene scene_with_rows(size_t pd_count, size_t kv_count, struct placement_policy policy);
void scene_end(struct scene *scene);

/* The time since the last call. */
uint64_t lap_ms(struct scene *scene);
struct member *kvnode(struct scene *scene, size_t index);

/* Runs one of the bodies below, or another, with the observer's client. */
void as_client(struct scene *scene, void (*body)(void *client));
void split_and_scatter(void *client);
void write_keys(void *client);
/* It needs no pd. */
void check_keys(void *client);

void add_reshape_cases(TCase *tests);
