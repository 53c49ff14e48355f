#include "tests/sim/cluster/script.h"

#include <stdlib.h>

#define SQLNODE_COUNT 3

struct session *script_session(struct script *script, char name)
{
    EXPECT(name >= 'a' && name < 'a' + SCRIPT_SESSIONS_MAX, "no session is named %c", name);
    return &script->sessions[name - 'a'];
}

static void drop_txns(struct member *member, bool is_up, void *owner)
{
    struct script *script = owner;
    for (size_t i = 0; !is_up && i < SCRIPT_SESSIONS_MAX; i++) {
        if (script->sessions[i].member == member)
            session_drop_txn(&script->sessions[i]);
    }
}

static void end_cluster(struct script *script)
{
    if (script->cluster != NULL)
        cluster_free(script->cluster);
    for (size_t i = 0; i < SCRIPT_SESSIONS_MAX; i++)
        session_fini(&script->sessions[i]);
    *script = (struct script){.seed = script->seed, .arena = script->arena, .place = script->place};
}

void script_fini(struct script *script)
{
    end_cluster(script);
    arena_fini(&script->arena);
}

static void start_cluster(struct script *script, const struct words *words)
{
    end_cluster(script);
    struct cluster_shape shape = {
        .counts = {words_option(words, "pd", 1), words_option(words, "kv", 3), SQLNODE_COUNT},
        .log_bytes_max = words_option(words, "log", 0),
        .life_ms = words_option(words, "life", 0),
    };
    struct cluster *cluster = script->cluster = cluster_new(script->seed++, shape);
    cluster->sqlnode_changed = drop_txns;
    cluster->owner = script;
    for (size_t i = 0; i < SCRIPT_SESSIONS_MAX; i++)
        script->sessions[i] =
            (struct session){cluster_member(cluster, ROLE_SQL, i % SQLNODE_COUNT), &script->newest_ts};
    if (words->count > 0)
        cluster_split(cluster, words->items, words->count);
}

/* ---- Commands to the world ---- */

static struct member *member_named(struct script *script, const struct words *words, size_t index)
{
    const char *name = (const char *)words_item(words, index).data;
    for (size_t i = 0; i < script->name_count; i++) {
        if (strcmp(script->names[i].name, name) == 0)
            return script->names[i].member;
    }
    for (size_t i = 0; i < script->cluster->member_count; i++) {
        if (strcmp(script->cluster->members[i].name, name) == 0)
            return &script->cluster->members[i];
    }
    PANIC("no node is named %s", name);
}

static void give_name(struct script *script, const struct words *words)
{
    const char *name = (const char *)words_item(words, 0).data;
    size_t i = 0;
    while (i < script->name_count && strcmp(script->names[i].name, name) != 0)
        i++;
    ASSERT(i < SCRIPT_NAMES_MAX);
    script->name_count = MAX(script->name_count, i + 1);
    script->names[i].name = name;
    script->names[i].member = words->count == 1 ? cluster_pd_leader(script->cluster)
                                                : cluster_region_leader(script->cluster, words->items[1]);
}

static bool is(const struct words *words, const char *command)
{
    return strcmp(words->command, command) == 0;
}

static void act_on_node(const struct words *words, struct member *member)
{
    if (is(words, "kill") || is(words, "power-cut"))
        sim_node_stop(member->node, is(words, "kill") ? SIM_KILL : SIM_POWER_CUT);
    else if (is(words, "start"))
        member_start(member);
    else if (is(words, "pause") || is(words, "resume"))
        sim_node_pause(member->node, is(words, "pause"));
    else if (is(words, "cut-from-peers"))
        member_cut_from(member, member->role);
    else if (is(words, "stall-disk"))
        sim_disk_stall(member->node, true);
    else if (is(words, "isolate"))
        sim_net_isolate(member->node);
    else if (is(words, "clock-forward"))
        sim_clock_step(member->node, (int64_t)words_option(words, "ms", 0));
    else if (is(words, "clock-back"))
        sim_clock_step(member->node, -(int64_t)words_option(words, "ms", 0));
    else
        PANIC("unknown command %s", words->command);
}

/* ---- Garbage ---- */

static const char *describe_stored(struct script *script)
{
    const char *agreed = NULL;
    for (size_t i = 0; i < script->cluster->shape.counts[ROLE_KV]; i++) {
        struct stored_counts counts = member_count_stored(cluster_member(script->cluster, ROLE_KV, i));
        const char *text =
            arena_printf(&script->arena, "%zu rows, %zu locks, %zu garbage", counts.rows, counts.locks, counts.garbage);
        if (agreed != NULL && strcmp(agreed, text) != 0)
            return arena_printf(&script->arena, "%s, but also %s", agreed, text);
        agreed = text;
    }
    return agreed;
}

static void add_up_sizes(void *argument)
{
    struct script *script = argument;
    struct region_reports regions;
    MUST_SUCCEED(
        kv_list_regions(script->cluster->observer.client, (struct key_range){0}, &script->arena, &regions, &fatal));
    uint64_t keys = 0, bytes = 0;
    for (size_t i = 0; i < regions.len; i++) {
        keys += regions.items[i]->stats->approximate_keys;
        bytes += regions.items[i]->stats->approximate_bytes;
    }
    script->answer = arena_printf(&script->arena, "%lu keys, %lu bytes", keys, bytes);
}

