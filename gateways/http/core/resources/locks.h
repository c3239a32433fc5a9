/* gateways/http/core/resources/locks.h: acquiring and releasing locks. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_locks_routes[];
