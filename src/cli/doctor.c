// cairn doctor: says which engines work for this user on this machine, and why the others do not.
#include "base/json.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/doctor/trial.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "engine/engine.h"
#include "runtime/code.h"

static const char help[] =
    "usage: cairn doctor [--json]\n"
    "\n"
    "Tries each engine on a process of its own, launched and attached. For one that does not\n"
    "work, it gives the cause and the least change that would allow it. Changes nothing. Exits\n"
    "with 1 if no engine works.\n"
    "\n"
    "Options:\n"
    "      --json              Write JSON\n"
    "  -h, --help              Show this help\n"
    "\n"
    "Examples:\n"
    "  cairn doctor\n"
    "  sudo cairn doctor --json | jq .engines\n";

static const char *const kind_names[] = { [TRIAL_LAUNCH] = "launch", [TRIAL_ATTACH] = "attach" };

struct finding {
    const char *engine;
    struct trial trials[TRIAL_KIND_COUNT];
};

struct findings {
    VEC(struct finding) engines;
    const char *chosen[TRIAL_KIND_COUNT]; // the first that works, or NULL
};

static void findings_deinit(struct findings *findings)
{
    VEC_FOR_EACH (finding, &findings->engines)
        for (size_t kind = 0; kind < TRIAL_KIND_COUNT; kind++)
            trial_deinit(&finding->trials[kind]);
    vec_deinit(&findings->engines);
}

static struct findings examine(void)
{
    struct findings findings = { 0 };
    for (size_t i = 0; engine_name_at(i); i++) {
        struct finding finding = { .engine = engine_name_at(i) };
        for (size_t kind = 0; kind < TRIAL_KIND_COUNT; kind++) {
            finding.trials[kind] = trial_run(finding.engine, kind);
            if (!finding.trials[kind].problem && !findings.chosen[kind])
                findings.chosen[kind] = finding.engine;
        }
        vec_push(&findings.engines, finding);
    }
    return findings;
}

static void write_trial(struct json *json, const char *key, const struct trial *trial)
{
    json_begin_object(json, key);
    json_bool(json, "works", !trial->problem);
    json_string(json, "problem", trial->problem);
    json_begin_array(json, "limits");
    VEC_FOR_EACH (limit, &trial->limits)
        json_string(json, NULL, *limit);
    json_end_array(json);
    json_end_object(json);
}

static void write_json(const struct findings *findings)
{
    struct json json = { .out = stdout, .line_depth = 3 };
    json_begin_object(&json, NULL);
    json_begin_object(&json, "engines");
    VEC_FOR_EACH (finding, &findings->engines) {
        json_begin_object(&json, finding->engine);
        for (size_t kind = 0; kind < TRIAL_KIND_COUNT; kind++)
            write_trial(&json, kind_names[kind], &finding->trials[kind]);
        json_end_object(&json);
    }
    json_end_object(&json);
    json_begin_object(&json, "auto");
    for (size_t kind = 0; kind < TRIAL_KIND_COUNT; kind++)
        json_string(&json, kind_names[kind], findings->chosen[kind]);
    json_end_object(&json);
    json_string(&json, "runtimes_problem", code_decoder_problem());
    json_end_object(&json);
}

static void print_detail(struct terminal *terminal, const char *text)
{
    terminal_print(terminal, STYLE_PLAIN, "        ");
    terminal_print_wrapped(terminal, STYLE_PLAIN, text);
    terminal_end_line(terminal);
}

static const char *verdict_on(bool launches, bool attaches)
{
    if (launches)
        return attaches ? "launches and attaches" : "launches, but cannot attach";
    return attaches ? "attaches, but cannot launch" : "does not work";
}

static void print_finding(struct terminal *terminal, const struct finding *finding)
{
    const struct trial *launch = &finding->trials[TRIAL_LAUNCH];
    const struct trial *attach = &finding->trials[TRIAL_ATTACH];
    terminal_print(terminal, STYLE_BOLD, "%-8s", finding->engine);
    terminal_print(terminal, launch->problem ? STYLE_ALERT : STYLE_PLAIN, "%s",
                   verdict_on(!launch->problem, !attach->problem));
    terminal_end_line(terminal);
    if (launch->problem)
        print_detail(terminal, launch->problem);
    if (attach->problem && (!launch->problem || strcmp(launch->problem, attach->problem)))
        print_detail(terminal, attach->problem);
    VEC_FOR_EACH (limit, &(launch->problem ? attach : launch)->limits)
        print_detail(terminal, *limit);
}

static void print_text(const struct findings *findings)
{
    static const char *const uses[] = { [TRIAL_LAUNCH] = "-- COMMAND", [TRIAL_ATTACH] = "-p PID" };
    struct terminal terminal = terminal_for(stdout);
    VEC_FOR_EACH (finding, &findings->engines)
        print_finding(&terminal, finding);
    terminal_end_line(&terminal);
    for (size_t kind = 0; kind < TRIAL_KIND_COUNT; kind++) {
        const char *engine = findings->chosen[kind];
        terminal_print(&terminal, engine ? STYLE_PLAIN : STYLE_ALERT, "`cairn record %s` %s%s.",
                       uses[kind], engine ? "will use " : "will not work", engine ?: "");
        terminal_end_line(&terminal);
    }
    if (code_decoder_problem())
        terminal_print_hint(&terminal, "Scripts will have native frames only: %s.",
                            code_decoder_problem());
}

int doctor_main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], TRIAL_TARGET_OPTION)) {
        trial_be_sampled();
        return EXIT_SUCCESS;
    }
    bool wants_json = false;
    const struct cli_option options[] = { { "--json", .flag = &wants_json }, { 0 } };
    struct cli_operands operands;
    struct cairn_error *err = cli_parse_options(argc, argv, help, options, &operands);
    if (!err && operands.count)
        err = error_create("'%s' is not an option", operands.words[0]);
    if (err)
        return cli_usage_error(argv[0], err);

    SCOPED_DEINIT(findings) struct findings findings = examine();
    (wants_json ? write_json : print_text)(&findings);
    return cli_finish_output() ||
           (!findings.chosen[TRIAL_LAUNCH] && !findings.chosen[TRIAL_ATTACH]);
}
