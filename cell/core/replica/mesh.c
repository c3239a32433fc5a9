/* Connections to peers: who may have one, which of two to keep, and noticing a dead one. */
#include "cell/core/replica/parts.h"
#include "cell/core/replica/snapshot.h"
#include "common/api/lineage.h"

#include <inttypes.h>

/* A link is pinged, and two dials count as having crossed, within this share of the silence. */
#define SILENCE_SHARES 4

struct ping {
    uint64_t unused;
};

static const struct schema ping_schema =
    SCHEMA(SCHEMA_OPEN, struct ping, FIELD(struct ping, unused));

static uint32_t peer_of(const struct endpoint *endpoint)
{
    return endpoint->connection.identity.replica;
}

const struct paxos_members *mesh_members(const struct replica *replica)
{
    const struct paxos_members *members = paxos_members(replica->paxos);
    return members->count > 0 ? members : &replica->first_members;
}

static bool was_removed(const struct replica *replica, uint32_t peer)
{
    const struct paxos_members *members = paxos_members(replica->paxos);
    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i].number == peer) return false;
    }
    return peer < members->next_number;
}

struct endpoint *mesh_find(const struct replica *replica, uint32_t peer)
{
    struct endpoint *link = NULL;
    TAILQ_FOREACH (link, &replica->links, list_link) {
        if (peer_of(link) == peer) break;
    }
    return link;
}

size_t replica_peers(const struct replica *replica, struct replica_peer peers[PAXOS_MAX_MEMBERS])
{
    if (!replica->incarnation_stored || replica->stopped) return 0;
    const struct paxos_members *members = mesh_members(replica);
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        if (member->number == replica->number) continue;
        bool linked = mesh_find(replica, member->number) != NULL;
        peers[count++] = (struct replica_peer){member->number, member->address, linked};
    }
    return count;
}

const char *replica_address(const struct replica *replica)
{
    for (size_t i = 0; i < replica->first_members.count; i++)
        if (replica->first_members.items[i].number == replica->number)
            return replica->first_members.items[i].address;
    return NULL;
}

void replica_on_dial_refused(struct replica *replica, uint32_t peer, uint64_t now_ms)
{
    replica_set_time(replica, now_ms);
    if (!replica->stopped && mesh_find(replica, peer) == NULL)
        paxos_link_refused(replica->paxos, peer, now_ms);
}

static bool is_successor(const struct replica *replica, const struct identity *identity)
{
    if (!identity->is_replica) return false;
    if (identity->cell == replica->cell) return identity->replica == LINEAGE_SUCCESSOR_NUMBER;
    if (replica->cell == replica->lineage || lineage_rank(replica->lineage, replica->cell) != 0)
        return lineage_is_later(replica->lineage, identity->cell, replica->cell);
    /* The first release gave a restored cell no rank, but lifted its revision to the time. */
    uint64_t made_us = lineage_rank_time_us(lineage_rank(replica->lineage, identity->cell));
    return handles_revision(machine_handles(replica->machine)) < made_us;
}

void replica_on_stranger(struct replica *replica, const struct identity *identity)
{
    if (replica->stopped || !is_successor(replica, identity)) return;
    replica->replaced = true;
    replica_stop(replica, REPLICA_REPLACED_TEXT);
}

bool replica_is_replaced(const struct replica *replica)
{
    return replica->replaced;
}

static const char *identity_problem(const struct replica *replica, const struct identity *identity)
{
    if (!identity->is_replica || identity->replica == 0) return "its certificate is a client's";
    if (identity->cell != replica->cell) return "its certificate is from another cell";
    if (identity->replica == replica->number) return "it has this replica's own number";
    return NULL;
}

/* Both ends must choose alike, whichever each saw first: of two dials that crossed, the one by the
 * higher number stays. Otherwise the peer has dialed because the old connection is dead. */
static bool loses_to(const struct replica *replica, const struct endpoint *endpoint,
                     const struct endpoint *old)
{
    bool by_higher = endpoint->dialed == (replica->number > peer_of(endpoint));
    return old->dialed != endpoint->dialed && !by_higher &&
           replica->now_ms < old->opened_ms + replica->settings.link_silence_ms / SILENCE_SHARES;
}

