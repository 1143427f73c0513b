// The runtimes' readers and decoders. Parts: a struct snapshot_setup, a struct snapshot_thread,
// items for the decoder alone, and then pieces of memory, each after its address.
#include <glob.h>

#include "base/crc32.h"
#include "fuzz.h"
#include "runtime/labels/stack.h"
#include "runtime/python/detect.h"
#include "runtime/ruby/detect.h"
#include "snapshot.h"
#include "symbols/workshop.h"

struct memory {
    VEC(struct cursor) pieces;
};

/** Zeros follow each piece, so that a larger size need not fail the read. */
static bool read_memory(void *context, uint64_t addr, void *out, size_t size)
{
    struct cursor best = { .failed = true };
    VEC_FOR_EACH (piece, &((struct memory *)context)->pieces) {
        struct cursor rest = *piece;
        if (cursor_take(&rest, addr - cursor_u64(&rest)) && cursor_left(&rest) > cursor_left(&best))
            best = rest;
    }
    if (best.failed || size > 64 * KIB)
        return false;
    memcpy(memset(out, 0, size), best.at, MIN(size, cursor_left(&best)));
    return true;
}

static bool no_file(void *context, uint64_t addr, struct runtime_file *file, uint64_t *bias)
{
    (void)context, (void)addr, (void)file, (void)bias;
    return false;
}

static uint64_t function_start(void *context, uint64_t addr)
{
    (void)context;
    return addr >> 48;
}

static int no_source(void *context, const char *path)
{
    (void)context, (void)path;
    return -1;
}

/** Whether that has yielded anything: a name, or a change in the number of native frames. */
static bool decode(const struct runtime_type *type, void *decoder,
                   const struct runtime_process *process, const struct snapshot_thread *thread,
                   struct cursor items)
{
    size_t count = thread->native_count % (SNAPSHOT_NATIVE_FRAMES + 1);
    struct walk_frame *native = fuzz_alloc(count * sizeof(*native));
    for (size_t i = 0; i < count; i++)
        native[i] = walk_frame_make(thread->native[i].pc, thread->native[i].sp, TRUST_CFI, i > 0);
    bool is_complete = count && thread->is_complete;
    struct runtime_sample sample = { items, native, count, is_complete,
                                     is_complete ? UINT64_MAX : 0 };
    struct runtime_stack stack = { 0 };
    if (type->mend)
        type->mend(decoder, process, &sample);
    if (type->decode)
        type->decode(decoder, process, &sample, &stack);
    if (type->find_thread)
        free(type->find_thread(decoder, process).name);

    size_t text_size = strlen(stack.tag ?: "");
    VEC_FOR_EACH (frame, &stack.frames)
        text_size +=
            strlen(frame->name) + strlen(frame->file ?: "") + strlen(frame->category ?: "");
    vec_deinit(&stack.frames);
    return text_size || sample.native_count != count;
}

/** libFuzzer copies the operands of comparisons into its inputs, so neither may be the hash. */
static bool is_intact(const struct snapshot_setup *setup)
{
    uint64_t difference = setup->hash ^ snapshot_setup_hash(setup), zero = 0;
    return crc32_of(&difference, sizeof(difference)) == crc32_of(&zero, sizeof(zero));
}

bool fuzz_one(struct cursor input)
{
    struct cursor setup_part = fuzz_part(&input), thread_part = fuzz_part(&input);
    const struct snapshot_setup *setup = (const void *)setup_part.at;
    const struct snapshot_thread *thread = (const void *)thread_part.at;
    if (cursor_left(&setup_part) < sizeof(*setup) || cursor_left(&thread_part) < sizeof(*thread) ||
        !is_intact(setup))
        return false;
    struct cursor own_items = fuzz_part(&input);
    struct memory memory = { 0 };
    while (cursor_left(&input))
        vec_push(&memory.pieces, fuzz_part(&input));
    struct runtime_process process = { &memory, read_memory, no_file, function_start, no_source };
    struct snapshot_items items = { 0 };
    snapshot_capture(setup->kind, &setup->config, thread, &process, &items);

    const struct python_config *python = (const void *)setup->config.words;
    struct python_facts python_facts = {
        .release = python_releases,
        .layout = python->layout,
        .landmarks = { { { PYTHON_EVALUATOR, { 0, INT64_MAX } } }, 1 },
    };
    struct ruby_facts ruby_facts = { 0 };
    const struct runtime_type *type = runtime_types[setup->kind];
    void *decoder = type->decoder_create(
        setup->kind == RUNTIME_PYTHON ? (void *)&python_facts : &ruby_facts, &setup->config);
    bool has_result =
        decode(type, decoder, &process, thread, cursor_over(items.bytes.items, items.bytes.count));
    has_result |= decode(type, decoder, &process, thread, own_items);
    type->decoder_destroy(decoder);
    vec_deinit(&items.bytes);
    vec_deinit(&memory.pieces);
    return has_result;
}

