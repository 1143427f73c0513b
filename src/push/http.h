// HTTP requests. The only user of libcurl.
#pragma once

#include <stdatomic.h>

#include "push/settings.h"

/** The caller frees the texts. */
struct http_url {
    char *whole, *shown;
    bool has_credentials;
};

/** Checks @p text, and has its path end in @p path unless that is NULL. Errors do not quote it. */
MUST_USE struct cairn_error *http_parse_url(const char *text, const char *path,
                                            struct http_url *out);

/** Keeps its connection between requests. */
struct http {
    const struct settings *settings;
    void *handle;
    _Atomic uint64_t deadline_ns; // Another thread may set it, to cut requests short. 0: none.
};

enum { HTTP_MAX_BODY_SIZE = 16 * KIB };

struct http_answer {
    long status;
    uint64_t retry_after_s;
    uint8_t body[HTTP_MAX_BODY_SIZE]; // its start
    size_t body_size;
};

/** Fails if no whole answer arrives. The message is the same whenever the cause is. */
MUST_USE struct cairn_error *http_post(struct http *http, const struct request *request,
                                       struct http_answer *out);

void http_deinit(struct http *http);
