// Recordings that are cut off, damaged, foreign or hostile.
#include "unit.h"

#include <sys/mman.h>

#include "buffer/record.h"
#include "fixtures.h"
#include "profile/chunk.h"
#include "profile/format.h"
#include "profile/frames.h"
#include "profile/reader.h"
#include "profile/writer.h"

enum { FLUSHES = 4, SAMPLES_PER_FLUSH = 8, SAMPLES = FLUSHES * SAMPLES_PER_FLUSH };

/** A small recording, and what it holds. */
struct original {
    struct bytes file;
    size_t flush_ends[FLUSHES];
    struct profile *profile;
};

static struct original original_of(uint64_t seed)
{
    struct original original = { .profile = profile_create() };
    SCOPED_FD int fd = memfd_create("recording", 0);
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    assert_ok(profile_writer_create(fd, &writer));
    SCOPED(profile) struct profile *drained = profile_create();
    uint64_t twin_seed = seed;
    for (size_t i = 0; i < FLUSHES; i++) {
        fixture_grow(drained, &seed, SAMPLES_PER_FLUSH);
        fixture_grow(original.profile, &twin_seed, SAMPLES_PER_FLUSH);
        assert_ok(profile_writer_flush(writer, drained));
        original.flush_ends[i] = lseek(fd, 0, SEEK_CUR);
    }
    assert_ok(profile_writer_finish(writer, drained));
    original.file = bytes_of_file(fd);
    return original;
}

static void original_deinit(struct original *original)
{
    vec_deinit(&original->file);
    profile_destroy(original->profile);
}

static bool is_lost(const char *name)
{
    return !strcmp(name, "(lost)");
}

static void assert_same_or_lost(const char *found, const char *expected)
{
    if (!is_lost(found))
        assert_string_equal(found, expected);
}

static void assert_location_not_wrong(const struct profile *loaded,
                                      const struct profile_location *found,
                                      const struct profile *whole,
                                      const struct profile_location *expected)
{
    if (found->call_count &&
        is_lost(shown_function(loaded, location_function(loaded, found, 0)).name))
        return;
    assert_int_equal(found->address, expected->address);
    if (found->module != PROFILE_NONE)
        assert_same_or_lost(profile_module_name(loaded, found->module),
                            profile_module_name(whole, expected->module));
    assert_true(!found->call_count || found->call_count == expected->call_count);
    for (uint32_t i = 0; i < found->call_count; i++)
        assert_string_equal(shown_function(loaded, location_function(loaded, found, i)).name,
                            shown_function(whole, location_function(whole, expected, i)).name);
}

/** A stack may lack its outer frames if it says so, and any frame may be a placeholder. */
static void assert_stack_not_wrong(const struct profile *loaded, uint32_t found,
                                   const struct profile *whole, uint32_t expected)
{
    bool is_damaged = loaded->stacks.items[found].end == WALK_DAMAGED;
    assert_true(is_damaged || loaded->stacks.items[found].end == whole->stacks.items[expected].end);
    for (; found != PROFILE_NONE; found = loaded->stacks.items[found].parent) {
        assert_int_not_equal(expected, PROFILE_NONE);
        assert_location_not_wrong(loaded, stack_location(loaded, found), whole,
                                  stack_location(whole, expected));
        expected = whole->stacks.items[expected].parent;
    }
    assert_true(is_damaged || expected == PROFILE_NONE);
}

static void assert_nothing_wrong(const struct profile *loaded, const struct profile *whole)
{
    assert_profile_valid(loaded);
    size_t next = 0;
    VEC_FOR_EACH (found, &loaded->samples) {
        while (next < whole->samples.count && whole->samples.items[next].time_ns != found->time_ns)
            next++;
        assert_true(next < whole->samples.count);
        const struct profile_sample *expected = &whole->samples.items[next++];
        assert_int_equal(found->weight, expected->weight);
        uint32_t tid = loaded->threads.items[found->thread].tid;
        assert_true(!tid || tid == whole->threads.items[expected->thread].tid);
        assert_stack_not_wrong(loaded, found->stack, whole, expected->stack);
    }
}

