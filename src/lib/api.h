// What the files of libcairn's API share: its errors, its counts, and its care for errno.
// Async-signal-safe.
#pragma once

#include <errno.h>
#include <stdatomic.h>

#include "base/macros.h"
#include "cairn.h"

static inline void api_restore_errno(const int *saved)
{
    errno = *saved;
}

#define KEEP_ERRNO_IN_SCOPE()                                                                      \
    __attribute__((cleanup(api_restore_errno), unused)) const int errno_outside_scope = errno

/** An error that says @p what, then @p subject unless it is NULL, then why unless that is 0. */
MUST_USE struct cairn_error *api_error(const char *what, const char *subject, int error_number);

/**
 * Copies a caller's struct, which begins with its size, into ours: an older one is padded with
 * zeros. False if it is newer and uses what we do not know, or if it cannot be one.
 */
bool api_copy_options(void *out, size_t size, const void *options);

/** See struct cairn_stats. */
struct api_counts {
    _Atomic uint64_t truncated_stacks, unbalanced_pops, labels_not_shown, strings_cut,
        fields_dropped;
};

extern struct api_counts api_counts;

/** Sets the library up, if its constructor has not run yet. */
void api_prepare(void);
