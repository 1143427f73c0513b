// What to profile, and how: the options that `record` shares with other subcommands.
#pragma once

#include <getopt.h>

#include "base/vec.h"
#include "engine/engine.h"

struct session_request {
    const char *engine;
    struct engine_options options;
    uint64_t duration_ns; // 0: no limit

    // After session_request_finish(), exactly one of these four is set.
    char **command;
    VEC(pid_t) pids;
    const char *cgroup;
    bool is_all;
};

enum {
    SESSION_OPTION_ENGINE = 256,
    SESSION_OPTION_MODE,
    SESSION_OPTION_MAX_DEPTH,
    SESSION_OPTION_CGROUP,
    SESSION_OPTION_ALL,
    SESSION_OPTION_END, // A subcommand numbers its own options from here.
};

// For the arguments of cli_next_option(). The letters go after "+:".
#define SESSION_LETTERS "p:r:d:"
// clang-format off
#define SESSION_OPTIONS                                                                            \
    { "pid", required_argument, NULL, 'p' },                                                       \
    { "cgroup", required_argument, NULL, SESSION_OPTION_CGROUP },                                  \
    { "all", no_argument, NULL, SESSION_OPTION_ALL },                                              \
    { "rate", required_argument, NULL, 'r' },                                                      \
    { "duration", required_argument, NULL, 'd' },                                                  \
    { "engine", required_argument, NULL, SESSION_OPTION_ENGINE },                                  \
    { "mode", required_argument, NULL, SESSION_OPTION_MODE },                                      \
    { "max-depth", required_argument, NULL, SESSION_OPTION_MAX_DEPTH }
// clang-format on

/** For a subcommand's help. */
#define SESSION_TARGET_HELP                                                                        \
    "  -p, --pid PID[,PID...]  Attach to running processes, with their threads and children\n"     \
    "      --cgroup PATH       Attach to whatever runs in this cgroup or below it\n"               \
    "      --all               Attach to every process in this PID namespace\n"

#define SESSION_SAMPLING_HELP SESSION_SAMPLING_HELP_AT("1000")
#define SESSION_SAMPLING_HELP_AT(rate)                                                             \
    "  -r, --rate HZ           Samples per second and thread (default " rate ", at most 20000)\n"  \
    "  -d, --duration SECONDS  Stop after this long; the target runs on\n"                         \
    "      --engine ENGINE     How to take the samples\n"                                          \
    "      --mode cpu|wall     What to sample: time on a processor (default), or all the time "    \
    "of\n"                                                                                         \
    "                          each thread, whether it runs or waits\n"                            \
    "      --max-depth N       Frames to keep of each stack (default 4096, at most 65536)\n"
#define SESSION_ENGINES_HELP                                                                       \
    "Engines:\n"                                                                                   \
    "  auto                    The first of these that works (default); see `cairn doctor`\n"      \
    "  bpf                     Needs root; has kernel frames, and costs least\n"                   \
    "  signal                  Needs nothing; only launches, and only dynamic programs\n"          \
    "  ptrace                  Needs leave to trace; attaches, and runs static programs\n"

struct session_request session_request_default(unsigned rate_hz);
void session_request_deinit(struct session_request *request);

/** Takes one of SESSION_OPTIONS, with its value in `optarg`. */
MUST_USE struct cairn_error *session_request_take(struct session_request *request, int option);

/** Takes the words after the options, which end in NULL, and checks that there is one target. */
MUST_USE struct cairn_error *session_request_finish(struct session_request *request, char **words);
