// With TLS and all else behind it, linking libcurl would cost every start of cairn several
// milliseconds, so it is loaded on first use.
#include "push/http.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"

#define CURL_LIBRARY "libcurl.so.4"
#define FUNCTION(name) LIBRARY_FUNCTION(curl, curl_, name)

static struct {
    bool is_loaded;
    LIBRARY_POINTER(curl_, global_init);
    LIBRARY_POINTER(curl_, free);
    LIBRARY_POINTER(curl_, easy_init);
    LIBRARY_POINTER(curl_, easy_setopt);
    LIBRARY_POINTER(curl_, easy_perform);
    LIBRARY_POINTER(curl_, easy_getinfo);
    LIBRARY_POINTER(curl_, easy_strerror);
    LIBRARY_POINTER(curl_, easy_cleanup);
    LIBRARY_POINTER(curl_, slist_append);
    LIBRARY_POINTER(curl_, slist_free_all);
    LIBRARY_POINTER(curl_, url);
    LIBRARY_POINTER(curl_, url_set);
    LIBRARY_POINTER(curl_, url_get);
    LIBRARY_POINTER(curl_, url_cleanup);
} curl;

static struct cairn_error *load_curl(void)
{
    const struct library_function functions[] = {
        FUNCTION(global_init),    FUNCTION(free),         FUNCTION(easy_init),
        FUNCTION(easy_setopt),    FUNCTION(easy_perform), FUNCTION(easy_getinfo),
        FUNCTION(easy_strerror),  FUNCTION(easy_cleanup), FUNCTION(slist_append),
        FUNCTION(slist_free_all), FUNCTION(url),          FUNCTION(url_set),
        FUNCTION(url_get),        FUNCTION(url_cleanup),
    };
    curl.is_loaded =
        curl.is_loaded || (library_load(CURL_LIBRARY, functions, ARRAY_SIZE(functions)) &&
                           !curl.global_init(CURL_GLOBAL_DEFAULT));
    return curl.is_loaded ? NULL : error_create(CURL_LIBRARY " is not installed");
}

/** "" if there is no such part. The caller frees it. */
static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl.url_get(url, part, &text, 0);
    char *copy = alloc_string(text ?: "");
    curl.free(text);
    return copy;
}

static void end_path_in(CURLU *url, const char *ending)
{
    SCOPED_FREE char *base = url_part(url, CURLUPART_PATH);
    for (size_t size = strlen(base); size && base[size - 1] == '/';)
        base[--size] = '\0';
    SCOPED_FREE char *path = alloc_format("%s%s", base, text_ends_with(base, ending) ? "" : ending);
    curl.url_set(url, CURLUPART_PATH, path, 0);
}

static struct cairn_error *parse_url(CURLU *url, const char *text, const char *path,
                                     struct http_url *out)
{
    if (strncasecmp(text, "http://", strlen("http://")) &&
        strncasecmp(text, "https://", strlen("https://")))
        return error_create("it must begin with http:// or https://");
    if (strstr(text, "://")[strlen("://")] == '/' || curl.url_set(url, CURLUPART_URL, text, 0))
        return error_create("its host, port or path is malformed");
    // The first half of such a password would be taken for the host, and all of it be logged.
    SCOPED_FREE char *given_path = url_part(url, CURLUPART_PATH);
    if (strchr(given_path, '@'))
        return error_create("write a / in a password as %%2F, and an @ in the path as %%40");
    const char *authority = strstr(text, "://") + strlen("://");
    const char *rest = authority + strcspn(authority, "/?#");
    if (*rest != '/' && strchr(rest, '@'))
        return error_create(
            "write a ? in a password as %%3F, a # as %%23, and an @ in the query as %%40");
    if (path)
        end_path_in(url, path);
    curl.url_set(url, CURLUPART_FRAGMENT, NULL, 0);

    SCOPED_FREE char *user = url_part(url, CURLUPART_USER);
    SCOPED_FREE char *password = url_part(url, CURLUPART_PASSWORD);
    *out = (struct http_url){ url_part(url, CURLUPART_URL), NULL, *user || *password };
    const CURLUPart secrets[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY };
    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
        curl.url_set(url, secrets[i], NULL, 0);
    out->shown = url_part(url, CURLUPART_URL);
    return NULL;
}

struct cairn_error *http_parse_url(const char *text, const char *path, struct http_url *out)
{
    struct cairn_error *err = load_curl();
    if (err)
        return err;
    CURLU *url = curl.url();
    err = url ? parse_url(url, text, path, out) : error_create("out of memory");
    curl.url_cleanup(url);
    return err;
}

