// Attaches the session, and writes messages to it.
#include "engine/signal/target/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "buffer/record.h"
#include "engine/event.h"
#include "engine/signal/common/preload.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/private_fds.h"

enum { NAME_SIZE = 16 };

enum { AWAIT_STEP_NS = 200 * NS_PER_US, MAX_AWAIT_NS = 100 * NS_PER_MS };

struct channel channel;
static _Atomic unsigned reported_obstacles;

void channel_hide_variables(void)
{
    const char *library = channel.session->library;
    void *memory = malloc(preload_edit_size(environ, library));
    if (!memory)
        return;
    // In place, because main() is given this array. It can only get shorter.
    char **edited = preload_edit(environ, library, NULL, memory);
    for (size_t i = 0; (environ[i] = edited[i]); i++) {
    }
}

void channel_attach(bool can_sample)
{
    const char *value = secure_getenv(SESSION_VARIABLE);
    if (!value || strlen(value) >= SESSION_VALUE_SIZE)
        return;
    char *end;
    int id = (int)strtol(value, &end, 10);
    uint64_t cookie = *end == ':' ? strtoull(end + 1, &end, 10) : 0;

    struct session *session = shmat(id, NULL, 0);
    if ((intptr_t)session == -1)
        return;
    if (session->cookie != cookie || session->version != SESSION_VERSION) {
        shmdt(session);
        return;
    }
    channel.session = session;
    channel.is_sampler = can_sample && session->wants_samples;
    channel.queue = session_queue(session);
    channel.period_ns = session->period_ns;
    channel.max_depth = session->max_depth;
    memcpy(channel.value, value, end - value);
    if (!strcmp(end, PRELOAD_HIDDEN_MARK))
        channel_hide_variables();
}

void channel_begin_process(bool is_forked)
{
    struct session *session = channel.session;
    uint32_t parent_pid = is_forked ? channel.pid : 0;
    channel.start_ns = clock_now_ns();
    channel.pid = channel.own_pid = getpid();
    struct stat namespace = { 0 };
    if (channel_is_heard() && !stat("/proc/self/ns/pid", &namespace) &&
        namespace.st_ino != session->pid_namespace)
        channel.pid = EVENT_FIRST_FOREIGN_PID + ++session->last_foreign_pid;
    reported_obstacles = 0;
    if (!channel_is_open())
        return;

    char name[NAME_SIZE] = "";
    MACHINE_SYSCALL(SYS_prctl, PR_GET_NAME, name);
    channel_send(&(struct message){
        .type = MESSAGE_PROCESS,
        .tid = channel.own_pid,
        .time_ns = channel.start_ns,
        .number_count = 2,
        .numbers = { parent_pid, clock_thread_cpu_ns() },
        .string_count = 1,
        .strings = { channel_text(name) },
    });
    if (channel.pid >= EVENT_FIRST_FOREIGN_PID)
        channel_send(&(struct message){ .type = MESSAGE_NAMESPACE,
                                        .tid = channel.own_pid,
                                        .number_count = 1,
                                        .numbers = { namespace.st_ino } });
}

bool channel_send(const struct message *message)
{
    enum { NUMBERS = ARRAY_SIZE(message->numbers), STRINGS = ARRAY_SIZE(message->strings) };
    uint8_t header[RECORD_MAX_HEADER_SIZE],
        fields[(3 + NUMBERS + STRINGS) * RECORD_MAX_NUMBER_SIZE];
    struct encoder encoder = encoder_over(fields, sizeof(fields));
    encode_uleb(&encoder, message->time_ns ?: clock_now_ns());
    encode_uleb(&encoder, channel.pid);
    encode_uleb(&encoder, message->tid);
    for (size_t i = 0; i < message->number_count; i++)
        encode_uleb(&encoder, message->numbers[i]);

    // The strings stay where they are, between the pieces of `fields`.
    struct record_part parts[2 + 2 * STRINGS] = { { header, 0 },
                                                  { fields, encoder_size(&encoder) } };
    size_t count = 2, strings_size = 0;
    for (size_t i = 0; i < message->string_count; i++) {
        const uint8_t *start = encoder.at;
        encode_uleb(&encoder, message->strings[i].size);
        parts[count++] = (struct record_part){ start, encoder.at - start };
        parts[count++] = message->strings[i];
        strings_size += message->strings[i].size;
    }

    size_t payload_size = encoder_size(&encoder) + strings_size;
    encoder = encoder_over(header, sizeof(header));
    encode_record_header(&encoder, message->type, payload_size);
    parts[0].size = encoder_size(&encoder);
    return queue_write(&channel.queue, parts, count);
}

