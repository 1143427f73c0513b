// Stubs on x86-64, as bfd, gold, lld and mold write them, with and without branch tracking.
#include "symbols/stubs.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define MOV_TO_R11D "\x41\xbb"
#define PUSH_IMM32 "\x68"
#define JMP_RIP_RELATIVE "\xff\x25"
#define JMP_REL32 "\xe9"
#define JMP_REL8 "\xeb"
#define EMPTY_FRAME "\x55\x48\x89\xe5\x5d" // push %rbp; mov %rsp, %rbp; pop %rbp

/** Steps over @p opcode if it is next. */
static bool accept(struct cursor *code, const char *opcode)
{
    size_t size = strlen(opcode);
    return cursor_left(code) >= size && !memcmp(code->at, opcode, size) && cursor_take(code, size);
}

bool stub_decode(const struct elf_file *file, uint64_t elf_addr, struct stub *out)
{
    if (file->header.e_machine != EM_X86_64)
        return false;
    struct cursor code = elf_file_bytes_at(file, elf_addr);
    const uint8_t *start = code.at;
    accept(&code, ENDBR64);
    accept(&code, EMPTY_FRAME);
    if (accept(&code, MOV_TO_R11D)) // mold passes the index this way
        cursor_u32(&code);
    accept(&code, BND_PREFIX);

    struct stub stub;
    if (accept(&code, PUSH_IMM32))
        stub = (struct stub){ STUB_LAZY_BINDING, cursor_u32(&code) };
    else if (accept(&code, JMP_RIP_RELATIVE))
        stub = (struct stub){ STUB_THROUGH_SLOT, (int32_t)cursor_u32(&code) };
    else if (accept(&code, JMP_REL32))
        stub = (struct stub){ STUB_JUMP, (int32_t)cursor_u32(&code) };
    else if (accept(&code, JMP_REL8))
        stub = (struct stub){ STUB_JUMP, (int8_t)cursor_u8(&code) };
    else
        return false;
    if (code.failed)
        return false;

    if (stub.kind != STUB_LAZY_BINDING) // Displacements count from the next instruction.
        stub.operand += elf_addr + (code.at - start);
    *out = stub;
    return true;
}

enum slot_kind stub_slot_kind(const GElf_Rela *relocation)
{
    switch (GELF_R_TYPE(relocation->r_info)) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
        return SLOT_SYMBOL;
    case R_X86_64_IRELATIVE:
        return SLOT_RESOLVER;
    default:
        return SLOT_OTHER;
    }
}
