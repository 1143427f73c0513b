// A request only chooses among the files and functions that the profile names.
#include "cli/view/lookup.h"

#include <inttypes.h>

#include "base/text.h"
#include "export/firefox_tables.h"
#include "runtime/code.h"
#include "symbols/module_files.h"

enum {
    MAX_FUNCTION_SIZE = 1 * MIB,
    UNKNOWN_FUNCTION_SIZE = 256, // so much is listed if neither side knows the size
};

static const char *text_member(const cJSON *request, const char *key)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(request, key)) ?: "";
}

/** The viewer knows a name only as we wrote it. */
static bool is_shown_as(const char *bytes, const char *shown)
{
    SCOPED_FREE char *printable = text_printable(bytes);
    return !strcmp(printable, shown);
}

static const char *find_source(const struct profile *profile, const char *shown)
{
    VEC_FOR_EACH (function, &profile->functions)
        if (function->file && is_shown_as(profile_string(profile, function->file), shown))
            return profile_string(profile, function->file);
    return NULL;
}

struct cairn_error *lookup_source(struct lookup *lookup, const cJSON *request, struct json *out)
{
    const char *path = find_source(lookup->profile, text_member(request, "file"));
    if (!path)
        return error_create("the profile names no such source file");
    SCOPED_DEINIT(source_file) struct source_file source;
    struct cairn_error *err = source_file_init(&source, lookup->profile, path, lookup->sources);
    if (!err)
        json_lines(out, "source", source.text);
    return err;
}

static bool is_library_meant(const struct profile *profile, uint32_t module, const cJSON *request)
{
    char id[FIREFOX_BREAKPAD_ID_SIZE];
    return !strcmp(firefox_breakpad_id(&profile->modules.items[module].build_id, id),
                   text_member(request, "debugId")) &&
           is_shown_as(profile_module_name(profile, module), text_member(request, "debugName"));
}

/** A location in the function that starts at @p start, as the viewer counts addresses. */
static const struct profile_location *find_function(const struct profile *profile, uint64_t start,
                                                    const cJSON *request)
{
    VEC_FOR_EACH (location, &profile->locations) {
        if (location->module == PROFILE_NONE)
            continue;
        const struct profile_module *module = &profile->modules.items[location->module];
        if (module->kind == MODULE_ELF && location->symbol_addr - module->base_addr == start &&
            is_library_meant(profile, location->module, request))
            return location;
    }
    return NULL;
}

static bool is_executable(const struct elf_file *file, uint64_t elf_addr, uint64_t size)
{
    VEC_FOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && size <= segment->p_filesz &&
            elf_addr - segment->p_vaddr <= segment->p_filesz - size)
            return true;
    return false;
}

static void write_instruction(void *context, size_t offset, const char *text)
{
    struct json *out = context;
    json_begin_array(out, NULL);
    json_uint(out, NULL, offset);
    json_string(out, NULL, text);
    json_end_array(out);
}

struct cairn_error *lookup_assembly(struct lookup *lookup, const cJSON *request, struct json *out)
{
    uint64_t start = strtoull(text_member(request, "startAddress"), NULL, 16);
    const struct profile_location *function = find_function(lookup->profile, start, request);
    if (!function)
        return error_create("the profile has no such function in a file; the kernel's code and "
                            "generated code are not kept");
    if (code_decoder_problem())
        return error_create("%s", code_decoder_problem());

    SCOPED_DEINIT(module_files) struct module_files files;
    module_files_init(&files, lookup->profile, function->module, NULL);
    if (!files.code)
        return error_create("%s is missing, or has changed since it ran", files.path);
    uint64_t size = function->symbol_size ?: strtoull(text_member(request, "size"), NULL, 16);
    struct cursor rest = elf_file_bytes_at(files.code, function->symbol_addr);
    size = MIN(MIN(size ?: UNKNOWN_FUNCTION_SIZE, MAX_FUNCTION_SIZE), cursor_left(&rest));
    if (!size || !is_executable(files.code, function->symbol_addr, size))
        return error_create("%s has no code at that address", files.path);

    SCOPED_FREE char *start_text = alloc_format("0x%" PRIx64, start);
    json_string(out, "startAddress", start_text);
    json_begin_array(out, "instructions");
    code_list(cursor_slice(&rest, size), start, write_instruction, out);
    json_end_array(out);
    return NULL;
}
