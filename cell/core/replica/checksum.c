/* Comparing replicas. The master logs a marker; at its slot each replica saves its state, and then
 * sums what its store holds, page by page, while the cell goes on. */
#include "cell/core/replica/parts.h"

#include <inttypes.h>

/* No batch can be this: MessagePack never uses its first byte. */
#define MARKER text_bytes(TEXT("\xc1verify"))

bool checksum_is_marker(struct bytes value)
{
    return bytes_equal(value, MARKER);
}

static struct checksum *find(struct replica *replica, uint64_t slot)
{
    for (size_t i = 0; i < KEPT_CHECKSUMS; i++) {
        if (slot != 0 && replica->checksums[i].slot == slot) return &replica->checksums[i];
    }
    return NULL;
}

static void on_page(struct replica *replica, struct scan *scan, struct bytes page)
{
    struct checksum *checksum = CONTAINER_OF(scan, struct checksum, scan);
    struct record record;
    while (record_list_next(&page, &record)) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (state_key_is_shared(key) || bytes_equal(key, KEY_OF(STATE_CONSENSUS)))
            checksum->digest = digest_add(checksum->digest, key, record.value);
    }
    scan_read(replica, scan);
    if (!scan->finished) return;
    replica->counters[REPLICA_COUNT_CHECKSUM]++;
    scan_end(replica, scan);
}

void checksum_on_marker(struct replica *replica, uint64_t slot)
{
    struct checksum *oldest = replica->checksums;
    for (size_t i = 1; i < KEPT_CHECKSUMS; i++) {
        if (replica->checksums[i].slot < oldest->slot) oldest = &replica->checksums[i];
    }
    scan_end(replica, &oldest->scan);
    *oldest = (struct checksum){.scan = {.on_open = scan_read, .on_page = on_page},
                                .slot = slot,
                                .revision = handles_revision(machine_handles(replica->machine))};
    scan_begin(replica, &oldest->scan);
    replica->newest_checksum = oldest;
}

bool checksum_holds_state(const struct replica *replica)
{
    const struct checksum *newest = replica->newest_checksum;
    return newest != NULL && newest->scan.id != 0 && !newest->scan.open;
}

/* The call's target is the marker's slot, once it has been proposed. */
void checksum_advance_verify(struct replica *replica, struct call *call)
{
    const struct checksum *checksum = find(replica, call->target);
    if (replica->serving != call->epoch) {
        call_redirect(replica, call);
    } else if (checksum != NULL) {
        call_succeed(replica, call,
                     &(struct result){.position = checksum->slot, .revision = checksum->revision});
    } else if (call->target == 0 && paxos_may_propose(replica->paxos)) {
        call->target = paxos_propose(replica->paxos, MARKER);
    }
}

void checksum_advance_fetch(struct replica *replica, struct call *call)
{
    const struct checksum *checksum = find(replica, call->target);
    if (checksum != NULL && checksum->scan.finished) {
        call_succeed(replica, call,
                     &(struct result){.position = checksum->slot,
                                      .revision = checksum->revision,
                                      .checksum = checksum->digest});
    } else if (checksum == NULL && paxos_applied(replica->paxos) >= call->target) {
        call_refuse(call, PAWL_NOT_FOUND,
                    "replica %" PRIu32 " has no checksum for slot %" PRIu64
                    ", as after a restart or a snapshot; verify again",
                    replica->number, call->target);
    } else if (replica->now_ms >= call->deadline_ms) {
        call_refuse(call, PAWL_TIMED_OUT,
                    "replica %" PRIu32 " has not yet summed slot %" PRIu64 "; ask again",
                    replica->number, call->target);
    }
}
