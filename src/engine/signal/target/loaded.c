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
#include "cfi/go_rules.h"
#include "cfi/index.h"
#include "engine/signal/target/own_file.h"
#include "walk/arch.h"

enum { MAX_UNLOAD_WAIT_NS = NS_PER_S, FINGERPRINTED_TABLE_SIZE = 256, MAX_GO_MODULES = 16 };

static const char go_note[] = { 4, 0, 0, 0, 'G', 'o', 0, 0 }; // the type and name of Go's build id

struct headers {
    const Elf64_Phdr *segments;
    size_t count;
    uint64_t bias, entry;
};

// The modules that came with the program. What they say is worked out once.
enum { MAX_PERMANENT = 16 };
static const struct link_map *program_map, *last_permanent_map;
static struct loaded_code permanent[MAX_PERMANENT];
static _Atomic size_t permanent_count;

static struct headers program_headers;
static char program_path[PATH_MAX];
static struct cfi_table program_table; // if it has no .eh_frame_hdr, as after `gcc -static`
static uint64_t vdso_addr;

// Each side announces itself and then looks for the other, in sequentially consistent order.
static _Atomic int holders, unloaders;
static _Atomic uint64_t unload_count;

static const Elf64_Phdr *first_segment(const struct headers *headers, uint32_t type)
{
    for (size_t i = 0; i < headers->count; i++)
        if (headers->segments[i].p_type == type)
            return &headers->segments[i];
    return NULL;
}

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

static const struct link_map *map_at(uint64_t addr)
{
    struct dl_find_object found;
    return _dl_find_object((void *)addr, &found) ? NULL : found.dlfo_link_map;
}

bool loaded_covers(uint64_t addr)
{
    return map_at(addr);
}

/** dlopen() appends to the list, so all up to the C library and the loader were there before. */
static void find_permanent_maps(void)
{
    program_map = last_permanent_map = map_at(first_code_address(&program_headers));
    const struct link_map *libc = map_at((uint64_t)gnu_get_libc_version),
                          *loader = map_at(getauxval(AT_BASE));
    for (const struct link_map *map = program_map; map; map = map->l_next)
        if (map == libc || map == loader)
            last_permanent_map = map;
}

static int remember_if_permanent(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    struct headers headers = { info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr, 0 };
    struct loaded_code *code = &permanent[permanent_count];
    if (loaded_find(first_code_address(&headers), code) == LOADED_CODE && code->is_permanent)
        permanent_count++;
    return permanent_count == MAX_PERMANENT;
}

void loaded_prepare(void)
{
    dl_iterate_phdr(note_program, NULL);
    // If the loader was run as the command, it is what /proc names.
    bool is_run_by_loader = !getauxval(AT_BASE) && first_segment(&program_headers, PT_INTERP);
    if (is_run_by_loader || readlink("/proc/self/exe", program_path, sizeof(program_path) - 1) < 0)
        strncpy(program_path, (const char *)getauxval(AT_EXECFN) ?: "", sizeof(program_path) - 1);
    Elf64_Shdr frames;
    if (!is_run_by_loader && !first_segment(&program_headers, PT_GNU_EH_FRAME) &&
        own_file_section(".eh_frame", &frames) && (frames.sh_flags & SHF_ALLOC)) {
        uint64_t addr = program_headers.bias + frames.sh_addr;
        program_table = cfi_index_section(
            (struct cfi_section){ cursor_over((const void *)addr, frames.sh_size), addr, false });
    }
    vdso_addr = getauxval(AT_SYSINFO_EHDR);
    find_permanent_maps();
    dl_iterate_phdr(remember_if_permanent, NULL);
}

const char *loaded_program_path(void)
{
    return program_path;
}

bool loaded_program_is_freestanding(void)
{
    if (!first_segment(&program_headers, PT_INTERP) || !program_map || !program_map->l_ld)
        return false;
    const Elf64_Dyn *entry = program_map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != DT_NEEDED)
        entry++;
    return entry->d_tag == DT_NULL;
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

static struct cursor image_bytes_at(const void *headers, uint64_t addr)
{
    return bytes_at(headers, addr);
}

/** Searches a module's data once. Go code is never unloaded. Threads that race each take a slot. */
static const struct go_table *find_go_table(const struct headers *headers)
{
    static struct {
        _Atomic(const Elf64_Phdr *) owner; // set when the table is ready
        struct go_table table;
    } slots[MAX_GO_MODULES];
    static _Atomic size_t used;
    for (size_t i = 0; i < MAX_GO_MODULES; i++)
        if (slots[i].owner == headers->segments)
            return &slots[i].table;
    size_t slot = used++;
    if (slot >= MAX_GO_MODULES)
        return NULL;

    struct go_table *table = &slots[slot].table;
    for (size_t i = headers->count; i-- > 0 && !table->count;) {
        const Elf64_Phdr *segment = &headers->segments[i];
        uint64_t addr = ALIGN_UP(headers->bias + segment->p_vaddr, ARCH_WORD_SIZE);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            go_table_find(&(struct go_image){ headers, image_bytes_at }, bytes_at(headers, addr),
                          table);
    }
    go_rules_prepare(table);
    slots[slot].owner = headers->segments;
    return table;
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
            if (memmem(bytes.at, size, go_note, sizeof(go_note)))
                code->go = find_go_table(headers);
        } else if (cfi_table_read_header(&code->table, bytes, addr)) {
            code->table.section.bytes = bytes_at(headers, code->table.section.addr);
            hash = hash_bytes(hash, bytes.at, MIN(size, FINGERPRINTED_TABLE_SIZE));
        }
    }
    code->fingerprint = hash_bytes(hash, code->build_id.bytes, code->build_id.size) | 1;
    code->entry = headers->entry;
    code->entry_code = bytes_at(headers, headers->entry);
}

static bool is_permanent(const struct link_map *wanted)
{
    for (const struct link_map *map = last_permanent_map; map; map = map->l_prev)
        if (map == wanted)
            return true;
    return false;
}

enum loaded_result loaded_find(uint64_t addr, struct loaded_code *out)
{
    for (size_t i = 0, count = permanent_count; i < count; i++) {
        if (addr - permanent[i].start < permanent[i].end - permanent[i].start) {
            *out = permanent[i];
            return LOADED_CODE;
        }
    }

    struct dl_find_object found;
    if (_dl_find_object((void *)addr, &found))
        return LOADED_NOTHING;
    const struct link_map *map = found.dlfo_link_map;
    bool is_program = map == program_map;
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
        .bias = headers.bias,
        .base_addr = first_segment(&headers, PT_LOAD)->p_vaddr,
        .is_permanent = is_permanent(map),
        .path = is_program                                    ? program_path
                : (uint64_t)found.dlfo_map_start == vdso_addr ? "[vdso]"
                                                              : map->l_name,
    };
    if (is_program)
        out->table = program_table;
    describe_module(&headers, out);
    out->instance =
        hash_combine(out->fingerprint + (out->is_permanent ? 0 : unload_count), out->start) | 1;
    return LOADED_CODE;
}

bool loaded_hold(void)
{
    holders++;
    if (!unloaders)
        return true;
    holders--;
    return false;
}

void loaded_release(void)
{
    holders--;
}

void loaded_begin_unload(void)
{
    unloaders++;
    // A hold lasts for one walk, unless a debugger has stopped that.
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
