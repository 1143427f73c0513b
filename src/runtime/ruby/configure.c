// The check of a layout is the reader itself, which runs here against the process: it has to find
// the names of a known symbol and class, and the name and line of some frame.
#include "runtime/ruby/configure.h"

#include "runtime/ruby/detect.h"
#include "runtime/ruby/reader.h"

enum {
    RACTOR_SEARCH_SIZE = 1024,
    MAX_TRIAL_STEPS = 2048,
    ATTEMPTS = 8, // The process runs on while it is read, so any one attempt may fail.
};

#define KNOWN_CLASS "Complex"

/** Keeps only what the checks look at. */
struct capture_env {
    const struct runtime_process *process;
    uint8_t text_tag; // of the last text
    char text[RUBY_MAX_TEXT_SIZE + 1];
    struct ruby_site site;
    bool has_good_frame, has_bad_frame;
};

static bool capture_read(struct capture_env *env, uint64_t addr, void *out, uint32_t size)
{
    return env->process->read(env->process->context, addr, out, size);
}

static inline const void *capture_view(struct capture_env *env, enum capture_course course,
                                       uint64_t addr, void *spare, uint32_t size)
{
    (void)course;
    return capture_read(env, addr, spare, size) ? spare : NULL;
}

static bool capture_emit(struct capture_env *env, uint8_t tag, uint32_t value, const void *bytes,
                         uint32_t size)
{
    (void)value, (void)size;
    if (tag == RUBY_ITEM_SITE)
        env->site = *(const struct ruby_site *)bytes;
    if (tag == RUBY_ITEM_FRAME) {
        uint32_t flags = ((const struct ruby_frame *)bytes)->flags;
        bool is_read = !(flags & RUBY_FRAME_UNREADABLE);
        env->has_good_frame |= is_read && env->site.line;
        env->has_bad_frame |= !is_read;
    }
    return !env->has_good_frame;
}

static bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t size)
{
    (void)value;
    env->text_tag = tag;
    env->text[size] = '\0';
    return capture_read(env, addr, env->text, size);
}

static bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t max_size)
{
    return capture_emit_memory(env, tag, value, addr, MIN(max_size, RUBY_MAX_TEXT_SIZE));
}

static bool capture_is_new(struct capture_env *env, uint64_t key)
{
    (void)env, (void)key;
    return true;
}

static void capture_forget(struct capture_env *env, uint64_t key)
{
    (void)env, (void)key;
}

static void run_reader(struct ruby_state *state, uint64_t thread_pointer,
                       const struct ruby_config *config, struct capture_env *env)
{
    for (int step = 0; step < MAX_TRIAL_STEPS && state->phase != RUBY_END; step++)
        state->phase = ruby_step(state, thread_pointer, config, env);
}

static bool is_string(struct capture_env *env, const struct ruby_config *config, uint64_t value,
                      const char *expected)
{
    return ruby_emit_string(env, config, RUBY_ITEM_LABEL, value) && !strcmp(env->text, expected);
}

/** The ID under which @p klass holds @p value, or if that is 0, the name of the known class. */
static uint64_t find_variable_id(struct capture_env *env, const struct ruby_config *config,
                                 uint64_t klass, uint64_t value)
{
    struct ruby_object object;
    struct ruby_variables variables = { 0 };
    if (!ruby_read_object(env, klass, &object) ||
        !ruby_variables_begin(&variables, &object, config, env))
        return 0;
    struct ruby_table_entry variable = { 0 };
    for (int left = RUBY_MAX_LINKS;
         left && ruby_variables_next(&variables, config, env, &variable) && variable.key; left--)
        if (value ? variable.record == value : is_string(env, config, variable.record, KNOWN_CLASS))
            return variable.key;
    return 0;
}

static bool check_classes(struct capture_env *env, struct ruby_config *config, uint64_t vm,
                          uint64_t known_class)
{
    uint64_t singleton = ruby_read_word(env, known_class + offsetof(struct ruby_object, klass));
    if (config->layout.class_storage == RUBY_CLASS_SHAPE)
        config->shapes = ruby_read_word(env, vm + config->layout.vm_shapes);
    if (config->layout.class_storage != RUBY_CLASS_FIELDS) {
        config->class_path_id = find_variable_id(env, config, known_class, 0);
        config->class_attached_id = find_variable_id(env, config, singleton, known_class);
    }

    struct ruby_state state = { 0 };
    state.phase = ruby_begin_class(&state, singleton);
    for (int step = 0; step < MAX_TRIAL_STEPS && state.phase >= RUBY_FIND_CLASS &&
                       state.phase <= RUBY_DIGEST_CLASS;
         step++)
        state.phase = ruby_step(&state, 0, config, env);
    return ruby_emit_class(&state, config, env) == RUBY_EMIT_FRAME &&
           env->text_tag == RUBY_ITEM_SINGLETON_CLASS && !strcmp(env->text, KNOWN_CLASS);
}

