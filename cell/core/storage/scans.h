/* cell/core/storage/scans.h: reads one generation's records from the store, a page at a time, from
 * a view that later writes do not alter. Snapshots, backups and checksums are made this way. */
#pragma once

#include "cell/core/runtime/runtime.h"

#include <bsd/sys/queue.h>

struct scans {
    const struct runtime *runtime;
    size_t page_bytes;
    TAILQ_HEAD(, scan) begun;
    uint64_t last_id;
};

/* It lives inside its user, which sets the first three fields. */
struct scan {
    uint64_t generation; /* Zero for the present state, which is saved first. */
    /* The view has been fixed. One of the present state shows the slot that is now applied. */
    void (*on_open)(struct scan *scan);
    void (*on_page)(struct scan *scan, struct bytes page);

    struct scans *owner; /* NULL unless it has begun and not ended. */
    uint64_t id;         /* The shell's name for it. */
    bool open;
    bool reading;  /* A page has been asked for and has not come. */
    bool finished; /* The last page has come. */
    TAILQ_ENTRY(scan) entry;
};

void scans_init(struct scans *scans, const struct runtime *runtime, size_t page_bytes);
/* Whether a scan of the present state has yet to open, so that the state must be saved. */
bool scans_want_save(const struct scans *scans);
/* Opens those that have yet to. Every record of theirs must have been handed to the store. */
void scans_open(struct scans *scans, uint64_t present_generation);
void scans_on_page(struct scans *scans, uint64_t id, struct bytes page, bool last);

void scan_begin(struct scan *scan, struct scans *scans);
/* Asks for the next page. Does nothing unless it is open, has more, and is not reading. */
void scan_read(struct scan *scan);
/* Does nothing unless it has begun. */
void scan_end(struct scan *scan);
