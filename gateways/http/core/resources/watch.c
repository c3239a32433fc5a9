/* An event's id says that every change up to that revision has been sent. So only the last change
 * of a revision has one, and a caller that is cut off within a revision gets all of it again. */
#include "gateways/http/core/resources/watch.h"

#include "client/json/nodes.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/paths.h"

#include <inttypes.h>

/* Well within the time after which proxies close a quiet connection. */
#define HEARTBEAT_MS 10000
/* With so much unread, a caller's watch is closed until it has read it all. Changes then wait in
 * the cell's history, and the gateway holds only the backlog, which the shell counts. */
#define MAX_BACKLOG_BYTES ((size_t)1024 * 1024)

struct feed {
    struct request request;     /* Where the watch starts, or will start again. */
    struct client_watch *watch; /* NULL while the caller catches up. */
    bool has_values;
    size_t backlog;
};

static http_outcome_handler on_opened, on_changes;

static void open_watch(struct http_exchange *exchange)
{
    struct feed *feed = exchange->state;
    struct client_session *session = http_lane_session(exchange, HTTP_LANE_WATCHES);
    feed->watch =
        client_watch_open(session, &feed->request,
                          http_lane_ticket(exchange, on_opened, http_patience_end_ms(exchange)),
                          exchange->context->now_ms);
}

static void close_watch(struct http_exchange *exchange)
{
    struct feed *feed = exchange->state;
    if (feed->watch != NULL) client_watch_close(feed->watch);
    feed->watch = NULL;
}

/* Takes all that has come, so that none of it piles up in the client. */
static void pull(struct http_exchange *exchange)
{
    struct feed *feed = exchange->state;
    uint64_t now_ms = exchange->context->now_ms;
    while (feed->watch != NULL && !exchange->is_calling && !http_is_over(exchange)) {
        if (feed->backlog < MAX_BACKLOG_BYTES) {
            client_watch_next(feed->watch, true,
                              http_lane_ticket(exchange, on_changes, now_ms + HEARTBEAT_MS),
                              now_ms);
        } else {
            feed->request.watch.from_revision = client_watch_position(feed->watch);
            close_watch(exchange);
        }
    }
}

static void on_drained(struct http_exchange *exchange)
{
    struct feed *feed = exchange->state;
    feed->backlog = 0;
    if (feed->watch == NULL) http_continue(exchange, open_watch);
}

/* Takes over the buffer. */
static void send_and_go_on(struct http_exchange *exchange, struct buffer *events)
{
    struct feed *feed = exchange->state;
    feed->backlog = http_stream_send(exchange, buffer_bytes(events));
    buffer_free(events);
    http_continue(exchange, pull);
}

/* An id with no data fires no event, but is where a caller resumes. Without it, a caller that was
 * cut off before its first change would start again from a later present. */
static void send_position(struct http_exchange *exchange)
{
    struct feed *feed = exchange->state;
    struct buffer event = {0};
    buffer_format(&event, ": watching\nid: %" PRIu64 "\n\n",
                  client_watch_position(feed->watch) - 1);
    send_and_go_on(exchange, &event);
}

static void send_end(struct http_exchange *exchange, const struct failure *failure)
{
    struct buffer event = {0};
    buffer_format(&event, "event: end\ndata: ");
    http_write_json(&event, http_failure_json(failure));
    buffer_format(&event, "\n\n");
    http_stream_send(exchange, buffer_bytes(&event));
    buffer_free(&event);
    http_stream_finish(exchange);
}

static void on_changes(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (outcome->failure.status == PAWL_TIMED_OUT) {
        http_continue(exchange, send_position);
        return;
    }
    if (outcome->failure.status != PAWL_OK) {
        send_end(exchange, &outcome->failure);
        return;
    }
    const struct feed *feed = exchange->state;
    const struct change_entry *changes = outcome->changes.items;
    struct buffer events = {0};
    for (size_t i = 0; i < outcome->changes.count; i++) {
        struct change_entry shown = changes[i];
        shown.path = http_path_from_cell(exchange->context, shown.path);
        if (i + 1 == outcome->changes.count || changes[i + 1].revision != shown.revision)
            buffer_format(&events, "id: %" PRIu64 "\n", shown.revision);
        buffer_format(&events, "data: ");
        http_write_json(&events, change_json(&shown, feed->has_values));
        buffer_format(&events, "\n\n");
    }
    exchange->context->statistics.events += outcome->changes.count;
    send_and_go_on(exchange, &events);
}

static void on_opened(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (outcome->failure.status == PAWL_OK) {
        if (!exchange->is_stream) http_stream_begin(exchange);
        http_continue(exchange, send_position);
    } else if (exchange->is_stream) {
        send_end(exchange, &outcome->failure);
    } else {
        http_fail(exchange, &outcome->failure);
    }
}

/* To the cell, zero is the present. Here it is the beginning. */
static bool read_start(struct http_exchange *exchange, uint64_t *from)
{
    if (!http_number(exchange, "from", 0, INT64_MAX, from)) return false;
    if (*from == 0 && http_parameter(exchange, "from") != NULL) *from = 1;
    if (exchange->headers[HTTP_LAST_EVENT_ID].size == 0) return true;
    if (!http_header_revision(exchange, HTTP_LAST_EVENT_ID, from)) return false;
    ++*from;
    return true;
}

static void get_watch(struct http_exchange *exchange)
{
    struct feed *feed = exchange->state = http_allocate(exchange, sizeof *feed);
    struct request *request = &feed->request;
    *request = (struct request){.method = METHOD_WATCH, .path = exchange->path};
    bool is_recursive = false, has_children = false;
    feed->has_values = true;
    if (!http_flag(exchange, "recursive", &is_recursive) ||
        !http_flag(exchange, "children", &has_children) ||
        !http_flag(exchange, "values", &feed->has_values) ||
        !read_start(exchange, &request->watch.from_revision))
        return;
    request->flags = is_recursive ? PAWL_RECURSIVE : has_children ? PAWL_CHILDREN : 0;
    if (feed->has_values) request->flags |= PAWL_WITH_CONTENTS;
    exchange->on_end = close_watch;
    exchange->on_drained = on_drained;
    open_watch(exchange);
}

const struct http_route http_watch_routes[] = {
    {"GET", "/v1/watch", HTTP_PATH, get_watch, "recursive children from values"},
    {0},
};
