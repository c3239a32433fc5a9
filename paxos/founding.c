/* Who may take part: how founders record each other, and how impostors and the removed are turned
 * away. */
#include "common/base/hash.h"
#include "paxos/internal.h"

void founding_begin(struct paxos *paxos, const struct paxos_options *options)
{
    if (options->founder_count == 0) return;
    INVARIANT(options->founder_count <= PAXOS_MAX_VOTERS);
    struct paxos_members *members = &paxos->chosen.members;
    for (size_t i = 0; i < options->founder_count; i++) {
        const struct paxos_founder *founder = &options->founders[i];
        INVARIANT(founder->number != 0 && members_find(members, founder->number) == NULL);
        struct paxos_member *member = members_insert(members, founder->number, founder->address);
        member->voter = true;
        member->founder = true;
    }
    struct paxos_member *self = members_edit(members, paxos->number);
    INVARIANT(self != NULL);
    self->incarnation = paxos->incarnation;
    paxos->chosen.version = MAX(options->founding_version, 1);
    paxos->founding.founder = true;
    paxos->founding.dirty = true;
}

uint64_t founding_roster(const struct paxos *paxos)
{
    const struct paxos_members *members = &paxos->chosen.members;
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].incarnation == 0) return 0;
    struct buffer encoded = {0};
    config_state_encode(&encoded, &paxos->chosen);
    uint64_t roster = hash_checksum(buffer_bytes(&encoded)) | 1;
    buffer_free(&encoded);
    return roster;
}

static bool was_removed(const struct paxos *paxos, uint32_t number)
{
    /* Until the change has settled, a replica that missed it may still need the old member. */
    return paxos->founding.formed && membership_settled(&paxos->chosen) &&
           members_have_removed(&paxos->chosen.members, number);
}

void founding_greet_all(struct paxos *paxos)
{
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) peer->hello_ms = 0;
}

void founding_greet(struct paxos *paxos, struct peer *peer)
{
    if (!peer->dismissed && was_removed(paxos, peer->number)) {
        peer->dismissed = true;
        links_send(paxos, peer, &(struct message){.type = MESSAGE_REFUSE, .removed = true});
    }
    if (paxos->now_ms < peer->hello_ms) return;
    /* Repeated, since a late hello from an old connection may have overtaken the last. */
    peer->hello_ms = paxos->now_ms + 4 * paxos->settings.suspect_ms;
    const struct paxos_member *member = members_find(&paxos->chosen.members, peer->number);
    struct message hello = {
        .type = MESSAGE_HELLO,
        .version = paxos->settings.version,
        .founders_hash = paxos->founding.roster,
        .your_incarnation = paxos->founding.formed && member != NULL ? member->incarnation : 0,
    };
    links_send(paxos, peer, &hello);
}

bool founding_admit(struct paxos *paxos, struct peer *peer, const struct header *header)
{
    const struct paxos_member *member = members_find(&paxos->chosen.members, peer->number);
    bool removed = member == NULL && was_removed(paxos, peer->number);
    bool impostor =
        member != NULL && member->incarnation != 0 && member->incarnation != header->incarnation;
    if (!removed && !impostor) return true;
    paxos->counts[PAXOS_COUNT_PEER_REFUSED]++;
    struct message refuse = {
        .type = MESSAGE_REFUSE, .your_incarnation = header->incarnation, .removed = removed};
    links_send(paxos, peer, &refuse);
    return false;
}

void founding_on_refuse(struct paxos *paxos, const struct peer *peer, const struct message *refuse)
{
    /* Its certificate still verifies, on a machine that may be in anyone's hands by now. */
    if (was_removed(paxos, peer->number)) return;
    const struct paxos_members *members = &paxos->chosen.members;
    const struct paxos_member *self = members_find(members, paxos->number);
    /* Then it is the sender that was misled: a copy, which met another copy first. */
    bool recorded =
        paxos->founding.formed &&
        (self != NULL ? self->incarnation != 0 : members_have_removed(members, paxos->number));
    if (refuse->removed)
        self_stop(paxos, PAXOS_STOP_REMOVED);
    else if (refuse->your_incarnation == paxos->incarnation && !recorded)
        self_stop(paxos, PAXOS_STOP_INCARNATION);
}

static void form(struct paxos *paxos)
{
    paxos->founding.formed = true;
    paxos->applied = paxos->chosen;
    paxos->disk.urgent = true;
    self_log(paxos, "the cell has formed: all %zu founders have recorded each other",
             paxos->chosen.members.count);
    founding_greet_all(paxos);
    election_wait(paxos, 0);
}

void founding_on_hello(struct paxos *paxos, struct peer *peer, const struct message *hello)
{
    struct founding *founding = &paxos->founding;
    peer->version = hello->version;
    if (founding->formed || !founding->founder) return;
    if (hello->your_incarnation != 0) {
        /* No cell forms before this founder's roster is durable, so if it has none it lost it. */
        if (hello->your_incarnation == paxos->incarnation && founding->roster != 0)
            form(paxos);
        else
            self_stop(paxos, PAXOS_STOP_INCARNATION);
        return;
    }
    struct paxos_member *member = members_edit(&paxos->chosen.members, peer->number);
    if (member == NULL) return;
    if (member->incarnation == 0) {
        member->incarnation = hello->header.incarnation;
        founding->dirty = true;
    }
    if (hello->founders_hash == 0 || hello->founders_hash == peer->roster) return;
    peer->roster = hello->founders_hash;
    if (founding->roster != 0 && founding->roster != peer->roster)
        self_log(paxos,
                 "the cell cannot form: replica %u has recorded other founders. Make a new "
                 "cell, and start each of its folders in one place only",
                 peer->number);
}

void founding_flush(struct paxos *paxos)
{
    if (paxos->founding.formed || paxos->founding.roster == 0) return;
    const struct paxos_members *members = &paxos->chosen.members;
    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i].number == paxos->number) continue;
        const struct peer *peer = links_proved(paxos, &members->items[i]);
        if (peer == NULL || peer->roster != paxos->founding.roster) return;
    }
    form(paxos);
}
