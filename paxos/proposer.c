/* Phase two: sending the log to each member, counting votes, and stepping down. */
#include "paxos/internal.h"

uint64_t proposer_append(struct paxos *paxos, enum entry_kind kind, uint64_t epoch,
                         struct bytes value)
{
    INVARIANT(paxos->proposer.phase == PHASE_PROPOSING);
    INVARIANT(paxos->proposer.barrier <= paxos->chosen.slot);
    disk_put(paxos, ++paxos->match, &(struct paxos_entry){paxos->promised, kind, epoch, value});
    if (kind == ENTRY_MEMBERS) paxos->proposer.barrier = paxos->match;
    return paxos->match;
}

bool proposer_unblocked(const struct paxos *paxos)
{
    const struct proposer *proposer = &paxos->proposer;
    return paxos_mastership(paxos) != 0 && proposer->phase == PHASE_PROPOSING &&
           proposer->barrier <= paxos->chosen.slot && proposer->successor == 0;
}

static bool window_open(const struct paxos *paxos, uint64_t after, uint64_t through)
{
    return through <= after ||
           (through - after < paxos->settings.flight_slots &&
            slots_cost(&paxos->log, after, through) < paxos->settings.flight_bytes);
}

bool paxos_may_propose(const struct paxos *paxos)
{
    /* With nothing in flight there is no point in waiting: the followers' disks may be free. */
    bool gathering = paxos->disk.writing && paxos->match > paxos->chosen.slot;
    return proposer_unblocked(paxos) && !gathering &&
           paxos->now_ms >= pacing_hold_until_ms(paxos) &&
           window_open(paxos, MIN(paxos->applied.slot, disk_durable_match(paxos)), paxos->match);
}

uint64_t paxos_propose(struct paxos *paxos, struct bytes value)
{
    INVARIANT(proposer_unblocked(paxos) && value.size <= PAXOS_MAX_VALUE_BYTES);
    uint64_t slot = proposer_append(paxos, ENTRY_VALUE, paxos->applied.epoch, value);
    pacing_on_proposed(paxos);
    return slot;
}

uint64_t proposer_quorum(const struct paxos *paxos, uint64_t own,
                         uint64_t (*of)(const struct paxos *, const struct peer *))
{
    const struct paxos_members *members = &paxos->chosen.members;
    uint64_t falling[PAXOS_MAX_MEMBERS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        if (!member->voter) continue;
        const struct peer *peer = links_proved(paxos, member);
        uint64_t value = peer != NULL ? of(paxos, peer) : 0;
        if (member->number == paxos->number) value = own;
        size_t place = count++;
        for (; place > 0 && falling[place - 1] < value; place--)
            falling[place] = falling[place - 1];
        falling[place] = value;
    }
    return falling[count / 2];
}

/* A peer that knows more slots chosen than this proposer does has not voted for them in this
 * ballot, and a higher ballot may have chosen other values there. */
static uint64_t voted_through(const struct paxos *paxos, const struct peer *peer)
{
    return peer->progress.floor <= paxos->chosen.slot ? peer->progress.durable : 0;
}

static void note_spares(struct paxos *paxos, uint64_t slot)
{
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link)
        peer->progress.spare = voted_through(paxos, peer) < slot;
}

void proposer_count_votes(struct paxos *paxos)
{
    while (paxos->proposer.phase == PHASE_PROPOSING) {
        uint64_t slot = proposer_quorum(paxos, disk_durable_match(paxos), voted_through);
        slot = MIN(slot, paxos->match);
        if (slot <= paxos->chosen.slot) return;
        note_spares(paxos, slot);
        self_choose(paxos, slot);
    }
}

static uint64_t is_live(const struct paxos *paxos, const struct peer *peer)
{
    return paxos->now_ms < peer->progress.live_until_ms;
}

bool proposer_hears(const struct paxos *paxos, const struct paxos_member *member)
{
    const struct peer *peer = links_proved(paxos, member);
    return member->number == paxos->number ||
           (peer != NULL && peer->linked && is_live(paxos, peer));
}

void proposer_ask_all(struct paxos *paxos)
{
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link) peer->progress.heartbeat_ms = 0;
}

void proposer_yield(struct paxos *paxos, const char *reason)
{
    if (paxos->proposer.phase == PHASE_FOLLOWING) return;
    self_log(paxos, "no longer %s: %s", paxos_mastership(paxos) != 0 ? "the master" : "a candidate",
             reason);
    slots_reset(&paxos->proposer.recovered, 1);
    paxos->proposer = (struct proposer){.phase = PHASE_FOLLOWING};
    rounds_abandon(paxos);
    election_wait(paxos, paxos->number);
    paxos->election.canvass_ms += self_jitter(paxos, paxos->settings.suspect_ms);
}

void proposer_resign(struct paxos *paxos, const char *reason)
{
    if (paxos->proposer.phase == PHASE_FOLLOWING) return;
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link)
        links_send(paxos, peer, &(struct message){.type = MESSAGE_RESIGN});
    proposer_yield(paxos, reason);
}

static void resume(struct paxos *paxos, struct peer *peer, const struct message *accepted)
{
    struct progress *progress = &peer->progress;
    /* Whatever else is on the way will meet the same gap, and those answers must not count. */
    peer->stream++;
    bool reachable = !accepted->blank && accepted->received + 1 >= paxos->log.first;
    progress->next = reachable ? accepted->received + 1 : 0;
    if (!reachable) catch_up_need_snapshot(paxos, peer);
    if (reachable && accepted->received < paxos->match) paxos->counts[PAXOS_COUNT_GAP_RESENT]++;
}

