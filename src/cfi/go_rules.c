// Go's table gives the size of the frame at each instruction. It only flags the functions that
// switch stacks, so those are known by their x86-64 code: see asm_amd64.s in Go's package runtime.
#include "cfi/go_rules.h"

#include <string.h>

#include "base/macros.h"
#include "cfi/prologue.h"

enum {
    MAX_RUNTIME_FUNCTIONS = 8192,
    MAX_SWITCH_SIZE = 1024, // of the code that is searched in one function
};

// Instructions. In a pattern, a question mark stands for any byte.
#define PUSH_AND_SET_FP "\x55\x48\x89\xe5" // push %rbp; mov %rsp,%rbp
#define OLD_SET_FP "\x48\x8d\x6c\x24?"     // lea N(%rsp),%rbp: up to Go 1.20
#define OLD_SET_FAR_FP "\x48\x8d\xac\x24????"
#define OLD_SAVE_FP "\x48\x89\x6c\x24" // mov %rbp,N(%rsp)
#define OLD_SAVE_FAR_FP "\x48\x89\xac\x24"
#define OLD_SAVE_ONLY_FP "\x48\x89\x2c\x24" // mov %rbp,(%rsp)
#define OLD_RESTORE_FP "\x48\x8b\x6c\x24?"  // mov N(%rsp),%rbp
#define OLD_RESTORE_FAR_FP "\x48\x8b\xac\x24????"
#define LOAD_GOROUTINE "\x48\x8b\x58\x30\x48\x8b\x83" // mov g.m(%rax),%rbx; mov m.curg(%rbx),%rax
#define SP_FROM_RBX "\x48\x89\xdc"                    // mov %rbx,%rsp
#define SP_FROM_RSI "\x48\x89\xf4"
#define SP_FROM_G_IN_RAX "\x48\x8b\x60\x38" // mov g.sched.sp(%rax),%rsp
#define SP_FROM_G_IN_RDX "\x48\x8b\x62\x38"
#define SP_FROM_G_IN_RBX "\x48\x8b\x63\x38"
#define SP_FROM_G_IN_RSI "\x48\x8b\x66\x38"
#define SP_FROM_G_IN_R14 "\x49\x8b\x66\x38"
#define SP_FROM_BUFFER "\x48\x8b\x23"      // mov gobuf.sp(%rbx),%rsp
#define LOWER_SP "\x48\x83\xec?"           // sub $N,%rsp
#define ALIGN_SP "\x48\x83\xe4\xf0"        // and $-16,%rsp
#define LOAD_G "\x48\x8b\x7c\x24?"         // mov N(%rsp),%rdi
#define LOAD_TOP "\x48\x8b\x77\x08"        // mov g.stack.hi(%rdi),%rsi
#define SUBTRACT_DEPTH "\x48\x2b\x74\x24?" // sub N(%rsp),%rsi; without N if that is 0
#define LOAD_OLD_SP "\x48\x8b\x74\x24?"    // mov N(%rsp),%rsi
#define LOAD_OLD_SP_AT_0 "\x48\x8b\x34\x24"
#define LOAD_TLS_OFFSET "\x48\xc7\xc1????"        // mov $N,%rcx: in position-independent code
#define LOAD_SHARED_TLS_OFFSET "\x48\x8b\x0d????" // mov N(%rip),%rcx
#define CLONE "\x0f\x05\x48\x83\xf8"              // syscall; cmp $0,%rax
#define SIZE(pattern) (sizeof(pattern) - 1)

/** An address in a function. Offsets count from the function's start. */
struct place {
    const struct go_table *table;
    struct go_function function;
    const uint8_t *code;
    size_t size, offset;
    int32_t frame_size; // without the return address
};

static bool matches(const struct place *place, size_t offset, const char *pattern)
{
    for (; *pattern; pattern++, offset++)
        if (offset >= place->size || (*pattern != '?' && place->code[offset] != (uint8_t)*pattern))
            return false;
    return true;
}

