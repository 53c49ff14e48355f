/* A schema is one tree, in which each account, database and table hangs under several keys:
 *   'a' id, 'd' id, 't' id                    by id
 *   'A' user 0 id                             an account, by its user in lower case
 *   'D' name 0, 'T' database 0 name 0         by name, in lower case
 *   'O' owner database 0 name 0               a private table, in place of 'T'; a staged one ends with its id
 *   'F' parent's database 0 parent 0 id       a table, once for each name that its foreign keys refer to */
#include "sqlnode/catalog/schema.h"

#include <glib.h>

#include "common/base/mem.h"
#include "sqlnode/catalog/account.h"
#include "sqlnode/catalog/draft.h"
#include "sqlnode/catalog/record.h"
#include "sqlnode/catalog/tree.h"

#define NAME_BYTES_MAX (NAME_CHARS_MAX * 4)

enum { BY_USER = 'A', BY_DATABASE_NAME = 'D', BY_TABLE_NAME = 'T', BY_OWNER = 'O', BY_PARENT_NAME = 'F' };

struct schema {
    struct shared shared;
    uint64_t version;
    struct tree *tree;
};

struct object {
    struct shared shared;
    struct arena arena;
    const struct account *account; /* one of these three */
    const struct database *database;
    const struct table *table;
};

struct tree_key {
    size_t len;
    uint8_t bytes[1 + 2 * (NAME_BYTES_MAX + 8) + 2 * sizeof(uint64_t)];
};

/* Takes one character in lower case. A byte that is not UTF-8 stands for itself. */
static gunichar next_folded(const char **text)
{
    uint8_t first = (uint8_t) * *text;
    gunichar character = first < 0x80 ? first : g_utf8_get_char_validated(*text, -1);
    if (first < 0x80 || !g_unichar_validate(character)) {
        (*text)++;
        return first >= 'A' && first <= 'Z' ? first + ('a' - 'A') : first;
    }
    *text = g_utf8_next_char(*text);
    return g_unichar_tolower(character);
}

int name_compare(const char *a, const char *b)
{
    while (*a != '\0' && *b != '\0') {
        int order = (int)next_folded(&a) - (int)next_folded(&b);
        if (order != 0)
            return order;
    }
    return (*a != '\0') - (*b != '\0');
}

/* A name that is too long is cut to a length that still matches no stored one. */
static void key_put_name(struct tree_key *key, const char *name)
{
    for (size_t count = 0; *name != '\0' && count <= NAME_CHARS_MAX; count++)
        key->len += (size_t)g_unichar_to_utf8(next_folded(&name), (char *)key->bytes + key->len);
    key->bytes[key->len++] = 0;
}

static struct slice key_of_names(struct tree_key *key, uint8_t tag, const char *first, const char *second)
{
    key->len = 0;
    key->bytes[key->len++] = tag;
    if (first != NULL)
        key_put_name(key, first);
    if (second != NULL)
        key_put_name(key, second);
    return slice_of(key->bytes, key->len);
}

bool name_matches(const char *pattern, const char *name)
{
    struct tree_key folded_pattern, folded_name;
    return collation_like(&collations[COLLATE_UTF8MB4_BIN], key_of_names(&folded_name, 0, name, NULL),
                          key_of_names(&folded_pattern, 0, pattern, NULL), '\\', NULL);
}

static struct slice key_put_id(struct tree_key *key, uint64_t id)
{
    store_be(key->bytes + key->len, id, sizeof(id));
    key->len += sizeof(id);
    return slice_of(key->bytes, key->len);
}

static struct slice key_of_id(struct tree_key *key, struct record_id id)
{
    key_of_names(key, id.kind, NULL, NULL);
    return key_put_id(key, id.id);
}

static struct slice key_of_table(struct tree_key *key, uint64_t owner, const char *database, const char *name)
{
    key_of_names(key, owner != 0 ? BY_OWNER : BY_TABLE_NAME, NULL, NULL);
    if (owner != 0)
        key_put_id(key, owner);
    key_put_name(key, database);
    key_put_name(key, name);
    return slice_of(key->bytes, key->len);
}

static struct object *find(const struct schema *schema, struct slice key)
{
    struct shared *shared = tree_get(schema->tree, key);
    return shared == NULL ? NULL : CONTAINER_OF(shared, struct object, shared);
}

/* ---- Drafts ---- */

