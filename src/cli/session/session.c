// Brings an engine, its targets and a recorder together, and paces the polling.
#include "cli/session/session.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/cli.h"
#include "engine/existing.h"
#include "record/foresee.h"

// As env(1) has them.
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

enum {
    // The engine is drained this often at first, while it has the most to learn, and later.
    EAGER_POLL_MS = 4,
    RELAXED_POLL_MS = 50,
    PATIENT_POLL_MS = 200, // Each poll begins with cold caches, which is much of its cost.
    SPARSE_POLL_MS = 500,
    SHORTEST_POLL_MS = 1, // however often it asks
    LINGERING_MS = 1000,  // A command that ends this soon after the recording needs no remark.
};

static struct cairn_error *refuse_command(struct session *session, int problem,
                                          const char *if_missing)
{
    session->failure_status = problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error_create("cannot run '%s': %s", session->request->command[0],
                        problem == ENOENT ? if_missing : strerror(problem));
}

/** Keeps our own files from taking the place of a closed stream. The command finds it closed. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

static char *describe(const struct session_request *request)
{
    if (request->is_all)
        return alloc_string("all processes");
    if (request->cgroup)
        return alloc_format("cgroup %s", request->cgroup);
    char *line = NULL;
    for (char **word = request->command; word && *word; word++)
        text_join(&line, " ", "%s", *word);
    VEC_FOR_EACH (pid, &request->pids) {
        struct proc_stat stat = { .name = "?" };
        proc_read_stat(*pid, &stat);
        text_join(&line, ", ", "%s (process %d)", stat.name, *pid);
    }
    return line;
}

static struct cairn_error *find_command(struct session *session)
{
    const char *name = session->request->command[0];
    session->options.program = session->program;
    if (path_find_program(name, session->program))
        return NULL;
    return refuse_command(session, errno,
                          strchr(name, '/') ? strerror(ENOENT) : "command not found");
}

static struct cairn_error *find_scope(struct session *session)
{
    const struct session_request *request = session->request;
    session->scope = (struct engine_scope){
        .kind = request->is_all   ? SCOPE_ALL
                : request->cgroup ? SCOPE_CGROUP
                                  : SCOPE_PIDS,
        .pids = request->pids.items,
        .pid_count = request->pids.count,
        .cgroup = request->cgroup,
    };
    session->options.scope = &session->scope;
    return existing_check_scope(&session->scope);
}

struct cairn_error *session_init(struct session *session, const struct session_request *request)
{
    *session = (struct session){
        .request = request,
        .options = request->options,
        .watch.signal_fd = -1,
        .failure_status = SESSION_EXIT_FAILURE,
        .interval_ms = EAGER_POLL_MS,
        .alarm_ns = UINT64_MAX,
    };
    reserve_standard_streams();
    session->title = describe(request);
    return request->command ? find_command(session) : find_scope(session);
}

void session_deinit(struct session *session)
{
    launch_deinit(&session->launch);
    if (session->request)
        watch_deinit(&session->watch);
    recorder_release(&session->recorder);
    engine_release(&session->engine);
    dart_flag_deinit(&session->dart_flag);
    free(session->title);
}

struct cairn_error *session_prepare(struct session *session)
{
    char **command = session->request->command;
    struct cairn_error *err =
        engine_create(session->request->engine, &session->options, &session->engine);
    if (!err && command) {
        dart_flag_init(&session->dart_flag, session->program, command);
        err = launch_prepare(
            &session->launch, session->program, session->dart_flag.command ?: command,
            session->engine->type->environment(session->engine, session->program), session->engine);
        session->dart_flag.pid = session->launch.pid;
    }
    if (err)
        return err;
    foresee_runtimes(session->engine, session->options.program, command);
    if (session->engine->why_chosen)
        cli_say("using the %s engine, because %s", session->engine->type->name,
                session->engine->why_chosen);
    cli_allow_many_files();
    return watch_init(&session->watch, command ? &session->launch : NULL, session->options.scope);
}

struct cairn_error *session_create_recorder(struct session *session,
                                            struct recorder_options options)
{
    options.engine = session->options;
    options.command = session->title;
    options.added_flag = session->dart_flag.command ? DART_ADDED_FLAG : NULL;
    return recorder_create(session->engine, &options, &session->recorder);
}

static struct cairn_error *start_command(struct session *session)
{
    struct engine *engine = session->engine;
    struct cairn_error *err = engine->type->follow(engine, session->launch.pid, session->program);
    if (err)
        return err;
    SCOPED(error) struct cairn_error *refusal = launch_release(&session->launch);
    return refusal ? refuse_command(session, error_errno(refusal),
                                    "the interpreter that it names is missing")
                   : NULL;
}

/** An engine begins to sample after it has attached, or after its first drain. */
static struct cairn_error *attach(struct session *session)
{
    struct cairn_error *err = session->engine->type->attach(session->engine, &session->scope);
    if (err)
        return err;
    recorder_skip_set_up(session->recorder);
    err = recorder_poll(session->recorder);
    recorder_skip_set_up(session->recorder);
    return err;
}

