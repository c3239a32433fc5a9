/* Makes a replica's parts, joins them, and hands each event from the shell to the right one. */
#include "cell/core/replica_parts.h"
#include "cell/core/sizing.h"
#include "common/base/invariant.h"
#include "common/wire/methods.h"

#include <stdlib.h>

#define SET_DEFAULT(setting, value) ((setting) = (setting) != 0 ? (setting) : (value))

static void set_defaults(struct replica_settings *settings)
{
    sizing_fit(settings);
    SET_DEFAULT(settings->paxos.version, CELL_VERSION_LATEST);
    SET_DEFAULT(settings->paxos.suspect_ms, 400);
    SET_DEFAULT(settings->storage.flood_ms, 10000);
    SET_DEFAULT(settings->storage.save_records, 50000);
    SET_DEFAULT(settings->storage.save_idle_ms, 500);
    SET_DEFAULT(settings->storage.page_bytes, (size_t)256 << 10);
    SET_DEFAULT(settings->peers.snapshot_window, 8);
    SET_DEFAULT(settings->peers.transfer_ms, 30000);
    SET_DEFAULT(settings->peers.link_silence_ms, 4000);
    SET_DEFAULT(settings->frontend.client_backlog, (size_t)4 << 20);
    SET_DEFAULT(settings->frontend.hello_ms, 10000);
    SET_DEFAULT(settings->stall_ms, 200);
    SET_DEFAULT(settings->shutdown_ms, 2000);
}

/* ---- What Paxos asks for ---- */

static struct buffer *output_for_paxos(void *context, uint32_t number, size_t *backlog)
{
    struct replica *replica = context;
    struct peer_connection *peer = mesh_find(&replica->peers.mesh, number);
    if (peer == NULL) return NULL;
    *backlog = connection_unsent(&peer->connection);
    return connection_output(&peer->connection);
}

static void snapshot_for_paxos(void *context, uint32_t number)
{
    struct replica *replica = context;
    snapshot_send_begin(&replica->peers.sender, number);
}

static void log_for_paxos(void *context, const char *line)
{
    struct replica *replica = context;
    runtime_log(&replica->runtime, "%s", line);
}

/* ---- What the frontend reports ---- */

static void on_request(void *context, struct client_connection *client,
                       const struct rpc_message *message, const struct request *request)
{
    struct replica *replica = context;
    if (methods[request->method].class == CLASS_CALL)
        admin_on_request(&replica->admin, replica->master, client, message->id, request);
    else if (replica->admin.view.serving_epoch == 0)
        view_reply_not_master(&replica->admin.view, client, message->id);
    else
        master_on_request(replica->master, client, message, request);
}

static bool wants_input(void *context, const struct client_connection *client)
{
    const struct replica *replica = context;
    return replica->master == NULL || master_wants_input(replica->master, client);
}

static void on_room(void *context)
{
    struct replica *replica = context;
    if (replica->master != NULL) master_on_room(replica->master);
}

static void on_client_closed(void *context, struct client_connection *client)
{
    struct replica *replica = context;
    backups_on_closed(&replica->admin.backups, client);
    if (replica->master != NULL) master_on_closed(replica->master, client);
}

static bool names_member(void *context, void *stream)
{
    const struct replica *replica = context;
    const struct replica_effects *effects = &replica->runtime.effects;
    const struct paxos_members *members = replica_state_members(&replica->state);
    for (size_t i = 0; i < members->count; i++)
        if (effects->names_address(effects->context, stream, members->items[i].address))
            return true;
    return false;
}

/* ---- Creation ---- */

struct replica *replica_create(const struct replica_options *options)
{
    struct replica *replica = memory_zeroed(sizeof *replica);
    replica->settings = options->settings;
    replica->seed = options->seed;
    set_defaults(&replica->settings);
    runtime_init(&replica->runtime, &options->effects, replica->settings.stall_ms);
    connections_init(&replica->connections, &replica->runtime);
    struct paxos_options paxos = {
        .incarnation = options->incarnation,
        .seed = options->seed,
        .settings = replica->settings.paxos,
        .effects = {output_for_paxos, snapshot_for_paxos, log_for_paxos, replica},
    };
    replica_state_init(&replica->state, &paxos, &replica->settings.machine);
    return replica;
}

const char *replica_load(struct replica *replica, struct bytes key, struct bytes value)
{
    return replica_state_load(&replica->state, key, value);
}

const char *replica_start(struct replica *replica, uint64_t now_ms)
{
    const struct replica_settings *settings = &replica->settings;
    struct replica_state *state = &replica->state;
    struct runtime *runtime = &replica->runtime;
    const char *problem = replica_state_start(state, now_ms);
    if (problem != NULL) return problem;
    enum paxos_stop cause = paxos_stopped(state->paxos);
    if (cause != PAXOS_RUNNING) runtime_stop(runtime, paxos_stop_text(cause));

    runtime->now_ms = runtime->turn_ms = runtime->due_ms = now_ms;
    storage_init(&replica->storage, runtime, state, &settings->storage,
                 settings->machine.history_bytes);
    peers_init(&replica->peers, &replica->connections, &replica->storage, &settings->peers,
               &settings->machine, replica->seed);
    struct frontend_events events = {replica, on_request,       wants_input,
                                     on_room, on_client_closed, names_member};
    frontend_init(&replica->frontend, &replica->connections, &settings->frontend, &events,
                  state->lineage);
    frontend_set_handles(&replica->frontend, replica_state_handles(state));
    replica->frontend.admission.is_blank = state->joined && paxos_applied(state->paxos) == 0;
    admin_init(&replica->admin, &replica->peers, &replica->storage.scans, &settings->paxos,
               &replica->served);
    return NULL;
}

