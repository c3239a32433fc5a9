#include "client/core/objects/watch.h"

#include <stdlib.h>

/* A watch with this much that its caller has not taken is paused until half is taken. */
#define PAUSE_BYTES ((size_t)1024 * 1024)

/* One notice's changes, followed by their paths, contents and writers. */
struct watch_batch {
    STAILQ_ENTRY(watch_batch) entry;
    uint64_t revision;
    size_t bytes;
    size_t count;
    struct change_entry changes[];
};

struct client_watch {
    RB_ENTRY(client_watch) node;
    struct session_watches *watches;
    uint64_t id; /* A new one after each pause, so that late notices match nothing. */
    char *path;
    uint32_t flags;
    uint64_t next_revision; /* The first that has not come; zero until the cell says. */
    bool paused;
    bool subscribed;             /* The master may know it. */
    struct failure end;          /* Why no more changes will come; PAWL_OK while they may. */
    struct queued_call *request; /* The unanswered METHOD_WATCH, whose `owner` is this watch. */
    struct client_call *waiter;  /* From client_watch_next. */
    STAILQ_HEAD(, watch_batch) batches;
    size_t bytes; /* Of the batches. */

    bool for_handle;
    void *handle_context;
    bool announced; /* `events_ready` has been given. */
    size_t taken;   /* Of the first batch's changes. */

    bool in_order; /* Its changes go straight to the effect `changes`, with `context`. */
    void *context;
    bool counted;            /* In `in_order_count`. */
    uint64_t notices_before; /* `notice_count` when it opened. */
};

