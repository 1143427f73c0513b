// Finds modules with _dl_find_object(), and reads their headers in memory.
#include "engine/signal/target/loaded.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "walk/arch.h"

enum { MAX_UNLOAD_WAIT_NS = NS_PER_S, FINGERPRINTED_TABLE_SIZE = 256 };

struct headers {
    const Elf64_Phdr *segments;
    size_t count;
    uint64_t bias, entry;
};

// Modules that are never unloaded.
enum { LOADED_ANCHOR_COUNT = 4 };
static uint64_t loaded_anchors[LOADED_ANCHOR_COUNT];
static const struct link_map *anchored_maps[LOADED_ANCHOR_COUNT];
enum { ANCHOR_PROGRAM, ANCHOR_LIBC, ANCHOR_LOADER, ANCHOR_VDSO };

static struct headers program_headers;
static char program_path[PATH_MAX];

// Each side announces itself and then looks for the other, in sequentially consistent order.
static _Atomic int holders, unloaders;
static _Atomic uint64_t unload_count;

static uint64_t first_code_address(const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        if (headers->segments[i].p_type == PT_LOAD && (headers->segments[i].p_flags & PF_X))
            return headers->bias + headers->segments[i].p_vaddr;
    return 0;
}

static bool read_headers(uint64_t addr, uint64_t bias, struct headers *out)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)addr;
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > ARCH_PAGE_SIZE)
        return false;
    *out = (struct headers){ (const Elf64_Phdr *)(addr + header->e_phoff), header->e_phnum, bias,
                             bias + header->e_entry };
    return true;
}

static int note_program(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    program_headers =
        (struct headers){ info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr, getauxval(AT_ENTRY) };
    return 1;
}

static uint64_t code_address_in(uint64_t header_addr)
{
    struct headers headers;
    return read_headers(header_addr, header_addr, &headers) ? first_code_address(&headers) : 0;
}

void loaded_prepare(void)
{
    dl_iterate_phdr(note_program, NULL);
    // If the loader was run as the command, it is what /proc names.
    if (!getauxval(AT_BASE) ||
        readlink("/proc/self/exe", program_path, sizeof(program_path) - 1) < 0)
        strncpy(program_path, (const char *)getauxval(AT_EXECFN) ?: "", sizeof(program_path) - 1);

    loaded_anchors[ANCHOR_PROGRAM] = first_code_address(&program_headers);
    loaded_anchors[ANCHOR_LIBC] = (uint64_t)gnu_get_libc_version;
    loaded_anchors[ANCHOR_LOADER] = code_address_in(getauxval(AT_BASE));
    loaded_anchors[ANCHOR_VDSO] = code_address_in(getauxval(AT_SYSINFO_EHDR));
    for (size_t i = 0; i < LOADED_ANCHOR_COUNT; i++) {
        struct dl_find_object found;
        if (!_dl_find_object((void *)loaded_anchors[i], &found))
            anchored_maps[i] = found.dlfo_link_map;
    }
}

const char *loaded_program_path(void)
{
    return program_path;
}

static const Elf64_Phdr *segment_at(const struct headers *headers, uint64_t addr)
{
    for (size_t i = 0; i < headers->count; i++) {
        const Elf64_Phdr *segment = &headers->segments[i];
        if (segment->p_type == PT_LOAD &&
            addr - headers->bias - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

/** The bytes from @p addr to the end of its segment. */
static struct cursor bytes_at(const struct headers *headers, uint64_t addr)
{
    const Elf64_Phdr *segment = segment_at(headers, addr);
    bool is_readable = segment && (segment->p_flags & PF_R);
    return cursor_over((const void *)addr,
                       is_readable ? headers->bias + segment->p_vaddr + segment->p_filesz - addr
                                   : 0);
}

static void describe_module(const struct headers *headers, struct loaded_code *code)
{
    uint64_t hash = hash_bytes(0, code->path, strlen(code->path));
    for (size_t i = 0; i < headers->count; i++) {
        const Elf64_Phdr *segment = &headers->segments[i];
        if (segment->p_type != PT_NOTE && segment->p_type != PT_GNU_EH_FRAME)
            continue;
        uint64_t addr = headers->bias + segment->p_vaddr;
        struct cursor bytes = bytes_at(headers, addr);
        size_t size = MIN(cursor_left(&bytes), segment->p_filesz);
        if (segment->p_type == PT_NOTE) {
            build_id_from_notes(bytes.at, size, segment->p_align, &code->build_id);
        } else if (cfi_table_read_header(&code->table, bytes, addr)) {
            code->table.section.bytes = bytes_at(headers, code->table.section.addr);
            hash = hash_bytes(hash, bytes.at, MIN(size, FINGERPRINTED_TABLE_SIZE));
        }
    }
    code->fingerprint = hash_bytes(hash, code->build_id.bytes, code->build_id.size) | 1;
    code->entry = headers->entry;
    code->entry_code = bytes_at(headers, headers->entry);
}

static bool is_anchored(const struct link_map *map)
{
    for (size_t i = 0; i < LOADED_ANCHOR_COUNT; i++)
        if (map == anchored_maps[i])
            return true;
    return false;
}

static bool take_hold(struct loaded_hold *hold)
{
    holders++;
    hold->is_held = true;
    if (unloaders)
        loaded_release(hold);
    return hold->is_held;
}

enum loaded_result loaded_find(struct loaded_hold *hold, uint64_t addr, struct loaded_code *out)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)addr, &found))
        return LOADED_NOTHING;
    if (!hold->is_held && !is_anchored(found.dlfo_link_map)) {
        if (!take_hold(hold))
            return LOADED_BUSY;
        if (_dl_find_object((void *)addr, &found)) // It may have gone just before.
            return LOADED_NOTHING;
    }

    const struct link_map *map = found.dlfo_link_map;
    bool is_program = map == anchored_maps[ANCHOR_PROGRAM];
    struct headers headers = program_headers;
    if (!is_program && !read_headers((uint64_t)found.dlfo_map_start, map->l_addr, &headers))
        return LOADED_NOTHING;
    const Elf64_Phdr *segment = segment_at(&headers, addr);
    if (!segment || !(segment->p_flags & PF_X))
        return LOADED_DATA;

    uint64_t start = headers.bias + segment->p_vaddr;
    *out = (struct loaded_code){
        .start = ALIGN_DOWN(start, ARCH_PAGE_SIZE),
        .end = ALIGN_UP(start + segment->p_memsz, ARCH_PAGE_SIZE),
        .file_offset = ALIGN_DOWN(segment->p_offset, ARCH_PAGE_SIZE),
        .path = is_program                          ? program_path
                : map == anchored_maps[ANCHOR_VDSO] ? "[vdso]"
                                                    : map->l_name,
    };
    describe_module(&headers, out);
    out->instance =
        hash_combine(out->fingerprint + (is_anchored(map) ? 0 : unload_count), out->start) | 1;
    return LOADED_CODE;
}

void loaded_release(struct loaded_hold *hold)
{
    if (hold->is_held)
        holders--;
    hold->is_held = false;
}

void loaded_begin_unload(void)
{
    unloaders++;
    // A holder is in our signal handler, with signals blocked. Only a debugger can keep it there.
    uint64_t start_ns = holders ? clock_now_ns() : 0;
    while (holders && clock_now_ns() - start_ns < MAX_UNLOAD_WAIT_NS)
        sched_yield();
}

void loaded_end_unload(void)
{
    unload_count++;
    if (unloaders > 0) // A destructor may have forked.
        unloaders--;
}

void loaded_after_fork(void)
{
    holders = unloaders = 0;
}
