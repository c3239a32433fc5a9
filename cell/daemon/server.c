#include "cell/daemon/server.h"

#include "cell/core/sizing.h"
#include "cell/daemon/config.h"
#include "cell/daemon/credentials.h"
#include "cell/daemon/dialer.h"
#include "cell/daemon/metrics.h"
#include "cell/daemon/process_memory.h"
#include "cell/daemon/rejoin.h"
#include "cell/daemon/succession.h"
#include "cell/daemon/volume.h"
#include "cell/store/birth.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/service/monitor.h"
#include "common/service/port.h"
#include "common/service/signals.h"
#include "common/service/systemd.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CLOCK_RETRY_MS = 500
};

struct server {
    struct config config;
    uint64_t memory_bytes;
    struct ev_loop *loop;
    struct tls *tls;
    struct replica *replica;
    struct store *store;
    struct streams *streams;
    struct dialer *dialer;
    struct succession *succession;
    struct port main_port;
    struct port monitor_port;
    struct inbound *inbound;
    struct monitor *monitor;
    struct credentials credentials;

    ev_prepare turn;
    ev_timer wake;
    uint64_t wake_ms;
    struct service_signals signals;
    bool is_shutting_down;
    bool is_over;
    bool error_may_pass; /* What kept it from starting may go away by itself. */
    enum server_exit status;
};

static void finish(struct server *server, enum server_exit status)
{
    if (!server->is_over) server->status = status;
    server->is_over = true;
    ev_break(server->loop, EVBREAK_ALL);
}

/* ---- The core's effects, and the store's events ---- */

static void effect_log(void *context, const char *line)
{
    (void)context;
    log_info("%s", line);
}

static void effect_stop(void *context, const char *message)
{
    struct server *server = context;
    if (replica_is_replaced(server->replica)) succession_note_replaced(server->config.data);
    log_error("%s", message);
    finish(server, SERVER_REFUSED);
}

static void effect_write(void *context, struct bytes batch)
{
    struct server *server = context;
    store_write(server->store, batch);
}

static void effect_save(void *context, struct bytes batch, bool may_spool)
{
    struct server *server = context;
    store_save(server->store, batch, may_spool);
}

static void effect_scan_open(void *context, uint64_t scan, struct bytes prefix)
{
    struct server *server = context;
    store_scan_open(server->store, scan, prefix);
}

static void effect_scan_read(void *context, uint64_t scan, size_t bytes)
{
    struct server *server = context;
    store_scan_read(server->store, scan, bytes);
}

static void effect_scan_close(void *context, uint64_t scan)
{
    struct server *server = context;
    store_scan_close(server->store, scan);
}

static void on_written(void *context)
{
    struct server *server = context;
    replica_on_written(server->replica, clock_now_ms());
}

static void on_saved(void *context)
{
    struct server *server = context;
    replica_on_saved(server->replica, clock_now_ms());
}

static void on_page(void *context, uint64_t scan, struct bytes page, bool last)
{
    struct server *server = context;
    replica_on_page(server->replica, scan, page, last, clock_now_ms());
}

static void on_store_failed(void *context, const char *message)
{
    log_error("%s", message);
    finish(context, SERVER_FAILED);
}

static uint64_t state_bytes(void *context)
{
    const struct server *server = context;
    return budget_state_bytes(machine_handles(replica_machine(server->replica)));
}

/* ---- The loop ---- */

/* Every wake-up ends in a turn, so the timer itself has nothing to do. */
static void on_wake(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)watcher;
    (void)events;
}

static void wake_at(struct server *server, uint64_t deadline_ms)
{
    if (ev_is_active(&server->wake) && deadline_ms == server->wake_ms) return;
    server->wake_ms = deadline_ms;
    ev_timer_stop(server->loop, &server->wake);
    ev_now_update(server->loop);
    double delay_s = (double)deadline_ms / 1e3 - (double)clock_now_us() / 1e6;
    ev_timer_set(&server->wake, MIN(MAX(delay_s, 0), 1), 0);
    ev_timer_start(server->loop, &server->wake);
}

