// Takes the calls that libcairn.so makes during a sample straight to the C library.
//
// Sanitizers stand before these functions. A sample interrupts a sanitizer anywhere, and
// ThreadSanitizer would see our copies but not the atomics that order them: it would report races,
// and fail the program. Its definitions have no version, so dlvsym() passes over them.
#include <dlfcn.h>
#include <string.h>
#include <time.h>

/** The build finds each use, and gives the linker --wrap=NAME. Versions are those of x86-64. */
#define DIRECT(name, version, type, parameters, ...)                                               \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    static __typeof__(name) *direct_##name = __real_##name;                                        \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return direct_##name(__VA_ARGS__);                                                         \
    }                                                                                              \
    __attribute__((constructor(101))) static void find_direct_##name(void)                         \
    {                                                                                              \
        direct_##name = dlvsym(RTLD_DEFAULT, #name, "GLIBC_" version) ?: (void *)__real_##name;    \
    }

DIRECT(clock_gettime, "2.17", int, (clockid_t clock, struct timespec *out), clock, out)
DIRECT(memcmp, "2.2.5", int, (const void *a, const void *b, size_t size), a, b, size)
DIRECT(memcpy, "2.14", void *, (void *to, const void *from, size_t size), to, from, size)
DIRECT(memmove, "2.2.5", void *, (void *to, const void *from, size_t size), to, from, size)
DIRECT(memset, "2.2.5", void *, (void *to, int byte, size_t size), to, byte, size)
DIRECT(strchr, "2.2.5", char *, (const char *text, int byte), text, byte)
DIRECT(strcmp, "2.2.5", int, (const char *a, const char *b), a, b)
DIRECT(strlen, "2.2.5", size_t, (const char *text), text)
DIRECT(strncmp, "2.2.5", int, (const char *a, const char *b, size_t size), a, b, size)
DIRECT(strnlen, "2.2.5", size_t, (const char *text, size_t size), text, size)
