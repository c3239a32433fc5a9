/* Finding the master, and noticing that it has gone. While there is none, or it is quiet, a few
 * replicas each hold a `locate`, which they answer as soon as they know of a new one. */
#include "client/core/state.h"
#include "common/api/lineage.h"

#include <stdlib.h>

#define QUIET_MS 250
#define QUIET_SHARE_OF_LEASE 12
#define PATIENT_SHARE_OF_LEASE 3
/* Each further replica is asked this many times later than the last. A crowd that is kept waiting
 * would otherwise multiply the handshakes that are keeping it waiting. */
#define FIRST_WIDEN_MS 100
#define WIDEN_FACTOR 3
#define LOCATE_WAIT_MS 1000
#define ANSWER_MS 2000
/* Spare links stay for a while, so that a master that is merely slow causes no new handshakes. */
#define LINGER_MS 5000
/* How often a busy link is asked for the members, so that the client can follow them. */
#define REFRESH_MS 1000
#define LONGEST_SILENCE_MS 2000
/* A slow line is not a dead one: it gets time to carry what has been sent at this rate. */
#define SLOWEST_BYTES_PER_MS 100

void client_search_on_master_lost(struct client *client)
{
    client->master = NULL;
    client->search.standby_ms = CLIENT_NEVER;
    struct client_session *session;
    TAILQ_FOREACH (session, &client->sessions, entry) client_lease_on_detached(session);
    client_operations_on_master_lost(client);
}

static void adopt(struct client *client, struct client_link *link, const struct cell_view *view)
{
    client->master = link;
    struct client_session *session;
    TAILQ_FOREACH (session, &client->sessions, entry) client_lease_renew_soon(session);
    client_operations_on_master(client, view);
}

static void enter_cell(struct client *client, uint64_t cell)
{
    struct client_search *search = &client->search;
    search->former_cell = client->cell;
    search->highest_member = 0;
    client->cell = cell;
    client->epoch = 0;
    struct client_session *session, *next;
    TAILQ_FOREACH_SAFE (session, &client->sessions, entry, next)
        if (session->phase != SESSION_OPENING)
            client_session_end(session, client_failure(PAWL_SESSION_EXPIRED,
                                                       "the session ended when the cell was "
                                                       "restored from a backup"));
}

/* Where the master is: by the number that answered at an address, or else by its own address. */
static struct client_peer *hinted_peer(const struct client_search *search)
{
    struct client_peer *best = NULL;
    for (size_t i = 0; i < search->peer_count && search->hint != 0; i++) {
        struct client_peer *peer = search->peers[i];
        if (peer->replica != search->hint && strcmp(peer->address, search->hint_address) != 0)
            continue;
        if (best == NULL || peer->failures < best->failures) best = peer;
    }
    return best;
}

/* A replica that lags can follow a master that it does not list yet. The address is then empty. */
static void take_hint(struct client_search *search, const struct cell_view *view)
{
    struct text address = {0};
    for (size_t i = 0; i < view->members.count; i++)
        if (view->members.items[i].id == view->master) address = view->members.items[i].address;
    free(search->hint_address);
    search->hint_address = text_copy(address);
    search->hint = view->master;
}

static void on_new_epoch(struct client *client, const struct cell_view *view)
{
    struct client_search *search = &client->search;
    take_hint(search, view);
    client->epoch = view->epoch;
    if (client->master != NULL) client_link_close(client, client->master);
    struct client_peer *peer = hinted_peer(search);
    if (peer != NULL) client_peer_hurry(client, peer);
}

/* NULL if the link may be used. */
static const char *objection(const struct client *client, const struct client_link *link,
                             const struct cell_view *view, enum pawl_status *status)
{
    *status = PAWL_WRONG_CELL;
    if (client->lineage != 0 && view->lineage != client->lineage)
        return "that replica belongs to another cell: check `cell` and `replica` in client.conf";
    *status = PAWL_NOT_SENT;
    if (view->replica == 0 || (link->replica != 0 && link->replica != view->replica))
        return "its certificate is another replica's";
    if ((view->cell != 0 && view->cell == client->search.former_cell) ||
        lineage_is_later(view->lineage, client->search.latest_cell, view->cell))
        return "that replica belongs to the cell as it was before a restore";
    if (view->cell == client->cell && client_peers_know_removed(client, view->replica))
        return "that replica has been removed from the cell";
    if (link == client->master && view->master != view->replica) return "it is master no longer";
    return NULL;
}

