// The search narrows down in three steps: from the file to units, to functions, to inlined calls.
// In each, an entry claims the addresses in its ranges that its parent has claimed.
#include "symbols/dwarf_search.h"

#include <dwarf.h>

#include "base/search.h"
#include "symbols/dwarf_die.h"

// Entries can share lists of ranges, so a small hostile file could otherwise take hours.
enum { MAX_STEPS = 1 << 27 };

struct searcher {
    struct dwarf_search *result;
    struct dwarf_units *units;
    uint64_t code_start;
    int64_t steps_left;
    struct finding *findings; // those being worked on, sorted by address
    size_t count;
};

/** Goes through the address ranges of an entry. Starts as zeros, apart from `die`. */
struct ranges {
    Dwarf_Die *die;
    ptrdiff_t position;
    Dwarf_Addr base, start, end;
};

/** Linkers move discarded code to address 0 or thereabouts, below all real code. */
static uint64_t find_code_start(struct elf_file *file)
{
    uint64_t lowest = UINT64_MAX;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            lowest = MIN(lowest, header.sh_addr);
    }
    return lowest;
}

/** Steps to the next range of code that the linker kept. */
static bool next_range(struct searcher *searcher, struct ranges *ranges)
{
    while (searcher->steps_left-- > 0) {
        ranges->position = dwarf_ranges(ranges->die, ranges->position, &ranges->base,
                                        &ranges->start, &ranges->end);
        if (ranges->position <= 0)
            return false;
        if (ranges->start >= searcher->code_start && ranges->start < ranges->end)
            return true;
    }
    return false;
}

struct span {
    struct finding *begin, *end;
};

static struct span findings_between(struct searcher *searcher, uint64_t start, uint64_t end)
{
    struct finding *all = searcher->findings;
    size_t first = COUNT_LEADING(finding, all, searcher->count, finding->entry->address < start);
    size_t last = first;
    while (last < searcher->count && all[last].entry->address < end && searcher->steps_left-- > 0)
        last++;
    return (struct span){ all + first, all + last };
}

/** Returns how many addresses had no unit before. */
static size_t claim_for_unit(struct searcher *searcher, uint64_t start, uint64_t end,
                             Dwarf_Off unit)
{
    size_t claimed = 0;
    struct span span = findings_between(searcher, start, end);
    for (struct finding *finding = span.begin; finding < span.end; finding++) {
        if (!finding->unit) {
            finding->unit = unit;
            claimed++;
        }
    }
    return claimed;
}

static void find_units(struct searcher *searcher)
{
    Dwarf *dwarf = searcher->units->file->dwarf;
    size_t unclaimed = searcher->count;

    SCOPED_DEINIT(key_set) struct key_set indexed = { 0 };
    Dwarf_Aranges *index;
    size_t count;
    if (dwarf_getaranges(dwarf, &index, &count))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        dwarf_getarangeinfo(dwarf_onearange(index, i), &start, &size, &unit);
        key_set_add(&indexed, unit);
        if (start >= searcher->code_start)
            unclaimed -= claim_for_unit(searcher, start, start + size, unit);
    }

    // clang leaves its units out of the index, and a program may mix compilers.
    Dwarf_Off next;
    size_t header_size;
    for (Dwarf_Off at = 0; unclaimed; at = next) {
        int status = dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL);
        if (status || next <= at) {
            searcher->units->is_damaged |= status <= 0;
            break;
        }
        Dwarf_Off unit = at + header_size;
        Dwarf_Die root;
        if (key_set_has(&indexed, unit) || !dwarf_offdie(dwarf, unit, &root))
            continue;
        for (struct ranges ranges = { .die = &root }; next_range(searcher, &ranges);)
            unclaimed -= claim_for_unit(searcher, ranges.start, ranges.end, unit);
    }
}

/** Moves the addresses of a range from scope @p from to @p to. Returns whether there were any. */
static bool claim_for_scope(struct searcher *searcher, const struct ranges *range, uint32_t from,
                            uint32_t to)
{
    bool has_claimed = false;
    struct span span = findings_between(searcher, range->start, range->end);
    for (struct finding *finding = span.begin; finding < span.end; finding++) {
        if (finding->scope == from) {
            finding->scope = to;
            has_claimed = true;
        }
    }
    return has_claimed;
}

/** gcc splits a function in two, and if it then joins the parts again, shows that as a call. */
static bool is_rejoined_part(Dwarf_Die *call, Dwarf_Die *caller)
{
    return die_origin(call).addr == die_origin(caller).addr &&
           die_number(call, DW_AT_call_line) == die_number(call, DW_AT_decl_line) &&
           die_number(call, DW_AT_call_column) == die_number(call, DW_AT_decl_column);
}

