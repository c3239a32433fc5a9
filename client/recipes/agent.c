#include "client/recipes/agent.h"

#include "client/library/message.h"
#include "client/library/private.h"
#include "common/api/status.h"

#include <stdlib.h>

/* How long to try to close a session that is in doubt. If that fails, the session just expires. */
#define HASTY_CLOSE_MS 100

enum pawl_status pawl_agent_open(struct pawl_client *client,
                                 const struct pawl_session_options *session_options,
                                 struct pawl_agent **out)
{
    *out = NULL;
    if (client == NULL) return library_fail_with(PAWL_INVALID, "the client is NULL");
    struct pawl_session_options options;
    RETURN_IF_FAILED(library_read_options(&options, sizeof options, session_options));
    if (options.secret != NULL || options.resume != 0 || options.renews_on_request != 0)
        return library_fail_with(
            PAWL_INVALID,
            "`secret`, `resume` and `renews_on_request` do not apply to the sessions of a recipe");
    options.size = sizeof options;
    options.label = text_copy(text_of(options.label));
    struct pawl_agent *agent = memory_allocate(sizeof *agent);
    *agent = (struct pawl_agent){.client = client, .session_options = options};
    pthread_mutex_init(&agent->mutex, NULL);
    *out = agent;
    return PAWL_OK;
}

void pawl_agent_poison(struct pawl_agent *agent)
{
    if (agent == NULL || library_client_is_inherited(agent->client)) return;
    pthread_mutex_lock(&agent->mutex);
    agent->poisoned = true;
    if (agent->session != NULL) pawl_session_poison(agent->session);
    if (agent->owner_call != NULL) pawl_call_cancel(agent->owner_call);
    pthread_mutex_unlock(&agent->mutex);
}

enum pawl_status agent_check(const struct pawl_agent *agent)
{
    if (agent == NULL) return library_fail_with(PAWL_INVALID, "the agent is NULL");
    if (!library_client_is_inherited(agent->client)) return PAWL_OK;
    return library_fail_with(PAWL_FORKED, pawl_status_description(PAWL_FORKED));
}

enum pawl_status pawl_agent_act_for(struct pawl_agent *agent, struct pawl_session *session)
{
    RETURN_IF_FAILED(agent_check(agent));
    library_session_hold(session);
    library_session_release(agent->owner);
    agent->owner = session;
    return PAWL_OK;
}

enum pawl_status agent_ask_owner(struct pawl_agent *agent, agent_request *request,
                                 struct pawl_session *owner, const void *subject,
                                 const struct pawl_options *options, struct pawl_call **call)
{
    *call = NULL;
    /* Start the call under the mutex. A program that poisons the agent and then releases a lock can
     * thus be sure that this call comes before the release, or not at all. */
    pthread_mutex_lock(&agent->mutex);
    enum pawl_status status =
        agent->poisoned ? PAWL_NOT_SENT : request(owner, subject, options, call);
    if (status == PAWL_PENDING) {
        agent->owner_call = *call;
        pthread_mutex_unlock(&agent->mutex);
        status = library_block_on(*call);
        pthread_mutex_lock(&agent->mutex);
        agent->owner_call = NULL;
    }
    if (agent->poisoned && (status == PAWL_PENDING || status == PAWL_NOT_SENT))
        status = library_fail_with(PAWL_POISONED, "the agent was poisoned");
    pthread_mutex_unlock(&agent->mutex);
    return status;
}

/* Returns the session that it had. */
static struct pawl_session *exchange_session(struct pawl_agent *agent, struct pawl_session *session)
{
    pthread_mutex_lock(&agent->mutex);
    struct pawl_session *former = agent->session;
    agent->session = session;
    if (session != NULL && agent->poisoned) pawl_session_poison(session);
    pthread_mutex_unlock(&agent->mutex);
    return former;
}

/* Leaves this thread's message as it was. */
static void close_session(struct pawl_agent *agent)
{
    struct pawl_session *session = exchange_session(agent, NULL);
    if (session == NULL) return;
    char *message = text_copy(text_of(pawl_message()));
    bool is_safe = pawl_session_state(session) == PAWL_OK;
    /* Wait for only part of the lease, at whose end the cell closes the session anyway. */
    uint64_t now_ms = pawl_now_ms(), end_ms = pawl_session_lease_end_ms(session);
    uint64_t timeout_ms = HASTY_CLOSE_MS + (is_safe && end_ms > now_ms ? (end_ms - now_ms) / 4 : 0);
    pawl_session_close(session, PAWL_OPTIONS(.timeout_ms = timeout_ms), NULL);
    library_fail_with(PAWL_OK, message);
    free(message);
}

void pawl_agent_close(struct pawl_agent *agent)
{
    if (agent == NULL || library_client_is_inherited(agent->client)) return;
    close_session(agent);
    pawl_agent_act_for(agent, NULL);
    pthread_mutex_destroy(&agent->mutex);
    free((char *)agent->session_options.label);
    free(agent);
}

enum pawl_status agent_ensure_session(struct pawl_agent *agent, uint64_t timeout_ms)
{
    if (agent->session != NULL) {
        enum pawl_status state = pawl_session_state(agent->session);
        if (state == PAWL_OK || state == PAWL_IN_DOUBT) return PAWL_OK;
        close_session(agent);
    }
    /* Pipelined, so that there is a session to poison while the cell is away. */
    struct pawl_session *session;
    struct pawl_call *opening;
    pawl_session_open(agent->client, &agent->session_options,
                      PAWL_OPTIONS(.timeout_ms = timeout_ms, .pipelined = 1), &session, &opening);
    exchange_session(agent, session);
    enum pawl_status status = pawl_call_wait(opening, PAWL_FOREVER);
    pawl_call_free(opening);
    if (status != PAWL_OK) close_session(agent);
    return status;
}
