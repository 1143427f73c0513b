// The limit on input that has to be held in memory, because it is packed or comes through a pipe.
#pragma once

#include <stdint.h>

#include "base/error.h"

/**
 * Fails if a stream that has given @p held bytes so far is too large. They came from @p packed_used
 * bytes of a file of @p packed_size; both are 0 if that is not known. The message calls it "it".
 */
MUST_USE struct cairn_error *input_limit_check(uint64_t held, uint64_t packed_used,
                                               uint64_t packed_size, const char *remedy);
