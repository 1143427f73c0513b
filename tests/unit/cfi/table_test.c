// The formats of entries, the search for them, and damage to either.
#include <string.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "tiny_table.h"

static struct tiny_table tiny;

static const struct tiny_format formats[] = {
    { 0 },
    { .is_64_bit = true },
    { .version = 3, .augmentation = "zR", .pointer_encoding = DW_EH_PE_udata4 },
    { .augmentation = "zPLR", .pointer_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4 },
    { .augmentation = "zRS", .pointer_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata2 },
    { .augmentation = "zR", .pointer_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata8 },
    { .augmentation = "zR", .pointer_encoding = DW_EH_PE_pcrel | DW_EH_PE_sleb128 },
    { .augmentation = "zR", .pointer_encoding = DW_EH_PE_uleb128 },
    { .augmentation = "zR", .pointer_encoding = DW_EH_PE_udata2 },
    { .augmentation = "zR?", .pointer_encoding = DW_EH_PE_udata8 },
    { .is_debug_frame = true },
    { .is_debug_frame = true, .version = 3, .augmentation = "S" },
    { .is_debug_frame = true, .version = 4 },
    { .is_debug_frame = true, .version = 4, .is_64_bit = true },
};

/** Two neighbours, with an empty function at the second's address, and a third after a gap. */
static void build(struct tiny_format format)
{
    tiny_table_init(&tiny, format);
    tiny_table_add(&tiny, 0x1000, 0x10, BYTES(DW_CFA_def_cfa_offset, 16));
    tiny_table_add(&tiny, 0x1010, 0x10, BYTES(DW_CFA_def_cfa_offset, 24));
    tiny_table_add(&tiny, 0x1010, 0, BYTES(DW_CFA_nop));
    tiny_table_add(&tiny, 0x1040, 0x10,
                   BYTES(DW_CFA_remember_state, DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0,
                         DW_OP_deref, DW_CFA_expression, X86_RBX, 2, DW_OP_breg6, 0,
                         DW_CFA_advance_loc | 8, DW_CFA_restore_state));
}

/** An @p offset of 0 stands for no rule. */
static void assert_row(const struct cfi_table *table, uint64_t addr, int32_t offset, uint64_t end)
{
    struct walk_rule rule;
    assert_int_equal(cfi_find_rule(&(struct cfi_reader){ 0 }, table, addr, &rule), end);
    assert_int_equal(rule.kind, offset ? RULE_OFFSET : RULE_NO_CFI);
    assert_int_equal(rule.offset, offset);
}

static void assert_all_rows(const struct cfi_table *table)
{
    assert_row(table, 0xfff, 0, 0x1000);
    assert_row(table, 0x100f, 16, 0x1010);
    assert_row(table, 0x1010, 24, 0x1020);
    assert_row(table, 0x1020, 0, 0x1040);
    assert_row(table, 0x1048, 8, 0x1050);
    assert_row(table, 0x1050, 0, UINT64_MAX);
}

static void test_formats(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        build(formats[i]);
        assert_all_rows(&tiny.table);

        uint64_t offset = 0;
        struct cfi_fde fde;
        assert_false(cfi_read_fde(&tiny.table.section, offset, &fde));
        for (size_t entry = 0; entry < tiny.table.count; entry++) {
            assert_true(cfi_next_entry(&tiny.table.section, &offset));
            assert_true(cfi_read_fde(&tiny.table.section, offset, &fde));
            assert_int_equal(fde.start, tiny.index[entry].start);
            assert_int_equal(fde.is_signal_frame, strchr(tiny.format.augmentation, 'S') != NULL);
        }
        assert_false(cfi_next_entry(&tiny.table.section, &offset));
    }
}

static void test_unknown_formats_give_no_rules(void **state)
{
    (void)state;
    static const struct tiny_format unknown[] = {
        { .version = 2 },
        { .version = 5 },
        { .augmentation = "eh" },
        { .augmentation = "zR", .pointer_encoding = DW_EH_PE_textrel | DW_EH_PE_udata4 },
    };
    for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
        build(unknown[i]);
        assert_row(&tiny.table, 0x1000, 0, 0x1010);
    }
    assert_row(&(struct cfi_table){ 0 }, 0x1000, 0, UINT64_MAX);
}

enum { HEADER_ADDR = 0x1800 };

struct header {
    uint8_t version, section_encoding, count_encoding, pair_encoding;
    int32_t section_distance;
    uint32_t count;
    int32_t pairs[4][2];
};

static struct header build_header(void)
{
    struct header header = {
        .version = 1,
        .section_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
        .count_encoding = DW_EH_PE_udata4,
        .pair_encoding = DW_EH_PE_datarel | DW_EH_PE_sdata4,
        .section_distance =
            TINY_SECTION_ADDR - (HEADER_ADDR + offsetof(struct header, section_distance)),
        .count = ARRAY_SIZE(header.pairs),
    };
    for (size_t i = 0; i < header.count; i++) {
        header.pairs[i][0] = tiny.index[i].start - HEADER_ADDR;
        header.pairs[i][1] = TINY_SECTION_ADDR + tiny.index[i].fde_offset - HEADER_ADDR;
    }
    return header;
}

