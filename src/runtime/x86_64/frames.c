// Finds out whether code has a frame by following it to its return, which needs no symbols.
#include <capstone.h>

#include "runtime/code.h"
#include "walk/arch.h"

enum { MAX_STEPS = 1024, MAX_PATHS = 64, MAX_INNER_FRAMES = 3, MAX_WORDS = 1024 };

/** One way through the code. Heights are of the stack pointer, from where it was at the start. */
struct path {
    uint64_t addr;
    int64_t height;
    unsigned inner_count; // frames that it has made on the way
    int64_t inner_heights[MAX_INNER_FRAMES];
};

struct search {
    struct path paths[MAX_PATHS];
    size_t path_count;
    int result;
    int lead; // what to say if no path gets to a return
};

static int words_of(int64_t height)
{
    bool is_sound = height >= 0 && height % ARCH_WORD_SIZE == 0;
    return is_sound && height / ARCH_WORD_SIZE < MAX_WORDS ? (int)(height / ARCH_WORD_SIZE)
                                                           : CODE_FRAME_UNKNOWN;
}

static void add_path(struct search *search, struct path path, uint64_t addr)
{
    for (size_t i = 0; i < search->path_count; i++)
        if (search->paths[i].addr == addr)
            return;
    path.addr = addr;
    if (search->path_count < MAX_PATHS)
        search->paths[search->path_count++] = path;
}

static void add_lead(struct search *search, const struct path *path, int64_t height)
{
    if (!path->inner_count && search->lead == CODE_FRAME_UNKNOWN)
        search->lead = words_of(height);
}

static bool uses_frame_pointer(const struct instruction *insn)
{
    return insn->base == X86_REG_RBP ||
           (insn->kind == INSTRUCTION_POP && insn->destination == X86_REG_RBP) ||
           (insn->destination == X86_REG_RSP && insn->source == X86_REG_RBP);
}

/** For an instruction that writes the stack pointer. False if its value is lost for good. */
static bool move_stack_pointer(struct path *path, const struct instruction *insn)
{
    if (uses_frame_pointer(insn))
        path->height = path->inner_heights[path->inner_count - 1] + insn->displacement;
    else if (insn->kind == INSTRUCTION_ADD && insn->has_immediate)
        path->height += insn->immediate;
    else if (insn->kind == INSTRUCTION_SUBTRACT && insn->has_immediate)
        path->height -= insn->immediate;
    else
        return path->inner_count;
    return true;
}

/** Returns whether the path goes on. */
static bool step(struct search *search, struct path *path, const struct instruction *insn)
{
    if (!path->inner_count && uses_frame_pointer(insn)) {
        search->result = CODE_HAS_FRAME;
        return false;
    }
    switch (insn->kind) {
    case INSTRUCTION_RETURN:
        search->result = path->inner_count ? CODE_FRAME_UNKNOWN : words_of(path->height);
        return false;
    case INSTRUCTION_JUMP:
        if (insn->has_immediate)
            add_path(search, *path, insn->immediate);
        else if (insn->memory == MEMORY_FIELD) // A tail call. A switch jumps by a register.
            add_lead(search, path, path->height);
        return false;
    case INSTRUCTION_BRANCH:
        add_path(search, *path, insn->immediate);
        return true;
    case INSTRUCTION_TRAP:
        return false;
    case INSTRUCTION_PUSH:
        path->height -= ARCH_WORD_SIZE;
        return true;
    case INSTRUCTION_POP:
        path->height += ARCH_WORD_SIZE;
        path->inner_count -= insn->destination == X86_REG_RBP;
        return true;
    case INSTRUCTION_COMPARE:
        return true;
    default:
        break;
    }

    if (insn->destination != X86_REG_RBP)
        return insn->destination != X86_REG_RSP || move_stack_pointer(path, insn);
    if (insn->kind != INSTRUCTION_MOVE || insn->source != X86_REG_RSP ||
        path->inner_count == MAX_INNER_FRAMES)
        return false;
    add_lead(search, path, path->height + ARCH_WORD_SIZE);
    path->inner_heights[path->inner_count++] = path->height;
    return true;
}

int code_words_above_return(struct cursor (*bytes_at)(void *context, uint64_t addr), void *context,
                            uint64_t addr)
{
    struct search search = { .result = CODE_FRAME_UNKNOWN, .lead = CODE_FRAME_UNKNOWN };
    add_path(&search, (struct path){ 0 }, addr);
    int steps = 0;
    for (size_t i = 0; i < search.path_count && search.result == CODE_FRAME_UNKNOWN; i++) {
        struct path path = search.paths[i];
        struct instruction insn;
        while (steps++ < MAX_STEPS && code_decode(bytes_at(context, path.addr), path.addr, &insn) &&
               step(&search, &path, &insn))
            path.addr += insn.size;
    }
    return search.result == CODE_FRAME_UNKNOWN ? search.lead : search.result;
}

bool code_has_taken_own_address(uint64_t before)
{
    return (before >> 8 & ~0x380004ULL) == 0x058d48; // lea 0(%rip), into any register
}

bool code_begins_frame(uint64_t after)
{
    return (uint32_t)after == ((uint32_t)X86_MOV_RSP_RBP << 8 | X86_PUSH_RBP);
}

bool code_returns_true(struct cursor function)
{
    static const char set_result[] = "\xb0\x01"; // mov $1, %al
    return cursor_left(&function) &&
           memmem(function.at, cursor_left(&function), set_result, strlen(set_result));
}
