#include "common/node/text_file.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#define FILE_BYTES_MAX (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int text_file_read(const char *path, struct buf *text, struct error *err)
{
    g_autofree char *bytes = g_malloc0(FILE_BYTES_MAX + 2);
    FILE *file = fopen(path, "re");
    size_t len = file != NULL ? fread(bytes, 1, FILE_BYTES_MAX + 1, file) : 0;
    int failure = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL)
        fclose(file);
    if (failure != 0)
        return error_set(err, ERR_BAD_OPTION, "cannot read %s: %s", path, g_strerror(failure));
    if (len > FILE_BYTES_MAX)
        return error_set(err, ERR_BAD_OPTION, "%s is larger than %d KiB", path, (int)(FILE_BYTES_MAX / KIB));
    if (strlen(bytes) != len)
        return error_set(err, ERR_BAD_OPTION, "%s is UTF-16, or is not text; save it as UTF-8", path);

    size_t start = g_str_has_prefix(bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (const char *next = bytes + start; *next != '\0'; next++) {
        if (next[0] != '\r' || next[1] != '\n')
            buf_put_byte(text, *next == '\r' ? '\n' : (uint8_t)*next);
    }
    return 0;
}

int password_file_read(const char *path, size_t bytes_max, struct buf *password, struct error *err)
{
    if (text_file_read(path, password, err) < 0)
        return -1;
    const char *text = buf_string(password);
    size_t len = strcspn(text, "\n");
    if (len == 0 || len > bytes_max || len + strspn(text + len, "\n") != password->len)
        return error_set(err, ERR_BAD_OPTION, "%s must hold one line of 1 to %zu bytes", path, bytes_max);
    password->len = len;
    return 0;
}
