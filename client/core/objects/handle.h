/* client/core/objects/handle.h: a session's handles, and what each call through a handle means for
 * its lock, its cache and its events. A call names its handle by number, so a handle can be freed
 * as soon as it is closed. api/sessions.h has the other calls on one handle. */
#pragma once

#include "client/core/objects/cache.h"
#include "client/core/objects/lock.h"

struct client_handle {
    RB_ENTRY(client_handle) node;
    struct session_handles *handles;
    uint64_t id;
    char *path;
    bool caching; /* Opened with PAWL_CACHE. */
    bool guarded; /* It has a sequencer. Only the cell can check that, so the cache is not used. */
    bool poisoned;
    enum pawl_status stale; /* Why it is of no more use; PAWL_OK while it is. */
    char *why_stale;
    uint64_t deletion; /* The number of the last delete that left through it. */
    struct cached_node *cached;
    struct handle_events events;
    struct handle_lock lock;
};

struct session_handles {
    struct client_session *session;
    struct session_cache *cache;
    struct session_watches *watches;
    RB_HEAD(client_handles, client_handle) by_id;
    uint64_t last_id;
};

RB_PROTOTYPE(client_handles, client_handle, node, compare_handles)

/* As client_handle_open. */
struct client_handle *client_handles_open(struct session_handles *handles,
                                          const struct request *open,
                                          const struct handle_settings *settings,
                                          struct client_ticket ticket, uint64_t now_ms);
void client_handles_on_notice(struct session_handles *handles, const struct notice *notice);
void client_handles_free(struct session_handles *handles);
/* For a call through a handle: it is leaving, or has its outcome. */
void client_handles_on_send(struct session_handles *handles, struct queued_call *call);
void client_handles_settle(struct session_handles *handles, struct queued_call *call,
                           const struct client_outcome *outcome);

/* As client_submit. */
void client_handle_submit(struct client_handle *handle, const struct request *request,
                          struct client_ticket ticket, uint64_t now_ms);
/* Ends its claim, makes it stale, and tells its caller. */
void client_handle_invalidate(struct client_handle *handle, struct failure cause);
