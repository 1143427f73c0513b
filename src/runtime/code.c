// Questions about decoded code that are the same for every processor.
#include "runtime/code.h"

#include "runtime/file.h"

struct code code_of(const struct runtime_file *file, const char *name)
{
    uint64_t addr = runtime_file_address(file, name);
    return addr ? code_at(file, addr) : (struct code){ 0 };
}

void code_deinit(struct code *code)
{
    vec_deinit(&code->instructions);
}

uint64_t code_tail_jump(const struct code *code)
{
    VEC_FOR_EACH (instruction, &code->instructions) {
        uint64_t target = instruction->immediate;
        if (instruction->kind == INSTRUCTION_JUMP && instruction->has_immediate &&
            (target < code->start || target >= code->end))
            return target;
    }
    return 0;
}

const struct instruction *code_find(const struct code *code, enum instruction_kind kind,
                                    enum memory_operand memory)
{
    VEC_FOR_EACH (instruction, &code->instructions)
        if (instruction->kind == kind && instruction->memory == memory)
            return instruction;
    return NULL;
}