void client_search_on_view(struct client *client, struct client_link *link,
                           const struct client_outcome *outcome)
{
    const struct cell_view *view = &outcome->result.view;
    enum pawl_status status = outcome->failure.status;
    const char *problem = status == PAWL_OK ? objection(client, link, view, &status) : NULL;
    if (problem != NULL || outcome->failure.status != PAWL_OK) {
        client_link_fail(client, link, status,
                         problem != NULL ? text_of(problem) : outcome->failure.message);
        return;
    }
    if (link->greeted) link->peer->failures = 0;
    link->peer->timeouts = 0;
    link->greeted = link->peer->answers = true;
    link->locating = false;
    link->located_ms = client->now_ms;
    link->deadline_ms = CLIENT_NEVER;
    link->peer->replica = view->replica;
    link->peer->refusal = PAWL_OK;
    client->needs_flush = true;

    if (lineage_rank(view->lineage, view->cell) != 0) client->search.latest_cell = view->cell;
    /* Only a cell with a master is believed, or a stray replica could end every session. */
    if (view->master != 0 && view->cell != client->cell) enter_cell(client, view->cell);
    if (client->cell == 0 || view->cell == client->cell) client_peers_learn(client, link, view);
    link->hears_master = view->master != 0 && view->master != view->replica;
    if (view->master == 0) return;
    link->told_epoch = view->epoch;
    if (view->epoch > client->epoch) on_new_epoch(client, view);
    if (view->epoch == client->epoch && hinted_peer(&client->search) == NULL)
        take_hint(&client->search, view);
    if (view->master == view->replica && view->epoch == client->epoch && client->master == NULL &&
        !link->closed)
        adopt(client, link, view);
}

static void locate(struct client *client, struct client_link *link, uint64_t epoch,
                   uint32_t wait_ms)
{
    link->locating = true;
    link->members_are_stale = false;
    link->located_ms = client->now_ms;
    struct request request = {.method = METHOD_LOCATE, .epoch = epoch, .locate.wait_ms = wait_ms};
    client_link_ask(client, link, &request, NULL);
}

/* Nobody waits for a renewal, and thousands of idle clients that all looked for another master
 * whenever this one was a little late would bring the cell down. */
static uint64_t idle_quiet_ms(const struct client *client)
{
    return client->shortest_lease_ms / QUIET_SHARE_OF_LEASE;
}

/* How long they go on waiting after that, before they spend a handshake. */
static uint64_t idle_patience_ms(const struct client *client)
{
    return client->shortest_lease_ms / PATIENT_SHARE_OF_LEASE;
}

static bool only_renews(const struct client_link *link)
{
    return link->waiting == link->renewals;
}

static uint64_t quiet_ms(const struct client *client)
{
    return only_renews(client->master) ? later_ms(QUIET_MS, idle_quiet_ms(client)) : QUIET_MS;
}

/* When the master should next be asked for its view. */
static uint64_t next_locate_ms(const struct client *client)
{
    const struct client_link *link = client->master;
    if (link->members_are_stale) return 0;
    if (link->waiting == 0) return CLIENT_NEVER;
    uint64_t quiet_at_ms = later_ms(link->progress_ms, link->heard_ms) + quiet_ms(client);
    if (only_renews(link)) return quiet_at_ms;
    return earlier_ms(quiet_at_ms, link->located_ms + REFRESH_MS);
}

/* A master answers a locate with no help from a quorum. So if even that goes unanswered, the link
 * itself may be dead, and a new one to the same master may do. */
