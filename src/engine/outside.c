// The environment of the runtimes' readers in the recorder, and copies of stacks that stand still.
#include "engine/outside.h"

#include <sys/syscall.h>

#include "base/key_set.h"
#include "base/proc.h"
#include "base/seccomp.h"
#include "engine/still_stack.h"

enum {
    CACHED_PAGES = 64,
    MAX_EMPTY_LESSONS = 64,
    MAX_CONTROL_BLOCK_SIZE = 2 * KIB, // up to the list of robust futexes in it
};

struct capture_env {
    pid_t tid;
    uint8_t *items;
    size_t size;
    bool is_cut;
    uint32_t max_depth;
    uint64_t epoch;
    const struct runtime_config *config;
    uint8_t runtime;
    struct capture capture;
    struct capture_sent sent;
    uint64_t page_addrs[CACHED_PAGES]; // 0: free
    uint8_t pages[CACHED_PAGES][ARCH_PAGE_SIZE];
};

#include "engine/paged_capture.h"
#include "runtime/readers.h"

struct lesson {
    struct runtime_configs *configs; // or NULL
    uint64_t epoch;                  // new for each decoder
};

struct outside {
    bool may_read, may_find_thread_pointer; // as far as a seccomp filter goes
    struct key_set pids;
    VEC(struct lesson) lessons; // by the rows of pids
    size_t tidy_count;          // of lessons, at which the empty ones are dropped
    uint64_t last_epoch;
    uint32_t last_pid;
    struct capture_env env;
    struct walk walk;
    struct still_stack stack;
};

struct outside *outside_create(uint32_t max_depth)
{
    struct outside *outside = alloc_zeroed(1, sizeof(*outside));
    outside->may_read = !seccomp_is_fatal(SYS_process_vm_readv);
    outside->may_find_thread_pointer = !seccomp_is_fatal(SYS_get_robust_list);
    outside->env.max_depth = max_depth;
    outside->env.items = alloc_zeroed(capture_capacity(max_depth), 1);
    return outside;
}

void outside_destroy(struct outside *outside)
{
    VEC_FOR_EACH (lesson, &outside->lessons)
        free(lesson->configs);
    vec_deinit(&outside->lessons);
    key_set_deinit(&outside->pids);
    free(outside->env.items);
    free(outside);
}

static const struct runtime_configs *configs_of(const struct outside *outside, uint32_t pid)
{
    uint32_t row = key_set_find(&outside->pids, pid);
    return row == INDEX_NONE ? NULL : outside->lessons.items[row].configs;
}

/** Keeps the table from growing with each process that has ever been taught. */
static void drop_empty_lessons(struct outside *outside)
{
    struct key_set kept = { 0 };
    for (size_t row = 0; row < outside->lessons.count; row++)
        if (outside->lessons.items[row].configs)
            key_set_add(&kept, outside->pids.keys.items[row]);
    vec_keep_if(&outside->lessons, lesson, lesson->configs);
    key_set_deinit(&outside->pids);
    outside->pids = kept;
    outside->tidy_count = 2 * outside->lessons.count + MAX_EMPTY_LESSONS;
}

void outside_teach(struct outside *outside, uint32_t pid, const struct runtime_configs *configs)
{
    if (!configs && !configs_of(outside, pid))
        return;
    if (outside->lessons.count >= outside->tidy_count)
        drop_empty_lessons(outside);
    uint32_t row = key_set_add(&outside->pids, pid);
    vec_resize(&outside->lessons, outside->pids.keys.count);
    struct lesson lesson = { .epoch = ++outside->last_epoch };
    if (configs) {
        lesson.configs = alloc_zeroed(1, sizeof(*configs));
        *lesson.configs = *configs;
    }
    free(outside->lessons.items[row].configs);
    outside->lessons.items[row] = lesson;
}

void outside_observe(struct outside *outside, const struct event *event)
{
    if (event->type == EVENT_FORK)
        outside_teach(outside, event->pid, configs_of(outside, event->parent_pid));
    else if (event->type == EVENT_EXEC)
        outside_teach(outside, event->pid, NULL);
}

uint64_t outside_configs_serial(const struct outside *outside, uint32_t pid)
{
    const struct runtime_configs *configs = configs_of(outside, pid);
    return configs ? configs->serial : 0;
}

void outside_discard(struct outside *outside)
{
    if (configs_of(outside, outside->last_pid))
        outside->lessons.items[key_set_find(&outside->pids, outside->last_pid)].epoch =
            ++outside->last_epoch;
}

static inline const uint8_t *view_of(struct capture_env *env, uint64_t addr)
{
    uint64_t page = ALIGN_DOWN(addr, ARCH_PAGE_SIZE);
    size_t slot = page / ARCH_PAGE_SIZE % CACHED_PAGES;
    if (page && env->page_addrs[slot] != page)
        env->page_addrs[slot] =
            proc_read_memory(env->tid, page, env->pages[slot], ARCH_PAGE_SIZE) ? page : 0;
    return page && env->page_addrs[slot] ? env->pages[slot] + (addr - page) : NULL;
}

static bool begin_runtime(struct capture_env *env, const struct runtime_configs *configs,
                          enum runtime_kind kind)
{
    env->config = &configs->of[kind];
    env->runtime = kind;
    env->capture.depth = 0;
    memset(env->capture.state, 0, sizeof(env->capture.state));
    return env->config->serial;
}

