/* What administrators ask of a cell. Each request becomes a call that is advanced once a turn. */
#include "cell/core/replica/parts.h"
#include "common/api/methods.h"

#include <inttypes.h>

#define MAX_CHECKSUM_WAIT_MS 60000
/* Paxos gives a hand-over up after two of these; the rest is for the successor's election. */
#define HANDOVER_SUSPICIONS 4
/* An operation can be finished by the very flush that follows it, with no event to say so. */
#define OPERATION_TURN_MS 10

static const char *principal_of(const struct call *call)
{
    return call->endpoint->connection.identity.name;
}

static bool is_administrator(const struct replica *replica, const struct identity *identity)
{
    const struct handles *handles = machine_handles(replica->machine);
    struct text principal = text_of(identity->name);
    return handles_is_administrator(handles, principal) &&
           !handles_is_revoked(handles, principal, identity->issued_us);
}

static void log_request(struct replica *replica, const struct call *call)
{
    const char *principal = principal_of(call);
    if (call->method == METHOD_ADD_MEMBER && call->target != 0) {
        replica_log(replica, "%s asked to replace replica %" PRIu64 " with one at %s", principal,
                    call->target, call->address);
    } else if (call->method == METHOD_ADD_MEMBER) {
        replica_log(replica, "%s asked to add a replica at %s", principal, call->address);
    } else if (call->method == METHOD_REMOVE_MEMBER) {
        replica_log(replica, "%s asked to remove replica %" PRIu64, principal, call->target);
    } else if (call->method == METHOD_HANDOVER) {
        replica_log(replica, "%s asked for mastership to be handed over", principal);
    } else if (call->method == METHOD_VERIFY) {
        replica_log(replica, "%s asked for the replicas to be compared", principal);
    } else if (call->method == METHOD_BACKUP && call->target == 0) {
        replica_log(replica, "%s asked for a backup", principal);
    }
}

static uint64_t target_of(const struct request *request)
{
    switch (request->method) {
    case METHOD_ADD_MEMBER:
        return request->add_member.replaces;
    case METHOD_REMOVE_MEMBER:
        return request->remove_member.replica;
    case METHOD_HANDOVER:
        return request->handover.successor;
    case METHOD_CHECKSUM:
        return request->checksum.slot;
    case METHOD_BACKUP:
        return request->backup.part;
    default:
        return 0;
    }
}

void operations_on_request(struct replica *replica, struct endpoint *endpoint, uint32_t id,
                           const struct request *request)
{
    struct call *call = call_begin(&replica->operations, endpoint, id, request->method);
    if (call == NULL) return;
    const struct text method = methods[request->method].name;
    bool anywhere = request->method == METHOD_CHECKSUM ||
                    (request->method == METHOD_BACKUP && request->backup.part != 0);
    struct refusal refusal;
    if (!anywhere && replica->serving == 0) {
        call_redirect(replica, call);
    } else if (!is_administrator(replica, &endpoint->connection.identity)) {
        if (replica_may_log_refusal(replica)) {
            replica_log(replica, "refused %.*s to %s, who is not an administrator",
                        TEXT_ARGUMENTS(method), principal_of(call));
        }
        call_refuse(call, PAWL_DENIED,
                    "%s may not operate the cell; use a principal that /pawl/acl/admin lists",
                    principal_of(call));
    } else if (request_validate(request, &refusal) != PAWL_OK) {
        call_refuse(call, refusal.failure.status, "%.*s", TEXT_ARGUMENTS(refusal.failure.message));
    } else if (request->method == METHOD_ADD_MEMBER &&
               !text_is_printable(request->add_member.address)) {
        call_refuse(call, PAWL_INVALID, "%s", paxos_change_text(PAXOS_CHANGE_BAD_ADDRESS));
    } else {
        call->target = target_of(request);
        call->epoch = replica->serving;
        if (request->method == METHOD_ADD_MEMBER)
            call->address = text_copy(request->add_member.address);
        if (request->method == METHOD_CHECKSUM) {
            uint64_t wait_ms = request->checksum.wait_ms;
            call->deadline_ms =
                replica->now_ms + (wait_ms < MAX_CHECKSUM_WAIT_MS ? wait_ms : MAX_CHECKSUM_WAIT_MS);
        }
        log_request(replica, call);
    }
}

