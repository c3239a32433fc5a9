/* Applies a batch's entries. A fail-over can lose one slot and keep the next, so no entry may
 * assume that those proposed before it have applied. */
#include "cell/core/machine/acting.h"
#include "cell/core/machine/entries.h"
#include "cell/core/machine/observer.h"
#include "cell/core/machine/receipts.h"
#include "cell/core/machine/state.h"
#include "common/api/carried.h"
#include "common/api/methods.h"
#include "common/api/path.h"
#include "common/api/secret.h"

#include <inttypes.h>
#include <sys/param.h>

/* Unconfirmed results of all of one principal's sessions. */
#define PRINCIPAL_RESULT_BYTES (16 * WINDOW_RESULT_BYTES)
/* A principal may have this much even when others have taken all of the cell's allowance. */
#define ASSURED_RESULT_BYTES ((size_t)128 * 1024)
#define IDLE_OUTCOME_CAPACITY ((size_t)64 * 1024)

#define TELL(step, event, ...)                                                                     \
    do {                                                                                           \
        const struct machine_observer *told = (step)->observer;                                    \
        if (told->event != NULL) told->event(told->context, ##__VA_ARGS__);                        \
    } while (0)

/* Entries are read ahead only up to this size, since they take more once decoded. */
#define GROUP_BYTES ((size_t)16 * 1024)

/* What is the same for every entry of a batch. */
struct apply_step {
    struct machine *machine;
    const struct machine_observer *observer;
    uint32_t cell_version;
    uint64_t time_ms;
};

static void report_consequences(const struct apply_step *step)
{
    if (step->observer->caused == NULL) return;
    struct consequences consequences = handles_consequences(step->machine->handles);
    if (consequences.notices.count + consequences.delays.count + consequences.backlogs.count > 0)
        TELL(step, caused, consequences);
}

static struct session *find_unended(const struct apply_step *step, uint64_t id)
{
    struct session *session = sessions_find(step->machine->sessions, id);
    return session != NULL && session->state != SESSION_ENDED ? session : NULL;
}

static enum pawl_status check_repeated_creation(const struct session *session,
                                                const struct session_terms *terms,
                                                struct refusal *refusal)
{
    if (session->state == SESSION_ENDED)
        return refuse(refusal, PAWL_SESSION_EXPIRED,
                      "the session with that nonce has ended: use a new one");
    if (session->carried || !secrets_are_equal(session->secret, terms->secret))
        return refuse(refusal, PAWL_INVALID,
                      "the session with that nonce has another secret: use a new nonce");
    if (session->tenancy.id != 0)
        return refuse(refusal, PAWL_SESSION_MOVED, "%s", status_description(PAWL_SESSION_MOVED));
    if (!text_equal(session->origin.gateway, terms->origin.gateway))
        return refuse(refusal, PAWL_INVALID,
                      "another client made the session with that nonce: use a new one");
    return PAWL_OK;
}

static struct session *create_session(const struct apply_step *step,
                                      const struct session_terms *terms, struct refusal *refusal)
{
    struct machine *machine = step->machine;
    struct text principal = terms->origin.principal;
    if (acting_check(machine->handles, &terms->origin, refusal) != PAWL_OK) return NULL;
    struct session *session = sessions_find_nonce(machine->sessions, principal, terms->nonce);
    if (session != NULL)
        return check_repeated_creation(session, terms, refusal) == PAWL_OK ? session : NULL;
    uint64_t limit = handles_quota(machine->handles, principal).sessions;
    if (sessions_use(machine->sessions, principal).sessions >= limit) {
        refuse(refusal, PAWL_OVER_LIMIT,
               "%.*s has reached its quota of %" PRIu64
               " sessions: close some, or raise it with \"pawl quota set\"",
               TEXT_ARGUMENTS(principal), limit);
        return NULL;
    }
    if (budget_admit_session(machine->handles, principal, refusal) != PAWL_OK) return NULL;
    budget_add_session(machine->handles, principal);
    return sessions_add(machine->sessions, handles_take_revision(machine->handles), terms,
                        step->time_ms);
}

static bool apply_create(const struct apply_step *step, const struct session_terms *terms)
{
    if (!session_terms_are_valid(terms)) return false;
    struct refusal refusal;
    struct session *session = create_session(step, terms, &refusal);
    TELL(step, created, session, session == NULL ? &refusal.failure : NULL);
    return true;
}

static enum pawl_status check_resume(const struct session *session,
                                     const struct session_terms *terms, struct refusal *refusal)
{
    if (session == NULL || session->carried || !secrets_are_equal(session->secret, terms->secret))
        return refuse(refusal, PAWL_SESSION_EXPIRED,
                      "there is no session with that id and secret: make a new one");
    if (!text_equal(session->origin.principal, terms->origin.principal))
        return refuse(refusal, PAWL_DENIED, "that session belongs to another principal");
    /* It may have handles that a gateway could not have opened. */
    if (session->origin.gateway.size == 0 && terms->origin.gateway.size > 0)
        return refuse(refusal, PAWL_DENIED,
                      "that session is held by its principal itself, so no gateway may resume it");
    if (session->state == SESSION_EVICTED)
        return refuse(refusal, PAWL_SESSION_EVICTED, "that session was evicted: make a new one");
    return PAWL_OK;
}

static bool apply_resume(const struct apply_step *step, const struct entry *entry)
{
    if (entry->tenancy == 0 || !session_terms_can_resume(&entry->terms)) return false;
    struct session *session = find_unended(step, entry->session);
    struct refusal refusal;
    if (acting_check(step->machine->handles, &entry->terms.origin, &refusal) != PAWL_OK ||
        check_resume(session, &entry->terms, &refusal) != PAWL_OK) {
        TELL(step, resumed, NULL, false, &refusal.failure);
        return true;
    }
    bool moves = session->tenancy.id != entry->tenancy;
    if (moves) {
        struct handles *handles = step->machine->handles;
        bool has_handles = handles_handle_count(handles, session->id) > 0;
        sessions_resume(step->machine->sessions, session, entry->tenancy, &entry->terms,
                        has_handles ? handles_last_handle(handles, session->id) : 0);
        handles_clear_credentials(handles, session->id);
    }
    TELL(step, resumed, session, moves, NULL);
    return true;
}

static void end_session(const struct apply_step *step, struct session *session, bool expired)
{
    sessions_set_state(step->machine->sessions, session, SESSION_ENDED);
    handles_end_session(step->machine->handles, session->id, expired);
    report_consequences(step);
    TELL(step, ended, session, expired);
}

static void apply_sweep(const struct apply_step *step, uint64_t id, uint32_t budget)
{
    struct session *session = sessions_find(step->machine->sessions, id);
    if (session == NULL) return;
    if (session->state != SESSION_ENDED) {
        TELL(step, swept, session, false);
        return;
    }
    bool finished = handles_sweep(step->machine->handles, id, budget, step->time_ms);
    report_consequences(step);
    TELL(step, swept, session, finished);
    if (!finished) return;
    budget_remove_session(step->machine->handles, session->origin.principal);
    sessions_remove(step->machine->sessions, session);
}

/* `session` is NULL if there is none, which only an administrator learns. */
static enum pawl_status check_may_evict(const struct apply_step *step, struct text principal,
                                        const struct session *session, struct refusal *refusal)
{
    if (handles_is_administrator(step->machine->handles, principal)) return PAWL_OK;
    if (step->cell_version < CELL_VERSION_2)
        return refuse(refusal, PAWL_DENIED, "%.*s may not evict a session: ask an administrator",
                      TEXT_ARGUMENTS(principal));
    if (session != NULL && text_equal(session->origin.principal, principal)) return PAWL_OK;
    return refuse(refusal, PAWL_DENIED,
                  "%.*s may evict only its own sessions, which \"pawl sessions\" lists: ask an "
                  "administrator",
                  TEXT_ARGUMENTS(principal));
}

static enum pawl_status evict(const struct apply_step *step, const struct session *caller,
                              uint64_t id, struct refusal *refusal)
{
    struct session *session = find_unended(step, id);
    RETURN_IF_FAILED(check_may_evict(step, caller->origin.principal, session, refusal));
    if (session == NULL)
        return refuse(refusal, PAWL_NOT_FOUND,
                      "there is no session %" PRIu64 ": \"pawl sessions\" lists them", id);
    sessions_set_state(step->machine->sessions, session, SESSION_EVICTED);
    handles_bar_session(step->machine->handles, id);
    handles_audit_eviction(step->machine->handles,
                           &(struct caller){caller->id, caller->origin.principal, step->time_ms},
                           id, session->origin.principal);
    report_consequences(step);
    TELL(step, evicted, session);
    return PAWL_OK;
}

static size_t room_below(size_t limit, size_t used)
{
    return used < limit ? limit - used : 0;
}

size_t machine_result_room(const struct machine *machine, struct text principal)
{
    struct allowance allowance = budget_for_results(machine->handles);
    size_t used = sessions_use(machine->sessions, principal).result_bytes;
    size_t in_cell = room_below(allowance.cell_bytes, sessions_result_bytes(machine->sessions));
    return MIN(room_below(MIN(PRINCIPAL_RESULT_BYTES, allowance.principal_bytes), used),
               MAX(in_cell, room_below(ASSURED_RESULT_BYTES, used)));
}

static size_t result_budget(const struct apply_step *step, const struct session *session)
{
    size_t shared = machine_result_room(step->machine, session->origin.principal);
    size_t own = room_below(WINDOW_RESULT_BYTES, result_cache_kept(&session->results).size);
    return shared < own ? shared : own;
}

static enum pawl_status check_session(const struct apply_step *step, const struct session *session,
                                      const struct request *request, struct refusal *refusal)
{
    if (session->state == SESSION_EVICTED && !methods[request->method].lets_go)
        return refuse(refusal, PAWL_SESSION_EVICTED, "%s: close it and make another",
                      step->cell_version < CELL_VERSION_2 ? "an administrator evicted this session"
                                                          : "this session was evicted");
    if ((request->flags & PAWL_CACHE) != 0 && session->lease_ms > PAWL_MAX_CACHING_LEASE_MS)
        return refuse(refusal, PAWL_INVALID,
                      "caching needs a lease of at most 12s, since writers may have to wait it "
                      "out: use a shorter one");
    /* After a resume, nothing could invalidate the former tenant's copies. */
    if ((request->flags & PAWL_CACHE) != 0 && session->secret.size > 0)
        return refuse(refusal, PAWL_INVALID,
                      "a session that can be resumed cannot cache: use one without a secret");
    return acting_check_change(step->machine->handles, &session->origin, request, refusal);
}

static enum pawl_status begin_carried(const struct apply_step *step, const struct session *carrier,
                                      const struct request *request, struct result *result,
                                      struct refusal *refusal)
{
    /* The carrier's numbers make this happen once, so the nonce only has to be unique. */
    struct session_terms terms = {.nonce = request->carried.secret,
                                  .origin = request->begin.origin,
                                  .lease_ms = request->begin.lease_ms,
                                  .secret = request->carried.secret,
                                  .carried = true};
    terms.origin.principal = carrier->origin.principal;
    if (terms.lease_ms == 0) terms.lease_ms = PAWL_DEFAULT_LEASE_MS;
    if (sessions_find_nonce(step->machine->sessions, terms.origin.principal, terms.nonce) != NULL)
        return refuse(refusal, PAWL_INVALID, "a session has that secret: draw another");
    struct session *session = create_session(step, &terms, refusal);
    if (session == NULL) return refusal->failure.status;
    TELL(step, began, session);
    *result = (struct result){.session = session->id, .lease_ms = session->lease_ms};
    return PAWL_OK;
}

/* `session` is the carrier, or the session that it carries the request for. */
static enum pawl_status change_handles(const struct apply_step *step, const struct session *carrier,
                                       const struct session *session, const struct request *request,
                                       struct result *result, struct refusal *refusal)
{
    struct caller caller = {session->id, session->origin.principal, step->time_ms};
    if (request->method == METHOD_TRANSACT) caller.result_budget = result_budget(step, carrier);
    enum pawl_status status =
        handles_change(step->machine->handles, &caller, request, result, refusal);
    report_consequences(step);
    return status;
}

static enum pawl_status repeat_outcome(const struct apply_step *step, const struct session *carrier,
                                       const struct request *request, struct bytes outcome,
                                       struct result *result, struct refusal *refusal)
{
    struct machine *machine = step->machine;
    if (request->method == METHOD_TRANSACT && outcome.size > result_budget(step, carrier))
        return refuse(refusal, PAWL_OUTCOME_UNKNOWN,
                      "that key has an answer, and no room to give it now: ask again");
    RETURN_IF_FAILED(receipt_read(&machine->decoder, outcome, request->method, result, refusal));
    /* The taker would otherwise wait for an item, and be given this outcome again at each. */
    if (outcome_is_to_wait(request, result))
        return refuse(refusal, PAWL_NOT_FOUND, "the take with that key found no item");
    if (request->method != METHOD_LOCK) return PAWL_OK;
    /* A caller who is given a token believes that it holds the lock. */
    struct caller caller = {carrier->id, carrier->origin.principal};
    struct request check = {METHOD_CHECK, .sequencer = result->sequencer};
    return handles_read(machine->handles, &caller, &check, &(struct result){0}, refusal);
}

static enum pawl_status change_once(const struct apply_step *step, const struct session *carrier,
                                    struct session *session, const struct request *request,
                                    struct result *result, struct refusal *refusal)
{
    struct machine *machine = step->machine;
    struct receipt_name name = receipt_name_of(request);
    struct bytes outcome;
    RETURN_IF_FAILED(receipts_find(session, &name, &outcome, refusal));
    if (outcome.size > 0) return repeat_outcome(step, carrier, request, outcome, result, refusal);
    /* Receipts are never confirmed, so they must leave room for the principal's other results. */
    struct text principal = session->origin.principal;
    bool is_full = machine_result_room(machine, principal) <
                   sessions_use(machine->sessions, principal).result_bytes;
    /* A release then leaves none. Its token still makes a copy harmless. */
    if (is_full && methods[request->method].lets_go)
        return change_handles(step, carrier, session, request, result, refusal);
    if (is_full)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "the answers kept for the keys of %.*s fill their share of the cell's "
                      "memory: close some of its sessions",
                      TEXT_ARGUMENTS(principal));
    enum pawl_status status = change_handles(step, carrier, session, request, result, refusal);
    receipts_add(machine->sessions, session, &name, request, result,
                 status != PAWL_OK ? &refusal->failure : NULL);
    return status;
}

