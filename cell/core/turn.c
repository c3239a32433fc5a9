/* One turn: apply what was chosen, propose what is wanted, write, and send. */
#include "cell/core/machine/observer.h"
#include "cell/core/replica_parts.h"
#include "common/base/invariant.h"

#include <inttypes.h>
#include <stdio.h>

/* How often to take a turn while chosen entries wait for the disk, whose answer also brings one. */
#define FROZEN_TURN_MS 5
/* The most edits of the tree in one turn. A limit on bytes is not enough, since one short request
 * can make 500 nodes. */
#define EDITS_PER_TURN 65536

static bool is_serving(const struct replica *replica)
{
    return replica->admin.view.serving_epoch != 0;
}

static void take_another_turn(struct replica *replica)
{
    runtime_wake_by(&replica->runtime, replica->runtime.now_ms);
}

static struct master *create_master(struct replica *replica, uint64_t epoch)
{
    struct master_context context = {
        .settings = replica->settings.master,
        .runtime = &replica->runtime,
        .frontend = &replica->frontend,
        .machine = replica->state.machine,
        .handles = machine_handles(replica->state.machine),
        .sessions = machine_sessions(replica->state.machine),
        .version = &replica->version,
        .member_changes = &replica->member_changes,
        .statistics = &replica->served,
    };
    return master_create(&context, epoch);
}

static void follow_mastership(struct replica *replica)
{
    uint64_t epoch = paxos_mastership(replica->state.paxos);
    if (epoch != replica->mastership) {
        master_destroy(replica->master);
        replica->master = epoch != 0 ? create_master(replica, epoch) : NULL;
        replica->mastership = epoch;
        replica->admin.view.serving_epoch = replica->confirmed_barrier = 0;
    }
    if (epoch == replica->admin.view.serving_epoch) return;
    if (master_take_over(replica->master))
        replica->admin.view.serving_epoch = epoch;
    else
        take_another_turn(replica);
}

/* Whether the state must stay as it is until the batch in flight has been stored. */
static bool state_is_frozen(const struct replica *replica)
{
    return snapshot_receive_is_installing(&replica->peers.receiver) ||
           checksums_hold_state(&replica->admin.checksums);
}

static void follow_version(struct replica *replica)
{
    uint32_t version = paxos_version(replica->state.paxos);
    char outdated[PAXOS_MAX_MEMBERS * sizeof ", 4294967295"] = "";
    if (version < replica->settings.paxos.version && is_serving(replica)) {
        struct paxos_status status;
        paxos_status(replica->state.paxos, &status);
        for (size_t i = 0, size = 0; i < status.member_count; i++) {
            if (status.members[i].version > version) continue;
            size += (size_t)snprintf(outdated + size, sizeof outdated - size, "%s%" PRIu32,
                                     size > 0 ? ", " : "", status.members[i].number);
        }
    }
    version_gate_set(&replica->version, version, outdated);
    handles_set_cell_version(machine_handles(replica->state.machine), version);
}

static void close_revoked(void *context)
{
    admission_close_revoked(context);
}

static bool apply_batch(struct replica *replica, struct bytes batch)
{
    /* Until it serves, a master has proposed nothing, and all earlier batches have applied. */
    INVARIANT(replica->master == NULL || is_serving(replica));
    if (replica->master != NULL) return master_apply(replica->master, batch);
    struct machine_observer follower = {&replica->frontend.admission, .revoked = close_revoked};
    return machine_apply(replica->state.machine, replica->version.cell_version, batch, &follower);
}

