/* Protobuf cannot tell an empty string from none. Where the difference matters here, an empty one means none. */
#include "sqlnode/catalog/record.h"

#include "common/codec/pack.h"
#include "common/rpc/message.h"
#include "proto/catalog.pb-c.h"

/* ---- Encoding ---- */

struct encoder {
    struct arena arena;
    struct buf scratch;
};

static void *message_new(struct encoder *encoder, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_alloc(&encoder->arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

#define ENCODE_EACH(encoder, record, field, items, count, encode) \
    do { \
        (record)->n_##field = (count); \
        (record)->field = arena_zalloc(&(encoder)->arena, (count), sizeof(*(record)->field)); \
        for (size_t each = 0; each < (count); each++) \
            (record)->field[each] = encode((encoder), &(items)[each]); \
    } while (0)

static char *text_of(const char *text)
{
    return (char *)(text != NULL ? text : "");
}

static ProtobufCBinaryData take_scratch(struct encoder *encoder)
{
    struct slice bytes = arena_copy(&encoder->arena, buf_slice(&encoder->scratch));
    encoder->scratch.len = 0;
    return bytes_of(bytes);
}

static ProtobufCBinaryData encode_value(struct encoder *encoder, struct value value)
{
    pack_value(&encoder->scratch, value);
    return take_scratch(encoder);
}

static uint32_t encode_position(struct encoder *encoder, const size_t *position)
{
    return (uint32_t)*position;
}

static char *encode_name(struct encoder *encoder, const char *const *name)
{
    return text_of(*name);
}

static Catalog__Column *encode_column(struct encoder *encoder, const struct column *column)
{
    Catalog__Column *record = message_new(encoder, &catalog__column__descriptor);
    record->id = column->id;
    record->name = text_of(column->name);
    record->comment = text_of(column->comment);
    record->state = column->state;
    pack_type(&encoder->scratch, &column->type);
    record->type = take_scratch(encoder);
    record->default_kind = column->default_kind;
    record->default_value = encode_value(encoder, column->default_value);
    record->default_expression = text_of(column->default_expression);
    record->default_sequence_database = text_of(column->default_sequence.database);
    record->default_sequence = text_of(column->default_sequence.name);
    record->absent_value = encode_value(encoder, column->absent_value);
    record->is_now_on_update = column->is_now_on_update;
    record->generation_expression = text_of(column->generation_expression);
    record->is_declared_stored = column->is_declared_stored;
    record->visibility = column->visibility;
    record->source_column_id = column->source_column_id;
    record->source_time_zone = text_of(column->source_time_zone);
    record->refuses_null = column->refuses_null;
    return record;
}

static Catalog__IndexPart *encode_part(struct encoder *encoder, const struct index_part *part)
{
    Catalog__IndexPart *record = message_new(encoder, &catalog__index_part__descriptor);
    record->column = (uint32_t)part->column;
    record->prefix_chars = part->prefix_chars;
    record->is_descending = part->is_descending;
    return record;
}

static Catalog__Index *encode_index(struct encoder *encoder, const struct index *index)
{
    Catalog__Index *record = message_new(encoder, &catalog__index__descriptor);
    record->id = index->id;
    record->name = text_of(index->name);
    record->comment = text_of(index->comment);
    record->state = index->state;
    ENCODE_EACH(encoder, record, parts, index->parts, index->part_count, encode_part);
    record->is_primary = index->is_primary;
    record->is_unique = index->is_unique;
    record->is_clustered = index->is_clustered;
    record->is_invisible = index->is_invisible;
    record->is_implicit = index->is_implicit;
    record->shard_bits = index->shard_bits;
    return record;
}

static Catalog__Check *encode_check(struct encoder *encoder, const struct check_constraint *check)
{
    Catalog__Check *record = message_new(encoder, &catalog__check__descriptor);
    record->name = text_of(check->name);
    record->expression = text_of(check->expression);
    record->state = check->state;
    record->is_enforced = check->is_enforced;
    return record;
}

static Catalog__ForeignKey *encode_foreign_key(struct encoder *encoder, const struct foreign_key *key)
{
    Catalog__ForeignKey *record = message_new(encoder, &catalog__foreign_key__descriptor);
    record->name = text_of(key->name);
    record->state = key->state;
    ENCODE_EACH(encoder, record, columns, key->columns, key->column_count, encode_position);
    record->parent_database = text_of(key->parent.database);
    record->parent = text_of(key->parent.name);
    ENCODE_EACH(encoder, record, parent_columns, key->parent_columns, key->column_count, encode_name);
    record->on_delete = key->on_delete;
    record->on_update = key->on_update;
    return record;
}

static ProtobufCBinaryData encode_partition_value(struct encoder *encoder, const struct partition_value *value)
{
    return value->is_max ? bytes_of(SLICE_LITERAL("")) : encode_value(encoder, value->value);
}

static Catalog__Partition *encode_partition(struct encoder *encoder, const struct partition *partition)
{
    Catalog__Partition *record = message_new(encoder, &catalog__partition__descriptor);
    record->id = partition->id;
    record->name = text_of(partition->name);
    record->comment = text_of(partition->comment);
    ENCODE_EACH(encoder, record, values, partition->values, partition->value_count, encode_partition_value);
    record->is_default = partition->is_default;
    return record;
}

static Catalog__Partitioning *encode_partitioning(struct encoder *encoder, const struct partitioning *partitioning)
{
    if (partitioning->partition_count == 0)
        return NULL;
    Catalog__Partitioning *record = message_new(encoder, &catalog__partitioning__descriptor);
    record->method = partitioning->method;
    record->expression = text_of(partitioning->expression);
    ENCODE_EACH(encoder, record, columns, partitioning->columns, partitioning->column_count, encode_position);
    ENCODE_EACH(encoder, record, partitions, partitioning->partitions, partitioning->partition_count, encode_partition);
    return record;
}

static Catalog__Counter *encode_counter(struct encoder *encoder, struct counter counter)
{
    Catalog__Counter *record = message_new(encoder, &catalog__counter__descriptor);
    record->id = counter.id;
    record->generation = counter.generation;
    return record;
}

static Catalog__View *encode_view(struct encoder *encoder, const struct view *view)
{
    Catalog__View *record = message_new(encoder, &catalog__view__descriptor);
    record->select = text_of(view->select);
    record->default_database = text_of(view->default_database);
    record->algorithm = text_of(view->algorithm);
    record->definer_user = text_of(view->definer_user);
    record->definer_host = text_of(view->definer_host);
    record->security = text_of(view->security);
    record->client_charset = text_of(view->client_charset);
    record->connection_collation = text_of(view->connection_collation);
    record->check_option = text_of(view->check_option);
    record->has_column_list = view->has_column_list;
    return record;
}

static Catalog__Sequence *encode_sequence(struct encoder *encoder, const struct sequence *sequence)
{
    Catalog__Sequence *record = message_new(encoder, &catalog__sequence__descriptor);
    record->start = sequence->start;
    record->increment = sequence->increment;
    record->min = sequence->min;
    record->max = sequence->max;
    record->next_at_zero = sequence->next_at_zero;
    record->first_unit = sequence->first_unit;
    record->overshoot = sequence->overshoot;
    record->cache = sequence->cache;
    record->cycles = sequence->cycles;
    record->counter = encode_counter(encoder, sequence->counter);
    return record;
}

void table_encode(const struct table *table, struct buf *out)
{
    struct encoder encoder = {0};
    Catalog__Table *record = message_new(&encoder, &catalog__table__descriptor);
    record->id = table->id;
    record->database = text_of(table->database);
    record->name = text_of(table->name);
    record->comment = text_of(table->comment);
    record->kind = table->kind;
    record->collation_id = table->collation->id;
    record->schema_version = table->schema_version;
    record->created_unix_s = table->created_unix_s;
    ENCODE_EACH(&encoder, record, columns, table->columns, table->column_count, encode_column);
    ENCODE_EACH(&encoder, record, indexes, table->indexes, table->index_count, encode_index);
    ENCODE_EACH(&encoder, record, checks, table->checks, table->check_count, encode_check);
    ENCODE_EACH(&encoder, record, foreign_keys, table->foreign_keys, table->foreign_key_count, encode_foreign_key);
    record->partitioning = encode_partitioning(&encoder, &table->partitioning);
    record->next_partitioning = encode_partitioning(&encoder, &table->next_partitioning);
    record->next_partitioning_state = table->next_partitioning_state;
    record->auto_id_kind = table->auto_id.kind;
    record->auto_id_column = (uint32_t)table->auto_id.column;
    record->auto_id_counter = encode_counter(&encoder, table->auto_id.counter);
    record->auto_random_shard_bits = table->auto_id.shard_bits;
    record->auto_random_range_bits = table->auto_id.range_bits;
    record->auto_id_cache = table->auto_id_cache;
    record->row_id_counter = encode_counter(&encoder, table->row_id_counter);
    record->row_id_shard_bits = table->row_id_shard_bits;
    record->row_id_shard_bits_max = table->row_id_shard_bits_max;
    record->pre_split_bits = table->pre_split_bits;
    record->last_column_id = table->last_column_id;
    record->last_index_id = table->last_index_id;
    record->job_id = table->job_id;
    record->owner = table->owner;
    record->is_staged = table->is_staged;
    record->has_inherited_rows = table->has_inherited_rows;
    record->view = table->kind == TABLE_VIEW ? encode_view(&encoder, &table->view) : NULL;
    record->sequence = table->kind == TABLE_SEQUENCE ? encode_sequence(&encoder, &table->sequence) : NULL;
    message_encode(record, out);
    buf_fini(&encoder.scratch);
    arena_fini(&encoder.arena);
}

void database_encode(const struct database *database, struct buf *out)
{
    Catalog__Database record = CATALOG__DATABASE__INIT;
    record.id = database->id;
    record.name = text_of(database->name);
    record.collation_id = database->collation->id;
    message_encode(&record, out);
}

/* ---- Decoding. It copies all that it keeps, so that a cached table does not also hold its message. ---- */

struct decoder {
    struct arena *arena;
    size_t column_count;
    bool failed;
};

#define DECODE_EACH(decoder, type, record, field, decode) \
    __extension__({ \
        type *decoded = ARENA_ARRAY((decoder)->arena, type, (record)->n_##field); \
        for (size_t each = 0; each < (record)->n_##field; each++) \
            decoded[each] = decode((decoder), (record)->field[each]); \
        decoded; \
    })

/* NULL if empty. */
static const char *decode_text(struct decoder *decoder, const char *text)
{
    return text[0] == '\0' ? NULL : arena_string(decoder->arena, slice_of_string(text));
}

static const char *decode_name(struct decoder *decoder, const char *text)
{
    return text[0] == '\0' ? "" : decode_text(decoder, text);
}

static uint32_t at_most(struct decoder *decoder, uint32_t number, uint32_t max)
{
    decoder->failed |= number > max;
    return number;
}

static size_t decode_position(struct decoder *decoder, uint32_t position)
{
    decoder->failed |= position >= decoder->column_count;
    return position;
}

static struct value decode_value(struct decoder *decoder, ProtobufCBinaryData bytes)
{
    struct reader reader = reader_of(slice_of_bytes(bytes));
    struct value value = unpack_value(&reader);
    decoder->failed |= reader.failed;
    return value_copy(value, decoder->arena);
}

static struct column decode_column(struct decoder *decoder, const Catalog__Column *record)
{
    struct reader type = reader_of(slice_of_bytes(record->type));
    struct column column = {
        .id = record->id,
        .name = decode_name(decoder, record->name),
        .comment = decode_text(decoder, record->comment),
        .state = at_most(decoder, record->state, STATE_DELETE_ONLY),
        .type = unpack_type(&type, decoder->arena),
        .default_kind = at_most(decoder, record->default_kind, DEFAULT_SEQUENCE),
        .default_value = decode_value(decoder, record->default_value),
        .default_expression = decode_text(decoder, record->default_expression),
        .default_sequence = {decode_text(decoder, record->default_sequence_database),
                             decode_text(decoder, record->default_sequence)},
        .absent_value = decode_value(decoder, record->absent_value),
        .is_now_on_update = record->is_now_on_update,
        .generation_expression = decode_text(decoder, record->generation_expression),
        .is_declared_stored = record->is_declared_stored,
        .visibility = at_most(decoder, record->visibility, COLUMN_INDEX_PART),
        .source_column_id = record->source_column_id,
        .source_time_zone = decode_text(decoder, record->source_time_zone),
        .refuses_null = record->refuses_null,
    };
    decoder->failed |= type.failed;
    return column;
}

static struct index_part decode_part(struct decoder *decoder, const Catalog__IndexPart *record)
{
    return (struct index_part){decode_position(decoder, record->column), record->prefix_chars, record->is_descending};
}

static struct index decode_index(struct decoder *decoder, const Catalog__Index *record)
{
    decoder->failed |= record->n_parts == 0 || record->n_parts > INDEX_PARTS_MAX;
    return (struct index){
        .id = record->id,
        .name = decode_name(decoder, record->name),
        .comment = decode_text(decoder, record->comment),
        .state = at_most(decoder, record->state, STATE_DELETE_ONLY),
        .parts = DECODE_EACH(decoder, struct index_part, record, parts, decode_part),
        .part_count = record->n_parts,
        .is_primary = record->is_primary,
        .is_unique = record->is_unique,
        .is_clustered = record->is_clustered,
        .is_invisible = record->is_invisible,
        .is_implicit = record->is_implicit,
        .shard_bits = at_most(decoder, record->shard_bits, SHARD_BITS_MAX),
    };
}

static struct check_constraint decode_check(struct decoder *decoder, const Catalog__Check *record)
{
    return (struct check_constraint){
        .name = decode_name(decoder, record->name),
        .expression = decode_name(decoder, record->expression),
        .state = at_most(decoder, record->state, STATE_DELETE_ONLY),
        .is_enforced = record->is_enforced,
    };
}

static struct foreign_key decode_foreign_key(struct decoder *decoder, const Catalog__ForeignKey *record)
{
    decoder->failed |= record->n_columns != record->n_parent_columns || record->n_columns > INDEX_PARTS_MAX;
    return (struct foreign_key){
        .name = decode_name(decoder, record->name),
        .state = at_most(decoder, record->state, STATE_DELETE_ONLY),
        .column_count = record->n_columns,
        .columns = DECODE_EACH(decoder, size_t, record, columns, decode_position),
        .parent = {decode_name(decoder, record->parent_database), decode_name(decoder, record->parent)},
        .parent_columns = DECODE_EACH(decoder, const char *, record, parent_columns, decode_name),
        .on_delete = at_most(decoder, record->on_delete, REFERENCE_SET_NULL),
        .on_update = at_most(decoder, record->on_update, REFERENCE_SET_NULL),
    };
}

static struct partition_value decode_partition_value(struct decoder *decoder, ProtobufCBinaryData bytes)
{
    if (bytes.len == 0)
        return (struct partition_value){.is_max = true};
    return (struct partition_value){.value = decode_value(decoder, bytes)};
}

static struct partition decode_partition(struct decoder *decoder, const Catalog__Partition *record)
{
    return (struct partition){
        .id = record->id,
        .name = decode_text(decoder, record->name),
        .comment = decode_text(decoder, record->comment),
        .values = DECODE_EACH(decoder, struct partition_value, record, values, decode_partition_value),
        .value_count = record->n_values,
        .is_default = record->is_default,
    };
}

static struct partitioning decode_partitioning(struct decoder *decoder, const Catalog__Partitioning *record)
{
    if (record == NULL)
        return (struct partitioning){0};
    return (struct partitioning){
        .method = at_most(decoder, record->method, PARTITION_KEY),
        .expression = decode_text(decoder, record->expression),
        .columns = DECODE_EACH(decoder, size_t, record, columns, decode_position),
        .column_count = record->n_columns,
        .width = record->expression[0] != '\0' ? 1 : record->n_columns,
        .partitions = DECODE_EACH(decoder, struct partition, record, partitions, decode_partition),
        .partition_count = record->n_partitions,
    };
}

static struct counter decode_counter(const Catalog__Counter *record)
{
    return record == NULL ? (struct counter){0} : (struct counter){record->id, record->generation};
}

static struct view decode_view(struct decoder *decoder, const Catalog__View *record)
{
    if (record == NULL)
        return (struct view){0};
    return (struct view){
        .select = decode_name(decoder, record->select),
        .default_database = decode_text(decoder, record->default_database),
        .algorithm = decode_name(decoder, record->algorithm),
        .definer_user = decode_name(decoder, record->definer_user),
        .definer_host = decode_name(decoder, record->definer_host),
        .security = decode_name(decoder, record->security),
        .client_charset = decode_name(decoder, record->client_charset),
        .connection_collation = decode_name(decoder, record->connection_collation),
        .check_option = decode_text(decoder, record->check_option),
        .has_column_list = record->has_column_list,
    };
}

static struct sequence decode_sequence(const Catalog__Sequence *record)
{
    if (record == NULL)
        return (struct sequence){0};
    return (struct sequence){
        .start = record->start,
        .increment = record->increment,
        .min = record->min,
        .max = record->max,
        .next_at_zero = record->next_at_zero,
        .first_unit = record->first_unit,
        .overshoot = record->overshoot,
        .cache = record->cache,
        .cycles = record->cycles,
        .counter = decode_counter(record->counter),
    };
}

static struct table *decode_table(struct decoder *decoder, const Catalog__Table *record)
{
    decoder->column_count = record->n_columns;
    struct table *table = ARENA_NEW(decoder->arena, struct table);
    *table = (struct table){
        .id = record->id,
        .database = decode_name(decoder, record->database),
        .name = decode_name(decoder, record->name),
        .comment = decode_text(decoder, record->comment),
        .kind = at_most(decoder, record->kind, TABLE_SEQUENCE),
        .collation = collation_by_id(record->collation_id),
        .schema_version = record->schema_version,
        .created_unix_s = record->created_unix_s,
        .columns = DECODE_EACH(decoder, struct column, record, columns, decode_column),
        .column_count = record->n_columns,
        .indexes = DECODE_EACH(decoder, struct index, record, indexes, decode_index),
        .index_count = record->n_indexes,
        .checks = DECODE_EACH(decoder, struct check_constraint, record, checks, decode_check),
        .check_count = record->n_checks,
        .foreign_keys = DECODE_EACH(decoder, struct foreign_key, record, foreign_keys, decode_foreign_key),
        .foreign_key_count = record->n_foreign_keys,
        .partitioning = decode_partitioning(decoder, record->partitioning),
        .next_partitioning = decode_partitioning(decoder, record->next_partitioning),
        .next_partitioning_state = at_most(decoder, record->next_partitioning_state, STATE_DELETE_ONLY),
        .auto_id.kind = at_most(decoder, record->auto_id_kind, AUTO_ID_RANDOM),
        .auto_id.column = record->auto_id_kind != AUTO_ID_NONE ? decode_position(decoder, record->auto_id_column) : 0,
        .auto_id.counter = decode_counter(record->auto_id_counter),
        .auto_id.shard_bits = at_most(decoder, record->auto_random_shard_bits, SHARD_BITS_MAX),
        .auto_id.range_bits = at_most(decoder, record->auto_random_range_bits, 64),
        .auto_id_cache = record->auto_id_cache,
        .row_id_counter = decode_counter(record->row_id_counter),
        .row_id_shard_bits = at_most(decoder, record->row_id_shard_bits, SHARD_BITS_MAX),
        .row_id_shard_bits_max = at_most(decoder, record->row_id_shard_bits_max, SHARD_BITS_MAX),
        .pre_split_bits = at_most(decoder, record->pre_split_bits, SHARD_BITS_MAX),
        .last_column_id = record->last_column_id,
        .last_index_id = record->last_index_id,
        .job_id = record->job_id,
        .owner = record->owner,
        .is_staged = record->is_staged,
        .has_inherited_rows = record->has_inherited_rows,
        .view = decode_view(decoder, record->view),
        .sequence = decode_sequence(record->sequence),
    };
    table_link(table, decoder->arena);
    bool lacks_storage = table->handle == NULL || table->partitioning.partition_count == 0;
    return decoder->failed || table->collation == NULL || (table->kind == TABLE_STORED && lacks_storage) ? NULL : table;
}

struct table *table_decode(struct slice record, struct arena *arena, struct error *err)
{
    struct arena scratch = {0};
    const Catalog__Table *message = message_decode(&catalog__table__descriptor, record, &scratch);
    struct table *table = message != NULL ? decode_table(&(struct decoder){.arena = arena}, message) : NULL;
    arena_fini(&scratch);
    if (table == NULL)
        error_format(err, ERR_CORRUPT, "The catalog has a malformed Table record");
    return table;
}

struct database *database_decode(struct slice record, struct arena *arena, struct error *err)
{
    const Catalog__Database *message = message_decode(&catalog__database__descriptor, record, arena);
    if (message == NULL || collation_by_id(message->collation_id) == NULL) {
        error_format(err, ERR_CORRUPT, "The catalog has a malformed Database record");
        return NULL;
    }
    struct database *database = ARENA_NEW(arena, struct database);
    *database = (struct database){message->id, message->name, collation_by_id(message->collation_id)};
    return database;
}