static int compare_watches(const struct client_watch *left, const struct client_watch *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE(client_watches, client_watch, node, compare_watches)

static struct client_runtime *runtime_of(const struct client_watch *watch)
{
    return watch->watches->session->sessions->runtime;
}

static uint64_t resume_revision(const struct client_watch *watch)
{
    const struct session_watches *watches = watch->watches;
    bool covered = watch->counted && watches->notice_count > watch->notices_before;
    return covered ? MAX(watch->next_revision, watches->notice_revision + 1) : watch->next_revision;
}

/* The request is encoded only when it is sent, since the revision to start from keeps rising. */
static void subscribe(struct client_watch *watch, struct client_ticket ticket,
                      enum queue_place place)
{
    watch->request = client_call_create(runtime_of(watch), sizeof *watch->request, METHOD_WATCH,
                                        NULL, TEXT(""), ticket);
    watch->request->call.owner = watch;
    watch->request->window_bytes = PAWL_MAX_PATH;
    client_queue_insert(&watch->watches->session->queue, watch->request, place);
}

void client_watch_send(struct queued_call *call, struct client_link *link,
                       const struct session_header *header)
{
    struct client_watch *watch = call->call.owner;
    watch->subscribed = true;
    struct request request = {.method = METHOD_WATCH,
                              .session = header->session,
                              .epoch = header->epoch,
                              .number = header->number,
                              .confirmed = header->confirmed,
                              .watch.id = watch->id,
                              .path = text_of(watch->path),
                              .flags = watch->flags,
                              .watch.from_revision = resume_revision(watch)};
    client_link_ask(link, &request, &call->call, NULL);
}

static void unsubscribe(struct client_watch *watch, struct failure failure)
{
    struct client_session *session = watch->watches->session;
    if (watch->request != NULL) client_call_fail(&watch->request->call, failure);
    watch->request = NULL;
    if (watch->subscribed && session->attached && !session->released) {
        struct request request = {.method = METHOD_UNWATCH, .unwatch.id = watch->id};
        struct queued_call *call =
            client_call_create(runtime_of(watch), sizeof *call, METHOD_UNWATCH, &request, TEXT(""),
                               (struct client_ticket){0});
        client_queue_insert(&session->queue, call, QUEUE_UPKEEP);
    }
    watch->subscribed = false;
}

/* Starts again under a new number. */
static void resubscribe(struct client_watch *watch)
{
    struct session_watches *watches = watch->watches;
    RB_REMOVE(client_watches, &watches->by_id, watch);
    watch->id = ++watches->last_id;
    RB_INSERT(client_watches, &watches->by_id, watch);
    watch->paused = false;
    subscribe(watch, (struct client_ticket){0}, QUEUE_UPKEEP);
}

static void drop_batch(struct client_watch *watch)
{
    struct watch_batch *batch = STAILQ_FIRST(&watch->batches);
    STAILQ_REMOVE_HEAD(&watch->batches, entry);
    watch->bytes -= batch->bytes;
    watch->taken = 0;
    free(batch);
    if (watch->paused && watch->end.status == PAWL_OK && watch->bytes < PAUSE_BYTES / 2)
        resubscribe(watch);
}

/* Changes that have come are handed over before the watch's end is reported, unless the watch
 * was poisoned. */
static bool try_next(struct client_watch *watch, struct client_outcome *outcome)
{
    const struct watch_batch *batch = STAILQ_FIRST(&watch->batches);
    *outcome = (struct client_outcome){.method = METHOD_WATCH};
    if (batch == NULL || watch->end.status == PAWL_POISONED) {
        outcome->failure = watch->end;
        return watch->end.status != PAWL_OK;
    }
    outcome->result.revision = batch->revision;
    outcome->changes.items = batch->changes;
    outcome->changes.count = batch->count;
    return true;
}

static void announce(struct client_watch *watch)
{
    struct client_outcome outcome;
    if (!try_next(watch, &outcome)) return;
    if (watch->waiter != NULL) {
        struct client_call *call = watch->waiter;
        watch->waiter = NULL;
        client_call_finish(call, &outcome);
        if (outcome.changes.count > 0) drop_batch(watch);
    } else if (watch->for_handle && !watch->announced && !watch->watches->session->released) {
        watch->announced = true;
        const struct client_effects *effects = &runtime_of(watch)->effects;
        effects->events_ready(effects->context, watch->handle_context);
    }
}

static void pass_on(const struct client_watch *watch, const struct notice *notice)
{
    if (!watch->in_order || watch->watches->session->released) return;
    const struct client_effects *effects = &runtime_of(watch)->effects;
    effects->changes(effects->context, watch->context, notice);
}

static void end(struct client_watch *watch, struct failure failure)
{
    bool had_ended = watch->end.status != PAWL_OK;
    if (had_ended && failure.status != PAWL_POISONED) return;
    watch->next_revision = resume_revision(watch);
    watch->watches->in_order_count -= watch->counted;
    watch->counted = false;
    unsubscribe(watch, failure);
    free((void *)watch->end.message.data);
    watch->end = (struct failure){.status = failure.status,
                                  .message = {text_copy(failure.message), failure.message.size},
                                  .detail = failure.detail};
    announce(watch);
    if (!had_ended)
        pass_on(watch, &(struct notice){.type = NOTICE_CHANGES,
                                        .status = failure.status,
                                        .revision = failure.detail});
}

static struct client_watch *create(struct session_watches *watches, struct text path,
                                   uint32_t flags, uint64_t revision)
{
    struct client_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct client_watch){.watches = watches,
                                   .id = ++watches->last_id,
                                   .path = text_copy(path),
                                   .flags = flags,
                                   .next_revision = revision};
    STAILQ_INIT(&watch->batches);
    RB_INSERT(client_watches, &watches->by_id, watch);
    return watch;
}

static struct client_watch *open_watch(struct session_watches *watches,
                                       const struct request *request, bool in_order, void *context,
                                       struct client_ticket ticket, uint64_t now_ms)
{
    struct failure obstacle = client_session_obstacle(watches->session, now_ms);
    struct client_watch *watch =
        create(watches, request->path, request->flags, request->watch.from_revision);
    watch->in_order = in_order;
    watch->context = context;
    if (in_order != ((request->flags & PAWL_IN_ORDER) != 0))
        obstacle = client_failure(PAWL_INVALID, "PAWL_IN_ORDER does not fit this kind of watch");
    struct refusal refusal;
    if (request_validate(request, &refusal) != PAWL_OK) obstacle = refusal.failure;
    if (obstacle.status == PAWL_OK) {
        subscribe(watch, ticket, ticket.context != NULL ? QUEUE_LAST : QUEUE_UPKEEP);
    } else {
        end(watch, obstacle);
        client_ticket_fail(runtime_of(watch), ticket, obstacle);
    }
    return watch;
}

struct client_watch *client_watches_open(struct session_watches *watches,
                                         const struct request *request, struct client_ticket ticket,
                                         uint64_t now_ms)
{
    return open_watch(watches, request, false, NULL, ticket, now_ms);
}

struct client_watch *client_watches_open_in_order(struct session_watches *watches,
                                                  const struct request *request, void *context,
                                                  struct client_ticket ticket, uint64_t now_ms)
{
    return open_watch(watches, request, true, context, ticket, now_ms);
}