static enum pawl_status perform_carried(const struct apply_step *step,
                                        const struct session *carrier,
                                        const struct request *request, struct result *result,
                                        struct refusal *refusal)
{
    if (request->method == METHOD_BEGIN)
        return begin_carried(step, carrier, request, result, refusal);
    struct session *session;
    RETURN_IF_FAILED(sessions_find_carried(step->machine->sessions, carrier, request,
                                           request->carried.secret, &session, refusal));
    if (request->method == METHOD_END) {
        result->revision = handles_revision(step->machine->handles);
        end_session(step, session, false);
        return PAWL_OK;
    }
    if (request->carried.key.size > 0)
        return change_once(step, carrier, session, request, result, refusal);
    return change_handles(step, carrier, session, request, result, refusal);
}

static enum pawl_status perform(const struct apply_step *step, struct session *session,
                                const struct request *request, struct result *result,
                                struct refusal *refusal)
{
    enum pawl_status status = request_validate_at(request, step->cell_version, refusal);
    if (status == PAWL_OK) status = check_session(step, session, request, refusal);
    if (status != PAWL_OK) return status;

    struct handles *handles = step->machine->handles;
    if (request->method == METHOD_CLOSE_SESSION || request->method == METHOD_EVICT) {
        if (request->method == METHOD_EVICT)
            status = evict(step, session, request->evict.session, refusal);
        result->revision = handles_revision(handles);
        return status;
    }
    if (request_is_carried(request))
        return perform_carried(step, session, request, result, refusal);
    return change_handles(step, session, session, request, result, refusal);
}

