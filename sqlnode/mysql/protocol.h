/* The numbers of MySQL's client/server protocol, and its length-encoded integers and strings. */
#pragma once

#include "common/base/buf.h"

#define PACKET_HEADER_BYTES 4
/* A payload of this length goes on in the next packet. */
#define PACKET_PAYLOAD_BYTES_MAX ((size_t)0xffffff)

enum capability {
    CLIENT_LONG_PASSWORD = BIT(0), /* MariaDB's clients take its absence to mean a MariaDB server */
    CLIENT_FOUND_ROWS = BIT(1),
    CLIENT_LONG_FLAG = BIT(2),
    CLIENT_CONNECT_WITH_DB = BIT(3),
    CLIENT_LOCAL_FILES = BIT(7),
    CLIENT_IGNORE_SPACE = BIT(8),
    CLIENT_PROTOCOL_41 = BIT(9),
    CLIENT_INTERACTIVE = BIT(10),
    CLIENT_SSL = BIT(11),
    CLIENT_TRANSACTIONS = BIT(13),
    CLIENT_SECURE_CONNECTION = BIT(15),
    CLIENT_MULTI_STATEMENTS = BIT(16),
    CLIENT_MULTI_RESULTS = BIT(17),
    CLIENT_PS_MULTI_RESULTS = BIT(18),
    CLIENT_PLUGIN_AUTH = BIT(19),
    CLIENT_CONNECT_ATTRS = BIT(20),
    CLIENT_PLUGIN_AUTH_LENENC_DATA = BIT(21),
    CLIENT_DEPRECATE_EOF = BIT(24),
};

enum server_status {
    STATUS_IN_TRANSACTION = BIT(0),
    STATUS_AUTOCOMMIT = BIT(1),
    STATUS_MORE_RESULTS = BIT(3),
    STATUS_CURSOR_EXISTS = BIT(6),
    STATUS_LAST_ROW_SENT = BIT(7),
    STATUS_NO_BACKSLASH_ESCAPES = BIT(9),
    STATUS_IN_READ_ONLY_TRANSACTION = BIT(13),
};

enum command {
    COM_QUIT = 1,
    COM_INIT_DB = 2,
    COM_QUERY = 3,
    COM_FIELD_LIST = 4,
    COM_STATISTICS = 9,
    COM_PING = 14,
    COM_CHANGE_USER = 17,
    COM_STMT_PREPARE = 22,
    COM_STMT_EXECUTE = 23,
    COM_STMT_SEND_LONG_DATA = 24,
    COM_STMT_CLOSE = 25,
    COM_STMT_RESET = 26,
    COM_SET_OPTION = 27,
    COM_STMT_FETCH = 28,
    COM_RESET_CONNECTION = 31,
};

/* The first byte of a reply. */
enum reply_header {
    HEADER_OK = 0x00,
    HEADER_LOCAL_FILE = 0xfb,
    HEADER_EOF = 0xfe, /* also asks for another way to authenticate */
    HEADER_ERROR = 0xff,
};

/* In place of a length. */
#define TEXT_NULL 0xfb

enum wire_type {
    WIRE_OLD_DECIMAL = 0,
    WIRE_TINY = 1,
    WIRE_SHORT = 2,
    WIRE_LONG = 3,
    WIRE_FLOAT = 4,
    WIRE_DOUBLE = 5,
    WIRE_NULL = 6,
    WIRE_TIMESTAMP = 7,
    WIRE_LONGLONG = 8,
    WIRE_INT24 = 9,
    WIRE_DATE = 10,
    WIRE_TIME = 11,
    WIRE_DATETIME = 12,
    WIRE_YEAR = 13,
    WIRE_VARCHAR = 15,
    WIRE_BIT = 16,
    WIRE_JSON = 245,
    WIRE_DECIMAL = 246,
    WIRE_ENUM = 247,
    WIRE_SET = 248,
    WIRE_TINY_BLOB = 249,
    WIRE_MEDIUM_BLOB = 250,
    WIRE_LONG_BLOB = 251,
    WIRE_BLOB = 252,
    WIRE_VAR_STRING = 253,
    WIRE_STRING = 254,
};

/* Of an integer in the binary protocol; 0 for any other type. */
static inline size_t wire_integer_bytes(enum wire_type type)
{
    switch (type) {
    case WIRE_TINY:
        return 1;
    case WIRE_SHORT:
    case WIRE_YEAR:
        return 2;
    case WIRE_LONG:
    case WIRE_INT24:
        return 4;
    case WIRE_LONGLONG:
        return 8;
    default:
        return 0;
    }
}

static inline void put_length(struct buf *out, uint64_t length)
{
    if (LIKELY(length < TEXT_NULL)) {
        buf_put_byte(out, (uint8_t)length);
        return;
    }
    size_t size = length <= 0xffff ? 2 : length <= 0xffffff ? 3 : 8;
    buf_put_byte(out, size == 2 ? 0xfc : size == 3 ? 0xfd : 0xfe);
    buf_put_le(out, length, size);
}

static inline void put_counted(struct buf *out, struct slice bytes)
{
    put_length(out, bytes.len);
    buf_put(out, bytes);
}

static inline void put_terminated(struct buf *out, const char *text)
{
    buf_put(out, slice_of(text, strlen(text) + 1));
}

static inline uint64_t read_length(struct reader *reader)
{
    uint8_t first = read_byte(reader);
    if (first == TEXT_NULL || first == 0xff)
        reader_fail(reader);
    return first < TEXT_NULL ? first : read_le(reader, first == 0xfc ? 2 : first == 0xfd ? 3 : 8);
}

static inline struct slice read_counted(struct reader *reader)
{
    return read_bytes(reader, read_length(reader));
}

/* Up to a zero byte, which it skips, or to the end. */
static inline struct slice read_terminated(struct reader *reader)
{
    const uint8_t *zero = reader->rest.len > 0 ? memchr(reader->rest.data, 0, reader->rest.len) : NULL;
    struct slice text = read_bytes(reader, zero != NULL ? (size_t)(zero - reader->rest.data) : reader->rest.len);
    read_bytes(reader, zero != NULL);
    return text;
}
