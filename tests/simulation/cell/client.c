#include "tests/simulation/cell/sim.h"

#include "common/api/status.h"
#include "common/wire/methods.h"

#define DIAL_TIMEOUT (3 * SECOND)

/* A connection, as both the network and the core know it. */
struct line {
    struct socket *socket;
    struct client_link *link; /* NULL once the core has let go. */
    bool connected;
    bool congested;
};

/* A client that was away while every replica it was told of was replaced has no way back by itself.
 * Its operator then points the old names at a new member. */
static struct host *resolve(const struct sim_client *client, const char *address)
{
    const struct sim *sim = client->sim;
    bool stranded = true;
    for (size_t i = 0; i < client->servers_known; i++)
        stranded &= sim->servers.items[i]->leaving || sim->servers.items[i]->number == 0;
    struct host *host = sim_resolve(sim, text_of(address));
    struct server *master = sim_master(sim);
    return stranded && master != NULL && sim_server_at(sim, host)->retired ? &master->host : host;
}

static void *on_dial(void *context, struct client_link *link, const char *address)
{
    struct sim_client *client = context;
    TRACE(&client->sim->world, client->host.name, "dials %s", address);
    struct line *line = memory_zeroed(sizeof *line);
    line->link = link;
    line->socket = socket_dial(&client->host, resolve(client, address), DIAL_TIMEOUT);
    line->socket->owner = line;
    return line;
}

static size_t on_send(void *context, void *connection, struct bytes bytes)
{
    struct sim_client *client = context;
    struct line *line = connection;
    sim_send(client->sim, line->socket, bytes);
    line->congested = socket_backlog(line->socket) > 0;
    return socket_backlog(line->socket);
}

/* The core may be reading this socket's input, so it goes at the end of the turn. */
static void on_close(void *context, void *connection)
{
    (void)context;
    ((struct line *)connection)->link = NULL;
}

static void keep_outcome(struct sim_call *call, const struct client_outcome *outcome)
{
    struct sim *sim = call->client->sim;
    const struct result *from = &outcome->result;
    struct result *to = &call->result;
    *to = *from;
    to->path = sim_keep_text(sim, from->path);
    to->contents = sim_keep(sim, from->contents);
    to->next = sim_keep_text(sim, from->next);
    to->sequencer = sim_keep_text(sim, from->sequencer);
    if (outcome->method == METHOD_LIST || outcome->method == METHOD_TRANSACT ||
        outcome->method == METHOD_READ) {
        to->nodes.items = sim_allocate(sim, from->nodes.count * sizeof(struct node_entry));
        for (size_t i = 0; i < from->nodes.count; i++) {
            const struct node_entry *node = &from->nodes.items[i];
            to->nodes.items[i] =
                (struct node_entry){sim_keep_text(sim, node->path), node->stat,
                                    sim_keep(sim, node->contents), node->status, node->count};
        }
    }
    call->changes.count = outcome->changes.count;
    call->changes.items = sim_allocate(sim, call->changes.count * sizeof(struct change_entry));
    for (size_t i = 0; i < call->changes.count; i++) {
        struct change_entry *change = &call->changes.items[i];
        *change = outcome->changes.items[i];
        change->path = sim_keep_text(sim, change->path);
        change->contents = sim_keep(sim, change->contents);
    }
}

static void on_complete(void *context, void *call_context, const struct client_outcome *outcome)
{
    struct sim_client *client = context;
    struct sim_call *call = call_context;
    struct sim *sim = client->sim;
    if (client->core == NULL) return;
    REQUIRE(&sim->world, !call->done, "call %" PRIu64 " ended twice", call->serial);
    call->done = true;
    call->status = outcome->failure.status;
    if (call->status == PAWL_OK) keep_outcome(call, outcome);
    TRACE(&sim->world, client->host.name, "call %" PRIu64 " ends: %s %.*s", call->serial,
          status_name(call->status), TEXT_ARGUMENTS(outcome->failure.message));
    sim->tally->operations++;
    referee_on_outcome(sim->referee, call, outcome);
    VECTOR_PUSH(client->finished, call);
}

static void on_overdue(void *context, void *call_context)
{
    struct sim_client *client = context;
    ((struct sim_call *)call_context)->overdue = true;
    tally_path(client->sim->tally, "call_overdue", 1);
}

static void on_event(void *context, const struct client_event *event)
{
    struct sim_client *client = context;
    struct sim_session *session = event->session_context;
    struct sim_handle *handle = event->handle_context;
    if (client->core == NULL || event->type == PAWL_EVENT_RENEWED) return;
    TRACE(&client->sim->world, client->host.name, "event 0x%x of the %s of call %" PRIu64,
          event->type, handle != NULL ? "handle" : "session",
          (handle != NULL ? handle->opening : session->opening)->serial);
    referee_on_event(client->sim->referee, session, handle, event);
    *(handle != NULL ? &handle->events : &session->events) |= event->type;
    if ((event->type & (PAWL_EVENT_JEOPARDY | PAWL_EVENT_SAFE | PAWL_EVENT_EXPIRED)) != 0)
        session->state = event->type;
}

static void on_events_ready(void *context, void *handle_context)
{
    struct sim_client *client = context;
    VECTOR_PUSH(client->eventful, (struct sim_handle *)handle_context);
}

static void on_changes(void *context, void *watch_context, const struct notice *notice)
{
    struct sim_client *client = context;
    if (client->core != NULL) referee_on_changes(client->sim->referee, watch_context, notice);
}

static void on_watched(void *context, void *session_context)
{
    (void)session_context;
    tally_path(((struct sim_client *)context)->sim->tally, "watched_raised", 1);
}

