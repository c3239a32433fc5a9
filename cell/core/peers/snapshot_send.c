#include "cell/core/peers/snapshot_send.h"

#include "cell/core/peers/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

const struct schema snapshot_part_schema =
    SCHEMA(SCHEMA_OPEN, struct snapshot_part, FIELD(struct snapshot_part, transfer),
           FIELD(struct snapshot_part, index), FIELD(struct snapshot_part, records),
           FIELD(struct snapshot_part, last), FIELD(struct snapshot_part, cut));

struct outgoing {
    struct scan scan;
    struct snapshot_sender *sender;
    uint32_t peer;
    uint64_t transfer;
    uint64_t sent;         /* Parts. */
    uint64_t stored;       /* Parts that the peer has stored. */
    size_t unstored_bytes; /* In the other parts that were sent. */
    uint64_t moved_ms;     /* When it last made progress. */
    TAILQ_ENTRY(outgoing) entry;
};

static struct outgoing *find(const struct snapshot_sender *sender, uint32_t peer)
{
    struct outgoing *outgoing = NULL;
    TAILQ_FOREACH (outgoing, &sender->transfers, entry) {
        if (outgoing->peer == peer) break;
    }
    return outgoing;
}

/* `problem` is NULL if the peer installed it. */
static void finish(struct snapshot_sender *sender, struct outgoing *outgoing, const char *problem)
{
    if (problem == NULL) {
        sender->runtime->counters[REPLICA_COUNT_SNAPSHOT_SENT]++;
        runtime_log(sender->runtime, "replica %" PRIu32 " installed the snapshot", outgoing->peer);
    } else {
        sender->runtime->counters[REPLICA_COUNT_SNAPSHOT_ABANDONED]++;
        runtime_log(sender->runtime, "gave up the snapshot for replica %" PRIu32 ": %s",
                    outgoing->peer, problem);
    }
    if (outgoing->scan.open)
        paxos_snapshot_ended(sender->paxos, outgoing->peer, sender->runtime->now_ms);
    scan_end(&outgoing->scan);
    TAILQ_REMOVE(&sender->transfers, outgoing, entry);
    free(outgoing);
}

static void read_ahead(struct snapshot_sender *sender, struct outgoing *outgoing)
{
    outgoing->moved_ms = sender->runtime->now_ms;
    if (outgoing->sent - outgoing->stored < sender->window) scan_read(&outgoing->scan);
}

static void on_open(struct scan *scan)
{
    struct outgoing *outgoing = CONTAINER_OF(scan, struct outgoing, scan);
    struct snapshot_sender *sender = outgoing->sender;
    uint64_t slot = paxos_applied(sender->paxos);
    runtime_log(sender->runtime, "sending replica %" PRIu32 " a snapshot of slot %" PRIu64,
                outgoing->peer, slot);
    paxos_snapshot_began(sender->paxos, outgoing->peer, slot);
    read_ahead(sender, outgoing);
}

static void on_page(struct scan *scan, struct bytes page)
{
    struct outgoing *outgoing = CONTAINER_OF(scan, struct outgoing, scan);
    struct snapshot_sender *sender = outgoing->sender;
    struct buffer *output = connection_output(&mesh_find(sender->mesh, outgoing->peer)->connection);
    outgoing->unstored_bytes += page.size;
    size_t limit = 2 * sender->scans->page_bytes;
    do {
        bool cut = page.size > limit;
        struct snapshot_part part = {.transfer = outgoing->transfer,
                                     .index = outgoing->sent++,
                                     .records = bytes_of(page.data, cut ? limit : page.size),
                                     .last = scan->finished && !cut,
                                     .cut = cut};
        rpc_write_notification(output, SNAPSHOT_PART_METHOD, &snapshot_part_schema, &part);
        page = bytes_after(page, limit);
    } while (page.size > 0);
    read_ahead(sender, outgoing);
}

void snapshot_send_begin(struct snapshot_sender *sender, uint32_t peer)
{
    /* Before the first slot has applied there is no state to send. Paxos will ask again. */
    if (find(sender, peer) != NULL || mesh_find(sender->mesh, peer) == NULL ||
        paxos_applied(sender->paxos) == 0)
        return;
    struct outgoing *outgoing = memory_allocate(sizeof *outgoing);
    *outgoing = (struct outgoing){.scan = {.on_open = on_open, .on_page = on_page},
                                  .sender = sender,
                                  .peer = peer,
                                  .transfer = ++sender->last_transfer,
                                  .moved_ms = sender->runtime->now_ms};
    TAILQ_INSERT_TAIL(&sender->transfers, outgoing, entry);
    scan_begin(&outgoing->scan, sender->scans);
}

bool snapshot_send_on_progress(struct snapshot_sender *sender, uint32_t peer,
                               const struct rpc_message *message)
{
    struct snapshot_progress progress;
    if (!decoder_convert(&sender->runtime->decoder, &message->body, &snapshot_progress_schema,
                         &progress))
        return false;
    struct outgoing *outgoing = find(sender, peer);
    if (outgoing == NULL || outgoing->transfer != progress.transfer) return true;
    if (progress.installed || progress.refused) {
        finish(sender, outgoing, progress.installed ? NULL : "it declined");
        return true;
    }
    if (progress.stored > outgoing->sent) return false;
    if (progress.stored <= outgoing->stored) return true;
    /* The parts are of about one size. */
    size_t bytes = outgoing->unstored_bytes * (progress.stored - outgoing->stored) /
                   (outgoing->sent - outgoing->stored);
    outgoing->unstored_bytes -= bytes;
    outgoing->stored = progress.stored;
    paxos_snapshot_advanced(sender->paxos, peer, bytes, sender->runtime->now_ms);
    read_ahead(sender, outgoing);
    return true;
}

void snapshot_send_on_link_down(struct snapshot_sender *sender, uint32_t peer)
{
    struct outgoing *outgoing = find(sender, peer);
    if (outgoing != NULL) finish(sender, outgoing, "the link went down");
}

void snapshot_send_on_turn(struct snapshot_sender *sender)
{
    struct outgoing *outgoing = NULL;
    struct outgoing *next = NULL;
    TAILQ_FOREACH_SAFE (outgoing, &sender->transfers, entry, next) {
        if (runtime_overdue(sender->runtime, outgoing->moved_ms + sender->patience_ms))
            finish(sender, outgoing, "it stood still");
    }
}

void snapshot_send_free(struct snapshot_sender *sender)
{
    struct outgoing *outgoing = NULL;
    struct outgoing *next = NULL;
    TAILQ_FOREACH_SAFE (outgoing, &sender->transfers, entry, next) free(outgoing);
}
