/* Connections: framing, and handing each answer to whoever asked. */
#include "client/core/state.h"
#include "common/base/invariant.h"

#include <stdlib.h>

/* With this much unsent, only renewals are added, so that they never wait behind much. */
#define CONGESTED_BYTES ((size_t)128 * 1024)
#define KEPT_BYTES ((size_t)512 * 1024)

struct client_link *client_link_dial(struct client *client, const char *address)
{
    struct client_link *link = memory_zeroed(sizeof *link);
    link->deadline_ms = CLIENT_NEVER;
    TAILQ_INSERT_TAIL(&client->links, link, entry);
    link->connection = client->effects.dial(client->effects.context, link, address);
    client->needs_flush = true;
    return link;
}

static void drop_exchanges(struct client_link *link)
{
    for (size_t id = 1; id < link->exchanges.count; id++) {
        const struct client_exchange *exchange = &link->exchanges.items[id];
        if (!exchange->used) continue;
        if (exchange->call != NULL) exchange->call->exchange = 0;
        if (exchange->session == NULL) continue;
        exchange->session->renewals--;
        client_session_retire(exchange->session);
    }
}

static void retire(struct client *client, struct client_link *link)
{
    link->closed = true;
    TAILQ_REMOVE(&client->links, link, entry);
    TAILQ_INSERT_TAIL(&client->closed_links, link, entry);
    client->needs_flush = true;
    drop_exchanges(link);
    if (link->peer != NULL) link->peer->link = NULL;
    if (link == client->master) client_search_on_master_lost(client);
}

void client_link_close(struct client *client, struct client_link *link)
{
    client->effects.close(client->effects.context, link->connection);
    retire(client, link);
}

static void report_failure(struct client *client, struct client_link *link, enum pawl_status status,
                           struct text reason)
{
    if (link->probe != NULL)
        client_survey_on_failure(link->probe, status, reason);
    else
        client_peer_on_failure(client, link->peer, status, reason);
}

void client_link_fail(struct client *client, struct client_link *link, enum pawl_status status,
                      struct text reason)
{
    client_link_close(client, link);
    report_failure(client, link, status, reason);
}

void client_on_closed(struct client *client, struct client_link *link, enum pawl_status status,
                      const char *reason, uint64_t now_ms)
{
    client->now_ms = now_ms;
    retire(client, link);
    report_failure(client, link, status, text_of(reason));
}

void client_on_connected(struct client *client, struct client_link *link, uint32_t replica,
                         uint64_t now_ms)
{
    client->now_ms = now_ms;
    link->replica = replica;
    struct request hello = {.method = METHOD_HELLO,
                            .hello.version = PROTOCOL_VERSION,
                            .hello.lineage = client->lineage};
    client_link_ask(client, link, &hello, NULL);
}

static void add_exchanges(struct client_link *link)
{
    size_t old_count = link->exchanges.count > 0 ? link->exchanges.count : 1;
    link->exchanges.count = 4 * old_count;
    link->exchanges.items =
        memory_resize(link->exchanges.items, link->exchanges.count * sizeof *link->exchanges.items);
    for (size_t id = link->exchanges.count - 1; id >= old_count; id--) {
        link->exchanges.items[id] = (struct client_exchange){.next_free = link->first_free};
        link->first_free = (uint32_t)id;
    }
}

static bool is_renewal(enum method method)
{
    return method == METHOD_KEEPALIVE || method == METHOD_ATTACH;
}

uint32_t client_link_expect(struct client *client, struct client_link *link,
                            struct client_exchange exchange)
{
    if (link->first_free == 0) add_exchanges(link);
    uint32_t id = link->first_free;
    link->first_free = link->exchanges.items[id].next_free;
    exchange.used = true;
    exchange.sent_ms = client->now_ms;
    link->exchanges.items[id] = exchange;
    if (exchange.method != METHOD_LOCATE && link->waiting++ == 0)
        link->progress_ms = client->now_ms;
    link->waiting_bytes += exchange.size;
    link->renewals += is_renewal(exchange.method);
    if (exchange.call != NULL) exchange.call->exchange = id;
    client->needs_flush = true;
    return id;
}