static void apply_change(const struct apply_step *step, const struct request *request)
{
    struct machine *machine = step->machine;
    struct session *session = find_unended(step, request->session);
    if (session == NULL || request->number != session->results.applied + 1) return;
    sessions_confirm(machine->sessions, session, request->confirmed);

    struct result result = {0};
    struct refusal refusal;
    struct applied_change change = {session, request};
    if (perform(step, session, request, &result, &refusal) == PAWL_OK) {
        change.result = &result;
        rpc_write_outcome(&machine->outcome, false, &method_schemas[request->method].result,
                          &result);
    } else {
        if (request->method == METHOD_TRANSACT && step->cell_version >= CELL_VERSION_2)
            refusal.failure.revision = handles_revision(machine->handles);
        change.failure = &refusal.failure;
        rpc_write_outcome(&machine->outcome, true, &failure_schema, &refusal.failure);
    }
    change.outcome = buffer_bytes(&machine->outcome);
    sessions_record(machine->sessions, session, change.outcome);
    TELL(step, changed, &change);
    if (request->method == METHOD_REVOKE && change.result != NULL) TELL(step, revoked);
    buffer_clear(&machine->outcome, IDLE_OUTCOME_CAPACITY);
    if (request->method == METHOD_CLOSE_SESSION && change.result != NULL)
        end_session(step, session, false);
}

