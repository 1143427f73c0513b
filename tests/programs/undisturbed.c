// Does what a tracer is likely to disturb, between short spells of work so that it is found
// running.
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "modes.h"

enum { BRIEF_ROUNDS = 30000, LARGE_SIZE = 1 << 20 };

DEFINE_LEAF(work)

static void wait_briefly(void)
{
    sigset_t none;
    sigemptyset(&none);
    spin(BRIEF_ROUNDS);
    REQUIRE(sigtimedwait(&none, NULL, &(struct timespec){ 0, 1000 }) < 0 && errno == EAGAIN);
}

/** The kernel restarts none of these calls by itself. */
MODE(waits)
{
    int epoll_fd = epoll_create1(0), semaphore = semget(IPC_PRIVATE, 1, 0600);
    struct timespec brief = { 0, 1000 };
    bool has_held = true;
    for (int round = 0; has_held && round < 1000; round++) {
        wait_briefly();
        spin(BRIEF_ROUNDS);
        has_held &= epoll_pwait2(epoll_fd, &(struct epoll_event){ 0 }, 1, &brief, NULL) == 0 ||
                    errno == ENOSYS;
        spin(BRIEF_ROUNDS);
        has_held &= semtimedop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1, &brief) < 0 &&
                    errno == EAGAIN;
    }
    semctl(semaphore, 0, IPC_RMID);
    REQUIRE(has_held);
}

static void send_in_every_way(int fd, char *bytes)
{
    struct iovec parts[] = { { bytes, 1000 }, { bytes, 0 }, { bytes + 1000, LARGE_SIZE - 1000 } };
    int file = memfd_create("large", 0);
    REQUIRE(write(file, bytes, LARGE_SIZE) == LARGE_SIZE);
    REQUIRE(write(fd, bytes, LARGE_SIZE) == LARGE_SIZE);
    REQUIRE(writev(fd, parts, COUNT_OF(parts)) == LARGE_SIZE);
    REQUIRE(send(fd, bytes, LARGE_SIZE, MSG_NOSIGNAL) == LARGE_SIZE);
    REQUIRE(sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 }, 0) == LARGE_SIZE);
    REQUIRE(sendfile(fd, file, &(off_t){ 0 }, LARGE_SIZE) == LARGE_SIZE);
    close(file);
}

/** A signal would make each of these return early. */
MODE(transfers)
{
    static char sent[LARGE_SIZE], received[LARGE_SIZE];
    int ends[2], zeros = open("/dev/zero", O_RDONLY);
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    work(0.01);
    REQUIRE(getrandom(sent, LARGE_SIZE, 0) == LARGE_SIZE);
    pid_t child = fork();
    close(ends[!child]);
    if (!child) {
        for (ssize_t size; (size = recv(ends[0], received, LARGE_SIZE, MSG_WAITALL));)
            REQUIRE(size == LARGE_SIZE && !memcmp(sent, received, LARGE_SIZE));
        _exit(0);
    }
    for (int round = 0; round < 30; round++) {
        send_in_every_way(ends[1], sent);
        REQUIRE(read(zeros, received, LARGE_SIZE) == LARGE_SIZE);
    }
    close(ends[1]);
    await_success(child);
}

enum { BATCH_SIZE = 1000, BATCH_COUNT = 30 };

static void pass_batches(int fd, bool is_sender)
{
    int numbers[BATCH_SIZE];
    struct iovec parts[BATCH_SIZE];
    struct mmsghdr messages[BATCH_SIZE];
    for (int round = 0; round < BATCH_COUNT; round++) {
        for (int i = 0; i < BATCH_SIZE; i++) {
            numbers[i] = is_sender ? i : -1;
            parts[i] = (struct iovec){ &numbers[i], sizeof(int) };
            messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &parts[i], .msg_iovlen = 1 } };
        }
        REQUIRE((is_sender ? sendmmsg(fd, messages, BATCH_SIZE, 0)
                           : recvmmsg(fd, messages, BATCH_SIZE, 0, NULL)) == BATCH_SIZE);
        for (int i = 0; i < BATCH_SIZE; i++)
            REQUIRE(numbers[i] == i && messages[i].msg_len == sizeof(int));
    }
}