/* Runs once before each poll, so all that arrived together shares a batch and a write to each
 * socket. */
static void on_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop;
    (void)events;
    struct server *server = CONTAINER_OF(watcher, struct server, turn);
    uint64_t now_ms = clock_now_ms();
    replica_set_input_delay(server->replica, streams_input_delay_ms(server->streams));
    uint64_t replica_due_ms = replica_flush(server->replica, now_ms, clock_wall_ms());
    uint64_t dialer_due_ms = dialer_update(server->dialer, now_ms);
    wake_at(server, MIN(replica_due_ms, dialer_due_ms));
    if (server->is_shutting_down && replica_is_shut_down(server->replica))
        finish(server, SERVER_STOPPED);
}

static void on_reload(void *owner)
{
    struct server *server = owner;
    if (server->tls != NULL) credentials_reload(&server->credentials);
}

static void on_stop(void *owner, const char *signal_name)
{
    struct server *server = owner;
    if (server->inbound == NULL) {
        finish(server, SERVER_STOPPED);
    } else if (!server->is_shutting_down) {
        log_info("shutting down on %s", signal_name);
        systemd_notify("STOPPING=1");
        server->is_shutting_down = true;
        replica_shut_down(server->replica, clock_now_ms());
    }
}

/* ---- Monitoring ---- */

static void write_metrics(void *context, struct buffer *page)
{
    const struct server *server = context;
    struct metrics metrics = {
        .members = paxos_members(replica_paxos(server->replica)),
        .store = store_statistics(server->store),
        .streams = streams_statistics(server->streams),
        .inbound = inbound_statistics(server->inbound),
        .reload_failed = server->credentials.reload_failed,
    };
    replica_statistics(server->replica, &metrics.replica);
    metrics_write(page, &metrics);
}

static const char *unreadiness(void *context)
{
    const struct server *server = context;
    struct replica_statistics replica;
    replica_statistics(server->replica, &replica);
    if (replica.ready) return NULL;
    if (server->is_shutting_down) return "shutting down";
    if (replica.paxos.role == PAXOS_FORMING || replica.paxos.role == PAXOS_LEARNER)
        return "not voting yet";
    return "no master";
}

/* ---- Starting and stopping. Each step returns NULL, or a message to free. ---- */

static char *load_replica(struct server *server)
{
    struct replica_options options = {
        .incarnation = random_u64(),
        .seed = random_u64(),
        .settings = config_settings(&server->config),
        .effects = {.context = server,
                    .send = streams_send,
                    .close = streams_close,
                    .pause = streams_pause,
                    .names_address = streams_names_address,
                    .log = effect_log,
                    .stop = effect_stop,
                    .write = effect_write,
                    .save = effect_save,
                    .scan_open = effect_scan_open,
                    .scan_read = effect_scan_read,
                    .scan_close = effect_scan_close},
    };
    struct store_events events = {server,  on_written,      on_saved,
                                  on_page, on_store_failed, state_bytes};
    char *error = NULL;
    server->memory_bytes = process_memory_find(server->config.memory_bytes);
    options.settings.memory_bytes = server->memory_bytes;
    server->replica = replica_create(&options);
    server->store = store_open(server->config.data, server->replica, server->loop, &events, &error,
                               &server->error_may_pass);
    if (server->store == NULL) return error;
    const char *cause = replica_start(server->replica, clock_now_ms());
    return cause != NULL ? store_refusal(server->config.data, cause) : NULL;
}

static char *check_place(const struct server *server, uint64_t lineage)
{
    const struct config *config = &server->config;
    const char *address = replica_address(server->replica);
    if (config->cell != NULL && strtoull(config->cell, NULL, 16) != lineage)
        return memory_format("%s belongs to cell %016" PRIx64
                             ", but 'cell' is %s; correct one of them",
                             config->data, lineage, config->cell);
    if (config->address != NULL && address != NULL && strcmp(config->address, address) != 0)
        return memory_format("'address' is %s, but %s is another replica's, that of %s; give each "
                             "replica its own volume and address",
                             config->address, config->data, address);
    return NULL;
}

