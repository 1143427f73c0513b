// The reader and the decoder of Ruby frames, on a heap that the test builds and damages.
#include "runtime/ruby/reader.h"

#include "runtime/ruby/detect.h"
#include "runtime/ruby/ruby.h"
#include "unit.h"

enum { HEAP_WORDS = 2048, STACK_WORDS = 128, OBJECT_WORDS = 24 };

#define UNREADABLE "(unreadable Ruby frame)"
#define AT(type, addr) ((type *)(uintptr_t)(addr))

/** A Ruby with one thread, and the engine that samples it. */
struct capture_env {
    uint64_t heap[HEAP_WORDS];
    size_t used;
    uint64_t context_slot, serial;
    struct runtime_config config;
    void *decoder;

    struct capture_sent sent;
    uint8_t items[64 * KIB];
    size_t size;
};

static bool is_in_heap(const struct capture_env *env, uint64_t addr, uint32_t size)
{
    return addr - (uintptr_t)env->heap <= sizeof(env->heap) - size;
}

static bool capture_read(struct capture_env *env, uint64_t addr, void *out, uint32_t size)
{
    return addr && is_in_heap(env, addr, size) && memcpy(out, AT(void, addr), size);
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
    struct capture_item item = { RUNTIME_RUBY, tag, size, value };
    size_t end = env->size + sizeof(item) + ALIGN_UP(size, CAPTURE_ALIGNMENT);
    if (end > sizeof(env->items))
        return false;
    memcpy(env->items + env->size, &item, sizeof(item));
    memcpy(env->items + env->size + sizeof(item), bytes, size);
    env->size = end;
    return true;
}

static bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t size)
{
    return is_in_heap(env, addr, size) && capture_emit(env, tag, value, AT(void, addr), size);
}

static bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t max_size)
{
    return capture_emit_memory(env, tag, value, addr, max_size);
}

static bool capture_is_new(struct capture_env *env, uint64_t key)
{
    return capture_sent_add(&env->sent, key);
}

static void capture_forget(struct capture_env *env, uint64_t key)
{
    capture_sent_remove(&env->sent, key);
}

static struct ruby_config *config_of(struct capture_env *env)
{
    return (struct ruby_config *)env->config.words;
}

static struct ruby_context *context_of(struct capture_env *env)
{
    return AT(struct ruby_context, *AT(uint64_t, env->context_slot));
}

static uint64_t allocate(struct capture_env *env, size_t words)
{
    env->used += words;
    assert_true(env->used <= HEAP_WORDS);
    return (uintptr_t)&env->heap[env->used - words];
}

static uint64_t new_object(struct capture_env *env, struct ruby_object object)
{
    uint64_t addr = allocate(env, OBJECT_WORDS);
    *AT(struct ruby_object, addr) = object;
    return addr;
}

static uint64_t new_string(struct capture_env *env, const char *text)
{
    uint64_t addr =
        new_object(env, (struct ruby_object){ .flags = RUBY_T_STRING, .length = strlen(text) });
    memcpy(AT(char, addr + offsetof(struct ruby_object, bytes)), text, strlen(text) + 1);
    return addr;
}

static struct ruby_body *body_of(uint64_t iseq)
{
    return AT(struct ruby_body, AT(struct ruby_object, iseq)->body);
}

static uint64_t new_iseq(struct capture_env *env, const char *label)
{
    uint64_t body = allocate(env, OBJECT_WORDS), name = new_string(env, label);
    *AT(struct ruby_body, body) = (struct ruby_body){
        .pathobj = new_string(env, "app.rb"),
        .base_label = name,
        .label = name,
    };
    return new_object(env, (struct ruby_object){ .flags = RUBY_IMEMO_ISEQ, .body = body });
}

static uint64_t new_method(struct capture_env *env, const char *class_name, uint64_t iseq)
{
    uint64_t klass = new_object(env, (struct ruby_object){ .flags = RUBY_T_CLASS });
    *AT(uint64_t, klass + config_of(env)->layout.class_path) = new_string(env, class_name);
    uint64_t def = allocate(env, OBJECT_WORDS);
    *AT(struct ruby_definition, def) =
        (struct ruby_definition){ .code = iseq, .method_serial = ++env->serial };
    struct ruby_object entry = { .flags = RUBY_IMEMO_METHOD_ENTRY, .klass = klass, .def = def };
    return new_object(env, entry);
}

