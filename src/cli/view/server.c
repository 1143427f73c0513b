// Routes the viewer's requests.
#include "cli/view/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "base/library.h"
#include "cli/view/peer.h"
#include "export/export.h"

#define SERVER_LIBRARY "libmicrohttpd.so.12"
#define VIEWER_URL "https://profiler.firefox.com"
#define PROFILE_PATH "/profile.json"

enum {
    USUAL_PORT = 7247, // A fixed one lets an SSH tunnel outlive a run.
    TOKEN_BYTES = 24,
    TOKEN_LENGTH = 2 * TOKEN_BYTES,
    MAX_BODY_SIZE = 64 * KIB,
    IDLE_LIMIT_S = 60,
};

// With its TLS libraries, linking it would cost every command three milliseconds.
static struct {
    LIBRARY_POINTER(MHD_, add_response_header);
    LIBRARY_POINTER(MHD_, create_response_from_buffer);
    LIBRARY_POINTER(MHD_, create_response_from_fd64);
    LIBRARY_POINTER(MHD_, destroy_response);
    LIBRARY_POINTER(MHD_, get_connection_info);
    LIBRARY_POINTER(MHD_, queue_response);
    LIBRARY_POINTER(MHD_, start_daemon);
    LIBRARY_POINTER(MHD_, stop_daemon);
} mhd;

/** The profile in one format. */
static const struct document {
    const char *path, *format, *content_type;
    bool is_compressed; // The viewer detects gzip by itself.
} documents[] = {
    { PROFILE_PATH, "firefox", "application/octet-stream", true },
    { "/", "html", "text/html; charset=utf-8", false },
};

static const struct query {
    const char *path;
    struct cairn_error *(*answer)(struct lookup *lookup, const cJSON *request, struct json *out);
} queries[] = {
    { "/source/v1", lookup_source },
    { "/asm/v1", lookup_assembly },
};

struct server {
    struct lookup *lookup;
    struct MHD_Daemon *daemon;
    uint16_t port;
    char token[TOKEN_LENGTH + 1];
    char *base_url;
    _Atomic bool is_private;                               // read by the daemon's thread
    struct MHD_Response *responses[ARRAY_SIZE(documents)]; // made when first asked for
};

struct body {
    VEC(char) bytes;
    bool is_too_large;
};

static struct sockaddr_in loopback_at(uint16_t port)
{
    return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
}

static void add_headers(struct MHD_Response *response, const char *content_type)
{
    const char *const headers[][2] = {
        { "Content-Type", content_type },
        { "X-Content-Type-Options", "nosniff" },
        { "Referrer-Policy", "no-referrer" },
        { "Access-Control-Allow-Origin", "*" },
        { "Access-Control-Allow-Methods", "GET, POST, OPTIONS" },
        { "Access-Control-Allow-Headers", "*" },
        { "Access-Control-Allow-Private-Network", "true" },
    };
    for (size_t i = 0; response && i < ARRAY_SIZE(headers); i++)
        mhd.add_response_header(response, headers[i][0], headers[i][1]);
}

/** Without a @p content_type, no other site may read the answer. */
static enum MHD_Result send_text(struct MHD_Connection *connection, unsigned status,
                                 const char *content_type, const char *text)
{
    struct MHD_Response *response =
        mhd.create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    if (content_type)
        add_headers(response, content_type);
    enum MHD_Result result = mhd.queue_response(connection, status, response);
    mhd.destroy_response(response);
    return result;
}

