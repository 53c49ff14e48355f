/* What the store holds: keys, and rows with the records around them. */
#include "common/codec/key.h"
#include "common/codec/pack.h"
#include "common/codec/row.h"
#include "kvnode/engine/layout.h"
#include "kvnode/region/descriptor.h"
#include "tests/fuzz/targets.h"

#define COLUMN_COUNT 8

/* Skipping a datum and reading it must agree on where it ends. */
static void read_datums(struct slice datums, const struct type *type, struct arena *arena)
{
    for (struct reader read = reader_of(datums); read.rest.len > 0 && !read.failed;) {
        struct reader skipped = read;
        key_skip_datum(&skipped);
        key_read_datum(&read, (struct key_part){type}, arena);
        ASSERT(read.failed || (!skipped.failed && skipped.rest.len == read.rest.len));
    }
}

static void run_keys(void *rig, struct slice input, struct arena *arena)
{
    struct buf out = {0};
    for (enum handle_form form = HANDLE_SIGNED; form <= HANDLE_DATUMS; form++)
        key_format(input, form, &out);
    ASSERT(key_parse(input).rest.len <= input.len);
    const struct type types[] = {type_decimal(65, 30), type_decimal(10, 0), type_temporal(TYPE_TIME, 6)};
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        read_datums(input, &types[i], arena);

    struct reader sealed = reader_of(input);
    layout_unseal(&sealed, &out);
    struct buf unsealed = {0};
    sealed = reader_of(layout_key(SPACE_LOCK, input, &out));
    layout_unseal(&sealed, &unsealed);
    ASSERT(!sealed.failed && slice_equal(buf_slice(&unsealed), input));
    buf_fini(&unsealed);
    buf_fini(&out);
}

/* Packing touches every byte that the value claims to have. */
static void repack(struct value value)
{
    struct buf packed = {0};
    pack_value(&packed, value);
    struct reader reader = reader_of(buf_slice(&packed));
    ASSERT(unpack_value(&reader).kind == value.kind && !reader.failed && reader.rest.len == 0);
    buf_fini(&packed);
}

static void run_rows(void *rig, struct slice input, struct arena *arena)
{
    struct row_column columns[COLUMN_COUNT];
    struct value values[COLUMN_COUNT];
    for (uint32_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = (struct row_column){i * i * i + 1, i, VALUE_OF_NULL};
    struct error err;
    if (row_decode(input, columns, COLUMN_COUNT, values, &err) == 0) {
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            repack(values[i]);
    }

    struct reader reader = reader_of(input);
    struct value value = unpack_value(&reader);
    if (!reader.failed)
        repack(value);
    reader = reader_of(input);
    struct type type = unpack_type(&reader, arena);
    struct buf name = {0};
    type_format(&type, &name);
    buf_fini(&name);

    struct version version;
    ASSERT(!version_decode(input, &version) || version.start_ts <= version.commit_ts);
    struct stored_lock lock;
    ASSERT(!stored_lock_decode(input, &lock) || lock.primary.len < input.len);
    reader = reader_of(input);
    for (struct mutation mutation; mutation_decode(&reader, &mutation);)
        ASSERT(mutation.key.len + mutation.value.len < input.len);
    const Region__Descriptor *descriptor = descriptor_decode(input, arena);
    if (descriptor != NULL)
        descriptor_fence_in(descriptor, descriptor_range(descriptor));
}

const struct fuzz_target fuzz_keys = {"keys", run_keys};
const struct fuzz_target fuzz_rows = {"rows", run_rows};
