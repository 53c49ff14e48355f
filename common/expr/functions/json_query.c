/* Functions that read JSON documents. */
#include "common/base/hashmap.h"
#include "common/expr/functions/json_path.h"

static int result_json_text(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_text(LONG_TEXT_BYTES, COLLATION_DEFAULT);
    return 0;
}

static bool find_paths(struct eval *eval, struct value document, const struct value *paths, size_t count,
                       bool wants_one, struct documents *found, bool *may_match_many)
{
    *may_match_many = count > 1;
    for (size_t i = 0; i < count; i++) {
        struct json_path path;
        if (!json_path_parse(eval, paths[i], wants_one, &path))
            return false;
        json_path_find(eval, &path, value_slice(document), found);
        *may_match_many |= path.may_match_many;
    }
    return found->len > 0;
}

/* The first argument, or what the optional path at `index` leads to in it. NULL `data` if nothing. */
static struct slice target_of(struct eval *eval, const struct expr *call, const struct value *arguments, size_t index)
{
    struct documents found = {0};
    if (index == call->argument_count)
        return value_slice(arguments[0]);
    return find_paths(eval, arguments[0], &arguments[index], 1, true, &found, &(bool){false}) ? found.items[0]
                                                                                              : SLICE_NONE;
}

struct value json_array_of(struct eval *eval, const struct expr *call, struct documents documents)
{
    struct json_writer writer = {0};
    size_t array = json_begin(&writer, JSON_ARRAY);
    for (size_t i = 0; i < documents.len && writer.bytes.len <= eval->max_allowed_packet; i++)
        json_write_document(&writer, documents.items[i]);
    json_end(&writer, array);
    return json_result(eval, &writer, call_label(eval, call));
}

static struct value extract(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct documents found = {0};
    bool may_match_many;
    if (!find_paths(eval, arguments[0], arguments + 1, call->argument_count - 1, false, &found, &may_match_many))
        return VALUE_OF_NULL;
    return may_match_many ? json_array_of(eval, call, found) : value_of_json(found.items[0]);
}

static struct value text_of(struct eval *eval, struct value document, bool is_pretty)
{
    struct buf text = {0};
    json_format(value_slice(document), is_pretty, &text);
    return string_from_buf(eval, &text);
}

struct value json_unquoted(struct eval *eval, struct value document)
{
    if (value_is_null(document) || json_tag(value_slice(document)) == JSON_STRING)
        return value_is_null(document) ? document : json_scalar(value_slice(document));
    struct value text = text_of(eval, document, false);
    return text.bytes[0] == '"' ? value_of_string(slice_of(text.bytes + 1, text.len - 2)) : text;
}

static struct value extract_text(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return json_unquoted(eval, extract(eval, call, arguments));
}

/* Text in UTF-8, for a function that takes nothing else. */
static struct value read_string(struct eval *eval, const struct expr *call, struct value value)
{
    const struct type *type = argument_type(call, 0);
    if (type->collation == NULL)
        return eval_fail(eval, ERR_INCORRECT_TYPE, "Incorrect type for argument 1 in function %s.",
                         call_label(eval, call));
    return value_of_string(convert_to_json_key(eval, value, type));
}

static struct value unquote(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[0].kind == VALUE_JSON)
        return json_unquoted(eval, arguments[0]);
    struct value text = read_string(eval, call, arguments[0]);
    if (text.len < 2 || text.bytes[0] != '"' || text.bytes[text.len - 1] != '"')
        return text;
    return json_unquoted(eval, convert_to_json_document(eval, text, &call->type, "json_unquote", 1));
}

static struct value quote(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct buf out = {0};
    json_quote(value_slice(read_string(eval, call, arguments[0])), &out);
    struct value text = string_from_buf(eval, &out);
    return result_fits_packet(eval, text.len, "json_quote") ? text : VALUE_OF_NULL;
}

