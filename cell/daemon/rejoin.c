#include "cell/daemon/rejoin.h"

#include "cell/core/blank/applicant.h"
#include "cell/daemon/volume.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/net/dial.h"
#include "common/service/metric.h"
#include "common/service/monitor.h"
#include "common/service/port.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TICK_MS = 200,
    DIAL_TIMEOUT_MS = 2000,
    ANSWER_MS = 5000,
    REMINDER_MS = 60000,
    MAX_COMPLAINTS = 32, /* Between two reminders. */
};

struct rejoin {
    struct ev_loop *loop;
    const struct config *config;
    struct tls *tls;
    struct applicant applicant;
    ev_timer tick;

    struct address asked;
    struct dial *dial;
    struct stream *stream;
    uint64_t hang_up_ms;

    uint64_t reminder_ms;
    uint64_t complaints[MAX_COMPLAINTS]; /* Checksums of those logged since the last reminder. */
    size_t complaint_count;

    struct port port;
    struct monitor *monitor;
    bool is_done;
    char *error;
};

static void complain(struct rejoin *rejoin, const char *reason)
{
    char *line = memory_format("%s: %s", address_format(&rejoin->asked).text, reason);
    uint64_t checksum = hash_checksum(text_bytes(text_of(line)));
    bool is_new = rejoin->complaint_count < MAX_COMPLAINTS;
    for (size_t i = 0; i < rejoin->complaint_count; i++)
        is_new &= rejoin->complaints[i] != checksum;
    if (is_new) {
        rejoin->complaints[rejoin->complaint_count++] = checksum;
        log_info("cannot rejoin through %s", line);
    }
    free(line);
}

static void hang_up(struct rejoin *rejoin, const char *reason)
{
    if (reason != NULL && reason[0] != '\0') complain(rejoin, reason);
    stream_close(rejoin->stream);
    rejoin->stream = NULL;
}

static void finish(struct rejoin *rejoin, char *error)
{
    if (rejoin->error == NULL)
        rejoin->error = error;
    else
        free(error);
    rejoin->is_done = true;
}

static size_t on_input(void *owner, struct bytes input)
{
    struct rejoin *rejoin = owner;
    struct applicant *applicant = &rejoin->applicant;
    enum applicant_verdict verdict = applicant_on_input(applicant, input);
    if (verdict == APPLICANT_TRY_AGAIN) hang_up(rejoin, applicant->reason);
    if (verdict != APPLICANT_ADMITTED) return 0;
    hang_up(rejoin, NULL);
    log_info("rejoining cell %016" PRIx64 " as replica %" PRIu32 ", a new member",
             applicant->plan.cell, applicant->plan.replica);
    finish(rejoin, volume_join(rejoin->config, &applicant->plan));
    return 0;
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    hang_up(owner, failure->message);
}

static void on_dialed(void *owner, struct stream *stream, const struct net_failure *failure)
{
    static const struct stream_callbacks callbacks = {.on_input = on_input, .on_closed = on_closed};
    struct rejoin *rejoin = owner;
    rejoin->dial = NULL;
    rejoin->stream = stream;
    if (stream == NULL) {
        complain(rejoin, failure->message);
        return;
    }
    rejoin->hang_up_ms = clock_now_ms() + ANSWER_MS;
    struct buffer request = {0};
    applicant_ask(&rejoin->applicant, &request);
    stream_start(stream, &callbacks, rejoin);
    stream_send(stream, buffer_bytes(&request));
    buffer_free(&request);
}

static void ask_next(struct rejoin *rejoin)
{
    const char *address = applicant_next(&rejoin->applicant);
    if (address == NULL || address_parse(address, &rejoin->asked) != NULL) return;
    /* The wait may outlast a certificate. If the files are unusable, the old ones go on. */
    free(tls_reload(rejoin->tls));
    rejoin->dial = dial_start(rejoin->loop, rejoin->tls, &rejoin->asked, DIAL_TIMEOUT_MS, false,
                              on_dialed, rejoin);
}

static void remind(struct rejoin *rejoin)
{
    rejoin->reminder_ms = clock_now_ms() + REMINDER_MS;
    rejoin->complaint_count = 0;
    log_warning("%s holds no data, so this replica does not vote. It rejoins by itself once a "
                "majority of its cell is running. If there is no cell yet, found one with "
                "'pawld --mark' and 'pawld --found'",
                rejoin->config->data);
}

static void on_tick(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct rejoin *rejoin = CONTAINER_OF(watcher, struct rejoin, tick);
    if (!volume_is_blank(rejoin->config)) {
        finish(rejoin, NULL);
        return;
    }
    if (clock_now_ms() >= rejoin->reminder_ms) remind(rejoin);
    if (rejoin->stream != NULL && clock_now_ms() >= rejoin->hang_up_ms)
        hang_up(rejoin, "it did not answer in time");
    if (rejoin->stream == NULL && rejoin->dial == NULL) ask_next(rejoin);
}

static void write_metrics(void *context, struct buffer *page)
{
    (void)context;
    metric_gauge(page, "pawl_ready", 0, "1 if /readyz succeeds.");
    metric_process(page);
}

static const char *unreadiness(void *context)
{
    (void)context;
    return "no data: waiting to rejoin, or for the cell to be founded";
}

static void on_port(void *owner, const struct sockets *sockets, int code, char *error)
{
    (void)code;
    struct rejoin *rejoin = owner;
    struct monitor_source source = {NULL, write_metrics, unreadiness};
    if (sockets != NULL)
        rejoin->monitor = monitor_start(rejoin->loop, &rejoin->port.address, sockets, &source);
    else
        finish(rejoin, error);
}

char *rejoin_await_data(struct ev_loop *loop, const struct config *config, const bool *is_over)
{
    struct rejoin rejoin = {loop, config};
    rejoin.applicant = (struct applicant){
        config->address, (const char *const *)config->members.items, config->members.count,
        config->cell != NULL ? strtoull(config->cell, NULL, 16) : 0, random_u64() | 1};
    /* With no number to claim, it dials as a client. */
    struct tls_options files = config_tls(config);
    files.is_replica = false;
    rejoin.tls = tls_open(&files, &rejoin.error);
    if (rejoin.tls == NULL) return rejoin.error;

    ev_now_update(loop);
    if (config->metrics != NULL) {
        rejoin.port = (struct port){loop, {}, LISTEN_AS_RESOLVED, on_port, &rejoin};
        address_parse_local(config->metrics, &rejoin.port.address);
        port_open(&rejoin.port);
    }
    ev_timer_init(&rejoin.tick, on_tick, 0, TICK_MS / 1e3);
    ev_timer_start(loop, &rejoin.tick);
    while (!rejoin.is_done && !*is_over) ev_run(loop, EVRUN_ONCE);

    ev_timer_stop(loop, &rejoin.tick);
    dial_cancel(rejoin.dial);
    hang_up(&rejoin, NULL);
    port_cancel(&rejoin.port);
    monitor_stop(rejoin.monitor);
    tls_close(rejoin.tls);
    return rejoin.error;
}
