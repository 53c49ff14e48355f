#include "sqlnode/hotspot/diagnosis.h"

#include <stdlib.h>

#include "common/codec/key.h"
#include "common/types/temporal.h"
#include "sqlnode/hotspot/pattern.h"
#include "sqlnode/table/ids.h"
#include "sqlnode/table/keys.h"

/* A load counts once it has lasted this long, and until it has paused for this long. */
#define LASTING_MS_MIN 4000
#define PAUSE_MS_MAX 3000
#define JUDGED_SAMPLES_MIN 24
#define HOT_KEY_SAMPLES_MIN 12
/* A region that takes at least one part in so many of the hottest one's writes shares the load. */
#define PEER_PARTS 3
#define DOMINANT_RUN_SHARE 0.6
#define FEW_ROWS_MAX 3
/* An update removes one entry of an index and adds another, and samples are not exact. */
#define ENTRIES_PER_HOT_WRITE 3
#define CLOCK_DISTANCE_US_MAX (INT64_C(40) * 3600 * 1000 * 1000)

/* The rows of a table, or one of its indexes, in all partitions and shards. */
struct subject {
    const struct table *table;
    const struct index *index;
    struct write_samples samples;
};

/* A subject's writes to one region, or to several that took them over from each other. */
struct stretch {
    struct write_sample *samples;
    size_t count;
    uint64_t weight;
    struct age_span span;
    const struct write_sample *newest;
    bool has_moved;
};

struct stretches VEC_OF(struct stretch);

struct tenant {
    uint64_t table_id;
    uint64_t region_id;
};

struct tenancy {
    struct tenant tenant;
    struct write_samples samples; /* of the table's rows and indexes together */
};

struct diagnosis {
    const struct evidence *evidence;
    struct arena *arena;
    VEC(struct subject *) subjects;
    struct hashmap tenancies;
    struct findings findings;
};

/* ---- Sorting the samples ---- */

static const struct index *index_written(const struct table *table, struct key_info key)
{
    if (key.kind == KEY_ROW)
        return table->handle;
    const struct index *index = key.kind == KEY_INDEX ? table_find_index_by_id(table, (uint32_t)key.index_id) : NULL;
    return index != NULL && !index->is_clustered ? index : NULL;
}

static void add_to_tenancy(struct diagnosis *diagnosis, const struct table *table, const struct write_sample *sample)
{
    struct tenant tenant = {table->id, sample->region_id};
    struct tenancy *tenancy = hashmap_get(&diagnosis->tenancies, HASH_KEY(tenant));
    if (tenancy == NULL) {
        tenancy = ARENA_NEW(diagnosis->arena, struct tenancy);
        tenancy->tenant = tenant;
        hashmap_put(&diagnosis->tenancies, HASH_KEY(tenancy->tenant), tenancy);
    }
    VEC_PUSH(diagnosis->arena, &tenancy->samples, *sample);
}

/* Writes under an earlier definition say nothing of this one, and those of a schema change nothing of the user's. */
static void gather_subjects(struct diagnosis *diagnosis)
{
    const struct write_samples *samples = &diagnosis->evidence->samples;
    struct hashmap by_index = {0};
    for (size_t i = 0; i < samples->len; i++) {
        const struct write_sample *sample = &samples->items[i];
        struct key_info key = key_parse(sample->key);
        const struct table *table = hashmap_get(diagnosis->evidence->tables, HASH_KEY(key.table_id));
        const struct index *index = table != NULL ? index_written(table, key) : NULL;
        if (index == NULL || table->job_id != 0 || sample->schema_version < table->schema_version)
            continue;
        struct subject *subject = hashmap_get(&by_index, slice_of((const void *)&index, sizeof(void *)));
        if (subject == NULL) {
            subject = ARENA_NEW(diagnosis->arena, struct subject);
            *subject = (struct subject){table, index};
            hashmap_put(&by_index, slice_of((const void *)&subject->index, sizeof(void *)), subject);
            VEC_PUSH(diagnosis->arena, &diagnosis->subjects, subject);
        }
        VEC_PUSH(diagnosis->arena, &subject->samples, *sample);
        add_to_tenancy(diagnosis, table, sample);
    }
    hashmap_fini(&by_index);
}

