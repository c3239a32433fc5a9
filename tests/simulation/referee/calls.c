/* Every outcome that a caller sees is held against the model.
 *
 * Changes must reach the log once each and in the order of the calls, and get the answer that the
 * model gave there. A read must get an answer that the model would have given at some moment
 * between the call and its end, after the session's earlier changes and before its later ones. */
#include "common/api/status.h"
#include "common/base/hash.h"
#include "tests/simulation/referee/parts.h"

struct answer {
    struct answer *next;
    uint64_t refusals; /* Any of these; or if there are none, */
    uint64_t checksum; /* the result with this checksum. */
    uint64_t place;    /* If not zero, the operation that was refused, */
    uint64_t revision; /* and the cell's revision then. */
};

static bool is_read(const struct sim_call *call)
{
    return methods[call->request.method].class == CLASS_READ;
}

/* A change whose caller has stopped waiting may apply or not, so it holds nothing back. */
static bool holds_back(const struct sim_call *call)
{
    return !is_read(call) && !call->done;
}

static bool is_caching(const struct sim_call *call)
{
    return call->handle != NULL && (call->handle->opening->request.flags & PAWL_CACHE) != 0;
}

static void keep_only_names(struct referee *referee, struct result *result)
{
    struct node_entry *names = sim_allocate(referee->sim, result->nodes.count * sizeof *names);
    for (size_t i = 0; i < result->nodes.count; i++) names[i].path = result->nodes.items[i].path;
    result->nodes.items = names;
}

/* Lock-delays, origins and ages are the master's to report. */
static void keep_only_queue(struct referee *referee, struct result *result)
{
    struct claim_entry *claims = sim_allocate(referee->sim, result->claims.count * sizeof *claims);
    size_t count = 0;
    for (size_t i = 0; i < result->claims.count; i++) {
        const struct claim_entry *claim = &result->claims.items[i];
        if (claim->state != PAWL_CLAIM_DELAY)
            claims[count++] = (struct claim_entry){claim->path,  claim->state, claim->mode,
                                                   claim->limit, claim->token, claim->session};
    }
    result->claims.items = claims;
    result->claims.count = count;
}

/* Encodes into the scratch buffer what the caller may rely on. */
static uint64_t result_checksum(struct referee *referee, const struct sim_call *call,
                                struct result result)
{
    enum method method = call->request.method;
    result.cacheable = false;
    /* A cached answer is current, but its revision may be an earlier one. */
    if (is_read(call) && is_caching(call)) result.revision = 0;
    if (method == METHOD_ACQUIRE) result.position = 0;
    if (method == METHOD_LIST && !result.more) result.next = (struct text){0};
    if (method == METHOD_LIST && (call->request.flags & PAWL_CACHE) != 0)
        keep_only_names(referee, &result);
    if (method == METHOD_LOCKS) keep_only_queue(referee, &result);
    referee->scratch.size = 0;
    codec_encode(&referee->scratch, &method_schemas[method].result, &result);
    return hash_checksum(buffer_bytes(&referee->scratch));
}

/* Returns memory to free. */
static char *describe_answer(struct referee *referee, uint64_t refusals)
{
    struct buffer text = {0};
    if (refusals == 0) describe_packed(&text, buffer_bytes(&referee->scratch));
    for (enum pawl_status status = 1; status < 64; status++)
        if ((refusals & REFUSAL(status)) != 0) buffer_format(&text, "%s ", status_name(status));
    return (char *)text.data;
}

void calls_allow(struct referee *referee, struct sim_call *call, uint64_t refusals,
                 const struct result *result)
{
    struct answer answer = {call->answers, refusals};
    if (call->request.method == METHOD_TRANSACT && referee->model->cell_version >= CELL_VERSION_2) {
        answer.place = referee->model->refused_at;
        answer.revision = referee->model->totals.revision;
    }
    if (refusals == 0) answer.checksum = result_checksum(referee, call, *result);
    if (answer.next != NULL && answer.next->refusals == refusals &&
        answer.next->checksum == answer.checksum)
        return;
    call->answers = sim_allocate(referee->sim, sizeof answer);
    *call->answers = answer;
    if (referee->world->trace == NULL) return;
    char *text = describe_answer(referee, refusals);
    world_trace(referee->world, "model", "call %" PRIu64 " may end with %s", call->serial, text);
    free(text);
}

