/* Typed values out of JSON: JSON_VALUE, and the columns of JSON_TABLE. Their calls take these arguments. */
#pragma once

#define JSON_COLUMN_FUNCTION "JSON_TABLE COLUMN"

enum {
    JSON_ARG_DOCUMENT,
    JSON_ARG_PATH,
    JSON_ARG_TYPE, /* a NULL of the result's type */
    JSON_ARG_FLAGS,
    JSON_ARG_ON_EMPTY, /* a default, or NULL; likewise the next */
    JSON_ARG_ON_ERROR,
    JSON_ARG_NAME, /* for messages */
    JSON_ARG_COUNT,
};

enum {
    JSON_FAILS_ON_EMPTY = 1,
    JSON_FAILS_ON_ERROR = 2,
    JSON_TESTS_EXISTENCE = 4,
};
