// Installs seccomp filters, as container runtimes do around a command and programs do on their own.
// The first argument of a mode is what happens to a forbidden call: refuse, kill or trap.
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "modes.h"

enum { MAX_CALLS = 16 };

DEFINE_LEAF(before_filter)
DEFINE_LEAF(under_filter)

static unsigned penalty(void)
{
    return !strcmp(arguments[0], "refuse") ? SECCOMP_RET_ERRNO | EPERM
           : !strcmp(arguments[0], "trap") ? SECCOMP_RET_TRAP
                                           : SECCOMP_RET_KILL_PROCESS;
}

/** Applies to all threads. */
static void install(const int *calls, size_t count, unsigned if_listed, unsigned otherwise)
{
    struct sock_filter steps[2 * MAX_CALLS + 2], *step = steps;
    *step++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < count; i++) {
        *step++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], 0, 1);
        *step++ = (struct sock_filter)BPF_STMT(BPF_RET, if_listed);
    }
    *step++ = (struct sock_filter)BPF_STMT(BPF_RET, otherwise);
    struct sock_fprog program = { step - steps, steps };
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

static void forbid_profiling(void)
{
    static const int calls[] = { SYS_perf_event_open, SYS_bpf };
    install(calls, COUNT_OF(calls), penalty(), SECCOMP_RET_ALLOW);
}

/** usage: around PENALTY COMMAND... */
MODE(around)
{
    forbid_profiling();
    REQUIRE(!execvp(arguments[1], arguments + 1));
}

/** usage: without_ptrace PENALTY COMMAND... */
MODE(without_ptrace)
{
    install((const int[]){ SYS_ptrace }, 1, penalty(), SECCOMP_RET_ALLOW);
    REQUIRE(!execvp(arguments[1], arguments + 1));
}

static void *work_under_filter(void *unused)
{
    under_filter(0.1);
    return unused;
}

MODE(midway)
{
    before_filter(0.1);
    forbid_profiling();
    under_filter(0.4); // Long enough for any perf event to be renewed.
    join_thread(start_thread(work_under_filter, NULL));
}

static pthread_barrier_t barrier;

static _Noreturn void *work_across_filter(void *unused)
{
    (void)unused;
    before_filter(0.02);
    pthread_barrier_wait(&barrier);
    for (;;)
        spin(1000);
}

/** Allows only what it needs itself, while another thread is busy. */
MODE(allow_list)
{
    static const int calls[] = { SYS_clock_gettime, SYS_exit_group, SYS_futex };
    REQUIRE(!pthread_barrier_init(&barrier, NULL, 2));
    start_thread(work_across_filter, NULL);
    before_filter(0.1);
    pthread_barrier_wait(&barrier);
    install(calls, COUNT_OF(calls), SECCOMP_RET_ALLOW, penalty());
    under_filter(0.1);
    exit(EXIT_SUCCESS);
}

/** Allows only what the C library needs for a fork. */
MODE(forking)
{
    static const int calls[] = { SYS_clone, SYS_set_robust_list, SYS_wait4, SYS_exit_group };
    before_filter(0.05);
    install(calls, COUNT_OF(calls), SECCOMP_RET_ALLOW, penalty());
    pid_t child = fork();
    if (child)
        await_success(child);
    exit(EXIT_SUCCESS);
}

/** Waits for the end of its input, and then allows itself only to exit. */
MODE(late)
{
    REQUIRE(!read(STDIN_FILENO, &(char){ 0 }, 1));
    install((const int[]){ SYS_exit_group }, 1, SECCOMP_RET_ALLOW, penalty());
    exit(EXIT_SUCCESS);
}

static void *end_under_filter(void *unused)
{
    before_filter(0.05);
    install((const int[]){ SYS_prctl }, 1, penalty(), SECCOMP_RET_ALLOW);
    return unused;
}

MODE(ending_thread)
{
    join_thread(start_thread(end_under_filter, NULL));
}

