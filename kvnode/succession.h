/* A new store takes the place of a damaged one, in the same data folder. It has a new id, so none of the old store's
 * votes is ever cast again. Every step goes on after a crash. */
#pragma once

#include "common/node/data_folder.h"
#include "common/node/pd_client.h"
#include "proto/pd.pb-c.h"

/* With the old store's id, it names the folder that keeps that store's files. Nothing deletes one. */
#define DAMAGED_PREFIX "damaged-"

/* These three block. */
MUST_CHECK int succession_count_copies(const struct data_folder *folder, size_t *count, struct error *err);
/* Gives up the folder's store id, durably. */
MUST_CHECK int succession_begin(struct data_folder *folder, struct error *err);
/* Moves the old store's files away, if that is still to do. Call it before opening any. */
MUST_CHECK int succession_set_aside(struct data_folder *folder, struct error *err);

/* Has pd drain the old store and remove it. Yields until that is done, or the node stops. */
void succession_retire(struct io *io, struct pd_client *pd, uint64_t old_id);

/* NULL if it is not listed. */
const Pd__StoreStatus *store_status_of(const Pd__StoresResponse *listed, uint64_t id);
