// Compressing and appending chunks.
#include "profile/chunk_writer.h"

#include <assert.h>
#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"

enum { COMPRESSION_LEVEL = 3 };

static void write_bytes(struct chunk_writer *writer, const void *bytes, size_t size)
{
    if (!writer->failure && !io_write_all(writer->fd, bytes, size))
        writer->failure = errno;
}

void chunk_writer_init(struct chunk_writer *writer, int fd)
{
    *writer = (struct chunk_writer){
        .fd = fd,
        .recording = hash_combine(clock_read_ns(CLOCK_REALTIME), getpid()),
        .zstd = ZSTD_createCCtx(),
    };
    struct file_header header = file_header_current();
    write_bytes(writer, &header, sizeof(header));
}

void chunk_writer_deinit(struct chunk_writer *writer)
{
    ZSTD_freeCCtx(writer->zstd);
    vec_deinit(&writer->chunk);
}

/** Gives the size of the payload, or 0 if the records have to be stored as they are. */
static size_t compress(struct chunk_writer *writer, void *payload, const void *records, size_t size)
{
    if (!writer->zstd)
        return 0;
    size_t result =
        ZSTD_compressCCtx(writer->zstd, payload, size, records, size, COMPRESSION_LEVEL);
    return !ZSTD_isError(result) && chunk_sizes_allowed(size, result) ? result : 0;
}

void chunk_writer_append(struct chunk_writer *writer, const void *records, size_t size)
{
    assert(size <= CHUNK_MAX_SIZE);
    vec_reserve(&writer->chunk, sizeof(struct chunk_header) + size);
    uint8_t *payload = writer->chunk.items + sizeof(struct chunk_header);
    size_t compressed_size = compress(writer, payload, records, size);
    if (!compressed_size)
        memcpy(payload, records, size);

    struct chunk_header header = {
        .recording = writer->recording,
        .sequence = writer->sequence++,
        .codec = compressed_size ? CHUNK_ZSTD : CHUNK_STORED,
        .records_size = size,
        .payload_size = compressed_size ? compressed_size : size,
    };
    chunk_seal(&header, payload);
    memcpy(writer->chunk.items, &header, sizeof(header));
    write_bytes(writer, writer->chunk.items, sizeof(header) + header.payload_size);
}

struct cairn_error *chunk_writer_check(const struct chunk_writer *writer)
{
    if (!writer->failure)
        return NULL;
    errno = writer->failure;
    return error_from_errno("cannot write the recording");
}
