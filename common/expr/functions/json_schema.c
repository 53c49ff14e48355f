/* JSON Schema, in draft 4 as MySQL has it. A keyword whose value is of the wrong kind is ignored, as there. */
#include <glib.h>
#include <math.h>

#include "common/base/hashmap.h"
#include "common/expr/functions/json_path.h"

/* References may lead round in a circle without entering the document. */
#define SCHEMA_DEPTH_MAX (4 * JSON_DEPTH_MAX)
#define STEPS_PER_CHECK 64

/* A part of a document, with the way to it. */
struct place {
    struct slice json; /* NULL `data` if there is none */
    const struct place *parent;
    struct slice key; /* in an object */
    size_t index;     /* in an array */
};

struct validator {
    struct eval *eval;
    struct place root;
    unsigned depth;
    /* Of the last check that failed. */
    const char *keyword;
    struct buf schema_location;
    struct buf document_location;
};

struct check {
    struct validator *validator;
    const struct place *schema;
    const struct place *document;
};

static bool is_of(struct slice json, enum json_tag tag)
{
    return json.data != NULL && json_tag(json) == tag;
}

static struct place child(const struct place *parent, size_t index)
{
    bool is_object = json_tag(parent->json) == JSON_OBJECT;
    return (struct place){json_child(parent->json, index), parent,
                          is_object ? json_key(parent->json, index) : SLICE_NONE, index};
}

static struct place member(const struct place *parent, struct slice key)
{
    if (!is_of(parent->json, JSON_OBJECT))
        return (struct place){0};
    size_t index = json_find_key(parent->json, key);
    return index < json_count(parent->json) ? child(parent, index) : (struct place){0};
}

static struct place keyword_of(const struct check *check, const char *keyword)
{
    return member(check->schema, slice_of_string(keyword));
}

static size_t count_if(struct slice json, enum json_tag tag)
{
    return is_of(json, tag) ? json_count(json) : 0;
}

/* A JSON pointer in a URI's fragment. */
static void put_location(const struct place *place, struct buf *out)
{
    if (place->parent == NULL) {
        out->len = 0;
        buf_put_byte(out, '#');
        return;
    }
    put_location(place->parent, out);
    buf_put_byte(out, '/');
    if (place->key.data == NULL)
        buf_printf(out, "%zu", place->index);
    for (const uint8_t *byte = place->key.data; byte != NULL && byte < place->key.data + place->key.len; byte++) {
        if (*byte == '~' || *byte == '/')
            buf_put_string(out, *byte == '~' ? "~0" : "~1");
        else
            buf_printf(out, g_ascii_isalnum(*byte) || *byte == '-' || *byte == '.' || *byte == '_' ? "%c" : "%%%02X",
                       *byte);
    }
}

static bool require(const struct check *check, bool holds, const char *keyword)
{
    if (!holds) {
        check->validator->keyword = keyword;
        put_location(check->schema, &check->validator->schema_location);
        put_location(check->document, &check->validator->document_location);
    }
    return holds;
}

static bool validate(struct validator *validator, const struct place *schema, const struct place *document);

/* ---- Scalars ---- */

static bool has_type(struct slice json, struct slice name)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",      [JSON_INT] = "integer",   [JSON_UINT] = "integer",  [JSON_DOUBLE] = "number",
        [JSON_DECIMAL] = "number", [JSON_STRING] = "string", [JSON_OBJECT] = "object", [JSON_ARRAY] = "array",
        [JSON_FALSE] = "boolean",  [JSON_TRUE] = "boolean",  [JSON_DATE] = "string",   [JSON_DATETIME] = "string",
        [JSON_TIME] = "string",    [JSON_BLOB] = "string",
    };
    struct slice wanted = is_of(name, JSON_STRING) ? value_slice(json_scalar(name)) : SLICE_NONE;
    return slice_equal(wanted, slice_of_string(names[json_tag(json)])) ||
           (json_is_number(json) && slice_equal(wanted, SLICE_LITERAL("number")));
}

static bool check_kind(const struct check *check)
{
    struct slice json = check->document->json, type = keyword_of(check, "type").json;
    struct slice choices = keyword_of(check, "enum").json;
    bool is_of_type = type.data == NULL || has_type(json, type);
    for (size_t i = 0; i < count_if(type, JSON_ARRAY); i++)
        is_of_type |= has_type(json, json_child(type, i));
    bool is_listed = count_if(choices, JSON_ARRAY) == 0;
    for (size_t i = 0; !is_listed && i < json_count(choices); i++)
        is_listed = json_compare(json, json_child(choices, i)) == 0;
    eval_should_stop(check->validator->eval, choices.len);
    return require(check, is_of_type, "type") && require(check, is_listed, "enum");
}

