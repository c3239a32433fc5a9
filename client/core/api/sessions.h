/* client/core/api/sessions.h: what a shell can do with a session, its handles and its watches. Part
 * of the contract in client.h, which is the header that shells include. */
#pragma once

#include "client/core/api/effects.h"

struct session_settings {
    void *context;
    uint32_t lease_ms; /* Zero for the default, as below. */
    uint32_t grace_ms;
    struct text label;
    uint64_t number;  /* Its changes are numbered from one above this. */
    struct text host; /* Shown as where it is from. Empty for the client's own host. */
    /* PAWL_SECRET_SIZE unguessable bytes, with which any client of this principal can resume it. */
    struct bytes secret;
    /* The id of a session to resume, with its secret, in place of making one. It gets this lease,
     * host and label, and loses its credentials. Whoever had it ends with PAWL_SESSION_MOVED. The
     * call fails with PAWL_SESSION_EXPIRED if there is none with that id and secret, and with
     * PAWL_SESSION_EVICTED if it was evicted. It keeps its handles and locks. Open no new handle
     * until the call has completed. */
    uint64_t resume;
    /* It is renewed only by client_session_renew, and as it attaches to a new connection. */
    bool renews_on_request;
    /* The principal whose session it is, if this client is a gateway that acts for it; and when the
     * certificate that it showed was issued. The call fails with PAWL_DENIED if the cell does not
     * allow that, and the session ends as soon as the cell no longer does. */
    struct text caller;
    uint64_t caller_issued_us;
};

/* Sends a renewal at the next flush that has a master, in one write with those of other sessions.
 * If one is in flight, this one follows its answer. PAWL_EVENT_RENEWED says that it was granted. */
void client_session_renew(struct client_session *session, uint64_t now_ms);
/* Like client_session_close, but the session lives on in the cell until its lease ends or it is
 * resumed. Its calls end at once. A renewal that has been asked for still goes, if it can now. */
void client_session_abandon(struct client_session *session, uint64_t now_ms);
void client_session_close(struct client_session *session, struct client_ticket ticket,
                          uint64_t now_ms);
void client_session_poison(struct client_session *session, uint64_t now_ms);
/* As pawl_session_state; `why`, if given, gets a message that lasts until the next call. */
enum pawl_status client_session_state(struct client_session *session, const char **why,
                                      uint64_t now_ms);
uint64_t client_session_lease_end_ms(const struct client_session *session);
uint64_t client_session_id(const struct client_session *session);

/* What another client of the same principal needs in order to renew a session, and to close it. */
struct session_identity {
    uint64_t cell; /* After a restore, the id could be another session's. */
    uint64_t id;
    uint64_t number; /* Of the last change whose result has come. */
    uint32_t lease_ms;
};

struct session_identity client_session_identity(const struct client_session *session);

/* A change or a read, through `handle` or with NULL by path. The core fills in the request's
 * session, epoch, number, confirmed and handle. METHOD_ACQUIRE ends only with the grant, and
 * METHOD_CLOSE frees the handle at once. A get or a stat on a caching handle uses the cache, and
 * its `path`, if any, is the name of a child. Not for opening, watching or closing a session. */
void client_submit(struct client_session *session, struct client_handle *handle,
                   const struct request *request, struct client_ticket ticket, uint64_t now_ms);

struct handle_settings {
    void *context;
    uint64_t events; /* enum pawl_event_type */
};

/* `open` is a METHOD_OPEN. */
struct client_handle *client_handle_open(struct client_session *session, const struct request *open,
                                         const struct handle_settings *settings,
                                         struct client_ticket ticket, uint64_t now_ms);
void client_handle_poison(struct client_handle *handle, uint64_t now_ms);
/* As pawl_holding. The sequencer lasts until the next call. */
enum pawl_status client_handle_holding(struct client_handle *handle, uint64_t *token,
                                       struct text *sequencer, uint64_t now_ms);
/* The next change to its contents or children; the event lasts until the next call. */
bool client_handle_next_event(struct client_handle *handle, struct client_event *event);

/* `request` is a METHOD_WATCH, with no target. */
struct client_watch *client_watch_open(struct client_session *session,
                                       const struct request *request, struct client_ticket ticket,
                                       uint64_t now_ms);
/* `request` is a METHOD_WATCH with PAWL_IN_ORDER. The watch keeps nothing and never pauses: its
 * changes, and its end, go to the effect `changes` as they come. Close it as any other. Its end is
 * told once, even if it never opened; but not if the caller closes it or its session. It counts as
 * open from when its request succeeds. */
struct client_watch *client_watch_open_in_order(struct client_session *session,
                                                const struct request *request, void *context,
                                                struct client_ticket ticket, uint64_t now_ms);
/* Each of the session's open PAWL_IN_ORDER watches has reported all changes up to this revision,
 * and no call that has yet to complete will be answered at an earlier one, but for an acquire whose
 * grant is held back while the session is in doubt. It soon reaches the revision of each answer and
 * each change that has come. UINT64_MAX while there is no such watch. */
uint64_t client_session_watched_revision(const struct client_session *session);
/* Unless `wait`, it ends at once. */
void client_watch_next(struct client_watch *watch, bool wait, struct client_ticket ticket,
                       uint64_t now_ms);
uint64_t client_watch_position(const struct client_watch *watch);
void client_watch_poison(struct client_watch *watch);
void client_watch_close(struct client_watch *watch);
