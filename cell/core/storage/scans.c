#include "cell/core/storage/scans.h"

#include "cell/core/storage/layout.h"

void scans_init(struct scans *scans, const struct runtime *runtime, size_t page_bytes)
{
    *scans = (struct scans){runtime, page_bytes};
    TAILQ_INIT(&scans->begun);
}

bool scans_want_save(const struct scans *scans)
{
    const struct scan *scan = NULL;
    TAILQ_FOREACH (scan, &scans->begun, entry) {
        if (!scan->open && scan->generation == 0) return true;
    }
    return false;
}

void scans_open(struct scans *scans, uint64_t present_generation)
{
    const struct replica_effects *effects = &scans->runtime->effects;
    struct scan *scan = NULL;
    TAILQ_FOREACH (scan, &scans->begun, entry) {
        if (scan->open) continue;
        struct state_prefix prefix =
            state_prefix(scan->generation != 0 ? scan->generation : present_generation);
        effects->scan_open(effects->context, scan->id, state_prefix_bytes(&prefix));
        scan->open = true;
        scan->on_open(scan);
    }
}

void scans_on_page(struct scans *scans, uint64_t id, struct bytes page, bool last)
{
    struct scan *scan = NULL;
    TAILQ_FOREACH (scan, &scans->begun, entry) {
        if (scan->id == id) break;
    }
    if (scan == NULL) return;
    scan->reading = false;
    scan->finished = last;
    scan->on_page(scan, page);
}

void scan_begin(struct scan *scan, struct scans *scans)
{
    scan->owner = scans;
    scan->id = ++scans->last_id;
    scan->open = scan->reading = scan->finished = false;
    TAILQ_INSERT_TAIL(&scans->begun, scan, entry);
}

void scan_read(struct scan *scan)
{
    if (!scan->open || scan->reading || scan->finished) return;
    const struct replica_effects *effects = &scan->owner->runtime->effects;
    scan->reading = true;
    effects->scan_read(effects->context, scan->id, scan->owner->page_bytes);
}

void scan_end(struct scan *scan)
{
    if (scan->owner == NULL) return;
    const struct runtime *runtime = scan->owner->runtime;
    if (scan->open && !runtime->stopped)
        runtime->effects.scan_close(runtime->effects.context, scan->id);
    TAILQ_REMOVE(&scan->owner->begun, scan, entry);
    scan->owner = NULL;
    scan->open = false;
}
