// Compares the walker, in the recorder's environment, with a shadow call stack at every instruction
// of real programs.
//
// No frame that is marked `cfi` may be wrong, and no walk without a guess may be wrong and yet
// complete. The exceptions are two errors in the binaries' own CFI. They are told by what the
// program does rather than by names or addresses, so that any build of glibc will do:
//
// - Shortly before longjmp(), setcontext() or an exception jumps, the CFI describes the place that
//   it jumps to, or the saved registers have been overwritten with those of that place.
// - Where glibc supports shadow stacks, vfork() has two exits, and at the second its CFI still
//   counts the return address as popped.
#include <inttypes.h>

#include "../symbols/workshop.h"
#include "record/resume.h"
#include "stepper.h"

enum {
    JUMP_LEAD_INSTRUCTIONS = 200, // libgcc installs an exception's registers in a loop
    STACK_COPY_SIZE = 32 * KIB,
    MAX_COPIES = 3, // one for each level of signal handlers
};

struct tally {
    uint64_t instructions;
    uint64_t complete; // walks
    uint64_t exact;    // of those: with every frame, and no other
    uint64_t frames[TRUST_COUNT], wrong_frames[TRUST_COUNT];
    uint64_t before_jump, leaving_vfork; // walks that the listed errors have misled
};

struct trial {
    struct module_set modules;
    struct space space;
    struct resumer resumer;
    uint8_t stack_bytes[MAX_COPIES][STACK_COPY_SIZE];
    struct tally tally;

    // Walks that are at fault, unless a jump follows soon.
    uint64_t suspect_count, first_suspect;
    char *suspect_text;
};

static struct stack_copy copy_stack(const struct stop *stop, uint64_t sp, uint8_t *bytes)
{
    uint64_t addr = sp - ARCH_RED_ZONE_SIZE;
    ssize_t size = pread(stop->memory_fd, bytes, STACK_COPY_SIZE, addr);
    assert_true(size > 0);
    return (struct stack_copy){ addr, size, bytes };
}

static struct event_sample take_sample(struct trial *trial, const struct stop *stop)
{
    struct stack_copy copies[MAX_COPIES] = { copy_stack(stop, stop->regs.rsp,
                                                        trial->stack_bytes[0]) };
    size_t count = 1;
    for (size_t i = stop->shadow.current.depth; i-- > 0;) {
        uint64_t sp = stop->shadow.current.callers[i].sp;
        if (sp - copies[count - 1].addr > copies[count - 1].size) {
            assert_true(count < MAX_COPIES);
            copies[count] = copy_stack(stop, sp, trial->stack_bytes[count]);
            count++;
        }
    }

    struct walk walk;
    walk_init(&walk, 0, WALK_DEFAULT_DEPTH);
    ARCH_COPY_REGISTERS(walk.regs.values, &stop->regs);
    struct event event = { .pid = stop->tid,
                           .sample = { .walk = &walk, .copies = copies, .copy_count = count } };
    return resumer_finish(&trial->resumer, &trial->space, WALK_DEFAULT_DEPTH, &event);
}

static void print_frame(FILE *stream, const struct space *space, const struct walk_frame *frame)
{
    const struct mapping *mapping = space_find(space, frame->pc);
    fprintf(stream, "  %-4s %s+%#" PRIx64 "%s, sp %#" PRIx64 "\n", trust_name(frame->trust),
            mapping ? basename(mapping->module->path) : "",
            (uint64_t)frame->pc - (mapping ? mapping->bias : 0),
            frame->is_return ? " (return)" : "", frame->sp);
}

static char *describe_walk(const struct trial *trial, const struct event_sample *sample,
                           const struct shadow_stack *truth)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fprintf(stream, "this walk is %s:\n", walk_end_name(sample->end));
    for (size_t i = 0; i < sample->frame_count; i++)
        print_frame(stream, &trial->space, &sample->frames[i]);
    fputs("but the callers are:\n", stream);
    for (size_t i = truth->depth; i-- > 0;)
        print_frame(stream, &trial->space, &truth->callers[i]);
    fclose(stream);
    return text;
}

/** How many calls lie between the current function and @p frame; 0 if it is no true caller. */
static size_t true_distance(const struct shadow_stack *truth, const struct walk_frame *frame)
{
    for (size_t distance = 1; distance <= truth->depth; distance++) {
        const struct walk_frame *caller = &truth->callers[truth->depth - distance];
        if (caller->pc == frame->pc && caller->sp == frame->sp &&
            caller->is_return == frame->is_return)
            return distance;
    }
    return 0;
}

/** Adds a walk to the tally. False if it claims more than is true. */
static bool judge(struct tally *tally, const struct event_sample *sample,
                  const struct shadow_stack *truth)
{
    bool is_exact = sample->frame_count == truth->depth + 1;
    bool has_guess = false, has_wrong_cfi = false;
    size_t callee_distance = 0;
    for (size_t i = 1; i < sample->frame_count; i++) {
        const struct walk_frame *frame = &sample->frames[i];
        size_t distance = true_distance(truth, frame);
        // A true caller of a frame that was guessed wrongly is not to blame for that guess.
        bool is_right =
            distance && (distance == callee_distance + 1 || (i > 1 && !callee_distance));
        tally->frames[frame->trust]++;
        tally->wrong_frames[frame->trust] += !is_right;
        is_exact &= is_right;
        has_guess |= frame->trust != TRUST_CFI;
        has_wrong_cfi |= frame->trust == TRUST_CFI && !is_right;
        callee_distance = distance;
    }

    bool is_complete = sample->end == WALK_COMPLETE;
    tally->complete += is_complete;
    tally->exact += is_complete && is_exact;
    return !has_wrong_cfi && (!is_complete || is_exact || has_guess);
}

