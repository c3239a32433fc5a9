#include "tests/simulation/cell/sim.h"

#define DIAL_TIMEOUT SECOND
#define LASTING_LINK_MS 500

/* One `peer` that stands for every replica's address, once sim.lists_peers is set. */
static const char *const any_peer[] = {"any:7000"};

/* A connection, as both the network and the core know it. */
struct stream {
    struct socket *socket;
    struct connection *connection;
    bool paused;
    size_t backlog; /* As the core last heard. */
};

static size_t on_send(void *context, void *name, struct bytes bytes)
{
    struct server *server = context;
    struct stream *stream = name;
    referee_on_send(server->sim->referee, server, stream->socket->remote, bytes);
    sim_send(server->sim, stream->socket, bytes);
    stream->backlog = socket_backlog(stream->socket);
    return stream->backlog;
}

static void on_close(void *context, void *name)
{
    struct server *server = context;
    struct stream *stream = name;
    TRACE(&server->sim->world, server->host.name, "closes its link to %s",
          stream->socket->remote->name);
    socket_close(stream->socket);
    free(stream);
}

static void on_pause(void *context, void *name, bool paused)
{
    (void)context;
    struct stream *stream = name;
    stream->paused = paused;
    stream->socket->news = true;
}

static bool on_names_address(void *context, void *name, const char *address)
{
    const struct server *server = context;
    const struct stream *stream = name;
    const struct pod *pod = pod_at(server->sim, stream->socket->remote);
    const struct server *holder =
        pod != NULL ? pod->server : sim_server_at(server->sim, stream->socket->remote);
    if (holder == NULL) return false;
    return address == any_peer[0] ? server->sim->lists_peers
                                  : strcmp(holder->address, address) == 0;
}

static void on_log(void *context, const char *line)
{
    struct server *server = context;
    TRACE(&server->sim->world, server->host.name, "log: %s", line);
}

static void on_stop(void *context, const char *message)
{
    struct server *server = context;
    server->stop_message = text_copy(text_of(message));
}

static void on_write(void *context, struct bytes batch)
{
    struct server *server = context;
    struct world *world = &server->sim->world;
    TRACE(world, server->host.name, "writes %zu bytes", batch.size);
    server->writes++;
    disk_ask(&server->disk, (struct disk_request){DISK_WRITE}, batch);
    if (server->writes_until_crash > 0 && --server->writes_until_crash == 0)
        timer_set(world, &server->doom, world->now + draw_below(world, server->disk.sync_time));
}

static void on_save(void *context, struct bytes batch, bool may_spool)
{
    struct server *server = context;
    struct world *world = &server->sim->world;
    TRACE(world, server->host.name, "saves %zu bytes", batch.size);
    REQUIRE(world, !may_spool || referee_model(server->sim->referee)->cell_version > 1,
            "%s let its store spool at cell version 1", server->host.name);
    disk_ask(&server->disk, (struct disk_request){DISK_SAVE}, batch);
}

static void on_scan_open(void *context, uint64_t scan, struct bytes prefix)
{
    disk_ask(&((struct server *)context)->disk, (struct disk_request){DISK_OPEN, scan}, prefix);
}

static void on_scan_read(void *context, uint64_t scan, size_t bytes)
{
    struct server *server = context;
    disk_ask(&server->disk, (struct disk_request){DISK_READ, scan, bytes}, (struct bytes){0});
}

static void on_scan_close(void *context, uint64_t scan)
{
    struct server *server = context;
    disk_ask(&server->disk, (struct disk_request){DISK_CLOSE, scan}, (struct bytes){0});
}

static void on_applied(void *context, const struct paxos_chosen *chosen, struct bytes batch)
{
    struct server *server = context;
    referee_on_applied(server->sim->referee, server, chosen, batch);
}

static void on_disk_done(void *context, const struct disk_request *request)
{
    struct server *server = context;
    if (request->type != DISK_READ && !request->failed)
        referee_on_stored(server->sim->referee, server, buffer_bytes(&request->data));
    host_wake(&server->host);
}

