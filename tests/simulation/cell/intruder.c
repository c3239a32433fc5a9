#include "tests/simulation/cell/intruder.h"

#include "common/api/lineage.h"
#include "common/wire/methods.h"
#include "tests/simulation/cell/sim.h"

static const struct server *draw_server(struct sim *sim)
{
    return sim->servers.items[draw_below(&sim->world, sim->servers.count)];
}

static struct identity draw_identity(struct sim *sim)
{
    struct world *world = &sim->world;
    struct identity identity = {.issued_us = 1, .expires_s = UINT32_MAX, .is_external = true};
    if (draw_percent(world, 80)) (void)snprintf(identity.name, sizeof identity.name, "eve");
    if (draw_percent(world, 50)) return identity;
    identity.is_replica = true;
    identity.replica =
        (uint32_t)DRAW_FROM(world, 1, 2, 3, sim->servers.count + 1, LINEAGE_SUCCESSOR_NUMBER);
    identity.cell = draw_percent(world, 80) ? SIM_CELL : lineage_next_cell(SIM_CELL, 0, 0);
    return identity;
}

/* A replica speaks first to a peer that it believes, so only a client has to ask. */
static void ask(struct intruder *intruder)
{
    struct sim *sim = intruder->sim;
    intruder->asked = true;
    if (intruder->identity.is_replica) return;
    const struct server *victim = draw_server(sim);
    const struct request requests[] = {
        {METHOD_HELLO, .hello.version = PROTOCOL_VERSION},
        {METHOD_STATUS},
        {METHOD_REJOIN,
         .rejoin = {text_of(victim->address), DRAW_FROM(&sim->world, 0, victim->number), 1}}};
    struct buffer out = {0};
    for (uint32_t id = 1; id <= 2; id++)
        request_write(&out, id, &requests[draw_below(&sim->world, COUNT_OF(requests))]);
    sim_send(sim, intruder->socket, buffer_bytes(&out));
    buffer_free(&out);
}

static void check_input(struct intruder *intruder)
{
    struct sim *sim = intruder->sim;
    struct socket *socket = intruder->socket;
    REQUIRE(&sim->world, !intruder->identity.is_replica || socket->arrived == 0,
            "%s took an intruder for a peer", socket->remote->name);
    struct decoder decoder;
    decoder_init(&decoder);
    struct frame_scanner scanner = {0};
    struct rpc_message message;
    while (socket->arrived > 0 && rpc_read(&decoder, &scanner, socket_input(socket),
                                           PAXOS_MAX_MESSAGE_BYTES, &message) == FRAME_COMPLETE) {
        REQUIRE(&sim->world, message.type == RPC_RESPONSE && message.failed,
                "%s served an intruder", socket->remote->name);
        tally_path(sim->tally, "intruder_refused", 1);
        socket_consume(socket, message.frame.size);
    }
    decoder_free(&decoder);
}

static void take_turn(void *context)
{
    struct intruder *intruder = context;
    struct sim *sim = intruder->sim;
    struct world *world = &sim->world;
    struct socket *socket = intruder->socket;
    if (socket != NULL) {
        if (socket->state == SOCKET_OPEN && !intruder->asked) ask(intruder);
        check_input(intruder);
        if (socket->state > SOCKET_OPEN || world->now >= intruder->due) {
            socket_close(socket);
            intruder->socket = NULL;
            intruder->due = world->now + draw_below(world, SECOND / 2);
        }
    } else if (world->now >= intruder->due) {
        intruder->identity = draw_identity(sim);
        struct host *remote = sim_resolve(sim, text_of(draw_server(sim)->address));
        intruder->socket = socket_dial(&intruder->host, remote, SECOND);
        intruder->asked = false;
        intruder->due = world->now + SECOND;
    }
    host_wake_by(&intruder->host, intruder->due);
}

struct intruder *intruder_start(struct sim *sim)
{
    struct intruder *intruder = memory_allocate(sizeof *intruder);
    *intruder = (struct intruder){{.name = "eve", .turn = take_turn, .context = intruder}, sim};
    host_join(&intruder->host, &sim->network);
    host_boot(&intruder->host);
    return intruder;
}

void intruder_destroy(struct intruder *intruder)
{
    if (intruder == NULL) return;
    host_halt(&intruder->host, false);
    free(intruder->host.sockets.items);
    free(intruder);
}
