// Call-frame information. Parts: what to look up, an .eh_frame_hdr or nothing, and the section.
#include "cfi/index.h"
#include "cfi/prologue.h"
#include "cfi/tiny_table.h"
#include "fuzz.h"
#include "symbols/workshop.h"

enum { MAX_ADDRS = 16, ROWS_AT_EACH = 24 };

struct request {
    uint64_t header_addr, section_addr, is_debug_frame;
    uint64_t addrs[MAX_ADDRS];
};

static bool follow_rows(struct cfi_reader *reader, const struct cfi_table *table, uint64_t addr)
{
    bool has_rule = false;
    for (int row = 0; row < ROWS_AT_EACH && addr != UINT64_MAX; row++) {
        struct walk_rule rule;
        struct walk_regs caller;
        uint64_t end = cfi_find_rule(reader, table, addr, &rule);
        assert(end > addr);
        has_rule |= rule_is_cfi(rule.kind);
        if (cfi_reader_seek(reader, table, addr))
            cfi_apply_row(reader, &tiny_frame, &caller);
        addr = end;
    }
    return has_rule;
}

bool fuzz_one(struct cursor input)
{
    struct cursor request = fuzz_part(&input), header = fuzz_part(&input);
    uint64_t header_addr = cursor_u64(&request);
    struct cfi_section section = { fuzz_part(&input), cursor_u64(&request), false };
    section.is_debug_frame = cursor_u64(&request) & 1;

    struct cfi_table table = { 0 };
    if (cfi_table_read_header(&table, header, header_addr))
        table.section.bytes = section.bytes;
    else
        table = cfi_index_section(section);

    bool has_rule = false;
    struct cfi_reader reader = { 0 };
    for (int i = 0; i < MAX_ADDRS && cursor_left(&request); i++) {
        uint64_t addr = cursor_u64(&request);
        has_rule |= follow_rows(&reader, &table, addr);
        cfi_table_startup_end(&table, addr, header);
    }
    prologue_find_rule(header, &(struct walk_rule){ 0 });
    free((void *)table.index);
    return has_rule;
}

static void add_section(struct cursor header, uint64_t header_addr, struct cfi_section section)
{
    struct request request = { header_addr, section.addr, section.is_debug_frame, { 0 } };
    struct cfi_table table = cfi_index_section(section);
    for (size_t i = 0; i < MAX_ADDRS && table.count; i++)
        request.addrs[i] = table.index[i * table.count / MAX_ADDRS].start;
    free((void *)table.index);
    FUZZ_SEED(cursor_over(&request, sizeof(request)), header, section.bytes);
}

static void add_file(const char *path, const char *name)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_null(path ? elf_file_open(path, &file) : elf_file_open_vdso(&file));
    struct cfi_section section = { .is_debug_frame = !strcmp(name, ".debug_frame") };
    section.bytes = elf_file_section(file, name, &section.addr);
    uint64_t header_addr = 0;
    struct cursor header = elf_file_section(file, ".eh_frame_hdr", &header_addr);
    if (!section.is_debug_frame)
        add_section(header, header_addr, section);
    add_section(BYTES(0x55, 0x53, 0x48, 0x83, 0xec, 0x18, 0xe8, 0, 0, 0, 0), 0, section);
}

void fuzz_make_seeds(void)
{
    write_file("a.c", "void use(void *);\n"
                      "void aligned(int n) { _Alignas(64) char a[64], b[n]; use(a); use(b); }\n"
                      "int saves(int a, int b) { if (!a) return 0; use(0); use(0); return b; }\n");
    shell("gcc -O2 -shared -fPIC a.c -o a.so");
    shell("gcc -O2 -shared -fPIC -g -fno-asynchronous-unwind-tables a.c -o debug.so");
    add_file("a.so", ".eh_frame");
    add_file("debug.so", ".debug_frame");
    add_file(NULL, ".eh_frame");

    static const struct tiny_format formats[] = {
        { .augmentation = "zPLRS", .pointer_encoding = CFI_POINTER_S32 | CFI_POINTER_PC_RELATIVE },
        { .augmentation = "zR", .pointer_encoding = CFI_POINTER_ULEB, .code_alignment = 4 },
        { .is_debug_frame = true, .is_64_bit = true, .version = 4 },
    };
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tiny_table tiny;
        tiny_table_init(&tiny, formats[i]);
        tiny_table_add(&tiny, 0x1000, 0x100,
                       BYTES(DW_CFA_remember_state, DW_CFA_def_cfa_expression, 12, DW_OP_breg7, 8,
                             DW_OP_deref, DW_OP_dup, DW_OP_lit3, DW_OP_div, DW_OP_bra, 2, 0,
                             DW_OP_lit1, DW_OP_shl, DW_OP_nop, DW_CFA_advance_loc | 4,
                             DW_CFA_restore_state, DW_CFA_val_expression, 3, 2, DW_OP_lit8,
                             DW_OP_mul, DW_CFA_advance_loc1, 9, DW_CFA_register, 16, 3));
        add_section(cursor_over(NULL, 0), 0, tiny.table.section);
    }
}
