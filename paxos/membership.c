#include "paxos/membership.h"

#include "paxos/progress.h"

static bool may_change(const struct membership *membership)
{
    return role_may_append(membership->role) &&
           config_state_is_settled(&membership->acceptor->chosen);
}

/* How many of the voters in `these` are not voters in `those`. */
static size_t voters_missing(const struct paxos_members *these, const struct paxos_members *those)
{
    size_t missing = 0;
    for (size_t i = 0; i < these->count; i++) {
        const struct paxos_member *other = members_find(those, these->items[i].number);
        missing += these->items[i].voter && (other == NULL || !other->voter);
    }
    return missing;
}

static void propose_members(struct membership *membership, const struct paxos_members *next)
{
    const struct paxos_members *members = &membership->acceptor->chosen.members;
    INVARIANT(may_change(membership) && members_voters(next) > 0);
    INVARIANT(voters_missing(members, next) + voters_missing(next, members) <= 1);
    struct buffer value = {0};
    members_encode(&value, next);
    proposer_append(membership->proposer, ENTRY_MEMBERS, buffer_bytes(&value));
    buffer_free(&value);
}

static bool has_live_majority(const struct membership *membership,
                              const struct paxos_members *members)
{
    size_t live = 0;
    size_t staying = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        live += member->voter && progress_is_live(membership->links, member);
        staying += member->voter && !member->leaving;
    }
    return staying > 0 && live >= members_majority(members);
}

static enum paxos_change check_addition(const struct paxos_members *members, struct text address,
                                        uint32_t replaces)
{
    if (replaces != 0 && members_find(members, replaces) == NULL)
        return PAXOS_CHANGE_NO_SUCH_MEMBER;
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].number != replaces &&
            text_equal(text_of(members->items[i].address), address))
            return PAXOS_CHANGE_ADDRESS_IN_USE;
    if (members_are_changing(members)) return PAXOS_CHANGE_UNFINISHED;
    if (members->count + (replaces == 0) > PAXOS_MAX_VOTERS || members->next_number == UINT32_MAX)
        return PAXOS_CHANGE_TOO_MANY;
    return PAXOS_CHANGE_PENDING;
}

enum paxos_change membership_add(struct membership *membership, struct text address,
                                 uint32_t replaces, uint32_t *number)
{
    if (!members_address_valid(address)) return PAXOS_CHANGE_BAD_ADDRESS;
    if (proposer_mastership(membership->proposer) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (!may_change(membership)) return PAXOS_CHANGE_PENDING;
    struct paxos_members members = membership->acceptor->chosen.members;
    for (size_t i = 0; i < members.count; i++) {
        const struct paxos_member *member = &members.items[i];
        if (!member->founder && member->replaces == replaces &&
            text_equal(text_of(member->address), address)) {
            *number = member->number;
            return PAXOS_CHANGE_DONE;
        }
    }
    enum paxos_change verdict = check_addition(&members, address, replaces);
    if (verdict != PAXOS_CHANGE_PENDING) return verdict;
    struct paxos_member *learner = members_insert(&members, members.next_number, address);
    learner->replaces = replaces;
    env_log(membership->env, "adding replica %u at %s as a learner", learner->number,
            learner->address);
    propose_members(membership, &members);
    return PAXOS_CHANGE_PENDING;
}

static bool is_being_replaced(const struct paxos_members *members, uint32_t number)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].replaces == number) return true;
    return false;
}

static enum paxos_change check_loss(const struct membership *membership,
                                    const struct paxos_member *lost)
{
    const struct paxos_peer *peer = links_find_member(membership->links, lost);
    if (lost->number == membership->env->number || (peer != NULL && peer->linked))
        return PAXOS_CHANGE_STILL_RUNNING;
    if (lost->leaving || is_being_replaced(&membership->acceptor->chosen.members, lost->number))
        return PAXOS_CHANGE_UNFINISHED;
    if (membership->acceptor->chosen.members.next_number == UINT32_MAX)
        return PAXOS_CHANGE_TOO_MANY;
    return PAXOS_CHANGE_PENDING;
}

/* The lost member goes in the same entry that adds the learner. It can never vote again, so to keep
 * it until the learner votes would only raise the majority that the others must make. */
enum paxos_change membership_rejoin(struct membership *membership, struct text address,
                                    uint32_t lost_number, uint64_t incarnation, uint32_t *number)
{
    INVARIANT(incarnation != 0);
    if (proposer_mastership(membership->proposer) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (!may_change(membership)) return PAXOS_CHANGE_PENDING;
    const struct paxos_members *members = &membership->acceptor->chosen.members;
    const struct paxos_member *lost = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        if (!text_equal(text_of(member->address), address)) continue;
        if (member->incarnation == incarnation) {
            *number = member->number;
            return PAXOS_CHANGE_DONE;
        }
        if (member->number == lost_number) lost = member;
    }
    if (lost == NULL) return PAXOS_CHANGE_NO_SUCH_MEMBER;
    enum paxos_change verdict = check_loss(membership, lost);
    if (verdict != PAXOS_CHANGE_PENDING) return verdict;

    struct paxos_members next = *members;
    members_remove(&next, lost->number);
    struct paxos_member *learner = members_insert(&next, next.next_number, address);
    learner->incarnation = incarnation;
    /* A replacement that an operator began at this address goes on. */
    learner->replaces = members_find(&next, lost->replaces) != NULL ? lost->replaces : lost->number;
    if (!has_live_majority(membership, &next))
        return proposer_has_waited_for_all(membership->proposer) ? PAXOS_CHANGE_NO_MAJORITY
                                                                 : PAXOS_CHANGE_PENDING;
    env_log(
        membership->env,
        "removing replica %u, which has lost its data, and adding replica %u at %s as a learner",
        lost->number, learner->number, learner->address);
    propose_members(membership, &next);
    return PAXOS_CHANGE_PENDING;
}