static void schema_destroy(struct shared *shared)
{
    struct schema *schema = CONTAINER_OF(shared, struct schema, shared);
    tree_release(schema->tree);
    free(schema);
}

struct schema *draft_new(const struct schema *base, uint64_t version)
{
    struct schema *draft = MEM_NEW(struct schema);
    draft->shared = (struct shared){1, schema_destroy};
    draft->version = version;
    draft->tree = base != NULL ? tree_retain(base->tree) : NULL;
    return draft;
}

static void object_destroy(struct shared *shared)
{
    struct object *object = CONTAINER_OF(shared, struct object, shared);
    arena_fini(&object->arena);
    free(object);
}

static struct object *object_new(void)
{
    struct object *object = MEM_NEW(struct object);
    object->shared = (struct shared){1, object_destroy};
    return object;
}

static void set_key(struct schema *draft, struct slice key, struct object *object, bool is_present)
{
    if (is_present)
        tree_put(&draft->tree, key, &object->shared);
    else
        tree_remove(&draft->tree, key);
}

/* Hangs the object under all its keys, or takes it from them. Takes over a reference to it. */
static void set_object(struct schema *draft, struct object *object, bool is_present)
{
    struct tree_key key;
    const struct table *table = object->table;
    const struct account *account = object->account;
    if (account != NULL) {
        set_key(draft, key_of_id(&key, (struct record_id){RECORD_ACCOUNT, account->id}), object, is_present);
        key_of_names(&key, BY_USER, account->user, NULL);
        set_key(draft, key_put_id(&key, account->id), object, is_present);
    } else if (table == NULL) {
        const struct database *database = object->database;
        set_key(draft, key_of_id(&key, (struct record_id){RECORD_DATABASE, database->id}), object, is_present);
        set_key(draft, key_of_names(&key, BY_DATABASE_NAME, database->name, NULL), object, is_present);
    } else {
        set_key(draft, key_of_id(&key, (struct record_id){RECORD_TABLE, table->id}), object, is_present);
        struct slice by_name = key_of_table(&key, table->owner, table->database, table->name);
        set_key(draft, table->is_staged ? key_put_id(&key, table->id) : by_name, object, is_present);
        for (size_t i = 0; i < table->foreign_key_count; i++) {
            struct table_name parent = table->foreign_keys[i].parent;
            key_of_names(&key, BY_PARENT_NAME, parent.database, parent.name);
            set_key(draft, key_put_id(&key, table->id), object, is_present);
        }
    }
    shared_release(&object->shared);
}

int draft_add(struct schema *draft, enum record_kind kind, struct slice record, struct error *err)
{
    struct object *object = object_new();
    if (kind == RECORD_TABLE)
        object->table = table_decode(record, &object->arena, err);
    else if (kind == RECORD_ACCOUNT)
        object->account = account_decode(record, &object->arena, err);
    else
        object->database = database_decode(record, &object->arena, err);
    if (object->table == NULL && object->database == NULL && object->account == NULL) {
        shared_release(&object->shared);
        return -1;
    }
    set_object(draft, object, true);
    return 0;
}

void draft_remove(struct schema *draft, struct record_id id)
{
    struct tree_key key;
    struct object *object = find(draft, key_of_id(&key, id));
    if (object == NULL)
        return;
    shared_retain(&object->shared);
    set_object(draft, object, false);
}

void draft_add_virtual_table(struct schema *draft, const struct table *table)
{
    if (schema_find_database(draft, table->database) == NULL) {
        struct object *object = object_new();
        struct database *database = ARENA_NEW(&object->arena, struct database);
        *database = (struct database){.name = table->database, .collation = table->collation, .is_virtual = true};
        object->database = database;
        set_object(draft, object, true);
    }
    struct object *object = object_new();
    object->table = table;
    set_object(draft, object, true);
}

void schema_encode_record(const struct schema *schema, struct record_id id, struct buf *out)
{
    struct tree_key key;
    const struct object *object = find(schema, key_of_id(&key, id));
    if (object != NULL && object->table != NULL)
        table_encode(object->table, out);
    else if (object != NULL && object->account != NULL)
        account_encode(object->account, out);
    else if (object != NULL)
        database_encode(object->database, out);
}

/* ---- Looking up ---- */

const struct schema *schema_retain(const struct schema *schema)
{
    shared_retain((struct shared *)&schema->shared);
    return schema;
}