static void allow_present(struct referee *referee, struct sim_call *call)
{
    struct request request = call->request;
    char path[2 * PAWL_MAX_PATH + 2];
    if (call->handle != NULL) request.handle = call->handle->number;
    if (call->handle != NULL && request.path.size > 0) {
        int size = snprintf(path, sizeof path, "%.*s/%.*s",
                            TEXT_ARGUMENTS(call->handle->opening->result.path),
                            TEXT_ARGUMENTS(request.path));
        request.path = (struct text){path, (size_t)size};
    }
    struct result result = {0};
    const struct model_session *session = call->session->model;
    if ((call->session->moved || model_is_barred(referee->model, session)) && !is_caching(call))
        return;
    if (session->evicted && session->state == MODEL_LIVE) {
        calls_allow(referee, call, REFUSAL(PAWL_SESSION_EVICTED), NULL);
        if (!is_caching(call)) return;
    }
    uint64_t refusals = model_read(referee->model, session, &request, &result);
    calls_allow(referee, call, refusals, &result);
    /* A full page may promise another, which then turns out to be empty. */
    if (request.method == METHOD_LIST && request.page_limit > 0 &&
        result.nodes.count == request.page_limit) {
        result.more = true;
        calls_allow(referee, call, refusals, &result);
    }
}

/* Returns whether any read is left that could see the present. */
static bool allow_reads(struct referee *referee, struct sim_session *session)
{
    bool any = false;
    for (size_t i = 0; i < session->calls.count && !holds_back(session->calls.items[i]); i++) {
        if (!is_read(session->calls.items[i])) continue;
        if (session->model != NULL) allow_present(referee, session->calls.items[i]);
        any = true;
    }
    return any;
}

static void note_reads(struct referee *referee, struct sim_session *session)
{
    if (session->reading || session->calls.count == 0 || holds_back(session->calls.items[0]))
        return;
    session->reading = true;
    VECTOR_PUSH(referee->reading, session);
}

void calls_on_change(struct referee *referee)
{
    for (size_t i = referee->reading.count; i-- > 0;) {
        struct sim_session *session = referee->reading.items[i];
        session->reading = session->client->core != NULL && allow_reads(referee, session);
        if (!session->reading) VECTOR_REMOVE(referee->reading, i);
    }
}

/* A master that was deposed, and does not know it yet, still refuses by the version that it has. */
static bool may_meet_version_1(const struct referee *referee)
{
    for (size_t i = 0; i < referee->sim->servers.count; i++) {
        const struct server *server = referee->sim->servers.items[i];
        if (server->mastership != 0 &&
            paxos_version(replica_paxos(server->replica)) < CELL_VERSION_2)
            return true;
    }
    return referee->model->cell_version < CELL_VERSION_2;
}

void referee_on_call(struct referee *referee, struct sim_call *call)
{
    struct sim_session *session = call->session;
    call->too_new = may_meet_version_1(referee) && model_needs_version_2(&call->request);
    openings_on_call(call);
    if (session == NULL || methods[call->request.method].class == CLASS_LEASE) return;
    if (call->watch != NULL && call->watch->opening != NULL) return;
    bool after_change = false;
    for (size_t i = 0; i < session->calls.count && !after_change; i++)
        after_change = holds_back(session->calls.items[i]);
    VECTOR_PUSH(session->calls, call);
    call->listed = true;
    call->began = referee->world->now;
    if (is_read(call) && !after_change && session->model != NULL) allow_present(referee, call);
    note_reads(referee, session);
}

/* What the master must log in place of each password that the workload gives. */
static credential_array hash_passwords(struct referee *referee, credential_array given)
{
    static const char *const hashes[][2] = {{"amy:one", "amy:MoQMOXXV1jMbdWg6Xl47pYHp0nc="},
                                            {"amy:two", "amy:ERBLGZRON/pSw9uUmg5ejCMuTOY="},
                                            {"ben:one", "ben:J3XTuk9Hn0D62OfjZsA438xAHSE="}};
    struct credential *hashed = sim_allocate(referee->sim, given.count * sizeof *hashed);
    for (size_t i = 0; i < given.count; i++) {
        hashed[i] = given.items[i];
        for (size_t j = 0; j < COUNT_OF(hashes); j++)
            if (text_equal(given.items[i].id, text_of(hashes[j][0])))
                hashed[i].id = text_of(hashes[j][1]);
    }
    return (credential_array){hashed, given.count};
}

