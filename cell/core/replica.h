/* cell/core/replica.h: a whole replica, less its sockets, disk and clocks. A shell (pawld, or the
 * simulator) reports events, calls replica_flush once after each group of them, and carries out the
 * effects of runtime/effects.h. One thread only. Arguments are borrowed for the call. `now_ms`
 * never goes back, runs during suspend, and is read after the input that it comes with.
 *
 * storage/format.h makes a new data folder's records; storage/record_list.h reads batches and
 * builds pages. */
#pragma once

#include "cell/core/frontend/frontend.h"
#include "cell/core/master/master.h"
#include "cell/core/peers/peers.h"
#include "cell/core/storage/record_list.h"
#include "cell/core/storage/storage.h"
#include "paxos/paxos.h"

struct replica;

/* ---- Creation ---- */

/* Zero selects the default, which is in brackets. */
struct replica_settings {
    struct paxos_settings paxos;     /* Its version defaults to CELL_VERSION_LATEST. */
    struct machine_settings machine; /* [16 MiB of history] */
    struct storage_settings storage;
    struct peers_settings peers;
    struct frontend_settings frontend;
    struct master_settings master;

    /* With this, sizing.h lowers the defaults of sizes to fit [no limit]. */
    uint64_t memory_bytes;
    size_t apply_bytes;   /* Of log applied in one turn [2 MiB]. */
    uint64_t stall_ms;    /* A turn this late means that the replica did not run [200]. */
    uint64_t shutdown_ms; /* The longest that a shutdown waits for a successor [2,000]. */
};

struct replica_options {
    uint64_t incarnation; /* Random and not 0. Used and stored only at a folder's first start. */
    uint64_t seed;        /* Random, anew at each start. */
    struct replica_settings settings;
    struct replica_effects effects;
};

/* Start-up is create, replica_load for each stored record in key order, then replica_start. Those
 * two return NULL, or what is wrong as a phrase; then only replica_destroy may be called. The
 * start may cause the `stop` effect. */
struct replica *replica_create(const struct replica_options *options);
const char *replica_load(struct replica *replica, struct bytes key, struct bytes value);
const char *replica_start(struct replica *replica, uint64_t now_ms);
/* At any time, as a crash would. Frees its connections, and causes no effect. */
void replica_destroy(struct replica *replica);

/* ---- Connections ---- */

/* The handshake is done. `dialed` if this side began it. NULL if there is no room even to tell the
 * client so: close it at once. Any other connection that is refused is closed at a later flush. */
struct connection *replica_on_opened(struct replica *replica, void *stream,
                                     const struct identity *identity, bool dialed, uint64_t now_ms);
/* Limits the open client connections; see admission_limit. There is no limit until then. */
void replica_limit_clients(struct replica *replica, uint64_t max_clients, const char *setting);
/* Why replica_on_opened would turn that client away, for the shell's log; NULL if it would not. */
const char *replica_lack_of_room(const struct replica *replica, const struct identity *identity);
/* Returns how many bytes it consumed. Keep the rest, and offer it again with whatever follows; it
 * stays under the largest frame (PAXOS_MAX_MESSAGE_BYTES from a peer, else CLIENT_MAX_FRAME). */
size_t replica_on_input(struct replica *replica, struct connection *connection, struct bytes input,
                        uint64_t now_ms);
/* The shell now holds only `backlog` bytes for it. */
void replica_on_drained(struct replica *replica, struct connection *connection, size_t backlog);
/* The shell has left clients' input unread for this long, which then counts against no lease. */
void replica_set_input_delay(struct replica *replica, uint64_t delay_ms);
/* The other side or the shell ended it. Frees it; no `close` effect follows. */
void replica_on_closed(struct replica *replica, struct connection *connection, uint64_t now_ms);

struct replica_peer {
    uint32_t number;
    const char *address; /* Lasts until the next call that takes a non-const replica. */
    bool linked;
};

/* The peers to keep links to; cheap enough to ask after every flush. BOTH sides dial whenever there
 * is no link: at once if one that had lasted a while has just gone, else after a short, jittered
 * pause. The replica keeps one connection to each, and closes the other when two dials cross. */
size_t replica_peers(const struct replica *replica, struct replica_peer peers[PAXOS_MAX_MEMBERS]);
/* Its own, as its folder was formatted; NULL for a joiner that was not told. */
const char *replica_address(const struct replica *replica);
/* Nothing listens at that peer's address (ECONNREFUSED; not a time-out). */
void replica_on_dial_refused(struct replica *replica, uint32_t peer, uint64_t now_ms);

/* A dial reached a replica other than the one it was meant for. If that one's certificate proves
 * that a restore has replaced this cell, this replica stops, as it does in replica_on_opened.
 * Under an external CA, call it only if the certificate names a member's host. */
void replica_on_stranger(struct replica *replica, const struct identity *identity);
/* Whether that is why it stopped. The shell must then never start it again. */
bool replica_is_replaced(const struct replica *replica);

/* ---- Storage ---- */

void replica_on_written(struct replica *replica, uint64_t now_ms);
void replica_on_saved(struct replica *replica, uint64_t now_ms);
/* `page` is a record list, possibly empty; `last` if nothing follows it. */
void replica_on_page(struct replica *replica, uint64_t scan, struct bytes page, bool last,
                     uint64_t now_ms);

/* ---- Turns ---- */

/* Does all that the events and the time call for. Returns when the next turn is due at the latest;
 * `now_ms` or less means at once, after a poll for input. `wall_ms` is since 1970, and may jump. */
uint64_t replica_flush(struct replica *replica, uint64_t now_ms, uint64_t wall_ms);

/* Hands mastership over and saves the state. Keep taking turns until it is done, which takes
 * `shutdown_ms` and two saves at most. */
void replica_shut_down(struct replica *replica, uint64_t now_ms);
bool replica_is_shut_down(const struct replica *replica);

/* For `status`; seconds since 1970. Call it again after a reload. */
void replica_set_expiry(struct replica *replica, const struct identity *own, uint64_t authority_s);

/* ---- Looking in, after replica_start ---- */

struct replica_statistics {
    uint64_t cell;
    uint64_t lineage;
    uint32_t number;
    uint32_t master; /* 0 unless this replica is it or hears it. */
    uint64_t epoch;  /* That master's. */
    bool serving;    /* It is the master, and answers clients. */
    bool ready;      /* It votes, hears a master, and is not shutting down. */
    uint32_t cell_version;
    uint32_t supported_version;
    uint64_t saved_slot;
    uint64_t revision;
    uint64_t nodes;
    uint64_t sessions;
    uint64_t handles;
    uint64_t waiters;
    uint64_t last_backup_ms;
    uint64_t memory_bytes;
    struct budget_report budget;
    uint64_t connections; /* Peers' too. */
    uint64_t certificate_expires_s;
    uint64_t certificate_due_s; /* See identity_due_s. */
    uint64_t authority_expires_s;
    struct paxos_status paxos; /* The role, the applied slot, and each member's lag. */
    uint64_t refusals;         /* Of clients, for want of permission or for passing a limit. */
    struct admission_statistics admission;
    uint64_t quota_use_percent; /* The fullest quota of any principal. */
    struct master_statistics served;
    uint64_t counters[REPLICA_COUNTERS];
    uint64_t paxos_counters[PAXOS_COUNTERS];
};

void replica_statistics(const struct replica *replica, struct replica_statistics *statistics);
/* The cheap way to the role, the members and the applied slot. */
const struct paxos *replica_paxos(const struct replica *replica);
/* Only to read. A snapshot replaces it, so ask anew each time. */
struct machine *replica_machine(const struct replica *replica);
