#include "paxos/retention.h"

#include "paxos/progress.h"

static bool awaits_snapshot(const struct retention *retention, const struct paxos_peer *peer)
{
    return peer->snapshot->sending || retention->env->now_ms < peer->snapshot->settling_until_ms;
}

void retention_request_snapshot(struct retention *retention, struct paxos_peer *peer)
{
    struct paxos_env *env = retention->env;
    /* While it replays its log, a replica can know of a newcomer and have no state to send yet. */
    if (awaits_snapshot(retention, peer) || retention->applier->applied.slot == 0) return;
    peer->snapshot->settling_until_ms = env->now_ms + env->settings.suspect_ms;
    env->counts[PAXOS_COUNT_SNAPSHOT_NEEDED]++;
    env->effects.need_snapshot(env->effects.context, peer->number);
}

void retention_on_snapshot_began(struct paxos_peer *peer, uint64_t slot)
{
    peer->snapshot->sending = true;
    peer->snapshot->next_slot = slot + 1;
}

void retention_on_snapshot_ended(const struct retention *retention, struct paxos_peer *peer)
{
    const struct paxos_env *env = retention->env;
    peer->snapshot->sending = false;
    peer->snapshot->settling_until_ms = env->now_ms + env->settings.suspect_ms;
    progress_ask(peer->progress);
}

void retention_on_leader_keeps(struct retention *retention, uint64_t first_slot)
{
    retention->leader_keeps_from = first_slot;
    retention->leader_keeps_until_ms = retention->env->now_ms + retention->env->settings.stall_ms;
}

uint64_t retention_needed_by(const struct retention *retention, const struct paxos_peer *peer)
{
    uint64_t first = retention->acceptor->log.first;
    /* A busy follower can be silent for a while, so its log is kept as long as its link is up. */
    bool follows = proposer_is_leader(retention->proposer) && peer->linked &&
                   peer->progress->live_until_ms != 0;
    if (follows && peer->progress->received + 1 >= first) return peer->progress->received + 1;
    bool waiting = follows || awaits_snapshot(retention, peer);
    return waiting && peer->snapshot->next_slot >= first ? peer->snapshot->next_slot : UINT64_MAX;
}

uint64_t retention_keep_from(const struct retention *retention)
{
    bool inherited = retention->env->now_ms < retention->leader_keeps_until_ms &&
                     retention->leader_keeps_from >= retention->acceptor->log.first;
    uint64_t needed = inherited ? retention->leader_keeps_from : UINT64_MAX;
    FOR_EACH_PEER (peer, retention->links)
        needed = MIN(needed, retention_needed_by(retention, peer));
    return needed;
}

void retention_trim(struct retention *retention)
{
    struct paxos_env *env = retention->env;
    const struct paxos_settings *settings = &env->settings;
    const struct slots *log = &retention->acceptor->log;
    uint64_t stored = retention->applier->stored;
    if (log->first > stored || log->bytes <= settings->keep_bytes) return;
    uint64_t needed = retention_keep_from(retention);
    for (size_t dropped = 0; log->first <= stored; dropped++) {
        size_t limit = log->first < needed ? settings->keep_bytes : settings->retain_bytes;
        if (log->bytes <= limit) return;
        if (dropped == settings->trim_slots) {
            env->wake_ms = env->now_ms;
            return;
        }
        acceptor_drop_through(retention->acceptor, log->first);
    }
}
