// The header of a line table: its parameters, folders and files.
#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/text.h"

enum { MAX_NAMES = 1 << 20 };

struct header {
    struct cursor rest;
    struct elf_file *file;
    struct cursor line_strings;
    bool has_long_offsets;
};

static uint64_t read_offset(const struct header *header, struct cursor *cursor)
{
    return header->has_long_offsets ? cursor_u64(cursor) : cursor_u32(cursor);
}

static const char *read_string_in(struct header *header, struct cursor strings)
{
    cursor_take(&strings, read_offset(header, &header->rest));
    return cursor_string(&strings);
}

/** One field of a folder or a file: either a string or a number. */
struct field {
    const char *string;
    uint64_t number;
};

static struct field read_field(struct header *header, uint64_t form)
{
    struct cursor *rest = &header->rest;
    switch (form) {
    case DW_FORM_string:
        return (struct field){ cursor_string(rest), 0 };
    case DW_FORM_line_strp:
        return (struct field){ read_string_in(header, header->line_strings), 0 };
    case DW_FORM_strp:
        return (struct field){
            read_string_in(header, elf_file_section(header->file, ".debug_str", NULL)), 0
        };
    case DW_FORM_udata:
        return (struct field){ "", cursor_uleb(rest) };
    case DW_FORM_data1:
        return (struct field){ "", cursor_u8(rest) };
    case DW_FORM_data2:
        return (struct field){ "", cursor_u16(rest) };
    case DW_FORM_data4:
        return (struct field){ "", cursor_u32(rest) };
    case DW_FORM_data8:
        return (struct field){ "", cursor_u64(rest) };
    case DW_FORM_data16:
        cursor_take(rest, 16);
        break;
    case DW_FORM_block:
        cursor_take(rest, cursor_uleb(rest));
        break;
    default:
        cursor_fail(rest);
    }
    return (struct field){ "", 0 };
}

/** Reads a list of DWARF 5, which begins with a description of its entries' fields. */
static void read_described_list(struct header *header, line_files *list)
{
    struct cursor *rest = &header->rest;
    uint8_t field_count = cursor_u8(rest);
    struct cursor description = *rest;
    for (unsigned i = 0; i < 2U * field_count; i++)
        cursor_uleb(rest);

    uint64_t count = cursor_uleb(rest);
    if (count > MIN(cursor_left(rest), MAX_NAMES))
        cursor_fail(rest);
    for (uint64_t i = 0; i < count && !rest->failed; i++) {
        struct line_file entry = { "", 0 };
        struct cursor fields = description;
        for (unsigned j = 0; j < field_count; j++) {
            uint64_t meaning = cursor_uleb(&fields);
            struct field field = read_field(header, cursor_uleb(&fields));
            if (meaning == DW_LNCT_path)
                entry.name = field.string;
            else if (meaning == DW_LNCT_directory_index)
                entry.folder = field.number;
        }
        vec_push(list, entry);
    }
}

/** Reads the lists of older versions, which count from 1. */
static void read_plain_lists(struct cursor *rest, struct line_table *table, const char *folder)
{
    vec_push(&table->folders, (struct line_file){ folder ? folder : "", 0 });
    for (const char *name; *(name = cursor_string(rest));)
        vec_push(&table->folders, (struct line_file){ name, 0 });

    vec_push(&table->files, (struct line_file){ "", 0 });
    for (const char *name; *(name = cursor_string(rest));) {
        vec_push(&table->files, (struct line_file){ name, cursor_uleb(rest) });
        cursor_uleb(rest); // time of modification
        cursor_uleb(rest); // size
    }
}

static bool read_header(struct line_table *table, struct header *header, struct cursor section,
                        const char *folder)
{
    uint64_t size = cursor_u32(&section);
    header->has_long_offsets = size == UINT32_MAX;
    table->program = cursor_slice(&section, header->has_long_offsets ? cursor_u64(&section) : size);
    uint16_t version = cursor_u16(&table->program);
    if (version < 2 || version > 5)
        return false;
    if (version >= 5)
        cursor_take(&table->program, 2); // sizes of an address and of a segment selector
    header->rest = cursor_slice(&table->program, read_offset(header, &table->program));

    struct cursor *rest = &header->rest;
    table->instruction_size = cursor_u8(rest);
    if (version >= 4)
        cursor_u8(rest); // operations per instruction
    cursor_u8(rest);     // whether rows begin statements
    table->line_base = (int8_t)cursor_u8(rest);
    table->line_range = cursor_u8(rest);
    table->opcode_base = cursor_u8(rest);
    table->operand_counts = cursor_take(rest, (uint64_t)table->opcode_base - 1);

    if (version >= 5) {
        read_described_list(header, &table->folders);
        read_described_list(header, &table->files);
    } else {
        read_plain_lists(rest, table, folder);
    }
    return !rest->failed && table->line_range;
}

bool line_table_init(struct line_table *table, struct elf_file *file, uint64_t offset,
                     const char *folder)
{
    *table = (struct line_table){ 0 };
    struct header header = {
        .file = file,
        .line_strings = elf_file_section(file, ".debug_line_str", NULL),
    };
    struct cursor section = cursor_from(elf_file_section(file, ".debug_line", NULL), offset);
    if (read_header(table, &header, section, folder))
        return true;
    line_table_deinit(table);
    return false;
}

void line_table_deinit(struct line_table *table)
{
    vec_deinit(&table->folders);
    vec_deinit(&table->files);
    *table = (struct line_table){ 0 };
}

/** Removes "." and "name/.." in place, so that a header has one path in all units. */
static char *tidy_path(char *path)
{
    char *start = path + (*path == '/');
    char *floor = start; // what is before it cannot be taken back
    char *to = start;
    for (const char *part = start; *part;) {
        size_t size = strcspn(part, "/");
        bool is_up = size == 2 && !memcmp(part, "..", 2);
        if (is_up && to > floor) {
            char *slash = memrchr(floor, '/', to - floor);
            to = slash ? slash : floor;
        } else if (size > 1 || (size == 1 && *part != '.')) {
            if (to > start)
                *to++ = '/';
            to = (char *)memmove(to, part, size) + size;
            floor = is_up ? to : floor;
        }
        part += size + (part[size] == '/');
    }
    *to = '\0';
    return path;
}

/** Puts @p folder before @p path, which it consumes, unless that is absolute. */
static char *within(const char *folder, char *path)
{
    if (!*folder || !*path || *path == '/')
        return path;
    char *joined = alloc_format("%s/%s", folder, path);
    free(path);
    return joined;
}

char *line_table_path(const struct line_table *table, size_t number)
{
    const struct line_file *file = &table->files.items[number];
    char *path = text_path_of_uri(file->name); // Dart has URIs.
    if (file->folder < table->folders.count) {
        const char *base = table->folders.items[0].name;
        const char *folder = table->folders.items[file->folder].name;
        path = within(folder, path);
        if (strcmp(folder, base))
            path = within(base, path);
    }
    return tidy_path(path);
}
