#include "client/core/transport/link.h"

#include "common/base/invariant.h"

#include <stdlib.h>

#define CONGESTED_BYTES ((size_t)128 * 1024)
#define KEPT_BYTES ((size_t)512 * 1024)

void client_transport_init(struct client_transport *transport, struct client_runtime *runtime,
                           uint64_t lineage)
{
    *transport = (struct client_transport){.runtime = runtime, .lineage = lineage};
    TAILQ_INIT(&transport->links);
    TAILQ_INIT(&transport->closed);
}

void client_transport_flush(struct client_transport *transport)
{
    const struct client_effects *effects = &transport->runtime->effects;
    struct client_link *link;
    TAILQ_FOREACH (link, &transport->links, entry) {
        if (link->output.size == 0) continue;
        link->backlog =
            effects->send(effects->context, link->connection, buffer_bytes(&link->output));
        buffer_clear(&link->output, KEPT_BYTES);
    }
    while ((link = TAILQ_FIRST(&transport->closed)) != NULL) {
        TAILQ_REMOVE(&transport->closed, link, entry);
        buffer_free(&link->output);
        buffer_free(&link->input);
        free(link->exchanges.items);
        free(link);
    }
}

struct client_link *client_link_dial(struct client_transport *transport, const char *address,
                                     const struct link_listener *listener, void *owner)
{
    struct client_runtime *runtime = transport->runtime;
    struct client_link *link = memory_allocate(sizeof *link);
    *link = (struct client_link){.transport = transport, .listener = listener, .owner = owner};
    TAILQ_INSERT_TAIL(&transport->links, link, entry);
    link->connection = runtime->effects.dial(runtime->effects.context, link, address);
    runtime->needs_flush = true;
    return link;
}

static void retire(struct client_link *link)
{
    INVARIANT(!link->closed);
    link->closed = true;
    TAILQ_REMOVE(&link->transport->links, link, entry);
    TAILQ_INSERT_TAIL(&link->transport->closed, link, entry);
    link->transport->runtime->needs_flush = true;
    for (size_t id = 1; id < link->exchanges.count; id++)
        if (link->exchanges.items[id].call != NULL) link->exchanges.items[id].call->link = NULL;
}

void client_link_close(struct client_link *link)
{
    const struct client_effects *effects = &link->transport->runtime->effects;
    effects->close(effects->context, link->connection);
    retire(link);
}

void client_link_fail(struct client_link *link, enum pawl_status status, struct text reason)
{
    client_link_close(link);
    link->listener->on_failure(link, status, reason);
}

void client_link_on_closed(struct client_link *link, enum pawl_status status, struct text reason)
{
    retire(link);
    link->listener->on_failure(link, status, reason);
}

void client_link_on_connected(struct client_link *link, uint32_t replica)
{
    link->replica = replica;
    struct request hello = {
        .method = METHOD_HELLO,
        .hello = {.version = PROTOCOL_VERSION, .lineage = link->transport->lineage}};
    client_link_ask(link, &hello, NULL, NULL);
}

static void grow_exchanges(struct client_link *link)
{
    size_t old_count = link->exchanges.count > 0 ? link->exchanges.count : 1;
    link->exchanges.count = 4 * old_count;
    link->exchanges.items =
        memory_resize(link->exchanges.items, link->exchanges.count * sizeof *link->exchanges.items);
    for (size_t id = link->exchanges.count - 1; id >= old_count; id--) {
        link->exchanges.items[id] = (struct link_exchange){.next_free = link->first_free};
        link->first_free = (uint32_t)id;
    }
}

static bool is_renewal(enum method method)
{
    return method == METHOD_KEEPALIVE || method == METHOD_ATTACH;
}

/* Returns the id for the request. */
static uint32_t begin_exchange(struct client_link *link, struct link_exchange exchange)
{
    struct client_runtime *runtime = link->transport->runtime;
    if (link->first_free == 0) grow_exchanges(link);
    uint32_t id = link->first_free;
    link->first_free = link->exchanges.items[id].next_free;
    exchange.used = true;
    exchange.sent_ms = runtime->now_ms;
    link->exchanges.items[id] = exchange;
    if (exchange.method != METHOD_LOCATE && link->waiting++ == 0)
        link->progress_ms = runtime->now_ms;
    link->waiting_bytes += exchange.size;
    link->renewals += exchange.routine;
    if (exchange.call != NULL) {
        INVARIANT(exchange.call->link == NULL);
        exchange.call->link = link;
        exchange.call->exchange = id;
    }
    runtime->needs_flush = true;
    return id;
}

static struct link_exchange end_exchange(struct client_link *link, uint32_t id)
{
    struct link_exchange exchange = link->exchanges.items[id];
    link->exchanges.items[id] = (struct link_exchange){.next_free = link->first_free};
    link->first_free = id;
    link->waiting_bytes -= exchange.size;
    link->renewals -= exchange.routine;
    if (exchange.call != NULL) exchange.call->link = NULL;
    if (exchange.method == METHOD_LOCATE) return exchange;
    link->waiting--;
    link->progress_ms = link->transport->runtime->now_ms;
    return exchange;
}

