// Finds CPython's version, chooses its layout, and checks that against the file.
#include "runtime/python/detect.h"

#include "runtime/code.h"
#include "runtime/file.h"

/** How _PyRuntime begins, from 3.13 on. */
struct debug_header {
    char cookie[8];
    uint64_t version, is_free_threaded;
};

struct version {
    unsigned major, minor, micro;
};

/** A word of a variable's initial value, or 0. */
static uint64_t initial_word(const struct runtime_file *file, const char *name, size_t offset)
{
    uint64_t addr = runtime_file_address(file, name);
    if (!addr)
        return 0;
    struct cursor bytes = file->bytes_at(file->context, addr + offset);
    return cursor_u64(&bytes);
}

/** Parses a text that begins like "3.9.18". */
static bool parse_version(const char *text, struct version *out)
{
    unsigned numbers[3];
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if ((i && *text++ != '.') || *text < '0' || *text > '9')
            return false;
        char *end;
        numbers[i] = strtoul(text, &end, 10);
        text = end;
    }
    *out = (struct version){ numbers[0], numbers[1], numbers[2] };
    return true;
}

static bool find_version(const struct runtime_file *file, struct version *out)
{
    uint64_t hex = initial_word(file, "Py_Version", 0);
    if (hex) {
        *out = (struct version){ hex >> 24 & 0xff, hex >> 16 & 0xff, hex >> 8 & 0xff };
        return true;
    }

    // Before 3.11 there is only the string that this function formats.
    SCOPED_DEINIT(code) struct code code = code_of(file, "Py_GetVersion");
    VEC_FOR_EACH (instruction, &code.instructions) {
        uint64_t addr = instruction->memory == MEMORY_GLOBAL ? instruction->displacement
                                                             : instruction->immediate;
        struct cursor bytes = file->bytes_at(file->context, addr);
        if (instruction->kind != INSTRUCTION_CALL && parse_version(cursor_string(&bytes), out))
            return true;
    }
    return false;
}

static const struct python_release *find_release(struct version version, bool is_free_threaded)
{
    for (size_t i = 0; i < python_release_count && version.major == 3; i++)
        if (python_releases[i].minor == version.minor &&
            python_releases[i].layout.is_free_threaded == is_free_threaded)
            return &python_releases[i];
    return NULL;
}

static bool read_debug_header(const struct runtime_file *file, uint64_t runtime_addr,
                              struct debug_header *out)
{
    struct cursor rest = file->bytes_at(file->context, runtime_addr);
    const uint8_t *bytes = cursor_take(&rest, sizeof(*out));
    if (!bytes || memcmp(bytes, "xdebugpy", sizeof(out->cookie)))
        return false;
    memcpy(out, bytes, sizeof(*out));
    return true;
}

static bool take_debug_offsets(const struct runtime_file *file, struct python_facts *facts)
{
    for (const struct python_debug_offset *it = facts->release->debug_offsets; it->word; it++) {
        uint64_t value = initial_word(file, "_PyRuntime", it->word * sizeof(uint64_t));
        if (value > UINT16_MAX)
            return false;
        memcpy((char *)&facts->layout + it->field, &(uint16_t){ value }, sizeof(uint16_t));
    }
    // The offsets leave this field out, so it is known only in an object of the usual size.
    if (facts->layout.code_size != facts->release->layout.code_size)
        facts->layout.code_version = 0;
    return true;
}

static bool is_within(size_t offset, size_t size)
{
    return offset % sizeof(uint64_t) == 0 && offset < size;
}

/** The reader may see a frame in place, so a field beyond its end could be on an absent page. */
static bool fits_reader(const struct python_layout *layout)
{
    for (int part = 0; part < PYTHON_PART_COUNT; part++)
        if (!is_within(layout->code_parts[part], layout->code_size))
            return false;
    return layout->code_size < PYTHON_WINDOW_SIZE && layout->frame_size < PYTHON_WINDOW_SIZE &&
           is_within(layout->frame_previous, layout->frame_size) &&
           is_within(layout->frame_code, layout->frame_size) &&
           is_within(layout->frame_position, layout->frame_size) &&
           layout->frame_owner < layout->frame_size && layout->frame_copy < layout->frame_size;
}

/** The types state the sizes of their instances, which change with nearly any change of layout. */
static bool matches_types(const struct runtime_file *file, const struct python_facts *facts)
{
    const struct python_release *release = facts->release;
    bool describes_itself = release->debug_offsets[0].word;
    return initial_word(file, "PyCode_Type", release->type_size) == facts->layout.code_size &&
           initial_word(file, "PyUnicode_Type", release->type_size) == facts->layout.str_size &&
           (describes_itself ||
            initial_word(file, "PyFrame_Type", release->type_size) == release->frame_object_size);
}

/** Returns the problem, if there is one. */
static const char *examine(const struct runtime_file *file, struct python_facts *facts)
{
    struct version version;
    if (!find_version(file, &version)) {
        snprintf(facts->version, sizeof(facts->version), "older than 3.11");
        return code_decoder_problem() ?: "its exact version could not be found";
    }
    struct debug_header header = { 0 };
    facts->runtime_addr = runtime_file_address(file, "_PyRuntime");
    bool has_header = facts->runtime_addr && read_debug_header(file, facts->runtime_addr, &header);
    snprintf(facts->version, sizeof(facts->version), "%u.%u.%u%s", version.major, version.minor,
             version.micro, header.is_free_threaded ? "t" : "");

    facts->release = find_release(version, header.is_free_threaded);
    if (!facts->release)
        return "Cairn does not know this version";
    facts->layout = facts->release->layout;
    if (!facts->runtime_addr || (has_header && !take_debug_offsets(file, facts)) ||
        !fits_reader(&facts->layout) || !matches_types(file, facts))
        return "this build does not lay out its objects as that version usually does";

    facts->landmarks = python_landmarks_find(file);
    return NULL;
}

void *python_detect(const struct runtime_file *file)
{
    uint64_t code_type_addr = runtime_file_address(file, "PyCode_Type");
    if (!code_type_addr || !runtime_file_exports(file, "Py_GetVersion"))
        return NULL;
    struct python_facts *facts = alloc_zeroed(1, sizeof(*facts));
    facts->code_type_addr = code_type_addr;
    facts->problem = examine(file, facts);
    return facts;
}
