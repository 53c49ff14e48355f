#include "kvnode/engine/scanner.h"

#include <stdlib.h>

#include "common/codec/key.h"
#include "common/codec/staged.h"

#define TOMBSTONES_PER_MARK 32

void scanner_init(struct scanner *scanner, struct store *store, const struct scan_spec *spec)
{
    *scanner = (struct scanner){.spec = *spec, .engine.store = store, .view = store_view_new(store)};
    scanner->newest = store_cursor_new(store, scanner->view, !spec->is_bulk);
    store_cursor_check_late(scanner->newest);
}

void scanner_fini(struct scanner *scanner)
{
    if (scanner->history != NULL)
        store_cursor_free(scanner->history);
    store_cursor_free(scanner->newest);
    store_view_free(scanner->view);
    engine_fini(&scanner->engine);
    buf_fini(&scanner->run.start);
    buf_fini(&scanner->run.earlier.end);
    buf_fini(&scanner->run.later.end);
    buf_fini(&scanner->skip_end);
}

static struct key_range current_range(const struct scanner *scanner)
{
    const struct scan_spec *spec = &scanner->spec;
    return spec->ranges[spec->reverse ? spec->range_count - 1 - scanner->ranges_done : scanner->ranges_done];
}

/* Whether the record that ended the last range is the first that a seek for this one would find. */
static bool is_already_at(const struct scanner *scanner, struct key_range range)
{
    struct slice key = slice_after(store_cursor_key(scanner->newest), 1);
    return scanner->spec.reverse ? key_before_end(key, range.end) : slice_compare(key, range.start) >= 0;
}

static bool move(struct scanner *scanner, struct key_range range)
{
    static const uint8_t next_space = SPACE_NEWEST + 1;
    struct store_cursor *cursor = scanner->newest;
    struct buf *key = &scanner->engine.key;
    if (UNLIKELY(scanner->skip_to.data != NULL)) {
        struct slice target = key_before_end(scanner->skip_to, range.end) ? scanner->skip_to : range.end;
        scanner->skip_to = SLICE_NONE;
        return store_cursor_seek(cursor, layout_key(SPACE_NEWEST, target, key));
    }
    if (LIKELY(scanner->is_in_range))
        return scanner->spec.reverse ? store_cursor_prev(cursor) : store_cursor_next(cursor);
    if (scanner->is_on_record && is_already_at(scanner, range))
        return true;
    if (!scanner->spec.reverse)
        return store_cursor_seek(cursor, layout_key(SPACE_NEWEST, range.start, key));
    return store_cursor_seek_before(cursor, range.end.len > 0 ? layout_key(SPACE_NEWEST, range.end, key)
                                                              : slice_of(&next_space, 1));
}

/* Moves to the next record of the current range, and returns whether there is one. */
static bool advance(struct scanner *scanner, struct slice *key)
{
    struct key_range range = current_range(scanner);
    struct slice store_key = move(scanner, range) ? store_cursor_key(scanner->newest) : SLICE_NONE;
    scanner->is_on_record = store_key.len > 0 && store_key.data[0] == SPACE_NEWEST;
    if (!scanner->is_on_record)
        return false;
    *key = slice_after(store_key, 1);
    return scanner->spec.reverse ? slice_compare(*key, range.start) >= 0 : key_before_end(*key, range.end);
}

/* ---- Runs of tombstones ---- */

static void set_mark(struct run_mark *mark, struct slice end, uint64_t dead_ts)
{
    mark->end.len = 0;
    buf_put(&mark->end, end);
    mark->dead_ts = dead_ts;
}

static void end_run(struct dead_run *run)
{
    run->is_over = run->is_news;
    if (!run->is_over)
        run->count = 0;
}

static void lengthen_run(struct dead_run *run, struct slice key, uint64_t dead_ts, const struct key_void *skipped)
{
    if (run->count == 0) {
        run->start.len = run->later.end.len = run->since_mark = run->dead_ts = 0;
        buf_put(&run->start, key);
    }
    run->count += skipped != NULL ? skipped->tombstone_count : 1;
    run->dead_ts = MAX(run->dead_ts, skipped != NULL ? skipped->dead_ts : dead_ts);
    if (skipped != NULL) {
        set_mark(&run->earlier, skipped->range.end, run->dead_ts);
        run->later.end.len = run->since_mark = 0;
    } else if (++run->since_mark == TOMBSTONES_PER_MARK) {
        if (run->later.end.len > 0) {
            set_mark(&run->earlier, buf_slice(&run->later.end), run->later.dead_ts);
            run->is_news = true;
        }
        set_mark(&run->later, key, run->dead_ts);
        run->since_mark = 0;
    }
}

