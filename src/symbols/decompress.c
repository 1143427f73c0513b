// Unpacking whole buffers, without trusting the sizes that they claim.
#include "symbols/decompress.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>
#ifdef CAIRN_HAVE_LIBDEFLATE
#include <libdeflate.h>
#else
#include <zlib.h>
#endif

#include "base/alloc.h"
#include "base/scope.h"

#define MAX_UNPACKED_SIZE (4096 * MIB)
#define MAX_XZ_DECODER_SIZE (128 * MIB)
#define HUGE_PAGE_SIZE (2 * MIB)
enum { MAX_RATIO = 1032 }; // the most that deflate can reach

/** The size is the input's claim, so running out of memory is its failure, not ours. */
static void *allocate_output(struct cursor packed, uint64_t size)
{
    if (!size || size > MAX_UNPACKED_SIZE || size / MAX_RATIO > cursor_left(&packed))
        return NULL;
    if (size < HUGE_PAGE_SIZE / 2)
        return malloc(size);

    // With small pages, the faults take half as long as the unpacking.
    size = ALIGN_UP(size, HUGE_PAGE_SIZE);
    void *output = aligned_alloc(HUGE_PAGE_SIZE, size);
    if (output)
        madvise(output, size, MADV_HUGEPAGE);
    return output;
}

#ifdef CAIRN_HAVE_LIBDEFLATE // about three times as fast as zlib
static bool inflate_exactly(struct cursor packed, void *output, size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return false;
    enum libdeflate_result result = libdeflate_zlib_decompress(
        decompressor, packed.at, cursor_left(&packed), output, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}
#else
static bool inflate_exactly(struct cursor packed, void *output, size_t size)
{
    uLongf written = size;
    return uncompress(output, &written, packed.at, cursor_left(&packed)) == Z_OK && written == size;
}
#endif

void *decompress_zlib(struct cursor packed, uint64_t size)
{
    SCOPED_FREE void *output = allocate_output(packed, size);
    return output && inflate_exactly(packed, output, size) ? TAKE(output) : NULL;
}

void *decompress_zstd(struct cursor packed, uint64_t size)
{
    SCOPED_FREE void *output = allocate_output(packed, size);
    if (!output || ZSTD_decompress(output, size, packed.at, cursor_left(&packed)) != size)
        return NULL;
    return TAKE(output);
}

void *decompress_xz(struct cursor packed, size_t max_size, size_t *size)
{
    __attribute__((cleanup(lzma_end))) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_DECODER_SIZE, 0);
    stream.next_in = packed.at;
    stream.avail_in = cursor_left(&packed);

    SCOPED_FREE uint8_t *output = NULL;
    while (status == LZMA_OK && stream.total_out < max_size) {
        size_t capacity = MIN(2 * stream.total_out + 64 * KIB, max_size);
        output = alloc_resize(output, capacity, 1);
        stream.next_out = output + stream.total_out;
        stream.avail_out = capacity - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    if (status != LZMA_STREAM_END)
        return NULL;
    *size = stream.total_out;
    return TAKE(output);
}