static void *send_batches(void *fd)
{
    pass_batches(*(int *)fd, true);
    return NULL;
}

/** A signal would make these return with fewer messages. */
MODE(batches)
{
    int ends[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    work(0.01);
    pthread_t sender = start_thread(send_batches, &ends[1]);
    pass_batches(ends[0], false);
    join_thread(sender);
}

enum { EVENTS_AT_ONCE = 4, EVENT_COUNT = 4000 };

static void *submit_reads(void *context)
{
    int file = memfd_create("empty", 0);
    for (int i = 0; i < EVENT_COUNT; i++) {
        struct iocb request = { .aio_data = i, .aio_fildes = file };
        while (syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }) != 1)
            REQUIRE(errno == EAGAIN);
        usleep(1);
    }
    return NULL;
}

/** A signal would make this return with fewer events than its minimum. */
MODE(completions)
{
    struct io_event events[EVENTS_AT_ONCE];
    aio_context_t context = 0;
    REQUIRE(!syscall(SYS_io_setup, BATCH_SIZE, &context));
    work(0.01);
    pthread_t submitter = start_thread(submit_reads, (void *)context);
    for (size_t done = 0; done < EVENT_COUNT; done += EVENTS_AT_ONCE) {
        spin(3 * BRIEF_ROUNDS);
        REQUIRE(syscall(SYS_io_getevents, context, (long)EVENTS_AT_ONCE, (long)EVENTS_AT_ONCE,
                        events, NULL) == EVENTS_AT_ONCE);
        for (size_t i = 0; i < EVENTS_AT_ONCE; i++)
            REQUIRE(events[i].data == done + i);
    }
    join_thread(submitter);
}

static void *hang_up_on_data(void *fd)
{
    REQUIRE(poll(&(struct pollfd){ *(int *)fd, POLLIN, 0 }, 1, -1) == 1);
    usleep(500);
    close(*(int *)fd);
    return NULL;
}

/** A write that has sent something before its reader leaves raises no SIGPIPE. */
MODE(readers_leave)
{
    static char bytes[LARGE_SIZE];
    work(0.01);
    for (int round = 0, ends[2]; round < 150; round++) {
        REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        pthread_t reader = start_thread(hang_up_on_data, &ends[0]);
        spin(BRIEF_ROUNDS);
        REQUIRE((round % 2 ? write(ends[1], bytes, LARGE_SIZE)
                           : send(ends[1], bytes, LARGE_SIZE, 0)) > 0);
        join_thread(reader);
        close(ends[1]);
    }
}

union parcel {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static void *send_descriptors_last(void *fd)
{
    static char bytes[LARGE_SIZE];
    union parcel parcel = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
    struct msghdr last = { .msg_iov = &(struct iovec){ bytes, 1 },
                           .msg_iovlen = 1,
                           .msg_control = &parcel,
                           .msg_controllen = sizeof(parcel) };
    memcpy(CMSG_DATA(&parcel.header), fd, sizeof(int));
    for (int round = 0; round < 100; round++)
        REQUIRE(write(*(int *)fd, bytes, LARGE_SIZE) == LARGE_SIZE &&
                sendmsg(*(int *)fd, &last, 0) == 1);
    REQUIRE(!shutdown(*(int *)fd, SHUT_WR));
    return NULL;
}

/** Only a call with room for it receives a descriptor. Any other drops it. */
MODE(descriptors)
{
    static char bytes[LARGE_SIZE + 1];
    int ends[2], count = 0;
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    work(0.01);
    pthread_t sender = start_thread(send_descriptors_last, &ends[1]);
    for (ssize_t size = 1; size > 0;) {
        union parcel parcel;
        struct msghdr message = { .msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
                                  .msg_iovlen = 1,
                                  .msg_control = &parcel,
                                  .msg_controllen = sizeof(parcel) };
        size = recvmsg(ends[0], &message, MSG_WAITALL);
        count += message.msg_controllen > 0;
    }
    join_thread(sender);
    REQUIRE(count == 100);
}

/** A signal makes this call give up all its work, as it does fallocate() in older kernels. */
MODE(starts_over)
{
    struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV }, { .code = BPF_JMP | BPF_EXIT } };
    static union bpf_attr load, run;
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insns = (uintptr_t)code;
    load.insn_cnt = COUNT_OF(code);
    load.license = (uintptr_t) "";
    long fd;
    while ((fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load))) < 0)
        REQUIRE(errno == EAGAIN);
    char packet[64] = "";
    run.test.prog_fd = fd;
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof(packet);
    run.test.repeat = 5000000;
    alarm(20);
    REQUIRE(!syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)));
    work(0.1);
}

