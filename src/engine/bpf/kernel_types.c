// Indexes the kernel's BTF in one pass, and copies the wanted types out of it.
#include "engine/bpf/kernel_types.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/key_set.h"

enum {
    KIND_ENUM64 = 19, // Linux 6.0 has added it; no later kind is known here.
    ENUM64_ITEM_SIZE = 12,
};

struct selection {
    VEC(const struct btf_type *) types; // by the kernel's id
    const char *strings;
    size_t strings_size;
    struct key_set chosen; // the kernel's ids, by ours
    struct btf *out;
};

static void selection_deinit(struct selection *selection)
{
    vec_deinit(&selection->types);
    key_set_deinit(&selection->chosen);
    btf__free(selection->out);
}

/** The bytes that follow a type's header. */
static size_t details_size(const struct btf_type *type)
{
    static const struct {
        uint8_t once, each;
    } sizes[KIND_ENUM64 + 1] = {
        [BTF_KIND_INT] = { sizeof(uint32_t), 0 },
        [BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
        [BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
        [BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
        [BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
        [BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
        [BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
        [BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
        [BTF_KIND_DECL_TAG] = { sizeof(uint32_t), 0 },
        [KIND_ENUM64] = { 0, ENUM64_ITEM_SIZE },
    };
    unsigned kind = btf_kind(type);
    return kind > KIND_ENUM64 ? SIZE_MAX
                              : sizes[kind].once + (size_t)sizes[kind].each * btf_vlen(type);
}

static struct cursor section(struct cursor file, uint64_t offset, uint32_t size)
{
    cursor_take(&file, offset);
    return cursor_slice(&file, size);
}

static bool read_index(struct selection *selection, struct cursor file)
{
    const struct btf_header *header = (const void *)file.at;
    if (cursor_left(&file) < sizeof(*header) || header->magic != BTF_MAGIC)
        return false;
    uint64_t start = header->hdr_len;
    struct cursor types = section(file, start + header->type_off, header->type_len);
    struct cursor strings = section(file, start + header->str_off, header->str_len);
    if (!cursor_left(&strings) || strings.end[-1] || (uintptr_t)types.at % sizeof(uint32_t))
        return false;
    selection->strings = (const char *)strings.at;
    selection->strings_size = cursor_left(&strings);

    vec_reserve(&selection->types, cursor_left(&types) / sizeof(struct btf_type) + 1);
    vec_push(&selection->types, NULL); // void
    while (cursor_left(&types)) {
        const struct btf_type *type = (const void *)cursor_take(&types, sizeof(*type));
        if (type)
            cursor_take(&types, details_size(type));
        vec_push(&selection->types, type);
    }
    return !types.failed;
}

static const char *string_at(const struct selection *selection, uint32_t offset)
{
    return offset < selection->strings_size ? selection->strings + offset : "";
}

static void choose_namesakes(struct selection *selection, const struct btf *wanted)
{
    SCOPED_VEC VEC(const char *) names = { 0 };
    for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
        const struct btf_type *type = btf__type_by_id(wanted, id);
        if (btf_is_struct(type) && type->name_off)
            vec_push(&names, btf__name_by_offset(wanted, type->name_off));
    }
    for (uint32_t id = 1; id < selection->types.count; id++) {
        const struct btf_type *type = selection->types.items[id];
        if (!btf_is_struct(type))
            continue;
        const char *name = string_at(selection, type->name_off);
        VEC_FOR_EACH (other, &names)
            if (**other == *name && !strcmp(*other, name))
                key_set_add(&selection->chosen, id);
    }
}

/** The id that the kernel's type @p id is going to have. */
static int refer(struct selection *selection, uint32_t id)
{
    return (int)key_set_add(&selection->chosen, id);
}

static int copy_composite(struct selection *selection, const struct btf_type *type,
                          const char *name)
{
    struct btf *out = selection->out;
    int result = (btf_is_struct(type) ? btf__add_struct : btf__add_union)(out, name, type->size);
    const struct btf_member *members = btf_members(type);
    for (uint32_t i = 0; result >= 0 && i < btf_vlen(type); i++)
        result = btf__add_field(out, string_at(selection, members[i].name_off),
                                refer(selection, members[i].type), btf_member_bit_offset(type, i),
                                btf_member_bitfield_size(type, i));
    return result;
}

/** Adds exactly one type. The result is negative if that fails. */
static int copy_type(struct selection *selection, const struct btf_type *type)
{
    struct btf *out = selection->out;
    const char *name = string_at(selection, type->name_off);
    switch (btf_kind(type)) {
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        return copy_composite(selection, type, name);
    case BTF_KIND_INT:
        return btf__add_int(out, name, type->size, btf_int_encoding(type));
    case BTF_KIND_FLOAT:
        return btf__add_float(out, name, type->size);
    case BTF_KIND_ENUM:
    case KIND_ENUM64:
        return btf__add_enum(out, name, type->size);
    case BTF_KIND_PTR:
        return btf__add_ptr(out, 0);
    case BTF_KIND_ARRAY: {
        int index = refer(selection, btf_array(type)->index_type);
        return btf__add_array(out, index, refer(selection, btf_array(type)->type),
                              btf_array(type)->nelems);
    }
    default: // Relocation looks through every alias and qualifier alike.
        return btf_is_typedef(type) || btf_is_mod(type)
                   ? btf__add_const(out, refer(selection, type->type))
                   : -1;
    }
}

struct btf *kernel_types_select(struct cursor kernel, const struct btf *wanted)
{
    SCOPED_DEINIT(selection) struct selection selection = { .out = btf__new_empty() };
    if (!selection.out || !read_index(&selection, kernel))
        return NULL;
    refer(&selection, 0);
    choose_namesakes(&selection, wanted);
    for (size_t row = 1; row < selection.chosen.keys.count; row++) {
        uint64_t id = selection.chosen.keys.items[row];
        if (id >= selection.types.count || copy_type(&selection, selection.types.items[id]) < 0)
            return NULL;
    }
    return TAKE(selection.out);
}

static struct btf *select_from_kernel(const struct btf *wanted)
{
    SCOPED_FD int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return NULL;
    size_t size = status.st_size;
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0); // from Linux 6.16 on
    if (mapping != MAP_FAILED) {
        struct btf *types = kernel_types_select(cursor_over(mapping, size), wanted);
        munmap(mapping, size);
        return types;
    }
    SCOPED_FREE void *copy = alloc_zeroed(size, 1);
    return io_read_all(fd, copy, size) == (ssize_t)size
               ? kernel_types_select(cursor_over(copy, size), wanted)
               : NULL;
}

/** `ulimit -f` holds for a file in memory too, and passing it is fatal. */
static bool may_write(size_t size)
{
    struct rlimit limit;
    return !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur;
}

int kernel_types_open(const struct btf *wanted)
{
    struct btf *types = select_from_kernel(wanted);
    uint32_t size = 0;
    const void *bytes = types ? btf__raw_data(types, &size) : NULL;
    SCOPED_FD int fd = memfd_create("kernel types", MFD_CLOEXEC);
    bool is_written = bytes && fd >= 0 && may_write(size) && io_write_all(fd, bytes, size);
    btf__free(types);
    return is_written ? fd_take(&fd) : -1;
}
