/* An acquire is one `lock`. If that is queued, the request looks at its claim, which makes the
 * master send news of it, and looks again at each piece of news that is not the grant. It gives the
 * claim up when its wait runs out or its caller goes, and locks again if the claim has vanished. */
#include "gateways/http/core/resources/locks.h"

#include "common/api/carried.h"
#include "common/api/sequencer.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/reports.h"
#include "gateways/http/core/resources/change.h"
#include "gateways/http/core/sessions/names.h"
#include "gateways/http/core/sessions/waits.h"

#include <sys/param.h>

#define MOST_HOLDERS_SHOWN 16

struct acquiring {
    struct request lock;
    uint64_t end_ms; /* Of its wait. */
    struct http_wait wait;
    uint64_t ask;    /* The revision of its latest `lock` that was queued; zero before the first. */
    bool is_locking; /* A `lock` is on its way. */
    bool is_idle;    /* It awaits news, or the end of its wait. */
    bool has_news;   /* Since it last began to look. */
    bool is_final;   /* It gives up the session's wait, whichever request asked last. */
    bool is_settled; /* The session has the lock, or has no claim. */
    struct text why_refused;
};

static http_step lock, look, give_up;

static bool has_run_out(const struct http_exchange *exchange)
{
    return exchange->context->now_ms >= ((const struct acquiring *)exchange->state)->end_ms;
}

static void answer_grant(struct http_exchange *exchange, uint64_t token, struct text sequencer)
{
    ((struct acquiring *)exchange->state)->is_settled = true;
    json_t *body = json_object();
    http_put_path(exchange, body, exchange->path);
    json_put_number(body, "token", token);
    json_put_span(body, "sequencer", sequencer);
    http_answer_json(exchange, 200, body);
}

/* A caller that may not list the holders still learns that the lock is held. */
static void on_holders(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    const struct acquiring *acquiring = exchange->state;
    json_t *holders = json_array();
    for (size_t i = 0; outcome->failure.status == PAWL_OK && i < outcome->result.claims.count; i++)
        if (outcome->result.claims.items[i].state == PAWL_CLAIM_HOLDING)
            json_array_append_new(holders,
                                  http_claim_json(exchange, &outcome->result.claims.items[i]));
    json_t *body = http_failure_json(&(struct failure){PAWL_LOCK_HELD, acquiring->why_refused});
    json_object_set(body, "holder",
                    json_array_size(holders) > 0 ? json_array_get(holders, 0) : json_null());
    json_object_set_new(body, "holders", holders);
    http_answer_json(exchange, 409, body);
}

static void list_holders(struct http_exchange *exchange)
{
    http_submit(exchange,
                &(struct request){.method = METHOD_LOCKS,
                                  .path = exchange->path,
                                  .page_limit = MOST_HOLDERS_SHOWN},
                on_holders);
}

static void refuse_as_held(struct http_exchange *exchange, struct text why)
{
    struct acquiring *acquiring = exchange->state;
    acquiring->is_settled = true;
    acquiring->why_refused = http_keep(exchange, why);
    http_continue(exchange, list_holders);
}

static bool was_not_sent(const struct client_outcome *outcome)
{
    return http_status_of(outcome->failure.status) == 503;
}

/* Once the session has been queued, 503 would wrongly promise that nothing will come of it. */
static bool failed(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (!exchange->has_had_effect || !was_not_sent(outcome)) return http_failed(exchange, outcome);
    http_refuse(exchange, PAWL_OUTCOME_UNKNOWN,
                "the cell cannot be reached, and the session may hold the lock or wait for it: "
                "ask again");
    return true;
}

/* Another request of the session may have replaced the claim with one on other terms. Only a plain
 * request can tell from the sequencer that the grant will do. Any other locks again, which compares
 * the terms and uses its key. */
static bool grant_will_do(const struct acquiring *acquiring, struct text sequencer)
{
    const struct request *request = &acquiring->lock;
    struct sequencer grant;
    char path[PAWL_MAX_PATH];
    return request->acquire.mode == PAWL_EXCLUSIVE && (request->flags & PAWL_PUBLISH) == 0 &&
           request->carried.key.size == 0 && sequencer_parse(sequencer, &grant, path) &&
           grant.mode == PAWL_EXCLUSIVE && text_equal(grant.path, request->path);
}

