#include "common/node/compare.h"

#include <inttypes.h>

#include "common/io/fiber.h"
#include "common/rpc/message.h"
#include "proto/kv.pb-c.h"
#include "proto/pd.pb-c.h"

#define CALL_TIMEOUT_MS 5000
#define CHECKSUM_WAIT_MS 20000
#define PATIENCE_MS 30000
#define ELECTION_PATIENCE_MS 4000 /* enough for a caller that tries again */
#define RETRY_MS 100

struct comparer {
    struct io *io;
    struct rpc *rpc;
    struct pd_client *pd;
    uint64_t absent_store_id; /* unless 0, only its regions are compared, and it is not asked */
    struct buf next_key;      /* the regions before it are done */

    /* Of one try. */
    struct arena arena;
    const Pd__RegionsResponse *map;
    const Meta__Region *region;
};

static void *call_store(struct comparer *comparer, uint64_t store_id, enum rpc_method method, const void *request,
                        uint64_t wait_ms, struct error *err)
{
    for (size_t i = 0; i < comparer->map->n_stores; i++) {
        const Meta__Store *store = comparer->map->stores[i];
        if (store->id == store_id)
            return rpc_call(rpc_peer(comparer->rpc, store->address), method, request,
                            io_now_ms(comparer->io) + wait_ms + CALL_TIMEOUT_MS, &comparer->arena, err);
    }
    error_format(err, ERR_UNAVAILABLE, "pd does not know store %" PRIu64, store_id);
    return NULL;
}

static int find_region(struct comparer *comparer, struct error *err)
{
    Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
    request.start_key = bytes_of(buf_slice(&comparer->next_key));
    request.limit = 1;
    const Pd__RegionsResponse *map = comparer->map = pd_call(
        comparer->pd, RPC_PD_GET_REGIONS, &request, io_now_ms(comparer->io) + CALL_TIMEOUT_MS, &comparer->arena, err);
    if (map == NULL)
        return -1;
    const Meta__Region *region = comparer->region = map->n_regions > 0 ? map->regions[0]->region : NULL;
    if (region == NULL || region->n_replicas > GROUP_MEMBERS_MAX ||
        slice_compare(slice_of_bytes(region->start_key), buf_slice(&comparer->next_key)) > 0)
        return error_set(err, ERR_UNAVAILABLE, "no leader has reported it to pd");
    return 0;
}

static int start_checksum(struct comparer *comparer, uint64_t id, struct error *err)
{
    const Meta__Region *region = comparer->region;
    Kv__Header header = KV__HEADER__INIT;
    header.region_id = region->id;
    header.range_epoch = region->range_epoch;
    Kv__StartChecksumRequest request = KV__START_CHECKSUM_REQUEST__INIT;
    request.header = &header;
    request.checksum_id = id;
    const Kv__StatusResponse *response =
        call_store(comparer, region->leader_store_id, RPC_KV_START_CHECKSUM, &request, 0, err);
    if (response != NULL && response->refusal != NULL)
        return error_set(err, ERR_UNAVAILABLE, "store %" PRIu64 " does not serve region %" PRIu64,
                         region->leader_store_id, region->id);
    return response != NULL ? 0 : -1;
}

static enum replicas_verdict judge(const struct comparison *comparison)
{
    enum replicas_verdict verdict = REPLICAS_EQUAL;
    const struct replica_answer *first = NULL;
    for (size_t i = 0; i < comparison->answer_count; i++) {
        const struct replica_answer *answer = &comparison->answers[i];
        if (answer->error.code == ERR_CORRUPT || answer->error.code == ERR_IO)
            return REPLICAS_DAMAGED;
        if (answer->error.code != ERR_NONE)
            verdict = REPLICAS_UNANSWERED;
        else if (first == NULL)
            first = answer;
        else if (answer->hash != first->hash)
            return REPLICAS_DAMAGED;
    }
    return verdict;
}

static bool is_of_interest(const struct comparer *comparer)
{
    for (size_t i = 0; i < comparer->region->n_replicas; i++) {
        if (comparer->region->replicas[i]->store_id == comparer->absent_store_id)
            return true;
    }
    return comparer->absent_store_id == 0;
}

