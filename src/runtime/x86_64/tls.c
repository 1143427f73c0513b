// The code sequences with which x86-64 reaches thread-local variables.
#include "runtime/tls.h"

#include <capstone.h>

enum {
    MAX_MODULE = 1 << 16,
    MAX_OFFSET = 1 << 28,
    USE_DISTANCE = 8, // how many instructions a compiler may put between a value and its use
};

static bool is_global(const struct instruction *instruction, enum instruction_kind kind)
{
    return instruction->kind == kind && instruction->memory == MEMORY_GLOBAL;
}

/**
 * What is added to the result of a call. A library may ask for the start of its own block and add
 * the offset of a variable itself.
 */
static int64_t addend_after(const struct instruction *call, const struct instruction *end)
{
    for (const struct instruction *at = call + 1; at < end && at <= call + USE_DISTANCE; at++) {
        if (at->base == X86_REG_RAX)
            return at->displacement;
        if (at->destination == X86_REG_RAX)
            return at->kind == INSTRUCTION_ADD ? at->immediate : 0;
    }
    return 0;
}

/** `lea slots(%rip), %rdi; call __tls_get_addr`, or `lea slots(%rip), %rax; call *(%rax)`. */
static bool match_call(const struct instruction *at, const struct instruction *end,
                       struct tls_access *out)
{
    const struct instruction *call = at + 1;
    if (!is_global(at, INSTRUCTION_ADDRESS) || call == end || call->kind != INSTRUCTION_CALL)
        return false;
    bool is_descriptor = at->destination == X86_REG_RAX && call->base == X86_REG_RAX;
    if (!is_descriptor && at->destination != X86_REG_RDI)
        return false;
    *out = (struct tls_access){
        .model = is_descriptor ? TLS_DESCRIPTOR : TLS_DYNAMIC,
        .slot_addr = at->displacement,
        .addend = addend_after(call, end),
    };
    return true;
}

/** `mov slot(%rip), %reg` or `mov $offset, %reg`, and then an access to `%fs:(%reg)`. */
static bool match_register(const struct instruction *at, const struct instruction *end,
                           struct tls_access *out)
{
    bool is_slot = is_global(at, INSTRUCTION_MOVE);
    if (at->kind != INSTRUCTION_MOVE || !at->destination || !(is_slot || at->has_immediate))
        return false;
    for (const struct instruction *use = at + 1; use < end && use <= at + USE_DISTANCE; use++) {
        if (use->memory == MEMORY_THREAD && use->base == at->destination) {
            *out = (struct tls_access){
                .model = is_slot ? TLS_INITIAL_EXEC : TLS_LOCAL_EXEC,
                .slot_addr = at->displacement,
                .addend = at->immediate + use->displacement,
            };
            return true;
        }
        if (use->destination == at->destination)
            break;
    }
    return false;
}

/** `%fs:-offset`, or `mov %fs:0, %reg` and then `-offset(%reg)` or `add slot(%rip), %reg`. */
static bool match_thread_pointer(const struct instruction *at, const struct instruction *end,
                                 struct tls_access *out)
{
    // Above the thread pointer lie the C library's own fields, such as the stack protector's.
    if (at->memory != MEMORY_THREAD || at->base || at->displacement > 0)
        return false;
    if (at->displacement) {
        *out = (struct tls_access){ .model = TLS_LOCAL_EXEC, .addend = at->displacement };
        return true;
    }
    for (const struct instruction *use = at + 1; use < end && use <= at + USE_DISTANCE; use++) {
        bool is_sum = use->kind == INSTRUCTION_ADD && use->destination == at->destination;
        if (is_sum && use->memory == MEMORY_GLOBAL) {
            *out = (struct tls_access){ .model = TLS_INITIAL_EXEC, .slot_addr = use->displacement };
            return true;
        }
        int64_t offset = is_sum ? use->immediate : use->displacement;
        if ((is_sum || use->base == at->destination) && offset < 0) {
            *out = (struct tls_access){ .model = TLS_LOCAL_EXEC, .addend = offset };
            return true;
        }
    }
    return false;
}

bool tls_find_access(const struct code *code, struct tls_access *out)
{
    VEC_FOR_EACH (at, &code->instructions) {
        const struct instruction *end = code->instructions.items + code->instructions.count;
        if (match_call(at, end, out) || match_register(at, end, out) ||
            match_thread_pointer(at, end, out))
            return true;
    }
    return false;
}

/** The variables of the executable, and of libraries that it starts with, lie below the pointer. */
static bool locate_static(int64_t offset, int64_t addend, struct tls_location *out)
{
    if (offset >= 0 || offset < -MAX_OFFSET)
        return false;
    *out = (struct tls_location){ .offset = offset + addend };
    return true;
}

static bool locate_dynamic(const struct runtime_process *process, uint64_t pair_addr,
                           int64_t addend, struct tls_location *out)
{
    struct {
        uint64_t module, offset;
    } pair;
    if (!process->read(process->context, pair_addr, &pair, sizeof(pair)) || !pair.module ||
        pair.module > MAX_MODULE || pair.offset > MAX_OFFSET)
        return false;
    *out = (struct tls_location){ .module = pair.module, .offset = pair.offset + addend };
    return true;
}

bool tls_locate(const struct tls_access *access, const struct runtime_process *process,
                uint64_t bias, struct tls_location *out)
{
    uint64_t slot_addr = bias + access->slot_addr;
    int64_t word;
    switch (access->model) {
    case TLS_LOCAL_EXEC:
        return locate_static(access->addend, 0, out);
    case TLS_INITIAL_EXEC:
        return process->read(process->context, slot_addr, &word, sizeof(word)) &&
               locate_static(word, access->addend, out);
    case TLS_DYNAMIC:
        return locate_dynamic(process, slot_addr, access->addend, out);
    case TLS_DESCRIPTOR: // Its argument is an offset, or else the address of a pair.
        return process->read(process->context, slot_addr + sizeof(word), &word, sizeof(word)) &&
               (locate_static(word, access->addend, out) ||
                locate_dynamic(process, word, access->addend, out));
    }
    return false;
}
