// Parses the options for sending.
#include "cli/push_options.h"

#include "push/protocol.h"

struct cairn_error *push_options_take(struct push_options *options, int option)
{
    switch (option) {
    case PUSH_OPTION_URL:
        options->url = optarg;
        return NULL;
    case PUSH_OPTION_PROTOCOL:
        options->protocol = optarg;
        return protocol_check(optarg);
    case PUSH_OPTION_HEADERS:
        options->headers_path = optarg;
        return NULL;
    case PUSH_OPTION_SPOOL:
        options->spool_path = optarg;
        return NULL;
    case PUSH_OPTION_SPOOL_SIZE:
        return cli_parse_size("--spool-size", optarg, &options->spool_bytes);
    default:
        return cli_parse_size("--request-size", optarg, &options->request_bytes);
    }
}