/** Whether the CFI has found the true return address, but denies that it is on top of the stack. */
static bool is_leaving_vfork(const struct event_sample *sample, const struct shadow_stack *truth)
{
    if (sample->frame_count < 2 || sample->frames[1].sp != sample->frames[0].sp)
        return false;
    struct walk_frame caller = sample->frames[1];
    caller.sp += ARCH_WORD_SIZE;
    return true_distance(truth, &caller) == 1;
}

static void assert_no_suspects(struct trial *trial)
{
    if (trial->suspect_count)
        fail_msg("at instruction %" PRIu64 ", %s", trial->first_suspect, trial->suspect_text);
}

static void check_instruction(void *context, const struct stop *stop)
{
    struct trial *trial = context;
    struct tally *tally = &trial->tally;
    if (stop->may_have_map)
        space_rescan(&trial->space, &trial->modules, stop->tid);
    if (stop->has_jumped) {
        tally->before_jump += trial->suspect_count;
        trial->suspect_count = 0;
    }
    if (++tally->instructions - trial->first_suspect > JUMP_LEAD_INSTRUCTIONS)
        assert_no_suspects(trial);

    struct event_sample sample = take_sample(trial, stop);
    assert_true(sample.frame_count > 0 && sample.frames[0].trust == TRUST_CTX);
    assert_int_equal(sample.frames[0].pc, stop->regs.rip);
    const struct shadow_stack *truth = &stop->shadow.current;
    if (judge(tally, &sample, truth))
        return;
    if (is_leaving_vfork(&sample, truth)) {
        tally->leaving_vfork++;
    } else if (!trial->suspect_count++) {
        trial->first_suspect = tally->instructions;
        free(trial->suspect_text);
        trial->suspect_text = describe_walk(trial, &sample, truth);
    }
}

static void print_tally(const struct tally *tally)
{
    print_message("%" PRIu64 " instructions: %" PRIu64 " walks complete, %" PRIu64 " exact\n",
                  tally->instructions, tally->complete, tally->exact);
    print_message("%10" PRIu64 " walks misled before a jump, and %" PRIu64 " in vfork\n",
                  tally->before_jump, tally->leaving_vfork);
    for (enum trust trust = TRUST_CFI; trust < TRUST_COUNT; trust++)
        print_message("%10" PRIu64 " frames by %s; %" PRIu64 " wrong, those walks included\n",
                      tally->frames[trust], trust_name(trust), tally->wrong_frames[trust]);
}

/** Builds a program, and checks the walk at each of its instructions. */
static struct tally run_trial(const char *compiler, const char *source, bool skips_loader)
{
    shell("%s -O2 -D_GNU_SOURCE -pthread -Wl,-z,lazy '%s/%s' -o program", compiler, TEST_PROGRAMS,
          source);
    SCOPED_FREE struct trial *trial = alloc_zeroed(1, sizeof(*trial));
    space_init(&trial->space, NULL);
    stepper_run(&(struct stepper){ skips_loader, check_instruction, trial }, "./program");
    assert_no_suspects(trial);
    print_tally(&trial->tally);

    free(trial->suspect_text);
    resumer_deinit(&trial->resumer);
    space_deinit(&trial->space);
    module_set_deinit(&trial->modules);
    return trial->tally;
}

static void assert_mostly_exact(struct tally tally, uint64_t per_thousand)
{
    assert_in_range(tally.exact * 1000 / tally.instructions, per_thousand, 1000);
}

static void test_from_the_loaders_first_instruction(void **state)
{
    (void)state;
    struct tally tally = run_trial("gcc -fuse-ld=bfd -DSORTED_COUNT=80", "stepped.c", false);
    assert_true(tally.instructions >= 200000);
    assert_mostly_exact(tally, 998);
}

static void test_linked_by_lld(void **state)
{
    (void)state;
    assert_mostly_exact(run_trial("gcc -fuse-ld=lld", "stepped.c", true), 990);
}

static void test_linked_by_mold(void **state)
{
    (void)state;
    assert_mostly_exact(run_trial("gcc -fuse-ld=mold", "stepped.c", true), 990);
}

static void test_static(void **state)
{
    (void)state;
    assert_mostly_exact(run_trial("gcc -static", "stepped.c", false), 990);
}

static void test_debug_frame_only(void **state)
{
    (void)state;
    struct tally tally = run_trial("gcc -g -fno-asynchronous-unwind-tables", "stepped.c", true);
    assert_mostly_exact(tally, 990);
}

static void test_frame_pointers_without_cfi(void **state)
{
    (void)state;
    struct tally tally =
        run_trial("gcc -fno-omit-frame-pointer -fno-asynchronous-unwind-tables", "stepped.c", true);
    assert_true(tally.frames[TRUST_FP] > tally.instructions);
    assert_mostly_exact(tally, 980);
}

static void test_exception(void **state)
{
    (void)state;
    struct tally tally = run_trial("g++", "stepped_exception.cpp", true);
    assert_mostly_exact(tally, 980);
}

static void test_hand_written_assembly(void **state)
{
    (void)state;
    assert_mostly_exact(run_trial("gcc", "stepped_assembly.c", true), 990);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_from_the_loaders_first_instruction),
        cmocka_unit_test(test_linked_by_lld),
        cmocka_unit_test(test_linked_by_mold),
        cmocka_unit_test(test_static),
        cmocka_unit_test(test_debug_frame_only),
        cmocka_unit_test(test_frame_pointers_without_cfi),
        cmocka_unit_test(test_exception),
        cmocka_unit_test(test_hand_written_assembly),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
