// The encoding of stacks, and their serialized form.
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "buffer/trace.h"

enum { MAX_ITEMS = 60, CAPACITY = 64 * KIB, TEXT_SIZE = 300 };

struct sample {
    enum walk_end end;
    size_t count;
    struct trace_item items[MAX_ITEMS];
    size_t size;
    uint8_t bytes[CAPACITY];
};

static struct sample sample;

static uint64_t any_number(uint64_t *seed)
{
    uint64_t shift = random_below(seed, 64);
    return random_next(seed) >> shift;
}

static const char *any_text(uint64_t *seed)
{
    static char text[TEXT_SIZE];
    for (size_t i = 0; i + 1 < sizeof(text); i++)
        text[i] = (char)(1 + i % 255);
    return text + random_below(seed, sizeof(text));
}

static struct trace_item any_item(uint64_t *seed, uint32_t *module_count)
{
    struct trace_item item = { .type = TRACE_MODULE + random_below(seed, 3) };
    if (item.type == TRACE_MODULE) {
        const uint64_t id[] = { random_next(seed), random_next(seed), random_next(seed) };
        item.module =
            (struct trace_module){ any_text(seed),
                                   build_id_from_bytes((const uint8_t *)id, random_below(seed, 21)),
                                   any_number(seed), any_number(seed), any_number(seed) };
        ++*module_count;
    } else if (item.type == TRACE_NATIVE) {
        item.native =
            (struct trace_native){ random_below(seed, *module_count + 1), any_number(seed),
                                   random_below(seed, TRUST_COUNT), random_below(seed, 2) };
    } else {
        item.label = (struct trace_label){ random_below(seed, 4), any_number(seed), any_text(seed),
                                           any_text(seed), any_text(seed) };
    }
    return item;
}

static void make_sample(uint64_t *seed, size_t count)
{
    static uint8_t memory[CAPACITY];
    struct encoder body = encoder_over(memory, sizeof(memory));
    sample.end = WALK_COMPLETE + random_below(seed, WALK_END_COUNT - WALK_COMPLETE);
    sample.count = count;
    encode_byte(&body, sample.end);
    uint32_t module_count = 0;
    for (size_t i = 0; i < count; i++) {
        sample.items[i] = any_item(seed, &module_count);
        assert_true(trace_write_item(&body, &sample.items[i]));
    }
    sample.size = trace_wrap(cursor_over(memory, encoder_size(&body)), sample.bytes, CAPACITY);
}

static void assert_same(const struct trace_item *a, const struct trace_item *b)
{
    assert_int_equal(a->type, b->type);
    if (a->type == TRACE_MODULE) {
        assert_string_equal(a->module.path, b->module.path);
        assert_true(build_id_equal(&a->module.build_id, &b->module.build_id));
        assert_true(a->module.base_addr == b->module.base_addr &&
                    a->module.file_size == b->module.file_size &&
                    a->module.mtime_ns == b->module.mtime_ns);
    } else if (a->type == TRACE_NATIVE) {
        assert_true(a->native.module == b->native.module &&
                    a->native.address == b->native.address && a->native.trust == b->native.trust &&
                    a->native.is_return == b->native.is_return);
    } else {
        assert_true(a->label.flags == b->label.flags && a->label.line == b->label.line);
        assert_string_equal(a->label.name, b->label.name);
        assert_string_equal(a->label.category, b->label.category);
        assert_string_equal(a->label.file, b->label.file);
    }
}

static void any_stack_survives_the_round_trip_the_empty_one_too(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 1000; round++) {
        make_sample(&seed, round % MAX_ITEMS);
        struct cursor body;
        assert_int_equal(trace_unwrap(sample.bytes, sample.size, &body), TRACE_INTACT);
        struct trace_reader reader = trace_read_body(body);
        assert_int_equal(reader.end, sample.end);
        struct trace_item item;
        for (size_t i = 0; i < sample.count; i++) {
            assert_true(trace_read_item(&reader, &item));
            assert_same(&item, &sample.items[i]);
        }
        assert_false(trace_read_item(&reader, &item) || reader.records.failed);
    }
}

static void every_cut_and_every_changed_byte_is_refused(void **state)
{
    (void)state;
    for (uint64_t seed = 2, round = 0; round < 8; round++) {
        make_sample(&seed, round);
        struct cursor body;
        for (size_t i = 0; i < sample.size; i++) {
            assert_int_not_equal(trace_unwrap(sample.bytes, i, &body), TRACE_INTACT);
            uint8_t change = 1 + random_below(&seed, 255);
            sample.bytes[i] ^= change;
            assert_int_not_equal(trace_unwrap(sample.bytes, sample.size, &body), TRACE_INTACT);
            sample.bytes[i] ^= change;
        }
    }
}

static void nonsense_with_a_right_checksum_is_refused_or_safe_to_read(void **state)
{
    (void)state;
    size_t refused = 0, accepted = 0;
    for (uint64_t seed = 3, round = 0; round < 5000; round++) {
        make_sample(&seed, round % 12);
        struct cursor body;
        assert_int_equal(trace_unwrap(sample.bytes, sample.size, &body), TRACE_INTACT);
        size_t position = random_below(&seed, cursor_left(&body));
        ((uint8_t *)body.at)[position] = any_number(&seed);
        uint8_t *bytes = malloc(sample.size); // of the exact size, for AddressSanitizer
        trace_wrap(body, bytes, sample.size);
        if (trace_unwrap(bytes, sample.size, &body) == TRACE_INTACT) {
            accepted++;
            struct trace_reader reader = trace_read_body(body);
            for (struct trace_item item; trace_read_item(&reader, &item);)
                assert_true(item.type != TRACE_NATIVE || item.native.module <= reader.module_count);
            assert_false(reader.records.failed);
        } else {
            refused++;
        }
        free(bytes);
    }
    assert_true(refused > 100 && accepted > 100);
}

static void an_item_is_written_whole_or_not_at_all(void **state)
{
    (void)state;
    for (uint64_t seed = 4, round = 0; round < 2000; round++) {
        uint8_t memory[1000];
        struct encoder body = encoder_over(memory, 1 + random_below(&seed, sizeof(memory)));
        encode_byte(&body, WALK_BUFFER_FULL);
        uint32_t module_count = 0, count = 0;
        struct trace_item item = any_item(&seed, &module_count);
        for (; trace_write_item(&body, &item); count++)
            item = any_item(&seed, &module_count);

        struct trace_reader reader = trace_read_body(cursor_over(memory, encoder_size(&body)));
        while (trace_read_item(&reader, &item))
            count--;
        assert_false(count || reader.records.failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stack_survives_the_round_trip_the_empty_one_too),
        cmocka_unit_test(every_cut_and_every_changed_byte_is_refused),
        cmocka_unit_test(nonsense_with_a_right_checksum_is_refused_or_safe_to_read),
        cmocka_unit_test(an_item_is_written_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
