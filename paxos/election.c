#include "paxos/election.h"

static uint32_t highest_round(const struct election *election)
{
    return ballot_round(MAX(election->highest_ballot, election->acceptor->promised));
}

bool election_may_stand(const struct election *election)
{
    const struct acceptor *acceptor = election->acceptor;
    return acceptor_knows_voter(acceptor, election->env->number) && !election->retired &&
           (disk_is_trusted(election->disk) || members_voters(&acceptor->chosen.members) == 1) &&
           highest_round(election) < UINT32_MAX;
}

uint64_t election_take_ballot(struct election *election)
{
    INVARIANT(election_may_stand(election));
    election->nonce = 0;
    return ((uint64_t)highest_round(election) + 1) << 32 | election->env->number;
}

void election_retire(struct election *election)
{
    election->retired = true;
}

/* How many voters have their turn before this replica. */
static uint64_t voters_ahead(const struct election *election, uint32_t absent)
{
    const struct paxos_members *members = &election->acceptor->chosen.members;
    uint64_t ahead = 0;
    for (size_t i = 0; i < members->count && members->items[i].number < election->env->number;
         i++) {
        const struct paxos_member *member = &members->items[i];
        const struct paxos_peer *peer = links_find(election->links, member->number);
        /* At a start every voter counts, since the links have had no time to come up. */
        bool present = absent == 0 || (member->number != absent && peer != NULL && peer->linked);
        ahead += member->voter && present;
    }
    return ahead;
}

void election_wait(struct election *election, uint32_t absent)
{
    struct paxos_env *env = election->env;
    /* A leader that has just stepped down goes last. */
    bool was_leader = absent == env->number;
    uint64_t turns = was_leader ? PAXOS_MAX_MEMBERS : voters_ahead(election, absent);
    election->pre_vote_ms = env->now_ms + turns * env->settings.stagger_ms;
    if (was_leader) election->pre_vote_ms += env_jitter(env, env->settings.suspect_ms);
    election->leader = 0;
    election->waits++;
    election->wait_began_ms = env->now_ms;
    election->nonce = 0;
    election->gave_way = false;
}

void election_suspect(struct election *election, const char *reason)
{
    env_log(election->env, "no longer following replica %u: %s", election->leader, reason);
    election_wait(election, election->leader);
}

void election_on_leader_heard(struct election *election, uint32_t leader)
{
    election->leader = leader;
    election->leader_until_ms = election->env->now_ms + election->env->settings.suspect_ms;
    election->nonce = 0;
}

void election_forget_leader(struct election *election)
{
    election->leader = 0;
}

void election_on_ballot_seen(struct election *election, uint64_t ballot)
{
    election->highest_ballot = MAX(election->highest_ballot, ballot);
}

void election_on_link(struct paxos_peer *peer)
{
    peer->pre_vote->request_ms = 0;
}

void election_on_refused(struct election *election, uint32_t number)
{
    if (number == 0 || number != election->leader) return;
    /* The refusal is out of date if the leader has dialled this replica since. */
    const struct paxos_peer *peer = links_find(election->links, number);
    if (peer != NULL && peer->linked) return;
    election->env->counts[PAXOS_COUNT_FAST_SUSPICION]++;
    election_suspect(election, "it refuses connections");
}

void election_forget(struct paxos_peer *peer)
{
    peer->pre_vote->granted_nonce = 0;
}

static bool has_leader(const struct election *election)
{
    return election->leader != 0 || proposer_is_leader(election->proposer);
}

void election_on_pre_vote(struct election *election, struct paxos_peer *peer,
                          const struct message *request)
{
    struct paxos_env *env = election->env;
    if (peer->number == election->leader && request->header.ballot >= election->acceptor->promised)
        election_suspect(election, "it is looking for a master itself");
    /* Keep the request for a while even if there is a leader. The sender may have seen the leader
     * die just a moment before this replica does. */
    peer->pre_vote->asked_nonce = request->nonce;
    peer->pre_vote->asked_until_ms = env->now_ms + 2 * env->settings.heartbeat_ms;
    if (has_leader(election)) env->counts[PAXOS_COUNT_PREVOTE_WITHHELD]++;
}

