/* The life of a replica, its turn, and the way from chosen to applied. */
#include "paxos/internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t or_default(uint64_t value, uint64_t fallback)
{
    return value != 0 ? value : MAX(fallback, 1);
}

static struct paxos_settings complete(struct paxos_settings settings)
{
    settings.suspect_ms = or_default(settings.suspect_ms, 400);
    settings.heartbeat_ms = or_default(settings.heartbeat_ms, settings.suspect_ms / 8);
    settings.stagger_ms = or_default(settings.stagger_ms, settings.suspect_ms / 20);
    settings.hedge_ms = or_default(settings.hedge_ms, 3);
    settings.stall_ms = or_default(settings.stall_ms, 3000);
    settings.flight_bytes = or_default(settings.flight_bytes, 8 << 20);
    settings.flight_slots = or_default(settings.flight_slots, 256);
    settings.message_bytes = or_default(settings.message_bytes, 1 << 20);
    settings.message_bytes = MIN(settings.message_bytes, PAXOS_MAX_VALUE_BYTES);
    settings.keep_bytes = or_default(settings.keep_bytes, 2 << 20);
    settings.retain_bytes = or_default(settings.retain_bytes, 64 << 20);
    settings.pace_bytes = or_default(settings.pace_bytes, 2 << 20);
    settings.trim_slots = or_default(settings.trim_slots, 1024);
    settings.version = (uint32_t)or_default(settings.version, 1);
    return settings;
}

struct paxos *paxos_create(const struct paxos_options *options)
{
    INVARIANT(options->number != 0 && options->incarnation != 0);
    struct paxos *paxos = memory_zeroed(sizeof *paxos);
    paxos->number = options->number;
    paxos->incarnation = options->incarnation;
    paxos->settings = complete(options->settings);
    paxos->most_flight_bytes = paxos->settings.flight_bytes;
    paxos->effects = options->effects;
    paxos->random = options->seed;
    paxos->log.first = 1;
    TAILQ_INIT(&paxos->peers);
    decoder_init(&paxos->decoder);
    founding_begin(paxos, options);
    return paxos;
}

void paxos_limit_flight(struct paxos *paxos, size_t bytes)
{
    paxos->settings.flight_bytes = MIN(paxos->most_flight_bytes, bytes);
}

void paxos_destroy(struct paxos *paxos)
{
    if (paxos == NULL) return;
    struct peer *peer = NULL;
    struct peer *following = NULL;
    TAILQ_FOREACH_SAFE (peer, &paxos->peers, link, following) free(peer);
    slots_reset(&paxos->log, 1);
    slots_reset(&paxos->proposer.recovered, 1);
    buffer_free(&paxos->disk.garbage);
    decoder_free(&paxos->decoder);
    free(paxos);
}

void self_tick(struct paxos *paxos, uint64_t now_ms)
{
    if (now_ms <= paxos->now_ms) return;
    const struct paxos_settings *settings = &paxos->settings;
    bool stalled = now_ms - paxos->now_ms > settings->heartbeat_ms + settings->suspect_ms / 2;
    /* Holds do not chain, or a replica whose every turn is slow would never suspect anyone. */
    if (stalled && paxos->now_ms >= paxos->held_until_ms) {
        paxos->held_until_ms = now_ms + settings->suspect_ms / 2;
        paxos->counts[PAXOS_COUNT_OWN_STALL]++;
    }
    paxos->now_ms = now_ms;
}

bool self_due(struct paxos *paxos, uint64_t time_ms)
{
    if (paxos->now_ms >= time_ms) return true;
    paxos->wake_ms = MIN(paxos->wake_ms, time_ms);
    return false;
}

bool self_held(struct paxos *paxos)
{
    return !self_due(paxos, paxos->held_until_ms);
}

uint64_t self_jitter(struct paxos *paxos, uint64_t bound)
{
    /* SplitMix64. */
    uint64_t mixed = paxos->random += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return (mixed ^ (mixed >> 31)) % bound;
}

void self_log(struct paxos *paxos, const char *format, ...)
{
    if (paxos->effects.log == NULL) return;
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    paxos->effects.log(paxos->effects.context, line);
}

void self_stop(struct paxos *paxos, enum paxos_stop stop)
{
    if (stop == PAXOS_RUNNING || paxos->stop != PAXOS_RUNNING) return;
    proposer_resign(paxos, "this replica must stop");
    paxos->follower.leader = 0;
    paxos->stop = stop;
}

enum paxos_stop paxos_stopped(const struct paxos *paxos)
{
    return paxos->stop;
}

enum paxos_stop self_verdict(const struct paxos *paxos, const struct config_state *state)
{
    if (state->version > paxos->settings.version) return PAXOS_STOP_VERSION;
    if (members_have_removed(&state->members, paxos->number) && membership_settled(state))
        return PAXOS_STOP_REMOVED;
    const struct paxos_member *self = members_find(&state->members, paxos->number);
    if (self != NULL && self->incarnation != 0 && self->incarnation != paxos->incarnation)
        return PAXOS_STOP_INCARNATION;
    return PAXOS_RUNNING;
}

bool self_votes(const struct paxos *paxos)
{
    const struct paxos_member *self = members_find(&paxos->chosen.members, paxos->number);
    return paxos->founding.formed && self != NULL && self->voter;
}