struct client_watch *client_watches_open_for_handle(struct session_watches *watches,
                                                    const char *path, uint32_t flags,
                                                    uint64_t revision, void *handle_context)
{
    struct client_watch *watch = create(watches, text_of(path), flags, revision);
    watch->for_handle = true;
    watch->handle_context = handle_context;
    subscribe(watch, (struct client_ticket){0}, QUEUE_UPKEEP);
    return watch;
}

/* The changes from before `revision`, at which the watch was answered, have yet to come. */
static void count_in_order(struct client_watch *watch, uint64_t revision)
{
    struct session_watches *watches = watch->watches;
    if (watches->in_order_count++ == 0) watches->watched_revision = revision;
    watches->watched_revision = MIN(watches->watched_revision, watch->next_revision - 1);
    watch->counted = true;
    watch->notices_before = watches->notice_count;
}

void client_watch_settle(struct queued_call *call, const struct client_outcome *outcome)
{
    /* The watch has given this request up, and may have been freed. */
    if (call->call.finished) return;
    struct client_watch *watch = call->call.owner;
    watch->request = NULL;
    bool opened = outcome->failure.status == PAWL_OK;
    if (opened && watch->next_revision == 0) watch->next_revision = outcome->result.revision + 1;
    if (opened && watch->in_order && !watch->counted)
        count_in_order(watch, outcome->result.revision);
    client_call_finish(&call->call, outcome);
    if (!opened) end(watch, outcome->failure);
}

static struct bytes copy_to(char **place, struct bytes bytes)
{
    if (bytes.size > 0) memcpy(*place, bytes.data, bytes.size);
    *place += bytes.size;
    return bytes_of(*place - bytes.size, bytes.size);
}

static void keep(struct client_watch *watch, const struct notice *notice)
{
    size_t count = notice->changes.count;
    size_t bytes = sizeof(struct watch_batch) + count * sizeof(struct change_entry);
    for (size_t i = 0; i < count; i++)
        bytes += notice->changes.items[i].path.size + notice->changes.items[i].contents.size +
                 notice->changes.items[i].writer.size;
    struct watch_batch *batch = memory_allocate(bytes);
    *batch = (struct watch_batch){.revision = notice->revision, .bytes = bytes, .count = count};
    char *place = (char *)&batch->changes[count];
    for (size_t i = 0; i < count; i++) {
        struct change_entry *change = &batch->changes[i];
        *change = notice->changes.items[i];
        change->path = bytes_text(copy_to(&place, text_bytes(change->path)));
        change->contents = copy_to(&place, change->contents);
        change->writer = bytes_text(copy_to(&place, text_bytes(change->writer)));
        if (i > 0 && change->writer.size == 0 && change[-1].revision == change->revision)
            change->writer = change[-1].writer;
    }
    STAILQ_INSERT_TAIL(&watch->batches, batch, entry);
    watch->bytes += bytes;
}

static void on_ended(struct client_watch *watch, const struct notice *notice)
{
    struct refusal refusal;
    if (notice->status == PAWL_HISTORY_GONE)
        refuse(&refusal, notice->status,
               "the watch fell too far behind: the oldest revision kept is %llu",
               (unsigned long long)notice->revision);
    else if (notice->status == PAWL_DENIED)
        refuse(&refusal, notice->status,
               "the watch on %s ended: not permitted; an administrator can allow it with \"pawl "
               "acl grant\"",
               watch->path);
    else if (notice->status == PAWL_WRONG_REVISION)
        refuse(&refusal, notice->status,
               "the watch on %s ended, since what you may read there has changed: list it again",
               watch->path);
    else
        refuse(&refusal, notice->status, "the watch on %s ended: %s", watch->path,
               status_description(notice->status));
    refusal.failure.detail = notice->revision;
    watch->subscribed = false;
    end(watch, refusal.failure);
}

void client_watches_on_notice(struct session_watches *watches, const struct notice *notice)
{
    struct client_watch key;
    key.id = notice->watch;
    struct client_watch *watch = RB_FIND(client_watches, &watches->by_id, &key);
    if (watch == NULL || !watch->subscribed) return;
    if (notice->status != PAWL_OK) {
        on_ended(watch, notice);
        return;
    }
    if (notice->revision < watch->next_revision) return;
    watch->next_revision = notice->revision + 1;
    if (notice->changes.count == 0) return;
    if (watch->in_order) {
        pass_on(watch, notice);
        return;
    }
    keep(watch, notice);
    announce(watch);
    /* A caller who is still waiting for the watch to open must first hear that it has. */
    bool opening = watch->request != NULL && watch->request->call.ticket.context != NULL;
    if (watch->bytes < PAUSE_BYTES || opening) return;
    watch->paused = true;
    unsubscribe(watch, (struct failure){0});
}

