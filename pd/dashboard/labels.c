#include "pd/dashboard/labels.h"

#include "common/base/mem.h"
#include "common/codec/key.h"

/* A table may be renamed. */
#define REFRESH_MS 20000
#define QUESTIONS_MAX 1024

static struct label_ids ids_of(struct slice key)
{
    struct key_info info = key_parse(key);
    return (struct label_ids){(uint64_t)info.table_id, info.kind == KEY_INDEX ? (uint64_t)info.index_id : 0};
}

void labels_fini(struct labels *labels)
{
    labels_forget_before(labels, UINT64_MAX);
    hashmap_fini(&labels->by_ids);
}

void labels_note_write(struct labels *labels, struct slice key, uint64_t now_ms)
{
    struct label_ids ids = ids_of(key);
    struct label *label = hashmap_get(&labels->by_ids, HASH_KEY(ids));
    if (label == NULL) {
        label = MEM_NEW(struct label);
        label->ids = ids;
        hashmap_put(&labels->by_ids, HASH_KEY(label->ids), label);
    }
    label->written_ms = now_ms;
    list_remove(&label->link);
    list_append(&labels->all, &label->link);
    if (now_ms >= label->next_question_ms && label->question_link.list == NULL)
        list_append(&labels->questions, &label->question_link);
}

void labels_forget_before(struct labels *labels, uint64_t written_ms)
{
    LIST_FOR_EACH (label, &labels->all, struct label, link) {
        if (label->written_ms >= written_ms)
            return;
        hashmap_remove(&labels->by_ids, HASH_KEY(label->ids));
        list_remove(&label->link);
        list_remove(&label->question_link);
        free(label->table);
        free(label->index);
        free(label);
    }
}

const struct label *labels_find(const struct labels *labels, struct slice key)
{
    struct label_ids ids = ids_of(key);
    const struct label *label = hashmap_get(&labels->by_ids, HASH_KEY(ids));
    return label != NULL && label->table != NULL ? label : NULL;
}

void labels_ask(struct labels *labels, Pd__ActivityResponse *response, struct arena *arena)
{
    response->n_unnamed = MIN(labels->questions.len, QUESTIONS_MAX);
    response->unnamed = ARENA_ARRAY(arena, Pd__KeyLabel *, response->n_unnamed);
    for (size_t i = 0; i < response->n_unnamed; i++) {
        const struct label *label = LIST_ITEM(list_pop(&labels->questions), struct label, question_link);
        Pd__KeyLabel *question = response->unnamed[i] = ARENA_NEW(arena, Pd__KeyLabel);
        pd__key_label__init(question);
        question->partition_id = label->ids.partition_id;
        question->index_id = label->ids.index_id;
    }
}

void labels_learn(struct labels *labels, const Pd__KeyLabel *answer, uint64_t now_ms)
{
    struct label_ids ids = {answer->partition_id, answer->index_id};
    struct label *label = hashmap_get(&labels->by_ids, HASH_KEY(ids));
    if (label == NULL)
        return;
    label->next_question_ms = now_ms + REFRESH_MS;
    if (answer->table[0] == '\0')
        return;
    free(label->table);
    free(label->index);
    label->table = mem_strdup(answer->table);
    label->index = mem_strdup(answer->index);
}
