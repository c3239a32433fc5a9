#include "tests/simulation/campaign/faults.h"

#define SHORTEST (2 * MILLISECOND)
#define LONGEST (4 * SECOND)
#define DRIFT_PPM 4900 /* Either way, so that any two clocks are within 1%. */

/* Links that are cut together and mended together, perhaps again and again. */
struct partition {
    struct faults *faults;
    VECTOR_OF(struct host *) ends; /* From, to, from, to... */
    struct host *dawdler;          /* Its clock crawls meanwhile. */
    uint64_t length;
    unsigned turns_left; /* Odd while the links are cut. */
    struct timer timer;
};

struct faults {
    struct sim *sim;
    struct world *world;
    uint64_t interval;
    unsigned weights[48];
    struct timer timer;
    struct timer disk_stall;
    VECTOR_OF(struct partition *) partitions;
};

static uint64_t draw_length(struct faults *faults)
{
    /* Half of them outlast a suspicion, so that they change the master. */
    return draw_scale(faults->world, draw_percent(faults->world, 50) ? SHORTEST : SECOND / 2,
                      LONGEST);
}

static struct server *draw_server(struct faults *faults)
{
    struct sim *sim = faults->sim;
    struct server *server = draw_percent(faults->world, 45) ? sim_master(sim) : NULL;
    while (server == NULL || server->retired)
        server = sim->servers.items[draw_below(faults->world, sim->servers.count)];
    return server;
}

/* One that faults may touch, or NULL. */
static struct sim_client *draw_client(struct faults *faults)
{
    struct sim *sim = faults->sim;
    for (size_t tries = 0; tries < 4 * sim->clients.count; tries++) {
        struct sim_client *client =
            sim->clients.items[draw_below(faults->world, sim->clients.count)];
        if (client->host.running && !client->sheltered) return client;
    }
    return NULL;
}

static struct host *draw_host(struct faults *faults)
{
    struct sim_client *client = draw_percent(faults->world, 50) ? draw_client(faults) : NULL;
    return client != NULL ? &client->host : &draw_server(faults)->host;
}

static struct socket *draw_socket(struct faults *faults)
{
    struct host *host = draw_host(faults);
    if (host->sockets.count == 0) return NULL;
    struct socket *socket = host->sockets.items[draw_below(faults->world, host->sockets.count)];
    if (socket->state != SOCKET_OPEN || sim_is_sheltered(faults->sim, socket->remote)) return NULL;
    return socket;
}

static void turn_partition(void *context)
{
    struct partition *partition = context;
    struct faults *faults = partition->faults;
    bool cutting = --partition->turns_left % 2 == 1;
    if (!cutting && faults->sim->after_ambush == &partition->timer)
        faults->sim->after_ambush = NULL;
    for (size_t i = 0; i < partition->ends.count; i += 2) {
        struct host **ends = &partition->ends.items[i];
        TRACE(faults->world, "fault", "%s %s>%s", cutting ? "cut" : "mend", ends[0]->name,
              ends[1]->name);
        (cutting ? network_cut : network_mend)(&faults->sim->network, ends[0], ends[1]);
    }
    if (partition->dawdler != NULL) host_set_rate(partition->dawdler, cutting ? 50000 : 1000000);
    uint64_t length = draw_between(faults->world, partition->length / 2, partition->length);
    if (partition->turns_left > 0)
        timer_set(faults->world, &partition->timer, faults->world->now + length);
}

static struct partition *plan_partition(struct faults *faults)
{
    struct partition *partition = memory_zeroed(sizeof *partition);
    partition->faults = faults;
    partition->length = draw_length(faults);
    partition->turns_left = 2;
    partition->timer = (struct timer){turn_partition, partition};
    timer_set(faults->world, &partition->timer, 0);
    VECTOR_PUSH(faults->partitions, partition);
    return partition;
}

static void add_link(struct partition *partition, struct host *from, struct host *to, bool both)
{
    if (from == to) return;
    VECTOR_PUSH(partition->ends, from);
    VECTOR_PUSH(partition->ends, to);
    if (both) add_link(partition, to, from, false);
}

