/* Watches, and the handle events that are built on them. The master keeps only a cursor, so a watch
 * is asked for again, from the first revision that has not come, after each attach or pause. */
#include "client/core/state.h"
#include "common/api/methods.h"

#include <stdlib.h>

#define PAUSE_BYTES ((size_t)1024 * 1024)
#define CHILD_EVENTS (PAWL_EVENT_CHILD_ADDED | PAWL_EVENT_CHILD_REMOVED | PAWL_EVENT_CHILD_CHANGED)

/* One notice's changes, followed by their paths and contents. */
struct client_batch {
    STAILQ_ENTRY(client_batch) entry;
    uint64_t revision;
    size_t bytes;
    size_t count;
    struct change_entry changes[];
};

static int compare_watches(const struct client_watch *left, const struct client_watch *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE(client_watches, client_watch, node, compare_watches)

static void subscribe(struct client_watch *watch, struct client_ticket ticket, bool first)
{
    struct client_session *session = watch->session;
    watch->request = client_call_create(session->client, METHOD_WATCH, NULL, TEXT(""), ticket);
    watch->request->watch = watch;
    if (first || ticket.context != NULL)
        client_queue_insert(session, watch->request, first);
    else
        client_queue_insert_upkeep(session, watch->request);
}

void client_watch_send(struct client_call *call, struct request *request)
{
    struct client_watch *watch = call->watch;
    struct client_link *link = call->client->master;
    watch->subscribed = true;
    request->method = METHOD_WATCH;
    request->watch.id = watch->id;
    request->path = text_of(watch->path);
    request->flags = watch->flags;
    request->watch.from_revision = watch->next_revision;
    struct client_exchange exchange = {.method = METHOD_WATCH, .call = call};
    request_write(&link->output, client_link_expect(call->client, link, exchange), request);
}

static void unsubscribe(struct client_watch *watch, struct failure failure)
{
    struct client_session *session = watch->session;
    if (watch->request != NULL) {
        watch->request->watch = NULL;
        client_call_fail(watch->request, failure);
        watch->request = NULL;
    }
    if (watch->subscribed && session->attached && !session->released)
        client_queue_insert_upkeep(
            session,
            client_call_create(session->client, METHOD_UNWATCH,
                               &(struct request){.method = METHOD_UNWATCH, .unwatch.id = watch->id},
                               TEXT(""), (struct client_ticket){0}));
    watch->subscribed = false;
}

/* Starts again under a new number. */
static void resubscribe(struct client_watch *watch)
{
    struct client_session *session = watch->session;
    RB_REMOVE(client_watches, &session->watches, watch);
    watch->id = ++session->last_watch;
    RB_INSERT(client_watches, &session->watches, watch);
    watch->paused = false;
    subscribe(watch, (struct client_ticket){0}, false);
}

static void drop_batch(struct client_watch *watch)
{
    struct client_batch *batch = STAILQ_FIRST(&watch->batches);
    STAILQ_REMOVE_HEAD(&watch->batches, entry);
    watch->bytes -= batch->bytes;
    watch->taken = 0;
    free(batch);
    if (watch->paused && watch->end.status == PAWL_OK && watch->bytes < PAUSE_BYTES / 2)
        resubscribe(watch);
}

/* What has come is handed over before the reason why no more will; but poison acts at once. */
static bool try_next(struct client_watch *watch, struct client_outcome *outcome)
{
    const struct client_batch *batch = STAILQ_FIRST(&watch->batches);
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
    } else if (watch->handle != NULL && !watch->announced && !watch->session->released) {
        watch->announced = true;
        const struct client_effects *effects = &watch->session->client->effects;
        effects->events_ready(effects->context, watch->handle->context);
    }
}

static void end(struct client_watch *watch, struct failure failure)
{
    if (watch->end.status != PAWL_OK && failure.status != PAWL_POISONED) return;
    unsubscribe(watch, failure);
    free((void *)watch->end.message.data);
    watch->end = (struct failure){.status = failure.status,
                                  .message = {text_copy(failure.message), failure.message.size},
                                  .detail = failure.detail};
    announce(watch);
}

