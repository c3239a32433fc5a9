#include "cell/core/frontend/frontend.h"

#include "cell/core/frontend/waiting_call.h"
#include "common/wire/methods.h"

#include <inttypes.h>
#include <stdlib.h>

/* Until a client has been admitted, it cannot make the shell hold more than this. */
#define HELLO_MAX_FRAME 4096
#define TURNED_AWAY_HELLO_MS 2000
/* Time enough for a follower to apply a grant that the master has just acknowledged. */
#define DOUBT_MS 200
#define STRANGERS_INTERVAL_MS 1000

void frontend_init(struct frontend *frontend, struct connections *connections,
                   const struct frontend_settings *settings, const struct frontend_events *events,
                   uint64_t lineage)
{
    *frontend = (struct frontend){connections->runtime, connections, *settings, *events, lineage};
    admission_init(&frontend->admission);
    frontend->admission.rescue_admin = settings->rescue_admin;
    frontend->buffers = (struct buffers){.runtime = frontend->runtime,
                                         .principals = &frontend->admission.principals,
                                         .principal_limit = settings->buffer_bytes,
                                         .total_limit = settings->total_buffer_bytes,
                                         .on_room = events->on_room,
                                         .context = events->context};
    for (size_t i = 0; i < COUNT_OF(frontend->in_state); i++) TAILQ_INIT(&frontend->in_state[i]);
}

void frontend_set_handles(struct frontend *frontend, const struct handles *handles)
{
    frontend->admission.handles = handles;
    frontend->admission.is_blank = false;
    admission_close_revoked(&frontend->admission);
    if (frontend->admission.has_external) admission_close_strangers(&frontend->admission);
}

static struct client_connection *client_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct client_connection, connection);
}

static bool is_admitted(const struct client_connection *client)
{
    return client->state >= CLIENT_READING;
}

static void set_state(struct frontend *frontend, struct client_connection *client,
                      enum client_connection_state state)
{
    TAILQ_REMOVE(&frontend->in_state[client->state], client, state_entry);
    client->state = state;
    TAILQ_INSERT_TAIL(&frontend->in_state[state], client, state_entry);
}

static bool can_keep_turned_away(const struct frontend *frontend, void *stream,
                                 const struct identity *identity)
{
    if (frontend->turned_away_count < FRONTEND_MAX_TURNED_AWAY) return true;
    return frontend->turned_away_count < FRONTEND_MAX_TURNED_AWAY + FRONTEND_REJOIN_PLACES &&
           identity->is_external && frontend->events.names_member(frontend->events.context, stream);
}

struct connection *frontend_on_opened(struct frontend *frontend, void *stream,
                                      const struct identity *identity)
{
    struct admission *admission = &frontend->admission;
    struct identity holder = admission_identify(admission, *identity);
    bool is_stranger = admission_is_stranger(admission, &holder);
    const struct refusal *no_room =
        is_stranger ? NULL : admission_check_room(admission, text_of(holder.name));
    bool has_place = !is_stranger && no_room == NULL;
    if (!has_place) {
        admission->statistics.turned_away += no_room != NULL;
        if (!can_keep_turned_away(frontend, stream, identity)) return NULL;
        frontend->turned_away_count++;
    }
    struct client_connection *client = memory_zeroed(sizeof *client);
    connection_init(&client->connection, frontend->connections, stream, &holder, false);
    client->no_room = no_room;
    client->state = has_place ? CLIENT_OWES_HELLO : CLIENT_TURNED_AWAY;
    TAILQ_INSERT_TAIL(&frontend->in_state[client->state], client, state_entry);
    if (has_place) admission_open(admission, client);
    return &client->connection;
}

void frontend_on_closed(struct frontend *frontend, struct connection *connection)
{
    struct client_connection *client = client_of(connection);
    struct waiting_call *call = NULL;
    struct waiting_call *next = NULL;
    LIST_FOREACH_SAFE (call, &client->calls, client_entry, next) waiting_call_free(call);
    if (is_admitted(client)) {
        frontend->events.on_closed(frontend->events.context, client);
        buffers_forget(&frontend->buffers, client);
    }
    if (client->usage == NULL)
        frontend->turned_away_count--;
    else
        admission_close(&frontend->admission, client);
    TAILQ_REMOVE(&frontend->in_state[client->state], client, state_entry);
    connection_free(connection);
    free(client);
}