FRAME static void glance(struct pollfd *fds, nfds_t count)
{
    REQUIRE(!poll(fds, count, 0) && !ppoll(fds, count, &(struct timespec){ 0 }, NULL));
}

/** Spends as long in its leaf as in calls that could wait, but are told not to. */
MODE(glances)
{
    struct pollfd fds[100];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = (struct pollfd){ i ? fds[0].fd : epoll_create1(0), POLLIN, 0 };
    for (double start; (start = clock_seconds(CLOCK_THREAD_CPUTIME_ID)) < 0.6;) {
        for (int round = 0; round < 100; round++)
            glance(fds, COUNT_OF(fds));
        work(clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start);
    }
}

static volatile sig_atomic_t signals_seen;

static void count_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    REQUIRE(info->si_code == SI_QUEUE && info->si_value.sival_int == signals_seen++);
}

/** Ignored signals interrupt nothing, and each caught one arrives once, with its value. */
MODE(signals)
{
    enum { COUNT = 1500 };
    sigaction(SIGRTMIN, &(struct sigaction){ .sa_sigaction = count_signal, .sa_flags = SA_SIGINFO },
              NULL);
    signal(SIGUSR1, SIG_IGN);
    for (int is_caught = 0; is_caught <= 1; is_caught++) {
        pid_t parent = getpid(), child = fork();
        for (int i = 0; !child && i < COUNT; i++) {
            int number = is_caught ? SIGRTMIN : i % 2 ? SIGUSR1 : SIGWINCH;
            REQUIRE(!sigqueue(parent, number, (union sigval){ .sival_int = i }));
            usleep(1);
        }
        if (!child)
            _exit(0);
        while (!waitpid(child, NULL, WNOHANG))
            is_caught ? spin(BRIEF_ROUNDS) : wait_briefly();
    }
    REQUIRE(signals_seen == COUNT);
}

static atomic_bool has_made_children;

/** Its first child lives long enough to be seen: nothing shows that a first fork is coming. */
static void *make_children(void *unused)
{
    for (int round = 0; round < 120; round++) {
        pid_t child = fork();
        if (!child) {
            usleep(round ? 0 : 200000);
            _exit(0);
        }
        while (!waitpid(child, NULL, WNOHANG))
            spin(BRIEF_ROUNDS);
    }
    has_made_children = true;
    return unused;
}

/** The SIGCHLD for one thread, which the program ignores, does not end the wait of another. */
MODE(children_end)
{
    int epoll_fd = epoll_create1(0);
    work(0.01);
    pthread_t parent = start_thread(make_children, NULL);
    while (!has_made_children)
        REQUIRE(!epoll_wait(epoll_fd, &(struct epoll_event){ 0 }, 1, 5));
    join_thread(parent);
}

/** A time limit keeps the kernel from restarting the call. */
MODE(children_end_beside_socket)
{
    int ends[2];
    struct timeval limit = { .tv_usec = 5000 };
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) &&
            !setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
    work(0.01);
    pthread_t parent = start_thread(make_children, NULL);
    while (!has_made_children)
        REQUIRE(recv(ends[0], &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN);
    join_thread(parent);
}

