#include "common/expr/functions/json_path.h"

#include <glib.h>

#include "common/base/hashmap.h"

/* Twice what can match, apart from legs that stand still. It bounds the recursion of whoever follows a path. */
#define LEGS_MAX ((size_t)2 * JSON_DEPTH_MAX)

static bool take(struct slice *text, const char *token)
{
    text_take_while(text, G_ASCII_SPACE);
    bool is_there = slice_has_prefix(*text, slice_of_string(token));
    *text = slice_after(*text, is_there ? strlen(token) : 0);
    return is_there;
}

static bool take_index(struct slice *text, struct cell_index *index)
{
    index->is_from_last = take(text, "last");
    if (index->is_from_last && !take(text, "-"))
        return true;
    text_take_while(text, G_ASCII_SPACE);
    int128_t distance;
    bool is_number = parse_integer(text_take_while(text, G_ASCII_DIGIT), &distance) == PARSE_OK;
    index->distance = (uint32_t)distance;
    return is_number && distance <= UINT32_MAX;
}

static bool take_cells(struct slice *text, struct leg *leg)
{
    leg->kind = LEG_ALL_CELLS;
    if (take(text, "*"))
        return take(text, "]");
    if (!take_index(text, &leg->first))
        return false;
    leg->kind = take(text, "to ") ? LEG_RANGE : LEG_CELL;
    if (leg->kind == LEG_CELL)
        leg->last = leg->first;
    else if (!take_index(text, &leg->last))
        return false;
    bool is_backward =
        leg->first.is_from_last == leg->last.is_from_last && cell_position(leg->first, 0) > cell_position(leg->last, 0);
    return !is_backward && take(text, "]");
}

static bool is_identifier(struct slice key)
{
    for (struct slice rest = key; rest.len > 0;) {
        bool is_first = rest.len == key.len;
        uint32_t code = charset_next(&charsets[CHARSET_UTF8MB4], &rest);
        if (code != '$' && code != '_' && !g_unichar_isalpha(code) &&
            (is_first || !(g_unichar_isdigit(code) || g_unichar_ismark(code))))
            return false;
    }
    return key.len > 0;
}

static bool take_member(struct eval *eval, struct slice *text, struct leg *leg)
{
    leg->kind = take(text, "*") ? LEG_ALL_MEMBERS : LEG_MEMBER;
    if (leg->kind == LEG_ALL_MEMBERS)
        return true;
    size_t len = 0;
    bool is_quoted = slice_has_prefix(*text, SLICE_LITERAL("\""));
    if (is_quoted) {
        for (len = 1; len < text->len && text->data[len] != '"'; len++)
            len += text->data[len] == '\\';
        len = MIN(len + 1, text->len);
    }
    while (!is_quoted && len < text->len && strchr(".[* \t\n", text->data[len]) == NULL)
        len++;
    leg->key = slice_of(text->data, len);
    *text = slice_after(*text, len);
    if (!is_quoted)
        return is_identifier(leg->key);
    struct slice string;
    if (!json_parse(leg->key, eval->arena, &string, &(struct json_syntax_error){0}))
        return false;
    leg->key = value_slice(json_scalar(string));
    return true;
}

static bool take_leg(struct eval *eval, struct slice *text, struct leg *leg)
{
    if (take(text, "."))
        return take_member(eval, text, leg);
    if (take(text, "["))
        return take_cells(text, leg);
    leg->kind = LEG_DESCENDANTS;
    return take(text, "**") && !take(text, "*") && text->len > 0;
}

bool json_path_parse(struct eval *eval, struct value text, bool wants_one, struct json_path *path)
{
    struct slice rest = value_slice(text);
    *path = (struct json_path){0};
    bool is_valid = take(&rest, "$");
    for (text_take_while(&rest, G_ASCII_SPACE); is_valid && rest.len > 0; text_take_while(&rest, G_ASCII_SPACE)) {
        struct leg leg = {0};
        is_valid = path->legs.len < LEGS_MAX && take_leg(eval, &rest, &leg);
        path->may_match_many |= leg.kind >= LEG_RANGE;
        VEC_PUSH(eval->arena, &path->legs, leg);
    }
    if (!is_valid)
        eval_fail(eval, ERR_INVALID_JSON_PATH,
                  "Invalid JSON path expression. The error is around character position %zu.", text.len - rest.len);
    else if (wants_one && path->may_match_many)
        eval_fail(eval, ERR_INVALID_JSON_PATH_WILDCARD,
                  "In this situation, path expressions may not contain the * and ** tokens or an array range.");
    return !eval_has_failed(eval);
}

struct step {
    struct arena *arena;
    struct documents found;
    bool may_repeat;     /* a LEG_DESCENDANTS has been taken */
    struct hashmap seen; /* by address */
};

/* Returns whether it is new. */
static bool reach(struct step *step, struct slice json)
{
    if (step->may_repeat && hashmap_put(&step->seen, arena_copy(step->arena, HASH_KEY(json.data)), step) != NULL)
        return false;
    VEC_PUSH(step->arena, &step->found, json);
    return true;
}

static void follow(struct step *step, const struct leg *leg, struct slice json)
{
    bool is_array = json_tag(json) == JSON_ARRAY;
    bool is_object = json_tag(json) == JSON_OBJECT;
    size_t count = json_is_container(json) ? json_count(json) : 0;
    int64_t first = 0, last = (int64_t)count - 1;
    if (leg->kind == LEG_MEMBER) {
        first = is_object ? (int64_t)json_find_key(json, leg->key) : INT64_MAX;
        last = MIN(first, last);
    } else if (leg->kind == LEG_CELL || leg->kind == LEG_RANGE) {
        count = is_array ? count : 1;
        first = MAX(cell_position(leg->first, count), 0);
        last = MIN(cell_position(leg->last, count), (int64_t)count - 1);
    } else if (leg->kind == LEG_DESCENDANTS ? !reach(step, json)
               : leg->kind == LEG_ALL_CELLS ? !is_array
                                            : !is_object) {
        return;
    }
    bool stands_still = (leg->kind == LEG_CELL || leg->kind == LEG_RANGE) && !is_array;
    for (int64_t i = first; i <= last; i++) {
        if (leg->kind == LEG_DESCENDANTS)
            follow(step, leg, json_child(json, (size_t)i));
        else
            reach(step, stands_still ? json : json_child(json, (size_t)i));
    }
}

void json_path_find(struct eval *eval, const struct json_path *path, struct slice json, struct documents *found)
{
    struct documents reached = {&json, 1, 1};
    bool may_repeat = false;
    for (size_t i = 0; i < path->legs.len; i++) {
        may_repeat |= path->legs.items[i].kind == LEG_DESCENDANTS;
        struct step step = {.arena = eval->arena, .may_repeat = may_repeat};
        for (size_t j = 0; j < reached.len; j++)
            follow(&step, &path->legs.items[i], reached.items[j]);
        hashmap_fini(&step.seen);
        reached = step.found;
    }
    for (size_t i = 0; i < reached.len; i++)
        VEC_PUSH(eval->arena, found, reached.items[i]);
}

void json_path_put_member(struct slice key, struct buf *out)
{
    buf_put_byte(out, '.');
    if (is_identifier(key))
        buf_put(out, key);
    else
        json_quote(key, out);
}
