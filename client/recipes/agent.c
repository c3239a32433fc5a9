/* Agents, and running the call through the sessions of one. */
#include "client/recipes/recipe_call.h"
#include "common/api/path.h"

#include <inttypes.h>
#include <stdlib.h>

/* A session that cannot be closed just expires, so one in doubt is not worth a wait. */
#define HASTY_CLOSE_MS 100

enum pawl_status pawl_agent_open(struct pawl_client *client,
                                 const struct pawl_session_options *session_options,
                                 struct pawl_agent **out)
{
    *out = NULL;
    if (client == NULL) return shell_fail_with(PAWL_INVALID, "the client is NULL");
    struct pawl_session_options options;
    RETURN_IF_FAILED(shell_read_options(&options, sizeof options, session_options));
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
    if (agent == NULL || shell_is_forked(agent->client)) return;
    pthread_mutex_lock(&agent->mutex);
    agent->poisoned = true;
    if (agent->session != NULL) pawl_session_poison(agent->session);
    if (agent->owner_call != NULL) pawl_call_cancel(agent->owner_call);
    pthread_mutex_unlock(&agent->mutex);
}

enum pawl_status pawl_agent_act_for(struct pawl_agent *agent, struct pawl_session *session)
{
    if (agent == NULL) return shell_fail_with(PAWL_INVALID, "the agent is NULL");
    if (shell_is_forked(agent->client))
        return shell_fail_with(PAWL_FORKED, pawl_status_description(PAWL_FORKED));
    if (session != NULL) shell_object_hold(&session->object);
    if (agent->owner != NULL) shell_object_release(&agent->owner->object);
    agent->owner = session;
    return PAWL_OK;
}

/* Starts a pipelined call on the owner's session. */
typedef enum pawl_status owner_request(struct recipe_call *recipe, const void *context,
                                       struct pawl_call **call);

static enum pawl_status ask_owner(struct recipe_call *recipe, owner_request *start,
                                  const void *context, struct pawl_call **call)
{
    struct pawl_agent *agent = recipe->agent;
    *call = NULL;
    /* Started under the mutex, so that a lock released after the poisoning is released after it. */
    pthread_mutex_lock(&agent->mutex);
    enum pawl_status status = agent->poisoned ? PAWL_NOT_SENT : start(recipe, context, call);
    if (status == PAWL_PENDING) {
        agent->owner_call = *call;
        pthread_mutex_unlock(&agent->mutex);
        status = shell_block_on(*call);
        pthread_mutex_lock(&agent->mutex);
        agent->owner_call = NULL;
    }
    if (agent->poisoned && (status == PAWL_PENDING || status == PAWL_NOT_SENT))
        status = shell_fail_with(PAWL_POISONED, "the agent was poisoned");
    pthread_mutex_unlock(&agent->mutex);
    return status;
}

static enum pawl_status start_transaction(struct recipe_call *recipe, const void *transaction,
                                          struct pawl_call **call)
{
    return pawl_transact(
        recipe->owner, transaction,
        RECIPE_OPTIONS(recipe, .pipelined = 1, .sequencer = recipe->options.sequencer), call);
}

enum pawl_status recipe_call_send_as_owner(struct recipe_call *recipe,
                                           const struct pawl_transaction *transaction,
                                           struct pawl_call **call)
{
    return ask_owner(recipe, start_transaction, transaction, call);
}

static enum pawl_status start_stat(struct recipe_call *recipe, const void *path,
                                   struct pawl_call **call)
{
    return pawl_node_stat(recipe->owner, path, RECIPE_OPTIONS(recipe, .pipelined = 1), call);
}

