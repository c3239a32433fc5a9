#include "paxos/status.h"

#include "paxos/progress.h"

static enum paxos_role role_of(const struct proposer *proposer)
{
    const struct acceptor *acceptor = proposer->acceptor;
    if (!acceptor->formed) return PAXOS_FORMING;
    if (proposer_mastership(proposer) != 0) return PAXOS_MASTER;
    if (proposer_is_leader(proposer)) return PAXOS_CANDIDATE;
    return acceptor_knows_voter(acceptor, proposer->env->number) ? PAXOS_FOLLOWER : PAXOS_LEARNER;
}

static struct paxos_member_status status_of(const struct paxos_links *links, bool is_leader,
                                            const struct paxos_member *member)
{
    const struct paxos_env *env = links->env;
    struct paxos_member_status status = {.number = member->number};
    const struct paxos_peer *peer = links_find(links, member->number);
    if (member->number == env->number) {
        status.linked = true;
        status.live = true;
        status.match = acceptor_durable_match(links->acceptor);
        status.version = env->settings.version;
    } else if (peer != NULL) {
        status.linked = peer->linked;
        status.live = is_leader ? progress_is_live(links, member)
                                : peer->linked && env->now_ms < peer->heard_until_ms;
        status.behind = is_leader && !peer->progress->lag.caught_up;
        status.match = is_leader ? peer->progress->durable : 0;
        status.version = peer->version;
    }
    return status;
}

void status_describe(const struct paxos_follower *follower, const struct proposer *proposer,
                     struct paxos_status *status)
{
    const struct acceptor *acceptor = follower->acceptor;
    const struct paxos_members *members = &acceptor->chosen.members;
    *status = (struct paxos_status){
        .role = role_of(proposer),
        .ballot = acceptor->promised,
        .epoch = acceptor->chosen.epoch,
        .first = acceptor->log.first,
        .last = slots_last(&acceptor->log),
        .chosen = acceptor->chosen.slot,
        .applied = follower->applier->applied.slot,
        .log_bytes = acceptor->log.bytes,
        .disk_stalled = follower->disk->stalled,
        .behind = follower_is_behind(follower),
        .changing = members_are_changing(members),
        .member_count = members->count,
    };
    for (size_t i = 0; i < members->count; i++)
        status->members[i] =
            status_of(follower->links, proposer_is_leader(proposer), &members->items[i]);
}

const char *paxos_role_name(enum paxos_role role)
{
    static const char *const names[] = {
        [PAXOS_FORMING] = "forming",     [PAXOS_LEARNER] = "learner", [PAXOS_FOLLOWER] = "follower",
        [PAXOS_CANDIDATE] = "candidate", [PAXOS_MASTER] = "master",
    };
    return (size_t)role < COUNT_OF(names) ? names[role] : "unknown";
}

const char *paxos_counter_name(enum paxos_counter counter)
{
    static const char *const names[PAXOS_COUNTERS] = {
        [PAXOS_COUNT_ELECTION] = "election",
        [PAXOS_COUNT_MASTERSHIP] = "mastership",
        [PAXOS_COUNT_DUEL] = "duel",
        [PAXOS_COUNT_PREVOTE_WITHHELD] = "prevote_withheld",
        [PAXOS_COUNT_FAST_SUSPICION] = "fast_suspicion",
        [PAXOS_COUNT_VOTE_RECOVERED] = "vote_recovered",
        [PAXOS_COUNT_PROMISE_PAGED] = "promise_paged",
        [PAXOS_COUNT_PREFIX_LEARNED] = "prefix_learned",
        [PAXOS_COUNT_VOID_ENTRY] = "void_entry",
        [PAXOS_COUNT_GAP_RESENT] = "gap_resent",
        [PAXOS_COUNT_READ_BARRIER_HEDGED] = "round_hedged",
        [PAXOS_COUNT_MAJORITY_LOST] = "majority_lost",
        [PAXOS_COUNT_DISK_STALL] = "disk_stall",
        [PAXOS_COUNT_OWN_STALL] = "own_stall",
        [PAXOS_COUNT_SNAPSHOT_NEEDED] = "snapshot_needed",
        [PAXOS_COUNT_SNAPSHOT_INSTALLED] = "snapshot_installed",
        [PAXOS_COUNT_MEMBERS_CHANGED] = "members_changed",
        [PAXOS_COUNT_HANDOVER] = "handover",
        [PAXOS_COUNT_PEER_REFUSED] = "peer_refused",
        [PAXOS_COUNT_PACED] = "paced",
    };
    INVARIANT(counter < PAXOS_COUNTERS);
    return names[counter];
}

const char *paxos_stop_text(enum paxos_stop stop)
{
    switch (stop) {
    case PAXOS_RUNNING:
        break;
    case PAXOS_STOP_INCARNATION:
        return "the cell knows this replica's number from other data: its folder was copied, or "
               "emptied and made again, so it cannot know what it promised. Start the original "
               "folder, or make a new member with `pawl cell replace`";
    case PAXOS_STOP_REMOVED:
        return "this replica was removed from the cell. Its folder can be deleted; to use the "
               "machine again, make a new member with `pawl cell add`";
    case PAXOS_STOP_VERSION:
        return "the cell has moved to a version that this release does not support. Its data is "
               "intact: start it with the release that the other replicas run";
    }
    return "it is running";
}

const char *paxos_change_text(enum paxos_change change)
{
    switch (change) {
    case PAXOS_CHANGE_DONE:
        break;
    case PAXOS_CHANGE_PENDING:
        return "the change is under way; run the command again to wait for it";
    case PAXOS_CHANGE_NOT_MASTER:
        return "this replica is not the master; ask the master";
    case PAXOS_CHANGE_UNFINISHED:
        return "an earlier change is unfinished; start its new replica and let it catch up, or "
               "undo the change with `pawl cell remove`";
    case PAXOS_CHANGE_NO_SUCH_MEMBER:
        return "no member has that number; `pawl status` lists them";
    case PAXOS_CHANGE_BAD_ADDRESS:
        return "an address is HOST:PORT, in at most 300 printable bytes";
    case PAXOS_CHANGE_ADDRESS_IN_USE:
        return "another member has that address; choose another, or replace that member";
    case PAXOS_CHANGE_TOO_MANY:
        return "a cell has at most 7 voters; replace one, or remove one first";
    case PAXOS_CHANGE_NO_MAJORITY:
        return "the remaining members would have no live majority; bring back or remove those "
               "that are down first";
    case PAXOS_CHANGE_NO_SUCCESSOR:
        return "no such voter is live, caught up and able to take over; see `pawl status`";
    case PAXOS_CHANGE_STILL_RUNNING:
        return "the member at that address is still connected; if it is really running, stop "
               "whichever of the two should not be";
    }
    return "done";
}
