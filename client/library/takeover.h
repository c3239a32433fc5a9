/* client/library/takeover.h: lets one process renew a session that another opened, as `pawl` needs
 * when a lock must outlast it. This is not part of the library's public interface. */
#pragma once

#include "client/core/client.h"

#include <pawl.h>

/* Its id is zero unless the session has opened. */
struct session_identity shell_session_identity(struct pawl_session *session);
/* Has a new client start to renew that session, which must belong to its principal. The result has
 * no handles and is in doubt until the cell answers. Closing it works only if the session has made
 * no change since `identity` was taken. NULL if the client is closed or forked. */
struct pawl_session *shell_session_take_over(struct pawl_client *client,
                                             struct session_identity identity);
