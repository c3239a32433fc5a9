#include "cell/core/frontend/client_connection.h"

#include "common/wire/methods.h"

/* Notices and replayed results cannot wait for room, so a client this far behind is cut off. */
#define ABANDONED_BYTES ((size_t)48 << 20)

struct text client_connection_principal(const struct client_connection *client)
{
    return text_of(client->connection.identity.name);
}

void client_connection_dismiss(struct client_connection *client, const char *reason)
{
    struct runtime *runtime = client->connection.owner->runtime;
    if (client->connection.closing) return;
    runtime->refusals++;
    audit_log(&runtime->audit, AUDIT_REFUSAL, runtime->now_ms, "closed a connection of %s: %s",
              client->connection.identity.name, reason);
    connection_close(&client->connection);
}

void note_refusal(struct runtime *runtime, struct text principal, const struct failure *failure)
{
    if (failure->status != PAWL_DENIED && failure->status != PAWL_OVER_LIMIT) return;
    runtime->refusals++;
    audit_log(&runtime->audit, AUDIT_REFUSAL, runtime->now_ms, "refused %.*s: %.*s",
              TEXT_ARGUMENTS(principal), TEXT_ARGUMENTS(failure->message));
}

/* NULL once the connection is closing. */
static struct buffer *output_of(struct client_connection *client)
{
    struct connection *connection = &client->connection;
    if (connection_unsent(connection) > ABANDONED_BYTES) connection_close(connection);
    return connection->closing ? NULL : connection_output(connection);
}

void reply_result(struct client_connection *client, uint32_t id, enum method method,
                  const struct result *result)
{
    struct buffer *out = output_of(client);
    if (out != NULL) result_write(out, id, method, result);
}

void reply_outcome(struct client_connection *client, uint32_t id, struct bytes outcome)
{
    struct buffer *out = output_of(client);
    if (out == NULL) return;
    rpc_write_response_start(out, id);
    buffer_append(out, outcome.data, outcome.size);
}

void reply_messages(struct client_connection *client, struct bytes messages)
{
    struct buffer *out = output_of(client);
    if (out != NULL) buffer_append(out, messages.data, messages.size);
}

void reply_notice(struct client_connection *client, const struct notice *notice)
{
    struct buffer *out = output_of(client);
    if (out != NULL) notice_write(out, notice);
}

void reply_failure(struct client_connection *client, uint32_t id, const struct failure *failure)
{
    struct buffer *out = output_of(client);
    if (out != NULL) failure_write(out, id, failure);
}

void reply_refusal(struct client_connection *client, uint32_t id, const struct failure *failure)
{
    note_refusal(client->connection.owner->runtime, client_connection_principal(client), failure);
    reply_failure(client, id, failure);
}

void reply_status(struct client_connection *client, uint32_t id, enum pawl_status status,
                  uint64_t detail)
{
    reply_failure(client, id,
                  &(struct failure){status, text_of(status_description(status)), detail});
}
