// Wrappers of the C library's functions. They come first in the search order, and pass each call on
// unchanged while this process is not being profiled.
#pragma once

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#define WRAPPER __attribute__((visibility("default")))

/**
 * Defines real_NAME(), which gives the function that the wrapper of NAME stands before. It is
 * looked up at load time, because a wrapper may run where dlsym() may not; or earlier, if another
 * library's constructor needs it.
 */
#define DEFINE_REAL(name)                                                                          \
    static __typeof__(name) *real_##name(void)                                                     \
    {                                                                                              \
        static _Atomic(__typeof__(name) *) real;                                                   \
        if (!real)                                                                                 \
            real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        return real;                                                                               \
    }                                                                                              \
    __attribute__((constructor(101))) static void find_real_##name(void)                           \
    {                                                                                              \
        real_##name();                                                                             \
    }

// What the wrappers do, for the wrapper of syscall(). By their public names it might reach another
// library's, which might call syscall() in turn.
int wrap_execve(const char *path, char *const *argv, char *const *environment);
int wrap_execveat(int fd, const char *path, char *const *argv, char *const *environment, int flags);
int wrap_sigaltstack(const stack_t *stack, stack_t *old);

/** Whether an argument can be read. The kernel answers a bad one with an error, not a fault. */
bool wrap_is_readable(const void *start, size_t size);

/** Call in a process that clone() or its like has just made with these flags. */
void wrap_after_clone(unsigned long flags);

/** Call before seccomp() with these arguments. */
void wrap_before_seccomp(unsigned operation, unsigned flags, const void *details);

/** Whether this is a child of vfork() whose own filter may kill for our calls. */
bool wrap_is_filtered_child(void);
