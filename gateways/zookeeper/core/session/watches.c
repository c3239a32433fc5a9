#include "gateways/zookeeper/core/session/watches.h"

#include "common/api/path.h"
#include "common/api/status.h"
#include "gateways/zookeeper/core/mapping/paths.h"
#include "gateways/zookeeper/wire/jute.h"

#include <stdlib.h>

#define MAX_SUBSCRIPTIONS 250000
#define MAX_CHANGE_MIB 32
/* With the client core's part, and without the two copies of the path. */
#define SUBSCRIPTION_BYTES 400
#define ONE_SHOT_WATCHES (ZK_DATA_WATCH | ZK_CHILD_WATCH)

struct zk_subscription {
    UT_hash_handle hh;
    struct zk_watches *watches;
    struct client_watch *watch;
    enum zk_scope scope;
    uint32_t armed;   /* Of enum zk_watch_kind. */
    uint32_t holders; /* Requests that may yet arm it. */
    enum pawl_status refusal;
    struct text path;
};

/* Several subscriptions can report one change. A node's own ACL list decides whether the client
 * hears of the node, and its parent's whether it hears that the parent's children changed. */
struct zk_change {
    RB_ENTRY(zk_change) link;
    uint64_t revision;
    uint32_t place;
    enum pawl_change_type type;
    bool for_node;
    bool for_parent;
    struct text path;
};

static int compare_changes(const struct zk_change *left, const struct zk_change *right)
{
    if (left->revision != right->revision) return left->revision < right->revision ? -1 : 1;
    return (left->place > right->place) - (left->place < right->place);
}

RB_GENERATE_INTERNAL(zk_changes, zk_change, link, compare_changes, __attribute__((unused)) static)

static struct zk_context *context_of(const struct zk_watches *watches)
{
    return watches->outlet->context;
}

/* Subscriptions. */

static enum zk_scope scope_of(enum zk_watch_kind kind)
{
    if (kind == ZK_DATA_WATCH) return ZK_SCOPE_NODE;
    return kind == ZK_RECURSIVE_WATCH ? ZK_SCOPE_SUBTREE : ZK_SCOPE_CHILDREN;
}

static struct zk_subscription *find(const struct zk_watches *watches, enum zk_scope scope,
                                    struct text path)
{
    struct zk_subscription *found = NULL;
    if (path.size > 0) HASH_FIND(hh, watches->subscriptions[scope], path.data, path.size, found);
    return found;
}

static void set_armed(struct zk_subscription *subscription, uint32_t armed)
{
    struct zk_statistics *statistics = &context_of(subscription->watches)->statistics;
    statistics->watches -= (uint64_t)__builtin_popcount(subscription->armed);
    statistics->watches += (uint64_t)__builtin_popcount(armed);
    subscription->armed = armed;
}

static void forget(struct zk_subscription *subscription)
{
    struct zk_watches *watches = subscription->watches;
    set_armed(subscription, 0);
    HASH_DEL(watches->subscriptions[subscription->scope], subscription);
    watches->subscription_count--;
    zk_outlet_refund(watches->outlet, SUBSCRIPTION_BYTES + 2 * subscription->path.size);
    free(subscription);
}

static void close_if_unused(struct zk_subscription *subscription)
{
    if (subscription->armed != 0 || subscription->holders > 0) return;
    client_watch_close(subscription->watch);
    forget(subscription);
}

static struct zk_subscription *open_subscription(struct zk_watches *watches, enum zk_scope scope,
                                                 struct text path)
{
    static const uint32_t flags[ZK_SCOPES] = {0, PAWL_CHILDREN, PAWL_RECURSIVE};
    struct zk_context *context = context_of(watches);
    struct request request = {.method = METHOD_WATCH,
                              .path = zk_path_to_cell(context, path, 0),
                              .flags = PAWL_IN_ORDER | flags[scope]};
    if (request.path.size == 0) return NULL;
    if (watches->subscription_count == MAX_SUBSCRIPTIONS) {
        zk_outlet_drop(watches->outlet,
                       "it passed the limit of %d watches: use a recursive watch, or more sessions",
                       MAX_SUBSCRIPTIONS);
        return NULL;
    }
    struct zk_subscription *subscription = memory_zeroed(sizeof *subscription + path.size);
    subscription->watches = watches;
    subscription->scope = scope;
    subscription->path = (struct text){memcpy(subscription + 1, path.data, path.size), path.size};
    HASH_ADD_KEYPTR(hh, watches->subscriptions[scope], subscription->path.data, path.size,
                    subscription);
    watches->subscription_count++;
    zk_outlet_charge(watches->outlet, SUBSCRIPTION_BYTES + 2 * path.size);
    subscription->watch = client_watch_open_in_order(watches->session, &request, subscription,
                                                     (struct client_ticket){0}, context->now_ms);
    return subscription;
}