/* If `member` was to replace another, that one stays after all. */
static struct paxos_members without(const struct paxos_members *members,
                                    const struct paxos_member *member)
{
    struct paxos_members rest = *members;
    members_remove(&rest, member->number);
    struct paxos_member *replaced = members_edit(&rest, member->replaces);
    if (replaced != NULL) replaced->leaving = false;
    return rest;
}

enum paxos_change membership_remove(struct membership *membership, uint32_t number)
{
    if (proposer_mastership(membership->proposer) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (!may_change(membership)) return PAXOS_CHANGE_PENDING;
    const struct paxos_members *members = &membership->acceptor->chosen.members;
    if (members_have_removed(members, number)) return PAXOS_CHANGE_DONE;
    const struct paxos_member *member = members_find(members, number);
    if (member == NULL) return PAXOS_CHANGE_NO_SUCH_MEMBER;

    struct paxos_members next = without(members, member);
    if (member->voter && !has_live_majority(membership, &next))
        return proposer_has_waited_for_all(membership->proposer) ? PAXOS_CHANGE_NO_MAJORITY
                                                                 : PAXOS_CHANGE_PENDING;
    /* A master only marks itself as leaving. It then hands over, and its successor removes it. */
    if (number == membership->env->number) {
        if (member->leaving) return PAXOS_CHANGE_PENDING;
        next = *members;
        members_edit(&next, number)->leaving = true;
    }
    env_log(membership->env, "removing replica %u, as asked", number);
    propose_members(membership, &next);
    return PAXOS_CHANGE_PENDING;
}

static bool has_caught_up(const struct membership *membership, const struct paxos_member *learner)
{
    if (!progress_is_live(membership->links, learner)) return false;
    const struct progress *progress = links_find_member(membership->links, learner)->progress;
    return progress->chosen >= membership->acceptor->chosen.members_slot && progress->lag.prompt;
}

/* Records the learner's incarnation at its first contact, and later makes it a voter. */
static void advance_learner(struct membership *membership, uint32_t number)
{
    struct paxos_members next = membership->acceptor->chosen.members;
    struct paxos_member *learner = members_edit(&next, number);
    if (learner->incarnation == 0) {
        const struct paxos_peer *peer = links_find(membership->links, number);
        if (peer == NULL || !peer->linked || peer->incarnation == 0) return;
        learner->incarnation = peer->incarnation;
        env_log(membership->env, "replica %u has made its first contact", number);
    } else {
        if (!has_caught_up(membership, learner)) return;
        learner->voter = true;
        struct paxos_member *replaced = members_edit(&next, learner->replaces);
        if (replaced != NULL) replaced->leaving = true;
        if (!has_live_majority(membership, &next)) return;
        env_log(membership->env, "making replica %u a voter: it has caught up", number);
    }
    propose_members(membership, &next);
}

static void advance_leaver(struct membership *membership, const struct paxos_member *leaver)
{
    struct paxos_members next = without(&membership->acceptor->chosen.members, leaver);
    if (!has_live_majority(membership, &next)) return;
    if (leaver->number == membership->env->number) {
        handover_retry(membership->handover);
        return;
    }
    env_log(membership->env, "removing replica %u, which was due to leave", leaver->number);
    propose_members(membership, &next);
}

/* To the highest version that every member supports. A member that is not linked supports none. */
static void raise_version(struct membership *membership)
{
    const struct config_state *chosen = &membership->acceptor->chosen;
    uint32_t version = membership->env->settings.version;
    for (size_t i = 0; i < chosen->members.count && version > chosen->version; i++) {
        const struct paxos_member *member = &chosen->members.items[i];
        if (member->number == membership->env->number) continue;
        const struct paxos_peer *peer = links_find_member(membership->links, member);
        version = peer != NULL && peer->linked ? MIN(version, peer->version) : 0;
    }
    if (version <= chosen->version) return;
    env_log(membership->env, "raising the cell version to %u: every member supports it", version);
    struct buffer value = {0};
    buffer_append_u64(&value, version);
    proposer_append(membership->proposer, ENTRY_VERSION, buffer_bytes(&value));
    buffer_free(&value);
}

void membership_flush(struct membership *membership)
{
    const struct acceptor *acceptor = membership->acceptor;
    if (!role_may_append(membership->role)) return;
    /* A change settles only when a later slot is chosen, and an idle cell would have none. */
    if (acceptor->match == acceptor->chosen.members_slot)
        proposer_append(membership->proposer, ENTRY_NO_OP, (struct bytes){0});
    const struct paxos_members *members = &acceptor->chosen.members;
    for (size_t i = 0; i < members->count && may_change(membership); i++) {
        const struct paxos_member *member = &members->items[i];
        if (!member->voter)
            advance_learner(membership, member->number);
        else if (member->leaving)
            advance_leaver(membership, member);
    }
    if (may_change(membership)) raise_version(membership);
}
