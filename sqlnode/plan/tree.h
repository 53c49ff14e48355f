/* Making and inspecting the nodes of a plan. Nothing here yields or fails. */
#pragma once

#include "sqlnode/plan/statement_plan.h"

/* The state of planning one statement. */
struct planner {
    struct context *context;
    struct eval *eval;
    struct arena *arena;
    struct statement_plan *statement;
    /* For liveness.c: a slot is live while its mark is the current one. */
    uint32_t *marks;
    uint32_t current_mark;
};

static inline const struct slot_info *slot_info(const struct planner *planner, uint32_t slot)
{
    return &planner->statement->slots.items[slot];
}

static inline bool slot_is_live(const struct planner *planner, uint32_t slot)
{
    return planner->marks[slot] == planner->current_mark;
}

/* Reads the slot as this type, which may allow NULL where the slot's own does not. */
const struct expr *slot_expr_as(struct planner *planner, uint32_t slot, struct type type, const char *name);
const struct expr *slot_expr(struct planner *planner, uint32_t slot);

/* ---- Sets of slots. A set takes room only for the span of its members. ---- */

struct slot_set {
    uint32_t first;
    uint32_t span;
    uint64_t *words;
};

struct slot_set slot_set_of(struct arena *arena, const struct slots *slots);

static inline bool slot_set_has(const struct slot_set *set, uint32_t slot)
{
    uint32_t offset = slot - set->first;
    return offset < set->span && (set->words[offset / 64] >> (offset % 64) & 1) != 0;
}

/* ---- Expressions ---- */

/* These two: for a node that has just been made, and that nothing else refers to yet. */
const struct expr *with_coercibility(const struct expr *fresh, enum coercibility coercibility);
const struct expr *as_computed(const struct expr *fresh);
/* NULL unless the expression is a subquery. */
struct subquery *expr_subquery(const struct expr *expr);
/* Appends the slots that it reads, with repeats. */
void expr_add_slots(struct arena *arena, const struct expr *expr, struct slots *slots);
bool expr_reads_any(const struct expr *expr, const struct slot_set *set);
bool expr_reads_only(const struct expr *expr, const struct slot_set *set);
bool expr_reads_source(const struct expr *expr, const struct source *source);
/* Whether it does no more with a row than compare its values, so that no row can make it warn or fail. */
bool expr_only_compares(const struct expr *expr);
/* Its nodes, counting a shared subtree each time; or, soon after passing `limit`, some number above that. */
size_t expr_size(const struct expr *expr, size_t limit);
/* Appends the operands of an AND, or else the condition. A constant that is true is dropped. */
void conditions_add(struct planner *planner, struct exprs *conditions, const struct expr *condition);
void exprs_append(struct arena *arena, struct exprs *exprs, const struct exprs *more);
/* Whether equal values of these types are alike to every comparison, so that one may stand for the other. */
bool types_compare_alike(const struct type *a, const struct type *b);

/* ---- Nodes ---- */

bool sort_keys_have(const struct sort_keys *keys, uint32_t slot);

/* `input` may be NULL. */
struct plan *plan_new(struct planner *planner, enum plan_kind kind, struct plan *input);
/* A copy that has its own list of the same inputs. */
struct plan *plan_copy(struct planner *planner, const struct plan *plan);
/* These two give `input` itself if there is nothing to do. */
struct plan *plan_filter(struct planner *planner, struct plan *input, struct exprs conditions);
struct plan *plan_compute(struct planner *planner, struct plan *input, struct definitions definitions);
struct plan *plan_distinct(struct planner *planner, struct plan *input, const struct slots *slots);

struct use_visitor {
    void (*expr)(struct use_visitor *visitor, const struct expr *expr);
    void (*slot)(struct use_visitor *visitor, uint32_t slot); /* may be NULL */
};

/* Visits what the node itself reads, and not what its inputs do. */
void plan_visit_uses(const struct plan *plan, struct use_visitor *visitor);

/* These look at the whole subtree. */
struct slots plan_defined_slots(struct arena *arena, const struct plan *plan);
struct slot_set plan_slot_set(struct arena *arena, const struct plan *plan);
/* The slots that it reads but does not define, without repeats. */
struct slots plan_outer_slots(struct arena *arena, const struct plan *plan);
bool plan_is_volatile(const struct plan *plan);
