#include "paxos/founding.h"

#include "common/base/hash.h"

void founding_begin(struct founding *founding, const struct paxos_options *options)
{
    if (options->founder_count == 0) return;
    INVARIANT(options->founder_count <= PAXOS_MAX_VOTERS);
    struct config_state *state = &founding->acceptor->chosen;
    for (size_t i = 0; i < options->founder_count; i++) {
        const struct paxos_founder *founder = &options->founders[i];
        INVARIANT(founder->number != 0 && members_find(&state->members, founder->number) == NULL);
        struct paxos_member *member =
            members_insert(&state->members, founder->number, founder->address);
        member->voter = true;
        member->founder = true;
    }
    struct paxos_member *self = members_edit(&state->members, options->number);
    INVARIANT(self != NULL);
    self->incarnation = options->incarnation;
    state->version = MAX(options->founding_version, 1);
    founding->founder = true;
    founding->dirty = true;
}

/* 0 unless every founder's incarnation is known. */
static uint64_t hash_founders(const struct config_state *state)
{
    for (size_t i = 0; i < state->members.count; i++)
        if (state->members.items[i].incarnation == 0) return 0;
    struct buffer encoded = {0};
    config_state_encode(&encoded, state);
    uint64_t hash = hash_checksum(buffer_bytes(&encoded)) | 1;
    buffer_free(&encoded);
    return hash;
}

void founding_on_list_loaded(struct founding *founding)
{
    founding->founder = true;
    founding->dirty = false;
    founding->founders_hash = founding->writing_hash = hash_founders(&founding->acceptor->chosen);
}

void founding_on_state_loaded(struct founding *founding)
{
    founding->founder = founding->dirty = false;
    founding->founders_hash = founding->writing_hash = 0;
}

static void greet_all_now(const struct founding *founding)
{
    FOR_EACH_PEER (peer, founding->links) peer->greeting->hello_ms = 0;
}

bool founding_begin_batch(struct founding *founding)
{
    if (!founding->dirty) return false;
    founding->dirty = false;
    founding->writing_hash = hash_founders(&founding->acceptor->chosen);
    return true;
}

void founding_end_batch(struct founding *founding)
{
    if (founding->founders_hash == founding->writing_hash) return;
    founding->founders_hash = founding->writing_hash;
    greet_all_now(founding);
}

/* A removal counts only once it has settled. Until then a replica that missed the change may still
 * need the removed member's vote. */
static bool was_removed(const struct founding *founding, uint32_t number)
{
    const struct acceptor *acceptor = founding->acceptor;
    return acceptor->formed && config_state_is_settled(&acceptor->chosen) &&
           members_have_removed(&acceptor->chosen.members, number);
}

bool founding_admit(struct founding *founding, const struct paxos_peer *peer,
                    const struct header *header)
{
    const struct paxos_member *member =
        members_find(&founding->acceptor->chosen.members, peer->number);
    bool removed = member == NULL && was_removed(founding, peer->number);
    bool impostor =
        member != NULL && member->incarnation != 0 && member->incarnation != header->incarnation;
    if (!removed && !impostor) return true;
    founding->env->counts[PAXOS_COUNT_PEER_REFUSED]++;
    struct message refuse = {
        .type = MESSAGE_REFUSE, .your_incarnation = header->incarnation, .removed = removed};
    links_send(founding->links, peer, &refuse);
    return false;
}

void founding_on_refuse(struct founding *founding, const struct paxos_peer *peer,
                        const struct message *refuse)
{
    const struct paxos_env *env = founding->env;
    /* A removed replica must not be able to stop a member. Its certificate is still valid, and its
     * machine may be in anyone's hands by now. */
    if (was_removed(founding, peer->number)) return;
    /* If the formed cell has recorded this replica's incarnation, it is the sender that is wrong.
     * That happens when the sender is a stray copy of a founder, and met a stray copy of this one.
     */
    const struct paxos_members *members = &founding->acceptor->chosen.members;
    const struct paxos_member *self = members_find(members, env->number);
    bool recorded =
        founding->acceptor->formed &&
        (self != NULL ? self->incarnation != 0 : members_have_removed(members, env->number));
    if (refuse->removed)
        role_stop(founding->role, PAXOS_STOP_REMOVED);
    else if (refuse->your_incarnation == env->incarnation && !recorded)
        role_stop(founding->role, PAXOS_STOP_INCARNATION);
}

