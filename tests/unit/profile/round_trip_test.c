// What the writer saves is what the reader loads.
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixtures.h"
#include "profile/format.h"
#include "profile/reader.h"
#include "profile/writer.h"

#define assert_same(a, b, field) assert_int_equal((a)->field, (b)->field)

static void assert_same_symbols(const struct profile *a, const struct profile *b)
{
    assert_same(a, b, strings.count);
    for (size_t i = 0; i < a->strings.count; i++)
        assert_string_equal(a->strings.items[i], b->strings.items[i]);

    // Interning a row again gives its own index only if all its fields are equal.
    assert_same(a, b, modules.count);
    for (size_t i = 0; i < a->modules.count; i++)
        assert_int_equal(profile_intern_module((struct profile *)b, &a->modules.items[i]), i);
    assert_same(a, b, functions.count);
    for (size_t i = 0; i < a->functions.count; i++)
        assert_int_equal(profile_intern_function((struct profile *)b, &a->functions.items[i]), i);

    assert_same(a, b, locations.count);
    for (size_t i = 0; i < a->locations.count; i++) {
        const struct profile_location *x = &a->locations.items[i], *y = &b->locations.items[i];
        assert_true(x->module == y->module && x->address == y->address);
        assert_true(x->symbol_addr == y->symbol_addr && x->symbol_size == y->symbol_size);
        assert_same(x, y, call_count);
        if (x->call_count)
            assert_memory_equal(&a->calls.items[x->first_call], &b->calls.items[y->first_call],
                                x->call_count * sizeof(struct profile_call));
    }
}

static void assert_same_markers(const struct profile *a, const struct profile *b)
{
    assert_same(a, b, marker_types.count);
    assert_memory_equal(a->marker_types.items, b->marker_types.items,
                        a->marker_types.count * sizeof(*a->marker_types.items));
    assert_same(a, b, markers.count);
    for (size_t i = 0; i < a->markers.count; i++) {
        const struct profile_marker *x = &a->markers.items[i], *y = &b->markers.items[i];
        assert_true(x->time_ns == y->time_ns && x->duration_ns == y->duration_ns);
        assert_true(x->thread == y->thread && x->type == y->type && x->phase == y->phase);
        assert_true(x->stack == y->stack && x->stack_tid == y->stack_tid &&
                    x->stack_time_ns == y->stack_time_ns);
        assert_string_equal(profile_marker_text(a, x->text), profile_marker_text(b, y->text));

        const struct profile_marker_type *type = &a->marker_types.items[x->type];
        for (uint32_t j = 0; j < type->field_count; j++) {
            union profile_value u = a->marker_values.items[x->first_value + j];
            union profile_value v = b->marker_values.items[y->first_value + j];
            if (type->fields[j].format == MARKER_TEXT)
                assert_string_equal(profile_marker_text(a, u.text), profile_marker_text(b, v.text));
            else
                assert_int_equal(u.integer, v.integer);
        }
    }

    assert_same(a, b, counters.count);
    assert_memory_equal(a->counters.items, b->counters.items,
                        a->counters.count * sizeof(*a->counters.items));
    assert_same(a, b, readings.count);
    for (size_t i = 0; i < a->readings.count; i++) {
        const struct profile_reading *x = &a->readings.items[i], *y = &b->readings.items[i];
        assert_true(x->time_ns == y->time_ns && x->counter == y->counter && x->value == y->value);
    }
}

static void assert_same_profile(const struct profile *a, const struct profile *b)
{
    assert_memory_equal(&a->meta, &b->meta, sizeof(a->meta));
    assert_same_symbols(a, b);
    assert_same_markers(a, b);

    assert_same(a, b, stacks.count);
    for (size_t i = 0; i < a->stacks.count; i++)
        assert_int_equal(profile_intern_stack((struct profile *)b, a->stacks.items[i]), i);
    assert_same(a, b, threads.count);
    for (size_t i = 0; i < a->threads.count; i++) {
        const struct profile_thread *x = &a->threads.items[i], *y = &b->threads.items[i];
        assert_true(x->process == y->process && x->tid == y->tid && x->name == y->name);
        assert_true(x->start_ns == y->start_ns && x->end_ns == y->end_ns);
        // Up to the padding at its end.
        assert_memory_equal(&a->processes.items[x->process], &b->processes.items[x->process],
                            offsetof(struct profile_process, container) + sizeof(string_id));
    }
    assert_same(a, b, samples.count);
    for (size_t i = 0; i < a->samples.count; i++) {
        const struct profile_sample *x = &a->samples.items[i], *y = &b->samples.items[i];
        assert_true(x->time_ns == y->time_ns && x->thread == y->thread &&
                    x->is_waiting == y->is_waiting);
        assert_true(x->stack == y->stack && x->weight == y->weight && x->tag == y->tag);
    }
    assert_same(a, b, losses.count);
    for (size_t i = 0; i < a->losses.count; i++)
        assert_memory_equal(&a->losses.items[i], &b->losses.items[i], sizeof(struct profile_loss));
    assert_same(a, b, notes.count);
    for (size_t i = 0; i < a->notes.count; i++)
        assert_same(a, b, notes.items[i]);
}

