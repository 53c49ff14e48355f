#include "common/node/config_file.h"

#include <glib.h>

#include "common/node/text_file.h"

/* GKeyFile takes quotes and comments as part of a value, which in a path would quietly name another folder. */
static int check_value(const char *key, const char *value, struct error *err)
{
    if (value[0] == '"' || value[0] == '\'')
        return error_set(err, ERR_BAD_OPTION, "%s: write the value without quotes", key);
    if (g_regex_match_simple("(^|\\s)[#;]", value, G_REGEX_RAW, 0))
        return error_set(err, ERR_BAD_OPTION, "%s: a comment needs a line of its own", key);
    return 0;
}

static int take_keys(const struct program *program, GKeyFile *file, const char **texts, struct arena *arena,
                     struct error *err)
{
    g_auto(GStrv) keys = g_key_file_get_keys(file, program->config_section, NULL, NULL);
    for (char **key = keys; *key != NULL; key++) {
        size_t i = 0;
        while (i < program->option_count && strcmp(program->options[i].name, *key) != 0)
            i++;
        if (i == program->option_count)
            return error_set(err, ERR_BAD_OPTION, "unknown key '%s'", *key);
        if (texts[i] != NULL)
            return error_set(err, ERR_BAD_OPTION, "%s: it is set twice", *key);
        g_autofree char *value = g_key_file_get_value(file, program->config_section, *key, NULL);
        if (check_value(*key, g_strstrip(value), err) < 0)
            return -1;
        texts[i] = arena_string(arena, slice_of_string(value));
    }
    return 0;
}

static int parse(const struct program *program, struct buf *text, const char **texts, struct arena *arena,
                 struct error *err)
{
    const char *section = program->config_section;
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) failure = NULL;
    /* Without the flag, a key such as data[2] would be dropped unseen. */
    if (!g_key_file_load_from_data(file, buf_string(text), text->len, G_KEY_FILE_KEEP_TRANSLATIONS, &failure) &&
        failure->code != G_KEY_FILE_ERROR_GROUP_NOT_FOUND)
        return error_set(err, ERR_BAD_OPTION, "%s", failure->message);
    g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);
    for (char **name = sections; *name != NULL; name++) {
        if (strcmp(*name, section) != 0)
            return error_set(err, ERR_BAD_OPTION, "unknown section [%s]; this program reads [%s]", *name, section);
    }
    if (sections[0] == NULL)
        return error_set(err, ERR_BAD_OPTION, "the line [%s] must come before the settings", section);
    return take_keys(program, file, texts, arena, err);
}

int config_file_read(const struct program *program, const char *path, const char **texts, struct arena *arena,
                     struct error *err)
{
    struct buf text = {0};
    int result = text_file_read(path, &text, err);
    if (result == 0 && parse(program, &text, texts, arena, err) < 0)
        result = error_set(err, err->code, "%s: %s", path, err->message);
    buf_fini(&text);
    return result;
}