static void on_doom(void *context)
{
    struct server *server = context;
    struct sim *sim = server->sim;
    bool all = server->takes_all_down;
    server->takes_all_down = false;
    for (size_t i = 0; i < sim->servers.count; i++)
        if (all || sim->servers.items[i] == server)
            server_crash(sim->servers.items[i], true, draw_scale(&sim->world, MILLISECOND, SECOND));
}

/* False if the process has ended. */
static bool take_from_disk(struct server *server, uint64_t now_ms)
{
    while (server->disk.done.count > 0) {
        struct disk_request *request = &server->disk.done.items[0];
        if (request->failed) {
            tally_path(server->sim->tally, "write_failed", 1);
            server_crash(server, false, draw_scale(&server->sim->world, SECOND / 20, SECOND));
            return false;
        }
        if (request->type == DISK_WRITE) {
            TRACE(&server->sim->world, server->host.name, "has synced");
            replica_on_written(server->replica, now_ms);
        } else if (request->type == DISK_SAVE) {
            TRACE(&server->sim->world, server->host.name, "has saved");
            replica_on_saved(server->replica, now_ms);
        } else {
            replica_on_page(server->replica, request->scan, buffer_bytes(&request->data),
                            request->last, now_ms);
        }
        buffer_free(&request->data);
        VECTOR_REMOVE(server->disk.done, 0);
    }
    return true;
}

static void end_dial(struct server *server, const struct socket *socket, uint64_t now_ms)
{
    for (uint32_t peer = 0; peer < SIM_MAX_SERVERS; peer++) {
        struct dialler *dialler = &server->diallers[peer];
        if (dialler->socket != socket) continue;
        dialler->socket = NULL;
        dialler->next_ms = now_ms + draw_between(&server->sim->world, 50, 250);
        if (socket->state == SOCKET_REFUSED) replica_on_dial_refused(server->replica, peer, now_ms);
    }
}

/* False if the replica had no place even to refuse it, and the socket is gone. */
static bool open_stream(struct server *server, struct socket *socket, uint64_t now_ms)
{
    struct identity identity = sim_identity(server->sim, socket->remote);
    struct stream *stream = memory_zeroed(sizeof *stream);
    stream->socket = socket;
    socket->owner = stream;
    stream->connection =
        replica_on_opened(server->replica, stream, &identity, socket->dialled, now_ms);
    if (stream->connection != NULL) return true;
    on_close(server, stream);
    return false;
}

/* False if the socket is gone. */
static bool serve_socket(struct server *server, struct socket *socket, uint64_t now_ms)
{
    if (socket->owner == NULL) {
        end_dial(server, socket, now_ms);
        if (socket->state != SOCKET_OPEN && socket->arrived == 0) {
            socket_close(socket);
            return false;
        }
        if (!open_stream(server, socket, now_ms)) return false;
    }
    struct stream *stream = socket->owner;
    if (socket_backlog(socket) < stream->backlog) {
        stream->backlog = socket_backlog(socket);
        replica_on_drained(server->replica, stream->connection, stream->backlog);
    }
    if (stream->paused) return true;
    if (socket->arrived > 0) {
        size_t size =
            replica_on_input(server->replica, stream->connection, socket_input(socket), now_ms);
        sim_trace_input(server->sim, socket, size);
        socket_consume(socket, size);
    }
    if (socket->state == SOCKET_OPEN || stream->paused) return true;
    TRACE(&server->sim->world, server->host.name, "loses its link to %s", socket->remote->name);
    replica_on_closed(server->replica, stream->connection, now_ms);
    socket_close(socket);
    free(stream);
    return false;
}

