#include "tests/simulation/campaign/steward.h"

#include "common/api/backup_part.h"

#define PATIENCE_MS 1500
#define RETRY (150 * MILLISECOND)
#define MAX_CHANGES 3

struct steward {
    struct sim *sim;
    struct sim_client *client;
    uint64_t interval;
    uint64_t due;
    unsigned changes_left;
    bool paused;
    struct sim_call *call;
    struct server *newcomer; /* Not yet known to have been added. */
    struct server *replaced;
};

static struct server *any_server(const struct steward *steward)
{
    struct sim *sim = steward->sim;
    struct server *server = draw_percent(&sim->world, 40) ? sim_master(sim) : NULL;
    while (server == NULL || server->retired || server->number == 0)
        server = sim->servers.items[draw_below(&sim->world, sim->servers.count)];
    return server;
}

static void ask_to_add(struct steward *steward)
{
    struct request request = {
        METHOD_ADD_MEMBER, .add_member.address = text_of(steward->newcomer->address),
        .add_member.replaces = steward->replaced != NULL ? steward->replaced->number : 0};
    steward->call = sim_operate(steward->client, request, PATIENCE_MS);
}

static void change_members(struct steward *steward)
{
    struct sim *sim = steward->sim;
    steward->changes_left--;
    struct server *leaver = draw_percent(&sim->world, 70) ? any_server(steward) : NULL;
    if (leaver != NULL) leaver->leaving = true;
    if (leaver != NULL && draw_percent(&sim->world, 35)) {
        struct request request = {METHOD_REMOVE_MEMBER, .remove_member.replica = leaver->number};
        steward->call = sim_operate(steward->client, request, PATIENCE_MS);
        return;
    }
    steward->replaced = leaver;
    steward->newcomer = server_create(sim);
    ask_to_add(steward);
}

static void begin_something(struct steward *steward)
{
    struct sim *sim = steward->sim;
    uint64_t choice = draw_below(&sim->world, steward->changes_left > 0 ? 7 : 3);
    if (choice == 0) {
        struct request request = {METHOD_HANDOVER};
        if (draw_percent(&sim->world, 50)) request.handover.successor = any_server(steward)->number;
        steward->call = sim_operate(steward->client, request, PATIENCE_MS);
    } else if (choice == 1) {
        struct request request = {METHOD_BACKUP, .backup.part = BACKUP_PART_STORED};
        if (draw_percent(&sim->world, 50)) request = (struct request){METHOD_VERIFY};
        steward->call = sim_operate(steward->client, request, PATIENCE_MS);
    } else if (choice == 2) {
        struct server *server = any_server(steward);
        server_shut_down(server, draw_scale(&sim->world, MILLISECOND, SECOND));
    } else {
        change_members(steward);
    }
}

static uint64_t act(void *context)
{
    struct steward *steward = context;
    struct world *world = &steward->sim->world;
    struct sim_call *call = steward->call;
    if (call != NULL && !call->done) return NEVER;
    steward->call = NULL;
    if (call != NULL && steward->newcomer != NULL) {
        if (call->status == PAWL_OK) server_join(steward->newcomer, call->result.replica);
        if (call->status <= PAWL_WRONG_CELL) steward->newcomer = NULL;
        steward->due = world->now + RETRY;
    }
    if (world->now < steward->due) return steward->due;
    if (steward->newcomer != NULL)
        ask_to_add(steward);
    else if (!steward->paused)
        begin_something(steward);
    steward->due = world->now + draw_below(world, 2 * steward->interval);
    return steward->paused ? NEVER : steward->due;
}

struct steward *steward_start(struct sim *sim, uint64_t length)
{
    struct steward *steward = sim_allocate(sim, sizeof *steward);
    *steward = (struct steward){sim, sim_client_start(sim, "admin"), length / 6};
    steward->due = draw_below(&sim->world, steward->interval);
    /* A removal on top of lost volumes could leave too few replicas with data. */
    steward->changes_left = draw_percent(&sim->world, 60) && !sim->options.pods ? MAX_CHANGES : 0;
    steward->paused = draw_percent(&sim->world, 55);
    steward->client->sheltered = true;
    steward->client->act = act;
    steward->client->context = steward;
    return steward;
}

void steward_pause(struct steward *steward)
{
    steward->paused = true;
}

bool steward_is_idle(const struct steward *steward)
{
    const struct server *master = sim_master(steward->sim);
    if (steward->newcomer != NULL || steward->call != NULL || master == NULL) return false;
    struct paxos_status status;
    paxos_status(replica_paxos(master->replica), &status);
    return !status.changing;
}
