#include "paxos/replication.h"

#include "paxos/progress.h"

/* Whether the slots after `after` up to `through` leave room for one more in flight. */
static bool flight_has_room(const struct replication *replication, uint64_t after, uint64_t through)
{
    const struct paxos_settings *settings = &replication->env->settings;
    return through <= after ||
           (through - after < settings->flight_slots &&
            slots_cost(&replication->acceptor->log, after, through) < settings->flight_bytes);
}

bool replication_wants_value(const struct replication *replication)
{
    const struct acceptor *acceptor = replication->acceptor;
    /* While an entry is in flight and the disk is busy, let requests gather into a larger batch.
     * With nothing in flight, waiting gains nothing: the followers' disks may be idle. */
    if (replication->disk->writing && acceptor->match > acceptor->chosen.slot) return false;
    uint64_t done = MIN(replication->applier->applied.slot, acceptor_durable_match(acceptor));
    return flight_has_room(replication, done, acceptor->match);
}

/* A peer that knows more slots to be chosen than this leader does is not counted. It did not vote
 * for them in this ballot, and a higher ballot may have chosen other values there. */
static uint64_t voted_through(const void *context, const struct paxos_peer *peer)
{
    const struct acceptor *acceptor = context;
    return peer->progress->chosen <= acceptor->chosen.slot ? peer->progress->durable : 0;
}

void replication_count_votes(struct replication *replication)
{
    const struct acceptor *acceptor = replication->acceptor;
    /* Choosing slots can make another peer count, so count again until nothing more is chosen. */
    while (replication->proposer->phase == PHASE_PROPOSING) {
        uint64_t own = acceptor_durable_match(acceptor);
        uint64_t slot = links_quorum(replication->links, own, voted_through, acceptor);
        slot = MIN(slot, acceptor->match);
        if (slot <= acceptor->chosen.slot) return;
        FOR_EACH_PEER (peer, replication->links)
            peer->progress->spare = voted_through(acceptor, peer) < slot;
        role_choose(replication->role, slot);
    }
}

/* The peer could not vote for an accept. Goes on from where its log ends, or with a snapshot. */
static void resume(struct replication *replication, struct paxos_peer *peer,
                   const struct message *accepted)
{
    const struct acceptor *acceptor = replication->acceptor;
    /* The other accepts on their way will meet the same gap. A new stream number keeps the answers
     * to those from making the leader go back again. */
    peer->progress->stream++;
    bool reachable = !accepted->blank && accepted->received + 1 >= acceptor->log.first;
    peer->progress->next = reachable ? accepted->received + 1 : 0;
    if (!reachable)
        retention_request_snapshot(replication->retention, peer);
    else if (accepted->received < acceptor->match)
        replication->env->counts[PAXOS_COUNT_GAP_RESENT]++;
}

void replication_on_accepted(struct replication *replication, struct paxos_peer *peer,
                             const struct message *accepted)
{
    struct paxos_env *env = replication->env;
    const struct acceptor *acceptor = replication->acceptor;
    const struct paxos_member *member = members_find(&acceptor->chosen.members, peer->number);
    if (!proposer_is_leader(replication->proposer) ||
        accepted->header.ballot < acceptor->promised || member == NULL ||
        links_find_member(replication->links, member) == NULL)
        return;
    if (accepted->header.ballot > acceptor->promised) {
        if (proposer_mastership(replication->proposer) == 0) env->counts[PAXOS_COUNT_DUEL]++;
        role_resign(replication->role, "a member has promised a higher ballot");
        return;
    }
    struct progress *progress = peer->progress;
    size_t stored_bytes =
        slots_cost(&acceptor->log, progress->durable, MIN(accepted->durable, acceptor->match));
    progress->chosen = accepted->header.chosen;
    progress->received = accepted->received;
    progress->durable = accepted->durable;
    progress->reluctant = accepted->reluctant;
    progress->stalled = accepted->stalled;
    if (accepted->read_barrier <= replication->read_barriers->begun)
        progress->read_barrier = MAX(progress->read_barrier, accepted->read_barrier);
    /* A peer that cannot sync its votes, or whose votes do not count, is not live. A leader with a
     * majority of such peers can get nothing chosen, and must make way for another. */
    if (!accepted->stalled && progress->chosen <= acceptor->chosen.slot)
        progress->live_until_ms = env->now_ms + env->settings.suspect_ms;
    if (accepted->stream == progress->stream)
        resume(replication, peer, accepted);
    else if (progress->next != 0)
        progress->next = MAX(progress->next, accepted->received + 1);
    pacing_on_stored(replication->pacing, peer, stored_bytes);
    replication_count_votes(replication);
    read_barriers_count(replication->read_barriers);
}

static uint64_t answered_lately(const void *context, const struct paxos_peer *peer)
{
    const struct paxos_env *env = context;
    return env->now_ms < peer->progress->live_until_ms;
}

