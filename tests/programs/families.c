// The ways in which processes and threads begin and end.
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>

#include "modes.h"

DEFINE_LEAF(parent_work)
DEFINE_LEAF(child_work)

/** Where the other modes go next. It checks that it got the environment that it was given. */
MODE(child)
{
    const char *given = getenv("GIVEN");
    REQUIRE(!given || !environ[1] || getenv("PWD")); // A shell adds to it.
    REQUIRE(!given || !(getenv("LD_PRELOAD") || getenv("CAIRN_SESSION")));
    child_work(arguments[0] ? atof(arguments[0]) : 0.15);
    NO_TAIL_CALL();
}

#define CHILD_ARGV ((char *[]){ program_path, "child", NULL })
#define BARE_ENVIRONMENT ((char *[]){ "GIVEN=1", NULL })

static void exec_by(const char *way)
{
    if (!strcmp(way, "execv"))
        execv(program_path, CHILD_ARGV);
    else if (!strcmp(way, "execve"))
        execve(program_path, CHILD_ARGV, BARE_ENVIRONMENT);
    else if (!strcmp(way, "execl"))
        execl(program_path, program_path, "child", NULL);
    else if (!strcmp(way, "execle"))
        execle(program_path, program_path, "child", NULL, BARE_ENVIRONMENT);
    else if (!strcmp(way, "execlp"))
        execlp("env", "env", "-i", "GIVEN=1", program_path, "child", NULL);
    else if (!strcmp(way, "fexecve"))
        fexecve(open(program_path, O_RDONLY | O_CLOEXEC), CHILD_ARGV, BARE_ENVIRONMENT);
    else if (!strcmp(way, "syscall"))
        syscall(SYS_execve, program_path, CHILD_ARGV, BARE_ENVIRONMENT);
    REQUIRE(!"exec returns");
}

MODE(replace)
{
    parent_work(0.15);
    exec_by(arguments[0]);
}

MODE(replace_by)
{
    parent_work(0.15);
    REQUIRE(!execv(arguments[0], arguments));
}

static void *exec_in_thread(void *unused)
{
    parent_work(0.15);
    exec_by("execve");
    return unused;
}

MODE(replace_from_thread)
{
    start_thread(exec_in_thread, NULL);
    for (;;)
        spin(1000);
}

MODE(fail_to_replace)
{
    REQUIRE(!setenv("PATH", "/nowhere:/bin", 1));
    FOR_CPU_SECONDS (0.3) {
        REQUIRE(execv("/nowhere", CHILD_ARGV) && errno == ENOENT);
        REQUIRE(execvp("no such command", CHILD_ARGV) && errno == ENOENT);
        REQUIRE(execv("/dev/null", CHILD_ARGV) && errno == EACCES);
        REQUIRE(fexecve(-1, CHILD_ARGV, environ) && errno == EINVAL);
        REQUIRE(syscall(SYS_execve, 1, NULL, NULL) && errno == EFAULT);
        parent_work(0.0005);
    }
}

FRAME static int run_cloned(void *unused)
{
    (void)unused;
    child_work(0.15);
    return 0;
}

static pid_t copy_by(const char *way)
{
    static _Alignas(16) char stack[1 << 16];
    if (!strcmp(way, "clone"))
        return clone(run_cloned, stack + sizeof(stack), SIGCHLD, NULL);
    pid_t child = !strcmp(way, "fork")    ? fork()
                  : !strcmp(way, "_Fork") ? _Fork()
                                          : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(run_cloned(NULL));
    return child;
}

MODE(copy)
{
    await_success(copy_by(arguments[0]));
    parent_work(0.15);
}

static void *stay_idle(void *unused)
{
    pause();
    return unused;
}

/** The kernel refuses this call, like some that make namespaces, in a process that has threads. */
MODE(copy_is_alone)
{
    bool is_allowed = !unshare(CLONE_THREAD);
    start_thread(stay_idle, NULL);
    for (int i = 0; i < 300; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(is_allowed && unshare(CLONE_THREAD));
        await_success(child);
    }
}

static pid_t spawn_by(const char *way)
{
    pid_t child;
    if (!strcmp(way, "posix_spawn")) {
        REQUIRE(!posix_spawn(&child, program_path, NULL, NULL, CHILD_ARGV, BARE_ENVIRONMENT));
    } else if (!(child = vfork())) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execve(program_path, CHILD_ARGV, BARE_ENVIRONMENT); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(EXIT_FAILURE);
    }
    return child;
}

MODE(spawn)
{
    await_success(spawn_by(arguments[0]));
    parent_work(0.15);
}

/** usage: shell system|popen [bare] */
MODE(shell)
{
    if (arguments[1])
        REQUIRE(!clearenv() && !setenv("GIVEN", "1", 1));
    char *command;
    REQUIRE(asprintf(&command, "'%s' child && test \"$0 $#\" = 'sh 0' && exit 7", program_path) >
            0);
    int status;
    if (!strcmp(arguments[0], "system")) {
        status = system(command);
    } else {
        FILE *input = popen(command, "w");
        REQUIRE(input);
        status = pclose(input);
    }
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    parent_work(0.15);
}

MODE(short_processes)
{
    for (int i = 0; i < 100; i++) {
        pid_t child;
        char *argv[] = { program_path, "child", "0.003", NULL };
        REQUIRE(!posix_spawn(&child, program_path, NULL, NULL, argv, environ));
        await_success(child);
    }
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

FRAME static void *end_by_exit(void *token)
{
    child_work(0.0003);
    pthread_exit(token);
}

FRAME static int end_by_return(void *unused)
{
    (void)unused;
    child_work(0.0003);
    return 7;
}

MODE(short_threads)
{
    int mappings = count_mappings();
    for (int i = 0; i < 600; i++) {
        thrd_t second;
        int result;
        pthread_t first = start_thread(end_by_exit, &result);
        REQUIRE(thrd_create(&second, end_by_return, NULL) == thrd_success);
        REQUIRE(join_thread(first) == &result);
        REQUIRE(thrd_join(second, &result) == thrd_success && result == 7);
    }
    REQUIRE(count_mappings() < mappings + 50);
}

static void *work_under_name(void *name)
{
    REQUIRE(!prctl(PR_SET_NAME, name));
    child_work(0.05);
    return NULL;
}

MODE(named_threads)
{
    for (char **name = arguments; *name; name++)
        join_thread(start_thread(work_under_name, *name));
}

static void *outlive_main(void *unused)
{
    child_work(0.2);
    return unused;
}

MODE(main_thread_ends_first)
{
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

/** Leaves a daemon that waits for a byte in one FIFO, works, and answers in another. */
MODE(leave_daemon)
{
    if (fork()) {
        parent_work(0.1);
        return;
    }
    REQUIRE(!daemon(1, 0));
    alarm(100);
    int requests = open(arguments[0], O_RDONLY);
    REQUIRE(read(requests, &(char){ 0 }, 1) == 1);
    child_work(0.05);
    join_thread(start_thread(outlive_main, NULL));
    int answers = open(arguments[1], O_WRONLY);
    REQUIRE(dup2(answers, STDOUT_FILENO) >= 0 && dup2(answers, STDERR_FILENO) >= 0);
    REQUIRE(!system("echo from a shell"));
    execlp("echo", "echo", "from an exec", NULL);
}