static void test_search_table_in_a_header(void **state)
{
    (void)state;
    build(formats[0]);
    struct header header = build_header();
    const struct cursor bytes = cursor_over(&header, sizeof(header));
    struct cfi_table table;
    assert_true(cfi_table_read_header(&table, bytes, HEADER_ADDR));
    assert_int_equal(table.section.addr, TINY_SECTION_ADDR);
    table.section.bytes = tiny.table.section.bytes;
    assert_all_rows(&table);

    for (size_t size = 0; size < sizeof(header); size++)
        assert_false(cfi_table_read_header(&table, cursor_over(&header, size), HEADER_ADDR));
    header.version = 2;
    assert_false(cfi_table_read_header(&table, bytes, HEADER_ADDR));
    header = build_header();
    header.count_encoding = header.pair_encoding = DW_EH_PE_omit;
    assert_false(cfi_table_read_header(&table, bytes, HEADER_ADDR));
}

#define assert_startup_size(entry, size, code)                                                     \
    assert_int_equal(                                                                              \
        cfi_table_startup_end(&tiny.table, entry, cursor_over(code, sizeof(code) - 1)),            \
        (entry) + (size))

#define CLEAR_FP "\x31\xed"
#define CALL "\xe8\x10\x00\x00\x00"

static void test_startup_code(void **state)
{
    (void)state;
    build(formats[0]);
    // What follows the first call may be another function.
    assert_startup_size(0x1020, 7, CLEAR_FP CALL "\x53" CALL "\x5b\xc3");
    assert_startup_size(0x1020, 8, CLEAR_FP "\xff\x15\x00\x20\x00\x00\xf4");
    assert_startup_size(0x1020, 14, CLEAR_FP "\x48\x8d\x35\xe8\x2d\x00\x00" CALL);
    // The loader makes two, and then jumps to the program.
    assert_startup_size(0x1020, 16, "\x48\x89\xe7" CALL CALL "\x41\xff\xe4\x53");
    assert_startup_size(0x1036, 8, "\x48\x89\xe7" CALL CALL "\x41\xff\xe4\x53");

    assert_startup_size(0x1000, 0, CLEAR_FP CALL "\xf4");
    assert_startup_size(0x1020, 0, "\x53" CALL "\x5b\xc3");
}

static void damage(void *bytes, size_t size, uint64_t *seed)
{
    for (uint64_t count = random_below(seed, 6); size && count > 0; count--)
        ((uint8_t *)bytes)[random_below(seed, size)] =
            random_below(seed, 4) ? random_below(seed, 0x20) : random_next(seed);
}

/** Reads what can be read of a damaged table, and returns how many addresses have a rule. */
static unsigned read_damaged(const struct cfi_table *table)
{
    unsigned covered = 0;
    struct cfi_reader reader = { 0 };
    for (uint64_t addr = 0xffc; addr < 0x1054; addr += 4) {
        struct walk_rule rule;
        assert_true(cfi_find_rule(&reader, table, addr, &rule) > addr);
        assert_in_range(rule.kind, RULE_NO_CFI, RULE_GENERAL);
        assert_true(rule.base < ARCH_REG_COUNT && !(rule.saved_mask & ~ARCH_PRESERVED_MASK));
        if (rule.kind != RULE_NO_CFI) {
            cfi_apply_row(&reader, &tiny_frame, &(struct walk_regs){ 0 });
            covered++;
        }
    }
    for (uint64_t offset = 0, last = 0; cfi_next_entry(&table->section, &offset); last = offset)
        assert_true(offset > last);
    return covered;
}

static void test_garbage(void **state)
{
    (void)state;
    uint64_t seed = 1, covered = 0;
    for (int round = 0; round < 20000; round++) {
        build(formats[random_below(&seed, ARRAY_SIZE(formats))]);
        struct header header = build_header();
        if (!random_below(&seed, 4))
            damage(&header, sizeof(header), &seed);

        // On the heap, and no larger than need be, so that a sanitizer sees any read past the end.
        size_t size = random_below(&seed, 4) ? tiny.size : 1 + random_below(&seed, tiny.size);
        SCOPED_FREE uint8_t *bytes = memcpy(alloc_zeroed(size, 1), tiny.bytes, size);
        damage(bytes, size, &seed);

        struct cfi_table table;
        if (!cfi_table_read_header(&table, cursor_over(&header, sizeof(header)), HEADER_ADDR))
            continue;
        table.section.bytes = cursor_over(bytes, size);
        table.section.is_debug_frame = tiny.format.is_debug_frame;
        covered += read_damaged(&table);
    }
    assert_true(covered > 20000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formats),
        cmocka_unit_test(test_unknown_formats_give_no_rules),
        cmocka_unit_test(test_search_table_in_a_header),
        cmocka_unit_test(test_startup_code),
        cmocka_unit_test(test_garbage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
