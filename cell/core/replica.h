/* cell/core/replica.h: a whole replica, less its sockets, disk and clocks. A shell (pawld, or the
 * simulator) reports events, calls replica_flush once after each group of them, and carries out the
 * effects. One thread only. Arguments are borrowed for the call. `now_ms` never goes back, runs
 * during suspend, and is read after the input that it comes with.
 *
 * format.h makes a new data folder's records; record_list.h reads batches and builds pages. */
#pragma once

#include "cell/core/master/service.h"
#include "cell/core/record_list.h"
#include "paxos/paxos.h"

struct replica;

/* ---- Creation ---- */

/* Zero selects the default, which is in brackets. */
struct replica_settings {
    struct paxos_settings paxos;     /* Its version defaults to CELL_VERSION_LATEST. */
    struct machine_settings machine; /* [32 MiB of history] */
    struct service_settings service; /* The replica sets its log. */

    /* With this, sizing.h lowers the defaults of sizes to fit [no limit]. */
    uint64_t memory_bytes;
    uint64_t budget_bytes; /* How much state it tells the master that it can hold [what fits]. */

    /* Changed records are saved once any of these four is reached. */
    size_t save_log_bytes; /* Of log that a restart would replay [4 MiB]. */
    size_t save_bytes;     /* Of changed records [8 MiB]. */
    size_t save_records;   /* [50,000] */
    uint64_t save_idle_ms; /* With nothing applied [500]. */

    /* History that is being replaced faster than this is not saved until that ends [10,000]. */
    uint64_t churn_ms;

    size_t apply_bytes;       /* Of log applied in one turn [2 MiB]. */
    size_t page_bytes;        /* Of a scan's page, and so of a snapshot's part [256 KiB]. */
    uint32_t snapshot_window; /* Parts sent and not yet stored [8]. */
    uint64_t transfer_ms;     /* A snapshot or a backup that stands still is given up [30,000]. */
    size_t client_backlog;    /* With this much unsent, a client's input is paused [4 MiB]. */
    uint64_t hello_ms;        /* For a client to say hello [10,000]. */
    uint64_t link_silence_ms; /* A peer link this quiet is closed; pings keep it busy [4,000]. */
    uint64_t stall_ms;        /* A turn this late means that the replica did not run [200]. */
    uint64_t shutdown_ms;     /* The longest that a shutdown waits for a successor [2,000]. */
};

/* None may call back into the replica. `stream` is the shell's own name for a connection. */
struct replica_effects {
    void *context;

    /* At most once a connection a turn. The shell copies what it cannot send now, and returns how
     * many bytes it then holds for this stream. It reports a failure later, as a close. */
    size_t (*send)(void *context, void *stream, struct bytes bytes);
    /* Only within replica_flush. The connection has been freed: report nothing more of it. Make a
     * last try at sending what is held. */
    void (*close)(void *context, void *stream);
    /* While paused, read nothing. On resuming, offer again the input that was not consumed, even if
     * no more has come; the replica_flush that resumes asks for another turn at once. */
    void (*pause)(void *context, void *stream, bool paused);

    /* One event. It may quote clients' text, so the shell escapes it. */
    void (*log)(void *context, const char *line);
    /* The replica must not go on: end the process with this cause and remedy. Called once. Events
     * are still harmless afterwards, and nothing more is sent or written. */
    void (*stop)(void *context, const char *message);

    /* Storage carries out these four in the order of the calls. */

    /* Applies a record list in order, syncs it, then calls replica_on_stored. One is in flight at a
     * time, and its bytes stay valid until then, or until replica_destroy. A crash keeps all of it,
     * none of it, or just the records for which key_is_journaled (see layout.h). */
    void (*write)(void *context, struct bytes batch);
    /* Fixes a view of the state's records whose keys start with `prefix`: it holds every earlier
     * write, the one in flight too, and no later one. `scan` is never reused. */
    void (*scan_open)(void *context, uint64_t scan, struct bytes prefix);
    /* Calls replica_on_page with its next records, in key order, ending once they pass `bytes`. A
     * scan has one read in flight at a time, and none after its last page. */
    void (*scan_read)(void *context, uint64_t scan, size_t bytes);
    /* Once for each that was opened. A page that still arrives is ignored. */
    void (*scan_close)(void *context, uint64_t scan);