static uint64_t check_master(struct client *client)
{
    struct client_link *link = client->master;
    uint64_t now_ms = client->now_ms;
    uint64_t ask_ms = next_locate_ms(client);
    if (link->waiting == 0) client->search.may_be_slow = false;
    if (!link->locating && now_ms < ask_ms) return ask_ms;
    if (!link->locating) locate(client, link, 0, 0);
    uint64_t half_lease_ms = client->shortest_lease_ms / 2;
    uint64_t due_ms =
        earlier_ms(LONGEST_SILENCE_MS, half_lease_ms) + link->waiting_bytes / SLOWEST_BYTES_PER_MS;
    if (only_renews(link)) due_ms = later_ms(due_ms, idle_patience_ms(client));
    /* Waiting on a dead link would cost the sessions, so a new one is tried while there is time to
     * renew. If that falls silent too, it is the line that is slow. */
    uint64_t patience_ms = client->search.may_be_slow ? due_ms : earlier_ms(due_ms, half_lease_ms);
    uint64_t dead_ms = later_ms(link->located_ms, link->heard_ms) + patience_ms;
    if (now_ms < dead_ms) return dead_ms;
    client->search.may_be_slow = patience_ms < due_ms;
    client_link_fail(client, link, PAWL_NOT_SENT, TEXT("it stopped answering"));
    return CLIENT_NEVER;
}

static void give_up_on(struct client *client, struct client_link *link)
{
    link->peer->timeouts++;
    client_link_fail(client, link, PAWL_NOT_SENT, TEXT("it did not answer in time"));
}

static bool is_spare(const struct client *client, const struct client_link *link)
{
    return link->peer != NULL && link != client->master;
}

/* Whether anyone is waiting for an answer, rather than only keeping sessions alive. */
static bool has_callers(const struct client *client)
{
    const struct client_session *session;
    TAILQ_FOREACH (session, &client->sessions, entry)
        if (session->phase == SESSION_OPENING || !TAILQ_EMPTY(&session->queue)) return true;
    return !TAILQ_EMPTY(&client->operations);
}

/* Dials it if it is due; else brings `wake_ms` forward to when it will be. */
static bool try_peer(struct client *client, struct client_peer *peer, uint64_t *wake_ms)
{
    if (peer == NULL || peer->link != NULL) return false;
    uint64_t retry_ms = peer->retry_ms;
    /* An idle client that has a line to one replica need not keep knocking at a dead one. */
    if (peer->failures > 1 && !TAILQ_EMPTY(&client->links) && !has_callers(client))
        retry_ms += client->shortest_lease_ms / 4;
    if (retry_ms > client->now_ms) {
        *wake_ms = earlier_ms(*wake_ms, retry_ms);
        return false;
    }
    client_peer_dial(client, peer);
    return true;
}

/* Whether some address is no member's own, and so may be another way to the master. */
static bool has_alias(const struct client_search *search)
{
    for (size_t i = 0; i < search->peer_count; i++)
        if (search->peers[i]->listed_as == 0) return true;
    return false;
}

/* Once a replica that we are listening to has named a master, and we know a way to it, more of them
 * can add nothing. An address that we have only been told may lead nowhere from here. One that
 * fails may be besieged, so an idle client with no other takes a recent word for it. */
static bool is_well_informed(const struct client *client)
{
    const struct client_peer *hinted = hinted_peer(&client->search);
    if (hinted == NULL || hinted->refusal != PAWL_OK) return false;
    bool knows_way = hinted->failures == 0 && (hinted->configured || hinted->replica != 0);
    if (!knows_way && (hinted->answers || has_alias(&client->search) || has_callers(client)))
        return false;
    const struct client_link *link;
    TAILQ_FOREACH (link, &client->links, entry) {
        bool names_master = is_spare(client, link) && link->peer != hinted && link->hears_master &&
                            link->told_epoch == client->epoch;
        if (names_master &&
            (knows_way || client->now_ms < link->heard_ms + idle_patience_ms(client)))
            return true;
    }
    return false;
}

/* Replicas that have yet to answer are spared the handshake. */
static void narrow(struct client *client)
{
    const struct client_peer *hinted = hinted_peer(&client->search);
    client->search.width = 1;
    struct client_link *link, *next;
    TAILQ_FOREACH_SAFE (link, &client->links, entry, next)
        if (is_spare(client, link) && link->replica == 0 && link->peer != hinted)
            client_link_close(client, link);
}

static void begin(struct client *client)
{
    struct client_search *search = &client->search;
    search->active = true;
    search->troubled = search->hint != 0;
    search->width = 1;
    search->widened_ms = client->now_ms;
}

