/* pawl_sessions.h: a client has one connection to a cell's master, an idle one to the replica that
 * would take over next, and a thread that keeps both. It carries any number of sessions, and a
 * session owns handles, locks and watches. The library hides lost connections and fail-overs from
 * your calls. Include pawl.h. */
#ifndef PAWL_SESSIONS_H
#define PAWL_SESSIONS_H

#include "pawl_calls.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pawl_client_options {
    size_t size;
    /* The path of a client.conf. NULL tries $PAWL_CONFIG, pawl/client.conf in the XDG config
     * folder, and /etc/pawl/client.conf. */
    const char *config;
    /* For calls that give no timeout. With zero, a call on a session waits as long as the session
     * lives. Other calls, and opening or closing a session, then get 10 s. */
    uint64_t timeout_ms;
    /* Not zero: callbacks run only inside pawl_client_dispatch, for your own event loop. */
    uint64_t manual_dispatch;
    /* Who its sessions are to ACL lists: "user:password", or several on lines of their own. NULL
     * tries the file that $PAWL_LOGIN_FILE names, and then $PAWL_LOGIN. "" is none. With a login,
     * sessions need cell version 2, and lists bind even an administrator. */
    const char *login;
};

#define PAWL_CLIENT_OPTIONS(...)                                                                   \
    (&(struct pawl_client_options){.size = sizeof(struct pawl_client_options), __VA_ARGS__})

/* Bits, so that a set of them can be asked for. */
enum pawl_event_type {
    /* A session's events. PAWL_EVENT_RENEWED must be asked for; the others always come. */
    PAWL_EVENT_JEOPARDY = 1 << 0, /* The lease ran out: stop using your locks. */
    PAWL_EVENT_SAFE = 1 << 1,     /* It was renewed after all, and every lock stands. */
    PAWL_EVENT_EXPIRED = 1 << 2,  /* Final: close the session. */
    PAWL_EVENT_EVICTED = 1 << 3,  /* No more renewals. Locks stand until you close, or jeopardy. */
    PAWL_EVENT_FAILED_OVER = 1 << 4, /* For information only. A handle can ask for it too. */
    PAWL_EVENT_RENEWED = 1 << 5,     /* Several may come as one. */

    /* A handle's. Each comes only if it was asked for at the open. */
    PAWL_EVENT_QUEUED = 1 << 6, /* The acquire must wait; `ahead` says behind how many waiters. */
    PAWL_EVENT_ACQUIRED = 1 << 7,
    PAWL_EVENT_CONFLICT = 1 << 8, /* Someone wants the lock that it holds. */
    PAWL_EVENT_INVALID = 1 << 9,  /* Its node was deleted, or its session expired. */
    PAWL_EVENT_CONTENTS_CHANGED = 1 << 10,
    PAWL_EVENT_CHILD_ADDED = 1 << 11,
    PAWL_EVENT_CHILD_REMOVED = 1 << 12,
    PAWL_EVENT_CHILD_CHANGED = 1 << 13,
    /* Comes to a handle that asked for any of the four above. Some of those events were lost, so
     * read the node again. Later ones still come if `status` is PAWL_HISTORY_GONE. */
    PAWL_EVENT_MISSED = 1 << 14
};

struct pawl_event {
    uint32_t type;   /* enum pawl_event_type */
    uint32_t status; /* Why a session or a handle ended. */
    struct pawl_session *session;
    struct pawl_handle *handle; /* NULL for a session's event. */
    const char *path;           /* Of the node or the child. */
    uint64_t revision;          /* Of the change. */
    uint64_t token;             /* Of the grant. */
    uint64_t ahead;
    uint64_t lease_end_ms; /* As pawl_session_lease_end_ms, when the callback began. */
};

struct pawl_session_options {
    size_t size;
    uint32_t lease_ms; /* 1 to 60 s; 12 s by default. */
    uint32_t grace_ms; /* How long jeopardy may last; 45 s by default. */
    const char *label; /* Shown beside its locks. */
    uint64_t events;   /* PAWL_EVENT_RENEWED, if you want it. */
    pawl_event_callback *on_event;
    void *event_context;

    /* The rest are not for the sessions of an agent or a registration. */

