/* The transactions are those of client/recipes/queue_steps.c. A taker waits in the queue's line
 * through a handle of the lane, so that a gateway that dies gives back what it was woken for. */
#include "gateways/http/core/resources/queues.h"

#include "common/api/queue_paths.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/reports.h"
#include "gateways/http/core/resources/change.h"
#include "gateways/http/core/sessions/names.h"
#include "gateways/http/core/sessions/waits.h"

#include <sys/param.h>

struct taking {
    struct request request;
    struct operation operation;
    uint64_t end_ms;             /* Of its wait. */
    struct client_session *lane; /* These two while it is in the line. */
    struct client_handle *place;
};

static bool find_items(struct http_exchange *exchange, struct text *items)
{
    *items = http_path_below(exchange, QUEUE_ITEMS);
    return items->size <= MAX_ITEMS_PATH ||
           http_refuse(exchange, PAWL_INVALID,
                       "a queue's path is at most %zu bytes, counting the gateway's root",
                       MAX_ITEMS_PATH - strlen("/" QUEUE_ITEMS));
}

static void on_put(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (!http_failed(exchange, outcome))
        http_answer_changed(exchange, outcome->result.nodes.items[1].path,
                            outcome->result.revision);
}

static void post_item(struct http_exchange *exchange)
{
    struct request request = {.method = METHOD_TRANSACT};
    struct text items;
    if (!find_items(exchange, &items) || !http_read_guards(exchange, &request.sequencer)) return;
    struct operation steps[] = {
        {PAWL_DO_RESTRICT, exchange->path},
        {PAWL_DO_CREATE, http_path_below(exchange, QUEUE_ITEMS "/"),
         PAWL_SEQUENTIAL | PAWL_DIRECTORY | PAWL_PARENTS, PAWL_PERMANENT, exchange->body},
        {PAWL_DO_SET, items},
    };
    request.transact.then = (operation_array){steps, COUNT_OF(steps)};
    http_change(exchange, &request, on_put);
}

static void leave_line(struct http_exchange *exchange)
{
    struct taking *taking = exchange->state;
    if (taking->place == NULL) return;
    client_submit(taking->lane, taking->place, &(struct request){.method = METHOD_CLOSE},
                  (struct client_ticket){0}, exchange->context->now_ms);
    taking->place = NULL;
}

static http_step take;

static void try_again_soon(struct http_exchange *exchange)
{
    const struct taking *taking = exchange->state;
    http_continue_at(exchange, take,
                     MIN(exchange->context->now_ms + HTTP_RETRY_MS, taking->end_ms));
}

static void on_woken(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    enum pawl_status status = outcome->failure.status;
    if (status == PAWL_OK || status == PAWL_TIMED_OUT || status == PAWL_NODE_DELETED)
        http_continue(exchange, take);
    else if (http_status_of(status) >= 503)
        try_again_soon(exchange);
    else
        http_fail(exchange, &outcome->failure);
}

static void line_up(struct http_exchange *exchange)
{
    struct taking *taking = exchange->state;
    uint64_t now_ms = exchange->context->now_ms;
    struct request open = {.method = METHOD_OPEN,
                           .path = http_path_below(exchange, QUEUE_TAKERS),
                           .flags = PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS |
                                    PAWL_DIRECTORY | PAWL_FOR_ITEMS,
                           .lifetime = PAWL_EPHEMERAL};
    taking->lane = http_lane_session(exchange, HTTP_LANE_CHANGES);
    taking->place = client_handle_open(taking->lane, &open, &(struct handle_settings){0},
                                       (struct client_ticket){0}, now_ms);
    client_submit(taking->lane, taking->place,
                  &(struct request){.method = METHOD_ACQUIRE, .acquire.mode = PAWL_SHARED},
                  http_lane_ticket(exchange, on_woken, taking->end_ms), now_ms);
}

static void answer_item(struct http_exchange *exchange, const struct result *result)
{
    const struct node_entry *item = &result->nodes.items[0];
    json_t *body = json_object();
    http_put_path(exchange, body, item->path);
    json_put_value(body, item->contents);
    json_put_number(body, "attempt", item->stat.children_created);
    json_put_number(body, "token", result->revision);
    http_answer_json(exchange, 200, body);
}

