// The walker's environment inside the profiled process.
#include "engine/signal/target/local_walk.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/hash.h"
#include "cfi/go_rules.h"
#include "cfi/rules.h"
#include "engine/signal/target/generated.h"
#include "engine/signal/target/machine.h"
#include "walk/walker.h"

enum { MAX_STACK_SIZE = 128 * MIB }; // a top that is further away belongs to another stack

// The loader has it. Weak, so that the library need not name the loader as a dependency.
extern void *__libc_stack_end __attribute__((weak));

struct walk_env {
    struct local_walk *local;
    const struct loaded_code *last_code;
    bool has_met_unconfirmed;
};

/** Threads share the cache without a lock: `check` fails for an entry that is half written. */
static struct cached_rule {
    _Atomic uint64_t check;
    _Atomic uint64_t words[2];
} rule_cache[4096];

static bool cache_get(uint64_t key, struct walk_rule *rule)
{
    const struct cached_rule *entry = &rule_cache[key % ARRAY_SIZE(rule_cache)];
    uint64_t words[2] = { atomic_load_explicit(&entry->words[0], memory_order_relaxed),
                          atomic_load_explicit(&entry->words[1], memory_order_relaxed) };
    memcpy(rule, words, sizeof(*rule));
    return atomic_load_explicit(&entry->check, memory_order_relaxed) ==
           (key ^ words[0] ^ words[1] * HASH_MULTIPLIER);
}

static void cache_put(uint64_t key, const struct walk_rule *rule)
{
    struct cached_rule *entry = &rule_cache[key % ARRAY_SIZE(rule_cache)];
    uint64_t words[2];
    memcpy(words, rule, sizeof(*rule));
    atomic_store_explicit(&entry->words[0], words[0], memory_order_relaxed);
    atomic_store_explicit(&entry->words[1], words[1], memory_order_relaxed);
    atomic_store_explicit(&entry->check, key ^ words[0] ^ words[1] * HASH_MULTIPLIER,
                          memory_order_relaxed);
}

