// Recognizes the VM and its snapshots.
#include "runtime/dart/dart.h"

#include <ctype.h>

#include "base/text.h"
#include "runtime/code.h"
#include "runtime/dart/mend.h"
#include "runtime/file.h"

enum { MAX_VERSION_TEXT_SIZE = 128 };

/** The VM has a string such as `3.12.1 (stable) (DATE) on "linux_x64"`. */
static void find_version(const struct runtime_file *file, struct dart_facts *facts)
{
    static const char mark[] = ") on \"linux_";
    struct cursor data = file->section(file->context, ".rodata", NULL);
    const uint8_t *end =
        data.failed ? NULL : memmem(data.at, cursor_left(&data), mark, strlen(mark));
    if (!end)
        return;
    const uint8_t *start = end;
    while (start > data.at && end - start < MAX_VERSION_TEXT_SIZE && isprint(start[-1]))
        start--;
    const uint8_t *space = memchr(start, ' ', end - start);
    if (space && isdigit(*start))
        snprintf(facts->version, sizeof(facts->version), "%.*s", (int)(space - start), start);
}

bool dart_examine_vm(const struct runtime_file *file, struct dart_facts *out)
{
    if (!runtime_file_exports(file, "Dart_Initialize"))
        return false;
    *out = (struct dart_facts){ .version = "of an unknown version" };
    find_version(file, out);
    out->is_supported = text_starts_with(out->version, "3.");
    out->is_precompiled =
        code_returns_true(runtime_file_exported(file, "Dart_IsPrecompiledRuntime"));
    return true;
}

static void *detect(const struct runtime_file *file)
{
    struct dart_facts facts;
    return dart_examine_vm(file, &facts)
               ? memcpy(alloc_zeroed(1, sizeof(facts)), &facts, sizeof(facts))
               : NULL;
}

static enum runtime_readiness configure(const void *own_facts,
                                        const struct runtime_process *process, uint64_t bias,
                                        struct runtime_config *config, char **warning)
{
    (void)process, (void)bias, (void)config;
    const struct dart_facts *facts = own_facts;
    if (!facts->is_supported)
        *warning = alloc_format("Dart %s is not supported, so its stacks are only native. Cairn "
                                "reads Dart 3.",
                                facts->version);
    else if (code_decoder_problem())
        *warning = alloc_format("Small Dart functions lack their direct caller: %s.",
                                code_decoder_problem());
    return *warning ? RUNTIME_UNSUPPORTED : RUNTIME_READY;
}

const struct runtime_type dart_runtime = {
    .hint = "dart",
    .detect = detect,
    .configure = configure,
    .decoder_create = dart_mender_create,
    .decoder_destroy = dart_mender_destroy,
    .mend = dart_mend,
};