void client_link_ask(struct client_link *link, const struct request *request,
                     struct client_call *call, void *asker)
{
    struct link_exchange exchange = {.method = request->method,
                                     .routine = is_renewal(request->method),
                                     .call = call,
                                     .asker = asker};
    request_write(&link->output, begin_exchange(link, exchange), request);
}

void client_link_ask_for_caller(struct client_link *link, const struct request *request,
                                void *asker)
{
    struct link_exchange exchange = {.method = request->method, .asker = asker};
    request_write(&link->output, begin_exchange(link, exchange), request);
}

void client_link_send_call(struct client_link *link, struct client_call *call,
                           const struct session_header *header)
{
    struct link_exchange exchange = {
        .method = call->method, .size = (uint32_t)call->fields.size, .call = call};
    struct text name = methods[call->method].name;
    msgpack_packer packer = codec_packer(&link->output);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint32(&packer, RPC_REQUEST);
    msgpack_pack_uint32(&packer, begin_exchange(link, exchange));
    msgpack_pack_str_with_body(&packer, name.data, name.size);
    msgpack_pack_array(&packer, (header != NULL ? SESSION_FIELDS : 0) + call->field_count);
    if (header != NULL) {
        msgpack_pack_uint64(&packer, header->session);
        msgpack_pack_uint64(&packer, header->epoch);
        msgpack_pack_uint64(&packer, header->number);
        msgpack_pack_uint64(&packer, header->confirmed);
    }
    buffer_append(&link->output, call->fields.data, call->fields.size);
}

void client_link_forget(struct client_call *call)
{
    if (call->link != NULL) call->link->exchanges.items[call->exchange].call = NULL;
    call->link = NULL;
}

bool client_link_is_congested(const struct client_link *link)
{
    return link->backlog + link->output.size >= CONGESTED_BYTES;
}

void client_link_on_drained(struct client_link *link)
{
    link->backlog = 0;
    link->transport->runtime->needs_flush = true;
}

void client_response_read(struct client_runtime *runtime, struct bytes frame,
                          struct client_outcome *outcome)
{
    struct rpc_message message;
    INVARIANT(rpc_read(&runtime->decoder, &(struct frame_scanner){0}, frame, CLIENT_MAX_FRAME,
                       &message) == FRAME_COMPLETE);
    INVARIANT(response_read(&runtime->decoder, &message, outcome->method, &outcome->result,
                            &outcome->failure));
}

static bool on_response(struct client_link *link, const struct rpc_message *message)
{
    uint32_t id = message->id;
    if (id == 0 || id >= link->exchanges.count || !link->exchanges.items[id].used) return false;
    struct link_answer answer = {.outcome.method = link->exchanges.items[id].method,
                                 .frame = message->frame};
    if (!response_read(&link->transport->runtime->decoder, message, answer.outcome.method,
                       &answer.outcome.result, &answer.outcome.failure))
        return false;
    answer.exchange = end_exchange(link, id);
    link->listener->on_answer(link, &answer);
    return true;
}

/* False if the message is malformed. */
static bool on_message(struct client_link *link, const struct rpc_message *message)
{
    if (message->type == RPC_RESPONSE) return on_response(link, message);
    if (message->type != RPC_NOTIFICATION) return false;
    struct notice notice;
    enum pawl_status status = notice_read(&link->transport->runtime->decoder, message, &notice);
    if (status == PAWL_OK && link->listener->on_notice != NULL)
        link->listener->on_notice(link, &notice);
    return status != PAWL_INVALID;
}

/* Returns what is left: the start of a frame. */
static struct bytes read_frames(struct client_link *link, struct bytes input)
{
    struct decoder *decoder = &link->transport->runtime->decoder;
    while (input.size > 0 && !link->closed) {
        struct rpc_message message;
        enum frame_state state =
            rpc_read(decoder, &link->scanner, input, CLIENT_MAX_FRAME, &message);
        if (state == FRAME_PARTIAL) break;
        if (state == FRAME_COMPLETE && on_message(link, &message))
            input = bytes_after(input, message.frame.size);
        else
            client_link_fail(link, PAWL_NOT_SENT, TEXT("it sent a malformed message"));
        decoder_clear(decoder);
    }
    return input;
}

void client_link_on_input(struct client_link *link, struct bytes input)
{
    link->heard_ms = link->transport->runtime->now_ms;
    if (link->input.size == 0) {
        struct bytes rest = read_frames(link, input);
        if (!link->closed) buffer_append(&link->input, rest.data, rest.size);
        return;
    }
    buffer_append(&link->input, input.data, input.size);
    size_t left = read_frames(link, buffer_bytes(&link->input)).size;
    if (left == 0)
        buffer_clear(&link->input, KEPT_BYTES);
    else if (left < link->input.size)
        buffer_consume(&link->input, link->input.size - left);
}
