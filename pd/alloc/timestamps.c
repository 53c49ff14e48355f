#include "pd/alloc/timestamps.h"

#include "common/node/tso.h"

/* How far the limit lies ahead of the clock, and of the timestamps where those have outrun the clock. The second is
 * small, so that restarts in quick succession do not push timestamps far into the future. */
#define LEAD_OVER_CLOCK_MS 3000
#define LEAD_OVER_TIMESTAMPS_MS 100

void timestamps_init(struct timestamps *timestamps, struct io *io, struct ledger *ledger)
{
    uint64_t limit_ts = ledger_get_number(ledger, RECORD_TSO_LIMIT, 0);
    uint64_t schema_version = ledger_get_number(ledger, RECORD_SCHEMA_VERSION, 0);
    *timestamps = (struct timestamps){
        .io = io,
        .ledger = ledger,
        .next_ts = MAX(limit_ts, TSO_STEP),
        .durable_limit_ts = limit_ts,
        .limit_ts = limit_ts,
        .schema_version = schema_version,
        .stored_schema_version = schema_version,
    };
}

/* The limit moves when half of its lead is used up, so that a busy cluster never waits for it. */
static void keep_limit_ahead(struct timestamps *timestamps, uint64_t clock_ms)
{
    if (ledger_is_durable(timestamps->ledger, timestamps->limit_mark))
        timestamps->durable_limit_ts = timestamps->limit_ts;

    uint64_t issued_ms = tso_ms(timestamps->next_ts);
    if (tso_ms(timestamps->limit_ts) >= MAX(clock_ms + LEAD_OVER_CLOCK_MS / 2, issued_ms + LEAD_OVER_TIMESTAMPS_MS / 2))
        return;
    timestamps->limit_ts = tso_from_ms(MAX(clock_ms + LEAD_OVER_CLOCK_MS, issued_ms + LEAD_OVER_TIMESTAMPS_MS));
    ledger_put_number(timestamps->ledger, RECORD_TSO_LIMIT, 0, timestamps->limit_ts);
    timestamps->limit_mark = ledger_mark(timestamps->ledger);
}

struct tso timestamps_take(struct timestamps *timestamps, uint32_t count)
{
    uint64_t clock_ms = io_wall_us(timestamps->io) / 1000;
    /* Both are read at one moment: a schema version must never be newer than the snapshot that it comes with. */
    struct tso first = {MAX(timestamps->next_ts, tso_from_ms(clock_ms)), timestamps->schema_version};
    timestamps->next_ts = first.ts + (uint64_t)count * TSO_STEP;
    timestamps->issued_count += count;
    keep_limit_ahead(timestamps, clock_ms);
    return first;
}

int timestamps_cover(struct timestamps *timestamps, struct error *err)
{
    return timestamps->next_ts <= timestamps->durable_limit_ts ? 0 : ledger_sync(timestamps->ledger, err);
}

int timestamps_publish_schema(struct timestamps *timestamps, uint64_t schema_version, struct error *err)
{
    if (schema_version > timestamps->stored_schema_version) {
        timestamps->stored_schema_version = schema_version;
        ledger_put_number(timestamps->ledger, RECORD_SCHEMA_VERSION, 0, schema_version);
    }
    if (ledger_sync(timestamps->ledger, err) < 0)
        return -1;
    timestamps->schema_version = MAX(timestamps->schema_version, schema_version);
    return 0;
}