struct zk_subscription *zk_watches_subscribe(struct zk_watches *watches, struct text path,
                                             enum zk_watch_kind kind)
{
    struct zk_subscription *subscription = find(watches, scope_of(kind), path);
    if (subscription == NULL) subscription = open_subscription(watches, scope_of(kind), path);
    if (subscription != NULL) subscription->holders++;
    return subscription;
}

void zk_subscription_release(struct zk_subscription *subscription)
{
    subscription->holders--;
    close_if_unused(subscription);
}

enum pawl_status zk_subscription_arm(struct zk_subscription *subscription, enum zk_watch_kind kind)
{
    if (subscription->refusal == PAWL_OK) set_armed(subscription, subscription->armed | kind);
    return subscription->refusal;
}

/* Says whether any of `kinds` is armed there, and disarms those of them that are in `spent`. */
static bool spend(struct zk_watches *watches, struct text path, uint32_t kinds, uint32_t spent)
{
    bool found = false;
    for (enum zk_scope scope = 0; scope < ZK_SCOPES; scope++) {
        struct zk_subscription *subscription = find(watches, scope, path);
        if (subscription == NULL || (subscription->armed & kinds) == 0) continue;
        found = true;
        set_armed(subscription, subscription->armed & ~(kinds & spent));
        close_if_unused(subscription);
    }
    return found;
}

bool zk_watches_contain(const struct zk_watches *watches, struct text path, uint32_t kinds)
{
    for (enum zk_scope scope = 0; scope < ZK_SCOPES; scope++) {
        const struct zk_subscription *subscription = find(watches, scope, path);
        if (subscription != NULL && (subscription->armed & kinds) != 0) return true;
    }
    return false;
}

bool zk_watches_remove(struct zk_watches *watches, struct text path, uint32_t kinds)
{
    return spend(watches, path, kinds, kinds);
}

/* Changes as they come. */

static struct zk_change *keep_change(struct zk_watches *watches, const struct change_entry *entry,
                                     struct text path)
{
    struct zk_change key = {.revision = entry->revision, .place = entry->place};
    struct zk_change *change = RB_FIND(zk_changes, &watches->changes, &key);
    if (change != NULL) return change;
    change = memory_allocate(sizeof *change + path.size);
    *change = key;
    change->type = entry->type;
    change->path = (struct text){memcpy(change + 1, path.data, path.size), path.size};
    RB_INSERT(zk_changes, &watches->changes, change);
    zk_outlet_recharge(watches->outlet, &watches->change_bytes,
                       watches->change_bytes + sizeof *change + path.size);
    return change;
}

static void forget_change(struct zk_watches *watches, struct zk_change *change)
{
    RB_REMOVE(zk_changes, &watches->changes, change);
    zk_outlet_recharge(watches->outlet, &watches->change_bytes,
                       watches->change_bytes - sizeof *change - change->path.size);
    free(change);
}

/* Until a watch is armed, its request can be refused. After that the connection has to go: the
 * client then sets its watches again, and learns what it missed. */
static void on_ended(struct zk_subscription *subscription, enum pawl_status status)
{
    struct zk_outlet *outlet = subscription->watches->outlet;
    if (status == PAWL_HANDLE_CLOSED) return;
    if ((status == PAWL_DENIED || status == PAWL_OVER_LIMIT) && subscription->armed == 0)
        subscription->refusal = status;
    else if (status == PAWL_DENIED || status == PAWL_HISTORY_GONE || status == PAWL_OVER_LIMIT)
        zk_outlet_drop(
            outlet, "the cell ended its watch on %.*s: %s", TEXT_ARGUMENTS(subscription->path),
            status == PAWL_OVER_LIMIT ? ZK_WATCH_LIMIT_ADVICE : status_description(status));
    else
        zk_outlet_end(outlet, ZK_DROPPED);
}

