/* Handles, and the way in for a session's calls. A call names its handle by number, so a handle can
 * be freed as soon as it is closed. */
#include "client/core/state.h"
#include "common/api/methods.h"

#include <stdio.h>
#include <stdlib.h>

static int compare_handles(const struct client_handle *left, const struct client_handle *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE(client_handles, client_handle, node, compare_handles)

struct client_handle *client_handle_find(struct client_session *session, uint64_t id)
{
    struct client_handle key;
    key.id = id;
    return RB_FIND(client_handles, &session->handles, &key);
}

void client_handle_emit(struct client_handle *handle, struct client_event event)
{
    if ((handle->events & event.type) == 0 || handle->session->released) return;
    event.session_context = handle->session->context;
    event.handle_context = handle->context;
    event.path = text_of(handle->path);
    const struct client_effects *effects = &handle->session->client->effects;
    effects->event(effects->context, &event);
}

static void make_stale(struct client_handle *handle, struct failure cause)
{
    handle->stale = cause.status;
    handle->why_stale = text_copy(cause.message);
    client_cache_drop(handle);
}

void client_handle_invalidate(struct client_handle *handle, struct failure cause)
{
    client_lock_forget(handle, cause);
    if (handle->stale != PAWL_OK) return;
    make_stale(handle, cause);
    client_handle_emit(handle,
                       (struct client_event){.type = PAWL_EVENT_INVALID, .status = cause.status});
}

void client_handle_free(struct client_handle *handle)
{
    client_lock_forget(handle, client_failure(PAWL_HANDLE_CLOSED, "the handle was closed"));
    client_cache_drop(handle);
    if (handle->watch != NULL) client_watch_close(handle->watch);
    RB_REMOVE(client_handles, &handle->session->handles, handle);
    free(handle->why_stale);
    free(handle->path);
    free(handle);
}

struct client_handle *client_handle_open(struct client_session *session, const struct request *open,
                                         const struct handle_settings *settings,
                                         struct client_ticket ticket, uint64_t now_ms)
{
    session->client->now_ms = now_ms;
    struct failure obstacle = client_session_obstacle(session);
    struct client_handle *handle = memory_allocate(sizeof *handle);
    *handle = (struct client_handle){.session = session,
                                     .id = ++session->last_handle,
                                     .context = settings->context,
                                     .events = settings->events,
                                     .path = text_copy(open->path),
                                     .caching = (open->flags & PAWL_CACHE) != 0};
    RB_INSERT(client_handles, &session->handles, handle);

    struct request request = *open;
    request.handle = handle->id;
    if ((settings->events & PAWL_EVENT_CONFLICT) != 0) request.flags |= PAWL_CONFLICTS;
    struct refusal refusal;
    if (request_validate(&request, &refusal) != PAWL_OK) obstacle = refusal.failure;
    if (obstacle.status == PAWL_OK) {
        client_queue_add(session, &request, TEXT(""), ticket);
    } else {
        make_stale(handle, obstacle);
        client_ticket_fail(session->client, ticket, obstacle);
    }
    return handle;
}

static void on_opened(struct client_handle *handle, const struct client_outcome *outcome)
{
    if (handle->stale != PAWL_OK) return;
    if (outcome->failure.status != PAWL_OK) {
        make_stale(handle, outcome->failure);
        return;
    }
    struct text path = outcome->result.path;
    if (path.size > 0 && !text_equal(path, text_of(handle->path))) {
        free(handle->path);
        handle->path = text_copy(path);
    }
    client_watch_for_handle(handle, outcome->result.revision + 1);
}

void client_handle_settle(struct client_call *call, const struct client_outcome *outcome)
{
    struct client_handle *handle = client_handle_find(call->session, call->handle);
    enum pawl_status status = outcome->failure.status;
    struct client_outcome instead;
    if (call->method == METHOD_CLOSE && status != PAWL_POISONED) {
        instead = (struct client_outcome){.method = call->method,
                                          .result.revision = outcome->result.revision};
        outcome = &instead;
    } else if (handle != NULL && status == PAWL_HANDLE_CLOSED && handle->stale != PAWL_OK) {
        /* The cell knows only that it is not open; we know why the open failed. */
        instead = (struct client_outcome){
            .method = call->method, .failure = client_failure(handle->stale, handle->why_stale)};
        outcome = &instead;
    }
    if (call->method == METHOD_ACQUIRE) {
        client_lock_on_answer(handle, call, outcome);
        return;
    }
    if (handle != NULL && call->method == METHOD_OPEN) on_opened(handle, outcome);
    if (handle != NULL && call->caching) client_cache_store(handle, call, outcome);
    bool deleted =
        status == PAWL_NODE_DELETED || (status == PAWL_OK && call->method == METHOD_DELETE);
    if (handle != NULL && deleted)
        client_handle_invalidate(handle, client_failure(PAWL_NODE_DELETED, NULL));
    client_call_finish(call, outcome);
}

void client_handle_poison(struct client_handle *handle, uint64_t now_ms)
{
    handle->session->client->now_ms = now_ms;
    handle->poisoned = true;
    client_lock_give_up(handle, client_failure(PAWL_POISONED, NULL));
    client_queue_poison(handle->session, handle->id);
}

static void close_handle(struct client_handle *handle, struct client_ticket ticket)
{
    struct client_session *session = handle->session;
    client_lease_judge(session);
    if (session->phase == SESSION_ENDED)
        client_ticket_fail(session->client, ticket, (struct failure){0});
    else
        client_queue_add(session, &(struct request){.method = METHOD_CLOSE, .handle = handle->id},
                         TEXT(""), ticket);
    client_handle_free(handle);
}

static struct failure handle_obstacle(const struct client_handle *handle, enum method method)
{
    if (handle->poisoned) return client_failure(PAWL_POISONED, NULL);
    if (handle->stale != PAWL_OK) return client_failure(handle->stale, handle->why_stale);
    if (method == METHOD_ACQUIRE && (handle->lock.acquire != NULL || handle->lock.token != 0))
        return client_failure(PAWL_INVALID, "this handle already holds the lock or waits for it: "
                                            "release it first, or open another handle");
    return (struct failure){0};
}

/* Asks for a cacheable answer where one can be had, and spells out a child's path in `path`. */
static enum pawl_status prepare_read(const struct client_handle *handle, struct request *request,
                                     char path[2 * PAWL_MAX_PATH], struct refusal *refusal)
{
    if (request->method != METHOD_GET && request->method != METHOD_STAT) return PAWL_OK;
    bool caching = handle->caching && request->at_revision == 0;
    if (caching) request->flags |= PAWL_CACHE;
    struct text child = request->path;
    if (child.size == 0) return PAWL_OK;
    if (!caching || memchr(child.data, '/', child.size) != NULL)
        return refuse(refusal, PAWL_INVALID,
                      "`child` is one name, for a read of the present through a handle opened "
                      "with PAWL_CACHE");
    snprintf(path, (size_t)2 * PAWL_MAX_PATH, "%s/%.*s",
             handle->path[1] != '\0' ? handle->path : "", TEXT_ARGUMENTS(child));
    request->path = text_of(path);
    return PAWL_OK;
}

static void submit_on_handle(struct client_handle *handle, const struct request *original,
                             struct client_ticket ticket)
{
    struct client_session *session = handle->session;
    struct request request = *original;
    request.handle = handle->id;
    char path[2 * PAWL_MAX_PATH];
    struct refusal refusal;
    if (prepare_read(handle, &request, path, &refusal) != PAWL_OK ||
        request_validate(&request, &refusal) != PAWL_OK) {
        client_ticket_fail(session->client, ticket, refusal.failure);
        return;
    }
    bool caching = (request.flags & PAWL_CACHE) != 0 && !handle->guarded &&
                   request.after.size == 0 && request.page_limit == 0;
    struct client_outcome outcome;
    if (caching && client_cache_find(handle, request.method, original->path, &outcome)) {
        client_ticket_finish(session->client, ticket, &outcome);
        return;
    }
    struct client_call *call = client_queue_add(session, &request, original->path, ticket);
    call->caching = caching;
    if (request.method == METHOD_ACQUIRE) handle->lock.acquire = call;
    if (request.method == METHOD_RELEASE)
        client_lock_forget(handle, client_failure(PAWL_TIMED_OUT, "the wait was given up"));
    /* For good, since a later attempt to detach the sequencer might fail. */
    if (request.method == METHOD_SET_SEQUENCER) handle->guarded = true;
}

void client_submit(struct client_session *session, struct client_handle *handle,
                   const struct request *request, struct client_ticket ticket, uint64_t now_ms)
{
    session->client->now_ms = now_ms;
    if (request->method == METHOD_CLOSE) {
        close_handle(handle, ticket);
        return;
    }
    struct failure obstacle = client_session_obstacle(session);
    if (obstacle.status == PAWL_OK && handle != NULL)
        obstacle = handle_obstacle(handle, request->method);
    struct refusal refusal;
    if (obstacle.status != PAWL_OK)
        client_ticket_fail(session->client, ticket, obstacle);
    else if (handle != NULL)
        submit_on_handle(handle, request, ticket);
    else if (request_validate(request, &refusal) != PAWL_OK)
        client_ticket_fail(session->client, ticket, refusal.failure);
    else
        client_queue_add(session, request, TEXT(""), ticket);
}
