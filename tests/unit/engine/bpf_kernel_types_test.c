// The selection from a kernel's types keeps each layout that a program relocates by.
#include <string.h>

#include "engine/bpf/kernel_types.h"
#include "unit.h"

static struct btf *kernel, *wanted;

static int make_types(void **state)
{
    (void)state;
    kernel = btf__new_empty();
    int number = btf__add_int(kernel, "int", 4, BTF_INT_SIGNED);
    int alias = btf__add_typedef(kernel, "pid_t", number);
    int file = btf__add_struct(kernel, "file", 4);
    btf__add_field(kernel, "mode", number, 0, 0);
    int pointer = btf__add_ptr(kernel, file);
    int array = btf__add_array(kernel, number, alias, 3);
    btf__add_func(kernel, "task", BTF_FUNC_GLOBAL, btf__add_func_proto(kernel, number));
    int inner = btf__add_union(kernel, NULL, 12);
    btf__add_field(kernel, "ids", array, 0, 0);
    btf__add_struct(kernel, "task", 32);
    btf__add_field(kernel, "file", pointer, 0, 0);
    btf__add_field(kernel, NULL, inner, 64, 0);
    btf__add_field(kernel, "on_cpu", number, 163, 2);

    wanted = btf__new_empty();
    return btf__add_struct(wanted, "task", 0) < 0;
}

static int free_types(void **state)
{
    (void)state;
    btf__free(kernel);
    btf__free(wanted);
    return 0;
}

static void wanted_structures_keep_their_layout(void **state)
{
    (void)state;
    uint32_t size;
    const void *bytes = btf__raw_data(kernel, &size);
    struct btf *types = kernel_types_select(cursor_over(bytes, size), wanted);
    assert_non_null(types);
    assert_true(btf__find_by_name(types, "file") < 0);

    const struct btf_type *task = btf__type_by_id(types, btf__find_by_name(types, "task"));
    assert_int_equal(task->size, 32);
    assert_int_equal(btf_vlen(task), 3);
    assert_string_equal(btf__name_by_offset(types, btf_members(task)[2].name_off), "on_cpu");
    assert_int_equal(btf_member_bit_offset(task, 2), 163);
    assert_int_equal(btf_member_bitfield_size(task, 2), 2);
    const struct btf_type *inner = btf__type_by_id(types, btf_members(task)[1].type);
    assert_true(btf_is_union(inner));
    assert_int_equal(btf__resolve_size(types, btf_members(inner)[0].type), 12);
    btf__free(types);
}

static void a_short_file_or_an_unknown_kind_gives_nothing(void **state)
{
    (void)state;
    uint32_t size;
    const void *bytes = btf__raw_data(kernel, &size);
    for (uint32_t cut = 0; cut < size; cut++)
        assert_null(kernel_types_select(cursor_over(bytes, cut), wanted));

    uint32_t copy[256] = { 0 };
    assert_in_range(size, 0, sizeof(copy));
    memcpy(copy, bytes, size);
    struct btf_type *first = (void *)&copy[((struct btf_header *)copy)->hdr_len / sizeof(*copy)];
    first->info |= 31 << 24;
    assert_null(kernel_types_select(cursor_over(copy, size), wanted));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wanted_structures_keep_their_layout),
        cmocka_unit_test(a_short_file_or_an_unknown_kind_gives_nothing),
    };
    return cmocka_run_group_tests(tests, make_types, free_types);
}
