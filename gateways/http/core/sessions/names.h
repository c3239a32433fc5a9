/* gateways/http/core/sessions/names.h: a caller's name for its session, which is the id, a dash and
 * the secret in hex. A name goes to its own caller, and into no log or message. What returns false
 * has answered with the error. */
#pragma once

#include "gateways/http/core/base/exchange.h"

/* Each lasts as long as the exchange. */
struct text http_session_name(struct http_exchange *exchange, struct carried session);
bool http_read_session_name(struct http_exchange *exchange, struct text name,
                            struct carried *session);

/* Reads Pawl-Session and Idempotency-Key. The second refuses a request that names no session. */
bool http_read_session(struct http_exchange *exchange, struct carried *session);
bool http_require_session(struct http_exchange *exchange, struct carried *session);
