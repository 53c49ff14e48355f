/* Regular expressions, by PCRE2. Text is matched as UTF-8, and binary strings as bytes. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <glib.h>
#include <pcre2.h>

#include "common/expr/coerce.h"

/* PCRE2 limits the steps from each starting place, and does not count a run over the text as more than one. So a match
 * that cannot pause gets this many steps divided by the square of the text's length, and none if that is too few. */
#define UNPAUSED_WORK_MAX ((uint64_t)1 << 26)
#define UNPAUSED_STEPS_MIN 16
#define UNPAUSED_STEPS_MAX 10000
/* For a match that can pause: how many items of the pattern it may try, and how many more for each byte of text. */
#define MATCH_ITEMS_MAX 10000000
#define MATCH_ITEMS_PER_BYTE 100
#define STEPS_PER_ITEM 16
#define MATCH_HEAP_KIB_MAX 8192

/* The index of the argument with the match type, such as 'ci', is in each row's `variant`. */

static const struct charset *matching_charset(const struct expr *call)
{
    return &charsets[call->collation == COLLATION_BINARY ? CHARSET_BINARY : CHARSET_UTF8MB4];
}

static struct slice matching_text(struct eval *eval, const struct expr *call, struct value text)
{
    struct slice converted = text.len == 0 ? SLICE_LITERAL("") : value_slice(text);
    charset_convert(call->collation->charset, matching_charset(call), &converted, eval->arena);
    return converted;
}

static struct value result_text_of(struct eval *eval, const struct expr *call, struct slice text)
{
    charset_convert(matching_charset(call), call->collation->charset, &text, eval->arena);
    return value_of_string(text);
}

static void *allocate_in_arena(PCRE2_SIZE size, void *arena)
{
    return arena_alloc(arena, size);
}

static void leave_to_arena(void *memory, void *arena)
{
}

static uint32_t read_options(struct eval *eval, const struct expr *call, struct slice match_type)
{
    uint32_t options = call->collation->weights != NULL ? PCRE2_CASELESS : 0;
    for (size_t i = 0; i < match_type.len; i++) {
        uint8_t letter = match_type.data[i];
        if (letter == 'c')
            options &= ~PCRE2_CASELESS;
        else if (letter == 'i' || letter == 'm' || letter == 'n')
            options |= letter == 'i' ? PCRE2_CASELESS : letter == 'm' ? PCRE2_MULTILINE : PCRE2_DOTALL;
        else if (letter != 'u')
            eval_fail(eval, ERR_WRONG_ARGUMENTS, "Incorrect arguments to %s", call_label(eval, call));
    }
    return options | PCRE2_NEVER_BACKSLASH_C |
           (call->collation == COLLATION_BINARY ? PCRE2_NEVER_UTF : PCRE2_UTF | PCRE2_UCP);
}

static bool take_prefix(struct slice *text, const char *prefix)
{
    bool is_there = slice_has_prefix(*text, slice_of_string(prefix));
    *text = slice_after(*text, is_there ? strlen(prefix) : 0);
    return is_there;
}

static struct slice take_bytes(struct slice *text, size_t count)
{
    struct slice taken = slice_of(text->data, MIN(count, text->len));
    *text = slice_after(*text, taken.len);
    return taken;
}

/* Takes what follows a backslash. */
static void translate_escape(struct slice *pattern, struct buf *out)
{
    uint8_t letter = pattern->len > 0 ? pattern->data[0] : 0;
    if (take_prefix(pattern, "u") || take_prefix(pattern, "U")) {
        struct slice digits = take_bytes(pattern, letter == 'u' ? 4 : 8);
        buf_printf(out, "x{%.*s}", SLICE_PRINTF(digits));
    } else if (take_prefix(pattern, "p{Is") || take_prefix(pattern, "P{Is")) {
        buf_printf(out, "%c{", letter);
    } else if (letter == 'Q') {
        const uint8_t *end = memmem(pattern->data, pattern->len, "\\E", 2);
        buf_put(out, take_bytes(pattern, end != NULL ? (size_t)(end - pattern->data) : SIZE_MAX));
    } else {
        buf_put(out, take_bytes(pattern, 1));
    }
}