/** The offset just past the first match from @p offset on, or 0. */
static size_t past(const struct place *place, size_t offset, const char *pattern)
{
    size_t end = MIN(place->size, MAX_SWITCH_SIZE), known = strcspn(pattern, "?");
    for (const uint8_t *found;
         offset < end && (found = memmem(place->code + offset, end - offset, pattern, known));
         offset++) {
        offset = found - place->code;
        if (matches(place, offset, pattern))
            return offset + strlen(pattern);
    }
    return 0;
}

static bool is_between(const struct place *place, size_t start, size_t end)
{
    return start && place->offset >= start && place->offset < end;
}

static bool is_named(const struct go_table *table, const struct go_function *function,
                     const char *wanted)
{
    const char *name = go_table_name(table, function->name);
    return name && !strcmp(name, wanted);
}

static void find_code(struct place *place)
{
    struct cursor code = go_table_code(place->table, &place->function);
    place->code = code.at;
    place->size = cursor_left(&code);
}

void go_rules_prepare(struct go_table *table)
{
    struct place place = { .table = table };
    for (uint32_t i = 0; i < MIN(table->count, MAX_RUNTIME_FUNCTIONS); i++) {
        if (!go_table_function_at(table, i, &place.function) ||
            !(place.function.flags & GO_FUNCTION_SETS_SP))
            continue;
        find_code(&place);
        size_t offset = past(&place, 0, LOAD_GOROUTINE);
        if (offset) {
            struct cursor operand = cursor_over(place.code + offset, place.size - offset);
            table->goroutine_offset = cursor_u16(&operand);
            return;
        }
    }
}

/** Go's functions preserve no register but the frame pointer, which is below the return address. */
static struct walk_rule frame_rule(unsigned base, int32_t offset)
{
    struct walk_rule rule = { .kind = RULE_OFFSET, .base = base, .offset = offset };
    if (offset > ARCH_WORD_SIZE)
        rule_set_slot(&rule, ARCH_REG_FP, 2);
    return rule;
}

/** asmcgocall, which calls C. One of its paths switches to the system stack; one is on it. */
static bool find_c_call_rule(const struct place *place, struct walk_rule *rule)
{
    size_t loaded = past(place, 0, LOAD_G LOAD_TOP);
    if (!loaded)
        return false;
    size_t returned = loaded - SIZE(LOAD_G LOAD_TOP), restored = past(place, loaded, SP_FROM_RSI);
    if (matches(place, returned - SIZE(LOAD_TLS_OFFSET), LOAD_TLS_OFFSET) ||
        matches(place, returned - SIZE(LOAD_SHARED_TLS_OFFSET), LOAD_SHARED_TLS_OFFSET))
        returned -= SIZE(LOAD_TLS_OFFSET);
    size_t aligned = past(place, loaded, LOWER_SP ALIGN_SP);
    size_t finished = past(place, aligned, SP_FROM_RSI);
    if (!restored || !aligned || !finished)
        return false;
    bool has_slot = matches(place, loaded, SUBTRACT_DEPTH);
    uint8_t slot = has_slot ? place->code[loaded + SIZE(SUBTRACT_DEPTH) - 1] : 0;
    size_t returned_there =
        finished - SIZE(SP_FROM_RSI) - (has_slot ? SIZE(LOAD_OLD_SP) : SIZE(LOAD_OLD_SP_AT_0));

    // Up to the calls the old stack pointer is in a register. A caller is at a call's last byte.
    int16_t above = (int16_t)(place->frame_size + ARCH_WORD_SIZE);
    if (is_between(place, past(place, 0, SP_FROM_G_IN_RSI), returned - 1) ||
        is_between(place, aligned - SIZE(ALIGN_SP), returned_there - 1))
        *rule = frame_rule(X86_RDX, above);
    else if (is_between(place, returned - 1, restored))
        *rule = (struct walk_rule){ .kind = RULE_GO_CALLED_C,
                                    .offset = place->code[loaded - SIZE(LOAD_TOP) - 1],
                                    .slots = { slot },
                                    .addend = above };
    else if (is_between(place, returned_there - 1, finished))
        *rule = (struct walk_rule){
            .kind = RULE_INDIRECT, .base = ARCH_REG_SP, .offset = slot, .addend = above
        };
    return true;
}

