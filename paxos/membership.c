/* Changes of the members and of the cell version. Whoever is master takes the next step that the
 * chosen members call for, so a change survives a fail-over at any point. */
#include "paxos/internal.h"

const struct paxos_members *paxos_members(const struct paxos *paxos)
{
    return &paxos->chosen.members;
}

/* Whoever votes for a later slot stores its knowledge of the change in the same batch. */
bool membership_settled(const struct config_state *state)
{
    return state->slot > state->members_slot;
}

bool membership_unfinished(const struct paxos_members *members)
{
    for (size_t i = 0; i < members->count; i++)
        if (!members->items[i].voter || members->items[i].leaving) return true;
    return false;
}

static bool may_change(const struct paxos *paxos)
{
    return proposer_unblocked(paxos) && membership_settled(&paxos->chosen);
}

static void propose_members(struct paxos *paxos, const struct paxos_members *members)
{
    struct buffer value = {0};
    members_encode(&value, members);
    proposer_append(paxos, ENTRY_MEMBERS, paxos->chosen.epoch, buffer_bytes(&value));
    buffer_free(&value);
}

static bool has_live_majority(const struct paxos *paxos, const struct paxos_members *members)
{
    size_t live = 0;
    size_t staying = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        live += member->voter && proposer_hears(paxos, member);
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
    if (membership_unfinished(members)) return PAXOS_CHANGE_UNFINISHED;
    if (members->count + (replaces == 0) > PAXOS_MAX_VOTERS || members->next_number == UINT32_MAX)
        return PAXOS_CHANGE_TOO_MANY;
    return PAXOS_CHANGE_PENDING;
}

enum paxos_change paxos_add_member(struct paxos *paxos, struct text address, uint32_t replaces,
                                   uint32_t *number)
{
    if (!members_address_valid(address)) return PAXOS_CHANGE_BAD_ADDRESS;
    if (paxos_mastership(paxos) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (!may_change(paxos)) return PAXOS_CHANGE_PENDING;
    struct paxos_members members = paxos->chosen.members;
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
    self_log(paxos, "adding replica %u at %s as a learner", learner->number, learner->address);
    propose_members(paxos, &members);
    return PAXOS_CHANGE_PENDING;
}

static struct paxos_members without(const struct paxos_members *members,
                                    const struct paxos_member *member)
{
    struct paxos_members rest = *members;
    members_remove(&rest, member->number);
    struct paxos_member *reprieved = members_edit(&rest, member->replaces);
    if (reprieved != NULL) reprieved->leaving = false;
    return rest;
}

enum paxos_change paxos_remove_member(struct paxos *paxos, uint32_t number)
{
    if (paxos_mastership(paxos) == 0) return PAXOS_CHANGE_NOT_MASTER;
    if (!may_change(paxos)) return PAXOS_CHANGE_PENDING;
    const struct paxos_members *members = &paxos->chosen.members;
    if (members_have_removed(members, number)) return PAXOS_CHANGE_DONE;
    const struct paxos_member *member = members_find(members, number);
    if (member == NULL) return PAXOS_CHANGE_NO_SUCH_MEMBER;

    struct paxos_members next = without(members, member);
    if (member->voter && !has_live_majority(paxos, &next)) {
        bool heard_all = paxos->now_ms >= paxos->proposer.since_ms + paxos->settings.suspect_ms;
        return heard_all ? PAXOS_CHANGE_NO_MAJORITY : PAXOS_CHANGE_PENDING;
    }
    if (number == paxos->number) {
        if (member->leaving) return PAXOS_CHANGE_PENDING;
        next = *members;
        members_edit(&next, number)->leaving = true;
    }
    self_log(paxos, "removing replica %u, as asked", number);
    propose_members(paxos, &next);
    return PAXOS_CHANGE_PENDING;
}

static bool has_caught_up(const struct paxos *paxos, const struct paxos_member *learner)
{
    if (!proposer_hears(paxos, learner)) return false;
    const struct progress *progress = &links_proved(paxos, learner)->progress;
    return progress->floor >= paxos->chosen.members_slot && progress->lag.prompt;
}

static void advance_learner(struct paxos *paxos, uint32_t number)
{
    struct paxos_members next = paxos->chosen.members;
    struct paxos_member *learner = members_edit(&next, number);
    if (learner->incarnation == 0) {
        const struct peer *peer = links_find(paxos, number);
        if (peer == NULL || !peer->linked || peer->incarnation == 0) return;
        learner->incarnation = peer->incarnation;
        self_log(paxos, "replica %u has made its first contact", number);
    } else {
        if (!has_caught_up(paxos, learner)) return;
        learner->voter = true;
        struct paxos_member *replaced = members_edit(&next, learner->replaces);
        if (replaced != NULL) replaced->leaving = true;
        if (!has_live_majority(paxos, &next)) return;
        self_log(paxos, "making replica %u a voter: it has caught up", number);
    }
    propose_members(paxos, &next);
}

static void advance_leaver(struct paxos *paxos, const struct paxos_member *leaver)
{
    struct paxos_members next = without(&paxos->chosen.members, leaver);
    if (!has_live_majority(paxos, &next)) return;
    if (leaver->number != paxos->number) {
        self_log(paxos, "removing replica %u, which was due to leave", leaver->number);
        propose_members(paxos, &next);
    } else if (paxos->now_ms >= paxos->proposer.handover_ms) {
        (void)paxos_hand_over(paxos, 0);
    }
}

static void raise_version(struct paxos *paxos)
{
    const struct paxos_members *members = &paxos->chosen.members;
    uint32_t version = paxos->settings.version;
    for (size_t i = 0; i < members->count && version > paxos->chosen.version; i++) {
        if (members->items[i].number == paxos->number) continue;
        const struct peer *peer = links_proved(paxos, &members->items[i]);
        version = peer != NULL && peer->linked ? MIN(version, peer->version) : 0;
    }
    if (version <= paxos->chosen.version) return;
    self_log(paxos, "raising the cell version to %u: every member supports it", version);
    struct buffer value = {0};
    buffer_append_u64(&value, version);
    paxos->proposer.barrier =
        proposer_append(paxos, ENTRY_VERSION, paxos->chosen.epoch, buffer_bytes(&value));
    buffer_free(&value);
}

void membership_flush(struct paxos *paxos)
{
    if (!proposer_unblocked(paxos)) return;
    if (paxos->match == paxos->chosen.members_slot)
        proposer_append(paxos, ENTRY_NO_OP, paxos->chosen.epoch, (struct bytes){0});
    const struct paxos_members *members = &paxos->chosen.members;
    for (size_t i = 0; i < members->count && may_change(paxos); i++) {
        const struct paxos_member *member = &members->items[i];
        if (!member->voter)
            advance_learner(paxos, member->number);
        else if (member->leaving)
            advance_leaver(paxos, member);
    }
    if (may_change(paxos)) raise_version(paxos);
}
