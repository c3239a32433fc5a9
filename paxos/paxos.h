/* paxos/paxos.h: Multi-Paxos over opaque values. docs/internals/consensus.md says why it is safe.
 *
 * It does no I/O, reads no clock and belongs to one thread. The caller, here called the owner,
 * supplies the network, the disk and the state machine. `now_ms` is any clock that never runs
 * backwards. Arguments are copied; what is returned is borrowed until the next call that takes a
 * non-const `paxos`. One turn of the owner's loop goes:
 *
 *   1. events:   paxos_receive, paxos_link_*, paxos_written, paxos_stored, paxos_snapshot_*
 *   2. apply:    paxos_next, as often as the turn allows; then look at paxos_mastership,
 *                paxos_confirmed and paxos_stopped, any of which any call may change
 *   3. requests: paxos_propose while paxos_may_propose; paxos_start_read_barrier;
 *                changes of membership
 *   4. paxos_flush, which does the sending and says when the next turn is due at the latest
 *   5. if the disk is idle and paxos_wants_write, or the owner has records of its own: paxos_write
 *
 * A *peer* is another replica, and a *link* is the owner's one ordered connection to a peer. A link
 * may reset, lose its last messages or deliver them late. Dial only the members, but accept any
 * replica with a certificate of the cell: this one may have been away while members were added, and
 * a removed replica must be told to stop. */
#pragma once

#include "common/base/records.h"
#include "common/wire/rpc.h"

#define PAXOS_MAX_VOTERS 7  /* One more for a moment, while a member is replaced. */
#define PAXOS_MAX_MEMBERS 8 /* Learners included. */
#define PAXOS_MAX_ADDRESS_BYTES 300
#define PAXOS_MAX_VALUE_BYTES ((size_t)8 << 20)
#define PAXOS_MAX_MESSAGE_BYTES ((size_t)16 << 20)
/* The method of every notification that paxos sends starts with this. */
#define PAXOS_METHOD_PREFIX "px."

struct paxos;
struct salvage;

/* ---- Creation ---- */

/* Zero selects the default, which is in brackets. */
struct paxos_settings {
    uint64_t suspect_ms;   /* Silence after which a peer counts as gone [400]. */
    uint64_t heartbeat_ms; /* [suspect_ms / 8] */
    uint64_t stagger_ms;   /* Between one candidate's turn and the next one's [suspect_ms / 20]. */
    uint64_t hedge_ms;     /* A bare majority has this long to answer; then all are asked [3]. */
    uint64_t stall_ms;     /* A write that takes longer means a stalled disk [3000]. */
    /* The most that is proposed and not applied, and the most that is sent to a peer and not synced
     * by it [8 MiB, 256 slots]. */
    size_t flight_bytes;
    size_t flight_slots;
    size_t message_bytes; /* Entries in one message; a larger entry goes alone [1 MiB]. */
    size_t keep_bytes;    /* Log kept although the stored state reflects it [2 MiB]. */
    size_t retain_bytes;  /* The same, while a live follower or a snapshot needs it [64 MiB]. */
    size_t pace_bytes;    /* A follower that stores this much a second is waited for [2 MiB]. */
    size_t trim_slots;    /* Old votes erased in one batch, beyond the number written [1024]. */
    uint32_t version;     /* The highest cell version that this build supports [1]. */
};

/* Callbacks only take note; none may call back into paxos. */
struct paxos_effects {
    /* Where to append messages for `peer`, or NULL if the link is down. Sets `backlog` to the bytes
     * that wait to be sent to it, those in the buffer included. */
    struct buffer *(*output)(void *context, uint32_t peer, size_t *backlog);
    /* `peer` cannot catch up from the log. Repeated now and then until paxos_snapshot_began. */
    void (*need_snapshot)(void *context, uint32_t peer);
    /* One line for the operator, such as a change of role and its reason. */
    void (*log)(void *context, const char *line);
    void *context;
};

struct paxos_founder {
    uint32_t number;
    struct text address;
};

struct paxos_options {
    uint32_t number; /* This replica's; not 0. */
    /* Random and not 0. Draw it at the first start, and store it before anything else. */
    uint64_t incarnation;
    uint64_t seed; /* For jitter; a new one at each start. */
    /* The same 1 to PAXOS_MAX_VOTERS on every founder, this one among them. None for a replica that
     * joins later. Needed at every start until a state has been stored, and ignored after that. */
    const struct paxos_founder *founders;
    size_t founder_count;
    uint32_t founding_version; /* The cell version at slot 0, the same on every founder [1]. */
    struct paxos_settings settings;
    struct paxos_effects effects;
};

