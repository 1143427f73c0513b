// The records that libcairn writes, whole and mangled.
#include "unit.h"

#include "fixtures.h"
#include "profile/decoder.h"
#include "profile/frames.h"
#include "profile/markers.h"

enum { START_NS = 1000000, TID = 7, CAPACITY = 16 * KIB };

static void put_text(struct encoder *out, const char *text)
{
    encode_text(out, text, SIZE_MAX);
}

/** From the root: a caller in a file, a script frame at @p line, and a leaf in no file. */
static void put_stack(struct encoder *out, enum walk_end end, uint32_t line)
{
    const struct trace_item items[] = {
        { TRACE_NATIVE, .native = { 0, 0x7f00, TRUST_CTX, false } },
        { TRACE_LABEL, .label = { FUNCTION_SCRIPT, line, "run", "Lua", "app.lua" } },
        { TRACE_MODULE, .module = { "/bin/app", { 2, { 0xab, 0xcd } }, 0x1000, 0, 0 } },
        { TRACE_NATIVE, .native = { 1, 0x1234, TRUST_FP, true } },
    };
    uint8_t memory[256];
    struct encoder body = encoder_over(memory, sizeof(memory));
    encode_byte(&body, end);
    for (size_t i = 0; i < ARRAY_SIZE(items); i++)
        assert_true(trace_write_item(&body, &items[i]));
    encode_bytes(out, memory, encoder_size(&body));
}

/** Begins a record with the time since the start and the id that all live records have. */
static uint8_t *begin(struct encoder *out, enum record_type type, uint64_t time_ns, uint32_t id)
{
    uint8_t *payload = encode_record_begin(out, type);
    encode_uleb(out, START_NS + time_ns);
    encode_uleb(out, id);
    return payload;
}

static void put_process(struct encoder *out)
{
    uint8_t *payload = begin(out, RECORD_LIVE_PROCESS, 0, TID);
    put_text(out, "app");
    encode_record_end(out, payload);
}

static void put_thread(struct encoder *out, uint64_t time_ns, const char *name, bool has_ended)
{
    uint8_t *payload = begin(out, RECORD_LIVE_THREAD, time_ns, TID);
    encode_uleb(out, has_ended);
    put_text(out, name);
    encode_record_end(out, payload);
}

/** A @p line of 0 gives no stack. */
static void put_sample(struct encoder *out, uint64_t time_ns, uint32_t line)
{
    uint8_t *payload = begin(out, RECORD_LIVE_SAMPLE, time_ns, TID);
    encode_uleb(out, 3);
    put_text(out, "tag");
    if (line)
        put_stack(out, WALK_DEPTH_LIMIT, line);
    else
        encode_bytes(out, NULL, 0);
    encode_record_end(out, payload);
}

static void put_marker(struct encoder *out, uint64_t time_ns, enum marker_phase phase)
{
    uint8_t *payload = begin(out, RECORD_LIVE_MARKER, time_ns, TID);
    encode_uleb(out, phase);
    encode_uleb(out, 5);
    const char *texts[] = { "load", "IO", "text", "schema" };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        put_text(out, texts[i]);
    encode_uleb(out, 1);
    encode_uleb(out, MARKER_TEXT);
    put_text(out, "key");
    put_text(out, "Label");
    put_text(out, "value");
    encode_uleb(out, TID + 1);
    encode_uleb(out, START_NS - 1);
    put_stack(out, WALK_COMPLETE, 1);
    encode_record_end(out, payload);
}

static void put_counter(struct encoder *out, uint64_t time_ns, int64_t value)
{
    uint8_t *payload = begin(out, RECORD_LIVE_COUNTER, time_ns, TID);
    put_text(out, "heap");
    put_text(out, "Memory");
    put_text(out, "bytes");
    encode_sleb(out, value);
    encode_record_end(out, payload);
}

static struct profile *decode(const struct encoder *records, bool *is_damaged)
{
    assert_false(records->failed);
    size_t size = encoder_size(records);
    // A copy of the exact size lets the sanitizer see any read past the end.
    SCOPED_FREE void *copy = memcpy(alloc_resize(NULL, size, 1), records->start, size);
    struct profile *profile = profile_create();
    SCOPED_DEINIT(decoder) struct decoder decoder;
    decoder_init(&decoder, profile);
    bool is_whole = decoder_add_chunk(&decoder, cursor_over(copy, size));
    assert_ok(decoder_finish(&decoder));
    *is_damaged = !is_whole || decoder.missed_rows;
    assert_profile_valid(profile);
    return profile;
}

