// One pass over the symbol table.
#include "runtime/v8/landmarks.h"

#include <elf.h>

#include "base/search.h"
#include "base/text.h"

static const char builtin_prefix[] = "Builtins_", internal_prefix[] = "_ZN2v88internal";

/** Mangled, after the namespaces. They are where the main thread and its helpers begin the work. */
static const char *const collector_prefixes[] = {
    "4Heap14CollectGarbage",
    "4Heap23StartIncrementalMarkingE",
    "4Heap23EnsureSweepingCompleted",
    "18IncrementalMarking4Step",
    "18IncrementalMarking19AdvanceOnAllocation",
    "21IncrementalMarkingJob4Task",
    "17ConcurrentMarking12JobTask",
    "17ConcurrentMarking8Run",
    "18ScavengerCollector7JobTask",
    "17PageEvacuationJob3Run",
    "19PointersUpdatingJob3Run",
    "19ParallelClearingJob3Run",
    "7Sweeper10SweeperJob",
    "7Sweeper15MajorSweeperJob",
    "7Sweeper15MinorSweeperJob",
    "7Sweeper18ParallelSweepSpace",
    "7Sweeper12LocalSweeper",
};

static void add_symbol(struct v8_landmarks *landmarks, const struct runtime_file *file,
                       struct v8_landmark symbol)
{
    if (symbol.name[0] == builtin_prefix[0] && text_starts_with(symbol.name, builtin_prefix)) {
        symbol.name += strlen(builtin_prefix);
        vec_push(&landmarks->builtins, symbol);
        return;
    }
    if (!text_starts_with(symbol.name, internal_prefix))
        return;
    const char *rest = symbol.name + strlen(internal_prefix);
    if (!strcmp(rest, "11interpreter9Bytecodes14kBytecodeSizesE")) {
        struct cursor bytes = file->bytes_at(file->context, symbol.addr);
        landmarks->bytecode_sizes = cursor_slice(&bytes, symbol.size);
    }
    // A name with a dot is that of a part which the compiler has split off.
    if (text_starts_with(rest, "26NativeRegExpMacroAssembler7ExecuteE") && !strchr(rest, '.'))
        landmarks->regexp_runner = symbol;
    for (size_t i = 0; i < ARRAY_SIZE(collector_prefixes); i++)
        if (rest[0] == collector_prefixes[i][0] && text_starts_with(rest, collector_prefixes[i]))
            vec_push(&landmarks->collector, symbol);
}

static int by_address(const void *a, const void *b)
{
    const struct v8_landmark *left = a, *right = b;
    return COMPARE(left->addr, right->addr);
}

static struct v8_landmarks read_landmarks(const struct runtime_file *file)
{
    struct v8_landmarks landmarks = { 0 };
    struct cursor symbols = file->section(file->context, ".symtab", NULL);
    struct cursor names = file->section(file->context, ".strtab", NULL);
    if (!cursor_left(&symbols)) {
        symbols = file->section(file->context, ".dynsym", NULL);
        names = file->section(file->context, ".dynstr", NULL);
    }
    if (!cursor_left(&names) || names.end[-1])
        return landmarks;

    Elf64_Sym symbol;
    for (const uint8_t *bytes; (bytes = cursor_take(&symbols, sizeof(symbol)));) {
        memcpy(&symbol, bytes, sizeof(symbol));
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < cursor_left(&names))
            add_symbol(&landmarks, file,
                       (struct v8_landmark){ symbol.st_value, symbol.st_size,
                                             (const char *)names.at + symbol.st_name });
    }
    vec_sort(&landmarks.builtins, by_address);
    vec_sort(&landmarks.collector, by_address);
    return landmarks;
}

static void destroy_landmarks(void *data)
{
    struct v8_landmarks *landmarks = data;
    vec_deinit(&landmarks->builtins);
    vec_deinit(&landmarks->collector);
    free(landmarks);
}

const struct v8_landmarks *v8_landmarks_of(const struct runtime_file *file)
{
    struct runtime_memo *memo = &file->memos[RUNTIME_V8];
    if (!memo->data) {
        struct v8_landmarks *landmarks = alloc_zeroed(1, sizeof(*landmarks));
        *landmarks = read_landmarks(file);
        *memo = (struct runtime_memo){ landmarks, destroy_landmarks };
    }
    return memo->data;
}

const char *v8_builtin_with_id(const struct v8_landmarks *landmarks, int32_t id)
{
    return (size_t)id < landmarks->builtins.count ? landmarks->builtins.items[id].name : "";
}

const char *v8_builtin_at(const struct v8_landmarks *landmarks, uint64_t addr)
{
    size_t count = COUNT_LEADING(builtin, landmarks->builtins.items, landmarks->builtins.count,
                                 builtin->addr <= addr);
    return count && count < landmarks->builtins.count ? landmarks->builtins.items[count - 1].name
                                                      : "";
}

bool v8_is_collector(const struct v8_landmarks *landmarks, uint64_t addr)
{
    const struct v8_landmark *functions = landmarks->collector.items;
    size_t count =
        COUNT_LEADING(function, functions, landmarks->collector.count, function->addr <= addr);
    return count && addr - functions[count - 1].addr < functions[count - 1].size;
}
