// Turning the results of a search into the functions and calls of the profile.
#include "symbols/dwarf_resolve.h"

#include <dwarf.h>

#include "symbols/dwarf_die.h"
#include "symbols/dwarf_name.h"

enum { MAX_ENTRY_PADDING = 32 }; // Room for patching may come between a symbol and its DWARF.

/** A scope, in the profile's terms. */
struct frame {
    uint32_t function; // PROFILE_NONE: adds no frame
    string_id call_file;
    uint32_t call_line;
};

struct resolver {
    const struct batch *batch;
    struct dwarf_search search;
    struct dwarf_namer namer;
    VEC(struct frame) frames; // one for each scope
    struct key_set callees;   // the address of each die_origin() that was named
    VEC(uint32_t) callee_functions;
    VEC(struct profile_call) calls; // of the location being resolved
};

static void resolver_deinit(struct resolver *resolver)
{
    dwarf_search_deinit(&resolver->search);
    vec_deinit(&resolver->frames);
    key_set_deinit(&resolver->callees);
    vec_deinit(&resolver->callee_functions);
    vec_deinit(&resolver->calls);
}

static uint32_t add_function(const struct resolver *resolver, Dwarf_Die *origin, string_id name)
{
    if (!name)
        return PROFILE_NONE;
    struct profile_function function = {
        .name = name,
        .module = resolver->batch->module,
        .file = dwarf_units_path_of(resolver->namer.units, origin, DW_AT_decl_file),
        .line = die_number(origin, DW_AT_decl_line),
    };
    return batch_intern_function(resolver->batch, function);
}

/** gold leaves a discarded function at its offset in its section, which may be in live code. */
static bool starts_inside_a_symbol(const struct resolver *resolver, uint64_t body_addr)
{
    struct code code = code_map_find(resolver->namer.code, body_addr);
    return !(code.flags & FUNCTION_UNNAMED) && body_addr - code.start > MAX_ENTRY_PADDING;
}

static struct frame frame_of(struct resolver *resolver, struct call_scope *scope)
{
    if (scope->is_part_of_parent)
        return (struct frame){ .function = PROFILE_NONE };
    Dwarf_Die origin = die_origin(&scope->die);
    if (scope->parent == INDEX_NONE) {
        if (starts_inside_a_symbol(resolver, scope->body_addr))
            return (struct frame){ .function = PROFILE_NONE };
        string_id name = dwarf_name_of_body(&resolver->namer, &scope->die, scope->body_addr);
        return (struct frame){ .function = add_function(resolver, &origin, name) };
    }

    uint32_t row = key_set_add(&resolver->callees, (uintptr_t)origin.addr);
    if (row == resolver->callee_functions.count) {
        string_id name = dwarf_name_of_callee(&resolver->namer, &origin);
        vec_push(&resolver->callee_functions, add_function(resolver, &origin, name));
    }
    return (struct frame){
        .function = resolver->callee_functions.items[row],
        .call_file = dwarf_units_path_of(resolver->namer.units, &scope->die, DW_AT_call_file),
        .call_line = die_number(&scope->die, DW_AT_call_line),
    };
}

/** Fills `calls`, outermost first. False unless the outermost function has a name. */
static bool collect_calls(struct resolver *resolver, const struct finding *finding)
{
    resolver->calls.count = 0;
    string_id file = finding->file;
    uint32_t line = finding->line;
    bool is_named = false;
    for (uint32_t i = finding->scope; i != INDEX_NONE;
         i = resolver->search.scopes.items[i].parent) {
        const struct frame *frame = &resolver->frames.items[i];
        is_named = frame->function != PROFILE_NONE;
        if (is_named)
            vec_push(&resolver->calls,
                     (struct profile_call){ frame->function, file, line, TIER_UNKNOWN });
        if (!resolver->search.scopes.items[i].is_part_of_parent) {
            file = frame->call_file;
            line = frame->call_line;
        }
    }

    struct profile_call *calls = resolver->calls.items;
    for (size_t i = 0, count = resolver->calls.count; i < count / 2; i++) {
        struct profile_call inner = calls[i];
        calls[i] = calls[count - 1 - i];
        calls[count - 1 - i] = inner;
    }
    return is_named;
}

static void resolve_finding(struct resolver *resolver, const struct finding *finding)
{
    const struct batch_entry *entry = finding->entry;
    struct code code = code_map_find(resolver->namer.code, entry->address);
    if (collect_calls(resolver, finding))
        profile_resolve_location(resolver->batch->profile, entry->location, code.start, code.size,
                                 resolver->calls.items, resolver->calls.count);
    else
        batch_resolve(resolver->batch, entry, &code, finding->file, finding->line);
}

static bool has_package(const struct batch *batch, const struct elf_file *file)
{
    SCOPED_FREE char *path = alloc_format("%s.dwp", batch_module_path(batch));
    SCOPED_FD int fd = root_open(file->root, path);
    return fd >= 0;
}

static struct cairn_error *resolve(const struct batch *batch, struct elf_file *file,
                                   struct code_map *code)
{
    SCOPED(dwarf_file) struct dwarf_file *dwarf = NULL;
    struct cairn_error *err = dwarf_file_open(file, batch_module_path(batch), &dwarf);
    if (err)
        return err;

    SCOPED_DEINIT(dwarf_units)
    struct dwarf_units units = { .file = dwarf, .profile = batch->profile };
    SCOPED_DEINIT(resolver) struct resolver resolver = { .batch = batch };
    dwarf_search_init(&resolver.search, &units, batch);
    resolver.namer = (struct dwarf_namer){ &units, code, &resolver.search.bodies };

    // Naming waits for the whole search: a function may have its own code in a later unit.
    VEC_FOR_EACH (scope, &resolver.search.scopes)
        vec_push(&resolver.frames, frame_of(&resolver, scope));
    VEC_FOR_EACH (finding, &resolver.search.findings)
        if (finding->unit)
            resolve_finding(&resolver, finding);

    if (units.is_damaged)
        return error_create("its debug information is damaged");
    if (resolver.search.lacks_split_unit)
        return error_create("a .dwo file cannot be found%s",
                            has_package(batch, file) ? ", and the .dwp file cannot be used" : "");
    return NULL;
}

void dwarf_resolve(const struct batch *batch, struct elf_file *file, struct code_map *code)
{
    if (!elf_file_has_dwarf(file))
        return;
    SCOPED(error) struct cairn_error *err = resolve(batch, file, code);
    if (err)
        profile_add_note(batch->profile, "Lines or inlined calls in %s are missing: %s.",
                         batch_module_path(batch), error_message(err));
}
