/* SQL text, under each lexical mode. */
#include "common/expr/eval.h"
#include "sqlnode/parse/mask.h"
#include "sqlnode/parse/parse.h"
#include "tests/fuzz/targets.h"

static void parse_all(struct slice text, const struct parse_options *options, struct arena *arena)
{
    struct ast_statement *statement;
    struct error err;
    for (struct slice rest; text.len > 0 && parse_statement(text, options, arena, &statement, &rest, &err) == 0;
         text = rest)
        ASSERT(rest.len < text.len);
}

static void mask_all(struct slice text, uint64_t sql_mode, struct arena *arena)
{
    struct masked_text masked;
    struct buf mask = {0};
    bool is_masked = mask_literals(text, sql_mode, &masked, &mask);
    for (size_t i = 0; is_masked && i < masked.literal_count; i++) {
        struct value value;
        struct error err;
        ASSERT(masked_value(masked.literals[i], sql_mode, arena, &value, &err) == 0);
    }
    buf_fini(&mask);
}

static void run(void *rig, struct slice input, struct arena *arena)
{
    mask_all(input, 0, arena);
    mask_all(input, UINT64_MAX, arena);
    parse_all(input, &(struct parse_options){.allows_parameters = true}, arena);
    parse_all(input, &(struct parse_options){UINT64_MAX, collation_by_name("latin1_bin")}, arena);
}

const struct fuzz_target fuzz_sql = {"sql", run};
