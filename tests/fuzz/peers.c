/* Peers' frames, with the batches and snapshots inside them, into a live replica of a cell of
 * three. A peer that lies can make it stop with a message, but never crash. */
#include "cell/core/peers/snapshot.h"
#include "cell/core/storage/layout.h"
#include "paxos/messages.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/sample.h"

/* As the rig drew them for the sample. */
#define INCARNATION(number) (10000 + (uint64_t)(number))

static const struct schema numbers_schema = SCHEMA(
    SCHEMA_OPEN, struct message, FIELD(struct message, read_barrier), FIELD(struct message, stream),
    FIELD(struct message, epoch), FIELD(struct message, urgent), FIELD(struct message, blank),
    FIELD(struct message, stalled), FIELD(struct message, reluctant), FIELD(struct message, more),
    FIELD(struct message, nonce), FIELD(struct message, version),
    FIELD(struct message, founders_hash), FIELD(struct message, your_incarnation),
    FIELD(struct message, removed));

struct peer_end {
    uint32_t number;
    struct end *end;
    struct message heard; /* The replica's last, without its entries. */
};

static void link_up(struct rig *rig, struct peer_end *peer)
{
    struct identity identity = {true, peer->number, RIG_CELL, "replica"};
    peer->end = client_open(&rig->nodes[1], identity).end;
    paxos_message_write(&peer->end->other->input,
                        &(struct message){MESSAGE_HELLO,
                                          {INCARNATION(peer->number)},
                                          .version = 1,
                                          .your_incarnation = INCARNATION(1)});
}

/* What the replica sends must always be sound. */
static void listen_to(struct rig *rig, struct peer_end *peer)
{
    struct rpc_message frame;
    for (struct bytes rest = buffer_bytes(&peer->end->input); rest.size > 0;
         rest = bytes_after(rest, frame.frame.size)) {
        cr_assert_eq(rpc_read(&rig->decoder, &(struct frame_scanner){0}, rest, rest.size, &frame),
                     FRAME_COMPLETE);
        struct message message;
        if (paxos_message_read(&rig->decoder, &frame, 1, &message) &&
            message.type != MESSAGE_UNKNOWN)
            peer->heard = message;
    }
    peer->end->input.size = 0;
    decoder_clear(&rig->decoder);
}

/* Slots, ballots and nonces are counted from the replica's own, or they would never match. */
static void send_message(struct bytes *input, struct rig *rig, struct peer_end *peer)
{
    const struct message *heard = &peer->heard;
    struct message message = {take_byte(input) % MESSAGE_UNKNOWN, heard->header};
    take_value(input, &rig->decoder, &numbers_schema, &message);
    message.header.incarnation = INCARNATION(peer->number);
    if (take_byte(input) % 2 == 1)
        message.header.ballot =
            (ballot_round(heard->header.ballot) + take_number(input)) << 32 | peer->number;
    message.page.first = heard->header.chosen + 1 + take_number(input);
    message.page.first -= take_number(input);
    message.header.chosen += take_number(input);
    message.received = heard->header.chosen + take_number(input);
    message.durable = message.received - take_number(input);
    message.nonce += heard->nonce;
    message.read_barrier += heard->read_barrier;

    struct paxos_entry entries[3] = {0};
    struct buffer batches[COUNT_OF(entries)] = {0};
    message.page.entries.items = entries;
    message.page.entries.count = take_byte(input) % (COUNT_OF(entries) + 1);
    for (size_t i = 0; i < message.page.entries.count; i++) {
        take_value(input, &rig->decoder, &paxos_entry_schema, &entries[i]);
        if (entries[i].kind != ENTRY_VALUE) continue;
        take_batch(input, &rig->decoder, &batches[i]);
        entries[i].value = buffer_bytes(&batches[i]);
    }
    paxos_message_write(&peer->end->other->input, &message);
    for (size_t i = 0; i < COUNT_OF(batches); i++) buffer_free(&batches[i]);
}

static void send_snapshot(struct bytes *input, struct buffer *wire)
{
    struct buffer state = {0};
    struct bytes records = sample_records(3);
    struct record record;
    while (record_list_next(&records, &record)) {
        if (bytes_start_with(record.key, KEY_OF(KEY_STATE)))
            record_list_put(&state, record.key, record.value);
    }
    struct buffer changed = {0};
    take_changed_records(input, buffer_bytes(&state), &changed);
    rpc_write_notification(wire, SNAPSHOT_PART_METHOD, &snapshot_part_schema,
                           &(struct snapshot_part){1, 0, buffer_bytes(&changed), .last = true});
    buffer_free(&changed);
    buffer_free(&state);
}

static void act(struct bytes *input, struct rig *rig, struct peer_end *peer)
{
    uint8_t choice = take_byte(input);
    struct buffer *wire = &peer->end->other->input;
    size_t start = wire->size;
    if (choice < 176) {
        send_message(input, rig, peer);
        if (choice >= 160) take_damage(input, wire, start);
    } else if (choice < 184) {
        send_snapshot(input, wire);
    } else if (choice < 192) {
        struct snapshot_part part;
        take_value(input, &rig->decoder, &snapshot_part_schema, &part);
        rpc_write_notification(wire, SNAPSHOT_PART_METHOD, &snapshot_part_schema, &part);
    } else if (choice < 200) {
        struct snapshot_progress progress;
        take_value(input, &rig->decoder, &snapshot_progress_schema, &progress);
        rpc_write_notification(wire, SNAPSHOT_PROGRESS_METHOD, &snapshot_progress_schema,
                               &progress);
    } else if (choice < 208) {
        struct bytes raw = take_raw(input);
        buffer_append(wire, raw.data, raw.size);
    } else {
        for (size_t i = 0; i <= choice % 8U; i++, rig->now_ms += 150) rig_step(rig);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    struct rig *rig = sample_rig(sample_records(3));
    struct node *node = &rig->nodes[1];
    cr_assert_null(node_start(node));
    struct peer_end peers[] = {{2}, {3}};
    for (size_t i = 0; i < COUNT_OF(peers); i++) link_up(rig, &peers[i]);
    for (rig_run(rig, 2); input.size > 0 && node->replica != NULL; rig_run(rig, 3)) {
        struct peer_end *peer = &peers[take_byte(&input) % COUNT_OF(peers)];
        listen_to(rig, peer);
        if (peer->end->other->closed) link_up(rig, peer);
        act(&input, rig, peer);
    }
    rig_destroy(rig);
    return 0;
}
