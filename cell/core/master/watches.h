/* cell/core/master/watches.h: watches, each a cursor into the history. A watch sleeps until a path
 * that it covers changes, and is then fed as fast as its connection drains. So a slow watcher costs
 * no queue, and a quiet one no work. A session's watches go when it detaches, and its client
 * resumes them. Effort is counted in bytes of output, or other work that takes as long. */
#pragma once

#include "cell/core/master/mailbox.h"

struct watch_set {
    struct mailbox *mailbox;
    RB_HEAD(watch_tree, watch) by_id;
    TAILQ_HEAD(, watch) awake; /* Those that may have changes to send. They take turns. */
    size_t count;
    size_t in_order_count;  /* Those with PAWL_IN_ORDER. */
    bool owes_watched;      /* It has some of those, and no `watched` followed its last output. */
    uint64_t progress_ms;   /* When the client may next be told how far its watches have got, */
    uint64_t progress_from; /* and the id of the watch to start with. */
    STAILQ_ENTRY(watch_set) in_woken;
};

STAILQ_HEAD(woken_sessions, watch_set);

/* Each kind is woken by other edits. */
enum watch_kind {
    WATCH_OF_NODES,
    WATCH_OF_LEADERS, /* With PAWL_LEADERS. */
    WATCH_FOR_CACHE,  /* With PAWL_CACHE. */
    WATCH_KINDS,
};

struct watches {
    const struct master_context *context;
    struct watched_path *paths[WATCH_KINDS];
    uint64_t revision; /* Every watch that a change up to this revision concerns has been woken. */
    size_t bytes;      /* What all watches count for in the memory budget. */
};

void watch_set_init(struct watch_set *own, struct mailbox *mailbox);
/* The new watch is awake. It replaces one with the same id. */
enum pawl_status watches_add(struct watches *watches, struct watch_set *own,
                             const struct request *request, struct refusal *refusal);
void watches_remove(struct watches *watches, struct watch_set *own, uint64_t id);
void watches_drop(struct watches *watches, struct watch_set *own);
/* Call after the state has changed, before anything is read from it. Fills `woken` with the
 * sessions that had no watch awake and now have. */
void watches_wake(struct watches *watches, struct woken_sessions *woken);
/* Sends changes while there is room and `effort` lasts. Returns whether all have caught up. */
bool watches_feed(struct watches *watches, struct watch_set *own, size_t *effort);
/* Whether each has been sent its changes up to `revision`, which watches_wake has seen. */
bool watches_have_reached(const struct watch_set *own, uint64_t revision);
/* The session has been sent something, so a `watched` notice must follow if it wants those. */
void watches_note_output(struct watch_set *own);
/* Sends that notice. All the session's watches must have caught up. */
void watches_send_watched(const struct watches *watches, struct watch_set *own);
/* Tells a session how far its other quiet watches have got, so that they can resume from there. */
void watches_report_progress(const struct watches *watches, struct watch_set *own);
