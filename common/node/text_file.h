/* Small files that people write, read while a program starts. Both calls block, and fail with ERR_BAD_OPTION. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"

/* Fills the empty `text`, without a byte order mark, and with every kind of line ending as "\n". */
MUST_CHECK int text_file_read(const char *path, struct buf *text, struct error *err);

/* Fills the empty `password` with the file's one line. */
MUST_CHECK int password_file_read(const char *path, size_t bytes_max, struct buf *password, struct error *err);