static struct value pretty(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct value text = text_of(eval, arguments[0], true);
    return result_fits_packet(eval, text.len, "json_pretty") ? text : VALUE_OF_NULL;
}

static struct value valid(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    enum type_class class = type_class(argument_type(call, 0));
    if (class != CLASS_STRING && class != CLASS_JSON && class != CLASS_NULL)
        return value_of_int(false);
    if (value_is_null(arguments[0]))
        return VALUE_OF_NULL;
    convert_to_json_document(eval, arguments[0], argument_type(call, 0), "json_valid", 1);
    bool is_valid = !eval_has_failed(eval);
    if (eval->failure.code != ERR_JSON_TOO_DEEP)
        eval->failure.code = ERR_NONE;
    return value_of_int(is_valid);
}

static struct value type_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    static const char *const names[] = {
        [JSON_NULL] = "NULL",     [JSON_INT] = "INTEGER",     [JSON_UINT] = "UNSIGNED INTEGER",
        [JSON_DOUBLE] = "DOUBLE", [JSON_DECIMAL] = "DECIMAL", [JSON_STRING] = "STRING",
        [JSON_OBJECT] = "OBJECT", [JSON_ARRAY] = "ARRAY",     [JSON_FALSE] = "BOOLEAN",
        [JSON_TRUE] = "BOOLEAN",  [JSON_DATE] = "DATE",       [JSON_DATETIME] = "DATETIME",
        [JSON_TIME] = "TIME",     [JSON_BLOB] = "BLOB",
    };
    return value_of_string(slice_of_string(names[json_tag(value_slice(arguments[0]))]));
}

static int resolve_type_name(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(strlen("UNSIGNED INTEGER"), COLLATION_DEFAULT);
    return 0;
}

static struct value depth(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int((int64_t)json_depth(value_slice(arguments[0])));
}

/* A document is always stored afresh, so none of its bytes are free. */
static struct value storage(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(call->builtin->variant ? arguments[0].len : 0);
}

static struct value length(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct value target = call->argument_count == 1 ? arguments[0] : extract(eval, call, arguments);
    if (value_is_null(target))
        return target;
    return value_of_int(json_is_container(value_slice(target)) ? (int64_t)json_count(value_slice(target)) : 1);
}

static struct value keys(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice object = target_of(eval, call, arguments, 1);
    if (object.data == NULL || json_tag(object) != JSON_OBJECT)
        return VALUE_OF_NULL;
    struct json_writer writer = {0};
    size_t array = json_begin(&writer, JSON_ARRAY);
    for (size_t i = 0; i < json_count(object); i++)
        json_write_scalar(&writer, JSON_STRING, value_of_string(json_key(object, i)));
    json_end(&writer, array);
    return value_of_json(json_finish(&writer, eval->arena));
}

/* What is no array counts as an array of itself. */
static size_t element_count(struct slice json)
{
    return json_tag(json) == JSON_ARRAY ? json_count(json) : 1;
}

static struct slice element(struct slice json, size_t index)
{
    return json_tag(json) == JSON_ARRAY ? json_child(json, index) : json;
}

static bool contains(struct eval *eval, struct slice whole, struct slice part)
{
    if (json_tag(whole) == JSON_ARRAY) {
        for (size_t i = 0; i < element_count(part); i++) {
            struct slice wanted = element(part, i);
            bool is_found = false;
            for (size_t j = 0; j < json_count(whole) && !is_found; j++)
                is_found = contains(eval, json_child(whole, j), wanted);
            if (!is_found || eval_should_stop(eval, json_count(whole)))
                return false;
        }
        return true;
    }
    if (json_tag(whole) != JSON_OBJECT || json_tag(part) != JSON_OBJECT)
        return json_compare(whole, part) == 0;
    for (size_t i = 0; i < json_count(part); i++) {
        size_t index = json_find_key(whole, json_key(part, i));
        if (index == json_count(whole) || !contains(eval, json_child(whole, index), json_child(part, i)))
            return false;
    }
    return true;
}

