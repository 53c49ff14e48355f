/* LOCK TABLES.
 *
 * Locks are recorded together with a new schema version, and the tables' regions are then fenced at it. So a statement
 * either runs with that version or a later one, and reads the record first, or meets the fence. Where no table is
 * locked, a statement pays one comparison.
 *
 * Before that they are recorded as pending, under a version of their own. A pending lock holds back new writers, while
 * the session waits for the transactions that have already locked rows of its tables. */
#include "common/base/mem.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/revision.h"
#include "sqlnode/session/state.h"
#include "sqlnode/table/keys.h"

static bool is_own(const struct session *session, const Session__TableLock *lock)
{
    return lock->holder->lease_id == session->locks.lease_id;
}

static bool forbids(const struct session *session, const Session__TableLock *lock, uint64_t table_id, bool is_write)
{
    return lock->table_id == table_id && (lock->is_write || is_write) && !is_own(session, lock);
}

static Session__TableLocks *checked(Session__TableLocks *record, struct error *err)
{
    for (size_t i = 0; record != NULL && i < record->n_locks; i++) {
        if (record->locks[i]->holder == NULL) {
            error_format(err, ERR_CORRUPT, "A stored table lock has no holder");
            return NULL;
        }
    }
    return record;
}

/* The record without this session's locks if `drops_own`, and without those whose lease has ended. */
static Session__TableLocks *lock_live_record(struct session *session, struct txn *txn, bool drops_own,
                                             struct arena *arena, struct error *err)
{
    Session__TableLocks *record =
        checked(record_lock(txn, TABLE_LOCKS_KEY, &session__table_locks__descriptor, arena, err), err);
    if (record == NULL)
        return NULL;
    size_t kept = 0;
    uint64_t lease_id = 0;
    bool is_alive = false;
    for (size_t i = 0; i < record->n_locks; i++) {
        Session__TableLock *lock = record->locks[i];
        if (lock->holder->lease_id != lease_id &&
            lease_is_alive(session->loop, txn, lock->holder->lease_id, arena, &is_alive, err) < 0)
            return NULL;
        lease_id = lock->holder->lease_id;
        if (is_alive && !(drops_own && is_own(session, lock)))
            record->locks[kept++] = lock;
    }
    bool has_changed = kept < record->n_locks;
    record->n_locks = kept;
    return has_changed && record_put(txn, TABLE_LOCKS_KEY, record, err) < 0 ? NULL : record;
}

static int drop_dead_locks(struct txn *txn, void *session, struct arena *arena, struct error *err)
{
    return lock_live_record(session, txn, false, arena, err) != NULL ? 0 : -1;
}

static int drop_own_locks(struct txn *txn, void *session, struct arena *arena, struct error *err)
{
    return lock_live_record(session, txn, true, arena, err) != NULL ? 0 : -1;
}

static int fail_wait(struct error *err)
{
    return error_set(err, ERR_LOCK_WAIT_TIMEOUT, "Lock wait timeout exceeded; try restarting transaction");
}

static int fail_not_writable(const struct table *table, struct error *err)
{
    return error_set(err, ERR_TABLE_NOT_LOCKED_FOR_WRITE, "Table '%s' was locked with a READ lock and can't be updated",
                     table->name);
}

static uint64_t wait_deadline_ms(struct session *session)
{
    return io_exact_now_ms(session_io(session)) + 1000 * context_number(&session->context, VAR_LOCK_WAIT_TIMEOUT);
}

/* ---- Taking and releasing ---- */

static void forget_tables(struct session *session)
{
    free(session->locks.tables);
    session->locks.tables = NULL;
    session->locks.table_count = 0;
    session->context.holds_write_lock = false;
}

static int withdraw(struct session *session, struct error *err)
{
    int status = records_update(&session->loop->services, drop_own_locks, session, err);
    forget_tables(session);
    lease_leave(session);
    /* The locks may still stand, and only the end of the lease is sure to remove them. */
    if (status < 0)
        return error_set(err, ERR_OUTCOME_UNKNOWN, "Cannot release table locks: %s", err->message);
    return 0;
}

