/* Takes a snapshot in. Its records go under a spare generation, and one synced write makes that the
 * state; so a crash at any point leaves the old state or the new, whole, and some garbage. */
#include "cell/core/replica/parts.h"
#include "cell/core/replica/snapshot.h"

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
    struct buffer page;
    uint64_t received; /* Parts. */
    uint64_t written;  /* Those in the batch in flight or an earlier one. */
    uint64_t reported;
    uint64_t moved_ms;
};

static void report(struct replica *replica, uint32_t peer, struct snapshot_progress progress)
{
    struct endpoint *link = mesh_find(replica, peer);
    if (link == NULL) return;
    rpc_write_notification(connection_output(&link->connection), SNAPSHOT_PROGRESS_METHOD,
                           &snapshot_progress_schema, &progress);
}

void incoming_destroy(struct replica *replica)
{
    if (replica->incoming == NULL) return;
    state_loader_free(&replica->incoming->loader);
    buffer_free(&replica->incoming->page);
    free(replica->incoming);
    replica->incoming = NULL;
}

static void abandon(struct replica *replica, const char *problem)
{
    struct incoming *incoming = replica->incoming;
    replica->counters[REPLICA_COUNT_SNAPSHOT_ABANDONED]++;
    replica_log(replica, "gave up the snapshot from replica %" PRIu32 ": %s", incoming->peer,
                problem);
    report(replica, incoming->peer,
           (struct snapshot_progress){.transfer = incoming->transfer, .refused = true});
    storage_discard(replica, incoming->generation);
    incoming_destroy(replica);
}

static bool is_receiving_from(const struct replica *replica, uint32_t peer)
{
    const struct incoming *incoming = replica->incoming;
    return incoming != NULL && incoming->step == INCOMING_RECEIVING && incoming->peer == peer;
}

static void begin(struct replica *replica, uint32_t peer, uint64_t transfer)
{
    /* The master's offer beats another's, which may come from a master that has since gone. */
    if (replica->incoming != NULL && replica->incoming->step == INCOMING_RECEIVING &&
        (replica->incoming->peer == peer || paxos_master(replica->paxos).number == peer))
        abandon(replica, "a newer one began");
    if (replica->incoming != NULL) {
        report(replica, peer, (struct snapshot_progress){.transfer = transfer, .refused = true});
        return;
    }
    replica_log(replica, "receiving a snapshot from replica %" PRIu32, peer);
    replica->incoming = memory_allocate(sizeof *replica->incoming);
    *replica->incoming = (struct incoming){.peer = peer,
                                           .transfer = transfer,
                                           .generation = ++replica->storage.last_generation,
                                           .loader = state_loader(&replica->settings.machine)};
}

static bool take_page(struct replica *replica, struct bytes records)
{
    struct incoming *incoming = replica->incoming;
    struct state_prefix prefix = state_prefix(incoming->generation);
    struct record_writer writer =
        record_writer(&replica->storage.pending, state_prefix_bytes(&prefix));
    struct record record;
    while (record_list_next(&records, &record)) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (record.erased || !state_loader_add(&incoming->loader, key, record.value)) return false;
        writer.sink.put(&writer.sink, key, record.value);
    }
    return records.size == 0;
}

static bool take_part(struct replica *replica, const struct snapshot_part *part)
{
    struct incoming *incoming = replica->incoming;
    if (part->index != incoming->received++) return false;
    incoming->moved_ms = replica->now_ms;
    buffer_append(&incoming->page, part->records.data, part->records.size);
    if (part->cut) return incoming->page.size <= MAX_PAGE_BYTES;
    if (!take_page(replica, buffer_bytes(&incoming->page))) return false;
    incoming->page.size = 0;
    if (!part->last) return true;
    incoming->step = INCOMING_WHOLE;
    return machine_finish_load(incoming->loader.machine);
}

bool incoming_on_part(struct replica *replica, uint32_t peer, const struct rpc_message *message)
{
    struct snapshot_part part;
    if (!decoder_convert(&replica->decoder, &message->body, &snapshot_part_schema, &part))
        return false;
    if (part.index == 0) begin(replica, peer, part.transfer);
    if (!is_receiving_from(replica, peer) || replica->incoming->transfer != part.transfer)
        return true;
    if (!take_part(replica, &part)) abandon(replica, "it is damaged");
    return true;
}

void incoming_on_link_down(struct replica *replica, uint32_t peer)
{
    if (is_receiving_from(replica, peer)) abandon(replica, "the link went down");
}

void incoming_on_turn(struct replica *replica)
{
    const struct incoming *incoming = replica->incoming;
    if (incoming != NULL && incoming->step == INCOMING_RECEIVING &&
        replica_overdue(replica, incoming->moved_ms + replica->settings.transfer_ms))
        abandon(replica, "it stood still");
}

void incoming_on_batch(struct replica *replica, bool may_install)
{
    struct incoming *incoming = replica->incoming;
    if (incoming == NULL) return;
    incoming->written = incoming->received;
    if (incoming->step != INCOMING_WHOLE) return;
    if (!may_install) {
        replica_wake_by(replica, replica->now_ms);
    } else if (replica->mastership != 0 ||
               !paxos_snapshot_acceptable(replica->paxos,
                                          buffer_bytes(&incoming->loader.consensus))) {
        abandon(replica, "it is not ahead of this replica");
    } else {
        struct record_writer writer = record_writer(&replica->storage.pending, (struct bytes){0});
        layout_put_number(&writer.sink, KEY_OF(KEY_GENERATION), incoming->generation);
        incoming->step = INCOMING_INSTALLING;
    }
}

static void install(struct replica *replica)
{
    struct incoming *incoming = replica->incoming;
    struct storage *storage = &replica->storage;
    struct machine *old = replica->machine;
    replica->machine = incoming->loader.machine;
    incoming->loader.machine = old;
    service_set_machine(replica->service, replica->machine);
    paxos_snapshot_installed(replica->paxos, buffer_bytes(&incoming->loader.consensus),
                             replica->now_ms);
    storage_discard(replica, storage->generation);
    storage->generation = incoming->generation;
    storage->history_deferred = storage->history_lacking = false;
    storage->saved_slot = storage->stored_slot = paxos_applied(replica->paxos);

    replica->counters[REPLICA_COUNT_SNAPSHOT_INSTALLED]++;
    replica_log(replica, "installed a snapshot of slot %" PRIu64 " from replica %" PRIu32,
                storage->stored_slot, incoming->peer);
    report(replica, incoming->peer,
           (struct snapshot_progress){.transfer = incoming->transfer, .installed = true});
    incoming_destroy(replica);
}

void incoming_on_stored(struct replica *replica)
{
    struct incoming *incoming = replica->incoming;
    if (incoming_is_installing(replica)) {
        install(replica);
    } else if (incoming != NULL && incoming->reported < incoming->written) {
        incoming->reported = incoming->written;
        incoming->moved_ms = replica->now_ms;
        report(replica, incoming->peer,
               (struct snapshot_progress){incoming->transfer, incoming->reported});
    }
}

bool incoming_is_installing(const struct replica *replica)
{
    return replica->incoming != NULL && replica->incoming->step == INCOMING_INSTALLING;
}
