#include "cell/core/admin/checksum.h"

#include <inttypes.h>

static const struct checksum *find(const struct checksums *checksums, uint64_t slot)
{
    for (size_t i = 0; i < COUNT_OF(checksums->kept); i++) {
        if (slot != 0 && checksums->kept[i].slot == slot) return &checksums->kept[i];
    }
    return NULL;
}

static void on_page(struct scan *scan, struct bytes page)
{
    struct checksum *checksum = CONTAINER_OF(scan, struct checksum, scan);
    struct record record;
    while (record_list_next(&page, &record)) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (state_key_is_shared(key) || bytes_equal(key, KEY_OF(STATE_CONSENSUS)))
            checksum->digest = digest_add(checksum->digest, key, record.value);
    }
    scan_read(scan);
    if (!scan->finished) return;
    checksum->runtime->counters[REPLICA_COUNT_CHECKSUM]++;
    scan_end(scan);
}

void checksums_on_marker(struct checksums *checksums, uint64_t slot)
{
    struct checksum *oldest = checksums->kept;
    for (size_t i = 1; i < COUNT_OF(checksums->kept); i++) {
        if (checksums->kept[i].slot < oldest->slot) oldest = &checksums->kept[i];
    }
    scan_end(&oldest->scan);
    *oldest = (struct checksum){
        .scan = {.on_open = scan_read, .on_page = on_page},
        .runtime = checksums->view->runtime,
        .slot = slot,
        .revision = handles_revision(replica_state_handles(checksums->view->state))};
    scan_begin(&oldest->scan, checksums->scans);
    checksums->newest = oldest;
}

bool checksums_hold_state(const struct checksums *checksums)
{
    const struct checksum *newest = checksums->newest;
    return newest != NULL && newest->scan.owner != NULL && !newest->scan.open;
}

void checksums_advance_verify(struct checksums *checksums, struct operator_call *call)
{
    struct paxos *paxos = checksums->view->state->paxos;
    const struct checksum *checksum = find(checksums, call->target);
    if (checksums->view->serving_epoch != call->epoch) {
        view_redirect(checksums->view, &call->waiting);
    } else if (checksum != NULL) {
        struct result result = {.position = checksum->slot, .revision = checksum->revision};
        waiting_call_succeed(&call->waiting, &result);
    } else if (call->target == 0 && paxos_may_propose(paxos)) {
        call->target = paxos_propose(paxos, CHECKSUM_MARKER);
    }
}

void checksums_advance_fetch(struct checksums *checksums, struct operator_call *call)
{
    const struct replica_state *state = checksums->view->state;
    const struct checksum *checksum = find(checksums, call->target);
    if (checksum != NULL && checksum->scan.finished) {
        struct result result = {.position = checksum->slot,
                                .revision = checksum->revision,
                                .checksum = checksum->digest};
        waiting_call_succeed(&call->waiting, &result);
    } else if (checksum == NULL && paxos_applied(state->paxos) >= call->target) {
        waiting_call_refuse(&call->waiting, PAWL_NOT_FOUND,
                            "replica %" PRIu32 " has no checksum for slot %" PRIu64
                            ", as after a restart or a snapshot; verify again",
                            state->number, call->target);
    } else if (checksums->view->runtime->now_ms >= call->deadline_ms) {
        waiting_call_refuse(&call->waiting, PAWL_TIMED_OUT,
                            "replica %" PRIu32 " has not yet summed slot %" PRIu64 "; ask again",
                            state->number, call->target);
    }
}
