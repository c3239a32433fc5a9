/* paxos/internal.h: the inside of `struct paxos`, and what its files offer each other. Messages
 * arrive here well formed and from an admitted peer. Always
 *
 *     log.first - 1 <= disk.stored <= applied.slot <= chosen.slot <= match <= slots_last(log)
 *
 * and each slot after `chosen` up to `match` holds a vote in the ballot `promised`. Slots after
 * `match` hold votes in older ballots, which are overwritten but never dropped. */
#pragma once

#include "common/base/invariant.h"
#include "paxos/config_state.h"
#include "paxos/messages.h"

#include <bsd/sys/queue.h>
#include <sys/param.h>

#define PAGE_ENTRIES 256

/* How a follower keeps up with what is chosen. All zero is a follower that is behind. */
struct lag {
    uint64_t mark; /* The slot that it must reach next, which was the last chosen at `marked_ms`. */
    uint64_t marked_ms;
    bool prompt;    /* It reaches each mark within a third of stall_ms. */
    bool caught_up; /* It has been prompt, and has taken no longer than stall_ms since. */
};

/* How a follower that is behind holds back the master's proposals. */
struct pace {
    int64_t debt_bytes; /* The master waits while this is above zero. */
    /* The time that the master has waited, as bytes at the rate of pace_bytes, less the bytes that
     * the follower has taken. The master stops waiting when this amounts to stall_ms. */
    uint64_t waited_bytes;
    uint64_t charged_ms; /* Waiting up to this time is in `waited_bytes`. */
    uint64_t hold_until_ms;
};

/* What a proposer knows of a peer under its present ballot. */
struct progress {
    uint64_t next;     /* The slot to send; 0 until the peer has said where it is. */
    uint64_t floor;    /* Its chosen slot, as of `durable`: it need not have voted up to here. */
    uint64_t received; /* As in MESSAGE_ACCEPTED, like the next three. */
    uint64_t durable;
    bool reluctant;
    bool stalled;
    bool spare;            /* The last slot was chosen without its vote. */
    uint64_t spare_due_ms; /* When it is due the entries held back since; 0 if there are none. */
    uint64_t round;
    uint64_t live_until_ms;
    uint64_t heartbeat_ms; /* When it must next be asked for an answer. */
    uint64_t promise_next; /* The first slot of its votes still to come; 0 once all have. */
    uint64_t prepare_ms;   /* When to ask for them. */
    struct lag lag;
    struct pace pace;
};

struct peer {
    TAILQ_ENTRY(peer) link;
    uint32_t number;
    bool linked;
    uint64_t incarnation; /* From its last admitted message, like the next two. */
    uint64_t chosen;
    uint64_t heard_until_ms;
    uint32_t version;
    uint64_t roster;
    uint64_t hello_ms; /* When to greet it next. */
    bool dismissed;    /* Told on this link that it was removed. */

    uint64_t canvass_ms;  /* When to ask it for support next. */
    uint64_t supported;   /* The nonce that it supported. */
    uint64_t asked_nonce; /* Its own canvass, while unanswered. */
    uint64_t asked_until_ms;

    uint64_t stream;
    struct progress progress;

    bool sending_snapshot;
    uint64_t pinned_slot;     /* The first that it will need after its snapshot. */
    uint64_t snapshot_ask_ms; /* No other is asked for, and the pin holds, until then. */
};

struct disk {
    bool urgent;         /* Something besides votes must not wait for the next batch. */
    uint64_t dirty_from; /* Slots not yet in a batch; 0 if none. */
    uint64_t dirty_through;
    uint64_t writing_from; /* The lowest slot in the batch under way; 0 if none. */
    bool writing;
    uint64_t writing_since_ms;
    bool stalled;
    uint64_t writing_promise;
    uint64_t durable_promise;
    uint64_t stored;
    size_t unstored_bytes;
    struct buffer garbage; /* Ranges of slots that were dropped and are still to be erased. */
    uint64_t garbage_slots;
    uint64_t loaded_chosen; /* From the promise record, at start-up, like the next. */
    uint64_t loaded_last;
    bool has_promise; /* The promise record is durable. */
};

struct founding {
    bool founder;
    bool formed; /* A founder that all founders recorded, or a newcomer that has a state. */
    bool dirty;
    uint64_t writing_roster;
    uint64_t roster; /* As in MESSAGE_HELLO. */
};

struct follower {
    uint32_t leader; /* The proposer that it hears, or 0. */
    uint64_t leader_epoch;
    uint64_t leader_until_ms;
    uint64_t leader_chosen;
    bool called_behind; /* By its leader. */
    struct lag lag;
    uint64_t leaderless_ms; /* Since when. */
    uint64_t round;
    uint64_t gap_stream;
    bool answer_due;
    uint64_t answered_durable;
    uint64_t answered_ms;
    uint64_t prepare_from; /* Of a prepare that waits for the promise to be durable; or 0. */
};

