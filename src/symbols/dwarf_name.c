// A function must have one name, whether it was inlined or called. In order of preference, that
// comes from its mangled name, from the symbol of its own code, or from the scopes around it.
#include "symbols/dwarf_name.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_die.h"
#include "symbols/symbol_name.h"

enum { MAX_SCOPES = 32, MAX_NAME_SIZE = 16 * KIB };

/** gcc's spellings of types, and the demangler's. None is longer than what it replaces. */
static const char *const spellings[][2] = {
    { "long long unsigned int", "unsigned long long" }, { "long long int", "long long" },
    { "long unsigned int", "unsigned long" },           { "long int", "long" },
    { "short unsigned int", "unsigned short" },         { "short int", "short" },
};

static char *name_of_function(const struct dwarf_namer *namer, Dwarf_Die *function, unsigned depth);

static void respell_types(char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        for (char *at = name; (at = strstr(at, spellings[i][0]));) {
            const char *rest = at + strlen(spellings[i][0]);
            at = mempcpy(at, spellings[i][1], strlen(spellings[i][1]));
            memmove(at, rest, strlen(rest) + 1);
        }
    }
}

static const char *plain_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_name);
    return name && *name && strnlen(name, MAX_NAME_SIZE) < MAX_NAME_SIZE ? name : NULL;
}

static char *demangled_name(Dwarf_Die *function)
{
    const char *symbol = die_string(function, DW_AT_linkage_name);
    if (!symbol)
        symbol = die_string(function, DW_AT_MIPS_linkage_name);
    return symbol && symbol_is_mangled(symbol) ? symbol_name_create(symbol) : NULL;
}

/** The name of the symbol that starts at @p elf_addr, or 0. */
static string_id symbol_at(const struct dwarf_namer *namer, uint64_t elf_addr)
{
    struct code code = code_map_find(namer->code, elf_addr);
    return code.start == elf_addr && !(code.flags & FUNCTION_UNNAMED) ? code.name : 0;
}

static char *name_of_own_symbol(const struct dwarf_namer *namer, Dwarf_Die *function)
{
    const char *name = plain_name(function);
    uint32_t row = key_set_find(&namer->bodies->origins, (uintptr_t)die_origin(function).addr);
    if (!name || row == INDEX_NONE)
        return NULL;
    const char *symbol = profile_string(namer->units->profile,
                                        symbol_at(namer, namer->bodies->addresses.items[row]));

    // If the linker folded equal functions, the symbol may be another's. So it must resemble the
    // name, unless that is one of a library's internal aliases, such as __libc_malloc.
    bool is_own = name[0] == '_' || memmem(symbol, strlen(symbol), name, strcspn(name, "<"));
    return *symbol && is_own ? alloc_string(symbol) : NULL;
}

static bool is_in_c(Dwarf_Die *die)
{
    Dwarf_Die root;
    int language = dwarf_diecu(die, &root, NULL, NULL) ? dwarf_srclang(&root) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
}

/** A lambda is a class without a name whose member is its call operator. */
static const char *name_of_scope(Dwarf_Die *scope, const char *member)
{
    const char *name = plain_name(scope);
    if (name && !text_starts_with(name, "<lambda"))
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return name || text_starts_with(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

/** Puts the scopes around @p declaration before @p name. */
static char *qualify(const struct dwarf_namer *namer, Dwarf_Die *declaration, const char *name,
                     unsigned depth)
{
    Dwarf_Die *parent = depth < MAX_SCOPES ? dwarf_units_parent(namer->units, declaration) : NULL;
    if (!parent)
        return alloc_string(name);

    Dwarf_Die scope = die_declaration(parent);
    SCOPED_FREE char *prefix = dwarf_tag(parent) == DW_TAG_subprogram
                                   ? name_of_function(namer, parent, depth + 1)
                                   : qualify(namer, &scope, name_of_scope(&scope, name), depth + 1);
    return prefix ? alloc_format("%s::%s", prefix, name) : alloc_string(name);
}

static char *name_from_scopes(const struct dwarf_namer *namer, Dwarf_Die *function, unsigned depth)
{
    const char *name = plain_name(function);
    if (!name)
        return NULL;
    Dwarf_Die declaration = die_declaration(function);
    if (is_in_c(&declaration))
        return symbol_name_create(name);
    char *qualified = qualify(namer, &declaration, name, depth);
    demangle_trim_cpp(qualified);
    respell_types(qualified);
    return qualified;
}

static char *name_of_function(const struct dwarf_namer *namer, Dwarf_Die *function, unsigned depth)
{
    char *name = demangled_name(function);
    if (!name)
        name = name_of_own_symbol(namer, function);
    return name ? name : name_from_scopes(namer, function, depth);
}

/** Consumes @p name, which may be NULL. */
static string_id intern(const struct dwarf_namer *namer, char *name)
{
    string_id id = name ? profile_intern_string(namer->units->profile, name) : 0;
    free(name);
    return id;
}

string_id dwarf_name_of_body(const struct dwarf_namer *namer, Dwarf_Die *function,
                             uint64_t body_addr)
{
    string_id name = intern(namer, demangled_name(function));
    if (!name)
        name = symbol_at(namer, body_addr);
    return name ? name : intern(namer, name_from_scopes(namer, function, 0));
}

string_id dwarf_name_of_callee(const struct dwarf_namer *namer, Dwarf_Die *call)
{
    return intern(namer, name_of_function(namer, call, 0));
}
