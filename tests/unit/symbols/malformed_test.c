// A malformed file may cost its own names, and nothing else.
#include "workshop.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"

#ifndef MUTATIONS // A longer search can be asked for when compiling.
#define MUTATIONS 400
#endif

/** Picks the file's header, its section headers or one section, so that each is hit as often. */
static struct cursor pick_part(struct elf_file *file, uint64_t *seed)
{
    const GElf_Ehdr *header = &file->header;
    size_t index = random_below(seed, header->e_shnum + 4U);
    GElf_Shdr section;
    if (!index)
        return cursor_over(file->bytes.at, header->e_phoff + header->e_phnum * sizeof(GElf_Phdr));
    if (!gelf_getshdr(elf_getscn(file->elf, index), &section) || section.sh_type == SHT_NOBITS ||
        !section.sh_size)
        return cursor_over(file->bytes.at + header->e_shoff, header->e_shnum * sizeof(section));
    return cursor_over(file->bytes.at + section.sh_offset, section.sh_size);
}

static void write_mutant(struct elf_file *original, uint64_t seed)
{
    size_t size = cursor_left(&original->bytes);
    SCOPED_FREE uint8_t *bytes = memcpy(alloc_zeroed(size, 1), original->bytes.at, size);
    for (int parts = 0; parts < 4; parts++) {
        struct cursor part = pick_part(original, &seed);
        for (uint64_t left = 1 + random_below(&seed, 6); left; left--) {
            size_t at =
                part.at - original->bytes.at + random_below(&seed, MAX(cursor_left(&part), 1));
            const uint8_t choices[] = { 0, 0xff, bytes[at] + 1, bytes[at] - 1, random_next(&seed) };
            bytes[at] = choices[random_below(&seed, ARRAY_SIZE(choices))];
        }
    }
    SCOPED_FD int fd = open("mutant", O_WRONLY | O_CREAT, 0600);
    assert_true(io_write_all(fd, bytes, size));
    assert_int_equal(
        ftruncate(fd, random_below(&seed, 50) ? size : random_below(&seed, MAX(size, 1))), 0);
}

static void resolve_mutants_of(const char *path)
{
    SCOPED(elf_file) struct elf_file *original = NULL;
    assert_ok(elf_file_open(path, &original));
    uint64_t start = address_of(path, "_init"), end = address_of(path, "_fini");

    for (uint64_t seed = 0; seed < MUTATIONS; seed++) {
        write_mutant(original, seed);
        SCOPED(elf_file) struct elf_file *mutant = NULL;
        error_destroy(elf_file_open("mutant", &mutant));
        SCOPED(profile) struct profile *profile = profile_create();
        struct profile_module module = { .path = profile_intern_string(profile, "mutant") };
        uint32_t index = profile_intern_module(profile, &module);
        for (uint64_t elf_addr = start; elf_addr < end; elf_addr += 11)
            profile_intern_location(profile, index, elf_addr);

        resolve_with_file(profile, mutant);
        for (uint32_t i = 0; i < profile->locations.count; i++)
            assert_true(function_at(profile, i)->name);
    }
}

static void every_address_of_a_mutant_gets_some_name(void **state)
{
    (void)state;
    write_file("sample.cpp", "#include <algorithm>\n"
                             "namespace { struct Key { long n; bool odd() { return n & 1; } }; }\n"
                             "int main(int n, char **v) {\n"
                             "    std::sort((Key *)v, (Key *)v + n, [](Key a, Key b) {\n"
                             "        return a.odd() ? a.n < b.n : std::rand();\n"
                             "    });\n"
                             "}\n");
    static const char *const builds[] = {
        "g++ -O2 -gdwarf-5 sample.cpp -o sample",
        "g++ -O2 -gdwarf-4 sample.cpp -o sample && cp sample twin && dwz -m common sample twin",
        "g++ -O2 -g -gz -gsplit-dwarf sample.cpp -o sample",
        "clang++ -O2 -gdwarf-5 sample.cpp -o sample",
        "g++ sample.cpp -o a && xz -fk a && objcopy --add-section .gnu_debugdata=a.xz a sample",
    };
    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        shell("%s", builds[i]);
        resolve_mutants_of("sample");
    }
}

