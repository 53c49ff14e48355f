#include "common/base/mem.h"
#include "common/rpc/message.h"
#include "sqlnode/session/host.h"

struct summary {
    struct summary_key key;
    struct list_link link;
    Session__Summary totals; /* it owns `database`, `user`, `shape` and `sample` */
};

static void add_figures(Session__Summary *totals, const Session__Summary *part)
{
    bool is_first = totals->count == 0;
    totals->first_seen_us = is_first ? part->first_seen_us : MIN(totals->first_seen_us, part->first_seen_us);
    totals->last_seen_us = MAX(totals->last_seen_us, part->last_seen_us);
    totals->min_us = is_first ? part->min_us : MIN(totals->min_us, part->min_us);
    totals->max_us = MAX(totals->max_us, part->max_us);
    totals->count += part->count;
    totals->errors += part->errors;
    totals->warnings += part->warnings;
    totals->retries += part->retries;
    totals->full_scans += part->full_scans;
    totals->total_us += part->total_us;
    totals->lock_us += part->lock_us;
    totals->commit_us += part->commit_us;
    totals->sent_rows += part->sent_rows;
    totals->affected_rows += part->affected_rows;
    totals->examined_rows += part->examined_rows;
}

static void evict_oldest(struct summaries *summaries)
{
    struct summary *summary = LIST_ITEM(list_pop(&summaries->by_age), struct summary, link);
    hashmap_remove(&summaries->by_key, HASH_KEY(summary->key));
    if (summaries->evicted.count == 0)
        session__summary__init(&summaries->evicted);
    add_figures(&summaries->evicted, &summary->totals);
    free(summary->totals.database);
    free(summary->totals.user);
    free(summary->totals.shape);
    free(summary->totals.sample);
    free(summary);
}

static struct summary *summary_new(struct summaries *summaries, struct summary_key key, const Session__Summary *run)
{
    if (summaries->by_age.len == SUMMARIES_MAX)
        evict_oldest(summaries);
    struct summary *summary = MEM_NEW(struct summary);
    Session__Summary *totals = &summary->totals;
    summary->key = key;
    session__summary__init(totals);
    totals->digest = key.digest;
    totals->kind = run->kind;
    totals->database = mem_strdup(run->database);
    totals->user = mem_strdup(run->user);
    totals->shape = mem_strdup(run->shape);
    totals->sample = mem_strdup(run->sample);
    hashmap_put(&summaries->by_key, HASH_KEY(summary->key), summary);
    return summary;
}

const Session__Summary *summaries_find(const struct summaries *summaries, struct summary_key key)
{
    const struct summary *summary = hashmap_get(&summaries->by_key, HASH_KEY(key));
    return summary != NULL ? &summary->totals : NULL;
}

void summaries_add(struct summaries *summaries, struct summary_key key, const Session__Summary *run)
{
    struct summary *summary = hashmap_get(&summaries->by_key, HASH_KEY(key));
    if (summary == NULL) {
        summary = summary_new(summaries, key, run);
    } else if (run->max_us > summary->totals.max_us) {
        free(summary->totals.sample);
        summary->totals.sample = mem_strdup(run->sample);
    }
    add_figures(&summary->totals, run);
    list_remove(&summary->link);
    list_append(&summaries->by_age, &summary->link);
}

void summaries_fini(struct summaries *summaries)
{
    while (summaries->by_age.len > 0)
        evict_oldest(summaries);
    hashmap_fini(&summaries->by_key);
}

/* ---- Merging those of all loops ---- */

struct merger {
    struct arena *arena;
    struct hashmap by_key;
    VEC(Session__Summary *) merged;
};

static void merge(struct merger *merger, struct summary_key key, const Session__Summary *part)
{
    Session__Summary *totals = hashmap_get(&merger->by_key, HASH_KEY(key));
    if (totals == NULL) {
        totals = message_copy(part, merger->arena);
        hashmap_put(&merger->by_key, arena_copy(merger->arena, HASH_KEY(key)), totals);
        VEC_PUSH(merger->arena, &merger->merged, totals);
        return;
    }
    if (part->max_us > totals->max_us)
        totals->sample = arena_string(merger->arena, slice_of_string(part->sample));
    add_figures(totals, part);
}

static int most_time_first(const void *a, const void *b)
{
    uint64_t a_us = (*(Session__Summary *const *)a)->total_us;
    uint64_t b_us = (*(Session__Summary *const *)b)->total_us;
    return (a_us < b_us) - (a_us > b_us);
}

void host_list_summaries(struct session_host *host, uint64_t account_id, struct arena *arena, Session__Answer *answer)
{
    struct merger merger = {arena};
    for (size_t i = 0; i < host->loop_count; i++) {
        struct session_loop *loop = host->loops[i];
        pthread_mutex_lock(&loop->mutex);
        LIST_FOR_EACH (summary, &loop->summaries.by_age, struct summary, link) {
            if (account_id == 0 || summary->key.account_id == account_id)
                merge(&merger, summary->key, &summary->totals);
        }
        if (account_id == 0 && loop->summaries.evicted.count > 0)
            merge(&merger, (struct summary_key){0}, &loop->summaries.evicted);
        pthread_mutex_unlock(&loop->mutex);
    }
    hashmap_fini(&merger.by_key);
    if (merger.merged.len > 0)
        qsort(merger.merged.items, merger.merged.len, sizeof(Session__Summary *), most_time_first);
    answer->summaries = merger.merged.items;
    answer->n_summaries = merger.merged.len;
}
