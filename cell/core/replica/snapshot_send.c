/* Streams the stored state to a peer that cannot catch up from the log. */
#include "cell/core/replica/parts.h"
#include "cell/core/replica/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

const struct schema snapshot_part_schema =
    SCHEMA(SCHEMA_OPEN, struct snapshot_part, FIELD(struct snapshot_part, transfer),
           FIELD(struct snapshot_part, index), FIELD(struct snapshot_part, records),
           FIELD(struct snapshot_part, last), FIELD(struct snapshot_part, cut));

struct outgoing {
    struct scan scan;
    uint32_t peer;
    uint64_t transfer;
    uint64_t sent;         /* Parts. */
    uint64_t stored;       /* Parts that the peer has stored. */
    size_t unstored_bytes; /* In the other parts that were sent. */
    uint64_t moved_ms;
    TAILQ_ENTRY(outgoing) link;
};

static struct outgoing *find(const struct replica *replica, uint32_t peer)
{
    struct outgoing *outgoing = NULL;
    TAILQ_FOREACH (outgoing, &replica->outgoing, link) {
        if (outgoing->peer == peer) break;
    }
    return outgoing;
}

/* `problem` is NULL if the peer installed it. */
static void finish(struct replica *replica, struct outgoing *outgoing, const char *problem)
{
    if (problem == NULL) {
        replica->counters[REPLICA_COUNT_SNAPSHOT_SENT]++;
        replica_log(replica, "replica %" PRIu32 " installed the snapshot", outgoing->peer);
    } else {
        replica->counters[REPLICA_COUNT_SNAPSHOT_ABANDONED]++;
        replica_log(replica, "gave up the snapshot for replica %" PRIu32 ": %s", outgoing->peer,
                    problem);
    }
    if (outgoing->scan.open) paxos_snapshot_ended(replica->paxos, outgoing->peer, replica->now_ms);
    scan_end(replica, &outgoing->scan);
    TAILQ_REMOVE(&replica->outgoing, outgoing, link);
    free(outgoing);
}

static void read_ahead(struct replica *replica, struct outgoing *outgoing)
{
    outgoing->moved_ms = replica->now_ms;
    if (outgoing->sent - outgoing->stored < replica->settings.snapshot_window)
        scan_read(replica, &outgoing->scan);
}

static void on_open(struct replica *replica, struct scan *scan)
{
    struct outgoing *outgoing = CONTAINER_OF(scan, struct outgoing, scan);
    uint64_t slot = paxos_applied(replica->paxos);
    replica_log(replica, "sending replica %" PRIu32 " a snapshot of slot %" PRIu64, outgoing->peer,
                slot);
    paxos_snapshot_began(replica->paxos, outgoing->peer, slot);
    read_ahead(replica, outgoing);
}

static void on_page(struct replica *replica, struct scan *scan, struct bytes page)
{
    struct outgoing *outgoing = CONTAINER_OF(scan, struct outgoing, scan);
    struct buffer *output = connection_output(&mesh_find(replica, outgoing->peer)->connection);
    outgoing->unstored_bytes += page.size;
    size_t limit = 2 * replica->settings.page_bytes;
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
    read_ahead(replica, outgoing);
}

void outgoing_on_needed(struct replica *replica, uint32_t peer)
{
    /* Before the first slot has applied there is no state to send. Paxos will ask again. */
    if (find(replica, peer) != NULL || mesh_find(replica, peer) == NULL ||
        paxos_applied(replica->paxos) == 0)
        return;
    struct outgoing *outgoing = memory_allocate(sizeof *outgoing);
    *outgoing = (struct outgoing){.scan = {.on_open = on_open, .on_page = on_page},
                                  .peer = peer,
                                  .transfer = ++replica->last_transfer,
                                  .moved_ms = replica->now_ms};
    TAILQ_INSERT_TAIL(&replica->outgoing, outgoing, link);
    scan_begin(replica, &outgoing->scan);
}

bool outgoing_on_progress(struct replica *replica, uint32_t peer, const struct rpc_message *message)
{
    struct snapshot_progress progress;
    if (!decoder_convert(&replica->decoder, &message->body, &snapshot_progress_schema, &progress))
        return false;
    struct outgoing *outgoing = find(replica, peer);
    if (outgoing == NULL || outgoing->transfer != progress.transfer) return true;
    if (progress.installed || progress.refused) {
        finish(replica, outgoing, progress.installed ? NULL : "it declined");
        return true;
    }
    if (progress.stored > outgoing->sent) return false;
    if (progress.stored <= outgoing->stored) return true;
    /* The parts are of about one size. */
    size_t bytes = outgoing->unstored_bytes * (progress.stored - outgoing->stored) /
                   (outgoing->sent - outgoing->stored);
    outgoing->unstored_bytes -= bytes;
    outgoing->stored = progress.stored;
    paxos_snapshot_advanced(replica->paxos, peer, bytes, replica->now_ms);
    read_ahead(replica, outgoing);
    return true;
}

void outgoing_on_link_down(struct replica *replica, uint32_t peer)
{
    struct outgoing *outgoing = find(replica, peer);
    if (outgoing != NULL) finish(replica, outgoing, "the link went down");
}

void outgoing_on_turn(struct replica *replica)
{
    struct outgoing *outgoing = NULL;
    struct outgoing *next = NULL;
    TAILQ_FOREACH_SAFE (outgoing, &replica->outgoing, link, next) {
        if (replica_overdue(replica, outgoing->moved_ms + replica->settings.transfer_ms))
            finish(replica, outgoing, "it stood still");
    }
}

void outgoing_destroy(struct replica *replica)
{
    struct outgoing *outgoing = NULL;
    struct outgoing *next = NULL;
    TAILQ_FOREACH_SAFE (outgoing, &replica->outgoing, link, next) free(outgoing);
}
