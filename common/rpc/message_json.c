#include "common/rpc/message_json.h"

#include <inttypes.h>
#include <protobuf-c/protobuf-c.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

#include "common/base/assert.h"

static void put_message(yajl_gen json, const ProtobufCMessage *message);

static void put_text(yajl_gen json, const char *text)
{
    yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

static void put_number(yajl_gen json, uint64_t number)
{
    char digits[24];
    yajl_gen_number(json, digits, (size_t)snprintf(digits, sizeof(digits), "%" PRIu64, number));
}

/* Returns the size of the value in memory. */
static size_t put_value(yajl_gen json, const ProtobufCFieldDescriptor *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_UINT32:
        put_number(json, *(const uint32_t *)value);
        return sizeof(uint32_t);
    case PROTOBUF_C_TYPE_UINT64:
        put_number(json, *(const uint64_t *)value);
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_BOOL:
        yajl_gen_bool(json, *(const protobuf_c_boolean *)value);
        return sizeof(protobuf_c_boolean);
    case PROTOBUF_C_TYPE_ENUM: {
        const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)value);
        put_text(json, known != NULL ? known->name : "UNKNOWN");
        return sizeof(int);
    }
    case PROTOBUF_C_TYPE_STRING:
        put_text(json, *(const char *const *)value);
        return sizeof(void *);
    default:
        ASSERT(field->type == PROTOBUF_C_TYPE_MESSAGE);
        put_message(json, *(const ProtobufCMessage *const *)value);
        return sizeof(void *);
    }
}

static void put_message(yajl_gen json, const ProtobufCMessage *message)
{
    if (message == NULL) {
        yajl_gen_null(json);
        return;
    }
    yajl_gen_map_open(json);
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        const void *member = (const char *)message + field->offset;
        put_text(json, field->name);
        if (field->label != PROTOBUF_C_LABEL_REPEATED) {
            put_value(json, field, member);
            continue;
        }
        const void *count = (const char *)message + field->quantifier_offset;
        const char *item = *(const char *const *)member;
        yajl_gen_array_open(json);
        for (size_t i = 0; i < *(const size_t *)count; i++)
            item += put_value(json, field, item);
        yajl_gen_array_close(json);
    }
    yajl_gen_map_close(json);
}

static void append(void *out, const char *text, size_t len)
{
    buf_put(out, slice_of(text, len));
}

void message_to_json(const void *message, struct buf *out)
{
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_print_callback, append, out);
    put_message(json, message);
    yajl_gen_free(json);
}
