// Inspects programs and edits environments for preloading.
#include "engine/signal/common/preload.h"

#include <elf.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "walk/arch.h"

enum { MAX_SCRIPT_DEPTH = 5, SCRIPT_LINE_SIZE = 256, MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 256 };

// The C library's wrappers are cancellation points, which an exec is not.
static bool read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, fd, buffer, size, offset) > 0;
}

/** Whether this is glibc's dynamic loader, which can be run as a command too. */
static bool is_loader(const char *path)
{
    return !strcmp(basename(path), LD_SO) || !strcmp(basename(path), "ld.so");
}

static bool lists_library(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry = { 0 };
    for (size_t i = 0; i < MIN(dynamic->p_filesz / sizeof(entry), MAX_DYNAMIC_ENTRIES); i++)
        if (read_at(fd, &entry, sizeof(entry), dynamic->p_offset + i * sizeof(entry)) &&
            entry.d_tag == DT_NEEDED)
            return true;
    return false;
}

/** A dynamic loader that cannot load the library prints an error, or refuses to run the program. */
static enum obstacle inspect_elf(int fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != ARCH_ELF_MACHINE)
        return OBSTACLE_FOREIGN;

    // Without the C library a program keeps its own threads, as Go's position-independent ones do.
    enum obstacle obstacle = OBSTACLE_STATIC;
    bool needs_library = false;
    Elf64_Phdr segment = { 0 };
    for (size_t i = 0; i < header->e_phnum && i < MAX_SEGMENTS; i++) {
        if (!read_at(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)))
            continue;
        if (segment.p_type == PT_DYNAMIC)
            needs_library = lists_library(fd, &segment);
        if (segment.p_type != PT_INTERP)
            continue;
        char loader[SCRIPT_LINE_SIZE] = "";
        read_at(fd, loader, sizeof(loader) - 1, segment.p_offset);
        if (!is_loader(loader))
            return OBSTACLE_FOREIGN;
        obstacle = OBSTACLE_NONE;
    }
    return needs_library ? obstacle : OBSTACLE_STATIC;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    return getuid() != geteuid() || getgid() != getegid() ||
           (!stat(path, &status) && (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
                                     ((status.st_mode & S_ISGID) && status.st_gid != getgid())));
}

enum obstacle preload_inspect(const char *path, const char *library)
{
    if (access(library, R_OK))
        return OBSTACLE_NO_LIBRARY;

    char interpreter[SCRIPT_LINE_SIZE];
    for (int depth = 0; depth < MAX_SCRIPT_DEPTH; depth++) {
        if (gains_privileges(path))
            return OBSTACLE_PRIVILEGED;
        int fd =
            (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0)
            break;
        union {
            char line[SCRIPT_LINE_SIZE];
            Elf64_Ehdr header;
        } start = { "" };
        read_at(fd, &start, sizeof(start) - 1, 0);
        enum obstacle obstacle =
            memcmp(start.line, ELFMAG, SELFMAG) ? OBSTACLE_NONE : inspect_elf(fd, &start.header);
        syscall(SYS_close, fd);
        if (strncmp(start.line, "#!", 2))
            return obstacle == OBSTACLE_STATIC && is_loader(path) ? OBSTACLE_NONE : obstacle;

        const char *name = start.line + 2 + strspn(start.line + 2, " \t");
        *(char *)mempcpy(interpreter, name, strcspn(name, " \t\n")) = '\0';
        path = interpreter;
    }
    return OBSTACLE_NONE;
}

static const char *value_if_named(const char *entry, const char *name)
{
    size_t size = strlen(name);
    return !strncmp(entry, name, size) && entry[size] == '=' ? entry + size + 1 : NULL;
}

const char *preload_variable(char *const *environment, const char *name)
{
    const char *value = NULL; // The last one counts, as in the dynamic loader.
    for (; environment && *environment; environment++)
        value = value_if_named(*environment, name) ?: value;
    return value;
}

/** Steps to the next entry of a list, and gives its size: 0 at the end. */
static size_t next_entry(const char **list)
{
    *list += strspn(*list, ": ");
    return strcspn(*list, ": ");
}

static bool is_entry(const char *entry, size_t size, const char *library)
{
    return size == strlen(library) && !strncmp(entry, library, size);
}

bool preload_lists(const char *list, const char *library)
{
    for (size_t size; list && (size = next_entry(&list)); list += size)
        if (is_entry(list, size, library))
            return true;
    return false;
}

static size_t pointers_size(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return (count + 3) * sizeof(char *);
}

size_t preload_edit_size(char *const *environment, const char *library)
{
    return pointers_size(environment) + sizeof(PRELOAD_VARIABLE "=::") +
           strlen(preload_variable(environment, PRELOAD_VARIABLE) ?: "") + strlen(library) +
           sizeof(SESSION_VARIABLE "=") + SESSION_VALUE_SIZE;
}

char **preload_edit(char *const *environment, const char *library, const char *session,
                    void *memory)
{
    char **out = memory;
    for (char *const *entry = environment; entry && *entry; entry++)
        if (!value_if_named(*entry, PRELOAD_VARIABLE) && !value_if_named(*entry, SESSION_VARIABLE))
            *out++ = *entry;

    // Ours goes last: sanitizers and allocators insist on being first.
    char *text = (char *)memory + pointers_size(environment);
    char *value = stpcpy(text, PRELOAD_VARIABLE "="), *end = value;
    const char *list = preload_variable(environment, PRELOAD_VARIABLE);
    for (size_t size; list && (size = next_entry(&list)); list += size)
        if (!is_entry(list, size, library))
            end = stpcpy(mempcpy(end, list, size), ":");
    if (session)
        end = stpcpy(end, library);
    else if (end != value)
        *--end = '\0';
    if (end != value)
        *out++ = text;

    if (session) {
        *out++ = ++end;
        stpcpy(stpcpy(end, SESSION_VARIABLE "="), session);
    }
    *out = NULL;
    return memory;
}