static struct profile *decode_whole(const struct encoder *records)
{
    bool is_damaged;
    struct profile *profile = decode(records, &is_damaged);
    assert_false(is_damaged);
    return profile;
}

static void a_stack_is_interned_frame_by_frame(void **state)
{
    (void)state;
    uint8_t memory[CAPACITY];
    struct encoder records = encoder_over(memory, sizeof(memory));
    put_process(&records);
    put_sample(&records, 30, 13);
    put_sample(&records, 20, 12);
    put_sample(&records, 10, 12);
    SCOPED(profile) struct profile *profile = decode_whole(&records);

    const struct profile_sample *samples = profile->samples.items;
    assert_true(samples[0].time_ns == 10 && samples[0].weight == 3);
    assert_string_equal(profile_string(profile, samples[0].tag), "tag");
    assert_true(samples[0].stack == samples[1].stack && samples[1].stack != samples[2].stack);
    assert_int_equal(profile->functions.count, 1);

    const struct profile_stack *nodes = profile->stacks.items;
    uint32_t leaf = samples[0].stack, script = nodes[leaf].parent, root = nodes[script].parent;
    assert_true(nodes[root].parent == PROFILE_NONE && nodes[root].end == WALK_DEPTH_LIMIT);
    assert_true(nodes[root].trust == TRUST_FP && nodes[script].trust == TRUST_NONE);
    assert_int_equal(stack_location(profile, root)->address, 0x1233);
    assert_string_equal(profile_module_name(profile, stack_location(profile, root)->module), "app");
    assert_int_equal(stack_location(profile, leaf)->address, 0x7f00);
    assert_int_equal(profile->modules.items[stack_location(profile, leaf)->module].kind,
                     MODULE_ANONYMOUS);

    const struct profile_call *call =
        &profile->calls.items[stack_location(profile, script)->first_call];
    struct shown_function function = shown_function(profile, call->function);
    assert_true(call->line == 12 && function.flags == FUNCTION_SCRIPT);
    assert_string_equal(function.category, "Lua");
}

static void a_sample_without_frames_does_not_pose_as_whole(void **state)
{
    (void)state;
    uint8_t memory[CAPACITY];
    struct encoder records = encoder_over(memory, sizeof(memory));
    put_process(&records);
    put_sample(&records, 1, 0);
    SCOPED(profile) struct profile *profile = decode_whole(&records);
    assert_int_equal(profile->samples.count, 1);
    assert_int_equal(walk_end_status(profile->stacks.items[0].end), STACK_TRUNCATED);
}

/** Step i has time 10 i + 10. Each thread has 4 steps: its name, a start, an end, and its exit. */
static void put_step(struct encoder *records, size_t step)
{
    char name[] = { 'a' + step / 4, 0 };
    uint64_t time_ns = 10 * step + 10;
    if (step % 4 == 0 || step % 4 == 3)
        put_thread(records, time_ns, step % 4 ? name : "early", step % 4);
    else
        put_marker(records, time_ns, step % 4 == 1 ? MARKER_START : MARKER_END);
    put_sample(records, time_ns - 1, 1);
    put_counter(records, time_ns, -(int64_t)step);
}

enum { THREADS = 5, STEPS = 4 * THREADS };

