/* gateways/http/core/resources/change.h: the one way by which a request's write reaches the cell. */
#pragma once

#include "gateways/http/core/base/exchange.h"

/* `request` is a set, a create, a delete or a transaction, by path, and is copied. It goes in the
 * session that Pawl-Session names, once for each Idempotency-Key; or else in the caller's lane. */
void http_change(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome);