void client_link_ask(struct client *client, struct client_link *link, const struct request *request,
                     struct client_session *session)
{
    struct client_exchange exchange = {.method = request->method, .session = session};
    request_write(&link->output, client_link_expect(client, link, exchange), request);
}

void client_link_send_call(struct client_call *call, const uint64_t *header, size_t header_count)
{
    struct client_link *link = call->client->master;
    struct client_exchange exchange = {.method = call->method, .size = call->size, .call = call};
    struct text name = methods[call->method].name;
    msgpack_packer packer = codec_packer(&link->output);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint32(&packer, RPC_REQUEST);
    msgpack_pack_uint32(&packer, client_link_expect(call->client, link, exchange));
    msgpack_pack_str_with_body(&packer, name.data, name.size);
    msgpack_pack_array(&packer, header_count + call->field_count);
    for (size_t i = 0; i < header_count; i++) msgpack_pack_uint64(&packer, header[i]);
    buffer_append(&link->output, call->fields, call->size);
}

void client_link_forget(struct client_call *call)
{
    if (call->exchange != 0) call->client->master->exchanges.items[call->exchange].call = NULL;
    call->exchange = 0;
}

bool client_link_is_congested(const struct client_link *link)
{
    return link->backlog + link->output.size >= CONGESTED_BYTES;
}

void client_on_drained(struct client *client, struct client_link *link)
{
    link->backlog = 0;
    client->needs_flush = true;
}

void client_links_flush(struct client *client)
{
    struct client_link *link;
    TAILQ_FOREACH (link, &client->links, entry) {
        if (link->output.size == 0) continue;
        link->backlog = client->effects.send(client->effects.context, link->connection,
                                             buffer_bytes(&link->output));
        buffer_clear(&link->output, KEPT_BYTES);
    }
    while ((link = TAILQ_FIRST(&client->closed_links)) != NULL) {
        TAILQ_REMOVE(&client->closed_links, link, entry);
        buffer_free(&link->output);
        buffer_free(&link->input);
        free(link->exchanges.items);
        free(link);
    }
}

void client_response_read(struct client *client, struct bytes frame, struct client_outcome *outcome)
{
    struct rpc_message message;
    INVARIANT(rpc_read(&client->decoder, &(struct frame_scanner){0}, frame, CLIENT_MAX_FRAME,
                       &message) == FRAME_COMPLETE);
    INVARIANT(response_read(&client->decoder, &message, outcome->method, &outcome->result,
                            &outcome->failure));
}

static struct client_exchange take_exchange(struct client *client, struct client_link *link,
                                            uint32_t id)
{
    struct client_exchange exchange = link->exchanges.items[id];
    link->exchanges.items[id] = (struct client_exchange){.next_free = link->first_free};
    link->first_free = id;
    link->waiting_bytes -= exchange.size;
    link->renewals -= is_renewal(exchange.method);
    if (exchange.call != NULL) exchange.call->exchange = 0;
    if (exchange.method == METHOD_LOCATE) return exchange;
    link->waiting--;
    link->progress_ms = client->now_ms;
    return exchange;
}

/* These say that nothing was done, and that a fresh start will mend it. An ended session's requests
 * get them too, which must not cost the other sessions their link. */
static bool is_misdirected(const struct client_exchange *exchange, enum pawl_status status)
{
    bool wanted = exchange->call != NULL ||
                  (exchange->session != NULL && exchange->session->phase != SESSION_ENDED);
    return wanted && status >= PAWL_NOT_MASTER && status <= PAWL_OUT_OF_ORDER;
}

