#include "cell/core/peers/snapshot_receive.h"

#include "cell/core/peers/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

const struct schema snapshot_progress_schema =
    SCHEMA(SCHEMA_OPEN, struct snapshot_progress, FIELD(struct snapshot_progress, transfer),
           FIELD(struct snapshot_progress, stored), FIELD(struct snapshot_progress, installed),
           FIELD(struct snapshot_progress, refused));

/* Well above the largest record, which is a session with a full window of results. */
#define MAX_PAGE_BYTES ((size_t)64 << 20)

enum incoming_step {
    INCOMING_RECEIVING,
    INCOMING_WHOLE,
    INCOMING_INSTALLING, /* The write that makes it the state is in flight. */
};

struct incoming {
    enum incoming_step step;
    uint32_t peer;
    uint64_t transfer;
    uint64_t generation;
    struct state_loader loader;
    struct buffer page; /* The parts so far of a page that was cut into several. */
    uint64_t received;  /* Parts. */
    uint64_t written;   /* Those in the batch in flight or an earlier one. */
    uint64_t reported;  /* Those that the sender has been told are stored. */
    uint64_t moved_ms;  /* When it last made progress. */
};

static void report(struct snapshot_receiver *receiver, uint32_t peer,
                   struct snapshot_progress progress)
{
    struct peer_connection *link = mesh_find(receiver->mesh, peer);
    if (link == NULL) return;
    rpc_write_notification(connection_output(&link->connection), SNAPSHOT_PROGRESS_METHOD,
                           &snapshot_progress_schema, &progress);
}

void snapshot_receive_free(struct snapshot_receiver *receiver)
{
    if (receiver->incoming == NULL) return;
    state_loader_free(&receiver->incoming->loader);
    buffer_free(&receiver->incoming->page);
    free(receiver->incoming);
    receiver->incoming = NULL;
}

static void abandon(struct snapshot_receiver *receiver, const char *problem)
{
    struct incoming *incoming = receiver->incoming;
    receiver->runtime->counters[REPLICA_COUNT_SNAPSHOT_ABANDONED]++;
    runtime_log(receiver->runtime, "gave up the snapshot from replica %" PRIu32 ": %s",
                incoming->peer, problem);
    report(receiver, incoming->peer,
           (struct snapshot_progress){.transfer = incoming->transfer, .refused = true});
    replica_state_discard(receiver->storage->state, incoming->generation);
    snapshot_receive_free(receiver);
}

static bool is_receiving_from(const struct snapshot_receiver *receiver, uint32_t peer)
{
    const struct incoming *incoming = receiver->incoming;
    return incoming != NULL && incoming->step == INCOMING_RECEIVING && incoming->peer == peer;
}

static void begin(struct snapshot_receiver *receiver, uint32_t peer, uint64_t transfer)
{
    /* The master's transfer replaces any other, which may be from a master that has gone. */
    if (receiver->incoming != NULL && receiver->incoming->step == INCOMING_RECEIVING &&
        (receiver->incoming->peer == peer ||
         paxos_master(receiver->storage->state->paxos).number == peer))
        abandon(receiver, "a newer one began");
    if (receiver->incoming != NULL) {
        report(receiver, peer, (struct snapshot_progress){.transfer = transfer, .refused = true});
        return;
    }
    runtime_log(receiver->runtime, "receiving a snapshot from replica %" PRIu32, peer);
    receiver->incoming = memory_allocate(sizeof *receiver->incoming);
    *receiver->incoming =
        (struct incoming){.peer = peer,
                          .transfer = transfer,
                          .generation = ++receiver->storage->state->last_generation,
                          .loader = state_loader(&receiver->machine)};
}

static bool take_page(struct snapshot_receiver *receiver, struct bytes records)
{
    struct incoming *incoming = receiver->incoming;
    struct state_prefix prefix = state_prefix(incoming->generation);
    struct record_writer writer =
        record_writer(&receiver->storage->pending, state_prefix_bytes(&prefix));
    struct record record;
    while (record_list_next(&records, &record)) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (record.erased || !state_loader_add(&incoming->loader, key, record.value)) return false;
        writer.sink.put(&writer.sink, key, record.value);
    }
    return records.size == 0;
}

