#include "common/expr/sql_mode.h"

#include "common/types/charset.h"

#define MODE(name, implied) \
    { \
#name, MODE_##name, implied \
    }

static const struct {
    const char *name;
    uint64_t bit;
    uint64_t implied;
} modes[] = {
    MODE(REAL_AS_FLOAT, 0),
    MODE(PIPES_AS_CONCAT, 0),
    MODE(ANSI_QUOTES, 0),
    MODE(IGNORE_SPACE, 0),
    MODE(ONLY_FULL_GROUP_BY, 0),
    MODE(NO_UNSIGNED_SUBTRACTION, 0),
    MODE(NO_DIR_IN_CREATE, 0),
    MODE(ANSI,
         MODE_REAL_AS_FLOAT | MODE_PIPES_AS_CONCAT | MODE_ANSI_QUOTES | MODE_IGNORE_SPACE | MODE_ONLY_FULL_GROUP_BY),
    MODE(NO_AUTO_VALUE_ON_ZERO, 0),
    MODE(NO_BACKSLASH_ESCAPES, 0),
    MODE(STRICT_TRANS_TABLES, 0),
    MODE(STRICT_ALL_TABLES, 0),
    MODE(NO_ZERO_IN_DATE, 0),
    MODE(NO_ZERO_DATE, 0),
    MODE(ALLOW_INVALID_DATES, 0),
    MODE(ERROR_FOR_DIVISION_BY_ZERO, 0),
    MODE(TRADITIONAL, MODE_STRICT | MODE_NO_ZERO_IN_DATE | MODE_NO_ZERO_DATE | MODE_ERROR_FOR_DIVISION_BY_ZERO |
                          MODE_NO_ENGINE_SUBSTITUTION),
    MODE(NO_AUTO_CREATE_USER, 0),
    MODE(HIGH_NOT_PRECEDENCE, 0),
    MODE(NO_ENGINE_SUBSTITUTION, 0),
    MODE(PAD_CHAR_TO_FULL_LENGTH, 0),
    MODE(TIME_TRUNCATE_FRACTIONAL, 0),
};

int sql_mode_parse(struct slice text, uint64_t *mode, struct error *err)
{
    uint64_t bits = 0;
    for (text = text_without_trailing_spaces(text); text.len > 0;) {
        struct slice name = text_take_item(&text, ',');
        if (name.len == 0)
            continue;
        size_t i = 0;
        while (i < ARRAY_LEN(modes) && !text_is_word(name, modes[i].name))
            i++;
        if (i == ARRAY_LEN(modes))
            return error_set(err, ERR_WRONG_VALUE_FOR_VAR, "Variable 'sql_mode' can't be set to the value of '%.*s'",
                             SLICE_PRINTF(name));
        bits |= modes[i].bit | modes[i].implied;
    }
    if ((bits & MODE_PAD_CHAR_TO_FULL_LENGTH) != 0)
        return error_set(err, ERR_NOT_SUPPORTED_YET, "The sql_mode PAD_CHAR_TO_FULL_LENGTH is not supported");
    *mode = bits;
    return 0;
}

void sql_mode_format(uint64_t mode, struct buf *out)
{
    const char *separator = "";
    for (size_t i = 0; i < ARRAY_LEN(modes); i++) {
        if ((mode & modes[i].bit) != 0) {
            buf_printf(out, "%s%s", separator, modes[i].name);
            separator = ",";
        }
    }
}
