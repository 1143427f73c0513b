// The GNU build id, which names an ELF file's code whatever its path. Async-signal-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BUILD_ID_MAX_SIZE = 32, BUILD_ID_HEX_SIZE = 2 * BUILD_ID_MAX_SIZE + 1 };

struct build_id {
    uint8_t size; // 0: the file has none
    uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/** Keeps the first BUILD_ID_MAX_SIZE bytes of a longer id. */
struct build_id build_id_from_bytes(const void *bytes, size_t size);

/** Looks for the id in the contents of one PT_NOTE segment, whose p_align is @p alignment. */
bool build_id_from_notes(const void *notes, size_t size, uint64_t alignment, struct build_id *out);

bool build_id_equal(const struct build_id *a, const struct build_id *b);

/** Writes the id in lower-case hex, and returns @p out. */
char *build_id_to_hex(const struct build_id *id, char out[BUILD_ID_HEX_SIZE]);
