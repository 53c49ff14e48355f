/* The latest slow statements stay in memory. Each also goes to the file of --slow-log, in MySQL's format; with no
 * file, its shape alone goes to the node's log, which is no place for users' values. Any client can make all its
 * statements slow, so each of the three is bounded. */
#include <glib.h>
#include <inttypes.h>

#include "common/base/line.h"
#include "common/base/mem.h"
#include "common/io/file.h"
#include "common/rpc/message.h"
#include "sqlnode/catalog/format.h"
#include "sqlnode/session/history.h"

/* A longer file is renamed, over the one before it. */
#define FILE_BYTES_MAX (256 * MIB)
#define OLD_FILE_SUFFIX ".1"
#define UNWRITTEN_BYTES_MAX (4 * MIB)
#define LOG_LINES_PER_SECOND_MAX 10

struct slow_log {
    const char *path; /* NULL for none */

    pthread_mutex_t mutex; /* guards the rest */
    struct buf encoded[SLOW_QUERIES_KEPT];
    uint64_t added_count;
    uint64_t second;
    unsigned lines_this_second;
    struct buf unwritten;
    uint64_t dropped_count;
    bool is_writing;

    /* While `is_writing`, these belong to the loop that started it. */
    struct io *io;
    struct io_job job;
    struct buf writing;
    struct error failure;
    bool is_failing;
};

struct slow_log *slow_log_new(void)
{
    struct slow_log *log = MEM_NEW(struct slow_log);
    pthread_mutex_init(&log->mutex, NULL);
    return log;
}

void slow_log_free(struct slow_log *log)
{
    for (size_t i = 0; i < SLOW_QUERIES_KEPT; i++)
        buf_fini(&log->encoded[i]);
    buf_fini(&log->unwritten);
    pthread_mutex_destroy(&log->mutex);
    free(log);
}

/* ---- The file ---- */

/* It is opened each time, so it may be renamed or removed at any moment. */
static int append_to_file(struct io *io, const char *path, struct slice text, struct error *err)
{
    struct file *file;
    if (file_open(io, path, FILE_UPDATE, &file, err) < 0 &&
        (err->code != ERR_FILE_NOT_FOUND || file_open(io, path, FILE_CREATE, &file, err) < 0))
        return -1;
    uint64_t size = 0;
    int result = file_size(file, &size, err) < 0 ? -1 : file_write(file, size, text, err);
    file_close(file);
    if (result < 0 || size + text.len < FILE_BYTES_MAX)
        return result;
    g_autofree char *old_path = g_strconcat(path, OLD_FILE_SUFFIX, NULL);
    return file_rename(io, path, old_path, err);
}

int slow_log_use_file(struct slow_log *log, struct io *io, const char *path, struct error *err)
{
    log->path = path;
    return append_to_file(io, path, SLICE_NONE, err);
}

static void write_entries(struct io_job *job)
{
    struct slow_log *log = CONTAINER_OF(job, struct slow_log, job);
    if (append_to_file(log->io, log->path, buf_slice(&log->writing), &log->failure) == 0)
        log->failure.code = ERR_NONE;
}

static void finish_writing(struct io_job *job);

/* Under the mutex. */
static void start_writing(struct slow_log *log, struct io *io)
{
    log->is_writing = log->unwritten.len > 0;
    if (!log->is_writing)
        return;
    if (log->dropped_count > 0)
        buf_printf(&log->unwritten, "# Dropped: %" PRIu64 " entries came faster than the disk\n", log->dropped_count);
    log->dropped_count = 0;
    log->io = io;
    log->writing = log->unwritten;
    log->unwritten = (struct buf){0};
    log->job = (struct io_job){.work = write_entries, .done = finish_writing};
    io_submit(io, IO_LANE_BACKGROUND, &log->job);
}

static void finish_writing(struct io_job *job)
{
    struct slow_log *log = CONTAINER_OF(job, struct slow_log, job);
    bool has_failed = log->failure.code != ERR_NONE;
    if (has_failed && !log->is_failing)
        io_log(log->io, LOG_WARNING, "slow queries are not reaching their file: %s", log->failure.message);
    log->is_failing = has_failed;
    buf_fini(&log->writing);
    pthread_mutex_lock(&log->mutex);
    start_writing(log, log->io);
    pthread_mutex_unlock(&log->mutex);
}

