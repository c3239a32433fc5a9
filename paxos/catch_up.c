/* For replicas that are behind: learning from any peer while there is no master, snapshots, and
 * how much of the log to keep for them. */
#include "paxos/internal.h"

#include <inttypes.h>

/* A proposer that has votes out must not learn of values that another ballot chose: its followers
 * would take its own for them. */
static bool may_learn(const struct paxos *paxos)
{
    const struct proposer *proposer = &paxos->proposer;
    return proposer->phase == PHASE_FOLLOWING ||
           (proposer->phase == PHASE_PREPARING && proposer->epoch_slot == 0);
}

/* Peers take turns, since one that can be heard may not hear. */
static struct peer *next_teacher(const struct paxos *paxos)
{
    struct peer *best = NULL;
    struct peer *peer = NULL;
    uint32_t start = paxos->election.teacher + 1;
    TAILQ_FOREACH (peer, &paxos->peers, link) {
        if (!peer->linked || peer->chosen <= paxos->chosen.slot ||
            paxos->now_ms >= peer->heard_until_ms)
            continue;
        if (best == NULL || peer->number - start < best->number - start) best = peer;
    }
    return best;
}

static void fetch_from(struct paxos *paxos, const struct peer *teacher)
{
    uint64_t suspect_ms = paxos->settings.suspect_ms;
    paxos->election.teacher = teacher->number;
    paxos->election.fetch_ms = paxos->now_ms + suspect_ms / 2;
    struct message fetch = {
        .type = MESSAGE_FETCH,
        .page.first = paxos->chosen.slot + 1,
        /* Before that, a master is likely to appear and send one itself. */
        .urgent = paxos->now_ms >= paxos->follower.leaderless_ms + 2 * suspect_ms,
    };
    links_send(paxos, teacher, &fetch);
}

void catch_up_fetch(struct paxos *paxos)
{
    if (!paxos->founding.formed || paxos->follower.leader != 0 || !may_learn(paxos) ||
        paxos->now_ms < paxos->election.fetch_ms)
        return;
    const struct peer *teacher = next_teacher(paxos);
    if (teacher != NULL) fetch_from(paxos, teacher);
}

void catch_up_on_fetch(struct paxos *paxos, struct peer *peer, const struct message *fetch)
{
    uint64_t first = fetch->page.first;
    if (first < paxos->log.first) {
        if (fetch->urgent) catch_up_need_snapshot(paxos, peer);
    } else if (first <= paxos->chosen.slot && links_has_room(paxos, peer)) {
        struct paxos_page page = self_page(paxos, first, paxos->chosen.slot);
        links_send(paxos, peer, &(struct message){.type = MESSAGE_CATCH_UP, .page = page});
    }
}

static bool holds(const struct slots *log, uint64_t slot, const struct paxos_entry *entry)
{
    if (slot > slots_last(log)) return false;
    const struct paxos_entry *held = slots_entry(log, slot);
    return held->kind == entry->kind && held->epoch == entry->epoch &&
           bytes_equal(held->value, entry->value);
}

void catch_up_on_teach(struct paxos *paxos, struct peer *peer, const struct message *teach)
{
    const struct paxos_page *page = &teach->page;
    uint64_t last = page->first + page->entries.count - 1;
    if (!may_learn(paxos) || page->first > paxos->chosen.slot + 1 || last <= paxos->chosen.slot)
        return;
    for (uint64_t slot = paxos->chosen.slot + 1; slot <= last; slot++) {
        struct paxos_entry entry = page->entries.items[slot - page->first];
        entry.ballot = 0;
        if (!holds(&paxos->log, slot, &entry)) disk_put(paxos, slot, &entry);
        self_choose(paxos, slot);
        if (paxos->stop != PAXOS_RUNNING) return;
    }
    paxos->counts[PAXOS_COUNT_PREFIX_LEARNED]++;
    paxos->election.fetch_ms = 0;
    if (paxos->follower.leader == 0 && peer->chosen > last) fetch_from(paxos, peer);
}

