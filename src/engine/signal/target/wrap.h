// Wrappers of the C library's functions. They come first in the search order, and pass each call on
// unchanged while this process is not being profiled.
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>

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
