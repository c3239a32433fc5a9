#include "cell/core/master/watches.h"

#include "cell/core/master/attachments.h"
#include "common/api/path.h"

#include <inttypes.h>
#include <stdlib.h>

#define WATCH_PRICE 256 /* With its share of the table, and without its path. */
#define NOTICE_BYTES ((size_t)64 * 1024)
/* In the units of reads.c: bytes of output, or the equal. */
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
    struct attachment *attachment;
    struct watched_path *watched;
    uint32_t flags;
    /* It has had everything up to this; while it sleeps, up to the service's watched_revision. */
    uint64_t cursor;
    uint64_t reported; /* What the client knows of that. */
    bool awake;
    RB_ENTRY(watch) id_link;
    LIST_ENTRY(watch) sleeping_link;
    TAILQ_ENTRY(watch) awake_link;
};

static int compare_ids(const struct watch *left, const struct watch *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE_INTERNAL(watch_tree, watch, id_link, compare_ids, __attribute__((unused)) static)

static struct watched_path **table_for(struct service *service, uint32_t flags)
{
    return &service->watched_paths[(flags & PAWL_LEADERS) != 0];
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

static void put_to_work(struct service *service, struct watch *watch)
{
    watch->awake = true;
    TAILQ_INSERT_TAIL(&watch->attachment->awake, watch, awake_link);
    attachment_set_asking(service, watch->attachment, true);
    service->asking_may_move = true;
}

static void put_to_sleep(struct watch *watch)
{
    enum depth depth = DEPTH_NODE;
    if ((watch->flags & PAWL_CHILDREN) != 0) depth = DEPTH_CHILDREN;
    if ((watch->flags & PAWL_RECURSIVE) != 0) depth = DEPTH_SUBTREE;
    watch->awake = false;
    TAILQ_REMOVE(&watch->attachment->awake, watch, awake_link);
    LIST_INSERT_HEAD(&watch->watched->sleeping[depth], watch, sleeping_link);
}

enum pawl_status watches_add(struct service *service, struct attachment *attachment,
                             const struct request *request, struct refusal *refusal)
{
    struct party *party = attachment->guest->party;
    watches_remove(service, attachment, request->watch.id);
    uint64_t limit = handles_quota(service->handles, text_of(party->principal)).watches;
    if (party->watches >= limit)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "%s has reached its quota of %" PRIu64
                      " watches: cancel some, or raise it with \"pawl quota set\"",
                      party->principal, limit);
    size_t price = WATCH_PRICE + request->path.size;
    struct allowance allowance = budget_for_watches(service->handles);
    if (party->watch_bytes + price > allowance.principal_bytes ||
        service->watch_bytes + price > allowance.cell_bytes)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "the master has no more memory for watches of %s: cancel some, or give the "
                      "replicas more memory",
                      party->principal);
    party->watch_bytes += price;
    service->watch_bytes += price;
    struct watch *watch = memory_zeroed(sizeof *watch);
    watch->id = request->watch.id;
    watch->attachment = attachment;
    watch->watched = join_path(table_for(service, request->flags), request->path);
    watch->flags = request->flags;
    watch->cursor = request->watch.from_revision > 0 ? request->watch.from_revision - 1
                                                     : service->watched_revision;
    watch->reported = watch->cursor;
    RB_INSERT(watch_tree, &attachment->watches, watch);
    party->watches++;
    service->statistics.watches++;
    put_to_work(service, watch);
    return PAWL_OK;
}

static void remove_watch(struct service *service, struct watch *watch)
{
    struct attachment *attachment = watch->attachment;
    RB_REMOVE(watch_tree, &attachment->watches, watch);
    if (watch->awake)
        TAILQ_REMOVE(&attachment->awake, watch, awake_link);
    else
        LIST_REMOVE(watch, sleeping_link);
    size_t price = WATCH_PRICE + watch->watched->path.size;
    attachment->guest->party->watch_bytes -= price;
    service->watch_bytes -= price;
    if (--watch->watched->watches == 0) {
        struct watched_path **table = table_for(service, watch->flags);
        HASH_DEL(*table, watch->watched);
        free(watch->watched);
    }
    attachment->guest->party->watches--;
    service->statistics.watches--;
    free(watch);
}

void watches_remove(struct service *service, struct attachment *attachment, uint64_t id)
{
    struct watch *watch = RB_FIND(watch_tree, &attachment->watches, &(struct watch){.id = id});
    if (watch != NULL) remove_watch(service, watch);
}

void watches_drop(struct service *service, struct attachment *attachment)
{
    while (!RB_EMPTY(&attachment->watches)) remove_watch(service, RB_ROOT(&attachment->watches));
}

