// Opening ELF files with libelf, and finding things in them by address or by name.
#include "symbols/elf_file.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "symbols/decompress.h"

#ifndef ELFCOMPRESS_ZSTD // since glibc 2.37
#define ELFCOMPRESS_ZSTD 2
#endif

static const struct cursor nothing = { .failed = true };

// A target may overwrite its libraries in place. Reading a mapping past the file's new end raises
// SIGBUS; zeros there are just another malformed file.
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    size_t page = getpagesize();
    void *start = (void *)ALIGN_DOWN((uintptr_t)info->si_addr, page);
    if (info->si_code != BUS_ADRERR ||
        mmap(start, page, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void set_up(void)
{
    elf_version(EV_CURRENT);
    struct sigaction action = { .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO };
    sigaction(SIGBUS, &action, NULL);
}

static struct elf_file *elf_file_create(int fd, void *owned_image)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);

    struct elf_file *file = alloc_zeroed(1, sizeof(*file));
    file->fd = fd;
    file->owned_image = owned_image;
    return file;
}

static struct cursor bytes_in_file(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor rest = cursor_from(file->bytes, offset);
    return cursor_slice(&rest, MIN(size, cursor_left(&rest)));
}

static struct cairn_error *read_headers(struct elf_file *file)
{
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header))
        return error_create("not an ELF file");

    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    if (!bytes)
        return error_create("%s", elf_errmsg(-1));
    file->bytes = cursor_over(bytes, size);

    GElf_Phdr segment;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(file->elf, i, &segment); i++) {
        vec_push(&file->segments, segment);
        if (segment.p_type == PT_NOTE && !file->build_id.size) {
            struct cursor notes = bytes_in_file(file, segment.p_offset, segment.p_filesz);
            build_id_from_notes(notes.at, cursor_left(&notes), segment.p_align, &file->build_id);
        }
    }
    if (!file->build_id.size) { // The segments of a debug file may not say where its notes are.
        struct cursor notes = elf_file_section(file, ".note.gnu.build-id", NULL);
        build_id_from_notes(notes.at, cursor_left(&notes), 4, &file->build_id);
    }

    const GElf_Phdr *first = elf_file_segment(file, PT_LOAD);
    file->base_addr = first ? first->p_vaddr : 0;
    return NULL;
}

static bool is_mappable(int fd)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    return page != MAP_FAILED && !munmap(page, 1);
}

struct cairn_error *elf_file_from_fd(int fd, struct elf_file **out)
{
    SCOPED(elf_file) struct elf_file *file = elf_file_create(fd, NULL);
    struct stat status;
    if (fstat(fd, &status))
        return error_from_errno("cannot examine it");
    if (!S_ISREG(status.st_mode))
        return error_create("not a regular file");
    file->mtime_ns = clock_ns_of(status.st_mtim);

    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    struct cairn_error *err = read_headers(file);
    if (err)
        return err;
    // Where libelf cannot map a file, it reads it into the heap.
    file->is_mapped = (uintptr_t)file->bytes.at % getpagesize() == 0 && is_mappable(fd);
    *out = TAKE(file);
    return NULL;
}

struct cairn_error *elf_file_from_memory(void *image, size_t size, struct elf_file **out)
{
    SCOPED(elf_file) struct elf_file *file = elf_file_create(-1, image);
    file->elf = elf_memory(image, size);
    struct cairn_error *err = read_headers(file);
    if (err)
        return err;
    *out = TAKE(file);
    return NULL;
}

struct cairn_error *elf_file_open(const char *path, struct elf_file **out)
{
    // Merely opening a device can have effects.
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return error_create("cannot read %s: not a regular file", path);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    struct cairn_error *err = elf_file_from_fd(fd, out);
    return err ? error_wrap(err, "cannot read %s", path) : NULL;
}

struct cairn_error *elf_file_open_in(struct root *root, const char *path, struct elf_file **out)
{
    if (!root)
        return elf_file_open(path, out);
    int fd = root_open(root, path);
    if (fd < 0)
        return error_from_errno("cannot open %s in the root of its process", path);
    struct cairn_error *err = elf_file_from_fd(fd, out);
    if (err)
        return error_wrap(err, "cannot read %s", path);
    (*out)->root = root_share(root);
    return NULL;
}

struct cairn_error *elf_file_open_vdso(struct elf_file **out)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return error_create("this kernel has no vDSO");
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_from_memory(memcpy(alloc_zeroed(size, 1), header, size), size, out);
}

void elf_file_destroy(struct elf_file *file)
{
    elf_end(file->elf);
    fd_release(&file->fd);
    vec_deinit(&file->segments);
    VEC_FOR_EACH (unpacked, &file->unpacked)
        free(unpacked->bytes);
    vec_deinit(&file->unpacked);
    free(file->owned_image);
    root_destroy(file->root);
    free(file);
}

struct elf_file *elf_file_reopen(const struct elf_file *file)
{
    struct elf_file *copy = NULL;
    if (file->fd >= 0)
        error_destroy(elf_file_from_fd(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), &copy));
    if (copy)
        copy->root = root_share(file->root);
    return copy;
}

struct elf_file *elf_file_duplicate(const struct elf_file *file)
{
    struct elf_file *copy = elf_file_reopen(file);
    if (copy)
        copy->mtime_ns = file->mtime_ns; // so that it has changed if the original has
    return copy;
}

