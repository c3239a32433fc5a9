#include "client/library/takeover.h"

#include "client/library/shell.h"
#include "common/base/clock.h"

struct session_identity shell_session_identity(struct pawl_session *session)
{
    if (shell_enter((struct shell_object *)session) != PAWL_OK) return (struct session_identity){0};
    struct session_identity identity = client_session_identity(session->core);
    shell_unlock(session->object.client);
    return identity;
}

struct pawl_session *shell_session_take_over(struct pawl_client *client,
                                             struct session_identity identity)
{
    if (shell_enter((struct shell_object *)client) != PAWL_OK) return NULL;
    struct pawl_session *session = memory_zeroed(sizeof *session);
    shell_object_init(&session->object, &client->object);
    session->object.session = session;
    session->core = client_session_take_over(client->core, identity, session, clock_now_ms());
    shell_flush(client);
    shell_unlock(client);
    return session;
}
