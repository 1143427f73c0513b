// Go's table of functions, for rules and for names. Each part is a section.
#include "cfi/go_rules.h"
#include "fuzz.h"
#include "go_excerpt.h"
#include "sections.h"
#include "symbols/go_file.h"
#include "symbols/go_resolve.h"
#include "symbols/workshop.h"

enum { MAX_RULES = 400 };

static const char *const names[GO_SECTION_COUNT + 2] = {
    [GO_TEXT] = ".text",
    [GO_MODULE] = ".noptrdata",
    [GO_TABLE] = ".gopclntab",
    [GO_DATA] = ".rodata",
    ".rela.dyn",
    ".go.buildinfo",
};

/** Unlike the file's, these bytes have nothing after them. */
static struct cursor bytes_at(const void *context, uint64_t addr)
{
    const struct cursor *sections = context;
    for (int i = 0; i < GO_SECTION_COUNT; i++) {
        struct cursor rest = sections[i];
        if (cursor_take(&rest, addr - FUZZ_SECTION_ADDR(i)))
            return rest;
    }
    return (struct cursor){ .failed = true };
}

bool fuzz_one(struct cursor input)
{
    struct cursor sections[ARRAY_SIZE(names)];
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        sections[i] = fuzz_part(&input);
    struct go_table table = { 0 };
    go_table_find(&(struct go_image){ sections, bytes_at }, sections[GO_MODULE], &table);
    go_rules_prepare(&table);

    SCOPED(profile) struct profile *profile = profile_create();
    struct profile_module module = { .path = profile_intern_string(profile, "a") };
    struct batch batch = { profile, .module = profile_intern_module(profile, &module) };
    uint64_t addr = 0;
    for (int i = 0; i < MAX_RULES && addr != UINT64_MAX; i++) {
        uint64_t end = go_find_rule(&table, addr, &(struct walk_rule){ 0 });
        assert(end > addr);
        uint64_t middle = addr + (end - addr) / 2;
        if (i % 4 == 0)
            vec_push(&batch.entries,
                     (struct batch_entry){ middle, profile_intern_location(profile, 0, middle) });
        addr = end;
    }

    sections[ARRAY_SIZE(names) - 1] = fuzz_text("Go");
    SCOPED(elf_file) struct elf_file *file = fuzz_elf_file(names, sections, ARRAY_SIZE(names));
    go_resolve(&batch, file);
    vec_deinit(&batch.entries);
    return profile->functions.count && !profile->notes.count;
}

void fuzz_make_seeds(void)
{
    shell("ln -s \"$(command -v gofmt)\" gofmt");
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("gofmt", &file));
    struct go_table table;
    assert_int_equal(go_file_find_table(file, &table), GO_TABLE_FOUND);

    const Elf64_Rela relocation = { FUZZ_SECTION_ADDR(GO_MODULE), ARCH_RELOCATION_RELATIVE,
                                    FUZZ_SECTION_ADDR(GO_TABLE) };
    for (int variant = 0; variant < 4; variant++) {
        struct cursor parts[GO_SECTION_COUNT + 1];
        go_excerpt(&table, variant & 1, variant & 2, parts);
        parts[GO_SECTION_COUNT] = cursor_over(&relocation, sizeof(relocation));
        fuzz_add_seed(parts, ARRAY_SIZE(parts));
    }
}
