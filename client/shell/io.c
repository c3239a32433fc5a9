/* The I/O thread: the core's connections and its alarm. Any thread may flush the core, and so send;
 * dialling and closing are left as errands for this one. */
#include "client/shell/shell.h"
#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/net/dial.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Pipelined calls wait this long for company, unless their thread blocks or ends its callbacks. */
#define LINGER_US 200
#define FAR_OFF_MS 300

struct shell_connection {
    STAILQ_ENTRY(shell_connection) entry;
    struct pawl_client *client;
    struct client_link *link; /* NULL once the core has closed it. */
    char *address;            /* Until it is dialled. */
    struct dial *dial;
    struct stream *stream;
};

static void add_errand(struct shell_connection *connection)
{
    struct pawl_client *client = connection->client;
    STAILQ_INSERT_TAIL(&client->io.errands, connection, entry);
    ev_async_send(client->io.loop, &client->io.wake);
}

static void *on_core_dial(void *context, struct client_link *link, const char *address)
{
    struct shell_connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct shell_connection){
        .client = context, .link = link, .address = text_copy(text_of(address))};
    add_errand(connection);
    return connection;
}

static size_t on_core_send(void *context, void *shell_connection, struct bytes bytes)
{
    struct pawl_client *client = context;
    struct shell_connection *connection = shell_connection;
    size_t backlog = stream_send(connection->stream, bytes);
    /* The loop has to start watching for room. */
    if (backlog > 0) ev_async_send(client->io.loop, &client->io.wake);
    return backlog;
}

static void on_core_close(void *context, void *shell_connection)
{
    (void)context;
    struct shell_connection *connection = shell_connection;
    connection->link = NULL;
    if (connection->address == NULL) add_errand(connection);
}

static void free_connection(struct shell_connection *connection)
{
    dial_cancel(connection->dial);
    stream_close(connection->stream);
    free(connection->address);
    free(connection);
}

static void report_end(struct shell_connection *connection, enum pawl_status status,
                       const char *reason)
{
    if (connection->link == NULL) return;
    client_on_closed(connection->client->core, connection->link, status, reason, clock_now_ms());
    free_connection(connection);
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    bool refused = failure->cause == NET_UNTRUSTED || failure->cause == NET_REJECTED;
    report_end(owner, refused ? PAWL_BAD_CERTIFICATE : PAWL_NOT_SENT, failure->message);
}

static size_t on_input(void *owner, struct bytes input)
{
    struct shell_connection *connection = owner;
    if (connection->link != NULL)
        client_on_input(connection->client->core, connection->link, input, clock_now_ms());
    return input.size;
}

static void on_drained(void *owner)
{
    struct shell_connection *connection = owner;
    if (connection->link != NULL) client_on_drained(connection->client->core, connection->link);
}

static void on_dialled(void *owner, struct stream *stream, const struct net_failure *failure)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    struct shell_connection *connection = owner;
    connection->dial = NULL;
    connection->stream = stream;
    if (stream == NULL) {
        on_closed(connection, failure);
    } else if (connection->link != NULL) {
        stream_start(stream, &callbacks, connection);
        client_on_connected(connection->client->core, connection->link,
                            stream_identity(stream)->replica, clock_now_ms());
    }
}

static void dial(struct shell_connection *connection)
{
    struct pawl_client *client = connection->client;
    struct address address;
    const char *problem = address_parse(connection->address, &address);
    if (problem != NULL) {
        report_end(connection, PAWL_NOT_SENT, problem);
        return;
    }
    free(connection->address);
    connection->address = NULL;
    /* Files that are half replaced leave the old credentials in use, until the next dial. */
    free(tls_reload(client->io.tls));
    connection->dial = dial_start(client->io.loop, client->io.tls, &address, CLIENT_CONNECT_MS,
                                  true, on_dialled, connection);
}

static void run_errands(struct pawl_client *client)
{
    struct shell_connection *connection;
    while ((connection = STAILQ_FIRST(&client->io.errands)) != NULL) {
        STAILQ_REMOVE_HEAD(&client->io.errands, entry);
        if (connection->link != NULL)
            dial(connection);
        else
            free_connection(connection);
    }
}

