/* Whether a follower has caught up. The master judges by what the follower has synced, and the
 * follower by what it has applied; both must be satisfied. Under load a follower always lacks a few
 * slots, so the measure is how long it takes to reach a slot that has been chosen. */
#include "paxos/internal.h"

static void observe(const struct paxos *paxos, struct lag *lag, uint64_t reached, uint64_t chosen)
{
    uint64_t prompt_ms = paxos->settings.stall_ms / 3;
    bool first = lag->marked_ms == 0;
    if (first || reached >= lag->mark) {
        lag->prompt = !first && paxos->now_ms - lag->marked_ms <= prompt_ms;
        lag->mark = chosen;
        lag->marked_ms = paxos->now_ms;
    }
    uint64_t waited_ms = paxos->now_ms - lag->marked_ms;
    lag->prompt = reached >= chosen || (lag->prompt && waited_ms <= prompt_ms);
    lag->caught_up = lag->prompt || (lag->caught_up && waited_ms <= paxos->settings.stall_ms);
}

static void judge_peer(struct paxos *paxos, struct peer *peer)
{
    struct progress *progress = &peer->progress;
    bool had_caught_up = progress->lag.caught_up;
    size_t lacking_bytes = slots_cost(&paxos->log, progress->durable, paxos->chosen.slot);
    size_t limit_bytes = (had_caught_up ? 4 : 1) * paxos->settings.flight_bytes;
    /* A follower that has yet to say where it is, or needs a snapshot, has no next slot. */
    if (progress->next == 0 || progress->stalled || lacking_bytes > limit_bytes)
        progress->lag = (struct lag){0};
    else
        observe(paxos, &progress->lag, progress->durable, paxos->chosen.slot);
    if (progress->lag.caught_up != had_caught_up) progress->heartbeat_ms = 0;
}

void lag_flush(struct paxos *paxos)
{
    struct follower *follower = &paxos->follower;
    if (follower->leader == 0 || !paxos->founding.formed)
        follower->lag = (struct lag){0};
    else
        observe(paxos, &follower->lag, paxos->applied.slot, follower->leader_chosen);
    if (paxos->proposer.phase == PHASE_FOLLOWING) return;
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) judge_peer(paxos, peer);
}
