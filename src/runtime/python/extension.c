// Follows jumps backward from a function to the pointers that can lead to it.
#include "runtime/python/extension.h"

#include <elf.h>

enum { MAX_FUNCTIONS_FOLLOWED = 24 };

static void find_pointers(struct python_extension *extension, const struct static_data *data)
{
    struct code_range text = { 0 };
    struct cursor bytes = data->file->section(data->file->context, ".text", &text.start);
    text.end = text.start + cursor_left(&bytes);

    VEC_FOR_EACH (use, &extension->references.uses)
        if (code_range_holds(text, use->target))
            key_set_add(&extension->pointed_at, use->target);
    for (size_t i = 0; i < ARRAY_SIZE(data->sections); i++)
        for (size_t index = 0; index < data->sections[i].count; index++)
            if (code_range_holds(text, data->sections[i].words[index]))
                key_set_add(&extension->pointed_at, data->sections[i].words[index]);
}

static void find_exports(struct python_extension *extension)
{
    uint64_t addr;
    struct cursor symbols = extension->file.section(extension->file.context, ".dynsym", &addr);
    Elf64_Sym symbol;
    for (const uint8_t *bytes; (bytes = cursor_take(&symbols, sizeof(symbol)));) {
        memcpy(&symbol, bytes, sizeof(symbol));
        key_set_add(&extension->exported, symbol.st_value);
    }
}

struct python_extension python_extension_read(const struct runtime_file *file,
                                              const struct python_release *release)
{
    struct python_extension extension = { .file = *file };
    if (!python_builtins_are_in(file))
        return extension;
    SCOPED_DEINIT(static_data) struct static_data data = static_data_read(file);
    extension.builtins = python_builtins_read(&data, release);
    if (extension.builtins.by_addr.count) {
        extension.references = references_read(file);
        find_pointers(&extension, &data);
        find_exports(&extension);
    }
    return extension;
}

void python_extension_deinit(struct python_extension *extension)
{
    python_builtins_deinit(&extension->builtins);
    references_deinit(&extension->references);
    key_set_deinit(&extension->pointed_at);
    key_set_deinit(&extension->exported);
}

/** Empty if there is none. */
static struct code_range function_at(const struct runtime_file *file, uint64_t addr)
{
    struct code_range range;
    return file->function(file->context, addr, &range.start, &range.end) ? range
                                                                         : (struct code_range){ 0 };
}

static uint64_t other_part_of(const struct runtime_file *file, uint64_t start)
{
    return references_other_part(file, function_at(file, start)).start;
}

const char *python_extension_name(const struct python_extension *extension, uint64_t start)
{
    if (!extension->builtins.by_addr.count)
        return NULL;
    return python_builtins_name(&extension->builtins, start)
               ?: python_builtins_name(&extension->builtins,
                                       other_part_of(&extension->file, start));
}

static void add_predecessors(const struct python_extension *extension, uint64_t start,
                             struct key_set *functions)
{
    uint64_t other = other_part_of(&extension->file, start);
    if (other)
        key_set_add(functions, other);
    VEC_FOR_EACH (jump, &extension->references.jumps) {
        uint64_t jumper =
            jump->target == start ? function_at(&extension->file, jump->addr).start : 0;
        if (jumper)
            key_set_add(functions, jumper);
    }
}

const char *python_extension_tail_caller(const struct python_extension *extension, uint64_t start)
{
    // Other files may point at an exported function, or jump to it.
    if (!extension->builtins.by_addr.count || key_set_has(&extension->exported, start) ||
        key_set_has(&extension->exported, other_part_of(&extension->file, start) ?: start))
        return NULL;

    SCOPED_DEINIT(key_set) struct key_set functions = { 0 };
    key_set_add(&functions, start);
    const char *found = NULL;
    for (size_t i = 0; i < functions.keys.count; i++) {
        uint64_t function = functions.keys.items[i];
        const char *name = python_builtins_name(&extension->builtins, function);
        bool is_other_way =
            name ? found && strcmp(found, name) : key_set_has(&extension->pointed_at, function);
        if (is_other_way || functions.keys.count > MAX_FUNCTIONS_FOLLOWED)
            return NULL;
        if (name)
            found = name;
        else
            add_predecessors(extension, function, &functions);
    }
    return found;
}
