// The framing of a .cairn file: its header, and the header of each chunk. Freestanding and
// async-signal-safe, so that a program can save stored chunks from a signal handler.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FILE_MAGIC "\211CAIRN\r\n"
#define CHUNK_MAGIC "\211CNK"

enum {
    FILE_VERSION = 1,
    CHUNK_MAX_SIZE = 4 << 20, // of the records, and so of the payload
    CHUNK_MAX_RATIO = 64,     // of the records to the payload; bounds a reader's memory
};

enum chunk_codec { CHUNK_STORED = 0, CHUNK_ZSTD = 1, CHUNK_CODEC_COUNT };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they are");

struct file_header {
    char magic[sizeof(FILE_MAGIC) - 1];
    uint32_t version;
};
_Static_assert(sizeof(struct file_header) == 12, "stored in files");

struct chunk_header {
    char magic[sizeof(CHUNK_MAGIC) - 1];
    uint32_t recording; // any number, the same in all chunks of a file
    uint32_t sequence;  // counts from 0
    uint32_t codec;
    uint32_t records_size;
    uint32_t payload_size; // of the bytes that follow: the records as the codec left them
    uint32_t payload_crc;
    uint32_t header_crc; // of the fields above
};
_Static_assert(sizeof(struct chunk_header) == 32, "stored in files");

static inline struct file_header file_header_current(void)
{
    return (struct file_header){ FILE_MAGIC, FILE_VERSION };
}

/** Fills in the magic and the checksums of a header whose other fields are set. */
void chunk_seal(struct chunk_header *header, const void *payload);

/** Reads the header at the start of @p bytes. False if it is cut off or not intact. */
bool chunk_header_read(const void *bytes, size_t size, struct chunk_header *out);

/** Whether a chunk may have these sizes. */
bool chunk_sizes_allowed(size_t records_size, size_t payload_size);
