#include "gateways/zookeeper/core/session/node_requests.h"

#include "gateways/zookeeper/core/mapping/operations.h"
#include "gateways/zookeeper/core/mapping/results.h"

/* A check of a create's parent, and the two checks of add_certain_failure. */
#define MOST_ADDED_OPERATIONS 3

static struct zk_context *context_of(const struct zk_queue *queue)
{
    return queue->outlet->context;
}

static operation_array allocate_operations(struct zk_context *context, size_t most)
{
    return (operation_array){
        decoder_allocate(&context->scratch, (most + 1) * sizeof(struct operation)), 0};
}

/* The error for the client, or ZK_SYSTEM_ERROR once the connection has been ended. ZooKeeper's
 * codes cannot say why Pawl's own limits refuse, so the log does. */
static enum zk_error judge_failure(const struct zk_request *request, const struct failure *failure)
{
    struct zk_outlet *outlet = request->queue->outlet;
    enum zk_error error = zk_error_of(failure->status);
    if (error == ZK_SYSTEM_ERROR) zk_outlet_end(outlet, ZK_DROPPED);
    if (error == ZK_BAD_ARGUMENTS || failure->status == PAWL_LOCK_HELD)
        zk_log(outlet->context, "refused a request from %s: %.*s", outlet->remote,
               TEXT_ARGUMENTS(failure->message));
    return error;
}

static bool has_entries(const struct zk_request *request, const struct result *result, size_t count)
{
    if (result->nodes.count == count) return true;
    zk_outlet_drop(request->queue->outlet, "the cell's answer does not fit its request");
    return false;
}

/* Writes. */

static void answer_refused_write(struct zk_request *request, const struct failure *failure)
{
    enum zk_error error = judge_failure(request, failure);
    /* A refusal of the whole transaction names no operation, and is blamed on the first. */
    size_t failed = failure->detail > 0 ? failure->detail - 1 : 0;
    for (size_t i = 0; i < request->step_count && i <= failed; i++) {
        if (request->steps[i].error == ZK_OK) continue;
        bool lacks_parent = i == failed && request->argument != 0 && error == ZK_NO_NODE;
        if (!lacks_parent) error = request->steps[i].error;
        failed = i;
    }
    if (request->opcode != ZK_MULTI || request->step_count == 0) {
        zk_request_answer(request, error, failure->revision);
        return;
    }
    struct buffer *out = &context_of(request->queue)->reply;
    for (size_t i = 0; i < request->step_count; i++) {
        enum zk_error of_others = i < failed ? ZK_OK : ZK_RUNTIME_INCONSISTENCY;
        zk_multi_write_error(out, i == failed ? error : of_others);
    }
    zk_multi_write_end(out);
    zk_request_answer(request, ZK_OK, failure->revision);
}

static void on_written(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_request_on_outcome(call);
    if (request == NULL) return;
    if (outcome->failure.status != PAWL_OK) {
        answer_refused_write(request, &outcome->failure);
        return;
    }
    if (!has_entries(request, &outcome->result, request->step_count)) return;
    struct zk_context *context = context_of(request->queue);
    const struct node_entry *entries = outcome->result.nodes.items;
    if (request->opcode == ZK_MULTI) {
        for (size_t i = 0; i < request->step_count; i++)
            zk_multi_write_result(context, &context->reply, request->steps[i].opcode, &entries[i]);
        zk_multi_write_end(&context->reply);
    } else {
        zk_result_write(context, &context->reply, request->opcode, entries, TEXT(""));
    }
    zk_request_answer(request, ZK_OK, outcome->result.revision);
}

/* An operation that can only fail must still let those before it fail first, and must undo them.
 * So the cell gets them, and then two checks that cannot both hold. */
static void add_certain_failure(struct zk_context *context, operation_array *operations)
{
    for (uint64_t generation = 1; generation <= 2; generation++)
        operations->items[operations->count++] = (struct operation){.type = PAWL_DO_CHECK,
                                                                    .path = context->settings.root,
                                                                    .flags = PAWL_IF_GENERATION,
                                                                    .generation = generation};
}

void zk_start_write(struct zk_queue *queue, struct zk_header header, struct jute_reader *body)
{
    struct zk_context *context = context_of(queue);
    zk_operation_array asked = zk_operations_read(context, header.opcode, body);
    if (body->failed) return;
    struct zk_request *request = zk_queue_add(queue, header, asked.count, TEXT(""));
    operation_array operations = allocate_operations(context, asked.count + MOST_ADDED_OPERATIONS);
    for (size_t i = 0; i < asked.count; i++) {
        struct operation *operation = &operations.items[i];
        enum zk_error error = zk_operation_to_change(context, &asked.items[i], operation);
        request->steps[i] = (struct zk_step){asked.items[i].opcode, error};
        operations.count += operation->path.size > 0;
        if (error == ZK_OK) continue;
        request->argument = operation->path.size > 0; /* It checks a create's parent. */
        add_certain_failure(context, &operations);
        break;
    }
    struct request transact = {.method = METHOD_TRANSACT, .transact.then = operations};
    client_submit(queue->session, NULL, &transact,
                  zk_ticket(zk_request_await(request, false, on_written)), context->now_ms);
}

