#include "deploy/cli/children.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_GRACE_MS 5000
#define LOG_EXCERPT_BYTES 1024
#define LOG_EXCERPT_LINES 4

int children_init(struct children *children, struct dev_plan *plan, struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, children would vanish with no status */
    *children = (struct children){.plan = plan, .signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    return children->signal_fd < 0 ? error_set(err, ERR_IO, "cannot watch for signals: %s", g_strerror(errno)) : 0;
}

/* Between fork and exec. */
static void prepare_child(void *parent_pid)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != *(const pid_t *)parent_pid) /* it died before that took hold */
        _exit(EXIT_FAILURE);
    setpgid(0, 0);           /* Ctrl-C then reaches only the parent, which does not mistake the exits for failures */
    signal(SIGINT, SIG_DFL); /* a shell starts background jobs with it ignored */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static int start_child(struct dev_node *node, struct error *err)
{
    int log = open(node->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (log < 0)
        return error_set(err, ERR_IO, "cannot open %s: %s", node->log_path, g_strerror(errno));
    node->log_start = (uint64_t)lseek(log, 0, SEEK_END);
    pid_t own_pid = getpid();
    g_autoptr(GError) failure = NULL;
    bool started = g_spawn_async_with_fds("/", (char **)node->argv.items, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                          prepare_child, &own_pid, &node->pid, -1, log, log, &failure);
    close(log);
    return started ? 0 : error_set(err, ERR_IO, "cannot start %s: %s", node->name, failure->message);
}

int children_start(struct children *children, struct error *err)
{
    for (size_t i = 0; i < children->plan->nodes.len; i++) {
        if (start_child(&children->plan->nodes.items[i], err) < 0)
            return -1;
    }
    return 0;
}

void print_log_excerpt(const struct dev_node *node)
{
    char text[LOG_EXCERPT_BYTES + 1] = "";
    int log = open(node->log_path, O_RDONLY | O_CLOEXEC);
    if (log < 0)
        return;
    off_t start = lseek(log, 0, SEEK_END) - LOG_EXCERPT_BYTES;
    ssize_t len = pread(log, text, LOG_EXCERPT_BYTES, MAX(start, (off_t)node->log_start));
    close(log);
    if (len <= 0)
        return;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    size_t count = g_strv_length(lines);
    for (size_t i = count - MIN(count, LOG_EXCERPT_LINES); i < count; i++)
        fprintf(stderr, "    %s\n", lines[i]);
}

static void report_death(const struct dev_node *node, int status)
{
    if (WIFSIGNALED(status)) {
        fprintf(stderr, "shoal dev: %s (pid %d) ended by signal %d (%s); its log is %s\n", node->name, node->pid,
                WTERMSIG(status), g_strsignal(WTERMSIG(status)), node->log_path);
        return;
    }
    fprintf(stderr, "shoal dev: %s (pid %d) exited with status %d; its log is %s\n", node->name, node->pid,
            WEXITSTATUS(status), node->log_path);
    print_log_excerpt(node);
}

/* Returns how many still run. */
static size_t reap(struct children *children)
{
    size_t running_count = 0;
    for (size_t i = 0; i < children->plan->nodes.len; i++) {
        struct dev_node *node = &children->plan->nodes.items[i];
        int status;
        if (node->pid != 0 && waitpid(node->pid, &status, WNOHANG) == node->pid) {
            bool obeyed = children->stopping && (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT));
            if (!obeyed)
                report_death(node, status);
            node->pid = 0;
            children->one_has_died = true;
        }
        running_count += node->pid != 0;
    }
    return running_count;
}

bool children_wait(struct children *children, int fd, int timeout_ms)
{
    struct pollfd watched[] = {{.fd = children->signal_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    poll(watched, ARRAY_LEN(watched), timeout_ms);
    for (struct signalfd_siginfo signal; read(children->signal_fd, &signal, sizeof(signal)) > 0;) {
        if (signal.ssi_signo == SIGCHLD)
            reap(children);
        else
            children->stop_requested = true;
    }
    return watched[1].revents != 0;
}

static void signal_all(const struct children *children, int number)
{
    for (size_t i = 0; i < children->plan->nodes.len; i++) {
        if (children->plan->nodes.items[i].pid != 0)
            kill(children->plan->nodes.items[i].pid, number);
    }
}

void children_stop(struct children *children)
{
    children->stopping = true;
    /* A stopped process sees no other signal. Sent last, this could cancel the stop of a leak checker at its exit. */
    signal_all(children, SIGCONT);
    signal_all(children, SIGINT); /* on SIGTERM they would hand over to each other first */
    int64_t deadline_ms = g_get_monotonic_time() / 1000 + STOP_GRACE_MS;
    while (reap(children) > 0) {
        int64_t left_ms = deadline_ms - g_get_monotonic_time() / 1000;
        if (left_ms <= 0)
            signal_all(children, SIGKILL);
        children_wait(children, -1, left_ms > 0 ? (int)left_ms : -1);
    }
    close(children->signal_fd);
}
