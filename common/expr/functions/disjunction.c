#include "common/expr/functions/disjunction.h"

#include <stdlib.h>

#define INDEXED_ARMS_MIN 16
/* Of each arm, only so many are looked at. */
#define CONJUNCTS_MAX 8

/* The arms in the order of their keys. */
struct arm_index {
    const struct expr *probe;
    struct value *keys;
    const struct expr **arms;
};

struct keyed_arm {
    struct value key;
    size_t position;
};

static size_t conjunct_count(const struct expr *arm)
{
    return arm->op == OP_AND ? MIN(arm->argument_count, CONJUNCTS_MAX) : 1;
}

/* The column, perhaps cast, that a conjunct holds to `*key`; or NULL. */
static const struct expr *probe_of(const struct expr *arm, size_t conjunct, struct value *key)
{
    const struct expr *equal = arm->op == OP_AND ? arm->arguments[conjunct] : arm;
    if (equal->op != OP_EQ || expr_compared_operand(equal->arguments[0])->kind != EXPR_COLUMN ||
        equal->arguments[1]->kind != EXPR_CONSTANT || value_is_null(equal->arguments[1]->value))
        return NULL;
    *key = equal->arguments[1]->value;
    return equal->arguments[0];
}

static bool find_key(const struct expr *arm, const struct expr *probe, struct value *key)
{
    for (size_t i = 0; i < conjunct_count(arm); i++) {
        const struct expr *own = probe_of(arm, i, key);
        if (own != NULL && expr_equal(own, probe) && own->type.collation == probe->type.collation)
            return true;
    }
    return false;
}

static int compare_arms(const void *left, const void *right, void *collation)
{
    const struct keyed_arm *a = left, *b = right;
    int order = value_compare(a->key, b->key, collation);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

/* Returns how many different keys there are, or 0 if an arm has none. */
static size_t sort_arms(const struct expr *call, const struct expr *probe, struct keyed_arm *sorted)
{
    for (size_t i = 0; i < call->argument_count; i++) {
        sorted[i].position = i;
        if (!find_key(call->arguments[i], probe, &sorted[i].key))
            return 0;
    }
    qsort_r(sorted, call->argument_count, sizeof(*sorted), compare_arms, (void *)probe->type.collation);
    size_t distinct = 1;
    for (size_t i = 1; i < call->argument_count; i++)
        distinct += value_compare(sorted[i - 1].key, sorted[i].key, probe->type.collation) != 0;
    return distinct;
}

void disjunction_prepare(struct eval *eval, struct expr *call)
{
    size_t count = call->argument_count, most_distinct = 0;
    call->prepared = NULL;
    for (size_t i = 0; i < count; i++) {
        if (count < INDEXED_ARMS_MIN || (call->arguments[i]->uses & USES_VOLATILE) != 0)
            return;
    }
    struct arena scratch = {0};
    struct keyed_arm *best = ARENA_ARRAY(&scratch, struct keyed_arm, count);
    struct keyed_arm *tried = ARENA_ARRAY(&scratch, struct keyed_arm, count);
    const struct expr *best_probe = NULL;
    for (size_t i = 0; i < conjunct_count(call->arguments[0]) && most_distinct < count; i++) {
        struct value key;
        const struct expr *probe = probe_of(call->arguments[0], i, &key);
        size_t distinct = probe != NULL ? sort_arms(call, probe, tried) : 0;
        if (distinct > most_distinct) {
            most_distinct = distinct;
            best_probe = probe;
            memcpy(best, tried, count * sizeof(*best));
        }
    }
    if (best_probe != NULL) {
        struct arm_index *index = ARENA_NEW(eval->arena, struct arm_index);
        *index = (struct arm_index){best_probe, ARENA_ARRAY(eval->arena, struct value, count),
                                    ARENA_ARRAY(eval->arena, const struct expr *, count)};
        for (size_t i = 0; i < count; i++) {
            index->keys[i] = best[i].key;
            index->arms[i] = call->arguments[best[i].position];
        }
        call->prepared = index;
    }
    arena_fini(&scratch);
}

size_t disjunction_find(struct eval *eval, const struct expr *call, const struct value *row,
                        const struct expr *const **arms)
{
    const struct arm_index *index = call->prepared;
    struct value value = index != NULL ? expr_value(eval, index->probe, row) : VALUE_OF_NULL;
    if (value_is_null(value)) {
        *arms = call->arguments;
        return call->argument_count;
    }
    const struct collation *collation = index->probe->type.collation;
    size_t first = 0;
    for (size_t high = call->argument_count; first < high;) {
        size_t middle = (first + high) / 2;
        if (value_compare(index->keys[middle], value, collation) < 0)
            first = middle + 1;
        else
            high = middle;
    }
    size_t end = first;
    while (end < call->argument_count && value_compare(index->keys[end], value, collation) == 0)
        end++;
    *arms = index->arms + first;
    return end - first;
}
