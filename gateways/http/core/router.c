#include "gateways/http/core/router.h"

#include "common/base/duration.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/paths.h"
#include "gateways/http/core/resources/cell.h"
#include "gateways/http/core/resources/groups.h"
#include "gateways/http/core/resources/leaders.h"
#include "gateways/http/core/resources/locks.h"
#include "gateways/http/core/resources/nodes.h"
#include "gateways/http/core/resources/operations.h"
#include "gateways/http/core/resources/queues.h"
#include "gateways/http/core/resources/sessions.h"
#include "gateways/http/core/resources/txn.h"
#include "gateways/http/core/resources/watch.h"

#include <stdlib.h>

static const struct http_route *const resources[] = {
    http_nodes_routes,      http_txn_routes,      http_watch_routes, http_cell_routes,
    http_operations_routes, http_sessions_routes, http_locks_routes, http_leaders_routes,
    http_groups_routes,     http_queues_routes,
};

static struct text operand_of(const struct http_route *route, struct text path)
{
    return bytes_text(bytes_after(text_bytes(path), strlen(route->prefix)));
}

static bool covers(const struct http_route *route, struct text path)
{
    if (!bytes_start_with(text_bytes(path), text_bytes(text_of(route->prefix)))) return false;
    struct text rest = operand_of(route, path);
    if (rest.size == 0) return route->operand != HTTP_NAME;
    if (rest.data[0] != '/' || route->operand == HTTP_NOTHING) return false;
    return route->operand == HTTP_PATH ||
           (rest.size > 1 && memchr(rest.data + 1, '/', rest.size - 1) == NULL);
}

static const struct http_route *find_route(struct text method, struct text path)
{
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        for (const struct http_route *route = resources[i]; route->method != NULL; route++)
            if (text_equal(method, text_of(route->method)) && covers(route, path)) return route;
    return NULL;
}

static void refuse_unrouted(struct http_exchange *exchange, struct text path)
{
    static const char *const known[] = {"GET", "PUT", "POST", "DELETE"};
    struct buffer allowed = {0};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (find_route(text_of(known[i]), path) != NULL)
            buffer_format(&allowed, "%s%s", allowed.size > 0 ? ", " : "", known[i]);
    if (allowed.size == 0) {
        http_refuse_as(exchange, 404, "no_such_request",
                       "there is no such request; /openapi.json lists them");
    } else {
        char *message = memory_format("this path takes only %s", (const char *)allowed.data);
        http_answer_with(exchange, 405, http_error_json("wrong_method", text_of(message)),
                         (struct http_field){"Allow", (const char *)allowed.data});
        free(message);
    }
    buffer_free(&allowed);
}

/* A path is checked after it has been unescaped, so no spelling of ".." leaves the root. */
static bool read_operand(struct http_exchange *exchange, const struct http_route *route,
                         struct text escaped)
{
    if (route->operand == HTTP_NOTHING) return true;
    if (route->operand == HTTP_NAME)
        return http_unescape(exchange, (struct text){escaped.data + 1, escaped.size - 1}, false,
                             &exchange->name);
    struct text path = TEXT("/");
    if (escaped.size > 2 && escaped.data[escaped.size - 1] == '/') escaped.size--;
    return (escaped.size == 0 || http_unescape(exchange, escaped, false, &path)) &&
           http_path_to_cell(exchange, path, 0, &exchange->path);
}

static bool check_body(struct http_exchange *exchange, const struct http_route *route)
{
    if (exchange->body.size <= route->max_body) return true;
    if (route->max_body == 0)
        return http_refuse(exchange, PAWL_INVALID, "this request takes no body");
    return http_refuse_as(exchange, 413, "over_limit", "the body is over the limit of %s",
                          size_format(route->max_body).text);
}

static bool refuse_stranger(struct http_exchange *exchange)
{
    return http_refuse_as(exchange, 401, "unauthorized",
                          "send \"Authorization: Bearer TOKEN\", or show a client certificate");
}

void http_route(struct http_exchange *exchange, struct text method, struct text target)
{
    const char *mark = target.size > 0 ? memchr(target.data, '?', target.size) : NULL;
    struct text path = {target.data, mark != NULL ? (size_t)(mark - target.data) : target.size};
    struct text query = bytes_text(bytes_after(text_bytes(target), path.size + 1));
    const struct http_route *route = find_route(exchange->is_head ? TEXT("GET") : method, path);
    bool is_stranger = exchange->caller.is_stranger;
    if (is_stranger && (route == NULL || route->open_with == NULL)) {
        refuse_stranger(exchange);
    } else if (target.size > HTTP_MAX_TARGET) {
        http_refuse_as(exchange, 414, "over_limit", "the address is over the limit of %s",
                       size_format(HTTP_MAX_TARGET).text);
    } else if (route == NULL) {
        refuse_unrouted(exchange, path);
    } else if (http_read_query(exchange, query, route->parameters) &&
               (!is_stranger || http_parameter(exchange, route->open_with) != NULL ||
                refuse_stranger(exchange)) &&
               check_body(exchange, route) &&
               read_operand(exchange, route, operand_of(route, path))) {
        route->handle(exchange);
    }
}