void self_choose(struct paxos *paxos, uint64_t slot)
{
    if (slot <= paxos->chosen.slot) return;
    bool prepare = paxos->proposer.phase == PHASE_PREPARING;
    while (paxos->chosen.slot < slot && paxos->stop == PAXOS_RUNNING) {
        const struct paxos_entry *entry = slots_entry(&paxos->log, paxos->chosen.slot + 1);
        enum paxos_kind kind = config_state_apply(&paxos->chosen, entry);
        paxos->match = MAX(paxos->match, paxos->chosen.slot);
        /* Even a void change: recovery stopped at it, not knowing that it would be void. */
        if (entry->kind == ENTRY_MEMBERS) prepare = true;
        if (kind == PAXOS_MEMBERS || kind == PAXOS_VERSION) paxos->disk.urgent = true;
        if (kind == PAXOS_MEMBERS) paxos->counts[PAXOS_COUNT_MEMBERS_CHANGED]++;
        if (kind == PAXOS_VERSION) proposer_ask_all(paxos);
        if (!paxos->chosen.unbroken) paxos->counts[PAXOS_COUNT_VOID_ENTRY]++;
        self_stop(paxos, self_verdict(paxos, &paxos->chosen));
    }
    if (prepare && paxos->proposer.phase != PHASE_FOLLOWING) recovery_prepare(paxos);
}

struct paxos_page self_page(struct paxos *paxos, uint64_t first, uint64_t last)
{
    struct paxos_page page = {.first = first, .entries.items = paxos->page};
    size_t bytes = 0;
    for (uint64_t slot = first; slot <= last && page.entries.count < PAGE_ENTRIES; slot++) {
        const struct paxos_entry *entry = slots_entry(&paxos->log, slot);
        bytes += paxos_entry_cost(entry);
        if (slot > first && bytes > paxos->settings.message_bytes) break;
        paxos->page[page.entries.count++] = *entry;
    }
    return page;
}

bool paxos_next(struct paxos *paxos, struct paxos_chosen *chosen)
{
    paxos->installing = false;
    if (paxos->stop != PAXOS_RUNNING || paxos->applied.slot == paxos->chosen.slot) return false;
    const struct paxos_entry *entry = slots_entry(&paxos->log, paxos->applied.slot + 1);
    enum paxos_kind kind = config_state_apply(&paxos->applied, entry);
    paxos->disk.unstored_bytes += paxos_entry_cost(entry);
    *chosen = (struct paxos_chosen){
        .slot = paxos->applied.slot,
        .kind = kind,
        .epoch = paxos->applied.epoch,
        .value = kind == PAXOS_VALUE ? entry->value : (struct bytes){0},
    };
    if (chosen->slot == paxos->proposer.epoch_slot) {
        self_log(paxos, "now the master, in epoch %" PRIu64 " from slot %" PRIu64, chosen->epoch,
                 chosen->slot);
        paxos->counts[PAXOS_COUNT_MASTERSHIP]++;
        proposer_ask_all(paxos);
    }
    if (paxos->rounds.confirmed < paxos->rounds.answered) rounds_count(paxos);
    return true;
}

uint64_t paxos_applied(const struct paxos *paxos)
{
    return paxos->applied.slot;
}

uint32_t paxos_version(const struct paxos *paxos)
{
    return paxos->applied.version;
}

uint64_t paxos_mastership(const struct paxos *paxos)
{
    uint64_t slot = paxos->proposer.epoch_slot;
    return slot != 0 && paxos->applied.slot >= slot ? paxos->applied.epoch : 0;
}

struct paxos_master paxos_master(const struct paxos *paxos)
{
    const struct follower *follower = &paxos->follower;
    uint64_t epoch = paxos_mastership(paxos);
    if (epoch != 0) return (struct paxos_master){paxos->number, epoch};
    if (follower->leader == 0 || follower->leader_epoch == 0) return (struct paxos_master){0};
    return (struct paxos_master){follower->leader, follower->leader_epoch};
}

static void take_turn(struct paxos *paxos)
{
    founding_flush(paxos);
    links_flush(paxos);
    disk_watch(paxos);
    proposer_watch(paxos);
    election_flush(paxos);
    recovery_flush(paxos);
    lag_flush(paxos);
    membership_flush(paxos);
    rounds_flush(paxos);
    proposer_flush(paxos);
    handover_flush(paxos);
    acceptor_flush(paxos);
    catch_up_fetch(paxos);
    catch_up_trim(paxos);
    pacing_flush(paxos);
}

uint64_t paxos_flush(struct paxos *paxos, uint64_t now_ms)
{
    bool held = paxos->now_ms < pacing_hold_until_ms(paxos);
    self_tick(paxos, now_ms);
    paxos->wake_ms = paxos->now_ms + paxos->settings.heartbeat_ms;
    if (paxos->stop != PAXOS_RUNNING) return paxos->wake_ms;
    uint64_t epoch = paxos_master(paxos).epoch;
    uint64_t confirmed = paxos_confirmed(paxos);
    bool unblocked = proposer_unblocked(paxos);
    take_turn(paxos);
    bool entries = paxos->applied.slot < paxos->chosen.slot && !paxos->installing;
    bool released = held && paxos->now_ms >= pacing_hold_until_ms(paxos);
    bool news = entries || released || epoch != paxos_master(paxos).epoch ||
                confirmed != paxos_confirmed(paxos) || unblocked != proposer_unblocked(paxos);
    return news ? paxos->now_ms : paxos->wake_ms;
}