/* It uses up the number of a change that the cell's version lacks. */
static bool is_stand_in(const struct request *logged)
{
    return logged->method == METHOD_CLOSE && logged->handle == 0;
}

static bool is_same(struct referee *referee, const struct sim_call *call,
                    const struct request *logged)
{
    struct request asked = call->request;
    if (is_stand_in(logged)) return call->too_new && !is_read(call);
    if (asked.method != logged->method) return false;
    if (asked.method == METHOD_IDENTIFY)
        asked.identify.credentials = hash_passwords(referee, asked.identify.credentials);
    asked.session = logged->session;
    asked.epoch = logged->epoch;
    asked.number = logged->number;
    asked.confirmed = logged->confirmed;
    if (call->handle != NULL) asked.handle = call->handle->number;
    struct buffer *both = &referee->scratch;
    both->size = 0;
    codec_encode(both, &method_schemas[asked.method].parameters, &asked);
    size_t size = both->size;
    codec_encode(both, &method_schemas[asked.method].parameters, logged);
    return bytes_equal(bytes_of(both->data, size), bytes_after(buffer_bytes(both), size));
}

/* The library ended it itself: it was poisoned, or its handle had failed to open. */
static bool may_be_unsent(const struct sim_call *call)
{
    const struct sim_call *opening = call->handle != NULL ? call->handle->opening : NULL;
    return call->status == PAWL_POISONED || (call->done && opening != NULL && opening != call &&
                                             opening->done && opening->status != PAWL_OK);
}

struct sim_call *calls_match(struct referee *referee, struct sim_session *session,
                             const struct request *request)
{
    REQUIRE(referee->world, !session->moved,
            "change %" PRIu64 " of session %" PRIu64
            " applied though its caller had lost the session",
            request->number, request->session);
    size_t index = 0;
    bool found = false;
    unsigned spare = session->spare_stand_ins;
    for (; index < session->calls.count; index++) {
        const struct sim_call *next = session->calls.items[index];
        found = is_same(referee, next, request);
        /* An eviction ends an unsent acquire, which may then be taken for the next one like it. No
         * acquire of such a session has any effect. */
        if (!found && next->request.method == METHOD_ACQUIRE && session->model->evicted) continue;
        if (found || (holds_back(next) && (!next->too_new || spare == 0))) break;
        spare -= holds_back(next);
    }
    if (!found) {
        /* The library lets go for a caller that gave up. */
        REQUIRE(referee->world,
                request->method == METHOD_RELEASE || request->method == METHOD_CLOSE ||
                    request->method == METHOD_CLOSE_SESSION,
                "change %" PRIu64 " of session %" PRIu64 " (%.*s) is not its caller's next",
                request->number, request->session, TEXT_ARGUMENTS(methods[request->method].name));
        return NULL;
    }
    struct sim_call *call = session->calls.items[index];
    call->applied = !is_stand_in(request);
    /* Stand-ins all look alike, so that of a later call may be taken for an unsent one's. */
    session->spare_stand_ins = spare + (!call->applied && may_be_unsent(call));
    if (request->method == METHOD_ACQUIRE) call->handle->asking = call;
    /* The reads before it may see nothing from here on. */
    for (size_t i = 0; i <= index; i++) session->calls.items[i]->listed = false;
    session->calls.count -= index + 1;
    memmove(session->calls.items, session->calls.items + index + 1,
            session->calls.count * sizeof(struct sim_call *));
    note_reads(referee, session);
    return call->applied ? call : NULL;
}

bool calls_history_can_go(const struct referee *referee)
{
    return referee->sim->options.replica.machine.history_bytes != 0;
}

bool calls_session_is_over(const struct sim_session *session)
{
    return session->core == NULL || session->state == PAWL_EVENT_EXPIRED || session->moved ||
           session->displaced || session->model == NULL || session->model->state >= MODEL_ENDED ||
           session->model->was_barred || session_ran_out(session);
}

