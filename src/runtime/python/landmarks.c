// Finds the landmarks in a file that may be stripped.
#include "runtime/python/landmarks.h"

#include "runtime/file.h"

static void add_function(struct python_landmarks *landmarks, const struct runtime_file *file,
                         enum python_landmark kind, uint64_t addr)
{
    struct code_range part;
    if (python_landmark_at(landmarks, addr) ||
        landmarks->count + 2 > ARRAY_SIZE(landmarks->parts) ||
        !file->function(file->context, addr, &part.start, &part.end))
        return;
    struct code_range parts[] = { part, references_other_part(file, part) };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        landmarks->parts[landmarks->count].kind = kind;
        landmarks->parts[landmarks->count++].range = parts[i];
    }
}

static void add_exported(struct python_landmarks *landmarks, const struct runtime_file *file,
                         enum python_landmark kind, const char *name)
{
    uint64_t addr = runtime_file_address(file, name);
    if (addr)
        add_function(landmarks, file, kind, addr);
}

/** From 3.13 on, the exported function only jumps to a static one. */
static void add_shutdown(struct python_landmarks *landmarks, const struct runtime_file *file)
{
    enum { MAX_WRAPPER_SIZE = 32 };

    uint64_t addr, size;
    if (!file->symbol(file->context, "Py_FinalizeEx", false, &addr, &size))
        return;
    if (size <= MAX_WRAPPER_SIZE)
        addr = references_tail_call(file, (struct code_range){ addr, addr + size }) ?: addr;
    add_function(landmarks, file, PYTHON_SHUTDOWN, addr);
}

/**
 * The collector's main function is static, but only it prints this message. The interpreter's
 * `collecting` flag would not do: it says neither which thread collects, nor where in the stack.
 */
static void add_collector(struct python_landmarks *landmarks, const struct runtime_file *file)
{
    static const char message[] = "gc: collecting generation %d...\n";

    uint64_t start = 0;
    struct cursor constants = file->section(file->context, ".rodata", &start);
    const uint8_t *found =
        constants.failed ? NULL
                         : memmem(constants.at, cursor_left(&constants), message, sizeof(message));
    if (!found)
        return;
    uint64_t message_addr = start + (found - constants.at);
    SCOPED_DEINIT(references) struct references references = references_read(file);
    VEC_FOR_EACH (use, &references.uses)
        if (use->target == message_addr)
            add_function(landmarks, file, PYTHON_COLLECTOR, use->addr);
}

struct python_landmarks python_landmarks_find(const struct runtime_file *file)
{
    struct python_landmarks landmarks = { 0 };
    add_exported(&landmarks, file, PYTHON_EVALUATOR, "_PyEval_EvalFrameDefault");
    add_exported(&landmarks, file, PYTHON_START_UP, "Py_InitializeFromConfig");
    add_shutdown(&landmarks, file);
    add_collector(&landmarks, file);
    return landmarks;
}

enum python_landmark python_landmark_at(const struct python_landmarks *landmarks, uint64_t elf_addr)
{
    for (size_t i = 0; i < landmarks->count; i++)
        if (code_range_holds(landmarks->parts[i].range, elf_addr))
            return landmarks->parts[i].kind;
    return PYTHON_NO_LANDMARK;
}
