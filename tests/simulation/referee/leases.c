/* The promises about time and belief. A client believes in a lock from its grant until it gives the
 * lock up or its lease ends by its own clock. That must lie within the grant's life in the model,
 * where holders never conflict; so no two clients ever believe in conflicting locks. */
#include "common/api/status.h"
#include "tests/simulation/referee/parts.h"

/* The least true time in which a clock within the bound can count `length_ms`. */
static uint64_t shortest(uint64_t length_ms)
{
    return length_ms * 990 - MIN(length_ms * 990, MILLISECOND);
}

static bool trusts_lease(const struct sim_session *session)
{
    return session->core != NULL && !session->client->sim->clocks_broken &&
           host_now_ms(&session->client->host) < client_session_lease_end_ms(session->core);
}

bool session_ran_out(const struct sim_session *session)
{
    return host_now_ms(&session->client->host) >= session->lease_end_ms + session->grace_ms;
}

struct model_handle *leases_model_handle(const struct sim_handle *handle)
{
    const struct model_session *session = handle->session->model;
    return session != NULL ? model_handle(session, handle->number) : NULL;
}

void leases_on_expiry(struct referee *referee, const struct model_session *model)
{
    const struct sim_session *session = model->owner;
    tally_path(referee->sim->tally, "session_expired", 1);
    if (referee->sim->clocks_broken) return;
    REQUIRE(referee->world, referee->world->now - referee->epoch_began >= shortest(model->lease_ms),
            "session %" PRIu64 " expired less than a lease after a fail-over", model->id);
    if (session == NULL || session->model != model) return;
    REQUIRE(referee->world, session->moved || !trusts_lease(session),
            "session %" PRIu64 " expired while %s still trusted its lease", model->id,
            session->client->host.name);
    REQUIRE(referee->world,
            !session->client->sheltered || session->core == NULL || session->moved ||
                model->evicted || session->state == PAWL_EVENT_EXPIRED,
            "session %" PRIu64 " expired although %s was alive and well connected", model->id,
            session->client->host.name);
}

void leases_on_delay_end(struct referee *referee, const struct model_delay *delay)
{
    uint64_t lasted = referee->world->now - MAX(delay->began, referee->epoch_began);
    REQUIRE(referee->world, referee->sim->clocks_broken || lasted >= shortest(delay->length_ms),
            "the lock-delay of token %" PRIu64 " ended after %" PRIu64 " of its %u ms",
            delay->token, lasted / MILLISECOND, delay->length_ms);
    tally_path(referee->sim->tally, "lock_delay", 1);
    tally_path(referee->sim->tally, "lock_delay_restarted", delay->began < referee->epoch_began);
}

void leases_on_grant(void *context, const struct model_handle *model)
{
    struct referee *referee = context;
    struct sim_handle *handle = model->owner;
    if (handle == NULL) return;
    struct result result = {.token = model->token,
                            .sequencer = model_sequencer(referee->model, model)};
    calls_allow(referee, handle->asking, 0, &result);
    tally_path(referee->sim->tally, "grant_to_given_up_wait", handle->asking->done);
}

void leases_on_grant_end(void *context, const struct model_handle *model)
{
    struct referee *referee = context;
    const struct sim_handle *handle = model->owner;
    REQUIRE(referee->world,
            handle == NULL || handle->token != model->token || !trusts_lease(handle->session),
            "token %" PRIu64 " ended while %s still believed in it", model->token,
            handle->session->client->host.name);
}

static void check_belief(struct referee *referee, struct sim_handle *handle, uint64_t now_ms)
{
    uint64_t token = 0;
    struct text sequencer;
    enum pawl_status status = client_handle_holding(handle->core, &token, &sequencer, now_ms);
    const struct sim_session *session = handle->session;
    const char *name = session->client->host.name;
    if (status != PAWL_OK) {
        REQUIRE(referee->world, handle->token == 0 || !trusts_lease(session),
                "%s lost token %" PRIu64 " for no reason: %s", name, handle->token,
                status_name(status));
        return;
    }
    REQUIRE(referee->world, token == handle->last_token,
            "%s believes in token %" PRIu64 ", which no acquire gave it", name, token);
    if (referee->sim->clocks_broken) return;
    const struct model_handle *model = leases_model_handle(handle);
    REQUIRE(referee->world,
            model != NULL && model->claim == MODEL_HOLDING && model->token == token &&
                session->model->state < MODEL_ENDED,
            "%s believes in token %" PRIu64 ", which does not stand", name, token);
}

static void check_warning(struct referee *referee, struct sim_session *session, uint64_t now_ms)
{
    uint64_t end_ms = client_session_lease_end_ms(session->core);
    if (end_ms == 0) return;
    session->lease_end_ms = end_ms;
    bool warned = session->state == PAWL_EVENT_JEOPARDY;
    REQUIRE(referee->world,
            warned ? end_ms <= now_ms
                   : now_ms < end_ms && client_deadline_ms(session->client->core) <= end_ms,
            "the session of call %" PRIu64 " is not told of jeopardy as its lease ends",
            session->opening->serial);
}

void referee_on_client_turn(struct referee *referee, struct sim_client *client, bool flushed)
{
    uint64_t now_ms = host_now_ms(&client->host);
    /* Looking at every turn would make a client of very many sessions slow to simulate. */
    size_t stride = client->sessions.count / 8 + 1;
    for (size_t i = now_ms % stride; i < client->sessions.count; i += stride) {
        struct sim_session *session = client->sessions.items[i];
        if (session->model == NULL) continue;
        if (flushed) check_warning(referee, session, now_ms);
        REQUIRE(referee->world,
                !session->model->expired || session->moved || !trusts_lease(session),
                "%s trusts a lease of session %" PRIu64 ", which has expired", client->host.name,
                session->model->id);
        for (size_t j = 0; j < session->handles.count; j++)
            if (session->handles.items[j]->acquiring != NULL)
                check_belief(referee, session->handles.items[j], now_ms);
    }
}

