#include "kvnode/pushdown/groups.h"

void groups_init(struct groups *groups, const struct fragment *fragment, struct arena *arena)
{
    size_t key_count = fragment->keys.len;
    const struct collation **key_collations = ARENA_ARRAY(arena, const struct collation *, key_count);
    for (size_t i = 0; i < key_count; i++)
        key_collations[i] = fragment_slot_type(fragment, fragment->keys.items[i].slot)->collation;
    size_t group_bytes = sizeof(struct group) + fragment->aggregates.len * sizeof(struct aggregate_state);
    *groups = (struct groups){
        fragment, {key_count, key_collations, group_bytes}, ARENA_ARRAY(arena, struct value, key_count)};
}

void groups_fini(struct groups *groups)
{
    value_table_fini(&groups->table);
    buf_fini(&groups->value);
}

struct group *groups_find(struct groups *groups, const struct value *row, bool *is_new)
{
    *is_new = false;
    if (groups->table.key_count == 0 && groups->table.first != NULL)
        return value_entry_payload(&groups->table, groups->table.first);
    for (size_t i = 0; i < groups->table.key_count; i++)
        groups->keys[i] = row[groups->fragment->keys.items[i].slot];
    return value_table_put(&groups->table, groups->keys, is_new);
}

int groups_step(struct groups *groups, struct group *group, struct eval *eval, const struct value *arguments,
                struct error *err)
{
    for (size_t i = 0; i < groups->fragment->aggregates.len; i++) {
        const struct aggregate *aggregate = &groups->fragment->aggregates.items[i];
        if (aggregate_step(eval, aggregate, &group->states[i], arguments, &groups->table.arena, err) < 0)
            return -1;
        arguments += aggregate->argument_count;
    }
    return 0;
}

void groups_flush(struct groups *groups, struct eval *eval, struct buf *records)
{
    for (struct value_entry *entry = groups->table.first; entry != NULL; entry = entry->next) {
        const struct group *group = value_entry_payload(&groups->table, entry);
        groups->value.len = 0;
        buf_put(&groups->value, group->result);
        for (size_t i = 0; i < groups->fragment->aggregates.len; i++) {
            struct value partial = aggregate_partial(eval, &groups->fragment->aggregates.items[i], &group->states[i]);
            buf_put_sized(&groups->value, value_slice(partial));
        }
        buf_put_sized(records, group->key);
        buf_put_sized(records, buf_slice(&groups->value));
        arena_reset(eval->arena);
    }
    value_table_fini(&groups->table);
}
