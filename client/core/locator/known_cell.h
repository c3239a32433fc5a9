/* client/core/locator/known_cell.h: what the client believes about its cell, and which replicas'
 * views it believes. The client never goes back to a lower epoch, to a removed replica, or to a
 * cell that a restore has replaced. */
#pragma once

#include "common/api/messages.h"

/* Addresses that a client keeps track of: those of client.conf, and the members'. */
#define CLIENT_MAX_ADDRESSES 64

struct known_cell {
    uint64_t lineage; /* From client.conf; zero accepts any cell. */
    uint64_t id;      /* Zero until a replica has named a master. */
    uint64_t former_id;
    uint64_t latest_id; /* The last restored of those that have answered, with a master or not. */

    uint64_t epoch;       /* The highest heard of. */
    uint32_t master;      /* That epoch's master; zero until one has been named. */
    char *master_address; /* Empty if the replica that named the master did not list it. */

    /* These come only from a master. Until then, `size` counts the configured addresses. */
    uint32_t heir; /* The member most likely to be the next master. */
    size_t size;
    uint32_t members[CLIENT_MAX_ADDRESSES];
    uint32_t highest_member;
};

void known_cell_free(struct known_cell *cell);
/* Why the replica that gave this view must not be used; PAWL_OK if it may be. `certified` is the
 * replica that its certificate names, or zero. */
struct failure known_cell_check(const struct known_cell *cell, const struct cell_view *view,
                                uint32_t certified);
/* Returns true if the view has moved the client to another cell, or to its first. */
bool known_cell_take_id(struct known_cell *cell, const struct cell_view *view);
void known_cell_take_master(struct known_cell *cell, const struct cell_view *view);
/* Whether the view's list of members is no older than the one that is known. `linked` says that
 * the client has a link to the master, and `on_that_link` that the view came on it. */
bool known_cell_is_fresh(const struct known_cell *cell, const struct cell_view *view, bool linked,
                         bool on_that_link);
/* For a fresh view of at most CLIENT_MAX_ADDRESSES members. */
void known_cell_take_members(struct known_cell *cell, const struct cell_view *view);
bool known_cell_has_removed(const struct known_cell *cell, uint32_t replica);
