// Goes by exported symbols and the unwind tables alone, which a stripped file has too.
#include "runtime/v8/detect.h"

#include "runtime/file.h"
#include "runtime/v8/config.h"

enum { MIN_BUILTINS_SIZE = 512 * KIB };

static bool read_constant(const struct runtime_file *file, const char *name, uint32_t *value)
{
    struct cursor bytes = runtime_file_exported(file, name);
    *value = cursor_u32(&bytes);
    return !bytes.failed;
}

static bool has_constant(const struct runtime_file *file, const char *name, uint32_t wanted)
{
    uint32_t value;
    return read_constant(file, name, &value) && value == wanted;
}

/** Options of a build shift the instance types, and V8's metadata for debuggers shows that. */
static bool is_built_as_usual(const struct runtime_file *file, const struct v8_layout *layout)
{
    return has_constant(file, "v8dbg_TaggedSize", sizeof(uint64_t)) &&
           has_constant(file, "v8dbg_type_Code__CODE_TYPE", layout->code_type) &&
           has_constant(file, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
                        layout->shared_type) &&
           has_constant(file, "v8dbg_type_JSFunction__JS_FUNCTION_TYPE",
                        layout->first_function_type) &&
           has_constant(file, "v8dbg_frametype_BuiltinExitFrame", layout->builtin_exit_frame);
}

static bool find_isolate(const struct runtime_file *file, struct v8_facts *facts)
{
    SCOPED_DEINIT(code) struct code getter = code_of(file, "_ZN2v87Isolate13TryGetCurrentEv");
    uint64_t target = code_tail_jump(&getter);
    if (target) {
        code_deinit(&getter);
        getter = code_at(file, target);
    }
    SCOPED_DEINIT(code) struct code test = code_of(file, "_ZN2v87Isolate9InContextEv");
    const struct instruction *use = code_find(&test, INSTRUCTION_COMPARE, MEMORY_FIELD)
                                        ?: code_find(&test, INSTRUCTION_MOVE, MEMORY_FIELD);
    facts->context = use ? use->displacement : 0;
    return use && tls_find_access(&getter, &facts->isolate);
}

/** The built-ins are one block of code without CFI, larger by far than any function. */
static bool find_builtins(const struct runtime_file *file, struct v8_facts *facts)
{
    struct cursor text = file->section(file->context, ".text", &facts->text_start);
    facts->text_size = cursor_left(&text);

    uint64_t index_addr = 0, last = facts->text_start, before = 0, after = 0;
    struct cursor index = file->section(file->context, ".eh_frame_hdr", &index_addr);
    cursor_take(&index, 3 * sizeof(uint32_t)); // its encodings, .eh_frame and the count
    while (cursor_left(&index)) {
        uint64_t function = index_addr + (int32_t)cursor_u64(&index);
        if (function - facts->text_start >= facts->text_size || function < last)
            continue;
        if (function - last > after - before) {
            before = last;
            after = function;
        }
        last = function;
    }

    uint64_t start;
    file->function(file->context, before, &start, &before);
    facts->builtins_start = before;
    facts->builtins_size = after - before;
    return after >= before + MIN_BUILTINS_SIZE;
}

static const char *examine(const struct runtime_file *file, struct v8_facts *facts)
{
    facts->layout = v8_layout_of(facts->major, facts->minor);
    if (!facts->layout)
        return "Cairn reads only the V8 of Node 20, 22 and 24";
    if (!is_built_as_usual(file, facts->layout))
        return "it was built with other options than Node's, such as pointer compression";
    if (!find_isolate(file, facts))
        return code_decoder_problem() ?: "its current isolate could not be found";
    return find_builtins(file, facts) ? NULL : "its built-ins could not be found";
}

void *v8_detect(const struct runtime_file *file)
{
    uint32_t major, minor;
    if (!runtime_file_exports(file, "v8dbg_SmiTag") ||
        !read_constant(file, "_ZN2v88internal7Version6major_E", &major) ||
        !read_constant(file, "_ZN2v88internal7Version6minor_E", &minor))
        return NULL;
    struct v8_facts *facts = alloc_zeroed(1, sizeof(*facts));
    facts->major = major;
    facts->minor = minor;
    facts->problem = examine(file, facts);
    return facts;
}

enum runtime_readiness v8_configure(const void *known, const struct runtime_process *process,
                                    uint64_t bias, struct runtime_config *config, char **warning)
{
    const struct v8_facts *facts = known;
    if (facts->problem) {
        *warning = alloc_format("V8 %u.%u has native stacks only, without JavaScript frames: %s.",
                                facts->major, facts->minor, facts->problem);
        return RUNTIME_UNSUPPORTED;
    }
    struct v8_config own = {
        .layout = *facts->layout,
        .context = facts->context,
        .text_start = facts->text_start + bias,
        .text_size = facts->text_size,
        .builtins_start = facts->builtins_start + bias,
        .builtins_size = facts->builtins_size,
        .bias = bias,
    };
    if (!tls_locate(&facts->isolate, process, bias, &own.isolate))
        return RUNTIME_NOT_YET;
    memcpy(config->words, &own, sizeof(own));
    return RUNTIME_READY;
}
