#include "gateways/zookeeper/core/session/queue.h"

#include "gateways/zookeeper/core/mapping/results.h"
#include "gateways/zookeeper/wire/jute.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_REQUESTS 1024
/* Fewer, because each read's reply can be megabytes, which come whether or not there is room. */
#define MAX_READS 64
#define MAX_FRAME_BYTES ((size_t)8 * 1024 * 1024)
#define IDLE_REPLY_BYTES ((size_t)64 * 1024)

void zk_queue_init(struct zk_queue *queue, struct zk_outlet *outlet, struct client_session *session,
                   uint64_t zxid)
{
    *queue = (struct zk_queue){outlet, session, {outlet, session}, .zxid = zxid};
    STAILQ_INIT(&queue->requests);
}

bool zk_queue_has_room(const struct zk_queue *queue)
{
    return !queue->is_sealed && queue->count < MAX_REQUESTS && queue->reads < MAX_READS &&
           queue->frame_bytes < MAX_FRAME_BYTES;
}

struct zk_request *zk_queue_add(struct zk_queue *queue, struct zk_header header, size_t step_count,
                                struct text path)
{
    struct zk_context *context = queue->outlet->context;
    size_t size = sizeof(struct zk_request) + step_count * sizeof(struct zk_step);
    struct zk_request *request = memory_allocate(size + path.size);
    memset(request, 0, size);
    request->queue = queue;
    request->xid = header.xid;
    request->opcode = header.opcode;
    request->arrived_ms = context->now_ms;
    request->frame_bytes = header.frame_bytes;
    request->step_count = step_count;
    if (path.size > 0)
        request->path =
            (struct text){memcpy((char *)request + size, path.data, path.size), path.size};
    zk_outlet_recharge(queue->outlet, &request->charged_bytes, size + header.frame_bytes);

    STAILQ_INSERT_TAIL(&queue->requests, request, link);
    queue->count++;
    queue->frame_bytes += header.frame_bytes;
    context->statistics.outstanding++;
    return request;
}

static void free_request(struct zk_request *request)
{
    free((void *)request->body.data);
    free(request);
}

static void remove_first(struct zk_queue *queue)
{
    struct zk_request *request = STAILQ_FIRST(&queue->requests);
    STAILQ_REMOVE_HEAD(&queue->requests, link);
    queue->count--;
    queue->reads -= request->is_read;
    queue->frame_bytes -= request->frame_bytes;
    queue->outlet->context->statistics.outstanding--;
    zk_outlet_refund(queue->outlet, request->charged_bytes);
    request->queue = NULL;
    if (!request->awaits_cell) free_request(request);
}

void zk_queue_free(struct zk_queue *queue)
{
    while (!STAILQ_EMPTY(&queue->requests)) remove_first(queue);
    zk_watches_free(&queue->watches);
}

struct zk_call *zk_request_await(struct zk_request *request, bool is_read,
                                 void (*complete)(struct zk_call *, const struct client_outcome *))
{
    request->awaits_cell = true;
    request->is_read = is_read;
    request->queue->reads += is_read;
    request->call.complete = complete;
    return &request->call;
}

struct zk_request *zk_request_on_outcome(struct zk_call *call)
{
    struct zk_request *request = CONTAINER_OF(call, struct zk_request, call);
    request->awaits_cell = false;
    if (request->queue == NULL) {
        free_request(request);
        return NULL;
    }
    task_wake(&request->queue->outlet->task);
    return request->queue->outlet->fate == ZK_STAYS ? request : NULL;
}

void zk_request_answer(struct zk_request *request, enum zk_error error, uint64_t revision)
{
    struct zk_outlet *outlet = request->queue->outlet;
    struct zk_context *context = outlet->context;
    struct buffer *body = &context->reply;
    request->error = error;
    request->revision = revision;
    context->statistics.revision = MAX(context->statistics.revision, revision);
    if (body->size == 0) return;
    request->body =
        bytes_of(memcpy(memory_allocate(body->size), body->data, body->size), body->size);
    zk_outlet_recharge(outlet, &request->charged_bytes, request->charged_bytes + body->size);
    buffer_clear(body, IDLE_REPLY_BYTES);
}

void zk_request_make_final(struct zk_request *request)
{
    request->is_final = true;
    request->queue->is_sealed = true;
}

static bool sets_watches_again(const struct zk_request *request)
{
    return request->opcode == ZK_SET_WATCHES || request->opcode == ZK_SET_WATCHES_2;
}