/** systemstack and morestack, which leave the goroutine's state in its descriptor. */
static bool find_system_stack_rule(const struct place *place, struct walk_rule *rule)
{
    struct walk_rule parked = { .kind =
                                    place->table->goroutine_offset ? RULE_GO_PARKED : RULE_NO_CFI,
                                .offset = place->table->goroutine_offset };
    if (past(place, 0, LOAD_GOROUTINE)) {
        parked.addend = (int16_t)(place->frame_size + ARCH_WORD_SIZE);
        if (is_between(place, past(place, 0, SP_FROM_G_IN_RDX) ?: past(place, 0, SP_FROM_RBX),
                       past(place, 0, SP_FROM_G_IN_RAX)))
            *rule = parked;
        return true;
    }
    size_t switched = past(place, 0, SP_FROM_G_IN_RBX);
    if (is_between(place, switched, SIZE_MAX))
        *rule = parked;
    return switched;
}

/** Changes @p rule where a function that sets the stack pointer has left its frame. */
static void adapt_to_switch(const struct place *place, struct walk_rule *rule)
{
    if (find_c_call_rule(place, rule) || find_system_stack_rule(place, rule))
        return;

    // mcall, gogo and a new thread in clone never come back to the stack that they leave.
    size_t fp_set = past(place, 0, PUSH_AND_SET_FP)
                        ?: past(place, 0, OLD_SET_FP) ?: past(place, 0, OLD_SET_FAR_FP);
    size_t left = past(place, 0, SP_FROM_G_IN_R14);
    if (!left && !fp_set)
        left = past(place, 0, SP_FROM_BUFFER) ?: past(place, 0, CLONE);
    if (is_between(place, left, SIZE_MAX)) {
        // In clone, the parent goes on from the system call to a return.
        size_t child = past(place, left, SP_FROM_RSI);
        if (!child || place->offset >= child - SIZE(SP_FROM_RSI))
            *rule = (struct walk_rule){ .kind = RULE_OUTERMOST };
    } else if (fp_set) {
        // The rest keep their frame pointer, as around a call of the vDSO. That of cgocallback
        // leads back to C.
        if (place->offset >= fp_set && place->frame_size > 0 &&
            !matches(place, place->offset - SIZE(OLD_RESTORE_FP), OLD_RESTORE_FP) &&
            !matches(place, place->offset - SIZE(OLD_RESTORE_FAR_FP), OLD_RESTORE_FAR_FP))
            *rule = frame_rule(ARCH_REG_FP, 2 * ARCH_WORD_SIZE);
    } else if (!left && place->offset) {
        *rule = (struct walk_rule){ .kind = RULE_NO_CFI };
    }
}

/** The eight bytes that end with this one. */
static uint64_t code_up_to(const struct place *place)
{
    uint64_t code = 0;
    size_t size = MIN(place->offset + 1, sizeof(code));
    memcpy((uint8_t *)(&code + 1) - size, place->code + place->offset + 1 - size, size);
    return code;
}

/** Whether a call ends here that gives the thread to the scheduler, and so to other goroutines. */
static bool is_yielding(const struct place *place)
{
    uint64_t before = code_up_to(place), target;
    struct go_function callee;
    return arch_follows_direct_call(before, place->function.start + place->offset + 1, &target) &&
           go_table_function(place->table, target, &callee) && callee.start == target &&
           (is_named(place->table, &callee, "runtime.goschedImpl") ||
            is_named(place->table, &callee, "runtime.gopreempt_m") ||
            is_named(place->table, &callee, "runtime.preemptPark"));
}

/** C calls Go through crosscall2, which saves what C expects to be preserved. */
static void add_host_registers(struct walk_rule *rule)
{
    static const uint8_t downwards[] = { X86_RBP, X86_R15, X86_R14, X86_R13, X86_R12, X86_RBX };
    if (rule->offset > (int32_t)(ARRAY_SIZE(downwards) + 1) * ARCH_WORD_SIZE)
        for (size_t i = 0; i < ARRAY_SIZE(downwards); i++)
            rule_set_slot(rule, downwards[i], i + 2);
}

