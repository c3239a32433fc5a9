#include "cell/core/admin/admin.h"

#include "cell/core/admin/membership.h"
#include "cell/core/admin/status.h"
#include "common/api/validate.h"
#include "common/wire/methods.h"

#include <inttypes.h>
#include <sys/param.h>

#define MAX_CHECKSUM_WAIT_MS 60000
/* While a call waits, turns come this often. What it waits for can happen later in the same turn
 * that advanced it, and then no event would bring another. */
#define OPERATOR_TURN_MS 10

void admin_init(struct admin *admin, const struct peers *peers, struct scans *scans,
                const struct paxos_settings *paxos, const struct master_statistics *served)
{
    const struct view_source *view = &admin->view;
    *admin = (struct admin){
        .view = {peers->runtime, peers->state, &peers->mesh},
        .locates = {view},
        .checksums = {view, scans},
        .backups = {peers->runtime, view, scans, peers->settings.transfer_ms},
        .budgets = {view, peers->settings.budget_bytes},
        .served = served,
        .suspect_ms = paxos->suspect_ms,
        .report = {.supported_version = paxos->version, .release = TEXT(PAWL_RELEASE)},
    };
    TAILQ_INIT(&admin->locates.calls);
    TAILQ_INIT(&admin->backups.running);
    TAILQ_INIT(&admin->operator_calls);
}

static bool may_operate(const struct admin *admin, const struct identity *identity,
                        enum method method)
{
    const struct handles *handles = replica_state_handles(admin->view.state);
    struct text principal = text_of(identity->name);
    bool is_allowed = method == METHOD_BACKUP ? handles_may_act_as(handles, ROLE_BACKUP, principal)
                                              : handles_is_administrator(handles, principal);
    return is_allowed && !handles_is_revoked(handles, principal, identity->issued_us);
}

static void deny(struct operator_call *call)
{
    const char *principal = call->waiting.client->connection.identity.name;
    if (call->waiting.method == METHOD_BACKUP)
        waiting_call_refuse(&call->waiting, PAWL_DENIED,
                            "%s may not take a backup; an administrator can allow it with \"pawl "
                            "role grant %s backup\"",
                            principal, principal);
    else
        waiting_call_refuse(
            &call->waiting, PAWL_DENIED,
            "%s may not operate the cell; use a principal that /pawl/acl/admin lists", principal);
}