static struct client_watch *create(struct client_session *session, struct text path, uint32_t flags,
                                   uint64_t revision)
{
    struct client_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct client_watch){.session = session,
                                   .id = ++session->last_watch,
                                   .path = text_copy(path),
                                   .flags = flags,
                                   .next_revision = revision};
    STAILQ_INIT(&watch->batches);
    RB_INSERT(client_watches, &session->watches, watch);
    return watch;
}

struct client_watch *client_watch_open(struct client_session *session,
                                       const struct request *request, struct client_ticket ticket,
                                       uint64_t now_ms)
{
    session->client->now_ms = now_ms;
    struct failure obstacle = client_session_obstacle(session);
    struct client_watch *watch =
        create(session, request->path, request->flags, request->watch.from_revision);
    struct refusal refusal;
    if (request_validate(request, &refusal) != PAWL_OK) obstacle = refusal.failure;
    if (obstacle.status == PAWL_OK) {
        subscribe(watch, ticket, false);
    } else {
        end(watch, obstacle);
        client_ticket_fail(session->client, ticket, obstacle);
    }
    return watch;
}

void client_watch_for_handle(struct client_handle *handle, uint64_t revision)
{
    if ((handle->events & (PAWL_EVENT_CONTENTS_CHANGED | CHILD_EVENTS)) == 0) return;
    uint32_t flags = (handle->events & CHILD_EVENTS) != 0 ? PAWL_CHILDREN : 0;
    handle->watch = create(handle->session, text_of(handle->path), flags, revision);
    handle->watch->handle = handle;
    subscribe(handle->watch, (struct client_ticket){0}, false);
}

