/* tests/unit/cell/rig.h: replica cores on in-memory disks and a faultless network, with clients
 * that speak the protocol by hand. A step is one millisecond. The simulator adds the faults. */
#pragma once

#include "cell/core/replica.h"
#include "cell/core/storage/format.h"
#include "common/wire/methods.h"

#include <criterion/criterion.h>

#define RIG_CELL 0xce11
#define RIG_NODES 4

/* One end of a connection. A client's has no node. */
struct end {
    struct node *node;
    struct connection *connection;
    struct end *other;
    struct buffer input;
    bool paused;
    bool closed;
    bool deaf; /* What is sent to it stays in the sender's backlog. */
    TAILQ_ENTRY(end) link;
};

struct disk_scan {
    uint64_t id;
    struct buffer records;
    size_t wanted;
};

struct node {
    struct rig *rig;
    uint32_t number;
    struct replica *replica; /* NULL while it is down. */
    struct replica_settings settings;
    struct buffer disk; /* A record list in key order. */
    struct bytes batch;
    bool writing;
    struct bytes save; /* Empty unless one is in flight. */
    bool saves_stall;
    uint64_t writes;
    struct disk_scan scans[16];
    struct buffer log;
    char *stopped; /* The message. */
};

struct rig {
    uint64_t now_ms;
    struct node nodes[RIG_NODES + 1]; /* By number. */
    TAILQ_HEAD(, end) ends;
    struct decoder decoder;
    struct buffer reply;
    const char *certified; /* The address whose host a certificate of an external CA names. */
};

struct client {
    struct rig *rig;
    struct end *end;
    struct request header; /* Its session's. */
    struct result result;  /* The last answer, until any client's next. */
    struct failure failure;
};

/* Formatted and not started. Its logs, pages and windows are tiny. */
struct rig *rig_create(uint32_t founders);
/* The same, running, with a master. */
struct rig *rig_start(uint32_t founders);
void rig_destroy(struct rig *rig);
struct format_plan rig_plan(uint32_t founders, uint32_t number);
void rig_step(struct rig *rig);
void rig_run(struct rig *rig, uint64_t duration_ms);
struct node *rig_master(struct rig *rig);
struct node *rig_follower(struct rig *rig);

#define RIG_UNTIL(rig, condition)                                                                  \
    for (uint64_t limit_ms = (rig)->now_ms + 60000; !(condition); rig_step(rig))                   \
        if ((rig)->now_ms == limit_ms) cr_assert_fail("never happened: " #condition)

/* Applies a record list to its disk. */
void node_store(struct node *node, struct bytes batch);
void node_format(struct node *node, const struct format_plan *plan);
/* NULL, or the refusal. */
const char *node_start(struct node *node);
/* What is in flight is lost. */
void node_crash(struct node *node);
struct replica_statistics node_statistics(const struct node *node);
size_t node_count_records(const struct node *node, struct bytes prefix);
bool node_logged(const struct node *node, const char *phrase);

/* Connects, and says nothing. */
struct client client_open(struct node *node, struct identity identity);
/* Connects and says hello. */
struct client client_greet(struct node *node, const char *principal);
/* The same as `admin`, with a session on the master. */
struct client client_with_session(struct rig *rig);
void client_send(struct client *client, struct request request);
void client_send_bytes(struct client *client, struct bytes bytes);
enum pawl_status client_receive(struct client *client, enum method method);
/* Sends, filling in the session's fields, and waits for the answer. */
enum pawl_status client_call(struct client *client, struct request request);
/* Writes `size` bytes to each of /0 ... /count-1. */
void client_fill(struct client *client, unsigned count, size_t size);
/* Fails the test unless all running replicas have the same checksum at one slot. */
void rig_verify(struct rig *rig);
