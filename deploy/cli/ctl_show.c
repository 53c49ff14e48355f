/* The commands of `shoal ctl` that list things. */
#include <glib.h>

#include "common/codec/key.h"
#include "common/rpc/message.h"
#include "deploy/cli/ctl.h"
#include "deploy/cli/listing.h"

static void add_enum(struct listing *listing, const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    g_autofree char *name = g_ascii_strdown(value != NULL ? value->name : "unknown", -1);
    listing_add_text(listing, name);
}

int ctl_stores(struct ctl *ctl, struct error *err)
{
    static const char *const columns[] = {"id",      "address",  "host",  "zone",     "state",     "role",
                                          "leaders", "replicas", "bytes", "capacity", "available", "load"};
    const Pd__StoresResponse *response = ctl_ask(ctl, RPC_PD_GET_STORES, NULL, err);
    if (response == NULL)
        return -1;
    struct listing listing = {&ctl->arena, columns, ARRAY_LEN(columns)};
    for (size_t i = 0; i < response->n_stores; i++) {
        const Pd__StoreStatus *status = response->stores[i];
        if (status->store == NULL)
            continue;
        listing_add_number(&listing, status->store->id);
        listing_add_text(&listing, status->store->address);
        listing_add_text(&listing, status->store->host);
        listing_add_text(&listing, status->store->zone);
        listing_add_text(&listing, status->is_up ? "up" : status->is_lost ? "lost" : "down");
        if (status->is_drained)
            listing_add_text(&listing, "drained");
        else
            add_enum(&listing, &pd__store_role__descriptor, (int)status->role);
        listing_add_number(&listing, status->leader_count);
        listing_add_number(&listing, status->replica_count);
        listing_add_bytes(&listing, status->held_bytes);
        listing_add_bytes(&listing, status->capacity_bytes);
        listing_add_bytes(&listing, status->available_bytes);
        listing_add_number(&listing, status->load);
    }
    listing_print(&listing, ctl->wants_json, stdout);
    return 0;
}

static void add_key(struct listing *listing, ProtobufCBinaryData key)
{
    struct buf text = {0};
    key_format(slice_of_bytes(key), HANDLE_SIGNED, &text);
    listing_add_text(listing, buf_string(&text));
    buf_fini(&text);
}

static void add_stores(struct listing *listing, const Meta__Region *region, bool are_voters)
{
    VEC(uint64_t) ids = {0};
    for (size_t i = 0; i < region->n_replicas; i++) {
        if ((bool)region->replicas[i]->is_voter == are_voters)
            VEC_PUSH(listing->arena, &ids, region->replicas[i]->store_id);
    }
    listing_add_numbers(listing, ids.items, ids.len);
}

static void add_region(void *listing, const Pd__RegionReport *report)
{
    const Meta__Region *region = report->region;
    listing_add_number(listing, region->id);
    add_key(listing, region->start_key);
    add_key(listing, region->end_key);
    listing_add_number(listing, region->leader_store_id);
    add_stores(listing, region, true);
    add_stores(listing, region, false);
    listing_add_numbers(listing, report->lagging_store_ids, report->n_lagging_store_ids);
    listing_add_bytes(listing, report->stats->approximate_bytes);
    listing_add_number(listing, report->stats->approximate_keys);
    listing_add_number(listing, report->stats->read_keys);
    listing_add_number(listing, report->stats->written_keys);
}

int ctl_regions(struct ctl *ctl, struct error *err)
{
    static const char *const columns[] = {"id",      "start", "end",  "leader",      "voters",      "standbys",
                                          "lagging", "bytes", "keys", "reads_per_s", "writes_per_s"};
    struct listing listing = {&ctl->arena, columns, ARRAY_LEN(columns)};
    if (ctl_visit_regions(ctl, add_region, &listing, err) < 0)
        return -1;
    listing_print(&listing, ctl->wants_json, stdout);
    return 0;
}

int ctl_moves(struct ctl *ctl, struct error *err)
{
    static const char *const columns[] = {"region", "purpose", "from", "to", "step", "step_store", "age_ms"};
    const Pd__MovesResponse *response = ctl_ask(ctl, RPC_PD_GET_MOVES, NULL, err);
    if (response == NULL)
        return -1;
    struct listing listing = {&ctl->arena, columns, ARRAY_LEN(columns)};
    for (size_t i = 0; i < response->n_moves; i++) {
        const Pd__Move *move = response->moves[i];
        listing_add_number(&listing, move->region_id);
        add_enum(&listing, &pd__move__purpose__descriptor, (int)move->purpose);
        listing_add_numbers(&listing, move->from_store_ids, move->n_from_store_ids);
        listing_add_numbers(&listing, move->to_store_ids, move->n_to_store_ids);
        if (move->step == PD__ORDER__KIND__NONE)
            listing_add_text(&listing, "wait");
        else
            add_enum(&listing, &pd__order__kind__descriptor, (int)move->step);
        listing_add_number(&listing, move->step_store_id);
        listing_add_number(&listing, move->age_ms);
    }
    listing_print(&listing, ctl->wants_json, stdout);
    return 0;
}

int ctl_members(struct ctl *ctl, struct error *err)
{
    static const char *const columns[] = {"id", "address", "role", "state"};
    Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
    const Pd__MembersResponse *response = ctl_ask(ctl, RPC_PD_GET_MEMBERS, &request, err);
    if (response == NULL)
        return -1;
    struct listing listing = {&ctl->arena, columns, ARRAY_LEN(columns)};
    for (size_t i = 0; i < response->n_members; i++) {
        const Pd__Member *member = response->members[i];
        listing_add_number(&listing, member->id);
        listing_add_text(&listing, member->address);
        listing_add_text(&listing, member->is_leader ? "leader" : member->is_voter ? "voter" : "joining");
        listing_add_text(&listing, member->is_caught_up ? "up" : "behind");
    }
    listing_print(&listing, ctl->wants_json, stdout);
    return 0;
}
