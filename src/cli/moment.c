// Parses times by the clock, and finds the day that a time of day means.
#include "cli/moment.h"

#include <ctype.h>
#include <string.h>

#include "cli/options.h"

enum { FIRST_YEAR = 70, LAST_YEAR = 300 }; // as struct tm counts them

/** Returns what follows the time, or NULL. */
static const char *parse_time_of_day(const char *text, struct moment *moment)
{
    const char *rest =
        isdigit((unsigned char)*text) ? strptime(text, "%H:%M", &moment->parts) : NULL;
    if (!rest || *rest != ':')
        return rest;
    rest = strptime(rest, ":%S", &moment->parts);
    if (!rest || *rest != '.')
        return rest;
    uint64_t unit_ns = NS_PER_S;
    while (isdigit((unsigned char)*++rest))
        moment->ns += (*rest - '0') * (unit_ns /= 10);
    return rest;
}

static bool is_real_date(struct tm parts)
{
    struct tm date = { .tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday };
    timegm(&date);
    return date.tm_mday == parts.tm_mday && date.tm_year >= FIRST_YEAR && date.tm_year <= LAST_YEAR;
}

static bool parse_clock(const char *text, struct moment *moment)
{
    const char *rest = strptime(text, "%Y-%m-%d", &moment->parts);
    moment->kind = rest ? MOMENT_DATE : MOMENT_TIME_OF_DAY;
    if (rest && !is_real_date(moment->parts))
        return false;
    if (!rest || *rest == 'T' || *rest == ' ')
        rest = parse_time_of_day(rest ? rest + 1 : text, moment);
    moment->has_zone = rest && *rest;
    if (moment->has_zone && !strcmp(rest + strspn(rest, " "), "UTC"))
        return true;
    if (moment->has_zone)
        rest = strptime(rest, "%z", &moment->parts);
    return rest && !*rest;
}

struct cairn_error *moment_parse(const char *option, const char *text, struct moment *out)
{
    struct moment moment = { .kind = MOMENT_RELATIVE };
    bool is_by_clock = isdigit((unsigned char)*text) && strpbrk(text, ":-");
    SCOPED(error)
    struct cairn_error *err = is_by_clock ? NULL : cli_parse_duration(option, text, &moment.ns);
    if (err || (is_by_clock && !parse_clock(text, &moment)))
        return error_create(
            "%s takes a time since the start, such as 1.5s or 10m, or by the clock, "
            "such as 03:12, 03:12:30 or 2026-12-25T03:12; not '%s'",
            option, text);
    *out = moment;
    return NULL;
}

/** Of a date. A time of day is taken @p days after the day of @p unix_ns. */
static uint64_t on_day(const struct moment *moment, uint64_t unix_ns, int days)
{
    struct tm parts = moment->parts, day = { 0 };
    long offset = moment->has_zone ? parts.tm_gmtoff : 0;
    if (moment->kind == MOMENT_TIME_OF_DAY) {
        time_t day_s = (time_t)(unix_ns / NS_PER_S) + offset;
        (moment->has_zone ? gmtime_r : localtime_r)(&day_s, &day);
        parts.tm_year = day.tm_year;
        parts.tm_mon = day.tm_mon;
        parts.tm_mday = day.tm_mday + days;
    }
    parts.tm_isdst = -1;
    time_t seconds = moment->has_zone ? timegm(&parts) - offset : mktime(&parts);
    return (uint64_t)MAX(seconds, 0) * NS_PER_S + moment->ns;
}

static uint64_t last_before(const struct moment *moment, uint64_t unix_ns)
{
    uint64_t same_day_ns = on_day(moment, unix_ns, 0);
    return same_day_ns < unix_ns ? same_day_ns : on_day(moment, unix_ns, -1);
}

static uint64_t first_after(const struct moment *moment, uint64_t unix_ns)
{
    uint64_t same_day_ns = on_day(moment, unix_ns, 0);
    return same_day_ns > unix_ns ? same_day_ns : on_day(moment, unix_ns, 1);
}

static uint64_t time_of(const struct moment *moment, struct time_range recorded)
{
    if (moment->kind == MOMENT_RELATIVE)
        return recorded.from_ns + moment->ns;
    uint64_t last_ns = last_before(moment, recorded.to_ns), next_ns = first_after(moment, last_ns);
    bool is_next_nearer =
        last_ns < recorded.from_ns && next_ns - recorded.to_ns < recorded.from_ns - last_ns;
    return is_next_nearer ? next_ns : last_ns;
}

struct time_range moments_range(const struct moment *from, const struct moment *to,
                                struct time_range recorded)
{
    struct time_range range = { from->kind ? time_of(from, recorded) : 0,
                                to->kind ? time_of(to, recorded) : UINT64_MAX };
    if (from->kind && to->kind == MOMENT_TIME_OF_DAY)
        range.to_ns = first_after(to, range.from_ns - 1);
    else if (to->kind && from->kind == MOMENT_TIME_OF_DAY)
        range.from_ns = last_before(from, range.to_ns);
    return range;
}

const char *moment_format_exactly(uint64_t unix_ns, char out[MOMENT_TEXT_SIZE])
{
    char format[sizeof("%Y-%m-%dT%H:%M:%S.123456789%z")] = "%Y-%m-%dT%H:%M:%S";
    char *end = format + strlen(format);
    if (unix_ns % NS_PER_S)
        for (end += sprintf(end, ".%09u", (unsigned)(unix_ns % NS_PER_S)); end[-1] == '0';)
            end--;
    memcpy(end, "%z", sizeof("%z"));
    struct tm parts = { 0 };
    localtime_r(&(time_t){ (time_t)(unix_ns / NS_PER_S) }, &parts);
    strftime(out, MOMENT_TEXT_SIZE, format, &parts);
    return out;
}

const char *moment_format(uint64_t unix_ns, char out[MOMENT_TEXT_SIZE])
{
    return moment_format_exactly(unix_ns - unix_ns % NS_PER_S, out);
}
