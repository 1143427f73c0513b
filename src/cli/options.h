// A subcommand's options as a table, and the parsers of their values.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct patterns;

/** A table of these ends in one that is all zeros. */
struct cli_option {
    const char *name; // with its dashes, or NULL if it has only a letter
    char letter;      // or 0

    // One of these says what the option does. With the first two it has no value.
    bool *flag;          // becomes true
    const char *refusal; // for an option that another tool has: the error, with what to use instead
    const char **text;
    struct patterns *patterns; // gets one more
    size_t *limit;             // a count, where 0 stands for SIZE_MAX
    double *percent;           // from 0 to 100, with or without "%"
    double *growth;            // a percentage with no upper limit
    uint64_t *size;            // as for cli_parse_size()
    struct cairn_error *(*take)(void *context, const char *value);

    void *context;  // for take()
    bool *opposite; // of the flag, which becomes false. May be NULL.
};

/** The words that are not options. They end in NULL. */
struct cli_operands {
    char **words;
    int count;
};

/** Takes the options among a subcommand's words. For -h or --help, prints @p help and exits. */
MUST_USE struct cairn_error *cli_parse_options(int argc, char **argv, const char *help,
                                               const struct cli_option *options,
                                               struct cli_operands *out);

/** The same for a subcommand that runs a command: the first operand ends the options. */
MUST_USE struct cairn_error *cli_parse_leading_options(int argc, char **argv, const char *help,
                                                       const struct cli_option *options,
                                                       struct cli_operands *out);

// These parse all of @p text, the value of @p option, whose name is for the message.

/** A whole number from @p least to @p most, in decimal digits. */
MUST_USE struct cairn_error *cli_parse_number(const char *option, const char *text, uint64_t least,
                                              uint64_t most, uint64_t *out);

/** Seconds, such as "1.5", or a number with a unit: us, ms, s, m or h. Zero is accepted. */
MUST_USE struct cairn_error *cli_parse_duration(const char *option, const char *text,
                                                uint64_t *out_ns);

/** A number of bytes above 0, or of K, M, G or T, each 1,024 times the last: "64M", "1.5GiB". */
MUST_USE struct cairn_error *cli_parse_size(const char *option, const char *text, uint64_t *out);
