// Thin helpers over libdw.
#include "symbols/dwarf_die.h"

#include <dwarf.h>

enum { MAX_REFERENCES = 16, MAX_DEPTH = 1024 };

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) ? 0 : number;
}

/** Replaces @p die by the entry that it refers to, if it has that attribute. */
static bool follow(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute reference;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, attribute, &reference), &target))
        return false;
    *die = target;
    return true;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    for (int i = 0; i < MAX_REFERENCES; i++)
        if (!follow(&origin, DW_AT_abstract_origin))
            break;
    return origin;
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
    Dwarf_Die declaration = die_origin(die);
    for (int i = 0; i < MAX_REFERENCES; i++)
        if (!follow(&declaration, DW_AT_specification) && !follow(&declaration, DW_AT_signature))
            break;
    return declaration;
}

struct walk {
    die_visitor *visit;
    void *context;
    const void *last_visited;
};

static bool walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
    Dwarf_Die die;
    int status = dwarf_child(parent, &die);
    for (; !status; status = dwarf_siblingof(&die, &die)) {
        // A sibling link that leads back among visited entries would make the walk exponential.
        if (die.addr <= walk->last_visited || depth == MAX_DEPTH)
            return false;
        walk->last_visited = die.addr;
        uint32_t inner_scope = scope;
        if (walk->visit(walk->context, &die, &inner_scope) &&
            !walk_children(walk, &die, inner_scope, depth + 1))
            return false;
    }
    return status > 0;
}

bool die_walk(Dwarf_Die *root, uint32_t scope, die_visitor *visit, void *context)
{
    struct walk walk = { visit, context, root->addr };
    return walk_children(&walk, root, scope, 0);
}