static double seconds(uint64_t micros)
{
    return (double)micros / 1e6;
}

/* Whatever a user chose stays within its line, and no such line starts as a header does. */
static void format_entry(const Session__SlowQuery *query, struct buf *out)
{
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_utc((int64_t)(query->end_us / 1000000));
    g_autofree char *date = g_date_time_format(end, "%Y-%m-%dT%H:%M:%S");
    buf_printf(out, "# Time: %s.%06uZ\n# User@Host: ", date, (unsigned)(query->end_us % 1000000));
    buf_put_one_line(out, query->user);
    buf_put_byte(out, '[');
    buf_put_one_line(out, query->user);
    buf_printf(out, "] @  [%s]  Id: %" PRIu64 "\n", query->host, query->connection_id);
    buf_printf(out,
               "# Query_time: %.6f  Lock_time: %.6f  Rows_sent: %" PRIu64 "  Rows_examined: %" PRIu64
               "  Rows_affected: %" PRIu64 "  Commit_time: %.6f  Retries: %" PRIu64 "  Errno: %u  Digest: %016" PRIx64
               "\n",
               seconds(query->total_us), seconds(query->lock_us), query->sent_rows, query->examined_rows,
               query->affected_rows, seconds(query->commit_us), query->retries, query->error, query->digest);
    if (query->database[0] != '\0') {
        struct buf name = {0};
        quote_name(query->database, &name);
        buf_put_string(out, "use ");
        buf_put_one_line(out, buf_string(&name));
        buf_put_string(out, ";\n");
        buf_fini(&name);
    }
    buf_printf(out, "SET timestamp=%" PRIu64 ";\n%s", (query->end_us - query->total_us) / 1000000,
               query->text[0] == '#' ? " " : "");
    buf_put_one_line(out, query->text);
    buf_put_string(out, ";\n");
}

/* ---- Adding and listing ---- */

/* Under the mutex. */
static bool has_room_in_node_log(struct slow_log *log, uint64_t second)
{
    if (second > log->second)
        log->lines_this_second = 0;
    log->second = MAX(log->second, second);
    return log->lines_this_second++ < LOG_LINES_PER_SECOND_MAX;
}

void slow_log_add(struct slow_log *log, struct io *io, const Session__SlowQuery *query, const char *shape)
{
    pthread_mutex_lock(&log->mutex);
    struct buf *encoded = &log->encoded[log->added_count++ % SLOW_QUERIES_KEPT];
    encoded->len = 0;
    message_encode(query, encoded);
    bool goes_to_node_log = log->path == NULL && has_room_in_node_log(log, io_now_ms(io) / 1000);
    if (log->path != NULL && log->unwritten.len < UNWRITTEN_BYTES_MAX)
        format_entry(query, &log->unwritten);
    else if (log->path != NULL)
        log->dropped_count++;
    if (!log->is_writing)
        start_writing(log, io);
    pthread_mutex_unlock(&log->mutex);
    if (goes_to_node_log)
        io_log(io, LOG_INFO, "slow query of %.3f s on connection %" PRIu64 ", digest %016" PRIx64 ": %s",
               seconds(query->total_us), query->connection_id, query->digest, shape);
}

void slow_log_list(struct slow_log *log, uint64_t account_id, struct arena *arena, Session__Answer *answer)
{
    answer->slow_queries = ARENA_ARRAY(arena, Session__SlowQuery *, SLOW_QUERIES_KEPT);
    pthread_mutex_lock(&log->mutex);
    for (uint64_t age = 1; age <= MIN(log->added_count, SLOW_QUERIES_KEPT); age++) {
        const struct buf *encoded = &log->encoded[(log->added_count - age) % SLOW_QUERIES_KEPT];
        Session__SlowQuery *query = message_decode(&session__slow_query__descriptor, buf_slice(encoded), arena);
        ASSERT(query != NULL);
        if (account_id == 0 || query->account_id == account_id)
            answer->slow_queries[answer->n_slow_queries++] = query;
    }
    pthread_mutex_unlock(&log->mutex);
}
