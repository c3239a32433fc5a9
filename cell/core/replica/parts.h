/* cell/core/replica/parts.h: a replica's insides, shared by the files in this folder. Each part has
 * an `_on_turn` that replica_flush calls, and asks for its next turn with replica_wake_by. */
#pragma once

#include "cell/core/layout.h"
#include "cell/core/replica.h"
#include "common/api/status.h"
#include "common/wire/methods.h"

#define BUDGET_METHOD TEXT("budget")
/* Checksums that are kept for `checksum` to fetch. */
#define KEPT_CHECKSUMS 4

/* A connection, and what the replica knows about it besides. */
struct endpoint {
    struct connection connection;
    void *name; /* The shell's. */
    TAILQ_ENTRY(endpoint) all_link;
    struct endpoint_list *list; /* Which of the lists below it is in, if any. */
    TAILQ_ENTRY(endpoint) list_link;
    uint64_t opened_ms;

    bool greeted;
    LIST_HEAD(, call) calls;
    size_t call_count;

    bool dialed;
    uint64_t heard_ms;
    uint64_t sent_ms;
    uint64_t budget_bytes; /* What the peer can hold; zero if it has not said. */
};

TAILQ_HEAD(endpoint_list, endpoint);

/* A request that is answered in a later turn. */
struct call {
    struct endpoint *endpoint;
    uint32_t id;
    enum method method;
    uint64_t deadline_ms;
    uint64_t epoch;
    uint64_t target;
    char *address;
    struct call_list *list;
    TAILQ_ENTRY(call) list_link;
    LIST_ENTRY(call) endpoint_link;
};

TAILQ_HEAD(call_list, call);

/* Reads one generation. It lives inside its user, which sets the first three fields. */
struct scan {
    uint64_t generation; /* Zero for the present state, which is saved first. */
    /* The view has been fixed; of the present state, at the slot that is now applied. */
    void (*on_open)(struct replica *replica, struct scan *scan);
    void (*on_page)(struct replica *replica, struct scan *scan, struct bytes page);
    uint64_t id; /* Zero unless it has begun and not ended. */
    bool open;
    bool reading;
    bool finished;
    TAILQ_ENTRY(scan) link;
};

struct storage {
    uint64_t generation;
    uint64_t last_generation; /* The highest that may have records. */
    struct buffer garbage;    /* Generations to erase. */
    struct scan garbage_scan;
    struct buffer pending;   /* Records for the next batch. */
    struct buffer in_flight; /* The batch being written. */
    bool writing;
    uint64_t saved_slot;  /* What the state reflects once the batch in flight is stored. */
    uint64_t stored_slot; /* What it reflects on disk. */
    uint64_t applied_ms;
    bool history_deferred; /* By the last save. */
    bool history_lacking;  /* On disk. */
    size_t churn_bytes;    /* Of log applied since `churn_from_ms`. */
    uint64_t churn_from_ms;
    uint64_t churn_until_ms;
    TAILQ_HEAD(, scan) scans;
    uint64_t last_scan;
};

struct checksum {
    struct scan scan;
    uint64_t slot;
    uint64_t revision;
    uint64_t digest;
};

struct budgets {
    struct voter_budget entered[MAX_VOTER_BUDGETS]; /* The last that this master gave the log. */
    size_t entered_count;
    uint64_t entered_epoch;
    uint64_t noted_bytes; /* The budget as of the last turn. */
};

enum shutdown_step {
    SHUTDOWN_NONE,
    SHUTDOWN_ASKED,
    SHUTDOWN_HANDING_OVER,
    SHUTDOWN_SAVING,
};

struct replica {
    struct replica_settings settings;
    struct replica_effects effects;
    uint64_t seed;
    struct decoder decoder;

    /* From the folder's own records. */
    uint64_t cell;
    uint64_t lineage;
    uint32_t number;
    uint32_t founding_version;
    bool joined;
    struct paxos_members first_members;
    uint64_t incarnation;
    bool incarnation_stored;

    struct state_loader loader; /* Until the start. */
    struct paxos *paxos;
    struct machine *machine;
    struct service *service;
    uint64_t mastership; /* The epoch of which it is master, or zero. */
    uint64_t serving;    /* The same, once the service has begun it. */
    uint64_t confirmed_round;

    uint64_t now_ms;
    uint64_t wall_ms;
    uint64_t turn_ms;          /* Of the last turn, or the end of a stall. */
    uint64_t due_ms;           /* When the next one is due. */
    uint64_t excused_until_ms; /* After a stall, nobody is timed out before this. */
    bool stopped;
    bool replaced; /* It stopped because a restore has replaced its cell. */
    enum shutdown_step shutdown;
    uint64_t shutdown_deadline_ms;
    uint64_t shutdown_slot;

    struct endpoint_list endpoints;
    size_t endpoint_count;
    struct connection_list dirty;
    struct endpoint_list silent; /* Clients that owe a hello, oldest first. */
    struct endpoint_list paused;
    struct endpoint_list links; /* One to each peer. */

    struct call_list locates;
    uint64_t locates_due_ms;
    uint64_t located_epoch; /* What they were last compared with. */
    struct call_list operations;
    uint64_t refusal_logged_ms;

    struct budgets budgets;
    struct storage storage;
    TAILQ_HEAD(, outgoing) outgoing;
    uint64_t last_transfer;
    struct incoming *incoming;
    struct checksum checksums[KEPT_CHECKSUMS];
    struct checksum *newest_checksum;
    TAILQ_HEAD(, backup) backups;

