/* cell/store/compaction.h: bounds the disk that LevelDB takes. By itself LevelDB compacts a
 * level only when that level is full. Records whose keys keep rising (history, handles, queue
 * items) sink into the deep levels, and their erasures do not catch up with them until gigabytes
 * have gathered. So this compacts everything whenever at least half of it may be dead.
 *
 * One thread at a time may call it. The work runs on a thread of its own, so writes go on. */
#pragma once

#include <leveldb/c.h>
#include <pthread.h>
#include <stdbool.h>

/* Starts zeroed. */
struct compaction {
    leveldb_t *database;
    pthread_t thread;
    bool running;
    uint64_t live_table_bytes; /* What the tables took when they last held nothing dead. */
    uint64_t most_state_bytes; /* The largest that the replica's state has been since then. */
};

/* `live_bytes` is the size of the records that the database was found to hold. */
void compaction_start(struct compaction *compaction, leveldb_t *database, uint64_t live_bytes);
/* Call it now and then. `state_bytes` is about what the live records take. */
void compaction_review(struct compaction *compaction, uint64_t state_bytes);
/* Waits for the work in hand. Call it before closing the database. */
void compaction_stop(struct compaction *compaction);
