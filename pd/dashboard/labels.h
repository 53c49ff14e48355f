/* The names of the tables and indexes that the history has keys of. sqlnodes supply them, and they outlive a DROP. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/list.h"
#include "common/rpc/message.h"
#include "proto/pd.pb-c.h"

struct label_ids {
    uint64_t partition_id;
    uint64_t index_id;
};

struct label {
    struct label_ids ids;
    char *table; /* both NULL while unknown */
    char *index;
    uint64_t written_ms;
    uint64_t next_question_ms;
    struct list_link link;
    struct list_link question_link;
};

/* A zeroed one is empty. */
struct labels {
    struct hashmap by_ids;
    struct list all; /* in order of `written_ms` */
    struct list questions;
};

void labels_fini(struct labels *labels);
/* Keys are those of rows or index entries. */
void labels_note_write(struct labels *labels, struct slice key, uint64_t now_ms);
void labels_forget_before(struct labels *labels, uint64_t written_ms);
/* NULL if its name is unknown. */
const struct label *labels_find(const struct labels *labels, struct slice key);

void labels_ask(struct labels *labels, Pd__ActivityResponse *response, struct arena *arena);
void labels_learn(struct labels *labels, const Pd__KeyLabel *answer, uint64_t now_ms);