static void take_grant(struct http_exchange *exchange, uint64_t token, struct text sequencer)
{
    if (grant_will_do(exchange->state, sequencer))
        answer_grant(exchange, token, sequencer);
    else
        http_continue(exchange, lock);
}

static void on_news(struct http_exchange *exchange, uint64_t token, struct text sequencer)
{
    struct acquiring *acquiring = exchange->state;
    bool is_grant = token > acquiring->ask;
    acquiring->has_news = true;
    if (!acquiring->is_idle || http_is_over(exchange)) return;
    acquiring->is_idle = false;
    if (is_grant)
        take_grant(exchange, token, sequencer);
    else
        http_continue(exchange, look);
}

static void on_given_up(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (failed(exchange, outcome)) return;
    if (outcome->result.token != 0)
        take_grant(exchange, outcome->result.token, outcome->result.sequencer);
    else if (((const struct acquiring *)exchange->state)->is_final)
        refuse_as_held(exchange, TEXT("the lock was not granted within the wait"));
    else
        http_continue(exchange, lock);
}

static struct request giving_up(const struct acquiring *acquiring, uint64_t ask)
{
    const struct carried *session = &acquiring->lock.carried;
    return (struct request){.method = METHOD_UNLOCK,
                            .path = acquiring->lock.path,
                            .carried = {session->session, session->secret},
                            .unlock.ask = ask};
}

static void give_up(struct http_exchange *exchange)
{
    struct acquiring *acquiring = exchange->state;
    acquiring->is_final = has_run_out(exchange);
    struct request unlock = giving_up(acquiring, acquiring->is_final ? 0 : acquiring->ask);
    http_submit(exchange, &unlock, on_given_up);
}

static void on_claim(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    struct acquiring *acquiring = exchange->state;
    if (was_not_sent(outcome)) {
        uint64_t retry_ms = exchange->context->now_ms + HTTP_RETRY_MS;
        http_continue_at(exchange, look, MIN(retry_ms, acquiring->end_ms));
    } else if (outcome->failure.status != PAWL_OK) {
        http_fail(exchange, &outcome->failure);
    } else if (outcome->result.token != 0) {
        take_grant(exchange, outcome->result.token, outcome->result.sequencer);
    } else if (!outcome->result.more) {
        http_continue(exchange, give_up);
    } else if (acquiring->has_news) {
        http_continue(exchange, look);
    } else {
        acquiring->is_idle = true;
        http_continue_at(exchange, look, acquiring->end_ms);
    }
}

static void look(struct http_exchange *exchange)
{
    struct acquiring *acquiring = exchange->state;
    acquiring->is_idle = acquiring->has_news = false;
    if (has_run_out(exchange)) {
        give_up(exchange);
        return;
    }
    const struct carried *session = &acquiring->lock.carried;
    struct request claim = {.method = METHOD_CLAIM,
                            .path = exchange->path,
                            .carried = {session->session, session->secret}};
    struct client_session *lane = http_lane_session(exchange, HTTP_LANE_LEASES);
    client_submit(lane, NULL, &claim, http_lane_ticket(exchange, on_claim, acquiring->end_ms),
                  exchange->context->now_ms);
}

static void on_locked(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    struct acquiring *acquiring = exchange->state;
    acquiring->is_locking = false;
    if (outcome->failure.status == PAWL_LOCK_HELD) {
        refuse_as_held(exchange, outcome->failure.message);
    } else if (outcome->result.token != 0) {
        answer_grant(exchange, outcome->result.token, outcome->result.sequencer);
    } else if (!failed(exchange, outcome)) {
        if (acquiring->ask == 0) http_wait_begin(&acquiring->wait);
        acquiring->ask = outcome->result.revision;
        exchange->has_had_effect = true;
        http_continue(exchange, look);
    }
}

