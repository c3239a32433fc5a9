/* The shell around one gateway's core: what pawl-gateway does with its clients' sockets. */
#include "tests/simulation/zookeeper/zoo.h"

/* A client's connection, as both the network and the core know it. */
struct entrance {
    struct socket *socket;
    struct zk_connection *connection; /* NULL once the core has let go. */
    bool paused;
    bool congested;
    bool lingers; /* Until what was sent has left. */
};

static size_t on_send(void *context, void *socket, struct bytes bytes)
{
    struct zoo_gateway *gateway = context;
    struct entrance *entrance = socket;
    REQUIRE(gateway->zoo->world, entrance->connection != NULL, "%s sent on a closed connection",
            gateway->process->host.name);
    if (gateway->core == NULL) return 0;
    if (entrance->socket->other != NULL) zoo_on_gateway_send(entrance->socket->other->owner, bytes);
    socket_send(entrance->socket, bytes);
    entrance->congested = socket_backlog(entrance->socket) > 0;
    tally_path(gateway->zoo->sim->tally, "zk_backlog", entrance->congested);
    return socket_backlog(entrance->socket);
}

static void on_pause(void *context, void *socket, bool paused)
{
    struct zoo_gateway *gateway = context;
    struct entrance *entrance = socket;
    entrance->paused = paused;
    tally_path(gateway->zoo->sim->tally, "zk_input_paused", paused);
    if (paused) return;
    entrance->socket->news = true;
    host_wake(&gateway->process->host);
}

/* The core may be reading this socket's input, so it goes at the end of the turn. */
static void on_close(void *context, void *socket, bool gently)
{
    struct zoo_gateway *gateway = context;
    struct entrance *entrance = socket;
    REQUIRE(gateway->zoo->world, entrance->connection != NULL, "%s closed a connection twice",
            gateway->process->host.name);
    TRACE(gateway->zoo->world, gateway->process->host.name, "closes a connection of %s",
          entrance->socket->remote->name);
    entrance->connection = NULL;
    entrance->lingers = gently;
}

static void on_random(void *context, void *bytes, size_t size)
{
    struct zoo_gateway *gateway = context;
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)draw(gateway->zoo->world);
}

static void on_log(void *context, const char *line)
{
    struct zoo_gateway *gateway = context;
    TRACE(gateway->zoo->world, gateway->process->host.name, "logs: %s", line);
    tally_path(gateway->zoo->sim->tally, "zk_out_of_memory", strstr(line, "--memory") != NULL);
}

static struct entrance *accept_socket(struct zoo_gateway *gateway, struct socket *socket,
                                      uint64_t now_ms)
{
    const struct zoo_client *client = socket->remote->context;
    struct entrance *entrance = memory_zeroed(sizeof *entrance);
    entrance->socket = socket;
    struct zk_peer peer = {text_of(client->address),
                           (uint32_t)draw_between(gateway->zoo->world, 1024, 65535),
                           text_of(client->certified ? ZOO_SUBJECT : NULL)};
    entrance->connection = zk_gateway_accept(gateway->core, entrance, &peer, now_ms);
    return entrance;
}

static void serve(struct entrance *entrance, uint64_t now_ms)
{
    struct socket *socket = entrance->socket;
    if (entrance->connection != NULL && entrance->congested && socket_backlog(socket) == 0) {
        entrance->congested = false;
        zk_on_drained(entrance->connection, now_ms);
    }
    if (entrance->connection != NULL && !entrance->paused && socket->arrived > 0) {
        struct zoo_client *client = socket->remote->context;
        if (client->session != NULL) client->session->heard = client->zoo->world->now;
        sim_trace_input(client->zoo->sim, socket, socket->arrived);
        socket_consume(socket, zk_on_input(entrance->connection, socket_input(socket), now_ms));
    }
    /* A paused socket is not read, so its end goes unseen unless a write fails. */
    if (entrance->connection != NULL && (!entrance->paused || entrance->congested) &&
        socket->state != SOCKET_OPEN) {
        zk_on_closed(entrance->connection, now_ms);
        entrance->connection = NULL;
    }
}

static uint64_t act(void *context)
{
    struct zoo_gateway *gateway = context;
    struct host *host = &gateway->process->host;
    uint64_t now_ms = host_now_ms(host);
    for (size_t i = 0; i < host->sockets.count; i++) {
        struct socket *socket = host->sockets.items[i];
        if (socket->dialled || !socket->news) continue;
        socket->news = false;
        if (socket->owner == NULL) socket->owner = accept_socket(gateway, socket, now_ms);
        serve(socket->owner, now_ms);
    }
    zk_gateway_flush(gateway->core, now_ms);
    return NEVER;
}

static void on_flushed(void *context)
{
    struct zoo_gateway *gateway = context;
    struct host *host = &gateway->process->host;
    for (size_t i = host->sockets.count; i-- > 0;) {
        struct socket *socket = host->sockets.items[i];
        struct entrance *entrance = socket->owner;
        if (socket->dialled || entrance->connection != NULL) continue;
        if (entrance->lingers) socket_consume(socket, socket->arrived);
        if (entrance->lingers && socket->state == SOCKET_OPEN && socket_backlog(socket) > 0)
            continue;
        socket_close(socket);
        free(entrance);
    }
    const char *why = NULL;
    enum pawl_status state = zk_gateway_state(gateway->core, &why);
    REQUIRE(gateway->zoo->world, state == PAWL_OK || state == PAWL_PENDING, "%s gave up: %s",
            host->name, why);
    if (zk_gateway_needs_flush(gateway->core)) host_wake(host);
    host_wake_at(host, zk_gateway_deadline_ms(gateway->core));
}

static void on_death(void *context)
{
    struct zoo_gateway *gateway = context;
    struct world *world = gateway->zoo->world;
    struct zk_gateway *core = gateway->core;
    gateway->core = NULL;
    uint64_t now_ms = host_now_ms(&gateway->process->host);
    zk_gateway_destroy(core, now_ms);
    /* Before the end it has crashed, and the cell hears no more of it. */
    if (gateway->zoo->phase == ZOO_LEAVING)
        client_flush(gateway->process->core, now_ms);
    else
        timer_set(world, &gateway->restart,
                  world->now + draw_scale(world, 10 * MILLISECOND, 2 * SECOND));
}

static void restart(void *gateway)
{
    zoo_gateway_start(gateway);
}

void zoo_gateway_start(struct zoo_gateway *gateway)
{
    struct zoo *zoo = gateway->zoo;
    gateway->restart = (struct timer){restart, gateway};
    struct sim_program *program = sim_allocate(zoo->sim, sizeof *program);
    *program = (struct sim_program){zk_client_effects(), on_flushed, on_death};
    struct sim_client *process = sim_program_start(zoo->sim, "admin", program);
    gateway->process = process;
    process->sheltered = gateway->sheltered;
    process->act = act;
    process->context = gateway;
    process->host.name[0] = 'g';
    process->host.listening = true;
    struct zk_settings settings = {{gateway, on_send, on_pause, on_close, on_random, on_log},
                                   process->core,
                                   zoo->root,
                                   .min_timeout_ms = ZOO_MIN_TIMEOUT_MS,
                                   .max_timeout_ms = ZOO_MAX_TIMEOUT_MS};
    if (!gateway->sheltered && draw_percent(zoo->world, 10)) settings.memory_bytes = 16384;
    gateway->core = zk_gateway_create(&settings, host_now_ms(&process->host));
}
