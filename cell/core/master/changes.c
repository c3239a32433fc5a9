#include "cell/core/master/changes.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/cleanup.h"
#include "cell/core/master/reads.h"
#include "common/base/invariant.h"

#include <stdlib.h>

#define IDLE_OWED_CAPACITY 256
/* What a result is expected to take at most, unless it is a transaction's. */
#define RESULT_BYTES 1024
#define LARGE_CHANGE_BYTES ((size_t)16 * 1024)

struct held_change {
    TAILQ_ENTRY(held_change) link;
    struct owed_reply reply;
    uint8_t frame[];
};

/* A change at the cache's gate. */
struct candidate {
    const struct attachment *attachment;
    const struct request *request;
};

static size_t owed_count(const struct attachment *attachment)
{
    return (attachment->owed.size - attachment->owed_start) / sizeof(struct owed_reply);
}

static struct owed_reply *owed_at(const struct attachment *attachment, size_t index)
{
    return (struct owed_reply *)(attachment->owed.data + attachment->owed_start) + index;
}

static struct owed_reply take_owed(struct attachment *attachment)
{
    INVARIANT(owed_count(attachment) > 0);
    struct owed_reply reply = *owed_at(attachment, 0);
    attachment->change_bytes -= reply.size;
    attachment->owed_start += sizeof reply;
    if (attachment->owed_start >= attachment->owed.size / 2) {
        buffer_consume(&attachment->owed, attachment->owed_start);
        attachment->owed_start = 0;
        if (attachment->owed.size == 0) buffer_clear(&attachment->owed, IDLE_OWED_CAPACITY);
    }
    return reply;
}

uint64_t changes_last_number(const struct attachment *attachment)
{
    return attachment->session->results.applied + owed_count(attachment) + attachment->held_count;
}

static enum write_set find_reach(struct service *service, const void *entry, path_visitor *visit,
                                 void *context)
{
    const struct candidate *candidate = entry;
    const struct request *request = candidate->request;
    struct refusal refusal;
    /* These touch no node, and nor does one that will be refused. */
    if (request->method == METHOD_CLOSE_SESSION || request->method == METHOD_EVICT ||
        request_validate(request, &refusal) != PAWL_OK)
        return WRITE_SET_VISITED;
    enum write_set reach =
        handles_visit_write_set(service->handles, request->session, request, visit, context);
    /* With nothing of its session in flight, an unknown handle will still be unknown. */
    return reach == WRITE_SET_UNKNOWN && owed_count(candidate->attachment) == 0 ? WRITE_SET_VISITED
                                                                                : reach;
}

/* In a slowed log, a heavy writer's changes wait with its session. In the batches they would delay
 * everyone else's, and left unread they would delay its own renewals. */
static bool has_used_its_share(const struct service *service, const struct attachment *attachment,
                               size_t change_bytes)
{
    return service->paced &&
           owed_count(attachment) * change_bytes > service->settings.batch_bytes / 16;
}

/* Even a refusal is a result that every replica keeps, so applying cannot limit them. When they are
 * out of room, a session goes on one change at a time, and only while it confirms. */
static bool lacks_room_for_result(const struct service *service,
                                  const struct attachment *attachment,
                                  const struct request *request)
{
    const struct session *session = attachment->session;
    bool has_little = request->confirmed >= session->results.applied ||
                      result_cache_kept(&session->results).size < RESULT_BYTES / 4;
    if ((has_little && owed_count(attachment) == 0) || request->method == METHOD_CLOSE_SESSION)
        return false;
    return machine_result_room(service->machine, session->origin.principal) <=
           RESULT_BYTES * service->owed_count;
}

/* The master reads one change from each connection however full the batches are. */
static bool lacks_room_in_batches(const struct service *service, size_t change_bytes)
{
    return change_bytes > LARGE_CHANGE_BYTES &&
           service->batches.gathered_bytes > service->frontend->settings.buffer_bytes / 4;
}

