#include "cell/core/master/watches.h"

#include "common/api/acl_file.h"
#include "common/api/path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define WATCH_PRICE 256 /* With its share of the table, and without its path. */
#define NOTICE_BYTES ((size_t)64 * 1024)
#define EFFORT_PER_NOTICE 256
#define EFFORT_PER_EVENT 16
/* A caching session renews at each invalidation, which must not cost a report on every watch. */
#define REPORTS_PER_LEASE 12

/* How far below a watch's path a change may lie. */
enum depth {
    DEPTH_NODE,
    DEPTH_CHILDREN,
    DEPTH_SUBTREE,
    DEPTHS,
};

struct watched_path {
    UT_hash_handle hh;
    LIST_HEAD(, watch) sleeping[DEPTHS];
    size_t watches;
    struct text path;
};

struct watch {
    uint64_t id;
    struct watch_set *owner;
    struct watched_path *watched;
    uint32_t flags;
    /* It has been sent everything up to this revision; while it sleeps, up to watches.revision. */
    uint64_t cursor;
    uint64_t reported; /* The cursor as the client knows it. */
    bool awake;
    RB_ENTRY(watch) by_id;
    LIST_ENTRY(watch) in_sleeping;
    TAILQ_ENTRY(watch) in_awake;
};

static int compare_ids(const struct watch *left, const struct watch *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE_INTERNAL(watch_tree, watch, by_id, compare_ids, __attribute__((unused)) static)

void watch_set_init(struct watch_set *own, struct mailbox *mailbox)
{
    *own = (struct watch_set){mailbox};
    TAILQ_INIT(&own->awake);
}

static bool is_in_order(const struct watch *watch)
{
    return (watch->flags & PAWL_IN_ORDER) != 0;
}

static struct watched_path **table_for(struct watches *watches, uint32_t flags)
{
    if ((flags & PAWL_CACHE) != 0) return &watches->paths[WATCH_FOR_CACHE];
    return &watches->paths[(flags & PAWL_LEADERS) != 0 ? WATCH_OF_LEADERS : WATCH_OF_NODES];
}

static struct watched_path *find_path(struct watched_path *table, struct text path)
{
    struct watched_path *watched = NULL;
    HASH_FIND(hh, table, path.data, path.size, watched);
    return watched;
}

static struct watched_path *join_path(struct watched_path **table, struct text path)
{
    struct watched_path *watched = find_path(*table, path);
    if (watched == NULL) {
        watched = memory_zeroed(sizeof *watched + path.size);
        watched->path = (struct text){memcpy(watched + 1, path.data, path.size), path.size};
        HASH_ADD_KEYPTR(hh, *table, watched->path.data, path.size, watched);
    }
    watched->watches++;
    return watched;
}

static void put_to_work(struct watch *watch)
{
    watch->awake = true;
    TAILQ_INSERT_TAIL(&watch->owner->awake, watch, in_awake);
}

static void put_to_sleep(struct watch *watch)
{
    enum depth depth = DEPTH_NODE;
    if ((watch->flags & PAWL_CHILDREN) != 0) depth = DEPTH_CHILDREN;
    if ((watch->flags & PAWL_RECURSIVE) != 0) depth = DEPTH_SUBTREE;
    watch->awake = false;
    TAILQ_REMOVE(&watch->owner->awake, watch, in_awake);
    LIST_INSERT_HEAD(&watch->watched->sleeping[depth], watch, in_sleeping);
}

static enum pawl_status check_limits(const struct watches *watches, const struct mailbox *mailbox,
                                     size_t price, struct refusal *refusal)
{
    const struct master_principal *principal = mailbox->principal;
    struct text name = mailbox->session->origin.principal;
    uint64_t limit = handles_quota(watches->context->handles, name).watches;
    if (principal->watches >= limit)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "%.*s has reached its quota of %" PRIu64
                      " watches: cancel some, or raise it with \"pawl quota set\"",
                      TEXT_ARGUMENTS(name), limit);
    struct allowance allowance = budget_for_watches(watches->context->handles);
    if (principal->watch_bytes + price > allowance.principal_bytes ||
        watches->bytes + price > allowance.cell_bytes)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "the master has no more memory for watches of %.*s: cancel some, or give the "
                      "replicas more memory",
                      TEXT_ARGUMENTS(name));
    return PAWL_OK;
}

