/* paxos/applier.h: hands chosen entries to the owner, in order and once each, and tracks how much
 * of the log the owner's state reflects, in memory and on disk. */
#pragma once

#include "paxos/acceptor.h"

struct applier {
    const struct acceptor *acceptor;

    struct config_state applied; /* As of the last slot that was handed out. */
    uint64_t stored;             /* The last slot that the owner's durable state reflects. */
    bool installing; /* The owner is storing a snapshot, and takes no entry meanwhile. */
};

/* The owner's durable state is now `state`: at start-up, at the founding, or from a snapshot. */
void applier_reset(struct applier *applier, const struct config_state *state);
/* Lasts until applier_reset, or until the owner gives up and calls applier_next. */
void applier_set_installing(struct applier *applier, bool installing);
/* False if every chosen slot has been handed out. */
bool applier_next(struct applier *applier, struct paxos_chosen *chosen);
void applier_on_stored(struct applier *applier, uint64_t slot);
/* Whether the owner should take a turn to call applier_next. */
bool applier_has_work(const struct applier *applier);
/* The size of the log that a restart would replay. */
size_t applier_unstored_bytes(const struct applier *applier);
void applier_check(const struct applier *applier);