/* Whether the library may say so by itself, with no word from the model's side. */
static bool is_own_refusal(const struct sim_call *call)
{
    const struct sim_session *session = call->session;
    const struct sim_handle *handle = call->handle;
    const struct model_handle *model = handle != NULL ? leases_model_handle(handle) : NULL;
    bool acquire = call->request.method == METHOD_ACQUIRE;
    bool unapplied = is_read(call) || !call->applied;
    if (unapplied && session->opening->done && session->opening->status == call->status)
        return true;
    if (handle != NULL && handle->opening != call && handle->opening->done &&
        handle->opening->status == call->status)
        return true;
    switch (call->status) {
    case PAWL_NOT_SENT:
        return unapplied && (call->impatient || session->core == NULL);
    case PAWL_TIMED_OUT:
        return acquire && (call->impatient || handle->released > call->serial);
    case PAWL_POISONED:
        return session->poisoned || (handle != NULL && handle->poisoned);
    case PAWL_IN_DOUBT:
        return acquire && (handle->yielded > call->serial || handle->core == NULL);
    case PAWL_OUTCOME_UNKNOWN:
        return calls_session_is_over(session);
    case PAWL_SESSION_EXPIRED:
        return calls_session_is_over(session) &&
               (unapplied || acquire || call->request.method == METHOD_RELEASE);
    case PAWL_SESSION_MOVED:
        if (call->request.method == METHOD_CLOSE_SESSION && session->displaced) return true;
        return (session->moved || session->displaced) &&
               (unapplied || acquire || call->request.method == METHOD_RELEASE);
    case PAWL_SESSION_EVICTED:
        return session->model != NULL && session->model->evicted && (unapplied || acquire);
    case PAWL_DENIED:
        /* A gateway that was cut off cannot attach, and so cannot close. */
        if (call->request.method == METHOD_CLOSE_SESSION)
            return session->model != NULL && session->model->was_barred;
        return acquire && call->applied && (model == NULL || model->was_denied);
    case PAWL_NODE_DELETED:
        return handle != NULL && handle->opening->applied && (unapplied || acquire) &&
               (model == NULL || model->stale);
    case PAWL_HANDLE_CLOSED:
        if (call->too_new && handle != NULL) return unapplied && model == NULL;
        return call->watch != NULL ? call->watch->core == NULL : acquire && handle->core == NULL;
    default:
        return false;
    }
}

static bool is_allowed(const struct sim_call *call, uint64_t checksum)
{
    for (const struct answer *answer = call->answers; answer != NULL; answer = answer->next) {
        if (call->status == PAWL_OK
                ? answer->refusals == 0 && answer->checksum == checksum
                : call->status < 64 && (answer->refusals & REFUSAL(call->status)) != 0)
            return true;
    }
    return false;
}

bool calls_may_be_refused(const struct sim_call *call)
{
    if (call->status != PAWL_UNSUPPORTED || !call->too_new) return is_allowed(call, 0);
    tally_path(call->client->sim->tally, "too_new_for_the_cell", 1);
    return !call->applied;
}

static void check_refusal(struct referee *referee, const struct sim_call *call,
                          const struct failure *failure)
{
    const struct answer *answer = call->answers;
    if (answer == NULL || answer->place == 0 || !is_allowed(call, 0)) return;
    REQUIRE(referee->world,
            failure->detail == answer->place && failure->revision == answer->revision,
            "call %" PRIu64 " was refused for operation %" PRIu64 " at revision %" PRIu64
            ", and not for %" PRIu64 " at %" PRIu64 " as the model has it",
            call->serial, failure->detail, failure->revision, answer->place, answer->revision);
}

static void check_verify(struct referee *referee, struct sim_call *call,
                         const struct client_outcome *outcome)
{
    const struct result *first = NULL;
    call->result.succeeded = true;
    for (size_t i = 0; i < outcome->replicas.count; i++) {
        const struct replica_answer *answer = &outcome->replicas.items[i];
        if (answer->failure.status != PAWL_OK) {
            call->result.succeeded = false;
            continue;
        }
        if (first == NULL) first = &answer->result;
        REQUIRE(referee->world, answer->result.checksum == first->checksum,
                "replicas' checksums differ at slot %" PRIu64, first->position);
    }
}

