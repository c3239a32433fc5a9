/* Looking into a replica from outside. */
#include "cell/core/replica/parts.h"

void replica_statistics(const struct replica *replica, struct replica_statistics *statistics)
{
    const struct handles *handles = machine_handles(replica->machine);
    struct paxos_master master = paxos_master(replica->paxos);
    *statistics = (struct replica_statistics){
        .cell = replica->cell,
        .lineage = replica->lineage,
        .number = replica->number,
        .master = master.number,
        .epoch = master.epoch,
        .serving = replica->serving != 0,
        .cell_version = paxos_version(replica->paxos),
        .supported_version = replica->settings.paxos.version,
        .saved_slot = replica->storage.stored_slot,
        .revision = handles_revision(handles),
        .nodes = handles_node_count(handles),
        .sessions = machine_session_count(replica->machine),
        .handles = handles_handle_count(handles, 0),
        .waiters = handles_waiter_count(handles),
        .memory_bytes = replica->settings.memory_bytes,
        .budget = budget_report(handles),
        .connections = replica->endpoint_count,
        .certificate_expires_s = replica->certificate_expires_s,
        .authority_expires_s = replica->authority_expires_s,
        .service = service_statistics(replica->service),
    };
    paxos_status(replica->paxos, &statistics->paxos);
    enum paxos_role role = statistics->paxos.role;
    statistics->ready = (role == PAXOS_MASTER || role == PAXOS_FOLLOWER) && master.number != 0 &&
                        !statistics->paxos.behind && replica->shutdown == SHUTDOWN_NONE &&
                        !replica->stopped;
    memcpy(statistics->counters, replica->counters, sizeof replica->counters);
    for (enum paxos_counter counter = 0; counter < PAXOS_COUNTERS; counter++)
        statistics->paxos_counters[counter] = paxos_count(replica->paxos, counter);
}

const char *replica_counter_name(enum replica_counter counter)
{
    static const char *const names[REPLICA_COUNTERS] = {
        [REPLICA_COUNT_WRITE] = "write",
        [REPLICA_COUNT_SAVE] = "save",
        [REPLICA_COUNT_HISTORY_DEFERRED] = "history_deferred",
        [REPLICA_COUNT_STALL] = "stall",
        [REPLICA_COUNT_BAD_FRAME] = "bad_frame",
        [REPLICA_COUNT_CONNECTION_REFUSED] = "connection_refused",
        [REPLICA_COUNT_INPUT_PAUSED] = "input_paused",
        [REPLICA_COUNT_NOT_MASTER] = "not_master",
        [REPLICA_COUNT_DIALS_CROSSED] = "dials_crossed",
        [REPLICA_COUNT_LINK_SILENT] = "link_silent",
        [REPLICA_COUNT_SNAPSHOT_SENT] = "snapshot_sent",
        [REPLICA_COUNT_SNAPSHOT_INSTALLED] = "snapshot_installed",
        [REPLICA_COUNT_SNAPSHOT_ABANDONED] = "snapshot_abandoned",
        [REPLICA_COUNT_GARBAGE_ERASED] = "garbage_erased",
        [REPLICA_COUNT_CHECKSUM] = "checksum",
        [REPLICA_COUNT_BACKUP] = "backup",
    };
    return names[counter];
}

const struct paxos *replica_paxos(const struct replica *replica)
{
    return replica->paxos;
}

struct machine *replica_machine(const struct replica *replica)
{
    return replica->machine;
}

void replica_set_expiry(struct replica *replica, uint64_t certificate_s, uint64_t authority_s)
{
    replica->certificate_expires_s = certificate_s;
    replica->authority_expires_s = authority_s;
}
