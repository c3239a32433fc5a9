#include "gateways/http/core/resources/txn.h"

#include "client/json/script.h"
#include "client/results/result.h"
#include "common/api/methods.h"
#include "common/api/path.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/paths.h"
#include "gateways/http/core/resources/change.h"

/* Parsed, a value can take a hundred times the room that it has in the body. This allows 50 for
 * each of a transaction's operations. */
#define MAX_VALUES 500000

static void answer_transaction(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (outcome->failure.status != PAWL_OK) {
        /* Here the detail is an operation's place, whatever the status. */
        struct failure failure = outcome->failure;
        failure.detail = 0;
        json_t *body = http_failure_json(&failure);
        if (outcome->failure.detail != 0)
            json_put_number(body, "failed_operation", outcome->failure.detail - 1);
        http_answer_json(exchange, http_status_of(failure.status), body);
        return;
    }
    struct library_result store = {0};
    library_result_fill(&store, outcome, true);
    http_answer_json(
        exchange, 200,
        script_result_json(exchange->state, &store.public, http_hidden_size(exchange->context)));
    library_result_free(&store);
}

static bool place_branch(struct http_exchange *exchange, operation_array branch)
{
    for (size_t i = 0; i < branch.count; i++) {
        struct operation *operation = &branch.items[i];
        if (!http_path_to_cell(exchange, operation->path, path_digits_for(operation->flags),
                               &operation->path))
            return false;
    }
    return true;
}

static bool place_under_root(struct http_exchange *exchange, const struct request *request)
{
    for (size_t i = 0; i < request->transact.conditions.count; i++) {
        struct condition *condition = &request->transact.conditions.items[i];
        if (condition->type == PAWL_IF_SEQUENCER
                ? !http_check_sequencer(exchange, condition->sequencer)
                : !http_path_to_cell(exchange, condition->path, 0, &condition->path))
            return false;
    }
    return place_branch(exchange, request->transact.then) &&
           place_branch(exchange, request->transact.otherwise);
}

/* A limit that the body alone breaks is 413, since no retry could pass. */
static void refuse_body(struct http_exchange *exchange, const struct failure *failure)
{
    http_answer_json(exchange, failure->status == PAWL_OVER_LIMIT ? 413 : 400,
                     http_failure_json(failure));
}

/* Never too few: each value but the first follows one of these marks. */
static size_t count_values(struct bytes body)
{
    size_t count = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < body.size; i++) {
        uint8_t byte = body.data[i];
        if (byte == '"')
            is_in_string = !is_in_string;
        else if (is_in_string)
            i += byte == '\\';
        else
            count += byte == ',' || byte == '{' || byte == '[';
    }
    return count;
}

/* What the answer needs of a branch, so that the parsed body can go before the cell answers. */
static operation_array outline_of(struct http_exchange *exchange, operation_array branch)
{
    operation_array outline = {http_allocate(exchange, branch.count * sizeof *branch.items),
                               branch.count};
    for (size_t i = 0; i < branch.count; i++)
        outline.items[i] = (struct operation){branch.items[i].type, branch.items[i].path};
    return outline;
}

static void send_transaction(struct http_exchange *exchange, struct request request)
{
    struct refusal refusal;
    if (!place_under_root(exchange, &request) || !http_sequencer(exchange, &request.sequencer))
        return;
    if (request_validate(&request, &refusal) != PAWL_OK) {
        refuse_body(exchange, &refusal.failure);
        return;
    }
    struct request *outline = exchange->state = http_allocate(exchange, sizeof *outline);
    outline->transact.then = outline_of(exchange, request.transact.then);
    outline->transact.otherwise = outline_of(exchange, request.transact.otherwise);
    http_change(exchange, &request, answer_transaction);
}

static void post_transaction(struct http_exchange *exchange)
{
    if (exchange->headers[HTTP_IF_MATCH].data != NULL ||
        exchange->headers[HTTP_IF_NONE_MATCH].data != NULL) {
        http_refuse(exchange, PAWL_INVALID, "put a transaction's conditions in its \"if\"");
        return;
    }
    if (exchange->body.size > MAX_VALUES && count_values(exchange->body) > MAX_VALUES) {
        http_refuse_as(exchange, 413, "over_limit",
                       "the body is over the limit of %d JSON values; split the transaction",
                       MAX_VALUES);
        return;
    }
    struct script script = {.source = "the body"};
    enum pawl_status status = script_parse(&script, exchange->body);
    if (status == PAWL_OK)
        send_transaction(exchange, script_request(&script));
    else
        refuse_body(exchange, &(struct failure){status, text_of(script.problem)});
    script_free(&script);
}

const struct http_route http_txn_routes[] = {
    {"POST", "/v1/txn", HTTP_NOTHING, post_transaction, .max_body = HTTP_MAX_BODY},
    {0},
};