static uint64_t widen(struct client *client)
{
    struct client_search *search = &client->search;
    if (is_well_informed(client)) {
        narrow(client);
        return client->now_ms + later_ms(QUIET_MS, idle_quiet_ms(client));
    }
    if (search->width >= search->peer_count) return CLIENT_NEVER;
    bool is_idle = !has_callers(client);
    uint64_t pause_ms = FIRST_WIDEN_MS;
    if (is_idle) pause_ms = later_ms(pause_ms, client->shortest_lease_ms / 4);
    for (size_t width = 1; width < search->width; width++) pause_ms *= WIDEN_FACTOR;
    uint64_t due_ms = search->widened_ms +
                      earlier_ms(pause_ms, later_ms(FIRST_WIDEN_MS, idle_patience_ms(client)));
    if (client->now_ms < due_ms) return due_ms;
    search->width++;
    /* A crowd that the heir keeps waiting spreads over the others. */
    if (is_idle) search->next_peer = client_random(client) % search->peer_count;
    search->widened_ms = client->now_ms;
    return client->now_ms + FIRST_WIDEN_MS;
}

void client_search_listen(struct client *client, struct client_link *link, uint64_t wait_ms)
{
    locate(client, link, link->told_epoch, (uint32_t)wait_ms);
    link->deadline_ms = client->now_ms + wait_ms + later_ms(ANSWER_MS, wait_ms);
}

static uint64_t news_wait_ms(const struct client *client)
{
    return later_ms(LOCATE_WAIT_MS, has_callers(client) ? 0 : client->shortest_lease_ms / 4);
}

static uint64_t ask_around(struct client *client)
{
    struct client_search *search = &client->search;
    if (!search->active) begin(client);
    uint64_t wake_ms = widen(client);
    /* After a reset, the old master and one other are tried side by side. */
    struct client_peer *hinted = hinted_peer(search);
    if (client->master == NULL) try_peer(client, hinted, &wake_ms);

    size_t asked = 0;
    struct client_link *link;
    TAILQ_FOREACH (link, &client->links, entry) {
        if (!is_spare(client, link)) continue;
        asked += link->peer != hinted;
        if (!link->greeted || link->locating) continue;
        client_search_listen(client, link, news_wait_ms(client));
    }
    for (size_t i = 0; i < search->peer_count && asked < search->width; i++)
        asked +=
            try_peer(client, search->peers[search->next_peer++ % search->peer_count], &wake_ms);
    return wake_ms;
}

static uint64_t rest(struct client *client)
{
    struct client_search *search = &client->search;
    /* A client that has only just arrived has no cause to expect trouble. */
    bool troubled = client->master != NULL && search->troubled;
    if (search->active) search->linger_ms = client->now_ms + (troubled ? LINGER_MS : 0);
    search->active = false;
    if (client->now_ms < search->linger_ms) return search->linger_ms;
    const struct client_peer *standby = client_standby_peer(client);
    struct client_link *link, *next;
    TAILQ_FOREACH_SAFE (link, &client->links, entry, next)
        if (is_spare(client, link) && link->peer != standby) client_link_close(client, link);
    return client_standby_step(client);
}

uint64_t client_search_step(struct client *client)
{
    uint64_t now_ms = client->now_ms;
    struct client_link *link, *next;
    TAILQ_FOREACH_SAFE (link, &client->links, entry, next)
        if (is_spare(client, link) && now_ms >= link->deadline_ms) give_up_on(client, link);
    uint64_t wake_ms = client->master != NULL ? check_master(client) : CLIENT_NEVER;

    bool needed = !TAILQ_EMPTY(&client->sessions) || !TAILQ_EMPTY(&client->operations);
    uint64_t start_ms = 0;
    if (client->master != NULL)
        start_ms = client->master->waiting > 0 ? client->master->progress_ms + quiet_ms(client)
                                               : CLIENT_NEVER;
    if (!needed) start_ms = CLIENT_NEVER;
    wake_ms = earlier_ms(wake_ms, now_ms >= start_ms ? ask_around(client)
                                                     : earlier_ms(rest(client), start_ms));
    TAILQ_FOREACH (link, &client->links, entry) wake_ms = earlier_ms(wake_ms, link->deadline_ms);
    return wake_ms;
}