/* From ICU's syntax, which MySQL has. A set within a set joins it. PCRE2 would take the other operations on sets for
 * plain characters, so they are refused. */
static struct slice translate(struct eval *eval, struct slice pattern)
{
    struct buf out = {0};
    size_t set_depth = 0;
    while (pattern.len > 0) {
        if (set_depth > 0 && (take_prefix(&pattern, "&&") || take_prefix(&pattern, "--[") ||
                              take_prefix(&pattern, "--\\") || take_prefix(&pattern, "[^")))
            eval_fail(eval, ERR_NOT_SUPPORTED_YET, "Operations on sets in a regular expression are not supported");
        bool is_named_set = slice_has_prefix(pattern, SLICE_LITERAL("[:"));
        const uint8_t *name_end = is_named_set ? memmem(pattern.data, MIN(pattern.len, 16), ":]", 2) : NULL;
        if (name_end != NULL) {
            struct slice set = take_bytes(&pattern, (size_t)(name_end - pattern.data) + 2);
            buf_printf(&out, set_depth > 0 ? "%.*s" : "[%.*s]", SLICE_PRINTF(set));
        } else if (take_prefix(&pattern, "\\")) {
            buf_put_byte(&out, '\\');
            translate_escape(&pattern, &out);
        } else if (take_prefix(&pattern, "[")) {
            buf_put_string(&out, set_depth++ > 0 ? "" : take_prefix(&pattern, "^") ? "[^" : "[");
            buf_put_string(&out, take_prefix(&pattern, "]") ? "\\]" : "");
        } else if (set_depth > 0 && take_prefix(&pattern, "]")) {
            buf_put_string(&out, --set_depth > 0 ? "" : "]");
        } else {
            buf_put(&out, take_bytes(&pattern, 1));
        }
    }
    return value_slice(string_from_buf(eval, &out));
}

/* The code lives in the arena. NULL after a failure, or if it is too large with callouts. */
static const pcre2_code *compile(struct eval *eval, const struct expr *call, struct value pattern,
                                 struct slice match_type, bool has_callouts)
{
    struct slice text = translate(eval, matching_text(eval, call, pattern));
    uint32_t options = read_options(eval, call, match_type) | (has_callouts ? PCRE2_AUTO_CALLOUT : 0);
    if (text.len == 0)
        eval_fail(eval, ERR_REGEXP_ERROR, "Illegal argument to a regular expression.");
    if (eval_has_failed(eval))
        return NULL;
    pcre2_compile_context *context =
        pcre2_compile_context_create(pcre2_general_context_create(allocate_in_arena, leave_to_arena, eval->arena));
    bool has_unix_lines = match_type.len > 0 && memchr(match_type.data, 'u', match_type.len) != NULL;
    pcre2_set_newline(context, has_unix_lines ? PCRE2_NEWLINE_LF : PCRE2_NEWLINE_ANY);
    int status;
    PCRE2_SIZE offset;
    const pcre2_code *code = pcre2_compile(text.data, text.len, options, &status, &offset, context);
    if (code != NULL || (has_callouts && status == PCRE2_ERROR_PATTERN_TOO_LARGE))
        return code;
    if (status == PCRE2_ERROR_MISSING_CLOSING_PARENTHESIS || status == PCRE2_ERROR_UNMATCHED_CLOSING_PARENTHESIS)
        eval_fail(eval, ERR_REGEXP_MISMATCHED_PARENTHESIS, "Mismatched parenthesis in regular expression.");
    else if (status == PCRE2_ERROR_MISSING_SQUARE_BRACKET)
        eval_fail(eval, ERR_REGEXP_MISSING_BRACKET, "The regular expression contains an unclosed bracket expression.");
    else
        eval_fail(eval, ERR_REGEXP_SYNTAX, "Syntax error in regular expression on line 1, character %zu.", offset + 1);
    return NULL;
}

struct codes {
    const pcre2_code *fast;
    const pcre2_code *pausing; /* calls out before each item of the pattern; may be NULL */
};

struct matcher {
    struct eval *eval;
    const struct expr *call;
    struct value pattern;
    struct slice match_type;
    struct codes codes;
    uint64_t items_left;
    size_t position; /* at the last callout */
    pcre2_match_data *match;
    pcre2_match_context *limits;
    struct slice text;
    size_t next;        /* where the next search starts */
    bool follows_empty; /* the last match was empty, so the next must not be at the same place */
    size_t start, end;  /* of the last match */
};

