/* `shoal ctl check`: compares the replicas of every region. */
#include <inttypes.h>

#include "common/node/compare.h"
#include "deploy/cli/ctl.h"
#include "deploy/cli/listing.h"

struct check {
    struct listing listing;
    size_t region_count;
    size_t unequal_count;
};

static void list_replicas(void *owner, const struct comparison *comparison)
{
    static const char *const verdicts[] = {
        [REPLICAS_EQUAL] = "equal", [REPLICAS_UNANSWERED] = "unanswered", [REPLICAS_DAMAGED] = "damaged"};
    struct check *check = owner;
    struct listing *listing = &check->listing;
    check->region_count++;
    check->unequal_count += comparison->verdict != REPLICAS_EQUAL;
    for (size_t i = 0; i < comparison->answer_count; i++) {
        const struct replica_answer *answer = &comparison->answers[i];
        bool has_failed = answer->error.code != ERR_NONE;
        listing_add_number(listing, comparison->region_id);
        listing_add_text(listing, verdicts[comparison->verdict]);
        listing_add_number(listing, answer->store_id);
        listing_add_number(listing, answer->record_count);
        listing_add_text(listing, has_failed ? "" : arena_printf(listing->arena, "%016" PRIx64, answer->hash));
        listing_add_text(listing, has_failed ? answer->error.message : "");
    }
}

int ctl_check(struct ctl *ctl, struct error *err)
{
    static const char *const columns[] = {"region", "verdict", "store", "records", "checksum", "error"};
    struct check check = {{&ctl->arena, columns, ARRAY_LEN(columns)}};
    int result = compare_replicas(ctl->io, ctl->rpc, ctl->pd, list_replicas, &check, err);
    listing_print(&check.listing, ctl->wants_json, stdout);
    if (result == 0 && check.unequal_count > 0)
        return error_set(err, ERR_CORRUPT, "%zu of %zu regions are damaged, or have a replica that does not answer",
                         check.unequal_count, check.region_count);
    return result;
}
