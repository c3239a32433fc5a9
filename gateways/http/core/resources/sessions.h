/* gateways/http/core/resources/sessions.h: making, renewing and closing callers' sessions. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_sessions_routes[];
