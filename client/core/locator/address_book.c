/* The addresses at which the cell may be found, and how each has behaved. Those of client.conf are
 * kept for good, since a name can come to mean another host; the rest follow the membership. */
#include "client/core/state.h"

#include <stdlib.h>

/* A fail-over takes milliseconds, so the first tries wait for nothing. */
#define FREE_TRIES 2
#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 1000
#define DIAL_MS 2000
#define MAX_DOUBLINGS 2

struct client_peer *client_peer_add(struct client *client, struct text address)
{
    struct client_search *search = &client->search;
    for (size_t i = 0; i < search->peer_count; i++)
        if (text_equal(text_of(search->peers[i]->address), address)) return search->peers[i];
    if (search->peer_count == CLIENT_MAX_PEERS || !text_is_printable(address)) return NULL;
    struct client_peer *peer = memory_zeroed(sizeof *peer);
    peer->address = text_copy(address);
    search->peers[search->peer_count++] = peer;
    return peer;
}

static uint64_t least_patience_ms(const struct client *client)
{
    return later_ms(DIAL_MS, client->shortest_lease_ms / 2);
}

/* To dial again is to go to the back of a busy replica's queue. If that is longer than everyone's
 * patience, it serves nobody; so patience grows each time that it runs out. */
void client_peer_dial(struct client *client, struct client_peer *peer)
{
    uint64_t patience_ms = least_patience_ms(client) << earlier_ms(peer->timeouts, MAX_DOUBLINGS);
    peer->link = client_link_dial(client, peer->address);
    peer->link->peer = peer;
    peer->link->deadline_ms = client->now_ms + patience_ms;
}

void client_peer_hurry(struct client *client, struct client_peer *peer)
{
    peer->retry_ms = peer->timeouts = 0;
    if (peer->link != NULL && !peer->link->greeted)
        peer->link->deadline_ms =
            earlier_ms(peer->link->deadline_ms, client->now_ms + least_patience_ms(client));
}

struct client_peer *client_peers_heir(const struct client_search *search)
{
    struct client_peer *best = NULL;
    for (size_t i = 0; i < search->peer_count && search->heir != 0; i++) {
        struct client_peer *peer = search->peers[i];
        if (peer->replica != search->heir && peer->listed_as != search->heir) continue;
        if (best == NULL || peer->failures < best->failures) best = peer;
    }
    return best;
}

static void free_peer(struct client_peer *peer)
{
    free(peer->address);
    free(peer->reason);
    free(peer);
}

void client_peers_free(struct client *client)
{
    for (size_t i = 0; i < client->search.peer_count; i++) free_peer(client->search.peers[i]);
    free(client->search.hint_address);
}

static uint32_t member_at(const struct client_peer *peer, member_array members)
{
    for (size_t i = 0; i < members.count; i++)
        if (text_equal(members.items[i].address, text_of(peer->address)))
            return members.items[i].id;
    return 0;
}

static void adopt_members(struct client_search *search, member_array members)
{
    search->cell_size = members.count;
    for (size_t i = 0; i < members.count; i++) {
        search->members[i] = members.items[i].id;
        if (members.items[i].id > search->highest_member)
            search->highest_member = members.items[i].id;
    }
    size_t kept = 0;
    for (size_t i = 0; i < search->peer_count; i++) {
        struct client_peer *peer = search->peers[i];
        peer->listed_as = member_at(peer, members);
        if (peer->configured || peer->link != NULL || peer->listed_as != 0)
            search->peers[kept++] = peer;
        else
            free_peer(peer);
    }
    search->peer_count = kept;
}

/* Two addresses can lead to one master, so an old list can arrive after a newer one. Believing it
 * would mark the newcomers that it lacks as removed, for good. */
static bool is_fresh(const struct client *client, const struct client_link *link,
                     const struct cell_view *view)
{
    if (view->master != view->replica || view->epoch < client->epoch) return false;
    if (view->epoch > client->epoch || link == client->master) return true;
    for (size_t i = 0; i < view->members.count && client->master == NULL; i++)
        if (view->members.items[i].id >= client->search.highest_member) return true;
    return false;
}

/* Asking the likely winner first saves each client a handshake, just when all of them want one. */
static void aim_at_heir(struct client_search *search, uint32_t heir)
{
    search->heir = heir;
    const struct client_peer *peer = client_peers_heir(search);
    /* An address that we have only been told may lead nowhere from here. */
    if (peer == NULL || (!peer->configured && peer->replica == 0)) return;
    for (size_t i = 0; i < search->peer_count; i++)
        if (search->peers[i] == peer) search->next_peer = i;
}

