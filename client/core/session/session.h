/* client/core/session/session.h: a session's life as its caller sees it: opening, safe, in
 * jeopardy, ended. The client's own clock decides when a lease has run out. protocol.h has the
 * requests that keep a session alive. Handles, locks, watches and the cache belong to the layer
 * above, which follows the session through a session_listener. */
#pragma once

#include "client/core/api/sessions.h"
#include "client/core/session/queue.h"

enum session_phase {
    SESSION_OPENING,
    SESSION_SAFE,
    SESSION_JEOPARDY,
    SESSION_ENDED,
};

/* How far a renewal has got that the caller asked for. */
enum renewal_request {
    RENEWAL_NONE,
    RENEWAL_UNSENT,
    RENEWAL_SENT,
};

struct client_session {
    struct client_sessions *sessions;
    TAILQ_ENTRY(client_session) entry;
    RB_ENTRY(client_session) by_id;     /* From when it has an id until it ends. */
    RB_ENTRY(client_session) by_target; /* While it is opening by a resume. */
    void *context;
    enum session_phase phase;
    bool evicted;
    bool poisoned;
    bool released; /* Its caller has closed it. */
    enum pawl_status
        end_status; /* PAWL_SESSION_EXPIRED or PAWL_SESSION_MOVED, once it has ended. */
    char *why_ended;
    struct client_call *opening; /* These two until their callers are told. */
    struct client_call *closing;
    struct call_queue queue;

    uint64_t id;
    uint64_t nonce[2]; /* Lets the master recognize a creation that is sent again. */
    char *label;
    char *host;   /* NULL for the client's. */
    char *caller; /* NULL for the client's own principal. */
    uint64_t caller_issued_us;
    uint8_t secret[PAWL_SECRET_SIZE];
    bool has_secret;
    uint64_t target;       /* The id that it is resuming; zero once it is open, or if it is new. */
    uint64_t tenancy;      /* Zero unless it was opened by a resume. */
    uint64_t epoch;        /* Of the master that last renewed it. */
    bool attached;         /* It has claimed the master's present link, so its calls may follow. */
    uint64_t attempt;      /* Counts attaches, so that the master can ignore a late one. */
    uint64_t invalidation; /* The latest that the cache has obeyed on this link. */

    uint32_t lease_ms;
    uint32_t grace_ms;
    uint64_t lease_end_ms; /* By our clock; zero until it has opened. */
    uint64_t renew_ms;     /* When the next keepalive is due. */
    uint32_t renewals;     /* In flight. Each points here, so the session must outlast them. */
    bool renewing;         /* On the list of those that renew at the next flush. */
    TAILQ_ENTRY(client_session) renewing_entry;
    bool renews_on_request;
    enum renewal_request requested;
    struct client_timer timer;
};

struct session_listener {
    struct queue_listener calls;
    /* The lease or the master's link has gone, so an invalidation could now be missed. */
    void (*on_cut_off)(struct client_session *session);
    /* The cell has made or resumed it. Its caller is told next. */
    void (*on_opened)(struct client_session *session, const struct result *result);
    /* An attach is about to be sent, and then every call in the queue. */
    void (*on_attach)(struct client_session *session);
    /* These four each follow the session's own event. */
    void (*on_safe)(struct client_session *session);
    void (*on_failed_over)(struct client_session *session);
    void (*on_evicted)(struct client_session *session);
    void (*on_end)(struct client_session *session, struct failure failure);
    /* Nothing refers to the session any more: free the memory that it is in. */
    void (*free)(struct client_session *session);
};

TAILQ_HEAD(client_session_list, client_session);

/* A client's sessions. Each is on one of the first three lists. */
struct client_sessions {
    struct client_runtime *runtime;
    struct locator *locator;
    const struct session_listener *listener;
    char *host; /* With `pid`, the origin that each session reports. */
    uint32_t pid;
    struct client_session_list live;
    struct client_session_list ended; /* Until they are released and await no answer. */
    struct client_session_list spent; /* Freed at the next flush. */
    struct client_session_list renewing;
    RB_HEAD(client_session_ids, client_session) by_id;
    RB_HEAD(client_session_targets, client_session) by_target;
    size_t opening_count;
    size_t requested_count; /* Of sessions whose caller waits for a renewal. */
    struct call_queues queues;
};

void client_sessions_init(struct client_sessions *sessions, struct locator *locator,
                          const struct session_listener *listener, struct text host, uint32_t pid);
/* Ends every session, with no events. */
void client_sessions_end(struct client_sessions *sessions, struct failure cause);
void client_sessions_free_spent(struct client_sessions *sessions);
/* All must have ended. */
void client_sessions_free(struct client_sessions *sessions);
struct client_session *client_sessions_find(struct client_sessions *sessions, uint64_t id);

/* These two take zeroed memory for the session. */
void client_session_begin(struct client_session *session, struct client_sessions *sessions,
                          const struct session_settings *settings, struct client_ticket ticket);
void client_session_resume(struct client_session *session, struct client_sessions *sessions,
                           struct session_identity identity, void *context);
void client_session_draw_nonce(struct client_session *session);
/* Empty if it has none. */
struct bytes client_session_secret(const struct client_session *session);
/* The creation or the resume that opens it, without an epoch. */
struct request client_session_opening_request(const struct client_session *session);
/* The cell has created or resumed it. It ends instead if the id is no good. */
void client_session_on_opened(struct client_session *session, const struct result *result);

/* Enters jeopardy, or expires, if the time has come. A timer that has not fired proves nothing,
 * since the process may have been stopped. So every use of a lease starts with this. */
void client_session_check_lease(struct client_session *session);
/* Sets the time, checks the lease, and says why the session takes no calls; PAWL_OK if it does. */
struct failure client_session_obstacle(struct client_session *session, uint64_t now_ms);
void client_session_set_timer(struct client_session *session);
void client_session_renew_soon(struct client_session *session);
void client_session_set_requested(struct client_session *session, enum renewal_request requested);
/* Tells the master soon that the cache has obeyed this invalidation. */
void client_session_acknowledge(struct client_session *session, uint64_t invalidation);
void client_session_emit(struct client_session *session, enum pawl_event_type type,
                         enum pawl_status status);

/* Closing has two steps. Between them, the layer above frees its objects. */
void client_session_release(struct client_session *session);
void client_session_send_close(struct client_session *session, struct client_ticket ticket);
/* Fails the calls that are under way and all later ones. The lease is still renewed. */
void client_session_poison_calls(struct client_session *session, struct failure failure);
/* `cause` is what the call that opens it gets, and its message says why later calls fail. */
void client_session_end(struct client_session *session, struct failure cause);
/* Moves it from `ended` to `spent`, if nothing needs it. */
void client_session_retire(struct client_session *session);