static struct ruby_control_frame *push(struct capture_env *env, uint64_t magic, uint64_t iseq,
                                       uint64_t method)
{
    uint64_t environment = allocate(env, 3);
    *AT(struct ruby_environment, environment) =
        (struct ruby_environment){ .me_or_cref = method, .flags = magic | RUBY_ENV_LOCAL };
    context_of(env)->cfp -= config_of(env)->layout.frame_size;
    struct ruby_control_frame *frame = AT(struct ruby_control_frame, context_of(env)->cfp);
    *frame = (struct ruby_control_frame){
        .pc = 1,
        .iseq = iseq,
        .ep = environment + offsetof(struct ruby_environment, flags),
    };
    return frame;
}

static struct ruby_environment *environment_of(const struct ruby_control_frame *frame)
{
    return AT(struct ruby_environment, frame->ep - offsetof(struct ruby_environment, flags));
}

static struct ruby_control_frame *push_method(struct capture_env *env, const char *class_name,
                                              const char *name)
{
    uint64_t iseq = new_iseq(env, name);
    return push(env, RUBY_MAGIC_METHOD, iseq, new_method(env, class_name, iseq));
}

static int set_up(void **state)
{
    struct capture_env *env = *state = alloc_zeroed(1, sizeof(*env));
    *config_of(env) = (struct ruby_config){
        .layout = *ruby_layout_of("3.4.0"),
        .gc_flags = allocate(env, 1),
        .gc_count = allocate(env, 1),
    };
    env->context_slot = allocate(env, 1);
    *AT(uint64_t, env->context_slot) = allocate(env, OBJECT_WORDS);
    uint64_t stack = allocate(env, STACK_WORDS);
    *context_of(env) = (struct ruby_context){
        .vm_stack = stack,
        .vm_stack_size = STACK_WORDS,
        .cfp = stack + STACK_WORDS * sizeof(uint64_t),
    };
    push(env, RUBY_MAGIC_DUMMY, 0, 0);
    env->decoder = ruby_runtime.decoder_create(&(struct ruby_facts){ 0 }, &env->config);
    return 0;
}

static int tear_down(void **state)
{
    struct capture_env *env = *state;
    ruby_runtime.decoder_destroy(env->decoder);
    free(env);
    return 0;
}

static void capture_sample(struct capture_env *env)
{
    env->size = 0;
    struct capture capture = { .thread_pointer = env->context_slot };
    for (uint32_t steps = 0; ruby_capture_step(&capture, &env->config, env); steps++)
        assert_true(steps < capture_max_steps(WALK_DEFAULT_DEPTH));
}

static uint64_t no_function(void *context, uint64_t addr)
{
    (void)context, (void)addr;
    return 0;
}

static bool no_file(void *context, uint64_t addr, struct runtime_file *file, uint64_t *bias)
{
    (void)context, (void)addr, (void)file, (void)bias;
    return false;
}

/** The names from the root, each followed by a semicolon. The caller frees the result. */
static char *decode_sample(struct capture_env *env)
{
    struct runtime_process process = { .file_at = no_file, .function_start = no_function };
    struct runtime_sample sample = { .items = cursor_over(env->items, env->size) };
    struct runtime_stack stack = { 0 };
    ruby_runtime.decode(env->decoder, &process, &sample, &stack);
    char *names = alloc_string("");
    VEC_FOR_EACH (frame, &stack.frames) {
        assert_non_null(frame->name);
        assert_int_equal(frame->position, 0);
        SCOPED_FREE char *inner = names;
        names = alloc_format("%s;%s", frame->name, inner);
    }
    vec_deinit(&stack.frames);
    return names;
}

static void assert_sample(struct capture_env *env, const char *expected)
{
    capture_sample(env);
    SCOPED_FREE char *names = decode_sample(env);
    assert_string_equal(names, expected);
}

static void sends_names_only_once(void **state)
{
    struct capture_env *env = *state;
    const size_t size_of_one_frame =
        2 * sizeof(struct capture_item) + sizeof(struct ruby_frame) + sizeof(uint64_t);
    push_method(env, "Report", "run");
    assert_sample(env, "Report#run;");
    assert_sample(env, "Report#run;");
    assert_int_equal(env->size, size_of_one_frame);

    ++*AT(uint64_t, config_of(env)->gc_count);
    assert_sample(env, "Report#run;");
    assert_int_equal(env->size, size_of_one_frame);
}

static void a_half_written_frame_is_a_placeholder(void **state)
{
    struct capture_env *env = *state;
    push_method(env, "Report", "run");
    struct ruby_control_frame *top = push_method(env, "Report", "rank");
    const struct ruby_control_frame whole = *top;

    top->iseq = new_iseq(env, "of_an_earlier_call");
    assert_sample(env, "Report#run;" UNREADABLE ";");
    *top = (struct ruby_control_frame){ 0 };
    assert_sample(env, "Report#run;" UNREADABLE ";");
    *top = whole;
    assert_sample(env, "Report#run;Report#rank;");
    environment_of(top)->flags = whole.ep; // It is moving to the heap.
    assert_sample(env, "Report#run;" UNREADABLE ";");
}