static _Noreturn void *wake_under_filter(void *unused)
{
    (void)unused;
    pthread_barrier_wait(&barrier);
    under_filter(0.05);
    exit(EXIT_SUCCESS);
}

/** Starts the flight recorder while a thread sleeps, which next runs under the filter. */
MODE(sleeping_thread)
{
    static const int calls[] = { SYS_clock_gettime, SYS_exit_group, SYS_futex };
    void *(*start)(const void *) = dlsym(RTLD_DEFAULT, "cairn_start");
    REQUIRE(!pthread_barrier_init(&barrier, NULL, 2));
    pthread_t thread = start_thread(wake_under_filter, NULL);
    before_filter(0.02);
    REQUIRE(start && !start(NULL));
    install(calls, COUNT_OF(calls), SECCOMP_RET_ALLOW, penalty());
    pthread_barrier_wait(&barrier);
    join_thread(thread);
}

/** Forbids a call that only saving a profile would make here. */
MODE(without_renames)
{
    before_filter(0.05);
    install((const int[]){ SYS_rename }, 1, penalty(), SECCOMP_RET_ALLOW);
}

MODE(without_sockets)
{
    install((const int[]){ SYS_socket }, 1, penalty(), SECCOMP_RET_ALLOW);
    under_filter(0.1);
}

/** The kernel would go on with an interrupted sleep by a call that the program never makes. */
MODE(without_restarts)
{
    install((const int[]){ SYS_restart_syscall }, 1, penalty(), SECCOMP_RET_ALLOW);
    for (int round = 0; round < 1000; round++) {
        spin(30000);
        REQUIRE(!usleep(50));
    }
}

static void *read_to_end(void *fd)
{
    for (char bytes[1 << 16]; read(*(int *)fd, bytes, sizeof(bytes));)
        continue;
    return NULL;
}

/** The simplest way to send the rest of a message is by a call that the program never makes. */
MODE(without_sendto)
{
    static char bytes[1 << 20];
    struct msghdr message = { .msg_iov = &(struct iovec){ bytes, sizeof(bytes) }, .msg_iovlen = 1 };
    int ends[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    install((const int[]){ SYS_sendto }, 1, penalty(), SECCOMP_RET_ALLOW);
    pthread_t reader = start_thread(read_to_end, &ends[0]);
    for (int round = 0; round < 100; round++)
        REQUIRE(sendmsg(ends[1], &message, 0) > 0 &&
                write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes));
    close(ends[1]);
    join_thread(reader);
}

MODE(strict)
{
    before_filter(0.1);
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    spin(50000000);
    syscall(SYS_exit, EXIT_SUCCESS);
}

/** The command could not install a handler for the profiler's signal. */
MODE(without_signal_actions)
{
    install((const int[]){ SYS_rt_sigaction }, 1, penalty(), SECCOMP_RET_ALLOW);
    REQUIRE(!execvp(arguments[1], arguments + 1));
}

/** No thread of its own ever ends, but the profiler's helpers do. */
MODE(without_thread_exits)
{
    install((const int[]){ SYS_exit }, 1, penalty(), SECCOMP_RET_ALLOW);
    REQUIRE(!pthread_barrier_init(&barrier, NULL, 2));
    start_thread(work_across_filter, NULL);
    pthread_barrier_wait(&barrier);
}

/** Forbids a call that only a profiler would make here, and runs a command. */
MODE(without_shared_memory)
{
    static const int calls[] = { SYS_shmat };
    install(calls, COUNT_OF(calls), penalty(), SECCOMP_RET_ALLOW);
    REQUIRE(!execvp(arguments[1], arguments + 1));
}

/** Does that in a child which shares its memory, and then runs the command without a filter. */
MODE(in_vfork)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        without_shared_memory(); // NOLINT(clang-analyzer-unix.Vfork)
    await_success(child);
    REQUIRE(!execvp(arguments[1], arguments + 1));
}
