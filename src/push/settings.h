// Where and how to send: the options, completed from the environment and checked.
#pragma once

#include "export/export.h"
#include "push/protocol.h"
#include "push/push.h"

struct labels {
    VEC(struct export_label) pairs;
};

struct settings {
    const struct protocol *protocol;
    char *url;       // with the protocol's path. It may hold credentials.
    char *shown_url; // for messages: without a user, a password and a query
    const char *headers_path;
    struct labels headers, resource;
    const char *certificate, *client_certificate, *client_key;
    uint64_t timeout_ms, request_bytes;
    bool is_compressed;
};

/** Leaves @p settings for settings_deinit(), on failure too. No message holds a credential. */
MUST_USE struct cairn_error *settings_init(struct settings *settings,
                                           const struct push_options *options);
void settings_deinit(struct settings *settings);

/** Reads the file of headers, if there is one. It is read anew, as tokens are replaced. */
MUST_USE struct cairn_error *settings_read_headers(const struct settings *settings,
                                                   struct labels *out);

void labels_deinit(struct labels *labels);