int table_locks_release(struct session *session, struct error *err)
{
    return session->locks.tables != NULL ? withdraw(session, err) : 0;
}

struct claim {
    bool is_pending;
    uint64_t deadline_ms;
    VEC(struct held_table) tables;
    struct key_ranges ranges;
    uint64_t schema_version;
};

/* Locking a view locks what it reads. */
static int find_tables_behind(struct session *session, const struct table *view, struct table_list *tables,
                              struct error *err)
{
    struct context *context = &session->context;
    struct ast_from from = {.kind = AST_FROM_TABLE, .table = {view->database, view->name}};
    struct ast_select_item all = {.expr = &(struct ast_expr){.kind = AST_STAR}};
    struct ast_query query = {.kind = AST_QUERY_SELECT,
                              .select = &(struct ast_select){.items = {&all, 1, 1}, .from = &from}};
    const struct result_column *columns;
    *tables = (struct table_list){0};
    context->planned_tables = tables;
    int status = statement_describe_query(context, &query, &session->arena, &columns, &(size_t){0}, err);
    context->planned_tables = NULL;
    return status;
}

/* Or a view would let anyone who can read a table lock it. */
static int require_right_to_lock_through(const struct session *session, const struct table *view,
                                         struct table_list tables, struct error *err)
{
    struct rights within;
    if (rights_within_view(&session->context.rights, &view->view, &within, err) < 0)
        return -1;
    for (size_t i = 0; i < tables.len; i++) {
        const struct table *table = tables.items[i];
        unsigned held = rights_privileges(&within, table->database, NULL) |
                        rights_privileges(&session->context.rights, table->database, NULL);
        if (table->kind != TABLE_VIRTUAL && !(held & PRIV_LOCK_TABLES))
            return error_set(err, ERR_VIEW_INVALID,
                             "View '%s.%s' references invalid table(s) or column(s) or function(s) or definer/invoker "
                             "of view lack rights to use them",
                             view->database, view->name);
    }
    return 0;
}

static int add_to_claim(struct session *session, const struct ast_table_lock *wanted, struct claim *claim,
                        struct error *err)
{
    const char *database = wanted->table.database != NULL ? wanted->table.database : session->context.database;
    const struct table *table = context_require_table(&session->context, database, wanted->table.name, err);
    if (table == NULL)
        return -1;
    struct table_list tables = {&table, 1, 1};
    if (table->kind == TABLE_VIEW && (find_tables_behind(session, table, &tables, err) < 0 ||
                                      require_right_to_lock_through(session, table, tables, err) < 0))
        return -1;
    for (size_t t = 0; t < tables.len; t++) {
        table = tables.items[t];
        if (table->kind == TABLE_VIRTUAL) /* nobody may keep others out of information_schema */
            continue;
        VEC_PUSH(&session->arena, &claim->tables, (struct held_table){table->id, wanted->is_write});
        for (size_t i = 0; table->kind == TABLE_STORED && i < table->partitioning.partition_count; i++)
            VEC_PUSH(&session->arena, &claim->ranges,
                     partition_range(table->partitioning.partitions[i].id, &session->arena));
    }
    return 0;
}