    /* Optional, for checkers. After each slot has applied, replays included; `batch` is what the
     * machine was given, or empty. It may use the functions that take a const replica. */
    void (*applied)(void *context, const struct paxos_chosen *chosen, struct bytes batch);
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

/* The handshake is done. `dialed` if this side began it. Never NULL: a connection that is refused
 * is closed at the next flush. */
struct connection *replica_on_opened(struct replica *replica, void *stream,
                                     const struct identity *identity, bool dialed, uint64_t now_ms);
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
 * that a restore has replaced this cell, this replica stops, as it does in replica_on_opened. */
void replica_on_stranger(struct replica *replica, const struct identity *identity);
/* Whether that is why it stopped. The shell must then never start it again. */
bool replica_is_replaced(const struct replica *replica);

#define REPLICA_REPLACED_TEXT                                                                      \
    "a restore has replaced this replica's cell, so it has stopped for good. Its data is intact; " \
    "disable its service."

/* ---- Storage ---- */

void replica_on_stored(struct replica *replica, uint64_t now_ms);
/* `page` is a record list, possibly empty; `last` if nothing follows it. */
void replica_on_page(struct replica *replica, uint64_t scan, struct bytes page, bool last,
                     uint64_t now_ms);

/* ---- Turns ---- */

/* Does all that the events and the time call for. Returns when the next turn is due at the latest;
 * `now_ms` or less means at once, after a poll for input. `wall_ms` is since 1970, and may jump. */
uint64_t replica_flush(struct replica *replica, uint64_t now_ms, uint64_t wall_ms);

/* Hands mastership over and saves the state. Keep taking turns until it is done, which takes
 * `shutdown_ms` and one write at most. */
void replica_shut_down(struct replica *replica, uint64_t now_ms);
bool replica_is_shut_down(const struct replica *replica);

/* For `status`; seconds since 1970. Call it again after a reload. */
void replica_set_expiry(struct replica *replica, uint64_t certificate_s, uint64_t authority_s);

/* ---- Looking in, after replica_start ---- */

enum replica_counter {
    REPLICA_COUNT_WRITE,
    REPLICA_COUNT_SAVE,
    REPLICA_COUNT_HISTORY_DEFERRED,
    REPLICA_COUNT_STALL,
    REPLICA_COUNT_BAD_FRAME,
    REPLICA_COUNT_CONNECTION_REFUSED,
    REPLICA_COUNT_INPUT_PAUSED,
    REPLICA_COUNT_NOT_MASTER,
    REPLICA_COUNT_DIALS_CROSSED,
    REPLICA_COUNT_LINK_SILENT,
    REPLICA_COUNT_SNAPSHOT_SENT,
    REPLICA_COUNT_SNAPSHOT_INSTALLED,
    REPLICA_COUNT_SNAPSHOT_ABANDONED,
    REPLICA_COUNT_GARBAGE_ERASED,
    REPLICA_COUNT_CHECKSUM,
    REPLICA_COUNT_BACKUP,
    REPLICA_COUNTERS,
};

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
    uint64_t memory_bytes;
    struct budget_report budget;
    uint64_t connections; /* Peers' too. */
    uint64_t certificate_expires_s;
    uint64_t authority_expires_s;
    struct paxos_status paxos; /* The role, the applied slot, and each member's lag. */
    struct service_statistics service;
    uint64_t counters[REPLICA_COUNTERS];
    uint64_t paxos_counters[PAXOS_COUNTERS];
};

void replica_statistics(const struct replica *replica, struct replica_statistics *statistics);
const char *replica_counter_name(enum replica_counter counter); /* In lower_case. */
/* The cheap way to the role, the members and the applied slot. */
const struct paxos *replica_paxos(const struct replica *replica);
/* Only to read. A snapshot replaces it, so ask anew each time. */
struct machine *replica_machine(const struct replica *replica);
