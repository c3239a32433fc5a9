/* A planned change of master: stop proposing, let the successor catch up, and tell it to stand. It
 * is an ordinary election without the pre-vote, so it needs no safety argument of its own. */
#include "paxos/internal.h"

static const struct peer *fit_successor(const struct paxos *paxos,
                                        const struct paxos_member *member)
{
    if (!member->voter || member->leaving || !proposer_hears(paxos, member)) return NULL;
    const struct peer *peer = links_proved(paxos, member);
    return peer != NULL && !peer->progress.reluctant && peer->progress.next != 0 ? peer : NULL;
}

static const struct peer *pick_successor(const struct paxos *paxos, uint32_t wanted)
{
    const struct paxos_members *members = &paxos->chosen.members;
    const struct peer *best = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const struct peer *peer = fit_successor(paxos, &members->items[i]);
        if (peer == NULL || (wanted != 0 && peer->number != wanted)) continue;
        /* On a tie the newest, which is the last to be replaced in its turn. */
        if (best == NULL || peer->progress.durable >= best->progress.durable) best = peer;
    }
    return best;
}

enum paxos_change paxos_hand_over(struct paxos *paxos, uint32_t successor)
{
    struct proposer *proposer = &paxos->proposer;
    if (paxos_mastership(paxos) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (successor == paxos->number) return PAXOS_CHANGE_DONE;
    if (successor != 0 && members_find(&paxos->chosen.members, successor) == NULL)
        return PAXOS_CHANGE_NO_SUCH_MEMBER;
    if (proposer->successor != 0) return PAXOS_CHANGE_PENDING;
    const struct peer *peer = pick_successor(paxos, successor);
    if (peer == NULL) return PAXOS_CHANGE_NO_SUCCESSOR;
    proposer->successor = peer->number;
    proposer->successor_told = false;
    proposer->handover_ms = paxos->now_ms + 2 * paxos->settings.suspect_ms;
    self_log(paxos, "handing over to replica %u", peer->number);
    return PAXOS_CHANGE_PENDING;
}

void handover_flush(struct paxos *paxos)
{
    struct proposer *proposer = &paxos->proposer;
    if (proposer->successor == 0) return;
    const struct peer *peer = links_find(paxos, proposer->successor);
    if (peer == NULL || self_due(paxos, proposer->handover_ms)) {
        self_log(paxos, "replica %u did not take over; carrying on", proposer->successor);
        proposer->successor = 0;
        proposer->handover_ms = paxos->now_ms + 2 * paxos->settings.suspect_ms;
        return;
    }
    /* Applied, so that the owner has answered all that it proposed. */
    if (proposer->successor_told || paxos->applied.slot < paxos->match ||
        peer->progress.received < paxos->match)
        return;
    proposer->successor_told = true;
    paxos->counts[PAXOS_COUNT_HANDOVER]++;
    links_send(paxos, peer, &(struct message){.type = MESSAGE_TAKE_OVER});
}
