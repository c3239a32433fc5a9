/* tests/simulation/zookeeper/watcher.h: the events that one connection must get, and where among
 * its replies. It follows what the client receives, and fails the seed at the first event that is
 * wrong, early, late or missing.
 *
 * A client cannot tell two things: at which moment setWatches sets each watch, and whether an ACL
 * hid a change when the cell came to report it. The watcher therefore keeps every account of the
 * connection that still fits. */
#pragma once

#include "tests/simulation/zookeeper/tree.h"

struct zoo_account {
    size_t next; /* The first trigger that is still to be reported or passed over. */
    struct zoo_watches watches;
    struct zoo_watches to_set; /* What setWatches has yet to come to. */
};

typedef VECTOR_OF(struct zoo_account) zoo_accounts;

struct zoo_watcher {
    struct zoo_tree *tree;
    const char *name;
    zoo_accounts accounts;
    /* The owner keeps these two. The cell may know an identity once it has been shown, and must
     * know it for the triggers from the given one on. */
    unsigned shown;
    size_t known_from[ZOO_WHO_COUNT];
    uint64_t relative_zxid; /* These two are of its setWatches. */
    unsigned shown_first;
};

void zoo_watcher_start(struct zoo_watcher *watcher, struct zoo_tree *tree, const char *name,
                       unsigned identities);
void zoo_watcher_free(struct zoo_watcher *watcher);
/* As it is sent, which is before any other request. */
void zoo_watcher_on_set_watches(struct zoo_watcher *watcher, const struct zoo_request *request);
void zoo_watcher_on_event(struct zoo_watcher *watcher, struct zoo_event event);
/* A reply names `zxid`, so all events up to that must have come. If it shows the tree as it was
 * then, no later one may have. */
void zoo_watcher_on_zxid(struct zoo_watcher *watcher, uint64_t zxid, bool shows_tree);
/* After that, for the watches that the request sets, checks or removes. */
void zoo_watcher_on_reply(struct zoo_watcher *watcher, const struct zoo_request *request,
                          const struct zoo_reply *reply);
bool zoo_watcher_is_behind(const struct zoo_watcher *watcher);
/* The most watches that the connection can have. */
size_t zoo_watcher_most_watches(const struct zoo_watcher *watcher);

/* What a reply and an event do to watches, on both sides of a connection. */
void zoo_watches_on_reply(struct zoo_watches *watches, const struct zoo_request *request,
                          enum zk_error error);
void zoo_watches_on_event(struct zoo_watches *watches, enum zk_event_type type, unsigned path);
size_t zoo_watches_count(const struct zoo_watches *watches);
