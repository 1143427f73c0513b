// A compiled program ends in the offset of its snapshot and a magic number. A list of symbols has
// their count, then an address, a size and the offset of a name for each, and then the names.
#include "symbols/dart_files.h"

#include <sys/mman.h>

#include "base/io.h"
#include "base/root.h"
#include "base/search.h"
#include "base/whole_file.h"
#include "runtime/dart/dart.h"

enum {
    TRAILER_SIZE = 16,
    MAX_SNAPSHOT_SIZE = 1024 * MIB,
    MAX_LIST_SIZE = 64 * MIB,
    LIST_ROW_SIZE = 12,
};

static const uint64_t trailer_magic = 0xf6f6dcdc;

uint64_t dart_embedded_offset(const struct elf_file *program)
{
    size_t size = cursor_left(&program->bytes);
    if (size < TRAILER_SIZE)
        return 0;
    struct cursor trailer = cursor_over(program->bytes.end - TRAILER_SIZE, TRAILER_SIZE);
    uint64_t offset = cursor_u64(&trailer);
    return cursor_u64(&trailer) == trailer_magic && offset < size - TRAILER_SIZE ? offset : 0;
}

struct cairn_error *dart_embedded_open(const struct elf_file *program, struct elf_file **out)
{
    uint64_t offset = dart_embedded_offset(program);
    if (!offset)
        return error_create("it has no Dart snapshot");
    size_t size = cursor_left(&program->bytes) - TRAILER_SIZE - offset;
    if (size > MAX_SNAPSHOT_SIZE)
        return error_create("its Dart snapshot is larger than 1 GiB");
    SCOPED_FD int fd = memfd_create("snapshot", MFD_CLOEXEC); // elf_file_duplicate() needs one.
    if (fd < 0 || !io_write_all(fd, program->bytes.at + offset, size))
        return error_from_errno("cannot copy its Dart snapshot to a file in memory");
    struct cairn_error *err = elf_file_from_fd(fd_take(&fd), out);
    if (err)
        return error_wrap(err, "cannot read its Dart snapshot");
    (*out)->root = root_share(program->root);
    return NULL;
}

bool dart_file_is_snapshot(struct elf_file *file)
{
    struct cursor names = elf_file_section(file, ".dynstr", NULL);
    return !file->header.e_entry && !names.failed &&
           memmem(names.at, cursor_left(&names), DART_SNAPSHOT_SYMBOL,
                  sizeof(DART_SNAPSHOT_SYMBOL));
}

void *dart_symbols_read(const struct root *root, const char *path, size_t *size)
{
    SCOPED_FREE char *list_path = alloc_format("%s.sym", path);
    SCOPED_FD int fd = root_open(root, list_path);
    return whole_file_read(fd, MAX_LIST_SIZE, size);
}

/** The list has no build id. It has to agree with most of what the program exports. */
static bool agrees(const struct symbol_table *exported, const struct symbol_table *listed)
{
    size_t matches = 0;
    VEC_FOR_EACH (entry, &exported->entries) {
        const struct symbol_entry *rows = listed->entries.items;
        size_t count = COUNT_LEADING(row, rows, listed->entries.count, row->addr <= entry->addr);
        matches += count && rows[count - 1].addr == entry->addr;
    }
    return matches >= exported->entries.count - exported->entries.count / 16;
}

bool dart_symbols_add(struct symbol_table *table, const struct elf_file *code, struct cursor list)
{
    uint64_t count = cursor_u32(&list);
    struct cursor rows = cursor_slice(&list, count * LIST_ROW_SIZE);
    if (!cursor_left(&list) || list.end[-1])
        return false;

    SCOPED_DEINIT(symbol_table) struct symbol_table listed = { 0 };
    bool has_entry_point = false;
    while (cursor_left(&rows)) {
        struct symbol_entry entry = { .addr = cursor_u32(&rows), .is_function = true };
        entry.size = cursor_u32(&rows);
        uint32_t name = cursor_u32(&rows);
        struct cursor bytes = elf_file_bytes_at(code, entry.addr);
        if (name >= cursor_left(&list) || bytes.failed || entry.size > cursor_left(&bytes))
            return false;
        entry.name = (const char *)list.at + name;
        entry.limit = entry.addr + cursor_left(&bytes);
        has_entry_point |= entry.addr == code->header.e_entry;
        vec_push(&listed.entries, entry);
    }
    symbol_table_sort(&listed);
    if (!has_entry_point || !agrees(table, &listed))
        return false;
    vec_append(&table->entries, listed.entries.items, listed.entries.count);
    return true;
}
