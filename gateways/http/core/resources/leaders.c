#include "gateways/http/core/resources/leaders.h"

#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/reports.h"

static void answer_leader(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    const struct result *result = &outcome->result;
    if (result->token == 0) {
        http_refuse(exchange, PAWL_NO_LEADER, "no holder of that lock has published a value");
        return;
    }
    json_t *body = json_object();
    http_put_path(exchange, body, exchange->path);
    json_put_value(body, result->contents);
    json_put_number(body, "token", result->token);
    json_put_span(body, "sequencer", result->sequencer);
    http_answer_json(exchange, 200, body);
}

/* A stranger may ask this, so every way of not leading gets the same answer. */
static void answer_whether(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    struct bytes value = text_bytes(text_of(http_parameter(exchange, "is")));
    if (outcome->result.token != 0 && bytes_equal(outcome->result.contents, value))
        http_answer_json(exchange, 200, json_object());
    else
        http_refuse_as(exchange, 503, "not_leader", "that value is not known to be the leader's");
}

static void get_leader(struct http_exchange *exchange)
{
    http_submit(exchange, &(struct request){.method = METHOD_LEADER, .path = exchange->path},
                http_parameter(exchange, "is") != NULL ? answer_whether : answer_leader);
}

static void answer_check(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (!http_failed(exchange, outcome)) http_answer_json(exchange, 200, json_object());
}

static void get_check(struct http_exchange *exchange)
{
    struct request check = {.method = METHOD_CHECK};
    if (exchange->headers[HTTP_PAWL_SEQUENCER].data == NULL)
        http_refuse(exchange, PAWL_INVALID, "send the sequencer to check as Pawl-Sequencer");
    else if (http_sequencer(exchange, &check.sequencer))
        http_submit(exchange, &check, answer_check);
}

const struct http_route http_leaders_routes[] = {
    {"GET", "/v1/leader", HTTP_PATH, get_leader, "is", .open_with = "is"},
    {"GET", "/v1/check", HTTP_NOTHING, get_check},
    {0},
};
