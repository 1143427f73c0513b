// The recorder's side of the ptrace engine: starts the tracer, gives it orders and drains it.
#include "engine/ptrace/engine.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/seccomp.h"
#include "engine/existing.h"
#include "engine/ptrace/tracer.h"
#include "engine/signal/host.h"

enum { PATIENCE_MS = 5000, BRIEF_PATIENCE_MS = 100, RETRY_MS = 10 };

enum { YAMA_ALLOWS_ANCESTORS = 1, YAMA_FORBIDS_ALL = 3 };

struct ptrace_engine {
    struct engine base;
    struct engine_options options;
    struct link link;
    int tracer_fd; // its end of the link, until it is started
    pid_t tracer_pid;
    uint64_t orders_given, reported_losses;
    bool has_lost_tracer;
    struct host host; // for programs that use libcairn; we can do without
};

static struct ptrace_engine *from_base(struct engine *engine)
{
    return (struct ptrace_engine *)engine;
}

static void clear_wake_ups(struct ptrace_engine *engine)
{
    char byte;
    ssize_t size;
    while ((size = recv(engine->link.fd, &byte, 1, 0)) > 0) {
    }
    engine->has_lost_tracer |= size == 0 || errno == ECONNRESET;
    if (engine->has_lost_tracer)
        epoll_ctl(engine->base.wake_fd, EPOLL_CTL_DEL, engine->link.fd, NULL);
}

/** Waits until the tracer has done it, and meanwhile drains into @p sink unless that is NULL. */
static bool command(struct ptrace_engine *engine, const struct order *order, int patience_ms,
                    const struct event_sink *sink)
{
    struct link *link = &engine->link;
    bool is_sent = false;
    for (uint64_t end_ns = clock_now_ns() + patience_ms * NS_PER_MS;
         !engine->has_lost_tracer && clock_now_ns() < end_ns;) {
        if (!is_sent && (is_sent = send(link->fd, order, sizeof(*order), MSG_NOSIGNAL) > 0))
            engine->orders_given++;
        poll(&(struct pollfd){ .fd = link->fd, .events = POLLIN }, 1, RETRY_MS);
        clear_wake_ups(engine);
        if (is_sent && link->shared->orders_done == engine->orders_given)
            return true;
        if (sink)
            link_drain(link, sink);
    }
    return false;
}

static long read_yama_scope(void)
{
    SCOPED_FILE FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    char text[16];
    return file && fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : 0;
}

static struct cairn_error *check_system(void)
{
    // Neither call is valid, so only a filter would refuse them for lack of permission.
    if (seccomp_is_fatal(SYS_ptrace) || (ptrace(PTRACE_CONT, 0, NULL, NULL) && errno != ESRCH))
        return error_create("a seccomp filter forbids ptrace()");
    if (seccomp_is_fatal(SYS_process_vm_readv) ||
        (syscall(SYS_process_vm_readv, 0, NULL, 0, NULL, 0, -1L) && errno != EINVAL))
        return error_create("a seccomp filter forbids process_vm_readv()");
    if (read_yama_scope() >= YAMA_FORBIDS_ALL)
        return error_create("kernel.yama.ptrace_scope is 3, which forbids all tracing");
    if (access("/proc/self/schedstat", R_OK))
        return error_create("it needs /proc/PID/schedstat, of a kernel with CONFIG_SCHED_INFO");
    return NULL;
}

static struct cairn_error *check_untraced(const struct engine_scope *scope)
{
    struct cairn_error *err = NULL;
    for (size_t i = 0; scope && !err && i < scope->pid_count; i++)
        err = existing_check_untraced(scope->pids[i]);
    return err;
}

static struct cairn_error *open_link(struct ptrace_engine *engine)
{
    struct cairn_error *err =
        link_init(&engine->link, engine->options.max_depth, &engine->tracer_fd);
    if (!err && epoll_ctl(engine->base.wake_fd, EPOLL_CTL_ADD, engine->link.fd,
                          &(struct epoll_event){ .events = EPOLLIN }))
        return error_from_errno("cannot wait for its tracer");
    return err;
}

/** Returns as fork() does. Each side keeps its own end of the link. */
static pid_t fork_tracer(struct ptrace_engine *engine)
{
    engine->tracer_pid = fork();
    if (!engine->tracer_pid) {
        close(engine->link.fd);
        engine->link.fd = engine->tracer_fd;
    } else if (engine->tracer_pid > 0) {
        fd_release(&engine->tracer_fd);
    }
    return engine->tracer_pid;
}

static _Noreturn void run_tracer(struct ptrace_engine *engine, struct tracer_child child)
{
    tracer_run(&engine->link, &engine->options, engine->host.entry, child);
}

static int fork_command(struct engine *base, int status_fd)
{
    struct ptrace_engine *engine = from_base(base);
    if (fork_tracer(engine))
        return engine->tracer_pid;
    pid_t pid = fork();
    if (pid < 0)
        _exit(EXIT_FAILURE);
    if (pid > 0)
        run_tracer(engine, (struct tracer_child){ pid, status_fd });
    return 0;
}

