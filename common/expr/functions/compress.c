/* COMPRESS and its inverse. A compressed string is the original length in four bytes, then a zlib stream. */
#include <zlib.h>

#include "common/expr/builtin.h"

#define HEADER_BYTES 4
#define LENGTH_MASK 0x3fffffff
#define CHUNK_BYTES (64 * KIB)
/* About what compressing one byte costs, in the steps of effort.h. */
#define STEPS_PER_BYTE 16

/* Runs the stream over all of `input` a chunk at a time, so that other work goes on meanwhile. Gives zlib's status. */
static int pump(struct eval *eval, z_stream *stream, int (*step)(z_stream *, int), struct slice input)
{
    int status = Z_OK;
    stream->next_in = (uint8_t *)input.data;
    while (status == Z_OK && !eval_should_stop(eval, STEPS_PER_BYTE * MIN(input.len, CHUNK_BYTES))) {
        size_t rest = input.len - stream->total_in;
        stream->avail_in = (unsigned)MIN(rest, CHUNK_BYTES);
        status = step(stream, step == deflate && rest <= CHUNK_BYTES ? Z_FINISH : Z_NO_FLUSH);
    }
    return status;
}

static struct value compress_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[0].len == 0)
        return arguments[0];
    size_t room = compressBound(arguments[0].len);
    uint8_t *output = arena_alloc(eval->arena, HEADER_BYTES + room + 1);
    store_le(output, arguments[0].len, HEADER_BYTES);
    z_stream stream = {.next_out = output + HEADER_BYTES, .avail_out = (unsigned)room};
    int status = deflateInit(&stream, Z_DEFAULT_COMPRESSION);
    if (status == Z_OK)
        status = pump(eval, &stream, deflate, value_slice(arguments[0]));
    deflateEnd(&stream);
    if (status != Z_STREAM_END)
        return eval_fail(eval, ERR_UNKNOWN, "zlib could not compress a string");
    size_t len = HEADER_BYTES + stream.total_out;
    if (output[len - 1] == ' ')
        output[len++] = '.'; /* or a CHAR column would trim it */
    return value_of_string(slice_of(output, len));
}

static struct value warn_corrupt(struct eval *eval)
{
    return eval_warn(eval, ERR_ZLIB_DATA, "ZLIB: Input data corrupted");
}

static struct value uncompressed_length(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[0].len > HEADER_BYTES)
        return value_of_int((int64_t)(load_le(arguments[0].bytes, HEADER_BYTES) & LENGTH_MASK));
    if (arguments[0].len > 0)
        warn_corrupt(eval);
    return value_of_int(0);
}

static struct value uncompress_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[0].len <= HEADER_BYTES)
        return arguments[0].len == 0 ? arguments[0] : warn_corrupt(eval);
    uint64_t len = uncompressed_length(eval, call, arguments).u;
    if (len > eval->max_allowed_packet)
        return eval_warn(eval, ERR_TOO_BIG_FOR_UNCOMPRESS,
                         "Uncompressed data size too large; the maximum size is %llu (probably, length of uncompressed "
                         "data was corrupted)",
                         (unsigned long long)eval->max_allowed_packet);
    uint8_t *output = arena_alloc(eval->arena, len + 1);
    z_stream stream = {.next_out = output, .avail_out = (unsigned)len};
    int status = inflateInit(&stream);
    if (status == Z_OK)
        status = pump(eval, &stream, inflate, slice_after(value_slice(arguments[0]), HEADER_BYTES));
    inflateEnd(&stream);
    if (status == Z_STREAM_END)
        return value_of_string(slice_of(output, stream.total_out));
    if (status == Z_BUF_ERROR && stream.avail_out == 0)
        return eval_warn(eval, ERR_ZLIB_BUFFER,
                         "ZLIB: Not enough room in the output buffer (probably, length of uncompressed data was "
                         "corrupted)");
    return warn_corrupt(eval);
}

/* clang-format off */
const struct builtin compress_builtins[] = {
    {"COMPRESS",            1, 1, {ARG_BYTES}, result_blob,      compress_body},
    {"UNCOMPRESS",          1, 1, {ARG_BYTES}, result_blob,      uncompress_body},
    {"UNCOMPRESSED_LENGTH", 1, 1, {ARG_BYTES}, result_small_int, uncompressed_length},
    {0},
};
/* clang-format on */
