// Known work for the tests of reports and exports. The parent recurses and inlines, then runs a
// thread with a hostile name, and then a child process works alone.
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

static inline __attribute__((always_inline)) void inlined_work(void)
{
    burn(0.15);
}

FRAME static void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        inlined_work();
    NO_TAIL_CALL();
}

FRAME static void *thread_work(void *unused)
{
    REQUIRE(prctl(PR_SET_NAME, "a;\"\n\033[2J\xff") == 0);
    burn(0.1);
    return unused;
}

FRAME static void child_work(void)
{
    REQUIRE(prctl(PR_SET_NAME, "child") == 0);
    burn(0.1);
}

int main(void)
{
    recurse(50);

    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, thread_work, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);

    pid_t child = fork();
    if (child == 0) {
        child_work();
        return 0;
    }
    REQUIRE(waitpid(child, NULL, 0) == child);
    return 0;
}
