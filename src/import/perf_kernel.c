// Compares the recorded kernel with this one. perf.data has no boot id, so this goes by the build
// id, by where the kernel's code was, and by the file's age.
#include "import/perf_kernel.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/text.h"
#include "symbols/kallsyms.h"

/** The name of a symbol follows, whose address takes the place of the file offset. */
#define KERNEL_MAP_PREFIX "[kernel.kallsyms]"
#define KALLSYMS "/proc/kallsyms"

enum { NOTE_ALIGNMENT = 4 };

/** No kernel has code here, nor a symbol shortly before. */
static const uint64_t nameless_addr = 1ULL << 63;

static void find_kernel_map(const struct perf_file *file, struct event_map *map)
{
    VEC_FOR_EACH (entry, &file->entries) {
        struct event event = { 0 };
        if (perf_record_decode(perf_entry_record(entry), &event) && event.type == EVENT_MAP &&
            text_starts_with(event.map.path, KERNEL_MAP_PREFIX)) {
            *map = event.map;
            return;
        }
    }
}

static struct build_id running_build_id(void)
{
    uint8_t notes[4 * KIB];
    struct build_id id = { 0 };
    SCOPED_FD int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : io_read_all(fd, notes, sizeof(notes));
    build_id_from_notes(notes, MAX(size, 0), NOTE_ALIGNMENT, &id);
    return id;
}

/** Versions of perf differ in where they say that the kernel ends. */
static bool ends_at(uint64_t end)
{
    return kallsyms_address_of(KALLSYMS, "_etext") == end ||
           kallsyms_address_of(KALLSYMS, "_edata") == end;
}

static bool is_running_release(const char *release)
{
    struct utsname system;
    return !uname(&system) && !strcmp(release, system.release);
}

struct perf_kernel perf_kernel_identify(const struct perf_file *file, uint64_t written_unix_ns)
{
    struct event_map map = { .path = KERNEL_MAP_PREFIX };
    find_kernel_map(file, &map);
    VEC_FOR_EACH (entry, &file->build_ids)
        if (entry->is_kernel && !map.build_id.size)
            map.build_id = entry->id;

    // The address is 0 if it was hidden from whoever ran perf.
    const char *anchor_name = map.path + strlen(KERNEL_MAP_PREFIX);
    uint64_t anchor = map.file_offset ? kallsyms_address_of(KALLSYMS, anchor_name) : 0;
    uint64_t boot_unix_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    bool is_recent = written_unix_ns >= boot_unix_ns;
    bool is_in_place = is_recent && anchor && anchor == map.file_offset;

    struct build_id running = running_build_id();
    bool is_same_build;
    if (map.build_id.size)
        is_same_build = build_id_equal(&map.build_id, &running);
    else if (*file->release) // It has come through a pipe.
        is_same_build = is_running_release(file->release) && (anchor ? is_in_place : is_recent);
    else // It is cut off.
        is_same_build = is_in_place && ends_at(map.end);
    return (struct perf_kernel){
        .is_same_build = is_same_build,
        .is_same_boot = is_same_build && is_in_place,
        .start = map.start,
        .end = anchor ? map.end : map.start,
        .shift = anchor - map.file_offset,
    };
}

uint64_t perf_kernel_address(const struct perf_kernel *kernel, uint64_t recorded_addr)
{
    if (!kernel->is_same_build || kernel->is_same_boot)
        return recorded_addr;
    return recorded_addr >= kernel->start && recorded_addr < kernel->end
               ? recorded_addr + kernel->shift
               : nameless_addr;
}
