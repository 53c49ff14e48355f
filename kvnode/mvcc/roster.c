#include "kvnode/mvcc/roster.h"

#include "common/base/mem.h"
#include "kvnode/mvcc/records.h"

#define STATE_MASK 3
#define PRESUMED_DEAD BIT(2)
#define ERASED BIT(3)
/* Every stream has a durable primary, so asking there early does no harm. */
#define INHERITED_TTL_MS 0

struct region_stream *roster_add(struct mvcc *mvcc, const struct lock_claim *claim, uint64_t now_ms)
{
    struct region_stream *stream = mem_alloc(sizeof(*stream) + claim->primary.len);
    *stream = (struct region_stream){.start_ts = claim->start_ts, .expiry_ms = now_ms + claim->ttl_ms};
    if (claim->primary.len > 0)
        stream->primary = slice_of(memcpy(stream->bytes, claim->primary.data, claim->primary.len), claim->primary.len);
    hashmap_put(&mvcc->roster.streams, HASH_KEY(stream->start_ts), stream);
    list_append(&mvcc->roster.uncommitted, &stream->link);
    return stream;
}

static void count_if_untidy(struct roster *roster, const struct region_stream *stream, int count)
{
    if (stream->state == STREAM_ROLLED_BACK && !stream->is_erased)
        roster->untidy_count += count;
}

void roster_drop(struct mvcc *mvcc, struct region_stream *stream)
{
    ASSERT(stream->waiters.len == 0);
    count_if_untidy(&mvcc->roster, stream, -1);
    hashmap_remove(&mvcc->roster.streams, HASH_KEY(stream->start_ts));
    list_remove(&stream->link);
    free(stream);
}

static void advance(struct roster *roster, struct region_stream *stream, enum stream_state state, uint64_t commit_ts)
{
    if (stream_is_decided(stream) || state <= stream->state)
        return;
    stream->state = state;
    count_if_untidy(roster, stream, 1);
    if (state == STREAM_COMMITTED) {
        stream->commit_ts = commit_ts;
        roster->newest_commit_ts = MAX(roster->newest_commit_ts, commit_ts);
        list_remove(&stream->link);
        list_append(&roster->committed, &stream->link);
    }
    if (stream_is_decided(stream))
        waiters_wake_all(&stream->waiters);
}

void roster_note_change(struct step *step)
{
    step->mvcc->is_roster_changed = step->has_written = true;
    step->rests_on = step->mvcc->roster.batch = step->mvcc->batch;
}

void mvcc_advance_stream(struct step *step, const struct stream_advance *asked)
{
    struct mvcc *mvcc = step->mvcc;
    struct region_stream *stream = roster_find(mvcc, asked->start_ts);
    step_rest_on(step, mvcc->roster.batch);
    if (stream == NULL || stream_is_decided(stream) || asked->state <= stream->state)
        return;
    advance(&mvcc->roster, stream, asked->state, asked->commit_ts);
    stream->is_presumed_dead = asked->state == STREAM_ROLLED_BACK && asked->is_presumed_dead;
    stream->expiry_ms = step->now_ms + asked->ttl_ms;
    stream->batch = mvcc->batch;
    if (asked->state == STREAM_COMMITTED)
        records_note_garbage(mvcc, asked->commit_ts);
    roster_note_change(step);
}

/* ---- Other steps ---- */

bool roster_blocks(struct step *step, enum stream_state state, uint64_t below_ts, struct slice key)
{
    LIST_FOR_EACH (stream, &step->mvcc->roster.uncommitted, struct region_stream, link) {
        if (!stream_is_decided(stream) && stream->state >= state && stream->start_ts < below_ts) {
            step_blocked_by_stream(step, stream, key);
            return true;
        }
    }
    return false;
}

bool roster_disowns(struct step *step, uint64_t start_ts)
{
    const struct region_stream *stream = start_ts == 0 ? NULL : roster_find(step->mvcc, start_ts);
    if (LIKELY(stream == NULL) || stream->state != STREAM_ROLLED_BACK)
        return false;
    step_refuse(step, VERDICT_ROLLED_BACK, SLICE_NONE);
    return true;
}