void election_on_granted(const struct election *election, struct paxos_peer *peer,
                         const struct message *granted)
{
    if (granted->nonce == election->nonce) peer->pre_vote->granted_nonce = granted->nonce;
}

/* Puts off this replica's own pre-vote, so that `peer` can win without a duel. If both are holding
 * one, the lower number goes on. A replica gives way only once in each wait: otherwise peers that
 * cannot win could delay for ever the only replica that can. */
static void give_way(struct election *election, const struct paxos_peer *peer)
{
    const struct paxos_env *env = election->env;
    if (election->gave_way || (election->nonce != 0 && peer->number > env->number)) return;
    uint64_t turn_ms = env->now_ms + (2 + voters_ahead(election, 0)) * env->settings.stagger_ms;
    election->pre_vote_ms = election->nonce != 0 ? turn_ms : MAX(election->pre_vote_ms, turn_ms);
    election->nonce = 0;
    election->gave_way = true;
}

static void grant_pre_votes(struct election *election)
{
    FOR_EACH_PEER (peer, election->links) {
        uint64_t nonce = peer->pre_vote->asked_nonce;
        peer->pre_vote->asked_nonce = 0;
        if (nonce == 0 || election->env->now_ms > peer->pre_vote->asked_until_ms) continue;
        links_send(election->links, peer,
                   &(struct message){.type = MESSAGE_PRE_VOTE_GRANTED, .nonce = nonce});
        give_way(election, peer);
    }
}

static void start_pre_vote(struct election *election)
{
    struct paxos_env *env = election->env;
    uint64_t suspect_ms = env->settings.suspect_ms;
    election->nonce = 1 + env_jitter(env, UINT32_MAX);
    election->pre_vote_ms = env->now_ms + suspect_ms + env_jitter(env, suspect_ms);
    FOR_EACH_PEER (peer, election->links) peer->pre_vote->request_ms = 0;
}

/* A grant from a peer that knows more chosen slots counts only once this replica has caught up with
 * it. Otherwise a replica that is far behind could stand, and keep a better one from standing. */
static uint64_t has_granted(const void *context, const struct paxos_peer *peer)
{
    const struct election *election = context;
    return peer->pre_vote->granted_nonce == election->nonce &&
           peer->chosen <= election->acceptor->chosen.slot;
}

static void request_pre_votes(struct election *election)
{
    const struct paxos_env *env = election->env;
    FOR_EACH_PEER (peer, election->links) {
        if (env->now_ms < peer->pre_vote->request_ms) continue;
        peer->pre_vote->request_ms = env->now_ms + env->settings.heartbeat_ms;
        links_send(election->links, peer,
                   &(struct message){.type = MESSAGE_PRE_VOTE, .nonce = election->nonce});
    }
}

bool election_flush(struct election *election)
{
    struct paxos_env *env = election->env;
    if (election->leader != 0 && env_due(env, election->leader_until_ms) && !env_just_resumed(env))
        election_suspect(election, "it has fallen silent");
    if (has_leader(election) || !election->acceptor->formed) return false;

    if (!election_may_stand(election))
        election->nonce = 0;
    else if (env->now_ms >= election->pre_vote_ms && !env_just_resumed(env))
        start_pre_vote(election);
    grant_pre_votes(election);
    (void)env_due(env, election->pre_vote_ms);
    if (election->nonce == 0) return false;
    if (links_quorum(election->links, 1, has_granted, election) > 0) return true;
    request_pre_votes(election);
    return false;
}

void election_check(const struct election *election)
{
    INVARIANT(election->leader == 0 ||
              election->leader == ballot_owner(election->acceptor->promised));
    INVARIANT(election->nonce == 0 || !has_leader(election));
}