/* NULL if the hello is accepted. Otherwise the refusal, which may be in `room`. */
static const struct refusal *judge_hello(struct frontend *frontend,
                                         struct client_connection *client,
                                         const struct request *request, struct refusal *room)
{
    if (client->no_room != NULL) return client->no_room;
    if (request->hello.version == 0) {
        refuse(room, PAWL_UNSUPPORTED, "hello must name a protocol version, from 1");
        return room;
    }
    if (request->hello.lineage != 0 && request->hello.lineage != frontend->lineage) {
        refuse(room, PAWL_WRONG_CELL,
               "this replica belongs to cell %016" PRIx64 ", not to %016" PRIx64
               "; check `cell` and the addresses in client.conf",
               frontend->lineage, request->hello.lineage);
        return room;
    }
    if (is_admitted(client)) return NULL;
    if (admission_admit(&frontend->admission, client, room) != PAWL_OK) {
        note_refusal(frontend->runtime, client_connection_principal(client), &room->failure);
        return room;
    }
    set_state(frontend, client, CLIENT_READING);
    return NULL;
}

/* One that was turned away has been counted as that already. */
static void close_refused(struct frontend *frontend, struct client_connection *client)
{
    frontend->runtime->counters[REPLICA_COUNT_CONNECTION_REFUSED] += client->no_room == NULL;
    connection_close(&client->connection);
}

static void refuse_connection(struct frontend *frontend, struct client_connection *client,
                              uint32_t id, const struct failure *failure)
{
    reply_failure(client, id, failure);
    close_refused(frontend, client);
}

static void doubt(struct frontend *frontend, struct client_connection *client, uint32_t hello_id)
{
    client->hello_id = hello_id;
    client->hello_ms = frontend->runtime->now_ms;
    set_state(frontend, client, CLIENT_DOUBTED);
}

static void on_request(struct frontend *frontend, struct client_connection *client,
                       const struct rpc_message *message)
{
    struct request request;
    enum pawl_status status = request_read(&frontend->runtime->decoder, message, &request);
    bool is_hello = status == PAWL_OK && request.method == METHOD_HELLO;
    if (client->state == CLIENT_DOUBTED) return;
    /* A replica with no data is no principal, so it makes this one request in place of a hello. */
    if (status == PAWL_OK && request.method == METHOD_REJOIN && !client->asked_to_rejoin) {
        client->asked_to_rejoin = true;
        frontend->events.on_request(frontend->events.context, client, message, &request);
        return;
    }
    if (is_hello && client->usage == NULL && client->no_room == NULL) {
        doubt(frontend, client, message->id);
        return;
    }
    struct refusal room;
    const struct refusal *refusal =
        is_hello ? judge_hello(frontend, client, &request, &room) : NULL;
    if (refusal != NULL) {
        refuse_connection(frontend, client, message->id, &refusal->failure);
    } else if (!is_admitted(client)) {
        refuse_connection(frontend, client, message->id,
                          &(struct failure){PAWL_INVALID, TEXT("the first request must be hello")});
    } else if (status != PAWL_OK) {
        const char *text = status == PAWL_UNSUPPORTED
                               ? "this replica's release has no such method; upgrade the cell"
                               : "the parameters do not fit the method";
        reply_failure(client, message->id, &(struct failure){status, text_of(text)});
    } else {
        frontend->events.on_request(frontend->events.context, client, message, &request);
    }
}

static bool wants_input(const struct frontend *frontend, const struct client_connection *client,
                        size_t backlog)
{
    /* The owner is always asked, so that it can excuse the renewals that are left unread. */
    return frontend->events.wants_input(frontend->events.context, client) &&
           connection_unsent(&client->connection) < backlog &&
           buffers_have_room(&frontend->buffers, client);
}

static void set_paused(struct frontend *frontend, struct client_connection *client, bool paused)
{
    const struct replica_effects *effects = &frontend->runtime->effects;
    set_state(frontend, client, paused ? CLIENT_PAUSED : CLIENT_READING);
    effects->pause(effects->context, client->connection.stream, paused);
}

