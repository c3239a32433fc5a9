#include "gateways/frame/server.h"

#include "common/base/clock.h"
#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/command/report.h"
#include "common/service/metric.h"
#include "common/service/monitor.h"
#include "common/service/port.h"
#include "common/service/signals.h"
#include "common/service/systemd.h"
#include "gateways/frame/credentials.h"
#include "gateways/frame/entrance.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* Links, dials and look-ups for the cell, and the process's own few. */
    KEPT_DESCRIPTORS = MONITOR_MAX_CONNECTIONS + 64,
    MIN_DESCRIPTORS = KEPT_DESCRIPTORS + 32,
    /* Each of three kinds that the core does not count: in a handshake, waiting and leaving. */
    MAX_UNSERVED = 512,
    /* Timers do not count through a suspend, as deadlines do. */
    LONGEST_SLEEP_MS = 1000,
    /* A wait for the cell that is shorter than this is not worth a line. */
    QUIET_WAIT_MS = 1000
};

struct server {
    const struct gateway_options *options;
    const struct protocol *protocol;
    struct gateway_room room;
    size_t max_unserved;
    struct ev_loop *loop;
    struct client_loop *clients;
    struct client_driver driver;
    struct credentials credentials;
    struct revocations *revocations;
    struct guests *guests;
    struct entrance entrance;
    struct monitor *monitor;
    struct port main_port;
    struct port monitor_port;

    ev_prepare turn; /* Active while the core runs. */
    ev_timer wake;
    uint64_t wake_ms;
    struct service_signals signals;
    uint64_t waiting_since_ms; /* For the cell; zero while it serves. */
    bool has_news; /* That it serves: it has not said so yet, or has since said that it waits. */
    bool has_told_wait;
    bool is_over;
    int status;
};

static void finish(struct server *server, int status)
{
    if (!server->is_over) server->status = status;
    server->is_over = true;
    ev_break(server->loop, EVBREAK_ALL);
}

/* Takes over the message. */
static void fail_to_start(struct server *server, int status, char *error)
{
    log_error("cannot start: %s", error);
    free(error);
    finish(server, status);
}

/* ---- The loop ---- */

static void follow_state(struct server *server, uint64_t now_ms)
{
    const char *why = NULL;
    enum pawl_status state = server->protocol->state(server->protocol->context, &why);
    if (state == PAWL_OK) {
        if (server->has_news) {
            log_info("serving %s's clients", server->protocol->name);
            systemd_notify("STATUS=Serving");
        }
        server->waiting_since_ms = 0;
        server->has_news = server->has_told_wait = false;
    } else if (state != PAWL_PENDING) {
        if (!server->is_over) log_error("cannot serve: %s", why);
        finish(server, exit_status_of(state));
    } else if (server->waiting_since_ms == 0) {
        server->waiting_since_ms = now_ms;
    } else if (!server->has_told_wait && now_ms >= server->waiting_since_ms + QUIET_WAIT_MS) {
        log_warning("waiting for the cell: %s", why);
        systemd_notify("STATUS=Waiting for the cell");
        server->has_news = server->has_told_wait = true;
    }
}

/* The client loop's own watcher follows this one, and flushes the client. */
static void on_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop;
    (void)events;
    struct server *server = CONTAINER_OF(watcher, struct server, turn);
    uint64_t now_ms = clock_now_ms();
    server->protocol->flush(server->protocol->context, now_ms);
    if (client_needs_flush(server->driver.core)) client_driver_flush_after_turn(&server->driver);
    follow_state(server, now_ms);
}

/* Every wake-up ends in a turn, so the timer itself has nothing to do. */
static void on_wake(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)watcher;
    (void)events;
}

/* The client's flush can give the core more to do. A timer that is too early is left to ring. */
static void on_client_flushed(void *context)
{
    struct server *server = context;
    if (!ev_is_active(&server->turn)) return;
    uint64_t deadline_ms = server->protocol->deadline_ms(server->protocol->context);
    if (ev_is_active(&server->wake) && server->wake_ms <= deadline_ms) return;
    uint64_t now_us = clock_now_us();
    server->wake_ms = MIN(deadline_ms, now_us / 1000 + LONGEST_SLEEP_MS);
    ev_timer_stop(server->loop, &server->wake);
    ev_now_update(server->loop);
    ev_timer_set(&server->wake, MAX((double)server->wake_ms / 1e3 - (double)now_us / 1e6, 0), 0);
    ev_timer_start(server->loop, &server->wake);
}

static void on_reload(void *owner)
{
    struct server *server = owner;
    credentials_reload(&server->credentials);
    if (server->protocol->reload != NULL) server->protocol->reload(server->protocol->context);
}

static void on_stop(void *owner, const char *signal_name)
{
    log_info("shutting down on %s", signal_name);
    systemd_notify("STOPPING=1");
    finish(owner, EXIT_DONE);
}

