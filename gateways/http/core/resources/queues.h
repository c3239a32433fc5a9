/* gateways/http/core/resources/queues.h: putting, taking and settling a queue's items. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_queues_routes[];
