#include "cell/core/peers/peers.h"

#include "cell/core/peers/snapshot.h"
#include "common/api/lineage.h"

#include <inttypes.h>
#include <stdlib.h>

#define BUDGET_METHOD TEXT("budget")
/* A link is pinged, and two dials count as having crossed, within this share of the silence. */
#define SILENCE_SHARES 4

/* The body of both `ping`, which leaves it zero, and `budget`. */
struct peer_figure {
    uint64_t bytes;
};

static const struct schema figure_schema =
    SCHEMA(SCHEMA_OPEN, struct peer_figure, FIELD(struct peer_figure, bytes));

void peers_init(struct peers *peers, struct connections *connections, struct storage *storage,
                const struct peers_settings *settings, const struct machine_settings *machine,
                uint64_t seed)
{
    struct runtime *runtime = connections->runtime;
    *peers = (struct peers){runtime, connections, storage->state, *settings};
    TAILQ_INIT(&peers->mesh);
    /* Transfers are numbered from a random start, so that a reply about one from before a restart
     * matches none after it. */
    peers->sender = (struct snapshot_sender){runtime,
                                             storage->state->paxos,
                                             &storage->scans,
                                             &peers->mesh,
                                             settings->snapshot_window,
                                             settings->transfer_ms,
                                             .last_transfer = seed >> 1};
    TAILQ_INIT(&peers->sender.transfers);
    peers->receiver =
        (struct snapshot_receiver){runtime, storage, &peers->mesh, *machine, settings->transfer_ms};
}

void peers_free(struct peers *peers)
{
    snapshot_send_free(&peers->sender);
    snapshot_receive_free(&peers->receiver);
}

static struct peer_connection *peer_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct peer_connection, connection);
}

static bool was_removed(const struct peers *peers, uint32_t number)
{
    const struct paxos_members *members = paxos_members(peers->state->paxos);
    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i].number == number) return false;
    }
    return number < members->next_number;
}

static void unlink_peer(struct peers *peers, struct peer_connection *peer)
{
    if (!peer->linked) return;
    TAILQ_REMOVE(&peers->mesh, peer, entry);
    peer->linked = false;
    if (peers->runtime->stopped) return;
    snapshot_send_on_link_down(&peers->sender, peer_number(peer));
    snapshot_receive_on_link_down(&peers->receiver, peer_number(peer));
    paxos_link_down(peers->state->paxos, peer_number(peer), peers->runtime->now_ms);
}

static void close_peer(struct peers *peers, struct peer_connection *peer)
{
    connection_close(&peer->connection);
    unlink_peer(peers, peer);
}

/* Whether the certificate is that of a replica of a cell that was restored from this one. */
static bool is_successor(const struct replica_state *state, const struct identity *identity)
{
    if (!identity->is_replica) return false;
    if (identity->cell == state->cell) return identity->replica == LINEAGE_SUCCESSOR_NUMBER;
    if (state->cell == state->lineage || lineage_rank(state->lineage, state->cell) != 0)
        return lineage_is_later(state->lineage, identity->cell, state->cell);
    /* The first release gave a restored cell no rank, but lifted its revision to the time. */
    uint64_t made_us = lineage_rank_time_us(lineage_rank(state->lineage, identity->cell));
    return handles_revision(replica_state_handles(state)) < made_us;
}

void peers_on_stranger(struct peers *peers, const struct identity *identity)
{
    if (peers->runtime->stopped || !is_successor(peers->state, identity)) return;
    peers->replaced = true;
    runtime_stop(peers->runtime, REPLICA_REPLACED_TEXT);
}

static bool names_known_host(const struct peers *peers, const struct connection *connection)
{
    const struct paxos_members *members = replica_state_members(peers->state);
    for (size_t i = 0; i < members->count; i++)
        if (connection_names(connection, members->items[i].address)) return true;
    for (size_t i = 0; i < peers->settings.other_address_count; i++)
        if (connection_names(connection, peers->settings.other_addresses[i])) return true;
    return false;
}

