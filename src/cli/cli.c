// Messages and the parsing of options.
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>

#include "base/text.h"

#define DIGITS "0123456789"

static void say(const char *prefix, const char *format, va_list args)
{
    SCOPED_FREE char *message = alloc_vformat(format, args);
    SCOPED_FREE char *printable = text_printable(message);
    fprintf(stderr, "cairn: %s%s\n", prefix, printable);
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("", format, args);
    va_end(args);
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("warning: ", format, args);
    va_end(args);
}

int cli_fail(struct cairn_error *err)
{
    cli_say("%s", error_message(err));
    error_destroy(err);
    return EXIT_FAILURE;
}

int cli_usage_error(const char *command, struct cairn_error *err)
{
    cli_say("%s; see `cairn %s%s--help`", error_message(err), command ? command : "",
            command ? " " : "");
    error_destroy(err);
    return EXIT_USAGE;
}

int cli_print(const char *text)
{
    fputs(text, stdout);
    return cli_finish_output();
}

int cli_finish_output(void)
{
    if (fflush(stdout) || ferror(stdout))
        return cli_fail(error_from_errno("cannot write to standard output"));
    return EXIT_SUCCESS;
}

/** Explains why getopt_long() refused @p word, which begins with two dashes. */
static struct cairn_error *explain_long_option(const char *word, const struct option *options)
{
    int size = strcspn(word, "=");
    if (optopt)
        return error_create("%.*s takes no value", size, word);
    for (; options->name; options++)
        if (!strncmp(options->name, word + 2, size - 2))
            return error_create("%.*s could mean several options", size, word);
    return error_create("there is no option %.*s", size, word);
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options,
                    struct cairn_error **err)
{
    int before = optind;
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option != '?' && option != ':')
        return option;

    // Inside a group of letters, such as -xy, optind does not move.
    const char *word = argv[optind - 1];
    bool is_long = optind > before && !strncmp(word, "--", 2);
    if (option == ':')
        *err = is_long ? error_create("%s needs a value", word)
                       : error_create("-%c needs a value", optopt);
    else
        *err = is_long ? explain_long_option(word, options)
                       : error_create("there is no option -%c", optopt);
    return '?';
}

struct cairn_error *cli_parse_number(const char *option, const char *text, uint64_t least,
                                     uint64_t most, uint64_t *out)
{
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, DIGITS)] || errno || value < least || value > most)
        return error_create("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                            option, least, most, text);
    *out = value;
    return NULL;
}

/** Parses digits with an optional point. Gives what follows them, or NULL if there are none. */
static const char *parse_decimal(const char *text, double *out)
{
    // strtod() alone would also take signs, exponents, hexadecimal and "nan".
    char *end;
    *out = strtod(text, &end);
    return end > text && end == text + strspn(text, DIGITS ".") ? end : NULL;
}

struct cairn_error *cli_parse_duration(const char *option, const char *text, uint64_t *out_ns)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        { "", NS_PER_S },  { "us", NS_PER_US },    { "ms", NS_PER_MS },
        { "s", NS_PER_S }, { "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S },
    };
    double value;
    const char *unit = parse_decimal(text, &value);
    for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
        if (strcmp(unit, units[i].name))
            continue;
        double ns = value * units[i].ns + 0.5;
        if (ns >= (double)INT64_MAX)
            return error_create("%s %s is too long a time", option, text);
        *out_ns = ns;
        return NULL;
    }
    return error_create("%s takes a time such as 2, 1.5s, 300ms or 10m, not '%s'", option, text);
}

struct cairn_error *cli_parse_percent(const char *option, const char *text, double *out)
{
    double value;
    const char *unit = parse_decimal(text, &value);
    if (!unit || (*unit && strcmp(unit, "%")) || value > 100)
        return error_create("%s takes a percentage from 0 to 100, not '%s'", option, text);
    *out = value;
    return NULL;
}

const struct passwd *cli_sudo_user(void)
{
    const char *name = getenv("SUDO_USER");
    return name && geteuid() == 0 ? getpwnam(name) : NULL;
}

bool cli_is_own_user(uid_t uid)
{
    const struct passwd *user = uid == geteuid() ? NULL : cli_sudo_user();
    return uid == (user ? user->pw_uid : geteuid());
}

void cli_allow_many_files(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

struct cairn_error *cli_parse_limit(const char *text, size_t *out)
{
    uint64_t limit = 0;
    struct cairn_error *err = cli_parse_number("--limit", text, 0, UINT32_MAX, &limit);
    if (!err)
        *out = limit ? limit : SIZE_MAX;
    return err;
}

struct cairn_error *cli_parse_size(const char *option, const char *text, uint64_t *out)
{
    static const char units[] = "KMGT";
    double size;
    const char *rest = parse_decimal(text, &size) ?: "?";
    const char *unit = *rest ? strchr(units, toupper((uint8_t)*rest)) : NULL;
    if (unit) {
        size *= 1ULL << 10 * (unit - units + 1);
        rest += 1 + !strcasecmp(rest + 1, "iB");
    }
    if ((*rest && strcasecmp(rest, "B")) || size < 1 || size > (double)(1ULL << 60))
        return error_create("%s takes a size such as 500K, 64M or 2G, not '%s'", option, text);
    *out = size;
    return NULL;
}