/* A second, and 0 for a load that is too young or has stopped. */
static uint64_t lasting_rate(const struct write_sample *samples, size_t count)
{
    struct age_span span = age_span_of(samples, count);
    if (span.newest_ms > PAUSE_MS_MAX || span.oldest_ms < span.newest_ms + LASTING_MS_MIN)
        return 0;
    /* The first statement's writes are the work of the time before it. */
    uint64_t weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += samples[i].age_ms < span.oldest_ms ? samples[i].weight : 0;
    return weight * 1000 / (span.oldest_ms - span.newest_ms);
}

/* ---- Reading keys ---- */

/* Names the partition and the shard. */
struct run {
    int64_t partition_id;
    uint64_t shard;
};

static struct run run_of(const struct subject *subject, struct slice key)
{
    const struct table *table = subject->table;
    struct key_info info = key_parse(key);
    struct reader rest = reader_of(info.rest);
    if (!subject->index->is_clustered)
        return (struct run){info.table_id, subject->index->shard_bits > 0 ? read_be(&rest, SHARD_BYTES) : 0};
    if (!table->has_row_id && table->auto_id.kind != AUTO_ID_RANDOM)
        return (struct run){info.table_id};
    struct id_source ids = table->has_row_id ? row_id_source(table) : auto_id_source(table);
    if (!table_has_integer_handle(table))
        read_byte(&rest); /* the datum's flag */
    uint64_t id = read_be(&rest, KEY_INTEGER_HANDLE_BYTES);
    return (struct run){info.table_id, ids.shard_bits > 0 ? id >> (ids.value_bits - ids.shard_bits) : 0};
}

/* At the first part of a secondary index's key. */
static struct reader parts_reader(const struct subject *subject, struct slice key)
{
    struct reader reader = reader_of(key_parse(key).rest);
    read_bytes(&reader, subject->index->shard_bits > 0 ? SHARD_BYTES : 0);
    return reader;
}

static struct slice without_handle(const struct subject *subject, struct slice key)
{
    if (subject->index->is_clustered)
        return key;
    struct reader reader = parts_reader(subject, key);
    for (size_t i = 0; i < subject->index->part_count; i++)
        key_skip_datum(&reader);
    return reader.failed ? key : slice_of(key.data, key.len - reader.rest.len);
}

/* Today's date or this minute rises too, though more slowly than a sample shows. The time zone is unknown. */
static bool follows_clock(const struct diagnosis *diagnosis, const struct subject *subject, struct slice key)
{
    struct reader reader = parts_reader(subject, key);
    for (size_t i = 0; i < subject->index->part_count; i++) {
        const struct type *type = &subject->table->columns[subject->index->parts[i].column].type;
        if (type->id != TYPE_DATE && type->id != TYPE_DATETIME && type->id != TYPE_TIMESTAMP) {
            key_skip_datum(&reader);
            continue;
        }
        struct value value = key_read_datum(&reader, (struct key_part){type}, diagnosis->arena);
        if (!reader.failed && !value_is_null(value) && value_datetime(value).month != 0 &&
            llabs(datetime_to_epoch_micros(value) - (int64_t)diagnosis->evidence->wall_us) < CLOCK_DISTANCE_US_MAX)
            return true;
    }
    return false;
}

/* ---- Judging ---- */

/* Findings that differ only in their rate are one. */
static void add_finding(struct diagnosis *diagnosis, struct finding finding)
{
    for (size_t i = diagnosis->findings.len; i > 0 && diagnosis->findings.items[i - 1].index == finding.index; i--) {
        struct finding *known = &diagnosis->findings.items[i - 1];
        if (known->cause == finding.cause && known->store_id == finding.store_id) {
            known->writes_per_s += finding.writes_per_s;
            return;
        }
    }
    VEC_PUSH(diagnosis->arena, &diagnosis->findings, finding);
}

/* A row is hot however well the rest of its table is spread, and at half the rate, since its writes take turns. What is
 * left is judged without it. */
static void extract_hot_rows(struct diagnosis *diagnosis, struct subject *subject)
{
    struct write_sample *samples = subject->samples.items;
    size_t kept_count = 0;
    for (size_t first = 0, end; first < subject->samples.len; first = end) {
        for (end = first + 1; end < subject->samples.len && slice_equal(samples[end].key, samples[first].key);)
            end++;
        uint64_t rate = end - first >= HOT_KEY_SAMPLES_MIN ? lasting_rate(samples + first, end - first) : 0;
        if (2 * rate >= diagnosis->evidence->hot_writes_per_s) {
            add_finding(diagnosis,
                        (struct finding){subject->table, subject->index, CAUSE_HOT_ROW, samples[first].store_id, rate});
        } else {
            memmove(samples + kept_count, samples + first, (end - first) * sizeof(*samples));
            kept_count += end - first;
        }
    }
    subject->samples.len = kept_count;
}

