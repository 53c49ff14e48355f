/* The commands of `shoal ctl` that change the cluster. pd does the work, so it goes on if the command is interrupted.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/io/fiber.h"
#include "deploy/cli/ctl.h"

#define POLL_MS 200
#define PATIENCE_MS 10000

static int set_role(struct ctl *ctl, Pd__StoreRole role, struct error *err)
{
    Pd__SetStoreRoleRequest request = PD__SET_STORE_ROLE_REQUEST__INIT;
    request.store_id = ctl->arguments[0];
    request.role = role;
    return ctl_ask(ctl, RPC_PD_SET_STORE_ROLE, &request, err) != NULL ? 0 : -1;
}

static int print_role(const struct ctl *ctl, const char *role)
{
    printf(ctl->wants_json ? "{\"store\": %" PRIu64 ", \"role\": \"%s\"}\n" : "Store %" PRIu64 " is %s.\n",
           ctl->arguments[0], role);
    return 0;
}

static int look_up_draining(struct ctl *ctl, const Pd__StoreStatus **status, struct error *err)
{
    arena_reset(&ctl->arena);
    const Pd__StoresResponse *response = ctl_ask(ctl, RPC_PD_GET_STORES, NULL, err);
    if (response == NULL)
        return -1;
    for (size_t i = 0; i < response->n_stores; i++) {
        *status = response->stores[i];
        if ((*status)->store != NULL && (*status)->store->id == ctl->arguments[0] &&
            (*status)->role == PD__STORE_ROLE__DRAINING)
            return 0;
    }
    return error_set(err, ERR_BAD_REQUEST, "store %" PRIu64 " is no longer draining", ctl->arguments[0]);
}

static int drain(struct ctl *ctl, struct error *err)
{
    if (set_role(ctl, PD__STORE_ROLE__DRAINING, err) < 0)
        return -1;
    for (uint64_t shown_count = UINT64_MAX;;) {
        const Pd__StoreStatus *status;
        if (look_up_draining(ctl, &status, err) < 0)
            return -1;
        if (status->is_drained)
            return 0;
        if (status->replica_count != shown_count)
            fprintf(stderr, "store %" PRIu64 ": %" PRIu64 " replicas left (%.1f MiB), %" PRIu64 " of them leaders\n",
                    ctl->arguments[0], status->replica_count, (double)status->held_bytes / MIB, status->leader_count);
        shown_count = status->replica_count;
        if (fiber_sleep(ctl->io, POLL_MS, err) < 0)
            return -1;
    }
}

int ctl_drain(struct ctl *ctl, struct error *err)
{
    return drain(ctl, err) < 0 ? -1 : print_role(ctl, "drained");
}

int ctl_resume(struct ctl *ctl, struct error *err)
{
    return set_role(ctl, PD__STORE_ROLE__SERVING, err) < 0 ? -1 : print_role(ctl, "serving");
}

int ctl_remove(struct ctl *ctl, struct error *err)
{
    return drain(ctl, err) < 0 || set_role(ctl, PD__STORE_ROLE__REMOVED, err) < 0 ? -1 : print_role(ctl, "removed");
}

/* pd refuses a transfer that it cannot make, and says so once the store leads; so asking again also follows it. */
int ctl_transfer(struct ctl *ctl, struct error *err)
{
    Pd__TransferLeaderRequest request = PD__TRANSFER_LEADER_REQUEST__INIT;
    request.region_id = ctl->arguments[0];
    request.to_store_id = ctl->arguments[1];
    for (uint64_t deadline_ms = io_now_ms(ctl->io) + PATIENCE_MS; io_now_ms(ctl->io) < deadline_ms;) {
        const Pd__TransferLeaderResponse *response = ctl_ask(ctl, RPC_PD_TRANSFER_LEADER, &request, err);
        if (response != NULL && response->is_done) {
            printf(ctl->wants_json ? "{\"region\": %" PRIu64 ", \"leader\": %" PRIu64 "}\n"
                                   : "Region %" PRIu64 " is led by store %" PRIu64 ".\n",
                   request.region_id, request.to_store_id);
            return 0;
        }
        if (response == NULL || fiber_sleep(ctl->io, POLL_MS / 10, err) < 0)
            return -1;
    }
    return error_set(err, ERR_TIMEOUT, "store %" PRIu64 " has not taken over region %" PRIu64, request.to_store_id,
                     request.region_id);
}

int ctl_remove_member(struct ctl *ctl, struct error *err)
{
    Pd__Member leaver = PD__MEMBER__INIT;
    leaver.id = ctl->arguments[0];
    if (ctl_ask(ctl, RPC_PD_REMOVE_MEMBER, &leaver, err) == NULL)
        return -1;
    for (uint64_t deadline_ms = io_now_ms(ctl->io) + PATIENCE_MS; io_now_ms(ctl->io) < deadline_ms;) {
        /* Any member answers the second, so the first makes sure that it goes to the leader. */
        Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
        const Pd__MembersResponse *response = NULL;
        if (fiber_sleep(ctl->io, POLL_MS, err) < 0 || ctl_ask(ctl, RPC_PD_GET_STORES, NULL, err) == NULL ||
            (response = ctl_ask(ctl, RPC_PD_GET_MEMBERS, &request, err)) == NULL)
            return -1;
        bool is_listed = false;
        for (size_t i = 0; i < response->n_members; i++)
            is_listed |= response->members[i]->id == leaver.id;
        if (!is_listed) {
            printf(ctl->wants_json ? "{\"member\": %" PRIu64 ", \"role\": \"removed\"}\n"
                                   : "Member %" PRIu64 " is removed. Stop its process.\n",
                   leaver.id);
            return 0;
        }
    }
    return error_set(err, ERR_TIMEOUT, "member %" PRIu64 " will be removed once a majority of the others is up",
                     leaver.id);
}
