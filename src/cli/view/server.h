// The HTTP server of `cairn view`. It listens on loopback, and answers only under a random token.
#pragma once

#include "cli/view/lookup.h"

struct server;

/**
 * Starts to serve @p lookup, which it borrows, from a thread of its own.
 *
 * @param port 0 for the usual one or, if that is taken, any that is free.
 */
MUST_USE struct cairn_error *server_create(struct lookup *lookup, uint16_t port,
                                           struct server **out);
void server_destroy(struct server *server);
DEFINE_SCOPED(server)

/** A private server refuses the machine's other users, except root, even if they have the token. */
void server_set_private(struct server *server, bool is_private);

uint16_t server_port(const struct server *server);

/** The address below which everything is served, without a final slash. */
const char *server_base_url(const struct server *server);

/** The address that opens the profile in the Firefox Profiler. The caller frees it. */
char *server_viewer_url(const struct server *server);
