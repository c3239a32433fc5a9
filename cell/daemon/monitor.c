#include "cell/daemon/monitor.h"

#include "cell/daemon/on_demand.h"
#include "common/base/log.h"
#include "common/base/memory.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    IDLE_TIMEOUT_S = 5,
    MAX_WAIT_MS = 1000
};

/* One for each socket, which is all that libmicrohttpd takes. */
struct monitor {
    struct ev_loop *loop;
    struct monitor_source source;
    struct MHD_Daemon *daemon;
    ev_io ready;
    ev_timer due;
    struct monitor *next;
};

static struct {
    __typeof__(&MHD_start_daemon) start_daemon;
    __typeof__(&MHD_stop_daemon) stop_daemon;
    __typeof__(&MHD_get_daemon_info) get_daemon_info;
    __typeof__(&MHD_get_timeout) get_timeout;
    __typeof__(&MHD_run) run;
    __typeof__(&MHD_create_response_from_buffer) create_response_from_buffer;
    __typeof__(&MHD_add_response_header) add_response_header;
    __typeof__(&MHD_queue_response) queue_response;
    __typeof__(&MHD_destroy_response) destroy_response;
} http;

char *monitor_prepare(void)
{
    char *error = NULL;
    const char *library = "libmicrohttpd.so.12";
    http.start_daemon = ON_DEMAND(library, MHD_start_daemon, &error);
    http.stop_daemon = ON_DEMAND(library, MHD_stop_daemon, &error);
    http.get_daemon_info = ON_DEMAND(library, MHD_get_daemon_info, &error);
    http.get_timeout = ON_DEMAND(library, MHD_get_timeout, &error);
    http.run = ON_DEMAND(library, MHD_run, &error);
    http.create_response_from_buffer = ON_DEMAND(library, MHD_create_response_from_buffer, &error);
    http.add_response_header = ON_DEMAND(library, MHD_add_response_header, &error);
    http.queue_response = ON_DEMAND(library, MHD_queue_response, &error);
    http.destroy_response = ON_DEMAND(library, MHD_destroy_response, &error);
    return error;
}

static unsigned write_page(const struct monitor_source *source, const char *method,
                           const char *path, struct buffer *page)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        buffer_format(page, "only GET and HEAD are served\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/metrics") == 0) {
        source->write_metrics(source->context, page);
        return MHD_HTTP_OK;
    }
    if (strcmp(path, "/livez") == 0) {
        buffer_format(page, "alive\n");
        return MHD_HTTP_OK;
    }
    if (strcmp(path, "/readyz") == 0) {
        const char *reason = source->unreadiness(source->context);
        buffer_format(page, "%s\n", reason != NULL ? reason : "ready");
        return reason != NULL ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    }
    buffer_format(page, "the pages are /metrics, /livez and /readyz\n");
    return MHD_HTTP_NOT_FOUND;
}

/* Answering at the first call, before any body, makes libmicrohttpd close the connection after. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **request)
{
    (void)version;
    (void)upload;
    (void)request;
    *upload_size = 0;
    struct monitor *monitor = context;
    struct buffer page = {0};
    unsigned status = write_page(&monitor->source, method, path, &page);
    struct MHD_Response *response =
        http.create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_COPY);
    buffer_free(&page);
    if (response == NULL) return MHD_NO;
    http.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                             "text/plain; version=0.0.4; charset=utf-8");
    http.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = http.queue_response(connection, status, response);
    http.destroy_response(response);
    return result;
}

static void serve(struct monitor *monitor)
{
    http.run(monitor->daemon);
    /* At its connection limit it stops listening, and starts again only in a later run that it does
     * not ask for. So never wait without a bound. */
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    if (http.get_timeout(monitor->daemon, &wait_ms) != MHD_YES || wait_ms > MAX_WAIT_MS)
        wait_ms = MAX_WAIT_MS;
    ev_timer_stop(monitor->loop, &monitor->due);
    ev_timer_set(&monitor->due, (double)wait_ms / 1000, 0);
    ev_timer_start(monitor->loop, &monitor->due);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    serve(CONTAINER_OF(watcher, struct monitor, ready));
}

static void on_due(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    serve(CONTAINER_OF(watcher, struct monitor, due));
}

/* The sockets share the limit on connections. NULL on failure. */
static struct monitor *serve_socket(struct ev_loop *loop, const struct monitor_source *source,
                                    int descriptor, size_t socket_count)
{
    struct monitor *monitor = memory_allocate(sizeof *monitor);
    *monitor = (struct monitor){loop, *source};
    unsigned limit = MONITOR_MAX_CONNECTIONS / (unsigned)socket_count;
    monitor->daemon = http.start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, on_request, monitor, MHD_OPTION_LISTEN_SOCKET, descriptor,
        MHD_OPTION_CONNECTION_LIMIT, limit, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
        MIN(limit, MONITOR_MAX_CONNECTIONS / 4), MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
        MHD_OPTION_END);
    if (monitor->daemon == NULL) {
        free(monitor);
        return NULL;
    }
    int events = http.get_daemon_info(monitor->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    ev_io_init(&monitor->ready, on_ready, events, EV_READ);
    ev_io_start(loop, &monitor->ready);
    ev_init(&monitor->due, on_due);
    serve(monitor);
    return monitor;
}

struct monitor *monitor_start(struct ev_loop *loop, const struct address *address,
                              const struct sockets *sockets, const struct monitor_source *source,
                              char **error)
{
    struct monitor *first = NULL;
    for (size_t i = 0; i < sockets->count; i++) {
        struct monitor *monitor =
            serve_socket(loop, source, sockets->descriptors[i], sockets->count);
        if (monitor == NULL) {
            while (++i < sockets->count) close(sockets->descriptors[i]);
            monitor_stop(first);
            *error = memory_format("cannot serve metrics on %s; check the limit on open files",
                                   address_format(address).text);
            return NULL;
        }
        monitor->next = first;
        first = monitor;
    }
    log_info("serving metrics on http://%s/metrics", address_format(address).text);
    return first;
}

void monitor_stop(struct monitor *monitor)
{
    while (monitor != NULL) {
        struct monitor *next = monitor->next;
        ev_io_stop(monitor->loop, &monitor->ready);
        ev_timer_stop(monitor->loop, &monitor->due);
        http.stop_daemon(monitor->daemon);
        free(monitor);
        monitor = next;
    }
}
