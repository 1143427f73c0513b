// perf.data, after a byte for fuzz_use_profile().
#include <linux/perf_event.h>

#include "fuzz.h"
#include "import/import.h"
#include "profiles.h"
#include "symbols/workshop.h"

bool fuzz_one(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    if (import_kind_of(input) != IMPORT_PERF)
        return false;
    struct import_options options = { .name = "input", .event = choice & 8 ? "cpu-clock" : NULL };
    SCOPED(profile) struct profile *profile = NULL;
    error_destroy(import_profile(input, &options, &profile));
    if (profile)
        fuzz_use_profile(profile, choice);
    return profile && profile->samples.count;
}

/** Writes a record of words, and then of a text if there is one. */
#define PUT(out, type, text, ...)                                                                  \
    put(out, type, text, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static void put(FILE *out, uint32_t type, const char *text, const void *body, size_t size)
{
    char padded[32] = { 0 };
    size_t text_size = text ? sizeof(padded) : 0;
    snprintf(padded, sizeof(padded), "%s", text ?: "");
    struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
                                        sizeof(header) + size + text_size };
    fwrite(&header, sizeof(header), 1, out);
    fwrite(body, size, 1, out);
    fwrite(padded, 1, text_size, out);
}

/** As from a pipe. It maps a file that is still there when the fuzzer runs, so walks have CFI. */
static void add_made_up(uint8_t choice)
{
    enum { RECORD_ATTR = 64, CODE = 0x400000, STACK = 0x7000, FP_SP_IP = 7 << 6 };
    const uint64_t first = 7ULL << 32 | 7, second = 8ULL << 32 | 8;
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_ok(elf_file_open("/bin/true", &file));
    uint64_t pc = CODE + file->header.e_entry - 64;

    SCOPED_FREE char *bytes = NULL;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    fputc(choice, out);
    fwrite("PERFILE2\x10\0\0\0\0\0\0", 16, 1, out);
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attr),
        .sample_period = 1000000,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = FP_SP_IP,
        .sample_stack_user = 32,
    };
    put(out, RECORD_ATTR, NULL, &attr, sizeof(attr));
    PUT(out, PERF_RECORD_COMM, "true", first);
    PUT(out, PERF_RECORD_MMAP, "/bin/true", first, CODE, cursor_left(&file->bytes), 0);
    PUT(out, PERF_RECORD_MMAP2, "//anon", first, 0x900000, 4096, 0, 0, 0, 0, 7);
    PUT(out, PERF_RECORD_FORK, NULL, 7ULL << 32 | 8, 7ULL << 32 | 8, 50);
    for (uint64_t i = 1; i <= 3; i++)
        PUT(out, PERF_RECORD_SAMPLE, NULL, pc, i % 2 ? first : second, i * 1000000, 1000000, 2,
            PERF_CONTEXT_KERNEL, -4096, PERF_SAMPLE_REGS_ABI_64, STACK + 8, STACK, pc - i * 16, 32,
            pc, STACK + 24, 0x900010, pc + 100, 32);
    PUT(out, PERF_RECORD_LOST, NULL, 0, 5);
    PUT(out, PERF_RECORD_EXIT, NULL, second, second, 9000000);
    fclose(out);
    FUZZ_SEED(cursor_over(bytes, size));
}

static void add_recorded(const char *options)
{
    // A mapping of this kernel would have every run read its symbols.
    shell("perf record -q --no-bpf-event -N -m 16 -c 2000000 %s ./spin >piped && "
          "(printf 1; LC_ALL=C sed s/kallsyms/kallsymz/g %s) >seed",
          options, strstr(options, "-o -") ? "piped" : "perf.data");
    FUZZ_SEED(fuzz_read_file("seed"));
}

void fuzz_make_seeds(void)
{
    for (uint8_t format = 0; format < 7; format++)
        add_made_up(format);

    // NOLINTNEXTLINE(cert-env33-c)
    if (system("perf record -q --no-bpf-event -B -N -e cpu-clock:u -o - true >/dev/null")) {
        print_message("perf cannot record here, so it makes no seeds\n");
        return;
    }
    write_file("spin.c", "void _start(void) {\n"
                         "    for (volatile int i = 0; i < 30000000; i++) {}\n"
                         "    __asm__(\"syscall\" : : \"a\"(60), \"D\"(0));\n"
                         "}\n");
    shell("gcc -static -nostdlib spin.c -o spin");
    add_recorded("-e cpu-clock:u -e page-faults:u -g --sample-cpu -o -");
    add_recorded("-e cpu-clock:u --call-graph dwarf,64 -z -o -");
    add_recorded("-e '{cpu-clock,task-clock}:Su' -g -o perf.data");
}
