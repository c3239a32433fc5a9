#include "paxos/role.h"

#include "paxos/progress.h"

static void promise(struct role *role, uint64_t ballot)
{
    INVARIANT(!proposer_is_leader(role->proposer));
    acceptor_promise(role->acceptor, ballot);
    election_forget_leader(role->election);
}

void role_stand(struct role *role, const char *reason)
{
    uint64_t ballot = election_take_ballot(role->election);
    promise(role, ballot);
    /* What the peers said under an earlier ballot must not count in this one. */
    FOR_EACH_PEER (peer, role->links) {
        progress_forget(peer->progress);
        progress_restart(peer->progress);
        pacing_forget(peer);
    }
    handover_reset(role->handover);
    role->env->counts[PAXOS_COUNT_ELECTION]++;
    env_log(role->env, "standing for master in round %u: %s", ballot_round(ballot), reason);
    proposer_start(role->proposer);
}

static void step_down(struct role *role, const char *reason)
{
    env_log(role->env, "no longer %s: %s",
            proposer_mastership(role->proposer) != 0 ? "the master" : "a candidate", reason);
    proposer_stop(role->proposer);
    handover_reset(role->handover);
    pacing_reset(role->pacing);
    election_wait(role->election, role->env->number);
}

void role_promise(struct role *role, uint64_t ballot)
{
    if (proposer_is_leader(role->proposer)) {
        if (proposer_mastership(role->proposer) == 0) role->env->counts[PAXOS_COUNT_DUEL]++;
        step_down(role, "another replica has a higher ballot");
    }
    promise(role, ballot);
}

void role_resign(struct role *role, const char *reason)
{
    if (!proposer_is_leader(role->proposer)) return;
    FOR_EACH_PEER (peer, role->links)
        links_send(role->links, peer, &(struct message){.type = MESSAGE_RESIGN});
    step_down(role, reason);
}

void role_stop(struct role *role, enum paxos_stop cause)
{
    if (!role_is_running(role)) return;
    role_resign(role, "this replica must stop");
    election_forget_leader(role->election);
    election_retire(role->election);
    role->stop = cause;
}

void role_stop_if_excluded(struct role *role, const struct config_state *state)
{
    const struct paxos_env *env = role->env;
    const struct paxos_member *self = members_find(&state->members, env->number);
    if (state->version > env->settings.version)
        role_stop(role, PAXOS_STOP_VERSION);
    else if (members_have_removed(&state->members, env->number) && config_state_is_settled(state))
        role_stop(role, PAXOS_STOP_REMOVED);
    else if (self != NULL && self->incarnation != 0 && self->incarnation != env->incarnation)
        role_stop(role, PAXOS_STOP_INCARNATION);
}

void role_choose(struct role *role, uint64_t slot)
{
    struct acceptor *acceptor = role->acceptor;
    const struct config_state *chosen = &acceptor->chosen;
    if (slot <= chosen->slot) return;
    /* Promises cover the slots after the chosen one, so those gathered so far are out of date. */
    bool must_prepare = role->proposer->phase == PHASE_PREPARING;
    while (chosen->slot < slot && role_is_running(role)) {
        /* New members must promise before the next slot is proposed. Prepare again even if the
         * change turns out to be void, because the proposer stopped recovering votes at it. */
        if (slots_entry(&acceptor->log, chosen->slot + 1)->kind == ENTRY_MEMBERS)
            must_prepare = true;
        enum paxos_kind kind = acceptor_choose_next(acceptor);
        if (kind == PAXOS_MEMBERS) role->env->counts[PAXOS_COUNT_MEMBERS_CHANGED]++;
        if (kind == PAXOS_VERSION) progress_ask_all(role->links);
        if (!chosen->unbroken) role->env->counts[PAXOS_COUNT_VOID_ENTRY]++;
        role_stop_if_excluded(role, chosen);
    }
    if (!must_prepare || !proposer_is_leader(role->proposer)) return;
    if (acceptor_knows_voter(acceptor, role->env->number))
        proposer_prepare(role->proposer);
    else
        role_resign(role, "this replica is no longer a voter");
}

bool role_may_append(const struct role *role)
{
    return proposer_may_append(role->proposer) && role->handover->successor == 0;
}
