/* cell/store/store.h: a replica's data folder, with a thread for the log and one for the state. It
 * carries out the storage effects of replica.h, and reports back on the event loop. Call everything
 * from the loop's thread. docs/internals/storage.md describes the folder and what damage is
 * detected. */
#pragma once

#include "cell/core/replica.h"

#include <ev.h>

/* Descriptors that LevelDB may need: clients must never be allowed to take them. */
#define STORE_DESCRIPTORS 128

struct store;

/* Called on the loop. Take a turn (replica_flush) after the first three. */
struct store_events {
    void *context;
    void (*written)(void *context); /* replica_on_written */
    void (*saved)(void *context);   /* replica_on_saved */
    void (*page)(void *context, uint64_t scan, struct bytes page, bool last); /* replica_on_page */
    /* A write or a read failed, or the folder has gone, and nothing more will be done. End the
     * process with status 1 and this message, which names the folder and the remedy. */
    void (*failed)(void *context, const char *message);
    /* About how large the replica's state is. When this halves, the disk is given back. */
    uint64_t (*state_bytes)(void *context);
};

/* Locks the folder, checks it, loads it into a replica fresh from replica_create, and starts the
 * threads. On a refusal, returns NULL with the cause and the remedy in `problem`, which the
 * caller frees. `may_pass` then says whether starting again may help. */
struct store *store_open(const char *folder, struct replica *replica, struct ev_loop *loop,
                         const struct store_events *events, char **problem, bool *may_pass);
/* The same kind of message, for a refusal by replica_start, which the caller makes next. */
char *store_refusal(const char *folder, const char *cause);
/* Finishes what was asked for, reports nothing more, and unlocks. Before replica_destroy. */
void store_close(struct store *store);

/* The effects of the same names. */
void store_write(struct store *store, struct bytes batch);
void store_save(struct store *store, struct bytes batch, bool may_spool);
void store_scan_open(struct store *store, uint64_t scan, struct bytes prefix);
void store_scan_read(struct store *store, uint64_t scan, size_t bytes);
void store_scan_close(struct store *store, uint64_t scan);

#define STORE_LATENCY_BUCKETS 16
#define STORE_FIRST_BUCKET_US 125

struct store_statistics {
    uint64_t writes;        /* Of the log, like the latencies. */
    uint64_t written_bytes; /* Saves included. */
    /* Synced within STORE_FIRST_BUCKET_US << i; the last takes the rest. Not cumulative. */
    uint64_t latency_counts[STORE_LATENCY_BUCKETS];
    uint64_t latency_sum_us;
    uint64_t level0_files; /* LevelDB slows writes at 8, and holds them at 12. */
};

struct store_statistics store_statistics(const struct store *store);