/* Returns when it next has something to do. */
static uint64_t dial_peers(struct server *server, uint64_t now_ms)
{
    struct replica_peer peers[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(server->replica, peers);
    uint64_t due_ms = NEVER;
    for (size_t i = 0; i < count; i++) {
        INVARIANT(peers[i].number < SIM_MAX_SERVERS);
        struct dialler *dialler = &server->diallers[peers[i].number];
        if (peers[i].linked && dialler->linked_ms == 0) dialler->linked_ms = now_ms;
        if (peers[i].linked) continue;
        if (dialler->linked_ms != 0 && now_ms - dialler->linked_ms < LASTING_LINK_MS)
            dialler->next_ms = now_ms + draw_between(&server->sim->world, 10, 100);
        dialler->linked_ms = 0;
        if (dialler->socket != NULL) continue;
        if (dialler->next_ms <= now_ms) {
            struct host *remote = sim_resolve(server->sim, text_of(peers[i].address));
            dialler->socket = socket_dial(&server->host, remote, DIAL_TIMEOUT);
        } else {
            due_ms = MIN(due_ms, dialler->next_ms);
        }
    }
    return due_ms;
}

static void note_mastership(struct server *server)
{
    struct sim *sim = server->sim;
    uint64_t mastership = paxos_mastership(replica_paxos(server->replica));
    if (mastership != server->mastership && mastership != 0 && sim->ambushes > 0) {
        sim->ambushes--;
        uint64_t due = sim->world.now + draw_scale(&sim->world, 10, 30 * MILLISECOND);
        timer_set(&sim->world, &server->doom, due);
        if (sim->after_ambush != NULL) timer_hasten(&sim->world, sim->after_ambush, due + 1);
    }
    server->mastership = mastership;
}

static void take_turn(void *context)
{
    struct server *server = context;
    struct host *host = &server->host;
    uint64_t now_ms = host_now_ms(host);
    if (!take_from_disk(server, now_ms)) return;
    for (size_t i = 0; i < host->sockets.count; i++) {
        struct socket *socket = host->sockets.items[i];
        if (!socket->news) continue;
        socket->news = false;
        if (!serve_socket(server, socket, now_ms)) i--;
    }
    uint64_t due_ms = replica_flush(server->replica, now_ms, host_wall_ms(host));
    if (server->stop_message != NULL) {
        referee_on_stop(server->sim->referee, server, server->stop_message);
        server_retire(server);
    } else if (server->shutting_down && replica_is_shut_down(server->replica)) {
        server_crash(server, false, server->downtime);
    } else {
        note_mastership(server);
        uint64_t dial_ms = dial_peers(server, now_ms);
        host_wake_at(host, MIN(due_ms, dial_ms));
    }
}

static void on_restart(void *context)
{
    server_start(context);
}

struct server *server_create(struct sim *sim)
{
    struct server *server = memory_zeroed(sizeof *server);
    server->sim = sim;
    server->supported_version = CELL_VERSION_LATEST;
    server->host = (struct host){.turn = take_turn, .context = server};
    server->disk = (struct disk){&sim->world, .sync_time = sim->options.sync_time,
                                 .on_done = on_disk_done, .context = server};
    server->restart = (struct timer){on_restart, server};
    server->doom = (struct timer){on_doom, server};
    VECTOR_PUSH(sim->servers, server);
    INVARIANT(sim->servers.count < SIM_MAX_SERVERS);
    (void)snprintf(server->host.name, sizeof server->host.name, "r%u",
                   (unsigned)sim->servers.count);
    (void)snprintf(server->address, sizeof server->address, "%s:7000", server->host.name);
    host_join(&server->host, &sim->network);
    return server;
}

void server_format(struct server *server, const struct format_plan *plan)
{
    INVARIANT(format_plan_problem(plan) == NULL);
    struct buffer list = {0};
    struct record_writer writer = record_writer(&list, (struct bytes){0});
    format_new(plan, &writer.sink);
    record_table_apply(&server->disk.durable, buffer_bytes(&list));
    buffer_free(&list);
    server->number = plan->replica;
}

static const char *load(struct server *server)
{
    struct buffer list = {0};
    record_table_list(&server->disk.durable, (struct bytes){0}, &list);
    struct bytes rest = buffer_bytes(&list);
    const char *problem = NULL;
    for (struct record record; problem == NULL && record_list_next(&rest, &record);)
        problem = replica_load(server->replica, record.key, record.value);
    buffer_free(&list);
    return problem != NULL ? problem : replica_start(server->replica, host_now_ms(&server->host));
}

void server_start(struct server *server)
{
    struct world *world = &server->sim->world;
    timer_cancel(world, &server->restart);
    if (server->replica != NULL || server->retired || server->number == 0) return;
    TRACE(world, server->host.name, "starts");
    host_boot(&server->host);
    server->host.listening = true;
    struct replica_options options = {.settings = server->sim->options.replica,
                                      .effects = {server, on_send, on_close, on_pause, on_log,
                                                  on_stop, on_write, on_save, on_scan_open,
                                                  on_scan_read, on_scan_close, on_applied}};
    options.effects.names_address = on_names_address;
    options.settings.peers.other_addresses = any_peer;
    options.settings.peers.other_address_count = COUNT_OF(any_peer);
    options.settings.paxos.version = server->supported_version;
    if (server->sim->options.budgeted && (server->budget_bytes == 0 || draw_percent(world, 30)))
        server->budget_bytes = draw_between(world, 64, 160) * 1024;
    options.settings.peers.budget_bytes = server->budget_bytes;
    options.incarnation = draw(world) | 1;
    options.seed = draw(world);
    server->replica = replica_create(&options);
    const char *problem = load(server);
    REQUIRE(world, problem == NULL, "%s will not start: %s", server->host.name, problem);
}

void server_join(struct server *newcomer, uint32_t number)
{
    struct sim *sim = newcomer->sim;
    struct paxos_founder members[PAXOS_MAX_VOTERS];
    struct format_plan plan = {
        .cell = SIM_CELL, .replica = number, .members = members, .join = true};
    for (size_t i = 0; i < sim->servers.count && plan.member_count < COUNT_OF(members); i++) {
        const struct server *server = sim->servers.items[i];
        if (server->number != 0 && !server->retired)
            members[plan.member_count++] =
                (struct paxos_founder){server->number, text_of(server->address)};
    }
    server_format(newcomer, &plan);
    server_start(newcomer);
}

bool server_crash(struct server *server, bool power_cut, uint64_t downtime)
{
    struct world *world = &server->sim->world;
    if (server->replica == NULL) return false;
    TRACE(world, server->host.name, power_cut ? "loses power" : "ends");
    sim_count_replica(server->sim, server->replica);
    replica_destroy(server->replica);
    server->replica = NULL;
    server->shutting_down = false;
    server->mastership = 0;
    for (size_t i = 0; i < server->host.sockets.count; i++)
        free(server->host.sockets.items[i]->owner);
    host_halt(&server->host, power_cut);
    memset(server->diallers, 0, sizeof server->diallers);
    tally_path(server->sim->tally, "write_lost", disk_crash(&server->disk));
    timer_cancel(world, &server->doom);
    if (downtime != NEVER) timer_set(world, &server->restart, world->now + downtime);
    return true;
}

bool server_shut_down(struct server *server, uint64_t downtime)
{
    if (server->replica == NULL || server->shutting_down) return false;
    TRACE(&server->sim->world, server->host.name, "is asked to shut down");
    server->shutting_down = true;
    server->downtime = downtime;
    replica_shut_down(server->replica, host_now_ms(&server->host));
    host_wake(&server->host);
    return true;
}

void server_retire(struct server *server)
{
    server_crash(server, false, NEVER);
    server->retired = true;
}

void server_destroy(struct server *server)
{
    disk_free(&server->disk);
    free(server->host.sockets.items);
    free(server->stop_message);
    free(server);
}
