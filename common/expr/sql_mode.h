/* The bits of sql_mode, which are MySQL's. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"

#define MODE_REAL_AS_FLOAT (UINT64_C(1) << 0)
#define MODE_PIPES_AS_CONCAT (UINT64_C(1) << 1)
#define MODE_ANSI_QUOTES (UINT64_C(1) << 2)
#define MODE_IGNORE_SPACE (UINT64_C(1) << 3)
#define MODE_ONLY_FULL_GROUP_BY (UINT64_C(1) << 5)
#define MODE_NO_UNSIGNED_SUBTRACTION (UINT64_C(1) << 6)
#define MODE_NO_DIR_IN_CREATE (UINT64_C(1) << 7)
#define MODE_ANSI (UINT64_C(1) << 18)
#define MODE_NO_AUTO_VALUE_ON_ZERO (UINT64_C(1) << 19)
#define MODE_NO_BACKSLASH_ESCAPES (UINT64_C(1) << 20)
#define MODE_STRICT_TRANS_TABLES (UINT64_C(1) << 21)
#define MODE_STRICT_ALL_TABLES (UINT64_C(1) << 22)
#define MODE_NO_ZERO_IN_DATE (UINT64_C(1) << 23)
#define MODE_NO_ZERO_DATE (UINT64_C(1) << 24)
#define MODE_ALLOW_INVALID_DATES (UINT64_C(1) << 25)
#define MODE_ERROR_FOR_DIVISION_BY_ZERO (UINT64_C(1) << 26)
#define MODE_TRADITIONAL (UINT64_C(1) << 27)
#define MODE_NO_AUTO_CREATE_USER (UINT64_C(1) << 28)
#define MODE_HIGH_NOT_PRECEDENCE (UINT64_C(1) << 29)
#define MODE_NO_ENGINE_SUBSTITUTION (UINT64_C(1) << 30)
#define MODE_PAD_CHAR_TO_FULL_LENGTH (UINT64_C(1) << 31)
#define MODE_TIME_TRUNCATE_FRACTIONAL (UINT64_C(1) << 32)

#define MODE_STRICT (MODE_STRICT_TRANS_TABLES | MODE_STRICT_ALL_TABLES)
#define MODE_DEFAULT \
    (MODE_ONLY_FULL_GROUP_BY | MODE_STRICT_TRANS_TABLES | MODE_NO_ZERO_IN_DATE | MODE_NO_ZERO_DATE | \
     MODE_ERROR_FOR_DIVISION_BY_ZERO | MODE_NO_AUTO_CREATE_USER | MODE_NO_ENGINE_SUBSTITUTION)

/* Reads names between commas, and expands ANSI and TRADITIONAL. Fails with ERR_WRONG_VALUE_FOR_VAR. */
MUST_CHECK int sql_mode_parse(struct slice text, uint64_t *mode, struct error *err);
void sql_mode_format(uint64_t mode, struct buf *out);