static void capture_runtimes(struct outside *outside, const struct outside_thread *thread)
{
    struct capture_env *env = &outside->env;
    env->size = 0;
    env->is_cut = false;
    env->capture.hints = (struct walk_hints){ 0 };
    const struct runtime_configs *configs = configs_of(outside, thread->pid);
    if (!configs || !thread->thread_pointer)
        return;

    env->tid = (pid_t)thread->tid;
    env->epoch = outside->lessons.items[key_set_find(&outside->pids, thread->pid)].epoch;
    env->capture.thread_pointer = thread->thread_pointer;
    env->capture.max_depth = env->max_depth;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        env->capture.registers[reg] = thread->regs.known >> reg & 1 ? thread->regs.values[reg] : 0;
    memset(env->page_addrs, 0, sizeof(env->page_addrs));
#define RUN_READER(kind, name)                                                                     \
    if (begin_runtime(env, configs, kind))                                                         \
        PAGED_CAPTURE_RUN(name, env);
    FOR_EACH_RUNTIME_READER(RUN_READER)
    if (env->is_cut) // A reader may not have got to take back its keys.
        outside_discard(outside);
}

bool outside_sample(struct outside *outside, const struct outside_thread *thread,
                    struct event_sample *out)
{
    if (!outside->may_read)
        return false;
    outside->last_pid = thread->pid;
    struct walk_regs regs = thread->regs;
    if (!still_stack_copy(&outside->stack, (pid_t)thread->tid, &regs, thread->thread_pointer))
        return false;
    capture_runtimes(outside, thread);

    const struct capture_env *env = &outside->env;
    walk_init(&outside->walk, 0, env->max_depth);
    outside->walk.regs = regs;
    outside->walk.hints = env->capture.hints;
    *out = (struct event_sample){
        .weight = 1,
        .end = WALK_SUSPENDED,
        .items = env->items,
        .items_size = env->size,
        .configs_serial = outside_configs_serial(outside, thread->pid),
        .is_capture_cut = env->is_cut,
        .walk = &outside->walk,
        .copies = outside->stack.copies,
        .copy_count = outside->stack.count,
        .is_copy_short = outside->stack.is_short,
    };
    return true;
}

uint64_t outside_count_turns(uint32_t pid, uint32_t tid)
{
    char text[64]; // time on a processor, time in a run queue, turns
    const char *last = proc_read_text((pid_t)pid, (pid_t)tid, "schedstat", text, sizeof(text))
                           ? strrchr(text, ' ')
                           : NULL;
    uint64_t turns = last ? strtoull(last, NULL, 10) : 0;
    if (turns)
        return turns;
    // Without CONFIG_SCHED_INFO. These count a turn only at its end.
    return proc_status_number((pid_t)tid, "voluntary_ctxt_switches:") +
           proc_status_number((pid_t)tid, "nonvoluntary_ctxt_switches:") + 2;
}

static void set_register(struct walk_regs *regs, unsigned reg, uint64_t value)
{
    regs->values[reg] = value;
    regs->known |= 1U << reg;
}

/** The arguments matter in vfork(), which keeps its return address there. */
static enum outside_result read_blocked_registers(struct outside_thread *thread)
{
    struct proc_call call;
    if (!proc_read_call((pid_t)thread->pid, (pid_t)thread->tid, &call))
        return OUTSIDE_HIDDEN;
    if (call.is_running)
        return OUTSIDE_RUNNING;
    for (unsigned i = 0; call.number >= 0 && i < ARCH_SYSCALL_ARGUMENT_COUNT; i++)
        set_register(&thread->regs, arch_syscall_argument_register(i), call.arguments[i]);
    set_register(&thread->regs, ARCH_REG_SP, call.sp);
    set_register(&thread->regs, ARCH_REG_PC, call.pc);
    return call.sp ? OUTSIDE_BLOCKED : OUTSIDE_HIDDEN;
}

/**
 * Only a stopped thread's registers can be read. But glibc tells the kernel of a list in each
 * thread's control block, which begins at the thread pointer with that pointer in words 0 and 2.
 */
static uint64_t find_thread_pointer(pid_t tid)
{
    uint64_t list, words[MAX_CONTROL_BLOCK_SIZE / ARCH_WORD_SIZE];
    size_t list_size;
    if (syscall(SYS_get_robust_list, tid, &list, &list_size) || !list)
        return 0;
    // The block may begin a mapping, so the page before the list's own may be missing.
    uint64_t starts[] = { list - sizeof(words), ALIGN_DOWN(list, ARCH_PAGE_SIZE) };
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        size_t size = proc_read_memory(tid, starts[i], words, MIN(list - starts[i], sizeof(words)));
        for (size_t word = size / ARCH_WORD_SIZE; word-- > 2;) {
            uint64_t addr = starts[i] + (word - 2) * ARCH_WORD_SIZE;
            if (words[word - 2] == addr && words[word] == addr)
                return addr;
        }
    }
    return 0;
}

enum outside_result outside_sample_blocked(struct outside *outside, uint32_t pid, uint32_t tid,
                                           struct event_sample *out, uint64_t *turns)
{
    struct outside_thread thread = { .pid = pid, .tid = tid };
    *turns = outside_count_turns(pid, tid);
    enum outside_result result = read_blocked_registers(&thread);
    if (result != OUTSIDE_BLOCKED)
        return result;
    if (outside->may_read && outside->may_find_thread_pointer)
        thread.thread_pointer = find_thread_pointer((pid_t)tid);
    bool has_sample = outside_sample(outside, &thread, out);
    if (outside_count_turns(pid, tid) == *turns)
        return has_sample ? OUTSIDE_BLOCKED : OUTSIDE_HIDDEN;
    outside_discard(outside);
    return OUTSIDE_RUNNING;
}