static void note_drop_time(void *argument)
{
    struct cluster *cluster = argument;
    struct tso now;
    MUST_SUCCEED(pd_tso(cluster->observer.pd_client, NO_DEADLINE, &now, &fatal));
    cluster->dropped_ts = now.ts;
}

static const char *run_world_command(struct script *script, const struct words *words)
{
    struct cluster *cluster = script->cluster;
    if (is(words, "cluster")) {
        start_cluster(script, words);
    } else if (is(words, "split")) {
        cluster_split(cluster, words->items, words->count);
    } else if (is(words, "sleep")) {
        world_run_for(cluster->world, words_number(words, 0));
    } else if (is(words, "stopwatch")) {
        script->stopwatch_ms = world_now_ms(cluster->world);
    } else if (is(words, "elapsed")) {
        uint64_t elapsed_ms = world_now_ms(cluster->world) - script->stopwatch_ms;
        if (elapsed_ms < words_number(words, 0) || elapsed_ms > words_number(words, 1))
            return arena_printf(&script->arena, "%lu ms", elapsed_ms);
    } else if (is(words, "stored")) {
        return describe_stored(script);
    } else if (is(words, "size")) {
        member_run(&cluster->observer, add_up_sizes, script);
        return script->answer;
    } else if (is(words, "compare")) {
        struct verdict_counts counts = cluster_compare_replicas(cluster);
        return arena_printf(&script->arena, "%zu equal, %zu unanswered, %zu damaged", counts.of[REPLICAS_EQUAL],
                            counts.of[REPLICAS_UNANSWERED], counts.of[REPLICAS_DAMAGED]);
    } else if (is(words, "tamper")) {
        member_tamper(member_named(script, words, 0), words_item(words, 1));
    } else if (is(words, "rounds")) {
        return arena_printf(&script->arena, "%zu", cluster->round_count);
    } else if (is(words, "drop")) {
        cluster->dropped = (struct key_range){words_item(words, 0), words_item(words, 1)};
        member_run(&cluster->observer, note_drop_time, cluster);
    } else if (is(words, "name")) {
        give_name(script, words);
    } else if (is(words, "heal")) {
        cluster_heal(cluster);
    } else if (is(words, "uncut")) {
        sim_net_heal(cluster->world);
    } else if (is(words, "cut")) {
        sim_net_cut_one_way(member_named(script, words, 0)->node, member_named(script, words, 1)->node);
    } else if (is(words, "reset")) {
        sim_net_reset(member_named(script, words, 0)->node, member_named(script, words, 1)->node);
    } else {
        for (size_t i = 0; i < MAX(words->count, 1); i++)
            act_on_node(words, member_named(script, words, i));
    }
    return "ok";
}

/* ---- Commands to a session ---- */

static bool has_finished(void *argument)
{
    return !((struct session *)argument)->is_running;
}

static const char *run_session_command(struct script *script, struct session *session, char *command)
{
    size_t len = strlen(command);
    if (strcmp(command, "interrupt") == 0) {
        session->is_interrupted = true;
        return "ok";
    }
    if (command[len - 1] == '&') {
        command[len - 1] = '\0';
        session_start(session, command);
        return "ok";
    }
    bool is_poll = strcmp(command, "poll") == 0;
    if (!is_poll && strcmp(command, "join") != 0)
        session_start(session, command);
    if (session->is_running &&
        (is_poll || !world_run_until(script->cluster->world, has_finished, session, CLUSTER_PATIENCE_MS)))
        return "waiting";
    return session->result.len == 0 ? "ok" : arena_string(&script->arena, buf_slice(&session->result));
}

const char *script_ask(struct script *script, const char *command)
{
    char *copy = arena_string(&script->arena, slice_of_string(command));
    if (copy[1] == ':')
        return run_session_command(script, script_session(script, copy[0]), copy + 3);
    struct words words = words_parse(copy, &script->arena);
    return run_world_command(script, &words);
}

/* An expected error may leave out its message, or the end of it. */
static bool matches(const char *result, const char *expected)
{
    return strncmp(expected, "error ", 6) == 0 ? strncmp(result, expected, strlen(expected)) == 0
                                               : strcmp(result, expected) == 0;
}

void script_run(struct script *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *rest = arena_vprintf(&script->arena, format, arguments);
    va_end(arguments);
    size_t number = 1;
    for (char *line; (line = strsep(&rest, "\n")) != NULL; number++) {
        if (line[0] == '\0' || line[0] == '#')
            continue;
        char *arrow = strstr(line, " => ");
        const char *expected = arrow != NULL ? arrow + 4 : "ok";
        if (arrow != NULL)
            *arrow = '\0';
        const char *result = script_ask(script, line);
        EXPECT(matches(result, expected), "%s:%zu: '%s' gave '%s', not '%s'", script->place, number, line, result,
               expected);
    }
}