struct record_part channel_text(const char *text)
{
    return (struct record_part){ text, strlen(text) + 1 };
}

void channel_count_lost(uint64_t weight)
{
    struct session *session = channel.session;
    if (!session) // The flight recorder runs alone.
        return;
    session->lost_weight += weight;
    // A recorder that was killed could not tell anyone to stop.
    if (channel.pid == (uint32_t)channel.own_pid &&
        MACHINE_SYSCALL(SYS_getpgid, session->recorder_pid) == -ESRCH)
        session->is_stopped = true;
}

void channel_report(enum obstacle obstacle)
{
    if ((atomic_fetch_or(&reported_obstacles, 1U << obstacle) & 1U << obstacle) ||
        !channel_is_open())
        return;
    channel_send(&(struct message){
        .type = MESSAGE_OBSTACLE,
        .number_count = 1,
        .numbers = { obstacle },
        .string_count = 1,
        .strings = { channel_text(program_invocation_name) },
    });
}

bool channel_has_reported(enum obstacle obstacle)
{
    return reported_obstacles >> obstacle & 1;
}

static bool send_datagram(struct msghdr *message)
{
    message->msg_name = &channel.session->socket;
    message->msg_namelen = channel.session->socket_size;
    long fd = MACHINE_SYSCALL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd < 0)
        return false;
    long result = MACHINE_SYSCALL(SYS_sendmsg, fd, message, MSG_DONTWAIT | MSG_NOSIGNAL);
    MACHINE_SYSCALL(SYS_close, fd);
    return result >= 0;
}

static void send_nothing(void *unused)
{
    (void)unused;
    send_datagram(&(struct msghdr){ 0 });
}

void channel_wake(void)
{
    private_fds_run(send_nothing, NULL);
}

void channel_await(void)
{
    uint64_t position = channel.queue.memory->head, start_ns = clock_now_ns();
    channel_wake();
    while (channel.session->handled_position < position && clock_now_ns() - start_ns < MAX_AWAIT_NS)
        MACHINE_SYSCALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = AWAIT_STEP_NS });
}

struct parcel {
    const char *path;
    bool is_sent;
};

static void send_file(void *argument)
{
    struct parcel *parcel = argument;
    char *path = (char *)parcel->path;
    int fd = (int)MACHINE_SYSCALL(SYS_openat, AT_FDCWD, path,
                                  O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return;

    uint64_t now = clock_now_ns();
    struct iovec parts[] = { { &now, sizeof(now) }, { path, strlen(path) } };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    parcel->is_sent = send_datagram(&(struct msghdr){
        .msg_iov = parts,
        .msg_iovlen = ARRAY_SIZE(parts),
        .msg_control = control,
        .msg_controllen = sizeof(control),
    });
    MACHINE_SYSCALL(SYS_close, fd);
}

void channel_send_file(const char *path)
{
    struct parcel parcel = { path, false };
    private_fds_run(send_file, &parcel);
    if (!parcel.is_sent) // Or the recorder would take an earlier file of this name for it.
        channel_send(&(struct message){
            .type = MESSAGE_FILE_DROPPED, .string_count = 1, .strings = { channel_text(path) } });
}
