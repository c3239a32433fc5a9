/* gateways/http/core/resources/txn.h: transactions. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_txn_routes[];
