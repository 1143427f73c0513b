// Parsing /proc/kallsyms. Its lines read "ADDRESS TYPE NAME", then "\t[OWNER]" outside the kernel
// proper. The kernel's own symbols come first, in order; the others follow in no order.
#include "symbols/kallsyms.h"

#include <fcntl.h>

#include "base/search.h"
#include "base/text.h"
#include "symbols/symbol_name.h"

enum { READ_SIZE = 64 * KIB };

static bool is_function(char type, const char *name)
{
    return strchr("tTwW", type) && strcmp(name, "_etext") && strcmp(name, "_einittext");
}

static uint32_t add_text(struct kallsyms *list, const char *text)
{
    size_t offset = list->text.count;
    vec_append(&list->text, text, strlen(text) + 1);
    return offset;
}

static const char *owner_of(const struct kallsyms *list, const struct kallsyms_entry *entry)
{
    return list->text.items + entry->owner;
}

/** Parses the line from @p line to its newline at @p end. */
static void add_line(struct kallsyms *list, char *line, char *end)
{
    *end = '\0';
    char *rest;
    struct kallsyms_entry entry = { .addr = strtoull(line, &rest, 16) };
    if (!entry.addr || end - rest < 4)
        return;

    char *name = rest + 3;
    char *owner = strchrnul(name, '\t');
    if (*owner)
        *owner++ = '\0';
    if (list->entries.count)
        entry.owner = list->entries.items[list->entries.count - 1].owner;
    if (strcmp(owner, owner_of(list, &entry)))
        entry.owner = add_text(list, owner);
    entry.name = is_function(rest[1], name) ? add_text(list, name) : 0;
    vec_push(&list->entries, entry);
}

/** Parses the whole lines of @p text. Moves the rest to its start, and returns its size. */
static size_t add_lines(struct kallsyms *list, char *text, size_t size)
{
    size_t start = 0;
    for (char *end; (end = memchr(text + start, '\n', size - start));) {
        add_line(list, text + start, end);
        start = end + 1 - text;
    }
    memmove(text, text + start, size - start);
    return size - start;
}

/** Whether the kernel's own symbols, as far as they were read, enclose the addresses. */
static bool encloses(const struct kallsyms *list, uint64_t lowest_addr, uint64_t highest_addr)
{
    if (!list->entries.count)
        return false;
    const struct kallsyms_entry *last = &list->entries.items[list->entries.count - 1];
    return !*owner_of(list, last) && list->entries.items[0].addr <= lowest_addr &&
           highest_addr < last->addr;
}

static int compare_entries(const void *left, const void *right)
{
    const struct kallsyms_entry *a = left, *b = right;
    return COMPARE(a->addr, b->addr);
}

static bool is_sorted(const struct kallsyms *list)
{
    for (size_t i = 1; i < list->entries.count; i++)
        if (list->entries.items[i - 1].addr > list->entries.items[i].addr)
            return false;
    return true;
}

struct cairn_error *kallsyms_read(struct kallsyms *list, const char *path, uint64_t lowest_addr,
                                  uint64_t highest_addr)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);

    // Nearly all the time goes to the kernel's printing, so stop as early as possible.
    SCOPED_VEC VEC(char) unparsed = { 0 };
    for (add_text(list, ""); !encloses(list, lowest_addr, highest_addr);) {
        vec_reserve(&unparsed, unparsed.count + READ_SIZE);
        ssize_t size = read(fd, unparsed.items + unparsed.count, READ_SIZE);
        if (size < 0)
            return error_from_errno("cannot read %s", path);
        if (!size)
            break;
        unparsed.count = add_lines(list, unparsed.items, unparsed.count + size);
    }
    if (!list->entries.count)
        return error_create("%s hides its addresses from this user (kernel.kptr_restrict)", path);
    if (!is_sorted(list))
        vec_sort(&list->entries, compare_entries);
    return NULL;
}

uint64_t kallsyms_address_of(const char *path, const char *name)
{
    SCOPED_FILE FILE *file = fopen(path, "re");
    SCOPED_FREE char *ending = alloc_format(" %s\n", name);
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
        if (text_ends_with(line, ending))
            return strtoull(line, NULL, 16);
    return 0;
}

bool kallsyms_is_built_in(const struct kallsyms *list, uint64_t lowest_addr, uint64_t highest_addr)
{
    const struct kallsyms_entry *entries = list->entries.items;
    size_t first = COUNT_LEADING(row, entries, list->entries.count, row->addr <= lowest_addr);
    size_t end = COUNT_LEADING(row, entries, list->entries.count, row->addr <= highest_addr);
    return first && end < list->entries.count && !*owner_of(list, &entries[first - 1]) &&
           !*owner_of(list, &entries[end - 1]) && entries[end - 1].name;
}

/** The best name among the entries that share the address of the one at @p last, or NULL. */
static const char *best_alias(const struct kallsyms *list, size_t last)
{
    const struct kallsyms_entry *entries = list->entries.items;
    struct alias best = { 0 };
    for (size_t i = last + 1; i-- > 0 && entries[i].addr == entries[last].addr;) {
        struct alias alias = { .name = list->text.items + entries[i].name };
        if (entries[i].name && (!best.name || alias_is_better(&alias, &best)))
            best = alias;
    }
    return best.name;
}

/** The list has no sizes, and code that it does not show may lie between two owners. */
static uint64_t certain_size(struct kallsyms *list, size_t index)
{
    const struct kallsyms_entry *entry = &list->entries.items[index];
    const char *owner = owner_of(list, entry);
    if (!strcmp(owner, "[bpf]"))
        return bpf_functions_size(&list->bpf, entry->addr);

    uint64_t rest_of_page = getpagesize() - entry->addr % getpagesize();
    if (index + 1 == list->entries.count)
        return rest_of_page;
    uint64_t distance = entry[1].addr - entry->addr;
    return strcmp(owner, owner_of(list, entry + 1)) ? MIN(distance, rest_of_page) : distance;
}

bool kallsyms_find(struct kallsyms *list, uint64_t addr, struct symbol *out)
{
    size_t count = COUNT_LEADING(row, list->entries.items, list->entries.count, row->addr <= addr);
    if (!count)
        return false;
    struct symbol symbol = { best_alias(list, count - 1), list->entries.items[count - 1].addr,
                             certain_size(list, count - 1) };
    if (!symbol.name || addr - symbol.addr >= symbol.size)
        return false;
    *out = symbol;
    return true;
}

void kallsyms_deinit(struct kallsyms *list)
{
    vec_deinit(&list->text);
    vec_deinit(&list->entries);
    bpf_functions_deinit(&list->bpf);
}
