// The options that say where and how profiles are sent.
#pragma once

#include "cli/cli.h"
#include "push/push.h"

enum {
    PUSH_OPTION_URL = 512,
    PUSH_OPTION_PROTOCOL,
    PUSH_OPTION_HEADERS,
    PUSH_OPTION_SPOOL,
    PUSH_OPTION_SPOOL_SIZE,
    PUSH_OPTION_REQUEST_SIZE,
};

// clang-format off
#define PUSH_OPTIONS                                                                               \
    { "push", required_argument, NULL, PUSH_OPTION_URL },                                          \
    { "protocol", required_argument, NULL, PUSH_OPTION_PROTOCOL },                                 \
    { "headers", required_argument, NULL, PUSH_OPTION_HEADERS },                                   \
    { "spool", required_argument, NULL, PUSH_OPTION_SPOOL },                                       \
    { "spool-size", required_argument, NULL, PUSH_OPTION_SPOOL_SIZE },                             \
    { "request-size", required_argument, NULL, PUSH_OPTION_REQUEST_SIZE }
// clang-format on

#define PUSH_HELP                                                                                  \
    "Sending (the usual OTEL_* variables apply too):\n"                                            \
    "      --push URL          Send to the server with this base URL\n"                            \
    "      --protocol otlp|pyroscope\n"                                                            \
    "                          OTLP over HTTP (default), or Pyroscope's ingestion of pprof\n"      \
    "      --headers FILE      Add the lines 'Name: value' of this file, such as credentials\n"    \
    "      --spool DIR         Keep unsent profiles here (default: in ~/.local/state/cairn)\n"     \
    "      --spool-size SIZE   Drop the oldest of them beyond this size (default 256M)\n"          \
    "      --request-size SIZE\n"                                                                  \
    "                          Split a profile that is larger, unpacked (default 4M)\n"

static inline bool push_options_has(int option)
{
    return option >= PUSH_OPTION_URL && option <= PUSH_OPTION_REQUEST_SIZE;
}

/** Takes one of PUSH_OPTIONS, with its value in `optarg`. */
MUST_USE struct cairn_error *push_options_take(struct push_options *options, int option);
