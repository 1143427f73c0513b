// Follows the libraries that the program loads and unloads.
#include <string.h>

#include "base/macros.h"
#include "base/path.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/loaded.h"
#include "engine/signal/target/wrap.h"
#include "walk/arch.h"

DEFINE_REAL(dlopen)
DEFINE_REAL(dlclose)

/** The wrapper of dlopen(), which is in assembly, calls this and then jumps to the result. */
__typeof__(dlopen) *wrap_before_dlopen(const char *path);

__typeof__(dlopen) *wrap_before_dlopen(const char *path)
{
    // Programs unpack a library, load it and delete it at once.
    if (channel_is_open() && path && strchr(path, '/') && !path_is_packaged(path))
        channel_send_file(path);
    return real_dlopen();
}

/** The executable segments of the latest libraries, which are those that may be unloaded. */
struct segments {
    size_t count;
    struct {
        uint64_t start, end;
    } latest[128];
};

static int list_segments(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct segments *segments = context;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        size_t slot = segments->count++ % ARRAY_SIZE(segments->latest);
        segments->latest[slot].start = info->dlpi_addr + segment->p_vaddr;
        segments->latest[slot].end = segments->latest[slot].start + segment->p_memsz;
    }
    return 0;
}

/** Code that a JIT puts in a library's place must not get that library's names. */
static void report_unloaded(const struct segments *segments)
{
    for (size_t i = 0; i < MIN(segments->count, ARRAY_SIZE(segments->latest)); i++) {
        uint64_t start = segments->latest[i].start, end = segments->latest[i].end;
        struct dl_find_object found;
        if (_dl_find_object((void *)start, &found))
            channel_send(&(struct message){
                .type = MESSAGE_MAP,
                .tid = channel.own_pid,
                .number_count = 4,
                .numbers = { ALIGN_DOWN(start, ARCH_PAGE_SIZE), ALIGN_UP(end, ARCH_PAGE_SIZE) },
                .string_count = 2,
                .strings = { channel_text("") },
            });
    }
}

WRAPPER int dlclose(void *handle)
{
    struct segments segments = { 0 };
    if (channel_is_open())
        dl_iterate_phdr(list_segments, &segments);
    loaded_begin_unload();
    int result = real_dlclose()(handle);
    report_unloaded(&segments);
    loaded_end_unload();
    return result;
}