static bool take_part(struct snapshot_receiver *receiver, const struct snapshot_part *part)
{
    struct incoming *incoming = receiver->incoming;
    if (part->index != incoming->received++) return false;
    incoming->moved_ms = receiver->runtime->now_ms;
    buffer_append(&incoming->page, part->records.data, part->records.size);
    if (part->cut) return incoming->page.size <= MAX_PAGE_BYTES;
    if (!take_page(receiver, buffer_bytes(&incoming->page))) return false;
    incoming->page.size = 0;
    if (!part->last) return true;
    incoming->step = INCOMING_WHOLE;
    return machine_finish_load(incoming->loader.machine);
}

bool snapshot_receive_on_part(struct snapshot_receiver *receiver, uint32_t peer,
                              const struct rpc_message *message)
{
    struct snapshot_part part;
    if (!decoder_convert(&receiver->runtime->decoder, &message->body, &snapshot_part_schema, &part))
        return false;
    if (part.index == 0) begin(receiver, peer, part.transfer);
    if (!is_receiving_from(receiver, peer) || receiver->incoming->transfer != part.transfer)
        return true;
    if (!take_part(receiver, &part)) abandon(receiver, "it is damaged");
    return true;
}

void snapshot_receive_on_link_down(struct snapshot_receiver *receiver, uint32_t peer)
{
    if (is_receiving_from(receiver, peer)) abandon(receiver, "the link went down");
}

void snapshot_receive_on_turn(struct snapshot_receiver *receiver)
{
    const struct incoming *incoming = receiver->incoming;
    if (incoming != NULL && incoming->step == INCOMING_RECEIVING &&
        runtime_overdue(receiver->runtime, incoming->moved_ms + receiver->patience_ms))
        abandon(receiver, "it stood still");
}

void snapshot_receive_on_batch(struct snapshot_receiver *receiver)
{
    struct incoming *incoming = receiver->incoming;
    if (incoming == NULL) return;
    incoming->written = incoming->received;
    if (incoming->step != INCOMING_WHOLE) return;
    struct paxos *paxos = receiver->storage->state->paxos;
    if (scans_want_save(&receiver->storage->scans)) {
        /* The scan must see the state that it asked for, so it opens first. */
        runtime_wake_by(receiver->runtime, receiver->runtime->now_ms);
    } else if (paxos_mastership(paxos) != 0 ||
               !paxos_snapshot_acceptable(paxos, buffer_bytes(&incoming->loader.consensus))) {
        abandon(receiver, "it is not ahead of this replica");
    } else {
        struct record_writer writer = record_writer(&receiver->storage->pending, (struct bytes){0});
        layout_put_number(&writer.sink, KEY_OF(KEY_GENERATION), incoming->generation);
        incoming->step = INCOMING_INSTALLING;
    }
}

static void install(struct snapshot_receiver *receiver)
{
    struct incoming *incoming = receiver->incoming;
    struct storage *storage = receiver->storage;
    struct replica_state *state = storage->state;
    struct machine *old = state->machine;
    state->machine = incoming->loader.machine;
    incoming->loader.machine = old;
    paxos_snapshot_installed(state->paxos, buffer_bytes(&incoming->loader.consensus),
                             receiver->runtime->now_ms);
    storage_on_installed(storage, incoming->generation);

    receiver->runtime->counters[REPLICA_COUNT_SNAPSHOT_INSTALLED]++;
    runtime_log(receiver->runtime, "installed a snapshot of slot %" PRIu64 " from replica %" PRIu32,
                storage->stored_slot, incoming->peer);
    report(receiver, incoming->peer,
           (struct snapshot_progress){.transfer = incoming->transfer, .installed = true});
    snapshot_receive_free(receiver);
}

bool snapshot_receive_on_saved(struct snapshot_receiver *receiver)
{
    struct incoming *incoming = receiver->incoming;
    if (snapshot_receive_is_installing(receiver)) {
        install(receiver);
        return true;
    }
    if (incoming != NULL && incoming->reported < incoming->written) {
        incoming->reported = incoming->written;
        incoming->moved_ms = receiver->runtime->now_ms;
        report(receiver, incoming->peer,
               (struct snapshot_progress){incoming->transfer, incoming->reported});
    }
    return false;
}

bool snapshot_receive_is_installing(const struct snapshot_receiver *receiver)
{
    return receiver->incoming != NULL && receiver->incoming->step == INCOMING_INSTALLING;
}
