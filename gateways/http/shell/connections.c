#include "gateways/http/shell/connections.h"

#include "common/base/memory.h"
#include "common/service/throttle.h"
#include "gateways/http/shell/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* With no room, a newcomer takes the place of one that has asked nothing for so long. */
    YIELD_AFTER_MS = 1000
};

static const struct http_refusal
    too_slow = {408, "too_slow", "the request did not arrive in time, and nothing was done"},
    no_room = {503, "overloaded", "the gateway has as many connections as it allows; try again"},
    no_memory = {503, "overloaded", "the gateway has no memory left for this body; try again"};

struct connections {
    struct connections_settings settings;
    struct http_gateway *core;
    struct connection_commons commons;
    TAILQ_HEAD(, connection) all;
    struct connections_statistics statistics;
    struct rate_limit warnings;
};

static struct connections *owner_of(const struct connection *connection)
{
    return CONTAINER_OF(connection->commons, struct connections, commons);
}

/* ---- The core's effects ---- */

static void effect_answer(void *context, void *socket, const struct http_answer *answer)
{
    (void)context;
    connection_answer(socket, answer, NULL);
}

static size_t effect_send(void *context, void *socket, struct bytes bytes)
{
    (void)context;
    struct connection *connection = socket;
    if (bytes.size > 0) connection_stream(connection, bytes);
    return connection->backlog_bytes;
}

static void effect_finish(void *context, void *socket)
{
    (void)context;
    connection_stream(socket, (struct bytes){0});
}

/* ---- Requests ---- */

static void refuse(struct connection *connection, const struct http_refusal *refusal)
{
    struct connections *connections = owner_of(connection);
    connections->statistics.refused++;
    /* The target may hold a secret, so it is never logged. Browsers open connections in advance,
     * so one that stays silent is no news. */
    if (refusal != &too_slow || connection_weight(connection) > 0)
        throttle_warn(&connections->warnings, "refused a request from %s with %u: %s",
                      connection->address, refusal->status, refusal->message);
    connection_refuse(connection, refusal);
}

static bool has_reached(struct visitor *visitor, const char *host)
{
    struct connection *connection = CONTAINER_OF(visitor, struct connection, visitor);
    if (connection->known_host != NULL && strcmp(connection->known_host, host) == 0) return true;
    if (!guest_has_reached(connection->guest, host)) return false;
    free(connection->known_host);
    connection->known_host = text_copy(text_of(host));
    return true;
}

/* Before the body, so that a stranger cannot make the gateway read one. */
static void judge_head(struct connection *connection)
{
    const struct request_head *head = &connection->reader.head;
    bool is_head = strcmp(head->method, "HEAD") == 0;
    connection->manner = (struct manner){is_head, head->is_version_1_0, head->keeps_alive};
    if (is_head || strcmp(head->method, "GET") == 0) connection->page = page_find(head->target);
    const struct http_refusal *refusal =
        guard_judge(owner_of(connection)->settings.guard, &connection->visitor, head,
                    connection->page != NULL, &connection->standing);
    if (refusal != NULL) {
        refuse(connection, refusal);
        return;
    }
    if (head->expects_continue)
        guest_send(NULL, connection->guest, text_bytes(TEXT("HTTP/1.1 100 Continue\r\n\r\n")));
    connection_enter(connection, CONNECTION_READING_BODY);
}

static void serve_page(struct connection *connection)
{
    const struct page *page = connection->page;
    struct http_answer answer = {200, page->content_type, .body = page->contents};
    char cookie[128];
    struct http_field field = {"Set-Cookie", cookie};
    if (connection->standing == STANDING_CALLER && !connection->visitor.has_principal) {
        snprintf(cookie, sizeof cookie, "%s; HttpOnly; SameSite=Lax",
                 owner_of(connection)->settings.guard->token.pass);
        answer.fields = &field;
        answer.field_count = 1;
    }
    connection_answer(connection, &answer, page_policy);
}

