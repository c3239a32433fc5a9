/* When to stand: suspicion, taking turns, and the pre-vote. Safety rests on none of this. */
#include "paxos/internal.h"

static uint64_t highest_ballot(const struct paxos *paxos)
{
    return MAX(paxos->election.highest_ballot, paxos->promised);
}

bool election_eligible(const struct paxos *paxos)
{
    bool disk_sound = !paxos->disk.stalled && paxos->now_ms >= paxos->election.shy_until_ms;
    return paxos->stop == PAXOS_RUNNING && self_votes(paxos) && !paxos->election.retired &&
           (disk_sound || members_voters(&paxos->chosen.members) == 1) &&
           ballot_round(highest_ballot(paxos)) < UINT32_MAX;
}

void paxos_retire(struct paxos *paxos)
{
    paxos->election.retired = true;
    paxos->follower.answer_due = true;
}

/* How many voters have their turn before this one. */
static uint64_t rank(const struct paxos *paxos, uint32_t absent)
{
    const struct paxos_members *members = &paxos->chosen.members;
    uint64_t ahead = 0;
    for (size_t i = 0; i < members->count && members->items[i].number < paxos->number; i++) {
        const struct paxos_member *member = &members->items[i];
        const struct peer *peer = links_find(paxos, member->number);
        /* At a start, links have had no time to come up. */
        bool present = absent == 0 || (member->number != absent && peer != NULL && peer->linked);
        ahead += member->voter && present;
    }
    return ahead;
}

void election_wait(struct paxos *paxos, uint32_t absent)
{
    struct election *election = &paxos->election;
    uint64_t turns = absent == paxos->number ? PAXOS_MAX_MEMBERS : rank(paxos, absent);
    election->canvass_ms = paxos->now_ms + turns * paxos->settings.stagger_ms;
    election->nonce = 0;
    election->deferred = false;
    election->fetch_ms = 0;
    paxos->follower.leader = 0;
    paxos->follower.leaderless_ms = paxos->now_ms;
}

void election_suspect(struct paxos *paxos, const char *reason)
{
    uint32_t leader = paxos->follower.leader;
    self_log(paxos, "no longer following replica %u: %s", leader, reason);
    election_wait(paxos, leader);
}

static bool has_leader(const struct paxos *paxos)
{
    return paxos->follower.leader != 0 || paxos->proposer.phase != PHASE_FOLLOWING;
}

void election_on_canvass(struct paxos *paxos, struct peer *peer, const struct message *canvass)
{
    if (peer->number == paxos->follower.leader && canvass->header.ballot >= paxos->promised)
        election_suspect(paxos, "it is looking for a master itself");
    /* Kept for a while: the sender may just have seen the master die a moment sooner. */
    peer->asked_nonce = canvass->nonce;
    peer->asked_until_ms = paxos->now_ms + 2 * paxos->settings.heartbeat_ms;
    if (has_leader(paxos)) paxos->counts[PAXOS_COUNT_PREVOTE_WITHHELD]++;
}

void election_on_support(struct paxos *paxos, struct peer *peer, const struct message *support)
{
    if (support->nonce == paxos->election.nonce) peer->supported = support->nonce;
}

/* Only once, or replicas that cannot win could hold back for ever the only one that can. */
static void give_way(struct paxos *paxos, const struct peer *peer)
{
    struct election *election = &paxos->election;
    if (election->deferred || (election->nonce != 0 && peer->number > paxos->number)) return;
    uint64_t turn_ms = paxos->now_ms + (2 + rank(paxos, 0)) * paxos->settings.stagger_ms;
    election->canvass_ms = election->nonce != 0 ? turn_ms : MAX(election->canvass_ms, turn_ms);
    election->nonce = 0;
    election->deferred = true;
}

static void lend_support(struct paxos *paxos)
{
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        if (peer->asked_nonce != 0 && paxos->now_ms <= peer->asked_until_ms) {
            links_send(
                paxos, peer,
                &(struct message){.type = MESSAGE_PRE_VOTE_GRANTED, .nonce = peer->asked_nonce});
            give_way(paxos, peer);
        }
        peer->asked_nonce = 0;
    }
}

static void start_canvass(struct paxos *paxos)
{
    uint64_t suspect_ms = paxos->settings.suspect_ms;
    paxos->election.nonce = 1 + self_jitter(paxos, UINT32_MAX);
    paxos->election.canvass_ms = paxos->now_ms + suspect_ms + self_jitter(paxos, suspect_ms);
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) peer->canvass_ms = 0;
}

/* A supporter that knows more counts once this replica has caught up with it, so a replica that
 * is far behind does not keep a better one from standing. */
static uint64_t supports(const struct paxos *paxos, const struct peer *peer)
{
    return peer->supported == paxos->election.nonce && peer->chosen <= paxos->chosen.slot;
}

static void canvass(struct paxos *paxos)
{
    if (proposer_quorum(paxos, 1, supports) > 0) {
        recovery_stand(paxos, "a majority hears no master");
        return;
    }
    struct message message = {.type = MESSAGE_PRE_VOTE, .nonce = paxos->election.nonce};
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        if (paxos->now_ms < peer->canvass_ms) continue;
        peer->canvass_ms = paxos->now_ms + paxos->settings.heartbeat_ms;
        links_send(paxos, peer, &message);
    }
}

void election_flush(struct paxos *paxos)
{
    struct election *election = &paxos->election;
    if (paxos->follower.leader != 0 && self_due(paxos, paxos->follower.leader_until_ms) &&
        !self_held(paxos))
        election_suspect(paxos, "it has fallen silent");
    if (has_leader(paxos) || !paxos->founding.formed) return;

    bool eligible = election_eligible(paxos);
    if (!eligible) election->nonce = 0;
    if (eligible && paxos->now_ms >= election->canvass_ms && !self_held(paxos))
        start_canvass(paxos);
    lend_support(paxos);
    if (election->nonce != 0) canvass(paxos);
    (void)self_due(paxos, election->canvass_ms);
}