static bool isolate(struct faults *faults)
{
    struct partition *partition = plan_partition(faults);
    struct host *host = &draw_server(faults)->host;
    /* Left with its clients, a deposed master has someone to mislead. */
    bool clients_too = draw_percent(faults->world, 30);
    /* A sheltered client may lose a replica only if that one cannot go on as master alone. */
    bool dispensable = referee_voters(faults->sim->referee) >= 3;
    for (size_t i = 0; i < faults->sim->network.hosts.count; i++) {
        struct host *other = faults->sim->network.hosts.items[i];
        if (!dispensable && sim_is_sheltered(faults->sim, other)) continue;
        if (clients_too || sim_server_at(faults->sim, other) != NULL)
            add_link(partition, host, other, true);
    }
    return true;
}

static bool has_cache(const struct sim_client *client)
{
    for (size_t i = 0; i < client->sessions.count; i++) {
        const struct sim_session *session = client->sessions.items[i];
        for (size_t j = 0; j < session->handles.count; j++)
            if ((session->handles.items[j]->opening->request.flags & PAWL_CACHE) != 0) return true;
    }
    return false;
}

/* Leaves the master with one client, and too slow a clock to notice that it has been deposed. A
 * replica's clock that is slow cannot shorten a lease, so every promise still holds. */
static bool maroon(struct faults *faults)
{
    struct sim *sim = faults->sim;
    struct server *master = sim_master(sim);
    struct sim_client *client = draw_client(faults);
    /* One with a cache has the most to be wrong about. */
    for (int tries = 0; tries < 4 && client != NULL && !has_cache(client); tries++)
        client = draw_client(faults);
    if (master == NULL || client == NULL) return false;
    struct partition *partition = plan_partition(faults);
    partition->length = draw_between(faults->world, SECOND, 3 * SECOND);
    partition->dawdler = &master->host;
    for (size_t i = 0; i < sim->servers.count; i++) {
        if (sim->servers.items[i] == master) continue;
        add_link(partition, &master->host, &sim->servers.items[i]->host, true);
        add_link(partition, &client->host, &sim->servers.items[i]->host, true);
    }
    return true;
}

/* The master's proposals reach too few, and it dies; so later masters find votes of several
 * ballots in the same slots. */
static bool orphan_votes(struct faults *faults)
{
    struct sim *sim = faults->sim;
    struct server *master = sim_master(sim);
    if (master == NULL) return false;
    struct partition *partition = plan_partition(faults);
    partition->length = draw_between(faults->world, SECOND / 2, 2 * SECOND);
    struct server *confidant = draw_server(faults);
    for (size_t i = 0; i < sim->servers.count; i++) {
        struct server *other = sim->servers.items[i];
        if (other == master || (other == confidant && referee_voters(sim->referee) > 3)) continue;
        add_link(partition, &master->host, &other->host, true);
        if (referee_voters(sim->referee) > 3)
            add_link(partition, &confidant->host, &other->host, true);
    }
    sim->ambushes = (unsigned)draw_between(faults->world, 0, 3);
    /* Back just as its successor dies, it still has votes that nobody has overwritten. */
    if (draw_percent(faults->world, 70)) sim->after_ambush = &partition->timer;
    return partition->ends.count > 0;
}

/* The master reaches a bare majority and hears nobody, so slots are chosen and no replica knows. */
static bool deafen(struct faults *faults)
{
    struct sim *sim = faults->sim;
    struct server *master = sim_master(sim);
    if (master == NULL) return false;
    struct partition *partition = plan_partition(faults);
    partition->length = draw_between(faults->world, SECOND, 2 * SECOND);
    size_t to_leave_out = (referee_voters(sim->referee) - 1) / 2;
    size_t first = draw_below(faults->world, sim->servers.count);
    for (size_t i = 0; i < sim->servers.count; i++) {
        struct server *other = sim->servers.items[(first + i) % sim->servers.count];
        if (other == master || other->retired) continue;
        add_link(partition, &other->host, &master->host, to_leave_out > 0);
        to_leave_out -= to_leave_out > 0;
    }
    return partition->ends.count > 0;
}

static bool split(struct faults *faults)
{
    struct sim *sim = faults->sim;
    struct partition *partition = plan_partition(faults);
    uint64_t sides = draw(faults->world);
    for (size_t i = 0; i < sim->network.hosts.count; i++) {
        struct host *host = sim->network.hosts.items[i];
        for (size_t j = 0; j < sim->servers.count && !sim_is_sheltered(sim, host); j++) {
            struct host *other = &sim->servers.items[j]->host;
            if ((sides >> (host->index % 64) & 1) != (sides >> (other->index % 64) & 1))
                add_link(partition, host, other, true);
        }
    }
    return partition->ends.count > 0;
}

