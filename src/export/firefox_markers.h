// The markers of one thread in a Firefox Profiler file.
#pragma once

#include "export/firefox_schemas.h"
#include "export/firefox_tracks.h"

/** Writes the members of a thread that are about markers. */
void firefox_write_markers(const struct firefox_schemas *schemas, struct json *json,
                           const struct firefox_track *track, bool adds_losses);
