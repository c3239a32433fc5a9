#include "paxos/proposer.h"

#include "paxos/progress.h"

#include <inttypes.h>

void proposer_free(struct proposer *proposer)
{
    slots_reset(&proposer->recovered, 1);
}

void proposer_start(struct proposer *proposer)
{
    INVARIANT(proposer->phase == PHASE_FOLLOWING);
    proposer->since_ms = proposer->env->now_ms;
    proposer_prepare(proposer);
}

void proposer_forget(const struct proposer *proposer, struct paxos_peer *peer)
{
    *peer->promise = (struct peer_promise){.next = proposer->acceptor->chosen.slot + 1};
}

void proposer_prepare(struct proposer *proposer)
{
    const struct acceptor *acceptor = proposer->acceptor;
    INVARIANT(acceptor->match == acceptor->chosen.slot);
    proposer->phase = PHASE_PREPARING;
    slots_reset(&proposer->recovered, acceptor->chosen.slot + 1);
    FOR_EACH_PEER (peer, proposer->links) proposer_forget(proposer, peer);
}

static void give_up_epoch(struct proposer *proposer)
{
    proposer->epoch_slot = 0;
    read_barriers_abandon(proposer->read_barriers);
}

void proposer_stop(struct proposer *proposer)
{
    proposer->phase = PHASE_FOLLOWING;
    proposer->config_slot = 0;
    slots_reset(&proposer->recovered, 1);
    give_up_epoch(proposer);
}

static bool awaits_config(const struct proposer *proposer)
{
    return proposer->config_slot > proposer->acceptor->chosen.slot;
}

static uint64_t propose(struct proposer *proposer, struct paxos_entry entry)
{
    INVARIANT(proposer->phase == PHASE_PROPOSING && !awaits_config(proposer));
    uint64_t slot = acceptor_vote(proposer->acceptor, entry);
    if (entry.kind == ENTRY_MEMBERS) proposer->config_slot = slot;
    return slot;
}

uint64_t proposer_append(struct proposer *proposer, enum entry_kind kind, struct bytes value)
{
    uint64_t epoch = proposer_mastership(proposer);
    INVARIANT(epoch != 0 && value.size <= PAXOS_MAX_VALUE_BYTES);
    uint64_t slot = propose(proposer, (struct paxos_entry){0, kind, epoch, value});
    if (kind == ENTRY_VERSION) proposer->config_slot = slot;
    return slot;
}

static void keep_highest(struct slots *recovered, uint64_t slot, const struct paxos_entry *vote)
{
    if (slot > slots_last(recovered) || vote->ballot > slots_entry(recovered, slot)->ballot)
        slots_put(recovered, slot, vote);
}

void proposer_on_promise(struct proposer *proposer, struct paxos_peer *peer,
                         const struct message *promise)
{
    const struct acceptor *acceptor = proposer->acceptor;
    const struct paxos_page *page = &promise->page;
    if (proposer->phase != PHASE_PREPARING || promise->header.ballot != acceptor->promised ||
        page->first != peer->promise->next)
        return;
    /* A peer reports no votes if it knows more slots to be chosen. This replica must learn those
     * slots first, and then it asks again. */
    if (promise->header.chosen > acceptor->chosen.slot) return;
    for (size_t i = 0; i < page->entries.count; i++)
        keep_highest(&proposer->recovered, page->first + i, &page->entries.items[i]);
    peer->promise->next = promise->more ? page->first + page->entries.count : 0;
    peer->promise->prepare_ms = 0;
    proposer->env->counts[PAXOS_COUNT_PROMISE_PAGED] += promise->more;
}

void proposer_on_link(struct paxos_peer *peer)
{
    peer->promise->prepare_ms = 0;
}

