/* cell/core/master/state.h: the service's layout, private to this folder. A guest is a client's
 * connection; an attachment is what the master keeps for a session during one epoch. */
#pragma once

#include "cell/core/cache/cache.h"
#include "cell/core/machine/observer.h"
#include "cell/core/master/batches.h"
#include "cell/core/master/rounds.h"
#include "cell/core/master/service.h"
#include "cell/core/master/version_gate.h"
#include "cell/core/runtime/audit.h"
#include "common/base/hash.h"
#include "sessions/leases.h"

/* One principal's guests together, on this replica. */
struct party {
    UT_hash_handle hh;
    uint64_t connections;
    uint64_t watches;
    size_t watch_bytes;
    uint64_t last_position; /* Of its latest entry among the batches. */
    char principal[PAWL_MAX_NAME + 1];
};

struct guest {
    struct client_connection *client;
    struct party *party;
    TAILQ_ENTRY(guest) link;
    LIST_HEAD(, attachment) attachments;
    LIST_HEAD(, creation) creations;
    uint64_t last_position; /* Of its latest entry among the batches. */
    uint64_t held_back_ms;  /* When a full log last kept us from reading on; zero for never. */
    bool served;            /* It has made a request in this epoch. */
};

/* A change that has been given to the batches and has not applied. */
struct owed_reply {
    uint64_t arrived_ms;
    uint32_t id;
    uint32_t size;
    bool wanted;  /* False from a re-attach until the client sends it again. */
    bool too_new; /* The cell version lacks it, so a stand-in was logged to use up its number. */
};

struct attachment {
    struct session *session;
    struct lease lease;
    struct guest *guest; /* NULL while it is not attached; then nothing below waits. */
    LIST_ENTRY(attachment) guest_link;
    uint64_t attempt;
    uint64_t unreported; /* The first handle whose notices an attach has yet to repeat, or zero. */

    struct buffer owed; /* From `owed_start`, a struct owed_reply for each number past `applied`. */
    size_t owed_start;
    TAILQ_HEAD(, held_change) held;
    uint32_t held_count;
    size_t change_bytes;     /* Owed and held. */
    uint64_t confirming;     /* The highest number in a confirm entry. */
    struct buffer postponed; /* Messages that wait for its watches to reach this revision: */
    uint64_t postponed_revision;

    TAILQ_HEAD(, waiting_read) reads;
    uint32_t read_count;
    LIST_HEAD(, renewal) renewals;
    RB_HEAD(watch_tree, watch) watches;
    TAILQ_HEAD(, watch) awake; /* Watches that may have changes to send. */
    uint64_t progress_ms;      /* When it may next be told how far they have got, */
    uint64_t progress_from;    /* starting with the watch of this number. */
    struct cache_client cache;
    struct cache_hold hold; /* For the first held change, or the next sweep. */

    bool closing; /* Owes the reply to close_session, which waits for the last sweep. */
    uint32_t closing_id;
    bool sweeping; /* A sweep is among the batches. */
    bool unswept;  /* In the service's queue of that name. */
    TAILQ_ENTRY(attachment) unswept_link;
    bool stalled; /* Likewise. */
    TAILQ_ENTRY(attachment) stalled_link;
    bool asking; /* Likewise. */
    TAILQ_ENTRY(attachment) asking_link;
};

struct service {
    struct service_settings settings;
    struct service_statistics statistics;
    struct machine *machine;
    struct handles *handles;
    struct sessions *sessions;
    struct machine_observer observer;
    struct frontend *frontend;
    struct decoder decoder;
    uint64_t now_ms;
    uint64_t input_delay_ms;
    bool paced;
    struct version_gate version;

    TAILQ_HEAD(, guest) guests;
    struct party *parties;
    size_t watch_bytes;
    uint32_t member_changes;

    /* The rest is the epoch's, and empty while `cache` is NULL. */
    uint64_t epoch; /* Zero until every session has been inherited. */
    uint64_t began_ms;
    uint64_t last_inherited;
    struct batches batches;
    size_t owed_count; /* Of all attachments. */
    struct rounds rounds;
    struct leases leases;
    struct cache *cache;
    TAILQ_HEAD(, creation) creations;
    TAILQ_HEAD(renewal_queue, renewal) renewals;
    uint64_t renewal_round_ms; /* Keepalives ask for no round of their own before this. */

    TAILQ_HEAD(, attachment) stalled; /* Those whose next change or sweep is held back. */
    bool stalled_may_move;
    TAILQ_HEAD(, attachment) asking; /* Those with reads, awake watches or postponed replies. */
    size_t asking_count;
    bool asking_may_move;

    TAILQ_HEAD(, attachment) unswept;
    uint32_t sweeps_in_flight;
    struct timed_delay *delays;
    struct deadlines delay_ends;
    TAILQ_HEAD(, timed_delay) lapsed_delays; /* Waiting for the cache. */

    struct watched_path *watched_paths[2]; /* Without PAWL_LEADERS, and with it. */
    uint64_t watched_revision; /* Every watch that a change up to this concerns was woken. */
};