struct election {
    uint64_t highest_ballot;
    uint64_t canvass_ms; /* When to start the next canvass. */
    uint64_t nonce;      /* Of the canvass under way, or 0. */
    bool deferred;       /* It has given way once since it lost its leader. */
    bool retired;
    uint64_t shy_until_ms; /* After its disk stalled. */
    uint32_t teacher;      /* The last peer that it fetched from. */
    uint64_t fetch_ms;
};

enum phase {
    PHASE_FOLLOWING,
    PHASE_PREPARING, /* Gathering promises: as a candidate, or after a change of members. */
    PHASE_PROPOSING,
};

struct proposer {
    enum phase phase;
    uint64_t since_ms;
    struct slots recovered; /* While preparing: the highest vote for each open slot. */
    uint64_t epoch_slot;    /* Of its own epoch entry, once proposed. */
    uint64_t barrier;       /* Nothing is proposed until this slot is chosen. */
    uint32_t successor;     /* During a handover. */
    bool successor_told;
    uint64_t handover_ms; /* When the attempt ends; or, between attempts, when one may start. */
    uint64_t release_ms;  /* No follower holds the next value back beyond this. */
    uint64_t pacing_until_ms;
};

struct rounds {
    uint64_t wanted;
    uint64_t begun;
    bool under_way;
    uint64_t hedge_ms; /* When to ask everyone about `begun`; 0 once done. */
    uint64_t answered; /* By a majority. */
    uint64_t waiting;  /* Answered, and confirmed once `waiting_slot` is applied. */
    uint64_t waiting_slot;
    uint64_t confirmed;
};

struct paxos {
    uint32_t number;
    uint64_t incarnation;
    struct paxos_settings settings;
    size_t most_flight_bytes; /* The setting, before paxos_limit_flight. */
    struct paxos_effects effects;
    uint64_t random;
    enum paxos_stop stop;

    uint64_t now_ms;
    uint64_t wake_ms;
    uint64_t held_until_ms; /* After a stall of its own, silence proves nothing until then. */

    uint64_t promised;
    uint64_t match;
    struct slots log;
    /* The master's `keep_from`. Followers keep that log too, for a while after they last heard it,
     * so that a member that lags needs no snapshot from the next master. */
    uint64_t keep_from;
    uint64_t keep_until_ms;
    struct config_state chosen;
    struct config_state applied;
    bool installing; /* The owner has accepted a snapshot, and has pulled no entry since. */

    TAILQ_HEAD(, peer) peers;
    struct disk disk;
    struct founding founding;
    struct follower follower;
    struct election election;
    struct proposer proposer;
    struct rounds rounds;

    struct decoder decoder;
    struct paxos_entry page[PAGE_ENTRIES];
    uint64_t counts[PAXOS_COUNTERS];
};

/* paxos.c */
void self_tick(struct paxos *paxos, uint64_t now_ms);
/* Whether that time has come; if not, there will be a turn when it does. */
bool self_due(struct paxos *paxos, uint64_t time_ms);
bool self_held(struct paxos *paxos);
uint64_t self_jitter(struct paxos *paxos, uint64_t bound);
__attribute__((format(printf, 2, 3))) void self_log(struct paxos *paxos, const char *format, ...);
void self_stop(struct paxos *paxos, enum paxos_stop stop);
/* Why this replica cannot go on from `state`, if it cannot. */
enum paxos_stop self_verdict(const struct paxos *paxos, const struct config_state *state);
bool self_votes(const struct paxos *paxos);
/* The log holds the chosen entries up to `slot`. */
void self_choose(struct paxos *paxos, uint64_t slot);
/* As many of the entries from `first` through `last` as fit a message; lasts until the next. */
struct paxos_page self_page(struct paxos *paxos, uint64_t first, uint64_t last);

/* links.c */
struct peer *links_find(const struct paxos *paxos, uint32_t number);
struct peer *links_get(struct paxos *paxos, uint32_t number);
/* The peer that has proved to be this member, or NULL. Only such a one is ever counted. */
struct peer *links_proved(const struct paxos *paxos, const struct paxos_member *member);
/* Whether the link is up, with room for more entries. */
bool links_has_room(struct paxos *paxos, const struct peer *peer);
/* Fills in the header. A message may be dropped here as it may on the way. */
void links_send(struct paxos *paxos, const struct peer *peer, struct message *message);
void links_flush(struct paxos *paxos);

/* founding.c */
void founding_begin(struct paxos *paxos, const struct paxos_options *options);
/* 0 unless every founder's incarnation is known. */
uint64_t founding_roster(const struct paxos *paxos);
void founding_greet_all(struct paxos *paxos);
void founding_greet(struct paxos *paxos, struct peer *peer);
/* Whether to listen to this sender; if not, it is told why. */
bool founding_admit(struct paxos *paxos, struct peer *peer, const struct header *header);
void founding_on_hello(struct paxos *paxos, struct peer *peer, const struct message *hello);
void founding_on_refuse(struct paxos *paxos, const struct peer *peer, const struct message *refuse);
void founding_flush(struct paxos *paxos);