void client_watch_settle(struct client_call *call, const struct client_outcome *outcome)
{
    struct client_watch *watch = call->watch;
    watch->request = NULL;
    call->watch = NULL;
    client_call_finish(call, outcome);
    if (outcome->failure.status != PAWL_OK)
        end(watch, outcome->failure);
    else if (watch->next_revision == 0)
        watch->next_revision = outcome->result.revision + 1;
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
    size_t bytes = sizeof(struct client_batch) + count * sizeof(struct change_entry);
    for (size_t i = 0; i < count; i++)
        bytes += notice->changes.items[i].path.size + notice->changes.items[i].contents.size;
    struct client_batch *batch = memory_allocate(bytes);
    *batch = (struct client_batch){.revision = notice->revision, .bytes = bytes, .count = count};
    char *place = (char *)&batch->changes[count];
    for (size_t i = 0; i < count; i++) {
        struct change_entry *change = &batch->changes[i];
        *change = notice->changes.items[i];
        change->path = bytes_text(copy_to(&place, text_bytes(change->path)));
        change->contents = copy_to(&place, change->contents);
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
    else
        refuse(&refusal, notice->status, "the watch on %s ended: %s", watch->path,
               status_description(notice->status));
    refusal.failure.detail = notice->revision;
    watch->subscribed = false;
    end(watch, refusal.failure);
}

void client_watch_on_notice(struct client_session *session, const struct notice *notice)
{
    struct client_watch key;
    key.id = notice->watch;
    struct client_watch *watch = RB_FIND(client_watches, &session->watches, &key);
    if (watch == NULL || !watch->subscribed) return;
    if (notice->status != PAWL_OK) {
        on_ended(watch, notice);
        return;
    }
    if (notice->revision < watch->next_revision) return;
    watch->next_revision = notice->revision + 1;
    if (notice->changes.count == 0) return;
    keep(watch, notice);
    announce(watch);
    /* A caller who is still waiting for the watch to open must first hear that it has. */
    bool opening = watch->request != NULL && watch->request->ticket.context != NULL;
    if (watch->bytes < PAUSE_BYTES || opening) return;
    watch->paused = true;
    unsubscribe(watch, (struct failure){0});
}

void client_watch_next(struct client_watch *watch, bool wait, struct client_ticket ticket,
                       uint64_t now_ms)
{
    struct client *client = watch->session->client;
    client->now_ms = now_ms;
    client_lease_judge(watch->session);
    struct client_outcome outcome;
    if (watch->waiter != NULL) {
        client_ticket_fail(client, ticket,
                           client_failure(PAWL_INVALID, "another call is waiting on this watch"));
    } else if (try_next(watch, &outcome)) {
        client_ticket_finish(client, ticket, &outcome);
        if (outcome.changes.count > 0) drop_batch(watch);
    } else if (!wait) {
        client_ticket_fail(client, ticket, client_failure(PAWL_TIMED_OUT, "nothing has changed"));
    } else {
        watch->waiter = client_call_create(client, METHOD_WATCH, NULL, TEXT(""), ticket);
        watch->waiter->session = watch->session;
        watch->waiter->watch = watch;
    }
}

void client_watch_on_deadline(struct client_call *call)
{
    call->watch->waiter = NULL;
    client_call_fail(call, client_failure(PAWL_TIMED_OUT, "nothing changed in that time"));
}

uint64_t client_watch_position(const struct client_watch *watch)
{
    const struct client_batch *batch = STAILQ_FIRST(&watch->batches);
    return batch != NULL ? batch->changes[0].revision : watch->next_revision;
}

void client_watch_poison(struct client_watch *watch)
{
    end(watch, client_failure(PAWL_POISONED, "the watch was poisoned"));
}

void client_watch_close(struct client_watch *watch)
{
    if (watch->handle != NULL) watch->handle->watch = NULL;
    watch->handle = NULL;
    end(watch, client_failure(PAWL_HANDLE_CLOSED, "the watch was closed"));
    while (!STAILQ_EMPTY(&watch->batches)) drop_batch(watch);
    RB_REMOVE(client_watches, &watch->session->watches, watch);
    free((void *)watch->end.message.data);
    free(watch->path);
    free(watch);
}

/* They go ahead of the reads that are sent again, so that no read overtakes their changes. */
void client_watches_resume(struct client_session *session)
{
    struct client_watch *watch;
    RB_FOREACH (watch, client_watches, &session->watches) {
        watch->subscribed = false;
        if (watch->end.status == PAWL_OK && !watch->paused && watch->request == NULL)
            subscribe(watch, (struct client_ticket){0}, true);
    }
}

void client_watches_end(struct client_session *session, struct failure failure)
{
    struct client_watch *watch;
    RB_FOREACH (watch, client_watches, &session->watches) end(watch, failure);
}

void client_watches_free(struct client_session *session)
{
    while (!RB_EMPTY(&session->watches)) client_watch_close(RB_ROOT(&session->watches));
}

static enum pawl_event_type event_type(const struct change_entry *change, bool own)
{
    if (own) return change->type == PAWL_CHANGED ? PAWL_EVENT_CONTENTS_CHANGED : 0;
    if (change->type == PAWL_CREATED) return PAWL_EVENT_CHILD_ADDED;
    return change->type == PAWL_DELETED ? PAWL_EVENT_CHILD_REMOVED : PAWL_EVENT_CHILD_CHANGED;
}

/* The watch has ended and been emptied. True if that is news for the handle's caller. */
static bool restart(struct client_handle *handle, struct client_event *event)
{
    struct client_session *session = handle->session;
    event->type = PAWL_EVENT_MISSED;
    event->status = handle->watch->end.status;
    client_watch_close(handle->watch);
    if (handle->stale != PAWL_OK || session->poisoned || session->evicted) return false;
    if (event->status != PAWL_HISTORY_GONE) return true;
    client_watch_for_handle(handle, 0);
    return true;
}

bool client_handle_next_event(struct client_handle *handle, struct client_event *event)
{
    struct client_watch *watch = handle->watch;
    if (watch == NULL) return false;
    *event = (struct client_event){.session_context = handle->session->context,
                                   .handle_context = handle->context,
                                   .path = text_of(handle->path)};
    const struct client_batch *batch;
    while ((batch = STAILQ_FIRST(&watch->batches)) != NULL) {
        if (watch->taken == batch->count) {
            drop_batch(watch);
            continue;
        }
        const struct change_entry *change = &batch->changes[watch->taken++];
        bool own = text_equal(change->path, text_of(handle->path));
        if (own && change->type == PAWL_DELETED) {
            /* Whatever has the name next is another node. */
            client_watch_close(watch);
            return false;
        }
        event->type = event_type(change, own);
        if ((event->type & handle->events) == 0) continue;
        event->path = change->path;
        event->revision = change->revision;
        return true;
    }
    watch->announced = false;
    return watch->end.status != PAWL_OK && restart(handle, event);
}
