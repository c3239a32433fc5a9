#include "tests/simulation/cell/sim.h"

static void found_cell(struct sim *sim)
{
    struct paxos_founder founders[PAXOS_MAX_VOTERS];
    size_t count = sim->options.replicas;
    for (uint32_t i = 0; i < count; i++)
        founders[i] = (struct paxos_founder){i + 1, text_of(server_create(sim)->address)};
    for (uint32_t i = 0; i < count; i++) {
        struct format_plan plan = {.cell = SIM_CELL,
                                   .cell_version = sim->options.cell_version,
                                   .replica = i + 1,
                                   .members = founders,
                                   .member_count = count,
                                   .revision = sim->options.revision};
        sim->servers.items[i]->supported_version = sim->options.cell_version;
        server_format(sim->servers.items[i], &plan);
        server_start(sim->servers.items[i]);
    }
}

static void found_pods(struct sim *sim)
{
    for (size_t i = 0; i < sim->options.replicas; i++) server_create(sim);
    for (size_t i = 0; i < sim->options.replicas; i++) pod_start(sim->servers.items[i]);
    sim->charter = pods_draw_charter(sim);
    for (size_t i = 0; i < sim->pods.count; i++)
        REQUIRE(&sim->world, pod_found(sim->pods.items[i], &sim->charter), "a charter was refused");
}

struct sim *sim_start(struct sim_options options)
{
    if (options.replicas == 0) options.replicas = 5;
    if (options.cell_version == 0) options.cell_version = CELL_VERSION_LATEST;
    if (options.sync_time == 0) options.sync_time = MILLISECOND;
    if (options.network.latency == 0)
        options.network = (struct network_settings){
            .latency = 100, .jitter = 100, .window_bytes = 1 << 18, .turn_delay = 20};
    struct sim *sim = memory_zeroed(sizeof *sim);
    sim->options = options;
    sim->world =
        (struct world){.seed = options.seed, .chance = options.seed, .trace = options.trace};
    sim->network.world = &sim->world;
    sim->network.settings = options.network;
    sim->tally = options.tally != NULL ? options.tally : &sim->own_tally;
    decoder_init(&sim->memory);
    sim->referee = referee_create(sim);
    (options.pods ? found_pods : found_cell)(sim);
    if (options.external) sim->intruder = intruder_start(sim);
    return sim;
}

void sim_stop(struct sim *sim)
{
    sim->tally->simulated_ms += sim->world.now / MILLISECOND;
    sim->world.trace = NULL;
    for (size_t i = 0; i < sim->clients.count; i++) sim_client_kill(sim->clients.items[i], false);
    for (size_t i = 0; i < sim->servers.count; i++) server_retire(sim->servers.items[i]);
    for (size_t i = 0; i < sim->pods.count; i++) pod_destroy(sim->pods.items[i]);
    free(sim->pods.items);
    intruder_destroy(sim->intruder);
    for (size_t i = 0; i < sim->clients.count; i++) sim_client_destroy(sim->clients.items[i]);
    for (size_t i = 0; i < sim->servers.count; i++) server_destroy(sim->servers.items[i]);
    for (size_t i = 0; i < sim->sessions.count; i++) {
        free(sim->sessions.items[i]->handles.items);
        free(sim->sessions.items[i]->watches.items);
        free(sim->sessions.items[i]->calls.items);
    }
    referee_destroy(sim->referee);
    free(sim->servers.items);
    free(sim->clients.items);
    free(sim->sessions.items);
    decoder_free(&sim->memory);
    network_free(&sim->network);
    world_free(&sim->world);
    free(sim);
}

void sim_run(struct sim *sim, uint64_t length)
{
    uint64_t limit = sim->world.now + length;
    while (world_step(&sim->world, limit)) continue;
}

void sim_heal(struct sim *sim)
{
    TRACE(&sim->world, "fault", "all faults end");
    sim->ambushes = 0;
    /* A replica that was down may know none of the present members' hosts. Pods keep theirs. */
    sim->lists_peers = !sim->options.pods;
    network_heal(&sim->network);
    for (size_t i = 0; i < sim->network.hosts.count; i++) {
        struct host *host = sim->network.hosts.items[i];
        if (llabs((long long)host->clock.rate_ppm - 1000000) > 10000) host_set_rate(host, 1000000);
        host_resume(host);
    }
    for (size_t i = 0; i < sim->servers.count; i++) {
        struct server *server = sim->servers.items[i];
        server->writes_until_crash = 0;
        server->downtime = 0;
        timer_cancel(&sim->world, &server->doom);
        disk_heal(&server->disk);
        server_start(server);
    }
}

struct server *sim_master(const struct sim *sim)
{
    struct server *master = NULL;
    for (size_t i = 0; i < sim->servers.count; i++) {
        struct server *server = sim->servers.items[i];
        if (server->mastership > (master != NULL ? master->mastership : 0)) master = server;
    }
    return master;
}

