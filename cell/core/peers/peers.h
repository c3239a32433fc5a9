/* cell/core/peers/peers.h: the side of a replica that faces the other replicas. It decides who may
 * have a link and which of two connections to keep, notices a dead link, and hands each message to
 * Paxos or to a snapshot's transfer. No I/O; one thread only. */
#pragma once

#include "cell/core/peers/snapshot_receive.h"
#include "cell/core/peers/snapshot_send.h"

#define REPLICA_REPLACED_TEXT                                                                      \
    "a restore has replaced this replica's cell, so it has stopped for good. Its data is intact; " \
    "disable its service."

struct peers_settings {
    uint64_t budget_bytes;    /* How much state it tells its peers that it can hold [what fits]. */
    uint32_t snapshot_window; /* Parts sent and not yet stored [8]. */
    uint64_t transfer_ms;     /* A snapshot or a backup that stands still is given up [30,000]. */
    uint64_t link_silence_ms; /* A link this quiet is closed; pings keep it busy [4,000]. */
    /* Under an external CA, the hosts of these count as members' hosts. They are not copied. */
    const char *const *other_addresses;
    size_t other_address_count;
};

struct peers {
    struct runtime *runtime;
    struct connections *connections;
    const struct replica_state *state;
    struct peers_settings settings;
    struct mesh mesh;
    struct snapshot_sender sender;
    struct snapshot_receiver receiver;
    bool replaced; /* The replica stopped because a restore has replaced its cell. */
};

void peers_init(struct peers *peers, struct connections *connections, struct storage *storage,
                const struct peers_settings *settings, const struct machine_settings *machine,
                uint64_t seed);
void peers_free(struct peers *peers);

/* These four follow the replica's functions of the same names. The last frees the connection. */
void peers_on_stranger(struct peers *peers, const struct identity *identity);
struct connection *peers_on_opened(struct peers *peers, void *stream,
                                   const struct identity *identity, bool dialed);
size_t peers_on_input(struct peers *peers, struct connection *connection, struct bytes input);
void peers_on_closed(struct peers *peers, struct connection *connection);

/* Once a turn: pings quiet links, and closes silent ones. */
void peers_check_links(struct peers *peers);
