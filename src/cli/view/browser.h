// Opens an address in the user's browser.
#pragma once

#include <sys/types.h>

#include "base/error.h"

/** Starts $BROWSER, or else xdg-open, in a session of its own. Under sudo it runs as the user. */
MUST_USE struct cairn_error *browser_start(const char *url, pid_t *out);