void schema_release(const struct schema *schema)
{
    if (schema != NULL)
        shared_release((struct shared *)&schema->shared);
}

uint64_t schema_version(const struct schema *schema)
{
    return schema->version;
}

const struct database *schema_find_database(const struct schema *schema, const char *name)
{
    struct tree_key key;
    const struct object *object = find(schema, key_of_names(&key, BY_DATABASE_NAME, name, NULL));
    return object != NULL ? object->database : NULL;
}

const struct table *schema_find_owned_table(const struct schema *schema, uint64_t owner, const char *database,
                                            const char *name)
{
    struct tree_key key;
    const struct object *object = database != NULL ? find(schema, key_of_table(&key, owner, database, name)) : NULL;
    return object != NULL ? object->table : NULL;
}

const struct table *schema_find_table(const struct schema *schema, const char *database, const char *name)
{
    return schema_find_owned_table(schema, 0, database, name);
}

const struct table *schema_find_table_by_id(const struct schema *schema, uint64_t id)
{
    struct tree_key key;
    const struct object *object = find(schema, key_of_id(&key, (struct record_id){RECORD_TABLE, id}));
    return object != NULL ? object->table : NULL;
}

const struct account *schema_find_account_by_id(const struct schema *schema, uint64_t id)
{
    struct tree_key key;
    const struct object *object = find(schema, key_of_id(&key, (struct record_id){RECORD_ACCOUNT, id}));
    return object != NULL ? object->account : NULL;
}

const struct table *schema_require_table(const struct schema *schema, const char *database, const char *name,
                                         struct error *err)
{
    if (database == NULL) {
        error_format(err, ERR_NO_DB, "No database selected");
        return NULL;
    }
    const struct table *table = schema_find_table(schema, database, name);
    if (table == NULL)
        error_format(err, ERR_NO_SUCH_TABLE, "Table '%s.%s' doesn't exist", database, name);
    return table;
}

struct listing {
    struct arena *arena;
    struct account_list accounts;
    struct database_list databases;
    struct table_list tables;
};

static void add_to_listing(void *owner, struct shared *shared)
{
    struct listing *listing = owner;
    const struct object *object = CONTAINER_OF(shared, struct object, shared);
    if (object->table != NULL)
        VEC_PUSH(listing->arena, &listing->tables, object->table);
    else if (object->account != NULL)
        VEC_PUSH(listing->arena, &listing->accounts, object->account);
    else
        VEC_PUSH(listing->arena, &listing->databases, object->database);
}

static struct listing list(const struct schema *schema, uint8_t tag, const char *first, const char *second,
                           struct arena *arena)
{
    struct tree_key key;
    struct listing listing = {.arena = arena};
    tree_walk(schema->tree, key_of_names(&key, tag, first, second), add_to_listing, &listing);
    return listing;
}

struct account_list schema_accounts(const struct schema *schema, const char *user, struct arena *arena)
{
    struct account_list accounts = list(schema, BY_USER, user, NULL, arena).accounts;
    size_t kept = 0;
    for (size_t i = 0; i < accounts.len; i++) {
        if (user == NULL || strcmp(accounts.items[i]->user, user) == 0)
            accounts.items[kept++] = accounts.items[i];
    }
    accounts.len = kept;
    return accounts;
}

struct database_list schema_databases(const struct schema *schema, struct arena *arena)
{
    return list(schema, BY_DATABASE_NAME, NULL, NULL, arena).databases;
}

struct table_list schema_tables(const struct schema *schema, const char *database, struct arena *arena)
{
    return list(schema, BY_TABLE_NAME, database, NULL, arena).tables;
}

struct table_list schema_private_tables(const struct schema *schema, uint64_t owner, struct arena *arena)
{
    struct tree_key key;
    struct slice all = key_of_names(&key, BY_OWNER, NULL, NULL);
    struct listing listing = {.arena = arena};
    tree_walk(schema->tree, owner != 0 ? key_put_id(&key, owner) : all, add_to_listing, &listing);
    return listing.tables;
}

struct table_list schema_child_tables(const struct schema *schema, const struct table *parent, struct arena *arena)
{
    if (parent->owner != 0)
        return (struct table_list){0};
    return list(schema, BY_PARENT_NAME, parent->database, parent->name, arena).tables;
}
