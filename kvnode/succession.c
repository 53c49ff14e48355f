#include "kvnode/succession.h"

#include <glib.h>
#include <inttypes.h>

#include "common/io/fiber.h"

#define CALL_TIMEOUT_MS 2000

/* ---- The folder ---- */

int succession_count_copies(const struct data_folder *folder, size_t *count, struct error *err)
{
    struct arena arena = {0};
    struct folder_names names;
    int result = folder_list(folder->io, folder->path, &arena, &names, err);
    *count = 0;
    for (size_t i = 0; result == 0 && i < names.len; i++)
        *count += g_str_has_prefix(names.items[i], DAMAGED_PREFIX);
    arena_fini(&arena);
    return result;
}

int succession_begin(struct data_folder *folder, struct error *err)
{
    folder->replaced_id = folder->node_id;
    folder->has_replaced_files = true;
    folder->node_id = 0;
    folder->has_log = false;
    return data_folder_save(folder, err);
}

int succession_set_aside(struct data_folder *folder, struct error *err)
{
    static const char *const parts[] = {"raft", "store", "PEERS"};
    if (!folder->has_replaced_files)
        return 0;
    struct io *io = folder->io;
    g_autofree char *aside = g_strdup_printf("%s/" DAMAGED_PREFIX "%" PRIu64, folder->path, folder->replaced_id);
    if (folder_create(io, aside, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        g_autofree char *from = g_build_filename(folder->path, parts[i], NULL);
        g_autofree char *to = g_build_filename(aside, parts[i], NULL);
        if (file_rename(io, from, to, err) < 0 && err->code != ERR_FILE_NOT_FOUND)
            return -1;
    }
    if (folder_sync(io, aside, err) < 0 || folder_sync(io, folder->path, err) < 0)
        return -1;
    io_log(io, LOG_WARNING, "the files of the damaged store %" PRIu64 " are kept in %s", folder->replaced_id, aside);
    folder->has_replaced_files = false;
    return data_folder_save(folder, err);
}

/* ---- The cluster ---- */

const Pd__StoreStatus *store_status_of(const Pd__StoresResponse *listed, uint64_t id)
{
    for (size_t i = 0; i < listed->n_stores; i++) {
        if (listed->stores[i]->store != NULL && listed->stores[i]->store->id == id)
            return listed->stores[i];
    }
    return NULL;
}

/* Returns whether the store is gone. pd refuses each role until it is safe, so a refusal only means "later". */
static bool step_towards_removal(struct io *io, struct pd_client *pd, uint64_t old_id, struct arena *arena)
{
    struct error err;
    uint64_t deadline_ms = io_now_ms(io) + CALL_TIMEOUT_MS;
    Pd__Empty empty = PD__EMPTY__INIT;
    const Pd__StoresResponse *listed = pd_call(pd, RPC_PD_GET_STORES, &empty, deadline_ms, arena, &err);
    const Pd__StoreStatus *old = listed != NULL ? store_status_of(listed, old_id) : NULL;
    if (old == NULL)
        return listed != NULL;
    Pd__SetStoreRoleRequest request = PD__SET_STORE_ROLE_REQUEST__INIT;
    request.store_id = old_id;
    request.role = old->is_drained ? PD__STORE_ROLE__REMOVED : PD__STORE_ROLE__DRAINING;
    if (request.role == old->role || pd_call(pd, RPC_PD_SET_STORE_ROLE, &request, deadline_ms, arena, &err) == NULL)
        return false;
    if (old->is_drained)
        io_log(io, LOG_INFO, "the replicas of the damaged store %" PRIu64 " have been rebuilt", old_id);
    return old->is_drained;
}

void succession_retire(struct io *io, struct pd_client *pd, uint64_t old_id)
{
    struct error err;
    for (bool is_gone = false; !is_gone && fiber_sleep(io, HEARTBEAT_MS, &err) == 0;) {
        struct arena arena = {0};
        is_gone = step_towards_removal(io, pd, old_id, &arena);
        arena_fini(&arena);
    }
}
