// Preloaded into Node, this makes `--cpu-prof` sample the same instructions as the `signal` engine.
// V8's timer still asks for samples, but its handler runs on Cairn's signal instead.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CAIRN_SIGNAL = 32 };

typedef void handler(int number, siginfo_t *info, void *context);

struct kernel_action {
    handler *handle;
    uint64_t flags, restorer, mask;
};

static handler *v8_handler, *cairn_handler;

static void sample_twice(int number, siginfo_t *info, void *context)
{
    v8_handler(SIGPROF, info, context);
    cairn_handler(number, info, context);
}

/** The C library refuses this signal, and libcairn stands before its syscall(). */
static void exchange_action(const struct kernel_action *action, struct kernel_action *old)
{
    __typeof__(&syscall) call = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    if (call(SYS_rt_sigaction, CAIRN_SIGNAL, action, old, sizeof(old->mask)))
        abort();
}

int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    __typeof__(&sigaction) next = dlsym(RTLD_NEXT, "sigaction");
    if (sig != SIGPROF || !act || !(act->sa_flags & SA_SIGINFO) || v8_handler)
        return next(sig, act, oact);

    struct kernel_action cairn;
    exchange_action(NULL, &cairn);
    v8_handler = act->sa_sigaction;
    cairn_handler = cairn.handle;
    cairn.handle = sample_twice;
    exchange_action(&cairn, NULL);
    return next(sig, &(struct sigaction){ .sa_handler = SIG_IGN }, oact);
}