static void log_call(struct runtime *runtime, const struct operator_call *call)
{
    const char *principal = call->waiting.client->connection.identity.name;
    enum method method = call->waiting.method;
    if (method == METHOD_ADD_MEMBER && call->target != 0) {
        runtime_log(runtime, "%s asked to replace replica %" PRIu64 " with one at %s", principal,
                    call->target, call->address);
    } else if (method == METHOD_ADD_MEMBER) {
        runtime_log(runtime, "%s asked to add a replica at %s", principal, call->address);
    } else if (method == METHOD_REMOVE_MEMBER) {
        runtime_log(runtime, "%s asked to remove replica %" PRIu64, principal, call->target);
    } else if (method == METHOD_HANDOVER) {
        runtime_log(runtime, "%s asked for mastership to be handed over", principal);
    } else if (method == METHOD_VERIFY) {
        runtime_log(runtime, "%s asked for the replicas to be compared", principal);
    } else if (method == METHOD_BACKUP && call->target == 0) {
        runtime_log(runtime, "%s asked for a backup", principal);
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

static void begin_operator_call(struct admin *admin, struct client_connection *client, uint32_t id,
                                const struct request *request)
{
    struct runtime *runtime = admin->view.runtime;
    const struct identity *identity = &client->connection.identity;
    enum method method = request->method;
    struct text address = method == METHOD_ADD_MEMBER ? request->add_member.address : TEXT("");
    uint64_t target = target_of(request);
    struct operator_call *call = waiting_call_begin(&admin->operator_calls, client, id, method,
                                                    sizeof *call + address.size + 1);
    if (call == NULL) return;
    /* Each replica has its own checksum, and a backup goes on where it began. */
    bool needs_master = method != METHOD_CHECKSUM && (method != METHOD_BACKUP || target == 0);
    struct refusal refusal;
    if (needs_master && admin->view.serving_epoch == 0) {
        view_redirect(&admin->view, &call->waiting);
    } else if (!may_operate(admin, identity, method)) {
        runtime_log_sparingly(runtime, "refused %.*s to %s, who is not an administrator",
                              TEXT_ARGUMENTS(methods[method].name), identity->name);
        deny(call);
    } else if (request_validate(request, &refusal) != PAWL_OK) {
        waiting_call_refuse(&call->waiting, refusal.failure.status, "%.*s",
                            TEXT_ARGUMENTS(refusal.failure.message));
    } else if (!text_is_printable(address)) {
        waiting_call_refuse(&call->waiting, PAWL_INVALID, "%s",
                            paxos_change_text(PAXOS_CHANGE_BAD_ADDRESS));
    } else {
        call->target = target;
        call->epoch = admin->view.serving_epoch;
        if (address.size > 0) memcpy(call->address, address.data, address.size);
        if (method == METHOD_CHECKSUM)
            call->deadline_ms =
                runtime->now_ms + MIN(request->checksum.wait_ms, MAX_CHECKSUM_WAIT_MS);
        log_call(runtime, call);
    }
}

/* Any principal may ask, since a gateway must know of its clients' certificates. */
static void tell_revocation(const struct admin *admin, struct client_connection *client,
                            uint32_t id, const struct request *request)
{
    struct refusal refusal;
    if (admin->view.serving_epoch == 0) {
        view_reply_not_master(&admin->view, client, id);
    } else if (request_validate(request, &refusal) != PAWL_OK) {
        reply_failure(client, id, &refusal.failure);
    } else {
        const struct handles *handles = replica_state_handles(admin->view.state);
        struct result result = {.position = handles_revoked_before_us(handles, request->principal)};
        if (client->connection.identity.is_external && !handles_know(handles, request->principal))
            result.position = REVOKED_STRANGER;
        reply_result(client, id, request->method, &result);
    }
}

static struct replica_traffic traffic_of(const struct master_statistics *served)
{
    return (struct replica_traffic){served->changes,
                                    served->reads,
                                    served->lock_grants,
                                    served->latency_sum_ms,
                                    {served->latency_counts, LATENCY_BUCKETS}};
}

void admin_on_request(struct admin *admin, const struct master *master,
                      struct client_connection *client, uint32_t id, const struct request *request)
{
    switch (request->method) {
    case METHOD_HELLO:
        view_reply(&admin->view, client, id, METHOD_HELLO, 0);
        break;
    case METHOD_LOCATE:
        locates_on_request(&admin->locates, client, id, request);
        break;
    case METHOD_STATUS:
        admin->report.freeze_left_ms =
            admin->view.serving_epoch != 0 ? master_freeze_left_ms(master) : 0;
        admin->report.traffic = traffic_of(admin->served);
        status_reply(&admin->view, client, id, admin->report);
        break;
    case METHOD_REJOIN:
        membership_begin_rejoin(&admin->view, &admin->operator_calls, client, id, request);
        break;
    case METHOD_REVOCATION:
        tell_revocation(admin, client, id, request);
        break;
    default:
        begin_operator_call(admin, client, id, request);
    }
}

void admin_advance(struct admin *admin)
{
    struct waiting_call *waiting = NULL;
    struct waiting_call *next = NULL;
    TAILQ_FOREACH_SAFE (waiting, &admin->operator_calls, list_entry, next) {
        struct operator_call *call = CONTAINER_OF(waiting, struct operator_call, waiting);
        if (waiting->client->connection.closing) continue;
        if (waiting->method == METHOD_VERIFY) {
            checksums_advance_verify(&admin->checksums, call);
        } else if (waiting->method == METHOD_CHECKSUM) {
            checksums_advance_fetch(&admin->checksums, call);
        } else if (waiting->method == METHOD_BACKUP) {
            backups_advance(&admin->backups, call);
        } else {
            membership_advance(&admin->view, call, admin->suspect_ms);
        }
    }
    if (!TAILQ_EMPTY(&admin->operator_calls))
        runtime_wake_by(admin->view.runtime, admin->view.runtime->now_ms + OPERATOR_TURN_MS);
}
