/* cell/shell/store.h: a replica's data folder: LevelDB, on one storage thread. It carries out the
 * storage effects of replica.h in order, and reports back on the event loop. Call everything from
 * the loop's thread. docs/storage.md describes the folder and what damage is detected. */
#pragma once

#include "cell/core/replica.h"

#include <ev.h>

/* Descriptors that LevelDB may need: clients must never be allowed to take them. */
#define STORE_DESCRIPTORS 128

struct store;

/* Called on the loop. Take a turn (replica_flush) after the first two. */
struct store_events {
    void *context;
    void (*stored)(void *context); /* replica_on_stored */
    void (*page)(void *context, uint64_t scan, struct bytes page, bool last); /* replica_on_page */
    /* A write or a read failed, or the folder has gone, and nothing more will be done. End the
     * process with status 1 and this message, which names the folder and the remedy. */
    void (*failed)(void *context, const char *message);
    /* About how large the replica's state is. When this halves, the disk is given back. */
    uint64_t (*state_bytes)(void *context);
};

/* Locks the folder, checks it, loads it into a replica fresh from replica_create, and starts the
 * storage thread. On a refusal, returns NULL with the cause and the remedy in `problem`, which the
 * caller frees. `may_pass` then says whether starting again may help. */
struct store *store_open(const char *folder, struct replica *replica, struct ev_loop *loop,
                         const struct store_events *events, char **problem, bool *may_pass);
/* The same kind of message, for a refusal by replica_start, which the caller makes next. */
char *store_refusal(const char *folder, const char *cause);
/* Finishes what was asked for, reports nothing more, and unlocks. Before replica_destroy. */
void store_close(struct store *store);

/* The effects of the same names. */
void store_write(struct store *store, struct bytes batch);
void store_scan_open(struct store *store, uint64_t scan, struct bytes prefix);
void store_scan_read(struct store *store, uint64_t scan, size_t bytes);
void store_scan_close(struct store *store, uint64_t scan);

#define STORE_LATENCY_BUCKETS 16
#define STORE_FIRST_BUCKET_US 125

struct store_statistics {
    uint64_t writes;
    uint64_t written_bytes;
    /* Synced within STORE_FIRST_BUCKET_US << i; the last takes the rest. Not cumulative. */
    uint64_t latency_counts[STORE_LATENCY_BUCKETS];
    uint64_t latency_sum_us;
    uint64_t level0_files; /* LevelDB slows writes at 8, and holds them at 12. */
};

struct store_statistics store_statistics(const struct store *store);

/* ---- pawld's offline modes. Each prints its own messages and returns the exit status. ---- */

/* The flags of --format, as typed; NULL where absent. store_format checks them all. */
struct store_format_flags {
    const char *folder;         /* --format DATA_DIR: absent, or empty */
    const char *cell;           /* --cell HEX */
    const char *replica;        /* --replica N */
    const char *members;        /* --members 1=HOST:PORT,2=... */
    const char *lineage;        /* --lineage HEX */
    const char *const *restore; /* Each --restore FILE_OR_DATA_DIR, and then NULL */
    const char *revision_floor; /* --revision-floor N: the same for every replica of a restore */
    const char *first_revision; /* --first-revision N */
    const char *cell_version;   /* --cell-version N: founds a cell as that version's release did */
    bool join;                  /* --join */
    bool no_wait;               /* --no-wait */
    bool new_key;               /* --new-key: the replica's key was made for this folder */
    const char *revoked;        /* --revoked FILE: a CA's record, for a restore to apply */
};

/* 0, having made the whole folder; or 2, having made nothing. */
int store_format(const struct store_format_flags *flags);
/* --check-backup FILE: 0 and a line of JSON with `cell`, `lineage` (both hex), `revision`, `nodes`,
 * `cell_version` and `taken_ms`; 1 if it is damaged; 2 if it cannot be read. */
int store_check_backup(const char *file);
/* --merge FILE: writes the sources of a restore to FILE, a new file, as one backup. Returns 0 and
 * prints the same line with `base_revision` and `addresses` added; or 2. */
int store_merge(const char *file, const char *const *paths);
/* --lineage-of FILE_OR_DATA_DIR: 0 and a line of 16 hex digits; or 2. */
int store_print_lineage(const char *source);