void zk_subscription_on_changes(struct zk_subscription *subscription, const struct notice *notice)
{
    struct zk_watches *watches = subscription->watches;
    if (notice->status != PAWL_OK) on_ended(subscription, notice->status);
    for (size_t i = 0; i < notice->changes.count && watches->outlet->fate == ZK_STAYS; i++) {
        const struct change_entry *entry = &notice->changes.items[i];
        struct text path = zk_path_from_cell(context_of(watches), entry->path);
        bool of_child =
            subscription->scope == ZK_SCOPE_CHILDREN && path.size > subscription->path.size;
        if (of_child && entry->type == PAWL_CHANGED) continue;
        struct zk_change *change = keep_change(watches, entry, path);
        change->for_parent |= of_child;
        change->for_node |= !of_child;
        if (watches->change_bytes > (size_t)MAX_CHANGE_MIB * 1024 * 1024)
            zk_outlet_drop(watches->outlet, "it is too slow, and left %d MiB of events unread",
                           MAX_CHANGE_MIB);
    }
}

/* Events. */

static void write_event(const struct zk_watches *watches, enum zk_event_type type, struct text path)
{
    struct buffer *out = zk_outlet_output(watches->outlet);
    size_t frame = jute_begin_frame(out);
    jute_write_int(out, ZK_EVENT_XID);
    jute_write_long(out, -1);
    jute_write_int(out, ZK_OK);
    jute_write_int(out, type);
    jute_write_int(out, ZK_SYNC_CONNECTED);
    jute_write_text(out, path);
    jute_end_frame(out, frame);
    context_of(watches)->statistics.events++;
    context_of(watches)->statistics.sent++;
    watches->outlet->sent++;
}

void zk_subscription_tell(const struct zk_subscription *subscription, enum zk_event_type type)
{
    write_event(subscription->watches, type, subscription->path);
}

static bool is_watched_from_above(const struct zk_watches *watches, struct text path)
{
    while (watches->subscriptions[ZK_SCOPE_SUBTREE] != NULL && path.size > 1) {
        path = path_parent(path);
        const struct zk_subscription *above = find(watches, ZK_SCOPE_SUBTREE, path);
        if (above != NULL && above->armed != 0) return true;
    }
    return false;
}

/* However many watches a change fires, a connection gets one event for the node, and then one for
 * its parent. The client hands each to all its watchers. */
static void play(struct zk_watches *watches, const struct zk_change *change)
{
    enum zk_event_type type = ZK_NODE_DATA_CHANGED;
    if (change->type == PAWL_CREATED) type = ZK_NODE_CREATED;
    if (change->type == PAWL_DELETED) type = ZK_NODE_DELETED;
    uint32_t kinds = type == ZK_NODE_DELETED ? ZK_ANY_WATCH : ZK_ANY_WATCH & ~ZK_CHILD_WATCH;
    if (change->for_node && (spend(watches, change->path, kinds, ONE_SHOT_WATCHES) ||
                             is_watched_from_above(watches, change->path)))
        write_event(watches, type, change->path);
    if (!change->for_parent) return;
    struct text parent = path_parent(change->path);
    if (spend(watches, parent, ZK_CHILD_WATCH | ZK_PERSISTENT_WATCH, ONE_SHOT_WATCHES))
        write_event(watches, ZK_NODE_CHILDREN_CHANGED, parent);
}

bool zk_watches_play(struct zk_watches *watches, uint64_t revision)
{
    struct zk_change *change = NULL;
    while ((change = RB_MIN(zk_changes, &watches->changes)) != NULL &&
           change->revision <= revision) {
        if (zk_outlet_is_congested(watches->outlet)) return false;
        play(watches, change);
        forget_change(watches, change);
    }
    return true;
}

void zk_watches_free(struct zk_watches *watches)
{
    for (enum zk_scope scope = 0; scope < ZK_SCOPES; scope++)
        while (watches->subscriptions[scope] != NULL) forget(watches->subscriptions[scope]);
    while (!RB_EMPTY(&watches->changes)) forget_change(watches, RB_ROOT(&watches->changes));
}
