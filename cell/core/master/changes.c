#include "cell/core/master/changes.h"

#include "cell/core/master/carriers.h"
#include "cell/core/master/leases.h"
#include "cell/core/master/logins.h"
#include "common/base/invariant.h"

#include <stdlib.h>
#include <sys/param.h>

#define IDLE_REPLIES_CAPACITY 256
/* What a result is expected to take at most, unless it is a transaction's. */
#define RESULT_BYTES 1024
/* An idle session's results are worth a log entry to forget once they are this large. */
#define IDLE_RESULT_BYTES 4096

struct blocked_change {
    TAILQ_ENTRY(blocked_change) in_session;
    struct change_reply reply;
    uint64_t confirmed; /* These two are the request's. */
    enum method method;
    uint8_t frame[];
};

void changes_init(struct changes *changes, const struct master_context *context,
                  struct batches *batches, struct cache *cache, struct clients *clients)
{
    *changes = (struct changes){context, batches, cache, clients};
    decoder_init(&changes->decoder);
}

void changes_free(struct changes *changes)
{
    INVARIANT(changes->in_flight == 0 && changes->in_flight_bytes == 0);
    decoder_free(&changes->decoder);
}

static const struct result_cache *results_of(const struct session_changes *own)
{
    return &own->mailbox->session->results;
}

static size_t in_flight(const struct session_changes *own)
{
    return (own->replies.size - own->replies_start) / sizeof(struct change_reply);
}

static struct change_reply *reply_at(const struct session_changes *own, size_t index)
{
    return (struct change_reply *)(own->replies.data + own->replies_start) + index;
}

void session_changes_init(struct session_changes *own, struct mailbox *mailbox)
{
    *own = (struct session_changes){mailbox};
    TAILQ_INIT(&own->blocked);
}

void session_changes_free(struct changes *changes, struct session_changes *own)
{
    changes_on_moved(changes, own);
    buffer_free(&own->replies);
}

uint64_t changes_last_number(const struct session_changes *own)
{
    return results_of(own)->applied + in_flight(own) + own->blocked_count;
}

struct change_at_gate {
    const struct handles *handles;
    const struct session_changes *own;
    const struct request *request;
};

static enum write_set find_write_set(const void *entry, path_visitor *visit, void *context)
{
    const struct change_at_gate *change = entry;
    const struct request *request = change->request;
    struct refusal refusal;
    /* A change that will be refused writes no node. */
    if (request_validate(request, &refusal) != PAWL_OK) return WRITE_SET_VISITED;
    enum write_set extent =
        handles_visit_write_set(change->handles, request->session, request, visit, context);
    /* Only a change in flight could yet open an unknown handle. With none, this will be refused. */
    return extent == WRITE_SET_UNKNOWN && in_flight(change->own) == 0 ? WRITE_SET_VISITED : extent;
}

/* In a slowed log, a heavy writer's changes are blocked. In the batches they would delay everyone
 * else's changes, and left unread on the connection they would delay its own renewals. */
static bool has_used_its_share(const struct changes *changes, const struct session_changes *own,
                               size_t change_bytes)
{
    return changes->paced && in_flight(own) * change_bytes > changes->batches->full_bytes / 16;
}

/* Every replica keeps each result until the client confirms it. Applying cannot limit that memory,
 * since a refusal is a result too, so the limit is here. Once a principal is out of room, each of
 * its sessions goes on one change at a time, and only as long as it confirms its results. */
static bool lacks_room_for_result(const struct changes *changes, const struct session_changes *own,
                                  enum method method, uint64_t confirmed)
{
    const struct session *session = own->mailbox->session;
    bool has_little = confirmed >= session->results.applied ||
                      result_cache_kept(&session->results).size < RESULT_BYTES / 4;
    if ((has_little && in_flight(own) == 0) || method == METHOD_CLOSE_SESSION) return false;
    return machine_result_room(changes->context->machine, session->origin.principal) <=
           RESULT_BYTES * changes->in_flight;
}

