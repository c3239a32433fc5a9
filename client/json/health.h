/* client/json/health.h: what the replicas' reports add up to. Everything that
 * `pawl status` prints, and its exit status, comes from this one verdict, so they cannot differ. */
#pragma once

#include "common/api/identity.h"
#include <jansson.h>
#include <pawl.h>
#include <stdbool.h>

enum cell_state {
    CELL_HAS_MASTER,
    CELL_FORMING,
    CELL_MASTER_UNREACHABLE, /* Some replica follows a master that did not answer. */
    CELL_LACKS_MAJORITY,
    CELL_ELECTING, /* A majority answered, and has no master. */
};

struct health {
    enum cell_state state;
    const struct pawl_replica *master; /* NULL in any state but CELL_HAS_MASTER. */
    uint32_t unreachable_master;       /* In CELL_MASTER_UNREACHABLE. */
    size_t voters;
    size_t majority;
    size_t answering_voters;
    size_t spare;      /* How many more voters can fail with the cell still working. */
    uint64_t revision; /* The highest that any replica has applied. */
    /* Lists of sentences, each with its remedy. A problem fails --check; a warning does not. */
    json_t *problems;
    json_t *warnings;
};

/* NULL if it has no such member. */
const struct pawl_replica *cell_member(const struct pawl_cell *cell, uint32_t id);

/* `own` is from the caller's certificate, or zeroed. The caller ends with health_free. */
struct health health_assess(const struct pawl_cell *cell, const struct identity *own,
                            uint64_t now_s);
void health_free(struct health *health);

/* For a replica that answered: its role, where that agrees with the verdict, and its revision. */
enum pawl_role health_role(const struct health *health, const struct pawl_replica *replica);
uint64_t health_revision(const struct health *health, const struct pawl_replica *replica);
/* Whether it answered, follows the master or is it, and lacks nothing but the latest writes. */
bool health_has_caught_up(const struct health *health, const struct pawl_replica *replica);