static bool on_message(void *context, struct connection *connection,
                       const struct rpc_message *message)
{
    struct frontend *frontend = context;
    struct client_connection *client = client_of(connection);
    if (message->type != RPC_REQUEST) return false;
    on_request(frontend, client, message);
    if (!is_admitted(client)) return true;
    buffers_weigh(&frontend->buffers, client);
    if (!connection->closing && !wants_input(frontend, client, frontend->settings.client_backlog)) {
        frontend->runtime->counters[REPLICA_COUNT_INPUT_PAUSED]++;
        set_paused(frontend, client, true);
    }
    return true;
}

size_t frontend_on_input(struct frontend *frontend, struct connection *connection,
                         struct bytes input)
{
    struct client_connection *client = client_of(connection);
    size_t consumed = 0;
    connection->unconsumed = 0;
    while (consumed < input.size && !connection->closing && client->state != CLIENT_PAUSED) {
        size_t limit = is_admitted(client) ? CLIENT_MAX_FRAME : HELLO_MAX_FRAME;
        size_t size = connection_receive(connection, bytes_after(input, consumed), limit,
                                         on_message, frontend);
        if (size == 0) break;
        consumed += size;
    }
    connection->unconsumed = input.size - consumed;
    if (!is_admitted(client)) return consumed;
    buffers_weigh(&frontend->buffers, client);
    /* A large request that is not wanted yet is better left unread than held. */
    if (connection->unconsumed > 0 && !connection->closing && client->state != CLIENT_PAUSED &&
        !frontend->events.wants_input(frontend->events.context, client)) {
        frontend->runtime->counters[REPLICA_COUNT_INPUT_PAUSED]++;
        set_paused(frontend, client, true);
    }
    return consumed;
}

void frontend_on_drained(struct frontend *frontend, struct connection *connection)
{
    if (!is_admitted(client_of(connection))) return;
    frontend->events.on_room(frontend->events.context);
    buffers_weigh(&frontend->buffers, client_of(connection));
}

static void close_overdue(struct frontend *frontend, enum client_connection_state state,
                          uint64_t patience_ms)
{
    struct client_connection *client = NULL;
    TAILQ_FOREACH (client, &frontend->in_state[state], state_entry) {
        if (client->connection.closing) continue;
        if (!runtime_overdue(frontend->runtime, client->connection.opened_ms + patience_ms)) break;
        close_refused(frontend, client);
    }
}

/* One that has become known meanwhile is told nothing, so it dials again and gets a place. */
static void refuse_doubted(struct frontend *frontend)
{
    struct client_connection *client = NULL;
    TAILQ_FOREACH (client, &frontend->in_state[CLIENT_DOUBTED], state_entry) {
        const struct identity *identity = &client->connection.identity;
        if (client->connection.closing) continue;
        if (!runtime_overdue(frontend->runtime, client->hello_ms + DOUBT_MS)) break;
        if (admission_is_stranger(&frontend->admission, identity)) {
            struct refusal refusal;
            admission_refuse_stranger(&frontend->admission, text_of(identity->name), &refusal);
            reply_refusal(client, client->hello_id, &refusal.failure);
        }
        close_refused(frontend, client);
    }
}

void frontend_close_silent(struct frontend *frontend)
{
    refuse_doubted(frontend);
    if (admission_may_have_strangers(&frontend->admission) &&
        runtime_overdue(frontend->runtime, frontend->strangers_closed_ms + STRANGERS_INTERVAL_MS)) {
        frontend->strangers_closed_ms = frontend->runtime->now_ms;
        admission_close_strangers(&frontend->admission);
    }
    close_overdue(frontend, CLIENT_TURNED_AWAY, TURNED_AWAY_HELLO_MS);
    close_overdue(frontend, CLIENT_OWES_HELLO, frontend->settings.hello_ms);
}

void frontend_send(struct frontend *frontend, struct connection *connection)
{
    if (connection->output.size == 0) return;
    bool made_room = connection_send(connection);
    if (!is_admitted(client_of(connection))) return;
    buffers_weigh(&frontend->buffers, client_of(connection));
    if (made_room && !connection->closing) frontend->events.on_room(frontend->events.context);
}

void frontend_resume(struct frontend *frontend)
{
    struct client_connection *client = NULL;
    struct client_connection *next = NULL;
    TAILQ_FOREACH_SAFE (client, &frontend->in_state[CLIENT_PAUSED], state_entry, next) {
        if (!wants_input(frontend, client, frontend->settings.client_backlog / 2 + 1)) continue;
        set_paused(frontend, client, false);
        runtime_wake_by(frontend->runtime, frontend->runtime->now_ms);
    }
}
