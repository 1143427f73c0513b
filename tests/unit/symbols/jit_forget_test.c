// A table of generated code stays small while a compiler reuses its memory.
#include "symbols/jit_table.h"
#include "unit.h"

enum { PLACES = 100, CODE_SIZE = 64, ROUNDS = 200 };

static char *name_of(unsigned round, unsigned place)
{
    return alloc_format("code %u of round %u", place, round);
}

static void add_code(struct jit_table *table, unsigned round, unsigned place)
{
    SCOPED_FREE char *name = name_of(round, place);
    uint32_t text = jit_table_add_text(table, name, strlen(name));
    struct jit_code code = { .start = (uint64_t)place * CODE_SIZE,
                             .time_ns = round,
                             .size = CODE_SIZE,
                             .name = text,
                             .first_line = table->lines.count,
                             .line_count = 1 };
    vec_push(&table->lines, (struct jit_line){ 0, place, text });
    jit_table_add(table, code);
}

static void check_code(const struct jit_table *table, unsigned round, unsigned place)
{
    SCOPED_FREE char *name = name_of(round, place);
    uint64_t addr = (uint64_t)place * CODE_SIZE + 1;
    const struct jit_code *code = jit_table_find(table, addr, round);
    assert_string_equal(jit_table_text(table, code->name), name);
    const struct jit_line *line = jit_table_line(table, code, addr);
    assert_int_equal(line->line, place);
    assert_string_equal(jit_table_text(table, line->file), name);
}

static void only_replaced_code_is_forgotten(void **state)
{
    (void)state;
    SCOPED_DEINIT(jit_table) struct jit_table table = { 0 };
    add_code(&table, 0, PLACES); // never replaced
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned place = 0; place < PLACES; place++)
            add_code(&table, round, place);
        if (!round)
            continue;
        jit_table_forget(&table, round - 1);
        check_code(&table, 0, PLACES);
        check_code(&table, round - 1, round % PLACES);
        check_code(&table, round, round % PLACES);
        assert_true(table.codes.count < PLACES * ROUNDS / 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(only_replaced_code_is_forgotten) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