static size_t keep_body(const char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct http_answer *answer = context;
    size_t kept = MIN(size, sizeof(answer->body) - answer->body_size);
    memcpy(answer->body + answer->body_size, bytes, kept);
    answer->body_size += kept;
    return size;
}

/** libcurl calls this at least once a second. */
static int is_overdue(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    uint64_t deadline_ns = ((struct http *)context)->deadline_ns;
    return deadline_ns && clock_now_ns() > deadline_ns;
}

/** Redirections are not followed: they would carry the credentials elsewhere. */
static struct cairn_error *open_handle(struct http *http)
{
    const struct settings *settings = http->settings;
    CURL *handle = http->handle = curl.easy_init();
    if (!handle)
        return error_create("out of memory");
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "cairn/" CAIRN_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)settings->timeout_ms);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_body);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_overdue);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, http);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl.easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); // Do not wait for a name server.
#endif
    if (settings->certificate) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, settings->certificate);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL); // The system's are in a folder too.
    }
    curl.easy_setopt(handle, CURLOPT_SSLCERT, settings->client_certificate);
    curl.easy_setopt(handle, CURLOPT_SSLKEY, settings->client_key);
    curl.easy_setopt(handle, CURLOPT_KEYPASSWD, ""); // Or OpenSSL would ask at the terminal.
    return NULL;
}

static void add_header(struct curl_slist **list, const char *name, const char *value)
{
    SCOPED_FREE char *line = alloc_format("%s: %s", name, value);
    *list = curl.slist_append(*list, line) ?: *list;
}

static bool has_header(const struct labels *headers, const char *name)
{
    VEC_FOR_EACH (pair, &headers->pairs)
        if (!strcasecmp(pair->key, name))
            return true;
    return false;
}

static struct cairn_error *list_headers(const struct settings *settings,
                                        const struct request *request, struct curl_slist **list)
{
    SCOPED_DEINIT(labels) struct labels from_file = { 0 };
    struct cairn_error *err = settings_read_headers(settings, &from_file);
    if (err)
        return err;
    add_header(list, "Content-Type", request->content_type);
    add_header(list, "Expect", ""); // which leaves it out
    if (request->is_gzip_encoded)
        add_header(list, "Content-Encoding", "gzip");
    VEC_FOR_EACH (pair, &from_file.pairs)
        add_header(list, pair->key, pair->value);
    VEC_FOR_EACH (pair, &settings->headers.pairs)
        if (!has_header(&from_file, pair->key))
            add_header(list, pair->key, pair->value);
    return NULL;
}

static struct cairn_error *explain(CURLcode code)
{
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_create("its certificate cannot be verified; name a private authority's in "
                            "OTEL_EXPORTER_OTLP_CERTIFICATE");
    case CURLE_SSL_CACERT_BADFILE:
        return error_create("the authorities' certificates cannot be read; the file in "
                            "OTEL_EXPORTER_OTLP_CERTIFICATE must be PEM");
    case CURLE_SSL_CERTPROBLEM:
        return error_create("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY must be a pair "
                            "in PEM, without a passphrase");
    case CURLE_SSL_CONNECT_ERROR:
        return error_create("TLS fails (check whether the URL should begin with http://)");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return error_create("its answer is not HTTP (check the port: gRPC is not spoken)");
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
        return error_create("it closes the connection early");
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_ABORTED_BY_CALLBACK:
        return error_create("it does not answer in time");
    default:
        return error_create("%s", curl.easy_strerror(code));
    }
}

struct cairn_error *http_post(struct http *http, const struct request *request,
                              struct http_answer *out)
{
    struct curl_slist *headers = NULL;
    struct cairn_error *err;
    if ((!http->handle && (err = open_handle(http))) ||
        (err = list_headers(http->settings, request, &headers)))
        return err;

    const char *base = http->settings->url;
    SCOPED_FREE char *url =
        request->query ? alloc_format("%s%c%s", base, strchr(base, '?') ? '&' : '?', request->query)
                       : alloc_string(base);
    out->body_size = 0;
    curl.easy_setopt(http->handle, CURLOPT_URL, url);
    curl.easy_setopt(http->handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(http->handle, CURLOPT_POSTFIELDS, request->body.bytes.items);
    curl.easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)request->body.bytes.count);
    curl.easy_setopt(http->handle, CURLOPT_WRITEDATA, out);
    CURLcode code = curl.easy_perform(http->handle);
    curl.slist_free_all(headers);

    curl_off_t retry_after_s = 0;
    curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &out->status);
    curl.easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
    out->retry_after_s = MAX(retry_after_s, 0);
    // A server that refuses a request may close without reading the rest of it.
    return !code || out->status >= 400 ? NULL : explain(code);
}

void http_deinit(struct http *http)
{
    if (http->handle)
        curl.easy_cleanup(http->handle);
}
