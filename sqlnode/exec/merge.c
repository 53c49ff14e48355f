#include "sqlnode/exec/merge.h"

static bool comes_before(const struct merge *merge, const struct merge_head *a, const struct merge_head *b)
{
    int order = slice_compare(a->key, b->key);
    return order != 0 ? (order < 0) != merge->is_reversed : a->stream < b->stream;
}

void merge_add(struct merge *merge, struct merge_head head)
{
    size_t i = merge->count++;
    for (; i > 0 && comes_before(merge, &head, &merge->heads[(i - 1) / 2]); i = (i - 1) / 2)
        merge->heads[i] = merge->heads[(i - 1) / 2];
    merge->heads[i] = head;
}

static void replace_first(struct merge *merge, struct merge_head head)
{
    size_t i = 0;
    for (size_t child = 1; child < merge->count; i = child, child = 2 * i + 1) {
        child += child + 1 < merge->count && comes_before(merge, &merge->heads[child + 1], &merge->heads[child]);
        if (!comes_before(merge, &merge->heads[child], &head))
            break;
        merge->heads[i] = merge->heads[child];
    }
    merge->heads[i] = head;
}

void merge_advance(struct merge *merge, struct slice key)
{
    replace_first(merge, (struct merge_head){key, merge->heads[0].stream});
}

void merge_drop(struct merge *merge)
{
    merge->count--;
    replace_first(merge, merge->heads[merge->count]);
}