static struct partition *cut_links(struct faults *faults, unsigned percent, bool both)
{
    struct partition *partition = plan_partition(faults);
    struct host *host = draw_host(faults);
    bool outward = draw_percent(faults->world, 50);
    for (size_t i = 0; i < faults->sim->servers.count; i++) {
        struct host *other = &faults->sim->servers.items[i]->host;
        if (draw_percent(faults->world, percent))
            add_link(partition, outward ? host : other, outward ? other : host, both);
    }
    return partition;
}

static bool cut_one_way(struct faults *faults)
{
    return cut_links(faults, 80, false)->ends.count > 0;
}

static bool cut_partly(struct faults *faults)
{
    return cut_links(faults, 50, true)->ends.count > 0;
}

static bool flap(struct faults *faults)
{
    struct partition *partition = cut_links(faults, 75, draw_percent(faults->world, 70));
    partition->length = draw_scale(faults->world, 20 * MILLISECOND, 800 * MILLISECOND);
    partition->turns_left = 2 * (unsigned)draw_between(faults->world, 2, 6);
    return partition->ends.count > 0;
}

static bool cut_client_off(struct faults *faults)
{
    struct sim_client *client = draw_client(faults);
    if (client == NULL) return false;
    struct partition *partition = plan_partition(faults);
    partition->length = draw_between(faults->world, SECOND / 2, LONGEST);
    for (size_t i = 0; i < faults->sim->servers.count; i++)
        add_link(partition, &client->host, &faults->sim->servers.items[i]->host, true);
    return true;
}

static bool reset(struct faults *faults)
{
    struct socket *socket = draw_socket(faults);
    if (socket == NULL) return false;
    TRACE(faults->world, "fault", "reset %s-%s", socket->host->name, socket->remote->name);
    socket_reset(socket, 300 * MILLISECOND);
    return true;
}

static bool stall_stream(struct faults *faults)
{
    struct socket *socket = draw_socket(faults);
    if (socket == NULL) return false;
    TRACE(faults->world, "fault", "stall %s>%s", socket->remote->name, socket->host->name);
    socket_stall(socket, draw_length(faults));
    return true;
}

/* The sender gives up on a connection whose bytes are still on their way. */
static bool delay_old_packets(struct faults *faults)
{
    struct socket *socket = draw_socket(faults);
    if (socket == NULL || socket->other == NULL) return false;
    TRACE(faults->world, "fault", "strand %s>%s", socket->remote->name, socket->host->name);
    uint64_t length = draw_length(faults);
    socket_stall(socket, length);
    socket_abandon(socket->other, draw_scale(faults->world, 1, length));
    return true;
}

static bool crash(struct faults *faults)
{
    return server_crash(draw_server(faults), false, draw_length(faults));
}

static bool cut_power(struct faults *faults)
{
    return server_crash(draw_server(faults), true, draw_length(faults));
}

static bool cut_all_power(struct faults *faults)
{
    for (size_t i = 0; i < faults->sim->servers.count; i++)
        server_crash(faults->sim->servers.items[i], true, draw_length(faults) / 2);
    return true;
}

static bool crash_in_write(struct faults *faults)
{
    draw_server(faults)->writes_until_crash = draw_scale(faults->world, 1, 20);
    return true;
}

static bool crash_all_in_write(struct faults *faults)
{
    struct server *server = draw_server(faults);
    server->writes_until_crash = draw_scale(faults->world, 1, 20);
    server->takes_all_down = true;
    return true;
}

/* Strikes again while the cell is recovering, which is when most can go wrong. */
static bool ambush(struct faults *faults)
{
    faults->sim->ambushes = (unsigned)draw_between(faults->world, 1, 3);
    struct server *master = sim_master(faults->sim);
    return master != NULL && server_crash(master, false, draw_length(faults) / 8);
}

static bool stall_disk(struct faults *faults)
{
    struct server *server = draw_server(faults);
    TRACE(faults->world, "fault", "stall the disk of %s", server->host.name);
    struct disk *disk = &server->disk;
    uint64_t *parts[] = {&disk->stalled_until, &disk->log.stalled_until,
                         &disk->state.stalled_until};
    uint64_t *until = parts[draw_below(faults->world, COUNT_OF(parts))];
    *until = faults->world->now + draw_length(faults);
    return true;
}

