#include "cell/daemon/credentials.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/net/address.h"
#include "common/net/certificates.h"
#include "common/service/expiry.h"

enum {
    POLL_S = 1,
    /* A key and its certificate may be replaced some seconds apart, which is no news. */
    QUIET_POLLS = 10
};

char *credentials_claim(struct tls *tls, const struct replica *replica, const struct config *config)
{
    if (!tls_is_external(tls)) {
        if (config->rescue_admin == NULL && config->peers.count == 0) return NULL;
        return memory_format("'peer' and 'rescue_admin' go only with 'authority = external'");
    }
    const char *own = replica_address(replica);
    struct address address;
    if (own == NULL || address_parse(own, &address) != NULL)
        return memory_format("%s does not have this replica's own address, which its certificate "
                             "must name; make the folder with 'pawl cell add'",
                             config->data);
    if (config->rescue_admin != NULL)
        log_warning("%s acts as admin; take rescue_admin out of the config once it is not needed",
                    config->rescue_admin);
    struct replica_statistics data;
    replica_statistics(replica, &data);
    return tls_claim(tls, data.cell, data.number, address.host);
}

static bool is_due(const struct credentials *credentials)
{
    return clock_wall_ms() / 1000 >= identity_due_s(tls_identity(credentials->tls));
}

static void report_expiry(struct credentials *credentials)
{
    const struct identity *own = tls_identity(credentials->tls);
    uint64_t authority_s = tls_authority_expires_s(credentials->tls);
    replica_set_expiry(credentials->replica, own, authority_s);
    credentials->checksum = tls_checksum(credentials->tls);
    credentials->was_due = is_due(credentials);
    if (credentials->was_due)
        expiry_warn("this replica's certificate", own->expires_s,
                    own->is_external ? "renew it, and pawld will read the new one"
                                     : "renew it with 'pawl cert renew' and send pawld SIGHUP");
    expiry_warn("the cell's CA", authority_s,
                own->is_external ? "ask its owner for the next one"
                                 : "rotate it with 'pawl cert rotate'");
}

static void on_reminder(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    report_expiry(CONTAINER_OF(watcher, struct credentials, reminder));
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

static void on_polled(void *owner, const char *error)
{
    struct credentials *credentials = owner;
    credentials->failed_polls = error != NULL ? credentials->failed_polls + 1 : 0;
    if (error == NULL) credentials->reload_failed = false;
    if (credentials->failed_polls == QUIET_POLLS ||
        tls_checksum(credentials->tls) != credentials->checksum)
        on_reloaded(credentials, error);
}

static void on_poll(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct credentials *credentials = CONTAINER_OF(watcher, struct credentials, poll);
    if (is_due(credentials) && !credentials->was_due) report_expiry(credentials);
    /* Over a hung file system, each try would leave another thread behind. */
    if (tls_is_reloading(credentials->tls)) return;
    int error = tls_start_reload(credentials->tls, loop, on_polled, credentials);
    if (error != 0) on_polled(credentials, thread_explain(error));
}

void credentials_start(struct credentials *credentials)
{
    report_expiry(credentials);
    ev_timer_init(&credentials->reminder, on_reminder, SECONDS_PER_DAY, SECONDS_PER_DAY);
    ev_timer_start(credentials->loop, &credentials->reminder);
    ev_timer_init(&credentials->poll, on_poll, POLL_S, POLL_S);
    if (tls_is_external(credentials->tls)) ev_timer_start(credentials->loop, &credentials->poll);
}
