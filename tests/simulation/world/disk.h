/* tests/simulation/world/disk.h: a sorted store with the contract of the real one: requests are
 * carried out in order, and a batch is atomic and counts only once it is synced. A crash keeps or
 * loses the batch in flight, or keeps only its part for the journal; a torn one is a lost one, as
 * the real store drops a torn tail. */
#pragma once

#include "cell/core/storage/record_list.h"
#include "tests/simulation/world/world.h"

/* Records in memory, with no delay. Starts zeroed. */
struct record_table {
    struct stored_record *records;
};

/* Applies one record of a record list; or all of them. */
void record_table_put(struct record_table *table, const struct record *record);
void record_table_apply(struct record_table *table, struct bytes list);
/* Appends to `list` those whose keys start with `prefix`, in key order. */
void record_table_list(struct record_table *table, struct bytes prefix, struct buffer *list);
bool record_table_find(const struct record_table *table, struct bytes key, struct bytes *value);
/* In no order. */
void record_table_visit(const struct record_table *table,
                        void (*visit)(void *context, const struct record *record), void *context);
void record_table_free(struct record_table *table);

struct disk_request {
    enum {
        DISK_WRITE,
        DISK_OPEN,
        DISK_READ,
        DISK_CLOSE
    } type;
    uint64_t scan;
    size_t size;        /* Of the page to read. */
    struct buffer data; /* The batch or the prefix; once a read is done, its page. */
    bool last;          /* That page ends the scan. */
    bool failed;        /* The disk was full. */
};

struct disk_scan {
    uint64_t scan;
    struct buffer records;
    size_t offset;
};

struct disk {
    struct world *world;
    struct record_table durable;
    uint64_t sync_time; /* At most, as a rule. */
    uint64_t slow_until;
    uint64_t stalled_until;
    uint64_t full_until;

    VECTOR_OF(struct disk_request) waiting;
    VECTOR_OF(struct disk_request) done; /* Writes and reads, which the owner takes and frees. */
    VECTOR_OF(struct disk_scan) scans;
    struct timer timer;
    void (*on_done)(void *context, const struct disk_request *request);
    void *context;
};

/* Copies `data`. */
void disk_ask(struct disk *disk, struct disk_request request, struct bytes data);
/* Forgets every request and scan. Returns whether a batch was lost. */
bool disk_crash(struct disk *disk);
void disk_heal(struct disk *disk);
void disk_free(struct disk *disk);