static int64_t optional_number(const struct expr *call, const struct value *arguments, size_t index, int64_t otherwise)
{
    return index < MIN(call->argument_count, (size_t)call->builtin->variant) ? arguments[index].i : otherwise;
}

/* Call matcher_fini() whatever this returns. */
static bool matcher_init(struct matcher *matcher, struct eval *eval, const struct expr *call,
                         const struct value *arguments, int64_t position)
{
    size_t type_index = (size_t)call->builtin->variant;
    *matcher = (struct matcher){eval, call, arguments[1],
                                type_index < call->argument_count ? value_slice(arguments[type_index]) : SLICE_NONE,
                                .text = matching_text(eval, call, arguments[0])};
    matcher->items_left = MATCH_ITEMS_MAX + (uint64_t)MATCH_ITEMS_PER_BYTE * matcher->text.len;
    if (call->prepared != NULL)
        matcher->codes = *(const struct codes *)call->prepared;
    else
        matcher->codes.fast = compile(eval, call, matcher->pattern, matcher->match_type, false);
    if (position < 1 || (uint64_t)position - 1 > charset_count(matching_charset(call), matcher->text))
        eval_fail(eval, ERR_REGEXP_INDEX_OUT_OF_BOUNDS, "Index out of bounds in regular expression search.");
    if (charset_valid_bytes(matching_charset(call), matcher->text) < matcher->text.len)
        eval_fail(eval, ERR_REGEXP_ERROR, "Illegal argument to a regular expression.");
    if (eval_has_failed(eval))
        return false;
    matcher->next = charset_prefix(matching_charset(call), matcher->text, (uint64_t)position - 1).len;
    uint32_t groups;
    pcre2_pattern_info(matcher->codes.fast, PCRE2_INFO_CAPTURECOUNT, &groups);
    /* On the heap: a constant pattern's arena may be shared between threads. */
    matcher->match = pcre2_match_data_create(groups + 1, NULL);
    matcher->limits = pcre2_match_context_create(NULL);
    pcre2_set_heap_limit(matcher->limits, MATCH_HEAP_KIB_MAX);
    return true;
}

static void matcher_fini(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->match);
    pcre2_match_context_free(matcher->limits);
}

static int match_within(struct matcher *matcher, const pcre2_code *code, uint32_t steps)
{
    uint32_t options = PCRE2_NO_UTF_CHECK | (matcher->follows_empty ? PCRE2_NOTEMPTY_ATSTART : 0);
    pcre2_set_match_limit(matcher->limits, steps);
    return pcre2_match(code, matcher->text.data, matcher->text.len, matcher->next, options, matcher->match,
                       matcher->limits);
}

static int count_item(pcre2_callout_block *callout, void *owner)
{
    struct matcher *matcher = owner;
    size_t distance = (size_t)llabs((long long)(callout->current_position - matcher->position));
    matcher->position = callout->current_position;
    matcher->items_left -= MIN(1 + distance / MATCH_ITEMS_PER_BYTE, matcher->items_left);
    return matcher->items_left == 0 || eval_should_stop(matcher->eval, STEPS_PER_ITEM + distance) ? PCRE2_ERROR_CALLOUT
                                                                                                  : 0;
}

static int match_with_pauses(struct matcher *matcher)
{
    struct codes *codes = &matcher->codes;
    if (codes->pausing == NULL && matcher->call->prepared == NULL)
        codes->pausing = compile(matcher->eval, matcher->call, matcher->pattern, matcher->match_type, true);
    if (codes->pausing == NULL)
        return match_within(matcher, codes->fast, UNPAUSED_STEPS_MAX);
    pcre2_set_callout(matcher->limits, count_item, matcher);
    return match_within(matcher, codes->pausing, UINT32_MAX);
}