void replication_watch(struct replication *replication)
{
    struct paxos_env *env = replication->env;
    if (!proposer_is_leader(replication->proposer) || env_just_resumed(env)) return;
    if (replication->disk->stalled && members_voters(&replication->acceptor->chosen.members) > 1) {
        role_resign(replication->role, "its disk has stalled");
    } else if (proposer_has_waited_for_all(replication->proposer) &&
               links_quorum(replication->links, 1, answered_lately, env) == 0) {
        env->counts[PAXOS_COUNT_MAJORITY_LOST]++;
        role_resign(replication->role, "a majority has stopped answering");
    }
}

void replication_judge_lag(struct replication *replication)
{
    if (!proposer_is_leader(replication->proposer)) return;
    const struct acceptor *acceptor = replication->acceptor;
    FOR_EACH_PEER (peer, replication->links) {
        struct progress *progress = peer->progress;
        bool had_caught_up = progress->lag.caught_up;
        size_t lacking_bytes = slots_cost(&acceptor->log, progress->durable, acceptor->chosen.slot);
        size_t limit_bytes = (had_caught_up ? 4 : 1) * replication->env->settings.flight_bytes;
        if (progress->next == 0 || progress->stalled || lacking_bytes > limit_bytes)
            progress->lag = (struct lag){0};
        else
            lag_observe(&progress->lag, replication->env, progress->durable, acceptor->chosen.slot);
        /* The next accept tells the peer of the new verdict. */
        if (progress->lag.caught_up != had_caught_up) progress_ask(progress);
    }
}

static void send_accept(struct replication *replication, struct paxos_peer *peer,
                        struct paxos_page page)
{
    const struct paxos_env *env = replication->env;
    struct progress *progress = peer->progress;
    uint64_t epoch = proposer_mastership(replication->proposer);
    struct message accept = {
        .type = MESSAGE_ACCEPT,
        .page = page,
        /* A candidate sends no barrier. Its ballot may not be durable yet, so it could use the same
         * one after a crash, when barriers count from 1 again and an old echo would confirm them.
         */
        .read_barrier = epoch != 0 ? replication->read_barriers->begun : 0,
        .stream = progress->stream,
        .epoch = epoch,
        .urgent = env->now_ms >= progress->heartbeat_ms,
        .keep_from = retention_keep_from(replication->retention),
        .behind = !progress->lag.caught_up,
    };
    if (accept.urgent) progress->heartbeat_ms = env->now_ms + env->settings.heartbeat_ms;
    links_send(replication->links, peer, &accept);
}

/* A spare, whose vote was not needed for the last slot, is sent its entries up to half a
 * heartbeat late, so that it gets many in one message and syncs once. If a slot takes hedge_ms to
 * be chosen they go at once. The spare's vote may then choose it, and the follower that slowed down
 * becomes the spare. */
static bool can_wait(struct replication *replication, struct progress *progress)
{
    struct paxos_env *env = replication->env;
    const struct acceptor *acceptor = replication->acceptor;
    if (!progress->spare || progress->next == 0 || progress->next > acceptor->match ||
        !role_may_append(replication->role)) {
        progress->spare_due_ms = 0;
        return false;
    }
    size_t waiting_bytes = slots_cost(&acceptor->log, progress->next - 1, acceptor->match);
    if (waiting_bytes >= env->settings.message_bytes) return false;
    if (progress->spare_due_ms == 0) {
        progress->spare_due_ms = env->now_ms + env->settings.heartbeat_ms / 2;
        progress->hedge_slot = 0;
    }
    if (env_due(env, progress->spare_due_ms)) return false;
    if (acceptor->chosen.slot == acceptor->match) return true;
    if (progress->hedge_slot <= acceptor->chosen.slot) {
        progress->hedge_slot = acceptor->match;
        progress->hedge_due_ms = env->now_ms + env->settings.hedge_ms;
    }
    return !env_due(env, progress->hedge_due_ms);
}

static void send_entries(struct replication *replication, struct paxos_peer *peer)
{
    const struct acceptor *acceptor = replication->acceptor;
    struct progress *progress = peer->progress;
    while (progress->next != 0 && progress->next <= acceptor->match &&
           flight_has_room(replication, progress->durable, progress->next - 1) &&
           links_has_room(replication->links, peer)) {
        struct paxos_page page = links_page(replication->links, progress->next, acceptor->match);
        send_accept(replication, peer, page);
        progress->next += page.entries.count;
    }
    if (progress->next > acceptor->match) progress->spare_due_ms = 0;
}

static void replicate(struct replication *replication, struct paxos_peer *peer)
{
    struct progress *progress = peer->progress;
    if (progress->next < replication->acceptor->log.first) progress->next = 0;
    if (!can_wait(replication, progress)) send_entries(replication, peer);
    if (replication->env->now_ms >= progress->heartbeat_ms)
        send_accept(replication, peer, (struct paxos_page){.first = progress->next});
    (void)env_due(replication->env, progress->heartbeat_ms);
}

void replication_flush(struct replication *replication)
{
    if (!proposer_is_leader(replication->proposer)) return;
    const struct paxos_members *members = &replication->acceptor->chosen.members;
    for (size_t i = 0; i < members->count; i++) {
        struct paxos_peer *peer = links_find_member(replication->links, &members->items[i]);
        if (peer != NULL && peer->linked) replicate(replication, peer);
    }
}
