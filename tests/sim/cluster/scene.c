#include "tests/sim/cluster/scene.h"

#include "common/node/tso.h"

static const struct slice keys[] = {SLICE_LITERAL("b"), SLICE_LITERAL("c"), SLICE_LITERAL("d"),
                                    SLICE_LITERAL("e"), SLICE_LITERAL("f"), SLICE_LITERAL("g"),
                                    SLICE_LITERAL("h"), SLICE_LITERAL("i"), SLICE_LITERAL("j")};

struct scene scene_new(size_t pd_count, size_t kv_count, struct placement_policy policy)
{
    return (struct scene){cluster_new(1, (struct cluster_shape){{pd_count, kv_count, 1}, .policy = policy})};
}

void scene_end(struct scene *scene)
{
    arena_fini(&scene->census.arena);
    cluster_free(scene->cluster);
}

uint64_t lap_ms(struct scene *scene)
{
    uint64_t start_ms = scene->lap_start_ms;
    scene->lap_start_ms = world_now_ms(scene->cluster->world);
    return scene->lap_start_ms - start_ms;
}

struct member *kvnode(struct scene *scene, size_t index)
{
    return cluster_member(scene->cluster, ROLE_KV, index);
}

void as_client(struct scene *scene, void (*body)(void *client))
{
    member_run(&scene->cluster->observer, body, scene->cluster->observer.client);
}

void split_and_scatter(void *client)
{
    size_t made_count;
    double done_ratio;
    MUST_SUCCEED(kv_split(client, keys, ARRAY_LEN(keys), true, &made_count, &fatal));
    MUST_SUCCEED(kv_scatter(client, (struct key_range){0}, CLUSTER_PATIENCE_MS, &done_ratio, &fatal));
}

void write_keys(void *client)
{
    struct txn *txn;
    MUST_SUCCEED(txn_begin(client, &(struct txn_options){0}, &txn, &fatal));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        MUST_SUCCEED(txn_put(txn, keys[i], keys[i], &fatal));
    MUST_SUCCEED(txn_commit(txn, &fatal));
}

void check_keys(void *client)
{
    struct arena arena = {0};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        ck_assert(slice_equal(read_stored_version(client, keys[i], TS_LATEST, &arena).value, keys[i]));
    arena_fini(&arena);
}

struct scene scene_with_rows(size_t pd_count, size_t kv_count, struct placement_policy policy)
{
    struct scene scene = scene_new(pd_count, kv_count, policy);
    as_client(&scene, split_and_scatter);
    as_client(&scene, write_keys);
    census_await_rest(&scene.census, scene.cluster);
    return scene;
}