static bool try_to_enter(struct service *service, struct attachment *attachment,
                         const struct request *request, struct bytes frame, struct owed_reply reply)
{
    if (has_used_its_share(service, attachment, frame.size)) return false;
    if (lacks_room_in_batches(service, frame.size) ||
        lacks_room_for_result(service, attachment, request))
        return false;
    if (reads_precede(attachment, request->number)) return false;
    if (!cache_let_pass(service, &attachment->hold, find_reach,
                        &(struct candidate){attachment, request}))
        return false;
    uint64_t operations = 1;
    if (request->method == METHOD_TRANSACT)
        operations += request->transact.then.count + request->transact.otherwise.count;
    struct buffer stand_in = {0};
    reply.too_new = !version_gate_admits(&service->version, request);
    if (reply.too_new) version_gate_write_stand_in(&stand_in, request);
    batches_enter_change(&service->batches, reply.too_new ? buffer_bytes(&stand_in) : frame,
                         operations);
    buffer_free(&stand_in);
    guest_note_entry(service, attachment->guest);
    buffer_append(&attachment->owed, &reply, sizeof reply);
    service->owed_count++;
    if (request->method == METHOD_CLOSE_SESSION) cleanup_follow_end(service, attachment);
    return true;
}

static void hold_back(struct service *service, struct attachment *attachment, struct bytes frame,
                      struct owed_reply reply)
{
    struct held_change *held = memory_allocate(sizeof *held + frame.size);
    held->reply = reply;
    memcpy(held->frame, frame.data, frame.size);
    TAILQ_INSERT_TAIL(&attachment->held, held, link);
    attachment->held_count++;
    buffers_charge(attachment->guest->client, sizeof *held + frame.size);
    attachment_set_stalled(service, attachment, true);
}

static void remove_held(struct attachment *attachment, struct held_change *held)
{
    TAILQ_REMOVE(&attachment->held, held, link);
    attachment->held_count--;
    buffers_refund(attachment->guest->client, sizeof *held + held->reply.size);
    free(held);
}

static bool fits_window(const struct attachment *attachment, const struct request *request)
{
    const struct result_cache *results = &attachment->session->results;
    uint64_t confirmed =
        request->confirmed > results->confirmed ? request->confirmed : results->confirmed;
    return request->number - confirmed <= WINDOW_REQUESTS &&
           attachment->change_bytes <= WINDOW_BYTES;
}

static void take_in(struct service *service, struct attachment *attachment,
                    const struct rpc_message *message, const struct request *request)
{
    /* Else one batch could make, and then forget, gigabytes of results on every replica. */
    if (request->confirmed > attachment->session->results.applied) {
        client_connection_dismiss(attachment->guest->client,
                                  "a session confirmed a result that it cannot have");
        return;
    }
    if (!fits_window(attachment, request)) {
        client_connection_dismiss(attachment->guest->client,
                                  "a session went past its window of 1024 requests or 8 MiB");
        return;
    }
    struct owed_reply reply = {service->now_ms, message->id, (uint32_t)message->frame.size, true};
    attachment->change_bytes += reply.size;
    if (attachment->held_count > 0 ||
        !try_to_enter(service, attachment, request, message->frame, reply))
        hold_back(service, attachment, message->frame, reply);
}

static void refuse_too_new(struct service *service, struct attachment *attachment, uint32_t id)
{
    struct refusal refusal;
    version_gate_refuse(&service->version, &refusal);
    reply_refusal(attachment->guest->client, id, &refusal.failure);
}

static void replay(struct service *service, struct attachment *attachment, uint32_t id,
                   const struct request *request)
{
    if (!version_gate_admits(&service->version, request)) {
        refuse_too_new(service, attachment, id);
        return;
    }
    struct bytes outcome = result_cache_find(&attachment->session->results, request->number);
    if (outcome.size > 0) {
        service->statistics.replayed_results++;
        reply_outcome(attachment->guest->client, id, outcome);
        return;
    }
    struct refusal refusal;
    refuse(&refusal, PAWL_OUT_OF_ORDER,
           "that number is used, and its result was confirmed: use the next");
    reply_refusal(attachment->guest->client, id, &refusal.failure);
}

