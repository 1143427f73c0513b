// Receives the files that targets are about to run code from, before they can be deleted.
#pragma once

#include "base/error.h"
#include "engine/event.h"
#include "engine/signal/common/session.h"

/** Opens the socket, and publishes its address in @p session. */
struct cairn_error *files_listen(struct session *session, int *socket_fd);

/** Delivers an EVENT_FILE for each file that has arrived. */
void files_receive(int socket_fd, const struct event_sink *sink);
