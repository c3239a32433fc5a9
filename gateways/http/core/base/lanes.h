/* gateways/http/core/base/lanes.h: the gateway's own sessions, in which requests that name no
 * session are pipelined. Each caller's certificate has one lane for reads and watches and one for
 * changes, because a session's change waits for its earlier reads. A lane opens when it is needed,
 * is replaced if its session ends, and closes once it has been idle for a while. */
#pragma once

#include "gateways/http/core/base/exchange.h"

/* What every session that is made or resumed for this caller starts from. */
struct session_settings http_session_settings(const struct http_caller *caller);

/* The lane's session, which stays valid until the exchange is freed or asks again. */
struct client_session *http_lane_session(struct http_exchange *exchange, bool for_changes);
/* Sends a read or a change by path, as the caller, whatever session the request names. If the lane
 * ends meanwhile, the failure is PAWL_NOT_SENT or PAWL_OUTCOME_UNKNOWN. */
void http_submit(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome);
/* After every exchange has ended. */
void http_lanes_close(struct http_context *context);
