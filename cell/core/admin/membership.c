#include "cell/core/admin/membership.h"

#include "common/wire/methods.h"

/* Paxos gives a hand-over up after twice `suspect_ms`. The rest is for the successor's election. */
#define HANDOVER_SUSPICIONS 4

static enum pawl_status status_of(enum paxos_change change)
{
    switch (change) {
    case PAXOS_CHANGE_NO_SUCH_MEMBER:
        return PAWL_NOT_FOUND;
    case PAXOS_CHANGE_BAD_ADDRESS:
        return PAWL_INVALID;
    case PAXOS_CHANGE_ADDRESS_IN_USE:
    case PAXOS_CHANGE_STILL_RUNNING:
        return PAWL_EXISTS;
    case PAXOS_CHANGE_TOO_MANY:
        return PAWL_OVER_LIMIT;
    default:
        return PAWL_UNSAFE;
    }
}

static void answer(const struct view_source *view, struct waiting_call *call,
                   enum paxos_change change, uint32_t added)
{
    if (change == PAXOS_CHANGE_DONE) {
        view_answer(view, call, added);
    } else if (change == PAXOS_CHANGE_NOT_MASTER) {
        view_redirect(view, call);
    } else if (change != PAXOS_CHANGE_PENDING) {
        runtime_log(view->runtime, "refused %.*s to %s: %s",
                    TEXT_ARGUMENTS(methods[call->method].name),
                    call->client->connection.identity.name, paxos_change_text(change));
        waiting_call_refuse(call, status_of(change), "%s", paxos_change_text(change));
    }
}

static void advance_handover(const struct view_source *view, struct operator_call *call,
                             uint64_t suspect_ms)
{
    struct paxos *paxos = view->state->paxos;
    if (call->deadline_ms == 0) {
        call->deadline_ms = view->runtime->now_ms + HANDOVER_SUSPICIONS * suspect_ms;
        answer(view, &call->waiting, paxos_hand_over(paxos, (uint32_t)call->target), 0);
        return;
    }
    struct paxos_master master = paxos_master(paxos);
    if (master.number != 0 && master.number != view->state->number && master.epoch > call->epoch) {
        bool is_wanted = call->target == 0 || call->target == master.number;
        answer(view, &call->waiting, is_wanted ? PAXOS_CHANGE_DONE : PAXOS_CHANGE_NOT_MASTER, 0);
    } else if (runtime_overdue(view->runtime, call->deadline_ms)) {
        waiting_call_refuse(&call->waiting, PAWL_UNSAFE,
                            "no successor took over in time; see `pawl status`, then try again");
    }
}

static bool has_member_at(const struct view_source *view, const char *address)
{
    const struct paxos_members *members = replica_state_members(view->state);
    for (size_t i = 0; i < members->count; i++)
        if (strcmp(members->items[i].address, address) == 0) return true;
    return false;
}

void membership_begin_rejoin(const struct view_source *view, struct waiting_call_list *calls,
                             struct client_connection *client, uint32_t id,
                             const struct request *request)
{
    struct text address = request->rejoin.address;
    if (address.size == 0 || address.size > PAXOS_MAX_ADDRESS_BYTES ||
        !text_is_printable(address) || request->rejoin.incarnation == 0) {
        reply_failure(client, id,
                      &(struct failure){PAWL_INVALID, TEXT("rejoin needs an address and an "
                                                           "incarnation that is not zero")});
        return;
    }
    struct operator_call *call =
        waiting_call_begin(calls, client, id, METHOD_REJOIN, sizeof *call + address.size + 1);
    if (call == NULL) return;
    memcpy(call->address, address.data, address.size);
    call->target = request->rejoin.lost;
    call->incarnation = request->rejoin.incarnation;
    if (!connection_names(&client->connection, call->address)) {
        runtime_log_sparingly(view->runtime, "refused to let %s rejoin at %s",
                              client->connection.identity.name, call->address);
        waiting_call_refuse(&call->waiting, PAWL_DENIED,
                            "only a replica whose certificate names that host may rejoin there, "
                            "in a cell with 'authority = external'");
    } else if (!has_member_at(view, call->address)) {
        waiting_call_refuse(&call->waiting, PAWL_NOT_FOUND,
                            "its cell has no member at %s; 'pawl cell add' makes one",
                            call->address);
    } else if (view->serving_epoch == 0 || call->target == 0) {
        view_answer(view, &call->waiting, 0);
    }
}

void membership_advance(const struct view_source *view, struct operator_call *call,
                        uint64_t suspect_ms)
{
    struct paxos *paxos = view->state->paxos;
    uint32_t target = (uint32_t)call->target;
    uint32_t added = 0;
    if (target != call->target) {
        answer(view, &call->waiting, PAXOS_CHANGE_NO_SUCH_MEMBER, 0);
    } else if (call->waiting.method == METHOD_HANDOVER) {
        advance_handover(view, call, suspect_ms);
    } else if (call->waiting.method == METHOD_REMOVE_MEMBER) {
        answer(view, &call->waiting, paxos_remove_member(paxos, target), 0);
    } else if (call->waiting.method == METHOD_REJOIN) {
        enum paxos_change change =
            paxos_rejoin(paxos, text_of(call->address), target, call->incarnation, &added);
        answer(view, &call->waiting, change, added);
    } else {
        enum paxos_change change = paxos_add_member(paxos, text_of(call->address), target, &added);
        answer(view, &call->waiting, change, added);
    }
}
