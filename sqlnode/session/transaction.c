/* Transactions of several statements.
 *
 * T1. Every buffered write is right under `schema`, whose version the commit presents to the regions' fences.
 * T2. The snapshot is read only through tables that are the same in `schema` and in `snapshot_schema`, or newer than
 *     both: an index that was built after the snapshot is empty in it. */
#include "common/base/mem.h"
#include "sqlnode/session/state.h"
#include "sqlnode/table/keys.h"

#define SAVEPOINTS_MAX 100000

struct savepoint {
    struct list_link link;
    char *name;
    struct txn_mark position;
};

bool transaction_is_wanted(const struct session *session)
{
    return session->transaction.is_open || !context_number(&session->context, VAR_AUTOCOMMIT);
}

struct txn_options session_txn_options(struct session *session, enum txn_mode mode)
{
    return (struct txn_options){
        .mode = mode,
        .lock_wait_ms = 1000 * context_number(&session->context, VAR_INNODB_LOCK_WAIT_TIMEOUT),
        .interrupted = &session->context.interrupted,
        .usage = &session->context.usage,
    };
}

void session_reset_characteristics(struct session *session)
{
    session->next_characteristics = (struct characteristics){
        .isolation = (enum isolation)context_number(&session->context, VAR_TRANSACTION_ISOLATION),
        .is_read_only = context_number(&session->context, VAR_TRANSACTION_READ_ONLY),
    };
}

struct characteristics session_take_characteristics(struct session *session)
{
    struct characteristics characteristics = session->next_characteristics;
    session_reset_characteristics(session);
    return characteristics;
}

int fail_read_only(struct error *err)
{
    return error_set(err, ERR_READ_ONLY_TRANSACTION, "Cannot execute statement in a READ ONLY transaction.");
}

static void open_transaction(struct session *session)
{
    session->transaction = (struct transaction){
        .is_open = true,
        .is_optimistic = context_number(&session->context, VAR_TIDB_TXN_MODE) != 0,
        .characteristics = session_take_characteristics(session),
    };
}

static void replace_schema(const struct schema **held, const struct schema *schema)
{
    if (*held == schema)
        return;
    schema_release(*held);
    *held = schema_retain(schema);
}

int transaction_start(struct session *session, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    if (!transaction->is_open)
        open_transaction(session);
    if (transaction->txn != NULL) {
        session_set_schema(session, transaction->schema);
        return 0;
    }
    struct txn_options options =
        session_txn_options(session, transaction->is_optimistic ? TXN_OPTIMISTIC : TXN_PESSIMISTIC);
    struct txn *txn;
    if (txn_begin(session->loop->services.kv, &options, &txn, err) < 0)
        return -1;
    if (session_use_schema_version(session, txn_schema_version(txn), err) < 0) {
        txn_rollback(txn);
        return -1;
    }
    transaction->txn = txn;
    replace_schema(&transaction->schema, session->context.schema);
    replace_schema(&transaction->snapshot_schema, session->context.schema);
    return 0;
}

/* ---- Schema changes under an open transaction ---- */

static bool holds_of_any_partition(bool (*test)(const struct txn *txn, struct key_range range), const struct txn *txn,
                                   const struct table *table, struct arena *arena)
{
    for (size_t i = 0; table->kind == TABLE_STORED && i < table->partitioning.partition_count; i++) {
        if (test(txn, partition_range(table->partitioning.partitions[i].id, arena)))
            return true;
    }
    return false;
}

bool txn_has_written_table(const struct txn *txn, const struct table *table, struct arena *arena)
{
    return holds_of_any_partition(txn_has_writes_in, txn, table, arena);
}

bool txn_holds_rows_of(const struct txn *txn, const struct table *table, struct arena *arena)
{
    return holds_of_any_partition(txn_holds_keys_in, txn, table, arena);
}

bool txn_has_locked_rows_of(const struct txn *txn, const struct table *table, struct arena *arena)
{
    return holds_of_any_partition(txn_has_locks_in, txn, table, arena);
}

/* Locks count as well as writes: under the new definition others may reach the same rows by other keys. */
static const struct table *find_changed_held_table(struct session *session)
{
    const struct schema *old = session->transaction.schema;
    struct arena *arena = &session->context.arena;
    struct database_list databases = schema_databases(old, arena);
    for (size_t d = 0; d < databases.len; d++) {
        struct table_list tables = schema_tables(old, databases.items[d]->name, arena);
        for (size_t t = 0; t < tables.len; t++) {
            const struct table *table = tables.items[t];
            const struct table *now = schema_find_table_by_id(session->context.schema, table->id);
            if ((now == NULL || now->schema_version != table->schema_version) &&
                txn_holds_rows_of(session->transaction.txn, table, arena))
                return table;
        }
    }
    return NULL;
}

int transaction_adopt_schema(struct session *session, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    const struct schema *schema = session->context.schema;
    if (schema_version(schema) <= schema_version(transaction->schema)) {
        session_set_schema(session, transaction->schema);
        return 0;
    }
    const struct table *changed = find_changed_held_table(session);
    if (changed != NULL)
        return error_set(err, ERR_SCHEMA_CHANGED,
                         "Information schema is changed: table '%s.%s' was altered after this transaction wrote or "
                         "locked rows of it; "
                         "roll back and try again",
                         changed->database, changed->name);
    txn_set_schema_version(transaction->txn, schema_version(schema));
    replace_schema(&transaction->schema, schema);
    return 0;
}