/* Gives 1 if another session's lock is in the way. */
static int record_claim(struct session *session, struct edit *edit, struct ast_table_locks wanted, struct claim *claim,
                        struct error *err)
{
    session_set_schema(session, edit->base);
    *claim = (struct claim){claim->is_pending, claim->deadline_ms, .schema_version = schema_version(edit->draft)};
    for (size_t i = 0; i < wanted.len; i++)
        if (add_to_claim(session, &wanted.items[i], claim, err) < 0)
            return -1;
    Session__TableLocks *record = lock_live_record(session, edit->txn, true, edit->arena, err);
    if (record == NULL)
        return -1;
    VEC(Session__TableLock *) locks = {record->locks, record->n_locks, record->n_locks};
    for (size_t t = 0; t < claim->tables.len; t++) {
        struct held_table table = claim->tables.items[t];
        for (size_t i = 0; i < record->n_locks; i++)
            if (forbids(session, record->locks[i], table.id, table.is_write))
                return 1;
        Session__TableLock *lock = ARENA_NEW(edit->arena, Session__TableLock);
        session__table_lock__init(lock);
        lock->holder = lease_holder(session, edit->arena);
        lock->table_id = table.id;
        lock->is_write = table.is_write;
        lock->is_pending = claim->is_pending;
        VEC_PUSH(edit->arena, &locks, lock);
    }
    record->locks = locks.items;
    record->n_locks = locks.len;
    return record_put(edit->txn, TABLE_LOCKS_KEY, record, err) < 0 ? -1 : edit_commit(edit, err);
}

static int wait_and_record(struct session *session, struct ast_table_locks wanted, struct claim *claim,
                           struct error *err)
{
    for (uint64_t pause_ms = 0;;) {
        struct arena arena = {0};
        struct revision revision;
        int status = revision_begin(&revision, &session->loop->services, &session->context.interrupted, &arena, err);
        if (status == 0)
            status = record_claim(session, &revision.edit, wanted, claim, err);
        revision_fini(&revision);
        arena_fini(&arena);
        if (status <= 0)
            return status < 0 ? -1 : publish_version(&session->loop->services, claim->schema_version, err);
        status = pause_before_retry(session, &pause_ms, claim->deadline_ms, err);
        if (status != 0)
            return status < 0 ? -1 : fail_wait(err);
    }
}

/* A transaction that begins after this timestamp sees the pending locks. */
static int await_writers(struct session *session, const struct claim *claim, struct error *err)
{
    const struct services *services = &session->loop->services;
    struct tso tso;
    if (pd_tso(services->pd, pd_deadline_ms(services), &tso, err) < 0)
        return -1;
    for (size_t i = 0; i < claim->ranges.len; i++) {
        uint64_t wait_ms = claim->deadline_ms - MIN(claim->deadline_ms, io_exact_now_ms(services->io));
        if (kv_await_unlocked(services->kv, claim->ranges.items[i], tso.ts, wait_ms, &session->context.interrupted,
                              err) < 0)
            return -1;
    }
    return 0;
}

static int acquire(struct session *session, struct ast_table_locks wanted, struct claim *claim, struct error *err)
{
    if (wait_and_record(session, wanted, claim, err) < 0 || await_writers(session, claim, err) < 0)
        return -1;
    claim->is_pending = false;
    if (wait_and_record(session, wanted, claim, err) < 0)
        return -1;
    for (size_t i = 0; i < claim->ranges.len; i++)
        if (kv_fence(session->loop->services.kv, claim->ranges.items[i], claim->schema_version, err) < 0)
            return -1;
    return 0;
}

int table_locks_take(struct session *session, struct ast_table_locks wanted, struct error *err)
{
    struct held_locks *locks = &session->locks;
    if (table_locks_release(session, err) < 0 || lease_enter(session, err) < 0)
        return -1;
    struct claim claim = {.is_pending = true, .deadline_ms = wait_deadline_ms(session)};
    if (acquire(session, wanted, &claim, err) < 0) {
        struct error cause = *err;
        if (withdraw(session, err) == 0)
            *err = cause;
        return -1;
    }
    locks->table_count = claim.tables.len;
    locks->tables = MEM_ARRAY(struct held_table, claim.tables.len);
    for (size_t i = 0; i < claim.tables.len; i++) {
        locks->tables[i] = claim.tables.items[i];
        session->context.holds_write_lock |= locks->tables[i].is_write;
    }
    return 0;
}

/* ---- Obeying ---- */