/* ---- Monitoring ---- */

static const char *unreadiness(void *context)
{
    const struct server *server = context;
    const char *why = NULL;
    return server->protocol->state(server->protocol->context, &why) == PAWL_OK
               ? NULL
               : "waiting for the cell";
}

static void write_metrics(void *context, struct buffer *page)
{
    const struct server *server = context;
    metric_describe(page, "pawl_gateway_info", "gauge", "Which gateway this is.");
    buffer_format(page, "pawl_gateway_info{protocol=\"%s\",release=\"" PAWL_RELEASE "\"} 1\n",
                  server->protocol->name);
    metric_gauge(page, "pawl_gateway_ready", unreadiness(context) == NULL,
                 "1 if /readyz succeeds.");
    metric_gauge(page, "pawl_gateway_max_connections", server->room.connections,
                 "The most that are let in.");
    metric_counter(page, "pawl_gateway_connections_unverified_total",
                   server->entrance.refused + guests_unverified_count(server->guests),
                   "Connections closed for plain text, or for their certificate or handshake.");
    credentials_write_metrics(&server->credentials, page);
    server->protocol->write_metrics(server->protocol->context, page);
    metric_process(page);
}

/* ---- Starting and stopping ---- */

static bool is_on_loopback(const struct sockets *sockets)
{
    struct networks loopback = networks_loopback();
    for (size_t i = 0; i < sockets->count; i++) {
        struct endpoint local = {.size = sizeof local.ipv6};
        if (getsockname(sockets->descriptors[i], &local.any, &local.size) != 0 ||
            !networks_hold(&loopback, &local.any))
            return false;
    }
    return true;
}

/* The kernel chooses it if the address has none. */
static uint16_t port_of(const struct sockets *sockets)
{
    struct endpoint local = {.size = sizeof local.ipv6};
    getsockname(sockets->descriptors[0], &local.any, &local.size);
    return ntohs(local.any.sa_family == AF_INET ? local.ipv4.sin_port : local.ipv6.sin6_port);
}

static char *explain_exposure(const struct server *server)
{
    return memory_format("%s is open to other hosts, and plain text is served only on loopback; "
                         "give --tls, or name the networks that may use plain text, as in "
                         "--allow-plaintext 10.0.0.0/8",
                         address_format(&server->options->listen).text);
}

/* A numeric address is judged at once, even if this host does not have it. */
static bool is_numeric_and_exposed(const struct address *address)
{
    struct networks loopback = networks_loopback();
    struct endpoint local = {.ipv4.sin_family = AF_INET};
    if (inet_pton(AF_INET, address->host, &local.ipv4.sin_addr) != 1) {
        local.ipv6.sin6_family = AF_INET6;
        if (inet_pton(AF_INET6, address->host, &local.ipv6.sin6_addr) != 1) return false;
    }
    return !networks_hold(&loopback, &local.any);
}

/* systemd starts it again after EXIT_NO, and not after EXIT_USAGE. */
static int status_of_port_error(int code)
{
    return code == EACCES || code == EAFNOSUPPORT || code == EINVAL ? EXIT_USAGE : EXIT_NO;
}

static void on_main_port(void *owner, const struct sockets *sockets, int code, char *error)
{
    struct server *server = owner;
    const struct gateway_options *options = server->options;
    if (sockets == NULL) {
        fail_to_start(server, status_of_port_error(code), error);
        return;
    }
    if (options->must_be_loopback && !is_on_loopback(sockets)) {
        for (size_t i = 0; i < sockets->count; i++) close(sockets->descriptors[i]);
        fail_to_start(server, EXIT_USAGE, explain_exposure(server));
        return;
    }
    server->room.address.port = port_of(sockets);
    /* Only now, so that a gateway that cannot listen leaves no trace in the cell. */
    server->protocol->start(server->protocol->context, server->driver.core, &server->room,
                            clock_now_ms());
    ev_prepare_start(server->loop, &server->turn);
    server->entrance =
        (struct entrance){server->guests, &options->plain_text, server->credentials.tls};
    entrance_open(&server->entrance, server->loop, sockets, server->max_unserved);
    log_info("pawl-gateway " PAWL_RELEASE " is listening on %s, for %s, with room for %" PRIu32
             " clients",
             address_format(&server->room.address).text,
             !options->has_tls                ? "plain text"
             : options->plain_text.count == 0 ? "TLS"
                                              : "TLS and plain text",
             server->room.connections);
    /* Not once it serves: a host must finish booting while the cell is down. */
    systemd_notify("READY=1");
    if (options->metrics.port != 0) port_open(&server->monitor_port);
}

static void on_monitor_port(void *owner, const struct sockets *sockets, int code, char *error)
{
    struct server *server = owner;
    struct monitor_source source = {server, write_metrics, unreadiness};
    if (sockets != NULL)
        server->monitor = monitor_start(server->loop, &server->options->metrics, sockets, &source);
    else
        fail_to_start(server, status_of_port_error(code), error);
}

