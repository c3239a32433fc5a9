#include "gateways/http/core/base/reports.h"

#include "client/json/nodes.h"
#include "client/json/reports.h"
#include "client/results/result.h"
#include "gateways/http/core/base/paths.h"

void http_put_path(const struct http_exchange *exchange, json_t *object, struct text cell_path)
{
    json_put_span(object, "path", http_path_from_cell(exchange->context, cell_path));
}

void http_put_page(json_t *object, uint64_t revision, bool more, struct text next)
{
    json_put_number(object, "cell_revision", revision);
    json_put_flag(object, "more", more);
    json_put_span(object, "next", next);
}

json_t *http_node_json(const struct http_exchange *exchange, struct text cell_path,
                       const struct pawl_stat *stat)
{
    return node_json_at(http_path_from_cell(exchange->context, cell_path), stat);
}

json_t *http_claim_json(const struct http_exchange *exchange, const struct claim_entry *claim)
{
    struct claim_entry shown = *claim;
    shown.path = http_path_from_cell(exchange->context, claim->path);
    struct library_result store = {0};
    library_result_fill(&store,
                        &(struct client_outcome){METHOD_LOCKS, .result.claims = {&shown, 1}}, true);
    json_t *object = claim_json(store.public.claims[0], http_wall_ms(exchange->context));
    library_result_free(&store);
    return object;
}
