// Splits a profile into requests that a server can take.
#pragma once

#include "push/settings.h"

/** Sums the samples that differ only in time, and gives them an order that never varies. */
void parts_arrange(struct profile *profile);

/**
 * Encodes as many samples from @p first on as one request of @p max_bytes holds, and at least one.
 * Sets @p count to their number.
 */
MUST_USE struct cairn_error *parts_encode(const struct profile *profile,
                                          const struct settings *settings, uint64_t max_bytes,
                                          size_t first, size_t *count, struct request *out);