static void on_taken(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    bool may_wait = ((const struct taking *)exchange->state)->request.carried.provisional;
    enum pawl_status status = outcome->failure.status;
    if (may_wait && status == PAWL_NOT_SENT)
        try_again_soon(exchange);
    else if (status != PAWL_OK && status != PAWL_NOT_FOUND)
        http_fail(exchange, &outcome->failure);
    else if (status == PAWL_OK && outcome->result.nodes.items[0].stat.instance != 0)
        answer_item(exchange, &outcome->result);
    else if (status == PAWL_OK && may_wait)
        http_continue(exchange, line_up);
    else
        http_refuse_as(exchange, 404, "empty", "the queue is empty, or all its items are claimed");
}

static void take(struct http_exchange *exchange)
{
    struct taking *taking = exchange->state;
    uint64_t now_ms = exchange->context->now_ms;
    /* Only the last try uses the key up if it finds nothing. */
    taking->request.carried.provisional = now_ms < taking->end_ms;
    if (taking->place == NULL) taking->lane = http_lane_session(exchange, HTTP_LANE_CHANGES);
    client_submit(taking->lane, NULL, &taking->request,
                  http_lane_ticket(exchange, on_taken, http_patience_end_ms(exchange)), now_ms);
    /* Only behind the take, or the item would wake the next in line too. */
    leave_line(exchange);
}

static void post_claim(struct http_exchange *exchange)
{
    struct taking *taking = exchange->state = http_allocate(exchange, sizeof *taking);
    struct request *request = &taking->request;
    *request =
        (struct request){.method = METHOD_TRANSACT, .transact.then = {&taking->operation, 1}};
    taking->operation.type = PAWL_DO_TAKE;
    uint64_t wait_ms = 0;
    if (!find_items(exchange, &taking->operation.path) ||
        !http_duration(exchange, "wait", HTTP_MAX_WAIT_MS, &wait_ms) ||
        !http_read_guards(exchange, &request->sequencer) ||
        !http_require_session(exchange, &request->carried))
        return;
    taking->end_ms = exchange->context->now_ms + wait_ms;
    exchange->on_end = leave_line;
    take(exchange);
}

static void on_settled(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    if (outcome->result.succeeded)
        http_answer_changed(exchange, exchange->path, outcome->result.revision);
    else
        http_refuse(exchange, PAWL_NOT_HOLDER, "the item has no claim with that token any more");
}

static void delete_claim(struct http_exchange *exchange)
{
    struct request request = {.method = METHOD_TRANSACT};
    struct condition stands = {PAWL_IF_REVISION, http_path_below(exchange, QUEUE_CLAIM)};
    bool gives_back = false;
    if (!http_number(exchange, "token", 1, INT64_MAX, &stands.revision) ||
        !http_flag(exchange, "release", &gives_back) ||
        !http_read_guards(exchange, &request.sequencer) ||
        !http_require_session(exchange, &request.carried))
        return;
    struct operation steps[] = {{PAWL_DO_DELETE, stands.path}, {PAWL_DO_DELETE, exchange->path}};
    request.transact.conditions.items = &stands;
    request.transact.conditions.count = 1;
    request.transact.then = (operation_array){steps, gives_back ? 1 : 2};
    if (stands.revision == 0 || !path_is_item(exchange->path))
        http_refuse(exchange, PAWL_INVALID,
                    "give the \"path\" and the \"token\" of the take: /v1/claims/PATH?token=N");
    else
        http_submit(exchange, &request, on_settled);
}

const struct http_route http_queues_routes[] = {
    {"POST", "/v1/queues", HTTP_PATH, post_item, .max_body = PAWL_MAX_CONTENTS},
    {"POST", "/v1/claims", HTTP_PATH, post_claim, "wait"},
    {"DELETE", "/v1/claims", HTTP_PATH, delete_claim, "token release"},
    {0},
};
