/* JSON paths, such as $.tags[last] and $**.id. */
#pragma once

#include "common/expr/coerce.h"

enum leg_kind {
    LEG_MEMBER,
    LEG_CELL,
    LEG_RANGE,
    LEG_ALL_MEMBERS,
    LEG_ALL_CELLS,
    LEG_DESCENDANTS, /* and the document itself */
};

struct cell_index {
    uint32_t distance;
    bool is_from_last;
};

struct leg {
    enum leg_kind kind;
    struct slice key;
    struct cell_index first, last;
};

struct json_path {
    VEC(struct leg) legs;
    bool may_match_many;
};

struct documents VEC_OF(struct slice);

/* Fails the evaluation, and returns false, for a malformed path, or for one that may match many if `wants_one`. */
bool json_path_parse(struct eval *eval, struct value text, bool wants_one, struct json_path *path);
/* Adds the matches to `found`, each once, in the document's order. A cell leg takes what is no array as an array of
 * one. */
void json_path_find(struct eval *eval, const struct json_path *path, struct slice json, struct documents *found);
/* Appends `.key`, quoted if it must be. */
void json_path_put_member(struct slice key, struct buf *out);

/* The next two are in json_query.c. */
struct value json_array_of(struct eval *eval, const struct expr *call, struct documents documents);
/* As JSON_UNQUOTE. Takes NULL. */
struct value json_unquoted(struct eval *eval, struct value document);

/* It may lie outside the array on either side. */
static inline int64_t cell_position(struct cell_index index, size_t count)
{
    return index.is_from_last ? (int64_t)count - 1 - index.distance : index.distance;
}
