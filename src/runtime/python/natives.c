// Looks a function up among the landmarks and the built-in functions, once.
#include "runtime/python/natives.h"

static const struct python_native landmark_meanings[] = {
    [PYTHON_EVALUATOR] = { .is_evaluator = true },
    [PYTHON_COLLECTOR] = { .name = "(garbage collection)", .category = "GC" },
    [PYTHON_START_UP] = { .name = "(interpreter start-up)" },
    [PYTHON_SHUTDOWN] = { .name = "(interpreter shutdown)" },
};

void python_natives_deinit(struct python_natives *natives)
{
    VEC_FOR_EACH (builtins, &natives->builtins)
        python_builtins_deinit(builtins);
    vec_deinit(&natives->builtins);
    vec_deinit(&natives->meanings);
    key_set_deinit(&natives->files);
    key_set_deinit(&natives->functions);
}

static const char *builtin_name(struct python_natives *natives, const struct runtime_file *file,
                                uint64_t elf_addr)
{
    uint32_t row = key_set_add(&natives->files, (uintptr_t)file->context);
    if (row == natives->builtins.count)
        vec_push(&natives->builtins, python_builtins_read(file, natives->facts->release));
    const struct python_builtins *builtins = &natives->builtins.items[row];

    const char *name = python_builtins_name(builtins, elf_addr);
    struct code_range part;
    if (name || !builtins->by_addr.count ||
        !file->function(file->context, elf_addr, &part.start, &part.end))
        return name;
    return python_builtins_name(builtins, references_other_part(file, part).start);
}

static struct python_native examine(struct python_natives *natives,
                                    const struct runtime_process *process, uint64_t start)
{
    enum python_landmark landmark =
        python_landmark_at(&natives->facts->landmarks, start - natives->bias);
    if (landmark)
        return landmark_meanings[landmark];

    struct runtime_file file;
    uint64_t bias;
    if (!process->file_at(process->context, start, &file, &bias))
        return (struct python_native){ 0 };
    return (struct python_native){ .name = builtin_name(natives, &file, start - bias) };
}

struct python_native python_natives_find(struct python_natives *natives,
                                         const struct runtime_process *process, uint64_t addr)
{
    uint64_t start = process->function_start(process->context, addr);
    if (!start)
        return (struct python_native){ 0 };
    uint32_t row = key_set_add(&natives->functions, start);
    if (row == natives->meanings.count)
        vec_push(&natives->meanings, examine(natives, process, start));
    return natives->meanings.items[row];
}
