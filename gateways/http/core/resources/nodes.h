/* gateways/http/core/resources/nodes.h: reading, listing, writing and deleting nodes. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_nodes_routes[];
