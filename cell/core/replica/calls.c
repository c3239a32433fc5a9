/* Routes clients' requests, and answers those that any client may make of any replica. */
#include "cell/core/replica/parts.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_WAITING_CALLS 64 /* On one connection. */
#define MAX_LOCATE_WAIT_MS 5000
/* Thousands may wait in a fail-over, so their time-outs are swept in groups. */
#define LOCATE_SWEEP_MS 20

static struct paxos_master known_master(const struct replica *replica)
{
    struct paxos_master master = paxos_master(replica->paxos);
    if (master.number == replica->number && replica->serving != master.epoch) master.number = 0;
    return master;
}

/* Voters stand in order of number, which is the order of the list. */
static uint32_t find_heir(const struct replica *replica, uint32_t master)
{
    const struct paxos_members *members = mesh_members(replica);
    for (size_t i = 0; i < members->count && master != 0; i++) {
        uint32_t number = members->items[i].number;
        bool is_present = number == replica->number || mesh_find(replica, number) != NULL;
        if (number != master && members->items[i].voter && is_present) return number;
    }
    return 0;
}

static struct cell_view make_view(const struct replica *replica,
                                  struct member_entry entries[PAXOS_MAX_MEMBERS])
{
    const struct paxos_members *members = mesh_members(replica);
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        entries[i] = (struct member_entry){.id = member->number,
                                           .address = text_of(member->address),
                                           .voting = member->voter,
                                           .replaces = member->replaces};
    }
    struct paxos_master master = known_master(replica);
    return (struct cell_view){.version = PROTOCOL_VERSION,
                              .heir = find_heir(replica, master.number),
                              .cell = replica->cell,
                              .lineage = replica->lineage,
                              .replica = replica->number,
                              .master = master.number,
                              .epoch = master.epoch,
                              .members = {entries, members->count}};
}

static void write_view(struct replica *replica, struct endpoint *endpoint, uint32_t id,
                       enum method method)
{
    struct member_entry entries[PAXOS_MAX_MEMBERS];
    struct result result = {.view = make_view(replica, entries)};
    result_write(connection_output(&endpoint->connection), id, method, &result);
}

static void write_failure(struct endpoint *endpoint, uint32_t id, enum pawl_status status,
                          const char *message)
{
    failure_write(connection_output(&endpoint->connection), id,
                  &(struct failure){.status = status, .message = text_of(message)});
}

static void write_not_master(struct replica *replica, struct endpoint *endpoint, uint32_t id)
{
    struct member_entry entries[PAXOS_MAX_MEMBERS];
    struct cell_view view = make_view(replica, entries);
    struct failure failure = {.status = PAWL_NOT_MASTER,
                              .message = TEXT("this replica is not the master"),
                              .detail = view.epoch,
                              .master = view.master,
                              .members = view.members};
    replica->counters[REPLICA_COUNT_NOT_MASTER]++;
    failure_write(connection_output(&endpoint->connection), id, &failure);
}

struct call *call_begin(struct call_list *list, struct endpoint *endpoint, uint32_t id,
                        enum method method)
{
    if (endpoint->call_count == MAX_WAITING_CALLS) {
        write_failure(endpoint, id, PAWL_OVER_LIMIT,
                      "a connection may have 64 calls waiting; collect their answers first");
        return NULL;
    }
    struct call *call = memory_allocate(sizeof *call);
    *call = (struct call){.endpoint = endpoint, .id = id, .method = method, .list = list};
    TAILQ_INSERT_TAIL(list, call, list_link);
    LIST_INSERT_HEAD(&endpoint->calls, call, endpoint_link);
    endpoint->call_count++;
    return call;
}

static void call_free(struct call *call)
{
    TAILQ_REMOVE(call->list, call, list_link);
    LIST_REMOVE(call, endpoint_link);
    call->endpoint->call_count--;
    free(call->address);
    free(call);
}