/* Start-up is create, paxos_load for each record in key order, paxos_start; nothing else is allowed
 * before that. Those two return NULL, or what is wrong: then the replica must not run. */
struct paxos *paxos_create(const struct paxos_options *options);
const char *paxos_load(struct paxos *paxos, struct bytes key, struct bytes value);
/* `state` is the paxos_encode_state stored with the owner's state, or empty if none was ever
 * stored. paxos_next then replays what was known to be chosen. Paxos cannot tell if whole batches
 * have been lost from the end of the store, so the store must detect that itself. */
const char *paxos_start(struct paxos *paxos, struct bytes state, uint64_t now_ms);
/* For salvage.h, on a survivor on which paxos_start has been called and nothing since. True if the
 * salvaged log now starts at this survivor's stored state. */
bool paxos_add_to_salvage(const struct paxos *paxos, struct salvage *salvage);
void paxos_destroy(struct paxos *paxos);

enum paxos_stop {
    PAXOS_RUNNING,
    PAXOS_STOP_INCARNATION, /* The cell knows another replica by this number. */
    PAXOS_STOP_REMOVED,
    PAXOS_STOP_VERSION, /* The cell's version is beyond this build. */
};

/* Once stopped, paxos does nothing more, and the process should end with paxos_stop_text. */
enum paxos_stop paxos_stopped(const struct paxos *paxos);
const char *paxos_stop_text(enum paxos_stop stop); /* Cause and remedy. */

/* ---- The network and time ---- */

/* Also when a new connection replaces an old one. */
void paxos_link_up(struct paxos *paxos, uint32_t peer, uint64_t now_ms);
void paxos_link_down(struct paxos *paxos, uint32_t peer, uint64_t now_ms);
/* A dial was refused, so the process is gone. For a fast fail-over, redial at once whenever a link
 * goes down, whichever side made it. */
void paxos_link_refused(struct paxos *paxos, uint32_t peer, uint64_t now_ms);
/* Part of a message has arrived. Without this, a master would be suspected while a large value
 * crosses a slow link. */
void paxos_link_busy(struct paxos *paxos, uint32_t peer, uint64_t now_ms);
/* `peer` is authenticated. False if the message is malformed: close the connection. An unknown
 * method is ignored, as a later release may have sent it. */
bool paxos_receive(struct paxos *paxos, uint32_t peer, const struct rpc_message *message,
                   uint64_t now_ms);
/* Runs timers and sends. Returns the time of the next turn at the latest: `now_ms` if there is
 * news for step 2. Take a turn as well when a peer's backlog has drained. */
uint64_t paxos_flush(struct paxos *paxos, uint64_t now_ms);
/* Aborts if the state is inconsistent, which only a bug can cause. paxos_flush ends with this, so
 * that the owner never sends or stores what a broken turn produced. Its cost does not grow with the
 * log. */
void paxos_check(const struct paxos *paxos);

/* ---- The disk: one atomic, synced batch at a time ---- */

bool paxos_wants_write(const struct paxos *paxos);
/* Call this for EVERY batch, even one that paxos did not want. It adds records that were in no
 * hurry, and it times the batch to notice a stalled disk. */
void paxos_write(struct paxos *paxos, struct record_sink *sink, uint64_t now_ms);
/* That batch is durable. */
void paxos_written(struct paxos *paxos, uint64_t now_ms);
/* Appends the replicated state of paxos (slot, epoch, members, version) as of paxos_applied. Equal
 * on all replicas at equal slots. Store it atomically with the owner's state, and put it in
 * snapshots. Not before paxos_applied is above 0. */
void paxos_encode_state(const struct paxos *paxos, struct buffer *out);
/* The owner's durable state now reflects `slot`. The log is trimmed no further than this, so store
 * the state when paxos_unstored_bytes, which a restart would replay, grows large. */
void paxos_stored(struct paxos *paxos, uint64_t slot);
size_t paxos_unstored_bytes(const struct paxos *paxos);

/* ---- The log ---- */

enum paxos_kind {
    PAXOS_NOTHING, /* A no-op, or an entry that is void. */
    PAXOS_EPOCH,   /* A new master's epoch begins. */
    PAXOS_VALUE,
    PAXOS_MEMBERS, /* paxos_members has changed. */
    PAXOS_VERSION, /* paxos_version has risen. */
};

struct paxos_chosen {
    uint64_t slot;
    enum paxos_kind kind;
    uint64_t epoch;     /* In force after this slot. */
    struct bytes value; /* Of a PAXOS_VALUE. Lasts until paxos_flush or paxos_snapshot_installed. */
};