static struct profile *load(int fd, bool is_cut_off)
{
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    struct profile_damage damage;
    struct profile *profile = NULL;
    assert_ok(profile_read(fd, &damage, &profile));
    assert_int_equal(damage.is_cut_off, is_cut_off);
    assert_false(damage.is_damaged || damage.has_trailing_data);
    assert_profile_valid(profile);
    return profile;
}

static struct profile *save_and_load(struct profile *profile)
{
    SCOPED_FD int fd = memfd_create("recording", 0);
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    assert_ok(profile_writer_create(fd, &writer));
    assert_ok(profile_writer_finish(writer, profile));
    return load(fd, false);
}

/** A flush takes the samples away, so a twin that grows from the same seed keeps them. */
static void check_round_trip(uint64_t seed, int flushes, size_t samples_per_flush)
{
    SCOPED_FD int fd = memfd_create("recording", 0);
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    assert_ok(profile_writer_create(fd, &writer));

    SCOPED(profile) struct profile *profile = profile_create();
    SCOPED(profile) struct profile *twin = profile_create();
    uint64_t twin_seed = seed;
    for (int i = 0; i < flushes; i++) {
        fixture_grow(profile, &seed, samples_per_flush);
        fixture_grow(twin, &twin_seed, samples_per_flush);
        assert_ok(profile_writer_flush(writer, profile));
        assert_true(!profile->samples.count && !profile->losses.count);
        assert_true(!profile->markers.count && !profile->readings.count &&
                    !profile->marker_values.count);

        SCOPED(profile) struct profile *so_far = load(fd, true);
        assert_same_profile(twin, so_far);
    }
    assert_ok(profile_writer_finish(writer, profile));
    SCOPED(profile) struct profile *whole = load(fd, false);
    assert_same_profile(twin, whole);
}

static void random_profiles_survive_after_every_flush(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++)
        check_round_trip(seed, seed % 6, seed);
}

static void a_flush_larger_than_a_chunk_survives(void **state)
{
    (void)state;
    check_round_trip(1, 1, 60000);
}

static void the_deepest_stack_survives_although_it_compresses_too_well(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_recursion(profile, "descend", WALK_MAX_DEPTH);

    SCOPED(profile) struct profile *loaded = save_and_load(profile);
    assert_int_equal(loaded->stacks.count, WALK_MAX_DEPTH);
    assert_int_equal(loaded->stacks.items[WALK_MAX_DEPTH - 1].parent, WALK_MAX_DEPTH - 2);
}

static void an_overlong_string_is_cut(void **state)
{
    (void)state;
    size_t size = 5 * FORMAT_MAX_STRING_SIZE;
    SCOPED_FREE char *text = memset(alloc_zeroed(size + 1, 1), 'x', size);
    SCOPED(profile) struct profile *profile = profile_create();
    profile->meta.command = profile_intern_string(profile, text);

    SCOPED(profile) struct profile *loaded = save_and_load(profile);
    assert_int_equal(strlen(profile_string(loaded, loaded->meta.command)), FORMAT_MAX_STRING_SIZE);
}

static void a_full_disk_is_reported_at_the_start(void **state)
{
    (void)state;
    SCOPED_FD int fd = open("/dev/full", O_WRONLY);
    struct profile_writer *writer = NULL;
    struct cairn_error *err = profile_writer_create(fd, &writer);
    assert_int_equal(error_errno(err), ENOSPC);
    assert_error(err, "cannot write the recording");
    assert_null(writer);
}

static void a_failed_write_keeps_what_came_before(void **state)
{
    (void)state;
    SCOPED_FD int fd = memfd_create("recording", 0);
    SCOPED(profile_writer) struct profile_writer *writer = NULL;
    assert_ok(profile_writer_create(fd, &writer));
    SCOPED(profile) struct profile *profile = profile_create();
    uint64_t seed = 1;
    fixture_grow(profile, &seed, 50);
    assert_ok(profile_writer_flush(writer, profile));

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ lseek(fd, 0, SEEK_CUR) + 100, usual.rlim_max });
    fixture_grow(profile, &seed, 50);
    struct cairn_error *err = profile_writer_flush(writer, profile);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_error(err, "File too large");
    assert_int_equal(profile->samples.count, 0);
    assert_error(profile_writer_finish(writer, profile), "File too large");
    SCOPED(profile) struct profile *loaded = load(fd, true);
    assert_int_equal(loaded->samples.count, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_profiles_survive_after_every_flush),
        cmocka_unit_test(a_flush_larger_than_a_chunk_survives),
        cmocka_unit_test(the_deepest_stack_survives_although_it_compresses_too_well),
        cmocka_unit_test(an_overlong_string_is_cut),
        cmocka_unit_test(a_full_disk_is_reported_at_the_start),
        cmocka_unit_test(a_failed_write_keeps_what_came_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