/* Every replica's votes are in consecutive slots, so there is no hole to fill with no-ops. */
static void propose_recovered(struct proposer *proposer)
{
    const struct acceptor *acceptor = proposer->acceptor;
    struct slots *recovered = &proposer->recovered;
    for (uint64_t slot = recovered->first; slot <= slots_last(&acceptor->log); slot++)
        keep_highest(recovered, slot, slots_entry(&acceptor->log, slot));
    /* After a change of members, a master can meet votes from before its epoch. Proposing one would
     * void the rest of that epoch, so it begins another. */
    if (recovered->count > 0 && proposer->epoch_slot != 0) {
        env_log(proposer->env, "starting a new epoch: the members hold votes from an older one");
        give_up_epoch(proposer);
    }
    proposer->phase = PHASE_PROPOSING;
    /* Stop at a change of members. Later slots are decided by the new members, so phase one runs
     * again with them once the change is chosen. */
    while (acceptor->match < slots_last(recovered) && !awaits_config(proposer)) {
        propose(proposer, *slots_entry(recovered, acceptor->match + 1));
        proposer->env->counts[PAXOS_COUNT_VOTE_RECOVERED]++;
    }
    slots_reset(recovered, 1);
    if (proposer->epoch_slot == 0 && !awaits_config(proposer))
        proposer->epoch_slot = propose(proposer, (struct paxos_entry){.kind = ENTRY_EPOCH});
}

static uint64_t has_promised(const void *context, const struct paxos_peer *peer)
{
    (void)context;
    return peer->promise->next == 0;
}

void proposer_flush(struct proposer *proposer)
{
    if (proposer->phase != PHASE_PREPARING) return;
    /* Its own promise must be durable even if the others make a majority. Otherwise it could crash,
     * forget its ballot, and use the same ballot again for other values. */
    if (acceptor_promise_is_durable(proposer->acceptor) &&
        links_quorum(proposer->links, 1, has_promised, NULL) > 0) {
        propose_recovered(proposer);
        return;
    }
    const struct paxos_env *env = proposer->env;
    FOR_EACH_PEER (peer, proposer->links) {
        struct peer_promise *promise = peer->promise;
        if (!acceptor_knows_voter(proposer->acceptor, peer->number) || promise->next == 0 ||
            env->now_ms < promise->prepare_ms)
            continue;
        promise->prepare_ms = env->now_ms + env->settings.suspect_ms;
        links_send(proposer->links, peer,
                   &(struct message){.type = MESSAGE_PREPARE, .page.first = promise->next});
    }
}

void proposer_on_applied(struct proposer *proposer, const struct paxos_chosen *chosen)
{
    if (chosen->slot != proposer->epoch_slot) return;
    env_log(proposer->env, "now the master, in epoch %" PRIu64 " from slot %" PRIu64, chosen->epoch,
            chosen->slot);
    proposer->env->counts[PAXOS_COUNT_MASTERSHIP]++;
    progress_ask_all(proposer->links);
}

uint64_t proposer_mastership(const struct proposer *proposer)
{
    const struct config_state *applied = &proposer->applier->applied;
    return proposer->epoch_slot != 0 && applied->slot >= proposer->epoch_slot ? applied->epoch : 0;
}

bool proposer_may_append(const struct proposer *proposer)
{
    return proposer_mastership(proposer) != 0 && proposer->phase == PHASE_PROPOSING &&
           !awaits_config(proposer);
}

bool proposer_has_waited_for_all(const struct proposer *proposer)
{
    return proposer->env->now_ms >= proposer->since_ms + proposer->env->settings.suspect_ms;
}

bool proposer_may_learn(const struct proposer *proposer)
{
    return proposer->phase == PHASE_FOLLOWING ||
           (proposer->phase == PHASE_PREPARING && proposer->epoch_slot == 0);
}

void proposer_check(const struct proposer *proposer)
{
    const struct acceptor *acceptor = proposer->acceptor;
    if (proposer->phase == PHASE_FOLLOWING) {
        INVARIANT(proposer->epoch_slot == 0 && proposer->config_slot == 0);
        return;
    }
    INVARIANT(ballot_owner(acceptor->promised) == proposer->env->number);
    INVARIANT(acceptor_knows_voter(acceptor, proposer->env->number));
    INVARIANT(proposer->epoch_slot <= acceptor->match);
    if (proposer->phase == PHASE_PREPARING) {
        INVARIANT(acceptor->match == acceptor->chosen.slot);
        INVARIANT(proposer->recovered.first == acceptor->chosen.slot + 1);
        return;
    }
    INVARIANT(acceptor_promise_is_durable(acceptor));
    INVARIANT(!awaits_config(proposer) || proposer->config_slot == acceptor->match);
    /* It has proposed again every older vote that it had, before any entry of its own. */
    INVARIANT(proposer->epoch_slot == 0 || acceptor->match == slots_last(&acceptor->log));
}
