/* cell/core/admin/membership.h: adding and removing members, and handing mastership over. Paxos
 * does the work. This asks it again each turn, and turns its verdict into the answer. */
#pragma once

#include "cell/core/admin/operator_call.h"

/* Puts the call in `calls`, unless it can be answered at once. Its certificate is its authority. */
void membership_begin_rejoin(const struct view_source *view, struct waiting_call_list *calls,
                             struct client_connection *client, uint32_t id,
                             const struct request *request);
/* `suspect_ms` is the setting of Paxos, which decides how long a hand-over can take. */
void membership_advance(const struct view_source *view, struct operator_call *call,
                        uint64_t suspect_ms);
