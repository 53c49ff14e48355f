/* Functions that build JSON documents, or copy them with changes. */
#include "common/expr/functions/json_path.h"

static struct value build(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct json_writer writer = {0};
    enum json_tag tag = (enum json_tag)call->builtin->variant;
    size_t container = json_begin(&writer, tag);
    for (size_t i = 0; i < call->argument_count && writer.bytes.len <= eval->max_allowed_packet; i++) {
        if (tag == JSON_OBJECT) {
            json_write_key(&writer, convert_to_json_key(eval, arguments[i], argument_type(call, i)));
            i++;
        }
        convert_write_json(eval, arguments[i], argument_type(call, i), &writer);
    }
    json_end(&writer, container);
    return json_result(eval, &writer, call_label(eval, call));
}

/* The arguments past the least that the function takes come in pairs. */
static int resolve_paired(struct eval *eval, struct expr *call, struct error *err)
{
    if ((call->argument_count - call->builtin->arguments_min) % 2 != 0)
        return call_wrong_count(call->name, err);
    return result_json(eval, call, err);
}

enum change { SET, INSERT, REPLACE, REMOVE, ARRAY_APPEND, ARRAY_INSERT };

struct edit {
    struct json_writer writer;
    enum change change;
    struct slice value;
    const struct leg *end;
};

static bool adds_missing(const struct edit *edit, const struct leg *leg)
{
    return leg + 1 == edit->end && (edit->change == SET || edit->change == INSERT);
}

/* Writes an array's elements, or anything else as one element. */
static void write_elements(struct json_writer *writer, struct slice json)
{
    for (size_t i = 0; json_tag(json) == JSON_ARRAY && i < json_count(json); i++)
        json_write_document(writer, json_child(json, i));
    if (json_tag(json) != JSON_ARRAY)
        json_write_document(writer, json);
}

static void write_extended(struct json_writer *writer, struct slice json, struct slice value, bool is_in_front)
{
    size_t array = json_begin(writer, JSON_ARRAY);
    if (is_in_front)
        json_write_document(writer, value);
    write_elements(writer, json);
    if (!is_in_front)
        json_write_document(writer, value);
    json_end(writer, array);
}

static void write_edited(struct edit *edit, struct slice json, const struct leg *leg);

/* Whether the legs from `leg` on lead to `json` itself, as [0] does on what is no array. */
static bool leads_to_itself(const struct edit *edit, struct slice json, const struct leg *leg)
{
    while (leg < edit->end && leg->kind == LEG_CELL && json_tag(json) != JSON_ARRAY &&
           cell_position(leg->first, 1) == 0)
        leg++;
    return leg == edit->end;
}

/* Copies a container, and edits its child at `target`, if it has one there. */
static void write_children(struct edit *edit, struct slice json, const struct leg *leg, size_t target)
{
    bool is_last = leg + 1 == edit->end;
    size_t container = json_begin(&edit->writer, json_tag(json));
    for (size_t i = 0; i < json_count(json); i++) {
        if (i == target && edit->change == REMOVE && leads_to_itself(edit, json_child(json, i), leg + 1))
            continue;
        if (json_tag(json) == JSON_OBJECT)
            json_write_key(&edit->writer, json_key(json, i));
        if (i == target && is_last && edit->change == ARRAY_INSERT)
            json_write_document(&edit->writer, edit->value);
        if (i == target)
            write_edited(edit, json_child(json, i), leg + 1);
        else
            json_write_document(&edit->writer, json_child(json, i));
    }
    if (target == json_count(json) && adds_missing(edit, leg)) {
        json_write_key(&edit->writer, leg->key);
        json_write_document(&edit->writer, edit->value);
    }
    json_end(&edit->writer, container);
}

static void write_edited(struct edit *edit, struct slice json, const struct leg *leg)
{
    if (leg == edit->end && edit->change == ARRAY_APPEND) {
        write_extended(&edit->writer, json, edit->value, false);
    } else if (leg == edit->end) {
        json_write_document(&edit->writer, edit->change == SET || edit->change == REPLACE ? edit->value : json);
    } else if (leg->kind == LEG_MEMBER && json_tag(json) == JSON_OBJECT) {
        write_children(edit, json, leg, json_find_key(json, leg->key));
    } else if (leg->kind == LEG_MEMBER) {
        json_write_document(&edit->writer, json);
    } else {
        bool is_array = json_tag(json) == JSON_ARRAY;
        size_t count = is_array ? json_count(json) : 1;
        int64_t position = cell_position(leg->first, count);
        bool is_inside = position >= 0 && (size_t)position < count;
        if (is_inside && is_array)
            write_children(edit, json, leg, (size_t)position);
        else if (is_inside)
            write_edited(edit, json, leg + 1);
        else if (adds_missing(edit, leg) || (is_array && leg + 1 == edit->end && edit->change == ARRAY_INSERT))
            write_extended(&edit->writer, json, edit->value, position < 0);
        else
            json_write_document(&edit->writer, json);
    }
}

/* Each path or patch makes a whole new document, so a call with very many must be stopped on the way. */
static struct value next_version(struct eval *eval, const struct expr *call, struct json_writer *writer)
{
    size_t reserved = eval->arena->reserved_bytes;
    return eval_charged(eval, reserved, json_result(eval, writer, call_label(eval, call)));
}

