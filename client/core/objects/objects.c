#include "client/core/objects/objects.h"

#include "client/core/objects/handle.h"
#include "client/core/session/protocol.h"

#include <stdlib.h>

struct session_objects {
    struct client_session session;
    struct session_cache cache;
    struct session_watches watches;
    struct session_handles handles;
};

static struct session_objects *objects_of(struct client_session *session)
{
    return CONTAINER_OF(session, struct session_objects, session);
}

struct client_session *client_objects_create(void)
{
    struct session_objects *objects = memory_allocate(sizeof *objects);
    *objects = (struct session_objects){
        .watches = {&objects->session},
        .handles = {&objects->session, &objects->cache, &objects->watches},
    };
    return &objects->session;
}

static void close_objects(struct client_session *session)
{
    client_handles_free(&objects_of(session)->handles);
    client_watches_free(&objects_of(session)->watches);
}

static void free_session(struct client_session *session)
{
    close_objects(session);
    free(objects_of(session));
}

static struct session_handles *handles_of(const struct queued_call *call)
{
    return &objects_of(CONTAINER_OF(call->queue, struct client_session, queue))->handles;
}

static void send_call(struct queued_call *call, struct client_link *link,
                      const struct session_header *header)
{
    if (call->handle != 0) client_handles_on_send(handles_of(call), call);
    if (call->call.method == METHOD_WATCH)
        client_watch_send(call, link, header);
    else
        client_link_send_call(link, &call->call, header);
}

static void settle_call(struct queued_call *call, const struct client_outcome *outcome)
{
    if (call->call.method == METHOD_WATCH)
        client_watch_settle(call, outcome);
    else if (call->handle != 0)
        client_handles_settle(handles_of(call), call, outcome);
    else
        client_call_finish(&call->call, outcome);
}

static void on_cut_off(struct client_session *session)
{
    client_cache_empty(&objects_of(session)->cache);
}

static void on_opened(struct client_session *session, const struct result *result)
{
    struct session_handles *handles = &objects_of(session)->handles;
    handles->last_id = MAX(handles->last_id, result->last_handle);
}

static void tell_carried(const struct client_session *session, const struct notice *notice)
{
    const struct client_effects *effects = &session->sessions->runtime->effects;
    if (effects->carried != NULL && !session->released)
        effects->carried(effects->context, session->context, notice);
}

static void on_attach(struct client_session *session)
{
    tell_carried(session, NULL);
    client_watches_resume(&objects_of(session)->watches);
}

static void on_safe(struct client_session *session)
{
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &objects_of(session)->handles.by_id)
        client_lock_deliver(&handle->lock);
}

static void on_failed_over(struct client_session *session)
{
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &objects_of(session)->handles.by_id)
        handle_events_emit(&handle->events, (struct client_event){.type = PAWL_EVENT_FAILED_OVER});
}

static void give_up_waits(struct client_session *session, struct failure failure)
{
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &objects_of(session)->handles.by_id)
        client_lock_give_up(&handle->lock, failure);
}

static void on_evicted(struct client_session *session)
{
    struct failure failure = client_failure(PAWL_SESSION_EVICTED, NULL);
    client_cache_empty(&objects_of(session)->cache);
    give_up_waits(session, failure);
    client_watches_end(&objects_of(session)->watches, failure);
}

static void on_end(struct client_session *session, struct failure failure)
{
    client_watches_end(&objects_of(session)->watches, failure);
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &objects_of(session)->handles.by_id)
        client_handle_invalidate(handle, failure);
}

const struct session_listener client_objects_listener = {
    .calls = {send_call, settle_call},
    .on_cut_off = on_cut_off,
    .on_opened = on_opened,
    .on_attach = on_attach,
    .on_safe = on_safe,
    .on_failed_over = on_failed_over,
    .on_evicted = on_evicted,
    .on_end = on_end,
    .free = free_session,
};

void client_objects_on_notice(struct client_session *session, const struct notice *notice)
{
    struct session_objects *objects = objects_of(session);
    if (notice->type == NOTICE_CHANGES) {
        client_watches_on_notice(&objects->watches, notice);
    } else if (notice->type == NOTICE_WATCHED) {
        client_watches_on_watched(&objects->watches, notice->revision);
    } else if (notice->type == NOTICE_INVALIDATE) {
        client_cache_invalidate(&objects->cache, notice);
        client_session_acknowledge(session, notice->invalidation);
    } else if (notice->type == NOTICE_CARRIED) {
        tell_carried(session, notice);
    } else if (notice->type == NOTICE_CURRENT) {
        objects->cache.revision = notice->revision;
    } else {
        client_handles_on_notice(&objects->handles, notice);
    }
}

void client_session_close(struct client_session *session, struct client_ticket ticket,
                          uint64_t now_ms)
{
    session->sessions->runtime->now_ms = now_ms;
    client_session_release(session);
    close_objects(session);
    client_session_send_close(session, ticket);
}

void client_session_abandon(struct client_session *session, uint64_t now_ms)
{
    session->sessions->runtime->now_ms = now_ms;
    client_session_release(session);
    close_objects(session);
    client_session_leave(session);
}

void client_session_poison(struct client_session *session, uint64_t now_ms)
{
    session->sessions->runtime->now_ms = now_ms;
    struct failure failure = client_failure(PAWL_POISONED, "the session was poisoned");
    client_watches_end(&objects_of(session)->watches, failure);
    give_up_waits(session, failure);
    client_session_poison_calls(session, failure);
}

void client_submit(struct client_session *session, struct client_handle *handle,
                   const struct request *request, struct client_ticket ticket, uint64_t now_ms)
{
    if (handle != NULL) {
        client_handle_submit(handle, request, ticket, now_ms);
        return;
    }
    struct refusal refusal;
    struct failure obstacle = client_session_obstacle(session, now_ms);
    if (obstacle.status == PAWL_OK && request_validate(request, &refusal) != PAWL_OK)
        obstacle = refusal.failure;
    if (obstacle.status == PAWL_OK)
        client_queue_add(&session->queue, request, TEXT(""), ticket);
    else
        client_ticket_fail(session->sessions->runtime, ticket, obstacle);
}

struct client_handle *client_handle_open(struct client_session *session, const struct request *open,
                                         const struct handle_settings *settings,
                                         struct client_ticket ticket, uint64_t now_ms)
{
    return client_handles_open(&objects_of(session)->handles, open, settings, ticket, now_ms);
}

struct client_watch *client_watch_open(struct client_session *session,
                                       const struct request *request, struct client_ticket ticket,
                                       uint64_t now_ms)
{
    return client_watches_open(&objects_of(session)->watches, request, ticket, now_ms);
}

struct client_watch *client_watch_open_in_order(struct client_session *session,
                                                const struct request *request, void *context,
                                                struct client_ticket ticket, uint64_t now_ms)
{
    return client_watches_open_in_order(&objects_of(session)->watches, request, context, ticket,
                                        now_ms);
}

uint64_t client_session_watched_revision(const struct client_session *session)
{
    const struct session_watches *watches =
        &CONTAINER_OF(session, const struct session_objects, session)->watches;
    return watches->in_order_count > 0 ? watches->watched_revision : UINT64_MAX;
}