static double real_of(struct eval *eval, struct slice number)
{
    struct type type = type_of(TYPE_JSON);
    return convert_to_double(eval, value_of_json(number), &type);
}

static struct slice number_keyword(const struct check *check, const char *keyword)
{
    struct slice json = keyword_of(check, keyword).json;
    return json.data != NULL && json_is_number(json) ? json : SLICE_NONE;
}

/* `side` is 1 for a lower bound, and -1 for an upper one. */
static bool check_bound(const struct check *check, const char *keyword, const char *exclusive, int side)
{
    struct slice bound = number_keyword(check, keyword);
    int margin = bound.data != NULL ? side * json_compare(check->document->json, bound) : 1;
    return require(check, margin > 0 || (margin == 0 && !is_of(keyword_of(check, exclusive).json, JSON_TRUE)), keyword);
}

static bool check_number(const struct check *check)
{
    struct eval *eval = check->validator->eval;
    struct slice step = number_keyword(check, "multipleOf");
    double divisor = step.data != NULL ? real_of(eval, step) : 0, number = fabs(real_of(eval, check->document->json));
    bool are_whole = divisor > 0 && json_tag(step) <= JSON_UINT && json_tag(check->document->json) <= JSON_UINT;
    bool is_multiple = are_whole
                           ? value_integer(json_scalar(check->document->json)) % value_integer(json_scalar(step)) == 0
                           : divisor <= 0 || number - floor(number / divisor) * divisor <= 0;
    return check_bound(check, "minimum", "exclusiveMinimum", 1) &&
           check_bound(check, "maximum", "exclusiveMaximum", -1) && require(check, is_multiple, "multipleOf");
}

static bool check_size(const struct check *check, size_t size, const char *least, const char *most)
{
    struct eval *eval = check->validator->eval;
    struct slice low = number_keyword(check, least), high = number_keyword(check, most);
    return require(check, low.data == NULL || (double)size >= real_of(eval, low), least) &&
           require(check, high.data == NULL || (double)size <= real_of(eval, high), most);
}

static bool matches(struct eval *eval, struct slice text, struct slice pattern)
{
    if (pattern.len == 0)
        return true;
    struct arena *callers_arena = eval->arena, scratch = {0};
    size_t spent_bytes = eval->spent_bytes;
    eval->arena = &scratch;
    struct type type = type_text(LONG_TEXT_BYTES, COLLATION_DEFAULT);
    const struct expr *operands[] = {expr_column(eval, 0, type, NULL), expr_column(eval, 1, type, NULL)}, *call;
    struct value row[] = {value_of_string(text), value_of_string(pattern)};
    struct error err;
    bool is_match = expr_call(eval, "REGEXP", operands, ARRAY_LEN(operands), &call, &err) == 0 &&
                    expr_truth(eval, call, row) == TRUTH_TRUE;
    eval->arena = callers_arena;
    eval->spent_bytes = spent_bytes;
    arena_fini(&scratch);
    return is_match;
}

static bool check_string(const struct check *check)
{
    struct eval *eval = check->validator->eval;
    struct slice text = value_slice(json_unquoted(eval, value_of_json(check->document->json)));
    struct slice pattern = keyword_of(check, "pattern").json;
    return check_size(check, charset_count(&charsets[CHARSET_UTF8MB4], text), "minLength", "maxLength") &&
           require(check, !is_of(pattern, JSON_STRING) || matches(eval, text, value_slice(json_scalar(pattern))),
                   "pattern");
}

/* ---- Arrays and objects ---- */

static bool are_distinct(struct slice array)
{
    struct arena arena = {0};
    struct hashmap seen = {0};
    struct buf key = {0};
    bool is_new = true;
    for (size_t i = 0; is_new && i < json_count(array); i++, key.len = 0) {
        json_sort_key(json_child(array, i), &key);
        is_new = hashmap_put(&seen, arena_copy(&arena, buf_slice(&key)), &seen) == NULL;
    }
    buf_fini(&key);
    hashmap_fini(&seen);
    arena_fini(&arena);
    return is_new;
}

