/* Slows the master's proposals so that a follower that is behind can catch up before the log that
 * it needs is trimmed. The master runs up a debt with each value, and the follower pays it off by
 * taking in snapshot or log. See "Catching up" in docs/internals/consensus.md. */
#include "paxos/internal.h"

/* Writes that would take this long to fill the retained log are never slowed. */
#define FILL_MS 128000

/* The log that is kept for this peer's sake. Zero if the log has moved on without it. */
static size_t lacking_bytes(const struct paxos *paxos, const struct peer *peer, uint64_t through)
{
    uint64_t needed = catch_up_first_needed(paxos, peer);
    return needed != UINT64_MAX ? slots_cost(&paxos->log, needed - 1, through) : 0;
}

static bool needs_time(const struct paxos *paxos, const struct peer *peer)
{
    /* Installing a large snapshot keeps a follower from answering for a while. */
    bool heard = peer->sending_snapshot ||
                 paxos->now_ms < peer->progress.live_until_ms + paxos->settings.suspect_ms;
    size_t allowed_bytes = paxos->settings.retain_bytes / (peer->progress.lag.prompt ? 8 : 64);
    return heard && lacking_bytes(paxos, peer, paxos->chosen.slot) > allowed_bytes;
}

/* Charges the follower for the time that it has held the master back since the last call. */
static void charge_wait(const struct paxos *paxos, struct pace *pace)
{
    uint64_t until_ms = MIN(paxos->now_ms, pace->hold_until_ms);
    if (until_ms > pace->charged_ms)
        pace->waited_bytes += (until_ms - pace->charged_ms) * paxos->settings.pace_bytes / 1000;
    pace->charged_ms = paxos->now_ms;
}

static void set_hold(struct paxos *paxos, struct peer *peer)
{
    const struct paxos_settings *settings = &paxos->settings;
    struct pace *pace = &peer->progress.pace;
    charge_wait(paxos, pace);
    if (!needs_time(paxos, peer)) pace->debt_bytes = 0;
    uint64_t waited_ms = pace->waited_bytes * 1000 / settings->pace_bytes;
    pace->hold_until_ms = 0;
    if (pace->debt_bytes <= 0 || waited_ms >= settings->stall_ms) return;
    pace->hold_until_ms =
        MIN(paxos->proposer.release_ms, paxos->now_ms + settings->stall_ms - waited_ms);
}

void pacing_on_proposed(struct paxos *paxos)
{
    size_t cost = paxos_entry_cost(slots_entry(&paxos->log, paxos->match));
    uint64_t gap_ms = (uint64_t)cost * FILL_MS / paxos->settings.retain_bytes;
    paxos->proposer.release_ms = paxos->now_ms + MIN(gap_ms, paxos->settings.suspect_ms);
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        struct pace *pace = &peer->progress.pace;
        pace->debt_bytes = MIN(pace->debt_bytes, 0) + (int64_t)cost;
        set_hold(paxos, peer);
    }
}

void pacing_on_taken(struct paxos *paxos, struct peer *peer, size_t bytes)
{
    struct pace *pace = &peer->progress.pace;
    charge_wait(paxos, pace);
    pace->waited_bytes -= MIN(pace->waited_bytes, bytes);
    /* A byte pays for at most half a byte, so the follower gains. It pays for less as the retained
     * log fills, so that the room lasts for a snapshot of any size. */
    double used = (double)lacking_bytes(paxos, peer, paxos->match);
    double room = MAX(0, 1 - used / (double)paxos->settings.retain_bytes);
    if (pace->debt_bytes > 0) pace->debt_bytes -= (int64_t)((double)bytes * room * room * room / 2);
    set_hold(paxos, peer);
}

void paxos_snapshot_advanced(struct paxos *paxos, uint32_t peer, size_t bytes, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    pacing_on_taken(paxos, links_get(paxos, peer), bytes);
}

uint64_t pacing_hold_until_ms(const struct paxos *paxos)
{
    uint64_t until_ms = 0;
    const struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link)
        until_ms = MAX(until_ms, peer->progress.pace.hold_until_ms);
    return until_ms;
}

void pacing_flush(struct paxos *paxos)
{
    if (paxos->proposer.phase == PHASE_FOLLOWING) return;
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) set_hold(paxos, peer);
    uint64_t until_ms = pacing_hold_until_ms(paxos);
    if (self_due(paxos, until_ms)) return;
    if (!paxos_is_pacing(paxos)) paxos->counts[PAXOS_COUNT_PACED]++;
    paxos->proposer.pacing_until_ms = until_ms + paxos->settings.suspect_ms;
}

bool paxos_is_pacing(const struct paxos *paxos)
{
    return paxos->now_ms < paxos->proposer.pacing_until_ms;
}
