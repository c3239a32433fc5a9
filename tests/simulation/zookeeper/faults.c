/* The faults of clients and gateways, and the changes of master that clients must not notice. In a
 * storm the cell's own faults come too, and they take gateways for clients like any other. */
#include "tests/simulation/zookeeper/zoo.h"

#define FAULTS 10
#define LONGEST (5 * SECOND)
/* Time for a replica to come back and catch up, so that there is only one fault at a time. */
#define FAILOVER_GAP (2500 * MILLISECOND)

struct cut {
    struct zoo *zoo;
    struct host *from;
    struct host *to;
    struct timer mend;
};

struct zoo_faults {
    struct zoo *zoo;
    struct world *world;
    uint64_t interval;
    unsigned weights[16];
    struct timer timer;
    struct timer failover;
    VECTOR_OF(struct cut *) cuts;
};

static uint64_t draw_length(struct zoo_faults *faults)
{
    /* Half of them outlast a client's patience, and some of those its session. */
    return draw_scale(faults->world, draw_percent(faults->world, 50) ? 5 * MILLISECOND : SECOND,
                      LONGEST);
}

/* The first client and the first gateway are sheltered. */
static struct zoo_client *draw_client(struct zoo_faults *faults)
{
    return &faults->zoo->clients[draw_between(faults->world, 1, faults->zoo->client_count - 1)];
}

static struct sim_client *draw_gateway(struct zoo_faults *faults)
{
    struct zoo *zoo = faults->zoo;
    return zoo->gateways[draw_between(faults->world, 1, zoo->gateway_count - 1)].process;
}

/* A client's open socket, or NULL. */
static struct socket *socket_of(const struct zoo_client *client)
{
    struct socket *socket = client->connection != NULL ? client->connection->socket : NULL;
    return socket != NULL && socket->state == SOCKET_OPEN && socket->other != NULL ? socket : NULL;
}

static void mend(void *context)
{
    struct cut *cut = context;
    TRACE(cut->zoo->world, "fault", "mend %s>%s", cut->from->name, cut->to->name);
    network_mend(&cut->zoo->sim->network, cut->from, cut->to);
}

static void cut_link(struct zoo_faults *faults, struct host *from, struct host *to, uint64_t length)
{
    TRACE(faults->world, "fault", "cut %s>%s", from->name, to->name);
    struct cut *cut = sim_allocate(faults->zoo->sim, sizeof *cut);
    *cut = (struct cut){faults->zoo, from, to, {mend, cut}};
    VECTOR_PUSH(faults->cuts, cut);
    network_cut(&faults->zoo->sim->network, from, to);
    timer_set(faults->world, &cut->mend, faults->world->now + length);
}

/* Now and then, one that ends at about the time that the client's session does. */
static uint64_t draw_absence(struct zoo_faults *faults, const struct zoo_client *client)
{
    if (draw_percent(faults->world, 60)) return draw_length(faults);
    return (uint64_t)client->timeout_ms * MILLISECOND +
           draw_between(faults->world, SECOND / 2, 5 * SECOND / 2);
}

static bool pause_host(struct zoo_faults *faults, struct host *host, uint64_t length)
{
    TRACE(faults->world, "fault", "pause %s for %" PRIu64 " ms", host->name, length / MILLISECOND);
    host_pause(host, length);
    return host->running;
}

static bool freeze_client(struct zoo_faults *faults)
{
    struct zoo_client *client = draw_client(faults);
    return pause_host(faults, &client->host, draw_absence(faults, client));
}

/* Its socket closes, and it is a while before it takes its session up again. */
static bool restart_client(struct zoo_faults *faults)
{
    struct zoo_client *client = draw_client(faults);
    zoo_client_hang_up(client);
    return pause_host(faults, &client->host, draw_absence(faults, client));
}

static bool slow_client(struct zoo_faults *faults)
{
    struct zoo_client *client = draw_client(faults);
    TRACE(faults->world, "fault", "%s reads slowly", client->host.name);
    client->slow_until = faults->world->now + draw_length(faults);
    return true;
}