static void lock(struct http_exchange *exchange)
{
    struct acquiring *acquiring = exchange->state;
    acquiring->is_locking = true;
    http_submit(exchange, &acquiring->lock, on_locked);
}

/* A gateway that is stopping leaves the claim, so that its caller keeps its place at another. */
static void on_end(struct http_exchange *exchange)
{
    struct acquiring *acquiring = exchange->state;
    if (acquiring->ask != 0) http_wait_end(&acquiring->wait);
    /* That `lock` could not be withdrawn, and nobody will hear its ask. */
    bool will_ask =
        acquiring->is_locking && exchange->is_calling && (acquiring->lock.flags & PAWL_TRY) == 0;
    if (acquiring->is_settled || exchange->context->is_stopping ||
        (acquiring->ask == 0 && !will_ask))
        return;
    struct request unlock = giving_up(acquiring, will_ask ? 0 : acquiring->ask);
    client_submit(http_lane_session(exchange, HTTP_LANE_CHANGES), NULL, &unlock,
                  (struct client_ticket){0}, exchange->context->now_ms);
}

static bool read_terms(struct http_exchange *exchange, struct request *request, uint64_t *wait_ms)
{
    bool is_shared = false;
    uint64_t limit = 0, delay_ms = PAWL_DEFAULT_LOCK_DELAY_MS;
    if (!http_duration(exchange, "wait", HTTP_MAX_WAIT_MS, wait_ms) ||
        !http_duration(exchange, "lock_delay", PAWL_MAX_LOCK_DELAY_MS, &delay_ms) ||
        !http_flag(exchange, "shared", &is_shared) ||
        !http_number(exchange, "limit", 1, UINT32_MAX, &limit) || !http_read_guards(exchange, NULL))
        return false;
    if (exchange->headers[HTTP_PAWL_SEQUENCER].data != NULL)
        return http_refuse(exchange, PAWL_INVALID, "an acquire cannot have Pawl-Sequencer");
    const char *value = http_parameter(exchange, "as");
    request->flags = (*wait_ms == 0 ? PAWL_TRY : 0) | (value != NULL ? PAWL_PUBLISH : 0);
    request->contents = text_bytes(text_of(value));
    request->acquire.mode = is_shared || limit != 0 ? PAWL_SHARED : PAWL_EXCLUSIVE;
    request->acquire.limit = (uint32_t)limit;
    request->acquire.lock_delay_ms = (uint32_t)delay_ms;
    return true;
}

static void post_lock(struct http_exchange *exchange)
{
    struct acquiring *acquiring = exchange->state = http_allocate(exchange, sizeof *acquiring);
    struct request *request = &acquiring->lock;
    *request = (struct request){.method = METHOD_LOCK, .path = exchange->path};
    uint64_t wait_ms = 0;
    if (!read_terms(exchange, request, &wait_ms) ||
        !http_require_session(exchange, &request->carried))
        return;
    acquiring->end_ms = exchange->context->now_ms + wait_ms;
    acquiring->wait = (struct http_wait){exchange, request->carried.session,
                                         carried_handle(exchange->path), on_news};
    exchange->on_end = on_end;
    lock(exchange);
}

static void on_released(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (!http_failed(exchange, outcome))
        http_answer_changed(exchange, exchange->path, outcome->result.revision);
}

static void delete_lock(struct http_exchange *exchange)
{
    struct request unlock = {.method = METHOD_UNLOCK, .path = exchange->path};
    if (!http_number(exchange, "token", 1, INT64_MAX, &unlock.unlock.token) ||
        !http_read_guards(exchange, NULL) || !http_require_session(exchange, &unlock.carried))
        return;
    if (unlock.unlock.token == 0)
        http_refuse(exchange, PAWL_INVALID, "a release names its grant: add ?token=N");
    else
        http_submit(exchange, &unlock, on_released);
}

const struct http_route http_locks_routes[] = {
    {"POST", "/v1/locks", HTTP_PATH, post_lock, "wait shared limit as lock_delay"},
    {"DELETE", "/v1/locks", HTTP_PATH, delete_lock, "token"},
    {0},
};