/** Reads from a copy of the exact size, so that the sanitizer sees any read past the end. */
static struct cairn_error *load(const void *bytes, size_t size, struct profile_damage *damage,
                                struct profile **out)
{
    SCOPED_FREE void *copy = memcpy(alloc_resize(NULL, size, 1), bytes, size);
    return profile_read_memory(copy, size, damage, out);
}

/** Loads @p file, which was made from @p original, and gives the number of samples. */
static size_t load_checked(const struct bytes *file, const struct original *original,
                           struct profile_damage *damage)
{
    SCOPED(profile) struct profile *loaded = NULL;
    assert_ok(load(file->items, file->count, damage, &loaded));
    assert_nothing_wrong(loaded, original->profile);
    return loaded->samples.count;
}

static void assert_refused(const void *bytes, size_t size, const char *why)
{
    struct profile_damage damage;
    struct profile *loaded = NULL;
    assert_error(load(bytes, size, &damage, &loaded), why);
    assert_null(loaded);
}

static void append(struct bytes *bytes, const void *more, size_t size)
{
    vec_resize(bytes, bytes->count + size);
    memcpy(bytes->items + bytes->count - size, more, size);
}

static void a_file_cut_at_any_length_keeps_its_whole_flushes(void **state)
{
    (void)state;
    SCOPED_DEINIT(original) struct original original = original_of(1);
    assert_refused(original.file.items, 0, "empty");
    size_t flushes = 0;
    for (struct bytes cut = { original.file.items, 1, 0 }; cut.count < original.file.count;
         cut.count++) {
        if (cut.count < sizeof(struct file_header)) {
            assert_refused(cut.items, cut.count, "cut off");
            continue;
        }
        flushes += flushes < FLUSHES && cut.count == original.flush_ends[flushes];
        struct profile_damage damage;
        assert_true(load_checked(&cut, &original, &damage) >= flushes * SAMPLES_PER_FLUSH);
        assert_true(damage.is_cut_off && !damage.is_damaged);
    }
}

static void damage_at_any_byte_costs_one_chunk(void **state)
{
    (void)state;
    SCOPED_DEINIT(original) struct original original = original_of(2);
    uint64_t seed = 2;
    for (size_t i = 0; i < original.file.count; i++) {
        if (i >= offsetof(struct file_header, version) && i < sizeof(struct file_header))
            continue;
        uint8_t flip = 1 + random_below(&seed, UINT8_MAX);
        original.file.items[i] ^= flip;
        struct profile_damage damage;
        assert_true(load_checked(&original.file, &original, &damage) >=
                    SAMPLES - SAMPLES_PER_FLUSH);
        assert_true(damage.is_damaged);
        original.file.items[i] ^= flip;
    }
}

static void missing_and_repeated_ranges_give_nothing_wrong(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 300; round++) {
        SCOPED_DEINIT(original) struct original original = original_of(round);
        uint64_t seed = round;
        size_t least = sizeof(struct file_header), span = original.flush_ends[FLUSHES - 1] - least;
        size_t leave = least + random_below(&seed, span),
               resume = least + random_below(&seed, span);

        SCOPED_VEC struct bytes file = { 0 };
        append(&file, original.file.items, leave);
        append(&file, original.file.items + resume, original.file.count - resume);
        struct profile_damage damage;
        size_t samples = load_checked(&file, &original, &damage);
        assert_false(damage.is_cut_off);
        assert_true(samples == SAMPLES || damage.is_damaged);
    }
}

static void another_recording_is_never_mixed_in(void **state)
{
    (void)state;
    SCOPED_DEINIT(original) struct original first = original_of(1);
    SCOPED_DEINIT(original) struct original second = original_of(2);
    struct profile_damage damage;

    append(&first.file, second.file.items, second.file.count);
    assert_int_equal(load_checked(&first.file, &first, &damage), SAMPLES);
    assert_true(damage.has_trailing_data && !damage.is_damaged);

    first.file.count = first.flush_ends[0];
    append(&first.file, second.file.items, second.file.count);
    assert_int_equal(load_checked(&first.file, &first, &damage), SAMPLES_PER_FLUSH);
    assert_true(damage.is_damaged && damage.is_cut_off);
}

