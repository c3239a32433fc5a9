/* The follower: it promises, votes, and learns from its leader what was chosen. */
#include "paxos/internal.h"

#include <inttypes.h>

void acceptor_promise(struct paxos *paxos, uint64_t ballot)
{
    INVARIANT(ballot > paxos->promised && paxos->proposer.phase == PHASE_FOLLOWING);
    paxos->promised = ballot;
    paxos->match = paxos->chosen.slot;
    paxos->disk.urgent = true;
    paxos->follower = (struct follower){.leaderless_ms = paxos->follower.leaderless_ms};
}

static void answer(struct paxos *paxos, const struct peer *peer, uint64_t gap_stream)
{
    struct message accepted = {
        .type = MESSAGE_ACCEPTED,
        .received = paxos->match,
        .durable = disk_durable_match(paxos),
        .read_barrier = paxos->follower.round,
        .stream = gap_stream,
        .blank = !paxos->founding.formed,
        .stalled = paxos->disk.stalled,
        .reluctant = !election_eligible(paxos),
    };
    links_send(paxos, peer, &accepted);
}

/* False if the ballot is too old; the answer then shows its owner a higher one. */
static bool follow(struct paxos *paxos, const struct peer *peer, uint64_t ballot)
{
    if (ballot < paxos->promised) {
        answer(paxos, peer, 0);
        return false;
    }
    if (ballot > paxos->promised) {
        if (paxos->proposer.phase != PHASE_FOLLOWING && paxos_mastership(paxos) == 0)
            paxos->counts[PAXOS_COUNT_DUEL]++;
        proposer_yield(paxos, "another replica has a higher ballot");
        acceptor_promise(paxos, ballot);
    }
    /* A late message from a closed connection is no sign of life. */
    if (peer->linked) {
        paxos->follower.leader = peer->number;
        paxos->follower.leader_until_ms = paxos->now_ms + paxos->settings.suspect_ms;
        paxos->election.nonce = 0;
    }
    return true;
}

/* Only votes in the sender's ballot are known to hold what the sender saw chosen. */
static void learn(struct paxos *paxos, const struct header *header)
{
    self_choose(paxos, MIN(header->chosen, paxos->match));
}

static void vote(struct paxos *paxos, const struct paxos_page *page)
{
    for (size_t i = 0; i < page->entries.count; i++) {
        if (page->first + i <= paxos->match) continue;
        struct paxos_entry entry = page->entries.items[i];
        entry.ballot = paxos->promised;
        disk_put(paxos, ++paxos->match, &entry);
    }
}

void acceptor_on_accept(struct paxos *paxos, struct peer *peer, const struct message *accept)
{
    struct follower *follower = &paxos->follower;
    if (!follow(paxos, peer, accept->header.ballot)) return;
    if (accept->epoch > follower->leader_epoch) {
        follower->leader_epoch = accept->epoch;
        self_log(paxos, "following replica %u, the master in epoch %" PRIu64, peer->number,
                 accept->epoch);
    }
    follower->round = MAX(follower->round, accept->read_barrier);
    follower->answer_due |= accept->urgent;
    follower->leader_chosen = MAX(follower->leader_chosen, accept->header.chosen);
    follower->called_behind = accept->behind;
    paxos->keep_from = accept->keep_from;
    paxos->keep_until_ms = paxos->now_ms + paxos->settings.stall_ms;
    uint64_t first = accept->page.first;
    if (paxos->founding.formed && first != 0 && first <= paxos->match + 1) {
        vote(paxos, &accept->page);
    } else {
        follower->gap_stream = accept->stream;
        follower->answer_due = true;
    }
    learn(paxos, &accept->header);
}

void acceptor_on_prepare(struct paxos *paxos, struct peer *peer, const struct message *prepare)
{
    if (!follow(paxos, peer, prepare->header.ballot)) return;
    paxos->follower.prepare_from = prepare->page.first;
    learn(paxos, &prepare->header);
}

void acceptor_on_resign(struct paxos *paxos, struct peer *peer, const struct message *resign)
{
    if (resign->header.ballot != paxos->promised) return;
    learn(paxos, &resign->header);
    if (paxos->follower.leader == peer->number) election_suspect(paxos, "it has stepped down");
}

void acceptor_on_take_over(struct paxos *paxos, struct peer *peer, const struct message *order)
{
    if (order->header.ballot != paxos->promised || paxos->follower.leader != peer->number) return;
    learn(paxos, &order->header);
    if (election_eligible(paxos)) recovery_stand(paxos, "the master is handing over");
}

static void send_promise(struct paxos *paxos, const struct peer *peer)
{
    uint64_t from = paxos->follower.prepare_from;
    uint64_t last = slots_last(&paxos->log);
    struct message promise = {.type = MESSAGE_PROMISE, .page.first = from};
    /* Otherwise the header tells the candidate that it has something to learn first. */
    if (from > paxos->chosen.slot) {
        promise.page = self_page(paxos, from, last);
        promise.more = from + promise.page.entries.count <= last;
    }
    links_send(paxos, peer, &promise);
    paxos->follower.prepare_from = 0;
}

void acceptor_flush(struct paxos *paxos)
{
    struct follower *follower = &paxos->follower;
    const struct peer *peer = links_find(paxos, ballot_owner(paxos->promised));
    if (peer == NULL) return;
    if (follower->prepare_from != 0 && disk_promise_durable(paxos) && links_has_room(paxos, peer))
        send_promise(paxos, peer);

    /* A newcomer's answer brings a snapshot, which it could not accept yet. */
    if (!paxos->disk.has_promise) return;
    uint64_t durable = disk_durable_match(paxos);
    if (!follower->answer_due && durable <= follower->answered_durable) return;
    answer(paxos, peer, follower->gap_stream);
    follower->answer_due = false;
    follower->gap_stream = 0;
    follower->answered_durable = durable;
    follower->answered_ms = paxos->now_ms;
}