enum pawl_status recipe_call_await_owner(struct recipe_call *recipe)
{
    if (recipe->owner == NULL) return PAWL_OK;
    for (;;) {
        enum pawl_status status = pawl_session_state(recipe->owner);
        if (status != PAWL_IN_DOUBT && status != PAWL_PENDING) return status;
        /* A session sends nothing until it is safe, so a read lasts as long as the doubt. */
        struct pawl_call *call;
        status = ask_owner(recipe, start_stat, recipe->path, &call);
        pawl_call_free(call);
        if (status >= PAWL_NOT_SENT) return status;
    }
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
    /* Past its lease the cell would have ended the session by itself. */
    uint64_t now_ms = pawl_now_ms(), end_ms = pawl_session_lease_end_ms(session);
    uint64_t timeout_ms = HASTY_CLOSE_MS + (is_safe && end_ms > now_ms ? (end_ms - now_ms) / 4 : 0);
    pawl_session_close(session, PAWL_OPTIONS(.timeout_ms = timeout_ms), NULL);
    shell_fail_with(PAWL_OK, message);
    free(message);
}

void pawl_agent_close(struct pawl_agent *agent)
{
    if (agent == NULL || shell_is_forked(agent->client)) return;
    close_session(agent);
    pawl_agent_act_for(agent, NULL);
    pthread_mutex_destroy(&agent->mutex);
    free((char *)agent->session_options.label);
    free(agent);
}

static enum pawl_status ensure_session(struct recipe_call *recipe)
{
    struct pawl_agent *agent = recipe->agent;
    if (agent->session != NULL) {
        enum pawl_status state = pawl_session_state(agent->session);
        if (state == PAWL_OK || state == PAWL_IN_DOUBT) return PAWL_OK;
        close_session(agent);
    }
    /* Pipelined, so that there is a session to poison while the cell is away. */
    struct pawl_session *session;
    struct pawl_call *opening;
    pawl_session_open(agent->client, &agent->session_options,
                      RECIPE_OPTIONS(recipe, .pipelined = 1), &session, &opening);
    exchange_session(agent, session);
    enum pawl_status status = pawl_call_wait(opening, PAWL_FOREVER);
    pawl_call_free(opening);
    if (status != PAWL_OK) close_session(agent);
    return status;
}

enum pawl_status recipe_call_check_path(const char *path)
{
    const char *problem = path_problem(text_of(path), false);
    if (problem == NULL) return PAWL_OK;
    return shell_fail(PAWL_INVALID, "the path \"%.200s\" %s", path != NULL ? path : "", problem);
}

enum pawl_status recipe_call_check_contents(const char *whose, const void *contents, size_t size)
{
    if (contents == NULL && size > 0)
        return shell_fail(PAWL_INVALID, "%s is NULL, but its size is not zero", whose);
    if (size <= PAWL_MAX_CONTENTS) return PAWL_OK;
    return shell_fail(PAWL_OVER_LIMIT, "%s has %zu bytes, which is over the limit of 1 MiB", whose,
                      size);
}

static enum pawl_status check_options(const struct pawl_options *options, unsigned takes)
{
    bool guards = (takes & TAKES_GUARDS) != 0;
    uint32_t flags = ((takes & TAKES_TRY) != 0 ? PAWL_TRY : 0) | (guards ? PAWL_MUST_CREATE : 0) |
                     ((takes & TAKES_ALLOW_EMPTY) != 0 ? PAWL_ALLOW_EMPTY : 0);
    const struct {
        const char *name;
        bool is_misplaced;
    } rules[] = {
        {"pipelined", options->pipelined != 0},
        {"on_done", options->on_done != NULL},
        {"flags", (options->flags & ~flags) != 0},
        {"if_revision", options->if_revision != 0 && !guards},
        {"sequencer", options->sequencer != NULL && !guards && (takes & TAKES_SEQUENCER) == 0},
        {"revision", options->revision != 0 && (takes & TAKES_REVISION) == 0},
        {"limit", options->limit != 0 && (takes & TAKES_LIMIT) == 0},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].is_misplaced)
            return shell_fail(PAWL_INVALID, "`%s` does not apply to this call", rules[i].name);
    return PAWL_OK;
}

