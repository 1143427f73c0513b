// The counters of a Firefox Profiler file, which it draws as graphs.
#pragma once

#include "export/firefox_tracks.h"

/** Writes the member "counters". The readings of @p profile are in time order. */
void firefox_write_counters(const struct profile *profile, const struct firefox_tracks *tracks,
                            struct json *json);
