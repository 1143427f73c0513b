// Linkers lay out their tables differently, so a stub is not counted but decoded: the slot that it
// jumps through has a relocation, and that names the function.
#include "symbols/plt.h"

#include "base/search.h"
#include "symbols/stubs.h"

void plt_init(struct plt *plt, struct elf_file *file, const struct symbol_table *symbols)
{
    static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
    *plt = (struct plt){ .file = file, .symbols = symbols };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        GElf_Shdr header;
        if (gelf_getshdr(elf_file_find_section(file, names[i]), &header))
            vec_push(&plt->sections, (struct plt_section){ header.sh_addr, header.sh_size });
    }
}

static const char *target_name(const struct plt *plt, const struct elf_symbols *symbols,
                               const GElf_Rela *relocation)
{
    GElf_Sym symbol;
    enum slot_kind kind = stub_slot_kind(relocation);
    if (kind == SLOT_RESOLVER)
        return symbol_table_find_indirect(plt->symbols, relocation->r_addend);
    if (kind == SLOT_SYMBOL && gelf_getsym(symbols->data, GELF_R_SYM(relocation->r_info), &symbol))
        return elf_symbols_name(symbols, &symbol);
    return NULL;
}

static int compare_slots(const void *left, const void *right)
{
    const struct plt_slot *a = left, *b = right;
    return COMPARE(a->addr, b->addr);
}

static void read_slots(struct plt *plt)
{
    struct elf_file *file = plt->file;
    struct elf_symbols symbols = { 0 }; // A static program has none.
    elf_file_symbols(file, elf_file_section_of_type(file, SHT_DYNSYM), &symbols);

    plt->lazy_relocations = elf_getdata(elf_file_find_section(file, ".rela.plt"), NULL);
    Elf_Data *tables[] = { plt->lazy_relocations,
                           elf_getdata(elf_file_find_section(file, ".rela.dyn"), NULL) };
    for (size_t t = 0; t < ARRAY_SIZE(tables); t++) {
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(tables[t], i, &relocation); i++) {
            const char *name = target_name(plt, &symbols, &relocation);
            if (name)
                vec_push(&plt->slots, (struct plt_slot){ relocation.r_offset, name });
        }
    }
    vec_sort(&plt->slots, compare_slots);
    plt->has_read_slots = true;
}

/** The name of the function that a stub starting at @p elf_addr leads to, or NULL. */
static const char *stub_target(const struct plt *plt, uint64_t elf_addr)
{
    struct stub stub;
    if (!stub_decode(plt->file, elf_addr, &stub) || stub.kind == STUB_JUMP)
        return NULL;

    uint64_t slot = stub.operand;
    if (stub.kind == STUB_LAZY_BINDING) {
        GElf_Rela relocation;
        if (!gelf_getrela(plt->lazy_relocations, stub.operand, &relocation))
            return NULL;
        slot = relocation.r_offset;
    }
    size_t i = COUNT_LEADING(row, plt->slots.items, plt->slots.count, row->addr < slot);
    return i < plt->slots.count && plt->slots.items[i].addr == slot ? plt->slots.items[i].name
                                                                    : NULL;
}

static bool find_in_section(const struct plt *plt, const struct plt_section *section,
                            uint64_t elf_addr, struct symbol *out)
{
    // Take one long entry's worth of bytes. If its second half is a stub, these are two short ones.
    uint64_t start = section->addr + ALIGN_DOWN(elf_addr - section->addr, STUB_LONG_SIZE);
    uint64_t middle = start + STUB_SHORT_SIZE;
    uint64_t size = MIN(STUB_LONG_SIZE, section->addr + section->size - start);
    struct stub second;
    if (size > STUB_SHORT_SIZE && stub_decode(plt->file, middle, &second) &&
        second.kind == STUB_THROUGH_SLOT) {
        start = elf_addr < middle ? start : middle;
        size = STUB_SHORT_SIZE;
    }

    const char *name = stub_target(plt, start);
    if (name)
        *out = (struct symbol){ name, start, size };
    return name;
}

bool plt_find(struct plt *plt, uint64_t elf_addr, struct symbol *out)
{
    VEC_FOR_EACH (section, &plt->sections) {
        if (elf_addr - section->addr >= section->size)
            continue;
        if (!plt->has_read_slots)
            read_slots(plt);
        return find_in_section(plt, section, elf_addr, out);
    }
    return false;
}

void plt_deinit(struct plt *plt)
{
    vec_deinit(&plt->sections);
    vec_deinit(&plt->slots);
}
