// A small made-up process to walk: a test lays out functions, and then plays their calls.
#pragma once

#include "unit.h"

#include "walk/walk.h"

enum {
    WORLD_CODE_ADDR = 0x400000,
    WORLD_FUNCTION_SIZE = 128,
    WORLD_FUNCTIONS = 128,
    WORLD_STACK_ADDR = 0x7ff00000,
    WORLD_STACK_WORDS = 8192,
    WORLD_MAX_FRAMES = 256,
};

struct world {
    uint8_t code[WORLD_FUNCTIONS * WORLD_FUNCTION_SIZE];
    struct walk_rule rules[WORLD_FUNCTIONS];
    size_t function_count;
    uint64_t stack[WORLD_STACK_WORDS];
    uint64_t regs[ARCH_REG_COUNT];

    struct walk_frame callers[WORLD_MAX_FRAMES]; // the true ones, outermost first
    size_t depth;
};
extern struct world world;

/** Empties the world, and starts it in an outermost function. Fit to be a test's fixture. */
int world_reset(void **state);

/** Adds a function of no-ops, and returns its address. */
uint64_t world_function(struct walk_rule rule);

/** A function whose CFI says that it keeps @p words below its return address. */
uint64_t world_function_with_cfi(unsigned words);
uint64_t world_function_without_cfi(void);

void world_write_code(uint64_t addr, const void *bytes, size_t size);
#define WORLD_WRITE_CODE(addr, text) world_write_code(addr, text, sizeof(text) - 1)

/** The word of the stack at @p addr. */
uint64_t *world_word(uint64_t addr);

void world_push(uint64_t word);

/** Lowers the stack pointer over whatever is there. */
void world_reserve(unsigned words);

/** push %rbp; mov %rsp, %rbp */
void world_push_frame_pointer(void);

enum call_kind { DIRECT, THROUGH_POINTER };

/** Makes the current function call @p function, and leaves the pc a little way into that. */
void world_call(enum call_kind kind, uint64_t function);

/** Returns from the last call, which leaves its return address behind. */
void world_return(void);

/** Enters @p handler as the kernel does, @p gap_words further down. */
void world_signal(uint64_t handler, uint64_t trampoline, unsigned gap_words);

/** What an environment sees of the world. All zeros sees everything. */
struct view {
    uint64_t stack_start, stack_end; // 0: no limit
    uint32_t frame_capacity;         // 0: WORLD_MAX_FRAMES
    bool is_partial;
    bool lacks_rule[WORLD_FUNCTIONS], lacks_code[WORLD_FUNCTIONS], lacks_mapping[WORLD_FUNCTIONS];
};

struct outcome {
    struct walk walk;
    struct walk_frame frames[WORLD_MAX_FRAMES];
    enum walk_end end;
};

/** A walk that stands at the world's registers. */
struct outcome world_begin_walk(uint32_t skip, uint32_t max_depth);

/** Goes on with a walk, and suspends it if it has not ended after @p max_steps. */
void world_continue_walk(struct outcome *outcome, const struct view *view, uint32_t max_steps);

/** A whole walk that sees everything. */
struct outcome world_walk(uint32_t skip, uint32_t max_depth);

static inline size_t world_function_index(uint64_t addr)
{
    return (addr - WORLD_CODE_ADDR) / WORLD_FUNCTION_SIZE;
}

/** Fails unless the first @p count frames of a walk that skipped none are the true ones. */
void assert_true_frames(const struct outcome *outcome, size_t count);

/** Fails unless the world's walk ends so, and has true frames with these trusts: "ctx cfi fp". */
void assert_walk(const char *trusts, enum walk_end end);
