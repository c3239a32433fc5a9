#include "cell/daemon/credentials.h"

#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/net/certificates.h"
#include "common/service/expiry.h"

static void report_expiry(struct credentials *credentials)
{
    uint64_t certificate_s = tls_identity(credentials->tls)->expires_s;
    uint64_t authority_s = tls_authority_expires_s(credentials->tls);
    replica_set_expiry(credentials->replica, certificate_s, authority_s);
    expiry_warn("this replica's certificate", certificate_s,
                "renew it with 'pawl cert renew' and send pawld SIGHUP");
    expiry_warn("the cell's CA", authority_s, "rotate it with 'pawl cert rotate'");
}

static void on_reminder(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    report_expiry(CONTAINER_OF(watcher, struct credentials, reminder));
}

void credentials_start(struct credentials *credentials)
{
    report_expiry(credentials);
    ev_timer_init(&credentials->reminder, on_reminder, SECONDS_PER_DAY, SECONDS_PER_DAY);
    ev_timer_start(credentials->loop, &credentials->reminder);
}

static void on_reloaded(void *owner, const char *error)
{
    struct credentials *credentials = owner;
    credentials->reload_failed = error != NULL;
    if (error != NULL) {
        log_error("did not reload the certificates, and goes on with the old ones: %s", error);
        return;
    }
    log_info("reloaded the certificates");
    report_expiry(credentials);
    streams_verify(credentials->streams);
}

void credentials_reload(struct credentials *credentials)
{
    int error = tls_start_reload(credentials->tls, credentials->loop, on_reloaded, credentials);
    if (error != 0) on_reloaded(credentials, thread_explain(error));
}