static void route_answer(struct client *client, struct client_link *link,
                         const struct client_exchange *exchange,
                         const struct client_outcome *outcome, struct bytes frame)
{
    if (link->probe != NULL) {
        client_survey_on_answer(link->probe, outcome, frame);
        return;
    }
    if (exchange->method == METHOD_HELLO || exchange->method == METHOD_LOCATE) {
        client_search_on_view(client, link, outcome);
        return;
    }
    link->peer->failures = 0;
    if (outcome->result.member_changes > link->member_changes) {
        link->member_changes = outcome->result.member_changes;
        link->members_are_stale = client->needs_flush = true;
    }
    if (exchange->session != NULL)
        client_lease_on_answer(exchange, outcome);
    else if (exchange->call != NULL && exchange->call->session != NULL)
        client_queue_on_answer(exchange->call, outcome, frame);
    else if (exchange->call != NULL)
        client_operation_on_answer(exchange->call, outcome);
}

static bool on_response(struct client *client, struct client_link *link,
                        const struct rpc_message *message)
{
    uint32_t id = message->id;
    if (id == 0 || id >= link->exchanges.count || !link->exchanges.items[id].used) return false;
    const struct client_exchange *expected = &link->exchanges.items[id];
    struct client_outcome outcome = {.method = expected->method};
    if (!response_read(&client->decoder, message, outcome.method, &outcome.result,
                       &outcome.failure))
        return false;
    if (is_misdirected(expected, outcome.failure.status)) {
        if (methods[outcome.method].class == CLASS_CALL) expected->call->sends--;
        /* Another process has attached this session. The refusal names the attempt to outbid. */
        if (outcome.method == METHOD_ATTACH && outcome.failure.status == PAWL_NOT_ATTACHED &&
            outcome.failure.detail > expected->session->attempt)
            expected->session->attempt = outcome.failure.detail;
        client_link_fail(client, link, PAWL_NOT_SENT, outcome.failure.message);
        return true;
    }
    struct client_exchange exchange = take_exchange(client, link, id);
    route_answer(client, link, &exchange, &outcome, message->frame);
    return true;
}

static bool on_message(struct client *client, struct client_link *link,
                       const struct rpc_message *message)
{
    if (message->type == RPC_RESPONSE) return on_response(client, link, message);
    if (message->type != RPC_NOTIFICATION) return false;
    struct notice notice;
    enum pawl_status status = notice_read(&client->decoder, message, &notice);
    if (status == PAWL_OK && link == client->master) client_session_on_notice(client, &notice);
    return status != PAWL_INVALID;
}

/* Returns what is left: the start of a frame. */
static struct bytes read_frames(struct client *client, struct client_link *link, struct bytes input)
{
    while (input.size > 0 && !link->closed) {
        struct rpc_message message;
        enum frame_state state =
            rpc_read(&client->decoder, &link->scanner, input, CLIENT_MAX_FRAME, &message);
        if (state == FRAME_PARTIAL) break;
        if (state == FRAME_COMPLETE && on_message(client, link, &message))
            input = bytes_after(input, message.frame.size);
        else
            client_link_fail(client, link, PAWL_NOT_SENT, TEXT("it sent a malformed message"));
        decoder_clear(&client->decoder);
    }
    return input;
}

void client_on_input(struct client *client, struct client_link *link, struct bytes input,
                     uint64_t now_ms)
{
    client->now_ms = now_ms;
    link->heard_ms = now_ms;
    if (link->input.size == 0) {
        struct bytes rest = read_frames(client, link, input);
        if (!link->closed) buffer_append(&link->input, rest.data, rest.size);
        return;
    }
    buffer_append(&link->input, input.data, input.size);
    size_t left = read_frames(client, link, buffer_bytes(&link->input)).size;
    if (left == 0)
        buffer_clear(&link->input, KEPT_BYTES);
    else if (left < link->input.size)
        buffer_consume(&link->input, link->input.size - left);
}
