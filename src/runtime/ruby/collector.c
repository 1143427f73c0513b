// The ways into the collector are the functions whose code sets its flag.
#include "runtime/ruby/collector.h"

#include "runtime/code.h"
#include "runtime/ruby/layout.h"

enum { MAX_STORE_DISTANCE = 4 }; // in instructions, from setting a bit in a register

static bool sets_running_flag(const struct code *code, int64_t flags_offset)
{
    size_t distance = MAX_STORE_DISTANCE + 1;
    VEC_FOR_EACH (instruction, &code->instructions) {
        bool sets_bit =
            instruction->kind == INSTRUCTION_SET_BITS && instruction->immediate == RUBY_GC_RUNNING;
        distance = sets_bit ? 0 : distance + 1;
        if (distance <= MAX_STORE_DISTANCE && instruction->memory == MEMORY_FIELD &&
            instruction->displacement == flags_offset && !instruction->destination)
            return true;
    }
    return false;
}

static bool is_entry(struct ruby_collector *collector, const struct runtime_process *process,
                     uint64_t function)
{
    uint32_t row = key_set_add(&collector->functions, function);
    if (row < collector->is_entry.count)
        return collector->is_entry.items[row];

    struct runtime_file file;
    uint64_t bias;
    SCOPED_DEINIT(code) struct code code = { 0 };
    if (process->file_at(process->context, function, &file, &bias))
        code = code_at(&file, function - bias);
    bool result = sets_running_flag(&code, (int64_t)collector->flags_offset);
    vec_push(&collector->is_entry, result);
    return result;
}

size_t ruby_collector_place(struct ruby_collector *collector, const struct runtime_process *process,
                            const struct runtime_sample *sample, size_t limit)
{
    for (size_t position = limit; position; position--) {
        uint64_t addr = walk_frame_address(&sample->native[position - 1]);
        if (is_entry(collector, process, process->function_start(process->context, addr)))
            return position;
    }
    return 0;
}

void ruby_collector_deinit(struct ruby_collector *collector)
{
    key_set_deinit(&collector->functions);
    vec_deinit(&collector->is_entry);
}