/** This field moves even in patch releases. It is the first that leads back by way of a thread. */
static uint64_t find_running_context(struct capture_env *env, uint64_t ractor)
{
    for (uint64_t offset = 0; offset < RACTOR_SEARCH_SIZE; offset += sizeof(uint64_t)) {
        struct ruby_context context;
        uint64_t addr = ruby_read_word(env, ractor + offset);
        if (ruby_is_object(addr) && capture_read(env, addr, &context, sizeof(context)) &&
            context.cfp - context.vm_stack <= context.vm_stack_size * sizeof(uint64_t) &&
            ruby_read_word(env, context.thread_ptr + RUBY_THREAD_RACTOR) == ractor)
            return offset;
    }
    return 0;
}

/** Reads the thread that runs. While that runs no Ruby code, there is nothing to judge by. */
static enum runtime_readiness check_frames(struct capture_env *env,
                                           const struct ruby_config *config, uint64_t ractor)
{
    struct ruby_config trial = *config;
    trial.context = (struct tls_location){ .offset = config->ractor_running };
    struct ruby_state state = { 0 };
    run_reader(&state, ractor, &trial, env);
    if (env->has_good_frame)
        return RUNTIME_READY;
    bool is_misaligned = (state.cfp_end - state.cfp) % config->layout.frame_size;
    return env->has_bad_frame || is_misaligned ? RUNTIME_UNSUPPORTED : RUNTIME_NOT_YET;
}

/** 0 until Ruby has started, and again once it has shut down. */
static uint64_t find_vm(struct capture_env *env, const struct ruby_facts *facts, uint64_t bias)
{
    uint64_t vm = bias + facts->vm_global;
    for (unsigned i = 0; i < facts->vm_loads; i++)
        vm = ruby_read_word(env, vm);
    bool has_started = ruby_read_word(env, bias + facts->complex_class);
    return has_started && ruby_read_word(env, vm + facts->vm_objspace) ? vm : 0;
}

static enum runtime_readiness attempt(const struct ruby_facts *facts,
                                      const struct runtime_process *process, uint64_t bias,
                                      struct ruby_config *config, const char **failed_part)
{
    struct capture_env env = { .process = process };
    uint64_t vm = find_vm(&env, facts, bias);
    if (!vm)
        return RUNTIME_NOT_YET;

    uint64_t objspace = ruby_read_word(&env, vm + facts->vm_objspace);
    uint64_t ractor = ruby_read_word(&env, vm + RUBY_VM_MAIN_RACTOR);
    *config = (struct ruby_config){
        .layout = *facts->layout,
        .symbols = bias + facts->symbols,
        .gc_flags = objspace + facts->objspace_flags,
        .gc_count = objspace + facts->objspace_count,
        .ractor_running = find_running_context(&env, ractor),
        .ractor_counts = vm + RUBY_VM_RACTOR_COUNTS,
        .vm_exec = bias + facts->vm_exec,
    };

    if (ruby_read_word(&env, config->gc_flags) & RUBY_GC_RUNNING)
        return RUNTIME_NOT_YET; // Objects may be on the move.

    *failed_part = "threads";
    if (!config->ractor_running || !tls_locate(&facts->context, process, bias, &config->context))
        return RUNTIME_UNSUPPORTED;
    *failed_part = "symbols";
    if (!is_string(&env, config, ruby_string_of_id(&env, config, '+'), "+"))
        return RUNTIME_UNSUPPORTED;
    *failed_part = "classes";
    if (!check_classes(&env, config, vm, ruby_read_word(&env, bias + facts->complex_class)))
        return RUNTIME_UNSUPPORTED;
    *failed_part = "frames";
    enum runtime_readiness readiness = check_frames(&env, config, ractor);

    // Only now, so that the checks get the text of literals. They lie below the variables.
    config->image_start = bias;
    config->image_size = facts->symbols;
    return readiness;
}

/** Why the file rules out reading any process of it, or NULL. The caller frees the result. */
static char *obstacle_in(const struct ruby_facts *facts)
{
    if (!facts->layout) {
        SCOPED_FREE char *known = ruby_known_versions();
        return alloc_format("Cairn knows Ruby %s", known);
    }
    if (code_decoder_problem())
        return alloc_string(code_decoder_problem());
    return facts->missing ? alloc_format("Cairn cannot find %s in this build", facts->missing)
                          : NULL;
}

enum runtime_readiness ruby_configure(const void *facts, const struct runtime_process *process,
                                      uint64_t bias, struct runtime_config *config, char **warning)
{
    const struct ruby_facts *own = facts;
    SCOPED_FREE char *obstacle = obstacle_in(own);
    for (int attempts = 1; !obstacle; attempts++) {
        const char *failed_part = NULL;
        struct ruby_config found = { 0 };
        enum runtime_readiness readiness = attempt(own, process, bias, &found, &failed_part);
        memcpy(config->words, &found, sizeof(found));
        if (readiness != RUNTIME_UNSUPPORTED)
            return readiness;
        if (attempts == ATTEMPTS)
            obstacle = alloc_format("its %s are not laid out as Cairn expects", failed_part);
    }
    *warning = alloc_format("Ruby %s shows native frames only: %s.", own->version, obstacle);
    return RUNTIME_UNSUPPORTED;
}