static void *receive_for_ever(void *unused)
{
    int ends[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    REQUIRE(recv(ends[0], &(char){ 0 }, 1, 0) > 0);
    return unused;
}

static void *wait_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/** A thread in pause or recv, as the argument says, cannot suffer from the children of another. */
MODE(works_between_children)
{
    start_thread(strcmp(arguments[0], "recv") ? wait_for_ever : receive_for_ever, NULL);
    work(0.1);
    for (int round = 0; round < 30; round++) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        work(0.01);
        await_success(child);
    }
}

static void *count_for_ever(void *counter)
{
    for (;;)
        ++*(atomic_long *)counter;
    return NULL;
}

MODE(job_control)
{
    atomic_long *counter = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    pid_t child = fork();
    if (!child) {
        start_thread(count_for_ever, counter);
        count_for_ever(counter);
    }
    for (int round = 0, status; round < 30; round++) {
        for (long before = *counter; *counter == before;)
            usleep(1000);
        kill(child, SIGSTOP);
        REQUIRE(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
        long stopped_at = *counter;
        usleep(2000);
        REQUIRE(*counter == stopped_at && !waitpid(child, &status, WUNTRACED | WNOHANG));
        kill(child, SIGCONT);
        REQUIRE(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
    }
    int status;
    kill(child, SIGTERM);
    REQUIRE(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}

static void *exec_after_work(void *left)
{
    char number[16];
    snprintf(number, sizeof(number), "%d", (int)(intptr_t)left - 1);
    work(0.005);
    execl(program_path, program_path, "execs_from_threads", number, NULL);
    abort();
}

/** Each exec kills a thread that is being sampled, and every other one a main thread that ended. */
MODE(execs_from_threads)
{
    static atomic_long counter;
    intptr_t left = arguments[0] ? strtol(arguments[0], NULL, 10) : 10;
    if (!left)
        return;
    start_thread(count_for_ever, &counter);
    start_thread(exec_after_work, (void *)left);
    if (left % 2)
        pthread_exit(NULL);
    count_for_ever(&counter);
}

static double long_calls_seconds;

FRAME static void make_long_calls(void)
{
    enum { SIZE = 16 * LARGE_SIZE };
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    char *memory = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0);
    REQUIRE(getrandom(memory, SIZE / 4, 0) == SIZE / 4 && !munmap(memory, SIZE));
    long_calls_seconds += clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

/** Spends as long in its leaf as in calls that last for many periods, and cannot be stopped. */
MODE(long_calls)
{
    while (long_calls_seconds < 0.2) {
        double before = long_calls_seconds;
        make_long_calls();
        work(long_calls_seconds - before);
    }
}

MODE(traces_its_child)
{
    pid_t child = fork();
    if (!child) {
        REQUIRE(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
        work(0.1);
        raise(SIGUSR1);
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WSTOPSIG(status) == SIGUSR1);
    REQUIRE(!ptrace(PTRACE_DETACH, child, NULL, NULL));
    await_success(child);
}

MODE(is_privileged)
{
    REQUIRE(geteuid() == 0 && getuid() != 0 && strlen(arguments[0]) > 1000);
    _exit(0);
}

/** Long arguments keep the kernel busy in exec, before it decides on the privileges. */
MODE(execs_privileged)
{
    static char text[100000];
    memset(text, 'x', sizeof(text) - 1);
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (!child) {
            work(0.005);
            execl(arguments[0], "privileged", "is_privileged", text, text, text, text, text, NULL);
            abort();
        }
        await_success(child);
    }
}

static void *keep_busy(void *is_done)
{
    while (!*(atomic_bool *)is_done) {
        work(0.002);
        pid_t child = fork();
        if (!child) {
            execlp("true", "true", NULL);
            abort();
        }
        await_success(child);
    }
    return NULL;
}

/** Works, forks and waits until its input ends. */
MODE(until_told)
{
    static atomic_bool is_done;
    pthread_t thread = start_thread(keep_busy, &is_done);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    REQUIRE(puts("ready") >= 0 && !fflush(stdout));
    for (char byte; read(STDIN_FILENO, &byte, 1); work(0.001))
        wait_briefly();
    is_done = true;
    join_thread(thread);
}