static void apply_one(struct replica *replica, const struct paxos_chosen *chosen)
{
    struct bytes batch = {0};
    if (chosen->kind == PAXOS_VALUE && bytes_equal(chosen->value, CHECKSUM_MARKER)) {
        checksums_on_marker(&replica->admin.checksums, chosen->slot);
    } else if (chosen->kind == PAXOS_VALUE) {
        batch = chosen->value;
        if (!apply_batch(replica, batch)) {
            runtime_stop(&replica->runtime,
                         "the log holds an entry that this release cannot read. Run the release "
                         "that the other replicas run; if it is this one, replace this replica.");
            return;
        }
    }
    if (chosen->kind == PAXOS_VERSION) follow_version(replica);
    if (chosen->kind == PAXOS_MEMBERS) replica->member_changes++;
    if (replica->runtime.effects.applied != NULL)
        replica->runtime.effects.applied(replica->runtime.effects.context, chosen, batch);
}

static void apply_chosen(struct replica *replica)
{
    follow_version(replica);
    follow_mastership(replica);
    size_t applied_bytes = 0;
    const struct handles *handles = machine_handles(replica->state.machine);
    uint64_t last_edit = handles_edit_count(handles) + EDITS_PER_TURN;
    struct paxos_chosen chosen;
    while (applied_bytes < replica->settings.apply_bytes &&
           handles_edit_count(handles) < last_edit && !replica->runtime.stopped &&
           !state_is_frozen(replica) && paxos_next(replica->state.paxos, &chosen)) {
        follow_mastership(replica);
        apply_one(replica, &chosen);
        applied_bytes += chosen.value.size;
        storage_on_applied(&replica->storage, chosen.value.size);
    }
    follow_mastership(replica);
}

static void confirm_barriers(struct replica *replica)
{
    uint64_t barrier = paxos_confirmed(replica->state.paxos);
    if (!is_serving(replica) || barrier <= replica->confirmed_barrier) return;
    replica->confirmed_barrier = barrier;
    master_on_barrier_confirmed(replica->master, barrier);
}

static bool may_propose_batch(const struct replica *replica)
{
    return is_serving(replica) && paxos_may_propose(replica->state.paxos) &&
           master_has_batch(replica->master);
}

static bool wants_barrier(const struct replica *replica)
{
    return is_serving(replica) && master_wants_barrier(replica->master);
}

static void propose(struct replica *replica)
{
    follow_mastership(replica);
    while (may_propose_batch(replica))
        paxos_propose(replica->state.paxos, master_take_batch(replica->master));
    if (wants_barrier(replica))
        master_on_barrier_started(replica->master, paxos_start_read_barrier(replica->state.paxos));
}

/* When a whole cell is stopped at once, there is no successor to wait for. */
static bool majority_is_linked(const struct replica *replica)
{
    const struct paxos_members *members = paxos_members(replica->state.paxos);
    size_t linked = 1;
    for (size_t i = 0; i < members->count; i++)
        linked += mesh_find(&replica->peers.mesh, members->items[i].number) != NULL;
    return 2 * linked >= members->count;
}

static void advance_shutdown(struct replica *replica)
{
    if (replica->shutdown == SHUTDOWN_ASKED && replica->mastership != 0 &&
        paxos_hand_over(replica->state.paxos, 0) == PAXOS_CHANGE_PENDING)
        replica->shutdown = SHUTDOWN_HANDING_OVER;
    if (replica->shutdown == SHUTDOWN_HANDING_OVER) {
        uint32_t master = paxos_master(replica->state.paxos).number;
        bool succeeded = master != 0 && master != replica->state.number;
        if (!succeeded && majority_is_linked(replica) &&
            replica->runtime.now_ms < replica->shutdown_deadline_ms) {
            runtime_wake_by(&replica->runtime, replica->shutdown_deadline_ms);
            return;
        }
    }
    if (replica->shutdown == SHUTDOWN_NONE || replica->shutdown == SHUTDOWN_SAVING) return;
    replica->shutdown = SHUTDOWN_SAVING;
    storage_finish(&replica->storage);
}

static void flush_paxos(struct replica *replica)
{
    uint64_t due_ms = paxos_flush(replica->state.paxos, replica->runtime.now_ms);
    if (due_ms <= replica->runtime.now_ms && state_is_frozen(replica) &&
        !storage_is_idle(&replica->storage))
        due_ms = replica->runtime.now_ms + FROZEN_TURN_MS;
    runtime_wake_by(&replica->runtime, due_ms);
    follow_mastership(replica);
}

