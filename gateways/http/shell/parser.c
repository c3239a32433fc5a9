#include "gateways/http/shell/parser.h"

#include "common/base/memory.h"

#include <bsd/sys/queue.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_SPARES = 64,
    /* The library must answer a request before it reads the next. Nobody needs those answers, and
     * the socket pair holds a few hundred. */
    REQUESTS_PER_DRAIN = 32,
    KEPT_BODY_BYTES = 16 * 1024
};

struct parser {
    struct parsers *parsers;
    int descriptor;                    /* Our end of the pair. */
    struct MHD_Connection *connection; /* NULL once the library has closed its end. */
    unsigned requests;
    SLIST_ENTRY(parser) entry;
    struct parsed_request request;
    size_t strings_size;
    char strings[PARSER_MAX_HEAD];
};

struct parsers {
    struct MHD_Daemon *daemon;
    struct MHD_Response *empty;
    /* Every callback concerns this one, since the others have no input. */
    struct parser *running;
    SLIST_HEAD(, parser) spares;
    size_t spare_count;
    size_t taken;
    size_t most;
};

/* ---- What the library finds ---- */

static const char *keep(struct parser *parser, const char *string)
{
    size_t size = string != NULL ? strlen(string) : 0;
    while (size > 0 && (string[size - 1] == ' ' || string[size - 1] == '\t')) size--;
    if (size == 0) return "";
    if (size >= sizeof parser->strings - parser->strings_size) {
        parser->request.failure = MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE;
        return "";
    }
    char *copy = memcpy(parser->strings + parser->strings_size, string, size);
    copy[size] = '\0';
    parser->strings_size += size + 1;
    return copy;
}

/* NULL unless that connection is in the middle of the request that is being fed. */
static struct parser *parser_of(const struct parsers *parsers,
                                const struct MHD_Connection *connection)
{
    struct parser *parser = parsers->running;
    return parser != NULL && parser->connection == connection && !parser->request.is_whole ? parser
                                                                                           : NULL;
}

static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    struct parser *parser = parser_of(context, connection);
    if (parser != NULL) parser->request.target = keep(parser, target);
    return NULL;
}

static enum MHD_Result on_field(void *context, enum MHD_ValueKind kind, const char *name,
                                const char *value)
{
    (void)kind;
    struct parser *parser = context;
    struct parsed_request *request = &parser->request;
    if (request->field_count == PARSER_MAX_FIELDS) {
        request->failure = MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE;
        return MHD_NO;
    }
    request->fields[request->field_count++] =
        (struct parsed_field){keep(parser, name), keep(parser, value)};
    return MHD_YES;
}