static struct stretch stretch_of(struct write_sample *samples, size_t count)
{
    struct stretch stretch = {samples, count, .span = age_span_of(samples, count), .newest = samples};
    for (size_t i = 0; i < count; i++) {
        stretch.weight += samples[i].weight;
        if (samples[i].age_ms == stretch.span.newest_ms)
            stretch.newest = &samples[i];
    }
    return stretch;
}

/* A rising key passes through regions, and loads only one at a time. Shards take turns by chance. */
static bool has_taken_over(const struct subject *subject, const struct stretch *low, const struct stretch *high)
{
    return age_spans_hand_over(low->span, high->span) &&
           run_of(subject, low->newest->key).shard == run_of(subject, high->newest->key).shard;
}

static struct stretches find_stretches(const struct diagnosis *diagnosis, const struct subject *subject)
{
    struct write_sample *samples = subject->samples.items;
    struct stretches stretches = {0};
    for (size_t first = 0, end; first < subject->samples.len; first = end) {
        for (end = first + 1; end < subject->samples.len && samples[end].region_id == samples[first].region_id;)
            end++;
        struct stretch next = stretch_of(samples + first, end - first);
        while (stretches.len > 0 && has_taken_over(subject, &stretches.items[stretches.len - 1], &next)) {
            const struct stretch *low = &stretches.items[--stretches.len];
            next = (struct stretch){
                low->samples,
                low->count + next.count,
                low->weight + next.weight,
                {MAX(low->span.oldest_ms, next.span.oldest_ms), MIN(low->span.newest_ms, next.span.newest_ms)},
                low->span.newest_ms < next.span.newest_ms ? low->newest : next.newest,
                .has_moved = true,
            };
        }
        VEC_PUSH(diagnosis->arena, &stretches, next);
    }
    return stretches;
}

/* Where those regions are led is pd's concern, which evens out leaders by load. */
static bool is_spread(const struct diagnosis *diagnosis, struct stretches stretches, const struct stretch *stretch)
{
    size_t peer_count = 0;
    for (size_t i = 0; i < stretches.len; i++)
        peer_count += stretches.items[i].weight * PEER_PARTS >= stretch->weight;
    return peer_count >= MAX(2, (diagnosis->evidence->store_count + 1) / 2);
}

/* Rows and indexes may be too much for their region only together. */
static bool is_hot(const struct diagnosis *diagnosis, const struct subject *subject, const struct stretch *stretch,
                   uint64_t rate)
{
    uint64_t hot = diagnosis->evidence->hot_writes_per_s;
    if (rate >= hot || 3 * rate < hot)
        return rate >= hot;
    struct tenant tenant = {subject->table->id, stretch->newest->region_id};
    const struct tenancy *tenancy = hashmap_get(&diagnosis->tenancies, HASH_KEY(tenant));
    return lasting_rate(tenancy->samples.items, tenancy->samples.len) >= 2 * hot;
}

static bool has_dominant_run(const struct subject *subject, const struct stretch *stretch)
{
    struct run run = {0};
    uint64_t weight = 0;
    for (size_t i = 0; i < stretch->count; i++) {
        struct run next = run_of(subject, stretch->samples[i].key);
        weight = (memcmp(&next, &run, sizeof(run)) == 0 ? weight : 0) + stretch->samples[i].weight;
        run = next;
        if ((double)weight > DOMINANT_RUN_SHARE * (double)stretch->weight)
            return true;
    }
    return false;
}

/* An update deletes an index entry wherever its old value was, so deletes count only where there is little else.
 * `*names_rows` tells whether most of the values are whole keys, each of one row. */
