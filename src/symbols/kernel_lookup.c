// Runs a tiny eBPF program that prints its argument with "%pS", as "name+0x1c/0x40 [module]".
#include "symbols/kernel_lookup.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "base/scope.h"
#include "base/seccomp.h"
#include "symbols/bpf_call.h"

static const char format[] = "%pS";
static const uint32_t only_key = 0;

static int create_buffer(uint32_t size, uint32_t flags)
{
    union bpf_attr request = bpf_call_blank();
    request.map_type = BPF_MAP_TYPE_ARRAY;
    request.key_size = sizeof(only_key);
    request.value_size = size;
    request.max_entries = 1;
    request.map_flags = flags;
    return bpf_call(BPF_MAP_CREATE, &request);
}

static bool use_buffer(enum bpf_cmd command, int fd, const void *bytes)
{
    union bpf_attr request = bpf_call_blank();
    request.map_fd = fd;
    request.key = bytes ? (uintptr_t)&only_key : 0;
    request.value = (uintptr_t)bytes;
    return !bpf_call(command, &request);
}

static int load_program(int text_fd, int format_fd)
{
    enum {
        LOAD = BPF_LDX | BPF_MEM | BPF_DW,
        STORE = BPF_STX | BPF_MEM | BPF_DW,
        LOAD_WIDE = BPF_LD | BPF_DW, // It takes two slots.
        SET = BPF_ALU64 | BPF_MOV,
        WORD = sizeof(uint64_t),
    };
    const struct bpf_insn code[] = {
        { LOAD, BPF_REG_1, BPF_REG_1, 0, 0 },
        { STORE, BPF_REG_10, BPF_REG_1, -WORD, 0 },
        // bpf_snprintf(text, sizeof(text), format, &address, sizeof(address))
        { LOAD_WIDE, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, text_fd },
        { 0 },
        { SET, BPF_REG_2, 0, 0, KERNEL_LOOKUP_TEXT_SIZE },
        { LOAD_WIDE, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format_fd },
        { 0 },
        { SET | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0 },
        { BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -WORD },
        { SET, BPF_REG_5, 0, 0, WORD },
        { BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf },
        { BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
    };
    union bpf_attr request = bpf_call_blank();
    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)code;
    request.insn_cnt = ARRAY_SIZE(code);
    request.license = (uintptr_t) "Dual MIT/GPL";
    return bpf_call(BPF_PROG_LOAD, &request);
}

bool kernel_lookup_open(struct kernel_lookup *lookup)
{
    if (lookup->is_open || seccomp_is_fatal(SYS_bpf))
        return lookup->is_open;
    SCOPED_FD int format_fd = create_buffer(sizeof(format), BPF_F_RDONLY_PROG);
    SCOPED_FD int text_fd = create_buffer(KERNEL_LOOKUP_TEXT_SIZE, 0);
    if (format_fd < 0 || text_fd < 0 || !use_buffer(BPF_MAP_UPDATE_ELEM, format_fd, format) ||
        !use_buffer(BPF_MAP_FREEZE, format_fd, NULL))
        return false;
    lookup->program_fd = load_program(text_fd, format_fd);
    lookup->is_open = lookup->program_fd >= 0;
    if (lookup->is_open)
        lookup->text_fd = fd_take(&text_fd);
    return lookup->is_open;
}

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t addr, struct symbol *out)
{
    union bpf_attr request = bpf_call_blank();
    request.test.prog_fd = lookup->program_fd;
    request.test.ctx_in = (uintptr_t)&addr;
    request.test.ctx_size_in = sizeof(addr);
    if (bpf_call(BPF_PROG_TEST_RUN, &request) || (int)request.test.retval <= 0 ||
        !use_buffer(BPF_MAP_LOOKUP_ELEM, lookup->text_fd, lookup->text))
        return false;

    char *rest = strchr(lookup->text, '+'); // Without a symbol, there is only a number.
    if (!rest)
        return false;
    *rest++ = '\0';
    uint64_t offset = strtoull(rest, &rest, 16);
    uint64_t size = *rest == '/' ? strtoull(rest + 1, NULL, 16) : 0;
    if (offset >= size)
        return false;
    *out = (struct symbol){ lookup->text, addr - offset, size };
    return true;
}

void kernel_lookup_deinit(struct kernel_lookup *lookup)
{
    if (!lookup->is_open)
        return;
    close(lookup->program_fd);
    close(lookup->text_fd);
}
