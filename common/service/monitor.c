#include "common/service/monitor.h"

#include "common/base/log.h"
#include "common/base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_HEAD_BYTES 16384
#define EXCHANGE_TIMEOUT_S 5.0
#define ACCEPT_RETRY_S 0.1

/* One connection, which carries one request. It goes through the steps in order. */
struct exchange {
    struct monitor *monitor;
    enum {
        EXCHANGE_FREE,
        EXCHANGE_READING,
        EXCHANGE_WRITING,
        /* Closing with input unread would reset the connection, and could lose the answer. */
        EXCHANGE_DRAINING,
    } step;
    ev_io socket;
    ev_timer deadline;
    uint64_t serial;     /* Later connections have higher ones. */
    struct buffer bytes; /* The request so far, and then what is left of the answer. */
};

struct monitor {
    struct ev_loop *loop;
    struct monitor_source source;
    ev_io listeners[MAX_ENDPOINTS];
    size_t listener_count;
    ev_timer accept_retry;
    struct exchange exchanges[MONITOR_MAX_CONNECTIONS];
    uint64_t last_serial;
};

/* Returns the status line's code and phrase. */
static const char *write_page(const struct monitor_source *source, const char *method,
                              const char *path, struct buffer *page)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        buffer_format(page, "only GET and HEAD are served\n");
        return "405 Method Not Allowed";
    }
    if (strcmp(path, "/metrics") == 0) {
        source->write_metrics(source->context, page);
        return "200 OK";
    }
    if (strcmp(path, "/livez") == 0) {
        buffer_format(page, "alive\n");
        return "200 OK";
    }
    if (strcmp(path, "/readyz") == 0) {
        const char *reason = source->unreadiness(source->context);
        buffer_format(page, "%s\n", reason != NULL ? reason : "ready");
        return reason != NULL ? "503 Service Unavailable" : "200 OK";
    }
    buffer_format(page, "the pages are /metrics, /livez and /readyz\n");
    return "404 Not Found";
}

/* Replaces the request with its answer. Only the method and the path are looked at. */
static void answer(struct exchange *exchange)
{
    char method[8] = "";
    char path[16] = "";
    buffer_append(&exchange->bytes, "", 1);
    (void)sscanf((const char *)exchange->bytes.data, "%7s %15[^? \r\n]", method, path);
    struct buffer page = {0};
    const char *status = write_page(&exchange->monitor->source, method, path, &page);
    exchange->bytes.size = 0;
    buffer_format(&exchange->bytes,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                  status, page.size);
    if (strcmp(method, "HEAD") != 0) buffer_append(&exchange->bytes, page.data, page.size);
    buffer_free(&page);
}

static void finish(struct exchange *exchange)
{
    if (exchange->step == EXCHANGE_FREE) return;
    ev_io_stop(exchange->monitor->loop, &exchange->socket);
    ev_timer_stop(exchange->monitor->loop, &exchange->deadline);
    close(exchange->socket.fd);
    buffer_free(&exchange->bytes);
    *exchange = (struct exchange){0};
}

static void next_step(struct exchange *exchange, int events)
{
    exchange->step++;
    ev_io_stop(exchange->monitor->loop, &exchange->socket);
    ev_io_set(&exchange->socket, exchange->socket.fd, events);
    ev_io_start(exchange->monitor->loop, &exchange->socket);
}

static bool has_blank_line(const struct buffer *head)
{
    return memmem(head->data, head->size, "\n\r\n", 3) != NULL ||
           memmem(head->data, head->size, "\n\n", 2) != NULL;
}

/* These two return false when the connection is to be closed. */
static bool read_some(struct exchange *exchange)
{
    char input[4096];
    ssize_t size = read(exchange->socket.fd, input, sizeof input);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    if (exchange->step == EXCHANGE_DRAINING) return true;
    buffer_append(&exchange->bytes, input, (size_t)size);
    if (!has_blank_line(&exchange->bytes)) return exchange->bytes.size < MAX_HEAD_BYTES;
    answer(exchange);
    next_step(exchange, EV_WRITE);
    return true;
}

static bool write_some(struct exchange *exchange)
{
    ssize_t size =
        send(exchange->socket.fd, exchange->bytes.data, exchange->bytes.size, MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN;
    buffer_consume(&exchange->bytes, (size_t)size);
    if (exchange->bytes.size > 0) return true;
    next_step(exchange, EV_READ);
    return shutdown(exchange->socket.fd, SHUT_WR) == 0;
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    struct exchange *exchange = CONTAINER_OF(watcher, struct exchange, socket);
    bool goes_on = exchange->step == EXCHANGE_WRITING ? write_some(exchange) : read_some(exchange);
    if (!goes_on) finish(exchange);
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    finish(CONTAINER_OF(watcher, struct exchange, deadline));
}

/* With no place free it takes that of the oldest connection, so that idle ones keep nobody out. */
static void begin(struct monitor *monitor, int descriptor)
{
    struct exchange *exchange = monitor->exchanges;
    for (size_t i = 1; i < MONITOR_MAX_CONNECTIONS; i++)
        if (monitor->exchanges[i].serial < exchange->serial) exchange = &monitor->exchanges[i];
    finish(exchange);
    *exchange = (struct exchange){monitor, EXCHANGE_READING, .serial = ++monitor->last_serial};
    ev_io_init(&exchange->socket, on_ready, descriptor, EV_READ);
    ev_io_start(monitor->loop, &exchange->socket);
    ev_timer_init(&exchange->deadline, on_deadline, EXCHANGE_TIMEOUT_S, 0);
    ev_timer_start(monitor->loop, &exchange->deadline);
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    struct monitor *monitor = listener->data;
    int descriptor = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor >= 0) {
        begin(monitor, descriptor);
    } else if (errno != EAGAIN) {
        /* When descriptors run out the listener stays ready, and the loop would spin. */
        ev_io_stop(loop, listener);
        ev_timer_again(loop, &monitor->accept_retry);
    }
}

static void start_accepting(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct monitor *monitor = CONTAINER_OF(watcher, struct monitor, accept_retry);
    ev_timer_stop(loop, watcher);
    for (size_t i = 0; i < monitor->listener_count; i++) ev_io_start(loop, &monitor->listeners[i]);
}

struct monitor *monitor_start(struct ev_loop *loop, const struct address *address,
                              const struct sockets *sockets, const struct monitor_source *source)
{
    struct monitor *monitor = memory_allocate(sizeof *monitor);
    *monitor = (struct monitor){loop, *source, .listener_count = sockets->count};
    for (size_t i = 0; i < sockets->count; i++) {
        ev_io_init(&monitor->listeners[i], on_connection, sockets->descriptors[i], EV_READ);
        monitor->listeners[i].data = monitor;
    }
    ev_timer_init(&monitor->accept_retry, start_accepting, 0, ACCEPT_RETRY_S);
    start_accepting(loop, &monitor->accept_retry, 0);
    log_info("serving metrics on http://%s/metrics", address_format(address).text);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    if (monitor == NULL) return;
    for (size_t i = 0; i < MONITOR_MAX_CONNECTIONS; i++) finish(&monitor->exchanges[i]);
    for (size_t i = 0; i < monitor->listener_count; i++) {
        ev_io_stop(monitor->loop, &monitor->listeners[i]);
        close(monitor->listeners[i].fd);
    }
    ev_timer_stop(monitor->loop, &monitor->accept_retry);
    free(monitor);
}
