/* gateways/http/core/resources/leaders.h: who leads, and whether a grant stands. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_leaders_routes[];
