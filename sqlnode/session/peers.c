#include "sqlnode/session/peers.h"

#include <stdlib.h>

#include "common/io/fiber.h"
#include "sqlnode/session/records.h"

#define POLL_MS 100
#define ANSWER_POLL_MS 10
/* A count and not a time, so that a stall of the stores, which delays the answers too, strikes nobody off. */
#define ANSWER_POLLS_MAX 200
/* Also the slots for a member's answers, which the requests take in turn. */
#define REQUESTS_KEPT 64
/* Past this much, an answer lists processes without the text of their statements. */
#define ANSWER_TEXT_BYTES_MAX MIB
#define ANSWER_HISTORY_BYTES_MAX (4 * MIB)

/* ---- Global variables ---- */

static int reload_globals(struct session_loop *loop, struct arena *arena, struct error *err)
{
    struct session_host *host = loop->host;
    const Session__Globals *stored =
        record_latest(&loop->services, GLOBALS_KEY, &session__globals__descriptor, arena, err);
    if (stored == NULL)
        return -1;
    struct variables variables;
    variables_init(&variables);
    struct eval eval;
    eval_init(&eval, arena);
    for (size_t i = 0; i < stored->n_settings; i++) {
        struct error refusal;
        struct variable_value value;
        const struct variable_spec *spec = variable_find(stored->settings[i]->name, &refusal);
        if (spec != NULL && variable_parse_text(spec, stored->settings[i]->value, &eval, &value, &refusal) == 0)
            variables_store(&variables, spec, value);
        else
            io_log(loop->services.io, LOG_WARNING, "skipping a stored global variable: %s", refusal.message);
    }
    eval_fini(&eval);
    globals_replace(&host->globals, &variables, stored->revision);
    return 0;
}

static int store_globals(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    const struct global_changes *changes = argument;
    Session__Globals *stored = record_lock(txn, GLOBALS_KEY, &session__globals__descriptor, arena, err);
    if (stored == NULL)
        return -1;
    VEC(Session__Globals__Setting *) settings = {stored->settings, stored->n_settings, stored->n_settings};
    for (size_t c = 0; c < changes->len; c++) {
        const struct variable_spec *spec = &variable_specs[changes->items[c].spec->slot];
        size_t kept = 0;
        for (size_t i = 0; i < settings.len; i++)
            if (strcmp(settings.items[i]->name, spec->name) != 0)
                settings.items[kept++] = settings.items[i];
        settings.len = kept;
        Session__Globals__Setting *setting = ARENA_NEW(arena, Session__Globals__Setting);
        session__globals__setting__init(setting);
        setting->name = (char *)spec->name;
        setting->value = (char *)variable_format(spec, changes->items[c].value, arena);
        if (strcmp(setting->value, spec->default_text) != 0)
            VEC_PUSH(arena, &settings, setting);
    }
    stored->settings = settings.items;
    stored->n_settings = settings.len;
    stored->revision++;
    return record_put(txn, GLOBALS_KEY, stored, err);
}

/* ---- The board ---- */

static Session__Board *read_board(struct session_loop *loop, struct arena *arena, struct error *err)
{
    return record_latest(&loop->services, BOARD_KEY, &session__board__descriptor, arena, err);
}

static bool is_member(const Session__Board *board, uint64_t id)
{
    for (size_t i = 0; i < board->n_member_ids; i++)
        if (board->member_ids[i] == id)
            return true;
    return false;
}

static struct slice key_of_answer(uint64_t member_id, uint64_t serial, struct arena *arena)
{
    return answer_key(member_id, (uint8_t)(serial % REQUESTS_KEPT), arena);
}

static int put_on_board(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    struct session_host *host = argument;
    Session__Board *board = record_lock(txn, BOARD_KEY, &session__board__descriptor, arena, err);
    if (board == NULL)
        return -1;
    host->answered_serial = board->last_serial;
    VEC(uint64_t) members = {board->member_ids, board->n_member_ids, board->n_member_ids};
    if (!is_member(board, host->member_id))
        VEC_PUSH(arena, &members, host->member_id);
    board->member_ids = members.items;
    board->n_member_ids = members.len;
    return record_put(txn, BOARD_KEY, board, err);
}

/* ---- Answering ---- */

struct reply {
    uint64_t member_id;
    Session__Answer answer;
};

static int store_reply(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    const struct reply *reply = argument;
    return record_put(txn, key_of_answer(reply->member_id, reply->answer.serial, arena), &reply->answer, err);
}

