/* gateways/http/core/resources/cell.h: the cell's health. Asking for it takes a new connection to
 * each replica, so all who ask meanwhile share one survey, and surveys are spaced out. */
#pragma once

#include "gateways/http/core/base/route.h"

extern const struct http_route http_cell_routes[];

/* After every exchange has ended. */
void http_survey_close(struct http_context *context);
