#include "gateways/http/shell/connection.h"

#include "gateways/http/core/gateway.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Longer than the minute of most load balancers, so that they are the ones to close. */
    IDLE_MS = 75000,
    HEAD_MS = 5000,
    /* A body may pause for so long, or fall so far behind the pace. */
    BODY_MS = 5000,
    BODY_BYTES_PER_MS = 32,
    BACKLOG_MS = 60000,
    KEPT_OUTPUT_BYTES = 64 * 1024
};

static bool is_unproven(const struct connection *connection)
{
    return connection->stage <= CONNECTION_READING_HEAD;
}

static void set_deadline(struct connection *connection)
{
    struct connection_commons *commons = connection->commons;
    uint64_t due_ms = UINT64_MAX;
    switch (connection->stage) {
    case CONNECTION_IDLE:
        due_ms = commons->now_ms + IDLE_MS;
        break;
    case CONNECTION_READING_HEAD:
        due_ms = commons->now_ms + HEAD_MS;
        break;
    case CONNECTION_READING_BODY:
        due_ms = connection->stage_ms + connection->body_bytes / BODY_BYTES_PER_MS;
        due_ms = MIN(due_ms, commons->now_ms) + BODY_MS;
        break;
    case CONNECTION_WAITING:
        break;
    case CONNECTION_STREAMING:
    case CONNECTION_WRITING:
        if (connection->backlog_bytes > 0) due_ms = commons->now_ms + BACKLOG_MS;
        break;
    case CONNECTION_CLOSING:
        due_ms = 0;
        break;
    }
    if (due_ms == UINT64_MAX)
        deadlines_cancel(&commons->deadlines, &connection->deadline);
    else
        deadlines_set(&commons->deadlines, &connection->deadline, due_ms);
}

void connection_enter(struct connection *connection, enum connection_stage stage)
{
    struct connection_commons *commons = connection->commons;
    if (is_unproven(connection)) TAILQ_REMOVE(&commons->unproven, connection, unproven_entry);
    if (connection->stage != stage) connection->stage_ms = commons->now_ms;
    connection->stage = stage;
    if (is_unproven(connection)) TAILQ_INSERT_TAIL(&commons->unproven, connection, unproven_entry);
    set_deadline(connection);
}

void connection_begin(struct connection *connection)
{
    connection->stage = CONNECTION_CLOSING;
    connection_enter(connection, CONNECTION_READING_HEAD);
}

void connection_end(struct connection *connection)
{
    connection_enter(connection, CONNECTION_CLOSING);
    deadlines_cancel(&connection->commons->deadlines, &connection->deadline);
    connection->commons->memory_bytes -= connection_weight(connection);
}

void connection_weigh(struct connection *connection, size_t *weight, size_t bytes)
{
    connection->commons->memory_bytes -= *weight;
    connection->commons->memory_bytes += bytes;
    *weight = bytes;
}

size_t connection_weight(const struct connection *connection)
{
    return connection->input_bytes + connection->body_bytes + connection->backlog_bytes;
}

static void send_output(struct connection *connection)
{
    struct buffer *output = &connection->commons->output;
    size_t backlog = guest_send(NULL, connection->guest, buffer_bytes(output));
    connection_weigh(connection, &connection->backlog_bytes, backlog);
    buffer_clear(output, KEPT_OUTPUT_BYTES);
}

/* The next request is read only once the last answer has gone, which bounds the backlog. */
static void conclude(struct connection *connection)
{
    connection->exchange = NULL;
    if (connection->backlog_bytes > 0) {
        connection_enter(connection, CONNECTION_WRITING);
    } else if (!connection->manner.keeps_alive) {
        connection_enter(connection, CONNECTION_CLOSING);
    } else {
        connection_enter(connection, CONNECTION_IDLE);
        if (connection->input_bytes == 0) return;
        /* Input that waits is offered again after a pause. */
        guest_pause(NULL, connection->guest, true);
        guest_pause(NULL, connection->guest, false);
    }
}

void connection_answer(struct connection *connection, const struct http_answer *answer,
                       const char *policy)
{
    if (answer->is_stream) connection->manner.keeps_alive = false;
    write_answer(&connection->commons->output, connection->manner, answer, policy);
    send_output(connection);
    connection_weigh(connection, &connection->body_bytes, 0);
    if (!answer->is_stream)
        conclude(connection);
    else
        connection_enter(connection,
                         connection->manner.is_head ? CONNECTION_CLOSING : CONNECTION_STREAMING);
}

void connection_refuse(struct connection *connection, const struct http_refusal *refusal)
{
    static const struct http_field challenge = {"WWW-Authenticate", "Bearer"};
    static const struct http_field retry = {"Retry-After", "1"};
    char *body = http_error_body(refusal->error, refusal->message);
    struct http_answer answer = {refusal->status, "application/json",
                                 .body = text_bytes(text_of(body))};
    answer.fields = refusal->status == 401 ? &challenge : refusal->status == 503 ? &retry : NULL;
    answer.field_count = answer.fields != NULL;

    const char *accepted = connection->reader.head.headers[HTTP_ACCEPT];
    const char *policy = NULL;
    if (refusal->status == 401 && connection->page != NULL && accepted != NULL &&
        strstr(accepted, "text/html") != NULL) {
        answer.content_type = page_for_sign_in()->content_type;
        answer.body = page_for_sign_in()->contents;
        policy = page_sign_in_policy();
    }
    connection->manner.keeps_alive = false;
    connection_answer(connection, &answer, policy);
    reader_reset(&connection->reader);
    free(body);
}

void connection_stream(struct connection *connection, struct bytes piece)
{
    bool had_backlog = connection->backlog_bytes > 0;
    write_piece(&connection->commons->output, connection->manner, piece);
    send_output(connection);
    if (piece.size == 0)
        conclude(connection);
    else if (!had_backlog)
        set_deadline(connection);
}

void connection_on_drained(struct connection *connection)
{
    connection_weigh(connection, &connection->backlog_bytes, 0);
    if (connection->stage == CONNECTION_WRITING) conclude(connection);
    if (connection->stage == CONNECTION_STREAMING) set_deadline(connection);
}
