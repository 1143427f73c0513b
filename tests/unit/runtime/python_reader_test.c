// CPython's reader and decoder, on made-up memory in the layout of each version.
#include "runtime/python/reader.h"

#include "base/key_set.h"
#include "runtime/python/decoder.h"
#include "runtime/python/detect.h"
#include "unit.h"

enum {
    BASE = 0x100000,
    MEMORY_SIZE = 8192,
    OBJECT_SIZE = 256,
    CODE_TYPE = 0x7000,
    UNMAPPED = 0xdead0,
    MAX_DEPTH = 16,
    EVALUATOR_ADDR = 0x400,
    OTHER_FUNCTION_ADDR = 0x800,
    FUNCTION_SIZE = 0x400,
};

#define UNREADABLE "(unreadable Python frame)"

/** A thread in which `outer` has called C, which has called `inner`. */
struct capture_env {
    uint8_t memory[MEMORY_SIZE];
    size_t used;
    const struct python_layout *layout;
    uint64_t thread_pointer, inner_frame, inner_code, inner_name;
    struct walk_frame native[4];

    struct runtime_config config;
    struct python_facts facts;
    void *decoder;
    struct key_set sent;
    VEC(uint8_t) items;
    struct runtime_stack stack;
};

static bool capture_read(struct capture_env *env, uint64_t addr, void *out, uint32_t size)
{
    if (addr - BASE > MEMORY_SIZE || size > MEMORY_SIZE - (addr - BASE))
        return false;
    memcpy(out, env->memory + (addr - BASE), size);
    return true;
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
    struct capture_item item = { RUNTIME_PYTHON, tag, size, value };
    size_t start = env->items.count;
    vec_resize(&env->items, start + sizeof(item) + ALIGN_UP(size, CAPTURE_ALIGNMENT));
    memcpy(env->items.items + start, &item, sizeof(item));
    memcpy(env->items.items + start + sizeof(item), bytes, size);
    return true;
}

static bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value, uint64_t addr,
                                uint32_t size)
{
    uint8_t bytes[CAPTURE_MAX_ITEM_SIZE];
    assert_in_range(size, 0, sizeof(bytes));
    return capture_read(env, addr, bytes, size) && capture_emit(env, tag, value, bytes, size);
}

static inline bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value,
                                       uint64_t addr, uint32_t max_size)
{
    return capture_emit_memory(env, tag, value, addr, max_size);
}

static bool capture_is_new(struct capture_env *env, uint64_t key)
{
    size_t count = env->sent.keys.count;
    return key_set_add(&env->sent, key) == count;
}

static void capture_forget(struct capture_env *env, uint64_t key)
{
    (void)key;
    key_set_deinit(&env->sent);
    env->sent = (struct key_set){ 0 };
}

static uint64_t allocate(struct capture_env *env)
{
    env->used += OBJECT_SIZE;
    return BASE + env->used - OBJECT_SIZE;
}

static void put_bytes(struct capture_env *env, uint64_t addr, const void *bytes, size_t size)
{
    memcpy(env->memory + (addr - BASE), bytes, size);
}

static void put(struct capture_env *env, uint64_t addr, uint64_t word)
{
    put_bytes(env, addr, &word, sizeof(word));
}

static uint64_t put_str(struct capture_env *env, uint64_t str, const void *text, size_t length,
                        unsigned width)
{
    const struct python_layout *layout = env->layout;
    bool is_ascii = width == 1;
    struct python_text_header header = {
        .length = length,
        .hash = UINT64_MAX,
        .state = width << layout->str_kind_shift | 1U << layout->str_compact_shift |
                 (unsigned)is_ascii << layout->str_ascii_shift,
    };
    put_bytes(env, str + layout->object_length, &header, sizeof(header));
    put_bytes(env, str + (is_ascii ? layout->str_ascii_size : layout->str_compact_size), text,
              length * width);
    return str;
}

static uint64_t make_str(struct capture_env *env, const char *text)
{
    return put_str(env, allocate(env), text, strlen(text), 1);
}

static uint64_t make_code(struct capture_env *env, uint64_t name)
{
    const struct python_layout *layout = env->layout;
    uint64_t code = allocate(env);
    put(env, code, 1);
    put(env, code + layout->object_type, CODE_TYPE);
    put(env, code + layout->code_first_line, 7);
    if (layout->code_version)
        put(env, code + layout->code_version, 1);
    put(env, code + layout->code_parts[PYTHON_PART_NAME], name);
    put(env, code + layout->code_parts[PYTHON_PART_FILE], make_str(env, "file"));
    put(env, code + layout->code_parts[PYTHON_PART_LINES], allocate(env));
    return code;
}

