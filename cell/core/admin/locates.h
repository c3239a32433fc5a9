/* cell/core/admin/locates.h: `locate`, with which a client waits at any replica until that knows of
 * a master later than the one the client has. So clients hear of a new master without polling. */
#pragma once

#include "cell/core/admin/view.h"

struct locates {
    const struct view_source *view;
    struct waiting_call_list calls;
    uint64_t due_ms;         /* When to look for calls that have waited long enough. */
    uint64_t compared_epoch; /* No call is waiting for a master of this epoch or an earlier one. */
};

void locates_on_request(struct locates *locates, struct client_connection *client, uint32_t id,
                        const struct request *request);
void locates_on_turn(struct locates *locates);
