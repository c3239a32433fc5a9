/* What disks hold: all that a replica has claimed to hold, and equal states at equal slots. */
#include "cell/core/machine/entries.h"
#include "cell/core/storage/layout.h"
#include "common/base/hash.h"
#include "paxos/config_state.h"
#include "paxos/messages.h"
#include "tests/simulation/referee/parts.h"

/* The start of Paxos's promise record. */
struct promise {
    uint64_t ballot;
    uint64_t first;
};

static const struct schema promise_schema = SCHEMA(
    SCHEMA_OPEN, struct promise, FIELD(struct promise, ballot), FIELD(struct promise, first));

static struct promise stored_promise(struct referee *referee, const struct server *server)
{
    struct bytes value;
    struct promise promise = {0};
    if (record_table_find(&server->disk.durable, bytes_of((uint8_t[]){KEY_PAXOS, 'p'}, 2), &value))
        INVARIANT(decoder_read(&referee->decoder, value, &promise_schema, &promise));
    return promise;
}

/* These are added up, so the order of records does not matter. */
static uint64_t record_sum(struct bytes key, struct bytes value)
{
    if (!machine_record_is_replicated(key)) return 0;
    return (hash_checksum(key) | 1) * hash_checksum(value);
}

static void save_witness(struct referee *referee)
{
    referee->scratch.size = 0;
    struct record_writer writer = record_writer(&referee->scratch, (struct bytes){0});
    machine_save(referee->witness, &writer.sink);
    struct bytes list = buffer_bytes(&referee->scratch);
    for (struct record record; record_list_next(&list, &record);) {
        if (!machine_record_is_replicated(record.key)) continue;
        struct bytes old;
        bool is_new = !record_table_find(&referee->witness_records, record.key, &old);
        write_sets_on_record(referee, record.key, is_new);
        if (!is_new) referee->witness_sum -= record_sum(record.key, old);
        if (!record.erased) referee->witness_sum += record_sum(record.key, record.value);
        record_table_put(&referee->witness_records, &record);
    }
}

void storage_begin(struct referee *referee)
{
    referee->witness = machine_create(&(struct machine_settings){
        .history_bytes = 1, .batch_steps = referee->model->batch_steps, .audit_bytes = 1});
    machine_found(referee->witness, referee->sim->options.cell_version, SIM_CELL,
                  referee->sim->options.revision);
    referee->writes_everything = true;
    save_witness(referee);
}

/* Applies the first entry of `rest` alone, and takes it off. */
static void apply_one(struct referee *referee, uint64_t time_ms, struct bytes *rest)
{
    const uint8_t *start = rest->data;
    size_t size = rest->size;
    struct entry entry;
    REQUIRE(referee->world, entries_read(&referee->decoder, rest, &entry), "a bad entry");
    write_sets_on_entry(referee, &entry);
    struct buffer *batch = &referee->witness_batch;
    batch->size = 0;
    entries_begin(batch);
    entries_set_time(batch, time_ms);
    buffer_append(batch, start, size - rest->size);
    REQUIRE(referee->world,
            machine_apply_more(referee->witness, referee->model->cell_version, buffer_bytes(batch),
                               NULL),
            "an unreadable batch");
    save_witness(referee);
}

uint64_t storage_apply(struct referee *referee, struct bytes batch)
{
    if (batch.size == 0) return referee->witness_sum;
    uint64_t time_ms = 0;
    REQUIRE(referee->world, entries_read_time(&batch, &time_ms), "a bad batch");
    handles_begin_batch(machine_handles(referee->witness));
    while (batch.size > 0) apply_one(referee, time_ms, &batch);
    decoder_clear(&referee->decoder);
    return referee->witness_sum;
}

void storage_end(struct referee *referee)
{
    machine_destroy(referee->witness);
    record_table_free(&referee->witness_records);
    buffer_free(&referee->witness_batch);
    free(referee->write_set.items);
}

struct stored_state {
    struct state_prefix prefix;
    uint64_t sum;
};

static void add_record(void *context, const struct record *record)
{
    struct stored_state *state = context;
    struct bytes prefix = state_prefix_machine(&state->prefix);
    if (bytes_start_with(record->key, prefix))
        state->sum += record_sum(bytes_after(record->key, prefix.size), record->value);
}