static void stall_all_disks(void *context)
{
    struct faults *faults = context;
    TRACE(faults->world, "fault", "stall every disk");
    for (size_t i = 0; i < faults->sim->servers.count; i++)
        faults->sim->servers.items[i]->disk.stalled_until = faults->world->now + 480 * MILLISECOND;
}

/* A client is cut off for about its lease, and comes back while its expiry waits for the disks. */
static bool return_at_expiry(struct faults *faults)
{
    if (!cut_client_off(faults)) return false;
    faults->partitions.items[faults->partitions.count - 1]->length = 1400 * MILLISECOND;
    timer_set(faults->world, &faults->disk_stall, faults->world->now + 800 * MILLISECOND);
    return true;
}

static bool slow_disk(struct faults *faults)
{
    struct server *server = draw_server(faults);
    TRACE(faults->world, "fault", "slow the disk of %s", server->host.name);
    server->disk.slow_until = faults->world->now + draw_length(faults);
    return true;
}

static bool fill_disk(struct faults *faults)
{
    struct server *server = draw_server(faults);
    TRACE(faults->world, "fault", "fill the disk of %s", server->host.name);
    struct disk *disk = &server->disk;
    uint64_t *parts[] = {&disk->full_until, &disk->log.full_until, &disk->state.full_until};
    uint64_t *until = parts[draw_below(faults->world, COUNT_OF(parts))];
    *until = faults->world->now + draw_length(faults);
    return true;
}

static bool pause_host(struct faults *faults, struct host *host)
{
    uint64_t length = draw_length(faults);
    TRACE(faults->world, "fault", "pause %s for %" PRIu64 " ms", host->name, length / MILLISECOND);
    host_pause(host, length);
    return host->running;
}

static bool pause_server(struct faults *faults)
{
    return pause_host(faults, &draw_server(faults)->host);
}

/* As when the machine that hosts them all is suspended. */
static bool pause_all_servers(struct faults *faults)
{
    uint64_t length = draw_between(faults->world, SECOND / 2, LONGEST);
    TRACE(faults->world, "fault", "pause every replica for %" PRIu64 " ms", length / MILLISECOND);
    for (size_t i = 0; i < faults->sim->servers.count; i++)
        host_pause(&faults->sim->servers.items[i]->host, length);
    return true;
}

static bool pause_client(struct faults *faults)
{
    struct sim_client *client = draw_client(faults);
    return client != NULL && pause_host(faults, &client->host);
}

static bool kill_client(struct faults *faults)
{
    struct sim_client *client = draw_client(faults);
    if (client != NULL) sim_client_kill(client, draw_percent(faults->world, 50));
    return client != NULL;
}

/* The master follows it just as its sessions expire, so a successor finds lock-delays running and
 * sweeps half done. */
static bool kill_client_then_master(struct faults *faults)
{
    struct server *master = sim_master(faults->sim);
    if (master == NULL || !kill_client(faults)) return false;
    timer_set(faults->world, &master->doom,
              faults->world->now + draw_between(faults->world, 900, 1400) * MILLISECOND);
    return true;
}

static void set_rate(struct faults *faults, struct host *host, uint64_t rate_ppm)
{
    TRACE(faults->world, "fault", "%s's clock runs at %" PRIu64 " ppm", host->name, rate_ppm);
    host_set_rate(host, rate_ppm);
}

/* The worst that the bound allows: masters that hurry, and holders that dawdle. */
static bool drift(struct faults *faults)
{
    struct sim *sim = faults->sim;
    for (size_t i = 0; i < sim->network.hosts.count; i++) {
        struct host *host = sim->network.hosts.items[i];
        bool fast = (sim_server_at(sim, host) != NULL) == draw_percent(faults->world, 85);
        set_rate(faults, host, fast ? 1000000 + DRIFT_PPM : 1000000 - DRIFT_PPM);
    }
    return true;
}

/* A client's last renewal is answered late, clocks drift, and it is not heard from again: so its
 * lease comes as close as it can to outlasting the master's. */
static bool squeeze_lease(struct faults *faults)
{
    struct sim *sim = faults->sim;
    struct sim_client *client = draw_client(faults);
    if (client == NULL) return false;
    struct partition *answers = plan_partition(faults);
    struct partition *requests = plan_partition(faults);
    answers->length = 600 * MILLISECOND;
    requests->length = LONGEST;
    timer_set(faults->world, &requests->timer, faults->world->now + answers->length / 2);
    for (size_t i = 0; i < sim->servers.count; i++) {
        add_link(answers, &sim->servers.items[i]->host, &client->host, false);
        add_link(requests, &client->host, &sim->servers.items[i]->host, false);
    }
    return drift(faults);
}

