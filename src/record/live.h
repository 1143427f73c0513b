// Takes in what a program sends through libcairn's API: markers, counters and names of threads.
#pragma once

#include "record/tasks.h"

/** Handles an EVENT_LIVE. Ignores a malformed one. */
void live_event_handle(struct tasks *tasks, struct module_set *modules, const struct event *event);
