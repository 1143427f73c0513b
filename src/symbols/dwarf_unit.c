// The cache of compilation units.
#include "symbols/dwarf_unit.h"

#include <dwarf.h>

#include "base/search.h"
#include "symbols/dwarf_die.h"

static struct dwarf_unit *unit_of(struct dwarf_units *units, Dwarf_CU *handle)
{
    uint32_t row = key_set_add(&units->known, (uintptr_t)handle);
    if (row == units->all.count) {
        struct dwarf_unit *unit = alloc_zeroed(1, sizeof(*unit));
        dwarf_cu_die(handle, &unit->root, NULL, NULL, NULL, NULL, NULL, NULL);
        vec_push(&units->all, unit);
    }
    return units->all.items[row];
}

void dwarf_units_deinit(struct dwarf_units *units)
{
    VEC_FOR_EACH (unit, &units->all) {
        vec_deinit(&(*unit)->outline);
        vec_deinit(&(*unit)->paths);
        line_table_deinit(&(*unit)->lines);
        free(*unit);
    }
    vec_deinit(&units->all);
    key_set_deinit(&units->known);
}

static bool add_to_outline(void *context, Dwarf_Die *die, uint32_t *parent)
{
    struct dwarf_unit *unit = context;
    switch (dwarf_tag(die)) {
    case DW_TAG_namespace:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: // has methods in Rust
    case DW_TAG_subprogram:
        vec_push(&unit->outline, (struct outline_item){ *die, *parent });
        *parent = unit->outline.count - 1;
        return true;
    case DW_TAG_lexical_block:
    case DW_TAG_module:
        return true;
    default:
        return false;
    }
}

struct dwarf_unit *dwarf_units_outline(struct dwarf_units *units, const Dwarf_Die *die)
{
    struct dwarf_unit *unit = unit_of(units, die->cu);
    if (!unit->has_outline && !die_walk(&unit->root, INDEX_NONE, add_to_outline, unit))
        units->is_damaged = true;
    unit->has_outline = true;
    return unit;
}

Dwarf_Die *dwarf_units_parent(struct dwarf_units *units, const Dwarf_Die *die)
{
    struct dwarf_unit *unit = dwarf_units_outline(units, die);
    struct outline_item *items = unit->outline.items;
    size_t i = COUNT_LEADING(item, items, unit->outline.count, item->die.addr < die->addr);
    if (i == unit->outline.count || items[i].die.addr != die->addr || items[i].parent == INDEX_NONE)
        return NULL;
    return &items[items[i].parent].die;
}

static void read_lines(struct dwarf_units *units, struct dwarf_unit *unit)
{
    // A split unit inherits both attributes from its skeleton.
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr_integrate(&unit->root, DW_AT_stmt_list, &attribute), &offset))
        return;
    const char *folder = die_string(&unit->root, DW_AT_comp_dir);

    const struct dwarf_file *file = units->file;
    while (file && file->dwarf != dwarf_cu_getdwarf(attribute.cu))
        file = file->shared;
    if (file && !line_table_init(&unit->lines, file->file, offset, folder))
        units->is_damaged = true;
    vec_resize(&unit->paths, unit->lines.files.count);
}

static struct dwarf_unit *unit_with_lines(struct dwarf_units *units, Dwarf_CU *handle)
{
    struct dwarf_unit *unit = unit_of(units, handle);
    if (!unit->has_lines)
        read_lines(units, unit);
    unit->has_lines = true;
    return unit;
}

const struct line_table *dwarf_units_lines(struct dwarf_units *units, Dwarf_CU *unit)
{
    return &unit_with_lines(units, unit)->lines;
}

string_id dwarf_units_path(struct dwarf_units *units, Dwarf_CU *unit, uint64_t number)
{
    struct dwarf_unit *known = unit_with_lines(units, unit);
    if (number >= known->paths.count)
        return 0;
    if (!known->paths.items[number]) {
        SCOPED_FREE char *path = line_table_path(&known->lines, number);
        known->paths.items[number] = profile_intern_string(units->profile, path);
    }
    return known->paths.items[number];
}

string_id dwarf_units_path_of(struct dwarf_units *units, Dwarf_Die *die, unsigned attribute)
{
    // An inherited number counts in the table of the unit that it was inherited from.
    Dwarf_Attribute value;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number))
        return 0;
    return dwarf_units_path(units, value.cu, number);
}