static void describe_processes(struct session_loop *loop, struct arena *arena, Session__Answer *answer)
{
    struct processes processes = {0};
    host_list_processes(loop->host, io_now_ms(loop->services.io), arena, &processes);
    answer->processes = ARENA_ARRAY(arena, Session__Process *, processes.len + 1);
    size_t text_bytes = 0;
    for (const struct process *process = processes.items; answer->n_processes < processes.len; process++) {
        Session__Process *encoded = answer->processes[answer->n_processes++] = ARENA_NEW(arena, Session__Process);
        session__process__init(encoded);
        encoded->id = process->id;
        encoded->user = (char *)process->user;
        encoded->address = (char *)process->address;
        encoded->database = (char *)process->database;
        encoded->seconds = process->seconds;
        encoded->state = (char *)process->state;
        text_bytes += process->statement != NULL ? strlen(process->statement) : 0;
        if (process->statement != NULL)
            encoded->statement = text_bytes < ANSWER_TEXT_BYTES_MAX ? (char *)process->statement : "...";
    }
}

static void describe_history(struct session_host *host, const Session__Request *request, struct arena *arena,
                             Session__Answer *answer)
{
    if (request->kind == SESSION__REQUEST__KIND__LIST_SUMMARIES)
        host_list_summaries(host, request->account_id, arena, answer);
    else if (request->kind == SESSION__REQUEST__KIND__LIST_SLOW_QUERIES)
        slow_log_list(host->slow_log, request->account_id, arena, answer);
}

/* An answer is one value in a store. What matters most comes first in it. */
static void shorten_history(Session__Answer *answer)
{
    while (answer->n_summaries + answer->n_slow_queries > 0 &&
           session__answer__get_packed_size(answer) > ANSWER_HISTORY_BYTES_MAX) {
        answer->n_summaries = answer->n_summaries * 3 / 4;
        answer->n_slow_queries = answer->n_slow_queries * 3 / 4;
        answer->is_cut_short = true;
    }
}

static uint64_t uptime_ms(const struct session_loop *loop)
{
    uint64_t now_ms = io_now_ms(loop->services.io);
    return now_ms - MIN(now_ms, loop->host->started_ms);
}

static int answer(struct session_loop *loop, const Session__Request *request, struct arena *arena, struct error *err)
{
    struct reply reply = {loop->host->member_id, SESSION__ANSWER__INIT};
    reply.answer.serial = request->serial;
    reply.answer.address = (char *)loop->host->address;
    reply.answer.uptime_ms = uptime_ms(loop);
    if (request->kind == SESSION__REQUEST__KIND__RELOAD_GLOBALS && reload_globals(loop, arena, err) < 0)
        return -1;
    /* Before the answer is stored, since a KILL that is repeated could hit a later statement. */
    loop->host->answered_serial = request->serial;
    if (request->kind == SESSION__REQUEST__KIND__LIST_PROCESSES)
        describe_processes(loop, arena, &reply.answer);
    else if (request->kind == SESSION__REQUEST__KIND__KILL_QUERY ||
             request->kind == SESSION__REQUEST__KIND__KILL_CONNECTION)
        reply.answer.has_killed =
            host_kill(loop->host, request->connection_id, request->kind == SESSION__REQUEST__KIND__KILL_QUERY);
    describe_history(loop->host, request, arena, &reply.answer);
    shorten_history(&reply.answer);
    return records_update(&loop->services, store_reply, &reply, err);
}

static int attend(struct session_loop *loop, struct arena *arena, struct error *err)
{
    struct session_host *host = loop->host;
    const Session__Board *board = read_board(loop, arena, err);
    if (board == NULL)
        return -1;
    if (!is_member(board, host->member_id) || board->last_serial - host->answered_serial > board->n_requests) {
        host->has_stale_globals = true;
        if (records_update(&loop->services, put_on_board, host, err) < 0)
            return -1;
    }
    if (host->has_stale_globals && reload_globals(loop, arena, err) < 0)
        return -1;
    host->has_stale_globals = false;
    for (size_t i = 0; i < board->n_requests; i++) {
        const Session__Request *request = board->requests[i];
        if (request->serial > host->answered_serial && request->asker_id != host->member_id &&
            answer(loop, request, arena, err) < 0)
            return -1;
    }
    host->answered_serial = MAX(host->answered_serial, board->last_serial);
    host->board_read_ms = io_now_ms(loop->services.io);
    return 0;
}