static struct cairn_error *make_document(struct server *server, size_t index)
{
    const struct document *document = &documents[index];
    if (server->responses[index])
        return NULL;
    SCOPED_FD int fd = memfd_create(document->format, MFD_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot make a temporary file");
    struct export_options options = { .is_compressed = document->is_compressed,
                                      .sources = server->lookup->sources };
    struct cairn_error *err = export_profile(server->lookup->profile,
                                             export_format_named(document->format), &options, fd);
    if (err)
        return error_wrap(err, "cannot convert the recording");
    server->responses[index] = mhd.create_response_from_fd64(lseek(fd, 0, SEEK_END), fd);
    if (!server->responses[index])
        return error_create("out of memory");
    fd_take(&fd);
    add_headers(server->responses[index], document->content_type);
    return NULL;
}

static enum MHD_Result send_document(struct server *server, struct MHD_Connection *connection,
                                     size_t index)
{
    SCOPED(error) struct cairn_error *err = make_document(server, index);
    return err ? send_text(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "text/plain",
                           error_message(err))
               : mhd.queue_response(connection, MHD_HTTP_OK, server->responses[index]);
}

/** The viewer shows the text of an error only if the status is 200. */
static enum MHD_Result send_answer(struct server *server, struct MHD_Connection *connection,
                                   const struct query *query, const struct body *body)
{
    if (body->is_too_large)
        return send_text(connection, MHD_HTTP_CONTENT_TOO_LARGE, "text/plain", "Too large\n");
    SCOPED_FREE char *text = NULL;
    size_t size;
    struct json json = { .out = open_memstream(&text, &size) };
    if (!json.out)
        return MHD_NO;

    cJSON *request = cJSON_ParseWithLength(body->bytes.items, body->bytes.count);
    json_begin_object(&json, NULL);
    SCOPED(error)
    struct cairn_error *err = cJSON_IsObject(request)
                                  ? query->answer(server->lookup, request, &json)
                                  : error_create("the request is not a JSON object");
    if (err)
        json_string(&json, "error", error_message(err));
    json_end_object(&json);
    cJSON_Delete(request);
    return fclose(json.out) ? MHD_NO : send_text(connection, MHD_HTTP_OK, "application/json", text);
}

/** What follows the token in @p url, or NULL. Its time does not tell how much of it is right. */
static const char *path_under_token(const struct server *server, const char *url)
{
    if (strlen(url) < 1 + TOKEN_LENGTH)
        return NULL;
    unsigned difference = *url++ != '/';
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        difference |= (uint8_t)(url[i] ^ server->token[i]);
    return difference ? NULL : url + TOKEN_LENGTH;
}

static bool is_admitted(const struct server *server, struct MHD_Connection *connection)
{
    if (!server->is_private)
        return true;
    const union MHD_ConnectionInfo *info =
        mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    struct sockaddr_in own = loopback_at(server->port);
    return info && peer_is_own((const struct sockaddr_in *)info->client_addr, &own);
}

static enum MHD_Result route(struct server *server, struct MHD_Connection *connection,
                             const char *method, const char *path, const struct body *body)
{
    if (!is_admitted(server, connection))
        return send_text(connection, MHD_HTTP_FORBIDDEN, "text/plain",
                         "This is another user's. `cairn view --no-open` serves all users.\n");
    if (!strcmp(method, "OPTIONS"))
        return send_text(connection, MHD_HTTP_NO_CONTENT, "text/plain", "");
    bool is_reading = !strcmp(method, "GET") || !strcmp(method, "HEAD");
    for (size_t i = 0; is_reading && i < ARRAY_SIZE(documents); i++)
        if (!strcmp(path, documents[i].path))
            return send_document(server, connection, i);
    for (size_t i = 0; !strcmp(method, "POST") && i < ARRAY_SIZE(queries); i++)
        if (!strcmp(path, queries[i].path))
            return send_answer(server, connection, &queries[i], body);
    return send_text(connection, MHD_HTTP_NOT_FOUND, "text/plain", "Not found\n");
}

/** Called for a request's headers, then for each piece of its body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **state)
{
    (void)version;
    const char *path = path_under_token(context, url);
    if (!path)
        return send_text(connection, MHD_HTTP_NOT_FOUND, NULL, "Not found\n");
    struct body *body = *state;
    if (!body) {
        *state = alloc_zeroed(1, sizeof(*body));
        return MHD_YES;
    }
    if (!*piece_size)
        return route(context, connection, method, path, body);

    body->is_too_large |= *piece_size > MAX_BODY_SIZE - body->bytes.count;
    for (size_t i = 0; i < *piece_size && !body->is_too_large; i++)
        vec_push(&body->bytes, piece[i]);
    *piece_size = 0;
    return MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    SCOPED_FREE struct body *body = TAKE(*state);
    if (body)
        vec_deinit(&body->bytes);
}

/** Sets @p port to the one that it got. */
static struct cairn_error *listen_at(uint16_t *port, int *out)
{
    struct sockaddr_in address = loopback_at(*port);
    socklen_t size = sizeof(address);
    SCOPED_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
        bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size))
        return errno == EADDRINUSE ? error_create("port %u is in use: choose another with --port, "
                                                  "or leave that out to get a free one",
                                                  *port)
                                   : error_from_errno("cannot listen on 127.0.0.1:%u", *port);
    *port = ntohs(address.sin_port);
    *out = fd_take(&fd);
    return NULL;
}

