// The entry point: finds the subcommand and runs it.
#include <locale.h>
#include <string.h>

#include "base/path.h"
#include "cli/cli.h"
#include "cli/commands.h"

static int help_main(int argc, char **argv);

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    { "record", record_main, "Profile a command, or running processes" },
    { "report", report_main, "Show the hottest functions, the call tree or the stack quality" },
    { "view", view_main, "Open a recording in the Firefox Profiler" },
    { "export", export_main, "Convert a recording to an HTML page, or for other tools" },
    { "top", top_main, "Show the hottest functions of running processes, live" },
    { "agent", agent_main, "Profile all the time, and send the profiles away or keep the latest" },
    { "dump", dump_main, "Show the stack of every thread of a running process" },
    { "import", import_main, "Make a recording of a perf.data file or of collapsed stacks" },
    { "diff", diff_main, "Show what got slower or faster between two recordings" },
    { "backtrace", backtrace_main, "Show a backtrace that a program saved with libcairn" },
    { "doctor", doctor_main, "Say which engines work here, and why the others do not" },
    { "help", help_main, "Show the options and examples of a command" },
};

static void print_overview(FILE *out)
{
    fputs("Cairn is a sampling profiler for Linux.\n"
          "\n"
          "usage: cairn COMMAND [OPTIONS]\n"
          "       cairn --version\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n"
          "Examples:\n"
          "  cairn record -- ./server --port 8080\n"
          "  cairn report --tree\n"
          "  cairn export -o profile.html\n",
          out);
}

static int run_command(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (!strcmp(argv[0], commands[i].name))
            return commands[i].run(argc, argv);
    char program[PATH_MAX];
    if (path_find_program(argv[0], program))
        return cli_usage_error(NULL,
                               error_create("there is no command '%s'; to profile that program, "
                                            "use `cairn record -- %s`",
                                            argv[0], argv[0]));
    const char *kind = argv[0][0] == '-' ? "option" : "command";
    return cli_usage_error(NULL, error_create("there is no %s '%s'", kind, argv[0]));
}

static int help_main(int argc, char **argv)
{
    if (argc > 1 && argv[1][0] != '-')
        return run_command(2, (char *[]){ argv[1], "--help", NULL });
    print_overview(stdout);
    return cli_finish_output();
}

int main(int argc, char **argv)
{
    // For the widths of characters only: numbers are read and written the same way everywhere.
    setlocale(LC_CTYPE, "");

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
        return help_main(argc - 1, argv + 1);
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
        return cli_print("cairn " CAIRN_VERSION "\n");
    return run_command(argc - 1, argv + 1);
}
