// What differs between the kinds of server: the form of a request, and of its answer.
#pragma once

#include "export/export.h"

struct request {
    struct export_bytes body;
    char *query; // for the URL, or NULL
    const char *content_type;
    bool is_gzip_encoded;
    uint64_t unpacked_size;
};

void request_deinit(struct request *request);

struct protocol {
    const char *name;
    const char *path; // below the base URL
    uint64_t max_bytes, max_samples;
    bool mixes_services; // Else a request is for one service in one container.

    /** @p options give the labels, and whether the user wants compression. */
    struct cairn_error *(*encode)(const struct profile *profile, struct export_options options,
                                  struct request *out);

    /** What is wrong with the body of an answer that says "OK", or NULL. */
    const char *(*find_fault)(const uint8_t *body, size_t size);
};

extern const struct protocol otlp_protocol;

/** NULL if there is none. */
const struct protocol *protocol_named(const char *name);

/** Says so if there is none. */
MUST_USE struct cairn_error *protocol_check(const char *name);
