/* paxos/disk.h: what still has to be written or erased, what is being written, and what is known to
 * be durable. The owner writes one atomic, synced batch at a time. This part deals in slot numbers
 * only; records.c turns them into records. */
#pragma once

#include "paxos/env.h"

/* Both ends are included. */
struct slot_range {
    uint64_t from;
    uint64_t through;
};

struct paxos_disk {
    struct paxos_env *env;

    bool urgent;             /* A batch is wanted even if no slot is dirty. */
    struct slot_range dirty; /* Covers the slots changed since the last batch began; or zeroes. */
    struct buffer garbage;   /* The slot_ranges that left the log and have yet to be erased. */
    uint64_t garbage_slots;  /* How many slots those are. */

    bool writing;             /* A batch is under way. The next four describe it. */
    uint64_t writing_from;    /* Its lowest slot, or 0. */
    uint64_t writing_promise; /* The ballot in its promise record. */
    uint64_t writing_since_ms;
    bool stalled;              /* It has taken longer than stall_ms. */
    uint64_t doubted_until_ms; /* A disk that has stalled is not trusted again before this. */

    bool has_promise;         /* A promise record is durable, if only for ballot 0. */
    uint64_t durable_promise; /* The ballot in that record. */
};

void disk_free_garbage(struct paxos_disk *disk);
void disk_request_batch(struct paxos_disk *disk);
void disk_mark_dirty(struct paxos_disk *disk, uint64_t slot);
void disk_add_garbage(struct paxos_disk *disk, struct slot_range range);
bool disk_wants_batch(const struct paxos_disk *disk);

/* Returns the slots that the batch must hold, beside a record of `promised`. */
struct slot_range disk_begin_batch(struct paxos_disk *disk, uint64_t promised);
/* Gives a slot for the batch to erase. False if there are no more. */
bool disk_take_garbage(struct paxos_disk *disk, uint64_t *slot);
void disk_end_batch(struct paxos_disk *disk);
/* At start-up: a promise record was found. */
void disk_on_promise_loaded(struct paxos_disk *disk, uint64_t promised);

/* The highest slot, up to `limit`, such that neither it nor any before it waits for a sync. */
uint64_t disk_durable_through(const struct paxos_disk *disk, uint64_t limit);
/* False during a stall, and for stall_ms after it. */
bool disk_is_trusted(const struct paxos_disk *disk);
/* In each turn: notices a stall. */
void disk_watch(struct paxos_disk *disk);