static void wake_sleepers(struct service *service, struct watched_path *watched, enum depth least)
{
    for (enum depth depth = least; watched != NULL && depth < DEPTHS; depth++) {
        while (!LIST_EMPTY(&watched->sleeping[depth])) {
            struct watch *watch = LIST_FIRST(&watched->sleeping[depth]);
            LIST_REMOVE(watch, sleeping_link);
            if (watch->cursor < service->watched_revision)
                watch->cursor = service->watched_revision;
            put_to_work(service, watch);
        }
    }
}

struct waking {
    struct service *service;
    struct watched_path *table;
    struct text previous;
};

static void wake_at_path(void *context, struct text path)
{
    struct waking *waking = context;
    wake_sleepers(waking->service, find_path(waking->table, path), DEPTH_NODE);
}

/* One request can make 500 nested nodes, so the walk up stops where the previous one has been. */
static void wake_for_path(void *context, struct text path)
{
    struct waking *waking = context;
    struct service *service = waking->service;
    struct text previous = waking->previous;
    waking->previous = path;
    wake_at_path(waking, path);
    for (enum depth depth = DEPTH_CHILDREN; path.size > 1; depth = DEPTH_SUBTREE) {
        path = path_parent(path);
        wake_sleepers(service, find_path(waking->table, path), depth);
        if (path_is_within(previous, path)) break;
    }
}

void watches_wake(struct service *service)
{
    for (size_t leaders = 0; leaders < COUNT_OF(service->watched_paths); leaders++) {
        struct watched_path *watched = service->watched_paths[leaders];
        if (watched == NULL ||
            handles_visit_changed(service->handles, service->watched_revision, leaders,
                                  wake_for_path, wake_at_path, &(struct waking){service, watched}))
            continue;
        for (; watched != NULL; watched = watched->hh.next)
            wake_sleepers(service, watched, DEPTH_NODE);
    }
    service->watched_revision = handles_revision(service->handles);
}

/* Returns the effort that it took. */
static size_t feed_once(struct service *service, struct watch *watch)
{
    struct attachment *attachment = watch->attachment;
    struct watch_filter filter = {attachment->session->origin.principal, watch->watched->path,
                                  watch->flags};
    struct notice notice = {0};
    size_t scanned =
        handles_changes_after(service->handles, &filter, watch->cursor, NOTICE_BYTES, &notice);
    notice.type = NOTICE_CHANGES;
    notice.watch = watch->id;
    if (notice.status != PAWL_OK) {
        if (notice.status == PAWL_HISTORY_GONE) service->statistics.watches_behind++;
        attachment_notify(attachment, notice);
        remove_watch(service, watch);
        return EFFORT_PER_NOTICE;
    }

    size_t before = connection_unsent(&attachment->guest->client->connection);
    watch->cursor = notice.revision;
    if (notice.changes.count > 0) {
        attachment_notify(attachment, notice);
        watch->reported = notice.revision;
    }
    TAILQ_REMOVE(&attachment->awake, watch, awake_link);
    TAILQ_INSERT_TAIL(&attachment->awake, watch, awake_link);
    if (watch->cursor >= service->watched_revision) put_to_sleep(watch);
    return EFFORT_PER_NOTICE + connection_unsent(&attachment->guest->client->connection) - before +
           EFFORT_PER_EVENT * scanned;
}

bool watches_feed(struct service *service, struct attachment *attachment, size_t *effort)
{
    struct watch *watch = NULL;
    while ((watch = TAILQ_FIRST(&attachment->awake)) != NULL) {
        if (watch->cursor >= service->watched_revision) {
            put_to_sleep(watch);
            continue;
        }
        if (*effort == 0 ||
            buffers_are_congested(&service->frontend->buffers, attachment->guest->client))
            return false;
        size_t spent = feed_once(service, watch);
        *effort -= spent < *effort ? spent : *effort;
    }
    return true;
}

bool watches_have_reached(const struct attachment *attachment, uint64_t revision)
{
    const struct watch *watch = NULL;
    TAILQ_FOREACH (watch, &attachment->awake, awake_link)
        if (watch->cursor < revision) return false;
    return true;
}

void watches_report_progress(struct service *service, struct attachment *attachment)
{
    if (service->now_ms < attachment->progress_ms) return;
    struct watch *watch = RB_NFIND(watch_tree, &attachment->watches,
                                   &(struct watch){.id = attachment->progress_from});
    for (; watch != NULL; watch = RB_NEXT(watch_tree, &attachment->watches, watch)) {
        attachment->progress_from = watch->id;
        if (buffers_are_congested(&service->frontend->buffers, attachment->guest->client)) return;
        uint64_t revision = watch->awake ? watch->cursor : service->watched_revision;
        if (revision <= watch->reported) continue;
        watch->reported = revision;
        attachment_notify(
            attachment,
            (struct notice){.type = NOTICE_CHANGES, .watch = watch->id, .revision = revision});
    }
    attachment->progress_from = 0;
    attachment->progress_ms = service->now_ms + attachment->session->lease_ms / REPORTS_PER_LEASE;
}
