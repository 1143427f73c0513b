// The hash index, the vector and the byte cursor.
#include "unit.h"

#include "base/index.h"
#include "base/vec.h"
#include "buffer/record.h"

static bool index_holds(const struct index *index, uint64_t hash, uint32_t wanted)
{
    struct index_probe probe = index_probe(index, hash);
    for (uint32_t row; (row = index_next(&probe)) != INDEX_NONE;)
        if (row == wanted)
            return true;
    return false;
}

static void index_agrees_with_an_array_under_collisions(void **state)
{
    (void)state;
    enum { ROWS = 300, HASHES = 37 };
    SCOPED_DEINIT(index) struct index index = { 0 };
    bool present[ROWS] = { false };
    uint64_t seed = 1;
    for (int step = 0; step < 3 * ROWS; step++) {
        uint32_t row = random_below(&seed, ROWS);
        if (!present[row])
            index_add(&index, -(uint64_t)(row % HASHES), row);
        present[row] = true;
        for (uint32_t i = 0; i < ROWS; i++)
            assert_int_equal(index_holds(&index, -(uint64_t)(i % HASHES), i), present[i]);
    }
}

static void vector_keeps_items_and_zeroes_new_ones(void **state)
{
    (void)state;
    SCOPED_VEC VEC(int) numbers = { 0 };
    for (int i = 1; i <= 100; i++)
        vec_push(&numbers, i);
    vec_resize(&numbers, 10);
    vec_resize(&numbers, 1000);
    int sum = 0;
    VEC_FOR_EACH (number, &numbers)
        sum += *number;
    assert_int_equal(sum, 55);
}

static void numbers_survive_encoding(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 2000; i++) {
        uint64_t value = random_next(&seed) >> i % 64;
        uint8_t bytes[3 * RECORD_MAX_NUMBER_SIZE];
        struct encoder encoder = encoder_over(bytes, sizeof(bytes));
        encode_uleb(&encoder, value);
        encode_sleb(&encoder, (int64_t)value);
        encode_sleb(&encoder, (int64_t)~value);

        struct cursor cursor = cursor_over(bytes, encoder_size(&encoder));
        assert_int_equal(cursor_uleb(&cursor), value);
        assert_int_equal(cursor_sleb(&cursor), value);
        assert_int_equal(cursor_sleb(&cursor), ~value);
        assert_false(cursor.failed || encoder.failed || cursor_left(&cursor));
    }
}

static void cursor_fails_for_good_at_the_end(void **state)
{
    (void)state;
    struct cursor cursor = cursor_over("\x01\x02\x83", 3);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_true(cursor.failed);
    assert_true(cursor_slice(&cursor, 0).failed);

    cursor = cursor_over("abc", 3);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(index_agrees_with_an_array_under_collisions),
        cmocka_unit_test(vector_keeps_items_and_zeroes_new_ones),
        cmocka_unit_test(numbers_survive_encoding),
        cmocka_unit_test(cursor_fails_for_good_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