static struct write_samples telling_values(const struct diagnosis *diagnosis, const struct subject *subject,
                                           const struct stretch *stretch, bool *names_rows)
{
    size_t put_count = 0, whole_count = 0;
    for (size_t i = 0; i < stretch->count; i++)
        put_count += !stretch->samples[i].is_delete;
    struct write_samples values = {0};
    for (size_t i = 0; i < stretch->count; i++) {
        struct write_sample value = stretch->samples[i];
        if (value.is_delete != (3 * put_count < stretch->count))
            continue;
        value.key = without_handle(subject, value.key);
        whole_count += value.key.len == stretch->samples[i].key.len;
        VEC_PUSH(diagnosis->arena, &values, value);
    }
    if (values.len > 1)
        qsort(values.items, values.len, sizeof(*values.items), write_sample_compare);
    *names_rows = 2 * whole_count > values.len;
    return values;
}

static enum hotspot_cause cause_of(const struct diagnosis *diagnosis, const struct subject *subject,
                                   const struct stretch *stretch, size_t *front_count)
{
    if (!stretch->has_moved && !has_dominant_run(subject, stretch))
        return CAUSE_UNSPLIT_TABLE;
    bool names_rows;
    struct write_samples values = telling_values(diagnosis, subject, stretch, &names_rows);
    struct write_pattern pattern = pattern_of(values.items, values.len, diagnosis->arena);
    *front_count = pattern.front_count;
    if (pattern.rising_share + pattern.stepping_share + pattern.repeated_share < 0.5)
        return CAUSE_UNSPLIT_TABLE;
    if (names_rows && pattern.rising_share < pattern.stepping_share + pattern.repeated_share)
        return pattern.repeated_count <= FEW_ROWS_MAX ? CAUSE_HOT_ROW : CAUSE_UNSPLIT_TABLE;
    if (subject->index->is_clustered)
        return subject->table->has_row_id ? CAUSE_RISING_ROWID : CAUSE_RISING_PRIMARY_KEY;
    if (pattern.rising_share + pattern.stepping_share >= pattern.repeated_share ||
        follows_clock(diagnosis, subject, pattern.most_repeated))
        return CAUSE_RISING_INDEX;
    return CAUSE_REPEATED_INDEX_VALUE;
}

static void judge(struct diagnosis *diagnosis, struct subject *subject)
{
    qsort(subject->samples.items, subject->samples.len, sizeof(*subject->samples.items), write_sample_compare);
    extract_hot_rows(diagnosis, subject);
    struct stretches stretches = find_stretches(diagnosis, subject);
    for (size_t i = 0; i < stretches.len; i++) {
        const struct stretch *stretch = &stretches.items[i];
        struct finding finding = {subject->table, subject->index, .store_id = stretch->newest->store_id,
                                  .writes_per_s = lasting_rate(stretch->samples, stretch->count)};
        if (stretch->count < JUDGED_SAMPLES_MIN || !is_hot(diagnosis, subject, stretch, finding.writes_per_s) ||
            is_spread(diagnosis, stretches, stretch))
            continue;
        finding.cause = cause_of(diagnosis, subject, stretch, &finding.front_count);
        add_finding(diagnosis, finding);
    }
}

/* The index of a counter rises with it, and no layout of the index helps that row. */
static bool follows_hot_row(struct findings findings, const struct finding *finding)
{
    for (size_t i = 0; !finding->index->is_clustered && i < findings.len; i++) {
        const struct finding *row = &findings.items[i];
        if (row->cause == CAUSE_HOT_ROW && row->index == finding->table->handle &&
            finding->writes_per_s <= ENTRIES_PER_HOT_WRITE * row->writes_per_s)
            return true;
    }
    return false;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return (a->writes_per_s < b->writes_per_s) - (a->writes_per_s > b->writes_per_s);
}

struct findings diagnose(const struct evidence *evidence, struct arena *arena)
{
    struct diagnosis diagnosis = {evidence, arena};
    gather_subjects(&diagnosis);
    for (size_t i = 0; i < diagnosis.subjects.len; i++)
        judge(&diagnosis, diagnosis.subjects.items[i]);
    hashmap_fini(&diagnosis.tenancies);

    struct findings findings = {0};
    for (size_t i = 0; i < diagnosis.findings.len; i++) {
        if (!follows_hot_row(diagnosis.findings, &diagnosis.findings.items[i]))
            VEC_PUSH(arena, &findings, diagnosis.findings.items[i]);
    }
    if (findings.len > 1)
        qsort(findings.items, findings.len, sizeof(*findings.items), compare_findings);
    return findings;
}