/** A call of the evaluator: what the thread points at, and its only frame. */
struct call {
    uint64_t top, frame;
};

static struct call make_call(struct capture_env *env, struct call caller, uint64_t code,
                             uint64_t stack_addr)
{
    const struct python_layout *layout = env->layout;
    uint64_t frame = allocate(env), previous = caller.frame;
    if (layout->frame_owner) {
        uint64_t entry = stack_addr + OBJECT_SIZE / 2;
        put(env, entry + layout->frame_previous, previous);
        put_bytes(env, entry + layout->frame_owner, &layout->first_entry_owner, 1);
        previous = entry;
    }
    put(env, frame + layout->frame_previous, previous);
    put(env, frame + layout->frame_code, code);
    if (!layout->cframe_previous)
        return (struct call){ frame, frame };
    put(env, stack_addr + layout->cframe_frame, frame);
    put(env, stack_addr + layout->cframe_previous, caller.top);
    return (struct call){ stack_addr, frame };
}

static void make_thread(struct capture_env *env)
{
    for (size_t i = 0; i < ARRAY_SIZE(env->native); i++)
        env->native[i] = walk_frame_make(i % 2 ? OTHER_FUNCTION_ADDR : EVALUATOR_ADDR,
                                         allocate(env), TRUST_CFI, false);
    struct call root = { env->layout->cframe_previous ? allocate(env) : 0, 0 };
    struct call outer =
        make_call(env, root, make_code(env, make_str(env, "outer")), env->native[2].sp);
    env->inner_name = make_str(env, "inner");
    env->inner_code = make_code(env, env->inner_name);
    struct call inner = make_call(env, outer, env->inner_code, env->native[0].sp);
    env->inner_frame = inner.frame;

    uint64_t thread = allocate(env), table = allocate(env);
    env->thread_pointer = allocate(env);
    put(env, env->thread_pointer, table);
    put(env, table, thread);
    put(env, thread + env->layout->thread_id, env->thread_pointer);
    put(env, thread + env->layout->thread_frame, inner.top);
}

static struct capture_env *capture_env_create(const struct python_release *release)
{
    struct capture_env *env = alloc_zeroed(1, sizeof(*env));
    env->layout = &release->layout;
    make_thread(env);

    struct python_config own = { .code_type = CODE_TYPE, .layout = release->layout };
    memcpy(env->config.words, &own, sizeof(own));
    env->facts = (struct python_facts){
        .release = release,
        .layout = release->layout,
        .landmarks = { { { PYTHON_EVALUATOR, { EVALUATOR_ADDR, OTHER_FUNCTION_ADDR } } }, 1 },
    };
    env->decoder = python_decoder_create(&env->facts, &env->config);
    return env;
}

static void capture_env_destroy(struct capture_env *env)
{
    python_decoder_destroy(env->decoder);
    key_set_deinit(&env->sent);
    vec_deinit(&env->items);
    vec_deinit(&env->stack.frames);
    free(env);
}
DEFINE_SCOPED(capture_env)

static uint64_t function_start(void *context, uint64_t addr)
{
    (void)context;
    return ALIGN_DOWN(addr, FUNCTION_SIZE);
}

static int no_source(void *context, const char *path)
{
    (void)context, (void)path;
    return -1;
}

static bool no_file(void *context, uint64_t addr, struct runtime_file *file, uint64_t *bias)
{
    (void)context, (void)addr, (void)file, (void)bias;
    return false;
}

static void take_sample(struct capture_env *env)
{
    env->items.count = env->stack.frames.count = 0;
    struct capture capture = { .thread_pointer = env->thread_pointer };
    for (uint32_t step = 0; step < capture_max_steps(MAX_DEPTH); step++)
        if (!python_capture_step(&capture, &env->config, env))
            break;
    struct runtime_process process = { .file_at = no_file,
                                       .function_start = function_start,
                                       .open_file = no_source };
    struct runtime_sample sample = { cursor_over(env->items.items, env->items.count), env->native,
                                     ARRAY_SIZE(env->native), .is_complete = true };
    python_decode(env->decoder, &process, &sample, &env->stack);
}

/** Both frames have to be in their places. */
static void assert_inner_name(struct capture_env *env, const char *name)
{
    take_sample(env);
    const struct runtime_frame *frames = env->stack.frames.items;
    assert_int_equal(env->stack.frames.count, 2);
    assert_string_equal(frames[0].name, name);
    assert_int_equal(frames[0].position, 1);
    assert_string_equal(frames[1].name, "outer");
    assert_string_equal(frames[1].file, "file");
    assert_int_equal(frames[1].first_line, 7);
    assert_int_equal(frames[1].position, 3);
}

