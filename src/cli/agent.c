// cairn agent: profiles for as long as it runs, and hands over a profile at each interval.
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/path.h"
#include "cli/agent/courier.h"
#include "cli/agent/request.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/session/session.h"

enum { MMAP_THRESHOLD = 128 * KIB };

static const uint64_t max_ending_ns = 10 * NS_PER_S;

struct agent {
    const struct agent_request *request;
    struct utsname system;
    struct session session;
    struct archive *archive;
    struct push *push;
    struct courier *courier;
};

static void agent_deinit(struct agent *agent)
{
    if (agent->courier)
        courier_finish(agent->courier, UINT64_MAX);
    push_release(&agent->push);
    session_deinit(&agent->session);
    archive_release(&agent->archive);
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return !stat(path, &a) && !stat(other, &b) && stat_is_same_file(&a, &b);
}

static struct cairn_error *open_destinations(struct agent *agent)
{
    const struct agent_request *request = agent->request;
    struct cairn_error *err = NULL;
    if (request->folder)
        err = archive_create(request->folder, request->folder_size, &agent->archive);
    if (!err && request->folder && request->push.spool_path &&
        is_same_file(request->folder, request->push.spool_path))
        return error_create("--dir and --spool need a folder each");
    return err || !request->wants_push ? err : push_create(&request->push, &agent->push);
}

/** Only once the command is forked, or it would have to do without huge pages too. */
static void spare_memory(void)
{
    // Left to itself, glibc raises this at each large free(), and then keeps such blocks for good.
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

static struct cairn_error *start(struct agent *agent)
{
    const struct agent_request *request = agent->request;
    struct session *session = &agent->session;
    uname(&agent->system);
    struct recorder_options options = { .output_fd = -1,
                                        .host = agent->system.nodename,
                                        .service = request->service };
    struct cairn_error *err = session_init(session, &request->session);
    // A command is forked before there are threads and sockets for it to inherit.
    if (!err && request->session.command)
        err = session_prepare(session) ?: open_destinations(agent);
    else if (!err)
        err = open_destinations(agent) ?: session_prepare(session);
    if (err)
        return err;
    spare_memory();
    return courier_create(agent->archive, agent->push, request->interval_ns, &agent->courier)
               ?: session_create_recorder(session, options) ?: session_start(session);
}

/** A cgroup is waited for while it is gone, as it is when its service restarts. */
static bool is_over(struct session *session)
{
    return session->request->cgroup ? session_is_stopped(session) : session_is_over(session);
}

static void hand_over(struct agent *agent)
{
    courier_submit(agent->courier, recorder_cut(agent->session.recorder, NULL, 0));
}

static struct cairn_error *run(struct agent *agent)
{
    struct session *session = &agent->session;
    uint64_t interval_ns = agent->request->interval_ns;
    session->alarm_ns = clock_now_ns() + interval_ns;
    struct cairn_error *err = NULL;
    while (!(err = session_poll(session, -1)) && !is_over(session)) {
        uint64_t now = clock_now_ns();
        if (now < session->alarm_ns)
            continue;
        hand_over(agent);
        session->alarm_ns += ((now - session->alarm_ns) / interval_ns + 1) * interval_ns;
    }
    recorder_stop(session->recorder);
    hand_over(agent);
    return err;
}

static void finish(struct agent *agent)
{
    if (courier_finish(TAKE(agent->courier), clock_now_ns() + max_ending_ns))
        return;
    cli_say("the last profiles are lost: reading symbols or writing to the disk takes too long");
    _exit(EXIT_FAILURE);
}

int agent_main(int argc, char **argv)
{
    SCOPED_DEINIT(agent_request) struct agent_request request = { 0 };
    struct cairn_error *err = agent_request_parse(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);

    SCOPED_DEINIT(agent) struct agent agent = { .request = &request };
    if ((err = start(&agent)))
        return request.session.command ? session_fail(&agent.session, err) : cli_fail(err);
    cli_say("profiling %s with the %s engine", agent.session.title,
            agent.session.engine->type->name);
    err = run(&agent);
    finish(&agent);
    return err ? cli_fail(err) : session_await_command(&agent.session);
}
