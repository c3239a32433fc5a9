/* client/core/session/queue.h: a session's calls, from when they are made until they are answered.
 * They leave in order, leave again after each attach, and are settled in order. The cell applies
 * each numbered change once. A change gets its number only when it first leaves, so until then it
 * can be withdrawn without leaving a gap. */
#pragma once

#include "client/core/locator/locator.h"

struct queued_call {
    struct client_call call;
    TAILQ_ENTRY(queued_call) entry;
    struct call_queue *queue;
    uint64_t number;   /* A change's, from its first send. */
    uint64_t handle;   /* The request's; zero if it has none. */
    bool sent;         /* On the present link, so it counts against the window. */
    bool repeats;      /* It asks again for what was asked on an earlier link. */
    bool large_result; /* A transaction that reads. */
    /* An older master did not know this change, so a harmless close was sent to use its number. */
    bool stands_in;
    size_t window_bytes; /* What it counts as in the window. */
    struct bytes early;  /* An answer that came before those of earlier calls. */
    /* For the queue's listener. */
    bool caching;
    uint64_t cache_drops;
};

/* What the calls mean is the business of the layer above. */
struct queue_listener {
    /* Writes the call to the link. */
    void (*send)(struct queued_call *call, struct client_link *link,
                 const struct session_header *header);
    /* Finishes the call, or keeps it to finish later. It may have been finished already. */
    void (*settle)(struct queued_call *call, const struct client_outcome *outcome);
};

/* What the queues of one client share. They take turns on the master's link. */
struct call_queues {
    struct locator *locator;
    const struct queue_listener *listener;
    TAILQ_HEAD(, call_queue) ready; /* Those that may have something to send. */
    size_t call_count;              /* In all queues. */
};

struct call_queue {
    struct call_queues *queues;
    TAILQ_ENTRY(call_queue) ready_entry;
    bool ready;
    bool stopped;
    TAILQ_HEAD(, queued_call) calls; /* Those that are sent, and from `unsent` on the rest. */
    struct queued_call *unsent;
    struct queued_call *last_upkeep; /* The latest QUEUE_UPKEEP call, while it is unsent. */
    uint64_t numbered;               /* The highest number given out. */
    uint64_t last_sent;              /* The highest sent on the present link. */
    uint64_t confirmed;              /* The highest settled. The cell may forget its result. */
    struct {
        uint32_t calls;
        uint32_t reads;
        uint32_t large_results;
        size_t bytes;
    } window;            /* What is sent and not yet settled. */
    size_t earned_bytes; /* What prompt answers have added to the least window. */
};

enum queue_place {
    QUEUE_LAST,
    QUEUE_FIRST,  /* Only when nothing is sent. */
    QUEUE_UPKEEP, /* The library's own watch or unwatch, which may pass the caller's calls. */
};

/* Changes are numbered from one above `number`. */
void client_queue_init(struct call_queue *queue, struct call_queues *queues, uint64_t number);
/* The same, for a queue that has sent nothing yet. */
void client_queue_renumber(struct call_queue *queue, uint64_t number);
/* Adds a copy of the request, last. The call keeps `note`. */
struct queued_call *client_queue_add(struct call_queue *queue, const struct request *request,
                                     struct text note, struct client_ticket ticket);
/* For a queued_call from client_call_create. */
void client_queue_insert(struct call_queue *queue, struct queued_call *call,
                         enum queue_place place);
bool client_queue_is_empty(const struct call_queue *queue);
/* Whether anything that is still wanted from an earlier link has yet to be settled. */
bool client_queue_is_repeating(const struct call_queue *queue);

/* Puts the queue on the ready list, if it has unsent calls. */
void client_queue_wake(struct call_queue *queue);
/* Takes the first queue off the ready list; NULL if there is none. */
struct call_queue *client_queues_take_ready(struct call_queues *queues);
/* Sends the master what the window and the link allow. */
void client_queue_send(struct call_queue *queue, uint64_t session);
void client_queue_on_answer(struct queued_call *call, const struct link_answer *answer,
                            uint64_t session);
/* The master's link has gone, so every call must be sent again. */
void client_queue_rewind(struct call_queue *queue);

/* Every queued call's on_deadline, unless its owner sets another. */
void client_queue_on_deadline(struct client_call *call);
/* Fails the call now. If it can still take effect, it stays in the queue. */
void client_queue_abandon(struct queued_call *call, struct failure failure);
/* Abandons every call that someone waits for: of one handle, or with zero of all. */
void client_queue_poison(struct call_queue *queue, uint64_t handle);
/* Abandons the calls that someone waits for and that cannot have changed anything. */
void client_queue_refuse_unsent(struct call_queue *queue, struct failure failure);
/* The session has ended: first stop the queue for good, then fail what it holds. */
void client_queue_stop(struct call_queue *queue);
void client_queue_fail_all(struct call_queue *queue, struct failure failure);
