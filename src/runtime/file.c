// Looks exported symbols up by name.
#include "runtime/file.h"

struct cursor runtime_file_exported(const struct runtime_file *file, const char *name)
{
    uint64_t addr, size;
    if (!file->symbol(file->context, name, false, &addr, &size))
        return (struct cursor){ .failed = true };
    struct cursor rest = file->bytes_at(file->context, addr);
    return size ? cursor_slice(&rest, size) : rest;
}

uint64_t runtime_file_address(const struct runtime_file *file, const char *name)
{
    uint64_t addr, size;
    return file->symbol(file->context, name, false, &addr, &size) ? addr : 0;
}

bool runtime_file_exports(const struct runtime_file *file, const char *name)
{
    uint64_t addr, size;
    return file->symbol(file->context, name, false, &addr, &size);
}
