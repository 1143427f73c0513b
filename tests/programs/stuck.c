// Has a thread that computes, two that sleep and one that cannot be interrupted, until its input
// ends. Each thread is called like its function.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

static atomic_bool is_done;
static atomic_int started;

static void begin(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    started++;
}

static int await_end_of_input(void *unused)
{
    (void)unused;
    char byte;
    return (int)read(STDIN_FILENO, &byte, 1);
}

FRAME static void *computing(void *unused)
{
    begin(__func__);
    while (!is_done)
        spin(1000);
    return unused;
}

FRAME static void *polling(void *unused)
{
    int fd = epoll_create1(0);
    struct epoll_event event = { .events = EPOLLIN };
    REQUIRE(!epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &event));
    begin(__func__);
    REQUIRE(epoll_wait(fd, &event, 1, 1000000) == 1);
    return unused;
}

FRAME static void *vforking(void *unused)
{
    static char stack[1 << 16];
    begin(__func__);
    pid_t child = clone(await_end_of_input, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL);
    REQUIRE(waitpid(child, NULL, 0) == child);
    return unused;
}

int main(void)
{
    void *(*functions[])(void *) = { computing, polling, vforking };
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, functions[i], NULL));
    while (started < 3)
        sched_yield();
    REQUIRE(puts("ready") >= 0 && !fflush(stdout) && !await_end_of_input(NULL));
    is_done = true;
    for (int i = 0; i < 3; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
    return 0;
}
