#include "cell/daemon/metrics.h"

#include "common/api/cell_version.h"
#include "common/service/metric.h"

#include <inttypes.h>

static void write_mastership(struct buffer *page, const struct replica_statistics *replica)
{
    metric_describe(page, "pawl_info", "gauge", "Which replica this is.");
    buffer_format(page,
                  "pawl_info{cell=\"%016" PRIx64 "\",replica=\"%" PRIu32 "\",release=\"%s\"} 1\n",
                  replica->cell, replica->number, PAWL_RELEASE);
    metric_gauge(page, "pawl_is_master", replica->serving,
                 "1 if this replica is the master and serves.");
    metric_gauge(page, "pawl_has_master", replica->master != 0,
                 "1 if it is the master or hears one.");
    metric_gauge(page, "pawl_ready", replica->ready, "1 if /readyz succeeds.");
    metric_gauge(page, "pawl_epoch", replica->paxos.epoch, "Rises with every new master.");
    metric_counter(page, "pawl_elections_total", replica->paxos_counters[PAXOS_COUNT_ELECTION],
                   "Elections in which this replica stood.");
    metric_gauge(page, "pawl_cell_version", replica->cell_version,
                 "The version that the cell runs at.");
    metric_gauge(page, "pawl_supported_cell_version", replica->supported_version,
                 "The highest cell version that this program supports.");
}

static void write_members(struct buffer *page, const struct metrics *metrics)
{
    const struct paxos_status *status = &metrics->replica.paxos;
    uint64_t voters = 0;
    uint64_t live_voters = 0;
    metric_describe(page, "pawl_member_linked", "gauge",
                    "1 if there is a connection to that member.");
    for (size_t i = 0; i < status->member_count; i++) {
        const struct paxos_member_status *member = &status->members[i];
        bool is_self = member->number == metrics->replica.number;
        voters += metrics->members->items[i].voter;
        live_voters +=
            metrics->members->items[i].voter && (is_self || (member->live && !member->behind));
        if (!is_self)
            buffer_format(page, "pawl_member_linked{member=\"%" PRIu32 "\"} %d\n", member->number,
                          member->linked);
    }
    metric_gauge(page, "pawl_voters", voters, "Members that vote.");
    metric_gauge(page, "pawl_membership_changing", status->changing,
                 "1 while a change of membership is unfinished.");
    if (!metrics->replica.serving) return;

    metric_gauge(page, "pawl_live_voters", live_voters,
                 "Voters that are live and have caught up, the master included.");
    metric_describe(page, "pawl_member_lag_slots", "gauge",
                    "Chosen log slots that a member lacks.");
    for (size_t i = 0; i < status->member_count; i++) {
        const struct paxos_member_status *member = &status->members[i];
        if (member->number != metrics->replica.number)
            buffer_format(page, "pawl_member_lag_slots{member=\"%" PRIu32 "\"} %" PRIu64 "\n",
                          member->number,
                          status->chosen > member->match ? status->chosen - member->match : 0);
    }
}

static void write_storage(struct buffer *page, const struct metrics *metrics)
{
    const struct paxos_status *status = &metrics->replica.paxos;
    const struct store_statistics *store = &metrics->store;
    metric_gauge(page, "pawl_chosen_slot", status->chosen, "The last log slot known to be chosen.");
    metric_gauge(page, "pawl_applied_slot", status->applied, "The last log slot applied.");
    metric_gauge(page, "pawl_saved_slot", metrics->replica.saved_slot,
                 "Where a restart would replay from.");
    metric_gauge(page, "pawl_log_bytes", status->log_bytes, "The size of the replicated log.");
    metric_gauge(page, "pawl_disk_stalled", status->disk_stalled, "1 while a write is overdue.");
    metric_histogram(page, "pawl_fsync_duration_seconds",
                     (struct histogram){store->latency_counts, STORE_LATENCY_BUCKETS,
                                        STORE_FIRST_BUCKET_US, store->latency_sum_us},
                     "Time to write and sync a batch.");
    metric_counter(page, "pawl_stored_bytes_total", store->written_bytes,
                   "Bytes written to storage.");
    metric_gauge(page, "pawl_level0_files", store->level0_files,
                 "LevelDB slows writes at 8 of these.");
}

static void write_state(struct buffer *page, const struct replica_statistics *replica)
{
    metric_gauge(page, "pawl_revision", replica->revision, "The revision of the last change.");
    metric_gauge(page, "pawl_nodes", replica->nodes, "Files and directories.");
    metric_gauge(page, "pawl_sessions", replica->sessions, "Sessions.");
    metric_gauge(page, "pawl_handles", replica->handles, "Open handles.");
    metric_gauge(page, "pawl_lock_waiters", replica->waiters, "Handles that wait for a lock.");
    metric_gauge(page, "pawl_watches", replica->served.watches, "Watches that this replica feeds.");
    metric_gauge(page, "pawl_memory_limit_bytes", replica->memory_bytes,
                 "The memory that this replica is sized for.");
    metric_gauge(page, "pawl_memory_budget_bytes", replica->budget.limit_bytes,
                 "The most that the cell's state may weigh; 0 until the cell has a budget.");
    metric_gauge(page, "pawl_memory_budget_used_bytes", replica->budget.used_bytes,
                 "What the state weighs.");
    metric_describe(page, "pawl_quota_use_ratio", "gauge", "The fullest quota of any principal.");
    buffer_format(page, "pawl_quota_use_ratio %.2f\n", (double)replica->quota_use_percent / 100);
    if (replica->cell_version >= CELL_VERSION_2)
        metric_gauge(page, "pawl_last_backup_timestamp_seconds", replica->last_backup_ms / 1000,
                     "When a backup of this cell was last stored; 0 if none has been.");
}

