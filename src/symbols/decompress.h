// The compression formats that occur in ELF files. Each function returns memory to be freed, or
// NULL if the input is damaged or too large.
#pragma once

#include "base/cursor.h"

/** Unpacks a zlib stream to exactly @p size bytes. */
void *decompress_zlib(struct cursor packed, uint64_t size);

/** Unpacks zstd frames to exactly @p size bytes. */
void *decompress_zstd(struct cursor packed, uint64_t size);

/** Unpacks an xz stream to at most @p max_size bytes. */
void *decompress_xz(struct cursor packed, size_t max_size, size_t *size);
