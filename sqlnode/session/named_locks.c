/* GET_LOCK and its family. A lock's record is a queue, so whoever leaves its head hands the lock to the next. */
#include <glib.h>

#include "common/base/mem.h"
#include "sqlnode/session/state.h"

#define LOCK_NAME_CHARS_MAX 64
#define NAMED_LOCKS_MAX 10000
#define ENDLESS_WAIT_S 1e9
#define DEAD_HOLDER_CHECK_MS 500
#define DEADLOCK_CHAIN_MAX 100
#define NOT_QUEUED SIZE_MAX

struct named_lock {
    char *name; /* in lower case */
    int64_t count;
};

enum queue_move { MOVE_NONE, MOVE_TAKE_IF_FREE, MOVE_JOIN, MOVE_LEAVE_UNLESS_FIRST, MOVE_LEAVE };

struct attempt {
    struct session *session;
    const char *name;
    enum queue_move move;
    size_t place;       /* of the session in the queue, afterwards */
    uint64_t holder_id; /* of the connection that has the lock, or 0 */
};

static size_t place_of(const Session__NamedLock *lock, uint64_t lease_id)
{
    for (size_t i = 0; i < lock->n_queue; i++)
        if (lock->queue[i]->lease_id == lease_id)
            return i;
    return NOT_QUEUED;
}

static void remove_at(Session__NamedLock *lock, size_t place)
{
    memmove(lock->queue + place, lock->queue + place + 1, (--lock->n_queue - place) * sizeof(*lock->queue));
}

static int drop_dead_holders(struct session *session, struct txn *txn, Session__NamedLock *lock, struct arena *arena,
                             struct error *err)
{
    while (lock->n_queue > 0 && lock->queue[0]->lease_id != session->locks.lease_id) {
        bool is_alive;
        if (lease_is_alive(session->loop, txn, lock->queue[0]->lease_id, arena, &is_alive, err) < 0)
            return -1;
        if (is_alive)
            break;
        remove_at(lock, 0);
    }
    return 0;
}

static const Session__NamedLock *read_queue(struct session *session, const char *name, struct arena *arena,
                                            struct error *err)
{
    return record_latest(&session->loop->services, named_lock_key(name, arena), &session__named_lock__descriptor, arena,
                         err);
}

/* Each waiter that holds other locks checks under the lock of one record, so a cycle has exactly one victim. */
static int check_deadlock(struct session *session, struct txn *txn, uint64_t holder_id, struct arena *arena,
                          struct error *err)
{
    if (record_lock(txn, named_lock_key("", arena), &session__named_lock__descriptor, arena, err) == NULL)
        return -1;
    for (unsigned i = 0; i < DEADLOCK_CHAIN_MAX; i++) {
        if (holder_id == session->locks.lease_id)
            return error_set(err, ERR_USER_LOCK_DEADLOCK,
                             "Deadlock found when trying to get user-level lock; try rolling back "
                             "transaction/releasing locks and restarting lock acquisition.");
        const Session__Lease *lease = record_latest(&session->loop->services, lease_key(holder_id, arena),
                                                    &session__lease__descriptor, arena, err);
        if (lease == NULL || lease->awaited_name[0] == '\0')
            return lease == NULL ? -1 : 0;
        const Session__NamedLock *lock = read_queue(session, lease->awaited_name, arena, err);
        if (lock == NULL)
            return -1;
        size_t place = place_of(lock, holder_id);
        if (place == 0 || place == NOT_QUEUED)
            return 0;
        holder_id = lock->queue[0]->lease_id;
    }
    return 0;
}

static int note_awaited_name(const struct attempt *attempt, struct txn *txn, struct arena *arena, struct error *err)
{
    struct slice key = lease_key(attempt->session->locks.lease_id, arena);
    Session__Lease *lease = record_lock(txn, key, &session__lease__descriptor, arena, err);
    if (lease == NULL)
        return -1;
    lease->awaited_name = (char *)attempt->name;
    return lease->renewed_ts != 0 ? record_put(txn, key, lease, err) : 0;
}

