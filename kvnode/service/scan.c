#include "kvnode/service/scan.h"

/* About 100 us of the loop, and 10 ms of a background thread. */
#define LOOP_RECORDS_MAX 512
#define LOOP_BYTES_MAX (256 * KIB)
#define PAGE_RECORDS_MAX 65536
#define PAGE_BYTES_MAX (64 * MIB)
#define SCANS_OFF_LOOP_MAX 32

void scan_command_init(struct scan_command *scan, const struct row_consumer *consumer, struct snapshot snapshot,
                       Kv__Range *const *ranges, size_t range_count, bool reverse)
{
    struct command *command = &scan->command;
    scan->consumer = consumer;
    scan->snapshot = snapshot;
    command_timestamp(command, snapshot.read_ts);
    if (!command_require(command, range_count <= REQUEST_KEYS_MAX, "it has too many ranges"))
        return;

    struct key_range *items = ARENA_ARRAY(&command->request->arena, struct key_range, range_count);
    for (size_t i = 0; i < range_count; i++) {
        items[i] = (struct key_range){slice_of_bytes(ranges[i]->start), slice_of_bytes(ranges[i]->end)};
        command_require(command, items[i].end.len == 0 || slice_compare(items[i].start, items[i].end) <= 0,
                        "a range ends before it starts");
        command_require(command, i == 0 || !key_before_end(items[i].start, items[i - 1].end),
                        "its ranges overlap or are out of order");
    }
    if (range_count > 0)
        command_range(command, (struct key_range){items[0].start, items[range_count - 1].end});
    scan->spec = (struct scan_spec){items, range_count, reverse, snapshot.read_ts};
}

static void feed(struct scan_command *scan, size_t records_max, size_t bytes_max, struct error *err)
{
    scan->scanner.budget = records_max;
    struct slice key;
    struct slice value;
    while ((scan->last_step = scanner_next_row(&scan->scanner, &key, &value, err)) == SCAN_ROW) {
        scan->traffic.read_keys++;
        scan->traffic.read_bytes += key.len + value.len;
        enum row_result result = scan->consumer->take(scan, key, value, err);
        if (result == ROW_FAILED)
            scan->last_step = SCAN_FAILED;
        scan->is_full = result == ROW_FILLED_PAGE;
        if (result != ROW_TAKEN || scan->traffic.read_bytes >= bytes_max)
            return;
    }
}

/* In the turn that took the view. */
static void claim_void(struct scan_command *scan, struct leader *leader)
{
    struct key_void found;
    scan->void_claim =
        scanner_found_void(&scan->scanner, &found) ? io_random(scan->command.service->regions->io) | 1 : 0;
    if (scan->void_claim != 0)
        mvcc_claim_void(&leader->mvcc, scan->void_claim, found.range.start);
}

static void discard(struct scan_command *scan)
{
    scanner_fini(&scan->scanner);
    scan->consumer->end(scan, NULL);
}

static void finish(struct scan_command *scan, const struct error *err)
{
    struct command *command = &scan->command;
    struct error damage;
    if (scanner_check(&scan->scanner, &damage) < 0)
        err = &damage;
    if (scan->last_step == SCAN_FAILED || scan->scanner.has_failed) {
        if (scan->scanner.has_failed)
            command_check_store(command, err);
        discard(scan);
        command_fail(command, err);
        return;
    }
    struct scan_page page = {scan->cut_key.data != NULL, scan->cut_key};
    if (scan->last_step != SCAN_END)
        page = (struct scan_page){true, scanner_resume_key(&scan->scanner, &command->request->arena)};

    const Kv__Header *header = command->header;
    struct leader *leader = leader_find(command->service->regions, header->region_id, header->range_epoch);
    if (leader != NULL) {
        leader->traffic.read_keys += scan->traffic.read_keys;
        leader->traffic.read_bytes += scan->traffic.read_bytes;
    }
    struct key_void found;
    if (leader != NULL && scan->void_claim != 0 && scanner_found_void(&scan->scanner, &found))
        voids_confirm(&leader->mvcc.voids, scan->void_claim, &found, leader->mvcc.sweep_ts);
    scanner_fini(&scan->scanner);
    command_reply(command, scan->consumer->end(scan, &page));
}

static void feed_off_loop(struct io_job *job)
{
    struct scan_command *scan = CONTAINER_OF(job, struct scan_command, job);
    feed(scan, PAGE_RECORDS_MAX, PAGE_BYTES_MAX, scan->job_error);
}

static void finish_off_loop(struct io_job *job)
{
    struct scan_command *scan = CONTAINER_OF(job, struct scan_command, job);
    scan->command.service->scans_off_loop--;
    finish(scan, scan->job_error);
}

void scan_command_execute(struct command *command, struct leader *leader, struct step *step)
{
    struct scan_command *scan = CONTAINER_OF(command, struct scan_command, command);
    struct kv_service *service = command->service;
    struct error err;
    if (scan->consumer->begin(scan, &err) < 0) {
        command_fail(command, &err);
        return;
    }
    struct scan_spec spec = scan->spec;
    scan->cut_key = mvcc_plan_scan(step, &scan->snapshot, &spec);
    scan->traffic = (struct traffic){0};
    scan->is_full = false;
    scanner_init(&scan->scanner, service->regions->store, &spec);

    /* One record is enough to tell whether the page starts at a lock. */
    bool may_leave_loop = service->scans_off_loop < SCANS_OFF_LOOP_MAX;
    feed(scan, scan->hurries_off_loop && may_leave_loop ? 1 : LOOP_RECORDS_MAX, LOOP_BYTES_MAX, &err);
    claim_void(scan, leader);
    bool can_go_on = scan->last_step == SCAN_PAUSED || (scan->last_step == SCAN_ROW && !scan->is_full);
    if (scan->last_step == SCAN_END && step->verdict != VERDICT_DONE) {
        discard(scan);
        command_conclude(command, leader, step, 0, NULL, NULL);
    } else if (can_go_on && may_leave_loop) {
        scan->is_off_loop = true;
        service->scans_off_loop++;
        scan->job_error = ARENA_NEW(&command->request->arena, struct error);
        scan->job = (struct io_job){.work = feed_off_loop, .done = finish_off_loop};
        io_submit(service->regions->io, IO_LANE_BACKGROUND, &scan->job);
    } else {
        finish(scan, &err);
    }
}
