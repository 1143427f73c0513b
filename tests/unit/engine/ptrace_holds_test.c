// Lets go of a real thread that cannot stop when it is asked to.
#include "engine/ptrace/holds.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "unit.h"

enum { SIZE = MIB, DELAY_US = 300000 };

static int pipe_ends[2], socket_ends[2];
static _Atomic pid_t splicer;

static void await_state(pid_t tid, char state)
{
    for (struct proc_stat stat; proc_read_stat(tid, &stat) && stat.state != state;)
        usleep(1000);
}

/** While it waits for the socket, it keeps the pipe locked. */
static void *lock_pipe(void *unused)
{
    splicer = gettid();
    splice(socket_ends[0], NULL, pipe_ends[1], NULL, 1, 0);
    return unused;
}

/** Waits for that lock, which nothing interrupts, and then for room in the pipe. */
static _Noreturn void write_to_locked_pipe(void)
{
    static char bytes[SIZE];
    pthread_t thread;
    pthread_create(&thread, NULL, lock_pipe, NULL);
    while (!splicer)
        usleep(1000);
    await_state(splicer, 'S');
    _exit(write(pipe_ends[1], bytes, SIZE) != SIZE);
}

static void test_a_call_is_mended_however_late_it_stops(void **state)
{
    (void)state;
    int asked[2];
    assert_false(pipe(asked) || pipe(pipe_ends) ||
                 socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends));
    // Under Yama the tracer has to be the writer's parent.
    pid_t tracer = fork();
    if (!tracer) {
        pid_t writer = fork();
        if (!writer)
            write_to_locked_pipe();
        await_state(writer, 'D');
        struct holds holds;
        holds_init(&holds, 0);
        bool has_asked = !holds_request(&holds, writer, writer) && write(asked[1], "", 1) == 1;
        holds_release_all(&holds);
        _exit(!has_asked);
    }
    close(asked[1]);
    close(pipe_ends[1]);
    char bytes[64 * KIB];
    assert_int_equal(read(asked[0], bytes, 1), 1);
    usleep(DELAY_US);
    assert_int_equal(write(socket_ends[1], "", 1), 1);
    usleep(DELAY_US / 10); // The writer fills the pipe.

    size_t total = 0;
    for (ssize_t size; (size = read(pipe_ends[0], bytes, sizeof(bytes))) > 0;)
        total += size;
    assert_int_equal(total, 1 + SIZE);
    int status;
    assert_int_equal(waitpid(tracer, &status, 0), tracer);
    assert_int_equal(status, 0);
}

int main(void)
{
    alarm(120);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_call_is_mended_however_late_it_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