static void pass_on(struct connection *connection)
{
    const struct request_head *head = &connection->reader.head;
    const struct identity *identity = &connection->identity;
    struct http_request request = {
        .method = text_of(head->method),
        .target = text_of(head->target),
        .body = reader_body(&connection->reader),
        .caller = {.principal = text_of(identity->name),
                   .issued_us = identity->issued_us,
                   .expires_s = identity->expires_s,
                   .address = text_of(connection->address),
                   .is_stranger = connection->standing != STANDING_CALLER},
    };
    for (size_t i = 0; i < HTTP_HEADER_COUNT; i++) request.headers[i] = text_of(head->headers[i]);
    connection_enter(connection, CONNECTION_WAITING);
    connection->exchange = http_gateway_take(owner_of(connection)->core, connection, &request,
                                             connection->commons->now_ms);
}

/* False if it needs more input. */
static bool read_some(struct connection *connection, struct bytes *input)
{
    if (connection->stage == CONNECTION_IDLE) {
        reader_skip_empty_lines(input);
        if (input->size == 0) return false;
        connection->manner = (struct manner){0};
        connection->page = NULL;
        connection_enter(connection, CONNECTION_READING_HEAD);
    }
    struct reader *reader = &connection->reader;
    enum reading reading = reader_take(reader, input);
    connection_weigh(connection, &connection->body_bytes, reader_body(reader).size);
    if (reading == READING_IS_REFUSED) {
        refuse(connection, reader->refusal);
    } else if (connection->body_bytes > 0 &&
               connection->commons->memory_bytes > owner_of(connection)->settings.memory_bytes) {
        refuse(connection, &no_memory);
    } else if (reading == READING_HAS_HEAD) {
        judge_head(connection);
    } else if (reading == READING_IS_WHOLE) {
        (connection->page != NULL ? serve_page : pass_on)(connection);
        reader_reset(reader);
    } else if (connection->stage == CONNECTION_READING_BODY) {
        connection_enter(connection, CONNECTION_READING_BODY);
    }
    return reading != READING_NEEDS_MORE;
}

size_t connections_on_input(void *handle, struct bytes input, uint64_t now_ms)
{
    struct connection *connection = handle;
    connection->commons->now_ms = now_ms;
    connection_weigh(connection, &connection->input_bytes, 0);
    struct bytes rest = input;
    while (connection->stage <= CONNECTION_READING_BODY && read_some(connection, &rest)) continue;
    if (connection->stage > CONNECTION_READING_BODY) {
        /* Reading goes on while a request waits, since that is how a hang-up is noticed. */
        if (!connection->manner.keeps_alive) rest.size = 0;
        if (rest.size > PARSER_MAX_HEAD) guest_pause(NULL, connection->guest, true);
    }
    connection_weigh(connection, &connection->input_bytes, rest.size);
    return input.size - rest.size;
}

void connections_on_drained(void *handle, uint64_t now_ms)
{
    struct connection *connection = handle;
    connection->commons->now_ms = now_ms;
    connection_on_drained(connection);
    if (connection->stage == CONNECTION_STREAMING) http_on_drained(connection->exchange, now_ms);
}

/* ---- Coming and going ---- */

static void forget(struct connection *connection)
{
    struct connections *connections = owner_of(connection);
    if (connection->exchange != NULL)
        http_on_closed(connection->exchange, connections->commons.now_ms);
    connection_end(connection);
    TAILQ_REMOVE(&connections->all, connection, entry);
    connections->statistics.connections--;
    reader_reset(&connection->reader);
    free(connection->known_host);
    free(connection);
}

void connections_on_closed(void *handle, uint64_t now_ms)
{
    struct connection *connection = handle;
    connection->commons->now_ms = now_ms;
    forget(connection);
}

static void close_connection(struct connection *connection, bool gently)
{
    struct guest *guest = connection->guest;
    forget(connection);
    guest_close(NULL, guest, gently);
}

static void drop(struct connection *connection, const char *reason)
{
    struct connections *connections = owner_of(connection);
    connections->statistics.dropped++;
    throttle_warn(&connections->warnings, "dropped %s: %s", connection->address, reason);
    close_connection(connection, false);
}

static bool make_room(struct connections *connections)
{
    if (connections->statistics.connections <= connections->settings.max_connections) return true;
    struct connection *oldest = TAILQ_FIRST(&connections->commons.unproven);
    if (connections->commons.now_ms < oldest->stage_ms + YIELD_AFTER_MS) return false;
    close_connection(oldest, false);
    return true;
}

