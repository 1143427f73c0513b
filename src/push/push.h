// Sends profiles to a server, through a spool on disk and from a thread of its own.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/** Zero means the default. The OTEL_* variables fill in the rest. */
struct push_options {
    const char *url;      // the base of the server's addresses
    const char *protocol; // "otlp" or "pyroscope"
    const char *headers_path;

    const char *spool_path;
    uint64_t spool_bytes;
    uint64_t request_bytes; // the most that the server takes, unpacked

    /** Gets one line for each change of state, from either thread. Never NULL. */
    PRINTF_LIKE(1) void (*log)(const char *format, ...);
};

struct push;

/** Whether the environment names a server, for options without a URL. */
bool push_has_endpoint_variable(void);

/**
 * Refuses wrong settings and an unusable spool, without asking the server. Then begins with what
 * an earlier run has left.
 */
MUST_USE struct cairn_error *push_create(const struct push_options *options, struct push **out);

/** Adds a profile whose locations are all resolved to the spool. Never waits for the network. */
void push_submit(struct push *push, const struct profile *profile);

/** Goes on sending for a moment, and logs what is left in the spool and what was dropped. */
void push_destroy(struct push *push);
DEFINE_SCOPED(push)
