/* client/core/objects/objects.h: joins a session to its handles, watches and cache. It hands each
 * call, notice and change in the session's life to the objects that it concerns. */
#pragma once

#include "client/core/session/session.h"

extern const struct session_listener client_objects_listener;

/* Memory for a session with no objects yet, to begin or resume. The listener frees it. */
struct client_session *client_objects_create(void);
void client_objects_on_notice(struct client_session *session, const struct notice *notice);
