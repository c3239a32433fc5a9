/* gateways/http/core/resources/watch.h: changes as server-sent events. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_watch_routes[];
