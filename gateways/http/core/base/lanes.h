/* gateways/http/core/base/lanes.h: the gateway's own sessions, in which callers' requests are
 * pipelined. Each caller's certificate has a lane of each kind, because a session is answered in
 * order and its changes wait for its earlier reads. A lane opens when it is needed, is replaced if
 * its session ends, and closes once it has been idle for a while. */
#pragma once

#include "gateways/http/core/base/exchange.h"

enum http_lane_kind {
    HTTP_LANE_READS,
    HTTP_LANE_WATCHES, /* Apart, since a session's reads wait for its watches to catch up. */
    HTTP_LANE_LEASES,
    HTTP_LANE_CHANGES,
    HTTP_LANE_WRITES, /* The first of several, among which http_submit_write chooses. */
};

/* What every session that is made or resumed for this caller starts from. */
struct session_settings http_session_settings(const struct http_caller *caller);

/* The lane's session, which stays valid until the exchange is freed or asks again. */
struct client_session *http_lane_session(struct http_exchange *exchange, enum http_lane_kind kind);
/* As http_ticket, for a call in that session. */
struct client_ticket http_lane_ticket(struct http_exchange *exchange,
                                      http_outcome_handler *on_outcome, uint64_t deadline_ms);
/* Sends a read or a change by path, as the caller, whatever session the request names. If the lane
 * ends meanwhile, the failure is PAWL_NOT_SENT or PAWL_OUTCOME_UNKNOWN. */
void http_submit(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome);
void http_submit_in(struct http_exchange *exchange, enum http_lane_kind kind,
                    const struct request *request, http_outcome_handler *on_outcome);
/* As http_submit, for a change that need keep no order with other requests. It may wait seconds for
 * a caching client that has died, so it gets a lane of its own if there is one. `subject` is the
 * path that it changes, or the first of them, and must last as long as the exchange. */
void http_submit_write(struct http_exchange *exchange, struct text subject,
                       const struct request *request, http_outcome_handler *on_outcome);
/* The exchange is about to be freed. */
void http_lane_leave(struct http_exchange *exchange);
/* After every exchange has ended. */
void http_lanes_close(struct http_context *context);
