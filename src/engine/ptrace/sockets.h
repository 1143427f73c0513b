// Asks about a socket of a target, whose options /proc does not show.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/**
 * Whether the kernel restarts a wait for input on this descriptor of a thread, unnoticed: it is a
 * socket without a time limit, which waits for no more than a byte. False if that cannot be told.
 */
bool socket_restarts_waits(pid_t pid, pid_t tid, int fd);
