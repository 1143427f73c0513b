// Follows the program into the programs that it runs, whatever environment it gives them.
//
// These run in the child of vfork() too, so they allocate on the stack and change nothing shared.
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/signal/common/preload.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/private_fds.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(execve)
DEFINE_REAL(execvpe)
DEFINE_REAL(execveat)
DEFINE_REAL(posix_spawn)
DEFINE_REAL(posix_spawnp)

/** One call of any function of the family. */
struct call {
    int (*make)(const struct call *call, char *const *environment);
    const char *name;
    bool is_searched; // the name is looked up in PATH
    char *const *argv;
    char *const *environment;

    int fd, flags; // for execveat()
    const char *relative_path;

    pid_t *child; // not NULL for a spawn
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

struct inspection {
    const char *path;
    enum obstacle obstacle;
};

static void inspect(void *argument)
{
    struct inspection *inspection = argument;
    inspection->obstacle = preload_inspect(inspection->path, channel.session->library);
}

static void report(enum message_type type, uint64_t time_ns, uint32_t pid, uint64_t cpu_ns,
                   const struct inspection *inspection)
{
    // In another namespace, the new program takes an id that we cannot foresee.
    if (channel.pid != (uint32_t)channel.own_pid && inspection->obstacle == OBSTACLE_NONE)
        return;
    channel_send(&(struct message){
        .type = type,
        .time_ns = time_ns,
        .number_count = 3,
        .numbers = { pid, cpu_ns, inspection->obstacle },
        .string_count = 1,
        .strings = { channel_text(inspection->path) },
    });
}

static int make_reported(const struct call *call, char *const *environment,
                         const struct inspection *inspection)
{
    uint64_t now = clock_now_ns();
    if (call->child) {
        int result = call->make(call, environment);
        if (!result)
            report(MESSAGE_EXEC, now, *call->child, 0, inspection);
        return result;
    }

    pid_t pid = getpid();
    thread_pause();
    report(MESSAGE_EXEC, now, pid, pid == channel.own_pid ? clock_thread_cpu_ns() : 0, inspection);
    int result = call->make(call, environment);
    int saved_errno = errno;
    report(MESSAGE_EXEC_FAILED, 0, pid, 0, inspection);
    thread_resume();
    errno = saved_errno;
    return result;
}

static bool names_our_session(const char *value)
{
    return value && text_starts_with(value, channel.value);
}

static char **edit(const struct call *call, const char *session, void *memory)
{
    return preload_edit(call->environment, channel.session->library, session, memory);
}

static size_t edit_size(const struct call *call)
{
    return preload_edit_size(call->environment, channel.session->library);
}

static int make_followed(const struct call *call, const char *path)
{
    struct inspection inspection = { path, OBSTACLE_NONE };
    private_fds_run(inspect, &inspection);

    const char *session = preload_variable(call->environment, SESSION_VARIABLE);
    const char *list = preload_variable(call->environment, PRELOAD_VARIABLE);
    char *const *environment = call->environment;
    if (!preload_is_harmless(inspection.obstacle)) {
        environment = edit(call, NULL, alloca(edit_size(call)));
    } else if (inspection.obstacle == OBSTACLE_NONE &&
               (!session || !preload_lists(list, channel.session->library))) {
        char hidden[SESSION_VALUE_SIZE + sizeof(PRELOAD_HIDDEN_MARK)];
        stpcpy(stpcpy(hidden, channel.value), PRELOAD_HIDDEN_MARK);
        environment = edit(call, hidden, alloca(edit_size(call)));
    }
    return make_reported(call, environment, &inspection);
}

static NOINLINE int make_searched(const struct call *call)
{
    char path[PATH_MAX];
    return make_followed(call, path_find_program(call->name, path) ? path : call->name);
}

static bool may_follow(void)
{
    return channel_is_open() && !wrap_is_filtered_child();
}

static int make_call(const struct call *call)
{
    const char *session = preload_variable(call->environment, SESSION_VARIABLE);
    bool is_for_us = !session || names_our_session(session); // and not for a recorder that we run
    if (may_follow() && is_for_us && call->name)
        return call->is_searched ? make_searched(call) : make_followed(call, call->name);

    if (!call->child)
        thread_pause();
    bool is_over = channel.session && session && is_for_us;
    int result =
        call->make(call, is_over ? edit(call, NULL, alloca(edit_size(call))) : call->environment);
    int saved_errno = errno;
    if (!call->child)
        thread_resume();
    errno = saved_errno;
    return result;
}

static int make_execve(const struct call *call, char *const *environment)
{
    return (call->is_searched ? real_execvpe() : real_execve())(call->name, call->argv,
                                                                environment);
}

static int make_spawn(const struct call *call, char *const *environment)
{
    return (call->is_searched ? real_posix_spawnp() : real_posix_spawn())(
        call->child, call->name, call->actions, call->attributes, call->argv, environment);
}

static int exec_path(const char *name, bool is_searched, char *const *argv,
                     char *const *environment)
{
    // Shells try each folder of PATH in turn. Spare those attempts our preparations.
    if (may_follow() && !is_searched && faccessat(AT_FDCWD, name, F_OK, 0) && errno == ENOENT)
        return -1;
    return make_call(
        &(struct call){ make_execve, name, is_searched, argv, environment, .child = NULL });
}

int wrap_execve(const char *path, char *const *argv, char *const *environment)
{
    return exec_path(path, false, argv, environment);
}

static int make_execveat(const struct call *call, char *const *environment)
{
    return real_execveat()(call->fd, call->relative_path, call->argv, environment, call->flags);
}

int wrap_execveat(int fd, const char *path, char *const *argv, char *const *environment, int flags)
{
    const char *name = path;
    if (fd >= 0 && *path != '/') {
        char digits[16] = "", *first = digits + sizeof(digits) - 1;
        for (int rest = fd; rest || !*first; rest /= 10)
            *--first = (char)('0' + rest % 10);
        char *joined = alloca(sizeof("/proc/self/fd//") + sizeof(digits) + strlen(path));
        stpcpy(stpcpy(stpcpy(stpcpy(joined, "/proc/self/fd/"), first), *path ? "/" : ""), path);
        name = joined;
    }
    return make_call(&(struct call){ make_execveat, name, false, argv, environment, fd, flags, path,
                                     .child = NULL });
}

/** For execl() and its kin. With @p has_environment, that follows the last argument. */
static int exec_list(const char *name, bool is_searched, bool has_environment, const char *first,
                     va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char **argv = alloca(count * sizeof(*argv));
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec_path(name, is_searched, argv, has_environment ? va_arg(rest, char **) : environ);
}

static int spawn(pid_t *child, const char *name, bool is_searched,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const *argv, char *const *environment)
{
    pid_t unwanted;
    return make_call(&(struct call){ make_spawn, name, is_searched, argv, environment,
                                     .child = child ?: &unwanted, .actions = actions,
                                     .attributes = attributes });
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER int execve(const char *path, char *const argv[], char *const environment[])
{
    return wrap_execve(path, argv, environment);
}

WRAPPER int execv(const char *path, char *const argv[])
{
    return exec_path(path, false, argv, environ);
}

WRAPPER int execvpe(const char *name, char *const argv[], char *const environment[])
{
    return exec_path(name, true, argv, environment);
}

WRAPPER int execvp(const char *name, char *const argv[])
{
    return exec_path(name, true, argv, environ);
}

#define DEFINE_LIST_WRAPPER(function, is_searched, has_environment)                                \
    WRAPPER int function(const char *name, const char *first, ...)                                 \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(name, is_searched, has_environment, first, rest);                   \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LIST_WRAPPER(execl, false, false)
DEFINE_LIST_WRAPPER(execle, false, true)
DEFINE_LIST_WRAPPER(execlp, true, false)

WRAPPER int execveat(int fd, const char *path, char *const argv[], char *const environment[],
                     int flags)
{
    return wrap_execveat(fd, path, argv, environment, flags);
}

WRAPPER int fexecve(int fd, char *const argv[], char *const environment[])
{
    if (fd < 0) {
        errno = EINVAL;
        return -1;
    }
    return wrap_execveat(fd, "", argv, environment, AT_EMPTY_PATH);
}

WRAPPER int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const argv[],
                        char *const environment[])
{
    return spawn(child, path, false, actions, attributes, argv, environment);
}

WRAPPER int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const argv[],
                         char *const environment[])
{
    return spawn(child, name, true, actions, attributes, argv, environment);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