void proposer_on_accepted(struct paxos *paxos, struct peer *peer, const struct message *accepted)
{
    const struct paxos_member *member = members_find(&paxos->chosen.members, peer->number);
    if (paxos->proposer.phase == PHASE_FOLLOWING || accepted->header.ballot < paxos->promised ||
        member == NULL || links_proved(paxos, member) == NULL)
        return;
    if (accepted->header.ballot > paxos->promised) {
        if (paxos_mastership(paxos) == 0) paxos->counts[PAXOS_COUNT_DUEL]++;
        proposer_resign(paxos, "a member has promised a higher ballot");
        return;
    }
    struct progress *progress = &peer->progress;
    size_t taken_bytes =
        slots_cost(&paxos->log, progress->durable, MIN(accepted->durable, paxos->match));
    progress->floor = accepted->header.chosen;
    progress->received = accepted->received;
    progress->durable = accepted->durable;
    progress->reluctant = accepted->reluctant;
    progress->stalled = accepted->stalled;
    if (accepted->read_barrier <= paxos->rounds.begun)
        progress->round = MAX(progress->round, accepted->read_barrier);
    /* A peer whose votes cannot come, or cannot count, is no reason to stay in office. */
    if (!accepted->stalled && progress->floor <= paxos->chosen.slot)
        progress->live_until_ms = paxos->now_ms + paxos->settings.suspect_ms;
    if (accepted->stream == peer->stream)
        resume(paxos, peer, accepted);
    else if (progress->next != 0)
        progress->next = MAX(progress->next, accepted->received + 1);
    pacing_on_taken(paxos, peer, taken_bytes);
    proposer_count_votes(paxos);
    rounds_count(paxos);
}

void proposer_watch(struct paxos *paxos)
{
    if (paxos->proposer.phase == PHASE_FOLLOWING || self_held(paxos)) return;
    if (paxos->disk.stalled && members_voters(&paxos->chosen.members) > 1) {
        proposer_resign(paxos, "its disk has stalled");
    } else if (paxos->now_ms >= paxos->proposer.since_ms + paxos->settings.suspect_ms &&
               proposer_quorum(paxos, 1, is_live) == 0) {
        paxos->counts[PAXOS_COUNT_MAJORITY_LOST]++;
        proposer_resign(paxos, "a majority has stopped answering");
    }
}

static void send_accept(struct paxos *paxos, struct peer *peer, struct paxos_page page)
{
    struct progress *progress = &peer->progress;
    uint64_t epoch = paxos_mastership(paxos);
    struct message accept = {
        .type = MESSAGE_ACCEPT,
        .page = page,
        /* A candidate's ballot may be used again after a crash, when rounds start over. */
        .read_barrier = epoch != 0 ? paxos->rounds.begun : 0,
        .stream = peer->stream,
        .epoch = epoch,
        .urgent = paxos->now_ms >= progress->heartbeat_ms,
        .keep_from = catch_up_keep_from(paxos),
        .behind = !progress->lag.caught_up,
    };
    if (accept.urgent) progress->heartbeat_ms = paxos->now_ms + paxos->settings.heartbeat_ms;
    links_send(paxos, peer, &accept);
}

/* A follower whose vote was not needed last time gets several slots in one message and one sync.
 * If one that was needed falters, the spare's vote comes that much later, and takes its place. */
static bool can_wait(struct paxos *paxos, struct progress *progress)
{
    if (!progress->spare || progress->next == 0 || progress->next > paxos->match ||
        !proposer_unblocked(paxos) || paxos->now_ms >= progress->heartbeat_ms) {
        progress->spare_due_ms = 0;
        return false;
    }
    if (slots_cost(&paxos->log, progress->next - 1, paxos->match) >= paxos->settings.message_bytes)
        return false;
    if (progress->spare_due_ms == 0)
        progress->spare_due_ms = paxos->now_ms + paxos->settings.hedge_ms;
    return !self_due(paxos, progress->spare_due_ms);
}

static void replicate(struct paxos *paxos, struct peer *peer)
{
    struct progress *progress = &peer->progress;
    if (progress->next < paxos->log.first) progress->next = 0;
    if (can_wait(paxos, progress)) return;
    while (progress->next != 0 && progress->next <= paxos->match &&
           window_open(paxos, progress->durable, progress->next - 1) &&
           links_has_room(paxos, peer)) {
        struct paxos_page page = self_page(paxos, progress->next, paxos->match);
        send_accept(paxos, peer, page);
        progress->next += page.entries.count;
    }
    if (progress->next > paxos->match) progress->spare_due_ms = 0;
    if (paxos->now_ms >= progress->heartbeat_ms)
        send_accept(paxos, peer, (struct paxos_page){.first = progress->next});
    (void)self_due(paxos, progress->heartbeat_ms);
}

void proposer_flush(struct paxos *paxos)
{
    if (paxos->proposer.phase == PHASE_FOLLOWING) return;
    const struct paxos_members *members = &paxos->chosen.members;
    for (size_t i = 0; i < members->count; i++) {
        struct peer *peer = links_proved(paxos, &members->items[i]);
        if (peer != NULL && peer->linked) replicate(paxos, peer);
    }
}
