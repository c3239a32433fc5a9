/* tests/simulation/cell/sim.h: a whole cell and its clients in one world, with a referee that
 * checks every promise as they run. docs/internals/simulation.md explains it. */
#pragma once

#include "tests/simulation/cell/client.h"
#include "tests/simulation/cell/intruder.h"
#include "tests/simulation/cell/pod.h"
#include "tests/simulation/cell/server.h"
#include "tests/simulation/referee/referee.h"
#include "tests/simulation/world/tally.h"

#define SIM_ALIAS "alias:7000"
#define SIM_CELL 0x5eed5eed5eed5eedULL

/* Zero selects the product's own setting, five replicas, or a quiet local network. */
struct sim_options {
    uint64_t seed;
    size_t replicas;
    uint32_t cell_version; /* At the founding; the founders support no more until upgraded. */
    uint64_t revision;     /* Revisions start above this. */
    uint64_t number;       /* And the numbers of each session's changes above this. */
    bool budgeted;         /* Each replica can hold only a little, drawn anew at some starts. */
    bool pods;             /* Replicas make their own folders. There are three or more. */
    bool external;         /* The CA is, so an intruder has a certificate too. */
    uint64_t sync_time;
    struct network_settings network;
    struct replica_settings replica;
    FILE *trace;
    struct tally *tally;
};

struct entry;

struct sim {
    struct world world;
    struct network network;
    struct sim_options options;
    struct tally *tally;
    struct tally own_tally;
    struct referee *referee;
    struct decoder memory;
    VECTOR_OF(struct server *) servers;
    VECTOR_OF(struct pod *) pods;
    struct charter charter; /* That founded a cell of pods. */
    VECTOR_OF(struct sim_client *) clients;
    VECTOR_OF(struct sim_session *) sessions;
    struct intruder *intruder; /* Only under an external CA. */
    bool lists_peers;          /* Every pawld.conf has a `peer` for each replica. */
    struct server *aliased;    /* Clients that start are given a second address for it. */
    uint64_t calls;
    bool clocks_broken;         /* Some clock has left the bound, so promises about time are off. */
    bool wall_clock_jumped;     /* So a node may lapse at any time. */
    unsigned ambushes;          /* The next so many masters lose power as they begin. */
    struct timer *after_ambush; /* If set, the next of those makes it due. */
    /* Optional. Hears of each entry of the log, just after the model has taken it. */
    void (*on_entry)(void *context, const struct entry *entry);
    void *entry_context;
};

/* The replicas have been started, but no time has passed. */
struct sim *sim_start(struct sim_options options);
void sim_stop(struct sim *sim);
void sim_run(struct sim *sim, uint64_t length);
/* Runs until `condition` holds, and fails if that takes longer than `length`. */
#define SIM_RUN_UNTIL(sim, length, condition)                                                      \
    for (uint64_t limit = (sim)->world.now + (length); !(condition);)                              \
    REQUIRE(&(sim)->world, world_step(&(sim)->world, limit), "waited in vain for %s", #condition)
/* Ends every fault, and starts each replica that is down. */
void sim_heal(struct sim *sim);

/* The running replica that is master of the latest epoch, or NULL. */
struct server *sim_master(const struct sim *sim);
/* Whether every member has applied all that any has. */
bool sim_is_level(const struct sim *sim);
/* NULL if it is a client. */
struct server *sim_server_at(const struct sim *sim, const struct host *host);
bool sim_is_sheltered(const struct sim *sim, const struct host *host);

/* Memory that lasts until sim_stop. */
void *sim_allocate(struct sim *sim, size_t size);
struct bytes sim_keep(struct sim *sim, struct bytes bytes);
struct text sim_keep_text(struct sim *sim, struct text text);

/* For the two shells. */
struct host *sim_resolve(const struct sim *sim, struct text address);
struct identity sim_identity(const struct sim *sim, const struct host *host);
void sim_send(struct sim *sim, struct socket *socket, struct bytes bytes);
void sim_trace_input(const struct sim *sim, const struct socket *socket, size_t size);
void sim_count_replica(struct sim *sim, const struct replica *replica);
void sim_session_forget(struct sim_session *session);