enum pawl_status watches_add(struct watches *watches, struct watch_set *own,
                             const struct request *request, struct refusal *refusal)
{
    watches_remove(watches, own, request->watch.id);
    size_t price = WATCH_PRICE + request->path.size;
    RETURN_IF_FAILED(check_limits(watches, own->mailbox, price, refusal));
    own->mailbox->principal->watches++;
    own->mailbox->principal->watch_bytes += price;
    watches->context->statistics->watches++;
    watches->bytes += price;

    struct watch *watch = memory_zeroed(sizeof *watch);
    watch->id = request->watch.id;
    watch->owner = own;
    watch->watched = join_path(table_for(watches, request->flags), request->path);
    watch->flags = request->flags;
    uint64_t first = request->watch.from_revision;
    watch->cursor = watch->reported = first > 0 ? first - 1 : watches->revision;
    RB_INSERT(watch_tree, &own->by_id, watch);
    own->count++;
    own->in_order_count += is_in_order(watch);
    put_to_work(watch);
    return PAWL_OK;
}

static void remove_watch(struct watches *watches, struct watch *watch)
{
    struct watch_set *own = watch->owner;
    size_t price = WATCH_PRICE + watch->watched->path.size;
    own->mailbox->principal->watches--;
    own->mailbox->principal->watch_bytes -= price;
    watches->context->statistics->watches--;
    watches->bytes -= price;

    RB_REMOVE(watch_tree, &own->by_id, watch);
    own->count--;
    own->in_order_count -= is_in_order(watch);
    if (own->in_order_count == 0) own->owes_watched = false;
    if (watch->awake)
        TAILQ_REMOVE(&own->awake, watch, in_awake);
    else
        LIST_REMOVE(watch, in_sleeping);
    if (--watch->watched->watches == 0) {
        struct watched_path **table = table_for(watches, watch->flags);
        HASH_DEL(*table, watch->watched);
        free(watch->watched);
    }
    free(watch);
}

void watches_remove(struct watches *watches, struct watch_set *own, uint64_t id)
{
    struct watch *watch = RB_FIND(watch_tree, &own->by_id, &(struct watch){.id = id});
    if (watch != NULL) remove_watch(watches, watch);
}

void watches_drop(struct watches *watches, struct watch_set *own)
{
    while (!RB_EMPTY(&own->by_id)) remove_watch(watches, RB_ROOT(&own->by_id));
}

struct waking {
    struct woken_sessions *woken;
    uint64_t slept_until; /* A revision. */
    struct watched_path *table;
    struct text previous; /* The last path that changed. */
    bool acl_file_changed;
};

static void wake_sleepers(struct waking *waking, struct watched_path *watched, enum depth least)
{
    for (enum depth depth = least; watched != NULL && depth < DEPTHS; depth++) {
        while (!LIST_EMPTY(&watched->sleeping[depth])) {
            struct watch *watch = LIST_FIRST(&watched->sleeping[depth]);
            LIST_REMOVE(watch, in_sleeping);
            watch->cursor = MAX(watch->cursor, waking->slept_until);
            if (TAILQ_EMPTY(&watch->owner->awake))
                STAILQ_INSERT_TAIL(waking->woken, watch->owner, in_woken);
            put_to_work(watch);
        }
    }
}

static void wake_at_path(void *context, struct text path)
{
    struct waking *waking = context;
    wake_sleepers(waking, find_path(waking->table, path), DEPTH_NODE);
}

/* One request can make 500 nested nodes. Walking up from each to the root would take quadratic
 * time, so a walk stops at the first ancestor that the previous walk has covered. */
static void wake_at_and_above_path(void *context, struct text path)
{
    struct waking *waking = context;
    struct text previous = waking->previous;
    waking->previous = path;
    waking->acl_file_changed |= path_is_within(path, TEXT(ACL_DIRECTORY));
    wake_at_path(waking, path);
    for (enum depth depth = DEPTH_CHILDREN; path.size > 1; depth = DEPTH_SUBTREE) {
        path = path_parent(path);
        wake_sleepers(waking, find_path(waking->table, path), depth);
        if (path_is_within(previous, path)) break;
    }
}

