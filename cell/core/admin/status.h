/* cell/core/admin/status.h: the answer to `status`, which any client may ask of any replica. */
#pragma once

#include "cell/core/admin/view.h"

/* `known` has what the state does not: the release, the certificates' ends, and the freeze. */
void status_reply(const struct view_source *view, struct client_connection *client, uint32_t id,
                  struct replica_report known);