static void write_requests(struct buffer *page, const struct replica_statistics *replica)
{
    const struct master_statistics *served = &replica->served;
    metric_counter(page, "pawl_changes_total", served->changes, "Requests that change state.");
    metric_counter(page, "pawl_reads_total", served->reads, "Requests that read state.");
    metric_counter(page, "pawl_keepalives_total", served->keepalives, "Lease renewals.");
    metric_counter(page, "pawl_refusals_total", replica->refusals,
                   "Requests refused for want of permission, or over a limit.");
    metric_histogram(page, "pawl_request_duration_seconds",
                     (struct histogram){served->latency_counts, COUNT_OF(served->latency_counts),
                                        1000, served->latency_sum_ms * 1000},
                     "Time from a request's arrival to its answer.");
    metric_counter(page, "pawl_sessions_created_total", served->sessions_created,
                   "Sessions created.");
    metric_counter(page, "pawl_sessions_expired_total", served->sessions_expired,
                   "Sessions whose lease ran out.");
    metric_counter(page, "pawl_lock_grants_total", served->lock_grants, "Locks granted.");
    metric_counter(page, "pawl_lock_waits_total", served->lock_waits,
                   "Acquires that had to queue.");
    metric_counter(page, "pawl_cache_invalidations_total", served->cache.invalidations,
                   "Invalidations sent to caching clients.");
    metric_counter(page, "pawl_watches_behind_total", served->watches_behind,
                   "Watches that fell out of the history.");
}

static void write_network(struct buffer *page, const struct metrics *metrics)
{
    const struct inbound_statistics *inbound = &metrics->inbound;
    const struct admission_statistics *admission = &metrics->replica.admission;
    const struct streams_statistics *streams = &metrics->streams;
    metric_gauge(page, "pawl_client_connections", admission->open,
                 "Open connections from clients.");
    metric_gauge(page, "pawl_max_client_connections", admission->max_clients,
                 "The most that are let in.");
    metric_counter(page, "pawl_connections_accepted_total",
                   inbound->handshakes - admission->turned_away, "Connections let in.");
    metric_counter(page, "pawl_connections_turned_away_total", admission->turned_away,
                   "Connections refused for want of room.");
    metric_counter(page, "pawl_connections_unverified_total", streams->closed_unverified,
                   "Connections closed because their certificate stopped verifying.");
    metric_counter(page, "pawl_handshake_failures_total", inbound->handshake_failures,
                   "TLS handshakes that failed or were abandoned.");
    metric_counter(page, "pawl_received_bytes_total", streams->received_bytes,
                   "From clients and peers.");
    metric_counter(page, "pawl_sent_bytes_total", streams->sent_bytes, "To clients and peers.");
    metric_gauge(page, "pawl_certificate_expiry_timestamp_seconds",
                 metrics->replica.certificate_expires_s,
                 "When this replica's certificate expires.");
    metric_gauge(page, "pawl_certificate_due_timestamp_seconds", metrics->replica.certificate_due_s,
                 "When the renewal of this replica's certificate is overdue.");
    metric_gauge(page, "pawl_ca_expiry_timestamp_seconds", metrics->replica.authority_expires_s,
                 "When the CA that signed it expires.");
    metric_gauge(page, "pawl_certificate_reload_failed", metrics->reload_failed,
                 "1 if the last reload failed, so that older credentials are in use.");
}

static void write_events(struct buffer *page, const struct replica_statistics *replica)
{
    metric_describe(page, "pawl_consensus_events_total", "counter",
                    "Rare paths taken by consensus.");
    for (enum paxos_counter i = 0; i < PAXOS_COUNTERS; i++)
        buffer_format(page, "pawl_consensus_events_total{event=\"%s\"} %" PRIu64 "\n",
                      paxos_counter_name(i), replica->paxos_counters[i]);
    metric_describe(page, "pawl_replica_events_total", "counter",
                    "Snapshots, backups, stalls and so on.");
    for (enum replica_counter i = 0; i < REPLICA_COUNTERS; i++)
        buffer_format(page, "pawl_replica_events_total{event=\"%s\"} %" PRIu64 "\n",
                      replica_counter_name(i), replica->counters[i]);
}

void metrics_write(struct buffer *page, const struct metrics *metrics)
{
    write_mastership(page, &metrics->replica);
    write_members(page, metrics);
    write_storage(page, metrics);
    write_state(page, &metrics->replica);
    write_requests(page, &metrics->replica);
    write_network(page, metrics);
    write_events(page, &metrics->replica);
    metric_process(page);
}
