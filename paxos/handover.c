#include "paxos/handover.h"

#include "paxos/progress.h"

/* The fit voter that has synced the most, or `wanted` if that is not 0. NULL if there is none. */
static const struct paxos_peer *pick_successor(const struct handover *handover, uint32_t wanted)
{
    const struct paxos_members *members = &handover->acceptor->chosen.members;
    const struct paxos_peer *best = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        const struct paxos_peer *peer = links_find_member(handover->links, member);
        if (peer == NULL || (wanted != 0 && peer->number != wanted) || !member->voter ||
            member->leaving || !progress_is_live(handover->links, member) ||
            peer->progress->reluctant || peer->progress->next == 0)
            continue;
        /* A tie goes to the newest member. When all are being replaced, it is the last to go. */
        if (best == NULL || peer->progress->durable >= best->progress->durable) best = peer;
    }
    return best;
}

enum paxos_change handover_begin(struct handover *handover, uint32_t successor)
{
    struct paxos_env *env = handover->env;
    if (proposer_mastership(handover->proposer) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (successor == env->number) return PAXOS_CHANGE_DONE;
    if (successor != 0 && members_find(&handover->acceptor->chosen.members, successor) == NULL)
        return PAXOS_CHANGE_NO_SUCH_MEMBER;
    if (handover->successor != 0) return PAXOS_CHANGE_PENDING;
    const struct paxos_peer *peer = pick_successor(handover, successor);
    if (peer == NULL) return PAXOS_CHANGE_NO_SUCCESSOR;
    handover->successor = peer->number;
    handover->told = false;
    handover->deadline_ms = env->now_ms + 2 * env->settings.suspect_ms;
    env_log(env, "handing over to replica %u", peer->number);
    return PAXOS_CHANGE_PENDING;
}

void handover_retry(struct handover *handover)
{
    if (handover->env->now_ms >= handover->retry_ms) (void)handover_begin(handover, 0);
}

void handover_reset(struct handover *handover)
{
    handover->successor = 0;
    handover->retry_ms = handover->env->now_ms + handover->env->settings.suspect_ms;
}

void handover_on_link(struct handover *handover, const struct paxos_peer *peer)
{
    if (peer->number == handover->successor) handover->told = false;
}

void handover_flush(struct handover *handover)
{
    struct paxos_env *env = handover->env;
    if (handover->successor == 0) return;
    const struct paxos_peer *peer = links_find(handover->links, handover->successor);
    if (peer == NULL || env_due(env, handover->deadline_ms)) {
        env_log(env, "replica %u did not take over; carrying on", handover->successor);
        handover->successor = 0;
        handover->retry_ms = env->now_ms + 2 * env->settings.suspect_ms;
        return;
    }
    /* Wait until everything is applied here too, so that the owner has answered every request that
     * it proposed. */
    uint64_t last = handover->acceptor->match;
    if (handover->told || handover->applier->applied.slot < last || peer->progress->received < last)
        return;
    handover->told = true;
    env->counts[PAXOS_COUNT_HANDOVER]++;
    links_send(handover->links, peer, &(struct message){.type = MESSAGE_TAKE_OVER});
}
