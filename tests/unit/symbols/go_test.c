// Go's table in a real program, whole and damaged.
#include "workshop.h"

#include "cfi/go_rules.h"
#include "symbols/go_file.h"

enum { VERSION_SIZE = 4, DAMAGED_COPIES = 20, DAMAGED_BYTES = 20000, SAMPLED_ADDRESSES = 2000 };

static int build_program(void **state)
{
    int result = workshop_enter(state);
    write_file("a.go", "package main\n\nfunc main() { println() }\n");
    shell("GOCACHE=$PWD/cache go build -ldflags=-w -o a a.go");
    return result;
}

static struct walk_rule rule_at(const struct go_table *table, uint64_t addr)
{
    struct walk_rule rule;
    assert_true(go_find_rule(table, addr, &rule) > addr);
    return rule;
}

/** The kinds of rule in a function, in their order and without repeats. */
static void assert_kinds(const struct go_table *table, const char *symbol, const char *expected)
{
    static const char letters[] = { [RULE_OFFSET] = 'o',
                                    [RULE_INDIRECT] = 'i',
                                    [RULE_OUTERMOST] = '.',
                                    [RULE_GO_PARKED] = 'p',
                                    [RULE_GO_CALLED_C] = 'c' };
    struct go_function function;
    assert_true(go_table_function(table, address_of("a", symbol), &function));
    char found[16] = "";
    size_t count = 0;
    for (uint64_t addr = function.start; addr < function.end && count + 1 < sizeof(found); addr++) {
        char letter = letters[rule_at(table, addr).kind];
        if (letter && (!count || found[count - 1] != letter))
            found[count++] = letter;
    }
    assert_string_equal(found, expected);
}

static void switches_of_stacks_have_their_rules(void **state)
{
    (void)state;
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("a", &file));
    struct go_table table;
    assert_int_equal(go_file_find_table(file, &table), GO_TABLE_FOUND);
    go_rules_prepare(&table);

    assert_kinds(&table, "runtime.systemstack.abi0", "opo");
    assert_kinds(&table, "runtime.morestack.abi0", "op");
    assert_kinds(&table, "runtime.asmcgocall.abi0", "ocoio");
    assert_kinds(&table, "runtime.mcall", "o.");
    assert_kinds(&table, "runtime.clone.abi0", "o.");
    assert_kinds(&table, "runtime.goexit.abi0", ".");

    // What was interrupted is looked up at its own address, not at the one before.
    assert_int_equal(rule_at(&table, address_of("a", "runtime.asyncPreempt.abi0")).addend, 1);
    assert_int_equal(rule_at(&table, address_of("a", "main.main")).addend, 0);
    assert_int_equal(rule_at(&table, 0).kind, RULE_NO_CFI);
}

static struct elf_file *damaged_copy(struct elf_file *whole, uint64_t *random)
{
    size_t size = cursor_left(&whole->bytes);
    uint8_t *image = memcpy(alloc_zeroed(size, 1), whole->bytes.at, size);
    uint64_t addr;
    struct cursor table = elf_file_section(whole, ".gopclntab", &addr);
    uint8_t *start = image + (elf_file_bytes_at(whole, addr).at - whole->bytes.at);
    for (int i = 0; i < DAMAGED_BYTES; i++)
        start[VERSION_SIZE + random_below(random, cursor_left(&table) - VERSION_SIZE)] =
            random_next(random);
    struct elf_file *file;
    assert_ok(elf_file_from_memory(image, size, &file));
    return file;
}

static void damage_is_noted_and_leaves_every_address_resolved(void **state)
{
    (void)state;
    SCOPED(elf_file) struct elf_file *whole = NULL;
    assert_ok(elf_file_open("a", &whole));
    uint64_t text_addr, random = 1;
    struct cursor text = elf_file_section(whole, ".text", &text_addr);

    for (int round = 0; round < DAMAGED_COPIES; round++) {
        SCOPED(elf_file) struct elf_file *file = damaged_copy(whole, &random);
        struct go_table table = { 0 };
        go_file_find_table(file, &table);
        go_rules_prepare(&table);

        SCOPED(profile) struct profile *profile = profile_create();
        uint32_t module = add_module(profile, "a");
        for (int i = 0; i < SAMPLED_ADDRESSES; i++) {
            uint64_t addr = text_addr + random_next(&random) % cursor_left(&text);
            rule_at(&table, addr);
            profile_intern_location(profile, module, addr);
        }
        resolve_with_file(profile, file);
        assert_note(profile, "its table of Go functions is damaged");
        VEC_FOR_EACH (location, &profile->locations)
            assert_true(location->call_count > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(switches_of_stacks_have_their_rules),
        cmocka_unit_test(damage_is_noted_and_leaves_every_address_resolved),
    };
    return cmocka_run_group_tests(tests, build_program, workshop_leave);
}
