/* The Raft log's frames and records, Raft's messages, and the store batches in entries. */
#include "common/raft/record.h"
#include "common/raft/wal_private.h"
#include "common/raft/wire.h"
#include "tests/fuzz/targets.h"

static void run(void *rig, struct slice input, struct arena *arena)
{
    struct frame_header header;
    if (wal_header_parse(input, 0, 0, &header) && wal_frame_is_whole(input, &header))
        ASSERT(header.frame_bytes <= input.len);
    wal_header_follows(input, 0, 0);

    for (struct reader records = reader_of(input); records.rest.len > 0 && !records.failed;)
        record_read(&records, &(struct record){.founding = &(struct applied_state){0}});

    struct entry *room = ARENA_ARRAY(arena, struct entry, WIRE_ENTRIES_MAX);
    for (struct reader messages = reader_of(input); messages.rest.len > 0 && !messages.failed;)
        wire_read(&messages, &(struct wire_message){0}, room);

    struct reader batch = reader_of(input);
    for (struct slice key, value; store_batch_next(&batch, &key, &value);)
        ASSERT(key.len + value.len < input.len);
}

const struct fuzz_target fuzz_log = {"log", run};
