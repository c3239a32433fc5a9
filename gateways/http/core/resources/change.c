#include "gateways/http/core/resources/change.h"

#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/lanes.h"

void http_change(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome)
{
    if (exchange->headers[HTTP_PAWL_SESSION].data != NULL ||
        exchange->headers[HTTP_IDEMPOTENCY_KEY].data != NULL)
        http_refuse(exchange, PAWL_UNSUPPORTED, "this gateway makes no change in a session");
    else
        http_submit(exchange, request, on_outcome);
}