static bool matcher_next(struct matcher *matcher)
{
    uint64_t len = matcher->text.len - matcher->next + 1;
    uint64_t steps = MIN(UNPAUSED_WORK_MAX / len / len, UNPAUSED_STEPS_MAX);
    int status = PCRE2_ERROR_MATCHLIMIT;
    if (steps >= UNPAUSED_STEPS_MIN)
        status = match_within(matcher, matcher->codes.fast, (uint32_t)steps);
    if (status == PCRE2_ERROR_MATCHLIMIT)
        status = match_with_pauses(matcher);
    if (status < 0 && status != PCRE2_ERROR_NOMATCH)
        eval_fail(matcher->eval, ERR_REGEXP_TIMEOUT, "Timeout exceeded in regular expression match.");
    if (status < 0 || eval_should_stop(matcher->eval, 1))
        return false;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->match);
    matcher->start = bounds[0];
    matcher->next = matcher->end = bounds[1];
    matcher->follows_empty = matcher->start == matcher->end;
    return true;
}

/* For the functions whose third and fourth arguments are a position and an occurrence. */
static bool find_occurrence(struct matcher *matcher, struct eval *eval, const struct expr *call,
                            const struct value *arguments)
{
    bool is_found =
        matcher_init(matcher, eval, call, arguments, optional_number(call, arguments, 2, 1)) && matcher_next(matcher);
    for (int64_t missing = optional_number(call, arguments, 3, 1); is_found && missing > 1; missing--)
        is_found = matcher_next(matcher);
    matcher_fini(matcher);
    return is_found;
}

static struct value like(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(find_occurrence(&(struct matcher){0}, eval, call, arguments));
}

static struct value substring(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct matcher matcher;
    if (!find_occurrence(&matcher, eval, call, arguments))
        return VALUE_OF_NULL;
    return result_text_of(eval, call, slice_of(matcher.text.data + matcher.start, matcher.end - matcher.start));
}

static struct value position(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct matcher matcher;
    int64_t wants_end = optional_number(call, arguments, 4, 0);
    if (wants_end != 0 && wants_end != 1)
        return eval_fail(eval, ERR_WRONG_ARGUMENTS,
                         "Incorrect arguments to regexp_instr: return_option must be 1 or 0.");
    if (!find_occurrence(&matcher, eval, call, arguments))
        return value_of_int(0);
    return value_of_int(1 +
                        (int64_t)charset_count(matching_charset(call),
                                               slice_of(matcher.text.data, wants_end ? matcher.end : matcher.start)));
}

/* Takes {name}. */
static bool take_group_name(const struct matcher *matcher, struct slice *text, size_t *group)
{
    const uint8_t *end = text->len > 0 && text->data[0] == '{' ? memchr(text->data, '}', text->len) : NULL;
    if (end == NULL)
        return false;
    struct slice name = take_bytes(text, (size_t)(end - text->data) + 1);
    const char *bare = arena_string(matcher->eval->arena, slice_of(name.data + 1, name.len - 2));
    int number = pcre2_substring_number_from_name(matcher->codes.fast, (PCRE2_SPTR)bare);
    *group = (size_t)number;
    return number >= 0;
}

/* Takes as many digits as make the number of a group, and at least one. */
static bool take_group_number(struct slice *text, size_t group_count, size_t *group)
{
    size_t digits = 0;
    for (*group = 0; digits < text->len && g_ascii_isdigit(text->data[digits]); digits++) {
        size_t longer = *group * 10 + (text->data[digits] - '0');
        if (digits > 0 && longer >= group_count)
            break;
        *group = longer;
    }
    return take_bytes(text, digits).len > 0;
}

/* $1 and ${name} stand for groups, and a backslash quotes what follows it. */
static void put_replacement(const struct matcher *matcher, struct slice replacement, struct buf *out)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->match);
    size_t group_count = pcre2_get_ovector_count(matcher->match);
    while (replacement.len > 0 && out->len <= matcher->eval->max_allowed_packet && !eval_has_failed(matcher->eval)) {
        size_t group;
        if (take_prefix(&replacement, "\\") || !take_prefix(&replacement, "$"))
            buf_put(out, take_bytes(&replacement, 1));
        else if (!take_group_number(&replacement, group_count, &group) &&
                 !take_group_name(matcher, &replacement, &group))
            eval_fail(matcher->eval, ERR_REGEXP_INVALID_GROUP_NAME, "A capture group has an invalid name.");
        else if (group >= group_count)
            eval_fail(matcher->eval, ERR_REGEXP_INDEX_OUT_OF_BOUNDS,
                      "Index out of bounds in regular expression search.");
        else if (bounds[2 * group] != PCRE2_UNSET)
            buf_put(out, slice_of(matcher->text.data + bounds[2 * group], bounds[2 * group + 1] - bounds[2 * group]));
    }
}

