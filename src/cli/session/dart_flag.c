// `dart` ignores DART_VM_OPTIONS, and takes the flag only before its subcommand.
#include "cli/session/dart_flag.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "record/jit_file.h"
#include "record/lend.h"
#include "symbols/dart_files.h"

/** Dart takes a dash and an underscore for the same. */
static bool is_symbols_flag(const char *word)
{
    SCOPED_FREE char *name = alloc_format("%.*s", (int)strcspn(word, "="), word);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    return !strcmp(name, DART_SYMBOLS_FLAG) || !strcmp(name, "--no-generate-perf-events-symbols") ||
           !strcmp(name, "--generate-perf-jitdump");
}

/** The subcommands that run no program of the user's. */
static bool is_tool(const char *word)
{
    static const char *const tools[] = { "analyze", "compile", "create", "doc", "fix",
                                         "format",  "help",    "info",   "pub" };
    for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
        if (!strcmp(word, tools[i]))
            return true;
    return false;
}

static bool needs_flag(const char *program, char **command)
{
    SCOPED_FREE char *path = realpath(program, NULL);
    if (!path || (strcmp(basename(path), "dart") && strcmp(basename(path), "dartvm")))
        return false;
    char **word = command + 1;
    for (; *word && **word == '-'; word++)
        if (is_symbols_flag(*word))
            return false;

    // A compiled program would take the flag for an argument of its own.
    SCOPED(elf_file) struct elf_file *file = NULL;
    error_destroy(elf_file_open(path, &file));
    if (!*word || !file || dart_embedded_offset(file))
        return false;
    struct module module = { .path = path, .file = file };
    struct runtime_file lent = lend_file(&module);
    struct dart_facts facts;
    if (!dart_examine_vm(&lent, &facts) || !facts.is_supported)
        return false;
    // Such a `dart` has its tools compiled ahead of time, and leaves the rest to `dartvm`.
    return !facts.is_precompiled || !is_tool(*word) ||
           (!strcmp(*word, "pub") && word[1] &&
            (!strcmp(word[1], "run") || !strcmp(word[1], "global")));
}

void dart_flag_init(struct dart_flag *flag, const char *program, char **command)
{
    *flag = (struct dart_flag){ .start_ns = clock_now_ns() };
    if (!needs_flag(program, command))
        return;
    size_t count = 0;
    while (command[count])
        count++;
    flag->command = alloc_zeroed(count + 2, sizeof(*command));
    flag->command[0] = command[0];
    flag->command[1] = DART_ADDED_FLAG;
    memcpy(flag->command + 2, command + 1, count * sizeof(*command));
    cli_say("adding " DART_SYMBOLS_FLAG " to the command, so that Dart names its code");
}

void dart_flag_deinit(struct dart_flag *flag)
{
    if (flag->command && flag->pid) {
        SCOPED_FREE char *path = alloc_format(PERF_MAP_PATH_FORMAT, flag->pid);
        SCOPED_DEINIT(jit_file) struct jit_file map;
        jit_file_init(&map, NULL, path);
        jit_file_look(&map, &(struct jit_author){ { geteuid(), geteuid() }, flag->start_ns });
        jit_file_unlink(&map);
    }
    free(flag->command);
}