static void write_batch(struct replica *replica)
{
    struct snapshot_receiver *receiver = &replica->peers.receiver;
    if (storage_is_idle(&replica->storage)) {
        snapshot_receive_on_batch(receiver);
        storage_save(&replica->storage, !snapshot_receive_is_installing(receiver));
    }
    storage_write(&replica->storage);
}

static void send_one(void *context, struct connection *connection)
{
    struct replica *replica = context;
    if (!connection->is_peer)
        frontend_send(&replica->frontend, connection);
    else if (connection_send(connection))
        take_another_turn(replica);
    if (!connection->closing) return;
    void *stream = connection->stream;
    replica_free_connection(replica, connection);
    replica->runtime.effects.close(replica->runtime.effects.context, stream);
}

static void follow_budgets(struct replica *replica)
{
    voter_budget_array voters;
    if (is_serving(replica) && budgets_have_changed(&replica->admin.budgets, &voters))
        master_enter_budget(replica->master, voters);
    budgets_follow(&replica->admin.budgets);
}

uint64_t replica_flush(struct replica *replica, uint64_t now_ms, uint64_t wall_ms)
{
    struct runtime *runtime = &replica->runtime;
    if (runtime->stopped) return UINT64_MAX;
    replica_set_time(replica, now_ms);
    runtime_begin_turn(runtime, wall_ms);
    /* A stall shows only as a late turn, so a master must always have a turn coming. */
    if (is_serving(replica)) runtime_wake_by(runtime, now_ms + runtime->stall_ms);
    peers_check_links(&replica->peers);
    apply_chosen(replica);
    if (runtime->stopped) return UINT64_MAX;

    if (is_serving(replica))
        master_on_time(replica->master, replica->input_delay_ms,
                       paxos_is_pacing(replica->state.paxos));
    /* Administrators go first, or a busy cell's batches would never leave them a slot. */
    admin_advance(&replica->admin);
    uint64_t stored_ms = backups_take_news(&replica->admin.backups);
    if (stored_ms != 0 && is_serving(replica)) master_enter_backup(replica->master, stored_ms);
    advance_shutdown(replica);
    propose(replica);
    flush_paxos(replica);
    confirm_barriers(replica);

    snapshot_send_on_turn(&replica->peers.sender);
    snapshot_receive_on_turn(&replica->peers.receiver);
    backups_on_turn(&replica->admin.backups);
    /* The write goes before the replies, so that the disk works while they are made and sent. */
    write_batch(replica);
    if (is_serving(replica)) master_flush(replica->master);
    locates_on_turn(&replica->admin.locates);
    frontend_close_silent(&replica->frontend);
    connections_flush(&replica->connections, send_one, replica);
    frontend_resume(&replica->frontend);

    /* This is still before any request can come, so a new master's budget is first in the log. */
    follow_budgets(replica);
    if (is_serving(replica)) {
        master_check(replica->master);
        runtime_wake_by(runtime, master_deadline_ms(replica->master));
    }
    if (may_propose_batch(replica) || wants_barrier(replica)) take_another_turn(replica);
    enum paxos_stop cause = paxos_stopped(replica->state.paxos);
    if (cause != PAXOS_RUNNING) runtime_stop(runtime, paxos_stop_text(cause));
    return runtime->due_ms;
}

void replica_shut_down(struct replica *replica, uint64_t now_ms)
{
    if (replica->shutdown != SHUTDOWN_NONE) return;
    replica->shutdown = SHUTDOWN_ASKED;
    replica->shutdown_deadline_ms = now_ms + replica->settings.shutdown_ms;
    paxos_retire(replica->state.paxos);
}

bool replica_is_shut_down(const struct replica *replica)
{
    return replica->runtime.stopped || storage_is_finished(&replica->storage);
}