static bool apply_entry(const struct apply_step *step, const struct entry *entry)
{
    struct session *session = NULL;
    switch (entry->type) {
    case ENTRY_CREATE:
        return apply_create(step, &entry->terms);
    case ENTRY_RESUME:
        return apply_resume(step, entry);
    case ENTRY_CONFIRM:
        session = find_unended(step, entry->session);
        if (session != NULL) sessions_confirm(step->machine->sessions, session, entry->number);
        break;
    case ENTRY_EXPIRE:
        session = find_unended(step, entry->session);
        if (session != NULL) end_session(step, session, true);
        break;
    case ENTRY_SWEEP:
        apply_sweep(step, entry->session, entry->budget);
        break;
    case ENTRY_END_DELAY:
        handles_end_delay(step->machine->handles, entry->path, entry->token, step->time_ms);
        report_consequences(step);
        break;
    case ENTRY_LAPSE:
        if (path_problem(entry->path, false) != NULL) return false;
        handles_lapse(step->machine->handles, (struct lapse){entry->path, entry->token},
                      step->time_ms);
        report_consequences(step);
        break;
    case ENTRY_GO_ON:
        if (path_problem(entry->path, false) != NULL) return false;
        handles_go_on(step->machine->handles, entry->path, step->time_ms);
        report_consequences(step);
        break;
    case ENTRY_BACKUP:
        step->machine->last_backup_ms = entry->stored_ms;
        step->machine->last_backup_is_unsaved = true;
        break;
    case ENTRY_BUDGET:
        return budget_set(step->machine->handles, entry->voters);
    case ENTRY_CHANGE:
        apply_change(step, &entry->request);
        break;
    }
    return true;
}