static bool log_has_room(const struct changes *changes)
{
    return changes->in_flight_bytes < changes->context->settings.pipeline_bytes;
}

/* Whatever is in the log delays every later change. So little is let in, and the rest waits where
 * others can pass it. If this is false, the session is in the queue for room. */
static bool may_use_log(struct changes *changes, struct session_changes *own, size_t change_bytes)
{
    bool had_turn = own->has_turn;
    own->has_turn = false;
    if (had_turn || (log_has_room(changes) && changes->clients->principals.count == 0)) return true;
    if (!fair_place_is_queued(&own->place))
        clients_queue(changes->clients, own->mailbox->client, &own->place, change_bytes);
    return false;
}

struct session_changes *changes_take_turn(struct changes *changes)
{
    if (!log_has_room(changes) || changes->clients->principals.count == 0) return NULL;
    struct session_changes *own =
        CONTAINER_OF(clients_take_turn(changes->clients), struct session_changes, place);
    clients_note_turn(own->mailbox->client);
    own->has_turn = true;
    return own;
}

static bool try_to_enter(struct changes *changes, struct session_changes *own,
                         const struct request *request, struct bytes frame,
                         struct change_reply reply)
{
    if (has_used_its_share(changes, own, frame.size) ||
        lacks_room_for_result(changes, own, request->method, request->confirmed))
        return false;
    if (lease_protects_former_tenant(own->mailbox->session->lease, request)) return false;
    if (!cache_let_pass(changes->cache, &own->hold, changes->batches->entered + 1, find_write_set,
                        &(struct change_at_gate){changes->context->handles, own, request}))
        return false;
    uint64_t operations = 1;
    if (request->method == METHOD_TRANSACT)
        operations += request->transact.then.count + request->transact.otherwise.count;
    struct buffer stand_in = {0};
    reply.too_new = !version_gate_admits(changes->context->version, request);
    if (reply.too_new)
        version_gate_write_stand_in(&stand_in, request);
    else if (request->method == METHOD_IDENTIFY)
        logins_write_hashed(&stand_in, request);
    else if (request->carried.secret.size == PAWL_SECRET_SIZE)
        carriers_write_hashed(&stand_in, request);
    /* A batch waits for its writers, and one carrier may speak for many. */
    uint64_t writer = request->carried.session != 0 ? request->carried.session : request->session;
    batches_enter_change(changes->batches, writer,
                         stand_in.size > 0 ? buffer_bytes(&stand_in) : frame, operations);
    buffer_free(&stand_in);
    buffer_append(&own->replies, &reply, sizeof reply);
    changes->in_flight++;
    changes->in_flight_bytes += reply.size;
    return true;
}

static void block(struct session_changes *own, const struct request *request, struct bytes frame,
                  struct change_reply reply)
{
    struct blocked_change *blocked = memory_allocate(sizeof *blocked + frame.size);
    blocked->reply = reply;
    blocked->confirmed = request->confirmed;
    blocked->method = request->method;
    memcpy(blocked->frame, frame.data, frame.size);
    TAILQ_INSERT_TAIL(&own->blocked, blocked, in_session);
    own->blocked_count++;
    buffers_charge(mailbox_connection(own->mailbox), sizeof *blocked + frame.size);
}

static void remove_blocked(struct session_changes *own, struct blocked_change *blocked)
{
    TAILQ_REMOVE(&own->blocked, blocked, in_session);
    own->blocked_count--;
    buffers_refund(mailbox_connection(own->mailbox), sizeof *blocked + blocked->reply.size);
    free(blocked);
}

/* NULL, or the rule of the protocol that the session's next change breaks. */
static const char *broken_rule(const struct session_changes *own, const struct request *request)
{
    /* Otherwise one batch could make, and then forget, gigabytes of results on every replica. */
    if (request->confirmed > results_of(own)->applied)
        return "a session confirmed a result that it cannot have";
    uint64_t confirmed = MAX(request->confirmed, results_of(own)->confirmed);
    if (request->number - confirmed > WINDOW_REQUESTS || own->bytes > WINDOW_BYTES)
        return "a session went past its window of 1024 requests or 8 MiB";
    return NULL;
}