bool local_walk_is_readable(uint64_t addr)
{
    // The kernel reads the new mask before it rejects the request, and every sandbox allows this.
    uint64_t page = ALIGN_DOWN(addr, ARCH_PAGE_SIZE);
    return page && MACHINE_SYSCALL(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == -EINVAL;
}

uint64_t local_walk_stack_top(uint64_t sp)
{
    uint64_t top = (uint64_t)__libc_stack_end + ARCH_WORD_SIZE;
    if (top - sp > MAX_STACK_SIZE)
        top = pthread_self(); // The C library puts a thread's control block on top of its stack.
    return top - sp > MAX_STACK_SIZE ? 0 : top;
}

static bool env_is_partial(struct walk_env *env)
{
    (void)env;
    return false;
}

static bool read_checked(uint64_t addr, uint64_t *word)
{
    uint64_t last = addr + sizeof(*word) - 1;
    if (!local_walk_is_readable(addr) ||
        ((addr ^ last) >= ARCH_PAGE_SIZE && !local_walk_is_readable(last)))
        return false;
    memcpy(word, (const void *)addr, sizeof(*word));
    return true;
}

static bool read_stack(void *context, uint64_t addr, uint64_t *word)
{
    struct local_walk *local = context;
    if (LIKELY(addr >= local->readable_start && addr <= local->readable_end - sizeof(*word))) {
        memcpy(word, (const void *)addr, sizeof(*word));
        return true;
    }
    if (!read_checked(addr, word))
        return false;
    uint64_t page = ALIGN_DOWN(addr, ARCH_PAGE_SIZE);
    if (page != local->readable_end)
        local->readable_start = page;
    local->readable_end = page + ARCH_PAGE_SIZE;
    return true;
}

static bool env_read(struct walk_env *env, uint64_t addr, uint64_t *word)
{
    return read_stack(env->local, addr, word);
}

static bool env_read_code(struct walk_env *env, uint64_t addr, uint64_t *bytes)
{
    (void)env;
    if (read_checked(addr, bytes))
        return true;
    // Generated code may begin with its mapping, and call at once. What precedes it counts as
    // zeros.
    uint64_t missing = -addr % ARCH_PAGE_SIZE;
    if (!missing || missing >= sizeof(*bytes) || !read_checked(addr + missing, bytes))
        return false;
    *bytes <<= missing * CHAR_BIT;
    return true;
}

static bool holds(const struct loaded_code *code, uint64_t addr)
{
    return addr - code->start < code->end - code->start;
}

/** Sets env->last_code if the result is LOADED_CODE. */
static enum loaded_result find_code(struct walk_env *env, uint64_t addr)
{
    struct local_walk *local = env->local;
    for (size_t i = 0; i < MIN(local->module_count, LOCAL_WALK_MODULES); i++) {
        if (holds(&local->modules[i], addr)) {
            env->last_code = &local->modules[i];
            return LOADED_CODE;
        }
    }

    struct loaded_code *code = &local->modules[local->module_count % LOCAL_WALK_MODULES];
    enum loaded_result result = loaded_find(addr, code);
    if (result != LOADED_CODE)
        return result;
    local->module_count++;
    local->reader.section = NULL; // It may have been reading the module whose place this was.
    env->last_code = code;
    if (local->on_code)
        local->on_code(local, code);
    return LOADED_CODE;
}

static NOINLINE void compile_rule(struct local_walk *local, const struct loaded_code *code,
                                  uint64_t addr, struct walk_rule *rule)
{
    if (code->go) {
        go_find_rule(code->go, addr, rule);
        if (rule->kind != RULE_NO_CFI)
            return;
    }
    cfi_find_rule(&local->reader, &code->table, addr, rule);
    if (rule->kind == RULE_NO_CFI && addr >= code->entry &&
        addr < cfi_table_startup_end(&code->table, code->entry, code->entry_code))
        rule->kind = RULE_OUTERMOST;
}

static ALWAYS_INLINE void find_rule(struct walk_env *env, uint64_t addr, struct walk_rule *rule)
{
    enum loaded_result result =
        env->last_code && holds(env->last_code, addr) ? LOADED_CODE : find_code(env, addr);
    if (UNLIKELY(result != LOADED_CODE)) {
        *rule = (struct walk_rule){ .kind = result == LOADED_DATA      ? RULE_NOT_CODE
                                            : generated_contains(addr) ? RULE_GENERATED
                                                                       : RULE_UNCONFIRMED };
        env->has_met_unconfirmed |= rule->kind == RULE_UNCONFIRMED;
        return;
    }
    uint64_t key = hash_combine(env->last_code->instance, addr);
    if (UNLIKELY(!cache_get(key, rule))) {
        compile_rule(env->local, env->last_code, addr, rule);
        cache_put(key, rule);
    }
}

static void env_find_rule(struct walk_env *env, uint64_t addr, struct walk_rule *rule)
{
    find_rule(env, addr, rule);
    if (LIKELY(rule_is_cfi(rule->kind)))
        return;

    // From here on the walker guesses, and so may look into a library that is on its way out.
    struct local_walk *local = env->local;
    local->is_holding = local->is_holding || loaded_hold();
    if (!local->is_holding || (rule->kind == RULE_NO_CFI && local->may_suspend &&
                               local->may_suspend(local, env->last_code)))
        rule->kind = RULE_UNKNOWN;
}

static enum walk_end env_apply_cfi(struct walk_env *env, uint64_t addr,
                                   const struct walk_regs *regs, struct walk_regs *caller)
{
    struct local_walk *local = env->local;
    if (find_code(env, addr) != LOADED_CODE ||
        !cfi_reader_seek(&local->reader, &env->last_code->table, addr))
        return WALK_BAD_CFI;
    return cfi_apply_row(&local->reader, &(struct cfi_frame){ regs, read_stack, local }, caller);
}

static bool env_emit(struct walk_env *env, uint32_t index, struct walk_frame frame)
{
    // A scan meets many such addresses. Only one that has become a frame shows that there is new
    // code.
    uint64_t addr = walk_frame_address(&frame);
    if (UNLIKELY(env->has_met_unconfirmed) && find_code(env, addr) == LOADED_NOTHING &&
        !generated_contains(addr))
        generated_refresh();

    if (env->local->on_frame)
        env->local->on_frame(env->local, index, frame);
    else
        env->local->frames[index] = frame;
    return true;
}

static struct walk_env begin(struct local_walk *local)
{
    local->is_holding = false;
    local->module_count = 0;
    local->readable_start = local->readable_end = ARCH_PAGE_SIZE;
    return (struct walk_env){ .local = local };
}

enum walk_end local_walk_run(struct local_walk *local)
{
    struct walk_env env = begin(local);
    enum walk_end end = walk_run(&local->walk, &env);
    if (local->is_holding)
        loaded_release();
    if (end != WALK_SUSPENDED || local->may_suspend)
        return end;
    walk_abandon(&local->walk, &env);
    return WALK_STALE_RULES;
}

bool local_walk_find_rule(struct local_walk *local, uint64_t addr, struct walk_rule *rule)
{
    struct walk_env env = begin(local);
    find_rule(&env, addr, rule);
    return env.last_code && env.last_code->is_permanent;
}
