// Names in the kernel, from made-up lists and from the real one.
#include "workshop.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "symbols/kallsyms.h"
#include "symbols/kernel_lookup.h"

static const char *name_at(struct kallsyms *list, uint64_t addr)
{
    struct symbol symbol;
    return kallsyms_find(list, addr, &symbol) ? symbol.name : "";
}

static void a_symbol_reaches_to_the_next_of_its_owner(void **state)
{
    (void)state;
    write_file("kallsyms", "ffffffff81000000 T __sched_text_start\n"
                           "ffffffff81000000 t __schedule\n"
                           "ffffffff81003000 W weak\n"
                           "ffffffff81004000 T _etext\n"
                           "ffffffff82000000 D jiffies\n"
                           "ffffffffc0002100 t ext4_last\t[ext4]\n"
                           "ffffffffc0000000 t ext4_first\t[ext4]\n"
                           "ffffffffc0100000 t bpf_prog_0123_unloaded\t[bpf]\n"
                           "ffffffffc0100100 t bpf_prog_4567_unloaded\t[bpf]\n"
                           "damaged\n");
    SCOPED_DEINIT(kallsyms) struct kallsyms list = { 0 };
    assert_ok(kallsyms_read(&list, "kallsyms", 0, UINT64_MAX));
    assert_string_equal(name_at(&list, 0xffffffff80ffffff), "");
    assert_string_equal(name_at(&list, 0xffffffff81002fff), "__schedule");
    assert_string_equal(name_at(&list, 0xffffffff81003000), "weak");
    assert_string_equal(name_at(&list, 0xffffffff81004000), "");
    assert_string_equal(name_at(&list, 0xffffffff82000000), "");
    assert_string_equal(name_at(&list, 0xffffffffc00020ff), "ext4_first");
    assert_string_equal(name_at(&list, 0xffffffffc0002fff), "ext4_last");
    assert_string_equal(name_at(&list, 0xffffffffc0003000), "");
    assert_string_equal(name_at(&list, 0xffffffffc0100010), "");
}

static void reading_stops_behind_the_last_address(void **state)
{
    (void)state;
    enum { COUNT = 20000 };
    shell("seq %d | awk '{ printf \"ffffffff81%%05x0 t f%%d\\n\", $1, $1 }' > kallsyms", COUNT);
    uint64_t addr = 0xffffffff81000000 + 5000 * 16;
    SCOPED_DEINIT(kallsyms) struct kallsyms list = { 0 };
    assert_ok(kallsyms_read(&list, "kallsyms", addr, addr));
    assert_string_equal(name_at(&list, addr), "f5000");
    assert_in_range(list.entries.count, 5001, COUNT / 2);
}

static void hidden_addresses_are_an_error(void **state)
{
    (void)state;
    write_file("kallsyms", "0000000000000000 T _text\n0000000000000000 T schedule\n");
    SCOPED_DEINIT(kallsyms) struct kallsyms list = { 0 };
    assert_error(kallsyms_read(&list, "kallsyms", 0, UINT64_MAX), "kptr_restrict");
}

/** Makes a profile of one location in the kernel, and resolves it. */
static struct profile *resolve_in_kernel(const char *boot_id, uint64_t addr)
{
    struct profile *profile = profile_create();
    profile->meta.boot_id = profile_intern_string(profile, boot_id);
    struct profile_module kernel = { .kind = MODULE_KERNEL,
                                     .path = profile_intern_string(profile, "[kernel]") };
    profile_intern_location(profile, profile_intern_module(profile, &kernel), addr);
    symbols_resolve(profile, NULL);
    return profile;
}

static void the_running_kernel_names_only_its_own_boot(void **state)
{
    (void)state;
    shell(
        "cat /proc/sys/kernel/random/boot_id > facts && grep ' vfs_read$' /proc/kallsyms >> facts");
    SCOPED_FILE FILE *facts = fopen("facts", "r");
    char boot_id[64];
    uint64_t addr = 0;
    assert_int_equal(fscanf(facts, "%63s %" SCNx64, boot_id, &addr), 2);

    SCOPED(profile) struct profile *now = resolve_in_kernel(boot_id, addr + 1);
    assert_string_equal(describe(now, 0), addr ? "vfs_read" : "[kernel]");
    assert_int_equal(now->notes.count, addr ? 0 : 1);

    SCOPED(profile) struct profile *earlier = resolve_in_kernel("another", addr + 1);
    assert_string_equal(describe(earlier, 0), "[kernel]");
    assert_note(earlier, "another machine or boot");
}

static void a_bpf_program_has_its_exact_size(void **state)
{
    (void)state;
    const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
                                            { .code = BPF_JMP | BPF_EXIT } };
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insns = (uintptr_t)return_zero;
    request.insn_cnt = ARRAY_SIZE(return_zero);
    request.license = (uintptr_t) "MIT";
    snprintf(request.prog_name, sizeof(request.prog_name), "size_%d", getpid());
    SCOPED_FD int program = syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
    shell("grep '_%s\\b' /proc/kallsyms > facts || true", request.prog_name);
    SCOPED_FILE FILE *facts = fopen("facts", "r");
    uint64_t addr = 0;
    if (program < 0 || fscanf(facts, "%" SCNx64, &addr) != 1 || !addr)
        skip(); // It takes privileges, and a kernel that compiles BPF.

    SCOPED_DEINIT(kallsyms) struct kallsyms list = { 0 };
    assert_ok(kallsyms_read(&list, "/proc/kallsyms", addr, addr));
    struct symbol symbol;
    assert_true(kallsyms_find(&list, addr + 1, &symbol));
    assert_non_null(strstr(symbol.name, request.prog_name));
    assert_in_range(symbol.size, 2, 64);
    assert_string_equal(name_at(&list, addr + symbol.size), "");
}

static void the_kernel_answers_as_it_lists(void **state)
{
    (void)state;
    SCOPED_DEINIT(kernel_lookup) struct kernel_lookup lookup = { 0 };
    uint64_t addr = kallsyms_address_of("/proc/kallsyms", "vfs_read");
    if (!addr || !kernel_lookup_open(&lookup))
        skip(); // It takes privileges.

    SCOPED_DEINIT(kallsyms) struct kallsyms list = { 0 };
    assert_ok(kallsyms_read(&list, "/proc/kallsyms", addr, addr + MIB));
    for (uint64_t at = addr; at < addr + MIB; at += 1000) {
        struct symbol listed, told;
        assert_true(kallsyms_find(&list, at, &listed));
        assert_true(kernel_lookup_find(&lookup, at, &told));
        assert_int_equal(told.addr, listed.addr);
        assert_int_equal(told.size, listed.size);
    }
    struct symbol symbol;
    assert_true(kernel_lookup_find(&lookup, addr + 1, &symbol));
    assert_string_equal(symbol.name, "vfs_read");
    assert_false(kernel_lookup_find(&lookup, 0x1000, &symbol));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_symbol_reaches_to_the_next_of_its_owner),
        cmocka_unit_test(reading_stops_behind_the_last_address),
        cmocka_unit_test(hidden_addresses_are_an_error),
        cmocka_unit_test(the_running_kernel_names_only_its_own_boot),
        cmocka_unit_test(a_bpf_program_has_its_exact_size),
        cmocka_unit_test(the_kernel_answers_as_it_lists),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