static struct cairn_error *create(const struct engine_options *options, struct engine **out)
{
    struct ptrace_engine *engine = alloc_zeroed(1, sizeof(*engine));
    SCOPED(engine) struct engine *base = &engine->base;
    *base = (struct engine){ .type = &ptrace_engine_type, .wake_fd = epoll_create1(EPOLL_CLOEXEC) };
    engine->options = *options;
    engine->link.fd = engine->tracer_fd = -1;

    struct cairn_error *err;
    if ((err = check_system()) || (err = check_untraced(options->scope)))
        return err;
    if (!options->scope)
        host_offer(&engine->host, options, base->wake_fd);
    if ((err = open_link(engine)))
        return err;
    if (!options->scope && read_yama_scope() == YAMA_ALLOWS_ANCESTORS)
        base->fork_command = fork_command;
    else if (fork_tracer(engine) < 0)
        return error_from_errno("cannot start its tracer");
    else if (!engine->tracer_pid)
        run_tracer(engine, (struct tracer_child){ .status_fd = -1 });
    *out = TAKE(base);
    return NULL;
}

static void destroy(struct engine *base)
{
    struct ptrace_engine *engine = from_base(base);
    // The tracer stays for as long as a thread needs it, and then is left to itself.
    if (engine->tracer_pid > 0 && !shutdown(engine->link.fd, SHUT_RDWR))
        for (int ms = 0; ms < BRIEF_PATIENCE_MS && !waitpid(engine->tracer_pid, NULL, WNOHANG);
             ms++)
            poll(NULL, 0, 1);
    fd_release(&engine->tracer_fd);
    link_deinit(&engine->link);
    host_deinit(&engine->host);
    fd_release(&base->wake_fd);
    free(engine);
}

static char **environment(struct engine *base, const char *path)
{
    (void)path;
    return host_environment(&from_base(base)->host);
}

static struct cairn_error *start(struct ptrace_engine *engine, enum order_type type, pid_t pid)
{
    const struct link_shared *shared = engine->link.shared;
    if (!command(engine, &(struct order){ .type = type, .pid = pid }, PATIENCE_MS, NULL) &&
        engine->has_lost_tracer)
        return error_create("the tracer has ended");
    if (!shared->problem)
        return NULL;
    long scope = read_yama_scope();
    if (scope)
        return error_create(
            "cannot trace process %d, because kernel.yama.ptrace_scope is %ld: run "
            "cairn as root%s",
            shared->problem_pid, scope,
            scope == YAMA_ALLOWS_ANCESTORS ? ", or start the program with cairn record" : "");
    return error_create("cannot trace process %d: a security module forbids it, or it is not "
                        "dumpable; run cairn as root",
                        shared->problem_pid);
}

static struct cairn_error *follow(struct engine *base, pid_t pid, const char *path)
{
    (void)path;
    return start(from_base(base), ORDER_FOLLOW, pid);
}

static struct cairn_error *attach(struct engine *base, const struct engine_scope *scope)
{
    (void)scope; // The tracer has it from the options.
    return start(from_base(base), ORDER_ATTACH, 0);
}

static void drain(struct engine *base, const struct event_sink *sink)
{
    // A process's messages make sense only after its fork or exec, which the tracer has to notice.
    struct ptrace_engine *engine = from_base(base);
    struct host *host = &engine->host;
    uint64_t position = host->session ? host_position(host) : 0;
    if (host->session && position != host->session->handled_position)
        command(engine, &(struct order){ .type = ORDER_CATCH_UP }, BRIEF_PATIENCE_MS, sink);

    clear_wake_ups(engine);
    link_drain(&engine->link, sink);
    if (host->session)
        host_drain(host, position, sink);
    event_deliver_losses(sink, engine->link.shared->lost_weight, &engine->reported_losses);
}

static void stop(struct engine *base, const struct event_sink *sink)
{
    struct ptrace_engine *engine = from_base(base);
    if (!command(engine, &(struct order){ .type = ORDER_STOP }, PATIENCE_MS, sink))
        event_deliver_note(sink, "The tracer was killed or stopped, so the "
                                 "later samples are missing.");
    drain(base, sink);
    if (engine->host.session)
        host_stop(&engine->host, sink);
}

/** An order that finds no room is dropped: the recorder repeats it when a sample shows the need. */
static void teach_runtimes(struct engine *base, uint32_t pid, uint64_t start_ns,
                           const struct runtime_configs *configs)
{
    struct order order = { .type = ORDER_TEACH, .pid = (pid_t)pid, .start_ns = start_ns };
    if (configs)
        order.configs = *configs;
    send(from_base(base)->link.fd, &order, sizeof(order), MSG_NOSIGNAL);
}

void ptrace_engine_snapshot(struct engine *engine, pid_t tid, bool may_wake)
{
    command(from_base(engine),
            &(struct order){ .type = ORDER_SNAPSHOT, .pid = tid, .may_wake = may_wake },
            PATIENCE_MS, NULL);
}

const struct engine_type ptrace_engine_type = {
    .name = "ptrace",
    .create = create,
    .destroy = destroy,
    .environment = environment,
    .follow = follow,
    .attach = attach,
    .drain = drain,
    .stop = stop,
    .teach_runtimes = teach_runtimes,
    .reports_generated_code = true,
};