/* Hands out the next chosen slot, which counts as applied from then on; false if there is none. */
bool paxos_next(struct paxos *paxos, struct paxos_chosen *chosen);
uint64_t paxos_applied(const struct paxos *paxos);
uint32_t paxos_version(const struct paxos *paxos); /* As of paxos_applied. */

/* This replica's epoch while it is master, from when paxos_next hands out its epoch entry; else 0.
 * One mastership can end and another begin between two calls, so compare the numbers. */
uint64_t paxos_mastership(const struct paxos *paxos);

struct paxos_master {
    uint32_t number; /* 0 unless this replica is the master or hears it. */
    uint64_t epoch;
};
struct paxos_master paxos_master(const struct paxos *paxos);

/* False on all but the master. Also false while the last value syncs, so that requests gather into
 * the next; while too much is in flight; while the members or the master are changing; and while a
 * follower is given time to catch up. */
bool paxos_may_propose(const struct paxos *paxos);
/* Whether values have lately waited for a follower that is behind. Keep them small meanwhile. */
bool paxos_is_pacing(const struct paxos *paxos);
/* Lowers flight_bytes to this, for a peer with little memory. A later call can raise it again, up
 * to the setting. */
void paxos_limit_flight(struct paxos *paxos, size_t bytes);
/* Only when paxos_may_propose. Returns the slot. The values of an epoch that are delivered are a
 * prefix of those proposed in it, and all come before the next PAXOS_EPOCH. */
uint64_t paxos_propose(struct paxos *paxos, struct bytes value);

/* Only on the master; cheap enough to call for every read. Returns the number of a read barrier
 * that has not begun yet. The read may be answered once paxos_confirmed reaches that number.
 * Numbers never fall. Give up the reads that wait whenever paxos_mastership changes. */
uint64_t paxos_start_read_barrier(struct paxos *paxos);
/* For each read barrier up to this one, a majority followed this master after the barrier began,
 * and everything chosen before it began has been applied. 0 when not master. */
uint64_t paxos_confirmed(const struct paxos *paxos);

/* ---- Snapshots, which the owner streams. The sender need not be the master. ---- */

/* The owner has begun to send its state as of `slot`, which is the stored slot or a later one. The
 * log after that slot is kept for the peer. */
void paxos_snapshot_began(struct paxos *paxos, uint32_t peer, uint64_t slot);
/* The peer has stored `bytes` more of it. */
void paxos_snapshot_advanced(struct paxos *paxos, uint32_t peer, size_t bytes, uint64_t now_ms);
/* The peer has installed it, or the transfer failed. Call once for each that began. */
void paxos_snapshot_ended(struct paxos *paxos, uint32_t peer, uint64_t now_ms);
/* Whether a snapshot with this paxos_encode_state is well formed and ahead of paxos_applied. Ask
 * just before replacing the state, and do not call paxos_next from then until it is installed. */
bool paxos_snapshot_acceptable(struct paxos *paxos, struct bytes state);
/* That snapshot is now the owner's durable state. It must not have replaced the records of paxos,
 * which hold this replica's promise and votes. */
void paxos_snapshot_installed(struct paxos *paxos, struct bytes state, uint64_t now_ms);

/* ---- Membership ---- */

struct paxos_member {
    uint32_t number;
    uint64_t incarnation; /* 0 until its first contact. */
    bool voter;           /* Else a learner. */
    bool founder;
    bool leaving;      /* About to be removed. */
    uint32_t replaces; /* The member that it was added to replace, or 0. Never cleared. */
    char address[PAXOS_MAX_ADDRESS_BYTES + 1];
};

struct paxos_members {
    size_t count; /* 0 on a newcomer that has had no snapshot yet. */
    struct paxos_member items[PAXOS_MAX_MEMBERS]; /* By rising number. */
    uint32_t next_number; /* A lower number that is not among them was removed. */
};

/* The latest known to be chosen, which may be ahead of paxos_applied: for dialling and for telling
 * clients, not for the state machine. */
const struct paxos_members *paxos_members(const struct paxos *paxos);

