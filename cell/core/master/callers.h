/* cell/core/master/callers.h: whether a connection may have a session. To the state machine's rules
 * for gateways it adds the rule of admission: under an external CA, a caller must be no stranger.
 */
#pragma once

#include "cell/core/machine/acting.h"
#include "cell/core/master/mailbox.h"

/* The origin of the session that a request to make or resume one asks for. */
struct origin callers_origin(const struct client_connection *connection, struct origin asked);
enum pawl_status callers_check(const struct master_context *context,
                               const struct client_connection *connection,
                               const struct origin *origin, struct refusal *refusal);
/* The same for an attached session. It is cheap, since it goes by admission's last look for
 * strangers. */
bool callers_may_stay(const struct mailbox *mailbox);
/* Changes whenever callers_may_stay may have become false for some session. */
uint64_t callers_stamp(const struct master_context *context);