static bool visit_inlined_call(void *context, Dwarf_Die *die, uint32_t *scope)
{
    struct searcher *searcher = context;
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_inlined_subroutine)
        return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;

    uint32_t inner = searcher->result->scopes.count;
    bool has_claimed = false;
    for (struct ranges ranges = { .die = die }; next_range(searcher, &ranges);)
        has_claimed |= claim_for_scope(searcher, &ranges, *scope, inner);
    if (!has_claimed)
        return false;

    bool is_part = is_rejoined_part(die, &searcher->result->scopes.items[*scope].die);
    vec_push(&searcher->result->scopes,
             (struct call_scope){ .die = *die, .parent = *scope, .is_part_of_parent = is_part });
    *scope = inner;
    return true;
}

static void add_body(struct function_bodies *bodies, Dwarf_Die *function, uint64_t elf_addr)
{
    if (key_set_add(&bodies->origins, (uintptr_t)die_origin(function).addr) ==
        bodies->addresses.count)
        vec_push(&bodies->addresses, elf_addr);
}

static void search_function(struct searcher *searcher, Dwarf_Die *function)
{
    struct dwarf_search *result = searcher->result;
    uint32_t scope = result->scopes.count;
    uint64_t body_addr = 0;
    bool has_claimed = false;
    for (struct ranges ranges = { .die = function }; next_range(searcher, &ranges);) {
        body_addr = body_addr ? body_addr : ranges.start;
        has_claimed |= claim_for_scope(searcher, &ranges, INDEX_NONE, scope);
    }
    if (body_addr)
        add_body(&result->bodies, function, body_addr);
    if (!has_claimed)
        return;

    vec_push(&result->scopes,
             (struct call_scope){ .die = *function, .parent = INDEX_NONE, .body_addr = body_addr });
    if (!die_walk(function, scope, visit_inlined_call, searcher))
        searcher->units->is_damaged = true;
}

static void find_lines(struct searcher *searcher, Dwarf_CU *unit)
{
    SCOPED_FREE struct line_query *queries = alloc_zeroed(searcher->count, sizeof(*queries));
    for (size_t i = 0; i < searcher->count; i++)
        queries[i].elf_addr = searcher->findings[i].entry->address;
    line_table_find(dwarf_units_lines(searcher->units, unit), searcher->code_start, queries,
                    searcher->count);
    for (size_t i = 0; i < searcher->count; i++) {
        if (queries[i].is_found) {
            searcher->findings[i].file = dwarf_units_path(searcher->units, unit, queries[i].file);
            searcher->findings[i].line = queries[i].line;
        }
    }
}

static void search_unit(struct searcher *searcher, Dwarf_Off offset)
{
    struct dwarf_units *units = searcher->units;
    Dwarf_Die root;
    if (!dwarf_offdie(units->file->dwarf, offset, &root)) {
        units->is_damaged = true;
        return;
    }
    if (!dwarf_file_follow_skeleton(units->file, &root))
        searcher->result->lacks_split_unit = true;

    find_lines(searcher, root.cu);
    struct dwarf_unit *unit = dwarf_units_outline(units, &root);
    VEC_FOR_EACH (item, &unit->outline)
        if (dwarf_tag(&item->die) == DW_TAG_subprogram)
            search_function(searcher, &item->die);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->unit != b->unit ? COMPARE(a->unit, b->unit) : COMPARE(a->entry, b->entry);
}

void dwarf_search_init(struct dwarf_search *search, struct dwarf_units *units,
                       const struct batch *batch)
{
    *search = (struct dwarf_search){ 0 };
    VEC_FOR_EACH (entry, &batch->entries)
        vec_push(&search->findings, (struct finding){ .entry = entry, .scope = INDEX_NONE });

    struct searcher searcher = {
        .result = search,
        .units = units,
        .code_start = find_code_start(units->file->file),
        .steps_left = MAX_STEPS,
        .findings = search->findings.items,
        .count = search->findings.count,
    };
    find_units(&searcher);
    vec_sort(&search->findings, compare_findings);

    for (size_t done = 0; done < search->findings.count; done += searcher.count) {
        searcher.findings = search->findings.items + done;
        Dwarf_Off unit = searcher.findings[0].unit;
        searcher.count = COUNT_LEADING(finding, searcher.findings, search->findings.count - done,
                                       finding->unit == unit);
        if (unit)
            search_unit(&searcher, unit);
    }
    units->is_damaged |= searcher.steps_left < 0;
}

void dwarf_search_deinit(struct dwarf_search *search)
{
    vec_deinit(&search->findings);
    vec_deinit(&search->scopes);
    vec_deinit(&search->bodies.addresses);
    key_set_deinit(&search->bodies.origins);
}
