// Listing BPF programs, and the sizes of their functions.
#include "symbols/bpf_functions.h"

#include "symbols/bpf_call.h"

enum { MAX_FUNCTIONS_PER_PROGRAM = 256 }; // the kernel's BPF_MAX_SUBPROGS

static void add_program(struct bpf_functions *functions, uint32_t id)
{
    union bpf_attr request = bpf_call_blank();
    request.prog_id = id;
    SCOPED_FD int fd = bpf_call(BPF_PROG_GET_FD_BY_ID, &request);
    if (fd < 0)
        return;

    uint64_t addresses[MAX_FUNCTIONS_PER_PROGRAM] = { 0 };
    uint32_t sizes[MAX_FUNCTIONS_PER_PROGRAM] = { 0 };
    struct bpf_prog_info info = {
        .nr_jited_ksyms = ARRAY_SIZE(addresses),
        .nr_jited_func_lens = ARRAY_SIZE(sizes),
        .jited_ksyms = (uintptr_t)addresses,
        .jited_func_lens = (uintptr_t)sizes,
    };
    request.info.bpf_fd = fd;
    request.info.info_len = sizeof(info);
    request.info.info = (uintptr_t)&info;
    if (bpf_call(BPF_OBJ_GET_INFO_BY_FD, &request))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(addresses) && addresses[i]; i++)
        vec_push(&functions->all, (struct bpf_function){ addresses[i], sizes[i] });
}

static void load(struct bpf_functions *functions)
{
    union bpf_attr request = bpf_call_blank();
    while (!bpf_call(BPF_PROG_GET_NEXT_ID, &request)) {
        add_program(functions, request.next_id);
        request.start_id = request.next_id;
    }
    functions->is_loaded = true;
}

uint64_t bpf_functions_size(struct bpf_functions *functions, uint64_t addr)
{
    if (!functions->is_loaded)
        load(functions);
    VEC_FOR_EACH (function, &functions->all)
        if (function->addr == addr)
            return function->size;
    return 0;
}

void bpf_functions_deinit(struct bpf_functions *functions)
{
    vec_deinit(&functions->all);
}
