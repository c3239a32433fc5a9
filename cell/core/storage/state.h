/* cell/core/storage/state.h: what a data folder's records hold, in memory: who this replica is, its
 * part in Paxos, and the state machine. A start rebuilds it from those records. */
#pragma once

#include "cell/core/storage/layout.h"

struct replica_state {
    uint64_t cell;
    uint64_t lineage; /* The id of the first cell, which a restore keeps. */
    uint32_t number;
    struct paxos_members first_members; /* Whom to dial until the log names the members. */
    uint64_t incarnation;               /* Tells this folder from any other with its number. */
    bool incarnation_stored;
    struct buffer raised_folder; /* Its record with FOLDER_FORMAT_2; empty once that is saved. */

    uint64_t generation;      /* The one whose records are the state machine's. */
    uint64_t last_generation; /* The highest that may have records. */
    struct buffer garbage;    /* Generations whose records are to be erased, 8 bytes each. */

    struct paxos *paxos;
    struct machine *machine; /* A snapshot replaces it, so keep no copy of the pointer. */

    /* Used only until the start. */
    struct paxos_options paxos_options;
    bool joined; /* It was added to a running cell, and is not a founder. */
    struct state_loader loader;
};

/* Of `paxos` it takes the seed, the settings, the effects, and an incarnation for a new folder. */
void replica_state_init(struct replica_state *state, const struct paxos_options *paxos,
                        const struct machine_settings *machine);
/* Load each record in key order, and then start. Both return NULL, or what is wrong with the folder
 * as a phrase. Paxos may have stopped after a start that succeeded. */
const char *replica_state_load(struct replica_state *state, struct bytes key, struct bytes value);
const char *replica_state_start(struct replica_state *state, uint64_t now_ms);
void replica_state_free(struct replica_state *state);

/* The latest that are known to be chosen, or else the first. */
const struct paxos_members *replica_state_members(const struct replica_state *state);
struct handles *replica_state_handles(const struct replica_state *state);
/* The header for a backup of the state as it stands, less the members. */
struct backup_header replica_state_describe(const struct replica_state *state, uint64_t taken_ms);
/* Has that generation's records erased, along with any that are still to be written. */
void replica_state_discard(struct replica_state *state, uint64_t generation);
