/* What SQL cannot observe of types, codecs and expressions. Their answers are tested by tests/sql. */
#include "tests/unit/types/cases.h"

void add_tests(TCase *tests)
{
    add_codec_cases(tests);
    add_expr_cases(tests);
}