static struct value replace(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct matcher matcher;
    struct slice replacement = matching_text(eval, call, arguments[2]);
    int64_t wanted = optional_number(call, arguments, 4, 0);
    struct buf out = {0};
    size_t copied = 0;
    bool is_ready =
        matcher_init(&matcher, eval, call, arguments, optional_number(call, arguments, 3, 1)) && matcher.text.len > 0;
    for (int64_t occurrence = 1; is_ready && out.len <= eval->max_allowed_packet && matcher_next(&matcher);
         occurrence++) {
        if (occurrence < wanted)
            continue;
        buf_put(&out, slice_of(matcher.text.data + copied, matcher.start - copied));
        put_replacement(&matcher, replacement, &out);
        copied = matcher.end;
        is_ready = wanted == 0;
    }
    matcher_fini(&matcher);
    buf_put(&out, slice_after(matcher.text, copied));
    struct slice text = value_slice(string_from_buf(eval, &out));
    return result_fits_packet(eval, text.len, "regexp_replace") ? result_text_of(eval, call, text) : VALUE_OF_NULL;
}

/* MySQL lets a BLOB meet text. */
static bool is_binary_beside_text(const struct type *a, const struct type *b)
{
    return a->id == TYPE_VARCHAR && a->collation == COLLATION_BINARY && b->collation != NULL &&
           b->collation != COLLATION_BINARY;
}

static int resolve_regexp(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *subject = argument_type(call, 0), *given = argument_type(call, 1);
    if (is_binary_beside_text(subject, given) || is_binary_beside_text(given, subject))
        return error_set(err, ERR_CHARACTER_SET_MISMATCH,
                         "Character set '%s' cannot be used in conjunction with '%s' in call to %s.",
                         subject->collation->name, given->collation->name, call_label(eval, call));
    size_t type_index = (size_t)call->builtin->variant;
    struct value pattern = call->arguments[1]->value;
    struct value match_type =
        type_index < call->argument_count ? call->arguments[type_index]->value : value_of_string(SLICE_NONE);
    if (pattern.kind == VALUE_STRING && match_type.kind == VALUE_STRING) {
        struct trial trial = trial_begin(eval);
        struct codes *codes = ARENA_NEW(eval->arena, struct codes);
        pattern = convert_to_text(eval, pattern, argument_type(call, 1), call->collation->charset);
        codes->fast = compile(eval, call, pattern, value_slice(match_type), false);
        codes->pausing = compile(eval, call, pattern, value_slice(match_type), true);
        call->prepared = trial_end(eval, trial) ? codes : NULL;
    }
    expr_evaluator *body = call->builtin->body;
    return (body == like        ? result_boolean
            : body == position  ? result_small_int
            : body == substring ? result_first_text
                                : result_text)(eval, call, err);
}

/* clang-format off */
const struct builtin regexp_builtins[] = {
    {"REGEXP",         2, 2, {ARG_TEXT},                                                resolve_regexp, like, FN_INFIX | FN_COMPARES, 2},
    {"REGEXP_LIKE",    2, 3, {ARG_TEXT, ARG_TEXT, ARG_UTF8},                            resolve_regexp, like, FN_COMPARES, 2},
    {"REGEXP_SUBSTR",  2, 5, {ARG_TEXT, ARG_TEXT, ARG_INT, ARG_INT, ARG_UTF8},          resolve_regexp, substring, FN_COMPARES, 4},
    {"REGEXP_INSTR",   2, 6, {ARG_TEXT, ARG_TEXT, ARG_INT, ARG_INT, ARG_INT, ARG_UTF8}, resolve_regexp, position, FN_COMPARES, 5},
    {"REGEXP_REPLACE", 3, 6, {ARG_TEXT, ARG_TEXT, ARG_MORE_TEXT, ARG_INT, ARG_INT, ARG_UTF8},
     resolve_regexp, replace, FN_COMPARES, 5},
    {0},
};
/* clang-format on */