static char *check_identity(const struct server *server)
{
    const struct identity *own = tls_identity(server->tls);
    struct replica_statistics data;
    replica_statistics(server->replica, &data);
    char *error = check_place(server, data.lineage);
    if (error == NULL) error = credentials_claim(server->tls, server->replica, &server->config);
    if (error != NULL) return error;
    if (own->replica != data.number || own->cell != data.cell)
        return memory_format("%s is the certificate of replica %" PRIu32 " of cell %016" PRIx64
                             ", but %s holds replica %" PRIu32 " of cell %016" PRIx64
                             "; use the certificate and the data that were made together",
                             server->config.certificate, own->replica, own->cell,
                             server->config.data, data.number, data.cell);
    log_info("pawld %s is replica %" PRIu32 " of cell %016" PRIx64 ", with its data in %s",
             PAWL_RELEASE, data.number, data.cell, server->config.data);
    return NULL;
}

static bool may_pass(int error)
{
    return error == EADDRINUSE || error == EMFILE || error == ENFILE || error == ENOMEM ||
           error == ENOBUFS || error == EIO || error == ESTALE || error == ETIMEDOUT ||
           error == TLS_EXPIRED; /* The clock may be ahead, or a renewal on its way. */
}

/* A host with no clock of its own boots in the past, so this waits until its certificate is valid.
 */
static char *load_certificates(struct server *server)
{
    struct tls_options files = config_tls(&server->config);
    for (bool is_first = true; !server->is_over; is_first = false) {
        char *error = NULL;
        errno = 0;
        server->tls = tls_open(&files, &error);
        if (error == NULL || errno != TLS_NOT_YET_VALID) {
            server->error_may_pass = error != NULL && may_pass(errno);
            return error;
        }
        if (is_first) log_warning("cannot start yet, and keeps trying: %s", error);
        free(error);
        wake_at(server, clock_now_ms() + CLOCK_RETRY_MS);
        ev_run(server->loop, EVRUN_ONCE);
    }
    return NULL;
}

/* For a replica that makes its own data folder. */
static char *await_data(struct server *server)
{
    const struct config *config = &server->config;
    if (!volume_is_blank(config)) return volume_erase_mark(config);
    /* What would keep it from running must show before the cell makes room for it. The real claim
     * comes once it has a number. */
    struct address own;
    address_parse(config->address, &own);
    char *error = tls_claim(server->tls, 0, 0, own.host);
    if (error == NULL) error = volume_check(config);
    if (error != NULL) return error;
    error = rejoin_await_data(server->loop, config, &server->is_over);
    server->error_may_pass = error != NULL;
    if (error != NULL || server->is_over) return error;
    /* The wait may have outlasted the certificate. */
    free(tls_reload(server->tls));
    return volume_erase_mark(config);
}

static void fail_to_start(struct server *server, char *error, bool can_pass)
{
    log_error("cannot start: %s", error);
    free(error);
    finish(server, can_pass ? SERVER_FAILED : SERVER_REFUSED);
}

static void on_main_port(void *owner, const struct sockets *sockets, int code, char *error)
{
    struct server *server = owner;
    uint64_t max_connections = server->config.max_connections;
    if (max_connections == 0) max_connections = sizing_connections(server->memory_bytes);
    if (sockets != NULL)
        server->inbound =
            inbound_open(server->loop, &server->main_port.address, sockets, server->tls,
                         server->streams, server->replica, max_connections, &error);
    if (error != NULL) fail_to_start(server, error, may_pass(code));
}

static void on_monitor_port(void *owner, const struct sockets *sockets, int code, char *error)
{
    struct server *server = owner;
    struct monitor_source source = {server, write_metrics, unreadiness};
    if (sockets != NULL)
        server->monitor =
            monitor_start(server->loop, &server->monitor_port.address, sockets, &source);
    else
        fail_to_start(server, error, may_pass(code));
}

