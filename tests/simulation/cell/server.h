/* tests/simulation/cell/server.h: the shell around one replica's core: what pawld does with
 * sockets, LevelDB and clocks, done with simulated ones. */
#pragma once

#include "cell/core/replica.h"
#include "cell/core/storage/format.h"
#include "tests/simulation/world/disk.h"
#include "tests/simulation/world/network.h"

#define SIM_MAX_SERVERS 24

struct sim;

struct dialler {
    struct socket *socket; /* A dial under way. */
    uint64_t next_ms;
    uint64_t linked_ms; /* Since when; zero if not linked. */
};

struct server {
    struct host host;
    struct sim *sim;
    struct disk disk;
    char address[24];
    uint32_t number;
    uint32_t supported_version; /* Of the release that it runs from its next start. */
    uint64_t budget_bytes;      /* What it said that it could hold at its last start. */
    struct replica *replica;    /* NULL while it is down. */
    bool leaving;               /* Someone has asked for its removal. */
    bool retired;               /* Removed from the cell, and down for good. */
    bool shutting_down;
    uint64_t downtime; /* After that. */
    char *stop_message;
    struct timer restart;
    struct dialler diallers[SIM_MAX_SERVERS];

    /* A fault that waits for its moment: the power fails during that write, counted from 1. */
    uint64_t writes_until_crash;
    bool takes_all_down;
    struct timer doom;

    uint64_t writes;
    uint64_t checked_ballot; /* The referee has found this on its disk. */
    uint64_t answered;       /* When it last answered a proposer. */
    uint64_t mastership;     /* As of its last turn. */
};

/* A machine with an address and an empty disk. */
struct server *server_create(struct sim *sim);
void server_format(struct server *server, const struct format_plan *plan);
void server_start(struct server *server);
/* Formats it as the member that the cell has just numbered, and starts it. */
void server_join(struct server *newcomer, uint32_t number);
/* It starts again after `downtime`, which may be NEVER. False if it was down already. */
bool server_crash(struct server *server, bool power_cut, uint64_t downtime);
/* As SIGTERM does. */
bool server_shut_down(struct server *server, uint64_t downtime);
void server_retire(struct server *server);
void server_destroy(struct server *server);