enum paxos_change {
    PAXOS_CHANGE_DONE,
    PAXOS_CHANGE_PENDING,    /* Make the same call again in a later turn. */
    PAXOS_CHANGE_NOT_MASTER, /* Make the same call on the master. */
    PAXOS_CHANGE_UNFINISHED, /* An earlier change is unfinished. From here on, refusals. */
    PAXOS_CHANGE_NO_SUCH_MEMBER,
    PAXOS_CHANGE_BAD_ADDRESS,
    PAXOS_CHANGE_ADDRESS_IN_USE,
    PAXOS_CHANGE_TOO_MANY,
    PAXOS_CHANGE_NO_MAJORITY,
    PAXOS_CHANGE_NO_SUCCESSOR,
    PAXOS_CHANGE_STILL_RUNNING,
};

const char *paxos_change_text(enum paxos_change change); /* Cause and remedy. */
/* These four are idempotent. Adding is done, and sets `number`, once the learner is a member; the
 * cell promotes it when it has caught up, and then removes `replaces` (if not 0). */
enum paxos_change paxos_add_member(struct paxos *paxos, struct text address, uint32_t replaces,
                                   uint32_t *number);
/* The member `lost`, which is at that address, has lost its data. This puts a learner in its place,
 * with a new number and that incarnation, which is not 0. Done once the learner is a member. */
enum paxos_change paxos_rejoin(struct paxos *paxos, struct text address, uint32_t lost,
                               uint64_t incarnation, uint32_t *number);
/* Removing a learner undoes its addition. A master hands over before it is removed. */
enum paxos_change paxos_remove_member(struct paxos *paxos, uint32_t number);
/* Makes `successor` the master, or with 0 the best follower. DONE if it is the master already.
 * After PENDING do not call again, but watch paxos_master. An attempt ends after twice suspect_ms.
 */
enum paxos_change paxos_hand_over(struct paxos *paxos, uint32_t successor);
/* Before a shutdown: never stand for election again. */
void paxos_retire(struct paxos *paxos);

/* ---- Status ---- */

enum paxos_role {
    PAXOS_FORMING, /* A founder that waits for the others, or a newcomer for its snapshot. */
    PAXOS_LEARNER,
    PAXOS_FOLLOWER,
    PAXOS_CANDIDATE,
    PAXOS_MASTER,
};

struct paxos_member_status {
    uint32_t number;
    bool linked;
    bool live;        /* Heard from lately. Only the master hears everyone. */
    bool behind;      /* It has not caught up. Only the master knows. */
    uint64_t match;   /* It holds the log up to here. Only the master knows. */
    uint32_t version; /* The highest that it supports, or 0 if unknown. */
};

struct paxos_status {
    enum paxos_role role;
    uint64_t ballot; /* Promised: the round in the high half, the replica in the low. */
    uint64_t epoch;  /* As of `chosen`. */
    uint64_t first;  /* The oldest slot in the log. */
    uint64_t last;
    uint64_t chosen;
    uint64_t applied;
    size_t log_bytes;
    bool disk_stalled;
    bool behind;         /* It follows a master, and has not caught up. */
    bool changing;       /* A change of membership is unfinished. */
    size_t member_count; /* As paxos_members, in its order, this replica included. */
    struct paxos_member_status members[PAXOS_MAX_MEMBERS];
};

void paxos_status(const struct paxos *paxos, struct paxos_status *status);
const char *paxos_role_name(enum paxos_role role);

/* How often this process took each of the rarer paths. */
enum paxos_counter {
    PAXOS_COUNT_ELECTION,
    PAXOS_COUNT_MASTERSHIP,
    PAXOS_COUNT_DUEL,
    PAXOS_COUNT_PREVOTE_WITHHELD,
    PAXOS_COUNT_FAST_SUSPICION,
    PAXOS_COUNT_VOTE_RECOVERED,
    PAXOS_COUNT_PROMISE_PAGED,
    PAXOS_COUNT_PREFIX_LEARNED,
    PAXOS_COUNT_VOID_ENTRY,
    PAXOS_COUNT_GAP_RESENT,
    PAXOS_COUNT_READ_BARRIER_HEDGED,
    PAXOS_COUNT_MAJORITY_LOST,
    PAXOS_COUNT_DISK_STALL,
    PAXOS_COUNT_OWN_STALL,
    PAXOS_COUNT_SNAPSHOT_NEEDED,
    PAXOS_COUNT_SNAPSHOT_INSTALLED,
    PAXOS_COUNT_MEMBERS_CHANGED,
    PAXOS_COUNT_HANDOVER,
    PAXOS_COUNT_PEER_REFUSED,
    PAXOS_COUNT_PACED,
    PAXOS_COUNTERS,
};

uint64_t paxos_count(const struct paxos *paxos, enum paxos_counter counter);
const char *paxos_counter_name(enum paxos_counter counter); /* In lower_case. */