static struct value contains_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice whole = target_of(eval, call, arguments, 2);
    return whole.data == NULL ? VALUE_OF_NULL : value_of_int(contains(eval, whole, value_slice(arguments[1])));
}

static bool has_element(struct slice array, struct slice wanted)
{
    for (size_t i = 0; i < element_count(array); i++) {
        if (json_compare(element(array, i), wanted) == 0)
            return true;
    }
    return false;
}

static struct value member_of(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(has_element(value_slice(arguments[1]),
                                    value_slice(convert_to_json_value(eval, arguments[0], argument_type(call, 0)))));
}

static struct value overlaps(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice a = value_slice(arguments[0]);
    struct slice b = value_slice(arguments[1]);
    bool are_objects = json_tag(a) == JSON_OBJECT && json_tag(b) == JSON_OBJECT;
    bool is_shared = false;
    for (size_t i = 0; i < (are_objects ? json_count(a) : element_count(a)) && !is_shared &&
                       !eval_should_stop(eval, are_objects ? 1 : b.len);
         i++) {
        size_t index = are_objects ? json_find_key(b, json_key(a, i)) : 0;
        is_shared = are_objects ? index < json_count(b) && json_compare(json_child(a, i), json_child(b, index)) == 0
                                : has_element(b, element(a, i));
    }
    return value_of_int(is_shared);
}

static bool read_one_or_all(struct eval *eval, const struct expr *call, struct value word, bool *wants_all)
{
    *wants_all = text_is_word(value_slice(word), "all");
    if (!*wants_all && !text_is_word(value_slice(word), "one"))
        eval_fail(eval, ERR_JSON_BAD_ONE_OR_ALL, "The oneOrAll argument to %s may take these values: 'one' or 'all'.",
                  call_label(eval, call));
    return !eval_has_failed(eval);
}

static struct value contains_path(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    bool wants_all;
    if (!read_one_or_all(eval, call, arguments[1], &wants_all))
        return VALUE_OF_NULL;
    for (size_t i = 2; i < call->argument_count; i++) {
        if (find_paths(eval, arguments[0], &arguments[i], 1, false, &(struct documents){0}, &(bool){false}) !=
            wants_all)
            return value_of_int(!wants_all);
    }
    return value_of_int(wants_all);
}

struct search {
    struct eval *eval;
    const struct collation *collation;
    struct slice pattern;
    uint32_t escape;
    bool wants_all;
    struct hashmap roots; /* by address: the parts that the paths allow */
    struct buf path;
    struct documents found;
};

static void search_in(struct search *search, struct slice json, bool is_allowed)
{
    is_allowed |= hashmap_get(&search->roots, HASH_KEY(json.data)) != NULL;
    if (is_allowed && json_tag(json) == JSON_STRING &&
        collation_like(search->collation, value_slice(json_scalar(json)), search->pattern, search->escape,
                       &search->eval->effort)) {
        struct json_writer writer = {0};
        json_write_scalar(&writer, JSON_STRING, value_of_string(buf_slice(&search->path)));
        VEC_PUSH(search->eval->arena, &search->found, json_finish(&writer, search->eval->arena));
    }
    size_t path_len = search->path.len;
    for (size_t i = 0; json_is_container(json) && i < json_count(json) && (search->wants_all || search->found.len == 0);
         i++) {
        if (json_tag(json) == JSON_OBJECT)
            json_path_put_member(json_key(json, i), &search->path);
        else
            buf_printf(&search->path, "[%zu]", i);
        search_in(search, json_child(json, i), is_allowed);
        search->path.len = path_len;
    }
}

