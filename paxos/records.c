#include "paxos/records.h"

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

static struct bytes vote_key(uint8_t key[VOTE_KEY_BYTES], uint64_t slot)
{
    key[0] = KEY_VOTE;
    for (size_t i = VOTE_KEY_BYTES - 1; i > 0; i--, slot >>= 8) key[i] = (uint8_t)slot;
    return bytes_of(key, VOTE_KEY_BYTES);
}

static void put_and_free(struct record_sink *sink, uint8_t key, struct buffer *value)
{
    sink->put(sink, bytes_of(&key, 1), buffer_bytes(value));
    buffer_free(value);
}

void paxos_records_write(struct paxos_records *records, struct record_sink *sink)
{
    const struct acceptor *acceptor = records->acceptor;
    const struct slots *log = &acceptor->log;
    struct slot_range dirty = disk_begin_batch(records->disk, acceptor->promised);
    struct buffer value = {0};
    if (founding_begin_batch(records->founding)) {
        config_state_encode(&value, &acceptor->chosen);
        put_and_free(sink, KEY_FOUNDERS, &value);
    }
    /* Every batch holds the promise record and every changed vote. So no vote is durable without
     * its promise, and the stored chosen slot never covers a vote that was since overwritten. */
    struct promise_record promise = {acceptor->promised, log->first, acceptor->chosen.slot,
                                     slots_last(log), acceptor->formed};
    codec_encode(&value, &promise_schema, &promise);
    put_and_free(sink, KEY_PROMISE, &value);

    uint8_t key[VOTE_KEY_BYTES];
    /* Erase more votes than are written, so that garbage shrinks, but not so many that the batch is
     * slow. */
    size_t erasable = records->env->settings.trim_slots;
    for (uint64_t slot = MAX(dirty.from, log->first); slot <= dirty.through; slot++, erasable++)
        sink->put(sink, vote_key(key, slot), slots_record(log, slot));
    for (uint64_t slot = 0; erasable > 0 && disk_take_garbage(records->disk, &slot); erasable--)
        sink->erase(sink, vote_key(key, slot));
}

static const char *load_founders(struct paxos_records *records, struct bytes value)
{
    struct config_state *state = &records->acceptor->chosen;
    if (!config_state_decode(value, state) || state->slot != 0 ||
        members_find(&state->members, records->env->number) == NULL)
        return "the record of the cell's founders is damaged, or is another replica's";
    founding_on_list_loaded(records->founding);
    return NULL;
}

static const char *load_promise(struct paxos_records *records, struct bytes value)
{
    struct promise_record record;
    if (records->disk->has_promise ||
        !decoder_read(records->decoder, value, &promise_schema, &record) || record.first == 0 ||
        record.first - 1 > record.chosen || record.chosen > record.last ||
        record.last >= SLOT_LIMIT)
        return "the record of its promise is damaged";
    records->acceptor->promised = record.promised;
    records->acceptor->log.first = record.first;
    records->acceptor->formed = record.formed;
    records->loaded_chosen = record.chosen;
    records->loaded_last = record.last;
    disk_on_promise_loaded(records->disk, record.promised);
    return NULL;
}

static const char *load_vote(struct paxos_records *records, uint64_t slot, struct bytes value)
{
    struct slots *log = &records->acceptor->log;
    if (!records->disk->has_promise) return "it has votes, but the record of its promise is gone";
    if (slot < log->first) {
        disk_add_garbage(records->disk, (struct slot_range){slot, slot});
        return NULL;
    }
    if (slot != slots_last(log) + 1) return "a vote is missing from the middle of its log";
    struct paxos_entry entry;
    if (!decoder_read(records->decoder, value, &paxos_entry_schema, &entry) ||
        entry.value.size > PAXOS_MAX_VALUE_BYTES)
        return "a vote in its log is damaged";
    if (entry.ballot > records->acceptor->promised)
        return "its promise is older than one of its votes";
    slots_put(log, slot, &entry);
    return NULL;
}

const char *paxos_records_load(struct paxos_records *records, struct bytes key, struct bytes value)
{
    const char *problem = "its log holds a record of an unknown kind";
    if (key.size == 1 && key.data[0] == KEY_FOUNDERS)
        problem = load_founders(records, value);
    else if (key.size == 1 && key.data[0] == KEY_PROMISE)
        problem = load_promise(records, value);
    else if (key.size == VOTE_KEY_BYTES && key.data[0] == KEY_VOTE)
        problem = load_vote(records, buffer_read_u64(key.data + 1), value);
    decoder_clear(records->decoder);
    return problem;
}

static const char *find_missing(const struct paxos_records *records, bool has_state)
{
    const struct acceptor *acceptor = records->acceptor;
    const struct founding *founding = records->founding;
    bool has_founders = founding->founder && !founding->dirty;
    uint64_t last = slots_last(&acceptor->log);
    if (!records->disk->has_promise && (has_state || has_founders))
        return "the record of its promise is gone";
    if (last != records->loaded_last) return "its log does not end where its promise says";
    if (acceptor->log.first - 1 > acceptor->chosen.slot)
        return "its stored state is older than its log";
    if (!has_state && (acceptor->formed ? founding->founders_hash == 0 : last > 0))
        return "the record of the cell's members is gone";
    return NULL;
}

const char *paxos_records_finish_load(struct paxos_records *records, struct bytes state)
{
    struct acceptor *acceptor = records->acceptor;
    bool has_state = state.size > 0;
    if (has_state && (!config_state_decode(state, &acceptor->chosen) || acceptor->chosen.slot == 0))
        return "its stored state is damaged";
    const char *problem = find_missing(records, has_state);
    if (problem != NULL) return problem;

    if (has_state) {
        acceptor->formed = true;
        founding_on_state_loaded(records->founding);
    }
    uint64_t stored = acceptor->chosen.slot;
    acceptor->match = MAX(stored, records->loaded_chosen);
    /* The replica crashed just after it stored a snapshot. Its votes up to that slot may never have
     * been chosen, and it would pass them on to a peer as chosen. */
    if (records->loaded_chosen < stored) acceptor_drop_through(acceptor, stored);
    return NULL;
}
