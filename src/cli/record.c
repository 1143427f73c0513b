// cairn record: runs a command and profiles it.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/record/destination.h"
#include "cli/record/progress.h"
#include "cli/record/request.h"
#include "cli/record/watch.h"
#include "cli/report/views.h"

// As env(1) has them.
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

enum {
    // The engine is drained this often at first, while it has the most to learn, and later.
    EAGER_POLL_MS = 4,
    RELAXED_POLL_MS = 50,
    SHORTEST_POLL_MS = 1, // however often it asks
    LINGERING_MS = 1000,  // A command that ends this soon after the recording needs no remark.
};

struct run {
    const struct record_request *request;
    struct destination destination;
    struct engine *engine;
    struct launch launch;
    struct watch watch;
    struct progress progress;
    struct recorder *recorder;
};

static void run_deinit(struct run *run)
{
    launch_deinit(&run->launch);
    watch_deinit(&run->watch);
    recorder_release(&run->recorder);
    engine_release(&run->engine);
    destination_deinit(&run->destination);
}

static int fail(struct cairn_error *err)
{
    cli_fail(err);
    return EXIT_OWN_FAILURE;
}

static int fail_to_run(const char *name, int problem, const char *if_missing)
{
    cli_say("cannot run '%s': %s", name, problem == ENOENT ? if_missing : strerror(problem));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/** What the system has said, without the words of the layers between. */
static const char *root_cause(const struct cairn_error *err)
{
    return error_errno(err) ? strerror(error_errno(err)) : error_message(err);
}

/** Keeps our own files from taking the place of a closed stream. The command finds it closed. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

/** The other end of a pipe sees the command close it only if we do not hold it too. */
static void let_go_of_input_and_output(void)
{
    SCOPED_FD int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null_fd >= 0 && fd <= STDOUT_FILENO; fd++)
        dup2(null_fd, fd);
}

static char *join_words(char **words)
{
    char *line = alloc_string(*words);
    while (*++words) {
        SCOPED_FREE char *before = line;
        line = alloc_format("%s %s", before, *words);
    }
    return line;
}

/** The recorder keeps every module's file open. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/** Does all that can fail, short of letting the command run. */
static struct cairn_error *prepare(struct run *run, const char *path)
{
    const struct record_request *request = run->request;
    struct cairn_error *err;
    if ((err = destination_init(&run->destination, request->output)) ||
        (err = engine_create(request->engine, &request->options, &run->engine)))
        return err;

    const struct engine_type *type = run->engine->type;
    char **environment = type->environment(run->engine, path);
    if ((err = launch_prepare(&run->launch, path, request->command, environment)) ||
        (err = watch_init(&run->watch, &run->launch)))
        return err;
    allow_many_files();

    run->progress = progress_begin(type->name, request->is_verbose);
    SCOPED_FREE char *command = join_words(request->command);
    struct recorder_options options = {
        .engine = request->options,
        .command = command,
        .output_fd = run->destination.fd,
        .on_sample = request->is_verbose ? progress_log_trust : NULL,
        .context = &run->progress,
    };
    SCOPED(error)
    struct cairn_error *refusal = recorder_create(run->engine, &options, &run->recorder);
    if (refusal)
        return error_create("cannot write %s: %s", request->output, root_cause(refusal));
    return type->follow(run->engine, run->launch.pid, path);
}

