// Reading OpenTelemetry's variables, and the file of headers.
#include "push/settings.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "push/http.h"

#define EXPORTER "OTEL_EXPORTER_OTLP_"
#define OWN_ENDPOINT EXPORTER "PROFILES_ENDPOINT"
#define TOKEN_SYMBOLS "!#$%&'*+-.^_`|~" // with letters and digits, these make a header's name

enum { DEFAULT_TIMEOUT_MS = 10000, MAX_HEADERS_SIZE = 64 * KIB };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/** The variable for profiles wins over the one for all signals. */
#define EXPORTER_VARIABLE(name) (variable(EXPORTER "PROFILES_" name) ?: variable(EXPORTER name))

bool push_has_endpoint_variable(void)
{
    return EXPORTER_VARIABLE("ENDPOINT");
}

void labels_deinit(struct labels *labels)
{
    VEC_FOR_EACH (pair, &labels->pairs) {
        free(pair->key);
        free(pair->value);
    }
    vec_deinit(&labels->pairs);
}

static bool is_header(const char *key, const char *value)
{
    for (const char *at = key; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr(TOKEN_SYMBOLS, *at))
            return false;
    return *key && !strpbrk(value, "\r\n");
}

/** Of two values for one key, the later holds. */
static void add_pair(struct labels *labels, const char *key, const char *value)
{
    VEC_FOR_EACH (pair, &labels->pairs) {
        if (!strcmp(pair->key, key)) {
            free(pair->value);
            pair->value = alloc_string(value);
            return;
        }
    }
    vec_push(&labels->pairs, (struct export_label){ alloc_string(key), alloc_string(value) });
}

/** Parses "key=value,key=value". Returns the number of the first wrong entry, or 0. */
static size_t parse_list(const char *list, bool are_headers, struct labels *out)
{
    SCOPED_FREE char *copy = alloc_string(list ?: "");
    char *rest = copy;
    for (size_t number = 1; rest; number++) {
        // A secret that has come from a file often ends in a newline.
        char *value = strsep(&rest, ",\n"), *key = text_trim(strsep(&value, "="));
        if (!*key && !value)
            continue;
        if (!*key || !value)
            return number;
        value = text_percent_decode(text_trim(value));
        if (are_headers && !is_header(key, value))
            return number;
        add_pair(out, key, value);
    }
    return 0;
}

/** Returns the number of the first wrong line, or 0. */
static size_t parse_header_lines(char *text, struct labels *out)
{
    for (char *at = text; (at = strchr(at, '\r'));)
        *at = at[1] == '\n' ? ' ' : '\n';
    char *rest = text + text_byte_order_mark(text);
    for (size_t number = 1; rest; number++) {
        char *value = text_trim(strsep(&rest, "\n"));
        if (!*value || *value == '#')
            continue;
        char *key = text_trim(strsep(&value, ":"));
        if (!value || !is_header(key, value = text_trim(value)))
            return number;
        add_pair(out, key, value);
    }
    return 0;
}

struct cairn_error *settings_read_headers(const struct settings *settings, struct labels *out)
{
    const char *path = settings->headers_path;
    if (!path)
        return NULL;
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0 && lseek(fd, 0, SEEK_SET))
        return error_create("%s must be a regular file, since it is read for each request", path);
    SCOPED_FREE char *text = alloc_zeroed(MAX_HEADERS_SIZE + 1, 1);
    ssize_t size = fd < 0 ? -1 : io_read_all(fd, text, MAX_HEADERS_SIZE);
    if (size < 0)
        return error_from_errno("cannot read the headers in %s", path);
    if (size == MAX_HEADERS_SIZE || strlen(text) != (size_t)size)
        return error_create("%s is not a UTF-8 text of under %llu KiB", path,
                            MAX_HEADERS_SIZE / KIB);

    size_t wrong = parse_header_lines(text, out);
    if (wrong)
        return error_create("line %zu of %s is not of the form 'Name: value'", wrong, path);
    // As while `new-token >FILE` runs. The server would refuse the profiles for good.
    return out->pairs.count ? NULL : error_create("%s has no line 'Name: value'", path);
}