static bool take_in(struct changes *changes, struct session_changes *own,
                    const struct rpc_message *message, const struct request *request,
                    uint64_t last_allowed)
{
    const char *rule = broken_rule(own, request);
    if (rule != NULL) {
        client_connection_dismiss(mailbox_connection(own->mailbox), rule);
        return false;
    }
    struct change_reply reply = {changes->context->runtime->now_ms, message->id,
                                 (uint32_t)message->frame.size, .wanted = true};
    own->bytes += reply.size;
    if (own->blocked_count == 0 && request->number <= last_allowed &&
        may_use_log(changes, own, reply.size) &&
        try_to_enter(changes, own, request, message->frame, reply))
        return true;
    block(own, request, message->frame, reply);
    return false;
}

static void refuse_too_new(const struct changes *changes, const struct session_changes *own,
                           uint32_t id)
{
    struct refusal refusal;
    version_gate_refuse(changes->context->version, &refusal);
    reply_refusal(mailbox_connection(own->mailbox), id, &refusal.failure);
}

static enum pawl_status status_of(struct decoder *decoder, struct bytes outcome)
{
    size_t size = 0;
    struct failure failure;
    decoder_clear(decoder);
    bool failed =
        frame_scan(&(struct frame_scanner){0}, outcome, outcome.size, &size) == FRAME_COMPLETE &&
        decoder_read(decoder, bytes_of(outcome.data, size), &failure_schema, &failure);
    return failed ? failure.status : PAWL_OK;
}

/* The cell version may have risen since the change was logged. A stand-in is then known by its
 * refusal, that a handle is closed, unless that is true of the request's own handle. */
static bool was_stood_in_for(struct changes *changes, const struct session *session,
                             const struct request *request, struct bytes outcome)
{
    if (request_least_version(request) == CELL_VERSION_1 ||
        status_of(&changes->decoder, outcome) != PAWL_HANDLE_CLOSED)
        return false;
    if (request->handle == 0 || request->method == METHOD_OPEN) return true;
    struct caller caller = {session->id, session->origin.principal};
    struct request stat = {METHOD_STAT, .handle = request->handle};
    struct refusal refusal;
    return handles_read(changes->context->handles, &caller, &stat, &(struct result){0}, &refusal) !=
           PAWL_HANDLE_CLOSED;
}

static void replay(struct changes *changes, struct session_changes *own, uint32_t id,
                   const struct request *request)
{
    struct bytes outcome = result_cache_find(results_of(own), request->number);
    if (!version_gate_admits(changes->context->version, request) ||
        was_stood_in_for(changes, own->mailbox->session, request, outcome)) {
        refuse_too_new(changes, own, id);
        return;
    }
    if (outcome.size > 0) {
        changes->context->statistics->replayed_results++;
        reply_outcome(mailbox_connection(own->mailbox), id, outcome);
        return;
    }
    struct refusal refusal;
    refuse(&refusal, PAWL_OUT_OF_ORDER,
           "that number is used, and its result was confirmed: use the next");
    reply_refusal(mailbox_connection(own->mailbox), id, &refusal.failure);
}

bool changes_on_request(struct changes *changes, struct session_changes *own,
                        const struct rpc_message *message, const struct request *request,
                        uint64_t last_allowed)
{
    uint64_t applied = results_of(own)->applied;
    if (request->number <= applied) {
        replay(changes, own, message->id, request);
    } else if (request->number - applied <= in_flight(own)) {
        struct change_reply *reply = reply_at(own, request->number - applied - 1);
        reply->id = message->id;
        reply->wanted = true;
    } else if (request->number == changes_last_number(own) + 1) {
        return take_in(changes, own, message, request, last_allowed);
    } else {
        reply_status(mailbox_connection(own->mailbox), message->id, PAWL_OUT_OF_ORDER, 0);
    }
    return false;
}