static void foreign_and_newer_files_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "PERFILE2h", "perf.data" },
        { "\x1f\x8b\x08", "gzip" },
        { "{\"meta\": {}}", "JSON" },
        { "\177ELF\2\1\1", "ELF" },
        { "main;work 12\n", "not a Cairn recording" },
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);

    struct file_header newer = { FILE_MAGIC, FILE_VERSION + 1 };
    assert_refused(&newer, sizeof(newer), "newer Cairn");
}

/** A file with one chunk, whose checksums are right whatever else is not. */
static struct bytes file_with_chunk(struct chunk_header header, const void *payload, size_t size)
{
    struct bytes file = { 0 };
    struct file_header start = file_header_current();
    header.payload_size = size;
    chunk_seal(&header, payload);
    append(&file, &start, sizeof(start));
    append(&file, &header, sizeof(header));
    append(&file, payload, size);
    return file;
}

static struct bytes file_with_records(const struct encoder *records)
{
    assert_false(records->failed);
    size_t size = encoder_size(records);
    return file_with_chunk((struct chunk_header){ .records_size = size }, records->start, size);
}

static void add_record(struct encoder *records, uint32_t type, const uint64_t *fields, size_t count)
{
    size_t capacity = count * RECORD_MAX_NUMBER_SIZE;
    SCOPED_FREE void *memory = alloc_zeroed(capacity, 1);
    struct encoder payload = encoder_over(memory, capacity);
    for (size_t i = 0; i < count; i++)
        encode_uleb(&payload, fields[i]);
    encode_record_header(records, type, encoder_size(&payload));
    encode_raw(records, payload.start, encoder_size(&payload));
}

