// Two small readers of the symbolizer. Parts: the sections of a DWARF line table, and dartvm.sym.
#include "fuzz.h"
#include "sections.h"
#include "symbols/dart_files.h"
#include "symbols/line_table.h"
#include "symbols/workshop.h"

enum { TEXT, LINES, LINE_STRINGS, STRINGS, SECTION_COUNT };
static const char *const names[] = { ".text", ".debug_line", ".debug_line_str", ".debug_str" };

static bool read_lines(struct elf_file *file)
{
    SCOPED_DEINIT(line_table) struct line_table table;
    line_table_init(&table, file, 0, "/folder");
    struct line_query queries[32];
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
        queries[i] = (struct line_query){ .elf_addr = 0x1000 + i * i };
    line_table_find(&table, 0x1000, queries, ARRAY_SIZE(queries));
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
        if (queries[i].is_found && queries[i].file < table.files.count)
            free(line_table_path(&table, queries[i].file));
    return queries[0].is_found;
}

static bool read_dart_symbols(const struct elf_file *file, struct cursor list)
{
    SCOPED_DEINIT(symbol_table) struct symbol_table table = { 0 };
    if (!dart_symbols_add(&table, file, list))
        return false;
    symbol_table_sort(&table);
    struct symbol symbol;
    return symbol_table_find(&table, FUZZ_SECTION_ADDR(TEXT) + 20, &symbol) && *symbol.name;
}

bool fuzz_one(struct cursor input)
{
    struct cursor sections[SECTION_COUNT] = { cursor_over(fuzz_alloc(256), 256) };
    for (int i = LINES; i < SECTION_COUNT; i++)
        sections[i] = fuzz_part(&input);
    SCOPED(elf_file) struct elf_file *file = fuzz_elf_file(names, sections, SECTION_COUNT);
    dart_embedded_offset(file);
    bool has_lines = read_lines(file);
    return read_dart_symbols(file, fuzz_part(&input)) && has_lines;
}

void fuzz_make_seeds(void)
{
    static const struct {
        uint32_t count, rows[2][3];
        char names[12];
    } list = { 2,
               { { FUZZ_SECTION_ADDR(TEXT), 16, 0 }, { FUZZ_SECTION_ADDR(TEXT) + 16, 64, 5 } },
               "main\0worker" };
    static const char *const compilers[] = { "gcc -gdwarf-2", "gcc -gdwarf-4", "gcc -gdwarf-5",
                                             "clang -gdwarf-5 -gdwarf64" };
    shell("mkdir sub");
    write_file("sub/a.h", "static inline int twice(volatile int *n) { return *n + *n; }\n");
    write_file("a.c",
               "#include \"./sub/../sub/a.h\"\n"
               "int sum(int n) {\n int s = 0;\n while (n--)\n s += twice(&n);\n return s; }\n"
               "#line 9000 \"/other.c\"\n"
               "int more(int n) { return twice(&n); }\n");
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        shell("%s -O1 -shared -nostdlib -ffunction-sections a.c -o a.so", compilers[i]);
        SCOPED(elf_file) struct elf_file *file = NULL;
        assert_ok(elf_file_open("a.so", &file));
        FUZZ_SEED(elf_file_section(file, names[LINES], NULL),
                  elf_file_section(file, names[LINE_STRINGS], NULL),
                  elf_file_section(file, names[STRINGS], NULL), cursor_over(&list, sizeof(list)));
    }
}