static enum pawl_status status_of(enum paxos_change change)
{
    switch (change) {
    case PAXOS_CHANGE_NO_SUCH_MEMBER:
        return PAWL_NOT_FOUND;
    case PAXOS_CHANGE_BAD_ADDRESS:
        return PAWL_INVALID;
    case PAXOS_CHANGE_ADDRESS_IN_USE:
        return PAWL_EXISTS;
    case PAXOS_CHANGE_TOO_MANY:
        return PAWL_OVER_LIMIT;
    default:
        return PAWL_UNSAFE;
    }
}

static void answer_change(struct replica *replica, struct call *call, enum paxos_change change,
                          uint32_t added)
{
    if (change == PAXOS_CHANGE_DONE) {
        call_succeed(replica, call, &(struct result){.replica = added});
    } else if (change == PAXOS_CHANGE_NOT_MASTER) {
        call_redirect(replica, call);
    } else if (change != PAXOS_CHANGE_PENDING) {
        replica_log(replica, "refused %.*s to %s: %s", TEXT_ARGUMENTS(methods[call->method].name),
                    principal_of(call), paxos_change_text(change));
        call_refuse(call, status_of(change), "%s", paxos_change_text(change));
    }
}

static void advance_handover(struct replica *replica, struct call *call)
{
    if (call->deadline_ms == 0) {
        call->deadline_ms =
            replica->now_ms + HANDOVER_SUSPICIONS * replica->settings.paxos.suspect_ms;
        answer_change(replica, call, paxos_hand_over(replica->paxos, (uint32_t)call->target), 0);
        return;
    }
    struct paxos_master master = paxos_master(replica->paxos);
    if (master.number != 0 && master.number != replica->number && master.epoch > call->epoch) {
        bool chosen = call->target == 0 || call->target == master.number;
        answer_change(replica, call, chosen ? PAXOS_CHANGE_DONE : PAXOS_CHANGE_NOT_MASTER, 0);
    } else if (replica_overdue(replica, call->deadline_ms)) {
        call_refuse(call, PAWL_UNSAFE,
                    "no successor took over in time; see `pawl status`, then try again");
    }
}

static void advance_membership(struct replica *replica, struct call *call)
{
    uint32_t target = (uint32_t)call->target;
    uint32_t added = 0;
    if (target != call->target) {
        answer_change(replica, call, PAXOS_CHANGE_NO_SUCH_MEMBER, 0);
    } else if (call->method == METHOD_HANDOVER) {
        advance_handover(replica, call);
    } else if (call->method == METHOD_REMOVE_MEMBER) {
        answer_change(replica, call, paxos_remove_member(replica->paxos, target), 0);
    } else {
        enum paxos_change change =
            paxos_add_member(replica->paxos, text_of(call->address), target, &added);
        answer_change(replica, call, change, added);
    }
}

void operations_on_turn(struct replica *replica)
{
    struct call *call = NULL;
    struct call *next = NULL;
    TAILQ_FOREACH_SAFE (call, &replica->operations, list_link, next) {
        if (call->endpoint->connection.closing) continue;
        if (call->method == METHOD_VERIFY) {
            checksum_advance_verify(replica, call);
        } else if (call->method == METHOD_CHECKSUM) {
            checksum_advance_fetch(replica, call);
        } else if (call->method == METHOD_BACKUP) {
            backup_advance(replica, call);
        } else {
            advance_membership(replica, call);
        }
    }
    if (!TAILQ_EMPTY(&replica->operations))
        replica_wake_by(replica, replica->now_ms + OPERATION_TURN_MS);
}
