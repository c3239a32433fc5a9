#include "client/core/locator/monitor.h"

/* A slow line is not a dead one: it gets time to carry what has been sent at this rate. */
#define SLOWEST_BYTES_PER_MS 100

void master_monitor_on_new_link(struct master_monitor *monitor)
{
    monitor->member_changes = 0;
    monitor->wants_view = false;
}

void master_monitor_on_result(struct master_monitor *monitor, const struct result *result)
{
    if (result->member_changes <= monitor->member_changes) return;
    monitor->member_changes = result->member_changes;
    monitor->wants_view = monitor->contacts->transport->runtime->needs_flush = true;
}

static bool only_renews(const struct client_link *link)
{
    return link->waiting == link->renewals;
}

static uint64_t timeout_ms(const struct master_monitor *monitor, enum locator_timeout which)
{
    const struct contacts *contacts = monitor->contacts;
    return locator_timeout_ms(contacts->timeouts, which, only_renews(contacts->master->link), 0);
}

uint64_t master_monitor_late_ms(const struct master_monitor *monitor)
{
    const struct client_link *link = monitor->contacts->master->link;
    return link->waiting > 0 ? link->progress_ms + timeout_ms(monitor, TIMEOUT_QUIET)
                             : CLIENT_NEVER;
}

/* When the master should next be asked for its view. */
static uint64_t next_ask_ms(const struct master_monitor *monitor)
{
    const struct contact *master = monitor->contacts->master;
    const struct client_link *link = master->link;
    if (monitor->wants_view) return 0;
    if (link->waiting == 0) return CLIENT_NEVER;
    uint64_t quiet_ms = MAX(link->progress_ms, link->heard_ms) + timeout_ms(monitor, TIMEOUT_QUIET);
    if (only_renews(link)) return quiet_ms;
    uint64_t refresh_ms = master->located_ms + timeout_ms(monitor, TIMEOUT_REFRESH);
    return MIN(quiet_ms, refresh_ms);
}

/* A master answers a locate with no help from a quorum. So if even that goes unanswered, the link
 * itself may be dead, and a new link to the same master may work. */
uint64_t master_monitor_step(struct master_monitor *monitor)
{
    struct contact *master = monitor->contacts->master;
    struct client_link *link = master->link;
    uint64_t now_ms = link->transport->runtime->now_ms;
    if (link->waiting == 0) monitor->may_be_slow = false;
    if (master->state == CONTACT_READY) {
        uint64_t ask_ms = next_ask_ms(monitor);
        if (now_ms < ask_ms) return ask_ms;
        monitor->wants_view = false;
        contact_ask(master);
    }
    /* Waiting out a large send on a dead link would cost the sessions, so a new link is tried while
     * there is time to renew. If that one falls silent too, the line is slow, and we wait. */
    uint64_t full_ms =
        timeout_ms(monitor, TIMEOUT_SILENCE) + link->waiting_bytes / SLOWEST_BYTES_PER_MS;
    uint64_t rescue_ms = timeout_ms(monitor, TIMEOUT_RESCUE);
    bool cut_short = !monitor->may_be_slow && rescue_ms < full_ms;
    uint64_t dead_ms = MAX(master->located_ms, link->heard_ms) + (cut_short ? rescue_ms : full_ms);
    if (now_ms < dead_ms) return dead_ms;
    monitor->may_be_slow = cut_short;
    client_link_fail(link, PAWL_NOT_SENT, TEXT("it stopped answering"));
    return CLIENT_NEVER;
}