void *connections_accept(struct connections *connections, struct guest *guest,
                         const struct guest_origin *origin, uint64_t now_ms)
{
    connections->commons.now_ms = now_ms;
    struct connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct connection){
        .commons = &connections->commons,
        .guest = guest,
        .visitor = {origin->is_encrypted, origin->principal != NULL, has_reached},
        .reader = {connections->settings.parsers},
    };
    if (origin->principal != NULL) connection->identity = *origin->principal;
    snprintf(connection->address, sizeof connection->address, "%.*s",
             TEXT_ARGUMENTS(origin->address));
    TAILQ_INSERT_TAIL(&connections->all, connection, entry);
    connections->statistics.connections++;
    connection_begin(connection);
    if (make_room(connections)) return connection;
    connections->statistics.turned_away++;
    refuse(connection, &no_room);
    forget(connection);
    return NULL;
}

static void on_deadline(struct connection *connection)
{
    if (connection->stage == CONNECTION_READING_HEAD ||
        connection->stage == CONNECTION_READING_BODY)
        refuse(connection, &too_slow);
    else if (connection->stage == CONNECTION_IDLE || connection->stage == CONNECTION_CLOSING)
        close_connection(connection, true);
    else
        drop(connection, "it does not read what it is sent");
}

/* While the sum is over the limit, some connection is over an equal share of it. */
static void shed_weight(struct connections *connections)
{
    uint64_t limit = connections->settings.memory_bytes;
    if (connections->commons.memory_bytes <= limit) return;
    uint64_t share = limit / connections->statistics.connections;
    struct connection *connection;
    struct connection *next;
    TAILQ_FOREACH_SAFE (connection, &connections->all, entry, next) {
        if (connections->commons.memory_bytes > limit && connection_weight(connection) > share)
            drop(connection, "the gateway is out of memory, and it held more than its share; see "
                             "--memory");
    }
}

void connections_flush(struct connections *connections, uint64_t now_ms)
{
    connections->commons.now_ms = now_ms;
    http_gateway_flush(connections->core, now_ms);
    struct deadline *due;
    while ((due = deadlines_take_due(&connections->commons.deadlines, now_ms)) != NULL)
        on_deadline(CONTAINER_OF(due, struct connection, deadline));
    shed_weight(connections);
}

uint64_t connections_deadline_ms(const struct connections *connections)
{
    if (http_gateway_needs_flush(connections->core)) return 0;
    uint64_t core_ms = http_gateway_deadline_ms(connections->core);
    uint64_t own_ms = deadlines_next_ms(&connections->commons.deadlines);
    return MIN(core_ms, own_ms);
}

struct connections *connections_create(const struct connections_settings *settings, uint64_t now_ms)
{
    struct connections *connections = memory_allocate(sizeof *connections);
    *connections = (struct connections){*settings, .commons.now_ms = now_ms};
    TAILQ_INIT(&connections->all);
    TAILQ_INIT(&connections->commons.unproven);
    struct http_effects *effects = &connections->settings.core.effects;
    effects->answer = effect_answer;
    effects->send = effect_send;
    effects->finish = effect_finish;
    connections->core = http_gateway_create(&connections->settings.core, now_ms);
    return connections;
}

void connections_destroy(struct connections *connections, uint64_t now_ms)
{
    struct connection *connection;
    struct connection *next;
    TAILQ_FOREACH (connection, &connections->all, entry) connection->manner.keeps_alive = false;
    http_gateway_destroy(connections->core, now_ms);
    TAILQ_FOREACH_SAFE (connection, &connections->all, entry, next) {
        connection->exchange = NULL;
        forget(connection);
    }
    buffer_free(&connections->commons.output);
    free(connections);
}

const struct http_gateway *connections_core(const struct connections *connections)
{
    return connections->core;
}

struct connections_statistics connections_statistics(const struct connections *connections)
{
    struct connections_statistics statistics = connections->statistics;
    statistics.memory_bytes = connections->commons.memory_bytes;
    return statistics;
}