    uint64_t certificate_expires_s;
    uint64_t authority_expires_s;
    uint64_t counters[REPLICA_COUNTERS];
};

/* turn.c */
__attribute__((format(printf, 2, 3))) void replica_log(struct replica *replica, const char *format,
                                                       ...);
/* For what an outsider can cause at will: true at most once a second. */
bool replica_may_log_refusal(struct replica *replica);
void replica_stop(struct replica *replica, const char *message);
/* Each call from the shell starts here, so that a stall is taken off the lease clock before any
 * lease is renewed by it. */
void replica_set_time(struct replica *replica, uint64_t now_ms);
void replica_wake_by(struct replica *replica, uint64_t time_ms);
/* Whether `deadline_ms` has passed, allowing for this replica's own stalls. If not, wakes then. */
bool replica_overdue(struct replica *replica, uint64_t deadline_ms);

/* endpoints.c: framing, pausing and sending. */
void endpoint_move(struct endpoint *endpoint, struct endpoint_list *list);
/* Takes nothing more from it; it goes at the end of the turn. */
void endpoint_close(struct replica *replica, struct endpoint *endpoint);
void endpoints_on_turn(struct replica *replica);
void endpoints_send(struct replica *replica);
void endpoints_destroy(struct replica *replica);

/* mesh.c: connections to peers. */
const struct paxos_members *mesh_members(const struct replica *replica);
/* NULL if there is none. */
struct endpoint *mesh_find(const struct replica *replica, uint32_t peer);
void mesh_on_opened(struct replica *replica, struct endpoint *endpoint);
/* After its messages; `partial` if the start of another has come too. */
void mesh_on_input(struct replica *replica, struct endpoint *endpoint, bool partial);
/* False if it is malformed. */
bool mesh_on_message(struct replica *replica, struct endpoint *endpoint,
                     const struct rpc_message *message);
void mesh_on_closed(struct replica *replica, struct endpoint *endpoint);
void mesh_on_turn(struct replica *replica);

/* budgets.c: the cell's memory budget. */
void budgets_on_link_up(struct replica *replica, struct endpoint *link);
/* False if it is malformed. */
bool budgets_on_message(struct replica *replica, struct endpoint *link,
                        const struct rpc_message *message);
void budgets_follow(struct replica *replica);

/* calls.c: routes clients' requests, and answers those that any client may make of any replica. */
void calls_on_request(struct replica *replica, struct endpoint *endpoint,
                      const struct rpc_message *message);
void calls_on_closed(struct endpoint *endpoint);
void calls_on_turn(struct replica *replica);
/* Makes a call that waits in `list`; or refuses the request and returns NULL. */
struct call *call_begin(struct call_list *list, struct endpoint *endpoint, uint32_t id,
                        enum method method);
/* Each of these three answers a call and frees it. The first fills in the view if there is one. */
void call_succeed(struct replica *replica, struct call *call, struct result *result);
void call_redirect(struct replica *replica, struct call *call);
__attribute__((format(printf, 3, 4))) void call_refuse(struct call *call, enum pawl_status status,
                                                       const char *format, ...);

/* operations.c: what administrators ask for. */
void operations_on_request(struct replica *replica, struct endpoint *endpoint, uint32_t id,
                           const struct request *request);
void operations_on_turn(struct replica *replica);

/* storage.c: batches, saving the state, scans and garbage. */
void storage_on_applied(struct replica *replica, size_t bytes);
void storage_on_turn(struct replica *replica);
/* Has that generation erased, along with any of its records that are still pending. */
void storage_discard(struct replica *replica, uint64_t generation);
void scan_begin(struct replica *replica, struct scan *scan);
/* Does nothing unless it is open, has more, and has no read in flight. */
void scan_read(struct replica *replica, struct scan *scan);
/* Does nothing unless it has begun. */
void scan_end(struct replica *replica, struct scan *scan);

/* snapshot_send.c and snapshot_receive.c */
void outgoing_on_needed(struct replica *replica, uint32_t peer);
bool outgoing_on_progress(struct replica *replica, uint32_t peer,
                          const struct rpc_message *message);
void outgoing_on_link_down(struct replica *replica, uint32_t peer);
void outgoing_on_turn(struct replica *replica);
void outgoing_destroy(struct replica *replica);
bool incoming_on_part(struct replica *replica, uint32_t peer, const struct rpc_message *message);
void incoming_on_link_down(struct replica *replica, uint32_t peer);
void incoming_on_turn(struct replica *replica);
/* A batch is being made. If `may_install`, a whole snapshot becomes the state in it. */
void incoming_on_batch(struct replica *replica, bool may_install);
void incoming_on_stored(struct replica *replica);
bool incoming_is_installing(const struct replica *replica);
void incoming_destroy(struct replica *replica);

/* checksum.c: `verify` and `checksum`. */
bool checksum_is_marker(struct bytes value);
void checksum_on_marker(struct replica *replica, uint64_t slot);
/* The state must stay at a marker's slot until the store has fixed a view of it. */
bool checksum_holds_state(const struct replica *replica);
void checksum_advance_verify(struct replica *replica, struct call *call);
void checksum_advance_fetch(struct replica *replica, struct call *call);

/* backup.c */
struct backup_header backup_describe(const struct replica *replica, uint64_t taken_ms);
void backup_advance(struct replica *replica, struct call *call);
void backups_on_closed(struct replica *replica, struct endpoint *endpoint);
void backups_on_turn(struct replica *replica);
void backups_destroy(struct replica *replica);