/** Builds a library with one function, f, whose DWARF holds @p entries inside that function. */
static void build_with_entries(const char *entries)
{
    SCOPED_FREE char *source = alloc_format(
        ".type f, @function; f: .fill 16, 1, 0x90; .size f, 16\n"
        ".section .debug_abbrev\n"
        ".byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0\n"             // unit: range
        ".byte 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 0, 0\n"             // function: range
        ".byte 3, 0x1d, 1, 0x11, 1, 0x12, 0x0b, 0x31, 0x13, 0, 0\n" // inlined: range, origin
        ".byte 4, 0x2e, 1, 0x03, 8, 0x47, 0x13, 0, 0\n"             // function: name, declaration
        ".byte 5, 0x0b, 1, 0x01, 0x13, 0, 0, 0\n"                   // block: sibling
        ".macro range; .quad f; .byte 16; .endm\n"
        ".section .debug_info\n"
        "unit: .long end - unit - 4; .short 4; .long 0; .byte 8\n"
        ".byte 1; range; .byte 2; range\n"
        "%s\n"
        ".byte 0, 0; end:\n",
        entries);
    write_file("odd.s", source);
    shell("gcc -shared -nostdlib odd.s -o odd.so");
}

static struct profile *resolve_f(void)
{
    struct profile *profile = profile_create();
    profile_intern_location(profile, add_module(profile, "odd.so"), address_of("odd.so", "f"));
    symbols_resolve(profile, NULL);
    return profile;
}

static void cycles_of_references_end(void **state)
{
    (void)state;
    build_with_entries("call: .byte 3; range; .long call - unit; .byte 0");
    SCOPED(profile) struct profile *own_origin = resolve_f();
    assert_string_equal(describe(own_origin, 0), "f");

    // The function that encloses g claims to be declared by g.
    build_with_entries(".byte 3; range; .long g - unit; .byte 0\n"
                       ".byte 4; .asciz \"outer\"; .long g - unit\n"
                       "g: .byte 4; .asciz \"g\"; .long g - unit; .byte 0, 0");
    SCOPED(profile) struct profile *own_parent = resolve_f();
    assert_true(text_ends_with(describe(own_parent, 0), "outer::g"));
}

static void endless_nesting_is_cut_off(void **state)
{
    (void)state;
    static const char *const nests[] = {
        ".rept 100000; .byte 3; range; .long 0; .endr; .fill 100000",
        // Each block's sibling is its own child, which doubles a naive walk at every level.
        ".rept 200; .byte 5; .long . + 4 - unit; .endr; .fill 200",
    };
    for (size_t i = 0; i < ARRAY_SIZE(nests); i++) {
        build_with_entries(nests[i]);
        SCOPED(profile) struct profile *profile = resolve_f();
        assert_string_equal(describe(profile, 0), "f");
        assert_note(profile, "damaged");
    }
}

static void a_section_that_claims_to_be_huge_is_refused(void **state)
{
    (void)state;
    write_file("odd.s",
               ".type f, @function; f: ret; .size f, 1\n"
               ".section .other; .ascii \"ZLIB\"; .byte 0, 0, 1, 0, 0, 0, 0, 0; .fill 99\n");
    shell("gcc -shared -nostdlib odd.s -o odd.so && "
          "objcopy --rename-section .other=.zdebug_info odd.so");
    SCOPED(profile) struct profile *profile = resolve_f();
    assert_string_equal(describe(profile, 0), "f");
    assert_note(profile, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_of_a_mutant_gets_some_name),
        cmocka_unit_test(cycles_of_references_end),
        cmocka_unit_test(endless_nesting_is_cut_off),
        cmocka_unit_test(a_section_that_claims_to_be_huge_is_refused),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