/* disk.c */
/* Puts an entry in the log, and in the next batch. */
void disk_put(struct paxos *paxos, uint64_t slot, const struct paxos_entry *entry);
void disk_drop_through(struct paxos *paxos, uint64_t slot);
bool disk_promise_durable(const struct paxos *paxos);
/* How much of `match` is durable. */
uint64_t disk_durable_match(const struct paxos *paxos);
void disk_watch(struct paxos *paxos);

/* acceptor.c */
void acceptor_promise(struct paxos *paxos, uint64_t ballot);
void acceptor_on_accept(struct paxos *paxos, struct peer *peer, const struct message *accept);
void acceptor_on_prepare(struct paxos *paxos, struct peer *peer, const struct message *prepare);
void acceptor_on_resign(struct paxos *paxos, struct peer *peer, const struct message *resign);
void acceptor_on_take_over(struct paxos *paxos, struct peer *peer, const struct message *order);
void acceptor_flush(struct paxos *paxos);

/* election.c */
bool election_eligible(const struct paxos *paxos);
/* Starts to wait for its turn. `absent` is the proposer that has gone, or 0. */
void election_wait(struct paxos *paxos, uint32_t absent);
void election_suspect(struct paxos *paxos, const char *reason);
void election_on_canvass(struct paxos *paxos, struct peer *peer, const struct message *canvass);
void election_on_support(struct paxos *paxos, struct peer *peer, const struct message *support);
void election_flush(struct paxos *paxos);

/* recovery.c */
void recovery_stand(struct paxos *paxos, const char *reason);
/* Gathers promises afresh, from the members and for the slots that follow `chosen`. */
void recovery_prepare(struct paxos *paxos);
void recovery_on_promise(struct paxos *paxos, struct peer *peer, const struct message *promise);
void recovery_flush(struct paxos *paxos);

/* proposer.c */
uint64_t proposer_append(struct paxos *paxos, enum entry_kind kind, uint64_t epoch,
                         struct bytes value);
/* Whether the master may append at all, however much is in flight. */
bool proposer_unblocked(const struct paxos *paxos);
bool proposer_hears(const struct paxos *paxos, const struct paxos_member *member);
/* The highest number that a majority of the voters have reached; `own` is this replica's. */
uint64_t proposer_quorum(const struct paxos *paxos, uint64_t own,
                         uint64_t (*of)(const struct paxos *, const struct peer *));
void proposer_ask_all(struct paxos *paxos);
void proposer_count_votes(struct paxos *paxos);
/* Goes back to following. To resign is to tell the followers too. Both do nothing on a follower. */
void proposer_yield(struct paxos *paxos, const char *reason);
void proposer_resign(struct paxos *paxos, const char *reason);
void proposer_on_accepted(struct paxos *paxos, struct peer *peer, const struct message *accepted);
void proposer_watch(struct paxos *paxos);
void proposer_flush(struct paxos *paxos);

/* rounds.c */
void rounds_abandon(struct paxos *paxos);
void rounds_count(struct paxos *paxos);
void rounds_flush(struct paxos *paxos);

/* catch_up.c */
void catch_up_need_snapshot(struct paxos *paxos, struct peer *peer);
void catch_up_on_fetch(struct paxos *paxos, struct peer *peer, const struct message *fetch);
void catch_up_on_teach(struct paxos *paxos, struct peer *peer, const struct message *teach);
void catch_up_fetch(struct paxos *paxos);
/* The first slot to keep for this peer; UINT64_MAX if it is gone, or the log has left it behind. */
uint64_t catch_up_first_needed(const struct paxos *paxos, const struct peer *peer);
/* The first slot to keep for any peer, or UINT64_MAX. */
uint64_t catch_up_keep_from(const struct paxos *paxos);
void catch_up_trim(struct paxos *paxos);

/* lag.c */
void lag_flush(struct paxos *paxos);

/* pacing.c */
/* A value has been appended to the log. */
void pacing_on_proposed(struct paxos *paxos);
/* The peer has synced that much more of a snapshot or of the log. */
void pacing_on_taken(struct paxos *paxos, struct peer *peer, size_t bytes);
/* No value is proposed before this time. */
uint64_t pacing_hold_until_ms(const struct paxos *paxos);
void pacing_flush(struct paxos *paxos);

/* membership.c */
/* Whether a majority of the members durably know that they are the members. */
bool membership_settled(const struct config_state *state);
bool membership_unfinished(const struct paxos_members *members);
void membership_flush(struct paxos *paxos);

/* handover.c */
void handover_flush(struct paxos *paxos);
