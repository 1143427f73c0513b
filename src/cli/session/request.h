// What to profile, and how: the options that `record` shares with other subcommands.
#pragma once

#include "base/vec.h"
#include "cli/options.h"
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

// Rows for a table of options.
// clang-format off
#define SESSION_OPTIONS(request)                                                                   \
    { "--pid", 'p', .take = session_take_pids, .context = (request) },                             \
    { "--cgroup", .take = session_take_cgroup, .context = (request) },                             \
    { "--all", .flag = &(request)->is_all },                                                       \
    { "--rate", 'r', .take = session_take_rate, .context = (request) },                            \
    { "--duration", 'd', .take = session_take_duration, .context = (request) },                    \
    { "--engine", .take = session_take_engine, .context = (request) },                             \
    { "--mode", .take = session_take_mode, .context = (request) },                                 \
    { "--max-depth", .take = session_take_depth, .context = (request) }
// clang-format on

struct cairn_error *session_take_pids(void *context, const char *value);
struct cairn_error *session_take_cgroup(void *context, const char *value);
struct cairn_error *session_take_rate(void *context, const char *value);
struct cairn_error *session_take_duration(void *context, const char *value);
struct cairn_error *session_take_engine(void *context, const char *value);
struct cairn_error *session_take_mode(void *context, const char *value);
struct cairn_error *session_take_depth(void *context, const char *value);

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

/** Takes the words after the options, which end in NULL, and checks that there is one target. */
MUST_USE struct cairn_error *session_request_finish(struct session_request *request, char **words);
