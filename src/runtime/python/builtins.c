// Recognizes PyMethodDef records and their owners by their shape. Except for PyTypeObject, these
// structures are part of CPython's stable ABI.
#include "runtime/python/builtins.h"

#include "base/search.h"

enum {
    WORD = sizeof(uint64_t),

    // PyMethodDef
    METHOD_FUNCTION = 1 * WORD,
    METHOD_FLAGS = 2 * WORD,
    METHOD_SIZE = 4 * WORD,
    // PyModuleDef, from m_name on. Before it come an object's header and three empty words.
    MODULE_METHODS = 3 * WORD,
    MODULE_EMPTY_WORDS = 3,
    // PyType_Spec and PyType_Slot
    SPEC_SIZES = 1 * WORD,
    SPEC_SLOTS = 3 * WORD,
    SLOT_VALUE = 1 * WORD,
    SLOT_SIZE = 2 * WORD,
    SLOT_METHODS = 64, // Py_tp_methods
    MAX_SLOT = 127,

    MAX_OBJECT_SIZE = 1 << 20,
    MAX_ITEM_SIZE = 1 << 10, // below any address, which tells a type from a table of names
};

struct method {
    uint64_t record_addr, function_addr;
    const char *name;
    const char *owner; // NULL: none was found
    bool has_many_owners;
};

struct scan {
    const struct static_data *data;
    const struct python_release *release;
    VEC(struct method) methods; // by record_addr
};

static uint64_t word_at(const struct scan *scan, uint64_t addr)
{
    return static_data_word(scan->data, addr);
}

static bool is_calling_convention(uint64_t flags)
{
    enum { VARARGS = 0x1, KEYWORDS = 0x2, NO_ARGUMENTS = 0x4, ONE_ARGUMENT = 0x8, FAST = 0x80 };
    enum { CLASS = 0x10, STATIC = 0x20, COEXIST = 0x40, METHOD = 0x200 };

    uint64_t convention = flags & ~(uint64_t)(KEYWORDS | CLASS | STATIC | COEXIST | METHOD);
    return convention == VARARGS || convention == NO_ARGUMENTS || convention == ONE_ARGUMENT ||
           convention == FAST;
}

static void find_method(struct scan *scan, uint64_t addr)
{
    if (!is_calling_convention(word_at(scan, addr + METHOD_FLAGS)))
        return;
    struct method method = {
        .record_addr = addr,
        .function_addr = word_at(scan, addr + METHOD_FUNCTION),
        .name = static_data_name(scan->data, word_at(scan, addr)),
    };
    if (method.name && method.function_addr)
        vec_push(&scan->methods, method);
}

static struct method *method_at(const struct scan *scan, uint64_t addr)
{
    struct method *methods = scan->methods.items;
    size_t row = COUNT_LEADING(method, methods, scan->methods.count, method->record_addr < addr);
    return row < scan->methods.count && methods[row].record_addr == addr ? &methods[row] : NULL;
}

static void claim_table(struct scan *scan, uint64_t table, const char *owner)
{
    if (!owner)
        return;
    for (struct method *method; (method = method_at(scan, table)); table += METHOD_SIZE) {
        method->has_many_owners |= method->owner && strcmp(method->owner, owner);
        method->owner = owner;
    }
}

static bool are_empty(const struct scan *scan, uint64_t end, size_t count)
{
    for (size_t i = 1; i <= count; i++)
        if (word_at(scan, end - i * WORD))
            return false;
    return true;
}

/** A static object has references, which precede its type. */
static bool has_references(const struct scan *scan, uint64_t type_addr)
{
    return !are_empty(scan, type_addr, scan->release->layout.object_type / WORD);
}

// Each of these takes the address of a name, and gives the methods of the structure around it.

static uint64_t methods_of_module(const struct scan *scan, uint64_t addr)
{
    size_t empty_count = MODULE_EMPTY_WORDS + 1; // with the type
    bool is_module =
        are_empty(scan, addr, empty_count) && has_references(scan, addr - empty_count * WORD);
    return is_module ? word_at(scan, addr + MODULE_METHODS) : 0;
}

static uint64_t methods_of_type(const struct scan *scan, uint64_t addr)
{
    const struct python_release *release = scan->release;
    uint64_t type = addr - release->type_name;
    bool is_type = are_empty(scan, addr, 1) &&
                   has_references(scan, type + release->layout.object_type) &&
                   word_at(scan, type + release->type_size) < MAX_OBJECT_SIZE &&
                   word_at(scan, type + release->type_size + WORD) < MAX_ITEM_SIZE;
    return is_type ? word_at(scan, type + release->type_methods) : 0;
}

