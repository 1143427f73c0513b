// The few routines that C cannot express, and the kernel's own signal interface. The C library's
// functions refuse to touch the signal that we use. Async-signal-safe.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/**
 * glibc reserves signal 32 for cancelling threads, and keeps programs from catching it, blocking it
 * or waiting for it. Sharing it leaves every signal and mask of the program as it is.
 */
enum { SAMPLE_SIGNAL = 32 };

/** glibc's other signal, which every thread has to answer when one calls setuid(). */
enum { SETXID_SIGNAL = 33 };

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/** Makes a system call. Returns the negated error number on failure, and leaves errno alone. */
long machine_syscall(long number, long a, long b, long c, long d, long e, long f);

#define MACHINE_SYSCALL_(number, a, b, c, d, e, f, ...)                                            \
    machine_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define MACHINE_SYSCALL(...) MACHINE_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/** Maps zeros, which take memory only once they are touched. NULL on failure. */
static inline void *machine_map(size_t size)
{
    long result = MACHINE_SYSCALL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    return result < 0 ? NULL : (void *)result;
}

/** Calls @p function on another stack, whose top is 16-byte aligned. */
void machine_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

/** Where a signal handler returns to. */
void machine_signal_return(void);

struct kernel_action {
    void (*handler)(int number, siginfo_t *info, void *context);
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

enum { KERNEL_SA_RESTORER = 0x04000000 };

static inline bool machine_set_action(int number, const struct kernel_action *action,
                                      struct kernel_action *old)
{
    return !MACHINE_SYSCALL(SYS_rt_sigaction, number, action, old, sizeof(uint64_t));
}

/** Changes the thread's signal mask, and returns the old one. */
static inline uint64_t machine_set_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    MACHINE_SYSCALL(SYS_rt_sigprocmask, how, &mask, &old, sizeof(mask));
    return old;
}

static inline void machine_mask_release(const uint64_t *old)
{
    machine_set_mask(SIG_SETMASK, *old);
}

/** Blocks all signals until the end of the scope. */
#define BLOCK_SIGNALS_IN_SCOPE()                                                                   \
    __attribute__((cleanup(machine_mask_release), unused)) uint64_t mask_outside_scope =           \
        machine_set_mask(SIG_BLOCK, UINT64_MAX)
