/* gateways/http/core/resources/operations.h: who holds and uses what, the audit trail, and evicting
 * a session. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_operations_routes[];
