/* tests/simulation/world/disk.h: a sorted store with the contract of the real one. The log's queue
 * and the state's each carry out their requests in order, and end, stall and fail by themselves. A
 * batch is atomic and counts only once it is synced. A crash keeps or loses each batch in flight; a
 * torn one is a lost one, as the real store drops a torn tail. */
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
        DISK_SAVE,
        DISK_OPEN,
        DISK_READ,
        DISK_CLOSE
    } type;
    uint64_t scan;
    size_t size;        /* Of the page to read. */
    struct buffer data; /* The batch or the prefix; once a read is done, its page. */
    bool last;          /* That page ends the scan. */
    bool failed;        /* The disk was full. */
    uint64_t after;     /* A save begins once this many writes have been synced. */
};

struct disk_scan {
    uint64_t scan;
    struct buffer records;
    size_t offset;
};

struct disk_queue {
    struct disk *disk;
    VECTOR_OF(struct disk_request) waiting;
    bool busy; /* The first request has begun. */
    struct timer timer;
    uint64_t stalled_until;
    uint64_t full_until;
};

struct disk {
    struct world *world;
    struct record_table durable;
    uint64_t sync_time;  /* At most, as a rule. */
    uint64_t slow_until; /* These three hold for both queues. */
    uint64_t stalled_until;
    uint64_t full_until;

    struct disk_queue log;
    struct disk_queue state;
    uint64_t asked_writes;
    uint64_t synced_writes;
    bool failed;                         /* Nothing more begins until a crash. */
    VECTOR_OF(struct disk_request) done; /* Batches and reads, which the owner takes and frees. */
    VECTOR_OF(struct disk_scan) scans;
    void (*on_done)(void *context, const struct disk_request *request);
    void *context;
};

/* Copies `data`. */
void disk_ask(struct disk *disk, struct disk_request request, struct bytes data);
/* Forgets every request and scan. Returns how many batches were lost. */
unsigned disk_crash(struct disk *disk);
void disk_heal(struct disk *disk);
void disk_free(struct disk *disk);
