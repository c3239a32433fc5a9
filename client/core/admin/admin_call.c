#include "client/core/admin/admin_call.h"

struct admin_call {
    struct client_call call; /* Whose `owner` is the struct admin_calls. */
    TAILQ_ENTRY(admin_call) entry;
    uint64_t target; /* The request's: a replica, or a backup's part. */
    uint64_t epoch;  /* When it was first sent. */
};

void admin_calls_init(struct admin_calls *calls, struct client_transport *transport,
                      const struct locator *locator)
{
    *calls = (struct admin_calls){.locator = locator, .fanouts = {transport, locator}};
    TAILQ_INIT(&calls->for_master);
    TAILQ_INIT(&calls->fanouts.running);
}

static void remove_call(struct client_call *call)
{
    struct admin_calls *calls = call->owner;
    TAILQ_REMOVE(&calls->for_master, CONTAINER_OF(call, struct admin_call, call), entry);
    client_link_forget(call);
}

static void finish(struct client_call *call, struct client_outcome outcome)
{
    remove_call(call);
    outcome.method = call->method;
    client_call_finish(call, &outcome);
}

static bool may_have_changed_the_cell(const struct client_call *call)
{
    return call->sends > 0 && methods[call->method].reconfigures;
}

static void on_deadline(struct client_call *call)
{
    const struct admin_calls *calls = call->owner;
    struct refusal refusal;
    if (may_have_changed_the_cell(call))
        refuse(&refusal, PAWL_OUTCOME_UNKNOWN,
               "the cell did not answer in time, and may yet make the change; it is safe to ask "
               "again");
    else
        locator_explain(calls->locator, &refusal);
    finish(call, (struct client_outcome){.failure = refusal.failure});
}

void admin_calls_end(struct admin_calls *calls)
{
    while (!TAILQ_EMPTY(&calls->for_master)) on_deadline(&TAILQ_FIRST(&calls->for_master)->call);
    status_fanouts_finish(&calls->fanouts);
}

static uint64_t target_of(const struct request *request)
{
    if (request->method == METHOD_REMOVE_MEMBER) return request->remove_member.replica;
    if (request->method == METHOD_HANDOVER) return request->handover.successor;
    return request->method == METHOD_BACKUP ? request->backup.part : 0;
}

void admin_calls_add(struct admin_calls *calls, const struct request *request,
                     struct client_ticket ticket)
{
    struct client_runtime *runtime = calls->locator->runtime;
    runtime->needs_flush = true;
    struct admin_call *admin =
        client_call_create(runtime, sizeof *admin, request->method, request, TEXT(""), ticket);
    admin->call.owner = calls;
    admin->call.on_deadline = on_deadline;
    admin->target = target_of(request);
    if (request->method == METHOD_STATUS)
        status_fanout_begin(&calls->fanouts, &admin->call, NULL);
    else
        TAILQ_INSERT_TAIL(&calls->for_master, admin, entry);
}

void admin_calls_send(struct admin_calls *calls)
{
    struct admin_call *admin;
    TAILQ_FOREACH (admin, &calls->for_master, entry) {
        if (admin->call.link != NULL) continue;
        if (admin->call.sends++ == 0) admin->epoch = calls->locator->cell.epoch;
        client_link_send_call(locator_master(calls->locator), &admin->call, NULL);
    }
}

void admin_call_on_misdirected(struct client_call *call)
{
    call->sends--;
}

void admin_call_on_answer(struct client_call *call, const struct client_outcome *outcome)
{
    struct admin_calls *calls = call->owner;
    if (call->method == METHOD_VERIFY && outcome->failure.status == PAWL_OK) {
        remove_call(call);
        status_fanout_begin(&calls->fanouts, call, &outcome->result);
    } else {
        finish(call, *outcome);
    }
}

static bool was_done(const struct admin_call *admin, const struct known_cell *cell,
                     const struct cell_view *view)
{
    if (admin->call.sends == 0) return false;
    if (admin->call.method == METHOD_REMOVE_MEMBER)
        return known_cell_has_removed(cell, (uint32_t)admin->target);
    return admin->call.method == METHOD_HANDOVER && view->epoch > admin->epoch &&
           (admin->target == 0 || admin->target == view->master);
}

void admin_calls_on_master(struct admin_calls *calls, const struct cell_view *view)
{
    struct admin_call *admin, *next;
    TAILQ_FOREACH_SAFE (admin, &calls->for_master, entry, next)
        if (was_done(admin, &calls->locator->cell, view))
            finish(&admin->call, (struct client_outcome){.result.view = *view});
}

/* A backup's later parts exist only on the connection that began it. */
void admin_calls_on_master_lost(struct admin_calls *calls)
{
    struct failure failure =
        client_failure(PAWL_NOT_SENT, "the master was lost during the backup: start it again");
    struct admin_call *admin, *next;
    TAILQ_FOREACH_SAFE (admin, &calls->for_master, entry, next)
        if (admin->call.method == METHOD_BACKUP && admin->target != 0)
            finish(&admin->call, (struct client_outcome){.failure = failure});
}

void admin_calls_on_refused(struct admin_calls *calls, struct failure failure)
{
    struct admin_call *admin, *next;
    TAILQ_FOREACH_SAFE (admin, &calls->for_master, entry, next)
        if (!may_have_changed_the_cell(&admin->call))
            finish(&admin->call, (struct client_outcome){.failure = failure});
}