int transaction_refresh(struct session *session, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    /* The snapshot's own version is not told, but it lies between one seen before it and one seen after it. */
    for (;;) {
        if (txn_refresh_snapshot(transaction->txn, err) < 0)
            return -1;
        uint64_t version = pd_schema_version_seen(session->loop->services.pd);
        if (version <= schema_version(transaction->schema))
            break;
        if (session_use_schema_version(session, version, err) < 0 || transaction_adopt_schema(session, err) < 0)
            return -1;
    }
    replace_schema(&transaction->snapshot_schema, transaction->schema);
    return 0;
}

/* ---- Savepoints ---- */

static void free_savepoint(struct savepoint *savepoint)
{
    list_remove(&savepoint->link);
    txn_unmark(&savepoint->position);
    free(savepoint->name);
    free(savepoint);
}

/* Frees those after `kept`, or all of them. */
static void free_savepoints_after(struct transaction *transaction, const struct savepoint *kept)
{
    struct savepoint *last;
    while ((last = LIST_ITEM(transaction->savepoints.last, struct savepoint, link)) != kept)
        free_savepoint(last);
}

static struct savepoint *find_savepoint(const struct transaction *transaction, const char *name)
{
    for (struct list_link *link = transaction->savepoints.last; link != NULL; link = link->prev)
        if (name_equal(LIST_ITEM(link, struct savepoint, link)->name, name))
            return LIST_ITEM(link, struct savepoint, link);
    return NULL;
}

static int set_savepoint(struct session *session, const char *name, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    if (!transaction_is_wanted(session))
        return 0;
    if (strlen(name) > 4 * NAME_CHARS_MAX)
        return error_set(err, ERR_TOO_LONG_IDENT, "Identifier name '%.100s' is too long", name);
    if (transaction->savepoints.len == SAVEPOINTS_MAX)
        return error_set(err, ERR_CAPACITY_EXCEEDED, "A transaction has at most %d savepoints", SAVEPOINTS_MAX);
    if (transaction_start(session, err) < 0)
        return -1;
    struct savepoint *savepoint = find_savepoint(transaction, name);
    if (savepoint != NULL)
        free_savepoint(savepoint);
    savepoint = MEM_NEW(struct savepoint);
    savepoint->name = mem_strdup(name);
    txn_mark(transaction->txn, &savepoint->position);
    list_append(&transaction->savepoints, &savepoint->link);
    return 0;
}

static int return_to_savepoint(struct transaction *transaction, const struct ast_statement *ast, struct error *err)
{
    struct savepoint *savepoint = find_savepoint(transaction, ast->name);
    if (savepoint == NULL)
        return error_set(err, ERR_DOES_NOT_EXIST, "SAVEPOINT %s does not exist", ast->name);
    free_savepoints_after(transaction, savepoint);
    if (ast->kind == AST_RELEASE_SAVEPOINT)
        free_savepoint(savepoint);
    else
        txn_rollback_to(transaction->txn, savepoint->position.savepoint);
    return 0;
}

/* ---- Beginning and ending ---- */

static struct txn *close_transaction(struct transaction *transaction)
{
    struct txn *txn = transaction->txn;
    free_savepoints_after(transaction, NULL);
    schema_release(transaction->schema);
    schema_release(transaction->snapshot_schema);
    *transaction = (struct transaction){0};
    return txn;
}

/* LOCK TABLES fences tables that have not changed. A transaction that has heard of a newer version takes it if it can,
 * so that it fails only for a lock that still stands. */
static int prepare_commit(struct session *session, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    if (transaction->txn == NULL || !txn_has_writes(transaction->txn))
        return 0;
    uint64_t version = pd_schema_version_seen(session->loop->services.pd);
    if (session_use_schema_version(session, MAX(version, schema_version(transaction->schema)), err) < 0 ||
        transaction_adopt_schema(session, err) < 0)
        return -1;
    return table_locks_check_writes(session, transaction->txn, err);
}

int transaction_commit(struct session *session, struct error *err)
{
    if (prepare_commit(session, err) < 0) {
        transaction_rollback(session);
        return -1;
    }
    struct txn *txn = close_transaction(&session->transaction);
    return txn != NULL ? txn_commit(txn, err) : 0;
}

void transaction_rollback(struct session *session)
{
    struct txn *txn = close_transaction(&session->transaction);
    if (txn != NULL)
        txn_rollback(txn);
}

static int begin(struct session *session, const struct ast_begin *options, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    if (transaction_commit(session, err) < 0 || table_locks_release(session, err) < 0)
        return -1;
    open_transaction(session);
    if (options->read_only != AST_UNSPECIFIED)
        transaction->characteristics.is_read_only = options->read_only == AST_YES;
    if (options->optimistic != AST_UNSPECIFIED)
        transaction->is_optimistic = options->optimistic == AST_YES;
    if (!options->has_consistent_snapshot)
        return 0;
    if (transaction_start(session, err) < 0) {
        transaction_rollback(session);
        return -1;
    }
    transaction->has_snapshot = true;
    return 0;
}

static int complete(struct session *session, const struct ast_statement *ast, struct error *err)
{
    if (ast->completion.chains && session->transaction.is_open)
        session->next_characteristics = session->transaction.characteristics;
    if (ast->kind == AST_ROLLBACK)
        transaction_rollback(session);
    int status = transaction_commit(session, err);
    if (status == 0 && ast->completion.chains)
        open_transaction(session);
    session_reset_characteristics(session);
    session->is_ending = status == 0 && ast->completion.releases;
    return status;
}

int transaction_control(struct session *session, const struct ast_statement *ast, struct error *err)
{
    switch (ast->kind) {
    case AST_BEGIN:
        return begin(session, &ast->begin, err);
    case AST_COMMIT:
    case AST_ROLLBACK:
        return complete(session, ast, err);
    case AST_SAVEPOINT:
        return set_savepoint(session, ast->name, err);
    default:
        return return_to_savepoint(&session->transaction, ast, err);
    }
}
