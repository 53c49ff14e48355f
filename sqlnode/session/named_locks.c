/* GET_LOCK and its family. */
#include <glib.h>

#include "common/base/mem.h"
#include "sqlnode/session/state.h"

#define LOCK_NAME_CHARS_MAX 64
#define NAMED_LOCKS_MAX 10000
#define ENDLESS_WAIT_S 1e9

struct named_lock {
    char *name; /* in lower case */
    int64_t count;
};

struct attempt {
    struct session *session;
    const char *name;
    bool takes_it;
    uint64_t holder_id; /* of the connection that has it, or 0 */
};

static int look_or_take(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    struct attempt *attempt = argument;
    const struct services *services = &attempt->session->loop->services;
    struct slice key = named_lock_key(attempt->name, arena);
    const Session__Holder *holder = record_lock(txn, key, &session__holder__descriptor, arena, err);
    bool is_held = false;
    if (holder == NULL ||
        (holder->lease_id != 0 && lease_is_alive(services, txn, holder->lease_id, arena, &is_held, err) < 0))
        return -1;
    attempt->holder_id = is_held ? holder->connection_id : 0;
    if (is_held || !attempt->takes_it)
        return 0;
    return record_put(txn, key, lease_holder(attempt->session, arena), err);
}

static int give_up(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    const struct attempt *attempt = argument;
    struct slice key = named_lock_key(attempt->name, arena);
    const Session__Holder *holder = record_lock(txn, key, &session__holder__descriptor, arena, err);
    if (holder == NULL)
        return -1;
    return holder->lease_id == attempt->session->locks.lease_id ? txn_delete(txn, key, err) : 0;
}

static struct named_lock *find_held(struct session *session, const char *name)
{
    return hashmap_get(&session->locks.names, slice_of_string(name));
}

static int wait_and_take(struct session *session, const char *name, double timeout_s, struct error *err)
{
    uint64_t deadline_ms = io_exact_now_ms(session_io(session)) +
                           (uint64_t)(1000 * (timeout_s < 0 ? ENDLESS_WAIT_S : MIN(timeout_s, ENDLESS_WAIT_S)));
    struct attempt attempt = {session, name, .takes_it = true};
    uint64_t pause_ms = 0;
    int status;
    do
        status = records_update(&session->loop->services, look_or_take, &attempt, err);
    while (status == 0 && attempt.holder_id != 0 &&
           (status = pause_before_retry(session, &pause_ms, deadline_ms, err)) == 0);
    return status;
}

static int get_lock(struct session *session, const char *name, double timeout_s, struct value *result,
                    struct error *err)
{
    struct named_lock *lock = find_held(session, name);
    if (lock == NULL) {
        if (session->locks.names.len == NAMED_LOCKS_MAX)
            return error_set(err, ERR_CAPACITY_EXCEEDED, "A connection holds at most %d named locks", NAMED_LOCKS_MAX);
        if (lease_enter(session, err) < 0)
            return -1;
        int status = wait_and_take(session, name, timeout_s, err);
        if (status != 0) {
            lease_leave(session);
            *result = value_of_int(0);
            return MIN(status, 0);
        }
        lock = MEM_NEW(struct named_lock);
        lock->name = mem_strdup(name);
        hashmap_put(&session->locks.names, slice_of_string(lock->name), lock);
    }
    lock->count++;
    *result = value_of_int(1);
    return 0;
}

static void forget(struct session *session, struct named_lock *lock)
{
    hashmap_remove(&session->locks.names, slice_of_string(lock->name));
    lease_leave(session);
    free(lock->name);
    free(lock);
}

static int release(struct session *session, struct named_lock *lock, struct error *err)
{
    if (records_update(&session->loop->services, give_up, &(struct attempt){session, lock->name}, err) < 0)
        return -1;
    forget(session, lock);
    return 0;
}

static struct named_lock *any_held(struct session *session)
{
    return hashmap_next(&session->locks.names, &(size_t){0});
}

static int release_all(struct session *session, struct value *result, struct error *err)
{
    *result = value_of_int(0);
    for (struct named_lock *lock; (lock = any_held(session)) != NULL;) {
        result->i += lock->count;
        if (release(session, lock, err) < 0)
            return -1;
    }
    return 0;
}

static int fold_name(struct session *session, struct value given, const char **name, struct error *err)
{
    struct slice text = value_is_null(given) ? SLICE_LITERAL("NULL") : value_slice(given);
    const char *chars = (const char *)text.data;
    if (value_is_null(given) || text.len == 0 || !g_utf8_validate_len(chars, text.len, NULL))
        return error_set(err, ERR_USER_LOCK_WRONG_NAME,
                         "Incorrect user-level lock name '%.*s'. The name is empty, NULL, or can not be expressed in "
                         "the current character-set.",
                         (int)MIN(text.len, 192), chars);
    if (g_utf8_strlen(chars, (gssize)text.len) > LOCK_NAME_CHARS_MAX)
        return error_set(err, ERR_USER_LOCK_OVERLONG_NAME,
                         "User-level lock name '%.*s' should not exceed %d characters.", (int)MIN(text.len, 192), chars,
                         LOCK_NAME_CHARS_MAX);
    *name = folded_name(text, session->context.eval.arena);
    return 0;
}

int named_lock_call(struct session *session, enum session_function function, const struct value *arguments,
                    struct value *result, struct error *err)
{
    if (function == SESSION_RELEASE_ALL_LOCKS)
        return release_all(session, result, err);
    struct attempt attempt = {session};
    if (fold_name(session, arguments[0], &attempt.name, err) < 0)
        return -1;
    if (function == SESSION_GET_LOCK)
        return get_lock(session, attempt.name, value_is_null(arguments[1]) ? 0 : arguments[1].d, result, err);
    struct named_lock *lock = find_held(session, attempt.name);
    if (function == SESSION_RELEASE_LOCK && lock != NULL) {
        *result = value_of_int(1);
        if (lock->count == 1)
            return release(session, lock, err);
        lock->count--;
        return 0;
    }
    if (records_update(&session->loop->services, look_or_take, &attempt, err) < 0)
        return -1;
    if (function == SESSION_IS_FREE_LOCK)
        *result = value_of_int(attempt.holder_id == 0);
    else if (attempt.holder_id == 0)
        *result = VALUE_OF_NULL;
    else
        *result = function == SESSION_IS_USED_LOCK ? value_of_uint(attempt.holder_id) : value_of_int(0);
    return 0;
}

/* What cannot be released ends with the lease. */
void named_locks_close(struct session *session)
{
    struct error err;
    if (release_all(session, &(struct value){0}, &err) < 0)
        io_log(session_io(session), LOG_DEBUG, "named locks are left to expire: %s", err.message);
    for (struct named_lock *lock; (lock = any_held(session)) != NULL;)
        forget(session, lock);
    hashmap_fini(&session->locks.names);
}
