/* tests/unit/paxos/cluster.h: replicas of Paxos alone, on a pretend network and pretend disks, in
 * one thread and from one seed. Whatever a test does, the cluster fails it if two replicas differ
 * at a slot, an epoch has two masters or a gap in its values, or a stale read barrier is confirmed.
 * PAXOS_TRACE=1 prints what happens. */
#pragma once

#include "paxos/paxos.h"

#include <criterion/criterion.h>

#define NODES 24 /* Numbers are below this. */

struct cluster_options {
    uint64_t seed;
    uint32_t founders;
    struct paxos_settings settings;
    uint64_t link_ms; /* Each delay is this, plus less than the jitter. */
    uint64_t sync_ms;
    uint64_t jitter_ms;
    uint64_t store_every;  /* Slots between writes of the state; 0 for never. */
    size_t apply_limit;    /* Slots a turn; 0 for all. */
    bool late_packets;     /* From connections that were reset. */
    size_t snapshot_bytes; /* What a node with a `bytes_per_ms` must read to have a snapshot. */
};

struct record {
    struct buffer key;
    struct buffer value;
    bool erase;
};

struct records {
    struct record *items;
    size_t count;
};

/* The state machine: a digest of all that it was given. */
struct image {
    struct buffer state;
    uint64_t slot;
    uint64_t digest;
};

/* What outlives a crash. */
struct folder {
    uint64_t incarnation;
    struct records records; /* In key order. */
    struct image image;
};

struct packet {
    struct packet *next;
    uint64_t due_ms;
    struct buffer bytes;
};

/* One direction of a connection. */
struct wire {
    bool up;
    bool cut; /* Packets wait, and no new connection is made. */
    uint64_t dial_ms;
    struct buffer out;
    size_t backlog;
    struct packet *queue;
    struct packet *late;
    bool snapshot_wanted;
    uint64_t snapshot_due_ms; /* 0 unless one is on its way. */
    size_t snapshot_unread;
    struct image snapshot;
};

struct node {
    struct cluster *cluster;
    uint32_t number;
    struct paxos *paxos; /* NULL while it is down. */
    struct folder folder;
    uint32_t version;
    enum paxos_stop stopped; /* Why it last stopped by itself. */
    bool paused;
    bool disk_stalled;
    size_t bytes_per_ms; /* How fast it reads from the network; 0 for no limit. */
    uint64_t reading_until_us;
    uint64_t wake_ms;
    struct wire to[NODES];

    struct record_sink sink;
    struct records batch;
    struct image batch_image;
    uint64_t batch_due_ms; /* 0 if the disk is idle. */
    struct image incoming; /* A snapshot that it has accepted. */
    bool installing;

    uint64_t digest;
    uint64_t epoch;
    uint64_t proposed;     /* In that epoch. */
    uint64_t backlog;      /* Values that it is to propose. */
    size_t value_bytes;    /* Their size. */
    uint64_t read_barrier; /* The one that it waits for, or 0. */
    uint64_t read_barrier_slot;
    uint64_t messages; /* Sent. */
    uint64_t syncs;
};

struct cluster {
    struct cluster_options options;
    uint64_t random;
    uint64_t now_ms;
    bool trace;
    uint32_t highest; /* The highest number that has been started. */
    struct node nodes[NODES];
    struct decoder decoder;

    struct buffer digests;   /* For each slot that anyone has applied. */
    struct buffer checksums; /* The same, from chosen_checksum. */
    uint64_t slots;
    uint64_t values;
    uint64_t values_in_epoch;
    struct buffer masters;           /* For each epoch. */
    uint64_t read_barriers;          /* Confirmed. */
    uint64_t counts[PAXOS_COUNTERS]; /* Of replicas that have ended. */
};

#define CHECK(cluster, condition)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("seed %llu at %llu ms: %s",                                             \
                           (unsigned long long)(cluster)->options.seed,                            \
                           (unsigned long long)(cluster)->now_ms, #condition);                     \
    } while (0)

/* Runs until `condition` holds, and fails the test if that takes longer than `limit_ms`. */
#define AWAIT(cluster, limit_ms, condition)                                                        \
    for (uint64_t end_ms = (cluster)->now_ms + (limit_ms); !(condition); cluster_run(cluster, 1))  \
    CHECK(cluster, (cluster)->now_ms < end_ms && #condition)

/* Starts the founders. */
struct cluster *cluster_create(struct cluster_options options);
void cluster_destroy(struct cluster *cluster);
uint64_t cluster_random(struct cluster *cluster, uint64_t bound);
void cluster_run(struct cluster *cluster, uint64_t duration_ms);
/* The running master with the highest epoch, or NULL. */
struct node *cluster_master(struct cluster *cluster);
uint64_t cluster_count(const struct cluster *cluster, enum paxos_counter counter);
/* Waits for a master, has it propose `count` values, and waits until it has applied them. */
struct node *cluster_write(struct cluster *cluster, uint64_t count);
/* Salvages the disks whose bits are set in `numbers`. If `is_whole`, they must hold every slot that
 * anyone has applied. */
void cluster_check_salvage(struct cluster *cluster, uint32_t numbers, bool is_whole);
uint64_t chosen_checksum(const struct paxos_chosen *chosen);

/* Neither loaded nor started. */
struct paxos *node_create_paxos(const struct node *node, uint64_t seed);
/* NULL, or why it will not start. A folder without an incarnation gets one. */
const char *node_start(struct node *node);
/* The batch under way is lost, or by chance is not. `reset` tells the peers at once. */
void node_crash(struct node *node, bool reset);
void node_propose(struct node *node, uint64_t count, size_t value_bytes);
void node_read(struct node *node);
bool node_is_current(const struct node *node);
/* Takes a turn if one is due; false if none was. */
bool node_step(struct node *node);
void image_copy(struct image *to, const struct image *from);
void folder_free(struct folder *folder);
void records_remove(struct records *records, size_t index);

/* Both ways. */
void network_cut(struct node *one, struct node *other, bool cut);
void network_isolate(struct node *node, bool cut);
/* Ends a connection, and loses what was on the way. */
void network_reset(struct node *one, struct node *other);
void network_drop(struct node *from, struct node *to);
void network_dial(struct cluster *cluster);
void network_send(struct node *node);
/* False if nothing was due. */
bool network_deliver(struct node *node);
void network_free(struct wire *wire);
