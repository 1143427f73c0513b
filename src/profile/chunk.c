// Sealing and checking chunk headers.
#include "profile/chunk.h"

#include "base/crc32.h"

static uint32_t header_crc(const struct chunk_header *header)
{
    return crc32_of(header, offsetof(struct chunk_header, header_crc));
}

void chunk_seal(struct chunk_header *header, const void *payload)
{
    __builtin_memcpy(header->magic, CHUNK_MAGIC, sizeof(header->magic));
    header->payload_crc = crc32_of(payload, header->payload_size);
    header->header_crc = header_crc(header);
}

bool chunk_header_read(const void *bytes, size_t size, struct chunk_header *out)
{
    struct chunk_header header;
    if (size < sizeof(header))
        return false;
    __builtin_memcpy(&header, bytes, sizeof(header));
    if (__builtin_memcmp(header.magic, CHUNK_MAGIC, sizeof(header.magic)) ||
        header.header_crc != header_crc(&header))
        return false;
    *out = header;
    return true;
}

bool chunk_sizes_allowed(size_t records_size, size_t payload_size)
{
    return records_size <= CHUNK_MAX_SIZE && payload_size <= records_size &&
           records_size <= payload_size * CHUNK_MAX_RATIO;
}
