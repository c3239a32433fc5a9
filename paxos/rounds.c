/* Confirming mastership for reads. One round is under way at a time, and the next serves all that
 * arrived meanwhile. Rounds ride on accepts, and their answers wait for no disk. */
#include "paxos/internal.h"

uint64_t paxos_start_read_barrier(struct paxos *paxos)
{
    paxos->rounds.wanted = paxos->rounds.begun + 1;
    return paxos->rounds.wanted;
}

uint64_t paxos_confirmed(const struct paxos *paxos)
{
    return paxos_mastership(paxos) != 0 ? paxos->rounds.confirmed : 0;
}

void rounds_abandon(struct paxos *paxos)
{
    /* Skipped, so that a later mastership does not wait for them. */
    uint64_t last = MAX(paxos->rounds.begun, paxos->rounds.wanted);
    paxos->rounds = (struct rounds){.wanted = last, .begun = last};
}

static uint64_t round_answered(const struct paxos *paxos, const struct peer *peer)
{
    (void)paxos;
    return peer->progress.round;
}

void rounds_count(struct paxos *paxos)
{
    struct rounds *rounds = &paxos->rounds;
    if (paxos_mastership(paxos) == 0) return;
    if (rounds->under_way &&
        proposer_quorum(paxos, rounds->begun, round_answered) >= rounds->begun) {
        rounds->under_way = false;
        rounds->answered = rounds->begun;
    }
    while (rounds->confirmed < rounds->answered) {
        if (rounds->waiting == rounds->confirmed) {
            rounds->waiting = rounds->answered;
            rounds->waiting_slot = paxos->chosen.slot;
        }
        if (paxos->applied.slot < rounds->waiting_slot) return;
        rounds->confirmed = rounds->waiting;
    }
}

/* The voter not yet asked that answered the latest round, so a slow one is passed over. */
static struct peer *promptest(const struct paxos *paxos, const bool asked[], size_t *index)
{
    const struct paxos_members *members = &paxos->chosen.members;
    struct peer *best = NULL;
    for (size_t i = 0; i < members->count; i++) {
        struct peer *peer = links_proved(paxos, &members->items[i]);
        if (asked[i] || !members->items[i].voter || peer == NULL || !peer->linked) continue;
        if (best != NULL && peer->progress.round <= best->progress.round) continue;
        best = peer;
        *index = i;
    }
    return best;
}

static void begin(struct paxos *paxos)
{
    struct rounds *rounds = &paxos->rounds;
    rounds->begun = rounds->wanted;
    rounds->under_way = true;
    rounds->hedge_ms = paxos->now_ms + paxos->settings.hedge_ms;
    bool asked[PAXOS_MAX_MEMBERS] = {0};
    for (size_t needed = members_majority(&paxos->chosen.members) - 1; needed > 0; needed--) {
        size_t index = 0;
        struct peer *peer = promptest(paxos, asked, &index);
        if (peer == NULL) break;
        asked[index] = true;
        peer->progress.heartbeat_ms = 0;
    }
}

void rounds_flush(struct paxos *paxos)
{
    struct rounds *rounds = &paxos->rounds;
    if (paxos_mastership(paxos) == 0) return;
    if (!rounds->under_way && rounds->wanted > rounds->begun) begin(paxos);
    rounds_count(paxos);
    if (!rounds->under_way && rounds->wanted > rounds->begun) paxos->wake_ms = paxos->now_ms;
    if (rounds->under_way && rounds->hedge_ms != 0 && self_due(paxos, rounds->hedge_ms)) {
        rounds->hedge_ms = 0;
        paxos->counts[PAXOS_COUNT_READ_BARRIER_HEDGED]++;
        proposer_ask_all(paxos);
    }
}
