/* One turn: apply what was chosen, propose what is wanted, write, and send. */
#include "cell/core/replica/parts.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define LINE_BYTES 1024
#define REFUSAL_LOG_INTERVAL_MS 1000
/* How often to take a turn while chosen entries wait for the disk, whose answer also brings one. */
#define HELD_TURN_MS 5
/* One short request can make, or make and take back, 500 nodes, so bytes alone bound no turn. */
#define EDITS_PER_TURN 65536

void replica_log(struct replica *replica, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    replica->effects.log(replica->effects.context, line);
}

bool replica_may_log_refusal(struct replica *replica)
{
    if (replica->refusal_logged_ms != 0 &&
        replica->now_ms < replica->refusal_logged_ms + REFUSAL_LOG_INTERVAL_MS)
        return false;
    replica->refusal_logged_ms = replica->now_ms;
    return true;
}

void replica_wake_by(struct replica *replica, uint64_t time_ms)
{
    if (time_ms < replica->due_ms)
        replica->due_ms = time_ms > replica->now_ms ? time_ms : replica->now_ms;
}

bool replica_overdue(struct replica *replica, uint64_t deadline_ms)
{
    if (deadline_ms < replica->excused_until_ms) deadline_ms = replica->excused_until_ms;
    if (replica->now_ms >= deadline_ms) return true;
    replica_wake_by(replica, deadline_ms);
    return false;
}

void replica_stop(struct replica *replica, const char *message)
{
    if (replica->stopped) return;
    replica->stopped = true;
    replica->effects.stop(replica->effects.context, message);
}

void replica_set_time(struct replica *replica, uint64_t now_ms)
{
    replica->now_ms = now_ms;
    uint64_t stall_ms = replica->settings.stall_ms;
    uint64_t stalled_ms = now_ms - replica->turn_ms;
    if (stalled_ms <= stall_ms || now_ms <= replica->due_ms + stall_ms) return;
    replica->turn_ms = now_ms;
    replica->counters[REPLICA_COUNT_STALL]++;
    replica->excused_until_ms = now_ms + stall_ms;
    replica_log(replica, "this replica did not run for %" PRIu64 " ms", stalled_ms);
    service_on_stall(replica->service, stalled_ms, now_ms);
}

static void begin_turn(struct replica *replica)
{
    replica->turn_ms = replica->now_ms;
    /* A stall shows only as a late turn, so a master must always have one coming. */
    replica->due_ms = UINT64_MAX;
    if (replica->serving != 0)
        replica_wake_by(replica, replica->now_ms + replica->settings.stall_ms);
}

static void follow_mastership(struct replica *replica)
{
    uint64_t epoch = paxos_mastership(replica->paxos);
    if (epoch != replica->mastership) {
        service_end(replica->service);
        replica->mastership = epoch;
        replica->serving = replica->confirmed_round = 0;
    }
    if (epoch == replica->serving) return;
    if (service_begin(replica->service, epoch, replica->now_ms))
        replica->serving = epoch;
    else
        replica_wake_by(replica, replica->now_ms);
}

static bool state_is_held(const struct replica *replica)
{
    return incoming_is_installing(replica) || checksum_holds_state(replica);
}

static void follow_version(struct replica *replica)
{
    uint32_t version = paxos_version(replica->paxos);
    char outdated[PAXOS_MAX_MEMBERS * sizeof ", 4294967295"] = "";
    if (version < replica->settings.paxos.version && replica->serving != 0) {
        struct paxos_status status;
        paxos_status(replica->paxos, &status);
        for (size_t i = 0, size = 0; i < status.member_count; i++) {
            if (status.members[i].version > version) continue;
            size += (size_t)snprintf(outdated + size, sizeof outdated - size, "%s%" PRIu32,
                                     size > 0 ? ", " : "", status.members[i].number);
        }
    }
    service_set_cell_version(replica->service, version, outdated);
}

static void apply_one(struct replica *replica, const struct paxos_chosen *chosen)
{
    struct bytes batch = {0};
    if (chosen->kind == PAXOS_VALUE && checksum_is_marker(chosen->value)) {
        checksum_on_marker(replica, chosen->slot);
    } else if (chosen->kind == PAXOS_VALUE) {
        batch = chosen->value;
        if (!service_apply(replica->service, batch, replica->now_ms)) {
            replica_stop(replica,
                         "the log holds an entry that this release cannot read. Run the release "
                         "that the other replicas run; if it is this one, replace this replica.");
            return;
        }
    }
    if (chosen->kind == PAXOS_VERSION) follow_version(replica);
    if (chosen->kind == PAXOS_MEMBERS) service_on_members_changed(replica->service);
    if (replica->effects.applied != NULL)
        replica->effects.applied(replica->effects.context, chosen, batch);
}

static void apply_chosen(struct replica *replica)
{
    follow_version(replica);
    follow_mastership(replica);
    size_t applied_bytes = 0;
    const struct handles *handles = machine_handles(replica->machine);
    uint64_t last_edit = handles_edit_count(handles) + EDITS_PER_TURN;
    struct paxos_chosen chosen;
    while (applied_bytes < replica->settings.apply_bytes &&
           handles_edit_count(handles) < last_edit && !replica->stopped &&
           !state_is_held(replica) && paxos_next(replica->paxos, &chosen)) {
        follow_mastership(replica);
        apply_one(replica, &chosen);
        applied_bytes += chosen.value.size;
        storage_on_applied(replica, chosen.value.size);
    }
    follow_mastership(replica);
}

