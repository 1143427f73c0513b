// Each fact comes from an exported function that is too short for compilers to disagree about.
#include "runtime/ruby/detect.h"

#include "runtime/file.h"

static bool find_context(const struct runtime_file *file, struct ruby_facts *facts)
{
    SCOPED_DEINIT(code) struct code code = code_of(file, "rb_profile_frames");
    return tls_find_access(&code, &facts->context);
}

/** The look-up of an ID reads the count of IDs, which begins the table, and then their array. */
static uint64_t symbols_read_by(const struct code *code)
{
    uint64_t count_addr = 0;
    VEC_FOR_EACH (instruction, &code->instructions) {
        if (instruction->memory != MEMORY_GLOBAL)
            continue;
        if (count_addr && (uint64_t)instruction->displacement == count_addr + RUBY_SYMBOLS_IDS)
            return count_addr;
        if (instruction->memory_size == sizeof(uint32_t))
            count_addr = instruction->displacement;
    }
    return 0;
}

/** The function that a thin wrapper hands its work to, or 0. Below -O2 that is a plain call. */
static uint64_t wrapped_by(const struct code *code)
{
    const struct instruction *call = code_find(code, INSTRUCTION_CALL, MEMORY_NONE);
    return code_tail_jump(code) ?: call && call->has_immediate ? (uint64_t)call->immediate : 0;
}

static bool find_symbols(const struct runtime_file *file, struct ruby_facts *facts)
{
    enum { MAX_WRAPPERS = 3 };
    uint64_t addr = runtime_file_address(file, "rb_id2str");
    for (int depth = 0; addr && !facts->symbols && depth <= MAX_WRAPPERS; depth++) {
        SCOPED_DEINIT(code) struct code code = code_at(file, addr);
        facts->symbols = symbols_read_by(&code);
        addr = wrapped_by(&code);
    }
    return facts->symbols;
}

static bool find_vm_exec(const struct runtime_file *file, struct ruby_facts *facts)
{
    uint64_t size;
    if (file->symbol(file->context, "rb_vm_exec", true, &facts->vm_exec, &size))
        return true;
    SCOPED_DEINIT(code) struct code code = code_of(file, "rb_iseq_eval");
    facts->vm_exec = code_tail_jump(&code);
    return facts->vm_exec;
}

/** rb_during_gc() goes from a global to the VM, to its objspace, and to a bit of its flags. */
static bool find_gc_flags(const struct runtime_file *file, struct ruby_facts *facts)
{
    SCOPED_DEINIT(code) struct code code = code_of(file, "rb_during_gc");
    uint8_t pointer = 0;
    VEC_FOR_EACH (instruction, &code.instructions) {
        bool is_load = instruction->kind == INSTRUCTION_MOVE;
        if (!pointer && instruction->memory == MEMORY_GLOBAL) {
            facts->vm_global = instruction->displacement;
            facts->vm_loads = is_load;
        } else if (is_load && instruction->memory == MEMORY_FIELD && instruction->base == pointer) {
            if (!instruction->displacement)
                facts->vm_loads++;
            else if (!facts->vm_objspace)
                facts->vm_objspace = instruction->displacement;
            else
                facts->objspace_flags = instruction->displacement;
        } else if (instruction->kind == INSTRUCTION_SHIFT_RIGHT) {
            return facts->objspace_flags && instruction->immediate == RUBY_GC_RUNNING_BIT;
        } else {
            continue;
        }
        pointer = instruction->destination;
    }
    return false;
}

/** It is the last field that rb_gc_count() loads. */
static bool find_gc_count(const struct runtime_file *file, struct ruby_facts *facts)
{
    SCOPED_DEINIT(code) struct code code = code_of(file, "rb_gc_count");
    VEC_FOR_EACH (instruction, &code.instructions) {
        if (instruction->kind == INSTRUCTION_RETURN)
            break;
        if (instruction->kind == INSTRUCTION_MOVE && instruction->memory == MEMORY_FIELD)
            facts->objspace_count = instruction->displacement;
    }
    return facts->objspace_count;
}

static const char *find_all(const struct runtime_file *file, struct ruby_facts *facts)
{
    if (!find_context(file, facts))
        return "its current thread";
    if (!find_symbols(file, facts))
        return "its table of symbols";
    if (!find_vm_exec(file, facts))
        return "its interpreter";
    if (!find_gc_flags(file, facts) || !find_gc_count(file, facts))
        return "its garbage collector";
    facts->complex_class = runtime_file_address(file, "rb_cComplex");
    return facts->complex_class ? NULL : "its classes";
}

void *ruby_detect(const struct runtime_file *file)
{
    // A program that only uses Ruby may have a copy of its variables, but not of its functions.
    uint64_t version_addr = runtime_file_address(file, "ruby_version");
    if (!version_addr || !runtime_file_exports(file, "ruby_init"))
        return NULL;

    struct ruby_facts *facts = alloc_zeroed(1, sizeof(*facts));
    struct cursor version = file->bytes_at(file->context, version_addr);
    snprintf(facts->version, sizeof(facts->version), "%s", cursor_string(&version));
    facts->layout = ruby_layout_of(facts->version);
    if (facts->layout)
        facts->missing = find_all(file, facts);
    return facts;
}
