/* A handle's claim on its lock. An acquire that the cell has queued leaves the session's queue, so
 * that it holds nothing up, and the handle keeps it until the grant. */
#include "client/core/state.h"

#include <stdlib.h>

static void clear(struct client_handle *handle)
{
    free(handle->lock.sequencer);
    memset(&handle->lock, 0, sizeof handle->lock);
}

static void note_grant(struct client_handle *handle, uint64_t token, struct text sequencer)
{
    if (handle->lock.token != 0 || token == 0) return;
    handle->lock.token = token;
    handle->lock.sequencer = text_copy(sequencer);
}

static void tell_grant(struct client_handle *handle)
{
    struct client_call *call = handle->lock.acquire;
    if (handle->lock.denied) {
        clear(handle);
        client_call_fail(
            call, client_failure(PAWL_DENIED,
                                 "permission to write the node was withdrawn during the wait: an "
                                 "administrator can give it back with \"pawl acl grant\""));
        return;
    }
    if (handle->lock.token == 0 || handle->session->phase != SESSION_SAFE) return;
    handle->lock.acquire = NULL;
    handle->lock.number = call->number;
    uint64_t token = handle->lock.token;
    struct client_outcome outcome = {
        .method = METHOD_ACQUIRE,
        .result = {.revision = token, .token = token, .sequencer = text_of(handle->lock.sequencer)},
    };
    client_call_finish(call, &outcome);
    client_handle_emit(handle, (struct client_event){.type = PAWL_EVENT_ACQUIRED, .token = token});
    if (handle->lock.contested)
        client_handle_emit(handle,
                           (struct client_event){.type = PAWL_EVENT_CONFLICT, .token = token});
}

/* A grant that came before the acquire's own answer waits for that, to keep the order. */
void client_lock_deliver(struct client_handle *handle)
{
    if (handle->lock.acquire != NULL && !handle->lock.acquire->listed) tell_grant(handle);
}

/* A release or a close was pipelined behind it, so this only reports how it went. */
static void settle_undone(struct client_handle *handle, struct client_call *call,
                          const struct client_outcome *outcome)
{
    if (outcome->failure.status != PAWL_OK)
        client_call_finish(call, outcome);
    else if (outcome->result.token != 0)
        client_call_finish(
            call, call->session->phase == SESSION_SAFE
                      ? outcome
                      : &(struct client_outcome){.method = METHOD_ACQUIRE,
                                                 .failure = client_failure(PAWL_IN_DOUBT, NULL)});
    else if (handle == NULL)
        client_call_fail(call, client_failure(PAWL_HANDLE_CLOSED, "the handle was closed"));
    else if (handle->stale != PAWL_OK)
        client_call_fail(call, client_failure(handle->stale, handle->why_stale));
    else
        client_call_fail(call, client_failure(PAWL_TIMED_OUT, "the wait was given up"));
}

void client_lock_on_answer(struct client_handle *handle, struct client_call *call,
                           const struct client_outcome *outcome)
{
    if (handle == NULL || handle->lock.acquire != call) {
        settle_undone(handle, call, outcome);
    } else if (outcome->failure.status != PAWL_OK) {
        clear(handle);
        client_call_finish(call, outcome);
    } else {
        note_grant(handle, outcome->result.token, outcome->result.sequencer);
        if (handle->lock.token == 0)
            client_handle_emit(handle, (struct client_event){.type = PAWL_EVENT_QUEUED,
                                                             .ahead = outcome->result.position});
        tell_grant(handle);
    }
}

/* Notices repeat, and may be about an acquire that has since been given up. */
void client_lock_on_notice(struct client_handle *handle, const struct notice *notice)
{
    struct client_call *call = handle->lock.acquire;
    uint64_t number = call != NULL ? call->number : handle->lock.number;
    if (number == 0 || notice->number != number) return;
    if (notice->type == NOTICE_GRANTED) {
        note_grant(handle, notice->token, notice->sequencer);
        client_lock_deliver(handle);
    } else if (notice->type == NOTICE_DENIED) {
        handle->lock.denied = true;
        client_lock_deliver(handle);
    } else if (call != NULL) {
        handle->lock.contested = true;
    } else if (!handle->lock.contested) {
        handle->lock.contested = true;
        client_handle_emit(handle, (struct client_event){.type = PAWL_EVENT_CONFLICT,
                                                         .token = handle->lock.token});
    }
}

void client_lock_give_up(struct client_handle *handle, struct failure failure)
{
    struct client_call *call = handle->lock.acquire;
    if (call == NULL) return;
    if (call->number == 0) {
        client_queue_abandon(call, failure);
        return;
    }
    clear(handle);
    client_queue_add(handle->session,
                     &(struct request){.method = METHOD_RELEASE, .handle = handle->id}, TEXT(""),
                     (struct client_ticket){0});
    client_call_fail(call, failure);
}

void client_lock_forget(struct client_handle *handle, struct failure failure)
{
    struct client_call *call = handle->lock.acquire;
    clear(handle);
    if (call != NULL && !call->listed) client_call_fail(call, failure);
}

enum pawl_status client_handle_holding(struct client_handle *handle, uint64_t *token,
                                       struct text *sequencer, uint64_t now_ms)
{
    struct client_session *session = handle->session;
    session->client->now_ms = now_ms;
    client_lease_judge(session);
    if (handle->stale != PAWL_OK) return handle->stale;
    if (handle->lock.token == 0 || handle->lock.acquire != NULL) return PAWL_NOT_HOLDER;
    if (token != NULL) *token = handle->lock.token;
    if (sequencer != NULL) *sequencer = text_of(handle->lock.sequencer);
    /* A delete may have applied long before its answer comes, and then no lease guards the name. */
    bool deleting = handle->deletion > session->confirmed;
    return session->phase == SESSION_SAFE && !deleting ? PAWL_OK : PAWL_IN_DOUBT;
}