static int read_known_locks(struct session *session, struct error *err)
{
    struct known_table_locks *known = &session->loop->table_locks;
    uint64_t version = schema_version(session->context.schema);
    struct arena arena = {0};
    const Session__TableLocks *record = checked(
        record_latest(&session->loop->services, TABLE_LOCKS_KEY, &session__table_locks__descriptor, &arena, err), err);
    if (record == NULL || version < known->schema_version) {
        arena_fini(&arena);
        return record == NULL ? -1 : 0;
    }
    arena_fini(&known->arena);
    *known = (struct known_table_locks){version, arena, record};
    return 0;
}

static int update_known_locks(struct session *session, struct error *err)
{
    if (LIKELY(session->loop->table_locks.schema_version >= schema_version(session->context.schema)))
        return 0;
    return read_known_locks(session, err);
}

/* Such a transaction passes every pending lock, so that two of those cannot make two transactions wait for each other.
 */
static bool is_awaited(struct session *session)
{
    const Session__TableLocks *record = session->loop->table_locks.record;
    if (session->transaction.txn != NULL && txn_is_streamed(session->transaction.txn))
        return true;
    for (size_t i = 0; session->transaction.txn != NULL && i < record->n_locks; i++) {
        const struct table *table = schema_find_table_by_id(session->context.schema, record->locks[i]->table_id);
        if (record->locks[i]->is_pending && table != NULL &&
            txn_has_locked_rows_of(session->transaction.txn, table, &session->context.arena))
            return true;
    }
    return false;
}

static bool is_forbidden(struct session *session, struct table_list tables, bool is_write)
{
    const Session__TableLocks *record = session->loop->table_locks.record;
    bool meets_pending = false;
    for (size_t i = 0; i < record->n_locks; i++) {
        for (size_t t = 0; t < tables.len; t++) {
            if (!forbids(session, record->locks[i], tables.items[t]->id, is_write))
                continue;
            if (!record->locks[i]->is_pending)
                return true;
            meets_pending = true;
        }
    }
    return meets_pending && is_write && !is_awaited(session);
}

/* A session that holds locks may use no other table, so it never waits while it holds them. */
static int check_held(const struct session *session, struct table_list tables, bool is_write, struct error *err)
{
    const struct held_locks *locks = &session->locks;
    for (size_t t = 0; t < tables.len; t++) {
        const struct table *table = tables.items[t];
        bool is_locked = table->kind == TABLE_VIRTUAL || table->kind == TABLE_SEQUENCE || table->owner != 0;
        bool is_writable = is_locked;
        for (size_t i = 0; i < locks->table_count; i++) {
            is_locked |= locks->tables[i].id == table->id;
            is_writable |= locks->tables[i].id == table->id && locks->tables[i].is_write;
        }
        if (!is_locked)
            return error_set(err, ERR_TABLE_NOT_LOCKED, "Table '%s' was not locked with LOCK TABLES", table->name);
        if (is_write && tables.len == 1 && !is_writable)
            return fail_not_writable(table, err);
    }
    return 0;
}

int table_locks_admit(struct session *session, struct table_list tables, bool is_write, struct error *err)
{
    if (UNLIKELY(session->locks.tables != NULL))
        return check_held(session, tables, is_write, err);
    if (update_known_locks(session, err) < 0)
        return -1;
    if (LIKELY(!is_forbidden(session, tables, is_write)))
        return 0;
    uint64_t deadline_ms = wait_deadline_ms(session);
    for (uint64_t pause_ms = 0;;) {
        if (records_update(&session->loop->services, drop_dead_locks, session, err) < 0 ||
            read_known_locks(session, err) < 0)
            return -1;
        if (!is_forbidden(session, tables, is_write))
            return 1;
        if (session->transaction.txn != NULL && table_locks_check_writes(session, session->transaction.txn, err) < 0)
            return -1;
        int status = pause_before_retry(session, &pause_ms, deadline_ms, err);
        if (status != 0)
            return status < 0 ? -1 : fail_wait(err);
    }
}

