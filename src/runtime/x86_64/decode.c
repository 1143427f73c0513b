// Decodes x86-64 code with Capstone. That library is large, and most recordings never need it, so
// it is loaded at its first use.
#include <capstone.h>
#include <pthread.h>

#include "base/library.h"
#include "base/scope.h"
#include "runtime/code.h"

#define QUOTED(text) #text
#define LIBRARY_OF(major) "libcapstone.so." QUOTED(major)
#define CAPSTONE_LIBRARY LIBRARY_OF(CS_API_MAJOR)

enum { MAX_CODE_SIZE = 4096 };

static struct {
    LIBRARY_POINTER(cs_, open);
    LIBRARY_POINTER(cs_, option);
    LIBRARY_POINTER(cs_, disasm);
    LIBRARY_POINTER(cs_, free);
    LIBRARY_POINTER(cs_, close);
    bool is_loaded;
} capstone;

static void load_capstone(void)
{
    const struct library_function functions[] = {
        LIBRARY_FUNCTION(capstone, cs_, open),   LIBRARY_FUNCTION(capstone, cs_, option),
        LIBRARY_FUNCTION(capstone, cs_, disasm), LIBRARY_FUNCTION(capstone, cs_, free),
        LIBRARY_FUNCTION(capstone, cs_, close),
    };
    capstone.is_loaded = library_load(CAPSTONE_LIBRARY, functions, ARRAY_SIZE(functions));
}

const char *code_decoder_problem(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_capstone);
    return capstone.is_loaded ? NULL : CAPSTONE_LIBRARY " is not installed";
}

static bool open_decoder(cs_opt_type option, csh *handle)
{
    if (code_decoder_problem() || capstone.open(CS_ARCH_X86, CS_MODE_64, handle) != CS_ERR_OK)
        return false;
    capstone.option(*handle, option, CS_OPT_ON);
    return true;
}

/** The 64-bit register that @p reg is a part of. */
static uint8_t whole_register(x86_reg reg)
{
    static const x86_reg parts[][4] = {
        { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL },
        { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL },
        { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL },
        { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
        { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
        { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
        { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
        { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
        { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
        { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
        { X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
        { X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
        { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
        { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
        { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
        { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
    };
    for (size_t row = 0; row < ARRAY_SIZE(parts); row++)
        for (size_t width = 0; width < ARRAY_SIZE(parts[row]); width++)
            if (parts[row][width] == reg)
                return parts[row][0];
    return reg;
}

static enum instruction_kind kind_of(const cs_insn *insn)
{
    switch (insn->id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVZX:
        return INSTRUCTION_MOVE;
    case X86_INS_LEA:
        return INSTRUCTION_ADDRESS;
    case X86_INS_ADD:
        return INSTRUCTION_ADD;
    case X86_INS_SUB:
        return INSTRUCTION_SUBTRACT;
    case X86_INS_PUSH:
        return INSTRUCTION_PUSH;
    case X86_INS_POP:
        return INSTRUCTION_POP;
    case X86_INS_INT3:
    case X86_INS_UD2:
        return INSTRUCTION_TRAP;
    case X86_INS_CMP:
        return INSTRUCTION_COMPARE;
    case X86_INS_AND:
    case X86_INS_TEST:
        return INSTRUCTION_MASK;
    case X86_INS_OR:
        return INSTRUCTION_SET_BITS;
    case X86_INS_SAR:
    case X86_INS_SHR:
        return INSTRUCTION_SHIFT_RIGHT;
    case X86_INS_CALL:
        return INSTRUCTION_CALL;
    case X86_INS_JMP:
        return INSTRUCTION_JUMP;
    case X86_INS_RET:
        return INSTRUCTION_RETURN;
    default:
        return memchr(insn->detail->groups, CS_GRP_JUMP, insn->detail->groups_count)
                   ? INSTRUCTION_BRANCH
                   : INSTRUCTION_OTHER;
    }
}

static void describe_memory(const cs_insn *insn, const cs_x86_op *operand, struct instruction *out)
{
    const x86_op_mem *mem = &operand->mem;
    out->memory_size = operand->size;
    out->displacement = mem->disp;
    if (mem->base == X86_REG_RIP) {
        out->memory = MEMORY_GLOBAL;
        out->displacement = insn->address + insn->size + mem->disp;
        return;
    }
    out->base = whole_register(mem->base);
    if (mem->segment == X86_REG_FS)
        out->memory = MEMORY_THREAD;
    else if (mem->index != X86_REG_INVALID)
        out->memory = MEMORY_INDEXED;
    else
        out->memory = out->base ? MEMORY_FIELD : MEMORY_GLOBAL;
}

static struct instruction describe(const cs_insn *insn)
{
    struct instruction out = { .addr = insn->address, .kind = kind_of(insn), .size = insn->size };
    const cs_x86 *detail = &insn->detail->x86;
    for (unsigned i = 0; i < detail->op_count; i++) {
        const cs_x86_op *operand = &detail->operands[i];
        if (operand->type == X86_OP_REG && i == 0) {
            out.destination = whole_register(operand->reg);
        } else if (operand->type == X86_OP_REG && i == 1) {
            out.source = whole_register(operand->reg);
        } else if (operand->type == X86_OP_IMM) {
            out.has_immediate = true;
            out.immediate = operand->imm;
        } else if (operand->type == X86_OP_MEM && insn->id != X86_INS_NOP) {
            describe_memory(insn, operand, &out);
        }
    }
    return out;
}

bool code_decode(struct cursor bytes, uint64_t addr, struct instruction *out)
{
    static csh handle; // Opening one costs as much as decoding thousands of instructions.
    if (!handle && !open_decoder(CS_OPT_DETAIL, &handle))
        return false;
    cs_insn *insn = NULL;
    if (!cursor_left(&bytes) ||
        !capstone.disasm(handle, bytes.at, cursor_left(&bytes), addr, 1, &insn))
        return false;
    *out = describe(insn);
    capstone.free(insn, 1);
    return true;
}

struct code code_at(const struct runtime_file *file, uint64_t addr)
{
    struct code code = { 0 };
    struct cursor bytes = file->bytes_at(file->context, addr);
    csh handle;
    if (bytes.failed || !file->function(file->context, addr, &code.start, &code.end) ||
        !open_decoder(CS_OPT_DETAIL, &handle))
        return code;

    size_t size = MIN(cursor_left(&bytes), MIN(code.end - addr, MAX_CODE_SIZE));
    cs_insn *insns = NULL;
    size_t count = capstone.disasm(handle, bytes.at, size, addr, 0, &insns);
    for (size_t i = 0; i < count; i++)
        vec_push(&code.instructions, describe(&insns[i]));
    capstone.free(insns, count);
    capstone.close(&handle);
    return code;
}

void code_list(struct cursor bytes, uint64_t addr,
               void (*show)(void *context, size_t offset, const char *text), void *context)
{
    // After an instruction that Capstone does not know, it shows bytes until it finds one again.
    csh handle;
    if (!open_decoder(CS_OPT_SKIPDATA, &handle))
        return;
    cs_insn *insns = NULL;
    size_t count = capstone.disasm(handle, bytes.at, cursor_left(&bytes), addr, 0, &insns);
    for (const cs_insn *insn = insns; insn < insns + count; insn++) {
        SCOPED_FREE char *text =
            alloc_format("%s%s%s", insn->mnemonic, *insn->op_str ? " " : "", insn->op_str);
        show(context, insn->address - addr, text);
    }
    capstone.free(insns, count);
    capstone.close(&handle);
}
