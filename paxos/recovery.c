/* Phase one: a majority's promises for all open slots, and proposing again what they voted for. */
#include "paxos/internal.h"

void recovery_stand(struct paxos *paxos, const char *reason)
{
    uint64_t round = ballot_round(MAX(paxos->election.highest_ballot, paxos->promised)) + 1;
    acceptor_promise(paxos, round << 32 | paxos->number);
    paxos->election.nonce = 0;
    paxos->proposer.since_ms = paxos->now_ms;
    paxos->proposer.handover_ms = paxos->now_ms + paxos->settings.suspect_ms;
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        peer->progress = (struct progress){0};
        peer->stream++;
    }
    paxos->counts[PAXOS_COUNT_ELECTION]++;
    self_log(paxos, "standing for master in round %u: %s", (unsigned)round, reason);
    recovery_prepare(paxos);
}

void recovery_prepare(struct paxos *paxos)
{
    INVARIANT(paxos->match == paxos->chosen.slot);
    paxos->proposer.phase = PHASE_PREPARING;
    slots_reset(&paxos->proposer.recovered, paxos->chosen.slot + 1);
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        peer->progress.promise_next = paxos->chosen.slot + 1;
        peer->progress.prepare_ms = 0;
    }
    if (!self_votes(paxos)) proposer_resign(paxos, "this replica is no longer a voter");
}

static void consider(struct slots *recovered, uint64_t slot, const struct paxos_entry *vote)
{
    if (slot > slots_last(recovered) || vote->ballot > slots_entry(recovered, slot)->ballot)
        slots_put(recovered, slot, vote);
}

void recovery_on_promise(struct paxos *paxos, struct peer *peer, const struct message *promise)
{
    struct progress *progress = &peer->progress;
    const struct paxos_page *page = &promise->page;
    if (paxos->proposer.phase != PHASE_PREPARING || promise->header.ballot != paxos->promised ||
        page->first != progress->promise_next)
        return;
    /* It reports no votes for what it knows to be chosen. Learn that, and then ask again. */
    if (promise->header.chosen > paxos->chosen.slot) return;
    for (size_t i = 0; i < page->entries.count; i++)
        consider(&paxos->proposer.recovered, page->first + i, &page->entries.items[i]);
    progress->promise_next = promise->more ? page->first + page->entries.count : 0;
    progress->prepare_ms = 0;
    paxos->counts[PAXOS_COUNT_PROMISE_PAGED] += promise->more;
}

/* Every replica's votes are consecutive, so their union has no hole to fill. */
static void propose_recovered(struct paxos *paxos)
{
    struct proposer *proposer = &paxos->proposer;
    struct slots *recovered = &proposer->recovered;
    for (uint64_t slot = recovered->first; slot <= slots_last(&paxos->log); slot++)
        consider(recovered, slot, slots_entry(&paxos->log, slot));
    if (recovered->count > 0 && proposer->epoch_slot != 0) {
        self_log(paxos, "starting a new epoch: the members hold votes from an older one");
        proposer->epoch_slot = 0;
        rounds_abandon(paxos);
    }
    proposer->phase = PHASE_PROPOSING;
    /* Beyond a change of members, other replicas' votes count: ask again when it is chosen. */
    while (paxos->match < slots_last(recovered) && proposer->barrier <= paxos->chosen.slot) {
        const struct paxos_entry *vote = slots_entry(recovered, paxos->match + 1);
        proposer_append(paxos, vote->kind, vote->epoch, vote->value);
        paxos->counts[PAXOS_COUNT_VOTE_RECOVERED]++;
    }
    slots_reset(recovered, 1);
    if (proposer->epoch_slot == 0 && proposer->barrier <= paxos->chosen.slot)
        proposer->epoch_slot = proposer_append(paxos, ENTRY_EPOCH, 0, (struct bytes){0});
}

static uint64_t has_promised(const struct paxos *paxos, const struct peer *peer)
{
    (void)paxos;
    return peer->progress.promise_next == 0;
}

void recovery_flush(struct paxos *paxos)
{
    if (paxos->proposer.phase != PHASE_PREPARING) return;
    /* Its own promise first, even if others make a majority: a proposer that crashed and forgot
     * its ballot could use it again, for other values. */
    if (disk_promise_durable(paxos) && proposer_quorum(paxos, 1, has_promised) > 0) {
        propose_recovered(paxos);
        return;
    }
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        struct progress *progress = &peer->progress;
        const struct paxos_member *member = members_find(&paxos->chosen.members, peer->number);
        if (member == NULL || !member->voter || progress->promise_next == 0 ||
            paxos->now_ms < progress->prepare_ms)
            continue;
        progress->prepare_ms = paxos->now_ms + paxos->settings.suspect_ms;
        links_send(
            paxos, peer,
            &(struct message){.type = MESSAGE_PREPARE, .page.first = progress->promise_next});
    }
}