/* The replica takes no turn meanwhile, or it could become a master that no client can reach. */
static char *await_inbound(struct server *server)
{
    struct port *port = &server->main_port;
    *port = (struct port){server->loop, {}, LISTEN_FOR_OTHER_HOSTS, on_main_port, server};
    const char *listen = server->config.listen;
    if (listen == NULL) listen = replica_address(server->replica);
    if (listen == NULL || address_parse_local(listen, &port->address) != NULL)
        return memory_format("%s does not say where this replica listens; add a line "
                             "'listen = HOST:PORT' to pawld.conf",
                             server->config.data);
    ev_now_update(server->loop);
    port_open(port);
    while (server->inbound == NULL && !server->is_over) ev_run(server->loop, EVRUN_ONCE);
    return NULL;
}

/* The replica serves without metrics for as long as their address takes. */
static void open_monitor(struct server *server)
{
    struct port *port = &server->monitor_port;
    *port = (struct port){server->loop, {}, LISTEN_AS_RESOLVED, on_monitor_port, server};
    address_parse_local(server->config.metrics, &port->address);
    port_open(port);
}

static char *start(struct server *server, const char *config_path)
{
    const struct config *config = &server->config;
    errno = 0;
    char *error = config_read(config_path, &server->config);
    server->error_may_pass = error != NULL && may_pass(errno);
    config_warn_of_strays();
    if (error == NULL) error = succession_refusal(config->data);
    if (error == NULL) error = load_certificates(server);
    if (error == NULL && !server->is_over && config->address != NULL) error = await_data(server);
    if (error != NULL || server->is_over) return error;
    errno = 0;
    error = birth_refusal(config->data, tls_identity(server->tls)->issued_us);
    server->error_may_pass = error != NULL && may_pass(errno);
    if (error == NULL) error = load_replica(server);
    if (error != NULL || server->is_over) return error;
    error = check_identity(server);
    if (error != NULL) return error;

    server->streams = streams_create(server->loop, server->replica, server->tls);
    server->credentials =
        (struct credentials){server->loop, server->tls, server->replica, server->streams};
    credentials_start(&server->credentials);
    error = await_inbound(server);
    if (error != NULL || server->is_over) return error;
    server->dialer = dialer_create(server->loop, server->replica, server->tls, server->streams);
    server->succession = succession_start(server->loop, server->replica, server->tls, config);
    if (config->metrics != NULL) open_monitor(server);
    return NULL;
}

static void stop(struct server *server)
{
    /* The port goes first, so that a peer that sees its link end is refused when it dials again. */
    inbound_close(server->inbound);
    port_cancel(&server->main_port);
    port_cancel(&server->monitor_port);
    succession_stop(server->succession);
    dialer_destroy(server->dialer);
    streams_destroy(server->streams);
    monitor_stop(server->monitor);
    if (server->store != NULL) store_close(server->store);
    if (server->replica != NULL) replica_destroy(server->replica);
    tls_close(server->tls);
    config_free(&server->config);
    service_signals_ignore();
    ev_loop_destroy(server->loop);
}

enum server_exit server_run(const char *config_path)
{
    process_memory_prepare();
    log_start_writer();
    hash_set_key(random_u64());
    struct server server = {.loop = ev_loop_new(EVFLAG_NOENV)};
    if (server.loop == NULL) {
        log_error("cannot start: no event loop; raise the limit on open files");
        return SERVER_FAILED;
    }
    server.signals = (struct service_signals){on_reload, on_stop, &server};
    service_signals_watch(&server.signals, server.loop);

    ev_init(&server.wake, on_wake);
    char *error = start(&server, config_path);
    if (error != NULL) fail_to_start(&server, error, server.error_may_pass);
    if (!server.is_over) {
        ev_prepare_init(&server.turn, on_turn);
        ev_prepare_start(server.loop, &server.turn);
        /* Not once there is a master: the first replica of a cell would never finish starting. */
        systemd_notify("READY=1");
        /* Loading may have taken long, and timers count from the loop's idea of now. */
        ev_now_update(server.loop);
        ev_run(server.loop, 0);
    }
    stop(&server);
    if (server.status == SERVER_STOPPED) log_info("stopped");
    return server.status;
}