void client_watches_on_watched(struct session_watches *watches, uint64_t revision)
{
    /* The master cannot speak for a watch or a call that it has not been asked for again. */
    const struct client_session *session = watches->session;
    if (watches->in_order_count == 0 || client_queue_is_repeating(&session->queue)) return;
    watches->notice_count++;
    watches->notice_revision = revision;
    if (revision <= watches->watched_revision) return;
    watches->watched_revision = revision;
    const struct client_effects *effects = &session->sessions->runtime->effects;
    effects->watched(effects->context, session->context);
}

static void on_wait_deadline(struct client_call *call)
{
    struct client_watch *watch = call->owner;
    watch->waiter = NULL;
    client_call_fail(call, client_failure(PAWL_TIMED_OUT, "nothing changed in that time"));
}

void client_watch_next(struct client_watch *watch, bool wait, struct client_ticket ticket,
                       uint64_t now_ms)
{
    struct client_runtime *runtime = runtime_of(watch);
    runtime->now_ms = now_ms;
    client_session_check_lease(watch->watches->session);
    struct client_outcome outcome;
    if (watch->waiter != NULL) {
        client_ticket_fail(runtime, ticket,
                           client_failure(PAWL_INVALID, "another call is waiting on this watch"));
    } else if (try_next(watch, &outcome)) {
        client_ticket_finish(runtime, ticket, &outcome);
        if (outcome.changes.count > 0) drop_batch(watch);
    } else if (!wait) {
        client_ticket_fail(runtime, ticket, client_failure(PAWL_TIMED_OUT, "nothing has changed"));
    } else {
        watch->waiter = client_call_create(runtime, sizeof *watch->waiter, METHOD_WATCH, NULL,
                                           TEXT(""), ticket);
        watch->waiter->owner = watch;
        watch->waiter->on_deadline = on_wait_deadline;
    }
}

uint64_t client_watch_position(const struct client_watch *watch)
{
    const struct watch_batch *batch = STAILQ_FIRST(&watch->batches);
    return batch != NULL ? batch->changes[0].revision : resume_revision(watch);
}

void client_watch_poison(struct client_watch *watch)
{
    end(watch, client_failure(PAWL_POISONED, "the watch was poisoned"));
}

void client_watch_close(struct client_watch *watch)
{
    watch->for_handle = watch->in_order = false;
    end(watch, client_failure(PAWL_HANDLE_CLOSED, "the watch was closed"));
    while (!STAILQ_EMPTY(&watch->batches)) drop_batch(watch);
    RB_REMOVE(client_watches, &watch->watches->by_id, watch);
    free((void *)watch->end.message.data);
    free(watch->path);
    free(watch);
}

/* The watches go ahead of the reads that are sent again. Otherwise a read could show a change
 * before the watch that should report it had resumed. */
void client_watches_resume(struct session_watches *watches)
{
    struct client_watch *watch;
    RB_FOREACH (watch, client_watches, &watches->by_id) {
        watch->subscribed = false;
        if (watch->end.status == PAWL_OK && !watch->paused && watch->request == NULL)
            subscribe(watch, (struct client_ticket){0}, QUEUE_FIRST);
    }
}

void client_watches_end(struct session_watches *watches, struct failure failure)
{
    struct client_watch *watch;
    RB_FOREACH (watch, client_watches, &watches->by_id) end(watch, failure);
}

void client_watches_free(struct session_watches *watches)
{
    while (!RB_EMPTY(&watches->by_id)) client_watch_close(RB_ROOT(&watches->by_id));
}

const struct change_entry *client_watch_take_change(struct client_watch *watch,
                                                    enum pawl_status *end_status)
{
    const struct watch_batch *batch;
    while ((batch = STAILQ_FIRST(&watch->batches)) != NULL) {
        if (watch->taken < batch->count) return &batch->changes[watch->taken++];
        drop_batch(watch);
    }
    watch->announced = false;
    *end_status = watch->end.status;
    return NULL;
}