/* The session that pawl_connect made the client for, if any. It outlives the client's agents. */
static struct pawl_session *connected_session(struct pawl_client *client)
{
    struct shell_object *child;
    shell_lock(client);
    LIST_FOREACH (child, &client->object.children, entry)
        if (child->session->owns_client) break;
    shell_unlock(client);
    return child != NULL ? child->session : NULL;
}

enum pawl_status recipe_call_begin(struct recipe_call *recipe, struct pawl_agent *agent,
                                   const char *path, const struct pawl_options *options,
                                   unsigned takes)
{
    *recipe = (struct recipe_call){.agent = agent, .path = path, .deadline_ms = PAWL_FOREVER};
    if (agent == NULL) return shell_fail_with(PAWL_INVALID, "the agent is NULL");
    if (shell_is_forked(agent->client))
        return shell_fail_with(PAWL_FORKED, pawl_status_description(PAWL_FORKED));
    RETURN_IF_FAILED(shell_read_options(&recipe->options, sizeof recipe->options, options));
    RETURN_IF_FAILED(check_options(&recipe->options, takes));
    uint64_t now_ms = pawl_now_ms(), timeout_ms = recipe->options.timeout_ms;
    if (timeout_ms != 0 && timeout_ms < PAWL_FOREVER - now_ms)
        recipe->deadline_ms = now_ms + timeout_ms;
    recipe->session = agent->session;
    recipe->directory = text_of(path);
    recipe->only_reads = (takes & (TAKES_GUARDS | TAKES_SEQUENCER)) == 0;
    recipe->owner = agent->owner;
    if (recipe->owner == NULL && (takes & TAKES_GUARDS) != 0)
        recipe->owner = connected_session(agent->client);
    return recipe_call_check_path(path);
}

bool recipe_call_only_tries(const struct recipe_call *recipe)
{
    return (recipe->options.flags & PAWL_TRY) != 0;
}

uint64_t recipe_call_timeout_ms(const struct recipe_call *recipe)
{
    if (recipe->deadline_ms == PAWL_FOREVER) {
        bool waits = recipe->awaited != NULL && !recipe_call_only_tries(recipe);
        return waits || recipe->options.timeout_ms != 0 ? PAWL_FOREVER : 0;
    }
    uint64_t now_ms = pawl_now_ms();
    return recipe->deadline_ms > now_ms ? recipe->deadline_ms - now_ms : 1;
}

static bool is_worth_repeating(enum pawl_status status)
{
    return status == RECIPE_AGAIN || status == PAWL_SESSION_EXPIRED ||
           status == PAWL_SESSION_EVICTED;
}

enum pawl_status recipe_call_run(struct recipe_call *recipe, recipe_step *step, void *context)
{
    enum pawl_status status;
    do {
        status = recipe_call_await_owner(recipe);
        if (status == PAWL_SESSION_EXPIRED || status == PAWL_SESSION_EVICTED) return status;
        if (status == PAWL_OK) status = ensure_session(recipe);
        recipe->session = recipe->agent->session;
        if (status == PAWL_OK) status = step(recipe, context);
    } while (is_worth_repeating(status) && pawl_now_ms() < recipe->deadline_ms);

    if (status == PAWL_DENIED) return recipe_call_advise_grant(recipe);
    bool ran_out = status == RECIPE_NOT_YET || status == PAWL_TIMED_OUT ||
                   is_worth_repeating(status) || (status == PAWL_NOT_SENT && recipe->has_waited);
    if (!ran_out) return status;
    if (recipe->awaited == NULL)
        return shell_fail(PAWL_NOT_SENT, "the time for %s ran out, and nothing was done",
                          recipe->path);
    return shell_fail(PAWL_TIMED_OUT, "%s for %s %s",
                      recipe_call_only_tries(recipe) ? "asked not to wait" : "gave up waiting",
                      recipe->awaited, recipe->path);
}