void mesh_on_opened(struct replica *replica, struct endpoint *endpoint)
{
    const struct identity *identity = &endpoint->connection.identity;
    replica_on_stranger(replica, identity);
    /* A peer of this cell presents a successor's certificate when it looks for an older cell. */
    if (replica->stopped || identity->replica == LINEAGE_SUCCESSOR_NUMBER) {
        endpoint_close(replica, endpoint);
        return;
    }
    const char *problem = identity_problem(replica, identity);
    if (problem != NULL) {
        replica->counters[REPLICA_COUNT_CONNECTION_REFUSED]++;
        if (replica_may_log_refusal(replica))
            replica_log(replica, "refused %s as a peer: %s", identity->name, problem);
    }
    /* No peer may learn an incarnation that a crash could make this replica forget. */
    if (problem != NULL || !replica->incarnation_stored) {
        endpoint_close(replica, endpoint);
        return;
    }
    struct endpoint *old = mesh_find(replica, peer_of(endpoint));
    if (old != NULL && loses_to(replica, endpoint, old)) {
        replica->counters[REPLICA_COUNT_DIALS_CROSSED]++;
        endpoint_close(replica, endpoint);
        return;
    }
    if (old != NULL) endpoint_close(replica, old);
    endpoint_move(endpoint, &replica->links);
    budgets_on_link_up(replica, endpoint);
    paxos_link_up(replica->paxos, peer_of(endpoint), replica->now_ms);
}

/* A removed member keeps its link only long enough for paxos to tell it so. */
void mesh_on_input(struct replica *replica, struct endpoint *endpoint, bool partial)
{
    if (endpoint->list != &replica->links || was_removed(replica, peer_of(endpoint))) return;
    endpoint->heard_ms = replica->now_ms;
    if (partial) paxos_link_busy(replica->paxos, peer_of(endpoint), replica->now_ms);
}

bool mesh_on_message(struct replica *replica, struct endpoint *endpoint,
                     const struct rpc_message *message)
{
    uint32_t peer = peer_of(endpoint);
    if (message->type != RPC_NOTIFICATION) return false;
    if (bytes_start_with(text_bytes(message->method), text_bytes(TEXT(PAXOS_METHOD_PREFIX))))
        return paxos_receive(replica->paxos, peer, message, replica->now_ms);
    if (was_removed(replica, peer)) return true;
    if (text_equal(message->method, BUDGET_METHOD))
        return budgets_on_message(replica, endpoint, message);
    if (text_equal(message->method, SNAPSHOT_PART_METHOD))
        return incoming_on_part(replica, peer, message);
    if (text_equal(message->method, SNAPSHOT_PROGRESS_METHOD))
        return outgoing_on_progress(replica, peer, message);
    return true; /* A ping, or something from a later release. */
}

void mesh_on_closed(struct replica *replica, struct endpoint *endpoint)
{
    outgoing_on_link_down(replica, peer_of(endpoint));
    incoming_on_link_down(replica, peer_of(endpoint));
    paxos_link_down(replica->paxos, peer_of(endpoint), replica->now_ms);
}

/* After a partition TCP may back off for minutes, and after a peer's power cut it may never notice;
 * a new dial is quicker than either. */
void mesh_on_turn(struct replica *replica)
{
    uint64_t silence_ms = replica->settings.link_silence_ms;
    struct endpoint *link = NULL;
    struct endpoint *next = NULL;
    TAILQ_FOREACH_SAFE (link, &replica->links, list_link, next) {
        if (replica_overdue(replica, link->heard_ms + silence_ms)) {
            replica->counters[REPLICA_COUNT_LINK_SILENT]++;
            replica_log(replica, "closed the link to replica %" PRIu32 ": %s", peer_of(link),
                        was_removed(replica, peer_of(link)) ? "it was removed" : "it went silent");
            endpoint_close(replica, link);
        } else if (connection_unsent(&link->connection) == 0 &&
                   replica_overdue(replica, link->sent_ms + silence_ms / SILENCE_SHARES)) {
            rpc_write_notification(connection_output(&link->connection), TEXT("ping"), &ping_schema,
                                   &(struct ping){0});
            replica_wake_by(replica, replica->now_ms + silence_ms / SILENCE_SHARES + 1);
        }
    }
}
