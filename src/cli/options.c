// Runs getopt_long() over a table of options, and parses their values.
#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/help.h"
#include "profile/filter.h"

#define DIGITS "0123456789"

enum { FIRST_ROW_CODE = 256 }; // getopt_long() gives a letter, or this plus a row of the table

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

static struct cairn_error *parse_percent(const char *option, const char *text, bool is_share,
                                         double *out)
{
    double value;
    const char *unit = parse_decimal(text, &value);
    if (!unit || (*unit && strcmp(unit, "%")) || (is_share && value > 100))
        return error_create("%s takes a percentage %s, not '%s'", option,
                            is_share ? "from 0 to 100" : "of 0 or more", text);
    *out = value;
    return NULL;
}

static struct cairn_error *parse_limit(const char *option, const char *text, size_t *out)
{
    uint64_t limit = 0;
    struct cairn_error *err = cli_parse_number(option, text, 0, UINT32_MAX, &limit);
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

static struct cairn_error *apply(const struct cli_option *option, const char *value)
{
    if (option->refusal)
        return error_create("%s", option->refusal);
    if (option->take)
        return option->take(option->context, value);
    if (option->limit)
        return parse_limit(option->name, value, option->limit);
    if (option->percent)
        return parse_percent(option->name, value, true, option->percent);
    if (option->growth)
        return parse_percent(option->name, value, false, option->growth);
    if (option->size)
        return cli_parse_size(option->name, value, option->size);
    if (option->patterns)
        vec_push(option->patterns, value);
    if (option->text)
        *option->text = value;
    if (option->flag)
        *option->flag = true;
    if (option->opposite)
        *option->opposite = false;
    return NULL;
}

/** A table of options as getopt_long() takes it. */
struct getopt_tables {
    VEC(char) letters;
    VEC(struct option) names;
};

static void getopt_tables_deinit(struct getopt_tables *tables)
{
    vec_deinit(&tables->letters);
    vec_deinit(&tables->names);
}

static struct getopt_tables getopt_tables_of(const struct cli_option *options,
                                             bool stops_at_operand)
{
    struct getopt_tables tables = { 0 };
    for (const char *start = stops_at_operand ? "+:h" : ":h"; *start; start++)
        vec_push(&tables.letters, *start);
    vec_push(&tables.names, (struct option){ "help", no_argument, NULL, 'h' });

    for (const struct cli_option *row = options; row->name || row->letter; row++) {
        int value = row->flag ? no_argument : row->refusal ? optional_argument : required_argument;
        int code = FIRST_ROW_CODE + (int)(row - options);
        if (row->name)
            vec_push(&tables.names, (struct option){ row->name + strlen("--"), value, NULL, code });
        if (row->letter)
            vec_push(&tables.letters, row->letter);
        if (row->letter && value == required_argument)
            vec_push(&tables.letters, ':');
    }
    vec_push(&tables.letters, '\0');
    vec_push(&tables.names, (struct option){ 0 });
    return tables;
}

static const struct cli_option *find_row(const struct cli_option *rows, int code)
{
    if (code >= FIRST_ROW_CODE)
        return &rows[code - FIRST_ROW_CODE];
    while (rows->letter != code)
        rows++;
    return rows;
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

static struct cairn_error *parse(int argc, char **argv, const char *help,
                                 const struct cli_option *options, bool stops_at_operand,
                                 struct cli_operands *out)
{
    SCOPED_DEINIT(getopt_tables)
    struct getopt_tables tables = getopt_tables_of(options, stops_at_operand);
    for (;;) {
        int before = optind;
        int code = getopt_long(argc, argv, tables.letters.items, tables.names.items, NULL);
        if (code == -1)
            break;
        if (code == 'h')
            exit(help_print(help));

        // Inside a group of letters, such as -xy, optind does not move.
        const char *word = argv[optind - 1];
        bool is_long = optind > before && text_starts_with(word, "--");
        if (code == ':')
            return is_long ? error_create("%s needs a value", word)
                           : error_create("-%c needs a value", optopt);
        if (code == '?')
            return is_long ? explain_long_option(word, tables.names.items)
                           : error_create("there is no option -%c", optopt);
        struct cairn_error *err = apply(find_row(options, code), optarg);
        if (err)
            return err;
    }
    *out = (struct cli_operands){ argv + optind, argc - optind };
    return NULL;
}

struct cairn_error *cli_parse_options(int argc, char **argv, const char *help,
                                      const struct cli_option *options, struct cli_operands *out)
{
    return parse(argc, argv, help, options, false, out);
}

struct cairn_error *cli_parse_leading_options(int argc, char **argv, const char *help,
                                              const struct cli_option *options,
                                              struct cli_operands *out)
{
    return parse(argc, argv, help, options, true, out);
}