static bool read_path(struct eval *eval, const struct expr *call, const struct value *arguments, size_t index,
                      struct json_path *path)
{
    enum change change = (enum change)call->builtin->variant;
    if (value_is_null(arguments[index]) ||
        !json_path_parse(
            eval, convert_to_text(eval, arguments[index], argument_type(call, index), &charsets[CHARSET_UTF8MB4]), true,
            path))
        return false;
    if (change == REMOVE && path->legs.len == 0)
        eval_fail(eval, ERR_JSON_VACUOUS_PATH, "The path expression '$' is not allowed in this context.");
    if (change == ARRAY_INSERT && (path->legs.len == 0 || path->legs.items[path->legs.len - 1].kind != LEG_CELL))
        eval_fail(eval, ERR_JSON_PATH_NOT_ARRAY_CELL, "A path expression is not a path to a cell in an array.");
    return !eval_has_failed(eval);
}

static struct value modify(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    enum change change = (enum change)call->builtin->variant;
    struct value document = arguments[0];
    for (size_t i = 1; i < call->argument_count && !value_is_null(document); i += change == REMOVE ? 1 : 2) {
        struct json_path path;
        if (!read_path(eval, call, arguments, i, &path))
            return VALUE_OF_NULL;
        struct edit edit = {.change = change, .end = path.legs.len == 0 ? NULL : path.legs.items + path.legs.len};
        if (change != REMOVE)
            edit.value = value_slice(convert_to_json_value(eval, arguments[i + 1], argument_type(call, i + 1)));
        write_edited(&edit, value_slice(document), path.legs.items);
        document = next_version(eval, call, &edit.writer);
    }
    return document;
}

/* JSON_MERGE_PATCH, as RFC 7396 has it, or JSON_MERGE_PRESERVE. `base` has NULL `data` if there is none. */
static void write_merged(struct json_writer *writer, struct slice base, struct slice added, bool is_patch)
{
    bool has_members = base.data != NULL && json_tag(base) == JSON_OBJECT;
    if (is_patch ? json_tag(added) != JSON_OBJECT : base.data == NULL) {
        json_write_document(writer, added);
        return;
    }
    if (!is_patch && (!has_members || json_tag(added) != JSON_OBJECT)) {
        size_t array = json_begin(writer, JSON_ARRAY);
        write_elements(writer, base);
        write_elements(writer, added);
        json_end(writer, array);
        return;
    }
    size_t object = json_begin(writer, JSON_OBJECT);
    for (size_t i = 0; has_members && i < json_count(base); i++) {
        if (json_find_key(added, json_key(base, i)) == json_count(added)) {
            json_write_key(writer, json_key(base, i));
            json_write_document(writer, json_child(base, i));
        }
    }
    for (size_t i = 0; i < json_count(added); i++) {
        if (is_patch && json_tag(json_child(added, i)) == JSON_NULL)
            continue;
        size_t index = has_members ? json_find_key(base, json_key(added, i)) : 0;
        json_write_key(writer, json_key(added, i));
        write_merged(writer, has_members && index < json_count(base) ? json_child(base, index) : SLICE_NONE,
                     json_child(added, i), is_patch);
    }
    json_end(writer, object);
}

static struct value merge(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    bool is_patch = call->builtin->variant;
    struct value document = arguments[0];
    for (size_t i = 1; i < call->argument_count; i++) {
        /* A patch that is no object replaces even an unknown document. */
        if (value_is_null(arguments[i]) || (is_patch && json_tag(value_slice(arguments[i])) != JSON_OBJECT)) {
            document = arguments[i];
        } else if (!value_is_null(document)) {
            struct json_writer writer = {0};
            write_merged(&writer, value_slice(document), value_slice(arguments[i]), is_patch);
            document = next_version(eval, call, &writer);
        }
    }
    return document;
}

/* clang-format off */
const struct builtin json_modify_builtins[] = {
    {"JSON_ARRAY",          0, ARGS_MANY, {ARG_ANY},           result_json,    build,  FN_TAKES_NULL, JSON_ARRAY},
    {"JSON_OBJECT",         0, ARGS_MANY, {ARG_ANY},           resolve_paired, build,  FN_TAKES_NULL, JSON_OBJECT},
    {"JSON_SET",            3, ARGS_MANY, {ARG_JSON, ARG_ANY}, resolve_paired, modify, FN_TAKES_NULL, SET},
    {"JSON_INSERT",         3, ARGS_MANY, {ARG_JSON, ARG_ANY}, resolve_paired, modify, FN_TAKES_NULL, INSERT},
    {"JSON_REPLACE",        3, ARGS_MANY, {ARG_JSON, ARG_ANY}, resolve_paired, modify, FN_TAKES_NULL, REPLACE},
    {"JSON_ARRAY_APPEND",   3, ARGS_MANY, {ARG_JSON, ARG_ANY}, resolve_paired, modify, FN_TAKES_NULL, ARRAY_APPEND},
    {"JSON_ARRAY_INSERT",   3, ARGS_MANY, {ARG_JSON, ARG_ANY}, resolve_paired, modify, FN_TAKES_NULL, ARRAY_INSERT},
    {"JSON_REMOVE",         2, ARGS_MANY, {ARG_JSON, ARG_ANY}, result_json,    modify, 0,             REMOVE},
    {"JSON_MERGE",          2, ARGS_MANY, {ARG_JSON},          result_json,    merge,  0,             false},
    {"JSON_MERGE_PRESERVE", 2, ARGS_MANY, {ARG_JSON},          result_json,    merge,  0,             false},
    {"JSON_MERGE_PATCH",    2, ARGS_MANY, {ARG_JSON},          result_json,    merge,  FN_TAKES_NULL, true},
    {0},
};
/* clang-format on */