static int try_region(struct comparer *comparer, struct comparison *comparison, struct error *err)
{
    arena_reset(&comparer->arena);
    Kv__GetChecksumRequest request = KV__GET_CHECKSUM_REQUEST__INIT;
    request.checksum_id = io_random(comparer->io) | 1;
    request.wait_ms = CHECKSUM_WAIT_MS;
    if (find_region(comparer, err) < 0)
        return -1;
    *comparison = (struct comparison){comparer->region->id};
    if (!is_of_interest(comparer))
        return 0;
    if (start_checksum(comparer, request.checksum_id, err) < 0)
        return -1;
    for (size_t i = 0; i < comparer->region->n_replicas; i++) {
        const Meta__Replica *replica = comparer->region->replicas[i];
        comparison->voter_count += replica->is_voter;
        if (!replica->is_voter || replica->store_id == comparer->absent_store_id)
            continue;
        struct replica_answer *answer = &comparison->answers[comparison->answer_count++];
        answer->store_id = replica->store_id;
        const Kv__GetChecksumResponse *response =
            call_store(comparer, replica->store_id, RPC_KV_GET_CHECKSUM, &request, request.wait_ms, &answer->error);
        if (response != NULL)
            *answer = (struct replica_answer){replica->store_id, response->hash, response->record_count};
    }
    comparison->verdict = judge(comparison);
    return 0;
}

static int compare_region(struct comparer *comparer, struct comparison *comparison, struct error *err)
{
    uint64_t deadline_ms =
        io_now_ms(comparer->io) + (comparer->absent_store_id != 0 ? ELECTION_PATIENCE_MS : PATIENCE_MS);
    while (try_region(comparer, comparison, err) < 0) {
        if (err->code == ERR_PD_TIMEOUT)
            return -1;
        if (io_now_ms(comparer->io) >= deadline_ms)
            return error_set(err, ERR_UNAVAILABLE, "A region is unavailable: %s", err->message);
        if (fiber_sleep(comparer->io, RETRY_MS, err) < 0)
            return -1;
    }
    return 0;
}

static int check_majority(const struct comparison *comparison, struct error *err)
{
    size_t sound_count = 0;
    for (size_t i = 0; i < comparison->answer_count; i++)
        sound_count += comparison->answers[i].error.code == ERR_NONE;
    if (comparison->verdict == REPLICAS_DAMAGED)
        return error_set(err, ERR_UNAVAILABLE, "another replica of region %" PRIu64 " is damaged",
                         comparison->region_id);
    if (sound_count <= comparison->voter_count / 2)
        return error_set(err, ERR_UNAVAILABLE, "too few other replicas of region %" PRIu64 " answer",
                         comparison->region_id);
    return 0;
}

static int compare_all(struct comparer *comparer, void (*visit)(void *owner, const struct comparison *comparison),
                       void *owner, struct error *err)
{
    int result;
    do {
        struct comparison comparison;
        result = compare_region(comparer, &comparison, err);
        /* A replica may have moved meanwhile, or restarted and met the entry again on a store that was further on.
         * Real damage stays. */
        if (result == 0 && comparison.verdict != REPLICAS_EQUAL)
            result = compare_region(comparer, &comparison, err);
        if (result == 0 && comparer->absent_store_id != 0 && is_of_interest(comparer))
            result = check_majority(&comparison, err);
        if (result < 0)
            break;
        if (visit != NULL)
            visit(owner, &comparison);
        comparer->next_key.len = 0;
        buf_put(&comparer->next_key, slice_of_bytes(comparer->region->end_key));
    } while (comparer->next_key.len > 0);
    buf_fini(&comparer->next_key);
    arena_fini(&comparer->arena);
    return result;
}

int compare_replicas(struct io *io, struct rpc *rpc, struct pd_client *pd,
                     void (*visit)(void *owner, const struct comparison *comparison), void *owner, struct error *err)
{
    return compare_all(&(struct comparer){io, rpc, pd}, visit, owner, err);
}

int compare_without_store(struct io *io, struct rpc *rpc, struct pd_client *pd, uint64_t store_id, struct error *err)
{
    return compare_all(&(struct comparer){io, rpc, pd, store_id}, NULL, NULL, err);
}
