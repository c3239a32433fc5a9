/* gateways/http/core/resources/change.h: the one way by which a request's write reaches the cell.
 */
#pragma once

#include "gateways/http/core/base/exchange.h"

/* `request` is a set, a create, a delete or a transaction, by path, and is copied. It goes in the
 * session that Pawl-Session names, once for each Idempotency-Key; or else in a lane of the
 * caller's. Its paths must last as long as the exchange. */
void http_change(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome);

/* For a write that takes no If-Match or If-None-Match. It reads Pawl-Sequencer, unless `sequencer`
 * is NULL. False after answering with the error. */
bool http_read_guards(struct http_exchange *exchange, struct text *sequencer);
/* Answers with the path and the revision. */
void http_answer_changed(struct http_exchange *exchange, struct text cell_path, uint64_t revision);
/* The request's path, a slash and the name. It lasts as long as the exchange. */
struct text http_path_below(struct http_exchange *exchange, const char *name);