static struct value search_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const size_t escape_index = 3, first_path = 4;
    for (size_t i = 0; i < call->argument_count; i++) {
        if (i != escape_index && value_is_null(arguments[i]))
            return VALUE_OF_NULL;
    }
    const struct collation *collation = expr_text_collation(eval, call->arguments[2]);
    struct search search = {eval, collation->charset->id == CHARSET_UTF8MB4 ? collation : COLLATION_DEFAULT,
                            value_slice(arguments[2]), '\\'};
    struct slice escape = call->argument_count > escape_index ? value_slice(arguments[escape_index]) : SLICE_NONE;
    if (escape.len > 0)
        search.escape = charset_next(search.collation->charset, &escape);
    if (escape.len > 0)
        return eval_fail(eval, ERR_WRONG_ARGUMENTS, "Incorrect arguments to ESCAPE");
    struct documents roots = {0};
    bool has_paths = call->argument_count > first_path;
    if (!read_one_or_all(eval, call, arguments[1], &search.wants_all) ||
        (has_paths && !find_paths(eval, arguments[0], arguments + first_path, call->argument_count - first_path, false,
                                  &roots, &(bool){false})))
        return VALUE_OF_NULL;
    for (size_t i = 0; i < roots.len; i++)
        hashmap_put(&search.roots, HASH_KEY(roots.items[i].data), &search);
    buf_put_byte(&search.path, '$');
    search_in(&search, value_slice(arguments[0]), !has_paths);
    buf_fini(&search.path);
    hashmap_fini(&search.roots);
    return search.found.len == 0   ? VALUE_OF_NULL
           : search.found.len == 1 ? value_of_json(search.found.items[0])
                                   : json_array_of(eval, call, search.found);
}

/* clang-format off */
const struct builtin json_query_builtins[] = {
    {"JSON_EXTRACT",       2, ARGS_MANY, {ARG_JSON, ARG_UTF8}, result_json,        extract},
    {"->",                 2, 2,         {ARG_JSON, ARG_UTF8}, result_json,        extract,      FN_INFIX},
    {"->>",                2, 2,         {ARG_JSON, ARG_UTF8}, result_json_text,   extract_text, FN_INFIX},
    {"JSON_STORAGE_SIZE",  1, 1,         {ARG_JSON},           result_int,         storage,      0, true},
    {"JSON_STORAGE_FREE",  1, 1,         {ARG_JSON},           result_int,         storage,      0, false},
    {"JSON_UNQUOTE",       1, 1,         {ARG_ANY},            result_json_text,   unquote},
    {"JSON_QUOTE",         1, 1,         {ARG_ANY},            result_json_text,   quote},
    {"JSON_PRETTY",        1, 1,         {ARG_JSON},           result_json_text,   pretty},
    {"JSON_VALID",         1, 1,         {ARG_ANY},            result_boolean,     valid,        FN_TAKES_NULL},
    {"JSON_TYPE",          1, 1,         {ARG_JSON},           resolve_type_name,  type_body},
    {"JSON_DEPTH",         1, 1,         {ARG_JSON},           result_small_int,   depth},
    {"JSON_LENGTH",        1, 2,         {ARG_JSON, ARG_UTF8}, result_small_int,   length},
    {"JSON_KEYS",          1, 2,         {ARG_JSON, ARG_UTF8}, result_json,        keys},
    {"JSON_CONTAINS",      2, 3, {ARG_JSON, ARG_JSON, ARG_UTF8}, result_boolean,   contains_body},
    {"JSON_CONTAINS_PATH", 3, ARGS_MANY, {ARG_JSON, ARG_UTF8}, result_boolean,     contains_path},
    {"JSON_OVERLAPS",      2, 2,         {ARG_JSON},           result_boolean,     overlaps},
    {"MEMBER OF",          2, 2,         {ARG_ANY, ARG_JSON},  result_boolean,     member_of,    FN_INFIX},
    {"JSON_SEARCH",        3, ARGS_MANY, {ARG_JSON, ARG_UTF8}, result_json,        search_body,  FN_TAKES_NULL},
    {0},
};
/* clang-format on */