/* Whoever holds any certificate of an external CA can claim any cell and number. */
static bool is_believed(const struct peers *peers, const struct connection *connection)
{
    const struct identity *identity = &connection->identity;
    if (!identity->is_external) return true;
    const struct paxos_members *members = replica_state_members(peers->state);
    for (size_t i = 0; i < members->count && identity->cell == peers->state->cell; i++) {
        if (members->items[i].number == identity->replica)
            return connection_names(connection, members->items[i].address);
    }
    return names_known_host(peers, connection);
}

static const char *identity_problem(const struct replica_state *state,
                                    const struct identity *identity)
{
    if (!identity->is_replica || identity->replica == 0) return "its certificate is a client's";
    if (identity->cell != state->cell) return "its certificate is from another cell";
    if (identity->replica == state->number) return "it has this replica's own number";
    return NULL;
}

/* When two replicas dial each other at once, both must keep the same connection, whichever each saw
 * first: the one that the higher number dialed. In any other case the peer has dialed because the
 * old connection is dead, so the new one wins. */
static bool loses_to(const struct peers *peers, const struct peer_connection *peer,
                     const struct peer_connection *old)
{
    bool by_higher = peer->dialed == (peers->state->number > peer_number(peer));
    uint64_t crossing_ms = peers->settings.link_silence_ms / SILENCE_SHARES;
    return old->dialed != peer->dialed && !by_higher &&
           peers->runtime->now_ms < old->connection.opened_ms + crossing_ms;
}

static void note_refused(struct peers *peers, const struct identity *identity, const char *problem)
{
    peers->runtime->counters[REPLICA_COUNT_CONNECTION_REFUSED]++;
    runtime_log_sparingly(peers->runtime, "refused %s as a peer: %s", identity->name, problem);
}

static bool may_link(struct peers *peers, const struct peer_connection *peer)
{
    struct runtime *runtime = peers->runtime;
    const struct identity *identity = &peer->connection.identity;
    /* A peer of this cell presents a successor's certificate when it looks for an older cell. */
    if (runtime->stopped || identity->replica == LINEAGE_SUCCESSOR_NUMBER) return false;
    const char *problem = identity_problem(peers->state, identity);
    if (problem != NULL) {
        note_refused(peers, identity, problem);
        return false;
    }
    /* No peer may learn an incarnation that a crash could make this replica forget. */
    if (!peers->state->incarnation_stored) return false;
    const struct peer_connection *old = mesh_find(&peers->mesh, peer_number(peer));
    if (old == NULL || !loses_to(peers, peer, old)) return true;
    runtime->counters[REPLICA_COUNT_DIALS_CROSSED]++;
    return false;
}

struct connection *peers_on_opened(struct peers *peers, void *stream,
                                   const struct identity *identity, bool dialed)
{
    struct peer_connection *peer = memory_allocate(sizeof *peer);
    *peer = (struct peer_connection){.dialed = dialed, .heard_ms = peers->runtime->now_ms};
    connection_init(&peer->connection, peers->connections, stream, identity, true);
    bool believed = is_believed(peers, &peer->connection);
    if (believed)
        peers_on_stranger(peers, identity);
    else
        note_refused(peers, identity, "its certificate does not name the host of such a member");
    if (!believed || !may_link(peers, peer)) {
        connection_close(&peer->connection);
        return &peer->connection;
    }
    struct peer_connection *old = mesh_find(&peers->mesh, peer_number(peer));
    if (old != NULL) close_peer(peers, old);
    peer->linked = true;
    TAILQ_INSERT_TAIL(&peers->mesh, peer, entry);
    /* The budget goes first, so a master knows that of every peer that it has heard from. */
    if (peers->settings.budget_bytes != 0)
        rpc_write_notification(connection_output(&peer->connection), BUDGET_METHOD, &figure_schema,
                               &(struct peer_figure){peers->settings.budget_bytes});
    paxos_link_up(peers->state->paxos, peer_number(peer), peers->runtime->now_ms);
    return &peer->connection;
}

