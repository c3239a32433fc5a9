#include "cell/daemon/credentials.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/net/certificates.h"

#include <inttypes.h>

enum {
    WARNING_DAYS = 30
};

static void warn_if_near(const char *what, uint64_t expires_s, const char *remedy)
{
    uint64_t now_s = clock_wall_ms() / 1000;
    if (expires_s < now_s)
        log_error("%s has expired, so no new connection succeeds; %s", what, remedy);
    else if (expires_s - now_s < WARNING_DAYS * SECONDS_PER_DAY)
        log_warning("%s expires within %" PRIu64 " day(s); %s", what,
                    (expires_s - now_s) / SECONDS_PER_DAY + 1, remedy);
}

static void report_expiry(struct credentials *credentials)
{
    uint64_t certificate_s = tls_identity(credentials->tls)->expires_s;
    uint64_t authority_s = tls_authority_expires_s(credentials->tls);
    replica_set_expiry(credentials->replica, certificate_s, authority_s);
    warn_if_near("this replica's certificate", certificate_s,
                 "renew it with 'pawl cert renew' and send pawld SIGHUP");
    warn_if_near("the cell's CA", authority_s, "rotate it with 'pawl cert rotate'");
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