struct cairn_error *session_start(struct session *session)
{
    const struct session_request *request = session->request;
    struct cairn_error *err = request->command ? start_command(session) : attach(session);
    session->end_ns = request->duration_ns ? clock_now_ns() + request->duration_ns : UINT64_MAX;
    return err;
}

bool session_is_stopped(const struct session *session)
{
    return session->watch.interruptions || clock_now_ns() >= session->end_ns;
}

bool session_is_over(struct session *session)
{
    return session_is_stopped(session) || watch_have_targets_ended(&session->watch);
}

static bool may_wait(const struct session *session)
{
    return !session_is_stopped(session) && (session->launch.pid || !session->request->command);
}

struct cairn_error *session_poll(struct session *session, int fd)
{
    // At a low rate the polls would be most of the cost. An engine that learns asks for its own.
    bool is_sparse = engine_is_sparse(&session->options) && session->engine->type->cache;
    uint64_t end_ns = MIN(session->end_ns, session->alarm_ns);
    uint64_t left_ms = (end_ns - MIN(clock_now_ns(), end_ns)) / NS_PER_MS + is_sparse;
    uint64_t earliest_ns = clock_now_ns() + SHORTEST_POLL_MS * NS_PER_MS;
    if (may_wait(session))
        watch_wait(&session->watch, session->engine->wake_fd, fd,
                   (int)MIN(session->interval_ms, left_ms));
    if (!is_sparse && may_wait(session) && clock_now_ns() < earliest_ns)
        watch_wait(&session->watch, -1, -1, SHORTEST_POLL_MS);

    const struct recorder_counts *counts = recorder_counts(session->recorder);
    struct recorder_counts before = *counts;
    struct cairn_error *err = recorder_poll(session->recorder);
    bool is_runtime_starting = counts->runtime_waits > before.runtime_waits;
    // A lone miss wakes us by itself, but not one in a library that a new program has yet to load.
    bool is_learning =
        counts->resumed > before.resumed + 1 || counts->new_images > before.new_images;
    if (is_sparse)
        session->interval_ms =
            is_runtime_starting ? session->options.period_ns / NS_PER_MS / 2 : SPARSE_POLL_MS;
    else if (is_runtime_starting || is_learning)
        session->interval_ms = is_runtime_starting ? 0 : EAGER_POLL_MS;
    else
        session->interval_ms =
            MIN(session->interval_ms * 2 + 1,
                recorder_can_wait(session->recorder) ? PATIENT_POLL_MS : RELAXED_POLL_MS);
    return err;
}

struct cairn_error *session_finish(struct session *session)
{
    if (session->request->command && !session->launch.pid)
        recorder_mark_command_ended(session->recorder);
    return recorder_finish(session->recorder);
}

int session_await_command(struct session *session)
{
    if (session->launch.pid)
        watch_wait(&session->watch, -1, -1, LINGERING_MS);
    if (session->launch.pid)
        cli_say("waiting for the command to end; it is no longer profiled");
    while (session->launch.pid && session->watch.interruptions < 2)
        watch_wait(&session->watch, -1, -1, -1);
    if (session->launch.pid)
        watch_wait(&session->watch, -1, -1, LINGERING_MS);
    if (!session->launch.pid)
        return session->launch.status;
    cli_say("leaving the command running as process %d", session->launch.pid);
    return SESSION_EXIT_FAILURE;
}

int session_fail(const struct session *session, struct cairn_error *err)
{
    cli_fail(err);
    return session->failure_status;
}
