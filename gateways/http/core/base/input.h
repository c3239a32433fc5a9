/* gateways/http/core/base/input.h: reading a request's query, headers and body. A function that
 * returns false has answered with the error. What is absent leaves `*value` as it was. */
#pragma once

#include "gateways/http/core/base/exchange.h"

#include <jansson.h>

/* Undoes %XX, and in a query "+" too. The result has a terminator, and no zero byte before it. */
bool http_unescape(struct http_exchange *exchange, struct text escaped, bool is_query,
                   struct text *value);
/* Fills the exchange's parameters. Refuses one that is repeated, or is not among `known`, which has
 * spaces between its names: one that went unread could be a guard that its author relies on. */
bool http_read_query(struct http_exchange *exchange, struct text query, const char *known);

/* NULL if it is absent. */
const char *http_parameter(const struct http_exchange *exchange, const char *name);
/* ?name, ?name=true and ?name=1 are true; ?name=false and ?name=0 are not. */
bool http_flag(struct http_exchange *exchange, const char *name, bool *value);
bool http_number(struct http_exchange *exchange, const char *name, uint64_t least, uint64_t most,
                 uint64_t *value);
bool http_duration(struct http_exchange *exchange, const char *name, uint64_t most_ms,
                   uint64_t *value_ms);
/* A revision in a header, with or without the quotes of an ETag. */
bool http_header_revision(struct http_exchange *exchange, enum http_header header, uint64_t *value);
/* ?after and ?limit. */
bool http_paging(struct http_exchange *exchange, struct request *request);
/* A sequencer must name a lock under the root. The second reads Pawl-Sequencer. */
bool http_check_sequencer(struct http_exchange *exchange, struct text text);
bool http_sequencer(struct http_exchange *exchange, struct text *value);
/* A JSON object with no key outside `known`, as above; an empty body counts as {}. The caller frees
 * it. NULL after answering with the error. */
json_t *http_body_object(struct http_exchange *exchange, const char *known);