static void a_name_that_is_moving_is_read_later(void **state)
{
    struct capture_env *env = *state;
    struct ruby_body *body = body_of(push_method(env, "Report", "run")->iseq);
    AT(struct ruby_object, body->label)->flags = RUBY_T_MOVED;
    assert_sample(env, UNREADABLE ";");
    body->label = body->base_label = new_string(env, "run");
    assert_sample(env, "Report#run;");
}

static void a_method_at_the_same_addresses_has_its_own_name(void **state)
{
    struct capture_env *env = *state;
    size_t used = env->used;
    push_method(env, "Early", "work");
    assert_sample(env, "Early#work;");

    ++*AT(uint64_t, config_of(env)->gc_count);
    env->used = used;
    context_of(env)->cfp += config_of(env)->layout.frame_size;
    push_method(env, "Late", "work");
    assert_sample(env, "Late#work;");
}

static void other_code_is_named_anew_after_a_collection(void **state)
{
    struct capture_env *env = *state;
    uint64_t iseq = new_iseq(env, "<class:Early>");
    push(env, RUBY_MAGIC_CLASS, iseq, 0);
    assert_sample(env, "<class:Early>;");

    // The count goes up just before marking begins.
    ++*AT(uint64_t, config_of(env)->gc_count);
    assert_sample(env, "<class:Early>;");
    *AT(uint8_t, config_of(env)->gc_flags) = RUBY_GC_MARKING_OR_MOVING;
    assert_sample(env, "<class:Early>;");

    ++*AT(uint64_t, config_of(env)->gc_count);
    *AT(uint8_t, config_of(env)->gc_flags) = 0;
    body_of(iseq)->label = body_of(iseq)->base_label = new_string(env, "<class:Late>");
    assert_sample(env, "<class:Late>;");
}

static void a_frame_whose_description_was_lost_is_a_placeholder(void **state)
{
    struct capture_env *env = *state;
    push_method(env, "Report", "run");
    capture_sample(env);
    assert_sample(env, UNREADABLE ";");
}

static void nothing_is_read_while_another_thread_compacts(void **state)
{
    struct capture_env *env = *state;
    push_method(env, "Report", "run");
    push_method(env, "Report", "pack");
    *AT(uint8_t, config_of(env)->gc_flags) = RUBY_GC_RUNNING;
    assert_sample(env, "Report#run;Report#pack;");
    *AT(uint8_t, config_of(env)->gc_flags) |= RUBY_GC_WILL_COMPACT;
    assert_sample(env, UNREADABLE ";");
}

static void a_cycle_of_environments_ends(void **state)
{
    struct capture_env *env = *state;
    struct ruby_control_frame *block = push(env, RUBY_MAGIC_BLOCK, new_iseq(env, "block in f"), 0);
    *environment_of(block) =
        (struct ruby_environment){ .previous = block->ep, .flags = RUBY_MAGIC_BLOCK };
    assert_sample(env, UNREADABLE ";");
}

static void survives_any_damage(void **state)
{
    struct capture_env *env = *state;
    push(env, RUBY_MAGIC_TOP, new_iseq(env, "<main>"), 0);
    push_method(env, "Report", "run");
    for (size_t i = 0; i < env->used; i++) {
        const uint64_t whole = env->heap[i];
        const uint64_t damaged[] = { 0, UINT64_MAX, (uintptr_t)&env->heap[i], whole + 8 };
        for (size_t kind = 0; kind < ARRAY_SIZE(damaged); kind++) {
            env->heap[i] = damaged[kind];
            memset(&env->sent, 0, sizeof(env->sent));
            capture_sample(env);
            free(decode_sample(env));
        }
        env->heap[i] = whole;
    }

    memset(&env->sent, 0, sizeof(env->sent));
    capture_sample(env);
    for (size_t bit = 0; bit < env->size * 8; bit++) {
        env->items[bit / 8] ^= 1 << bit % 8;
        free(decode_sample(env));
        env->items[bit / 8] ^= 1 << bit % 8;
    }
    memset(&env->sent, 0, sizeof(env->sent));
    assert_sample(env, "<main>;Report#run;");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(sends_names_only_once),
        TEST(a_half_written_frame_is_a_placeholder),
        TEST(a_name_that_is_moving_is_read_later),
        TEST(a_method_at_the_same_addresses_has_its_own_name),
        TEST(other_code_is_named_anew_after_a_collection),
        TEST(a_frame_whose_description_was_lost_is_a_placeholder),
        TEST(nothing_is_read_while_another_thread_compacts),
        TEST(a_cycle_of_environments_ends),
        TEST(survives_any_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