static uint64_t methods_of_spec(const struct scan *scan, uint64_t addr)
{
    if (llabs((int32_t)word_at(scan, addr + SPEC_SIZES)) >= MAX_OBJECT_SIZE)
        return 0;
    uint64_t slot = word_at(scan, addr + SPEC_SLOTS);
    for (uint64_t id; (id = word_at(scan, slot)) && id <= MAX_SLOT; slot += SLOT_SIZE)
        if (id == SLOT_METHODS)
            return word_at(scan, slot + SLOT_VALUE);
    return 0;
}

static void find_owner(struct scan *scan, uint64_t addr)
{
    // By chance, what lies around one of these structures can give it the shape of another.
    const uint64_t tables[] = { methods_of_module(scan, addr), methods_of_type(scan, addr),
                                methods_of_spec(scan, addr) };
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (!tables[i] || !method_at(scan, tables[i]))
            continue;
        claim_table(scan, tables[i], static_data_name(scan->data, word_at(scan, addr)));
        return;
    }
}

static void for_each_word(struct scan *scan, void (*visit)(struct scan *, uint64_t addr))
{
    for (size_t i = 0; i < ARRAY_SIZE(scan->data->sections); i++) {
        const struct static_section *section = &scan->data->sections[i];
        for (size_t index = 0; index < section->count; index++)
            if (section->words[index])
                visit(scan, section->addr + index * WORD);
    }
}

static int compare_records(const void *a, const void *b)
{
    const struct method *left = a, *right = b;
    return COMPARE(left->record_addr, right->record_addr);
}

static int compare_functions(const void *a, const void *b)
{
    const struct method *left = a, *right = b;
    return COMPARE(left->function_addr, right->function_addr);
}

/** As `acquire_lock` and `__enter__` are of `acquire`, and `__copy__` is of `copy`. */
static bool is_synonym(const char *other, const char *name)
{
    size_t size = strlen(name);
    if (!strncmp(other, name, size))
        return !other[size] || other[size] == '_';
    if (!strncmp(other, "__", 2) && !strncmp(other + 2, name, size))
        return !strcmp(other + 2 + size, "__");
    return (!strcmp(other, "__enter__") && !strcmp(name, "acquire")) ||
           (!strcmp(other, "__exit__") && !strcmp(name, "release"));
}

/** Says only what is true of all the methods that share a function. NULL if that is nothing. */
static char *common_name(const struct method *methods, size_t count)
{
    const char *name = methods->name;
    for (const struct method *method = methods; method < methods + count; method++)
        if (is_synonym(name, method->name))
            name = method->name;

    const char *owner = NULL;
    bool is_owner_sure = true;
    for (const struct method *method = methods; method < methods + count; method++) {
        if (!is_synonym(method->name, name))
            return NULL;
        owner = owner ?: method->owner;
        is_owner_sure &= method->owner && !method->has_many_owners && !strcmp(method->owner, owner);
    }
    if (!owner)
        return NULL;
    if (!is_owner_sure || !strcmp(owner, "builtins"))
        return alloc_string(name);
    return alloc_format("%s.%s", owner, name);
}

bool python_builtins_are_in(const struct runtime_file *file)
{
    static const char prefix[] = "PyInit";
    uint64_t addr;
    struct cursor names = file->section(file->context, ".dynstr", &addr);
    return !names.failed && memmem(names.at, cursor_left(&names), prefix, strlen(prefix));
}

struct python_builtins python_builtins_read(const struct static_data *data,
                                            const struct python_release *release)
{
    struct python_builtins builtins = { 0 };
    struct scan scan = { .data = data, .release = release };
    for_each_word(&scan, find_method);
    vec_sort(&scan.methods, compare_records);
    for_each_word(&scan, find_owner);
    vec_sort(&scan.methods, compare_functions);

    const struct method *methods = scan.methods.items;
    for (size_t first = 0, end = 0; first < scan.methods.count; first = end) {
        uint64_t addr = methods[first].function_addr;
        while (end < scan.methods.count && methods[end].function_addr == addr)
            end++;
        char *name = common_name(methods + first, end - first);
        if (name)
            vec_push(&builtins.by_addr, (struct python_builtin){ addr, name });
    }
    vec_deinit(&scan.methods);
    return builtins;
}

void python_builtins_deinit(struct python_builtins *builtins)
{
    VEC_FOR_EACH (builtin, &builtins->by_addr)
        free(builtin->name);
    vec_deinit(&builtins->by_addr);
}

const char *python_builtins_name(const struct python_builtins *builtins, uint64_t elf_addr)
{
    const struct python_builtin *all = builtins->by_addr.items;
    size_t count = builtins->by_addr.count;
    size_t row = COUNT_LEADING(builtin, all, count, builtin->elf_addr < elf_addr);
    return row < count && all[row].elf_addr == elf_addr ? all[row].name : NULL;
}
