/* gateways/http/core/base/paths.h: callers see the gateway's root as "/", and nothing outside. */
#pragma once

#include "gateways/http/core/base/exchange.h"

bool http_has_whole_cell(const struct http_context *context);
/* How many bytes at the start of the cell's paths callers do not see. */
size_t http_hidden_size(const struct http_context *context);
/* The cell's path for a caller's, with room for that many digits of a sequential name. It lasts as
 * long as the exchange. False after answering with the error. */
bool http_path_to_cell(struct http_exchange *exchange, struct text path, size_t digits,
                       struct text *cell_path);
/* A view of a path that is at or beneath the root, as callers know it. */
struct text http_path_from_cell(const struct http_context *context, struct text cell_path);
