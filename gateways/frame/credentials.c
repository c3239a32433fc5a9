#include "gateways/frame/credentials.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/thread.h"
#include "common/net/certificates.h"
#include "common/service/expiry.h"
#include "common/service/metric.h"

#include <stdlib.h>

enum {
    RELOAD_INTERVAL_S = 5
};

static void review(struct credentials *credentials)
{
    credentials->checksum = tls_checksum(credentials->tls);
    credentials->reviewed_s = clock_wall_ms() / 1000;
    const struct identity *own = tls_identity(credentials->tls);
    if (credentials->reviewed_s >= identity_due_s(own))
        expiry_warn("the gateway's TLS certificate", own->expires_s,
                    "renew it, and the gateway will read the new one");
    if (!tls_may_serve(credentials->tls))
        log_warning("%s was not issued for a server, so clients that verify it will refuse it; "
                    "use one from \"pawl cert issue NAME --host HOST\", or give --tls-cert",
                    credentials->certificate);
}

static void on_reloaded(void *owner, const char *error)
{
    struct credentials *credentials = owner;
    const char *before = credentials->complaint;
    if (error != NULL && (before == NULL || strcmp(before, error) != 0))
        log_error("did not reload the certificates, and goes on with the old ones: %s", error);
    free(credentials->complaint);
    credentials->complaint = error != NULL ? text_copy(text_of(error)) : NULL;

    bool is_new = tls_checksum(credentials->tls) != credentials->checksum;
    if (is_new) log_info("reloaded the certificates");
    if (is_new || clock_wall_ms() / 1000 >= credentials->reviewed_s + SECONDS_PER_DAY)
        review(credentials);
}

void credentials_reload(struct credentials *credentials)
{
    if (credentials->tls == NULL) return;
    int error = tls_start_reload(credentials->tls, credentials->loop, on_reloaded, credentials);
    if (error != 0) on_reloaded(credentials, thread_explain(error));
}

static void on_reload_due(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct credentials *credentials = CONTAINER_OF(watcher, struct credentials, reload);
    /* Over a hung file system, each try would leave another thread behind. */
    if (!tls_is_reloading(credentials->tls)) credentials_reload(credentials);
}

char *credentials_open(struct credentials *credentials, struct ev_loop *loop,
                       const struct tls_options *files)
{
    char *error = NULL;
    *credentials = (struct credentials){tls_open(files, &error), loop, files->certificate};
    if (error != NULL) return error;
    review(credentials);
    ev_timer_init(&credentials->reload, on_reload_due, RELOAD_INTERVAL_S, RELOAD_INTERVAL_S);
    ev_timer_start(loop, &credentials->reload);
    return NULL;
}

void credentials_write_metrics(const struct credentials *credentials, struct buffer *page)
{
    if (credentials->tls == NULL) return;
    metric_gauge(page, "pawl_gateway_certificate_expiry_timestamp_seconds",
                 tls_identity(credentials->tls)->expires_s,
                 "When the certificate that the gateway shows its clients expires.");
    metric_gauge(page, "pawl_gateway_certificate_due_timestamp_seconds",
                 identity_due_s(tls_identity(credentials->tls)), "When its renewal is overdue.");
    metric_gauge(page, "pawl_gateway_certificate_reload_failed", credentials->complaint != NULL,
                 "1 if the last reload failed, so that older credentials are in use.");
}

void credentials_close(struct credentials *credentials)
{
    if (credentials->tls == NULL) return;
    ev_timer_stop(credentials->loop, &credentials->reload);
    tls_close(credentials->tls);
    free(credentials->complaint);
    *credentials = (struct credentials){0};
}