static void describes_code_only_once(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        assert_inner_name(env, "inner");
        assert_non_null(memmem(env->items.items, env->items.count, "inner", 5));
        assert_inner_name(env, "inner");
        assert_null(memmem(env->items.items, env->items.count, "inner", 5));
    }
}

/** As if the code had been freed, and other code made at the very same addresses. */
static void rename_inner(struct capture_env *env, const void *text, size_t length, unsigned width)
{
    static uint32_t version = 1;
    put_str(env, env->inner_name, text, length, width);
    if (env->layout->code_version)
        put(env, env->inner_code + env->layout->code_version, ++version);
}

static void tells_new_code_from_old_at_one_address(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        for (size_t length = 1; length < 170; length++) {
            char name[OBJECT_SIZE] = { 0 };
            memset(name, 'a', length);
            for (; name[length - 1] <= 'b'; name[length - 1]++) {
                rename_inner(env, name, length, 1);
                assert_inner_name(env, name);
            }
        }
    }
}

static void gives_utf8_for_any_characters(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        rename_inner(env, (uint16_t[]){ 0xe9, 0x5927, 0xdc80, 0 }, 4, 2);
        assert_inner_name(env, "\u00e9\u5927\ufffd\ufffd");
        rename_inner(env, (uint32_t[]){ 0x10400, 0x110000 }, 2, 4);
        assert_inner_name(env, "\U00010400\ufffd");
        rename_inner(env, "abc", 1, 3);
        assert_inner_name(env, UNREADABLE);
    }
}

static void shows_a_placeholder_for_what_is_not_code(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        assert_inner_name(env, "inner");
        if (!env->layout->is_free_threaded) {
            put(env, env->inner_code, 0);
            assert_inner_name(env, UNREADABLE);
        }
        uint64_t values[] = { 0, UNMAPPED, env->inner_name };
        for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
            put(env, env->inner_frame + env->layout->frame_code, values[i]);
            assert_inner_name(env, UNREADABLE);
        }
    }
}

static void shows_where_the_chain_of_frames_breaks(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        put(env, env->inner_frame + env->layout->frame_previous, UNMAPPED);
        if (env->layout->cframe_previous) {
            assert_inner_name(env, UNREADABLE);
        } else {
            take_sample(env);
            assert_int_equal(env->stack.frames.count, 2);
            assert_string_equal(env->stack.frames.items[1].name, UNREADABLE);
        }
    }
}

static void leaves_a_cycle_of_frames(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        uint64_t stale = allocate(env);
        put(env, env->inner_frame + env->layout->frame_previous, stale);
        put(env, stale + env->layout->frame_previous, env->inner_frame);
        take_sample(env);
        assert_in_range(env->stack.frames.count, 2, 8);
        assert_string_equal(env->stack.frames.items[env->stack.frames.count - 1].name,
                            env->layout->cframe_previous ? "outer" : UNREADABLE);
    }
}

static void ignores_the_state_of_another_thread(void **state)
{
    (void)state;
    for (size_t row = 0; row < python_release_count; row++) {
        SCOPED(capture_env) struct capture_env *env = capture_env_create(&python_releases[row]);
        uint64_t other = allocate(env);
        put_bytes(env, other, env->memory + (env->thread_pointer - BASE), OBJECT_SIZE);
        env->thread_pointer = other;
        take_sample(env);
        assert_int_equal(env->stack.frames.count, 0);
    }
}

static void keeps_its_contract_on_any_memory(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t round = 0; round < 4000; round++) {
        SCOPED(capture_env)
        struct capture_env *env =
            capture_env_create(&python_releases[round % python_release_count]);
        for (int i = 0; i < 40; i++) {
            uint64_t pointer = BASE + ALIGN_DOWN(random_below(&seed, env->used), OBJECT_SIZE);
            put(env, BASE + ALIGN_DOWN(random_below(&seed, env->used), sizeof(uint64_t)),
                i % 2 ? pointer : random_next(&seed));
        }
        take_sample(env);
        uint32_t position = 0;
        VEC_FOR_EACH (frame, &env->stack.frames) {
            assert_non_null(frame->name);
            assert_in_range(frame->position, position, ARRAY_SIZE(env->native));
            position = frame->position;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_code_only_once),
        cmocka_unit_test(tells_new_code_from_old_at_one_address),
        cmocka_unit_test(gives_utf8_for_any_characters),
        cmocka_unit_test(shows_a_placeholder_for_what_is_not_code),
        cmocka_unit_test(shows_where_the_chain_of_frames_breaks),
        cmocka_unit_test(leaves_a_cycle_of_frames),
        cmocka_unit_test(ignores_the_state_of_another_thread),
        cmocka_unit_test(keeps_its_contract_on_any_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