    /* NULL, or PAWL_SECRET_SIZE random bytes with which any client of this principal can resume it.
     * It needs cell version 2, and rules out PAWL_CACHE. */
    const void *secret;
    /* The id of a session to take over, with its secret, in place of making one. The session keeps
     * its nodes, and gets this lease, label and login. Whoever had it gets PAWL_SESSION_MOVED. The
     * open gives PAWL_SESSION_EXPIRED if no session has that id and secret. Former handles keep
     * their locks until the session ends, and new ones can be opened only once this open has been
     * answered. */
    uint64_t resume;
    /* Not zero: only pawl_sessions_renew renews it, and a new connection to the master. */
    uint64_t renews_on_request;
};

#define PAWL_SESSION_OPTIONS(...)                                                                  \
    (&(struct pawl_session_options){.size = sizeof(struct pawl_session_options), __VA_ARGS__})

/* A session on a client of its own, which closing the session closes. Options may be NULL. */
PAWL_API enum pawl_status pawl_connect(const struct pawl_client_options *client_options,
                                       const struct pawl_session_options *session_options,
                                       struct pawl_session **session);

/* Reads the configuration and the certificates; it dials when there is something to send. */
PAWL_API enum pawl_status pawl_client_open(const struct pawl_client_options *options,
                                           struct pawl_client **client);
/* Closes its sessions as below, ends its calls, runs the callbacks that are owed, and frees it.
 * Accepts NULL. */
PAWL_API void pawl_client_close(struct pawl_client *client);
/* With manual_dispatch: a descriptor that is readable while callbacks wait (else -1), and the call
 * that runs them, after waiting up to `timeout_ms` for one. PAWL_TIMED_OUT if there was none. */
PAWL_API int pawl_client_descriptor(struct pawl_client *client);
PAWL_API enum pawl_status pawl_client_dispatch(struct pawl_client *client, uint64_t timeout_ms);

/* `*session` is NULL after a failure. If pipelined it can be used at once, and must be closed
 * whatever the outcome. */
PAWL_API enum pawl_status pawl_session_open(struct pawl_client *client,
                                            const struct pawl_session_options *session_options,
                                            const struct pawl_options *options,
                                            struct pawl_session **session, struct pawl_call **call);
/* Ends waits, lets earlier calls finish, releases every lock with no lock-delay, and frees the
 * session with its handles and watches whatever the outcome. If the cell is not reached in time,
 * the session expires there instead. An event callback of the session that is running on another
 * thread is waited for, and none starts afterwards. Accepts NULL. */
PAWL_API enum pawl_status pawl_session_close(struct pawl_session *session,
                                             const struct pawl_options *options,
                                             struct pawl_call **call);
/* Frees the session as pawl_session_close does, but ends its calls at once and tells the cell
 * nothing. The session lives on there, with its nodes and locks, until its lease ends or it is
 * resumed. Accepts NULL. */
PAWL_API void pawl_session_abandon(struct pawl_session *session);
/* Asks for a new lease for each session, and does not wait: PAWL_EVENT_RENEWED says that it came.
 * Neighbours in the array that have one client share one write. A session that has ended is
 * skipped, and its state is returned after the others have been asked for. */
PAWL_API enum pawl_status pawl_sessions_renew(struct pawl_session *const *sessions, size_t count);
/* Ends every call and wait of the session, and fails later ones, with PAWL_POISONED, so that one
 * thread can stop others before it closes the session. The session lives and keeps its locks. */
PAWL_API void pawl_session_poison(struct pawl_session *session);

/* The functions below answer from memory, without a request to the cell. */

/* PAWL_OK, PAWL_PENDING (still opening), PAWL_IN_DOUBT, PAWL_SESSION_EVICTED, PAWL_SESSION_MOVED or
 * PAWL_SESSION_EXPIRED, by the clock at this moment. */
PAWL_API enum pawl_status pawl_session_state(struct pawl_session *session);
/* Until this time on pawl_now_ms's clock, the cell gives its locks to nobody else. Zero unless the
 * session has opened and has not expired. */
PAWL_API uint64_t pawl_session_lease_end_ms(struct pawl_session *session);
/* Zero until it has opened. */
PAWL_API uint64_t pawl_session_id(struct pawl_session *session);
PAWL_API struct pawl_client *pawl_session_client(struct pawl_session *session);

#ifdef __cplusplus
}
#endif
#endif