static bool drift_wildly(struct faults *faults)
{
    faults->sim->clocks_broken = true;
    set_rate(faults, draw_host(faults), draw_scale(faults->world, 100000, 6400000));
    return true;
}

static bool jump_wall_clock(struct faults *faults)
{
    struct host *host = &draw_server(faults)->host;
    TRACE(faults->world, "fault", "%s's wall clock jumps", host->name);
    uint64_t jump_ms = draw_scale(faults->world, 100, 10000000000);
    host->clock.wall_offset_ms += draw_percent(faults->world, 50) ? jump_ms : -jump_ms;
    faults->sim->wall_clock_jumped = true;
    return true;
}

static const struct {
    const char *name;
    bool (*deal)(struct faults *faults); /* False if it found no victim. */
    unsigned percent_of_seeds;
} kinds[] = {
    {"isolation", isolate, 50},
    {"marooned_master", maroon, 45},
    {"orphaned_votes", orphan_votes, 50},
    {"deaf_master", deafen, 40},
    {"split", split, 35},
    {"one_way_cut", cut_one_way, 35},
    {"partial_cut", cut_partly, 35},
    {"flapping", flap, 25},
    {"client_cut_off", cut_client_off, 45},
    {"return_at_expiry", return_at_expiry, 30},
    {"reset", reset, 50},
    {"stalled_stream", stall_stream, 35},
    {"late_packets", delay_old_packets, 40},
    {"crash", crash, 50},
    {"power_cut", cut_power, 35},
    {"power_cut_to_all", cut_all_power, 15},
    {"crash_in_write", crash_in_write, 35},
    {"all_crash_in_write", crash_all_in_write, 15},
    {"ambush", ambush, 30},
    {"stalled_disk", stall_disk, 30},
    {"slow_disk", slow_disk, 25},
    {"full_disk", fill_disk, 20},
    {"paused_replica", pause_server, 40},
    {"paused_cell", pause_all_servers, 15},
    {"paused_client", pause_client, 35},
    {"killed_client", kill_client, 40},
    {"client_then_master", kill_client_then_master, 35},
    {"drift", drift, 30},
    {"squeezed_lease", squeeze_lease, 40},
    {"wild_drift", drift_wildly, 8},
    {"wall_clock_jump", jump_wall_clock, 15},
};

static void deal(void *context)
{
    struct faults *faults = context;
    struct world *world = faults->world;
    size_t kind = draw_weighted(world, faults->weights, COUNT_OF(kinds));
    bool dealt = kinds[kind].deal(faults);
    tally_fault(faults->sim->tally, kinds[kind].name, dealt);
    bool soon = !dealt || draw_percent(world, 25);
    timer_set(world, &faults->timer,
              world->now +
                  draw_between(world, 1, soon ? faults->interval / 10 : 2 * faults->interval));
}

struct faults *faults_start(struct sim *sim, uint64_t length, unsigned count)
{
    struct faults *faults = memory_zeroed(sizeof *faults);
    *faults = (struct faults){sim, &sim->world, length / count, .timer = {deal, faults},
                              .disk_stall = {stall_all_disks, faults}};
    _Static_assert(COUNT_OF(kinds) <= COUNT_OF(faults->weights), "a weight for each kind");
    faults->weights[0] = 1;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        tally_fault(sim->tally, kinds[i].name, 0);
        if (draw_percent(faults->world, kinds[i].percent_of_seeds))
            faults->weights[i] = (unsigned)draw_scale(faults->world, 8, 64);
    }
    timer_set(faults->world, &faults->timer,
              faults->world->now + draw_below(faults->world, faults->interval));
    return faults;
}

void faults_stop(struct faults *faults)
{
    timer_cancel(faults->world, &faults->timer);
    timer_cancel(faults->world, &faults->disk_stall);
    for (size_t i = 0; i < faults->partitions.count; i++) {
        struct partition *partition = faults->partitions.items[i];
        timer_cancel(faults->world, &partition->timer);
        free(partition->ends.items);
        free(partition);
    }
    free(faults->partitions.items);
    faults->sim->after_ambush = NULL;
    sim_heal(faults->sim);
    free(faults);
}