void changes_on_request(struct service *service, struct attachment *attachment,
                        const struct rpc_message *message, const struct request *request)
{
    uint64_t applied = attachment->session->results.applied;
    if (request->number <= applied) {
        replay(service, attachment, message->id, request);
    } else if (request->number - applied <= owed_count(attachment)) {
        struct owed_reply *reply = owed_at(attachment, request->number - applied - 1);
        reply->id = message->id;
        reply->wanted = true;
    } else if (request->number == changes_last_number(attachment) + 1) {
        take_in(service, attachment, message, request);
    } else {
        reply_status(attachment->guest->client, message->id, PAWL_OUT_OF_ORDER, 0);
    }
}

void changes_retry(struct service *service, struct attachment *attachment)
{
    /* This comes round with every batch, and a held transaction takes milliseconds to decode. */
    uint64_t first_held = attachment->session->results.applied + owed_count(attachment) + 1;
    if (reads_precede(attachment, first_held) || cache_still_blocks(service, &attachment->hold))
        return;
    struct held_change *held = NULL;
    struct held_change *next = NULL;
    TAILQ_FOREACH_SAFE (held, &attachment->held, link, next) {
        struct bytes frame = bytes_of(held->frame, held->reply.size);
        struct bytes rest = frame;
        struct entry entry;
        decoder_clear(&service->decoder);
        INVARIANT(entries_read(&service->decoder, &rest, &entry));
        if (!try_to_enter(service, attachment, &entry.request, frame, held->reply)) return;
        remove_held(attachment, held);
    }
    attachment_set_stalled(service, attachment, false);
}

void changes_on_applied(struct service *service, const struct applied_change *change)
{
    struct attachment *attachment = change->session->attachment;
    enum method method = change->request->method;
    struct owed_reply reply = take_owed(attachment);
    service->owed_count--;
    if (method == METHOD_CLOSE)
        cache_on_handle_closed(service, attachment, change->request->handle);
    if (!reply.wanted) return;
    guests_note_latency(service, reply.arrived_ms);
    if (reply.too_new) {
        refuse_too_new(service, attachment, reply.id);
        return;
    }
    if (method == METHOD_CLOSE_SESSION && change->result != NULL) {
        attachment->closing = true;
        attachment->closing_id = reply.id;
        return;
    }
    /* A transaction reads too, and no read may overtake a watch. */
    bool after_watches = method == METHOD_TRANSACT && !RB_EMPTY(&attachment->watches);
    if (after_watches) attachment->postponed_revision = handles_revision(service->handles);
    if (after_watches || attachment->postponed.size > 0)
        attachment_postpone_reply(service, attachment, reply.id, change->outcome);
    else
        reply_outcome(attachment->guest->client, reply.id, change->outcome);
}

void changes_drop(struct service *service, struct attachment *attachment, enum pawl_status status)
{
    for (size_t i = 0; i < owed_count(attachment); i++) {
        struct owed_reply *reply = owed_at(attachment, i);
        if (reply->wanted && status != PAWL_OK)
            reply_status(attachment->guest->client, reply->id, status, 0);
        reply->wanted = false;
    }
    if (attachment->held_count == 0) return;
    struct held_change *held = NULL;
    struct held_change *next = NULL;
    TAILQ_FOREACH_SAFE (held, &attachment->held, link, next) {
        if (status != PAWL_OK) reply_status(attachment->guest->client, held->reply.id, status, 0);
        attachment->change_bytes -= held->reply.size;
        remove_held(attachment, held);
    }
    cache_release(service, &attachment->hold);
    attachment_set_stalled(service, attachment, false);
}
