// Reads the section headers of /proc/self/exe.
#include "engine/signal/target/own_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"

static bool read_section(int fd, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *out)
{
    return pread(fd, out, sizeof(*out), (off_t)(header->e_shoff + index * sizeof(*out))) ==
           sizeof(*out);
}

bool own_file_section(const char *name, Elf64_Shdr *out)
{
    SCOPED_FD int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr header;
    Elf64_Shdr names;
    if (fd < 0 || pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        !read_section(fd, &header, header.e_shstrndx, &names))
        return false;

    for (size_t i = 0; i < header.e_shnum && read_section(fd, &header, i, out); i++) {
        char found[32] = "";
        if (pread(fd, found, sizeof(found) - 1, (off_t)(names.sh_offset + out->sh_name)) > 0 &&
            !strcmp(found, name))
            return true;
    }
    return false;
}