bool sim_is_level(const struct sim *sim)
{
    const struct server *master = sim_master(sim);
    if (master == NULL) return false;
    const struct paxos_members *members = paxos_members(replica_paxos(master->replica));
    size_t level = 0;
    for (size_t i = 0; i < sim->servers.count; i++) {
        const struct server *server = sim->servers.items[i];
        for (size_t j = 0; j < members->count && server->replica != NULL; j++)
            level += members->items[j].number == server->number &&
                     paxos_applied(replica_paxos(server->replica)) == referee_slot(sim->referee);
    }
    return level == members->count;
}

struct server *sim_server_at(const struct sim *sim, const struct host *host)
{
    for (size_t i = 0; i < sim->servers.count; i++)
        if (&sim->servers.items[i]->host == host) return sim->servers.items[i];
    return NULL;
}

bool sim_is_sheltered(const struct sim *sim, const struct host *host)
{
    for (size_t i = 0; i < sim->clients.count; i++)
        if (&sim->clients.items[i]->host == host) return sim->clients.items[i]->sheltered;
    return false;
}

void *sim_allocate(struct sim *sim, size_t size)
{
    return size > 0 ? decoder_allocate(&sim->memory, size) : NULL;
}

struct bytes sim_keep(struct sim *sim, struct bytes bytes)
{
    if (bytes.size == 0) return (struct bytes){0};
    return bytes_of(memcpy(sim_allocate(sim, bytes.size + 1), bytes.data, bytes.size), bytes.size);
}

struct text sim_keep_text(struct sim *sim, struct text text)
{
    return bytes_text(sim_keep(sim, text_bytes(text)));
}

struct host *sim_resolve(const struct sim *sim, struct text address)
{
    if (text_equal(address, TEXT(SIM_ALIAS))) return &sim->aliased->host;
    /* The latest, since a pod takes the address of the one whose volume was lost. */
    for (size_t i = sim->servers.count; i > 0; i--)
        if (text_equal(text_of(sim->servers.items[i - 1]->address), address))
            return &sim->servers.items[i - 1]->host;
    return NULL;
}

struct identity sim_identity(const struct sim *sim, const struct host *host)
{
    if (sim->intruder != NULL && host == &sim->intruder->host) return sim->intruder->identity;
    struct identity identity = {
        .issued_us = 1, .expires_s = UINT32_MAX, .is_external = sim->options.external};
    const struct server *server = sim_server_at(sim, host);
    if (server != NULL) {
        identity.is_replica = true;
        identity.replica = server->number;
        identity.cell = SIM_CELL;
        (void)snprintf(identity.name, sizeof identity.name, "replica-%u", server->number);
    } else if (pod_at(sim, host) != NULL) {
        identity.is_external = true;
    } else {
        const struct sim_client *client = host->context;
        (void)snprintf(identity.name, sizeof identity.name, "%s", client->principal);
    }
    return identity;
}

void sim_send(struct sim *sim, struct socket *socket, struct bytes bytes)
{
    socket_send(socket, bytes);
    if (sim->world.trace == NULL) return;
    struct frame_scanner scanner = {0};
    size_t size = 0;
    while (frame_scan(&scanner, bytes, PAXOS_MAX_MESSAGE_BYTES, &size) == FRAME_COMPLETE) {
        struct buffer text = {0};
        describe_packed(&text, bytes_of(bytes.data, size));
        world_trace(&sim->world, socket->host->name, "> %s %s", socket->remote->name, text.data);
        buffer_free(&text);
        bytes = bytes_after(bytes, size);
    }
}

void sim_trace_input(const struct sim *sim, const struct socket *socket, size_t size)
{
    TRACE(&sim->world, socket->host->name, "< %s %zu bytes", socket->remote->name, size);
}

void sim_count_replica(struct sim *sim, const struct replica *replica)
{
    static const enum replica_counter rare[] = {
        REPLICA_COUNT_STALL,       REPLICA_COUNT_INPUT_PAUSED,       REPLICA_COUNT_DIALS_CROSSED,
        REPLICA_COUNT_LINK_SILENT, REPLICA_COUNT_SNAPSHOT_ABANDONED, REPLICA_COUNT_GARBAGE_ERASED,
        REPLICA_COUNT_CHECKSUM};
    struct replica_statistics statistics;
    replica_statistics(replica, &statistics);
    REQUIRE(&sim->world, statistics.counters[REPLICA_COUNT_BAD_FRAME] == 0,
            "replica %u took a frame for malformed", statistics.number);
    for (size_t i = 0; i < COUNT_OF(rare); i++)
        tally_path(sim->tally, replica_counter_name(rare[i]), statistics.counters[rare[i]]);
    for (enum paxos_counter i = 0; i < PAXOS_COUNTERS; i++)
        tally_path(sim->tally, paxos_counter_name(i), statistics.paxos_counters[i]);
    tally_path(sim->tally, "replayed_result", statistics.served.replayed_results);
    tally_path(sim->tally, "held_for_invalidation", statistics.served.cache.blocked_entries);
    tally_path(sim->tally, "watch_behind", statistics.served.watches_behind);
}