void peers_on_closed(struct peers *peers, struct connection *connection)
{
    unlink_peer(peers, peer_of(connection));
    connection_free(connection);
    free(peer_of(connection));
}

static bool on_budget(struct peers *peers, struct peer_connection *peer,
                      const struct rpc_message *message)
{
    struct peer_figure budget;
    if (!decoder_convert(&peers->runtime->decoder, &message->body, &figure_schema, &budget) ||
        budget.bytes > INT64_MAX)
        return false;
    peer->budget_bytes = budget.bytes;
    return true;
}

static bool on_message(void *context, struct connection *connection,
                       const struct rpc_message *message)
{
    struct peers *peers = context;
    uint32_t number = peer_number(peer_of(connection));
    if (message->type != RPC_NOTIFICATION) return false;
    if (bytes_start_with(text_bytes(message->method), text_bytes(TEXT(PAXOS_METHOD_PREFIX))))
        return paxos_receive(peers->state->paxos, number, message, peers->runtime->now_ms);
    if (was_removed(peers, number)) return true;
    if (text_equal(message->method, BUDGET_METHOD))
        return on_budget(peers, peer_of(connection), message);
    if (text_equal(message->method, SNAPSHOT_PART_METHOD))
        return snapshot_receive_on_part(&peers->receiver, number, message);
    if (text_equal(message->method, SNAPSHOT_PROGRESS_METHOD))
        return snapshot_send_on_progress(&peers->sender, number, message);
    return true; /* A ping, or something from a later release. */
}

size_t peers_on_input(struct peers *peers, struct connection *connection, struct bytes input)
{
    struct peer_connection *peer = peer_of(connection);
    size_t consumed = 0;
    while (consumed < input.size && !connection->closing) {
        size_t size = connection_receive(connection, bytes_after(input, consumed),
                                         PAXOS_MAX_MESSAGE_BYTES, on_message, peers);
        if (size == 0) break;
        consumed += size;
    }
    if (connection->closing) unlink_peer(peers, peer);
    /* A removed member counts as silent, so it keeps its link only until Paxos has told it so. */
    if (!peer->linked || was_removed(peers, peer_number(peer))) return consumed;
    peer->heard_ms = peers->runtime->now_ms;
    if (consumed < input.size)
        paxos_link_busy(peers->state->paxos, peer_number(peer), peers->runtime->now_ms);
    return consumed;
}

/* After a partition TCP may back off for minutes, and after a peer's power cut it may never notice.
 * Closing a silent link leads to a new dial, which is quicker than either. */
void peers_check_links(struct peers *peers)
{
    struct runtime *runtime = peers->runtime;
    uint64_t silence_ms = peers->settings.link_silence_ms;
    uint64_t ping_ms = silence_ms / SILENCE_SHARES;
    struct peer_connection *peer = NULL;
    struct peer_connection *next = NULL;
    TAILQ_FOREACH_SAFE (peer, &peers->mesh, entry, next) {
        if (runtime_overdue(runtime, peer->heard_ms + silence_ms)) {
            runtime->counters[REPLICA_COUNT_LINK_SILENT]++;
            runtime_log(runtime, "closed the link to replica %" PRIu32 ": %s", peer_number(peer),
                        was_removed(peers, peer_number(peer)) ? "it was removed"
                                                              : "it went silent");
            close_peer(peers, peer);
        } else if (connection_unsent(&peer->connection) == 0 &&
                   runtime_overdue(runtime, peer->connection.sent_ms + ping_ms)) {
            rpc_write_notification(connection_output(&peer->connection), TEXT("ping"),
                                   &figure_schema, &(struct peer_figure){0});
            runtime_wake_by(runtime, runtime->now_ms + ping_ms + 1);
        }
    }
}
