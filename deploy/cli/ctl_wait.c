/* `shoal ctl wait`: whether the cluster is whole, so that any one node may be stopped. */
#include <inttypes.h>
#include <stdio.h>

#include "common/io/fiber.h"
#include "deploy/cli/ctl.h"

/* A store counts as up for 2 s after its last report, which until then may be older than this command. A busy pd
 * may also have read that report late. */
#define FRESH_REPORTS_MS 2500
#define POLL_MS 200

struct census {
    uint32_t replicas_per_region;
    size_t region_count;
    uint64_t short_region_id; /* 0 if there is none */
};

static void count_region(void *argument, const Pd__RegionReport *report)
{
    struct census *census = argument;
    size_t voter_count = 0;
    for (size_t i = 0; i < report->region->n_replicas; i++)
        voter_count += report->region->replicas[i]->is_voter != 0;
    census->region_count++;
    if (report->region->leader_store_id == 0 || report->n_lagging_store_ids > 0 ||
        voter_count < census->replicas_per_region)
        census->short_region_id = report->region->id;
}

static int check_whole(struct ctl *ctl, struct error *err)
{
    /* Any member answers the second, so the first makes sure that it goes to the leader. */
    Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
    const Pd__StoresResponse *stores = ctl_ask(ctl, RPC_PD_GET_STORES, NULL, err);
    const Pd__MembersResponse *pd = stores != NULL ? ctl_ask(ctl, RPC_PD_GET_MEMBERS, &request, err) : NULL;
    if (pd == NULL)
        return -1;
    for (size_t i = 0; i < pd->n_members; i++) {
        const Pd__Member *member = pd->members[i];
        if (!member->is_voter || !member->is_caught_up)
            return error_set(err, ERR_UNAVAILABLE, "pd member %" PRIu64 " at %s is down or behind", member->id,
                             member->address);
    }
    for (size_t i = 0; i < stores->n_stores; i++) {
        const Meta__Store *store = stores->stores[i]->store;
        if (store != NULL && !stores->stores[i]->is_up)
            return error_set(err, ERR_UNAVAILABLE, "store %" PRIu64 " at %s is down", store->id, store->address);
    }
    struct census census = {stores->replicas_per_region};
    if (ctl_visit_regions(ctl, count_region, &census, err) < 0)
        return -1;
    if (census.region_count == 0)
        return error_set(err, ERR_UNAVAILABLE, "there is no region yet; that takes kvnodes on %u hosts",
                         stores->replicas_per_region);
    if (census.short_region_id != 0)
        return error_set(err, ERR_UNAVAILABLE, "region %" PRIu64 " has a replica that is missing or behind",
                         census.short_region_id);
    return 0;
}

int ctl_wait(struct ctl *ctl, struct error *err)
{
    uint64_t began_ms = io_now_ms(ctl->io);
    struct error shown = {0};
    for (uint64_t pause_ms = FRESH_REPORTS_MS; fiber_sleep(ctl->io, pause_ms, err) == 0; pause_ms = POLL_MS) {
        arena_reset(&ctl->arena);
        if (check_whole(ctl, err) == 0) {
            puts(ctl->wants_json ? "{\"whole\": true}" : "Every pd member, store and replica is up to date.");
            return 0;
        }
        if ((io_now_ms(ctl->io) - began_ms) / 1000 >= ctl->arguments[0])
            break;
        if (strcmp(shown.message, err->message) != 0)
            fprintf(stderr, "waiting: %s\n", err->message);
        shown = *err;
    }
    return -1;
}