static void keep_attending(void *argument)
{
    struct session_loop *loop = argument;
    struct arena arena = {0};
    struct error err;
    while (fiber_sleep(loop->services.io, POLL_MS, &err) == 0) {
        if (attend(loop, &arena, &err) < 0)
            io_log(loop->services.io, LOG_DEBUG, "cannot hear other sqlnodes: %s", err.message);
        arena_reset(&arena);
    }
    arena_fini(&arena);
}

int peers_join(struct session_loop *loop, struct error *err)
{
    struct arena arena = {0};
    int status = attend(loop, &arena, err);
    arena_fini(&arena);
    if (status == 0)
        fiber_spawn(loop->services.io, keep_attending, loop);
    return status;
}

/* ---- Asking ---- */

struct inquiry {
    struct session_loop *loop;
    struct arena *arena;
    uint64_t account_id;
    Session__Request request;
    VEC(uint64_t) silent; /* the members that have not answered yet */
    VEC(uint64_t) heard;
    VEC(Session__Answer *) answers;
};

static int post_request(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    struct inquiry *inquiry = argument;
    Session__Board *board = record_lock(txn, BOARD_KEY, &session__board__descriptor, arena, err);
    if (board == NULL)
        return -1;
    inquiry->silent.len = 0;
    for (size_t i = 0; i < board->n_member_ids; i++)
        if (board->member_ids[i] != inquiry->request.asker_id)
            VEC_PUSH(inquiry->arena, &inquiry->silent, board->member_ids[i]);
    inquiry->request.serial = ++board->last_serial;
    VEC(Session__Request *) requests = {board->requests, board->n_requests, board->n_requests};
    VEC_PUSH(arena, &requests, &inquiry->request);
    board->n_requests = MIN(requests.len, REQUESTS_KEPT);
    board->requests = requests.items + (requests.len - board->n_requests);
    return record_put(txn, BOARD_KEY, board, err);
}

static int collect_answers(struct inquiry *inquiry, struct error *err)
{
    for (size_t i = 0; i < inquiry->silent.len;) {
        uint64_t member_id = inquiry->silent.items[i];
        struct slice key = key_of_answer(member_id, inquiry->request.serial, inquiry->arena);
        Session__Answer *answer =
            record_latest(&inquiry->loop->services, key, &session__answer__descriptor, inquiry->arena, err);
        if (answer == NULL)
            return -1;
        if (answer->serial != inquiry->request.serial) {
            i++;
            continue;
        }
        VEC_PUSH(inquiry->arena, &inquiry->answers, answer);
        VEC_PUSH(inquiry->arena, &inquiry->heard, member_id);
        inquiry->silent.items[i] = inquiry->silent.items[--inquiry->silent.len];
    }
    return 0;
}

/* Deletes the answers, and strikes off the members that gave none. */
static int close_inquiry(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    const struct inquiry *inquiry = argument;
    for (size_t i = 0; i < inquiry->heard.len; i++)
        if (txn_delete(txn, key_of_answer(inquiry->heard.items[i], inquiry->request.serial, arena), err) < 0)
            return -1;
    if (inquiry->silent.len == 0)
        return 0;
    Session__Board *board = record_lock(txn, BOARD_KEY, &session__board__descriptor, arena, err);
    if (board == NULL)
        return -1;
    Session__Board struck = {.member_ids = inquiry->silent.items, .n_member_ids = inquiry->silent.len};
    size_t kept = 0;
    for (size_t i = 0; i < board->n_member_ids; i++)
        if (!is_member(&struck, board->member_ids[i]))
            board->member_ids[kept++] = board->member_ids[i];
    board->n_member_ids = kept;
    return record_put(txn, BOARD_KEY, board, err);
}

static int ask(struct inquiry *inquiry, Session__Request__Kind kind, uint64_t connection_id, struct error *err)
{
    const struct services *services = &inquiry->loop->services;
    Session__Request *request = &inquiry->request;
    session__request__init(request);
    request->kind = kind;
    request->connection_id = connection_id;
    request->account_id = inquiry->account_id;
    request->asker_id = inquiry->loop->host->member_id;
    const Session__Board *board = read_board(inquiry->loop, inquiry->arena, err);
    if (board == NULL)
        return -1;
    if (board->n_member_ids == (size_t)is_member(board, request->asker_id))
        return 0;
    if (records_update(services, post_request, inquiry, err) < 0)
        return -1;
    for (unsigned polls = 0; inquiry->silent.len > 0 && polls < ANSWER_POLLS_MAX; polls++)
        if (fiber_sleep(services->io, ANSWER_POLL_MS, err) < 0 || collect_answers(inquiry, err) < 0)
            return -1;
    return records_update(services, close_inquiry, inquiry, err);
}