static void form(struct founding *founding)
{
    const struct config_state *state = &founding->acceptor->chosen;
    INVARIANT(state->slot == 0 && founding->founders_hash != 0);
    acceptor_form(founding->acceptor);
    applier_reset(founding->applier, state);
    env_log(founding->env, "the cell has formed: all %zu founders have recorded each other",
            state->members.count);
    greet_all_now(founding);
    election_wait(founding->election, 0);
}

void founding_on_hello(struct founding *founding, struct paxos_peer *peer,
                       const struct message *hello)
{
    if (founding->acceptor->formed || !founding->founder) return;
    if (hello->your_incarnation != 0) {
        /* The sender's cell has formed, which it did only after this founder's list was durable. If
         * this founder has no complete list now, it has lost its data. */
        if (hello->your_incarnation == founding->env->incarnation && founding->founders_hash != 0)
            form(founding);
        else
            role_stop(founding->role, PAXOS_STOP_INCARNATION);
        return;
    }
    struct paxos_member *member = members_edit(&founding->acceptor->chosen.members, peer->number);
    if (member == NULL) return;
    if (member->incarnation == 0) {
        member->incarnation = hello->header.incarnation;
        founding->dirty = true;
    }
    if (hello->founders_hash == 0 || hello->founders_hash == peer->greeting->founders_hash) return;
    peer->greeting->founders_hash = hello->founders_hash;
    if (founding->founders_hash != 0 && founding->founders_hash != hello->founders_hash)
        env_log(founding->env,
                "the cell cannot form: replica %u has recorded other founders. Make a new "
                "cell, and start each of its folders in one place only",
                peer->number);
}

void founding_on_link(struct paxos_peer *peer)
{
    peer->greeting->hello_ms = 0;
    peer->greeting->told_removed = false;
}

void founding_forget(struct paxos_peer *peer)
{
    peer->greeting->founders_hash = 0;
}

static bool all_founders_agree(const struct founding *founding)
{
    const struct paxos_members *members = &founding->acceptor->chosen.members;
    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i].number == founding->env->number) continue;
        const struct paxos_peer *peer = links_find_member(founding->links, &members->items[i]);
        if (peer == NULL || peer->greeting->founders_hash != founding->founders_hash) return false;
    }
    return true;
}

static void greet(struct founding *founding, struct paxos_peer *peer)
{
    const struct paxos_env *env = founding->env;
    const struct acceptor *acceptor = founding->acceptor;
    struct peer_greeting *greeting = peer->greeting;
    if (!greeting->told_removed && was_removed(founding, peer->number)) {
        greeting->told_removed = true;
        links_send(founding->links, peer,
                   &(struct message){.type = MESSAGE_REFUSE, .removed = true});
    }
    if (env->now_ms < greeting->hello_ms) return;
    /* Hellos are repeated, since a late one from an old connection may overwrite the newest. */
    greeting->hello_ms = env->now_ms + 4 * env->settings.suspect_ms;
    const struct paxos_member *member = members_find(&acceptor->chosen.members, peer->number);
    struct message hello = {
        .type = MESSAGE_HELLO,
        .version = env->settings.version,
        .founders_hash = founding->founders_hash,
        .your_incarnation = acceptor->formed && member != NULL ? member->incarnation : 0,
    };
    links_send(founding->links, peer, &hello);
}

void founding_flush(struct founding *founding)
{
    if (!founding->acceptor->formed && founding->founders_hash != 0 && all_founders_agree(founding))
        form(founding);
    FOR_EACH_PEER (peer, founding->links)
        if (peer->linked) greet(founding, peer);
}