static void serve_line(struct sim_client *client, struct line *line, uint64_t now_ms)
{
    struct socket *socket = line->socket;
    if (!line->connected && (socket->state == SOCKET_OPEN || socket->arrived > 0)) {
        line->connected = true;
        client_on_connected(client->core, line->link,
                            sim_server_at(client->sim, socket->remote)->number, now_ms);
    }
    if (line->link != NULL && line->congested && socket_backlog(socket) == 0) {
        line->congested = false;
        client_on_drained(client->core, line->link);
    }
    if (line->link != NULL && socket->arrived > 0) {
        sim_trace_input(client->sim, socket, socket->arrived);
        client_on_input(client->core, line->link, socket_input(socket), now_ms);
        socket_consume(socket, socket->arrived);
        for (size_t i = 0; i < client->sessions.count; i++)
            referee_check_watched(client->sim->referee, client->sessions.items[i]);
    }
    if (line->link != NULL && socket->state != SOCKET_OPEN) {
        TRACE(&client->sim->world, client->host.name, "loses its link to %s",
              socket->remote != NULL ? socket->remote->name : "nowhere");
        client_on_closed(client->core, line->link, PAWL_NOT_SENT, "it broke", now_ms);
        line->link = NULL;
    }
}

static void close_lines(struct sim_client *client)
{
    for (size_t i = client->host.sockets.count; i-- > 0;) {
        struct socket *socket = client->host.sockets.items[i];
        struct line *line = socket->owner;
        if (!socket->dialled || line->link != NULL) continue;
        socket_close(socket);
        free(line);
    }
}

static void run_callbacks(struct sim_client *client)
{
    for (size_t i = 0; i < client->eventful.count; i++) {
        struct sim_handle *handle = client->eventful.items[i];
        struct client_event event;
        while (handle->core != NULL && client_handle_next_event(handle->core, &event)) {
            event.session_context = handle->session;
            event.handle_context = handle;
            on_event(client, &event);
        }
    }
    client->eventful.count = 0;
    for (size_t i = 0; i < client->finished.count; i++) {
        struct sim_call *call = client->finished.items[i];
        if (call->then != NULL) call->then(call);
    }
    client->finished.count = 0;
}

static void take_turn(void *context)
{
    struct sim_client *client = context;
    struct host *host = &client->host;
    uint64_t now_ms = host_now_ms(host);
    client->in_turn = true;
    /* A program that was paused may well ask before its library has looked at anything. */
    referee_on_client_turn(client->sim->referee, client, false);
    for (size_t i = 0; i < host->sockets.count; i++) {
        struct socket *socket = host->sockets.items[i];
        struct line *line = socket->owner;
        if (!socket->dialled) continue;
        if (socket->news && line->link != NULL) serve_line(client, line, now_ms);
        socket->news = false;
    }
    run_callbacks(client);
    uint64_t due = client->act != NULL ? client->act(client->context) : NEVER;
    client_flush(client->core, now_ms);
    close_lines(client);
    host_wake_at(host, client_deadline_ms(client->core));
    referee_on_client_turn(client->sim->referee, client, true);
    client->in_turn = false;
    if (client->program != NULL) client->program->flushed(client->context);
    if (due != NEVER) host_wake_by(host, due);
    if (client->finished.count > 0 || client->eventful.count > 0) host_wake(host);
}

struct sim_client *sim_client_start(struct sim *sim, const char *principal)
{
    return sim_program_start(sim, principal, NULL);
}

struct sim_client *sim_program_start(struct sim *sim, const char *principal,
                                     const struct sim_program *program)
{
    struct sim_client *client = sim_allocate(sim, sizeof *client);
    client->sim = sim;
    client->principal = principal;
    client->program = program;
    client->servers_known = sim->servers.count;
    client->host = (struct host){.turn = take_turn, .context = client};
    VECTOR_PUSH(sim->clients, client);
    (void)snprintf(client->host.name, sizeof client->host.name, "c%u",
                   (unsigned)sim->clients.count);
    host_join(&client->host, &sim->network);
    host_boot(&client->host);

    const char *addresses[SIM_MAX_SERVERS];
    struct client_settings settings = {.effects = {client, on_dial, on_send, on_close, on_complete,
                                                   on_overdue, on_event, on_events_ready,
                                                   on_changes, on_watched},
                                       .lineage = SIM_CELL,
                                       .addresses = addresses,
                                       .host = text_of(client->host.name)};
    if (program != NULL) {
        settings.effects = program->effects;
        settings.effects.context = client;
        settings.effects.dial = on_dial;
        settings.effects.send = on_send;
        settings.effects.close = on_close;
    }
    for (size_t i = 0; i < sim->servers.count; i++)
        if (!sim->servers.items[i]->retired)
            addresses[settings.address_count++] = sim->servers.items[i]->address;
    if (sim->aliased != NULL) addresses[settings.address_count++] = SIM_ALIAS;
    settings.seed[0] = draw(&sim->world);
    settings.seed[1] = draw(&sim->world);
    client->core = client_create(&settings);
    return client;
}

void sim_client_kill(struct sim_client *client, bool power_cut)
{
    struct client *core = client->core;
    if (core == NULL) return;
    TRACE(&client->sim->world, client->host.name, "dies");
    if (client->program != NULL) client->program->dies(client->context);
    client->core = NULL;
    client_destroy(core);
    for (size_t i = 0; i < client->host.sockets.count; i++)
        free(client->host.sockets.items[i]->owner);
    host_halt(&client->host, power_cut);
    while (client->sessions.count > 0)
        sim_session_forget(client->sessions.items[client->sessions.count - 1]);
}

void sim_client_destroy(struct sim_client *client)
{
    free(client->host.sockets.items);
    free(client->sessions.items);
    free(client->finished.items);
    free(client->eventful.items);
}