/* Any replica can add an address, but only the master's list is fresh enough to remove one. */
void client_peers_learn(struct client *client, const struct client_link *link,
                        const struct cell_view *view)
{
    member_array members = view->members;
    if (members.count == 0 || members.count > CLIENT_MAX_PEERS) return;
    bool fresh = is_fresh(client, link, view);
    if (fresh) adopt_members(&client->search, members);
    for (size_t i = 0; i < members.count; i++) {
        struct client_peer *peer = client_peer_add(client, members.items[i].address);
        if (peer != NULL) peer->listed_as = members.items[i].id;
    }
    for (size_t i = 0; i < client->search.peer_count && client->effects.may_dial != NULL; i++)
        client->effects.may_dial(client->effects.context, client->search.peers[i]->address);
    if (fresh) aim_at_heir(&client->search, view->heir);
    /* Only the master is believed, or two that differed would have us dial to and fro. */
    if (client->master != NULL && link != client->master && view->heir != 0 &&
        view->heir != client->search.heir)
        client->master->members_are_stale = true;
}

/* Numbers rise and are never reused, so one above all that we know may be a newcomer's. */
bool client_peers_know_removed(const struct client *client, uint32_t replica)
{
    const struct client_search *search = &client->search;
    for (size_t i = 0; i < search->cell_size; i++)
        if (search->members[i] == replica) return false;
    return replica <= search->highest_member;
}

static bool majority_refuses(const struct client_search *search)
{
    size_t count = 0;
    for (size_t i = 0; i < search->peer_count; i++) count += search->peers[i]->refusal != PAWL_OK;
    return count > search->cell_size / 2;
}

/* Sessions that are open go on trying until they expire, since a new certificate may mend it. */
static void refuse_calls(struct client *client, const struct client_peer *peer)
{
    struct refusal refusal;
    refuse(&refusal, peer->refusal, "%s: %s", peer->address, peer->reason);
    struct client_session *session, *next;
    TAILQ_FOREACH_SAFE (session, &client->sessions, entry, next) {
        if (session->phase == SESSION_OPENING || session->released)
            client_session_end(session, refusal.failure);
        else
            client_queue_refuse_unsent(session, refusal.failure);
    }
    client_operations_refuse(client, refusal.failure);
}

void client_peer_on_failure(struct client *client, struct client_peer *peer,
                            enum pawl_status status, struct text reason)
{
    peer->answers = false;
    peer->refusal = status == PAWL_NOT_SENT ? PAWL_OK : status;
    free(peer->reason);
    peer->reason = text_copy(reason);
    peer->retry_ms = client->now_ms;
    if (++peer->failures > FREE_TRIES || peer->refusal != PAWL_OK) {
        uint32_t doublings = peer->failures < 10 ? peer->failures : 10;
        uint64_t pause_ms =
            earlier_ms(((uint64_t)FIRST_PAUSE_MS << doublings) >> FREE_TRIES, LONGEST_PAUSE_MS);
        peer->retry_ms += pause_ms / 2 + client_random(client) % (pause_ms / 2 + 1);
    }
    if (peer->refusal == PAWL_OK || client->master != NULL) return;
    /* One refusal may be that replica's own fault, so ask the others at once. */
    client->search.width = CLIENT_MAX_PEERS;
    if (majority_refuses(&client->search)) refuse_calls(client, peer);
}

void client_peers_explain(const struct client *client, struct refusal *refusal)
{
    const struct client_peer *failed = NULL;
    size_t answering = 0;
    for (size_t i = 0; i < client->search.peer_count; i++) {
        const struct client_peer *peer = client->search.peers[i];
        answering += peer->answers;
        if (peer->reason != NULL && (failed == NULL || peer->refusal != PAWL_OK)) failed = peer;
    }
    /* Each replica counts its own connections, so the master alone may have refused one. */
    bool refused = failed != NULL && failed->refusal != PAWL_OK &&
                   (answering == 0 || failed->refusal == PAWL_OVER_LIMIT);
    if (client->master != NULL)
        refuse(refusal, PAWL_NOT_SENT, "the cell's master, at %s, did not answer in time",
               client->master->peer->address);
    else if (refused)
        refuse(refusal, failed->refusal, "%s: %s", failed->address, failed->reason);
    else if (answering > 0)
        refuse(refusal, PAWL_NOT_SENT,
               "the cell has no master that can be reached, though %zu of its %zu replicas "
               "answered",
               answering, client->search.cell_size);
    else if (failed != NULL)
        refuse(refusal, PAWL_NOT_SENT, "no replica of the cell can be reached (%s: %s)",
               failed->address, failed->reason);
    else
        refuse(refusal, PAWL_NOT_SENT, "no replica of the cell answered in time");
}
