/* The rows of JSON_TABLE. A match gives the rows of each of its nested paths in turn, or one row if they have none. */
#include "common/expr/functions/json_path.h"
#include "sqlnode/exec/operator.h"

struct cursor {
    const struct json_level *level;
    struct cursor *nested;
    struct arena arena;
    struct documents matches;
    size_t taken_count;
    size_t nested_position; /* the one that is being read */
    bool owes_row;          /* the current match has given none yet */
};

struct json_rows {
    struct op op;
    struct cursor root;
};

static void cursor_init(struct run *run, struct cursor *cursor, const struct json_level *level)
{
    cursor->level = level;
    cursor->nested = RUN_ARRAY(run, struct cursor, level->nested.len);
    for (size_t i = 0; i < level->nested.len; i++)
        cursor_init(run, &cursor->nested[i], &level->nested.items[i]);
}

static void cursor_fini(struct cursor *cursor)
{
    for (size_t i = 0; cursor->level != NULL && i < cursor->level->nested.len; i++)
        cursor_fini(&cursor->nested[i]);
    arena_fini(&cursor->arena);
}

static void cursor_start(struct run *run, struct cursor *cursor, struct value document)
{
    arena_reset(&cursor->arena);
    cursor->matches = (struct documents){0};
    cursor->taken_count = 0;
    cursor->nested_position = cursor->level->nested.len;
    cursor->owes_row = false;
    run->eval->arena = &cursor->arena;
    if (!value_is_null(document))
        json_path_find(run->eval, cursor->level->path, value_slice(document), &cursor->matches);
}

static void enter_nested(struct run *run, struct cursor *cursor, size_t position)
{
    cursor->nested_position = position;
    if (position < cursor->level->nested.len)
        cursor_start(run, &cursor->nested[position], run->slots[cursor->level->match_slot]);
}

static bool cursor_next(struct run *run, struct cursor *cursor)
{
    const struct json_level *level = cursor->level;
    for (;;) {
        while (cursor->nested_position < level->nested.len &&
               !cursor_next(run, &cursor->nested[cursor->nested_position]))
            enter_nested(run, cursor, cursor->nested_position + 1);
        if (cursor->owes_row || cursor->nested_position < level->nested.len) {
            cursor->owes_row = false;
            return true;
        }
        if (cursor->taken_count == cursor->matches.len) {
            run->slots[level->match_slot] = run->slots[level->ordinal_slot] = VALUE_OF_NULL;
            return false;
        }
        run->slots[level->match_slot] = value_of_json(cursor->matches.items[cursor->taken_count++]);
        run->slots[level->ordinal_slot] = value_of_uint(cursor->taken_count);
        cursor->owes_row = true;
        enter_nested(run, cursor, 0);
    }
}

static int json_rows_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct cursor *root = &((struct json_rows *)op)->root;
    if (root->level == NULL)
        cursor_init(op->run, root, &op->plan->json_level);
    struct value document;
    operator_begin_row(op);
    if (operator_evaluate(op, &op->plan->document, 1, &document, err) < 0)
        return -1;
    slots_set_null(op->run, &op->plan->outputs);
    cursor_start(op->run, root, document);
    return 0;
}

static int json_rows_next(struct op *op, struct error *err)
{
    return cursor_next(op->run, &((struct json_rows *)op)->root);
}

static void json_rows_close(struct op *op)
{
    cursor_fini(&((struct json_rows *)op)->root);
}

const struct operator_class json_rows_class = {sizeof(struct json_rows), json_rows_open, json_rows_next,
                                               json_rows_close};
