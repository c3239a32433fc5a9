#include "paxos/pacing.h"

#include "paxos/progress.h"

/* Writes so slow that they would take this long to fill retain_bytes are never delayed. */
#define FILL_MS 128000

/* The size of the log that is kept for this peer, up to `through`. 0 if none is. */
static size_t lacking_bytes(const struct pacing *pacing, const struct paxos_peer *peer,
                            uint64_t through)
{
    uint64_t needed = retention_needed_by(pacing->retention, peer);
    return needed != UINT64_MAX ? slots_cost(&pacing->acceptor->log, needed - 1, through) : 0;
}

static bool needs_time(const struct pacing *pacing, const struct paxos_peer *peer)
{
    const struct paxos_env *env = pacing->env;
    /* A follower that is installing a large snapshot cannot answer, but is still there. */
    bool present = peer->snapshot->sending ||
                   env->now_ms < peer->progress->live_until_ms + env->settings.suspect_ms;
    size_t allowed_bytes = env->settings.retain_bytes / (peer->progress->lag.prompt ? 8 : 64);
    return present && lacking_bytes(pacing, peer, pacing->acceptor->chosen.slot) > allowed_bytes;
}

/* Charges the follower for the time that it has delayed the master since the last call. */
static void charge_wait(const struct paxos_env *env, struct peer_pace *pace)
{
    uint64_t until_ms = MIN(env->now_ms, pace->delay_until_ms);
    if (until_ms > pace->charged_ms)
        pace->waited_bytes += (until_ms - pace->charged_ms) * env->settings.pace_bytes / 1000;
    pace->charged_ms = env->now_ms;
}

static void set_delay(const struct pacing *pacing, struct paxos_peer *peer)
{
    const struct paxos_env *env = pacing->env;
    struct peer_pace *pace = peer->pace;
    charge_wait(env, pace);
    if (!needs_time(pacing, peer)) pace->debt_bytes = 0;
    uint64_t waited_ms = pace->waited_bytes * 1000 / env->settings.pace_bytes;
    pace->delay_until_ms = 0;
    if (pace->debt_bytes <= 0 || waited_ms >= env->settings.stall_ms) return;
    pace->delay_until_ms = MIN(pacing->latest_ms, env->now_ms + env->settings.stall_ms - waited_ms);
}

void pacing_on_proposed(struct pacing *pacing)
{
    const struct paxos_env *env = pacing->env;
    size_t cost = paxos_entry_cost(slots_entry(&pacing->acceptor->log, pacing->acceptor->match));
    uint64_t gap_ms = (uint64_t)cost * FILL_MS / env->settings.retain_bytes;
    pacing->latest_ms = env->now_ms + MIN(gap_ms, env->settings.suspect_ms);
    FOR_EACH_PEER (peer, pacing->links) {
        peer->pace->debt_bytes = MIN(peer->pace->debt_bytes, 0) + (int64_t)cost;
        set_delay(pacing, peer);
    }
}

void pacing_on_stored(struct pacing *pacing, struct paxos_peer *peer, size_t bytes)
{
    struct peer_pace *pace = peer->pace;
    charge_wait(pacing->env, pace);
    pace->waited_bytes -= MIN(pace->waited_bytes, bytes);
    /* A stored byte pays off at most half a byte, so the follower gains on the master. It pays off
     * less as the retained log fills, so that the log lasts out a snapshot of any size. */
    double used = (double)lacking_bytes(pacing, peer, pacing->acceptor->match);
    double room = MAX(0, 1 - used / (double)pacing->env->settings.retain_bytes);
    if (pace->debt_bytes > 0) pace->debt_bytes -= (int64_t)((double)bytes * room * room * room / 2);
    set_delay(pacing, peer);
}

void pacing_forget(struct paxos_peer *peer)
{
    *peer->pace = (struct peer_pace){0};
}

void pacing_reset(struct pacing *pacing)
{
    pacing->latest_ms = 0;
    pacing->active_until_ms = 0;
}

static uint64_t delay_until_ms(const struct pacing *pacing)
{
    uint64_t until_ms = 0;
    FOR_EACH_PEER (peer, pacing->links) until_ms = MAX(until_ms, peer->pace->delay_until_ms);
    return until_ms;
}

bool pacing_delays(const struct pacing *pacing)
{
    return pacing->env->now_ms < delay_until_ms(pacing);
}

bool pacing_is_active(const struct pacing *pacing)
{
    return pacing->env->now_ms < pacing->active_until_ms;
}

void pacing_flush(struct pacing *pacing)
{
    struct paxos_env *env = pacing->env;
    FOR_EACH_PEER (peer, pacing->links) set_delay(pacing, peer);
    uint64_t until_ms = delay_until_ms(pacing);
    if (env_due(env, until_ms)) return;
    if (!pacing_is_active(pacing)) env->counts[PAXOS_COUNT_PACED]++;
    pacing->active_until_ms = until_ms + env->settings.suspect_ms;
}
