/* gateways/http/core/base/reports.h: the cell's answers as JSON, with the command's field names and
 * with paths as callers know them. Each returns a new object. */
#pragma once

#include "client/json/json.h"
#include "gateways/http/core/base/exchange.h"

/* Adds "path", or replaces it. */
void http_put_path(const struct http_exchange *exchange, json_t *object, struct text cell_path);
/* Adds "cell_revision", "more" and "next". */
void http_put_page(json_t *object, uint64_t revision, bool more, struct text next);
/* As `pawl stat --json`. */
json_t *http_node_json(const struct http_exchange *exchange, struct text cell_path,
                       const struct pawl_stat *stat);
/* As an entry of `pawl locks --json`. */
json_t *http_claim_json(const struct http_exchange *exchange, const struct claim_entry *claim);