static void add_named(struct session *session, struct ast_table_name name, struct table_list *tables)
{
    const char *database = name.database != NULL ? name.database : session->context.database;
    const struct table *table = context_require_table(&session->context, database, name.name, &(struct error){0});
    if (table != NULL)
        VEC_PUSH(&session->arena, tables, table);
}

/* RENAME TABLE sees no temporary table. */
static void add_renamed(struct session *session, struct ast_table_name name, struct table_list *tables)
{
    const struct table *table = schema_find_table(
        session->context.schema, name.database != NULL ? name.database : session->context.database, name.name);
    if (table != NULL)
        VEC_PUSH(&session->arena, tables, table);
}

static struct table_list tables_changed_by(struct session *session, const struct ast_statement *ast)
{
    struct table_list tables = {0};
    if (ast->kind == AST_DROP_DATABASE)
        return schema_tables(session->context.schema, ast->database.name, &session->arena);
    if (ast->kind == AST_DROP_TABLE || ast->kind == AST_TRUNCATE_TABLE || ast->kind == AST_DROP_VIEW)
        for (size_t i = 0; i < ast->tables.len; i++)
            add_named(session, ast->tables.items[i], &tables);
    for (size_t i = 0; ast->kind == AST_RENAME_TABLE && i < ast->renames.len; i++)
        add_renamed(session, ast->renames.items[i].from, &tables);
    if (ast->kind == AST_ALTER_TABLE) {
        add_named(session, ast->alter_table.table, &tables);
        for (size_t i = 0; i < ast->alter_table.changes.len; i++)
            if (ast->alter_table.changes.items[i]->kind == AST_ALTER_EXCHANGE_PARTITION)
                add_named(session, ast->alter_table.changes.items[i]->table, &tables);
    }
    return tables;
}

int table_locks_admit_ddl(struct session *session, const struct ast_statement *ast, struct error *err)
{
    int status;
    do {
        if (session_use_current_schema(session, err) < 0)
            return -1;
        struct table_list tables = tables_changed_by(session, ast);
        status = 0;
        for (size_t i = 0; i < tables.len && status == 0; i++)
            status = table_locks_admit(session, (struct table_list){&tables.items[i], 1, 1}, true, err);
    } while (status > 0);
    return status;
}

/* A table that `txn` has written, and that is locked by another session, or else by this one for reading alone. */
static const struct table *find_violation(struct session *session, const struct txn *txn, bool *is_own_lock)
{
    const Session__TableLocks *record = session->loop->table_locks.record;
    for (size_t i = 0; i < record->n_locks; i++) {
        const Session__TableLock *lock = record->locks[i];
        const struct table *table = schema_find_table_by_id(session->context.schema, lock->table_id);
        *is_own_lock = is_own(session, lock);
        if (table == NULL || lock->is_pending || !txn_has_written_table(txn, table, &session->context.arena))
            continue;
        struct error ignored;
        if (!*is_own_lock || (session->locks.tables != NULL &&
                              check_held(session, (struct table_list){&table, 1, 1}, true, &ignored) < 0))
            return table;
    }
    return NULL;
}

int table_locks_check_writes(struct session *session, const struct txn *txn, struct error *err)
{
    bool is_own_lock;
    if (update_known_locks(session, err) < 0)
        return -1;
    if (LIKELY(find_violation(session, txn, &is_own_lock) == NULL))
        return 0;
    if (records_update(&session->loop->services, drop_dead_locks, session, err) < 0 ||
        read_known_locks(session, err) < 0)
        return -1;
    const struct table *table = find_violation(session, txn, &is_own_lock);
    if (table == NULL)
        return 0;
    if (is_own_lock)
        return fail_not_writable(table, err);
    return error_set(err, ERR_DEADLOCK, "Deadlock found when trying to get lock; try restarting transaction");
}
