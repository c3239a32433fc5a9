/* The records of Paxos: how they are written, and checked when they come back. In key order:
 *
 *     "f"         the state at slot 0, as far as this founder has recorded it
 *     "p"         the promise, and the extent of the log
 *     "v" SLOT    an entry
 */
#include "paxos/internal.h"

enum {
    KEY_FOUNDERS = 'f',
    KEY_PROMISE = 'p',
    KEY_VOTE = 'v',
    VOTE_KEY_BYTES = 9,
};

struct promise_record {
    uint64_t promised;
    uint64_t first;
    uint64_t chosen;
    uint64_t last;
    bool formed;
};

static const struct schema promise_schema =
    SCHEMA(SCHEMA_OPEN, struct promise_record, FIELD(struct promise_record, promised),
           FIELD(struct promise_record, first), FIELD(struct promise_record, chosen),
           FIELD(struct promise_record, last), FIELD(struct promise_record, formed));

struct range {
    uint64_t from;
    uint64_t through;
};

static struct range *garbage_top(const struct disk *disk)
{
    if (disk->garbage.size == 0) return NULL;
    return (struct range *)(void *)(disk->garbage.data + disk->garbage.size) - 1;
}

static void garbage_add(struct disk *disk, struct range range)
{
    struct range *top = garbage_top(disk);
    if (top != NULL && top->through + 1 == range.from)
        top->through = range.through;
    else
        buffer_append(&disk->garbage, &range, sizeof range);
    disk->garbage_slots += range.through - range.from + 1;
}

void disk_put(struct paxos *paxos, uint64_t slot, const struct paxos_entry *entry)
{
    struct disk *disk = &paxos->disk;
    INVARIANT(slot > paxos->chosen.slot);
    slots_put(&paxos->log, slot, entry);
    disk->dirty_from = disk->dirty_from != 0 ? MIN(disk->dirty_from, slot) : slot;
    disk->dirty_through = MAX(disk->dirty_through, slot);
}

void disk_drop_through(struct paxos *paxos, uint64_t slot)
{
    struct range held = {paxos->log.first, MIN(slot, slots_last(&paxos->log))};
    if (held.from <= held.through) garbage_add(&paxos->disk, held);
    slots_drop_through(&paxos->log, slot);
}

bool disk_promise_durable(const struct paxos *paxos)
{
    return paxos->disk.durable_promise == paxos->promised;
}

uint64_t disk_durable_match(const struct paxos *paxos)
{
    uint64_t durable = paxos->match;
    if (paxos->disk.dirty_from != 0) durable = MIN(durable, paxos->disk.dirty_from - 1);
    if (paxos->disk.writing_from != 0) durable = MIN(durable, paxos->disk.writing_from - 1);
    return durable;
}

void disk_watch(struct paxos *paxos)
{
    struct disk *disk = &paxos->disk;
    if (!disk->writing || disk->stalled || self_held(paxos) ||
        !self_due(paxos, disk->writing_since_ms + paxos->settings.stall_ms))
        return;
    disk->stalled = true;
    paxos->counts[PAXOS_COUNT_DISK_STALL]++;
    self_log(paxos, "the disk has stalled: this replica cannot vote until its write ends");
}

bool paxos_wants_write(const struct paxos *paxos)
{
    const struct disk *disk = &paxos->disk;
    return paxos->stop == PAXOS_RUNNING &&
           (disk->urgent || disk->dirty_from != 0 || paxos->founding.dirty ||
            disk->garbage_slots > paxos->settings.trim_slots);
}

static struct bytes vote_key(uint8_t key[VOTE_KEY_BYTES], uint64_t slot)
{
    key[0] = KEY_VOTE;
    for (size_t i = VOTE_KEY_BYTES - 1; i > 0; i--, slot >>= 8) key[i] = (uint8_t)slot;
    return bytes_of(key, VOTE_KEY_BYTES);
}