static void confirm_rounds(struct replica *replica)
{
    uint64_t round = paxos_confirmed(replica->paxos);
    if (replica->serving == 0 || round <= replica->confirmed_round) return;
    replica->confirmed_round = round;
    service_on_round_confirmed(replica->service, round);
}

static bool may_propose_batch(const struct replica *replica)
{
    return replica->serving != 0 && paxos_may_propose(replica->paxos) &&
           service_has_batch(replica->service);
}

static bool wants_round(const struct replica *replica)
{
    return replica->serving != 0 && service_wants_round(replica->service);
}

static void propose(struct replica *replica)
{
    follow_mastership(replica);
    while (may_propose_batch(replica))
        paxos_propose(replica->paxos, service_take_batch(replica->service, replica->wall_ms));
    if (wants_round(replica))
        service_on_round_started(replica->service, paxos_start_read_barrier(replica->paxos));
}

/* When a whole cell is stopped at once, there is no successor to wait for. */
static bool majority_is_linked(const struct replica *replica)
{
    const struct paxos_members *members = paxos_members(replica->paxos);
    size_t linked = 1;
    for (size_t i = 0; i < members->count; i++)
        linked += mesh_find(replica, members->items[i].number) != NULL;
    return 2 * linked >= members->count;
}

static void advance_shutdown(struct replica *replica)
{
    if (replica->shutdown == SHUTDOWN_ASKED && replica->mastership != 0 &&
        paxos_hand_over(replica->paxos, 0) == PAXOS_CHANGE_PENDING)
        replica->shutdown = SHUTDOWN_HANDING_OVER;
    if (replica->shutdown == SHUTDOWN_HANDING_OVER) {
        uint32_t master = paxos_master(replica->paxos).number;
        bool succeeded = master != 0 && master != replica->number;
        if (!succeeded && majority_is_linked(replica) &&
            replica->now_ms < replica->shutdown_deadline_ms) {
            replica_wake_by(replica, replica->shutdown_deadline_ms);
            return;
        }
    }
    if (replica->shutdown == SHUTDOWN_NONE || replica->shutdown == SHUTDOWN_SAVING) return;
    replica->shutdown = SHUTDOWN_SAVING;
    replica->shutdown_slot = paxos_applied(replica->paxos);
}

static void flush_paxos(struct replica *replica)
{
    uint64_t due_ms = paxos_flush(replica->paxos, replica->now_ms);
    if (due_ms <= replica->now_ms && state_is_held(replica) && replica->storage.writing)
        due_ms = replica->now_ms + HELD_TURN_MS;
    replica_wake_by(replica, due_ms);
    follow_mastership(replica);
}

uint64_t replica_flush(struct replica *replica, uint64_t now_ms, uint64_t wall_ms)
{
    if (replica->stopped) return UINT64_MAX;
    replica_set_time(replica, now_ms);
    replica->wall_ms = wall_ms;
    begin_turn(replica);
    mesh_on_turn(replica);
    apply_chosen(replica);
    if (replica->stopped) return UINT64_MAX;

    service_set_paced(replica->service, paxos_is_pacing(replica->paxos));
    service_on_time(replica->service, now_ms);
    /* Operations go first, or a busy cell's batches would never leave them a slot. */
    operations_on_turn(replica);
    advance_shutdown(replica);
    propose(replica);
    flush_paxos(replica);
    confirm_rounds(replica);

    outgoing_on_turn(replica);
    incoming_on_turn(replica);
    backups_on_turn(replica);
    /* The write goes first, so that the disk works while replies are made and sent. */
    storage_on_turn(replica);
    service_flush(replica->service, now_ms);
    calls_on_turn(replica);
    endpoints_on_turn(replica);
    endpoints_send(replica);

    /* Last, so that a new master's budget is in the log ahead of any request. */
    budgets_follow(replica);
    replica_wake_by(replica, service_deadline_ms(replica->service));
    if (may_propose_batch(replica) || wants_round(replica)) replica_wake_by(replica, now_ms);
    enum paxos_stop cause = paxos_stopped(replica->paxos);
    if (cause != PAXOS_RUNNING) replica_stop(replica, paxos_stop_text(cause));
    return replica->due_ms;
}

void replica_shut_down(struct replica *replica, uint64_t now_ms)
{
    if (replica->shutdown != SHUTDOWN_NONE) return;
    replica->shutdown = SHUTDOWN_ASKED;
    replica->shutdown_deadline_ms = now_ms + replica->settings.shutdown_ms;
    paxos_retire(replica->paxos);
}

bool replica_is_shut_down(const struct replica *replica)
{
    if (replica->stopped) return true;
    return replica->shutdown == SHUTDOWN_SAVING && !replica->storage.history_lacking &&
           replica->storage.stored_slot >= replica->shutdown_slot;
}