/* These return NULL, or a message to free. */

static char *share_descriptors(struct server *server)
{
    uint64_t descriptors = descriptor_raise_limit();
    if (descriptors < MIN_DESCRIPTORS)
        return memory_format("the limit on open files is %" PRIu64 ", and a gateway needs %d and "
                             "one more for each client; raise it with 'ulimit -n' or LimitNOFILE",
                             descriptors, MIN_DESCRIPTORS);
    uint64_t spare = descriptors - KEPT_DESCRIPTORS;
    server->max_unserved = MIN(MAX_UNSERVED, spare / 16);
    server->room.descriptors = (uint32_t)MIN(server->protocol->descriptors, spare / 8);
    uint64_t room = spare - 3 * server->max_unserved - server->room.descriptors;
    if (room < server->room.connections) {
        log_warning("the limit on open files, %" PRIu64 ", leaves room for only %" PRIu64
                    " clients; raise it with 'ulimit -n' or LimitNOFILE",
                    descriptors, room);
        server->room.connections = (uint32_t)room;
    }
    return NULL;
}

static char *explain_errno(int error)
{
    return memory_format("cannot make a client of the cell: %s", strerror(error));
}

static char *start_client(struct server *server)
{
    const struct client_config *config = &server->options->config;
    char *problem = NULL;
    struct client_loop_hooks hooks = {server, .flushed = on_client_flushed};
    server->clients = client_loop_open(server->loop, config, &hooks, &problem);
    if (server->clients == NULL) return problem != NULL ? problem : explain_errno(errno);
    int error = client_driver_start(&server->driver, server->clients, config,
                                    server->protocol->client_effects);
    return error == 0 ? NULL : explain_errno(error);
}

static char *start_tls(struct server *server)
{
    const struct gateway_options *options = server->options;
    char *error = credentials_open(&server->credentials, server->loop, &options->tls);
    if (error != NULL) return error;
    server->revocations =
        revocations_start(server->loop, server->clients, &options->config, guests_on_verdict);
    return server->revocations != NULL ? NULL : explain_errno(errno);
}

static char *start(struct server *server)
{
    const struct gateway_options *options = server->options;
    if (options->must_be_loopback && is_numeric_and_exposed(&options->listen))
        return explain_exposure(server);
    char *error = share_descriptors(server);
    if (error == NULL) error = start_client(server);
    if (error == NULL && options->has_tls) error = start_tls(server);
    if (error != NULL) return error;
    server->guests = guests_create(
        &(struct guests_settings){server->loop, server->protocol, server->credentials.tls,
                                  server->revocations, server->max_unserved});
    enum listen_reach reach =
        options->must_be_loopback ? LISTEN_AS_RESOLVED : LISTEN_FOR_OTHER_HOSTS;
    server->main_port = (struct port){server->loop, options->listen, reach, on_main_port, server};
    server->monitor_port =
        (struct port){server->loop, options->metrics, LISTEN_AS_RESOLVED, on_monitor_port, server};
    ev_now_update(server->loop);
    port_open(&server->main_port);
    return NULL;
}

static void stop(struct server *server)
{
    /* The port goes first, so that a client that sees its connection end goes elsewhere. */
    entrance_close(&server->entrance);
    port_cancel(&server->main_port);
    port_cancel(&server->monitor_port);
    monitor_stop(server->monitor);
    if (ev_is_active(&server->turn))
        server->protocol->stop(server->protocol->context, clock_now_ms());
    guests_destroy(server->guests);
    revocations_stop(server->revocations);
    credentials_close(&server->credentials);
    client_driver_flush(&server->driver);
    if (server->driver.core != NULL) client_driver_stop(&server->driver);
    if (server->clients != NULL) client_loop_close(server->clients);
    service_signals_ignore();
    ev_loop_destroy(server->loop);
}

int server_run(const struct gateway_options *options, const struct protocol *protocol,
               uint32_t max_connections)
{
    log_start_writer();
    hash_set_key(random_u64());
    struct server server = {options,
                            protocol,
                            {options->listen, max_connections},
                            .loop = ev_loop_new(EVFLAG_NOENV),
                            .has_news = true};
    if (server.loop == NULL) {
        log_error("cannot start: no event loop; raise the limit on open files");
        return EXIT_NO;
    }
    server.signals = (struct service_signals){on_reload, on_stop, &server};
    service_signals_watch(&server.signals, server.loop);
    ev_prepare_init(&server.turn, on_turn);
    ev_init(&server.wake, on_wake);
    char *error = start(&server);
    if (error != NULL)
        fail_to_start(&server, EXIT_USAGE, error);
    else
        ev_run(server.loop, 0);
    stop(&server);
    if (server.status == EXIT_DONE) log_info("stopped");
    return server.status;
}
