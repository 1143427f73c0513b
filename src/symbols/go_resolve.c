// Follows the table as runtime.CallersFrames does, and chooses the frames of the script view.
#include "symbols/go_resolve.h"

#include <ctype.h>

#include "base/text.h"
#include "symbols/go_file.h"

enum { MAX_INLINE_DEPTH = 256, ROLE_SEARCH_FUNCTIONS = 8192 };

struct resolver {
    const struct batch *batch;
    struct go_table table;
    uint8_t wrapper_role;
    bool is_damaged;
};

/** That of generated wrappers is the highest in every version, and the runtime has some. */
static uint8_t find_wrapper_role(const struct go_table *table)
{
    uint8_t highest = 1;
    struct go_function function;
    for (uint32_t i = 0; i < MIN(table->count, ROLE_SEARCH_FUNCTIONS); i++)
        if (go_table_function_at(table, i, &function))
            highest = MAX(highest, function.role);
    return highest;
}

/** The script view has what a traceback prints, and the runtime's work that a program can avoid. */
static uint32_t flags_of(const char *name)
{
    static const char *const services[] = {
        "cgocall",        "chanrecv",      "chansend", "selectgo", "mallocgc",
        "growslice",      "newstack",      "gopanic",  "bgsweep",  "bgscavenge",
        "gcBgMarkWorker", "gcAssistAlloc", "schedule", "sysmon",
    };
    if (!text_starts_with(name, "runtime."))
        return strchr(name, '.') && !text_starts_with(name, "runtime/internal/") &&
                       !text_starts_with(name, "internal/runtime/")
                   ? FUNCTION_SCRIPT
                   : 0;
    const char *member = name + strlen("runtime.");
    for (size_t i = 0; i < ARRAY_SIZE(services); i++)
        if (!strcmp(member, services[i]))
            return FUNCTION_SCRIPT_RELEVANT;
    return isupper((unsigned char)*member) && !strchr(member, '.') ? FUNCTION_SCRIPT_RELEVANT : 0;
}

/** Go prints all instances of a generic function as one, `main.Map[...]`. */
static string_id intern_name(struct profile *profile, const char *name)
{
    const char *open = strchr(name, '['), *close = strrchr(name, ']');
    if (!open || !close || close < open)
        return profile_intern_string(profile, name);
    SCOPED_FREE char *short_name = alloc_format("%.*s[...%s", (int)(open - name), name, close);
    return profile_intern_string(profile, short_name);
}

/** Describes the source-level frame of @p callee that the instruction at @p addr belongs to. */
static bool describe(struct resolver *resolver, const struct go_function *function, uint64_t addr,
                     const struct go_inlined_call *callee, struct profile_call *out)
{
    const struct go_table *table = &resolver->table;
    struct profile *profile = resolver->batch->profile;
    const char *name = go_table_name(table, callee->name);
    if (!name)
        return false;
    int32_t line = 0;
    go_table_value(table, function, function->lines, addr, &line, NULL);
    string_id file = profile_intern_string(profile, go_table_file(table, function, addr) ?: "");
    struct profile_function row = {
        .name = intern_name(profile, name),
        .module = resolver->batch->module,
        .file = file,
        .line = callee->first_line,
        .flags = callee->role == resolver->wrapper_role ? 0 : flags_of(name),
    };
    *out = (struct profile_call){ profile_intern_function(profile, &row), file, MAX(line, 0),
                                  TIER_UNKNOWN };
    return true;
}

/** Fills the end of @p calls, and returns the outermost, or NULL if the table is damaged. */
static struct profile_call *collect_calls(struct resolver *resolver,
                                          const struct go_function *function, uint64_t addr,
                                          struct profile_call calls[MAX_INLINE_DEPTH])
{
    struct profile_call *call = calls + MAX_INLINE_DEPTH - 1;
    for (int32_t index;
         go_table_value(&resolver->table, function, function->inlined_calls, addr, &index, NULL) &&
         index >= 0;
         call--) {
        struct go_inlined_call callee;
        if (call == calls || !go_table_inlined_call(&resolver->table, function, index, &callee) ||
            !describe(resolver, function, addr, &callee, call))
            return NULL;
        addr = callee.call_addr;
    }
    const struct go_inlined_call own = { function->name, function->first_line, function->role, 0 };
    return describe(resolver, function, addr, &own, call) ? call : NULL;
}

static bool resolve_entry(struct resolver *resolver, const struct batch_entry *entry)
{
    struct go_function function;
    if (!go_table_function(&resolver->table, entry->address, &function)) {
        resolver->is_damaged |= function.start != 0;
        return false;
    }

    struct profile *profile = resolver->batch->profile;
    struct profile_call calls[MAX_INLINE_DEPTH];
    struct profile_call *outermost = collect_calls(resolver, &function, entry->address, calls);
    uint64_t size = function.end - function.start;
    if (outermost) {
        profile_resolve_location(profile, entry->location, function.start, size, outermost,
                                 calls + MAX_INLINE_DEPTH - outermost);
        return true;
    }

    resolver->is_damaged = true;
    const char *name = go_table_name(&resolver->table, function.name);
    if (name)
        batch_resolve(
            resolver->batch, entry,
            &(struct code){ intern_name(profile, name), flags_of(name), function.start, size }, 0,
            0);
    return name;
}

void go_resolve(struct batch *batch, struct elf_file *file)
{
    if (!go_file_is_go(file))
        return;
    struct resolver resolver = { .batch = batch };
    enum go_table_status status = go_file_find_table(file, &resolver.table);
    if (status == GO_TABLE_FOUND) {
        resolver.wrapper_role = find_wrapper_role(&resolver.table);
        vec_keep_if(&batch->entries, entry, !resolve_entry(&resolver, entry));
    }

    if (status == GO_TABLE_UNKNOWN_VERSION)
        profile_add_note(batch->profile,
                         "%s is from a version of Go that Cairn does not know, so it is treated as "
                         "native code. Build it with Go 1.18 to 1.26.",
                         batch_module_path(batch));
    else if (status != GO_TABLE_FOUND || resolver.is_damaged)
        profile_add_note(batch->profile,
                         "Names in %s are missing: its table of Go functions is damaged.",
                         batch_module_path(batch));
}