void elf_file_rest(const struct elf_file *file)
{
    if (file->is_mapped)
        madvise((void *)file->bytes.at, cursor_left(&file->bytes), MADV_DONTNEED);
}

size_t elf_file_memory_size(const struct elf_file *file)
{
    size_t size = file->is_mapped ? 0 : cursor_left(&file->bytes);
    VEC_FOR_EACH (unpacked, &file->unpacked)
        size += unpacked->bytes ? unpacked->size : 0;
    return size;
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat status;
    return file->fd >= 0 && !fstat(file->fd, &status) &&
           (clock_ns_of(status.st_mtim) != file->mtime_ns ||
            (size_t)status.st_size != cursor_left(&file->bytes));
}

char *elf_file_path_beside(const struct elf_file *file, const char *path)
{
    if (path[0] == '/')
        return alloc_string(path);
    SCOPED_FREE char *link = alloc_format("/proc/self/fd/%d", file->fd);
    char outer[PATH_MAX] = "";
    if (readlink(link, outer, sizeof(outer) - 1) < 0 || text_starts_with(outer, "/memfd:"))
        return alloc_string(path);
    const char *own = root_inner_path(file->root, outer);
    return alloc_format("%.*s%s", (int)(basename(own) - own), own, path);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VEC_FOR_EACH (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t elf_addr)
{
    VEC_FOR_EACH (segment, &file->segments) {
        uint64_t skipped = elf_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
            return bytes_in_file(file, segment->p_offset + skipped, segment->p_filesz - skipped);
    }
    return nothing;
}

bool elf_file_code_address(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_addr)
{
    // Some linkers let segments share a page of the file, each at its own distance from its
    // address. So the segment of a mapping's first byte says nothing: look for one that is code.
    const GElf_Phdr *best = NULL;
    VEC_FOR_EACH (segment, &file->segments) {
        uint64_t start = ALIGN_DOWN(segment->p_offset, getpagesize());
        if (segment->p_type == PT_LOAD && file_offset >= start &&
            file_offset < segment->p_offset + segment->p_filesz &&
            (!best || !(best->p_flags & PF_X)))
            best = segment;
    }
    if (best)
        *elf_addr = best->p_vaddr + (file_offset - best->p_offset);
    return best;
}

static const char *section_name(struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(file->elf, &names) ? NULL : elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

static bool is_gnu_compressed(const char *name)
{
    return text_starts_with(name, ".zdebug_");
}

Elf_Scn *elf_file_find_section(struct elf_file *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = section_name(file, &header);
        if (!strcmp(found, name) || (is_gnu_compressed(found) && !strcmp(found + 2, name + 1)))
            return section;
    }
    return NULL;
}

Elf_Scn *elf_file_section_of_type(struct elf_file *file, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    }
    return NULL;
}

/** Not left to libelf, which lacks zstd before 0.189 and accepts any size. */
static struct elf_unpacked_section unpack(struct elf_file *file, Elf_Scn *section,
                                          const GElf_Shdr *header)
{
    struct cursor packed = bytes_in_file(file, header->sh_offset, header->sh_size);
    GElf_Chdr format = { 0 };
    if (!(header->sh_flags & SHF_COMPRESSED)) {
        cursor_take(&packed, strlen("ZLIB"));
        format =
            (GElf_Chdr){ .ch_type = ELFCOMPRESS_ZLIB, .ch_size = be64toh(cursor_u64(&packed)) };
    } else if (gelf_getchdr(section, &format)) {
        cursor_take(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
    }

    struct elf_unpacked_section unpacked = { .section = section, .size = format.ch_size };
    if (format.ch_type == ELFCOMPRESS_ZLIB)
        unpacked.bytes = decompress_zlib(packed, unpacked.size);
    else if (format.ch_type == ELFCOMPRESS_ZSTD)
        unpacked.bytes = decompress_zstd(packed, unpacked.size);
    return unpacked;
}

static struct cursor section_contents(struct elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return nothing;
    if (!(header.sh_flags & SHF_COMPRESSED) && !is_gnu_compressed(section_name(file, &header)))
        return bytes_in_file(file, header.sh_offset, header.sh_size);

    size_t i = 0;
    while (i < file->unpacked.count && file->unpacked.items[i].section != section)
        i++;
    if (i == file->unpacked.count) {
        vec_push(&file->unpacked, unpack(file, section, &header));
        elf_file_rest(file);
    }
    const struct elf_unpacked_section *unpacked = &file->unpacked.items[i];
    return unpacked->bytes ? cursor_over(unpacked->bytes, unpacked->size) : nothing;
}

struct cursor elf_file_section(struct elf_file *file, const char *name, uint64_t *elf_addr)
{
    Elf_Scn *section = elf_file_find_section(file, name);
    GElf_Shdr header;
    if (elf_addr && gelf_getshdr(section, &header))
        *elf_addr = header.sh_addr;
    return section_contents(file, section);
}

bool elf_file_symbols(struct elf_file *file, Elf_Scn *section, struct elf_symbols *out)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return false;
    struct elf_symbols symbols = {
        .data = elf_getdata(section, NULL),
        .names = section_contents(file, elf_getscn(file->elf, header.sh_link)),
    };
    if (!symbols.data || !cursor_left(&symbols.names) || symbols.names.end[-1])
        return false;
    *out = symbols;
    return true;
}

const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol)
{
    if (!symbol->st_name || symbol->st_name >= cursor_left(&symbols->names))
        return NULL;
    return (const char *)symbols->names.at + symbol->st_name;
}