void catch_up_need_snapshot(struct paxos *paxos, struct peer *peer)
{
    /* A newcomer can be known before anything is applied, during a replay. */
    if (peer->sending_snapshot || paxos->now_ms < peer->snapshot_ask_ms || paxos->applied.slot == 0)
        return;
    peer->snapshot_ask_ms = paxos->now_ms + paxos->settings.suspect_ms;
    paxos->counts[PAXOS_COUNT_SNAPSHOT_NEEDED]++;
    paxos->effects.need_snapshot(paxos->effects.context, peer->number);
}

void paxos_snapshot_began(struct paxos *paxos, uint32_t peer, uint64_t slot)
{
    struct peer *receiver = links_get(paxos, peer);
    receiver->sending_snapshot = true;
    receiver->pinned_slot = slot + 1;
}

void paxos_snapshot_ended(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    struct peer *receiver = links_get(paxos, peer);
    receiver->sending_snapshot = false;
    receiver->snapshot_ask_ms = paxos->now_ms + paxos->settings.suspect_ms;
    receiver->progress.heartbeat_ms = 0;
}

bool paxos_snapshot_acceptable(struct paxos *paxos, struct bytes state)
{
    struct config_state decoded;
    bool ready = paxos->founding.formed || !paxos->founding.founder;
    if (!config_state_decode(state, &decoded) || decoded.slot <= paxos->applied.slot || !ready)
        return false;
    self_stop(paxos, self_verdict(paxos, &decoded));
    /* A stored state without a promise beside it would look like damage. */
    paxos->installing = paxos->stop == PAXOS_RUNNING && paxos->disk.has_promise;
    return paxos->installing;
}

void paxos_snapshot_installed(struct paxos *paxos, struct bytes state, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    struct config_state decoded;
    INVARIANT(config_state_decode(state, &decoded) && decoded.slot >= paxos->applied.slot);
    /* First, while the chosen mark in its resignation is still its own ballot's. */
    proposer_resign(paxos, "it has installed a snapshot");
    paxos->installing = false;
    paxos->applied = decoded;
    paxos->disk.stored = decoded.slot;
    paxos->disk.unstored_bytes = 0;
    paxos->disk.urgent = true;
    if (decoded.slot > paxos->chosen.slot) {
        disk_drop_through(paxos, decoded.slot);
        paxos->chosen = decoded;
        paxos->match = MAX(paxos->match, decoded.slot);
    }
    paxos->founding.formed = true;
    paxos->election.fetch_ms = 0;
    paxos->counts[PAXOS_COUNT_SNAPSHOT_INSTALLED]++;
    self_log(paxos, "installed a snapshot at slot %" PRIu64, decoded.slot);
}

uint64_t catch_up_first_needed(const struct paxos *paxos, const struct peer *peer)
{
    /* A busy follower can be silent for a while, so the log is kept for as long as its link. */
    bool follows = paxos->proposer.phase != PHASE_FOLLOWING && peer->linked &&
                   peer->progress.live_until_ms != 0;
    if (follows && peer->progress.received + 1 >= paxos->log.first)
        return peer->progress.received + 1;
    bool pinned = follows || peer->sending_snapshot || paxos->now_ms < peer->snapshot_ask_ms;
    return pinned && peer->pinned_slot >= paxos->log.first ? peer->pinned_slot : UINT64_MAX;
}

uint64_t catch_up_keep_from(const struct paxos *paxos)
{
    bool inherited = paxos->now_ms < paxos->keep_until_ms && paxos->keep_from >= paxos->log.first;
    uint64_t needed = inherited ? paxos->keep_from : UINT64_MAX;
    const struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link)
        needed = MIN(needed, catch_up_first_needed(paxos, peer));
    return needed;
}

void catch_up_trim(struct paxos *paxos)
{
    const struct paxos_settings *settings = &paxos->settings;
    struct slots *log = &paxos->log;
    if (log->first > paxos->disk.stored || log->bytes <= settings->keep_bytes) return;
    uint64_t needed = catch_up_keep_from(paxos);
    for (size_t step = 0; log->first <= paxos->disk.stored; step++) {
        size_t limit = log->first < needed ? settings->keep_bytes : settings->retain_bytes;
        if (log->bytes <= limit) return;
        if (step == settings->trim_slots) {
            paxos->wake_ms = paxos->now_ms;
            return;
        }
        disk_drop_through(paxos, log->first);
    }
}
