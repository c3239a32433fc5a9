/* client/recipes/agent.h: an agent's sessions: its own, which it replaces when it ends, and the
 * program's session that it may act for, its "owner". One thread at a time, apart from
 * pawl_agent_poison. */
#pragma once

#include <pawl.h>
#include <pthread.h>
#include <stdbool.h>

struct pawl_agent {
    struct pawl_client *client;
    struct pawl_session_options session_options;
    struct pawl_session *owner;   /* From pawl_agent_act_for, or NULL. */
    pthread_mutex_t mutex;        /* Guards the three below against pawl_agent_poison. */
    struct pawl_session *session; /* Its own, or NULL. */
    struct pawl_call *owner_call; /* The one that it is waiting for on the program's session. */
    bool poisoned;
};

/* PAWL_OK unless the agent is NULL or was made before a fork. */
enum pawl_status agent_check(const struct pawl_agent *agent);
/* Opens a session unless it has one that is still alive. */
enum pawl_status agent_ensure_session(struct pawl_agent *agent, uint64_t timeout_ms);

/* Such as pawl_transact. */
typedef enum pawl_status agent_request(struct pawl_session *session, const void *subject,
                                       const struct pawl_options *options, struct pawl_call **call);
/* Makes a call on the program's session and waits for it. `options` must be pipelined.
 * pawl_agent_poison ends the wait, and leaves that session usable. */
enum pawl_status agent_ask_owner(struct pawl_agent *agent, agent_request *request,
                                 struct pawl_session *owner, const void *subject,
                                 const struct pawl_options *options, struct pawl_call **call);