void call_succeed(struct replica *replica, struct call *call, struct result *result)
{
    struct member_entry entries[PAXOS_MAX_MEMBERS];
    result->view = make_view(replica, entries);
    result_write(connection_output(&call->endpoint->connection), call->id, call->method, result);
    result->view = (struct cell_view){0};
    call_free(call);
}

void call_redirect(struct replica *replica, struct call *call)
{
    write_not_master(replica, call->endpoint, call->id);
    call_free(call);
}

void call_refuse(struct call *call, enum pawl_status status, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    write_failure(call->endpoint, call->id, status, message);
    call_free(call);
}

void calls_on_closed(struct endpoint *endpoint)
{
    struct call *call = NULL;
    struct call *next = NULL;
    LIST_FOREACH_SAFE (call, &endpoint->calls, endpoint_link, next) call_free(call);
}

static enum pawl_status admit(struct replica *replica, struct endpoint *endpoint,
                              const struct request *request, struct refusal *refusal)
{
    if (request->hello.version == 0)
        return refuse(refusal, PAWL_UNSUPPORTED, "hello must name a protocol version, from 1");
    if (request->hello.lineage != 0 && request->hello.lineage != replica->lineage) {
        return refuse(refusal, PAWL_WRONG_CELL,
                      "this replica belongs to cell %016" PRIx64 ", not to %016" PRIx64
                      "; check `cell` and the addresses in client.conf",
                      replica->lineage, request->hello.lineage);
    }
    if (endpoint->greeted) return PAWL_OK;
    return service_admit(replica->service, &endpoint->connection, refusal, replica->now_ms);
}

static void on_hello(struct replica *replica, struct endpoint *endpoint, uint32_t id,
                     const struct request *request)
{
    struct refusal refusal;
    if (admit(replica, endpoint, request, &refusal) != PAWL_OK) {
        replica->counters[REPLICA_COUNT_CONNECTION_REFUSED]++;
        failure_write(connection_output(&endpoint->connection), id, &refusal.failure);
        endpoint_close(replica, endpoint);
        return;
    }
    endpoint->greeted = true;
    endpoint_move(endpoint, NULL);
    write_view(replica, endpoint, id, METHOD_HELLO);
}

static uint64_t located_epoch(const struct replica *replica)
{
    struct paxos_master master = known_master(replica);
    return master.number != 0 ? master.epoch : 0;
}

static void on_locate(struct replica *replica, struct endpoint *endpoint, uint32_t id,
                      const struct request *request)
{
    if (request->locate.wait_ms == 0 || located_epoch(replica) > request->epoch) {
        write_view(replica, endpoint, id, METHOD_LOCATE);
        return;
    }
    struct call *call = call_begin(&replica->locates, endpoint, id, METHOD_LOCATE);
    if (call == NULL) return;
    call->epoch = request->epoch;
    call->deadline_ms =
        replica->now_ms + (request->locate.wait_ms < MAX_LOCATE_WAIT_MS ? request->locate.wait_ms
                                                                        : MAX_LOCATE_WAIT_MS);
    if (call->deadline_ms < replica->locates_due_ms) replica->locates_due_ms = call->deadline_ms;
    /* The master may be lost and heard again between two turns. */
    if (call->epoch < replica->located_epoch) replica->located_epoch = call->epoch;
}

void calls_on_turn(struct replica *replica)
{
    if (TAILQ_EMPTY(&replica->locates)) return;
    uint64_t epoch = located_epoch(replica);
    if (epoch > replica->located_epoch || replica->now_ms >= replica->locates_due_ms) {
        uint64_t due_ms = UINT64_MAX;
        struct call *call = NULL;
        struct call *next = NULL;
        TAILQ_FOREACH_SAFE (call, &replica->locates, list_link, next) {
            if (epoch > call->epoch || replica->now_ms >= call->deadline_ms) {
                call_succeed(replica, call, &(struct result){0});
            } else if (call->deadline_ms < due_ms) {
                due_ms = call->deadline_ms;
            }
        }
        uint64_t soonest_ms = replica->now_ms + LOCATE_SWEEP_MS;
        replica->locates_due_ms = due_ms > soonest_ms ? due_ms : soonest_ms;
        replica->located_epoch = epoch;
    }
    replica_wake_by(replica, replica->locates_due_ms);
}

