#include "gateways/http/core/resources/sessions.h"

#include "common/base/duration.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/sessions/names.h"

#define MAX_TERMS_BYTES 4096
#define FIRST_PAUSE_MS 2

struct session_call {
    struct carried session;
    uint64_t end_ms; /* Of the exchange's patience. */
    uint64_t pause_ms;
};

static struct session_call *start_call(struct http_exchange *exchange)
{
    struct session_call *call = exchange->state = http_allocate(exchange, sizeof *call);
    *call =
        (struct session_call){.end_ms = http_patience_end_ms(exchange), .pause_ms = FIRST_PAUSE_MS};
    return call;
}

static json_t *session_body(uint64_t id, uint32_t lease_ms)
{
    json_t *body = json_object();
    json_put_number(body, "id", id);
    if (lease_ms != 0) json_put_number(body, "lease_ms", lease_ms);
    return body;
}

static void on_begun(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    struct session_call *call = exchange->state;
    call->session.session = outcome->result.session;
    json_t *body = session_body(outcome->result.session, outcome->result.lease_ms);
    json_put_span(body, "session", http_session_name(exchange, call->session));
    http_answer_json(exchange, 200, body);
}

static bool read_terms(struct http_exchange *exchange, const json_t *terms, struct request *begin)
{
    const json_t *lease = json_object_get(terms, "lease"), *label = json_object_get(terms, "label");
    uint64_t lease_ms = PAWL_DEFAULT_LEASE_MS;
    bool is_duration =
        lease == NULL ||
        (json_is_string(lease) && strlen(json_string_value(lease)) == json_string_length(lease) &&
         duration_parse(json_string_value(lease), &lease_ms));
    if (!is_duration || lease_ms < PAWL_MIN_LEASE_MS || lease_ms > PAWL_MAX_LEASE_MS)
        return http_refuse(exchange, PAWL_INVALID,
                           "\"lease\" must be a string such as \"12s\", from 1s to 60s");
    if (label != NULL && (!json_is_string(label) || json_string_length(label) > PAWL_MAX_LABEL))
        return http_refuse(exchange, PAWL_INVALID, "\"label\" must be a string of at most %d bytes",
                           PAWL_MAX_LABEL);
    begin->begin.lease_ms = (uint32_t)lease_ms;
    begin->begin.origin = (struct origin){
        .host = exchange->caller.address,
        .label = label != NULL ? (struct text){json_string_value(label), json_string_length(label)}
                               : TEXT("http")};
    return true;
}

static void post_session(struct http_exchange *exchange)
{
    json_t *terms = http_body_object(exchange, "lease label");
    if (terms == NULL) return;
    const struct http_effects *effects = &exchange->context->settings.effects;
    uint8_t *secret = http_allocate(exchange, PAWL_SECRET_SIZE);
    effects->random(effects->context, secret, PAWL_SECRET_SIZE);
    struct session_call *call = start_call(exchange);
    call->session.secret = bytes_of(secret, PAWL_SECRET_SIZE);
    struct request begin = {.method = METHOD_BEGIN, .carried = call->session};
    if (read_terms(exchange, terms, &begin)) http_submit(exchange, &begin, on_begun);
    json_decref(terms);
}

static void ask_to_renew(struct http_exchange *exchange, http_outcome_handler *on_outcome)
{
    const struct session_call *call = exchange->state;
    http_submit_in(exchange, HTTP_LANE_LEASES,
                   &(struct request){.method = METHOD_RENEW, .carried = call->session}, on_outcome);
}

static void ask_again_soon(struct http_exchange *exchange, http_step *step)
{
    struct session_call *call = exchange->state;
    uint64_t due_ms = exchange->context->now_ms + call->pause_ms;
    call->pause_ms += call->pause_ms / 2;
    if (due_ms < call->end_ms)
        http_continue_at(exchange, step, due_ms);
    else
        http_refuse(exchange, PAWL_OUTCOME_UNKNOWN,
                    "the session is ending, and the cell has not finished with it in time");
}

static http_step renew, look_for_remains;

static void on_renewed(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    const struct session_call *call = exchange->state;
    /* The lease has lapsed, but a fail-over could still lose the entry that ends the session. */
    if (outcome->result.lease_ms == 0)
        ask_again_soon(exchange, renew);
    else
        http_answer_json(exchange, 200,
                         session_body(call->session.session, outcome->result.lease_ms));
}

static void renew(struct http_exchange *exchange)
{
    ask_to_renew(exchange, on_renewed);
}

static void put_session(struct http_exchange *exchange)
{
    if (http_read_session_name(exchange, exchange->name, &start_call(exchange)->session))
        renew(exchange);
}

static void on_remains(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    const struct session_call *call = exchange->state;
    if (outcome->failure.status == PAWL_SESSION_GONE && outcome->failure.detail == 0)
        http_answer_json(exchange, 200, session_body(call->session.session, 0));
    else
        ask_again_soon(exchange, look_for_remains);
}

/* The refusal of a renewal says whether the session's locks and nodes have been swept. */
static void look_for_remains(struct http_exchange *exchange)
{
    ask_to_renew(exchange, on_remains);
}

static void on_ended(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    exchange->has_had_effect = true;
    http_continue(exchange, look_for_remains);
}

static void delete_session(struct http_exchange *exchange)
{
    struct session_call *call = start_call(exchange);
    if (http_read_session_name(exchange, exchange->name, &call->session))
        http_submit(exchange, &(struct request){.method = METHOD_END, .carried = call->session},
                    on_ended);
}

const struct http_route http_sessions_routes[] = {
    {"POST", "/v1/sessions", HTTP_NOTHING, post_session, .max_body = MAX_TERMS_BYTES},
    {"PUT", "/v1/sessions", HTTP_NAME, put_session},
    {"DELETE", "/v1/sessions", HTTP_NAME, delete_session},
    {0},
};
