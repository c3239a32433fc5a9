/* client/core/objects/watch.h: a session's watches, and the changes that wait in each for its
 * caller. The master keeps only a cursor. So after each attach or pause, a watch is asked for again
 * from the first revision that has not come. api/sessions.h has the calls on one watch. */
#pragma once

#include "client/core/session/session.h"

struct session_watches {
    struct client_session *session;
    RB_HEAD(client_watches, client_watch) by_id;
    uint64_t last_id;

    /* For PAWL_IN_ORDER. One `watched` notice speaks for all such watches that were open then. */
    size_t in_order_count;     /* Those that are open: answered, and not ended. */
    uint64_t notice_count;     /* The notices that were believed, */
    uint64_t notice_revision;  /* and the revision of the last. */
    uint64_t watched_revision; /* That, or lower if a watch has since opened in the past. */
};

/* As client_watch_open. */
struct client_watch *client_watches_open(struct session_watches *watches,
                                         const struct request *request, struct client_ticket ticket,
                                         uint64_t now_ms);
/* As client_watch_open_in_order. */
struct client_watch *client_watches_open_in_order(struct session_watches *watches,
                                                  const struct request *request, void *context,
                                                  struct client_ticket ticket, uint64_t now_ms);
/* A watch that tells the shell `events_ready`, and is read with client_watch_take_change. */
struct client_watch *client_watches_open_for_handle(struct session_watches *watches,
                                                    const char *path, uint32_t flags,
                                                    uint64_t revision, void *handle_context);
void client_watches_on_notice(struct session_watches *watches, const struct notice *notice);
void client_watches_on_watched(struct session_watches *watches, uint64_t revision);
/* For an attach: asks again for every watch that is running. */
void client_watches_resume(struct session_watches *watches);
void client_watches_end(struct session_watches *watches, struct failure failure);
void client_watches_free(struct session_watches *watches);

/* The change lasts until the next call. If there is none, `end_status` says why no more will come,
 * or is PAWL_OK. */
const struct change_entry *client_watch_take_change(struct client_watch *watch,
                                                    enum pawl_status *end_status);
/* The queue's listener, for a METHOD_WATCH. */
void client_watch_send(struct queued_call *call, struct client_link *link,
                       const struct session_header *header);
void client_watch_settle(struct queued_call *call, const struct client_outcome *outcome);
