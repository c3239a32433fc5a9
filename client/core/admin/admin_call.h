/* client/core/admin/admin_call.h: operators' calls, which need no session. A status goes to every
 * replica. The rest go to the master, and a verify then goes on to every replica.
 *
 * Without a session, the cell cannot recognize a call that is sent twice. So when an answer is
 * lost, the next master's view decides whether the call was done or must be sent again. */
#pragma once

#include "client/core/admin/status_fanout.h"

struct admin_calls {
    const struct locator *locator;
    TAILQ_HEAD(, admin_call) for_master;
    struct status_fanouts fanouts;
};

void admin_calls_init(struct admin_calls *calls, struct client_transport *transport,
                      const struct locator *locator);
/* Ends every call as if its deadline had passed. */
void admin_calls_end(struct admin_calls *calls);
void admin_calls_add(struct admin_calls *calls, const struct request *request,
                     struct client_ticket ticket);
/* Sends those that await no answer. There must be a master. */
void admin_calls_send(struct admin_calls *calls);

/* The locator's reports, as locator.h describes them. */
void admin_calls_on_master(struct admin_calls *calls, const struct cell_view *view);
void admin_calls_on_master_lost(struct admin_calls *calls);
void admin_calls_on_refused(struct admin_calls *calls, struct failure failure);
void admin_call_on_misdirected(struct client_call *call);
void admin_call_on_answer(struct client_call *call, const struct client_outcome *outcome);
