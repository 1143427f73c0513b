// Recordings and serialized backtraces, which share the encoding of stacks. After a byte for
// fuzz_use_profile() comes either kind of file, whose checksums are mended here, or else the bare
// records of some chunks, a part for each.
#include <sys/mman.h>
#include <zstd.h>

#include "fuzz.h"
#include "profile/chunk.h"
#include "profile/fixtures.h"
#include "profile/live.h"
#include "profile/reader.h"
#include "profile/writer.h"
#include "profiles.h"
#include "symbols/workshop.h"

static bool starts_with(struct cursor bytes, const char *magic)
{
    return cursor_left(&bytes) > strlen(magic) && !memcmp(bytes.at, magic, strlen(magic));
}

/** An odd recording number keeps a chunk as it is, so that damage is fuzzed too. */
static void mend_checksums(struct bytes *file)
{
    struct chunk_header header;
    for (size_t at = sizeof(struct file_header); at + sizeof(header) <= file->count;
         at += sizeof(header) + header.payload_size) {
        memcpy(&header, file->items + at, sizeof(header));
        if (header.payload_size > file->count - at - sizeof(header))
            return;
        if (header.recording % 2 == 0)
            chunk_seal(&header, file->items + at + sizeof(header));
        memcpy(file->items + at, &header, sizeof(header));
    }
}

static struct bytes file_of_records(struct cursor input)
{
    struct bytes file = { 0 };
    struct file_header file_header = file_header_current();
    vec_append(&file, &file_header, sizeof(file_header));
    for (uint32_t sequence = 0; cursor_left(&input); sequence++) {
        struct cursor records = fuzz_part(&input);
        uint32_t size = cursor_left(&records);
        struct chunk_header header = { .sequence = sequence, .records_size = size, size };
        vec_append(&file, &header, sizeof(header));
        vec_append(&file, records.at, size);
    }
    return file;
}

static bool read_backtrace(struct cursor file)
{
    struct cursor body;
    trace_unwrap(file.at, cursor_left(&file), &body);
    cursor_take(&file, strlen(TRACE_MAGIC) + 1);
    body = cursor_slice(&file, cursor_left(&file) - sizeof(uint32_t));
    size_t size = trace_wrap(body, NULL, 0);
    SCOPED_FREE uint8_t *mended = alloc_zeroed(size, 1);
    trace_wrap(body, mended, size);

    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t stack;
    return trace_unwrap(mended, size, &body) == TRACE_INTACT &&
           live_intern_stack(&(struct live_context){ .profile = profile }, body, &stack);
}

bool fuzz_one(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    if (starts_with(input, TRACE_MAGIC))
        return read_backtrace(input);

    SCOPED_VEC struct bytes file = { 0 };
    if (starts_with(input, FILE_MAGIC))
        vec_append(&file, input.at, cursor_left(&input));
    else
        file = file_of_records(input);
    mend_checksums(&file);
    file.items = alloc_resize(file.items, file.count, 1);

    struct profile_damage damage;
    SCOPED(profile) struct profile *profile = NULL;
    error_destroy(profile_read_memory(file.items, file.count, &damage, &profile));
    if (profile)
        fuzz_use_profile(profile, choice);
    return profile && profile->samples.count && !damage.is_damaged;
}

static void add_whole(struct cursor file)
{
    SCOPED_VEC struct bytes seed = { 0 };
    vec_push(&seed, 0);
    vec_append(&seed, file.at, cursor_left(&file));
    FUZZ_SEED(cursor_over(seed.items, seed.count));
}

static void add_records(struct cursor file, uint8_t choice)
{
    struct bytes records[16] = { 0 };
    struct cursor parts[ARRAY_SIZE(records)];
    size_t count = 0;
    vec_push(&records[0], choice);
    cursor_take(&file, sizeof(struct file_header));
    for (struct chunk_header header; chunk_header_read(file.at, cursor_left(&file), &header);) {
        assert_true(count < ARRAY_SIZE(records));
        struct bytes *part = &records[count];
        cursor_take(&file, sizeof(header));
        const uint8_t *payload = cursor_take(&file, header.payload_size);
        vec_resize(part, part->count + header.records_size);
        uint8_t *start = part->items + part->count - header.records_size;
        if (header.codec == CHUNK_ZSTD)
            ZSTD_decompress(start, header.records_size, payload, header.payload_size);
        else
            memcpy(start, payload, header.payload_size);
        parts[count++] = cursor_over(part->items, part->count);
    }
    fuzz_add_seed(parts, count);
    for (size_t i = 0; i < count; i++)
        vec_deinit(&records[i]);
}

static struct bytes random_recording(uint64_t seed)
{
    SCOPED(profile) struct profile *profile = profile_create();
    SCOPED_FD int fd = memfd_create("recording", 0);
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    assert_null(profile_writer_create(fd, &writer));
    fixture_grow(profile, &seed, 6);
    assert_null(profile_writer_flush(writer, profile));
    fixture_resolve_all(profile, &seed);
    assert_null(profile_writer_finish(writer, profile));
    return bytes_of_file(fd);
}

void fuzz_make_seeds(void)
{
    struct cursor saved = fuzz_read_file(TESTS_FOLDER "/compatibility/0.1/saved.cairn");
    add_whole(saved);
    add_whole(fuzz_read_file(TESTS_FOLDER "/compatibility/0.1/backtrace.bin"));
    for (uint8_t format = 0; format < 8; format++) {
        SCOPED_VEC struct bytes made = random_recording(format + 1);
        struct cursor file = cursor_over(made.items, made.count);
        if (!format)
            add_whole(file);
        add_records(file, format);
        add_records(saved, format | 0x90);
    }
}
