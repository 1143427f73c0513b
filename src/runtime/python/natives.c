// Looks a function up among the landmarks and the built-in functions, once.
#include "runtime/python/natives.h"

#include "runtime/file.h"

static const struct python_native landmark_meanings[] = {
    [PYTHON_EVALUATOR] = { .is_evaluator = true },
    [PYTHON_COLLECTOR] = { .name = "(garbage collection)", .category = "GC" },
    [PYTHON_START_UP] = { .name = "(interpreter start-up)" },
    [PYTHON_SHUTDOWN] = { .name = "(interpreter shutdown)" },
};

/** A file's memo: its extension as each release that has loaded it sees it. */
struct known_extension {
    const struct python_release *release;
    struct python_extension extension;
    struct known_extension *next;
};

void python_natives_deinit(struct python_natives *natives)
{
    vec_deinit(&natives->meanings);
    key_set_deinit(&natives->calls);
}

static void destroy_memo(void *data)
{
    for (struct known_extension *next = data; next;) {
        SCOPED_FREE struct known_extension *known = next;
        next = known->next;
        python_extension_deinit(&known->extension);
    }
}

static const struct python_extension *extension_of(const struct python_natives *natives,
                                                   const struct runtime_file *file)
{
    const struct python_release *release = natives->facts->release;
    struct runtime_memo *memo = &file->memos[RUNTIME_PYTHON];
    struct known_extension *known = memo->data;
    while (known && known->release != release)
        known = known->next;
    if (!known) {
        known = alloc_zeroed(1, sizeof(*known));
        *known =
            (struct known_extension){ release, python_extension_read(file, release), memo->data };
        *memo = (struct runtime_memo){ known, destroy_memo };
    }
    return &known->extension;
}

/** A built-in function that ends in a tail call has left the stack, but its caller tells of it. */
static const char *builtin_name(struct python_natives *natives,
                                const struct runtime_process *process, uint64_t start,
                                uint64_t return_addr)
{
    struct runtime_file file, caller_file;
    uint64_t bias, caller_bias, target;
    if (!process->file_at(process->context, start, &file, &bias))
        return NULL;
    const struct python_extension *extension = extension_of(natives, &file);
    const char *name = python_extension_name(extension, start - bias);
    if (name || !process->file_at(process->context, return_addr, &caller_file, &caller_bias))
        return name;

    switch (references_call_before(&caller_file, return_addr - caller_bias, &target)) {
    case CALL_DIRECT:
        target += caller_bias;
        return target == start ? NULL : python_extension_name(extension, target - bias);
    case CALL_COMPUTED:
        return python_extension_tail_caller(extension, start - bias);
    default:
        return NULL;
    }
}

static bool is_in_greenlet(const struct runtime_process *process, uint64_t addr)
{
    struct runtime_file file;
    uint64_t bias;
    return process->file_at(process->context, addr, &file, &bias) &&
           runtime_file_exports(&file, "PyInit__greenlet");
}

struct python_native python_natives_find(struct python_natives *natives,
                                         const struct runtime_process *process,
                                         const struct walk_frame *frame,
                                         const struct walk_frame *caller)
{
    uint64_t start = process->function_start(process->context, walk_frame_address(frame));
    if (!start)
        return (struct python_native){ 0 };
    uint64_t return_addr = caller && caller->is_return ? caller->pc : 0;
    uint32_t row = key_set_add(&natives->calls, hash_combine(hash_combine(0, start), return_addr));
    if (row < natives->meanings.count)
        return natives->meanings.items[row];

    enum python_landmark landmark =
        python_landmark_at(&natives->facts->landmarks, start - natives->bias);
    struct python_native meaning = landmark_meanings[landmark];
    if (!landmark) {
        meaning.name = builtin_name(natives, process, start, return_addr);
        meaning.is_in_greenlet = is_in_greenlet(process, start);
    }
    vec_push(&natives->meanings, meaning);
    return meaning;
}