/* Returns the slot that the disk's state reflects, and sets the other two unless that is zero. */
static uint64_t find_stored_state(struct referee *referee, const struct server *server,
                                  struct state_prefix *prefix, struct bytes *consensus)
{
    const struct record_table *disk = &server->disk.durable;
    struct bytes value;
    uint64_t generation = 0;
    if (!record_table_find(disk, KEY_OF(KEY_GENERATION), &value)) return 0;
    REQUIRE(referee->world, layout_read_number(value, &generation), "a bad generation");
    struct state_prefix key = *prefix = state_prefix(generation);
    key.data[GENERATION_PREFIX_SIZE] = STATE_CONSENSUS;
    if (!record_table_find(disk, bytes_of(key.data, sizeof key.data), consensus)) return 0;
    struct config_state config;
    REQUIRE(referee->world,
            config_state_decode(*consensus, &config) && config.slot < referee->slots.count,
            "%s stored a state of no known slot", server->host.name);
    return config.slot;
}

void referee_on_stored(struct referee *referee, struct server *server, struct bytes batch)
{
    votes_on_stored(referee, server, batch);
    struct stored_state state = {0};
    struct bytes consensus = {0};
    uint64_t slot = find_stored_state(referee, server, &state.prefix, &consensus);
    uint64_t first = stored_promise(referee, server).first;
    decoder_clear(&referee->decoder);
    REQUIRE(referee->world, first <= slot + 1,
            "%s trimmed slot %" PRIu64 " before its stored state reflected it", server->host.name,
            slot + 1);
    struct record record;
    if (slot == 0 || !record_list_next(&batch, &record) || key_is_journaled(record.key)) return;

    struct slot_facts *facts = &referee->slots.items[slot];
    if (facts->consensus == 0) facts->consensus = hash_checksum(consensus);
    record_table_visit(&server->disk.durable, add_record, &state);
    REQUIRE(referee->world,
            state.sum == facts->records && facts->consensus == hash_checksum(consensus),
            "the state that %s stored for slot %" PRIu64 " differs from the others'",
            server->host.name, slot);
}

static bool find_vote(struct referee *referee, const struct server *server, uint64_t slot,
                      struct paxos_entry *vote)
{
    uint8_t key[10] = {KEY_PAXOS, 'v'};
    for (size_t i = 0; i < 8; i++) key[9 - i] = (uint8_t)(slot >> (8 * i));
    struct bytes value;
    return record_table_find(&server->disk.durable, bytes_of(key, sizeof key), &value) &&
           decoder_read(&referee->decoder, value, &paxos_entry_schema, vote);
}

static void check_promise(struct referee *referee, const struct server *server, uint64_t ballot)
{
    REQUIRE(referee->world, stored_promise(referee, server).ballot >= ballot,
            "%s acted on ballot %" PRIu64 " before its promise was durable", server->host.name,
            ballot);
}

static void check_message(struct referee *referee, struct server *server,
                          const struct message *message)
{
    const struct header *header = &message->header;
    /* Passing on what is already chosen is no proposal. */
    bool proposes = message->type == MESSAGE_ACCEPT && message->page.entries.count > 0 &&
                    message->page.first + message->page.entries.count - 1 > header->chosen;
    if ((message->type == MESSAGE_PROMISE || proposes) && header->ballot > server->checked_ballot) {
        check_promise(referee, server, header->ballot);
        server->checked_ballot = header->ballot;
    }
    if (message->type == MESSAGE_ACCEPTED) server->answered = referee->world->now;
    if (message->type != MESSAGE_ACCEPTED || message->durable <= header->chosen) return;
    struct paxos_entry vote;
    REQUIRE(referee->world,
            find_vote(referee, server, message->durable, &vote) && vote.ballot == header->ballot,
            "%s reported a vote in slot %" PRIu64 " before it was durable", server->host.name,
            message->durable);
}

void referee_on_send(struct referee *referee, struct server *server, const struct host *to,
                     struct bytes bytes)
{
    /* A master's ballot was checked when it first proposed, and it reports no votes. */
    if (paxos_mastership(replica_paxos(server->replica)) != 0 ||
        sim_server_at(referee->sim, to) == NULL)
        return;
    struct frame_scanner scanner = {0};
    struct rpc_message frame;
    while (bytes.size > 0) {
        REQUIRE(referee->world,
                rpc_read(&referee->decoder, &scanner, bytes, PAXOS_MAX_MESSAGE_BYTES, &frame) ==
                    FRAME_COMPLETE,
                "%s sent a malformed frame", server->host.name);
        struct message message;
        if (paxos_message_read(&referee->decoder, &frame, server->number, &message))
            check_message(referee, server, &message);
        bytes = bytes_after(bytes, frame.frame.size);
    }
    decoder_clear(&referee->decoder);
}