static bool reset(struct zoo_faults *faults)
{
    struct socket *socket = socket_of(draw_client(faults));
    if (socket == NULL) return false;
    TRACE(faults->world, "fault", "reset %s-%s", socket->host->name, socket->remote->name);
    socket_reset(socket, SECOND);
    return true;
}

static bool stall_stream(struct zoo_faults *faults)
{
    struct socket *socket = socket_of(draw_client(faults));
    if (socket == NULL) return false;
    if (draw_percent(faults->world, 50)) socket = socket->other;
    TRACE(faults->world, "fault", "stall %s>%s", socket->remote->name, socket->host->name);
    socket_stall(socket, draw_length(faults));
    return true;
}

/* A client moves on while its last requests are still on their way to the old gateway. */
static bool strand_requests(struct zoo_faults *faults)
{
    struct socket *socket = socket_of(draw_client(faults));
    if (socket == NULL) return false;
    TRACE(faults->world, "fault", "strand %s>%s", socket->host->name, socket->remote->name);
    uint64_t length = draw_scale(faults->world, 20 * MILLISECOND, SECOND);
    socket_stall(socket->other, length);
    socket_abandon(socket, draw_between(faults->world, length / 4, length));
    return true;
}

static bool crash_gateway(struct zoo_faults *faults)
{
    struct sim_client *gateway = draw_gateway(faults);
    bool running = gateway->host.running;
    sim_client_kill(gateway, draw_percent(faults->world, 40));
    return running;
}

static bool pause_gateway(struct zoo_faults *faults)
{
    struct host *gateway = &draw_gateway(faults)->host;
    return pause_host(faults, gateway, draw_length(faults));
}

/* Too briefly for its clients to leave, so that they get what has piled up. */
static bool stall_gateway(struct zoo_faults *faults)
{
    struct host *gateway = &draw_gateway(faults)->host;
    uint64_t length = draw_between(faults->world, SECOND / 4, 3 * SECOND / 2);
    TRACE(faults->world, "fault", "stall all that the cell sends to %s", gateway->name);
    for (size_t i = 0; i < gateway->sockets.count; i++)
        if (gateway->sockets.items[i]->dialled) socket_stall(gateway->sockets.items[i], length);
    return gateway->running;
}

/* Its clients can still reach it, so it has someone to mislead. */
static bool cut_gateway_off(struct zoo_faults *faults)
{
    struct sim *sim = faults->zoo->sim;
    struct host *gateway = &draw_gateway(faults)->host;
    uint64_t length = draw_between(faults->world, SECOND / 2, 2 * LONGEST);
    uint64_t ways = DRAW_FROM(faults->world, 1, 2, 3, 3);
    for (size_t i = 0; i < sim->servers.count; i++) {
        struct host *server = &sim->servers.items[i]->host;
        if ((ways & 1) != 0) cut_link(faults, gateway, server, length);
        if ((ways & 2) != 0) cut_link(faults, server, gateway, length);
    }
    return gateway->running;
}

/* The same, and one client can reach no other gateway. It must doubt before its session ends. */
static bool trap_client(struct zoo_faults *faults)
{
    struct zoo *zoo = faults->zoo;
    struct zoo_client *client = draw_client(faults);
    const struct socket *socket = socket_of(client);
    if (socket == NULL || sim_is_sheltered(zoo->sim, socket->remote)) return false;
    uint64_t length = (uint64_t)client->timeout_ms * MILLISECOND + 2 * SECOND;
    for (size_t i = 0; i < zoo->sim->servers.count; i++)
        cut_link(faults, socket->remote, &zoo->sim->servers.items[i]->host, length);
    for (size_t i = 0; i < zoo->gateway_count; i++)
        if (&zoo->gateways[i].process->host != socket->remote)
            cut_link(faults, &client->host, &zoo->gateways[i].process->host, length);
    return true;
}