static size_t write_votes(struct paxos *paxos, struct record_sink *sink)
{
    struct disk *disk = &paxos->disk;
    uint8_t key[VOTE_KEY_BYTES];
    size_t count = 0;
    uint64_t slot = MAX(disk->dirty_from, paxos->log.first);
    for (; slot <= disk->dirty_through; slot++, count++)
        sink->put(sink, vote_key(key, slot), slots_record(&paxos->log, slot));
    disk->writing_from = disk->dirty_from;
    disk->dirty_from = 0;
    disk->dirty_through = 0;
    return count;
}

static void erase_garbage(struct disk *disk, struct record_sink *sink, size_t limit)
{
    uint8_t key[VOTE_KEY_BYTES];
    for (; limit > 0 && disk->garbage_slots > 0; limit--, disk->garbage_slots--) {
        struct range *top = garbage_top(disk);
        sink->erase(sink, vote_key(key, top->from));
        if (top->from++ == top->through) disk->garbage.size -= sizeof *top;
    }
}

static void put_scratch(struct record_sink *sink, uint8_t key, struct buffer *value)
{
    sink->put(sink, bytes_of(&key, 1), buffer_bytes(value));
    buffer_free(value);
}

void paxos_write(struct paxos *paxos, struct record_sink *sink, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    struct disk *disk = &paxos->disk;
    INVARIANT(!disk->writing);
    struct buffer scratch = {0};
    if (paxos->founding.dirty) {
        config_state_encode(&scratch, &paxos->chosen);
        put_scratch(sink, KEY_FOUNDERS, &scratch);
        paxos->founding.writing_roster = founding_roster(paxos);
        paxos->founding.dirty = false;
    }
    /* In every batch, with every dirty vote: so the chosen mark never covers a stale vote, and a
     * vote is never durable without its promise. */
    struct promise_record record = {paxos->promised, paxos->log.first, paxos->chosen.slot,
                                    slots_last(&paxos->log), paxos->founding.formed};
    codec_encode(&scratch, &promise_schema, &record);
    put_scratch(sink, KEY_PROMISE, &scratch);
    erase_garbage(disk, sink, write_votes(paxos, sink) + paxos->settings.trim_slots);

    disk->urgent = false;
    disk->writing = true;
    disk->writing_since_ms = paxos->now_ms;
    disk->writing_promise = record.promised;
}

void paxos_written(struct paxos *paxos, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    struct disk *disk = &paxos->disk;
    INVARIANT(disk->writing);
    disk->writing = false;
    disk->writing_from = 0;
    disk->durable_promise = disk->writing_promise;
    disk->has_promise = true;
    if (disk->stalled) {
        disk->stalled = false;
        paxos->election.shy_until_ms = paxos->now_ms + paxos->settings.stall_ms;
        self_log(paxos, "the disk works again");
    }
    if (paxos->founding.roster != paxos->founding.writing_roster) {
        paxos->founding.roster = paxos->founding.writing_roster;
        founding_greet_all(paxos);
    }
    proposer_count_votes(paxos);
}

void paxos_encode_state(const struct paxos *paxos, struct buffer *out)
{
    INVARIANT(paxos->applied.slot > 0);
    config_state_encode(out, &paxos->applied);
}

void paxos_stored(struct paxos *paxos, uint64_t slot)
{
    struct disk *disk = &paxos->disk;
    INVARIANT(slot <= paxos->applied.slot);
    if (slot <= disk->stored) return;
    disk->unstored_bytes -= slots_cost(&paxos->log, disk->stored, slot);
    disk->stored = slot;
}

size_t paxos_unstored_bytes(const struct paxos *paxos)
{
    return paxos->disk.unstored_bytes;
}

static const char *load_founders(struct paxos *paxos, struct bytes value)
{
    if (!config_state_decode(value, &paxos->chosen) || paxos->chosen.slot != 0 ||
        members_find(&paxos->chosen.members, paxos->number) == NULL)
        return "the record of the cell's founders is damaged, or is another replica's";
    uint64_t roster = founding_roster(paxos);
    paxos->founding =
        (struct founding){.founder = true, .roster = roster, .writing_roster = roster};
    return NULL;
}

