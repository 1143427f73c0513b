// Asking each source of names in turn, and falling back to the module and an offset.
#include "symbols/code_map.h"

#include "symbols/dart_files.h"
#include "symbols/plt.h"
#include "symbols/stubs.h"
#include "symbols/symbol_name.h"
#include "symbols/symbol_table.h"
#include "symbols/unwind_tables.h"

struct code_map {
    const struct batch *batch;
    const struct module_files *files;
    struct symbol_table symbols;
    void *dart_symbols; // holds some of their names
    struct plt plt;
    struct unwind_tables *unwind; // made when an address is outside all symbols

    // Addresses come in order, so the last name is likely to be the next one too.
    const char *last_symbol;
    string_id last_name;
};

/** Dart ships its stripped VM with a list of symbols beside it. */
static void add_dart_symbols(struct code_map *map)
{
    const struct module_files *files = map->files;
    size_t size;
    if (files->code && !files->debug && !elf_file_section_of_type(files->code, SHT_SYMTAB) &&
        (map->dart_symbols = dart_symbols_read(files->code->root, files->path, &size)))
        dart_symbols_add(&map->symbols, files->code, cursor_over(map->dart_symbols, size));
}

struct code_map *code_map_create(const struct batch *batch, const struct module_files *files)
{
    struct code_map *map = alloc_zeroed(1, sizeof(*map));
    map->batch = batch;
    map->files = files;

    struct elf_file *sources[] = { files->code, files->debug, files->mini_debug };
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (sources[i] && !symbol_table_add(&map->symbols, sources[i]))
            profile_add_note(batch->profile, "Names in %s are missing: a symbol table is damaged.",
                             files->path);
    add_dart_symbols(map);
    symbol_table_sort(&map->symbols);
    if (files->code)
        plt_init(&map->plt, files->code, &map->symbols);
    return map;
}

void code_map_destroy(struct code_map *map)
{
    if (map->unwind)
        unwind_tables_destroy(map->unwind);
    plt_deinit(&map->plt);
    symbol_table_deinit(&map->symbols);
    free(map->dart_symbols);
    free(map);
}

static struct code named_code(struct code_map *map, const struct symbol *symbol)
{
    if (symbol->name != map->last_symbol) {
        map->last_symbol = symbol->name;
        map->last_name = symbol_name_intern(map->batch->profile, symbol->name);
    }
    return (struct code){ map->last_name, 0, symbol->addr, symbol->size };
}

static struct code stub_code(const struct code_map *map, const struct symbol *stub)
{
    SCOPED_FREE char *target = symbol_name_create(stub->name);
    SCOPED_FREE char *name = alloc_format("%s@plt", target);
    return (struct code){ profile_intern_string(map->batch->profile, name), 0, stub->addr,
                          stub->size };
}

/** The name of the function that does nothing but jump to @p body_addr, if there is just one. */
static const char *only_jumper_to(const struct code_map *map, uint64_t body_addr)
{
    struct symbol jumper = { 0 };
    VEC_FOR_EACH (entry, &map->symbols.entries) {
        struct stub stub;
        if (!stub_decode(map->files->code, entry->addr, &stub) || stub.kind != STUB_JUMP ||
            stub.operand != body_addr)
            continue;
        if (jumper.name && jumper.addr != entry->addr)
            return NULL;
        symbol_table_find(&map->symbols, entry->addr, &jumper);
    }
    return jumper.name;
}

struct code code_map_find(struct code_map *map, uint64_t elf_addr)
{
    struct symbol symbol;
    if (plt_find(&map->plt, elf_addr, &symbol))
        return stub_code(map, &symbol);
    if (symbol_table_find(&map->symbols, elf_addr, &symbol))
        return named_code(map, &symbol);
    if (!map->files->code)
        return batch_unnamed_code(map->batch, elf_addr, 0);

    if (!map->unwind)
        map->unwind = unwind_tables_create(map->files->code, map->files->debug);
    if (symbol_table_find_unsized(&map->symbols, map->unwind, elf_addr, &symbol))
        return named_code(map, &symbol);

    uint64_t start, end;
    if (!unwind_tables_function(map->unwind, elf_addr, &start, &end))
        return batch_unnamed_code(map->batch, elf_addr, 0);
    // The vDSO's exported functions are wrappers, each around a body of its own. Elsewhere, a
    // jump to a function says nothing about its other callers.
    const char *wrapper = map->files->is_vdso ? only_jumper_to(map, start) : NULL;
    if (wrapper)
        return named_code(map, &(struct symbol){ wrapper, start, end - start });
    return batch_unnamed_code(map->batch, start, end - start);
}
