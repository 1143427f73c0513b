// Creates the shared memory of a session, and drains its queue.
#include "engine/signal/host.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/seccomp.h"
#include "base/text.h"
#include "engine/signal/files.h"

enum {
    // A writer is normally done in microseconds. One that is not has been stopped or killed.
    PATIENCE_NS = 150 * NS_PER_MS,
};

struct cairn_error *host_init(struct host *host, const struct engine_options *options)
{
    *host = (struct host){ .socket_fd = -1, .messages.options = *options };
    if (seccomp_is_fatal(SYS_shmget))
        return error_create("a seccomp filter forbids shared memory");
    uint64_t block_count = engine_buffer_size(4 * messages_max_size(options)) / QUEUE_BLOCK_SIZE;
    int id = shmget(IPC_PRIVATE, session_queue_offset() + queue_memory_size(block_count), 0600);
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
    };
    snprintf(host->value, sizeof(host->value), "%d:%" PRIu64, id, session->cookie);
    vec_reserve(&host->buffer, messages_max_size(options));
    host->session = session;
    host->queue = session_queue(session);
    return files_listen(session, &host->socket_fd);
}

void host_offer(struct host *host, const struct engine_options *options, int epoll_fd)
{
    SCOPED(error) struct cairn_error *err = host_init(host, options);
    if (err || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, host->socket_fd,
                         &(struct epoll_event){ .events = EPOLLIN }))
        host_deinit(host);
    else
        host->entry = alloc_format(SESSION_VARIABLE "=%s", host->value);
}

char **host_environment(struct host *host)
{
    if (!host->entry)
        return environ;
    vec_push(&host->environment, host->entry);
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, SESSION_VARIABLE "="))
            vec_push(&host->environment, *entry);
    vec_push(&host->environment, NULL);
    return host->environment.items;
}

void host_deinit(struct host *host)
{
    if (!host->session)
        return;
    host->session->is_stopped = true;
    shmdt(TAKE(host->session));
    fd_release(&host->socket_fd);
    messages_deinit(&host->messages);
    vec_deinit(&host->buffer);
    vec_deinit(&host->environment);
    free(TAKE(host->entry));
}

uint64_t host_position(const struct host *host)
{
    return host->queue.memory->head;
}

static void read_queue(struct host *host, uint64_t head, uint64_t patience_ns,
                       const struct event_sink *sink)
{
    for (uint64_t left = host->queue.block_count; left && host->queue.memory->tail < head; left--) {
        size_t size;
        enum queue_result result =
            queue_read(&host->queue, host->buffer.items, host->buffer.capacity, &size);
        if (result == QUEUE_BUSY) {
            uint64_t now = clock_now_ns();
            host->busy_since_ns = host->busy_since_ns ?: now;
            if (now - host->busy_since_ns < patience_ns)
                return;
            queue_skip(&host->queue);
        }
        host->busy_since_ns = 0;
        if (result != QUEUE_RECORD) {
            host->session->lost_weight += result != QUEUE_EMPTY;
            continue;
        }

        struct cursor record = cursor_over(host->buffer.items, size), payload;
        uint64_t type;
        if (!decode_record(&record, &type, &payload))
            continue;
        if (type == MESSAGE_MAP) // Its file was sent before it.
            files_receive(host->socket_fd, sink);
        messages_deliver(&host->messages, type, payload, sink);
    }
}

void host_drain(struct host *host, uint64_t position, const struct event_sink *sink)
{
    files_receive(host->socket_fd, sink);
    read_queue(host, position, host->session->is_stopped ? 0 : PATIENCE_NS, sink);
    queue_rewind(&host->queue);
    host->session->handled_position = host->queue.memory->tail;
    event_deliver_losses(sink, host->session->lost_weight, &host->reported_losses);
}

void host_stop(struct host *host, const struct event_sink *sink)
{
    host->session->is_stopped = true;
    host_drain(host, host_position(host), sink);
    messages_finish(&host->messages, sink);

    uint64_t lost = host->session->lost_records;
    SCOPED_FREE char *note = alloc_format(
        "%" PRIu64
        " markers and readings of counters were dropped: they came faster than they could be read.",
        lost);
    if (lost)
        event_deliver_note(sink, note);
}
