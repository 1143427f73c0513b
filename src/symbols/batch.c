// Writing what was found for a batch into its profile.
#include "symbols/batch.h"

#include <inttypes.h>

#include "symbols/dart_name.h"

struct code batch_unnamed_code(const struct batch *batch, uint64_t start, uint64_t size)
{
    SCOPED_FREE char *name =
        alloc_format("%s+0x%" PRIx64, profile_module_name(batch->profile, batch->module), start);
    return (struct code){ profile_intern_string(batch->profile, name), FUNCTION_UNNAMED, start,
                          size };
}

uint32_t batch_intern_function(const struct batch *batch, struct profile_function function)
{
    if (batch->is_dart)
        function.flags |= dart_name_flags(profile_string(batch->profile, function.name));
    return profile_intern_function(batch->profile, &function);
}

void batch_resolve(const struct batch *batch, const struct batch_entry *entry,
                   const struct code *code, string_id file, uint32_t line)
{
    struct profile_function function = {
        .name = code->name,
        .module = batch->module,
        .flags = code->flags,
    };
    struct profile_call call = { batch_intern_function(batch, function), file, line, TIER_UNKNOWN };
    profile_resolve_location(batch->profile, entry->location, code->start, code->size, &call, 1);
}
