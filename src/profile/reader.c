// Recognizes a .cairn file, finds its intact chunks and hands their records to the decoder.
#include "profile/reader.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "base/input_limit.h"
#include "base/io.h"
#include "buffer/trace.h"
#include "profile/chunk.h"
#include "profile/decoder.h"

/** Enough of a file to tell what it is. */
enum { SIGNATURE_SIZE = sizeof(struct file_header) + sizeof(struct chunk_header) };

struct reader {
    struct cursor rest;
    struct decoder decoder;
    struct profile_damage damage;
    size_t chunk_count; // of those that were used
    uint32_t recording;
    uint64_t next_sequence;
    size_t search_budget; // bytes of bad payloads in which to look for further chunks
    ZSTD_DCtx *zstd;
    VEC(uint8_t) records;
};

static void reader_deinit(struct reader *reader)
{
    decoder_deinit(&reader->decoder);
    ZSTD_freeDCtx(reader->zstd);
    vec_deinit(&reader->records);
}

/** Whether @p bytes begin with @p magic, or end before they could differ from it. */
static bool agrees_with(const void *bytes, size_t size, const char *magic)
{
    return !size || !memcmp(bytes, magic, MIN(size, strlen(magic)));
}

static struct cairn_error *refuse_foreign(const uint8_t *bytes, size_t size)
{
    static const struct {
        const char *magic, *kind;
    } kinds[] = {
        { TRACE_MAGIC, "a backtrace, which `cairn backtrace` shows" },
        { "PERFILE2", "a perf.data file: convert it with `cairn import`" },
        { "\x1f\x8b", "a gzip file, perhaps an exported profile" },
        { "{", "JSON, perhaps an exported profile" },
        { "\177ELF", "an ELF file" },
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (size >= strlen(kinds[i].magic) && agrees_with(bytes, size, kinds[i].magic))
            return error_create("it is not a Cairn recording but %s", kinds[i].kind);
    if (!memchr(bytes, 0, size))
        return error_create("it is not a Cairn recording; if it holds collapsed stacks, convert "
                            "it with `cairn import`");
    return error_create("it is not a Cairn recording");
}

/** Checks the start of a file, of which it needs SIGNATURE_SIZE bytes if there are so many. */
static struct cairn_error *check_signature(const uint8_t *bytes, size_t size)
{
    if (!size)
        return error_create("it is empty, so it is not a Cairn recording");

    struct file_header header;
    struct chunk_header first;
    bool has_chunk = size > sizeof(header) &&
                     chunk_header_read(bytes + sizeof(header), size - sizeof(header), &first);
    if (!agrees_with(bytes, size, FILE_MAGIC) && !has_chunk)
        return refuse_foreign(bytes, size);
    if (size < sizeof(header))
        return error_create("it is cut off inside its header");

