/* cell/core/admin/checksum.h: compares replicas. For `verify`, the master puts a marker in the log.
 * At that slot each replica saves its state, and then sums what its store holds, page by page,
 * while the cell goes on. The client collects each sum with `checksum`. */
#pragma once

#include "cell/core/admin/operator_call.h"
#include "cell/core/storage/scans.h"

struct checksum {
    struct scan scan;
    struct runtime *runtime;
    uint64_t slot; /* Of the marker; zero if this place is unused. */
    uint64_t revision;
    uint64_t digest;
};

struct checksums {
    const struct view_source *view;
    struct scans *scans;
    struct checksum kept[4]; /* Those of the latest markers. */
    const struct checksum *newest;
};

void checksums_on_marker(struct checksums *checksums, uint64_t slot);
/* While this holds, no slot may be applied: the store has yet to fix its view of the marker's. */
bool checksums_hold_state(const struct checksums *checksums);
/* In both, the call's target is the marker's slot. A `verify` sets it as it proposes the marker. */
void checksums_advance_verify(struct checksums *checksums, struct operator_call *call);
void checksums_advance_fetch(struct checksums *checksums, struct operator_call *call);