static void on_status(struct replica *replica, struct endpoint *endpoint, uint32_t id)
{
    static const enum pawl_role roles[] = {
        [PAXOS_FORMING] = PAWL_ROLE_FORMING,   [PAXOS_LEARNER] = PAWL_ROLE_LEARNER,
        [PAXOS_FOLLOWER] = PAWL_ROLE_FOLLOWER, [PAXOS_CANDIDATE] = PAWL_ROLE_CANDIDATE,
        [PAXOS_MASTER] = PAWL_ROLE_MASTER,
    };
    struct paxos_status status;
    paxos_status(replica->paxos, &status);
    const struct handles *handles = machine_handles(replica->machine);
    struct budget_report budget = budget_report(handles);
    struct member_entry entries[PAXOS_MAX_MEMBERS];
    struct result result = {
        .view = make_view(replica, entries),
        .report = {.role = roles[status.role],
                   .slot = status.applied,
                   .revision = handles_revision(handles),
                   .sessions = machine_session_count(replica->machine),
                   .nodes = handles_node_count(handles),
                   .cell_version = paxos_version(replica->paxos),
                   .supported_version = replica->settings.paxos.version,
                   .release = TEXT(PAWL_RELEASE),
                   .certificate_expires_s = replica->certificate_expires_s,
                   .authority_expires_s = replica->authority_expires_s,
                   .changing = status.changing,
                   .root_openness = handles_root_openness(handles),
                   .budget_bytes = budget.limit_bytes,
                   .budget_used_bytes = budget.used_bytes,
                   .budget_replica = budget.replica,
                   .freeze_left_ms =
                       replica->serving != 0 ? service_freeze_left_ms(replica->service) : 0},
    };
    for (size_t i = 0; i < result.view.members.count; i++) {
        bool self = entries[i].id == replica->number;
        entries[i].linked = self || mesh_find(replica, entries[i].id) != NULL;
        if (i >= status.member_count) continue;
        entries[i].slot = status.members[i].match;
        entries[i].behind = self ? status.behind : status.members[i].behind;
    }
    result_write(connection_output(&endpoint->connection), id, METHOD_STATUS, &result);
}

static void on_call(struct replica *replica, struct endpoint *endpoint, uint32_t id,
                    const struct request *request)
{
    switch (request->method) {
    case METHOD_HELLO:
        on_hello(replica, endpoint, id, request);
        break;
    case METHOD_LOCATE:
        on_locate(replica, endpoint, id, request);
        break;
    case METHOD_STATUS:
        on_status(replica, endpoint, id);
        break;
    default:
        operations_on_request(replica, endpoint, id, request);
    }
}

void calls_on_request(struct replica *replica, struct endpoint *endpoint,
                      const struct rpc_message *message)
{
    struct request request;
    enum pawl_status status = request_read(&replica->decoder, message, &request);
    if (!endpoint->greeted && (status != PAWL_OK || request.method != METHOD_HELLO)) {
        replica->counters[REPLICA_COUNT_CONNECTION_REFUSED]++;
        write_failure(endpoint, message->id, PAWL_INVALID, "the first request must be hello");
        endpoint_close(replica, endpoint);
    } else if (status == PAWL_UNSUPPORTED) {
        write_failure(endpoint, message->id, status,
                      "this replica's release has no such method; upgrade the cell");
    } else if (status != PAWL_OK) {
        write_failure(endpoint, message->id, status, "the parameters do not fit the method");
    } else if (methods[request.method].class == CLASS_CALL) {
        on_call(replica, endpoint, message->id, &request);
    } else if (replica->serving == 0) {
        write_not_master(replica, endpoint, message->id);
    } else {
        service_on_request(replica->service, &endpoint->connection, message, &request,
                           replica->now_ms);
    }
}
