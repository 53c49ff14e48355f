#include "common/types/weights/weights.h"

#include "common/types/weights/ascii_general.inc"
#include "common/types/weights/general.inc"
#include "common/types/weights/latin1_swedish.inc"
#include "common/types/weights/unicode_400.inc"
#include "common/types/weights/unicode_520.inc"
#include "common/types/weights/unicode_900.inc"

#define WEIGHT_TABLE(name) \
    const struct weight_table name##_weights = {name##_ascii, name##_pool, name##_runs, ARRAY_LEN(name##_runs)}

WEIGHT_TABLE(ascii_general);
WEIGHT_TABLE(latin1_swedish);
WEIGHT_TABLE(general);
WEIGHT_TABLE(unicode_400);
WEIGHT_TABLE(unicode_520);
WEIGHT_TABLE(unicode_900);

static const struct weight_run *find_run(const struct weight_table *table, uint32_t code)
{
    size_t low = 0;
    size_t high = table->run_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(table->runs[middle].first <= code ? &low : &high) = middle;
    }
    return &table->runs[low];
}

size_t weights_next(const struct collation *collation, struct slice *text, uint16_t weights[CHARACTER_WEIGHTS_MAX])
{
    const struct weight_table *table = collation->weights;
    uint32_t code = text->data[0];
    if (code < 0x80 || collation->charset->character_bytes_max == 1)
        *text = slice_after(*text, 1);
    else
        code = charset_next(collation->charset, text);
    if (code < 0x80 && table->ascii[code] != 0) {
        weights[0] = table->ascii[code];
        return 1;
    }
    const struct weight_run *run = find_run(table, code);
    if (run->count == 0)
        return 0;
    memcpy(weights, run->count == 1 ? &run->weight : &table->pool[run->weight], run->count * sizeof(weights[0]));
    weights[run->count - 1] += run->step * (code - run->first);
    return run->count;
}
