/* Operators' calls to the master. They have no session and so no numbers: one whose answer was lost
 * is judged by what the cell looks like afterwards, or asked again. */
#include "client/core/state.h"

static uint64_t target_of(const struct request *request)
{
    switch (request->method) {
    case METHOD_REMOVE_MEMBER:
        return request->remove_member.replica;
    case METHOD_HANDOVER:
        return request->handover.successor;
    case METHOD_BACKUP:
        return request->backup.part;
    default:
        return 0;
    }
}

void client_operate(struct client *client, const struct request *request,
                    struct client_ticket ticket, uint64_t now_ms)
{
    client->now_ms = now_ms;
    client->needs_flush = true;
    struct client_call *call =
        client_call_create(client, request->method, request, TEXT(""), ticket);
    call->target = target_of(request);
    if (request->method == METHOD_STATUS)
        client_survey_begin(call, NULL);
    else
        TAILQ_INSERT_TAIL(&client->operations, call, entry);
}

void client_operations_send(struct client *client)
{
    struct client_call *call;
    TAILQ_FOREACH (call, &client->operations, entry) {
        if (call->exchange != 0) continue;
        if (call->sends++ == 0) call->stamp = client->epoch;
        client_link_send_call(call, NULL, 0);
    }
}

static void finish(struct client_call *call, struct client_outcome outcome)
{
    TAILQ_REMOVE(&call->client->operations, call, entry);
    client_link_forget(call);
    outcome.method = call->method;
    client_call_finish(call, &outcome);
}

void client_operation_on_answer(struct client_call *call, const struct client_outcome *outcome)
{
    if (call->method == METHOD_VERIFY && outcome->failure.status == PAWL_OK) {
        TAILQ_REMOVE(&call->client->operations, call, entry);
        client_survey_begin(call, &outcome->result);
    } else {
        finish(call, *outcome);
    }
}

static bool may_have_changed_the_cell(const struct client_call *call)
{
    return call->sends > 0 && call->method != METHOD_VERIFY && call->method != METHOD_BACKUP;
}

void client_operation_on_deadline(struct client_call *call)
{
    struct refusal refusal;
    if (may_have_changed_the_cell(call))
        refuse(&refusal, PAWL_OUTCOME_UNKNOWN,
               "the cell did not answer in time, and may yet make the change; it is safe to ask "
               "again");
    else
        client_peers_explain(call->client, &refusal);
    finish(call, (struct client_outcome){.failure = refusal.failure});
}

static bool was_done(const struct client_call *call, const struct cell_view *view)
{
    if (call->sends == 0) return false;
    if (call->method == METHOD_REMOVE_MEMBER)
        return client_peers_know_removed(call->client, (uint32_t)call->target);
    return call->method == METHOD_HANDOVER && view->epoch > call->stamp &&
           (call->target == 0 || call->target == view->master);
}

void client_operations_on_master(struct client *client, const struct cell_view *view)
{
    struct client_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &client->operations, entry, next)
        if (was_done(call, view)) finish(call, (struct client_outcome){.result.view = *view});
}

/* A backup's later parts exist only on the connection that began it. */
void client_operations_on_master_lost(struct client *client)
{
    struct client_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &client->operations, entry, next)
        if (call->method == METHOD_BACKUP && call->target != 0)
            finish(call, (struct client_outcome){.failure = client_failure(
                                                     PAWL_NOT_SENT,
                                                     "the master was lost during the backup: start "
                                                     "it again")});
}

void client_operations_refuse(struct client *client, struct failure failure)
{
    struct client_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &client->operations, entry, next)
        if (!may_have_changed_the_cell(call))
            finish(call, (struct client_outcome){.failure = failure});
}