static void check_answer(struct referee *referee, struct sim_call *call,
                         const struct client_outcome *outcome)
{
    bool succeeded = call->status == PAWL_OK;
    if (!succeeded) check_refusal(referee, call, &outcome->failure);
    if (succeeded ? is_allowed(call, result_checksum(referee, call, outcome->result))
                  : calls_may_be_refused(call))
        return;
    if (!succeeded && is_own_refusal(call)) return;
    if (is_read(call) && is_caching(call) && referee->sim->clocks_broken) return;
    uint64_t revision = call->request.method == METHOD_WATCH ? call->request.watch.from_revision
                                                             : call->request.at_revision;
    if (call->status == PAWL_HISTORY_GONE && calls_history_can_go(referee) && revision != 0 &&
        revision < outcome->failure.detail)
        return;
    if (call->status == PAWL_HISTORY_GONE && call->request.method == METHOD_AUDIT &&
        referee->sim->options.replica.machine.audit_bytes != 0 &&
        call->request.audit.from_revision < outcome->failure.detail) {
        tally_path(referee->sim->tally, "auditor_told_behind", 1);
        return;
    }
    /* Closing cannot fail, and a lost reply leaves it with no revision. */
    enum method method = call->request.method;
    if (succeeded && (method == METHOD_CLOSE || method == METHOD_CLOSE_SESSION) &&
        (call->applied || calls_session_is_over(call->session) ||
         (call->handle != NULL && leases_model_handle(call->handle) == NULL)))
        return;
    world_fail(
        referee->world, "call %" PRIu64 " (%.*s) ended with %s%s, which the model does not allow",
        call->serial, TEXT_ARGUMENTS(methods[method].name),
        succeeded ? describe_answer(referee, 0) : "", succeeded ? "" : status_name(call->status));
}

static void check_events_came_first(struct referee *referee, const struct sim_call *read)
{
    for (size_t i = 0; i < read->session->watches.count; i++)
        REQUIRE(
            referee->world,
            read->session->watches.items[i]->lazy || read->session->watches.items[i]->in_order ||
                !watches_is_behind(referee, read->session->watches.items[i], read->result.revision),
            "call %" PRIu64 " showed a change before the session's watch did", read->serial);
}

void referee_on_outcome(struct referee *referee, struct sim_call *call,
                        const struct client_outcome *outcome)
{
    enum method method = call->request.method;
    struct sim_session *session = call->session;
    if (method == METHOD_VERIFY && call->status == PAWL_OK) check_verify(referee, call, outcome);
    if (session == NULL) return;
    if (methods[method].class == CLASS_LEASE) {
        openings_on_outcome(referee, call, outcome);
        allow_reads(referee, session);
        return;
    }
    if (call->watch == NULL || call->watch->opening == call) check_answer(referee, call, outcome);
    if (call->watch != NULL) watches_on_outcome(referee, call, outcome);
    bool is_from_memory =
        call->watch != NULL ? call->watch->opening != call : is_read(call) && is_caching(call);
    if (call->request.at_revision == 0 && !is_from_memory)
        watches_on_answer(referee, call,
                          call->status == PAWL_OK ? outcome->result.revision
                                                  : outcome->failure.revision);
    if (method == METHOD_OPEN && call->status == PAWL_OK) watches_on_handle_opened(call->handle);
    if (is_read(call) && call->watch == NULL && call->status == PAWL_OK)
        check_events_came_first(referee, call);
    if (is_read(call) && call->watch == NULL && call->status == PAWL_OK && !is_caching(call))
        votes_check_confirmed(referee, call);
    if (method == METHOD_ACQUIRE && call->status == PAWL_OK) {
        call->handle->events &= ~(uint64_t)PAWL_EVENT_CONFLICT;
        call->handle->last_token = outcome->result.token;
        if (call->serial > call->handle->yielded) call->handle->token = outcome->result.token;
    }
    /* A change that may yet arrive keeps its place in the order. */
    bool in_flight = call->status == PAWL_OUTCOME_UNKNOWN || call->status == PAWL_POISONED ||
                     call->status == PAWL_UNSUPPORTED ||
                     (method == METHOD_ACQUIRE && call->status != PAWL_NOT_SENT);
    if (!call->listed) return;
    call->listed = in_flight && !is_read(call);
    if (!call->listed) VECTOR_DROP(session->calls, call);
    if (!is_read(call)) allow_reads(referee, session);
    note_reads(referee, session);
}
