// Programs to attach to. Each says "ready", and goes on when it has read a line.
#include <poll.h>
#include <sys/prctl.h>

#include "modes.h"

#ifdef WITH_LABELS
#include <cairn.h>
#else
#define CAIRN_LABEL(name)
#endif

#ifndef SECONDS
#define SECONDS 0.1
#endif

static const double seconds = SECONDS;

DEFINE_LEAF(leaf)
DEFINE_LEAF(old_thread_leaf)
DEFINE_LEAF(new_thread_leaf)
DEFINE_LEAF(old_child_leaf)
DEFINE_LEAF(new_child_leaf)
DEFINE_LEAF(executed_leaf)
DEFINE_LEAF(second_leaf)
DEFINE_LEAF(third_leaf)

static int gate[2]; // opens when its writing end is closed

static void await_line(void)
{
    char byte = 0;
    REQUIRE(printf("ready %d\n", getpid()) > 0 && !fflush(stdout));
    while (byte != '\n')
        REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
}

static void await_gate(void)
{
    char byte;
    REQUIRE(read(gate[0], &byte, 1) == 0);
}

static void *idle_thread(void *unused)
{
    await_gate();
    return unused;
}

/** As many as the first argument says. */
static void start_idle_threads(void)
{
    for (long left = strtol(arguments[0], NULL, 10); left; left--)
        pthread_detach(start_thread(idle_thread, NULL));
}

MODE(simple)
{
    CAIRN_LABEL("pushed before");
    await_line();
    leaf(seconds);
    NO_TAIL_CALL();
}

MODE(phases)
{
    REQUIRE(!pipe(gate));
    start_idle_threads();
    await_line();
    leaf(seconds);
    await_line();
    second_leaf(seconds);
    await_line();
    third_leaf(seconds);
    await_line();
}

MODE(executed)
{
    executed_leaf(seconds);
    NO_TAIL_CALL();
}

FRAME static void *old_thread(void *unused)
{
    await_gate();
    old_thread_leaf(seconds);
    return unused;
}

FRAME static void *new_thread(void *unused)
{
    new_thread_leaf(seconds);
    return unused;
}

MODE(family)
{
    REQUIRE(!pipe(gate));
    pid_t old_child = fork();
    if (!old_child) {
        close(gate[1]);
        await_gate();
        old_child_leaf(seconds);
        _exit(0);
    }
    start_idle_threads();
    pthread_t thread = start_thread(old_thread, NULL);
    REQUIRE(!pthread_setname_np(thread, "veteran"));

    await_line();
    close(gate[1]);
    join_thread(start_thread(new_thread, NULL));
    join_thread(thread);
    await_success(old_child);
    pid_t new_child = fork();
    if (!new_child) {
        new_child_leaf(seconds);
        execl(program_path, program_path, "executed", NULL);
        _exit(1);
    }
    await_success(new_child);
}

FRAME static void *survivor(void *main_thread)
{
    join_thread(*(pthread_t *)main_thread);
    simple();
    exit(0);
}

MODE(without_main_thread)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(survivor, &main_thread);
    pthread_exit(NULL);
}

/** Until its input is closed. */
MODE(executing)
{
    leaf(0.005);
    if (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
        execl(program_path, program_path, "executing", NULL);
}

MODE(undumpable)
{
    REQUIRE(!prctl(PR_SET_DUMPABLE, 0));
    await_line();
}

/** Its argument is a folder. */
MODE(jailed)
{
    REQUIRE(!chroot(arguments[0]));
    simple();
    NO_TAIL_CALL();
}
