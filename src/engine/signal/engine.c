// The recorder's side of the signal engine: sets up the session and drains its ring.
#include "engine/signal/engine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "buffer/record.h"
#include "engine/perf_event.h"
#include "engine/seccomp.h"
#include "engine/signal/common/preload.h"
#include "engine/signal/files.h"
#include "engine/signal/messages.h"

#define LIBRARY_NAME "libcairn.so." CAIRN_ABI_VERSION

enum {
    // A writer is normally done in microseconds. One that is not has been stopped or killed.
    PATIENCE_NS = 150 * NS_PER_MS,
};

struct signal_engine {
    struct engine base;
    struct session *session;
    struct ring ring;
    char session_value[SESSION_VALUE_SIZE];
    char *library;
    int library_fd;
    void *environment;
    enum obstacle obstacle; // of the launched program

    struct messages messages;
    VEC(uint8_t) buffer;
    uint64_t busy_since_ns;
    uint64_t reported_losses;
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

static uint64_t choose_block_count(const struct engine_options *options)
{
    uint64_t wanted = MAX(sysconf(_SC_NPROCESSORS_ONLN) * MIB, 4 * messages_max_size(options));
    uint64_t size = 8 * MIB;
    while (size < MIN(wanted, 64 * MIB))
        size *= 2;
    return size / RING_BLOCK_SIZE;
}

static struct cairn_error *open_session(struct signal_engine *engine,
                                        const struct engine_options *options)
{
    uint64_t block_count = choose_block_count(options);
    int id = shmget(IPC_PRIVATE, session_ring_offset() + ring_memory_size(block_count), 0600);
    if (id < 0)
        return error_from_errno("cannot create shared memory");
    struct session *session = shmat(id, NULL, 0);
    struct cairn_error *err =
        (intptr_t)session == -1 ? error_from_errno("cannot attach shared memory") : NULL;
    shmctl(id, IPC_RMID, NULL); // Linux lets others attach it for as long as anyone has it.
    if (err)
        return err;

    struct stat namespace = { 0 };
    stat("/proc/self/ns/pid", &namespace);
    *session = (struct session){
        .cookie = hash_combine(clock_read_ns(CLOCK_REALTIME), getpid()),
        .version = SESSION_VERSION,
        .max_depth = options->max_depth,
        .period_ns = options->period_ns,
        .block_count = block_count,
        .pid_namespace = namespace.st_ino,
        .recorder_pid = getpid(),
        .is_perf_forbidden = seccomp_is_fatal(SYS_perf_event_open),
    };
    snprintf(session->library, sizeof(session->library), "%s", engine->library);
    snprintf(engine->session_value, sizeof(engine->session_value), "%d:%" PRIu64, id,
             session->cookie);
    engine->session = session;
    engine->ring = session_ring(session);
    return files_listen(session, &engine->base.wake_fd);
}

static struct cairn_error *create(const struct engine_options *options, struct engine **out)
{
    struct signal_engine *engine = alloc_zeroed(1, sizeof(*engine));
    SCOPED(engine) struct engine *base = &engine->base;
    *base = (struct engine){ .type = &signal_engine_type, .wake_fd = -1 };
    engine->library_fd = -1;
    engine->messages.options = *options;
    vec_reserve(&engine->buffer, messages_max_size(options));

    struct cairn_error *err;
    if ((err = find_library(engine)) || (err = open_session(engine, options)))
        return err;
    *out = TAKE(base);
    return NULL;
}

static void destroy(struct engine *base)
{
    struct signal_engine *engine = from_base(base);
    if (engine->session) {
        engine->session->is_stopped = true;
        shmdt(engine->session);
    }
    fd_release(&base->wake_fd);
    fd_release(&engine->library_fd);
    messages_deinit(&engine->messages);
    vec_deinit(&engine->buffer);
    free(engine->environment);
    free(engine->library);
    free(engine);
}

static char **environment(struct engine *base, const char *path)
{
    struct signal_engine *engine = from_base(base);
    engine->obstacle = preload_inspect(path, engine->library);
    if (!preload_is_harmless(engine->obstacle))
        return environ;
    engine->environment = alloc_zeroed(preload_edit_size(environ, engine->library), 1);
    return preload_edit(environ, engine->library, engine->session_value, engine->environment);
}

static struct cairn_error *follow(struct engine *base, pid_t pid, const char *path)
{
    struct signal_engine *engine = from_base(base);
    images_expect(&engine->messages.images, pid, clock_now_ns(), 0, engine->obstacle, path, NULL);
    return NULL;
}

/** Reads what was in the ring at the start, so that busy writers cannot keep us here. */
static void read_ring(struct signal_engine *engine, uint64_t patience_ns,
                      const struct event_sink *sink)
{
    uint64_t head = engine->ring.memory->head;
    for (uint64_t left = engine->ring.block_count; left && engine->ring.memory->tail < head;
         left--) {
        size_t size;
        enum ring_result result =
            ring_read(&engine->ring, engine->buffer.items, engine->buffer.capacity, &size);
        if (result == RING_BUSY) {
            uint64_t now = clock_now_ns();
            engine->busy_since_ns = engine->busy_since_ns ?: now;
            if (now - engine->busy_since_ns < patience_ns)
                return;
            ring_skip(&engine->ring);
        }
        engine->busy_since_ns = 0;
        if (result != RING_RECORD) {
            engine->session->lost_weight += result != RING_EMPTY;
            continue;
        }

        struct cursor record = cursor_over(engine->buffer.items, size), payload;
        uint64_t type;
        if (!decode_record(&record, &type, &payload))
            continue;
        if (type == MESSAGE_MAP) // Its file was sent before it.
            files_receive(engine->base.wake_fd, sink);
        messages_deliver(&engine->messages, type, payload, sink);
    }
}

static void drain_with_patience(struct signal_engine *engine, uint64_t patience_ns,
                                const struct event_sink *sink)
{
    files_receive(engine->base.wake_fd, sink);
    read_ring(engine, patience_ns, sink);
    event_deliver_losses(sink, engine->session->lost_weight, &engine->reported_losses);
}

static void drain(struct engine *base, const struct event_sink *sink)
{
    drain_with_patience(from_base(base), PATIENCE_NS, sink);
}

static void stop(struct engine *base, const struct event_sink *sink)
{
    struct signal_engine *engine = from_base(base);
    engine->session->is_stopped = true;
    drain_with_patience(engine, 0, sink);
    images_finish(&engine->messages.images, sink);
}

static void waive_cfi(struct engine *base, uint64_t cookie)
{
    from_base(base)->session->waivers[cookie % SESSION_WAIVER_SLOTS] = cookie;
}

static void teach_runtimes(struct engine *base, uint32_t pid, uint64_t start_ns,
                           const struct runtime_configs *configs)
{
    if (!configs)
        return;
    struct session_lesson *lesson = session_lesson(from_base(base)->session, pid);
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
    .environment = environment,
    .follow = follow,
    .drain = drain,
    .stop = stop,
    .teach_runtimes = teach_runtimes,
    .waive_cfi = waive_cfi,
};