static void check_session_event(struct referee *referee, struct sim_session *session,
                                const struct client_event *event)
{
    const struct model_session *model = session->model;
    bool right = session->state != PAWL_EVENT_EXPIRED;
    if (event->type == PAWL_EVENT_SAFE) {
        right = session->state == PAWL_EVENT_JEOPARDY;
        tally_path(referee->sim->tally, "jeopardy_and_back", 1);
    } else if (event->type == PAWL_EVENT_EXPIRED && event->status == PAWL_SESSION_MOVED) {
        right = right && (session->moved || session->displaced);
        tally_path(referee->sim->tally, "told_of_move", 1);
    } else if (event->type == PAWL_EVENT_EXPIRED && model != NULL && model->was_barred) {
        tally_path(referee->sim->tally, "gateway_cut_off", 1);
    } else if (event->type == PAWL_EVENT_EXPIRED && model != NULL && model->state < MODEL_ENDED) {
        right = right && (session_ran_out(session) || model->evicted || session->core == NULL);
        tally_path(referee->sim->tally, "grace_ran_out", 1);
    } else if (event->type == PAWL_EVENT_EVICTED) {
        right = right && model != NULL && model->evicted;
        tally_path(referee->sim->tally, "eviction", 1);
    }
    REQUIRE(referee->world, right, "the session of call %" PRIu64 " had a false event 0x%x",
            session->opening->serial, event->type);
}

void referee_on_event(struct referee *referee, struct sim_session *session,
                      struct sim_handle *handle, const struct client_event *event)
{
    if (handle == NULL) {
        check_session_event(referee, session, event);
    } else if (event->type >= PAWL_EVENT_CONTENTS_CHANGED) {
        watches_on_handle_event(referee, handle, event);
    } else if (event->type == PAWL_EVENT_INVALID && event->status == PAWL_NODE_DELETED) {
        const struct model_handle *model = leases_model_handle(handle);
        REQUIRE(referee->world, model == NULL || model->stale,
                "the handle of call %" PRIu64 " was told that its node has gone",
                handle->opening->serial);
    }
}

static const char *unsettled_handle(struct referee *referee, struct sim_handle *handle)
{
    const struct model_handle *model = leases_model_handle(handle);
    if (model == NULL) return NULL;
    if (model->stale && (handle->wanted_events & ~handle->events & PAWL_EVENT_INVALID) != 0)
        return "a handle has not heard that its node has gone";
    if (!model->stale && watches_handle_is_behind(referee, handle))
        return "a handle has not had every event";
    if (handle->acquiring == NULL) return NULL;
    if (model->claim == MODEL_HOLDING && model->path->waiters.count > 0 &&
        (handle->wanted_events & ~handle->events & PAWL_EVENT_CONFLICT) != 0)
        return "a holder has not heard that its lock is wanted";
    if ((model->claim == MODEL_WAITING) == handle->acquiring->done)
        return "a caller and the cell disagree on whether it waits for a lock";
    uint64_t token = 0;
    struct text sequencer;
    uint64_t now_ms = host_now_ms(&handle->session->client->host);
    if ((model->claim == MODEL_HOLDING) !=
        (client_handle_holding(handle->core, &token, &sequencer, now_ms) == PAWL_OK))
        return "a caller and the cell disagree on whether it holds a lock";
    return NULL;
}

static const char *unsettled_session(struct referee *referee, struct sim_session *session)
{
    if (!session->opening->done) return "a session is still opening";
    if (session->model == NULL || session->state == PAWL_EVENT_EXPIRED) return NULL;
    if (session->model->state != MODEL_LIVE || session->model->evicted || session->moved ||
        model_is_barred(referee->model, session->model))
        return "a client has not heard that its session has ended";
    if (session->state == PAWL_EVENT_JEOPARDY) return "a session is still in jeopardy";
    for (size_t i = 0; i < session->calls.count; i++)
        if (!session->calls.items[i]->done) return "a call has not been answered";
    size_t open = 0;
    for (size_t i = 0; i < session->handles.count; i++) {
        const char *problem = unsettled_handle(referee, session->handles.items[i]);
        if (problem != NULL) return problem;
        open += leases_model_handle(session->handles.items[i]) != NULL;
    }
    /* Those of its former users stay open. */
    for (size_t i = 0; i < session->model->handles.count; i++)
        open += ((const struct sim_handle *)session->model->handles.items[i]->owner)->session !=
                session;
    if (open != session->model->handles.count) return "the cell keeps a handle that was closed";
    for (size_t i = 0; i < session->watches.count; i++)
        if (watches_is_behind(referee, session->watches.items[i], UINT64_MAX))
            return "a watch has not had every change";
    if (watches_session_is_behind(session))
        return "the watched revision is behind an answer or a change";
    return NULL;
}

const char *referee_unsettled(struct referee *referee)
{
    for (size_t i = 0; i < referee->sim->sessions.count; i++) {
        struct sim_session *session = referee->sim->sessions.items[i];
        const char *problem = session->core != NULL ? unsettled_session(referee, session) : NULL;
        if (problem == NULL) continue;
        TRACE(referee->world, "model", "in the session of call %" PRIu64 ", %s",
              session->opening->serial, problem);
        return problem;
    }
    return budgets_unsettled(referee);
}
