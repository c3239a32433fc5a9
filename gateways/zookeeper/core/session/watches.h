/* gateways/zookeeper/core/session/watches.h: one connection's watches.
 *
 * A *subscription* is a Pawl watch, which reports every change at a path. It starts before the
 * read that asks for a ZooKeeper watch, and that watch is *armed* when the read's reply goes out.
 * Changes wait here, and are played in revision order between the replies. So a watch fires for
 * just those changes that the read did not show. */
#pragma once

#include "common/base/hash.h"
#include "gateways/zookeeper/core/base/outlet.h"
#include "gateways/zookeeper/wire/protocol.h"

#define ZK_WATCH_LIMIT_ADVICE "see the limit on watches in \"pawl quota get\""

enum zk_watch_kind {
    ZK_DATA_WATCH = 1 << 0, /* This and the next fire once. */
    ZK_CHILD_WATCH = 1 << 1,
    ZK_PERSISTENT_WATCH = 1 << 2,
    ZK_RECURSIVE_WATCH = 1 << 3,
    ZK_ANY_WATCH = 15,
};

enum zk_scope {
    ZK_SCOPE_NODE,
    ZK_SCOPE_CHILDREN,
    ZK_SCOPE_SUBTREE,
    ZK_SCOPES,
};

struct zk_watches {
    struct zk_outlet *outlet;
    struct client_session *session;
    struct zk_subscription *subscriptions[ZK_SCOPES]; /* By the client's path. */
    size_t subscription_count;
    RB_HEAD(zk_changes, zk_change) changes;
    size_t change_bytes;
};

/* Its session has been closed or abandoned, which closed the Pawl watches. */
void zk_watches_free(struct zk_watches *watches);

/* Call before the read is submitted, and match it with zk_subscription_release. NULL if no node
 * can have that path, or if the connection is over its limit and has been dropped. */
struct zk_subscription *zk_watches_subscribe(struct zk_watches *watches, struct text path,
                                             enum zk_watch_kind kind);
void zk_subscription_release(struct zk_subscription *subscription);
/* Arms nothing if the cell has refused the subscription, with PAWL_DENIED or PAWL_OVER_LIMIT. */
enum pawl_status zk_subscription_arm(struct zk_subscription *subscription, enum zk_watch_kind kind);
/* Writes an event about its path, for a change that was missed between two connections. */
void zk_subscription_tell(const struct zk_subscription *subscription, enum zk_event_type type);
/* The client core's effect. */
void zk_subscription_on_changes(struct zk_subscription *subscription, const struct notice *notice);

/* Each says whether a watch of one of those kinds was armed at the path. */
bool zk_watches_contain(const struct zk_watches *watches, struct text path, uint32_t kinds);
bool zk_watches_remove(struct zk_watches *watches, struct text path, uint32_t kinds);

/* Writes the events of the changes up to `revision`. False if the outlet filled up first. */
bool zk_watches_play(struct zk_watches *watches, uint64_t revision);
