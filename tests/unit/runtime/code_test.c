// Decoding machine code, and finding thread-local variables in it.
#include "runtime/code.h"

#include "runtime/tls.h"
#include "unit.h"

enum { CODE_ADDR = 0x1000, BIAS = 0x70000, SLOT_ADDR = 0x1107 };

// Each of these is 7 bytes long and names SLOT_ADDR, if it comes first.
#define LEA_SLOT_TO_RDI "\x48\x8d\x3d\x00\x01\x00\x00"
#define LEA_SLOT_TO_RAX "\x48\x8d\x05\x00\x01\x00\x00"
#define LOAD_SLOT_TO_RAX "\x48\x8b\x05\x00\x01\x00\x00"

#define CALL "\xe8\x00\x02\x00\x00"
#define LOAD_THREAD_POINTER "\x64\x48\x8b\x04\x25\x00\x00\x00\x00"
#define LOAD_CANARY "\x64\x48\x8b\x04\x25\x28\x00\x00\x00"
#define LOAD_FS_RAX "\x64\x48\x8b\x00"

#define BYTES(text) cursor_over(text, sizeof(text) - 1)

static struct cursor bytes_at(void *context, uint64_t addr)
{
    struct cursor bytes = *(struct cursor *)context;
    cursor_take(&bytes, addr - CODE_ADDR);
    return bytes;
}

static bool function(void *context, uint64_t addr, uint64_t *start, uint64_t *end)
{
    *start = CODE_ADDR;
    *end = CODE_ADDR + cursor_left(context);
    return *start <= addr && addr < *end;
}

static struct code decode(struct cursor bytes)
{
    struct runtime_file file = { .context = &bytes, .bytes_at = bytes_at, .function = function };
    return code_at(&file, CODE_ADDR);
}

static bool read_slots(void *context, uint64_t addr, void *out, size_t size)
{
    uint64_t offset = addr - BIAS - SLOT_ADDR;
    if (offset > 2 * sizeof(uint64_t) - size)
        return false;
    memcpy(out, (char *)context + offset, size);
    return true;
}

static bool locate(struct cursor bytes, int64_t first, int64_t second, struct tls_location *out)
{
    SCOPED_DEINIT(code) struct code code = decode(bytes);
    int64_t slots[] = { first, second };
    struct runtime_process process = { .context = slots, .read = read_slots };
    struct tls_access access;
    return tls_find_access(&code, &access) && tls_locate(&access, &process, BIAS, out);
}

static void describes_operands(void **state)
{
    (void)state;
    // mov slot(%rip), %rax; movzbl 0x14(%rax), %eax; shr $5, %al; jmp onward; jmp away
    SCOPED_DEINIT(code)
    struct code code =
        decode(BYTES(LOAD_SLOT_TO_RAX "\x0f\xb6\x40\x14\xc0\xe8\x05\xeb\x00\xe9\xeb\x0f\x00\x00"));
    assert_int_equal(code.instructions.count, 5);

    const struct instruction *global = code_find(&code, INSTRUCTION_MOVE, MEMORY_GLOBAL);
    const struct instruction *field = code_find(&code, INSTRUCTION_MOVE, MEMORY_FIELD);
    const struct instruction *shift = code_find(&code, INSTRUCTION_SHIFT_RIGHT, MEMORY_NONE);
    assert_int_equal(global->displacement, SLOT_ADDR);
    assert_int_equal(field->base, global->destination);
    assert_int_equal(field->displacement, 0x14);
    assert_int_equal(field->memory_size, 1);
    assert_int_equal(shift->destination, field->destination);
    assert_int_equal(shift->immediate, 5);
    assert_int_equal(code_tail_jump(&code), 0x2000);
    assert_null(code_find(&code, INSTRUCTION_CALL, MEMORY_NONE));
}

static void stops_at_what_is_no_code(void **state)
{
    (void)state;
    SCOPED_DEINIT(code) struct code cut = decode(BYTES(CALL "\x48\x8b"));
    assert_int_equal(cut.instructions.count, 1);
    SCOPED_DEINIT(code) struct code empty = decode(BYTES(""));
    assert_int_equal(empty.instructions.count, 0);
}

static void locates_variables_in_every_model(void **state)
{
    (void)state;
    const struct {
        struct cursor code;
        int64_t slots[2];
        struct tls_location expected;
    } cases[] = {
        // General dynamic, with its padding, and local dynamic.
        { BYTES("\x66\x48\x8d\x3d\xff\x00\x00\x00\x66\x66\x48" CALL "\x48\x8b\x00"),
          { 2, 24 },
          { 2, 24 } },
        { BYTES(LEA_SLOT_TO_RDI CALL "\x48\x8b\x40\x10"), { 3, 0 }, { 3, 16 } },
        { BYTES(LEA_SLOT_TO_RAX "\xff\x10" LOAD_FS_RAX), { 0x1234, -64 }, { 0, -64 } },
        { BYTES(LOAD_SLOT_TO_RAX LOAD_FS_RAX), { -32, 0 }, { 0, -32 } },
        // Local exec: as compiled, and as a linker makes it of the other models.
        { BYTES(LOAD_CANARY "\x64\x48\x8b\x04\x25\xf8\xff\xff\xff"), { 0 }, { 0, -8 } },
        { BYTES("\x48\xc7\xc0\xf0\xff\xff\xff" LOAD_FS_RAX), { 0 }, { 0, -16 } },
        { BYTES(LOAD_THREAD_POINTER "\x48\x8d\x80\xe8\xff\xff\xff"), { 0 }, { 0, -24 } },
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tls_location found = { 0 };
        assert_true(locate(cases[i].code, cases[i].slots[0], cases[i].slots[1], &found));
        assert_int_equal(found.module, cases[i].expected.module);
        assert_int_equal(found.offset, cases[i].expected.offset);
    }
}

static void finds_nothing_before_relocation_or_without_an_access(void **state)
{
    (void)state;
    struct tls_location found;
    assert_false(locate(BYTES(LEA_SLOT_TO_RDI CALL), 0, 0, &found));
    assert_false(locate(BYTES(LOAD_SLOT_TO_RAX LOAD_FS_RAX), 0, 0, &found));
    assert_false(locate(BYTES(LOAD_SLOT_TO_RAX LOAD_CANARY), -8, 0, &found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_operands),
        cmocka_unit_test(stops_at_what_is_no_code),
        cmocka_unit_test(locates_variables_in_every_model),
        cmocka_unit_test(finds_nothing_before_relocation_or_without_an_access),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