static struct cairn_error *record_until_stopped(struct run *run)
{
    const struct recorder_counts *counts = recorder_counts(run->recorder);
    uint64_t end_ns =
        run->request->duration_ns ? clock_now_ns() + run->request->duration_ns : UINT64_MAX;
    uint64_t interval_ms = EAGER_POLL_MS;
    for (uint64_t now;
         run->launch.pid && !run->watch.interruptions && (now = clock_now_ns()) < end_ns;) {
        watch_wait(&run->watch, -1, SHORTEST_POLL_MS);
        if (run->launch.pid && !run->watch.interruptions)
            watch_wait(&run->watch, run->engine->wake_fd,
                       (int)MIN(interval_ms, (end_ns - now) / NS_PER_MS));

        struct recorder_counts before = *counts;
        struct cairn_error *err = recorder_poll(run->recorder);
        if (err)
            return err;
        interval_ms = counts->runtime_waits > before.runtime_waits ? 0
                      : counts->resumed > before.resumed
                          ? EAGER_POLL_MS
                          : MIN(interval_ms * 2 + 1, RELAXED_POLL_MS);
        progress_update(&run->progress, counts);
    }
    return NULL;
}

static void print_summary(struct run *run)
{
    const struct recorder_counts *counts = recorder_counts(run->recorder);
    char line[TRUST_LINE_SIZE];
    if (run->request->is_verbose) {
        cli_say("%s", trust_format(&run->progress.trust, line));
        cli_say("%" PRIu64 " of %" PRIu64 " samples needed a copy of the stack", counts->resumed,
                counts->samples);
    }
    bool is_script = view_summary(stderr, recorder_totals(run->recorder));

    const char *name = run->destination.name;
    bool is_default = !strcmp(name, CLI_DEFAULT_FILE);
    if (run->destination.format)
        cli_say("saved %s in the %s format", name, run->destination.format->name);
    else if (!run->destination.file->path) // A device or a pipe cannot be read back.
        cli_say("wrote the recording to %s", name);
    else
        cli_say("saved %s; next, try: cairn report --tree%s%s%s", name,
                is_script ? " --script" : "", is_default ? "" : " ", is_default ? "" : name);
}

/** Returns whether the recording is whole. */
static bool record(struct run *run)
{
    SCOPED(error) struct cairn_error *early = record_until_stopped(run);
    progress_clear(&run->progress);
    if (!run->launch.pid)
        recorder_mark_command_ended(run->recorder);
    SCOPED(error)
    struct cairn_error *err =
        recorder_finish(run->recorder) ?: destination_finish(&run->destination);
    if (!early && !err) {
        print_summary(run);
        return true;
    }
    cli_say("cannot write %s: %s%s", run->request->output, root_cause(early ?: err),
            run->destination.format ? ""
                                    : "; recording has stopped, and what was written can be read");
    return false;
}

/** The command is never killed on our behalf. Another interruption leaves it to itself. */
static int await_command(struct run *run)
{
    if (run->launch.pid)
        watch_wait(&run->watch, -1, LINGERING_MS);
    if (run->launch.pid)
        cli_say("waiting for the command to end; it is no longer profiled");
    while (run->launch.pid && run->watch.interruptions < 2)
        watch_wait(&run->watch, -1, -1);
    if (run->launch.pid)
        watch_wait(&run->watch, -1, LINGERING_MS);
    if (!run->launch.pid)
        return run->launch.status;
    cli_say("leaving the command running as process %d", run->launch.pid);
    return EXIT_OWN_FAILURE;
}

int record_main(int argc, char **argv)
{
    struct record_request request;
    struct cairn_error *err = record_request_parse(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);
    if (request.wants_help)
        return cli_print(record_help);

    const char *name = request.command[0];
    char path[PATH_MAX];
    if (!path_find_program(name, path))
        return fail_to_run(name, errno, strchr(name, '/') ? strerror(ENOENT) : "command not found");

    reserve_standard_streams();
    SCOPED_DEINIT(run) struct run run = { .request = &request, .watch.signal_fd = -1 };
    if ((err = prepare(&run, path)))
        return fail(err);
    SCOPED(error) struct cairn_error *exec_err = launch_release(&run.launch);
    if (exec_err)
        return fail_to_run(name, error_errno(exec_err), "the interpreter that it names is missing");
    let_go_of_input_and_output();
    destination_begin(&run.destination);

    bool is_whole = record(&run);
    int status = await_command(&run);
    return status || is_whole ? status : EXIT_OWN_FAILURE;
}