    memcpy(&header, bytes, sizeof(header));
    if (header.version > FILE_VERSION)
        return error_create("it has format version %u, and this Cairn reads up to version %d: "
                            "open it with a newer Cairn",
                            header.version, FILE_VERSION);
    return NULL;
}

/** Gives up the chunk at the cursor, and moves on to where the next one may begin. */
static void skip_damage(struct reader *reader, size_t least_size)
{
    reader->damage.is_damaged = true;
    cursor_take(&reader->rest, least_size);
    size_t left = cursor_left(&reader->rest);
    const uint8_t *next = memmem(reader->rest.at, left, CHUNK_MAGIC, strlen(CHUNK_MAGIC));
    cursor_take(&reader->rest, next ? (size_t)(next - reader->rest.at) : left);
}

/** Whether the rest of the file is the beginning of a chunk, as an interrupted write leaves. */
static bool is_at_unfinished_chunk(const struct reader *reader)
{
    const uint8_t *at = reader->rest.at;
    size_t left = cursor_left(&reader->rest);
    struct chunk_header header;
    if (left < sizeof(header))
        return agrees_with(at, left, CHUNK_MAGIC);
    return chunk_header_read(at, left, &header) &&
           chunk_sizes_allowed(header.records_size, header.payload_size) &&
           header.payload_size > left - sizeof(header) &&
           !memmem(at + 1, left - 1, CHUNK_MAGIC, strlen(CHUNK_MAGIC));
}

/** Steps over the next intact chunk, and gives its payload. NULL at the end of the file. */
static const uint8_t *next_chunk(struct reader *reader, struct chunk_header *header)
{
    while (!is_at_unfinished_chunk(reader)) {
        size_t left = cursor_left(&reader->rest);
        if (!chunk_header_read(reader->rest.at, left, header) ||
            !chunk_sizes_allowed(header->records_size, header->payload_size) ||
            header->payload_size > left - sizeof(*header)) {
            skip_damage(reader, 1);
            continue;
        }

        size_t chunk_size = sizeof(*header) + header->payload_size;
        const uint8_t *payload = reader->rest.at + sizeof(*header);
        // Several times as fast as crc32_of(), which counts for the stored chunks of libcairn.
        if (crc32(0, payload, header->payload_size) == header->payload_crc) {
            cursor_take(&reader->rest, chunk_size);
            return payload;
        }

        // If bytes are missing, the next chunk begins inside this one. The budget keeps a file
        // that is full of overlapping chunks from taking quadratic time.
        bool may_search = chunk_size <= reader->search_budget;
        reader->search_budget -= may_search ? chunk_size : 0;
        skip_damage(reader, may_search ? sizeof(*header) : chunk_size);
    }
    return NULL;
}

/** Ids mean nothing in another recording, and a repeated chunk would count its samples twice. */
static bool accept_in_sequence(struct reader *reader, const struct chunk_header *header)
{
    if (reader->chunk_count &&
        (header->recording != reader->recording || header->sequence < reader->next_sequence))
        return false;
    reader->damage.is_damaged |= header->sequence != reader->next_sequence;
    reader->recording = header->recording;
    reader->next_sequence = header->sequence + 1ULL;
    reader->chunk_count++;
    return true;
}

static bool decode_chunk(struct reader *reader, const struct chunk_header *header,
                         const uint8_t *payload)
{
    if (header->codec == CHUNK_STORED)
        return decoder_add_chunk(&reader->decoder, cursor_over(payload, header->payload_size));

    vec_reserve(&reader->records, header->records_size);
    size_t size = ZSTD_decompressDCtx(reader->zstd, reader->records.items, header->records_size,
                                      payload, header->payload_size);
    return size == header->records_size &&
           decoder_add_chunk(&reader->decoder, cursor_over(reader->records.items, size));
}

static struct cairn_error *read_chunks(struct reader *reader)
{
    struct chunk_header header;
    const uint8_t *payload;
    while (!reader->decoder.saw_end && (payload = next_chunk(reader, &header))) {
        if (header.codec >= CHUNK_CODEC_COUNT)
            return error_create("it is compressed in a way that only a newer Cairn knows");
        if (!accept_in_sequence(reader, &header) || !decode_chunk(reader, &header, payload))
            reader->damage.is_damaged = true;
    }
    if (reader->damage.is_damaged && !reader->chunk_count)
        return error_create("it is damaged: no part of it is intact and within the limits");

    struct cairn_error *err = decoder_finish(&reader->decoder);
    reader->damage.is_damaged |= reader->decoder.missed_rows;
    reader->damage.is_cut_off = !reader->decoder.saw_end;
    reader->damage.has_trailing_data = reader->decoder.saw_end && cursor_left(&reader->rest);
    return err;
}

struct cairn_error *profile_read_memory(const void *bytes, size_t size,
                                        struct profile_damage *damage, struct profile **out)
{
    struct cairn_error *err = check_signature(bytes, size);
    if (err)
        return err;

    SCOPED(profile) struct profile *profile = profile_create();
    SCOPED_DEINIT(reader) struct reader reader = { .rest = cursor_over(bytes, size) };
    reader.search_budget = size;
    decoder_init(&reader.decoder, profile);
    reader.zstd = ZSTD_createDCtx();
    if (!reader.zstd)
        return error_create("out of memory");

    struct file_header expected = file_header_current();
    reader.damage.is_damaged = memcmp(bytes, &expected, sizeof(expected)) != 0;
    cursor_take(&reader.rest, sizeof(expected));
    err = read_chunks(&reader);
    if (err)
        return err;

    *damage = reader.damage;
    *out = TAKE(profile);
    return NULL;
}

struct cairn_error *profile_read(int fd, struct profile_damage *damage, struct profile **out)
{
    SCOPED_VEC VEC(uint8_t) bytes = { 0 };
    for (size_t wanted = SIGNATURE_SIZE;; wanted = MIB) {
        vec_reserve(&bytes, bytes.count + wanted);
        ssize_t count = io_read_all(fd, bytes.items + bytes.count, wanted);
        if (count < 0)
            return error_create("%s", strerror(errno));
        bytes.count += count;
        if ((size_t)count < wanted)
            return profile_read_memory(bytes.items, bytes.count, damage, out);

        // A foreign file may be huge or endless, so do not wait for its end to refuse it.
        struct cairn_error *err = check_signature(bytes.items, bytes.count);
        if (err || (err = input_limit_check(bytes.count, 0, 0,
                                            "record for less time, or at a lower rate")))
            return err;
    }
}
