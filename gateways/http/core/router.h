/* gateways/http/core/router.h: finds a request's route, checks what all routes have in common, and
 * runs its handler. */
#pragma once

#include "gateways/http/core/base/exchange.h"

void http_route(struct http_exchange *exchange, struct text method, struct text target);