void roster_plan_scan(struct step *step, struct scan_spec *spec)
{
    const struct roster *roster = &step->mvcc->roster;
    VEC(uint64_t) hidden = {0};
    LIST_FOR_EACH (stream, &roster->uncommitted, struct region_stream, link)
        VEC_PUSH(step->arena, &hidden, stream->start_ts);
    if (roster->newest_commit_ts > spec->read_ts) {
        LIST_FOR_EACH (stream, &roster->committed, struct region_stream, link) {
            if (stream->start_ts < spec->read_ts && stream->commit_ts > spec->read_ts)
                VEC_PUSH(step->arena, &hidden, stream->start_ts);
        }
    }
    if (hidden.len > 1)
        qsort(hidden.items, hidden.len, sizeof(*hidden.items), compare_numbers);
    spec->hidden_ts = hidden.items;
    spec->hidden_count = hidden.len;
}

/* ---- Garbage ---- */

#define FOR_EACH_STREAM(stream, roster) \
    for (int list_index = 0; list_index < 2; list_index++) \
        LIST_FOR_EACH (stream, list_index == 0 ? &(roster)->uncommitted : &(roster)->committed, struct region_stream, \
                       link)

/* The safe point at which the entry may go, or at which its transaction is overdue. */
static uint64_t due_ts(const struct region_stream *stream)
{
    return stream->state == STREAM_COMMITTED ? stream->commit_ts : stream->start_ts + 1;
}

uint64_t roster_begin_sweep(struct mvcc *mvcc)
{
    uint64_t limit_ts = UINT64_MAX;
    FOR_EACH_STREAM(stream, &mvcc->roster)
    {
        if ((stream->state == STREAM_COMMITTED || stream->is_erased) && due_ts(stream) <= mvcc->sweep_ts) {
            roster_drop(mvcc, stream);
            mvcc->is_roster_changed = true;
        } else if (!stream->is_erased) {
            limit_ts = MIN(limit_ts, stream->start_ts);
        }
    }
    return limit_ts;
}

void roster_end_sweep(struct mvcc *mvcc)
{
    FOR_EACH_STREAM(stream, &mvcc->roster)
    {
        records_note_garbage(mvcc, MAX(due_ts(stream), mvcc->sweep_ts + 1));
    }
}

/* ---- Storing. Each entry is packed as: flags, varint start_ts, then a commit's varint duration, or a sized primary
 * if it is undecided. ---- */

void mvcc_export_roster(const struct mvcc *mvcc, struct buf *out)
{
    FOR_EACH_STREAM(stream, &mvcc->roster)
    {
        buf_put_byte(out,
                     stream->state | (stream->is_presumed_dead ? PRESUMED_DEAD : 0) | (stream->is_erased ? ERASED : 0));
        buf_put_varint(out, stream->start_ts);
        if (stream->state == STREAM_COMMITTED)
            buf_put_varint(out, stream->commit_ts - stream->start_ts);
        else if (!stream_is_decided(stream))
            buf_put_sized(out, stream->primary);
    }
}

int mvcc_import_roster(struct mvcc *mvcc, struct slice packed, uint64_t now_ms, struct error *err)
{
    struct reader reader = reader_of(packed);
    while (reader.rest.len > 0) {
        uint8_t flags = read_byte(&reader);
        enum stream_state state = flags & STATE_MASK;
        struct lock_claim claim = {read_varint(&reader), .ttl_ms = INHERITED_TTL_MS};
        uint64_t commit_ts = state == STREAM_COMMITTED ? claim.start_ts + read_varint(&reader) : 0;
        if (state <= STREAM_SEALED)
            claim.primary = read_sized(&reader);
        if (reader.failed)
            return error_set(err, ERR_CORRUPT, "A region's list of streamed transactions is malformed");
        /* After a merge it may come twice, and then is erased only if both parts were. */
        struct region_stream *stream = roster_find(mvcc, claim.start_ts);
        if (stream == NULL) {
            stream = roster_add(mvcc, &claim, now_ms);
            stream->is_erased = flags & ERASED;
        } else if (stream->is_erased && !(flags & ERASED)) {
            stream->is_erased = false;
            count_if_untidy(&mvcc->roster, stream, 1);
        }
        stream->is_presumed_dead |= (flags & PRESUMED_DEAD) != 0;
        advance(&mvcc->roster, stream, state, commit_ts);
    }
    return 0;
}

void roster_wake_all(struct mvcc *mvcc)
{
    LIST_FOR_EACH (stream, &mvcc->roster.uncommitted, struct region_stream, link)
        waiters_wake_all(&stream->waiters);
}

void roster_close(struct mvcc *mvcc)
{
    FOR_EACH_STREAM(stream, &mvcc->roster)
    {
        roster_drop(mvcc, stream);
    }
    hashmap_fini(&mvcc->roster.streams);
    buf_fini(&mvcc->roster.tidied_to);
}