static void put_shuffled_steps(struct encoder *records, uint64_t *seed)
{
    size_t order[STEPS] = { 0 };
    for (size_t i = 0; i < STEPS; i++) {
        size_t other = random_below(seed, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < STEPS; i++)
        put_step(records, order[i]);
}

static void assert_on_thread(const struct profile *profile, uint32_t thread, size_t number)
{
    char name[] = { 'a' + number, 0 };
    assert_string_equal(profile_string(profile, profile->threads.items[thread].name), name);
}

static void the_order_of_records_does_not_matter(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 100; round++) {
        uint8_t memory[CAPACITY];
        struct encoder records = encoder_over(memory, sizeof(memory));
        uint64_t seed = round;
        put_process(&records);
        put_shuffled_steps(&records, &seed);
        SCOPED(profile) struct profile *profile = decode_whole(&records);

        assert_true(profile->threads.count == THREADS && profile->markers.count == THREADS);
        assert_true(profile->samples.count == STEPS && profile->readings.count == STEPS);
        for (size_t i = 0; i < STEPS; i++) {
            assert_on_thread(profile, profile->samples.items[i].thread, i / 4);
            assert_int_equal(profile->readings.items[i].value, -(int64_t)i);
        }
        for (size_t i = 0; i < THREADS; i++) {
            const struct profile_marker *marker = &profile->markers.items[i];
            assert_on_thread(profile, marker->thread, i);
            assert_true(marker->phase == MARKER_INTERVAL && marker->duration_ns == 10);
            assert_true(marker->stack_tid == TID + 1 && marker->stack_time_ns == -1);
            assert_int_equal(marker_type(profile, marker)->field_count, 1);
            text_id value = profile->marker_values.items[marker->first_value].text;
            assert_string_equal(profile_marker_text(profile, value), "value");
        }
    }
}

static void without_its_process_a_file_starts_at_its_first_record(void **state)
{
    (void)state;
    uint8_t memory[CAPACITY];
    struct encoder records = encoder_over(memory, sizeof(memory));
    put_sample(&records, 500, 1);
    put_marker(&records, 200, MARKER_INSTANT);
    bool is_damaged;
    SCOPED(profile) struct profile *profile = decode(&records, &is_damaged);
    assert_true(is_damaged);
    assert_true(profile->markers.items[0].time_ns == 0 && profile->samples.items[0].time_ns == 300);
    assert_int_equal(profile->meta.duration_ns, 300);
}

static uint32_t first_thread(void *context, uint32_t tid)
{
    (void)context, (void)tid;
    return 0;
}

static void a_record_that_is_cut_adds_nothing(void **state)
{
    (void)state;
    uint8_t memory[CAPACITY];
    struct encoder records = encoder_over(memory, sizeof(memory));
    put_sample(&records, 1, 1);
    put_marker(&records, 2, MARKER_INTERVAL);
    put_counter(&records, 3, 4);

    SCOPED(profile) struct profile *profile = profile_create();
    fixture_add_thread(profile, TID, "app", TID, "app");
    struct live_context live = { profile, START_NS, .thread_row = first_thread };
    struct cursor all = cursor_over(memory, encoder_size(&records)), payload;
    for (uint64_t type; decode_record(&all, &type, &payload);) {
        for (size_t size = 0; size < cursor_left(&payload); size++)
            assert_false(live_add_record(&live, type, cursor_over(payload.at, size)));
        assert_false(live_add_record(&live, RECORD_LIVE_THREAD, payload));
        assert_true(live_add_record(&live, type, payload));
    }
    assert_true(profile->samples.count == 1 && profile->markers.count == 1 &&
                profile->readings.count == 1);
    assert_profile_valid(profile);
}

static void mangled_records_give_a_valid_profile(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t damaged = 0, markers = 0;
    for (int round = 0; round < 3000; round++) {
        uint8_t memory[CAPACITY];
        struct encoder records = encoder_over(memory, sizeof(memory));
        put_process(&records);
        put_shuffled_steps(&records, &seed);
        for (size_t left = 1 + random_below(&seed, 4); left; left--) {
            size_t at = random_below(&seed, encoder_size(&records));
            memory[at] = random_next(&seed);
        }
        bool is_damaged;
        SCOPED(profile) struct profile *profile = decode(&records, &is_damaged);
        damaged += is_damaged;
        markers += profile->markers.count;
    }
    assert_true(damaged > 500 && markers > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_is_interned_frame_by_frame),
        cmocka_unit_test(a_sample_without_frames_does_not_pose_as_whole),
        cmocka_unit_test(the_order_of_records_does_not_matter),
        cmocka_unit_test(without_its_process_a_file_starts_at_its_first_record),
        cmocka_unit_test(a_record_that_is_cut_adds_nothing),
        cmocka_unit_test(mangled_records_give_a_valid_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