int peers_set_globals(struct session_loop *loop, struct global_changes changes, struct error *err)
{
    if (records_update(&loop->services, store_globals, &changes, err) < 0)
        return -1;
    struct arena arena = {0};
    struct inquiry inquiry = {loop, &arena};
    int status =
        reload_globals(loop, &arena, err) < 0 ? -1 : ask(&inquiry, SESSION__REQUEST__KIND__RELOAD_GLOBALS, 0, err);
    arena_fini(&arena);
    if (status < 0)
        return error_set(err, ERR_OUTCOME_UNKNOWN, "A global variable is stored, but not every sqlnode was told: %s",
                         err->message);
    return 0;
}

static const char *text_or_null(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t a_id = ((const struct process *)a)->id;
    uint64_t b_id = ((const struct process *)b)->id;
    return (a_id > b_id) - (a_id < b_id);
}

struct processes peers_list_processes(struct session_loop *loop, struct warnings *warnings, struct arena *arena)
{
    struct inquiry inquiry = {loop, arena};
    struct error err;
    if (ask(&inquiry, SESSION__REQUEST__KIND__LIST_PROCESSES, 0, &err) < 0)
        warnings_add(warnings, LEVEL_WARNING, err.code, "Other sqlnodes' connections may be missing: %s", err.message);
    struct processes processes = {0};
    host_list_processes(loop->host, io_now_ms(loop->services.io), arena, &processes);
    for (size_t a = 0; a < inquiry.answers.len; a++) {
        for (size_t i = 0; i < inquiry.answers.items[a]->n_processes; i++) {
            const Session__Process *process = inquiry.answers.items[a]->processes[i];
            VEC_PUSH(arena, &processes,
                     (struct process){process->id, process->user, process->address, text_or_null(process->database),
                                      process->seconds, text_or_null(process->statement), process->state});
        }
    }
    if (processes.len > 0)
        qsort(processes.items, processes.len, sizeof(*processes.items), compare_ids);
    return processes;
}

int peers_list(struct session_loop *loop, struct arena *arena, struct peers *peers, struct error *err)
{
    struct inquiry inquiry = {loop, arena};
    if (ask(&inquiry, SESSION__REQUEST__KIND__IDENTIFY, 0, err) < 0)
        return -1;
    VEC_PUSH(arena, peers, (struct peer){loop->host->address, uptime_ms(loop)});
    for (size_t i = 0; i < inquiry.answers.len; i++)
        VEC_PUSH(arena, peers, (struct peer){inquiry.answers.items[i]->address, inquiry.answers.items[i]->uptime_ms});
    return 0;
}

int peers_list_history(struct session_loop *loop, Session__Request__Kind kind, uint64_t account_id, bool asks_others,
                       struct arena *arena, struct answers *answers, struct error *err)
{
    struct inquiry inquiry = {loop, arena, account_id};
    if (asks_others && ask(&inquiry, kind, 0, err) < 0)
        return -1;
    Session__Answer *own = ARENA_NEW(arena, Session__Answer);
    session__answer__init(own);
    own->address = (char *)loop->host->address;
    describe_history(loop->host, &(Session__Request){.kind = kind, .account_id = account_id}, arena, own);
    VEC_PUSH(arena, answers, own);
    for (size_t i = 0; i < inquiry.answers.len; i++)
        VEC_PUSH(arena, answers, inquiry.answers.items[i]);
    return 0;
}

int peers_kill(struct session_loop *loop, uint64_t connection_id, bool is_query_only, bool *is_found, struct error *err)
{
    struct arena arena = {0};
    struct inquiry inquiry = {loop, &arena};
    int status =
        ask(&inquiry, is_query_only ? SESSION__REQUEST__KIND__KILL_QUERY : SESSION__REQUEST__KIND__KILL_CONNECTION,
            connection_id, err);
    *is_found = false;
    for (size_t i = 0; i < inquiry.answers.len; i++)
        *is_found |= inquiry.answers.items[i]->has_killed != 0;
    arena_fini(&arena);
    return status;
}
