/* gateways/http/core/resources/groups.h: joining, leaving and listing groups. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_groups_routes[];