/* The gateway goes on renewing and writing for clients that have left it. */
static bool cut_clients_off(struct zoo_faults *faults)
{
    struct host *gateway = &draw_gateway(faults)->host;
    uint64_t length = draw_length(faults);
    for (size_t i = 1; i < faults->zoo->client_count; i++)
        cut_link(faults, gateway, &faults->zoo->clients[i].host, length);
    return gateway->running;
}

static const struct {
    const char *name;
    bool (*deal)(struct zoo_faults *faults); /* False if it found no victim. */
    enum zoo_weather least;
} kinds[] = {
    {"zk_stranded_requests", strand_requests},
    {"zk_frozen_client", freeze_client},
    {"zk_restarted_client", restart_client},
    {"zk_slow_reader", slow_client},
    {"zk_reset", reset},
    {"zk_stalled_stream", stall_stream},
    {"gateway_crash", crash_gateway, ZOO_GATEWAYS_FAIL},
    {"gateway_paused", pause_gateway, ZOO_GATEWAYS_FAIL},
    {"gateway_stalled", stall_gateway, ZOO_GATEWAYS_FAIL},
    {"gateway_cut_off", cut_gateway_off, ZOO_GATEWAYS_FAIL},
    {"zk_trapped_client", trap_client, ZOO_GATEWAYS_FAIL},
    {"gateway_unheard", cut_clients_off, ZOO_GATEWAYS_FAIL},
};

static void deal(void *context)
{
    struct zoo_faults *faults = context;
    struct world *world = faults->world;
    size_t kind = draw_weighted(world, faults->weights, COUNT_OF(kinds));
    tally_fault(faults->zoo->sim->tally, kinds[kind].name, kinds[kind].deal(faults));
    timer_set(world, &faults->timer, world->now + draw_between(world, 1, 2 * faults->interval));
}

static void change_master(void *context)
{
    struct zoo_faults *faults = context;
    struct world *world = faults->world;
    struct server *master = sim_master(faults->zoo->sim);
    uint64_t downtime = draw_scale(world, MILLISECOND, SECOND);
    uint64_t way = draw_below(world, 3);
    bool dealt = master != NULL && (way == 0 ? server_shut_down(master, downtime)
                                             : server_crash(master, way == 1, downtime));
    tally_fault(faults->zoo->sim->tally, "zk_unseen_failover", dealt);
    timer_set(world, &faults->failover, world->now + FAILOVER_GAP + draw_below(world, 2 * SECOND));
}

struct zoo_faults *zoo_faults_start(struct zoo *zoo, uint64_t length)
{
    struct world *world = zoo->world;
    struct zoo_faults *faults = memory_zeroed(sizeof *faults);
    *faults = (struct zoo_faults){zoo, world, length / FAULTS, .timer = {deal, faults},
                                  .failover = {change_master, faults}};
    _Static_assert(COUNT_OF(kinds) <= COUNT_OF(faults->weights), "a weight for each kind");
    faults->weights[0] = 1;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        tally_fault(zoo->sim->tally, kinds[i].name, 0);
        if (zoo->weather >= kinds[i].least && draw_percent(world, 65))
            faults->weights[i] = (unsigned)draw_scale(world, 8, 64);
        if (kinds[i].deal == stall_gateway && zoo->root.size == ZOO_LONG_ROOT)
            faults->weights[i] = 200;
    }
    tally_fault(zoo->sim->tally, "zk_unseen_failover", 0);
    timer_set(world, &faults->timer, world->now + draw_below(world, faults->interval));
    if (zoo->weather == ZOO_FAILOVERS)
        timer_set(world, &faults->failover, world->now + SECOND + draw_below(world, 2 * SECOND));
    return faults;
}

void zoo_faults_stop(struct zoo_faults *faults)
{
    struct zoo *zoo = faults->zoo;
    timer_cancel(faults->world, &faults->timer);
    timer_cancel(faults->world, &faults->failover);
    for (size_t i = 0; i < faults->cuts.count; i++)
        timer_cancel(faults->world, &faults->cuts.items[i]->mend);
    for (size_t i = 0; i < zoo->client_count; i++) zoo->clients[i].slow_until = 0;
    sim_heal(zoo->sim);
    free(faults->cuts.items);
    free(faults);
}