/* Reads. */

void zk_read_submit(struct zk_request *request, operation_array operations,
                    void (*complete)(struct zk_call *, const struct client_outcome *))
{
    struct zk_queue *queue = request->queue;
    struct request read = {.method = METHOD_READ, .read.operations = operations};
    client_submit(queue->session, NULL, &read, zk_ticket(zk_request_await(request, true, complete)),
                  context_of(queue)->now_ms);
}

struct zk_request *zk_read_on_outcome(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_request_on_outcome(call);
    if (request == NULL) return NULL;
    size_t asked = 0;
    for (size_t i = 0; i < request->step_count; i++) asked += request->steps[i].error == ZK_OK;
    if (outcome->failure.status == PAWL_OK)
        return has_entries(request, &outcome->result, asked) ? request : NULL;
    for (size_t i = 0; i < request->step_count; i++) request->steps[i].arms = 0;
    zk_request_answer(request, judge_failure(request, &outcome->failure), 0);
    return NULL;
}

static void on_read(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_read_on_outcome(call, outcome);
    if (request == NULL) return;
    struct zk_context *context = context_of(request->queue);
    struct buffer *out = &context->reply;
    bool is_multi = request->opcode == ZK_MULTI_READ;
    enum zk_error error = ZK_OK;
    for (size_t i = 0, answered = 0; i < request->step_count; i++) {
        struct zk_step *step = &request->steps[i];
        const struct node_entry *entry =
            step->error == ZK_OK ? &outcome->result.nodes.items[answered++] : NULL;
        error = entry != NULL ? zk_error_of(entry->status) : step->error;
        /* Only exists leaves a watch on a node that is absent. */
        if (error != ZK_OK && (error != ZK_NO_NODE || step->opcode != ZK_EXISTS)) step->arms = 0;
        if (is_multi && error != ZK_OK) zk_multi_write_error(out, error);
        if (entry == NULL || error != ZK_OK) continue;
        if (is_multi)
            zk_multi_write_result(context, out, step->opcode, entry);
        else
            zk_result_write(context, out, step->opcode, entry, request->path);
    }
    if (is_multi) zk_multi_write_end(out);
    zk_request_answer(request, is_multi ? ZK_OK : error, outcome->result.revision);
}

void zk_start_read(struct zk_queue *queue, struct zk_header header, struct jute_reader *body)
{
    struct zk_context *context = context_of(queue);
    zk_operation_array asked = zk_operations_read(context, header.opcode, body);
    if (body->failed) return;
    struct text prefix = header.opcode == ZK_GET_EPHEMERALS ? asked.items[0].path : TEXT("");
    struct zk_request *request = zk_queue_add(queue, header, asked.count, prefix);
    operation_array operations = allocate_operations(context, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        const struct zk_operation *operation = &asked.items[i];
        struct zk_step *step = &request->steps[i];
        step->opcode = operation->opcode;
        step->error = zk_operation_to_read(context, operation, &operations.items[operations.count]);
        if (step->error != ZK_OK) continue;
        /* ZooKeeper sets no watch in a multiRead, whatever it is asked. */
        if (operation->watch && header.opcode != ZK_MULTI_READ) {
            bool lists = operations.items[operations.count].type == PAWL_DO_LIST_NAMES;
            step->arms = lists ? ZK_CHILD_WATCH : ZK_DATA_WATCH;
            step->subscription = zk_watches_subscribe(&queue->watches, operation->path, step->arms);
        }
        operations.count++;
    }
    zk_read_submit(request, operations, on_read);
}

static void on_synced(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_read_on_outcome(call, outcome);
    if (request == NULL) return;
    jute_write_text(&context_of(request->queue)->reply, request->path);
    zk_request_answer(request, ZK_OK, outcome->result.revision);
}

/* Every read is up to date without it, but a sync must also bring the events that are due. */
void zk_start_sync(struct zk_queue *queue, struct zk_header header, struct jute_reader *body)
{
    struct text path = jute_read_text(body);
    if (!body->failed)
        zk_read_submit(zk_queue_add(queue, header, 0, path), (operation_array){0}, on_synced);
}
