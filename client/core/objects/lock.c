#include "client/core/objects/lock.h"

#include <stdlib.h>

static void clear(struct handle_lock *lock)
{
    free(lock->sequencer);
    *lock = (struct handle_lock){.session = lock->session, .events = lock->events};
}

static void note_grant(struct handle_lock *lock, uint64_t token, struct text sequencer)
{
    if (lock->token != 0 || token == 0) return;
    lock->token = token;
    lock->sequencer = text_copy(sequencer);
}

static void emit(const struct handle_lock *lock, enum pawl_event_type type)
{
    handle_events_emit(lock->events, (struct client_event){.type = type, .token = lock->token});
}

static void tell_caller(struct handle_lock *lock)
{
    struct queued_call *acquire = lock->acquire;
    if (lock->denied) {
        clear(lock);
        client_call_fail(
            &acquire->call,
            client_failure(PAWL_DENIED,
                           "permission to write the node was withdrawn during the wait: an "
                           "administrator can give it back with \"pawl acl grant\""));
        return;
    }
    if (lock->token == 0 || lock->session->phase != SESSION_SAFE) return;
    lock->acquire = NULL;
    lock->number = acquire->number;
    uint64_t token = lock->token;
    struct client_outcome outcome = {
        .method = METHOD_ACQUIRE,
        .result = {.revision = token, .token = token, .sequencer = text_of(lock->sequencer)},
    };
    client_call_finish(&acquire->call, &outcome);
    emit(lock, PAWL_EVENT_ACQUIRED);
    if (lock->contested) emit(lock, PAWL_EVENT_CONFLICT);
}

/* A grant that comes before the acquire's own answer waits for it, so that calls end in order. */
void client_lock_deliver(struct handle_lock *lock)
{
    if (lock->acquire != NULL && !lock->acquire->call.queued) tell_caller(lock);
}

void client_lock_on_answer(struct handle_lock *lock, const struct client_outcome *outcome)
{
    if (outcome->failure.status != PAWL_OK) {
        client_call_finish(&lock->acquire->call, outcome);
        clear(lock);
        return;
    }
    note_grant(lock, outcome->result.token, outcome->result.sequencer);
    if (lock->token == 0)
        handle_events_emit(lock->events, (struct client_event){.type = PAWL_EVENT_QUEUED,
                                                               .ahead = outcome->result.position});
    tell_caller(lock);
}

/* Notices repeat, and may be about an acquire that has since been given up. */
void client_lock_on_notice(struct handle_lock *lock, const struct notice *notice)
{
    uint64_t number = lock->acquire != NULL ? lock->acquire->number : lock->number;
    if (number == 0 || notice->number != number) return;
    if (notice->type == NOTICE_GRANTED) {
        note_grant(lock, notice->token, notice->sequencer);
        client_lock_deliver(lock);
    } else if (notice->type == NOTICE_DENIED) {
        lock->denied = true;
        client_lock_deliver(lock);
    } else if (!lock->contested) {
        lock->contested = true;
        if (lock->acquire == NULL) emit(lock, PAWL_EVENT_CONFLICT);
    }
}

void client_lock_give_up(struct handle_lock *lock, struct failure failure)
{
    struct queued_call *acquire = lock->acquire;
    if (acquire == NULL) return;
    if (acquire->number == 0) {
        client_queue_abandon(acquire, failure);
        return;
    }
    clear(lock);
    struct request release = {.method = METHOD_RELEASE, .handle = acquire->handle};
    client_queue_add(&lock->session->queue, &release, TEXT(""), (struct client_ticket){0});
    client_call_fail(&acquire->call, failure);
}

void client_lock_forget(struct handle_lock *lock, struct failure failure)
{
    struct queued_call *acquire = lock->acquire;
    clear(lock);
    if (acquire != NULL && !acquire->call.queued) client_call_fail(&acquire->call, failure);
}