static struct cairn_error *choose_url(struct settings *settings, const struct push_options *options)
{
    const char *given = options->url ?: EXPORTER_VARIABLE("ENDPOINT");
    bool is_whole = !options->url && variable(OWN_ENDPOINT);
    const char *origin = options->url ? "--push" : is_whole ? OWN_ENDPOINT : EXPORTER "ENDPOINT";
    struct http_url url;
    struct cairn_error *err =
        http_parse_url(given ?: "", is_whole ? NULL : settings->protocol->path, &url);
    if (err)
        return error_wrap(err, "cannot use the URL of %s", origin);
    settings->url = url.whole;
    settings->shown_url = url.shown;
    if (options->url && url.has_credentials)
        return error_create("every user can see a password in --push: put it in " EXPORTER
                            "HEADERS, or in a file for --headers");
    return NULL;
}

static struct cairn_error *read_transport(struct settings *settings)
{
    const char *wire = EXPORTER_VARIABLE("PROTOCOL");
    if (wire && settings->protocol == &otlp_protocol && strcasecmp(wire, "http/protobuf"))
        return error_create(EXPORTER "PROTOCOL is %s, but Cairn sends only http/protobuf, usually "
                                     "to port 4318",
                            wire);
    const char *compression = EXPORTER_VARIABLE("COMPRESSION") ?: "gzip";
    settings->is_compressed = !strcasecmp(compression, "gzip");
    if (!settings->is_compressed && strcasecmp(compression, "none"))
        return error_create(EXPORTER "COMPRESSION is %s: use gzip or none", compression);

    const char *timeout = EXPORTER_VARIABLE("TIMEOUT");
    if (timeout && (timeout[strspn(timeout, "0123456789")] || strlen(timeout) > 9))
        return error_create(EXPORTER "TIMEOUT is %s: use a number of milliseconds", timeout);
    settings->timeout_ms = timeout ? strtoul(timeout, NULL, 10) : DEFAULT_TIMEOUT_MS;

    const char *files[] = { settings->certificate = EXPORTER_VARIABLE("CERTIFICATE"),
                            settings->client_certificate = EXPORTER_VARIABLE("CLIENT_CERTIFICATE"),
                            settings->client_key = EXPORTER_VARIABLE("CLIENT_KEY") };
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (files[i] && faccessat(AT_FDCWD, files[i], R_OK, AT_EACCESS))
            return error_from_errno("cannot read the certificate or key %s", files[i]);
    if (settings->client_key && !settings->client_certificate)
        return error_create(EXPORTER "CLIENT_KEY needs " EXPORTER "CLIENT_CERTIFICATE");
    return NULL;
}

static struct cairn_error *read_lists(struct settings *settings)
{
    size_t wrong = parse_list(EXPORTER_VARIABLE("HEADERS"), true, &settings->headers);
    if (wrong)
        return error_create("entry %zu of " EXPORTER "HEADERS is not of the form name=value",
                            wrong);
    if ((wrong = parse_list(variable("OTEL_RESOURCE_ATTRIBUTES"), false, &settings->resource)))
        return error_create("entry %zu of OTEL_RESOURCE_ATTRIBUTES is not of the form key=value",
                            wrong);
    SCOPED_DEINIT(labels) struct labels from_file = { 0 };
    return settings_read_headers(settings, &from_file);
}

struct cairn_error *settings_init(struct settings *settings, const struct push_options *options)
{
    *settings = (struct settings){ .protocol = protocol_named(options->protocol ?: "otlp"),
                                   .headers_path = options->headers_path };
    if (!settings->protocol)
        return protocol_check(options->protocol);
    settings->request_bytes = options->request_bytes ?: settings->protocol->max_bytes;
    return choose_url(settings, options) ?: read_transport(settings) ?: read_lists(settings);
}

void settings_deinit(struct settings *settings)
{
    free(settings->url);
    free(settings->shown_url);
    labels_deinit(&settings->headers);
    labels_deinit(&settings->resource);
}