static const char *load_promise(struct paxos *paxos, struct bytes value)
{
    struct promise_record record;
    if (paxos->disk.has_promise ||
        !decoder_read(&paxos->decoder, value, &promise_schema, &record) || record.first == 0 ||
        record.first - 1 > record.chosen || record.chosen > record.last ||
        record.last >= SLOT_LIMIT)
        return "the record of its promise is damaged";
    paxos->promised = record.promised;
    paxos->log.first = record.first;
    paxos->founding.formed = record.formed;
    paxos->disk.loaded_chosen = record.chosen;
    paxos->disk.loaded_last = record.last;
    paxos->disk.has_promise = true;
    return NULL;
}

static const char *load_vote(struct paxos *paxos, uint64_t slot, struct bytes value)
{
    if (!paxos->disk.has_promise) return "it has votes, but the record of its promise is gone";
    if (slot < paxos->log.first) {
        garbage_add(&paxos->disk, (struct range){slot, slot});
        return NULL;
    }
    if (slot != slots_last(&paxos->log) + 1) return "a vote is missing from the middle of its log";
    struct paxos_entry entry;
    if (!decoder_read(&paxos->decoder, value, &paxos_entry_schema, &entry) ||
        entry.value.size > PAXOS_MAX_VALUE_BYTES)
        return "a vote in its log is damaged";
    if (entry.ballot > paxos->promised) return "its promise is older than one of its votes";
    slots_put(&paxos->log, slot, &entry);
    return NULL;
}

const char *paxos_load(struct paxos *paxos, struct bytes key, struct bytes value)
{
    const char *problem = "its log holds a record of an unknown kind";
    if (key.size == 1 && key.data[0] == KEY_FOUNDERS)
        problem = load_founders(paxos, value);
    else if (key.size == 1 && key.data[0] == KEY_PROMISE)
        problem = load_promise(paxos, value);
    else if (key.size == VOTE_KEY_BYTES && key.data[0] == KEY_VOTE)
        problem = load_vote(paxos, buffer_read_u64(key.data + 1), value);
    decoder_clear(&paxos->decoder);
    return problem;
}

static const char *check_loaded(const struct paxos *paxos, bool has_state)
{
    const struct disk *disk = &paxos->disk;
    bool has_founders = paxos->founding.founder && !paxos->founding.dirty;
    uint64_t last = slots_last(&paxos->log);
    if (!disk->has_promise && (has_state || has_founders))
        return "the record of its promise is gone";
    if (last != disk->loaded_last) return "its log does not end where its promise says";
    if (paxos->log.first - 1 > paxos->chosen.slot) return "its stored state is older than its log";
    if (!has_state && (paxos->founding.formed ? paxos->founding.roster == 0 : last > 0))
        return "the record of the cell's members is gone";
    return NULL;
}

const char *paxos_start(struct paxos *paxos, struct bytes state, uint64_t now_ms)
{
    struct disk *disk = &paxos->disk;
    paxos->now_ms = now_ms;
    bool has_state = state.size > 0;
    if (has_state && (!config_state_decode(state, &paxos->chosen) || paxos->chosen.slot == 0))
        return "its stored state is damaged";
    const char *problem = check_loaded(paxos, has_state);
    if (problem != NULL) return problem;

    if (has_state) paxos->founding = (struct founding){.formed = true};
    paxos->applied = paxos->chosen;
    paxos->match = disk->stored = paxos->chosen.slot;
    /* A snapshot overtook the log, whose votes up to there may never have been chosen. */
    if (disk->loaded_chosen < disk->stored) disk_drop_through(paxos, disk->stored);
    disk->durable_promise = paxos->promised;
    self_stop(paxos, self_verdict(paxos, &paxos->chosen));
    self_choose(paxos, disk->loaded_chosen);
    election_wait(paxos, 0);
    return paxos->stop != PAXOS_RUNNING ? paxos_stop_text(paxos->stop) : NULL;
}