static bool check_additional(const struct check *check, const char *keyword, const struct place *part)
{
    struct place schema = keyword_of(check, keyword);
    return require(&(struct check){check->validator, check->schema, part}, !is_of(schema.json, JSON_FALSE), keyword) &&
           validate(check->validator, &schema, part);
}

static bool check_array(const struct check *check)
{
    struct slice array = check->document->json;
    struct place items = keyword_of(check, "items");
    bool is_tuple = is_of(items.json, JSON_ARRAY);
    for (size_t i = 0; i < json_count(array); i++) {
        struct place element = child(check->document, i);
        bool is_additional = is_tuple && i >= json_count(items.json);
        struct place schema = is_tuple && !is_additional ? child(&items, i) : items;
        if (!(is_additional ? check_additional(check, "additionalItems", &element)
                            : validate(check->validator, &schema, &element)))
            return false;
    }
    return require(check, !is_of(keyword_of(check, "uniqueItems").json, JSON_TRUE) || are_distinct(array),
                   "uniqueItems") &&
           check_size(check, json_count(array), "minItems", "maxItems");
}

static bool check_member(const struct check *check, const struct place *part)
{
    struct place named = keyword_of(check, "properties"), patterns = keyword_of(check, "patternProperties");
    struct place schema = member(&named, part->key);
    bool is_described = schema.json.data != NULL;
    if (!validate(check->validator, &schema, part))
        return false;
    for (size_t i = 0; i < count_if(patterns.json, JSON_OBJECT); i++) {
        schema = child(&patterns, i);
        if (!matches(check->validator->eval, part->key, schema.key))
            continue;
        is_described = true;
        if (!validate(check->validator, &schema, part))
            return require(&(struct check){check->validator, check->schema, part}, false, "patternProperties");
    }
    return is_described || check_additional(check, "additionalProperties", part);
}

static bool has_members(const struct place *object, struct slice names)
{
    for (size_t i = 0; i < count_if(names, JSON_ARRAY); i++) {
        struct slice name = json_child(names, i);
        if (is_of(name, JSON_STRING) && member(object, value_slice(json_scalar(name))).json.data == NULL)
            return false;
    }
    return true;
}

static bool check_object(const struct check *check)
{
    const struct place *object = check->document;
    for (size_t i = 0; i < json_count(object->json); i++) {
        struct place part = child(object, i);
        if (!check_member(check, &part))
            return false;
    }
    if (!require(check, has_members(object, keyword_of(check, "required").json), "required") ||
        !check_size(check, json_count(object->json), "minProperties", "maxProperties"))
        return false;
    struct place dependencies = keyword_of(check, "dependencies");
    for (size_t i = 0; i < count_if(dependencies.json, JSON_OBJECT); i++) {
        struct place needed = child(&dependencies, i);
        if (member(object, needed.key).json.data != NULL &&
            !require(check, has_members(object, needed.json) && validate(check->validator, &needed, object),
                     "dependencies"))
            return false;
    }
    return true;
}

/* ---- Schemas made of others ---- */

/* Whether so many of the keyword's schemas hold, if it has any. A `least` of SIZE_MAX means all. */
static bool check_alternatives(const struct check *check, const char *keyword, size_t least, size_t most)
{
    struct place schemas = keyword_of(check, keyword);
    size_t count = count_if(schemas.json, JSON_ARRAY), held = 0;
    for (size_t i = 0; i < count; i++) {
        struct place schema = child(&schemas, i);
        held += validate(check->validator, &schema, check->document);
    }
    return require(check, held >= MIN(least, count) && held <= most, keyword);
}

static bool check_combinations(const struct check *check)
{
    struct place refused = keyword_of(check, "not");
    return check_alternatives(check, "allOf", SIZE_MAX, SIZE_MAX) && check_alternatives(check, "anyOf", 1, SIZE_MAX) &&
           check_alternatives(check, "oneOf", 1, 1) &&
           require(check, !is_of(refused.json, JSON_OBJECT) || !validate(check->validator, &refused, check->document),
                   "not");
}