void watches_wake(struct watches *watches, struct woken_sessions *woken)
{
    const struct handles *handles = watches->context->handles;
    STAILQ_INIT(woken);
    for (enum watch_kind kind = 0; kind < WATCH_KINDS; kind++) {
        struct waking waking = {woken, watches->revision, watches->paths[kind]};
        if (waking.table == NULL) continue;
        bool for_cache = kind == WATCH_FOR_CACHE;
        bool saw_all = handles_visit_changed(
            handles, watches->revision, kind == WATCH_OF_LEADERS, wake_at_and_above_path,
            for_cache ? wake_at_and_above_path : wake_at_path, &waking);
        if (saw_all && !(for_cache && waking.acl_file_changed)) continue;
        /* Changes that the history has already dropped may concern any watch, and an ACL file any
         * that is for a cache. */
        for (struct watched_path *path = waking.table; path != NULL; path = path->hh.next)
            wake_sleepers(&waking, path, DEPTH_NODE);
    }
    watches->revision = handles_revision(handles);
}

/* Returns the effort that it took. */
static size_t feed_once(struct watches *watches, struct watch *watch)
{
    struct mailbox *mailbox = watch->owner->mailbox;
    struct watch_filter filter = {mailbox->session->origin.principal, watch->watched->path,
                                  watch->flags, mailbox->session->id};
    struct notice notice = {0};
    size_t scanned = handles_changes_after(watches->context->handles, &filter, watch->cursor,
                                           NOTICE_BYTES, &notice);
    notice.type = NOTICE_CHANGES;
    notice.watch = watch->id;
    if (notice.status != PAWL_OK) {
        if (notice.status == PAWL_HISTORY_GONE) watches->context->statistics->watches_behind++;
        mailbox_notify(mailbox, notice);
        remove_watch(watches, watch);
        return EFFORT_PER_NOTICE + EFFORT_PER_EVENT * scanned;
    }

    const struct connection *connection = &mailbox_connection(mailbox)->connection;
    size_t before = connection_unsent(connection);
    watch->cursor = notice.revision;
    if (notice.changes.count > 0) {
        mailbox_notify(mailbox, notice);
        watch->reported = notice.revision;
    }
    TAILQ_REMOVE(&watch->owner->awake, watch, in_awake);
    put_to_work(watch);
    if (watch->cursor >= watches->revision) put_to_sleep(watch);
    return EFFORT_PER_NOTICE + connection_unsent(connection) - before + EFFORT_PER_EVENT * scanned;
}

bool watches_feed(struct watches *watches, struct watch_set *own, size_t *effort)
{
    struct watch *watch = NULL;
    while ((watch = TAILQ_FIRST(&own->awake)) != NULL) {
        if (watch->cursor >= watches->revision) {
            put_to_sleep(watch);
            continue;
        }
        if (*effort == 0 || mailbox_is_congested(own->mailbox)) return false;
        size_t spent = feed_once(watches, watch);
        *effort -= MIN(spent, *effort);
    }
    return true;
}

bool watches_have_reached(const struct watch_set *own, uint64_t revision)
{
    const struct watch *watch = NULL;
    TAILQ_FOREACH (watch, &own->awake, in_awake)
        if (watch->cursor < revision) return false;
    return true;
}

void watches_note_output(struct watch_set *own)
{
    own->owes_watched = own->in_order_count > 0;
}

void watches_send_watched(const struct watches *watches, struct watch_set *own)
{
    own->owes_watched = false;
    mailbox_notify(own->mailbox,
                   (struct notice){.type = NOTICE_WATCHED, .revision = watches->revision});
}

void watches_report_progress(const struct watches *watches, struct watch_set *own)
{
    if (own->in_order_count == own->count) return;
    uint64_t now_ms = watches->context->runtime->now_ms;
    if (now_ms < own->progress_ms) return;
    struct watch *watch =
        RB_NFIND(watch_tree, &own->by_id, &(struct watch){.id = own->progress_from});
    for (; watch != NULL; watch = RB_NEXT(watch_tree, &own->by_id, watch)) {
        own->progress_from = watch->id;
        if (mailbox_is_congested(own->mailbox)) return;
        uint64_t revision = watch->awake ? watch->cursor : watches->revision;
        if (revision <= watch->reported || is_in_order(watch)) continue;
        watch->reported = revision;
        mailbox_notify(
            own->mailbox,
            (struct notice){.type = NOTICE_CHANGES, .watch = watch->id, .revision = revision});
    }
    own->progress_from = 0;
    own->progress_ms = now_ms + own->mailbox->session->lease_ms / REPORTS_PER_LEASE;
}
