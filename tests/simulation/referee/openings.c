/* Sessions that are made and resumed. One that a program opens by itself has no owner here. */
#include "cell/core/machine/entries.h"
#include "common/api/status.h"
#include "common/base/hash.h"
#include "tests/simulation/referee/parts.h"

/* NULL if the label is not a number. */
static struct sim_session *find_asker(struct referee *referee, const struct session_terms *terms)
{
    struct text label = terms->origin.label;
    size_t index = 0;
    for (size_t i = 0; i < label.size; i++) {
        if (label.data[i] < '0' || label.data[i] > '9') return NULL;
        index = 10 * index + (size_t)(label.data[i] - '0');
    }
    REQUIRE(referee->world, index < referee->sim->sessions.count, "nobody asked for a session");
    struct sim_session *session = referee->sim->sessions.items[index];
    struct text own = text_of(session->client->principal);
    bool acts = session->caller.size > 0;
    REQUIRE(referee->world,
            text_equal(terms->origin.principal, acts ? session->caller : own) &&
                text_equal(terms->origin.gateway, acts ? own : TEXT("")) &&
                terms->lease_ms == session->lease_ms,
            "the session of call %" PRIu64 " has the wrong terms", session->opening->serial);
    return session;
}

static void refuse_opening(struct referee *referee, struct sim_session *asker,
                           enum pawl_status status)
{
    if (asker != NULL) calls_allow(referee, asker->opening, REFUSAL(status), NULL);
}

void openings_on_create(struct referee *referee, const struct entry *entry)
{
    const struct session_terms *terms = &entry->terms;
    struct model *model = referee->model;
    struct sim_session *asker = find_asker(referee, terms);
    REQUIRE(referee->world, terms->secret.size == 0 || model->cell_version >= CELL_VERSION_2,
            "a secret was logged at cell version 1");
    if (!model_may_act(model, terms->origin.gateway, terms->origin.principal)) return;
    /* A retry finds the first, for as long as anything of it is left. */
    uint64_t nonce = hash_checksum(terms->nonce);
    for (size_t i = 0; i < model->sessions.count; i++)
        if (model->sessions.items[i]->nonce == nonce &&
            model->sessions.items[i]->state != MODEL_GONE)
            return;
    struct model_session *made =
        model_open_session(model, terms->origin.principal, terms->lease_ms, terms->last_number);
    if (made == NULL) {
        refuse_opening(referee, asker, PAWL_OVER_LIMIT);
        return;
    }
    made->nonce = nonce;
    made->secret = model_keep(model, terms->secret);
    made->gateway = bytes_text(model_keep(model, text_bytes(terms->origin.gateway)));
    made->owner = asker;
    tally_path(referee->sim->tally, "acted_for_a_caller", made->gateway.size > 0);
}

static void hand_over(struct referee *referee, struct model_session *session,
                      struct sim_session *asker)
{
    struct tally *tally = referee->sim->tally;
    struct sim_session *former = session->owner;
    tally_path(tally, "session_resumed", 1);
    for (size_t i = 0; i < session->handles.count; i++)
        tally_path(tally, "resumed_with_a_lock", session->handles.items[i]->claim == MODEL_HOLDING);
    if (former != NULL) {
        former->moved = true;
        tally_path(tally, "resumed_with_changes", former->calls.count > 0);
    }
    session->owner = asker;
    if (asker != NULL) asker->has_had_it = true;
}

void openings_on_call(const struct sim_call *call)
{
    if (call->request.method != METHOD_RESUME) return;
    const struct sim *sim = call->client->sim;
    for (size_t i = 0; i < sim->sessions.count; i++) {
        struct sim_session *other = sim->sessions.items[i];
        other->displaced |= other != call->session && other->client == call->client &&
                            bytes_equal(other->secret, call->session->secret);
    }
}

void openings_on_resume(struct referee *referee, const struct entry *entry)
{
    const struct session_terms *terms = &entry->terms;
    struct sim_session *asker = find_asker(referee, terms);
    struct model_session *session = model_session(referee->model, entry->session);
    bool is_found = session != NULL && session->state == MODEL_LIVE && session->secret.size > 0 &&
                    bytes_equal(session->secret, terms->secret);
    if (!model_may_act(referee->model, terms->origin.gateway, terms->origin.principal)) return;
    if (!is_found || !text_equal(session->account->principal, terms->origin.principal) ||
        (session->gateway.size == 0 && terms->origin.gateway.size > 0)) {
        refuse_opening(referee, asker, is_found ? PAWL_DENIED : PAWL_SESSION_EXPIRED);
        tally_path(referee->sim->tally, "resume_refused", 1);
    } else if (session->evicted) {
        refuse_opening(referee, asker, PAWL_SESSION_EVICTED);
    } else if (session->tenancy == entry->tenancy) {
        tally_path(referee->sim->tally, "resume_repeated", 1);
    } else {
        hand_over(referee, session, asker);
        session->gateway =
            bytes_text(model_keep(referee->model, text_bytes(terms->origin.gateway)));
        model_resume(referee->model, session, entry->tenancy, terms->lease_ms);
    }
}

void openings_on_outcome(struct referee *referee, struct sim_call *call,
                         const struct client_outcome *outcome)
{
    struct sim_session *session = call->session;
    bool resumes = call->request.method == METHOD_RESUME;
    /* A deposed master refuses a gateway by the roles that it knows, without the log. */
    if (call->status == PAWL_DENIED && session->caller.size > 0) {
        tally_path(referee->sim->tally, "gateway_refused", 1);
        return;
    }
    if (call->status != PAWL_OK) {
        REQUIRE(referee->world,
                calls_may_be_refused(call) || session->core == NULL || session->poisoned ||
                    call->impatient ||
                    (call->status == PAWL_SESSION_MOVED && (session->moved || session->displaced)),
                "call %" PRIu64 " could not open a session: %s", call->serial,
                status_name(call->status));
        return;
    }
    struct model_session *model = model_session(referee->model, outcome->result.session);
    REQUIRE(referee->world,
            model != NULL && (resumes ? session->has_had_it && model->id == call->request.session
                                      : model->owner == session || session->moved),
            "call %" PRIu64 " got a session that was not made for it", call->serial);
    session->model = model;
    if (!resumes) return;
    /* It may have lost the session and got it back, by a repeat of its request. */
    session->moved = model->owner != session || outcome->result.position != model->resumed_number;
    session->handles_opened = outcome->result.last_handle;
}
