// The CRC-32 of gzip and PNG, for code that cannot link zlib. Freestanding and async-signal-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>

uint32_t crc32_of(const void *data, size_t size);
