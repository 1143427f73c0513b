// Tells what a file is, and hands it to its reader.
#include "import/formats.h"
#include "profile/chunk.h"

enum { SNIFFED_SIZE = 4 * KIB };

/** What a file is that cannot be imported, or NULL. */
static const char *foreign_kind(struct cursor bytes)
{
    static const struct {
        const char *magic, *kind;
    } kinds[] = {
        { FILE_MAGIC, "a Cairn recording already, which `cairn report` shows" },
        { PERF_MAGIC_SWAPPED,
          "a perf.data file from a big-endian machine, which is not supported" },
        { PERF_MAGIC_OLD, "a perf.data file of version 1, which is not supported" },
        { "\177ELF", "an ELF file, not a profile" },
        { "\x28\xb5\x2f\xfd", "compressed with zstd: unpack it first" },
        { "\3757zXZ", "compressed with xz: unpack it first" },
        { "PK\3\4", "a zip archive: unpack it first" },
        { "{\"", "JSON; Cairn imports perf.data and collapsed stacks" },
        { "{\n", "JSON; Cairn imports perf.data and collapsed stacks" },
        { "{\r", "JSON; Cairn imports perf.data and collapsed stacks" },
    };
    size_t size = cursor_left(&bytes);
    if (!size)
        return "empty";
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (import_starts_with(bytes, kinds[i].magic))
            return kinds[i].kind;
    if (size > 2 && bytes.at[0] == '\n' && bytes.at[2] == '\b') // its first sample type
        return "a pprof profile; Cairn imports perf.data and collapsed stacks";
    if (!import_is_utf16(bytes) && memchr(bytes.at, 0, MIN(size, SNIFFED_SIZE)))
        return "neither a perf.data file nor collapsed stacks";
    return NULL;
}

enum import_kind import_kind_of(struct cursor start)
{
    if (import_starts_with(start, PERF_MAGIC))
        return IMPORT_PERF;
    return foreign_kind(start) ? IMPORT_FOREIGN : IMPORT_COLLAPSED;
}

void import_assume_period(struct profile *profile, const struct import_options *options)
{
    profile->meta.period_ns = options->period_ns ?: NS_PER_MS;
    if (!options->period_ns)
        profile_add_note(profile, "The file does not say how much time a sample stands for, so "
                                  "1 ms is assumed. `cairn import --rate HZ` sets it.");
}

struct cairn_error *import_profile(struct cursor bytes, const struct import_options *options,
                                   struct profile **out)
{
    enum import_kind kind = import_kind_of(bytes);
    if (kind == IMPORT_FOREIGN)
        return error_create("it is %s", foreign_kind(bytes));

    SCOPED(profile) struct profile *profile = profile_create();
    profile->meta.command = profile_intern_string(profile, options->name);
    struct cairn_error *err =
        (kind == IMPORT_PERF ? perf_read : collapsed_read)(bytes, options, profile);
    if (err)
        return err;
    profile->meta.start_unix_ns =
        options->written_unix_ns - MIN(profile->meta.duration_ns, options->written_unix_ns);
    *out = TAKE(profile);
    return NULL;
}
