// Scope guards: a resource is released when its variable goes out of scope.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/** Lets `SCOPED(name) struct name *x` call name_destroy(x), unless x is NULL. */
#define DEFINE_SCOPED(name)                                                                        \
    static inline void name##_release(struct name **object)                                        \
    {                                                                                              \
        if (*object)                                                                               \
            name##_destroy(*object);                                                               \
    }

#define SCOPED(name) __attribute__((cleanup(name##_release)))
/** For an embedded object: calls name_deinit(&x). */
#define SCOPED_DEINIT(name) __attribute__((cleanup(name##_deinit)))
#define SCOPED_FD SCOPED(fd)
#define SCOPED_FILE SCOPED(stream)
#define SCOPED_FREE SCOPED(memory)

/** Moves a pointer out of its guard. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __auto_type taken_ = (pointer);                                                            \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/** Moves a descriptor out of its guard. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void fd_release(int *fd)
{
    if (*fd >= 0)
        close(fd_take(fd));
}

static inline void stream_release(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

static inline void memory_release(void *pointer)
{
    free(*(void **)pointer);
}