static int change_queue(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    struct attempt *attempt = argument;
    struct session *session = attempt->session;
    struct slice key = named_lock_key(attempt->name, arena);
    Session__NamedLock *lock = record_lock(txn, key, &session__named_lock__descriptor, arena, err);
    if (lock == NULL)
        return -1;
    size_t old_len = lock->n_queue;
    if (drop_dead_holders(session, txn, lock, arena, err) < 0)
        return -1;
    size_t place = place_of(lock, session->locks.lease_id);
    bool joins = place == NOT_QUEUED &&
                 (attempt->move == MOVE_JOIN || (attempt->move == MOVE_TAKE_IF_FREE && lock->n_queue == 0));
    if (joins) {
        if (lock->n_queue > 0 && session->locks.names.len > 0 &&
            (check_deadlock(session, txn, lock->queue[0]->lease_id, arena, err) < 0 ||
             note_awaited_name(attempt, txn, arena, err) < 0))
            return -1;
        VEC(Session__Holder *) queue = {lock->queue, lock->n_queue, lock->n_queue};
        VEC_PUSH(arena, &queue, lease_holder(session, arena));
        lock->queue = queue.items;
        lock->n_queue = queue.len;
    } else if (place != NOT_QUEUED &&
               (attempt->move == MOVE_LEAVE || (attempt->move == MOVE_LEAVE_UNLESS_FIRST && place > 0))) {
        remove_at(lock, place);
    }
    attempt->place = place_of(lock, session->locks.lease_id);
    attempt->holder_id = lock->n_queue > 0 ? lock->queue[0]->connection_id : 0;
    if (!joins && lock->n_queue == old_len)
        return 0;
    return lock->n_queue > 0 ? record_put(txn, key, lock, err) : txn_delete(txn, key, err);
}

static int make_move(struct attempt *attempt, enum queue_move move, struct error *err)
{
    attempt->move = move;
    return records_update(&attempt->session->loop->services, change_queue, attempt, err);
}

static int wait_in_queue(struct attempt *attempt, uint64_t deadline_ms, struct arena *arena, struct error *err)
{
    struct session *session = attempt->session;
    struct io *io = session_io(session);
    if (make_move(attempt, MOVE_JOIN, err) < 0)
        return -1;
    session->activity.awaits_named_lock = attempt->place > 0;
    uint64_t checked_ms = io_now_ms(io);
    for (uint64_t pause_ms = 0; attempt->place > 0;) {
        int status = pause_before_retry(session, &pause_ms, deadline_ms, err);
        if (status != 0)
            return status < 0 ? -1 : make_move(attempt, MOVE_LEAVE_UNLESS_FIRST, err);
        arena_reset(arena);
        const Session__NamedLock *lock = read_queue(session, attempt->name, arena, err);
        if (lock == NULL)
            return -1;
        size_t place = place_of(lock, session->locks.lease_id);
        pause_ms = place < attempt->place ? MIN(place - 1, pause_ms) : pause_ms;
        attempt->place = place;
        if (place > 0 && io_now_ms(io) >= checked_ms + DEAD_HOLDER_CHECK_MS) {
            if (make_move(attempt, MOVE_JOIN, err) < 0)
                return -1;
            checked_ms = io_now_ms(io);
        }
    }
    return 0;
}

static struct named_lock *find_held(struct session *session, const char *name)
{
    return hashmap_get(&session->locks.names, slice_of_string(name));
}

/* Gives 1 if the time runs out. */
static int wait_and_take(struct session *session, const char *name, double timeout_s, struct error *err)
{
    uint64_t deadline_ms = io_exact_now_ms(session_io(session)) +
                           (uint64_t)(1000 * (timeout_s < 0 ? ENDLESS_WAIT_S : MIN(timeout_s, ENDLESS_WAIT_S)));
    struct attempt attempt = {session, name};
    struct arena arena = {0};
    int status = timeout_s == 0 ? make_move(&attempt, MOVE_TAKE_IF_FREE, err)
                                : wait_in_queue(&attempt, deadline_ms, &arena, err);
    session->activity.awaits_named_lock = false;
    arena_fini(&arena);
    if (status == 0)
        return attempt.place > 0;
    /* A place that stays in the queue would hold the lock for as long as the lease lasts. */
    struct error ignored;
    if (make_move(&attempt, MOVE_LEAVE, &ignored) < 0)
        session->client->hang_up(session->client);
    return -1;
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
    if (make_move(&(struct attempt){session, lock->name}, MOVE_LEAVE, err) < 0)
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
    if (make_move(&attempt, MOVE_NONE, err) < 0)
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
