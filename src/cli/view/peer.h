// Which user is at the other end of a connection on loopback.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/**
 * Whether the socket at @p client belongs to this user, to sudo's, or to root. Also true if the
 * kernel tells nothing about sockets.
 */
bool peer_is_own(const struct sockaddr_in *client, const struct sockaddr_in *server);
