// The recorder's side of the signal engine: preloads libcairn, and has it send samples.
#include "engine/signal/engine.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/seccomp.h"
#include "engine/perf_event.h"
#include "engine/signal/common/preload.h"
#include "engine/signal/host.h"
#include "engine/signal/wall.h"

#define LIBRARY_NAME "libcairn.so." CAIRN_ABI_VERSION

struct signal_engine {
    struct engine base;
    struct host host;
    struct wall *wall; // NULL in cpu mode
    char *library;
    int library_fd;
    void *environment;
    enum obstacle obstacle; // of the launched program
};

static struct signal_engine *from_base(struct engine *engine)
{
    return (struct signal_engine *)engine;
}

/** Looks beside the program, as in a build folder, and then where `make install` puts it. */
static struct cairn_error *find_library(struct signal_engine *engine)
{
    SCOPED_FREE char *folder = realpath("/proc/self/exe", NULL);
    if (!folder)
        return error_from_errno("it needs /proc, and cannot read /proc/self/exe");
    *strrchr(folder, '/') = '\0';
    SCOPED_FREE char *beside = alloc_format("%s/" LIBRARY_NAME, folder);
    SCOPED_FREE char *installed = alloc_format("%s/" CAIRN_BIN_TO_LIB "/" LIBRARY_NAME, folder);
    engine->library = realpath(beside, NULL) ?: realpath(installed, NULL);
    if (!engine->library)
        return error_create("there is neither %s nor %s", beside, installed);

    if (strpbrk(engine->library, ": $")) { // The dynamic loader has no way to quote these.
        engine->library_fd = open(engine->library, O_RDONLY | O_CLOEXEC);
        if (engine->library_fd < 0)
            return error_from_errno("cannot open %s", engine->library);
        free(engine->library);
        engine->library = alloc_format("/proc/%d/fd/%d", getpid(), engine->library_fd);
    }
    return NULL;
}

static struct cairn_error *create(const struct engine_options *options, struct engine **out)
{
    struct signal_engine *engine = alloc_zeroed(1, sizeof(*engine));
    SCOPED(engine) struct engine *base = &engine->base;
    *base = (struct engine){ .type = &signal_engine_type, .wake_fd = -1 };
    engine->library_fd = -1;

    struct cairn_error *err;
    if ((err = find_library(engine)) || (err = host_init(&engine->host, options)))
        return err;
    struct session *session = engine->host.session;
    session->wants_samples = true;
    session->is_perf_forbidden = seccomp_is_fatal(SYS_perf_event_open);
    session->is_vm_read_forbidden = seccomp_is_fatal(SYS_process_vm_readv);
    snprintf(session->library, sizeof(session->library), "%s", engine->library);
    base->wake_fd = engine->host.socket_fd;
    if (options->is_wall && (err = wall_create(&engine->host, &engine->wall, &base->wake_fd)))
        return err;
    *out = TAKE(base);
    return NULL;
}

static void destroy(struct engine *base)
{
    struct signal_engine *engine = from_base(base);
    wall_release(&engine->wall);
    host_deinit(&engine->host);
    fd_release(&engine->library_fd);
    free(engine->environment);
    free(engine->library);
    free(engine);
}

static const char *find_obstacle(struct engine *base, const char *path)
{
    enum obstacle obstacle = preload_inspect(path, from_base(base)->library);
    return obstacle == OBSTACLE_STATIC    ? "the program is linked statically"
           : obstacle == OBSTACLE_FOREIGN ? "the program does not use our C library"
                                          : NULL;
}

static char **environment(struct engine *base, const char *path)
{
    struct signal_engine *engine = from_base(base);
    engine->obstacle = preload_inspect(path, engine->library);
    if (!preload_is_harmless(engine->obstacle))
        return environ;
    engine->environment = alloc_zeroed(preload_edit_size(environ, engine->library), 1);
    return preload_edit(environ, engine->library, engine->host.value, engine->environment);
}

static struct cairn_error *follow(struct engine *base, pid_t pid, const char *path)
{
    struct signal_engine *engine = from_base(base);
    images_expect(&engine->host.messages.images, pid, clock_now_ns(), 0, engine->obstacle, path,
                  NULL);
    if (engine->wall)
        wall_follow(engine->wall, pid);
    return NULL;
}

static void drain(struct engine *base, const struct event_sink *sink)
{
    struct signal_engine *engine = from_base(base);
    if (engine->wall)
        wall_drain(engine->wall, sink);
    else
        host_drain(&engine->host, host_position(&engine->host), sink);
}

static void stop(struct engine *base, const struct event_sink *sink)
{
    struct signal_engine *engine = from_base(base);
    if (engine->wall)
        wall_stop(engine->wall, sink);
    host_stop(&engine->host, sink);
}

static void waive_cfi(struct engine *base, uint64_t cookie)
{
    from_base(base)->host.session->waivers[cookie % SESSION_WAIVER_SLOTS] = cookie;
}

static void teach_runtimes(struct engine *base, uint32_t pid, uint64_t start_ns,
                           const struct runtime_configs *configs)
{
    if (from_base(base)->wall)
        wall_teach_runtimes(from_base(base)->wall, pid, configs);
    if (!configs)
        return;
    struct session_lesson *lesson = session_lesson(from_base(base)->host.session, pid);
    lesson->sequence |= 1;
    lesson->pid = pid;
    lesson->start_ns = start_ns;
    lesson->configs = *configs;
    lesson->sequence++;
}

const struct engine_type signal_engine_type = {
    .name = "signal",
    .create = create,
    .destroy = destroy,
    .find_obstacle = find_obstacle,
    .environment = environment,
    .follow = follow,
    .drain = drain,
    .stop = stop,
    .teach_runtimes = teach_runtimes,
    .waive_cfi = waive_cfi,
    .reads_own_labels = true,
};
