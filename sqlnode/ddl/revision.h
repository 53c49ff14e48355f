/* One step of a job: an edit of the catalog that commits together with the job's record. What the step obliges the job
 * to do follows from how its tables differ, so no statement can forget a fence or leak a range. */
#pragma once

#include "sqlnode/catalog/edit.h"
#include "sqlnode/context/context.h"
#include "sqlnode/table/keys.h"

struct revision {
    const struct services *services;
    struct edit edit;
    Catalog__Job *job;        /* set it before the commit */
    uint64_t scatter_wait_ms; /* how long to wait for new regions to be scattered */
};

/* As edit_begin(). The base version is then known to pd. */
MUST_CHECK int revision_begin(struct revision *revision, const struct services *services,
                              const _Atomic bool *interrupted, struct arena *arena, struct error *err);
/* Fences the changed tables at the version that is yet to be committed. From then until that version is published,
 * their writers must wait, so no two versions are ever in use together. Yields. */
MUST_CHECK int revision_fence_first(struct revision *revision, struct error *err);
/* Notes the job's fences and garbage, commits, and gives new partitions and indexes their regions. Yields.
 * The caller goes on with job_drive(). */
MUST_CHECK int revision_commit(struct revision *revision, struct error *err);
void revision_fini(struct revision *revision);

/* Yields. Every timestamp then carries this version or a later one. */
MUST_CHECK int publish_version(const struct services *services, uint64_t version, struct error *err);