/** Adapts @p rule to the function's part in the runtime. True if it holds for this byte alone. */
static bool adapt_to_role(const struct place *place, struct walk_rule *rule)
{
    const struct go_function *function = &place->function;
    const char *name = go_table_name(place->table, function->name) ?: "";
    if ((function->flags & GO_FUNCTION_OUTERMOST && strcmp(name, "runtime.sigtramp") != 0) ||
        !strcmp(name, "_rt0_amd64") || !strcmp(name, "_rt0_amd64_linux")) {
        *rule = (struct walk_rule){ .kind = RULE_OUTERMOST };
    } else if (function->flags & GO_FUNCTION_SETS_SP) {
        adapt_to_switch(place, rule);
        return true;
    } else if (!strcmp(name, "runtime.newstack")) {
        if (is_yielding(place))
            *rule = (struct walk_rule){ .kind = RULE_OUTERMOST };
        return true;
    } else if (!strcmp(name, "runtime.asyncPreempt") || !strcmp(name, "runtime.sigpanic") ||
               !strcmp(name, "runtime.sigpanic0")) {
        rule->addend = 1; // A signal handler has made it look as if they were called.
    } else if (!strcmp(name, "crosscall2")) {
        add_host_registers(rule);
    }
    return false;
}

static bool is_signal_return(const struct go_table *table, uint64_t addr)
{
    struct cursor code = cursor_from(table->text, addr - table->text_addr);
    return arch_is_signal_return(cursor_u64(&code));
}

static uint64_t find_frame_rule(struct place *place, uint64_t addr, struct walk_rule *rule)
{
    const struct go_function *function = &place->function;
    uint64_t end;
    // The least is in the caller of vfork(), which pops its return address but leaves it in place.
    if (!go_table_value(place->table, function, function->frame_sizes, addr, &place->frame_size,
                        &end) ||
        place->frame_size < -ARCH_WORD_SIZE || place->frame_size > INT32_MAX - ARCH_WORD_SIZE ||
        place->frame_size % ARCH_WORD_SIZE)
        return function->end;

    *rule = frame_rule(ARCH_REG_SP, place->frame_size + ARCH_WORD_SIZE);
    if (adapt_to_role(place, rule))
        return addr + 1;

    // Up to Go 1.20 a frame is made first, and the frame pointer is saved by the next instruction.
    int32_t earlier_size;
    if (rule->saved_mask &&
        (matches(place, place->offset, OLD_SAVE_FP) ||
         matches(place, place->offset, OLD_SAVE_FAR_FP) ||
         matches(place, place->offset, OLD_SAVE_ONLY_FP)) &&
        go_table_value(place->table, function, function->frame_sizes, addr - 1, &earlier_size,
                       NULL) &&
        !earlier_size) {
        rule->saved_mask = 0;
        memset(rule->slots, 0, sizeof(rule->slots));
        return addr + 1;
    }
    return end;
}

uint64_t go_find_rule(const struct go_table *table, uint64_t addr, struct walk_rule *rule)
{
    *rule = (struct walk_rule){ .kind = RULE_NO_CFI };
    struct place place = { .table = table };
    if (!go_table_function(table, addr, &place.function))
        return place.function.end;

    // A signal handler returns to a trampoline's first byte, so the walker asks for the one before.
    uint64_t last = place.function.end - is_signal_return(table, place.function.end);
    if (addr == last || is_signal_return(table, place.function.start)) {
        rule->kind = RULE_SIGNAL;
        return place.function.end;
    }

    find_code(&place);
    place.offset = addr - place.function.start;
    if (!place.function.frame_sizes) {
        // Go's own linker lists the C functions of runtime/cgo and net, but drops their CFI.
        if (arch_follows_call(code_up_to(&place)))
            prologue_find_rule(go_table_code(table, &place.function), rule);
        return addr + 1;
    }
    uint64_t end = find_frame_rule(&place, addr, rule);
    return MIN(end, last);
}
