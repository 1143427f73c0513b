// The helpers of the symbolizer's tests.
#include "workshop.h"

#include <inttypes.h>

// A mark is an instruction that does nothing, and that can be found in any build of a program.
static const char mark_header[] = "#define MARK(n) __asm__ volatile(\"nopl 0x5eed0000+\" #n "
                                  "\"(%rax)\")\n"
                                  "#define INLINE inline __attribute__((always_inline))\n"
                                  "#define NOINLINE __attribute__((noinline))\n";

static char folder[] = "/tmp/cairn-symbols-XXXXXX";

int workshop_enter(void **state)
{
    (void)state;
    if (!mkdtemp(folder) || chdir(folder) || unsetenv("DEBUGINFOD_URLS"))
        return -1;
    write_file("mark.h", mark_header);
    return 0;
}

int workshop_leave(void **state)
{
    (void)state;
    shell("rm -r %s", folder);
    return chdir("/");
}

void write_file(const char *path, const char *text)
{
    SCOPED_FILE FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
}

void shell(const char *format, ...)
{
    char command[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(command, sizeof(command), format, args);
    va_end(args);
    if (system(command))
        fail_msg("failed: %s", command);
}

uint64_t address_of(const char *path, const char *symbol)
{
    shell("nm %s | grep ' %s$' > symbol.txt", path, symbol);
    SCOPED_FILE FILE *file = fopen("symbol.txt", "r");
    uint64_t elf_addr = 0;
    assert_int_equal(fscanf(file, "%" SCNx64, &elf_addr), 1);
    return elf_addr;
}

uint64_t address_of_mark(const char *path, int number, int occurrence)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open(path, &file));
    uint64_t text_addr = 0;
    struct cursor text = elf_file_section(file, ".text", &text_addr);

    const uint8_t mark[] = { 0x0f, 0x1f, 0x80, number, 0x00, 0xed, 0x5e };
    for (const uint8_t *at = text.at; (at = memmem(at, text.end - at, mark, sizeof(mark))); at++)
        if (!occurrence--)
            return text_addr + (at - text.at);
    return 0;
}

uint32_t add_module(struct profile *profile, const char *path)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(strcmp(path, "[vdso]") ? elf_file_open(path, &file) : elf_file_open_vdso(&file));
    struct profile_module module = {
        .path = profile_intern_string(profile, path),
        .build_id = file->build_id,
        .file_size = cursor_left(&file->bytes),
        .mtime_ns = file->mtime_ns,
    };
    return profile_intern_module(profile, &module);
}

static struct elf_file *lend_context(void *context, uint32_t module)
{
    (void)module;
    return context;
}

void resolve_with_file(struct profile *profile, struct elf_file *file)
{
    symbols_resolve(profile, &(struct symbols_source){ lend_context, file, NULL });
}

const char *describe(const struct profile *profile, uint32_t location)
{
    static char text[4096];
    SCOPED_FILE FILE *stream = fmemopen(text, sizeof(text), "w");
    const struct profile_location *row = &profile->locations.items[location];
    assert_true(row->call_count > 0);
    for (uint32_t i = 0; i < row->call_count; i++) {
        const struct profile_call *call = &profile->calls.items[row->first_call + i];
        fprintf(stream, "%s%s", i ? " > " : "",
                profile_string(profile, profile->functions.items[call->function].name));
        if (call->line)
            fprintf(stream, " %s:%u", basename(profile_string(profile, call->file)), call->line);
    }
    return text;
}

const char *describe_address(const char *path, uint64_t elf_addr)
{
    SCOPED(profile) struct profile *profile = profile_create();
    uint32_t location = profile_intern_location(profile, add_module(profile, path), elf_addr);
    symbols_resolve(profile, NULL);
    VEC_FOR_EACH (note, &profile->notes)
        fail_msg("unexpected note: %s", profile_string(profile, *note));
    return describe(profile, location);
}

const char *describe_mark(const char *path, int number)
{
    return describe_address(path, address_of_mark(path, number, 0));
}

const struct profile_function *function_at(const struct profile *profile, uint32_t location)
{
    const struct profile_location *row = &profile->locations.items[location];
    assert_true(row->call_count > 0);
    uint32_t function = profile->calls.items[row->first_call + row->call_count - 1].function;
    return &profile->functions.items[function];
}

const char *unnamed(const char *module, uint64_t elf_addr)
{
    static char name[256];
    snprintf(name, sizeof(name), "%s+0x%" PRIx64, module, elf_addr);
    return name;
}

void assert_note(const struct profile *profile, const char *part)
{
    assert_int_equal(profile->notes.count, 1);
    const char *note = profile_string(profile, profile->notes.items[0]);
    if (!strstr(note, part))
        fail_msg("expected \"%s\" in the note \"%s\"", part, note);
}