static void pass_tombstone(struct scanner *scanner, struct slice key, uint64_t dead_ts)
{
    const struct key_void *skipped = NULL;
    for (size_t i = 0; i < scanner->spec.void_count && skipped == NULL; i++)
        skipped = key_range_contains(scanner->spec.voids[i].range, key) ? &scanner->spec.voids[i] : NULL;
    if (skipped != NULL)
        scanner->skip_to = skipped->range.end;
    if (!scanner->run.is_over)
        lengthen_run(&scanner->run, key, dead_ts, skipped);
}

bool scanner_found_void(const struct scanner *scanner, struct key_void *found)
{
    const struct dead_run *run = &scanner->run;
    *found =
        (struct key_void){{buf_slice(&run->start), buf_slice(&run->earlier.end)}, run->earlier.dead_ts, run->count};
    return run->is_news;
}

/* ---- Versions ---- */

static bool is_hidden(const struct scan_spec *spec, uint64_t start_ts)
{
    return spec->hidden_count > 0 &&
           bsearch(&start_ts, spec->hidden_ts, spec->hidden_count, sizeof(start_ts), compare_numbers) != NULL;
}

static bool is_committed_by(const struct scan_spec *spec, const struct version *version)
{
    return version->commit_ts <= spec->read_ts &&
           (!version_is_staged(version) ||
            (version->start_ts != spec->own.start_ts && !is_hidden(spec, version->start_ts)));
}

/* Returns false if the snapshot has to look in the history. */
static bool look_at_staged(const struct scan_spec *spec, struct version *version)
{
    if (staging_show_own(version, spec->own) ||
        (version->commit_ts <= spec->read_ts && !is_hidden(spec, version->start_ts)))
        return true;
    version->value = SLICE_NONE;
    return !staging_of(version).has_base;
}

static int visible_version(struct scanner *scanner, struct slice key, struct version *version, struct error *err)
{
    if (!version_decode(store_cursor_value(scanner->newest), version))
        return engine_corrupt(store_cursor_key(scanner->newest), err);
    const struct scan_spec *spec = &scanner->spec;
    if (UNLIKELY(version->value.data == NULL) && !spec->reverse && is_committed_by(spec, version)) {
        pass_tombstone(scanner, key, version_is_staged(version) ? spec->read_ts : version->commit_ts);
        return 0;
    }
    if (UNLIKELY(scanner->run.count > 0))
        end_run(&scanner->run);
    if (version_is_staged(version) ? look_at_staged(spec, version) : LIKELY(version->commit_ts <= spec->read_ts))
        return 0;
    if (scanner->history == NULL)
        scanner->history = store_cursor_new(scanner->engine.store, scanner->view, true);
    return engine_old_version(&scanner->engine, scanner->history, key, scanner->spec.read_ts, version, err);
}

static enum scan_step fail(struct scanner *scanner)
{
    scanner->has_failed = true;
    return SCAN_FAILED;
}

enum scan_step scanner_next_row(struct scanner *scanner, struct slice *key, struct slice *value, struct error *err)
{
    while (scanner->ranges_done < scanner->spec.range_count) {
        if (scanner->budget == 0)
            return SCAN_PAUSED;
        scanner->budget--;
        scanner->is_in_range = advance(scanner, key);
        if (!scanner->is_in_range) {
            if (store_cursor_status(scanner->newest, err) < 0)
                return fail(scanner);
            scanner->ranges_done++;
            end_run(&scanner->run);
            continue;
        }
        struct version version;
        if (visible_version(scanner, *key, &version, err) < 0)
            return fail(scanner);
        if (version.value.data != NULL) {
            *value = version.value;
            return SCAN_ROW;
        }
    }
    return SCAN_END;
}

void scanner_skip_prefix(struct scanner *scanner, struct slice prefix)
{
    if (scanner->spec.reverse)
        return;
    scanner->skip_end.len = 0;
    buf_put(&scanner->skip_end, prefix);
    key_advance_past_prefix(&scanner->skip_end);
    if (scanner->skip_end.len > 0)
        scanner->skip_to = buf_slice(&scanner->skip_end);
}

int scanner_check(struct scanner *scanner, struct error *err)
{
    return store_cursor_status(scanner->newest, err) < 0 ? fail(scanner) : 0;
}

struct slice scanner_resume_key(const struct scanner *scanner, struct arena *arena)
{
    if (!scanner->is_in_range)
        return scanner->spec.reverse ? current_range(scanner).end : current_range(scanner).start;
    struct slice examined = arena_copy(arena, slice_after(store_cursor_key(scanner->newest), 1));
    /* The copy's closing zero byte makes it the least key above the one examined. */
    return scanner->spec.reverse ? examined : slice_of(examined.data, examined.len + 1);
}