void changes_retry(struct changes *changes, struct session_changes *own, uint64_t last_allowed)
{
    struct blocked_change *blocked = NULL;
    struct blocked_change *next = NULL;
    TAILQ_FOREACH_SAFE (blocked, &own->blocked, in_session, next) {
        /* The cheap tests go first: this runs after every batch, and a large transaction takes
         * milliseconds to decode. A change that lacks room for its result must not queue for the
         * log, where it could excuse a dead session for ever. */
        uint64_t number = results_of(own)->applied + in_flight(own) + 1;
        if (number > last_allowed || cache_still_blocks(changes->cache, own->hold) ||
            has_used_its_share(changes, own, blocked->reply.size) ||
            lacks_room_for_result(changes, own, blocked->method, blocked->confirmed) ||
            !may_use_log(changes, own, blocked->reply.size))
            break;
        struct bytes frame = bytes_of(blocked->frame, blocked->reply.size);
        struct bytes rest = frame;
        struct entry entry;
        decoder_clear(&changes->decoder);
        INVARIANT(entries_read(&changes->decoder, &rest, &entry));
        if (!try_to_enter(changes, own, &entry.request, frame, blocked->reply)) break;
        remove_blocked(own, blocked);
    }
    own->has_turn = false;
}

static struct change_reply take_first_reply(struct changes *changes, struct session_changes *own)
{
    INVARIANT(in_flight(own) > 0);
    struct change_reply reply = *reply_at(own, 0);
    changes->in_flight--;
    changes->in_flight_bytes -= reply.size;
    own->bytes -= reply.size;
    own->replies_start += sizeof reply;
    if (own->replies_start >= own->replies.size / 2) {
        buffer_consume(&own->replies, own->replies_start);
        own->replies_start = 0;
        if (own->replies.size == 0) buffer_clear(&own->replies, IDLE_REPLIES_CAPACITY);
    }
    return reply;
}

bool changes_on_applied(struct changes *changes, struct session_changes *own, uint32_t *id)
{
    const struct master_context *context = changes->context;
    struct change_reply reply = take_first_reply(changes, own);
    if (!reply.wanted) return false;
    statistics_note_latency(context->statistics, context->runtime->now_ms - reply.arrived_ms);
    if (reply.too_new) refuse_too_new(changes, own, reply.id);
    *id = reply.id;
    return !reply.too_new;
}

void changes_on_moved(struct changes *changes, struct session_changes *own)
{
    while (in_flight(own) > 0) take_first_reply(changes, own);
}

void changes_on_confirmed(struct changes *changes, struct session_changes *own, uint64_t number)
{
    const struct result_cache *results = results_of(own);
    if (number <= MAX(results->confirmed, own->confirming) || number > results->applied) return;
    /* A few results can wait to be confirmed by the next change, unless that change is blocked:
     * it may be waiting for the very room that they take. */
    if (result_cache_kept(results).size < IDLE_RESULT_BYTES && own->blocked_count == 0) return;
    own->confirming = number;
    batches_enter(
        changes->batches,
        &(struct entry){ENTRY_CONFIRM, .session = own->mailbox->session->id, .number = number});
}

void changes_drop(struct changes *changes, struct session_changes *own, enum pawl_status status)
{
    struct client_connection *connection = mailbox_connection(own->mailbox);
    for (size_t i = 0; i < in_flight(own); i++) {
        struct change_reply *reply = reply_at(own, i);
        if (reply->wanted && status != PAWL_OK) reply_status(connection, reply->id, status, 0);
        reply->wanted = false;
    }
    struct blocked_change *blocked = NULL;
    struct blocked_change *next = NULL;
    TAILQ_FOREACH_SAFE (blocked, &own->blocked, in_session, next) {
        if (status != PAWL_OK) reply_status(connection, blocked->reply.id, status, 0);
        own->bytes -= blocked->reply.size;
        remove_blocked(own, blocked);
    }
    cache_release(changes->cache, &own->hold);
    clients_dequeue(changes->clients, own->mailbox->client, &own->place);
}
