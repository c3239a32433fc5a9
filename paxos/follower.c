#include "paxos/follower.h"

#include <inttypes.h>

static void send_accepted(const struct paxos_follower *follower, const struct paxos_peer *peer,
                          uint64_t gap_stream)
{
    const struct acceptor *acceptor = follower->acceptor;
    struct message accepted = {
        .type = MESSAGE_ACCEPTED,
        .received = acceptor->match,
        .durable = acceptor_durable_match(acceptor),
        .read_barrier = follower->following.read_barrier,
        .stream = gap_stream,
        .blank = !acceptor->formed,
        .stalled = follower->disk->stalled,
        .reluctant = !election_may_stand(follower->election),
    };
    links_send(follower->links, peer, &accepted);
}

/* Takes `peer` as the leader. False if its ballot is below the promise: then the peer is sent an
 * answer, whose header shows it the higher ballot. */
static bool follow(struct paxos_follower *follower, const struct paxos_peer *peer, uint64_t ballot)
{
    if (ballot < follower->acceptor->promised) {
        send_accepted(follower, peer, 0);
        return false;
    }
    if (ballot > follower->acceptor->promised) {
        role_promise(follower->role, ballot);
        follower->following = (struct following){0};
    }
    /* A late message from a connection that has closed does not show that the peer is alive. */
    if (peer->linked) election_on_leader_heard(follower->election, peer->number);
    return true;
}

/* The leader says how many slots are chosen, not with what. Only the votes in its own ballot, those
 * up to `match`, are sure to have the same values as its log. */
static void learn(struct paxos_follower *follower, const struct header *header)
{
    role_choose(follower->role, MIN(header->chosen, follower->acceptor->match));
}

void follower_on_prepare(struct paxos_follower *follower, const struct paxos_peer *peer,
                         const struct message *prepare)
{
    if (!follow(follower, peer, prepare->header.ballot)) return;
    follower->following.prepare_from = prepare->page.first;
    learn(follower, &prepare->header);
}

void follower_on_accept(struct paxos_follower *follower, const struct paxos_peer *peer,
                        const struct message *accept)
{
    struct acceptor *acceptor = follower->acceptor;
    struct following *following = &follower->following;
    if (!follow(follower, peer, accept->header.ballot)) return;
    if (accept->epoch > following->epoch) {
        following->epoch = accept->epoch;
        env_log(follower->env, "following replica %u, the master in epoch %" PRIu64, peer->number,
                accept->epoch);
    }
    following->chosen = MAX(following->chosen, accept->header.chosen);
    following->read_barrier = MAX(following->read_barrier, accept->read_barrier);
    following->called_behind = accept->behind;
    following->answer_due |= accept->urgent;
    retention_on_leader_keeps(follower->retention, accept->keep_from);

    const struct paxos_page *page = &accept->page;
    if (acceptor->formed && page->first != 0 && page->first <= acceptor->match + 1) {
        for (size_t i = acceptor->match + 1 - page->first; i < page->entries.count; i++)
            acceptor_vote(acceptor, page->entries.items[i]);
    } else {
        /* Voting would leave a hole in the log. The answer tells the leader where to go on from. */
        following->gap_stream = accept->stream;
        following->answer_due = true;
    }
    learn(follower, &accept->header);
}

void follower_on_resign(struct paxos_follower *follower, const struct paxos_peer *peer,
                        const struct message *resign)
{
    if (resign->header.ballot != follower->acceptor->promised) return;
    learn(follower, &resign->header);
    if (follower->election->leader == peer->number)
        election_suspect(follower->election, "it has stepped down");
}

void follower_on_take_over(struct paxos_follower *follower, const struct paxos_peer *peer,
                           const struct message *order)
{
    if (order->header.ballot != follower->acceptor->promised ||
        follower->election->leader != peer->number)
        return;
    learn(follower, &order->header);
    if (election_may_stand(follower->election))
        follower_stand(follower, "the master is handing over");
}

/* While a large value crosses a slow link, no heartbeat can get past it. So its bytes count as a
 * sign of life, and the follower answers as if it had been asked. */
void follower_on_link_busy(struct paxos_follower *follower, uint32_t number)
{
    const struct paxos_env *env = follower->env;
    if (number == 0 || number != follower->election->leader) return;
    election_on_leader_heard(follower->election, number);
    if (env->now_ms >= follower->following.answered_ms + env->settings.heartbeat_ms)
        follower->following.answer_due = true;
}

void follower_stand(struct paxos_follower *follower, const char *reason)
{
    follower->following = (struct following){0};
    role_stand(follower->role, reason);
}

void follower_retire(struct paxos_follower *follower)
{
    election_retire(follower->election);
    follower->following.answer_due = true;
}

static void send_promise(struct paxos_follower *follower, const struct paxos_peer *peer)
{
    uint64_t from = follower->following.prepare_from;
    uint64_t last = slots_last(&follower->acceptor->log);
    struct message promise = {.type = MESSAGE_PROMISE, .page.first = from};
    /* A leader that asks about a chosen slot gets no votes. The header tells it to catch up. */
    if (from > follower->acceptor->chosen.slot) {
        promise.page = links_page(follower->links, from, last);
        promise.more = from + promise.page.entries.count <= last;
    }
    links_send(follower->links, peer, &promise);
    follower->following.prepare_from = 0;
}

void follower_flush(struct paxos_follower *follower)
{
    const struct acceptor *acceptor = follower->acceptor;
    struct following *following = &follower->following;
    if (follower->election->leader == 0 || !acceptor->formed)
        following->lag = (struct lag){0};
    else
        lag_observe(&following->lag, follower->env, follower->applier->applied.slot,
                    following->chosen);

    const struct paxos_peer *peer = links_find(follower->links, ballot_owner(acceptor->promised));
    if (peer == NULL) return;
    if (following->prepare_from != 0 && acceptor_promise_is_durable(acceptor) &&
        links_has_room(follower->links, peer))
        send_promise(follower, peer);

    /* A newcomer's answer makes the master send a snapshot, which paxos_snapshot_acceptable refuses
     * until a promise record is durable. */
    if (!follower->disk->has_promise) return;
    uint64_t durable = acceptor_durable_match(acceptor);
    if (!following->answer_due && durable <= following->answered_durable) return;
    send_accepted(follower, peer, following->gap_stream);
    following->answer_due = false;
    following->gap_stream = 0;
    following->answered_durable = durable;
    following->answered_ms = follower->env->now_ms;
}

struct paxos_master follower_master(const struct paxos_follower *follower)
{
    struct paxos_master master = {follower->election->leader, follower->following.epoch};
    return master.number != 0 && master.epoch != 0 ? master : (struct paxos_master){0};
}

bool follower_is_behind(const struct paxos_follower *follower)
{
    const struct following *following = &follower->following;
    return follower->election->leader != 0 &&
           (following->called_behind || !following->lag.caught_up);
}
