/* SQL text, under each lexical mode. */
#include "common/expr/eval.h"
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

static void run(void *rig, struct slice input, struct arena *arena)
{
    parse_all(input, &(struct parse_options){.allows_parameters = true}, arena);
    parse_all(input, &(struct parse_options){UINT64_MAX, collation_by_name("latin1_bin")}, arena);
}

const struct fuzz_target fuzz_sql = {"sql", run};
