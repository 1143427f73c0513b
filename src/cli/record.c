// cairn record: profiles a command or running processes into a file.
#include <fcntl.h>
#include <inttypes.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/record/destination.h"
#include "cli/record/progress.h"
#include "cli/record/request.h"
#include "cli/report/views.h"
#include "cli/session/session.h"
#include "cli/status.h"
#include "cli/view/show.h"

struct run {
    const struct record_request *request;
    struct destination destination;
    struct session session;
    struct progress progress;
};

static void run_deinit(struct run *run)
{
    session_deinit(&run->session);
    destination_deinit(&run->destination);
}

/** What the system has said, without the words of the layers between. */
static const char *root_cause(const struct cairn_error *err)
{
    return error_errno(err) ? strerror(error_errno(err)) : error_message(err);
}

/** The other end of a pipe sees the command close it only if we do not hold it too. */
static void let_go_of_input_and_output(void)
{
    SCOPED_FD int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null_fd >= 0 && fd <= STDOUT_FILENO; fd++)
        dup2(null_fd, fd);
}

static struct cairn_error *start(struct run *run)
{
    const struct record_request *request = run->request;
    struct session *session = &run->session;
    struct cairn_error *err;
    if ((err = session_init(session, &request->session)) ||
        (err = destination_init(&run->destination, request->output)) ||
        (err = session_prepare(session)))
        return err;

    run->progress = progress_begin(session->engine->type->name, request->is_verbose);
    struct recorder_options options = {
        .output_fd = run->destination.fd,
        .on_sample = request->is_verbose ? progress_log_trust : NULL,
        .context = &run->progress,
    };
    SCOPED(error) struct cairn_error *refusal = session_create_recorder(session, options);
    if (refusal)
        return error_create("cannot write %s: %s", request->output, root_cause(refusal));
    return session_start(session);
}

static struct cairn_error *record_until_stopped(struct run *run)
{
    struct cairn_error *err = NULL;
    while (!session_is_over(&run->session) && !(err = session_poll(&run->session, -1)))
        progress_update(&run->progress, recorder_counts(run->session.recorder));
    return err;
}

static void print_summary(struct run *run)
{
    const struct recorder_counts *counts = recorder_counts(run->session.recorder);
    char line[TRUST_LINE_SIZE];
    if (run->request->is_verbose) {
        cli_say("%s", trust_format(&run->progress.trust, line));
        cli_say("%" PRIu64 " of %" PRIu64 " samples needed a copy of the stack", counts->resumed,
                counts->samples);
    }
    const char *next = view_summary(stderr, recorder_totals(run->session.recorder));
    destination_announce(&run->destination, next);
}

static struct cairn_error *finish(struct run *run)
{
    SCOPED_ACTIVITY("reading symbols");
    return session_finish(&run->session) ?: destination_finish(&run->destination);
}

/** Returns whether the recording is whole. */
static bool record(struct run *run)
{
    SCOPED(error) struct cairn_error *early = record_until_stopped(run);
    progress_clear(&run->progress);
    SCOPED(error) struct cairn_error *err = finish(run);
    if (!early && !err) {
        print_summary(run);
        return true;
    }
    cli_say("cannot write %s: %s%s", run->request->output, root_cause(early ?: err),
            run->destination.format ? ""
                                    : "; recording has stopped, and what was written can be read");
    return false;
}

/** Returns the exit status. If there is a recording to open, sets @p saved_name. */
static int run_request(const struct record_request *request, char **saved_name)
{
    SCOPED_DEINIT(run) struct run run = { .request = request };
    struct cairn_error *err = start(&run);
    if (err)
        return session_fail(&run.session, err);
    let_go_of_input_and_output();
    destination_begin(&run.destination);
    if (!request->session.command)
        cli_say("attached to %s with the %s engine; Ctrl-C stops and saves", run.session.title,
                run.session.engine->type->name);

    bool is_whole = record(&run);
    int status = session_await_command(&run.session);
    if (is_whole)
        *saved_name = alloc_string(run.destination.name);
    return status || is_whole ? status : SESSION_EXIT_FAILURE;
}

int record_main(int argc, char **argv)
{
    SCOPED_DEINIT(record_request) struct record_request request = { 0 };
    struct cairn_error *err = record_request_parse(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);

    SCOPED_FREE char *saved_name = NULL;
    int status = run_request(&request, &saved_name);
    if (!request.opens_viewer || !saved_name)
        return status;
    struct show_options options = { .out = stderr };
    if ((err = show_recording(&(struct input){ .path = saved_name }, &options)))
        cli_fail(err);
    return status || !err ? status : SESSION_EXIT_FAILURE;
}