/* Reads a few entries before it applies any, so that their nodes can be fetched together. */
static bool apply_group(struct apply_step *step, struct bytes *batch)
{
    struct entry entries[MAX_PREFETCHED_PATHS];
    struct text paths[MAX_PREFETCHED_PATHS];
    size_t count = 0, path_count = 0, size_before = batch->size;
    while (count < COUNT_OF(entries) && batch->size > 0 &&
           size_before - batch->size < GROUP_BYTES) {
        struct entry *entry = &entries[count++];
        if (!entries_read(&step->machine->decoder, batch, entry) ||
            entries_least_version(entry) > step->cell_version)
            return false;
        if (entry->type == ENTRY_CHANGE && entry->request.path.size > 0)
            paths[path_count++] = entry->request.path;
    }
    handles_prefetch(step->machine->handles, paths, path_count);
    for (size_t i = 0; i < count; i++)
        if (!apply_entry(step, &entries[i])) return false;
    return true;
}

bool machine_apply_more(struct machine *machine, uint32_t cell_version, struct bytes batch,
                        const struct machine_observer *observer)
{
    static const struct machine_observer nobody;
    struct apply_step step = {machine, observer != NULL ? observer : &nobody, cell_version};
    handles_set_cell_version(machine->handles, cell_version);
    bool readable = entries_read_time(&batch, &step.time_ms);
    while (readable && batch.size > 0) {
        readable = apply_group(&step, &batch);
        decoder_clear(&machine->decoder);
    }
    return readable;
}

bool machine_apply(struct machine *machine, uint32_t cell_version, struct bytes batch,
                   const struct machine_observer *observer)
{
    handles_begin_batch(machine->handles);
    return machine_apply_more(machine, cell_version, batch, observer);
}
