/* Looking into a replica from outside. */
#include "cell/core/master/reports.h"
#include "cell/core/replica_parts.h"

void replica_statistics(const struct replica *replica, struct replica_statistics *statistics)
{
    const struct handles *handles = machine_handles(replica->state.machine);
    struct paxos_master master = paxos_master(replica->state.paxos);
    *statistics = (struct replica_statistics){
        .cell = replica->state.cell,
        .lineage = replica->state.lineage,
        .number = replica->state.number,
        .master = master.number,
        .epoch = master.epoch,
        .serving = replica->admin.view.serving_epoch != 0,
        .cell_version = paxos_version(replica->state.paxos),
        .supported_version = replica->settings.paxos.version,
        .saved_slot = replica->storage.stored_slot,
        .revision = handles_revision(handles),
        .nodes = handles_node_count(handles),
        .sessions = machine_session_count(replica->state.machine),
        .handles = handles_handle_count(handles, 0),
        .waiters = handles_waiter_count(handles),
        .last_backup_ms = machine_last_backup_ms(replica->state.machine),
        .memory_bytes = replica->settings.memory_bytes,
        .budget = budget_report(handles),
        .connections = replica->connections.count,
        .certificate_expires_s = replica->admin.report.certificate_expires_s,
        .certificate_due_s = replica->admin.report.certificate_due_s,
        .authority_expires_s = replica->admin.report.authority_expires_s,
        .refusals = replica->runtime.refusals,
        .admission = replica->frontend.admission.statistics,
        .quota_use_percent =
            reports_quota_use_percent(replica->state.machine, &replica->frontend.admission),
        .served = replica->served,
    };
    paxos_status(replica->state.paxos, &statistics->paxos);
    enum paxos_role role = statistics->paxos.role;
    statistics->ready = (role == PAXOS_MASTER || role == PAXOS_FOLLOWER) && master.number != 0 &&
                        !statistics->paxos.behind && replica->shutdown == SHUTDOWN_NONE &&
                        !replica->runtime.stopped;
    memcpy(statistics->counters, replica->runtime.counters, sizeof replica->runtime.counters);
    for (enum paxos_counter counter = 0; counter < PAXOS_COUNTERS; counter++)
        statistics->paxos_counters[counter] = paxos_count(replica->state.paxos, counter);
}

const struct paxos *replica_paxos(const struct replica *replica)
{
    return replica->state.paxos;
}

struct machine *replica_machine(const struct replica *replica)
{
    return replica->state.machine;
}

void replica_set_expiry(struct replica *replica, const struct identity *own, uint64_t authority_s)
{
    replica->admin.report.certificate_expires_s = own->expires_s;
    replica->admin.report.certificate_due_s = identity_due_s(own);
    replica->admin.report.authority_expires_s = authority_s;
}
