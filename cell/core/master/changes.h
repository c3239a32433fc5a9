/* cell/core/master/changes.h: sessions' changes, from the request until they apply. Each number is
 * entered in the log once in an epoch, and in order. A change that is sent again is never entered
 * again: it gets the result that was kept, or takes over the reply that is still to come.
 *
 *   applied            up to the number in the session's result cache
 *   in flight          the next numbers: entered, and not applied
 *   blocked            the numbers after those: kept here, since the first may not be entered yet
 *
 * A change is blocked by a cached copy of something in its write set, by a lack of memory or of
 * room in the log, by a former tenant's lease, or by a number above `last_allowed`, which comes
 * from order.c. */
#pragma once

#include "cell/core/master/mailbox.h"

struct changes {
    const struct master_context *context;
    struct batches *batches;
    struct cache *cache;
    struct clients *clients;
    struct decoder decoder; /* For blocked changes, which are kept encoded. */
    size_t in_flight;       /* Of all sessions. */
    size_t in_flight_bytes;
    bool paced; /* Set while the log is slowed down for a follower. */
};

struct session_changes {
    struct mailbox *mailbox;
    struct buffer replies; /* From `replies_start`, a change_reply for each change in flight. */
    size_t replies_start;
    TAILQ_HEAD(, blocked_change) blocked;
    uint32_t blocked_count;
    struct cache_hold *hold; /* For the first blocked change. */
    size_t bytes;            /* Of the changes that are in flight or blocked. */
    struct fair_place place; /* Queued while that change waits for room in the log. */
    bool has_turn;           /* It has just been taken from that queue. */
    uint64_t confirming;     /* The highest number that an ENTRY_CONFIRM has carried. */
};

/* What is needed to answer a change once it has applied. */
struct change_reply {
    uint64_t arrived_ms;
    uint32_t id;
    uint32_t size; /* Of the request. */
    bool wanted;   /* False from a detach until the client sends the change again. */
    bool too_new;  /* The cell version lacks it, so a stand-in was logged to use up its number. */
};

void changes_init(struct changes *changes, const struct master_context *context,
                  struct batches *batches, struct cache *cache, struct clients *clients);
void changes_free(struct changes *changes);
void session_changes_init(struct session_changes *own, struct mailbox *mailbox);
/* Once the session is detached. */
void session_changes_free(struct changes *changes, struct session_changes *own);

/* The number of the session's last change, whether it is applied, in flight or blocked. */
uint64_t changes_last_number(const struct session_changes *own);
/* Returns whether it entered the change. If not, it has blocked it, or else it was a repeat or was
 * refused. */
bool changes_on_request(struct changes *changes, struct session_changes *own,
                        const struct rpc_message *message, const struct request *request,
                        uint64_t last_allowed);
/* Enters as many of the blocked ones as may now go. */
void changes_retry(struct changes *changes, struct session_changes *own, uint64_t last_allowed);
/* The session that is next to use the room in the log, for changes_retry. NULL if there is no room,
 * or nobody waits for it. */
struct session_changes *changes_take_turn(struct changes *changes);
/* The first in flight has applied. True if the caller must send its result to request `*id`. */
bool changes_on_applied(struct changes *changes, struct session_changes *own, uint32_t *id);
/* A resume has applied, and the session is detached. Those in flight will never apply. */
void changes_on_moved(struct changes *changes, struct session_changes *own);
/* A renewal says that the client has its results up to `number`. */
void changes_on_confirmed(struct changes *changes, struct session_changes *own, uint64_t number);
/* Refuses an attached session's unanswered ones with `status`, or with PAWL_OK forgets them. Those
 * in flight will still apply. */
void changes_drop(struct changes *changes, struct session_changes *own, enum pawl_status status);