static void add_labels(void)
{
    enum { TEXT = 0x100, STACK = 0x200 };
    const uint64_t slot[] = { 8, STACK }, text[] = { TEXT, 0x6c6562616c };
    const uint64_t stack[] = {
        STACK, LABEL_STACK_MAGIC, 2, TEXT, 0x7100, TEXT, 0, 0, 0, 0, 0x7000, TEXT, TEXT, TEXT, TEXT,
        9
    };
    struct cursor pieces[] = { cursor_over(slot, sizeof(slot)), cursor_over(text, sizeof(text)),
                               cursor_over(stack, sizeof(stack)) };
    struct memory memory = { { pieces, .count = ARRAY_SIZE(pieces) } };
    struct snapshot_thread thread = { 8, .native = { { .sp = 0x6f00 }, { .sp = 0x7080 } }, 2 };
    snapshot_add_seed(RUNTIME_LABELS, &(struct runtime_config){ 0 }, &thread,
                      &(struct runtime_process){ &memory, .read = read_memory });
}

/** A leaf without a frame, whose caller the walk has skipped. */
static void add_dart(void)
{
    enum { STACK = 0x7000, CODE = 0x1000, CALLER = CODE + 8, LEAF = CODE + 16 };
    const uint64_t stack[] = { STACK, CALLER };
    const struct {
        uint64_t addr;
        uint8_t call[8], after_call[8], leaf[8];
    } code = {
        CODE,
        { 0x90, 0x90, 0x90, 0xe8, 0x08, 0x00, 0x00, 0x00 }, // call LEAF
        { 0x48, 0x89, 0xec, 0x5d, 0xc3 },                   // mov %rbp, %rsp; pop %rbp; ret
        { 0x48, 0x01, 0xc0, 0x74, 0x01, 0x90, 0xc3 },       // add %rax, %rax; je; nop; ret
    };
    struct snapshot_setup setup = { .kind = RUNTIME_DART };
    setup.hash = snapshot_setup_hash(&setup);
    struct snapshot_thread thread = {
        .registers[ARCH_REG_SP] = STACK,
        .native = { { .pc = LEAF, .sp = STACK }, { .pc = CALLER, .sp = STACK + 0x100 } },
        .native_count = 2,
    };
    FUZZ_SEED(cursor_over(&setup, sizeof(setup)), cursor_over(&thread, sizeof(thread)),
              fuzz_text(""), cursor_over(stack, sizeof(stack)), cursor_over(&code, sizeof(code)));
}

/** Where scripts/install-test-tools puts them. */
static char *tools_folder(void)
{
    const char *chosen = getenv("CAIRN_TEST_TOOLS"), *cache = getenv("XDG_CACHE_HOME");
    if (chosen && *chosen)
        return alloc_string(chosen);
    return alloc_format("%s/cairn-test-tools", cache && *cache ? cache : "~/.cache");
}

/** Takes the system's interpreter, unless that is NULL, and the tools that match a pattern. */
static void add_interpreters(enum runtime_kind kind, const char *system_path, const char *tools,
                             const char *script)
{
    write_file("script", script);
    if (system_path && !access(system_path, X_OK))
        snapshot_add_program(kind, system_path, "script");
    SCOPED_FREE char *folder = tools_folder();
    SCOPED_FREE char *pattern = alloc_format("%s/%s", folder, tools);
    glob_t found = { 0 };
    glob(pattern, GLOB_BRACE | GLOB_TILDE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        snapshot_add_program(kind, found.gl_pathv[i], "script");
    globfree(&found);
}

void fuzz_make_seeds(void)
{
    add_labels();
    add_dart();
    add_interpreters(RUNTIME_PYTHON, "/usr/bin/python3", "python-3.{9,14}/bin/python3",
                     "import os, signal\n"
                     "class A:\n"
                     "    def __init__(self):\n"
                     "        list(map(\u03bb, [0]))\n"
                     "def \u03bb(n):\n"
                     "    os.kill(os.getpid(), signal.SIGWINCH)\n"
                     "next(A() for _ in [0])\n");
    add_interpreters(RUNTIME_RUBY, "/usr/bin/ruby", "ruby-{3.3,4.0}/bin/ruby",
                     "module M\n"
                     "  class A\n"
                     "    define_method(:b) { [0].each { Process.kill(:WINCH, $$) } }\n"
                     "    def self.a\n"
                     "      raise 'x'\n"
                     "    rescue\n"
                     "      new.b\n"
                     "    end\n"
                     "  end\n"
                     "end\n"
                     "M::A.a\n");
    add_interpreters(RUNTIME_V8, NULL, "node-*/bin/node",
                     "require('v8').setFlagsFromString('--allow-natives-syntax');\n"
                     "const run = new Function('f', 'kind', `%PrepareFunctionForOptimization(f);\n"
                     "  f(0); f(0); if (kind) %OptimizeFunctionOnNextCall(f); else\n"
                     "  %CompileBaseline(f); f(1)`);\n"
                     "const inlined = (n) => process._kill(process.pid, n * 28);\n"
                     "function optimized(n) { return inlined(n) + 1; }\n"
                     "function baseline(n) { if (n) [0].map(() => run(optimized, 1)); }\n"
                     "setImmediate(() => run(baseline, 0));\n");
}