void replica_destroy(struct replica *replica)
{
    replica->runtime.stopped = true;
    struct connection *connection = NULL;
    struct connection *next = NULL;
    TAILQ_FOREACH_SAFE (connection, &replica->connections.all, all_entry, next)
        replica_free_connection(replica, connection);
    master_destroy(replica->master);
    peers_free(&replica->peers);
    storage_free(&replica->storage);
    replica_state_free(&replica->state);
    runtime_free(&replica->runtime);
    free(replica);
}

void replica_set_time(struct replica *replica, uint64_t now_ms)
{
    uint64_t stalled_ms = runtime_set_time(&replica->runtime, now_ms);
    if (stalled_ms != 0 && replica->admin.view.serving_epoch != 0)
        master_on_stall(replica->master, stalled_ms);
}

/* ---- Connections ---- */

struct connection *replica_on_opened(struct replica *replica, void *stream,
                                     const struct identity *identity, bool dialed, uint64_t now_ms)
{
    replica_set_time(replica, now_ms);
    if (dialed || identity->is_replica)
        return peers_on_opened(&replica->peers, stream, identity, dialed);
    return frontend_on_opened(&replica->frontend, stream, identity);
}

void replica_limit_clients(struct replica *replica, uint64_t max_clients, const char *setting)
{
    admission_limit(&replica->frontend.admission, max_clients, setting);
}

const char *replica_lack_of_room(const struct replica *replica, const struct identity *identity)
{
    const struct refusal *refusal =
        admission_check_room(&replica->frontend.admission, text_of(identity->name));
    return refusal != NULL ? refusal->message : NULL;
}

size_t replica_on_input(struct replica *replica, struct connection *connection, struct bytes input,
                        uint64_t now_ms)
{
    if (replica->runtime.stopped) return input.size;
    replica_set_time(replica, now_ms);
    size_t consumed = connection->is_peer
                          ? peers_on_input(&replica->peers, connection, input)
                          : frontend_on_input(&replica->frontend, connection, input);
    return connection->closing ? input.size : consumed;
}

void replica_on_drained(struct replica *replica, struct connection *connection, size_t backlog)
{
    connection->backlog = backlog;
    if (!connection->is_peer && !replica->runtime.stopped)
        frontend_on_drained(&replica->frontend, connection);
}

void replica_set_input_delay(struct replica *replica, uint64_t delay_ms)
{
    replica->input_delay_ms = delay_ms;
}

void replica_free_connection(struct replica *replica, struct connection *connection)
{
    if (connection->is_peer)
        peers_on_closed(&replica->peers, connection);
    else
        frontend_on_closed(&replica->frontend, connection);
}

void replica_on_closed(struct replica *replica, struct connection *connection, uint64_t now_ms)
{
    replica_set_time(replica, now_ms);
    replica_free_connection(replica, connection);
}

size_t replica_peers(const struct replica *replica, struct replica_peer peers[PAXOS_MAX_MEMBERS])
{
    if (!replica->state.incarnation_stored || replica->runtime.stopped) return 0;
    const struct paxos_members *members = replica_state_members(&replica->state);
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        if (member->number == replica->state.number) continue;
        bool linked = mesh_find(&replica->peers.mesh, member->number) != NULL;
        peers[count++] = (struct replica_peer){member->number, member->address, linked};
    }
    return count;
}

const char *replica_address(const struct replica *replica)
{
    const struct paxos_members *first = &replica->state.first_members;
    for (size_t i = 0; i < first->count; i++)
        if (first->items[i].number == replica->state.number) return first->items[i].address;
    return NULL;
}

void replica_on_dial_refused(struct replica *replica, uint32_t peer, uint64_t now_ms)
{
    replica_set_time(replica, now_ms);
    if (!replica->runtime.stopped && mesh_find(&replica->peers.mesh, peer) == NULL)
        paxos_link_refused(replica->state.paxos, peer, now_ms);
}

void replica_on_stranger(struct replica *replica, const struct identity *identity)
{
    peers_on_stranger(&replica->peers, identity);
}

bool replica_is_replaced(const struct replica *replica)
{
    return replica->peers.replaced;
}

/* ---- Storage ---- */

void replica_on_written(struct replica *replica, uint64_t now_ms)
{
    if (replica->runtime.stopped) return;
    replica_set_time(replica, now_ms);
    storage_on_written(&replica->storage);
}

void replica_on_saved(struct replica *replica, uint64_t now_ms)
{
    if (replica->runtime.stopped) return;
    replica_set_time(replica, now_ms);
    storage_on_saved(&replica->storage);
    if (!snapshot_receive_on_saved(&replica->peers.receiver)) return;
    INVARIANT(replica->master == NULL);
    frontend_set_handles(&replica->frontend, replica_state_handles(&replica->state));
}

void replica_on_page(struct replica *replica, uint64_t scan, struct bytes page, bool last,
                     uint64_t now_ms)
{
    if (replica->runtime.stopped) return;
    replica_set_time(replica, now_ms);
    scans_on_page(&replica->storage.scans, scan, page, last);
}