static struct cairn_error *open_port(struct server *server, uint16_t wanted, int *fd)
{
    server->port = wanted ?: USUAL_PORT;
    SCOPED(error) struct cairn_error *err = listen_at(&server->port, fd);
    if (!err || wanted)
        return TAKE(err);
    server->port = 0;
    return listen_at(&server->port, fd);
}

static struct cairn_error *make_token(char token[TOKEN_LENGTH + 1])
{
    uint8_t bytes[TOKEN_BYTES];
    if (getentropy(bytes, sizeof(bytes)))
        return error_from_errno("cannot make a random token");
    for (size_t i = 0; i < sizeof(bytes); i++)
        sprintf(token + 2 * i, "%02x", bytes[i]);
    return NULL;
}

static struct cairn_error *load_library(void)
{
    const struct library_function functions[] = {
        LIBRARY_FUNCTION(mhd, MHD_, add_response_header),
        LIBRARY_FUNCTION(mhd, MHD_, create_response_from_buffer),
        LIBRARY_FUNCTION(mhd, MHD_, create_response_from_fd64),
        LIBRARY_FUNCTION(mhd, MHD_, destroy_response),
        LIBRARY_FUNCTION(mhd, MHD_, get_connection_info),
        LIBRARY_FUNCTION(mhd, MHD_, queue_response),
        LIBRARY_FUNCTION(mhd, MHD_, start_daemon),
        LIBRARY_FUNCTION(mhd, MHD_, stop_daemon),
    };
    return library_load(SERVER_LIBRARY, functions, ARRAY_SIZE(functions))
               ? NULL
               : error_create(SERVER_LIBRARY
                              " is not installed; `cairn export -o FILE.html` needs no server");
}

struct cairn_error *server_create(struct lookup *lookup, uint16_t port, struct server **out)
{
    SCOPED(server) struct server *server = alloc_zeroed(1, sizeof(*server));
    server->lookup = lookup;
    SCOPED_FD int fd = -1;
    struct cairn_error *err;
    if ((err = load_library()) || (err = make_token(server->token)) ||
        (err = open_port(server, port, &fd)))
        return err;
    server->base_url = alloc_format("http://127.0.0.1:%u/%s", server->port, server->token);
    server->daemon = mhd.start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                      on_request, server, MHD_OPTION_LISTEN_SOCKET, fd,
                                      MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S, MHD_OPTION_END);
    if (!server->daemon)
        return error_from_errno("cannot start the server");
    fd_take(&fd);
    *out = TAKE(server);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (server->daemon)
        mhd.stop_daemon(server->daemon);
    for (size_t i = 0; i < ARRAY_SIZE(documents); i++)
        if (server->responses[i])
            mhd.destroy_response(server->responses[i]);
    free(server->base_url);
    free(server);
}

void server_set_private(struct server *server, bool is_private)
{
    server->is_private = is_private;
}

uint16_t server_port(const struct server *server)
{
    return server->port;
}

const char *server_base_url(const struct server *server)
{
    return server->base_url;
}

static char *percent_encode(const char *url)
{
    char *encoded = alloc_zeroed(strlen(url) + 1, sizeof("%2F")), *at = encoded;
    for (; *url; url++)
        at += sprintf(at, strchr(":/", *url) ? "%%%02X" : "%c", *url);
    return encoded;
}

char *server_viewer_url(const struct server *server)
{
    SCOPED_FREE char *base = percent_encode(server->base_url);
    SCOPED_FREE char *path = percent_encode(PROFILE_PATH);
    return alloc_format(VIEWER_URL "/from-url/%s%s/?symbolServer=%s", base, path, base);
}
