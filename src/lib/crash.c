// The crash handler: reports, saves, and lets the signal take its earlier course.
#include "lib/crash.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "engine/signal/target/listener.h"
#include "lib/flight.h"
#include "lib/line.h"
#include "lib/quiet_write.h"

enum { CRASH_STACK_SIZE = 64 * KIB, WAIT_STEP_NS = 10 * NS_PER_MS, MAX_WAIT_STEPS = 3000 };

static const int fatal_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };
static struct sigaction earlier_actions[ARRAY_SIZE(fatal_signals)];
static _Atomic int dump_fd;
static _Atomic pid_t reporter; // the thread that is reporting a crash

bool crash_is_fatal_signal(int number)
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        if (fatal_signals[i] == number)
            return true;
    return false;
}

struct crash {
    const siginfo_t *info;
    const void *context;
};

static void report(void *argument)
{
    const struct crash *crash = argument;
    QUIET_WRITES_IN_SCOPE();
    char text[1024];
    struct line line = line_over(text, sizeof(text));
    line_add(&line, "cairn: thread ");
    line_add_number(&line, gettid(), 10, 1);
    line_add(&line, " got SIG");
    line_add(&line, sigabbrev_np(crash->info->si_signo));
    if (crash->info->si_code > 0 && crash->info->si_signo != SIGSYS) {
        line_add(&line, " at address 0x");
        line_add_number(&line, (uint64_t)crash->info->si_addr, 16, 1);
    }
    line_add(&line, "\n");
    io_write_all(dump_fd, line.text, line.size);

    // Save first: a dump can be long, and its reader slow.
    const char *path = flight.output[0] ? flight.output : "cairn-crash-%p.cairn";
    struct cairn_error *error = flight.ring ? cairn_save(path) : NULL;
    cairn_dump(dump_fd, crash->context);
    if (error) {
        line = line_over(text, sizeof(text));
        line_add(&line, "cairn: ");
        line_add_printable(&line, cairn_error_message(error));
        line_add(&line, "\n");
        io_write_all(dump_fd, line.text, line.size);
        cairn_error_destroy(error);
    }
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    KEEP_ERRNO_IN_SCOPE();
    static _Alignas(16) char stack[CRASH_STACK_SIZE]; // The thread's alternate one may be tiny.
    // Once we have left the alternate stack, a sample would be delivered on top of this frame.
    BLOCK_SIGNALS_IN_SCOPE();

    // Of threads that crash together, one reports. The others would end the process under it.
    pid_t nobody = 0;
    if (atomic_compare_exchange_strong(&reporter, &nobody, gettid())) {
        machine_call_on_stack(report, &(struct crash){ info, context }, stack + sizeof(stack));
        reporter = -1;
    }
    for (int i = 0; i < MAX_WAIT_STEPS && reporter != -1; i++)
        MACHINE_SYSCALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = WAIT_STEP_NS });

    // The same signal arrives again as this handler returns, with the same context.
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier_actions[i], NULL);
    if (MACHINE_SYSCALL(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info))
        raise(number);
}

struct cairn_error *cairn_crash_handler_install(int fd)
{
    KEEP_ERRNO_IN_SCOPE();
    api_prepare();
    FLIGHT_CONTROL_IN_SCOPE();
    dump_fd = fd;
    reporter = 0;
    sampler_in_charge()->provide_alt_stacks();

    struct sigaction action = { .sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK };
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        struct sigaction current;
        if (sigaction(fatal_signals[i], NULL, &current))
            return api_error("cannot install the crash handler", NULL, errno);
        if (current.sa_sigaction == on_crash)
            continue;
        earlier_actions[i] = current;
        sigaction(fatal_signals[i], &action, NULL);
    }
    return NULL;
}