#define ADD_RECORD(records, type, ...)                                                             \
    add_record(records, type, (uint64_t[]){ __VA_ARGS__ },                                         \
               ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static struct profile *load_records(const struct encoder *records, struct profile_damage *damage)
{
    SCOPED_VEC struct bytes file = file_with_records(records);
    struct profile *loaded = NULL;
    assert_ok(load(file.items, file.count, damage, &loaded));
    assert_profile_valid(loaded);
    return loaded;
}

static void garbage_under_valid_checksums_gives_a_valid_profile(void **state)
{
    (void)state;
    uint64_t seed = 3;
    size_t samples = 0;
    for (int round = 0; round < 3000; round++) {
        uint8_t memory[8 * KIB];
        struct encoder records = encoder_over(memory, sizeof(memory));
        // Numbers seldom make a valid text, and so the later types soon end their chunk.
        uint32_t type_end = round % 4 < 2 ? RECORD_LIVE_PROCESS : RECORD_TYPE_COUNT + 1;
        for (int i = 0; i < 40; i++) {
            // Mostly small numbers, so that records are well formed and refer to each other.
            uint64_t fields[16];
            for (size_t j = 0; j < ARRAY_SIZE(fields); j++)
                fields[j] = random_below(&seed, 100) ? random_below(&seed, 4) : random_next(&seed);
            add_record(&records, RECORD_STRING + random_below(&seed, type_end - RECORD_STRING),
                       fields, ARRAY_SIZE(fields));
        }
        if (round % 2)
            memory[random_below(&seed, encoder_size(&records))] = RECORD_STRING + round % 200;

        struct profile_damage damage;
        SCOPED_VEC struct bytes file = file_with_records(&records);
        SCOPED(profile) struct profile *loaded = NULL;
        SCOPED(error) struct cairn_error *err = load(file.items, file.count, &damage, &loaded);
        if (err)
            continue;
        assert_profile_valid(loaded);
        samples += loaded->samples.count;
    }
    assert_true(samples > 1000);
}

static void unknown_records_fields_and_values_are_passed_over(void **state)
{
    (void)state;
    uint8_t memory[256];
    struct encoder records = encoder_over(memory, sizeof(memory));
    ADD_RECORD(&records, 1000, 1, 2, 3);
    ADD_RECORD(&records, RECORD_MODULE, 0, 99, 0, 0, 0, 0, 0, 77);
    ADD_RECORD(&records, RECORD_LOCATION, 0, 1, 16, 77);
    ADD_RECORD(&records, RECORD_PATH, 0, 0, 99, 1, 7, 77);
    ADD_RECORD(&records, RECORD_PROCESS, 0, 10, 0, 0, 0, 0, 77);
    ADD_RECORD(&records, RECORD_THREAD, 0, 0, 11, 0, 0, 0, 77);
    ADD_RECORD(&records, RECORD_SAMPLE, 5, 0, 0, 3, 0, 77);
    ADD_RECORD(&records, RECORD_END, 77);

    struct profile_damage damage;
    SCOPED(profile) struct profile *loaded = load_records(&records, &damage);
    assert_false(damage.is_damaged || damage.is_cut_off);
    assert_int_equal(loaded->samples.count, 1);
    assert_int_equal(loaded->samples.items[0].weight, 3);
    assert_int_equal(loaded->modules.items[0].kind, MODULE_MISSING);
    assert_int_equal(loaded->stacks.items[0].trust, TRUST_NONE);
    assert_int_equal(walk_end_status(loaded->stacks.items[0].end), STACK_BROKEN);
}

static void huge_ids_take_no_memory(void **state)
{
    (void)state;
    uint8_t memory[256];
    struct encoder records = encoder_over(memory, sizeof(memory));
    ADD_RECORD(&records, RECORD_SAMPLE, 5, UINT32_MAX - 1, UINT32_MAX - 1, 1);
    ADD_RECORD(&records, RECORD_SAMPLE, 5, 1ULL << 40, 0, 1);

    struct profile_damage damage;
    SCOPED(profile) struct profile *loaded = load_records(&records, &damage);
    assert_true(damage.is_damaged);
    assert_true(loaded->samples.count == 1 && loaded->threads.count == 1);
    assert_true(loaded->stacks.count == 1 && loaded->stacks.items[0].end == WALK_DAMAGED);
}

static void chunks_beyond_the_limits_are_refused(void **state)
{
    (void)state;
    static const uint8_t payload[100];
    static const struct {
        struct chunk_header header;
        const char *why;
    } cases[] = {
        { { .codec = CHUNK_ZSTD, .records_size = UINT32_MAX }, "limits" },
        { { .codec = CHUNK_ZSTD, .records_size = sizeof(payload) * CHUNK_MAX_RATIO + 1 },
          "limits" },
        { { .codec = CHUNK_CODEC_COUNT, .records_size = sizeof(payload) }, "newer Cairn" },
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_VEC struct bytes file = file_with_chunk(cases[i].header, payload, sizeof(payload));
        assert_refused(file.items, file.count, cases[i].why);
    }
}

static void an_absurdly_deep_stack_is_refused(void **state)
{
    (void)state;
    enum { FRAMES = FORMAT_MAX_DEPTH + 1 };
    SCOPED_FREE uint64_t *fields = alloc_zeroed(4 + FRAMES, sizeof(*fields));
    fields[2] = WALK_COMPLETE;
    fields[3] = FRAMES;
    SCOPED_FREE void *memory = alloc_zeroed(2, FRAMES);
    struct encoder records = encoder_over(memory, 2 * FRAMES);
    ADD_RECORD(&records, RECORD_LOCATION, 0, 0, 0);
    add_record(&records, RECORD_PATH, fields, 4 + FRAMES);

    SCOPED_VEC struct bytes file = file_with_records(&records);
    assert_refused(file.items, file.count, "a stack of more than");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_at_any_length_keeps_its_whole_flushes),
        cmocka_unit_test(damage_at_any_byte_costs_one_chunk),
        cmocka_unit_test(missing_and_repeated_ranges_give_nothing_wrong),
        cmocka_unit_test(another_recording_is_never_mixed_in),
        cmocka_unit_test(foreign_and_newer_files_are_named),
        cmocka_unit_test(garbage_under_valid_checksums_gives_a_valid_profile),
        cmocka_unit_test(unknown_records_fields_and_values_are_passed_over),
        cmocka_unit_test(huge_ids_take_no_memory),
        cmocka_unit_test(chunks_beyond_the_limits_are_refused),
        cmocka_unit_test(an_absurdly_deep_stack_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