static void set_alarm(struct pawl_client *client, uint64_t alarm_us)
{
    client->io.alarm_us = alarm_us;
    struct itimerspec when = {0};
    if (alarm_us != CLIENT_NEVER)
        when.it_value =
            (struct timespec){(time_t)(alarm_us / 1000000), (long)(alarm_us % 1000000) * 1000};
    timerfd_settime(client->io.alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* An alarm that is too early is left to ring, which costs less than moving it at every turn. One
 * that is far off was an idle client's, and moving that costs less than waking the thread. */
static void flush(struct pawl_client *client)
{
    uint64_t now_ms = clock_now_ms();
    client_flush(client->core, now_ms);
    uint64_t deadline_ms = client_deadline_ms(client->core);
    uint64_t alarm_us = deadline_ms != CLIENT_NEVER ? deadline_ms * 1000 : CLIENT_NEVER;
    bool lingered = atomic_exchange_explicit(&client->io.lingering, false, memory_order_relaxed);
    bool is_far_off = client->io.alarm_us > (now_ms + FAR_OFF_MS) * 1000;
    if (lingered || alarm_us < client->io.alarm_us ||
        (is_far_off && alarm_us != client->io.alarm_us))
        set_alarm(client, alarm_us);
}

void shell_flush(struct pawl_client *client)
{
    if (client->core != NULL && client_needs_flush(client->core)) flush(client);
}

void shell_flush_soon(struct pawl_client *client)
{
    if (client->core == NULL || !client_needs_flush(client->core)) return;
    if (atomic_load_explicit(&client->io.lingering, memory_order_relaxed)) return;
    /* As with Nagle's rule, a lone call leaves at once; that also saves setting the alarm twice. */
    if (client_is_idle(client->core) &&
        !atomic_load_explicit(&client->dispatch.more_follow, memory_order_relaxed)) {
        flush(client);
        return;
    }
    atomic_store_explicit(&client->io.lingering, true, memory_order_relaxed);
    uint64_t alarm_us = clock_now_us() + LINGER_US;
    if (alarm_us < client->io.alarm_us) set_alarm(client, alarm_us);
}

static void on_alarm(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct pawl_client *client = ev_userdata(loop);
    uint64_t rings;
    if (read(watcher->fd, &rings, sizeof rings) > 0) client->io.alarm_us = CLIENT_NEVER;
}

static void on_wake(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)watcher;
    (void)events;
    const struct pawl_client *client = ev_userdata(loop);
    if (client->io.stopping) ev_break(loop, EVBREAK_ALL);
}

/* Runs before each poll, so after all the input that the last one brought. */
static void on_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)watcher;
    (void)events;
    struct pawl_client *client = ev_userdata(loop);
    do {
        run_errands(client);
        flush(client);
    } while (!STAILQ_EMPTY(&client->io.errands));
}

static void before_poll(struct ev_loop *loop)
{
    shell_unlock(ev_userdata(loop));
}

static void after_poll(struct ev_loop *loop)
{
    shell_lock(ev_userdata(loop));
}

static void *run(void *argument)
{
    struct pawl_client *client = argument;
    pthread_setname_np(pthread_self(), "pawl-io");
    shell_lock(client);
    ev_run(client->io.loop, 0);
    shell_unlock(client);
    return NULL;
}

static struct client *create_core(struct pawl_client *client, const struct client_config *config)
{
    char host[PAWL_MAX_LABEL] = "";
    if (gethostname(host, sizeof host - 1) != 0 || !text_is_utf8(text_of(host))) host[0] = '\0';
    struct client_settings settings = {
        .effects = {client, on_core_dial, on_core_send, on_core_close, shell_on_complete,
                    shell_on_overdue, shell_on_event, shell_on_events_ready},
        .lineage = config->lineage,
        .addresses = (const char *const *)config->replicas.items,
        .address_count = config->replicas.count,
        .host = text_of(host),
        .pid = (uint32_t)getpid(),
    };
    random_fill(settings.seed, sizeof settings.seed);
    return client_create(&settings);
}

static int start_loop(struct pawl_client *client)
{
    int alarm = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (alarm < 0) return errno;
    struct ev_loop *loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    if (loop == NULL) {
        close(alarm);
        return EMFILE;
    }
    client->io.loop = loop;
    client->io.alarm_us = CLIENT_NEVER;
    ev_set_userdata(loop, client);
    ev_set_loop_release_cb(loop, before_poll, after_poll);
    ev_io_init(&client->io.alarm, on_alarm, alarm, EV_READ);
    ev_io_start(loop, &client->io.alarm);
    ev_prepare_init(&client->io.turn, on_turn);
    ev_prepare_start(loop, &client->io.turn);
    ev_async_init(&client->io.wake, on_wake);
    ev_async_start(loop, &client->io.wake);
    return shell_start_thread(&client->io.thread, run, client);
}

enum pawl_status shell_io_start(struct pawl_client *client, const struct client_config *config)
{
    STAILQ_INIT(&client->io.errands);
    /* Or a program that exits with a client open would free OpenSSL under the I/O thread. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    char *problem = NULL;
    struct tls_options files = {config->ca, config->certificate, config->key, false};
    client->io.tls = tls_open(&files, &problem);
    if (client->io.tls == NULL) {
        shell_fail(PAWL_BAD_CONFIG, "%s", problem);
        free(problem);
        return PAWL_BAD_CONFIG;
    }
    client->core = create_core(client, config);
    int error = start_loop(client);
    client->io.started = error == 0;
    if (error == 0) return PAWL_OK;
    return shell_fail(PAWL_SYSTEM_ERROR, "cannot start a client: %s", strerror(error));
}

void shell_io_stop(struct pawl_client *client)
{
    if (client->io.started) {
        shell_lock(client);
        client->io.stopping = true;
        ev_async_send(client->io.loop, &client->io.wake);
        shell_unlock(client);
        pthread_join(client->io.thread, NULL);
    }
    shell_lock(client);
    client_destroy(client->core);
    client->core = NULL;
    run_errands(client);
    if (client->io.loop != NULL) {
        ev_loop_destroy(client->io.loop);
        close(client->io.alarm.fd);
    }
    tls_close(client->io.tls);
    shell_unlock(client);
}