/* Called for the head, for each piece of the body, and for the end. */
static enum MHD_Result on_progress(void *context, struct MHD_Connection *connection,
                                   const char *path, const char *method, const char *version,
                                   const char *piece, size_t *piece_size, void **state)
{
    (void)path;
    (void)state;
    const struct parsers *parsers = context;
    struct parser *parser = parser_of(parsers, connection);
    if (parser == NULL || parser->request.target == NULL) return MHD_NO;
    struct parsed_request *request = &parser->request;
    if (!request->has_head) {
        request->has_head = true;
        request->method = keep(parser, method);
        request->is_version_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
        MHD_get_connection_values(connection, MHD_HEADER_KIND, on_field, parser);
        return MHD_YES;
    }
    if (*piece_size > 0) {
        buffer_append(&request->body, piece, *piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    request->is_whole = true;
    return MHD_queue_response(connection, MHD_HTTP_NO_CONTENT, parsers->empty);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    (void)state;
    struct parser *parser = ((struct parsers *)context)->running;
    if (parser == NULL) return;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        parser->connection = connection;
    else if (parser->connection == connection)
        parser->connection = NULL;
}

/* ---- Running it ---- */

static void run(struct parser *parser)
{
    struct parsers *parsers = parser->parsers;
    parsers->running = parser;
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    do MHD_run(parsers->daemon);
    while (MHD_get_timeout(parsers->daemon, &wait_ms) == MHD_YES && wait_ms == 0);
    parsers->running = NULL;
}

/* Empties the pair, and returns the status of the library's last answer, or zero. */
static unsigned drain(const struct parser *parser)
{
    static const char opening[] = "HTTP/1.1 ";
    char answers[8192];
    unsigned status = 0;
    ssize_t size;
    while ((size = read(parser->descriptor, answers, sizeof answers - 1)) > 0) {
        answers[size] = '\0';
        for (const char *at = answers; (at = strstr(at, opening)) != NULL; at++)
            status = (unsigned)strtoul(at + strlen(opening), NULL, 10);
    }
    return status;
}

void parser_feed(struct parser *parser, struct bytes bytes)
{
    struct parsed_request *request = &parser->request;
    while (bytes.size > 0 && !request->is_whole && request->failure == 0) {
        ssize_t sent = send(parser->descriptor, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (sent <= 0) {
            request->failure = MHD_HTTP_SERVICE_UNAVAILABLE;
            return;
        }
        bytes = bytes_after(bytes, (size_t)sent);
        run(parser);
        if (parser->connection == NULL && !request->is_whole && request->failure == 0) {
            unsigned status = drain(parser);
            request->failure = status > MHD_HTTP_BAD_REQUEST ? status : MHD_HTTP_BAD_REQUEST;
        }
    }
}

const struct parsed_request *parser_request(const struct parser *parser)
{
    return &parser->request;
}

/* ---- The pool ---- */

static void close_parser(struct parser *parser)
{
    close(parser->descriptor);
    parser->connection = NULL;
    run(parser);
    buffer_free(&parser->request.body);
    free(parser);
}

static struct parser *open_parser(struct parsers *parsers)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) return NULL;
    struct parser *parser = memory_zeroed(sizeof *parser);
    parser->parsers = parsers;
    parser->descriptor = ends[0];
    parsers->running = parser;
    /* It closes its end even if it fails. */
    struct sockaddr nowhere = {.sa_family = AF_UNIX};
    bool is_added =
        MHD_add_connection(parsers->daemon, ends[1], &nowhere, sizeof nowhere) == MHD_YES;
    parsers->running = NULL;
    if (is_added) return parser;
    close_parser(parser);
    return NULL;
}

struct parser *parser_take(struct parsers *parsers)
{
    if (parsers_are_all_taken(parsers)) return NULL;
    struct parser *parser = SLIST_FIRST(&parsers->spares);
    if (parser != NULL) {
        SLIST_REMOVE_HEAD(&parsers->spares, entry);
        parsers->spare_count--;
    } else {
        parser = open_parser(parsers);
    }
    parsers->taken += parser != NULL;
    return parser;
}

void parser_give_back(struct parser *parser, bool is_exact)
{
    struct parsers *parsers = parser->parsers;
    struct parsed_request *request = &parser->request;
    parsers->taken--;
    if (!is_exact || !request->is_whole || request->failure != 0 || parser->connection == NULL ||
        parsers->spare_count == MAX_SPARES) {
        close_parser(parser);
        return;
    }
    if (++parser->requests % REQUESTS_PER_DRAIN == 0) drain(parser);
    buffer_clear(&request->body, KEPT_BODY_BYTES);
    request->has_head = request->is_whole = false;
    request->target = NULL;
    request->field_count = parser->strings_size = 0;
    SLIST_INSERT_HEAD(&parsers->spares, parser, entry);
    parsers->spare_count++;
}

void parsers_limit(struct parsers *parsers, size_t most)
{
    if (most < parsers->most) parsers->most = most;
}

bool parsers_are_all_taken(const struct parsers *parsers)
{
    return parsers->taken == parsers->most;
}

struct parsers *parsers_create(size_t most)
{
    struct parsers *parsers = memory_zeroed(sizeof *parsers);
    parsers->most = most;
    parsers->empty = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    /* clang-format off */
    parsers->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL, NULL,
        on_progress, parsers,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, parsers,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, parsers,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)most + 1,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, 2 * PARSER_MAX_HEAD,
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_END);
    /* clang-format on */
    if (parsers->empty != NULL && parsers->daemon != NULL) return parsers;
    parsers_destroy(parsers);
    return NULL;
}

void parsers_destroy(struct parsers *parsers)
{
    if (parsers == NULL) return;
    struct parser *parser;
    struct parser *next;
    SLIST_FOREACH_SAFE(parser, &parsers->spares, entry, next) close_parser(parser);
    if (parsers->daemon != NULL) MHD_stop_daemon(parsers->daemon);
    if (parsers->empty != NULL) MHD_destroy_response(parsers->empty);
    free(parsers);
}