/* Clients ignore the reply to setWatches, so only a lost connection makes them try that again. */
static void arm_watch(struct zk_request *request, const struct zk_step *step)
{
    struct zk_outlet *outlet = request->queue->outlet;
    enum pawl_status status = zk_subscription_arm(step->subscription, step->arms);
    if (status == PAWL_OK) return;
    if (sets_watches_again(request)) {
        if (status == PAWL_OVER_LIMIT)
            zk_outlet_drop(outlet, "it could not set its watches again: " ZK_WATCH_LIMIT_ADVICE);
        return;
    }
    request->error = zk_error_of(status);
    if (status == PAWL_OVER_LIMIT)
        zk_log(outlet->context, "refused a watch from %s: " ZK_WATCH_LIMIT_ADVICE, outlet->remote);
}

static void arm_watches(struct zk_request *request)
{
    for (size_t i = 0; i < request->step_count; i++) {
        const struct zk_step *step = &request->steps[i];
        if (step->subscription == NULL) continue;
        if (step->tells != 0) zk_subscription_tell(step->subscription, step->tells);
        if (step->arms != 0) arm_watch(request, step);
        zk_subscription_release(step->subscription);
    }
}

static void note_latency(struct zk_statistics *statistics, uint64_t latency_ms)
{
    if (statistics->latency_count++ == 0) statistics->latency_min_ms = latency_ms;
    statistics->latency_total_ms += latency_ms;
    statistics->latency_min_ms = MIN(statistics->latency_min_ms, latency_ms);
    statistics->latency_max_ms = MAX(statistics->latency_max_ms, latency_ms);
}

static void write_reply(struct zk_queue *queue, const struct zk_request *request)
{
    struct zk_context *context = queue->outlet->context;
    /* A client may set its watches again in several requests. If the first moved its zxid on, and
     * the connection then broke, the other watches would miss their changes. */
    if (!sets_watches_again(request)) queue->zxid = MAX(queue->zxid, request->revision);
    struct buffer *out = zk_outlet_output(queue->outlet);
    size_t frame = jute_begin_frame(out);
    jute_write_int(out, request->xid);
    jute_write_long(out, (int64_t)queue->zxid);
    jute_write_int(out, request->error);
    /* A client reads a token from the reply to SASL, whatever the error. */
    if (request->error == ZK_OK || request->opcode == ZK_SASL)
        buffer_append(out, request->body.data, request->body.size);
    jute_end_frame(out, frame);
    context->statistics.sent++;
    request->queue->outlet->sent++;
    note_latency(&context->statistics, context->now_ms - request->arrived_ms);
}

static uint64_t watched_revision(const struct zk_queue *queue)
{
    return queue->session != NULL ? client_session_watched_revision(queue->session) : UINT64_MAX;
}

static bool is_ready(const struct zk_queue *queue, const struct zk_request *request)
{
    return request != NULL && !request->awaits_cell && request->revision <= watched_revision(queue);
}

/* Writes the events before the request's reply. False if the reply must wait. */
static bool reach(struct zk_queue *queue, struct zk_request *request)
{
    if (request != NULL && request->at_turn != NULL) {
        void (*at_turn)(struct zk_request *) = request->at_turn;
        request->at_turn = NULL;
        at_turn(request);
    }
    if (queue->session == NULL) return is_ready(queue, request);
    if (!is_ready(queue, request)) {
        /* While the only watches are still opening, nothing bounds the replies that are to come. */
        uint64_t revision = watched_revision(queue);
        if (revision == UINT64_MAX && queue->watches.subscription_count > 0) return false;
        /* An event can spend the last watch, and then nothing else holds the reply back. */
        if (!zk_watches_play(&queue->watches, revision) || !is_ready(queue, request)) return false;
    }
    return zk_watches_play(&queue->watches, request->revision);
}

void zk_queue_release(struct zk_queue *queue)
{
    while (queue->outlet->fate == ZK_STAYS && !zk_outlet_is_congested(queue->outlet)) {
        struct zk_request *request = STAILQ_FIRST(&queue->requests);
        if (!reach(queue, request)) return;
        arm_watches(request);
        if (!request->is_silent) write_reply(queue, request);
        if (request->is_final) zk_outlet_end(queue->outlet, ZK_PARTS);
        remove_first(queue);
    }
}