/* `pointer` is what is left of a reference at `place`. One that leads nowhere allows anything. */
static bool follow_reference(const struct check *check, const struct place *place, struct slice pointer)
{
    if (pointer.len == 0 || place->json.data == NULL)
        return validate(check->validator, place, check->document);
    struct slice token = text_take_item(&pointer, '/');
    struct buf key = {0};
    for (size_t i = 0; i < token.len; i++) {
        bool is_escaped = token.data[i] == '~' && i + 1 < token.len;
        buf_put_byte(&key, !is_escaped ? token.data[i] : token.data[++i] == '0' ? '~' : '/');
    }
    struct place next = member(place, buf_slice(&key));
    int128_t index;
    if (parse_integer(token, &index) == PARSE_OK && index >= 0 && index < count_if(place->json, JSON_ARRAY))
        next = child(place, (size_t)index);
    buf_fini(&key);
    check->validator->depth++;
    bool is_valid = follow_reference(check, &next, pointer);
    check->validator->depth--;
    return is_valid;
}

static bool check_all(const struct check *check)
{
    struct slice json = check->document->json, reference = keyword_of(check, "$ref").json;
    if (is_of(reference, JSON_STRING)) {
        struct slice pointer = value_slice(json_scalar(reference));
        if (slice_equal(text_take_item(&pointer, '/'), SLICE_LITERAL("#")))
            return follow_reference(check, &check->validator->root, pointer);
        eval_fail(check->validator->eval, ERR_NOT_SUPPORTED_YET, "A JSON Schema may refer only to its own parts");
        return false;
    }
    enum json_tag tag = json_tag(json);
    return check_kind(check) && (!json_is_number(json) || check_number(check)) &&
           ((tag != JSON_STRING && tag < JSON_DATE) || check_string(check)) &&
           (tag != JSON_ARRAY || check_array(check)) && (tag != JSON_OBJECT || check_object(check)) &&
           check_combinations(check);
}

static bool validate(struct validator *validator, const struct place *schema, const struct place *document)
{
    if (validator->depth >= SCHEMA_DEPTH_MAX)
        fail_json_too_deep(validator->eval);
    if (eval_should_stop(validator->eval, STEPS_PER_CHECK) || !is_of(schema->json, JSON_OBJECT))
        return !eval_has_failed(validator->eval);
    validator->depth++;
    bool is_valid = check_all(&(struct check){validator, schema, document});
    validator->depth--;
    return is_valid;
}

/* ---- The functions ---- */

static struct value report_of(struct eval *eval, struct validator *validator, bool is_valid)
{
    struct json_writer writer = {0};
    size_t object = json_begin(&writer, JSON_OBJECT);
    json_write_key(&writer, SLICE_LITERAL("valid"));
    json_write_scalar(&writer, is_valid ? JSON_TRUE : JSON_FALSE, value_of_int(is_valid));
    const char *schema = buf_string(&validator->schema_location), *document = buf_string(&validator->document_location);
    const char *reason = arena_printf(
        eval->arena, "The JSON document location '%s' failed requirement '%s' at JSON Schema location '%s'", document,
        validator->keyword, schema);
    const char *members[][2] = {{"reason", reason},
                                {"schema-location", schema},
                                {"document-location", document},
                                {"schema-failed-keyword", validator->keyword}};
    for (size_t i = 0; !is_valid && i < ARRAY_LEN(members); i++) {
        json_write_key(&writer, slice_of_string(members[i][0]));
        json_write_scalar(&writer, JSON_STRING, value_of_string(slice_of_string(members[i][1])));
    }
    json_end(&writer, object);
    return value_of_json(json_finish(&writer, eval->arena));
}

static struct value check_document(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct validator validator = {eval, {value_slice(arguments[0])}, .keyword = ""};
    if (json_tag(validator.root.json) != JSON_OBJECT)
        return eval_fail(eval, ERR_INVALID_JSON_TYPE,
                         "Invalid JSON type in argument 1 to function %s; an object is required.",
                         call_label(eval, call));
    bool is_valid = validate(&validator, &validator.root, &(struct place){value_slice(arguments[1])});
    struct value result = call->type.id == TYPE_JSON ? report_of(eval, &validator, is_valid) : value_of_int(is_valid);
    buf_fini(&validator.schema_location);
    buf_fini(&validator.document_location);
    return eval_has_failed(eval) ? VALUE_OF_NULL : result;
}

/* clang-format off */
const struct builtin json_schema_builtins[] = {
    {"JSON_SCHEMA_VALID",             2, 2, {ARG_JSON}, result_boolean, check_document},
    {"JSON_SCHEMA_VALIDATION_REPORT", 2, 2, {ARG_JSON}, result_json,    check_document},
    {0},
};
/* clang-format on */
